"""Chooses each person's weight beside the machine from the items that it is given."""

from dataclasses import dataclass, replace

import numpy as np

from facegauge.numerics.arrays import Bools, Floats, Ints
from facegauge.numerics.fusion.curves import rating_curve
from facegauge.numerics.fusion.machines import fit_machines, person_shares
from facegauge.numerics.fusion.raters import fit_raters
from facegauge.numerics.fusion.rule import Rule
from facegauge.teams.fuse.threshold import sweep

METHODS = ("weighted", "threshold")
#: The least say that a person keeps, where one must be in every decision.
KEPT_WEIGHT = 0.25


@dataclass(frozen=True)
class Aim:
    method: str = "weighted"
    scaling: str = "sd"
    gap: str = "signed"
    keep_person: bool = False


@dataclass(frozen=True, eq=False)
class Choice:
    #: One team for each person, in their order.
    rule: Rule
    #: The one team that looks weakest.
    weakest: Ints


def choose_weights(ratings: Floats, machines: Floats, same: Bools, aim: Aim) -> Choice:
    if aim.method == "weighted":
        return _weigh(ratings, machines, same, KEPT_WEIGHT if aim.keep_person else 0.0)
    found = sweep(ratings, machines, same, aim.scaling, aim.gap)
    fused = found.fused | aim.keep_person
    areas = np.where(fused, found.fused_auc, found.machine_auc)
    rule = replace(found.generic, weights=0.5 * fused[:, None])
    return Choice(rule, np.argsort(areas, kind="stable")[:1])


def _weigh(ratings: Floats, machines: Floats, same: Bools, least: float) -> Choice:
    curve = rating_curve(ratings, same)
    people = fit_raters(curve(ratings), same)
    machine = fit_machines(machines, same, people)
    shares, sd = person_shares(people, machine), np.sqrt(people.variance)
    # With the machine's errors as wide as a typical person's, a weight reads as a share of the say.
    typical = float(sd.mean())
    weights = np.maximum(shares / (shares + (1 - shares) * sd / typical), least)
    curves = tuple(each.rescaled(typical) for each in machine.curves)
    rule = Rule(curve, people.centre, np.arange(len(sd))[:, None], weights[:, None], curves)

    own, other = weights * sd, (1 - weights) * typical
    signal = weights * people.separation + other * machine.separation
    noise = own**2 + other**2 + 2 * own * other * machine.correlation
    return Choice(rule, np.argsort(signal / np.sqrt(noise), kind="stable")[:1])

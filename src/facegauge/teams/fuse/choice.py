"""Chooses each person's weight beside the machine from the items that it is given."""

from dataclasses import dataclass, replace

import numpy as np

from facegauge.numerics.arrays import Bools, Floats, Ints
from facegauge.numerics.fusion.curves import rating_curve
from facegauge.numerics.fusion.machines import fit_machines, person_shares
from facegauge.numerics.fusion.raters import fit_raters
from facegauge.numerics.fusion.rule import Rule
from facegauge.numerics.roc import auc
from facegauge.options.teams import FuseOptions
from facegauge.teams.fuse.threshold import sweep

#: The least say that a person keeps, where one must be in every decision.
KEPT_WEIGHT = 0.25


@dataclass(frozen=True, eq=False)
class Choice:
    #: One team for each person, in their order.
    rule: Rule
    #: The one team that looks weakest.
    weakest: Ints


def choose_weights(ratings: Floats, machines: Floats, same: Bools, options: FuseOptions) -> Choice:
    if options.method == "weighted":
        rule = _weigh(ratings, machines, same, KEPT_WEIGHT if options.keep_person else 0.0)
    else:
        found = sweep(ratings, machines, same, options.scaling, options.gap)
        rule = replace(
            found.generic, weights=np.where(found.fused | options.keep_person, 0.5, 0.0)[:, None]
        )
    # Fused AUCs lie close together, and alone would mostly name an unlucky person.
    looks = auc(rule.scores(ratings, machines), same) + auc(ratings, same)
    return Choice(rule, np.argsort(looks, kind="stable")[:1])


def _weigh(ratings: Floats, machines: Floats, same: Bools, least: float) -> Rule:
    curve = rating_curve(ratings, same)
    people = fit_raters(curve(ratings), same)
    machine = fit_machines(machines, same, people)
    shares, sd = person_shares(people, machine), np.sqrt(people.variance)
    # With the machine's errors as wide as a typical person's, a weight reads as a share of the say.
    typical = float(sd.mean())
    weights = np.maximum(shares / (shares + (1 - shares) * sd / typical), least)
    curves = tuple(each.rescaled(typical) for each in machine.curves)
    return Rule(curve, people.centre, np.arange(len(sd))[:, None], weights[:, None], curves)

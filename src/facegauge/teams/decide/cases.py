"""Lines new ratings and scores up with a policy, and refuses those that it was not made for."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from facegauge.data import Machine, Ratings
from facegauge.data.ids import positions
from facegauge.data.policy import Policy
from facegauge.errors import InputError, name_some
from facegauge.numerics.arrays import Floats
from facegauge.numerics.roc import share
from facegauge.numerics.statistics import pearson
from facegauge.spelling import option
from facegauge.teams.direction import require_right_way_round
from facegauge.teams.partners import aligned_scores, is_named
from facegauge.teams.policy.scale import require_machine_on, require_ratings_on

#: People and a machine that are surely this opposed are not reading their scales the same way.
_OPPOSED = -0.2
_TURN_ROUND = "Record new cases in the same direction as the test that the policy was made from."


@dataclass(frozen=True, eq=False)
class Cases:
    ratings: Ratings
    #: The policy's people by the items.
    values: Floats
    #: The policy's machines by the items; None if it has none.
    machine_scores: Floats | None


def line_up(
    policy: Policy, ratings: Ratings, machines: Sequence[Machine], *, check_scales: bool
) -> Cases:
    rows = positions(policy.people, ratings.people)
    values = np.where(rows[:, None] >= 0, ratings.values[rows], np.nan)
    if np.isnan(values).all():
        raise InputError(
            f"nobody who rated is in the policy: the ratings have {name_some(ratings.people, 3)}, "
            f"and the policy has {name_some(policy.people, 3)}",
            "Check that this is the right policy, and that names are written as in the test.",
            source=ratings.origin.name,
        )
    matched = _match(policy, machines)
    scores = aligned_scores(matched, ratings.items) if matched else None
    recorded = [policy.scale, *(machine.scale for machine in policy.machines)]
    tables: list[Ratings | Machine] = [ratings, *matched]
    for scale, given in zip(recorded, tables, strict=True):
        if given.reversed and not scale.reversed:
            flag = "reverse" if given is ratings else "machine_reverse"
            raise InputError(
                f"{option(flag, True)} was given, but in the policy's test higher values meant "
                "same",
                _TURN_ROUND,
                source=given.origin.name,
            )
    cases = Cases(ratings, values, scores)
    if check_scales:
        _require_same_scales(policy, cases, matched)
    return cases


def _match(policy: Policy, machines: Sequence[Machine]) -> list[Machine]:
    """One machine for each of the policy's. A lone machine's file may have any name."""
    wanted = [machine.name for machine in policy.machines]
    if not wanted and machines:
        raise InputError(
            "this policy was made by `pair`, and gives a machine no say",
            f"Leave out {option('machine')}, or use a policy from `fuse`.",
            source=policy.origin.name,
        )
    if wanted and not machines:
        raise InputError(
            f"this policy combines each person with {name_some(wanted)}",
            f"Give the scores of the new cases with {option('machine')}.",
            source=policy.origin.name,
        )
    if len(wanted) == len(machines) == 1 and not (policy.machines[0].named and is_named(*machines)):
        return list(machines)
    by_name = {machine.name: machine for machine in machines}
    if absent := [name for name in wanted if name not in by_name]:
        raise InputError(
            f"the policy needs scores from {name_some(absent)}, and these are from "
            f"{name_some(by_name)}",
            "Name each as in the test, in a `model` column. Another model needs a new policy.",
            source=machines[0].origin.name,
        )
    return [by_name[name] for name in wanted]


def _require_same_scales(policy: Policy, cases: Cases, machines: Sequence[Machine]) -> None:
    rows = positions(policy.people, cases.ratings.people)
    ratings = cases.ratings.take_people(rows[rows >= 0])
    # A declared scale was checked as the ratings were read.
    if not policy.scale.words:
        require_ratings_on(policy.scale, policy.rule.curve, ratings)
    try:
        require_right_way_round(ratings)
    except InputError as error:
        raise InputError(error.cause, _TURN_ROUND, source=error.source) from None
    if cases.machine_scores is None:
        return
    consensus = share(np.nansum(ratings.values, axis=0), (~np.isnan(ratings.values)).sum(axis=0))
    for known, curve, machine, scores in zip(
        policy.machines, policy.rule.machine_curves, machines, cases.machine_scores, strict=True
    ):
        require_machine_on(known.scale, curve, machine, scores)
        agreement = pearson(consensus, scores)
        if agreement.n >= 10 and agreement.upper < _OPPOSED:
            raise InputError(
                f"the ratings fall as the scores of {machine.name!r} rise (r = {agreement.r:.2f}), "
                "so one of the two scales seems to run backwards",
                f"{_TURN_ROUND} If they are, add {option('same_scale', True)}.",
                source=ratings.origin.name,
            )

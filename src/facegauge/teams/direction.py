"""Refuses a scale that runs backwards. Nothing is ever flipped silently."""

import numpy as np

from facegauge.data import Machine, Ratings
from facegauge.errors import InputError
from facegauge.numerics.arrays import Bools, Floats
from facegauge.numerics.roc import auc
from facegauge.numerics.statistics import midranks
from facegauge.spelling import option

#: Pure guessing falls this many standard errors below chance once in 200 times.
_CLEARLY = -2.576
#: Misleading items can hold a whole group a little below chance, but hardly this far.
_FAR_BELOW = 0.4


def require_right_way_round(ratings: Ratings) -> None:
    """Refuse ratings whose group, as a whole, is clearly below chance."""
    if ratings.same is not None:
        _require_not_backwards(ratings.values, ratings.same, ratings, "reverse")


def require_machine_right_way_round(machine: Machine, scores: Floats, same: Bools) -> None:
    """Refuse a machine that is clearly below chance. `scores` are its own, aligned with `same`."""
    _require_not_backwards(scores[None], same, machine, "machine_reverse")


def _require_not_backwards(values: Floats, same: Bools, data: Ratings | Machine, flag: str) -> None:
    areas = auc(values, same)
    scored = ~np.isnan(areas)
    mean = float(areas[scored].mean()) if scored.any() else 0.5
    if mean >= 0.5:
        return
    over_items, over_ratings = _standard_errors_from_chance(values[scored], same)
    if over_items < _CLEARLY or (mean < _FAR_BELOW and over_ratings < _CLEARLY):
        whose = "the group's mean AUC" if isinstance(data, Ratings) else f"the AUC of {data.name!r}"
        remedy = (
            f"Leave out {option(flag, True)}"
            if data.reversed
            else f"If low values mean the same identity, add {option(flag, True)}"
        )
        raise InputError(
            f"{whose} is {mean:.2f}, clearly below chance (0.5), so the scale seems to run "
            "backwards",
            f"{remedy}. Otherwise check that `same` is 1 for pairs of one identity.",
            source=data.origin.name,
        )


def _standard_errors_from_chance(values: Floats, same: Bools) -> tuple[float, float]:
    """The z of ranks against the truth, taking first items and then ratings as independent."""
    leaning = np.zeros(values.shape)
    for person, own in enumerate(values):
        rated = ~np.isnan(own)
        ranks = (midranks(own[rated]) - 0.5) / rated.sum()
        leaning[person, rated] = (ranks - 0.5) * (same[rated] - same[rated].mean())
    by_item = leaning.sum(axis=0)
    total = by_item.sum()
    return float(total / np.linalg.norm(by_item)), float(total / np.linalg.norm(leaning))

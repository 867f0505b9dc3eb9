"""Records the scale that a policy was made on, and refuses new values that are not on it."""

import numpy as np

from facegauge.data import Machine, Ratings
from facegauge.data.ids import Ids
from facegauge.data.policy import Scale
from facegauge.errors import InputError
from facegauge.numerics.arrays import Bools, Floats
from facegauge.numerics.fusion.curves import Curve
from facegauge.spelling import option

#: A short scale has few levels, each used several times on average.
_MOST_LEVELS, _USES_OF_A_LEVEL = 15, 4
#: An end of the range that is used this often is the scale's own end, and not just the
#: furthest value seen so far.
_END_COUNT, _END_SHARE = 20, 0.01
#: How far past such an end, and past a short scale's other ends, a value may lie, as a share of
#: the range.
_PAST_END, _PAST_STEP = 0.05, 0.25
#: This many cases should fill more than a sliver of the range, or of the evidence that it spans.
_MANY_CASES, _SLIVER, _SLIVER_OF_EVIDENCE = 20, 0.1, 0.25
#: Machines have long tails, so one far score proves nothing.
_MOST_STRAY_SCORES = 0.25

_REMEDY = (
    "Use the test's scale, or make a new policy. If it is the same scale, add "
    f"{option('same_scale', True)}."
)


def describe_ratings(ratings: Ratings, words: Ids = ()) -> Scale:
    values = ratings.values[~np.isnan(ratings.values)]
    levels, counts = np.unique(values, return_counts=True)
    is_end = counts[[0, -1]] >= max(_END_COUNT, _END_SHARE * len(values))
    whole = (
        len(levels) <= min(_MOST_LEVELS, len(values) / _USES_OF_A_LEVEL) and not (levels % 1).any()
    )
    # A short scale may have a step or two that nobody happened to use.
    unseen = max(np.diff(levels).max(), np.ptp(levels) * _PAST_STEP) if whole else _reach(values)
    below, above = np.where(is_end, np.ptp(levels) * _PAST_END, unseen)
    lowest, highest = float(levels[0]), float(levels[-1])
    return Scale(ratings.reversed, lowest, highest, lowest - below, highest + above, whole, words)


def describe_machine(machine: Machine) -> Scale:
    lowest, highest = float(np.nanmin(machine.scores)), float(np.nanmax(machine.scores))
    below, above = _reach(machine.scores[~np.isnan(machine.scores)])
    return Scale(machine.reversed, lowest, highest, lowest - below, highest + above, whole=False)


def beyond_the_test(scale: Scale, values: Floats) -> int:
    """How many values lie outside the range that the policy was made on."""
    return int(((values < scale.lowest) | (values > scale.highest)).sum())


def require_ratings_on(scale: Scale, curve: Curve, ratings: Ratings) -> None:
    values = ratings.values
    stray = _outside(scale, values) | (scale.whole & (values % 1 > 0))
    if stray.any():
        person, item = np.argwhere(stray)[0]
        raise InputError(
            f"the rating {_as_written(scale, values[person, item]):g} is not on the policy's "
            f"scale of {'whole numbers from ' if scale.whole else ''}{_range(scale)}",
            _REMEDY,
            source=ratings.origin.name,
            place=f"person {ratings.people[person]!r}, item {ratings.items[item]!r}",
        )
    _require_wide_enough(scale, curve, values, ratings.origin.name)


def require_machine_on(scale: Scale, curve: Curve, machine: Machine, scores: Floats) -> None:
    stray = _outside(scale, scores)
    if stray.sum() > _MOST_STRAY_SCORES * np.count_nonzero(~np.isnan(scores)):
        raise InputError(
            f"scores such as {_as_written(scale, scores[stray][0]):g} are far from the "
            f"{_range(scale)} that {machine.name!r} gave in the test",
            _REMEDY,
            source=machine.origin.name,
        )
    _require_wide_enough(scale, curve, scores[None], machine.origin.name)


def _reach(values: Floats) -> Floats:
    """How far below and above these values a new one may lie: their range, or more on a long tail.

    Likelihood ratios have such a tail: a new one may be many times the largest yet seen.
    """
    sides = np.array([values.mean() - values.min(), values.max() - values.mean()])
    return np.asarray(np.ptp(values) * np.maximum(sides / sides[::-1], 1))


def _require_wide_enough(scale: Scale, curve: Curve, values: Floats, source: str) -> None:
    given = ~np.isnan(values)
    if given.any(axis=0).sum() < _MANY_CASES or (scale.whole and np.ptp(values[given]) == 0):
        return
    low, high = float(values[given].min()), float(values[given].max())
    # Probabilities crowd together near 0 and 1, and still differ widely as evidence.
    here, there = (np.ptp(curve(np.array(e))) for e in ((low, high), (scale.lowest, scale.highest)))
    if high - low < _SLIVER * (scale.highest - scale.lowest) and here < _SLIVER_OF_EVIDENCE * there:
        low, high = sorted((_as_written(scale, low), _as_written(scale, high)))
        raise InputError(
            f"every value lies between {low:g} and {high:g}, but the policy was made on "
            f"{_range(scale)}",
            _REMEDY,
            source=source,
        )


def _outside(scale: Scale, values: Floats) -> Bools:
    return (values < scale.floor) | (values > scale.ceiling)


def _as_written(scale: Scale, value: float) -> float:
    return (-value if scale.reversed else value) + 0.0


def _range(scale: Scale) -> str:
    low, high = sorted(_as_written(scale, end) for end in (scale.lowest, scale.highest))
    return f"{low:g} to {high:g}"

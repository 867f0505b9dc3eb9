"""Records the scale that a policy was made on, and refuses new values that are not on it."""

import numpy as np

from facegauge.data import Machine, Ratings
from facegauge.data.ids import Ids
from facegauge.data.policy import Scale
from facegauge.errors import InputError
from facegauge.numerics.arrays import Bools, Floats

#: A short scale has few levels, each used several times on average.
_MOST_LEVELS, _USES_OF_A_LEVEL = 15, 4
#: An end of the range that is used this often is the scale's own end, and not just the
#: furthest value seen so far.
_END_COUNT, _END_SHARE = 12, 0.01
#: How far past such an end, and past any other, a value may lie, as a share of the range.
_PAST_END, _PAST_SEEN = 0.05, 1.0
#: This many cases should fill more than a sliver of the range.
_MANY_CASES, _SLIVER = 20, 0.1
#: Machines have long tails, so one far score proves nothing.
_MOST_STRAY_SCORES = 0.25

_REMEDY = "Use the test's scale, or make a new policy. If it is the same scale, add --same-scale."


def describe_ratings(ratings: Ratings, words: Ids = ()) -> Scale:
    values = ratings.values[~np.isnan(ratings.values)]
    levels, counts = np.unique(values, return_counts=True)
    is_end = counts[[0, -1]] >= max(_END_COUNT, _END_SHARE * len(values))
    whole = (
        len(levels) <= min(_MOST_LEVELS, len(values) / _USES_OF_A_LEVEL) and not (levels % 1).any()
    )
    # A short scale may have one more step that nobody happened to use.
    unseen = np.diff(levels).max() if whole else np.ptp(levels) * _PAST_SEEN
    below, above = np.where(is_end, np.ptp(levels) * _PAST_END, unseen)
    lowest, highest = float(levels[0]), float(levels[-1])
    return Scale(ratings.reversed, lowest, highest, lowest - below, highest + above, whole, words)


def describe_machine(machine: Machine) -> Scale:
    lowest, highest = float(np.nanmin(machine.scores)), float(np.nanmax(machine.scores))
    reach = (highest - lowest) * _PAST_SEEN
    return Scale(machine.reversed, lowest, highest, lowest - reach, highest + reach, whole=False)


def require_ratings_on(scale: Scale, ratings: Ratings) -> None:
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
    _require_wide_enough(scale, values, ratings.origin.name)


def require_machine_on(scale: Scale, machine: Machine, scores: Floats) -> None:
    stray = _outside(scale, scores)
    if stray.sum() > _MOST_STRAY_SCORES * np.count_nonzero(~np.isnan(scores)):
        raise InputError(
            f"scores such as {_as_written(scale, scores[stray][0]):g} are far from the "
            f"{_range(scale)} that {machine.name!r} gave in the test",
            _REMEDY,
            source=machine.origin.name,
        )
    _require_wide_enough(scale, scores[None], machine.origin.name)


def _require_wide_enough(scale: Scale, values: Floats, source: str) -> None:
    given = ~np.isnan(values)
    if given.any(axis=0).sum() < _MANY_CASES or (scale.whole and np.ptp(values[given]) == 0):
        return
    low, high = float(values[given].min()), float(values[given].max())
    if high - low < _SLIVER * (scale.highest - scale.lowest):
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
    return 0.0 - value if scale.reversed else value


def _range(scale: Scale) -> str:
    low, high = sorted(_as_written(scale, end) for end in (scale.lowest, scale.highest))
    return f"{low:g} to {high:g}"

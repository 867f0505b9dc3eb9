"""The area under the ROC curve: Mann and Whitney's statistic, with ties as one half."""

import numpy as np

from facegauge.numerics.arrays import Bools, Floats, row_blocks

#: Decimals, then scales in thirds, sixths, sevenths and the like.
_MULTIPLIERS = np.array([*(10.0**places for places in range(13)), *range(3, 100)])
#: Beyond this, the tolerance below would pass for whole what is not.
_LARGEST_WHOLE = 1e12
_ROUNDING_ERROR = 1e-14


def auc(scores: Floats, same: Bools) -> Floats:
    """The AUC of each row of scores, whose last axis is items. NaN is not answered.

    The result has the leading shape, and is NaN without an answered item of each kind.
    """
    rows = scores.reshape(int(np.prod(scores.shape[:-1])), len(same))
    areas = np.full(len(rows), np.nan)
    for block in row_blocks(len(rows), len(same) ** 2 // 4, 1 << 20):
        high, low = rows[block][:, same, None], rows[block][:, None, ~same]
        wins, losses, ties = (test.sum((1, 2)) for test in (high > low, high < low, high == low))
        total = wins + losses + ties
        np.divide(wins + ties / 2, total, out=areas[block], where=total > 0)
    return areas.reshape(scores.shape[:-1])


def exact_scale(values: Floats) -> Floats:
    """Decimal ratings times the factor that makes them whole, so that their sums keep ties.

    As floats, 0.1 + 0.2 is not 0.3 + 0. Continuous scores are returned as they are.
    """
    given = values[np.isfinite(values) & (values != 0)]
    if not given.size:
        return values
    multipliers = _MULTIPLIERS[_MULTIPLIERS <= _LARGEST_WHOLE / max(np.abs(given).max(), 1e-9)]
    sample = given[:: max(1, len(given) // 64)]
    for multiplier in multipliers[_is_whole(multipliers[:, None] * sample).all(axis=1)]:
        if _is_whole(multiplier * given).all():
            return np.asarray(np.rint(multiplier * values))
    return values


def _is_whole(values: Floats) -> Bools:
    return np.asarray(np.abs(values - np.rint(values)) <= _ROUNDING_ERROR * np.abs(values))

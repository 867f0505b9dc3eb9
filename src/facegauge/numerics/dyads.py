"""The AUC of every two people's averaged ratings."""

from collections.abc import Iterator
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from numpy.typing import NDArray

from facegauge.numerics.arrays import Bools, Floats, row_blocks
from facegauge.numerics.roc import CACHED_CELLS, auc, exact_float, exact_scale, share

#: Rectangles that cover the matrix's upper half: rows, columns and their AUCs.
Tiles = Iterator[tuple[slice, slice, Floats]]

#: Counting costs the square of a scale's length, and past this loses to sorting.
_MOST_LEVELS = 11
#: People along each side of a tile: enough for fast matrix products, and still in cache.
_TILE_SIDE = 320


def dyad_auc(ratings: Floats, same: Bools) -> Floats:
    """People by people, on the items that both rated; NaN where undefined.

    The diagonal holds each person's own AUC.
    """
    exact = exact_scale(np.ascontiguousarray(ratings))
    levels = np.unique(exact[~np.isnan(exact)])
    counting_pays = len(levels) <= _MOST_LEVELS and len(exact) > len(levels) ** 2
    areas = np.empty((len(exact), len(exact)))
    tiles = _by_counting(exact, same, levels) if counting_pays else _by_sorting(exact, same)
    for rows, columns, tile in tiles:
        areas[rows, columns], areas[columns, rows] = tile, tile.T
    return areas


def _by_sorting(ratings: Floats, same: Bools) -> Tiles:
    # NaN fails both tests, so these ratings are also complete.
    is_short = (np.abs(ratings) < 1 << 14).all() and (ratings == np.rint(ratings)).all()
    values: NDArray[Any] = ratings.astype(np.int16) if is_short else ratings
    for rows in row_blocks(len(ratings), ratings.size, 2 * CACHED_CELLS):
        columns = slice(rows.start, None)
        rated = ~np.isnan(ratings[rows]).all(axis=0)
        others = values[columns] if rated.all() else values[columns].compress(rated, axis=1)
        own = others[: rows.stop - rows.start, None]
        yield rows, columns, auc(own + others, same[rated])


def _by_counting(ratings: Floats, same: Bools, levels: Floats) -> Tiles:
    """On a short scale, how often each dyad's ratings add up to a given sum is a matrix product.

    Going through the sums from the lowest up gives every dyad's ROC curve at once.
    """
    number = exact_float(len(same))
    # A gap sorts past the last level, and so takes part in no sum.
    codes = np.searchsorted(levels, ratings).astype(np.int8)
    kinds = [codes.compress(kind, axis=1)[:, None] for kind in (same, ~same)]
    sums = np.add.outer(levels, levels)
    ways = [np.array(np.nonzero(sums == total), np.int8)[..., None] for total in np.unique(sums)]

    def marks(given: NDArray[np.int8], wanted: NDArray[np.int8]) -> NDArray[Any]:
        return np.ascontiguousarray(given == wanted, number).reshape(len(given), -1)

    sides = list(row_blocks(len(codes), 1, _TILE_SIDE))
    for rows, columns in combinations_with_replacement(sides, 2):
        shape = (len(codes[rows]), len(codes[columns]))
        wins, n_same, n_different = np.zeros((3, *shape), number)
        for first, second in ways:
            same_here, different_here = (
                marks(kind[rows], first) @ marks(kind[columns], second).T for kind in kinds
            )
            wins += same_here * (n_different + different_here / 2)
            n_same += same_here
            n_different += different_here
        yield rows, columns, share(wins.astype(float), n_same.astype(float) * n_different)

"""The AUC of every *dyad*: two people whose ratings are averaged.

A dyad's sums are ordered as its averages are, so only sums are taken. The AUC is Mann and
Whitney's (1947) U over the number of pairs of a same and a different item, with ties as one half.
"""

from collections.abc import Iterator
from itertools import combinations_with_replacement
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import NDArray

from facegauge.stats.arrays import Bools, Floats, row_blocks
from facegauge.stats.roc import auc, exact_float, exact_scale, share
from facegauge.stats.threads import in_threads

#: A rectangle of the people × people matrix: its rows, its columns and their AUCs.
Tile = tuple[slice, slice, Floats]

#: Dyads that are sorted together share this many steps, to which their ratings are rounded. With
#: twice as many, sums would overflow 32 bits.
_KEY_STEPS = 1 << 26

# These four decide only the speed.

#: Counting costs the square of a scale's length, and past this length it loses to sorting.
_MOST_LEVELS = 7
#: People along each side of a tile in counting: enough for fast products, and still in cache.
_TILE_SIDE = 320
#: NumPy sorts a row of up to this many keys in registers, and a full row costs least for each key.
_KEYS_IN_A_SORT = 256
#: The sums that one thread sorts for a tile.
_CELLS_AT_ONCE = 1 << 22


def dyad_auc(ratings: Floats, same: Bools) -> Floats:
    """People × people: each dyad's AUC on the items that both rated; NaN without both kinds.

    `ratings` is people × items, with NaN for a gap. The diagonal holds each person's AUC.
    """
    exact = exact_scale(np.ascontiguousarray(ratings))
    levels = np.unique(exact[~np.isnan(exact)])
    if len(levels) <= _MOST_LEVELS and len(exact) > len(levels) ** 2:
        tiles = _tiles_by_counting(exact, same, levels)
    else:
        tiles = _tiles_by_sorting(exact, same)
    aucs = np.empty((len(exact), len(exact)))
    for rows, columns, tile in tiles:
        aucs[rows, columns] = tile
        aucs[columns, rows] = tile.T
    return aucs


def _sort_keys(ratings: Floats, same: Bools, n_steps: int) -> tuple[NDArray[np.int32], bool]:
    """The ratings as up to `n_steps` whole steps, times 4, and whether that took no rounding.

    The two lowest bits are left free. A gap gets a key so extreme that any sum with it counts for
    nothing: below all others on a same item, and above all others on a different one. A sum
    of two keys is therefore within ±24 `n_steps`.
    """
    is_rated = ~np.isnan(ratings)
    above_lowest = np.where(is_rated, ratings - np.nanmin(ratings, initial=np.inf), 0)
    span = above_lowest.max(initial=0)
    is_exact = bool(span <= n_steps and (np.rint(ratings) == ratings).all(where=is_rated))
    steps = np.rint(above_lowest if is_exact else above_lowest / (span or 1) * n_steps)
    gap_steps = np.where(same, -3, 3) * n_steps
    return 4 * np.where(is_rated, steps, gap_steps).astype(np.int32), is_exact


def _tiles_by_sorting(ratings: Floats, same: Bools) -> Iterator[Tile]:
    """Tiles that cover the upper half of the matrix, for ratings on any scale.

    U = R − n (n − 1) / 2, where R adds up the ranks, from 0, of the n same items. Each dyad's sums
    are sorted twice, with the same items nudged up and then down. Every nudge is 1 more than a
    multiple of 4, so the lowest bit of a sorted key says whether its item is a same one.

    Exact keys are nudged by less than a step, so the mean of the two sorts counts a tie as a half.
    Rounded keys are nudged by more than their rounding. Where the two sorts agree, they are then
    exact, and the few dyads where they differ are scored again from their ratings.

    On a short test several dyads are sorted as one row. Each is lifted clear of the one before it,
    so that its sums stay in their own part of the row.
    """
    n_in_row = max(1, _KEYS_IN_A_SORT // len(same))
    n_steps = _KEY_STEPS // n_in_row
    lifts = (32 * n_steps * np.arange(1 - n_in_row, n_in_row, 2)).astype(np.int32)[:, None]
    keys, is_exact = _sort_keys(ratings, same, n_steps)
    up_and_down = [[1], [-3]] if is_exact else [[13], [-15]]
    nudges = np.where(same, up_and_down, 0).astype(np.int32)  # 2 × items
    number = exact_float(len(same))
    is_rated = ~np.isnan(ratings)
    has_gaps = not is_rated.all()
    rated_by_kind: list[NDArray[Any]] = [is_rated[:, kind].astype(number) for kind in (same, ~same)]

    def tile(rows: slice) -> Tile:
        """These people, each with everyone from the first of them onwards."""
        columns = slice(rows.start, None)
        is_used = is_rated[rows].any(axis=0)
        items = slice(None) if is_used.all() else is_used
        used_keys = keys[columns, items]
        n_columns, n_items = used_keys.shape
        n_sorted = ceil(n_columns / n_in_row)
        # `resize` fills the last row by repeating people, whose results are dropped.
        column_keys = np.resize(used_keys, (n_sorted, n_in_row * n_items))
        row_keys = (keys[rows, None, items] + nudges[:, items])[:, :, None] + lifts
        ranks: NDArray[Any] = np.arange(n_items, dtype=number)
        twice_rank_sums = np.empty((len(row_keys), 2, n_columns))  # rows × sorts × columns
        sums = np.empty((2, *column_keys.shape), np.int32)
        by_dyad = sums.view(np.float32).reshape(2, n_sorted * n_in_row, n_items)[:, :n_columns]
        for row, nudged in enumerate(row_keys):
            np.add(column_keys, nudged.reshape(2, 1, -1), out=sums).sort()
            # Moved up by 30, the lowest two bits read as the float 2 on a same item, or else 0.
            sums <<= 30
            twice_rank_sums[row] = by_dyad @ ranks

        n_same = same[items].sum()
        n_pairs = np.full(1, n_same * (len(same) - n_same))
        if has_gaps:
            n_shared = [rated[rows] @ rated[columns].T for rated in rated_by_kind]
            n_pairs = np.prod(n_shared, axis=0, dtype=float)
        aucs = share(twice_rank_sums.sum(axis=1) / 4 - n_same * (n_same - 1) / 2, n_pairs)
        if not is_exact:
            first, second = np.nonzero(twice_rank_sums[:, 0] != twice_rank_sums[:, 1])
            aucs[first, second] = auc(ratings[rows][first] + ratings[columns][second], same)
        return rows, columns, aucs

    return in_threads(tile, row_blocks(len(ratings), ratings.size, _CELLS_AT_ONCE))


def _tiles_by_counting(ratings: Floats, same: Bools, levels: Floats) -> Iterator[Tile]:
    """Tiles that cover the upper half of the matrix, for ratings on a few `levels`.

    The number of items on which one person gave level a and another gave level b is a product of
    indicator matrices. That counts each dyad's same and different items at each possible sum s:

        U = Σₛ same(s) × (different(below s) + different(s) / 2)
    """
    number = exact_float(len(same))
    # A gap sorts past the last level, and so takes part in no sum.
    level = np.searchsorted(levels, ratings).astype(np.int8)
    by_kind = [level.compress(kind, axis=1)[:, None] for kind in (same, ~same)]
    sums = np.add.outer(levels, levels)
    # For each sum from the lowest up, the levels a and b that make it: 2 × ways × 1.
    ways = [np.array(np.nonzero(sums == total), np.int8)[..., None] for total in np.unique(sums)]

    def indicators(given: NDArray[np.int8], wanted: NDArray[np.int8]) -> NDArray[Any]:
        """People × (ways × items): 1 where the person gave the item that way's level."""
        return np.ascontiguousarray(given == wanted, number).reshape(len(given), -1)

    def tile(rows_and_columns: tuple[slice, slice]) -> Tile:
        rows, columns = rows_and_columns
        shape = (len(level[rows]), len(level[columns]))
        u, n_same, n_different = np.zeros((3, *shape), number)
        for a, b in ways:
            same_at_sum, different_at_sum = (
                indicators(kind[rows], a) @ indicators(kind[columns], b).T for kind in by_kind
            )
            u += same_at_sum * (n_different + different_at_sum / 2)
            n_same += same_at_sum
            n_different += different_at_sum
        return rows, columns, share(u.astype(float), n_same.astype(float) * n_different)

    blocks = row_blocks(len(level), 1, _TILE_SIDE)
    return in_threads(tile, combinations_with_replacement(blocks, 2))

"""Exact pairing: the maximum-weight matching among those with the most pairs."""

from bisect import bisect_left

import numpy as np

from facegauge.numerics.arrays import Bools, Floats
from facegauge.numerics.matching.forest import Forest
from facegauge.numerics.matching.prices import assignment_prices, rough_prices

#: Rough prices nearly always do. A search that reads more rows than this is better begun again
#: from an assignment's prices, which cost SciPy's import and a cubic solver.
_READS_PER_PERSON, _READS_FOR_FREE = 15, 10_000
#: Leaves room to add up even the largest floats; a power of two changes no digits.
_HEADROOM = 2.0**-40


def best_pairs(weights: Floats) -> list[tuple[int, int]]:
    """As many pairs as possible and, among such pairings, the one of greatest total weight.

    `weights` is symmetric; NaN forbids a pair, and the diagonal is ignored.
    The pairs are sorted, each with its lower index first.
    """
    allowed = _allowed(weights)
    people = np.flatnonzero(allowed.any(axis=1))
    if not len(people):
        return []
    if len(people) < len(weights):
        weights, allowed = weights[np.ix_(people, people)], allowed[np.ix_(people, people)]
    costs = _costs(weights, allowed, n_spare=len(people) - 2 * _most_pairs(allowed))
    prices = rough_prices(costs)
    forest = Forest(costs, prices)
    if not forest.grow(most_reads=_READS_FOR_FREE + _READS_PER_PERSON * len(costs)):
        forest = Forest(costs, assignment_prices(costs, prices))
        forest.grow()
    return [(int(people[a]), int(people[b])) for a, b in forest.pairs() if b < len(people)]


def best_weakest_pairs(weights: Floats) -> list[tuple[int, int]]:
    """As `best_pairs`, but first making the weakest pair as strong as it can be."""
    allowed = _allowed(weights)
    if not allowed.any():
        return []
    n_pairs = _most_pairs(allowed)
    # The weakest pair is no better than the best offer open to the last person who gets in.
    ceiling = np.sort(weights.max(axis=1, where=allowed, initial=-np.inf))[-2 * n_pairs]
    floors = np.unique(weights[np.triu(allowed & (weights <= ceiling))])[::-1]

    def leaves_enough(floor: float) -> bool:
        return _most_pairs(allowed & (weights >= floor)) == n_pairs

    first = 0 if leaves_enough(floors[0]) else bisect_left(floors, True, 1, key=leaves_enough)
    return best_pairs(np.where(weights >= floors[first], weights, np.nan))


def _allowed(weights: Floats) -> Bools:
    allowed = ~np.isnan(weights)
    np.fill_diagonal(allowed, False)
    return allowed


def _most_pairs(allowed: Bools) -> int:
    # Dirac's theorem: one cycle visits everyone if each may pair with half of them.
    if 2 * allowed.sum(axis=1).min() >= len(allowed):
        return len(allowed) // 2
    forest = Forest(np.where(allowed, 0.0, np.inf), np.zeros(len(allowed)))
    forest.grow()
    return len(forest.pairs())


def _costs(weights: Floats, allowed: Bools, n_spare: int) -> Floats:
    """A matrix with a perfect matching: each person left over takes a stand-in partner."""
    n = len(weights)
    costs = np.full((n + n_spare, n + n_spare), np.inf)
    np.multiply(weights, -_HEADROOM, out=costs[:n, :n], where=allowed, dtype=np.float64)
    # Any one cost will do for the stand-ins, and a typical one keeps the prices precise.
    costs[:n, n:] = costs[n:, :n] = np.median(costs[:n].min(axis=1))
    return costs

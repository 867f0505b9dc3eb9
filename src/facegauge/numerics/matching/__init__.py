"""Exact pairing of people."""

import numpy as np

from facegauge.numerics.arrays import Floats


def best_pairs(weights: Floats) -> list[tuple[int, int]]:
    """As many pairs as possible and, among such pairings, the one of greatest total weight.

    `weights` is symmetric; NaN forbids a pair, and the diagonal is ignored.
    The pairs are sorted, each with its lower index first.
    """
    import rustworkx

    first, second = np.nonzero(np.triu(~np.isnan(weights), 1))
    if not len(first):
        return []
    values = weights[first, second]
    whole = np.rint((values - values.min()) / (np.ptp(values) or 1) * 2.0**44).astype(np.int64) + 1
    graph = rustworkx.PyGraph()
    graph.add_nodes_from(range(len(weights)))
    graph.add_edges_from(list(zip(first.tolist(), second.tolist(), whole.tolist(), strict=True)))
    pairs = rustworkx.max_weight_matching(graph, max_cardinality=True, weight_fn=int)
    return sorted((min(pair), max(pair)) for pair in pairs)


def best_weakest_pairs(weights: Floats) -> list[tuple[int, int]]:
    """As `best_pairs`, but first making the weakest pair as strong as it can be."""
    pairs = best_pairs(weights)
    levels = np.unique(weights[np.triu(~np.isnan(weights), 1)])
    low, high = 0, len(levels) - 1
    while low < high:
        middle = (low + high + 1) // 2
        found = best_pairs(np.where(weights >= levels[middle], weights, np.nan))
        if len(found) == len(pairs):
            low, pairs = middle, found
        else:
            high = middle - 1
    return pairs

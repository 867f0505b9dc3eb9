"""All dyads against vectorised ranks, and exact pairing against rustworkx."""

from functools import partial

import numpy as np

import facegauge as fg
from benchmarks.timing import TARGET, Row, best_time, peak_mb
from benchmarks.weights import (
    FAMILIES,
    five_point,
    rustworkx_graph,
    rustworkx_matching,
    simulated_scores,
    total,
)

NOTES = """On a long scale, each dyad's sums are sorted twice so that ties count exactly, and most
of the time is NumPy's vectorised sort. To compare every pair of items in bytes is no quicker."""
_AGAINST_PEER = [
    (1000, "84-item AUCs"),
    (2000, "84-item AUCs"),
    (1000, "20-item AUCs"),
    (1000, "smooth predicted AUCs"),
    (1001, "nearly additive"),
    (1000, "triangles"),
]


def ranked_dyads(ratings, same):
    """Each person against all later ones in one call of SciPy's rankdata: half the matrix."""
    from scipy.stats import rankdata

    areas = np.empty((len(ratings), len(ratings)))
    given = ~np.isnan(ratings)
    # The peer at its best: short whole numbers sort by radix, and ranking gaps last is far
    # quicker than its own nan_policy="omit".
    values = np.where(given, ratings, 10_000)
    values = values if (values % 1).any() else values.astype(np.int16)
    complete = given.all()
    for person, own in enumerate(values):
        ranks = rankdata(own + values[person:], axis=1)
        n_same, n_rated = same.sum(), len(same)
        if not complete:
            rated = given[person] & given[person:]
            n_same, n_rated = rated[:, same].sum(axis=1), rated.sum(axis=1)
            ranks *= rated
        wins = ranks @ same - n_same * (n_same + 1) / 2
        areas[person, person:] = areas[person:, person] = wins / (n_same * (n_rated - n_same))
    return areas


def _dyad_rows(rng):
    scores, same = simulated_scores(2000, 84, rng)
    gaps = np.where(rng.random(scores.shape) < 0.3, np.nan, 0)
    cases = {
        "five-point ratings": five_point(scores),
        "five-point ratings, 30% blank": five_point(scores) + gaps,
        "ratings from 0 to 100": np.clip(np.rint(50 + 20 * scores), 0, 100),
        "continuous ratings": scores,
    }
    ranked_dyads(scores[:5], same)
    for name, ratings in cases.items():
        ours = partial(fg.dyad_auc, ratings, same)
        seconds, found = best_time(ours)
        peer_seconds, expected = best_time(partial(ranked_dyads, ratings, same))
        yield Row(
            f"All dyads, 2,000 people × 84 {name}",
            seconds,
            "vectorised rankdata",
            peer_seconds,
            target=TARGET,
            agreement=f"Largest difference in AUC {np.abs(found - expected).max():.0e}",
            peak_mb=peak_mb(ours),
        )


def _pairing_rows(rng):
    for n, family in _AGAINST_PEER:
        weights = FAMILIES[family](n, rng)
        ours = partial(fg.best_pairs, weights)
        seconds, pairs = best_time(ours)
        # The peer's time leaves out building its graph.
        peer_seconds, expected = best_time(partial(rustworkx_matching, rustworkx_graph(weights)))
        gap = total(weights, pairs) - total(weights, expected)
        yield Row(
            f"Exact pairing, {n:,} people, {family}",
            seconds,
            "rustworkx on all pairs",
            peer_seconds,
            target=TARGET,
            agreement=f"{len(pairs):,} pairs against {len(expected):,}; totals differ by {gap:.0e}",
            peak_mb=peak_mb(ours),
        )
    weights = FAMILIES["84-item AUCs"](5000, rng)
    ours = partial(fg.best_pairs, weights)
    seconds, pairs = best_time(ours)
    agreement = f"{len(pairs):,} pairs; the peer was not run"
    yield Row(
        "Exact pairing, 5,000 people, 84-item AUCs",
        seconds,
        agreement=agreement,
        peak_mb=peak_mb(ours),
    )


def rows():
    rng = np.random.default_rng(0)
    yield from _dyad_rows(rng)
    yield from _pairing_rows(rng)


if __name__ == "__main__":
    for row in rows():
        print(row, flush=True)

"""`pair`, `fuse`, `route` and `decide`, with their cross-validation and every file that they write.

How accurate they are on fresh items is measured by `python -m validation partnerships`.
"""

import time
from itertools import combinations

import numpy as np

import facegauge as fg
from benchmarks.timing import Row, best_time, peak_mb
from facegauge.core import Ratings
from facegauge.simulate.ratings import SEVEN_POINT, rating_test
from validation.casework import work_through


def rows():
    yield _against_the_papers_route()
    for n_people, n_items in ((73, 84), (400, 100), (730, 840)):
        yield from _whole_jobs(rating_test(n_people, n_items))
    yield _rounds(400, 100_000)
    yield _large_pairing(rating_test(3000, 100).ratings)
    yield _large_routing("2,000 × 100", rating_test(2000, 100).ratings)
    full = rating_test(2000, 800).ratings
    is_rated = np.random.default_rng(0).random(full.values.shape) < 0.1
    sparse = Ratings(full.people, full.items, np.where(is_rated, full.values, np.nan), full.same)
    yield _large_routing("2,000 × 800, a tenth filled", sparse)


def _large_routing(size, ratings):
    start = time.process_time()
    seconds, _ = best_time(lambda: dict(fg.route(ratings).files()), most=0)
    check = f"{time.process_time() - start:.1f} s of processor time. The target is 5 s."
    return Row(f"`route` with its report, {size}", seconds, agreement=check)


def _large_pairing(ratings):
    seconds, _ = best_time(lambda: dict(fg.pair(ratings).files()), budget=8)
    choosing, _ = best_time(lambda: fg.pair(ratings))
    once, _ = best_time(lambda: fg.best_pairs(fg.dyad_auc(ratings.values, ratings.same)))
    return Row(
        "`pair` with its report, 3,000 × 100",
        seconds,
        agreement=f"{seconds / once:.1f} times one exact pairing by `dyad_auc` and `best_pairs` "
        f"(target: 3). Choosing the weighted pairs, on all items and in each fold, is "
        f"{choosing / once:.1f} of that, and the paper's pairing beside them another 1.",
        peak_mb=peak_mb(lambda: fg.pair(ratings, method="average").summary),
    )


def _against_the_papers_route():
    """Ours also remakes the pairing in each fold; the peer pairs once."""
    import networkx
    from scipy.stats import rankdata

    ratings = rating_test(design=SEVEN_POINT).ratings
    values, same = ratings.values, ratings.same

    def peer():
        first, second = np.transpose(list(combinations(range(len(values)), 2)))
        ranks = rankdata(values[first] + values[second], axis=1)[:, same].mean(axis=1)
        areas = (ranks - (same.sum() + 1) / 2) / (~same).sum()
        graph = networkx.Graph()
        graph.add_weighted_edges_from(
            zip(first.tolist(), second.tolist(), areas.tolist(), strict=True)
        )
        pairs = networkx.max_weight_matching(graph, maxcardinality=True)
        return np.mean([graph.edges[pair]["weight"] for pair in pairs])

    seconds, summary = best_time(lambda: fg.pair(ratings, method="average").summary)
    peer_seconds, optimum = best_time(peer)
    return Row(
        f"The paper's pairing, 184 × 20, and {summary['n_folds']} held-out ones",
        seconds,
        "rankdata and NetworkX, in sample only",
        peer_seconds,
        agreement=f"Optimal mean AUCs differ by {abs(optimum - summary['in_sample_auc']):.0e}.",
    )


def _rounds(n_people, n_cases):
    test = rating_test(n_people, 100)
    policy, fresh = fg.route(test.ratings).policy, test.fresh(1000).ratings
    last, ratings, _ = work_through(policy, fresh, n_cases)
    cases = last.decisions.select("item")
    sizes = (0, n_cases, 3 * n_cases // 2, ratings.height)
    times = [
        best_time(lambda n=n: dict(fg.decide(policy, ratings.head(n), cases=cases).files()))[0]
        for n in sizes
    ]
    return Row(
        f"`decide --cases` with its report, {n_cases:,} cases, {n_people} people: slowest round",
        max(times),
        agreement=f"The quickest takes {min(times):.2g} s.",
        peak_mb=peak_mb(lambda: fg.decide(policy, ratings, cases=cases).decisions),
    )


def _whole_jobs(test):
    size = "{:,} × {:,}".format(*test.ratings.values.shape)
    fresh, fused = test.fresh(len(test.ratings.items)), fg.fuse(test.ratings, test.machine)
    jobs = {
        "pair": lambda: fg.pair(test.ratings),
        "fuse": lambda: fg.fuse(test.ratings, test.machine),
        "route": lambda: fg.route(test.ratings),
        "decide": lambda: fg.decide(fused, fresh.ratings, fresh.machine, false_match_rate=0.05),
    }
    for name, job in jobs.items():
        seconds, _ = best_time(lambda job=job: dict(job().files()))
        bare, _ = best_time(lambda job=job: dict(job().files(report=False)), budget=1.0)
        yield Row(
            f"`{name}` with its report, {size}", seconds, agreement=f"{bare:.2g} s without it."
        )


if __name__ == "__main__":
    for row in rows():
        print(row)

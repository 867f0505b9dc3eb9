"""Exact pairing, against brute force and rustworkx."""

import numpy as np
import pytest

from benchmarks.weights import FAMILIES, rustworkx_pairs, total
from facegauge.stats.matching import best_pairs, best_weakest_pairs, perfect


def every_pairing(weights, people):
    if not people:
        yield []
        return
    first, *rest = people
    yield from every_pairing(weights, rest)
    for second in rest:
        if not np.isnan(weights[first, second]):
            for pairs in every_pairing(weights, [other for other in rest if other != second]):
                yield [(first, second), *pairs]


def forbid(weights, share, rng):
    gone = np.triu(rng.random(weights.shape) < share, 1)
    return np.where(gone | gone.T, np.nan, weights)


def small_cases(count):
    rng = np.random.default_rng(0)
    for _ in range(count):
        n = rng.integers(0, 9)
        upper = np.triu(rng.integers(-(reach := rng.choice([1, 3, 100])), reach + 1, (n, n)))
        yield forbid((upper + upper.T).astype(float), rng.choice([0, 0.3, 0.7]), rng)


def assert_as_good(weights, pairs, expected):
    people = [person for pair in pairs for person in pair]
    assert len(set(people)) == len(people) == 2 * len(expected)
    assert pairs == sorted((min(pair), max(pair)) for pair in pairs)
    assert total(weights, pairs) == pytest.approx(total(weights, expected), rel=1e-12, abs=1e-11)


@pytest.mark.slow
def test_agrees_with_brute_force():
    for weights in small_cases(250):
        pairings = every_pairing(weights, list(range(len(weights))))
        best = max(pairings, key=lambda pairs: (len(pairs), total(weights, pairs)))
        assert_as_good(weights, best_pairs(weights), best)


@pytest.mark.slow
def test_weakest_pair_agrees_with_brute_force():
    for weights in small_cases(150):

        def merit(pairs, weights=weights):
            weakest = min((weights[pair] for pair in pairs), default=0)
            return len(pairs), weakest, total(weights, pairs)

        pairings = every_pairing(weights, list(range(len(weights))))
        assert merit(best_weakest_pairs(weights)) == max(map(merit, pairings))


@pytest.mark.parametrize("family", FAMILIES)
def test_agrees_with_rustworkx(family):
    rng = np.random.default_rng(1)
    for n, forbidden in [(30, 0), (61, 0), (120, 0), (75, 0.5), (90, 0.9), (90, 0.97)]:
        weights = forbid(FAMILIES[family](n, rng), forbidden, rng)
        assert_as_good(weights, best_pairs(weights), rustworkx_pairs(weights))


@pytest.mark.parametrize("family", FAMILIES)
def test_any_prices_give_the_same_total(family, monkeypatch):
    rng = np.random.default_rng(2)

    def careless(costs):
        return costs.min(axis=1) * rng.random(len(costs)), np.roll(np.arange(len(costs)), 1)

    monkeypatch.setattr(perfect, "assignment", careless)
    for n, forbidden in [(40, 0), (71, 0.5), (80, 0.96)]:
        weights = forbid(FAMILIES[family](n, rng), forbidden, rng)
        assert_as_good(weights, best_pairs(weights), rustworkx_pairs(weights))


@pytest.mark.parametrize("never", [-1e9, -1e18, -np.finfo(float).max])
def test_a_huge_penalty_does_not_drown_the_other_weights(never):
    rng = np.random.default_rng(3)
    weights = forbid(FAMILIES["nearly additive"](41, rng), 0.6, rng)
    pairs = best_pairs(np.nan_to_num(weights, nan=never))
    assert_as_good(weights, pairs, rustworkx_pairs(weights))


@pytest.mark.parametrize(("scale", "shift"), [(1e-200, 0), (1e300, 0), (1, -1e4), (1, 1e4)])
def test_units_do_not_matter(scale, shift):
    weights = FAMILIES["uniform"](51, np.random.default_rng(4))
    assert best_pairs(weights * scale + shift) == best_pairs(weights)


@pytest.mark.parametrize("never", [-5, -1e6, -1e300])
def test_odd_groups_cross_a_penalty_only_as_often_as_they_must(never):
    group = np.repeat(np.arange(4), [3, 9, 15, 21])
    inside = FAMILIES["uniform"](len(group), np.random.default_rng(5))
    weights = np.where(group[:, None] == group, inside, never)
    pairs = best_pairs(weights)
    assert sum(group[a] != group[b] for a, b in pairs) == 2
    if never > -1e300:
        assert total(weights, pairs) >= total(weights, rustworkx_pairs(weights)) - 1e-8


@pytest.mark.parametrize("weight", [0.0, 1.0])
def test_equal_weights_give_the_most_pairs(weight):
    rng = np.random.default_rng(6)
    for forbidden in [0, 0.5, 0.9, 0.95, 0.98, 1]:
        weights = forbid(np.full((61, 61), weight), forbidden, rng)
        expected = [] if forbidden == 1 else rustworkx_pairs(weights)
        assert_as_good(weights, best_pairs(weights), expected)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_weakest_pair_could_be_no_stronger(family):
    weights = FAMILIES[family](61, np.random.default_rng(7))
    pairs = best_weakest_pairs(weights)
    weakest = min(weights[pair] for pair in pairs)
    assert len(pairs) == 30
    assert_as_good(weights, pairs, rustworkx_pairs(np.where(weights >= weakest, weights, np.nan)))
    if family != "all ties":
        assert len(rustworkx_pairs(np.where(weights > weakest, weights, np.nan))) < 30


@pytest.mark.parametrize("family", ["20-item AUCs", "nested odd cycles", "triangles"])
def test_ties_are_always_broken_the_same_way(family):
    weights = FAMILIES[family](151, np.random.default_rng(8)).round(2)
    assert len({tuple(best_pairs(weights)) for _ in range(5)}) == 1

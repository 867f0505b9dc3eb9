"""Batch AUC and all dyads, against counting every pair of items."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from facegauge.stats import dyads
from facegauge.stats.dyads import dyad_auc
from facegauge.stats.roc import auc, exact_scale


def plain_auc(scores, same):
    high, low = scores[same][:, None], scores[~same]
    wins, ties, losses = (high > low).sum(), (high == low).sum(), (high < low).sum()
    return (wins + ties / 2) / (wins + ties + losses) if wins + ties + losses else np.nan


def plain_dyads(whole, same):
    return np.array([[plain_auc(one + other, same) for other in whole] for one in whole])


AWKWARD = [0.0, -0.0, 1.0, np.nextafter(1, 2), -1.0, np.nextafter(-1, 0), 5e-324, 2.0**29, np.nan]


@pytest.mark.parametrize(
    "elements",
    [st.floats(), st.sampled_from(AWKWARD), st.integers(-2, 2).map(float)],
    ids=["any float", "near ties", "short scale"],
)
@given(data=st.data())
def test_auc_is_exact(elements, data):
    same = data.draw(arrays(bool, st.integers(0, 12)))
    scores = data.draw(arrays(float, (5, len(same)), elements=elements, fill=st.nothing()))
    np.testing.assert_array_equal(auc(scores, same), [plain_auc(row, same) for row in scores])


def test_auc_keeps_leading_axes_across_blocks_and_leaves_its_input_alone():
    rng = np.random.default_rng(0)
    same = rng.random(84) < 0.5
    scores = np.asfortranarray(rng.normal(size=(3, 400, 84)))
    scores[1] = scores[1].round()
    scores[2][rng.random((400, 84)) < 0.9] = np.nan
    scores.setflags(write=False)
    expected = [[plain_auc(row, same) for row in layer] for layer in scores]
    np.testing.assert_array_equal(auc(scores, same), expected)
    assert auc(scores[0, 0], same).shape == ()


@pytest.mark.parametrize("step", ["1/10", "1/100", "1/4", "1/3", "1/7", "1/1000000"])
def test_exact_scale_keeps_the_ties_of_sums(step):
    steps = np.arange(-30, 31)
    exact = exact_scale(np.array([float(count * Fraction(step)) for count in steps]))
    assert len(np.unique(np.add.outer(exact, exact))) == len(np.unique(np.add.outer(steps, steps)))


@pytest.mark.parametrize("values", [[np.pi, 1, np.nan], [1e-20, 2e-20, 1], [1e200, 3], [0, 0]])
def test_exact_scale_merges_nothing(values):
    np.testing.assert_array_equal(exact_scale(np.array(values, float)), values)


@pytest.mark.parametrize("unanswered", [0, 0.3, 0.9])
@pytest.mark.parametrize("scale", [[1], [0, 1], range(-2, 3), [0, 25, 50, 90, 100], range(101)])
def test_dyads_of_decimal_ratings(scale, unanswered, monkeypatch):
    monkeypatch.setattr(dyads, "_TILE_SIDE", 16)
    monkeypatch.setattr(dyads, "_CELLS_AT_ONCE", 1000)
    rng = np.random.default_rng(1)
    same = np.arange(20) < 12
    whole = np.where(rng.random((37, 20)) < unanswered, np.nan, rng.choice(scale, (37, 20)))
    np.testing.assert_array_equal(dyad_auc(whole / 100, same), plain_dyads(whole, same))


@pytest.mark.parametrize("largest", [2**25, 2**25 + 1, 2**29, 2**40])
def test_sums_of_large_whole_ratings_do_not_overflow(largest):
    rng = np.random.default_rng(4)
    same, whole = np.arange(12) < 5, rng.choice([-largest, -1.0, 0, largest - 1, largest], (6, 12))
    np.testing.assert_array_equal(dyad_auc(whole, same), plain_dyads(whole, same))


@pytest.mark.parametrize("n_items", [2, 30, 85, 128, 129, 300])
@pytest.mark.parametrize("blank", [0, 0.3])
def test_dyads_of_continuous_scores(n_items, blank):
    rng = np.random.default_rng(2)
    same, scores = np.arange(n_items) % 2 == 0, rng.normal(size=(25, n_items))
    scores[rng.random(scores.shape) < blank] = np.nan
    scores[3] = np.nan
    np.testing.assert_array_equal(dyad_auc(scores, same), plain_dyads(scores, same))


@pytest.mark.parametrize("size", [1e-16, 3e-9, 1e-8, 5e-8])
def test_dyads_that_rounding_to_keys_would_misorder(size):
    rng = np.random.default_rng(5)
    same = rng.random(30) < 0.5
    scores = np.pi * rng.integers(3, size=(25, 30)) + size * rng.normal(size=(25, 30))
    scores[rng.random(scores.shape) < 0.1] = np.nan
    exact = exact_scale(scores)
    np.testing.assert_array_equal(dyad_auc(scores, same), plain_dyads(exact, same))


def test_dyads_stay_exact_where_single_precision_would_not():
    rng = np.random.default_rng(3)
    same = np.arange(12_001) % 2 == 0
    ratings = (rng.random((5, len(same))) < 0.3 + 0.6 * same).astype(float)
    np.testing.assert_array_equal(dyad_auc(ratings, same), auc(ratings[:, None] + ratings, same))


def test_long_rows_that_are_nearly_all_gaps():
    rng = np.random.default_rng(6)
    same, scores = rng.random(400) < 0.3, rng.integers(5, size=(9, 400)).astype(float)
    scores[rng.random(scores.shape) < 0.97] = np.nan
    scores[2], scores[4, same] = np.nan, np.nan
    np.testing.assert_array_equal(auc(scores, same), plain_dyads(scores, same).diagonal())

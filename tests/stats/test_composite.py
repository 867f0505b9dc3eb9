"""The common-factor model and its helpers, against plain arithmetic and known truth."""

import numpy as np
import pytest
from scipy import integrate, optimize, stats

from facegauge.stats.ceilings import straightened_composite
from facegauge.stats.composite import Battery, Composite, Loadings
from facegauge.stats.even_errors import even_scores
from facegauge.stats.p_values import fisher_exact
from facegauge.stats.shapes import Posteriors, shape_ratios

VALIDITIES = np.array([0.9, 0.7, 0.4])


def simulated(n, missing=0.0):
    rng = np.random.default_rng(1)
    scores = rng.normal(size=(n, 1)) * VALIDITIES + rng.normal(size=(n, 3)) * np.sqrt(
        1 - VALIDITIES**2
    )
    scores[:, 1:][rng.random((n, 2)) < missing] = np.nan
    return scores, np.full((n, 3), np.nan)


def test_the_likelihood_is_the_multivariate_normal_of_the_scores_that_there_are():
    scores, se = simulated(25, missing=0.3)
    se[:, 0] = np.linspace(0.1, 0.5, 25)
    model = Composite(Battery.of(scores, se), se[0])
    doubled = Battery(*(np.tile(part, (2, 1)) for part in vars(Battery.of(scores, se)).values()))
    free = np.random.default_rng(2).normal(0, 0.4, 9)
    tests, expected = Loadings.of(free), 0.0
    for row, errors, is_taken in zip(
        model.battery.scores, model.battery.error_variances, np.isfinite(scores), strict=True
    ):
        covariance = np.outer(tests.loading, tests.loading) + np.diag(
            tests.specific_variance + errors
        )
        normal = stats.multivariate_normal(tests.mean[is_taken], covariance[is_taken][:, is_taken])
        expected += normal.logpdf(row[is_taken]) + is_taken.sum() * np.log(2 * np.pi) / 2
    value, gradient = model._log_posterior(free)
    # A second copy of everyone adds one likelihood, and no prior.
    assert Composite(doubled, se[0])._log_posterior(free)[0] - value == pytest.approx(expected)
    slopes = optimize.approx_fprime(free, lambda at: model._log_posterior(at)[0], 1e-7)
    assert gradient == pytest.approx(slopes, abs=1e-3)


def test_the_validities_are_recovered_where_only_the_better_half_took_the_later_tests():
    scores, se = simulated(20_000)
    scores[scores[:, 0] < 0, 1:] = np.nan
    assert Composite.of(scores, se).validities == pytest.approx(VALIDITIES, abs=0.03)


@pytest.mark.slow
def test_the_chances_are_those_of_drawing_everyone_and_counting():
    scores, se = simulated(3000)
    model, rng = Composite.of(scores, se), np.random.default_rng(3)
    mean, sd = model.abilities
    draws = rng.normal(mean, sd, (2000, 3000))
    counted = (draws >= np.sort(draws)[:, [-300]]).mean(axis=0)
    chances = model.chance_top(300, rng)
    assert chances.sum() == pytest.approx(300)
    assert np.abs(chances - counted).max() < 0.06


def test_a_posterior_in_a_skewed_group_agrees_with_integration():
    grid, ratio = np.linspace(-8, 8, 801), shape_ratios()[2]
    density = stats.norm.pdf(grid, 0.5, 0.6) * ratio
    density /= integrate.trapezoid(density, grid)
    posterior = Posteriors(np.array([0.5]), np.array([0.6]), ratio)
    assert posterior.moments()[0] == pytest.approx(
        integrate.trapezoid(grid * density, grid), abs=1e-3
    )
    median = np.interp(0.5, integrate.cumulative_trapezoid(density, grid, initial=0), grid)
    assert posterior.quantiles(np.array([[0.5]])) == pytest.approx(median, abs=2e-3)


@pytest.mark.slow
def test_only_a_squeezed_scale_is_straightened():
    scores, se = simulated(1000)
    assert not straightened_composite(scores, se).has_ceiling
    model = straightened_composite(-np.exp(-0.6 * scores), se)
    assert model.has_ceiling
    assert np.corrcoef(model.battery.scores[:, 0], scores[:, 0])[0, 1] > 0.99


def test_even_scores_undo_errors_that_grow_with_the_score():
    scores = np.linspace(0, 3, 50)
    even, se = even_scores(scores, np.exp(scores / 2) / 5, np.full(50, 25.0))
    assert even == pytest.approx(2 * (1 - np.exp(-scores / 2)), abs=1e-3)
    assert se == pytest.approx(0.2)


@pytest.mark.parametrize(
    "counts",
    [(0, 5, 3, 9), (4, 171, 20, 300), (3, 3, 9, 9), (7, 8, 8, 10), (90, 17_000, 200, 30_000)],
)
def test_fishers_test_against_scipy(counts):
    k, n, chosen, everyone = counts
    table = [[k, n - k], [chosen - k, everyone - n - chosen + k]]
    tails = [stats.fisher_exact(table, side).pvalue for side in ("less", "greater")]
    assert fisher_exact(*counts) == pytest.approx(min(1, 2 * min(tails)))

"""Classical tests against R, and on data that cannot support them."""

import numpy as np
import pytest
from scipy import stats

from facegauge.stats import statistics
from facegauge.stats.p_values import chi_square_tail
from validation.compare import against_r, false_alarms


def test_agrees_with_r():
    for name, (ours, theirs) in against_r().items():
        # Most pass through abilities, which are solved to about 1e-7.
        np.testing.assert_allclose(ours, theirs, rtol=1e-6, atol=1e-7, err_msg=name)


@pytest.mark.parametrize("values", [[], [np.nan], [1.0], [0.3, 0.1 + 0.2, 0.3, 0.3]])
def test_too_little_variation_gives_no_p_value(values):
    x = np.array(values)
    tests = (statistics.pearson, statistics.welch, statistics.paired_t, statistics.single_case)
    assert np.isnan([test(x, x[::-1] + 1).p for test in tests]).all()
    assert np.isnan(statistics.effect_size(x, x + 1).g)
    assert np.isnan(statistics.welch_anova([x, x + 1]).p)
    tied = x.round(9)
    assert np.isnan([statistics.rank_sum(tied, tied).p, statistics.signed_rank(x - x).p]).all()
    assert np.isnan(statistics.kruskal_wallis([tied, tied]).p)


def test_a_perfect_correlation_has_a_finite_interval():
    found = statistics.pearson(np.arange(9.0), -2 * np.arange(9.0))
    assert (found.r, found.lower, found.upper, found.p) == pytest.approx((-1, -1, -1, 0))


def test_effect_size_interval_covers_the_truth():
    rng = np.random.default_rng(0)
    found = [
        statistics.effect_size(rng.normal(0.8, 1, 12), rng.normal(0, 1, 30)) for _ in range(2000)
    ]
    assert 0.935 < np.mean([each.lower <= 0.8 <= each.upper for each in found]) < 0.965


@pytest.mark.slow
def test_many_equal_groups_rarely_raise_an_alarm():
    assert false_alarms((3, 10, 30, 30), (1, 2, 1, 1), 300, np.random.default_rng(0)) < 0.06


@pytest.mark.parametrize("df", [1, 2, 3, 8, 35, 24_975, 44_850])
def test_the_tail_of_chi_square_is_scipys(df):
    values = df * np.array([0, 0.3, 0.99, 1.02, 5, np.nan])
    found = [chi_square_tail(value, df) for value in values]
    np.testing.assert_allclose(found, stats.chi2.sf(values, df), rtol=1e-8, atol=1e-200)

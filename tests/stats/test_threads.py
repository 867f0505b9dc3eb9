"""Sharing work among cores."""

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from facegauge.stats.threads import in_threads


def blas_threads():
    return min(each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas")


@pytest.mark.parametrize("n_parts", [0, 1, 30])
def test_answers_keep_their_order(n_parts):
    assert list(in_threads(np.negative, range(n_parts))) == [-part for part in range(n_parts)]


def test_the_callers_own_limit_comes_back_even_after_an_error():
    with threadpool_limits(2, "blas"):
        before = blas_threads()
        assert set(in_threads(lambda _: blas_threads(), range(3))) == {1}
        with pytest.raises(ZeroDivisionError):
            list(in_threads(lambda part: 1 / part, [1, 0, 2]))
        assert blas_threads() == before

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facegauge.stats.neighbours import nearest_others


def check_against_full_matrix(vectors, labels, k, tile):
    full = vectors @ vectors.T
    full[labels[:, None] == labels] = -np.inf
    expected = -np.sort(-np.pad(full, ((0, 0), (0, k)), constant_values=-np.inf), axis=1)[:, :k]
    found = nearest_others(vectors, labels, k, tile)
    np.testing.assert_allclose(found.score, expected, atol=1e-5)
    for row, (index, score) in enumerate(zip(found.index, found.score, strict=True)):
        real = np.isfinite(score)
        np.testing.assert_allclose(full[row, index[real]], score[real], atol=1e-5)
        assert len(set(index[real])) == real.sum()


@pytest.mark.slow
@given(
    sizes=st.lists(st.integers(1, 30), min_size=1, max_size=12),
    k=st.integers(1, 9),
    tile=st.integers(8, 70),
    tied=st.booleans(),
)
def test_tiles_agree_with_the_full_matrix(sizes, k, tile, tied):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    vectors = np.random.default_rng(k).normal(size=(len(labels), 4)).astype(np.float32)
    check_against_full_matrix(vectors.round() if tied else vectors, labels, k, tile)


@pytest.mark.parametrize("k", [1, 3])
def test_neighbours_that_keep_improving(k):
    rising = np.linspace(0.1, 1, 400, dtype=np.float32)[:, None]
    check_against_full_matrix(rising, np.arange(400) // 3, k, tile=64)


def test_the_full_matrix_is_never_held():
    vectors = np.random.default_rng(0).normal(size=(8000, 8)).astype(np.float32)
    tracemalloc.start()
    nearest_others(vectors, np.arange(8000) // 5, 8)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8000 * 8000 * 4 / 8

"""Array types, and ways to bound the work done on many rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]
#: People by items: 1 right and 0 wrong, or a rating's category; UNANSWERED otherwise. In scoring
#: alone, −k stands for a guess among k choices, which earns 1/k.
Answers = NDArray[np.int8]
#: A NumPy array or a SciPy sparse array, for code that only multiplies, adds and sums.
Matrix = Any

UNANSWERED = -1
#: Half-width of a 95% normal interval, in standard errors.
Z95 = 1.959963984540054


def row_blocks(n_rows: int, row_size: int, cells: int = 1 << 18) -> Iterator[slice]:
    """Slices of rows, of about `cells` cells each. The default keeps a block of floats in cache."""
    step = max(1, cells // max(1, row_size))
    for start in range(0, n_rows, step):
        yield slice(start, min(start + step, n_rows))


def spaced(n: int, most: int) -> Ints:
    """Up to `most` positions, spread evenly from the first of n to the last."""
    return np.linspace(0, n - 1, min(n, most)).round().astype(np.intp)


def ranks_within(group: Ints, values: Floats | Ints) -> Ints:
    """Each value's rank within its group, counted from 0. Ties keep their order."""
    order = np.lexsort((values, group))
    ranks = np.empty(len(order), np.intp)
    ranks[order] = np.arange(len(order)) - group[order].searchsorted(group[order])
    return ranks

"""How the arithmetic shares the machine's cores."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Part = TypeVar("Part")
Answer = TypeVar("Answer")

#: Finding the loaded libraries takes a millisecond or so, so it is done once.
_libraries = cache(ThreadpoolController)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Within this block, or a function that it decorates, matrix products keep to one core.

    Thin products gain nothing from more. BLAS's idle threads spin, which takes cores from other
    work, and on a busy machine each product waits for the slowest of them.
    """
    with _libraries().limit(limits=1, user_api="blas"):
        yield


def in_threads(work: Callable[[Part], Answer], parts: Iterable[Part]) -> Iterator[Answer]:
    """`map`, on up to eight cores. It pays where the work is NumPy's, which frees the others."""
    parts = list(parts)
    with one_blas_thread():
        if len(parts) < 2:
            yield from map(work, parts)
            return
        with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
            yield from pool.map(work, parts)

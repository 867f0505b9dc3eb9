"""Right and wrong answers, from any source."""

from typing import Unpack

import numpy as np

from facegauge.data import Responses
from facegauge.files.grid import label, to_grid
from facegauge.files.options import ReadOptions, Source
from facegauge.files.table import read_table


def read_responses(source: Source, **read: Unpack[ReadOptions]) -> Responses:
    """Read a long or wide table, or an array of people by items."""
    if isinstance(source, Responses):
        return source
    if isinstance(source, np.ndarray):
        people, items = (tuple(map(str, range(1, size + 1))) for size in source.shape)
        return Responses(people, items, np.nan_to_num(source, nan=-1).astype(np.int8))
    table = read_table(source, what="responses", text=["person"], keep_others=True)
    rows, items, values = to_grid(table.frame, "correct")
    answers = np.nan_to_num(values, nan=-1).astype(np.int8)
    labels = label(rows, "group"), label(rows, "occasion")
    return Responses(tuple(rows["person"]), items, answers, *labels, table.origin)

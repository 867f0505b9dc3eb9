"""Same-or-different ratings, from any source."""

from typing import Unpack

import numpy as np

from facegauge.data import Ratings
from facegauge.errors import InputError
from facegauge.files.grid import label, to_grid
from facegauge.files.options import ReadOptions, Source
from facegauge.files.table import read_table


def read_ratings(
    source: Source, *, reverse: bool = False, need_truth: bool = True, **read: Unpack[ReadOptions]
) -> Ratings:
    """Read a long or wide table of ratings."""
    if isinstance(source, Ratings):
        return source
    table = read_table(source, what="ratings", text=["person"], keep_others=True)
    rows, items, values = to_grid(table.frame, "rating")
    key = table.frame
    if read.get("key") is not None:
        key = read_table(read["key"], what="key", text=["item", "same"], keep_others=True).frame
    same = chosen_by = None
    if "same" in key.columns:
        truth = dict(key.select("item", "same").unique().iter_rows())
        same = np.array([truth[item] in ("1", "1.0", "true") for item in items])
    elif need_truth:
        raise InputError("there is no column 'same'", source=table.origin.name)
    if "chosen_by" in key.columns:
        chosen = dict(key.select("item", "chosen_by").unique().iter_rows())
        chosen_by = tuple(chosen[item] or "" for item in items)
    values = -values if reverse else values
    people, groups = tuple(rows["person"]), label(rows, "group")
    return Ratings(people, items, values, same, groups, chosen_by, reverse, table.origin)

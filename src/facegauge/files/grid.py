"""A long or wide table as people by items."""

import re

import numpy as np
import polars as pl

from facegauge.data.ids import Ids
from facegauge.numerics.arrays import Floats


def natural(name: str) -> list[str]:
    return [part.zfill(20) for part in re.split(r"(\d+)", name)]


def to_grid(frame: pl.DataFrame, value: str) -> tuple[pl.DataFrame, Ids, Floats]:
    labels = [name for name in ("person", "group", "occasion") if name in frame.columns]
    if "item" in frame.columns:
        frame = frame.pivot("item", index=labels, values=value)
    people = frame["person"].to_list()
    frame = frame[sorted(range(len(people)), key=lambda at: natural(people[at]))]
    items = tuple(sorted(set(frame.columns) - set(labels), key=natural))
    values = np.ascontiguousarray(frame.select(items).cast(pl.Float64).to_numpy())
    return frame.select(labels).fill_null(""), items, values


def label(rows: pl.DataFrame, name: str) -> Ids | None:
    return tuple(rows[name]) if name in rows.columns else None

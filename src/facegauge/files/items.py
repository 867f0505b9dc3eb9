"""Tables of items that come back to `build`: a review sheet, and pairs to be scored."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from facegauge.data.gallery import Review, ReviewedItem
from facegauge.data.ids import require_unique
from facegauge.errors import InputError, name_some
from facegauge.files.cells.values import same_or_different
from facegauge.files.table import InputTable, read_table
from facegauge.options.declaration import Source
from facegauge.spelling import option

_KEEP = ("", "no", "n", "0", "false", "keep")
_REJECT = ("yes", "y", "x", "1", "true", "reject")


def read_review(source: Source, reject: Sequence[str] = ()) -> Review:
    """Read a `review.csv` or an `items.csv`. `reject` adds to the items marked in it."""
    table = _read_items(source, "review sheet", ["reject", "pool"])
    frame, origin = table.frame, table.origin
    if unknown := sorted(set(reject) - set(frame["item"])):
        raise InputError(
            f"there is no item {name_some(unknown)} to reject",
            "Give ids from its item column.",
            source=origin.name,
        )
    entries = []
    for at, row in enumerate(frame.iter_rows(named=True)):
        item, mark, pool = row["item"], (row["reject"] or "").strip().lower(), row["pool"] or "1"
        if mark not in _KEEP + _REJECT:
            raise table.error(f"reject cannot be {mark!r}", "Write yes, or nothing.", at)
        if not (pool.isdecimal() and len(pool) < 9 and int(pool) > 0):
            raise table.error(f"pool cannot be {pool!r}", "Restore its number.", at)
        images = tuple(filter(None, (row["image_1"], row["image_2"], row["image_3"])))
        rejected = mark in _REJECT or item in reject
        entries.append(ReviewedItem(item, images, int(pool), row["chosen_by"] or "", rejected))
    return Review(tuple(entries), origin)


def read_pairs(source: Source) -> InputTable:
    """Read `item,image_1,image_2`, and `chosen_by` and a 0/1 `same` where they are given."""
    table = _read_items(source, "table of pairs", ["same"])
    if table.frame["image_3"].is_not_null().any():
        raise InputError(
            "these items are triads, and only pairs have one score each",
            f"Give a table of pairs, such as build makes with {option('kind', 'pairs')}.",
            source=table.origin.name,
        )
    truth = pl.Series("same", same_or_different(table.frame["same"]))
    same = pl.when(truth >= 0).then(truth)
    return replace(table, frame=table.frame.with_columns(same))


def _read_items(source: Source, what: str, others: Sequence[str]) -> InputTable:
    """Every column is present, and image_N are the gallery's own ids even if stimuli were made."""
    optional = ["image_3", "source_1", "source_2", "source_3", "chosen_by", *others]
    table = read_table(
        source, what=what, text=["item", "image_1", "image_2", *optional], optional=optional
    )
    require_unique(table.frame["item"].to_list(), "item", table.origin)
    absent = [name for name in optional if name not in table.frame.columns]
    frame = table.frame.with_columns(pl.lit(None, pl.String).alias(name) for name in absent)
    originals = (pl.coalesce(f"source_{n}", f"image_{n}").alias(f"image_{n}") for n in (1, 2, 3))
    return replace(table, frame=frame.with_columns(originals))

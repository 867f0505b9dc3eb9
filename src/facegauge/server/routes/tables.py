"""Tables that can be searched, sorted and paged, by the address alone."""

from dataclasses import dataclass, replace
from typing import Annotated, Any
from urllib.parse import urlencode

import polars as pl
from fastapi import Depends, Request

from facegauge.io.cells.ids import natural_order
from facegauge.io.encode import FORMULA

ROWS_A_PAGE = 100


@dataclass(frozen=True)
class View:
    """A search, an order and a page number. `of` adds how many rows and pages there are."""

    query: dict[str, str]
    find: str
    #: A column's name, after a minus for the highest first.
    sort: str
    number: int
    last: int = 1
    n_rows: int = 0

    @property
    def column(self) -> str:
        return self.sort.removeprefix("-")

    def link(self, **changes: Any) -> str:
        """The address of this view with some changes. Unless they name a page, it is the first."""
        kept = {name: value for name, value in self.query.items() if name != "number"}
        return "?" + urlencode(kept | changes)

    def of(self, table: pl.DataFrame, size: int = ROWS_A_PAGE) -> tuple[pl.DataFrame, "View"]:
        """The table's rows that are on this page, and the view with its counts."""
        if self.find:
            holds = (
                pl.col(pl.String).str.to_lowercase().str.contains(self.find.lower(), literal=True)
            )
            table = table.filter(pl.any_horizontal(False, holds))
        if self.column in table.columns and table.height:
            table = table[_order(table[self.column], self.sort != self.column)]
        last = max(1, -(-table.height // size))
        number = min(max(self.number, 1), last)
        shown = table.slice((number - 1) * size, size)
        return shown, replace(self, number=number, last=last, n_rows=table.height)


async def _view(request: Request, find: str = "", sort: str = "", number: int = 1) -> View:
    return View(dict(request.query_params), find.strip(), sort, number)


Viewed = Annotated[View, Depends(_view)]


def stored_table(content: bytes, kinds: dict[str, str]) -> pl.DataFrame:
    """One of a result's CSV files. Only the columns that were numbers or flags become so again."""
    table = pl.read_csv(content, infer_schema=False)
    table = table.with_columns(pl.all().str.replace(f"^'({FORMULA})", "${1}"))
    return table.with_columns(
        _as_kind(table[name], kind) for name, kind in kinds.items() if name in table.columns
    )


def _as_kind(texts: pl.Series, kind: str) -> pl.Series:
    """Flags become words that can be searched for. Totals lose their empty decimals."""
    if kind == "flag":
        return texts.replace({"true": "yes", "false": "no"})
    if kind == "whole":
        return texts.cast(pl.Int64, strict=False)
    numbers = texts.cast(pl.Float64, strict=False)
    return numbers.cast(pl.Int64, strict=False) if (numbers % 1 == 0).all() else numbers


def _order(column: pl.Series, descending: bool) -> pl.Series:
    """The row numbers that sort the column. Empty cells come last either way."""
    if column.dtype == pl.String:
        texts = column.drop_nulls().unique()
        texts = texts[natural_order(texts.str.to_lowercase())] if len(texts) else texts
        column = column.replace_strict(
            texts, range(len(texts)), default=None, return_dtype=pl.Int64
        )
    places = pl.arg_sort_by(
        column.name, descending=descending, nulls_last=True, maintain_order=True
    )
    return column.to_frame().select(places).to_series()

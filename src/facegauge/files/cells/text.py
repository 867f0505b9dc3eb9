"""Cells as text: each distinct cell is tidied once, however many rows hold it."""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl

from facegauge.files.cells.coding import Codes, categorical, compact, look_up
from facegauge.files.encode import FORMULA
from facegauge.numerics.arrays import Bools

#: Spaces of every kind, with the marks that have no width.
_SPACE = r"[\s\x{200b}\x{200e}\x{200f}\x{feff}\x1a]"
#: Whole numbers from here on have lost digits in a float.
EXACT_FLOATS = 2**53


def whole_text(number: float) -> str:
    """A float as its owner typed it: 7.0 is "7", and NaN is blank."""
    if math.isnan(number):
        return ""
    return str(int(number)) if number.is_integer() and abs(number) < EXACT_FLOATS else str(number)


def as_text(column: pl.Series) -> pl.Series:
    kind = column.dtype
    if kind.is_float():
        column = column.fill_nan(None)
        whole = (column == column.round()) & (column.abs() < EXACT_FLOATS)
        digits = column.cast(pl.Int64, strict=False).cast(pl.String)
        return digits.zip_with(whole.fill_null(False), column.cast(pl.String))
    if kind.is_nested() or kind in (pl.Object, pl.Binary, pl.Duration):
        cells = [None if cell is None else str(cell) for cell in column.to_list()]
        return pl.Series(column.name, cells, pl.String)
    return column.cast(pl.String)


def is_text(column: pl.Series) -> bool:
    return isinstance(column.dtype, pl.String | pl.Categorical)


def is_blank(column: pl.Series) -> Bools:
    if isinstance(column.dtype, pl.Categorical) and (blank := is_blank(_categories(column))).any():
        return look_up(blank, column.to_physical().fill_null(int(blank.argmax())).to_numpy())
    if column.dtype == pl.String:
        # Only text that sorts before "!" can be empty or all spaces, and comparing is cheap.
        blank = (column < "!").fill_null(True).to_numpy(writable=True)
        if blank.any():
            blank[blank] = (column.filter(blank).str.strip_chars().fill_null("") == "").to_numpy()
        return blank
    if column.dtype.is_float():
        return column.is_nan().fill_null(True).to_numpy(writable=True)
    if not column.has_nulls():
        return np.zeros(len(column), np.bool_)
    return column.is_null().to_numpy(writable=True)


def tidy(cells: pl.Series, *, escaped: bool = False) -> pl.Series:
    """Text without padding and in one Unicode form; `escaped` also undoes CSV's disguises."""
    untidy = cells.str.contains(r"""^[\s'=]|\s$|[^ -~]""").arg_true()
    if untidy.is_empty():
        return cells
    text = cells.gather(untidy)
    if escaped:
        # A quoted cell after a space, and Excel's way to keep the zeros of "007".
        text = text.str.replace(r'^(?: +|=)"([^"]*)"\s*$', "${1}")
    text = text.str.replace_all(f"^{_SPACE}+|{_SPACE}+$", "").str.normalize("NFC")
    if escaped:
        text = text.str.replace(f"^'({FORMULA})", "${1}")
    return cells.clone().scatter(untidy, text)


def tidy_names(headers: Sequence[str], *, escaped: bool = False) -> list[str]:
    """Tidy headers. The names that libraries make up for a nameless column are empty again."""
    names = tidy(pl.Series(headers, dtype=pl.String), escaped=escaped)
    return names.str.replace(r"^(Unnamed: \d+|__index_level_\d+__)$", "").to_list()


def distinct(column: pl.Series) -> tuple[pl.Series, Codes]:
    """The column's distinct cells as text, with "" for blank, and each row's index among them."""
    if column.dtype.is_integer():
        values = column.unique()
        places = column.replace_strict(values, np.arange(len(values), dtype=np.uint32))
        return as_text(values).fill_null(""), places.to_numpy()
    column = column if isinstance(column.dtype, pl.Categorical) else categorical(as_text(column))
    column = column.fill_null("") if column.has_nulls() else column
    cells = _categories(column)
    used, codes = compact(column.to_physical().to_numpy(), len(cells))
    return cells.gather(used), codes


def _categories(column: pl.Series) -> pl.Series:
    """The text of each code up to the column's highest."""
    highest = column.to_physical().max()
    codes = np.arange(highest + 1 if isinstance(highest, int) else 0, dtype=np.uint32)
    return as_text(pl.Series(codes).cat.to(column.dtype))

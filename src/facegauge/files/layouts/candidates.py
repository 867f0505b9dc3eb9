"""For a role that no column is named for, an error that lists the likely columns."""

import re

import numpy as np
import polars as pl

from facegauge.errors import InputError, name_some
from facegauge.files.cells.text import as_text, is_blank
from facegauge.files.cells.values import RIGHT, SAME, flag_parser, unreadable
from facegauge.files.columns import fold, names_for
from facegauge.files.sheets.sheet import Sheet
from facegauge.spelling import option

_BOOKKEEPING = re.compile(
    r"\.this|\.(rt|started|stopped)$|(^|[\W_])rt($|[\W_])|time|date|index|node|frame", re.I
)
_ANSWER = re.compile(r"keys|resp|answer|rating|choice|judg|decision|confiden|slider", re.I)
_MEANING = {
    "person": "names the person",
    "item": "names the item",
    "correct": "says whether each answer was right",
    "response": "holds the responses",
    "rating": "holds the ratings",
    "same": "says whether each pair is of one identity",
}


def no_column(sheet: Sheet, role: str, more: str = "") -> InputError:
    likely = likely_columns(sheet, role)
    choices = (
        f"Likely: {name_some(likely, 10)}."
        if likely
        else f"The columns are {name_some(sheet.names, 10)}."
    )
    return sheet.error(
        f"no column {_MEANING[role]}",
        f"Call it {role!r}, or name it with {option(role + '_column')}. {choices} {more}".strip(),
    )


def likely_columns(sheet: Sheet, role: str) -> list[str]:
    people = sheet.find("person") if role == "item" else None
    # Only an item's column changes from one row of a person to the next.
    rows = np.arange(min(sheet.height, 5000))
    if people is not None:
        rows = as_text(people).eq_missing(as_text(people.head(1))).arg_true().head(5000).to_numpy()
    ranked = []
    for column in sheet.columns[:500]:
        sample = column.gather(rows)
        cells = as_text(sample.filter(~is_blank(sample)))
        if column.name and len(cells) and not _BOOKKEEPING.search(column.name):
            ranked.append((_likelihood(column.name, cells, role), column.name))
    return [name for rank, name in sorted(ranked, key=lambda pair: -pair[0]) if rank > 0]


def is_markup(cells: pl.Series) -> bool:
    return bool(cells.str.contains(r"<[a-zA-Z][^>]*>").any())


def _likelihood(name: str, cells: pl.Series, role: str) -> float:
    n_distinct = cells.n_unique()
    if role in ("correct", "same"):
        flags = flag_parser(RIGHT if role == "correct" else SAME)(cells)
        return len(cells) * (not unreadable(flags).any() and flags.min() < flags.max())
    if role in ("response", "rating"):
        return len(cells) * (bool(_ANSWER.search(name)) and n_distinct > 1)
    if (
        is_markup(cells)
        or fold(name) in names_for("response")
        or name.endswith((".keys", ".response"))
    ):
        return 0
    is_text = cells.cast(pl.Float64, strict=False).has_nulls()
    return n_distinct * (n_distinct > 1) * (1 if is_text else 1e-4 * (n_distinct > 2))

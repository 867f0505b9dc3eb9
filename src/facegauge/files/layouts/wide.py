"""The wide layout: one row for each person, and one column for each item."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from facegauge.errors import name_some
from facegauge.files.cells.ids import Coded, code_ids
from facegauge.files.cells.text import as_text, is_blank
from facegauge.files.cells.values import CellParser, Values
from facegauge.files.layouts.candidates import no_column
from facegauge.files.layouts.gather import Gathered
from facegauge.files.layouts.grid import (
    Grid,
    drop_totals,
    find_sittings,
    rows_to_keep,
    without_folders,
)
from facegauge.files.layouts.not_items import about_people, computed_rows, series_of
from facegauge.files.layouts.wide_items import choose_items, possible_items, some
from facegauge.files.limits import require_grid_within
from facegauge.files.sheets.sheet import Sheet
from facegauge.numerics.arrays import row_blocks
from facegauge.spelling import option


def read_wide(table: Gathered, scale: CellParser, keyed: Collection[str] | None = None) -> Grid:
    """Read the columns that are items. With a key, `keyed` holds its items."""
    sheet = table.sheet
    people = drop_totals(sheet, code_ids(sheet, _person_column(table)))
    _spell_as_in_key(sheet, keyed or ())
    columns, aside = possible_items(table, _person_column(table), keyed or ())
    sheet.require_full_rows()
    values = _parse(columns, scale)
    scored = values.dtype == np.int8
    require_grid_within(sheet.height, len(columns), sheet.origin.name, scored=scored)
    if (computed := computed_rows(people.column(), values.T)).any():
        sheet.drop(computed, f"named {name_some(people.column().filter(computed))}")
        people, values = people.take(np.flatnonzero(~computed)), values[:, ~computed]
        columns = [column.filter(~computed) for column in columns]
    sittings, owners = find_sittings(table, people, _person_column(table))
    is_item = choose_items(table, columns, values, scale, keyed)
    aside += [column.name or "(no name)" for column in some(columns, ~is_item)]
    if aside:
        sheet.notes.append(f"Set aside as not items: {name_some(aside, 12)}.")
    items = _item_ids(table, [column.name for column in some(columns, is_item)])
    rows = np.arange(sheet.height)
    if len(sittings) < sheet.height:
        more = (
            f"or name the column that tells them apart with {option('occasion_column')} or "
            f"{option('item_column')}"
        )
        rows = rows_to_keep(table, owners, lambda row: sittings.name(int(owners[row])), more)
    in_order = np.flatnonzero(is_item)[np.argsort(items.codes)]
    grid = np.empty((len(sittings), len(in_order)), values.dtype)
    for block in row_blocks(*grid.shape):
        picked = block if len(rows) == sheet.height else rows[block]
        grid[owners[picked]] = values[:, picked][in_order].T
    return Grid(sittings, Coded(items.labels, np.arange(len(in_order))), grid, "wide")


def _spell_as_in_key(sheet: Sheet, keyed: Collection[str]) -> None:
    """Headers match without regard to case, where the key has only one item so spelt."""
    spellings = Counter(item.casefold() for item in keyed)
    items = {item.casefold(): item for item in keyed if spellings[item.casefold()] == 1}
    present = set(sheet.names)
    for at, column in enumerate(sheet.columns):
        item = items.get(column.name.casefold())
        if item is not None and item not in present:
            sheet.columns[at] = column.alias(item)


def _person_column(table: Gathered) -> pl.Series:
    """The column named for it, or else row names as R and pandas write them."""
    column = table.column("person")
    if column is not None:
        return column
    first, *others = table.sheet.columns
    if first.name or (_counts_rows(first) and any(map(_could_name_people, others[:3]))):
        raise no_column(table.sheet, "person")
    return first


def _counts_rows(column: pl.Series) -> bool:
    return not as_text(column).cast(pl.Int64, strict=False).has_nulls()


def _could_name_people(column: pl.Series) -> bool:
    """Ids under an unknown header, which mere row numbers must not replace."""
    cells = as_text(column.filter(~is_blank(column)))
    return cells.n_unique() > max(2, len(column) / 3) and not (
        series_of(column.name) or column.dtype.is_float() or about_people([column.name])[0]
    )


def _parse(columns: Sequence[pl.Series], scale: CellParser) -> Values:
    """Columns by rows. Columns are parsed together, for each call has a fixed cost."""
    height = len(columns[0])
    by_type = defaultdict(list)
    for at, column in enumerate(columns):
        by_type[column.dtype].append(at)
    values = np.empty((len(columns), height), scale.parse(pl.Series([None], dtype=pl.Int8)).dtype)
    for kind, members in by_type.items():
        for block in row_blocks(len(members), height, 1 << (21 if kind == pl.String else 17)):
            cells = pl.concat([columns[at] for at in members[block]])
            values[members[block]] = scale.parse(cells).reshape(len(members[block]), height)
    return values


def _item_ids(table: Gathered, names: Sequence[str]) -> Coded:
    sheet = table.sheet
    if "" in names:
        raise sheet.error("a column of answers has no name", "Name its item, or remove it.")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise sheet.error(
            f"the header {name_some(repeated)} appears more than once",
            "Give each item's column its own name.",
        )
    labels = pl.Series(names)
    items = Coded(labels, np.arange(len(names))).relabel(labels)
    return without_folders(sheet, items) if table.reading.strip_folders else items

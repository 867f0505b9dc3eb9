"""The wide layout: one row for each person, and one column for each item."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from facegauge.errors import InputError, name_some
from facegauge.files.cells.ids import Coded, code_ids
from facegauge.files.cells.text import as_text, is_blank
from facegauge.files.cells.values import Scale, Values, unanswered, unreadable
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
from facegauge.files.layouts.selection import names_matching
from facegauge.files.limits import require_grid_within
from facegauge.numerics.arrays import Bools, row_blocks

_NOT_AN_ITEM = "If the column is not an item, leave it out with --ignore-column."


def read_wide(table: Gathered, scale: Scale, keyed: Collection[str] | None = None) -> Grid:
    """Read the columns that are items. With a key, `keyed` holds its items."""
    sheet = table.sheet
    people = drop_totals(sheet, code_ids(sheet, _person_column(table)))
    columns, aside = _possible_items(table, keyed or ())
    sheet.require_full_rows()
    values = _parse(columns, scale)
    scored = values.dtype == np.int8
    require_grid_within(sheet.height, len(columns), sheet.origin.name, scored=scored)
    if (computed := computed_rows(people.column(), values.T)).any():
        sheet.drop(computed, f"named {name_some(people.column().filter(computed))}")
        people, values = people.take(np.flatnonzero(~computed)), values[:, ~computed]
        columns = [column.filter(~computed) for column in columns]
    sittings, owners = find_sittings(table, people, _person_column(table))
    is_item = _choose_items(table, columns, values, scale, keyed)
    aside += [column.name or "(no name)" for column in _some(columns, ~is_item)]
    if aside:
        sheet.notes.append(f"Set aside as not items: {name_some(aside, 12)}.")
    items = _item_ids(table, [column.name for column in _some(columns, is_item)])
    rows = np.arange(sheet.height)
    if len(sittings) < sheet.height:
        more = "or name the column that tells them apart with --occasion-column or --item-column"
        rows = rows_to_keep(table, owners, lambda row: sittings.name(int(owners[row])), more)
    in_order = np.flatnonzero(is_item)[np.argsort(items.codes)]
    grid = np.empty((len(sittings), len(in_order)), values.dtype)
    for block in row_blocks(*grid.shape):
        picked = block if len(rows) == sheet.height else rows[block]
        grid[owners[picked]] = values[:, picked][in_order].T
    return Grid(sittings, Coded(items.labels, np.arange(len(in_order))), grid, "wide")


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


def _possible_items(table: Gathered, keyed: Collection[str]) -> tuple[list[pl.Series], list[str]]:
    """The columns that may be items, and the names of those that their headers rule out."""
    sheet = table.sheet
    used = [_person_column(table), *table.columns("group"), *table.columns("occasion")]
    used_names = {column.name for column in used if column.name}
    # A nameless first column holds row names.
    rest = [c for at, c in enumerate(sheet.columns) if c.name not in used_names and (at or c.name)]
    names = [column.name for column in rest]
    if table.reading.wide_items:
        chosen = set(names_matching(sheet, table.reading.wide_items, "--wide-items"))
        possible = [name in chosen for name in names]
    else:
        ruled_out = about_people(names)
        possible = [name in keyed or not out for name, out in zip(names, ruled_out, strict=True)]
    if not any(possible):
        raise sheet.error(
            f"no column is an item. The columns are {name_some(sheet.names, 10)}",
            "Name a long table's with --item-column, or a wide table's with --wide-items.",
        )
    aside = [name for name, kept in zip(names, possible, strict=True) if not kept]
    return _some(rest, np.array(possible)), aside


def _parse(columns: Sequence[pl.Series], scale: Scale) -> Values:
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


def _choose_items(
    table: Gathered,
    columns: Sequence[pl.Series],
    values: Values,
    scale: Scale,
    keyed: Collection[str] | None,
) -> Bools:
    """Which columns are items. A stray code in an item is refused, never set aside with it."""
    is_faulty = np.array([unreadable(row).any() for row in values])
    if table.reading.wide_items:
        is_item = np.ones(len(columns), np.bool_)
    elif keyed is not None:
        is_item = _keyed_items(table, columns, values, keyed)
    else:
        is_item = _unkeyed_items(columns, values, is_faulty)
    if (stray := is_faulty & (is_item if is_item.any() else is_faulty)).any():
        at = int(stray.argmax())
        row = int(unreadable(values[at]).argmax())
        raise scale.refusal(table.sheet, columns[at], row, _NOT_AN_ITEM)
    if not is_item.any():
        raise table.sheet.error("every answer is blank", "Check the file and --missing.")
    return is_item


def _unkeyed_items(columns: Sequence[pl.Series], values: Values, is_faulty: Bools) -> Bools:
    series = [series_of(column.name) for column in columns]
    is_empty = np.array([unanswered(row).all() for row in values])
    sound = Counter(series[at] for at in np.flatnonzero(~is_faulty & ~is_empty))
    are_numbered = sound[""] < sound.total() / 2
    is_item = np.ones(len(columns), np.bool_)
    for at in np.flatnonzero(is_faulty | is_empty).tolist():
        if series[at] and (sound[series[at]] or is_empty[at]):
            continue
        stands_out = are_numbered and not series[at]
        bad = unreadable(values[at])
        n_bad, n_given = np.count_nonzero(bad), np.count_nonzero(~unanswered(values[at]))
        is_varied = n_bad > n_given / 2 and as_text(columns[at].filter(bad)).n_unique() >= 4
        is_item[at] = not (is_varied or (n_bad == n_given and (stands_out or n_bad >= 5)))
    return is_item


def _keyed_items(
    table: Gathered, columns: Sequence[pl.Series], values: Values, keyed: Collection[str]
) -> Bools:
    """The key's items. Any other column must look unlike them, or the key has lost a row."""
    names = pl.Series([column.name for column in columns])
    ids = Coded(names, np.arange(len(names)))
    ids = without_folders(table.sheet, ids) if table.reading.strip_folders else ids
    is_item = np.array([name in keyed for name in ids.each_row()])
    if not is_item.any():
        raise table.sheet.error(
            f"no column is an item of the key, whose items are {name_some(keyed, 3)}",
            f"Use the same ids in both. The columns are {name_some(names, 5)}.",
        )
    series = {series_of(name) for name in names.filter(is_item)} - {""}
    lost = [
        names[at]
        for at in np.flatnonzero(~is_item).tolist()
        if _resembles(values[at], values, is_item, series_of(names[at]) in series)
    ]
    if lost:
        raise InputError(
            "this looks like an item, but the key does not have it",
            f"Add it to the key. {_NOT_AN_ITEM}",
            source=table.sheet.origin.name,
            place=f"column {name_some(lost)}",
        )
    return is_item


def _resembles(column: Values, values: Values, is_item: Bools, is_in_series: bool) -> bool:
    given = column[~unanswered(column)]
    sample = values[np.flatnonzero(is_item)[:200], :2000]
    known = sample[~(unanswered(sample) | unreadable(sample))]
    if not len(given) or not len(known):
        return False
    if values.dtype.kind != "f":
        return bool(np.isin(given, known).mean() > 0.5)
    in_range = (given >= known.min()) & (given <= known.max())
    return bool((np.isfinite(given) if is_in_series else in_range).mean() > 0.5)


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


def _some(columns: Sequence[pl.Series], chosen: Bools) -> list[pl.Series]:
    return [columns[at] for at in np.flatnonzero(chosen).tolist()]

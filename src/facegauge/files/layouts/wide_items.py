"""Which columns of a wide table are items."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from facegauge.errors import InputError, name_some
from facegauge.files.cells.ids import Coded
from facegauge.files.cells.text import as_text
from facegauge.files.cells.values import CellParser, Values, unanswered, unreadable
from facegauge.files.layouts.gather import Gathered
from facegauge.files.layouts.grid import without_folders
from facegauge.files.layouts.not_items import about_people, out_of_pattern, series_of
from facegauge.files.layouts.selection import names_matching
from facegauge.files.sheets.sheet import Sheet
from facegauge.numerics.arrays import Bools
from facegauge.spelling import option

_NOT_AN_ITEM = f"If the column is not an item, leave it out with {option('ignore_column')}."


def possible_items(
    table: Gathered, person: pl.Series, keyed: Collection[str]
) -> tuple[list[pl.Series], list[str]]:
    """The columns that may be items, and the names of those that their headers rule out."""
    sheet = table.sheet
    used = [person, *table.columns("group"), *table.columns("occasion")]
    used_names = {column.name for column in used if column.name}
    # A nameless first column holds row names.
    rest = [c for at, c in enumerate(sheet.columns) if c.name not in used_names and (at or c.name)]
    names = [column.name for column in rest]
    if table.reading.wide_items:
        chosen = set(names_matching(sheet, table.reading.wide_items, "wide_items"))
        possible = [name in chosen for name in names]
    else:
        ruled_out = about_people(names)
        possible = [name in keyed or not out for name, out in zip(names, ruled_out, strict=True)]
    if not any(possible):
        raise sheet.error(
            f"no column is an item: {name_some(sheet.names, 10)} are named like facts about people",
            f"Name a long table's with {option('item_column')}, or a wide table's with "
            f"{option('wide_items')}.",
        )
    aside = [name for name, kept in zip(names, possible, strict=True) if not kept]
    return some(rest, np.array(possible)), aside


def choose_items(
    table: Gathered,
    columns: Sequence[pl.Series],
    values: Values,
    scale: CellParser,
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
        raise table.sheet.error("every answer is blank", f"Check the file and {option('missing')}.")
    if keyed is None and not table.reading.wide_items:
        _require_one_pattern(table.sheet, columns, values, is_item)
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
        bad = unreadable(values[at])
        n_bad, n_given = np.count_nonzero(bad), np.count_nonzero(~unanswered(values[at]))
        is_varied = n_bad > n_given / 2 and as_text(columns[at].filter(bad)).n_unique() >= 4
        stands_out = are_numbered and not series[at]
        is_item[at] = not (is_varied or (n_bad == n_given and (stands_out or n_bad >= 5)))
    return is_item


def _require_one_pattern(
    sheet: Sheet, columns: Sequence[pl.Series], values: Values, is_item: Bools
) -> None:
    """Among Q1 to Q40, a column of 0 and 1 called `Brille` may be an item or a pair of glasses."""
    odd = is_item.copy()
    odd[is_item] = out_of_pattern([column.name for column in some(columns, is_item)])
    if not odd.any():
        return
    names = [column.name for column in some(columns, odd)]
    usual = name_some([column.name for column in some(columns, is_item & ~odd)], 3)
    # A column that tells nobody apart is harmless, whichever it is.
    if all(len(np.unique(row[~unanswered(row)])) < 2 for row in values[odd]):
        sheet.notes.append(f"Took as items too, though named unlike the rest: {name_some(names)}.")
        return
    raise InputError(
        f"this holds what could be answers, but is not named like the items ({usual})",
        f"If it describes the people, add {option('ignore_column', names[0])}. If it is an item, "
        f"name all the items with {option('wide_items')}, which may be repeated and takes "
        "patterns such as 'Q*'.",
        source=sheet.origin.name,
        place=f"column {name_some(names)}",
    )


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


def some(columns: Sequence[pl.Series], chosen: Bools) -> list[pl.Series]:
    return [columns[at] for at in np.flatnonzero(chosen).tolist()]

"""The long layout: each row is a trial, or in a raw export, a screen with any number of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import polars as pl

from facegauge.data.omissions import BLANK, SKIPPED, Omissions
from facegauge.errors import InputError, name_some
from facegauge.files.cells.coding import Codes
from facegauge.files.cells.ids import Coded, code_ids, require_filled
from facegauge.files.cells.text import as_text, distinct, is_blank, is_text, tidy
from facegauge.files.cells.values import (
    RIGHT,
    UNREADABLE,
    Values,
    flag_parser,
    unanswered,
    unreadable,
)
from facegauge.files.columns import fold
from facegauge.files.layouts.candidates import is_markup, likely_columns, no_column
from facegauge.files.layouts.gather import Gathered
from facegauge.files.layouts.grid import (
    Grid,
    Sittings,
    cross,
    drop_totals,
    find_sittings,
    rows_to_keep,
    without_folders,
)
from facegauge.files.layouts.not_items import named_as_totals
from facegauge.files.limits import require_grid_within
from facegauge.files.options import SITTING_ROLES
from facegauge.files.sheets.sheet import Sheet
from facegauge.numerics.arrays import UNANSWERED, Bools, row_blocks
from facegauge.spelling import option
from facegauge.words import count


@dataclass(frozen=True, eq=False)
class Trials:
    """A sheet with one trial on each row."""

    table: Gathered
    sittings: Sittings
    #: The sitting of each row.
    owners: Codes
    items: Coded
    #: The column of each role that was asked for and found.
    columns: dict[str, pl.Series]

    def spread(self, values: Values) -> Grid:
        """Put one value for each row in its place among people by items."""
        n_sittings, n_items = len(self.sittings), len(self.items.labels)
        source = self.table.sheet.origin.name
        require_grid_within(n_sittings, n_items, source, scored=values.dtype == np.int8)
        # No value is unreadable by now, so that mark can show which cells no row has filled.
        is_float = values.dtype.kind == "f"
        grid = np.full(n_sittings * n_items, np.inf if is_float else UNREADABLE, values.dtype)
        for rows in row_blocks(len(values), 1, 1 << 15):
            grid[cross(self.owners[rows], self.items.codes[rows], n_items)] = values[rows]
        n_filled = len(grid)
        for rows in row_blocks(len(grid), 1):
            empty = unreadable(grid[rows])
            n_filled -= int(np.count_nonzero(empty))
            grid[rows][empty] = np.nan if is_float else UNANSWERED
        if n_filled < len(values):
            cells = cross(self.owners, self.items.codes, n_items)
            more = f"or tell the rows apart with {option('occasion_column')} or {option('where')}"
            kept = rows_to_keep(self.table, cells, self._name, more)
            grid[cells[kept]] = values[kept]
        items = Coded(self.items.labels, np.arange(n_items))
        shape = (n_sittings, n_items)
        listed = None if self.table.is_log else self._omissions(unanswered(values), shape)
        return Grid(self.sittings, items, grid.reshape(shape), "long", len(grid) - n_filled, listed)

    def constant(self, role: str) -> int | None:
        """The one whole number, from 2 up, that fills a column such as `n_choices`."""
        if role not in self.columns:
            return None
        numbers = as_text(self.columns[role].unique()).cast(pl.Int64, strict=False)
        return int(numbers[0]) if len(numbers) == 1 and (numbers[0] or 0) > 1 else None

    def _omissions(self, blank: Bools, shape: tuple[int, int]) -> Omissions:
        rows = np.flatnonzero(blank)
        listed = np.zeros(shape if len(rows) else (0, 0), np.int8)
        listed[self.owners[rows], self.items.codes[rows]] = BLANK
        if "skipped" in self.columns:
            rows = rows[flag_parser(RIGHT)(self.columns["skipped"].gather(rows)) == 1]
            listed[self.owners[rows], self.items.codes[rows]] = SKIPPED
        return listed

    def _name(self, row: int) -> str:
        item = name_some([self.items.at(row)])
        return f"{self.sittings.name(int(self.owners[row]))} with item {item}"


def is_long(table: Gathered, value_roles: Sequence[str]) -> bool:
    """Whether the sheet is long. A wide one may have a `case` or a `correct` column too."""
    named = table.reading.named
    if table.reading.wide_items:
        return False
    if table.is_log or any(role in named for role in ("item", *value_roles)):
        return True
    item = table.column("item")
    has_values = any(table.columns(role) for role in value_roles)
    if item is not None and (has_values or fold(item.name) == "item"):
        return True
    if item is None and not has_values:
        return False
    owners = [c for role in ("person", "occasion") for c in table.columns(role)]
    keys = pl.DataFrame([as_text(c).alias(str(at)) for at, c in enumerate(owners)])
    return keys.height > 0 and keys.n_unique() <= keys.height / 2


def read_trials(table: Gathered, role: str, others: Sequence[str], more: str = "") -> Trials:
    """Find the trials, whose values play `role`. `more` adds to the advice if no column does."""
    sheet = table.sheet
    for needed in ("person", role, "item"):
        if not table.columns(needed):
            raise no_column(sheet, needed, _also_needed(table, more) if needed == role else "")
    roles = ["item", role, *(other for other in (*others, "skipped") if table.columns(other))]
    _note_columns(table, roles)
    has_screens = table.is_log or len(table.columns(role)) > 1
    people = drop_totals(sheet, code_ids(sheet, table.columns("person")[0]))
    people = _drop_other_rows(table, people, role, has_screens)
    sittings, owners = find_sittings(table, people, table.columns("person")[0])
    _refuse_row_numbers(table, people)
    if has_screens:
        table, columns, rows = _one_trial_a_row(table, roles)
        owners = owners[rows]
    else:
        columns = {each: _only(table, each) for each in roles}
    items = code_ids(table.sheet, columns["item"])
    require_filled(table.sheet, items, columns["item"], "item")
    if table.is_log and "item" not in table.reading.named and is_markup(items.labels):
        raise sheet.error(
            "this column holds whole screens of HTML, which do not name items",
            f"Name the item's column with {option('item_column')}, or choose the trials with "
            f"{option('where')}. Likely: {name_some(likely_columns(sheet, 'item'), 10)}.",
            column=columns["item"],
        )
    if table.reading.strip_folders:
        items = without_folders(sheet, items)
    return Trials(table, sittings, owners, items, columns)


def _also_needed(table: Gathered, more: str) -> str:
    """All that is lacking goes into one message, to spare the user a round."""
    likely = [] if table.columns("item") else likely_columns(table.sheet, "item")
    return (
        f"{more} For {option('item_column')}, likely: {name_some(likely, 10)}." if likely else more
    )


def _note_columns(table: Gathered, roles: Sequence[str]) -> None:
    """Say which columns were used under another name, and which not at all."""
    found = {role: [c.name for c in table.columns(role)] for role in (*SITTING_ROLES, *roles)}
    if renamed := [
        f"{role} from {name_some(dict.fromkeys(names))}"
        for role, names in found.items()
        if any(fold(name) != fold(role) for name in names)
    ]:
        table.sheet.notes.append(f"Took {'; '.join(renamed)}.")
    used = {name for names in found.values() for name in names}
    if not table.preset and (unused := [n for n in table.sheet.names if n not in used]):
        table.sheet.notes.append(f"Did not use {name_some(unused)}.")


def _drop_other_rows(table: Gathered, people: Coded, role: str, has_screens: bool) -> Coded:
    """Set aside footnotes and the like, and return the people of the remaining rows."""
    other = people.blank_rows() if has_screens else _all_blank(table.columns("item"))
    if not other.any():
        return people
    computed = named_as_totals(people.labels, surely=False)[people.codes]
    other &= _all_blank(table.columns(role)) | computed
    table.sheet.drop(other, "with no trial")
    return people.take(np.flatnonzero(~other))


def _refuse_row_numbers(table: Gathered, people: Coded) -> None:
    """In a long table, a column called `id` is as often the row's as the person's."""
    column = table.columns("person")[0]
    is_guess = fold(column.name) == "id" and "person" not in table.reading.named
    if is_guess and len(people.labels) == len(people.codes) > 1:
        raise no_column(table.sheet, "person", f"{column.name!r} differs on every row.")


def _all_blank(columns: Sequence[pl.Series]) -> Bools:
    blank: Bools = reduce(np.logical_and, map(is_blank, columns))
    return blank


def _only(table: Gathered, role: str) -> pl.Series:
    """The role's one column. Several columns may name an item together, as a pair's images do."""
    columns = table.columns(role)
    if len(columns) == 1:
        return columns[0]
    if role != "item":
        raise InputError(
            f"{option(role + '_column')} names more columns than there are trials on a row"
        )
    parts = pl.DataFrame([tidy(as_text(c)).alias(str(at)) for at, c in enumerate(columns)])
    joined = parts.select(pl.concat_str(pl.all().replace("", None), separator=" + "))
    return joined.to_series().alias(" + ".join(column.name for column in columns))


def _one_trial_a_row(
    table: Gathered, roles: Sequence[str]
) -> tuple[Gathered, dict[str, pl.Series], Codes]:
    """Pair each column of values with its columns of items, and keep the pairs with a value."""
    sheet, values = table.sheet, table.columns(roles[1])
    answered = np.column_stack([~is_blank(column) for column in values])
    rows, slots = np.nonzero(answered)
    if not len(rows):
        raise sheet.error("no row has an answer", "Check the options.", column=values[0])
    on_trial = np.logical_or.reduce(answered, axis=1)
    if not table.reading.where:
        _refuse_practice(sheet, on_trial)
    if skipped := int(np.count_nonzero(~on_trial)):
        sheet.notes.append(f"Set aside {count(skipped, 'row')} with no answer.")
    columns = {}
    for role in roles:
        found = table.columns(role)
        if len(found) == 1 or len(values) == 1:
            columns[role] = _only(table, role).gather(rows)
        elif len(found) == len(values):
            name = " or ".join(dict.fromkeys(column.name for column in found))
            stacked = pl.concat([as_text(column) for column in found])
            columns[role] = stacked.gather(slots * sheet.height + rows).alias(name)
        else:
            raise InputError(
                f"{option(role + '_column')} names {len(found)} columns for {len(values)} trials "
                "on a row",
                "Name one column for them all, or one for each, in the same order.",
            )
    places = rows if sheet.rows is None else sheet.rows[rows]
    trials = replace(sheet, columns=list(columns.values()), rows=places)
    return replace(table, sheet=trials), columns, rows


def _refuse_practice(sheet: Sheet, on_trial: Bools) -> None:
    """Practice is logged just like the test, and would be scored with it."""
    found = []
    for column in sheet.columns:
        if is_text(column):
            cells, _ = distinct(column.filter(on_trial))
            practice = cells.str.contains(r"(?i)(^|[^a-z])prac(t|ti[cs]e)?($|[^a-z])")
            if practice.any() and not practice.all():
                found.append((len(cells), column, cells.filter(practice).sort()[0]))
    if found:
        _, column, example = min(found, key=lambda each: each[0])
        raise sheet.error(
            f"some answers look like practice ({name_some([example])})",
            f"Leave them out with {option('where', column.name + '!=*prac*')}, "
            f"or keep them with {option('where', column.name + '=*')}.",
            column=column,
        )

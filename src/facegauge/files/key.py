"""A key: each item's right answer, or whether its pair is of one identity."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from facegauge.data import Origin
from facegauge.data.ids import Ids, positions
from facegauge.errors import InputError, name_some
from facegauge.files.cells.coding import Codes
from facegauge.files.cells.ids import Coded, code_ids, filled_ids
from facegauge.files.cells.text import as_text, is_blank
from facegauge.files.columns import names_for
from facegauge.files.layouts.grid import one_label_each, one_value_each, without_folders
from facegauge.files.options import Reading
from facegauge.files.sheets.opening import open_sheet
from facegauge.files.sheets.sheet import Sheet, Wanted
from facegauge.numerics.arrays import UNANSWERED, Ints
from facegauge.spelling import option
from facegauge.words import count


@dataclass(frozen=True, eq=False)
class Key:
    sheet: Sheet
    #: The item of each row. An item may have several rows if they agree.
    items: Coded
    #: The role of `column`, such as "answer" or "same".
    role: str
    column: pl.Series

    @property
    def origin(self) -> Origin:
        return self.sheet.described(f"key, {count(len(self.items.labels), 'item')}")

    def locate(self, items: Ids, source: str) -> Ints:
        """Where the items, which came from `source`, stand among the key's. All must be there."""
        found = positions(items, self.items.ids)
        if (found < 0).any():
            unknown = [items[at] for at in np.flatnonzero(found < 0)]
            in_folders = any("/" in item or "\\" in item for item in (*unknown, *self.items.ids))
            raise InputError(
                f"not in {self.sheet.origin.name}, whose items are {name_some(self.items.ids, 3)}",
                f"Add it to the key, or leave it out with {option('where')} or "
                f"{option('ignore_column')}."
                + f" {option('strip_folders', True)} matches items by file name alone."
                * in_folders,
                source=source,
                place=f"item {name_some(unknown)}",
            )
        return found

    def for_items(self, values: Codes, items: Ids, source: str) -> Codes:
        """From one value for each row of the key, one for each of the items."""
        found = for_each_item(self.sheet, self.items, self.column, values)
        found = found[self.locate(items, source)]
        require_all_known(self.sheet, self.column, items, found)
        return found


def read_key(reading: Reading, roles: Sequence[str]) -> Key:
    """Read the key's items, and the column of the first of the roles that it has."""
    sheet = open_sheet(reading.key, Wanted("key", [names_for("item"), names_for(roles[0])]))
    item = _find(sheet, "item", reading)
    found = [(role, c) for role in roles if (c := _find(sheet, role, reading)) is not None]
    if item is None or not found:
        raise sheet.error(
            f"the key has no column {'item' if item is None else roles[0]!r}",
            f"It needs 'item' and {roles[0]!r}, and has {name_some(sheet.names, 10)}.",
        )
    role, column = min(found, key=lambda each: is_blank(each[1]).all())
    items = filled_ids(sheet, item, "item")
    items = without_folders(sheet, items) if reading.strip_folders else items
    return Key(sheet, items, role, column)


def for_each_item(sheet: Sheet, items: Coded, column: pl.Series, values: Codes) -> Codes:
    """The one answer or truth that each item's rows give; UNANSWERED if none does."""

    def conflict(first: int, other: int) -> InputError:
        cells = as_text(column.gather([first, other]))
        return sheet.error(
            f"item {name_some([items.at(other)])} has {cells[1]!r} here "
            f"and {cells[0]!r} at {sheet.place(first)[1]}",
            "Correct one of them. Different items need different ids.",
            other,
            column,
        )

    return one_value_each(items.codes, len(items.labels), values, conflict)


def require_all_known(sheet: Sheet, column: pl.Series, items: Ids, values: Codes) -> None:
    if (blank := values == UNANSWERED).any():
        raise sheet.error(
            f"nothing is given for item {name_some(items[at] for at in np.flatnonzero(blank))}",
            f"Fill it in, or leave the item out with {option('where')} or "
            f"{option('ignore_column')}.",
            column=column,
        )


def chosen_by(sheet: Sheet, items: Coded, column: pl.Series | None) -> Coded | None:
    """For each item, the model that it was chosen against."""
    if column is None:
        return None
    return one_label_each(
        sheet,
        items.codes,
        len(items.labels),
        code_ids(sheet, column),
        lambda at: f"item {items.ids[at]!r}",
        "chosen_by",
        "Correct one of them.",
    )


def _find(sheet: Sheet, role: str, reading: Reading) -> pl.Series | None:
    """A key's column may have a usual name, or the name that an option gave for the role."""
    found = sheet.find(role)
    if found is None and role in reading.named:
        return sheet.find(role, [set(names_for(role, reading.named[role]))])
    return found

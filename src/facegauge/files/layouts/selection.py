"""The rows and columns that `where`, `ignore_column` and `wide_items` choose."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from facegauge.errors import InputError, name_some
from facegauge.files.cells.ids import code_ids
from facegauge.files.columns import fold, matches
from facegauge.files.sheets.sheet import Sheet
from facegauge.spelling import option


def select_rows(sheet: Sheet, conditions: Sequence[str]) -> None:
    """Keep the rows that have one of each column's wanted values, and none of its unwanted."""
    patterns: dict[tuple[str, bool], list[str]] = defaultdict(list)
    for condition in conditions:
        name, sign, value = condition.partition("=")
        if not sign:
            raise InputError(
                f"{option('where')} cannot be {condition!r}", "Write COLUMN=VALUE or COLUMN!=VALUE."
            )
        patterns[name.removesuffix("!").strip(), not name.endswith("!")].append(value)
    keep = np.ones(sheet.height if patterns else 0, np.bool_)
    for (name, wanted), values in patterns.items():
        column = sheet.named(name, "where")
        coded = code_ids(sheet, column)
        fits = np.array([[matches(value, cell) for cell in coded.ids] for value in values], bool)
        # A misspelt value would otherwise leave in the very rows that it was meant to remove.
        if not (used := fits.any(axis=1)).all():
            raise sheet.error(
                f"no row has the value {values[int(used.argmin())]!r}",
                f"Check {option('where')}. The values are {name_some(coded.ids, 12)}.",
                column=column,
            )
        keep &= np.logical_or.reduce(fits)[coded.codes] == wanted
    if patterns and not keep.any():
        raise sheet.error(f"no row meets all the conditions of {option('where')}", "Leave one out.")
    sheet.drop(~keep, f"by {option('where')}")


def drop_columns(sheet: Sheet, patterns: Sequence[str]) -> None:
    if names := names_matching(sheet, patterns, "ignore_column"):
        dropped = set(names)
        sheet.columns = [column for column in sheet.columns if column.name not in dropped]
        sheet.notes.append(f"Ignored {name_some(names)}.")


def names_matching(sheet: Sheet, patterns: Sequence[str], option_name: str) -> list[str]:
    """The headers that fit any pattern. Each pattern must fit one."""
    names, found = sheet.names, []
    exact = set(names)
    for pattern in patterns:
        fitting = [pattern] if pattern in exact else [n for n in names if matches(pattern, n)]
        fitting = fitting or [name for name in names if fold(name) == fold(pattern)]
        found += fitting or [sheet.named(pattern, option_name).name]
    return list(dict.fromkeys(found))

"""The options that say how to read a table. They mirror `files.options.ReadOptions`."""

from inspect import Parameter
from pathlib import Path

from facegauge.cli.app import option

_PANEL = "Reading the table"
_COLUMNS_PANEL = "Naming its columns"


def _one(name: str, text: str, panel: str = _PANEL) -> Parameter:
    return option(name, str | None, None, text, panel)


def _many(name: str, text: str, panel: str = _PANEL) -> Parameter:
    return option(name, list[str] | None, None, f"{text} May be repeated.", panel)


_READING = (
    _many("missing", "A code that means not answered, such as -9."),
    _one("duplicates", "For a repeated person and item: refuse (the default), first or last."),
    _many("where", "Keep the rows with COLUMN=VALUE, or COLUMN!=VALUE; * stands for anything."),
    _one("sheet", "The workbook's sheet, by name or number."),
    _one("encoding", "The text encoding, such as cp1250, if it is not found rightly."),
    _one("preset", "The export's program: auto, psychopy, jspsych, gorilla, qualtrics or none."),
    option("strip_folders", bool, False, "Name items by file name, without folders.", _PANEL),
)
_WHO_AND_WHAT = (
    _one("person_column", "Column that names the person.", _COLUMNS_PANEL),
    _one("group_column", "Column that names the person's group.", _COLUMNS_PANEL),
    _one("occasion_column", "Column that names the occasion.", _COLUMNS_PANEL),
    _many("item_column", "Column that names the item.", _COLUMNS_PANEL),
)
_WIDE = (
    _many("wide_items", "A wide table's item columns, such as 'Q*'.", _COLUMNS_PANEL),
    _many("ignore_column", "Column to leave out; * stands for anything.", _COLUMNS_PANEL),
)

RESPONSE_OPTIONS = (
    option("key", Path | None, None, "Table of item and answer, to mark raw responses.", _PANEL),
    *_READING,
    *_WHO_AND_WHAT,
    _many("correct_column", "Column of right and wrong.", _COLUMNS_PANEL),
    _many("response_column", "Column of raw responses.", _COLUMNS_PANEL),
    _many("answer_column", "Column of right answers.", _COLUMNS_PANEL),
    *_WIDE,
)
RATING_OPTIONS = (
    option("key", Path | None, None, "Table of item and same, if the ratings lack it.", _PANEL),
    _many(
        "scale",
        "The scale's words in order, from different to same, such as "
        "exclusion,inconclusive,identification; or its ends, such as -3..3.",
    ),
    *_READING,
    *_WHO_AND_WHAT,
    _many("rating_column", "Column of ratings.", _COLUMNS_PANEL),
    _many("same_column", "Column of the truth: 1 for one identity.", _COLUMNS_PANEL),
    *_WIDE,
)

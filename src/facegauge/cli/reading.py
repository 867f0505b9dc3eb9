"""The options that say how to read a table. They mirror `files.options.ReadOptions`."""

from pathlib import Path

from facegauge.cli.app import option

_PANEL = "Reading the table"

_EITHER = (
    option("key", Path | None, None, "Table of each item's answer or truth.", _PANEL),
    option("person_column", str | None, None, "Column that names the person.", _PANEL),
    option("item_column", list[str] | None, None, "Column that names the item.", _PANEL),
    option("missing", list[str] | None, None, "A code that means not answered.", _PANEL),
)
RESPONSE_OPTIONS = _EITHER
RATING_OPTIONS = _EITHER

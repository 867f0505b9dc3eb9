"""Finds the header below any title rows, by the column names that the reader knows."""

from collections.abc import Sequence

from facegauge.files.columns import fold
from facegauge.files.sheets.sheet import Wanted

#: The header must be among this many rows.
SEARCH_ROWS = 100


def find_header(rows: Sequence[Sequence[str]], wanted: Wanted) -> tuple[int, int]:
    """The index of the header row, and how many of the wanted columns it names.

    A line such as "Examiner, Smith" above the table names a column too, but is narrower.
    """
    widths = [width(row) for row in rows]
    filled = sorted(each for each in widths if each) or [0]
    usual = filled[(len(filled) - 1) // 2]
    ranks = []
    for at, (row, extent) in enumerate(zip(rows, widths, strict=True)):
        names = {fold(cell) for cell in row[:extent] if not cell.rstrip().endswith(":")}
        found = sum(not names.isdisjoint(anchor) for anchor in wanted.anchors)
        ranks.append((found, extent if found else min(extent, usual), -at))
    found, _, at = max(ranks)
    return -at, found


def width(row: Sequence[str]) -> int:
    """The number of cells up to the last that holds anything."""
    return next((at for at in range(len(row), 0, -1) if row[at - 1].strip()), 0)

"""A folder of tables, such as one file for each person, as one sheet."""

import os
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

import polars as pl

from facegauge.data import Origin
from facegauge.errors import InputError
from facegauge.files.cells.text import as_text
from facegauge.files.columns import fold, is_known
from facegauge.files.limits import require_within
from facegauge.files.output import LEDGER
from facegauge.files.sheets.content import as_path, sha256
from facegauge.files.sheets.sheet import Sheet
from facegauge.options.declaration import Source
from facegauge.words import count

_TABLES = (".csv", ".tsv", ".xlsx", ".xls", ".ods", ".json", ".parquet", ".sav")


def list_tables(source: Source, key: Source, what: str) -> list[Path] | None:
    """The tables in a folder or a list of paths, without the key; None for any other source."""
    if isinstance(source, list | tuple) and source:
        return [as_path(each, what) for each in source]
    if not isinstance(source, str | os.PathLike):
        return None
    folder = as_path(source, what)
    if not os.path.isdir(folder):  # noqa: PTH112 (Path.is_dir raises on an overlong name)
        return None
    # The results of `export` hold the same answers in several tables.
    if (exported := folder / f"{what}.csv").is_file() and (folder / LEDGER).is_file():
        return [exported]
    try:
        paths = sorted(path for path in folder.iterdir() if not path.name.startswith((".", "~$")))
    except OSError as error:
        raise InputError(
            f"cannot read this folder ({error.strerror})", "Check the path.", source=str(folder)
        ) from error
    if isinstance(key, str | os.PathLike):
        paths = [path for path in paths if path.resolve() != as_path(key, "key").resolve()]
    for endings in (_TABLES, (".txt",)):
        if tables := [path for path in paths if path.suffix.lower() in endings]:
            require_within("files", len(tables), str(folder))
            return tables
    raise InputError(
        f"this folder holds no table of {what}",
        f"Give a file, or a folder of files that end in {', '.join(_TABLES)}.",
        source=str(folder),
    )


def stack(sheets: Sequence[Sheet], name: str) -> Sheet:
    """One below another, with columns matched by name."""
    starts = [0, *accumulate(sheet.height for sheet in sheets)]
    require_within("rows", starts[-1], name)
    parts: dict[tuple[str, int], dict[int, pl.Series]] = defaultdict(dict)
    for at, sheet in enumerate(sheets):
        seen: Counter[str] = Counter()
        for column in sheet.columns:
            # An item's id is exact, but "Item" and "item" are one column.
            header = fold(column.name) if is_known(column.name) else column.name
            seen[header] += 1
            parts[header, seen[header]][at] = as_text(column)
    require_within("cells of ratings or raw responses", starts[-1] * len(parts), name)
    empty = [pl.repeat(None, sheet.height, dtype=pl.String, eager=True) for sheet in sheets]
    columns = [
        pl.concat([found.get(at, blank) for at, blank in enumerate(empty)])
        .rechunk()
        .alias(found[min(found)].name)
        for found in parts.values()
    ]

    def locate(row: int) -> tuple[str, str]:
        at = bisect_right(starts, row) - 1
        return sheets[at].place(row - starts[at])

    def require_full_rows() -> None:
        for sheet in sheets:
            sheet.require_full_rows()

    digest = sha256("".join(sheet.origin.sha256 for sheet in sheets).encode())
    paths = tuple(path for sheet in sheets for path in sheet.origin.paths)
    notes = [f"From {count(len(sheets), 'file')}.", *(n for each in sheets for n in each.notes)]
    return Sheet(
        columns,
        Origin(name, digest, paths=paths),
        locate,
        sheets[0].decimal_mark,
        sheets[0].escaped,
        require_full_rows,
        notes,
    )

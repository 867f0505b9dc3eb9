"""Opens any source as a sheet. A file's content tells its format, whatever its name."""

import re
import sys
from pathlib import Path

import polars as pl

from facegauge.data import Origin
from facegauge.errors import InputError
from facegauge.files.cells.text import as_text, is_blank
from facegauge.files.limits import require_within
from facegauge.files.options import Source
from facegauge.files.sheets import frames
from facegauge.files.sheets.content import as_path, load
from facegauge.files.sheets.delimited import read_delimited
from facegauge.files.sheets.npz import read_npz
from facegauge.files.sheets.sheet import Sheet, Wanted

_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON = re.compile(rb'(\xef\xbb\xbf)?\s*(\[\s*[{\]]|\{\s*")')


def open_sheet(source: Source, wanted: Wanted) -> Sheet:
    """The source's columns, without empty rows and repeats of the header."""
    in_memory = Origin(f"the {wanted.what}")
    pandas = sys.modules.get("pandas")
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        frame = source.collect() if isinstance(source, pl.LazyFrame) else source
        sheet = frames.from_columns(frame.get_columns(), in_memory)
    elif pandas and isinstance(source, pandas.DataFrame):
        sheet = frames.from_pandas(source, in_memory)
    else:
        sheet = _open_file(as_path(source, wanted.what), wanted)
    require_within("rows", sheet.height, sheet.origin.name)
    require_within("columns", len(sheet.columns), sheet.origin.name)
    sheet.columns = [c for c in sheet.columns if c.name or not is_blank(c).all()]
    if sheet.names:
        _drop_empty_rows(sheet)
        _drop_repeated_headers(sheet)
    if not sheet.names or not (sheet.height or wanted.may_be_empty):
        raise sheet.error(
            "the table has no rows", "It needs a header, and at least one row below that."
        )
    return sheet


def _open_file(path: Path, wanted: Wanted) -> Sheet:
    data, origin = load(path)
    if data.startswith(b"PK") and b".npy" in data[:300]:
        return read_npz(data, origin)
    if data.startswith(_WORKBOOK):
        from facegauge.files.sheets.workbook import read_workbook

        return read_workbook(data, origin, wanted)
    if wanted.sheet is not None:
        raise InputError("this is not a workbook", "Leave out --sheet.", source=origin.name)
    if data.startswith(b"PAR1"):
        return frames.read_parquet(data, origin)
    if data.startswith((b"$FL2", b"$FL3")):
        return frames.read_spss(data, origin)
    if path.suffix.lower() == ".json" or _JSON.match(data):
        return frames.read_records(data, origin)
    return read_delimited(data, origin, wanted)


def _drop_empty_rows(sheet: Sheet) -> None:
    first, *others = [column for column in sheet.columns if column.name]
    empty = is_blank(first)
    for column in others:
        if not empty.any():
            return
        empty[empty] = is_blank(column.filter(empty))
    # A row name alone is a person who gave no answers, unless another column names the people.
    if not sheet.columns[0].name and sheet.find("person") is None and sheet.find("item") is None:
        empty &= is_blank(sheet.columns[0])
    sheet.drop(empty)


def _drop_repeated_headers(sheet: Sheet) -> None:
    """Files pasted together repeat the header, and "correct" would pass for a right answer."""
    named = [column for column in sheet.columns if column.name][:2]
    if len(named) == 2 and all(column.dtype == pl.String for column in named):
        repeated = named[0] == named[0].name
        if repeated.any():
            repeated &= as_text(named[1]).str.strip_chars() == named[1].name
            sheet.drop(repeated.fill_null(False).to_numpy(), "repeating the header")

"""Opens any source as a sheet. A file's content tells its format, whatever its name."""

import re
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from facegauge.data import Origin
from facegauge.errors import InputError, name_some
from facegauge.files.cells.coding import MANY_ROWS, categorical
from facegauge.files.cells.text import as_text, is_blank, is_text
from facegauge.files.columns import TOTALS
from facegauge.files.limits import require_within
from facegauge.files.sheets import frames
from facegauge.files.sheets.content import as_path, load, sha256
from facegauge.files.sheets.delimited import read_delimited
from facegauge.files.sheets.npz import read_npz
from facegauge.files.sheets.sheet import Sheet, Wanted
from facegauge.options.declaration import Source
from facegauge.spelling import option

#: No id looks like this: a remark, a sentence, or a rule.
_REMARK = re.compile(r"\*|#\D|\W+$|.*: |(\S+ ){4}|END OF FILE$")
_FOOTER_ROWS = 10
_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON = re.compile(rb'(\xef\xbb\xbf)?\s*(\[\s*[{\]]|\{\s*")')


def open_sheet(source: Source, wanted: Wanted) -> Sheet:
    """The source's columns, without empty rows, repeats of the header, and a footer."""
    in_memory = Origin(f"the {wanted.what}")
    pandas = sys.modules.get("pandas")
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        _refuse_sheet(wanted, in_memory)
        frame = source.collect() if isinstance(source, pl.LazyFrame) else source
        sheet = frames.from_columns(frame.get_columns(), in_memory)
    elif pandas and isinstance(source, pandas.DataFrame):
        _refuse_sheet(wanted, in_memory)
        sheet = frames.from_pandas(source, in_memory)
    else:
        sheet = _open_file(as_path(source, wanted.what), wanted)
    require_within("rows", sheet.height, sheet.origin.name)
    require_within("columns", len(sheet.columns), sheet.origin.name)
    sheet.columns = [c for c in sheet.columns if c.name or not is_blank(c).all()]
    if sheet.height > MANY_ROWS:
        _code_text(sheet, wanted)
    if sheet.names:
        _drop_empty_rows(sheet)
        _drop_repeated_headers(sheet)
        _drop_footer(sheet)
    if not sheet.names or not (sheet.height or wanted.may_be_empty):
        raise sheet.error(
            "the table has no rows", "It needs a header, and at least one row below that."
        )
    return sheet


def _open_file(path: Path, wanted: Wanted) -> Sheet:
    data, origin = load(path)
    # Hashing a large file takes a third as long as parsing it, and needs no interpreter lock.
    with ThreadPoolExecutor(1) as pool:
        digest = pool.submit(sha256, data)
        sheet = _parse(data, origin, wanted)
    sheet.origin = replace(origin, sha256=digest.result())
    return sheet


def _parse(data: bytes, origin: Origin, wanted: Wanted) -> Sheet:
    if data.startswith(b"PK") and b".npy" in data[:300]:
        return read_npz(data, origin)
    if data.startswith(_WORKBOOK):
        from facegauge.files.sheets.workbook import read_workbook

        return read_workbook(data, origin, wanted)
    _refuse_sheet(wanted, origin)
    if data.startswith(b"PAR1"):
        return frames.read_parquet(data, origin)
    if data.startswith((b"$FL2", b"$FL3")):
        return frames.read_spss(data, origin)
    if origin.name.lower().endswith(".json") or _JSON.match(data):
        return frames.read_records(data, origin)
    return read_delimited(data, origin, wanted)


def _refuse_sheet(wanted: Wanted, origin: Origin) -> None:
    if wanted.sheet is not None:
        raise InputError(
            "this is not a workbook", f"Leave out {option('sheet')}.", source=origin.name
        )


def _code_text(sheet: Sheet, wanted: Wanted) -> None:
    """Coding its text is the costliest step with a long table, so the columns go side by side."""

    def code(column: pl.Series) -> pl.Series:
        repeats = column.dtype == pl.String and wanted.has_repeats(column.name)
        return categorical(column) if repeats else column

    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        sheet.columns = list(pool.map(code, sheet.columns))


def _drop_empty_rows(sheet: Sheet) -> None:
    # Numbers first, for they show at once that no row is empty.
    first, *others = sorted((column for column in sheet.columns if column.name), key=is_text)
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
    if len(named) == 2 and all(is_text(column) for column in sheet.columns if column.name):
        repeated = named[0].is_in([named[0].name])
        if repeated.any():
            repeated &= as_text(named[1]).str.strip_chars() == named[1].name
            sheet.drop(repeated.fill_null(False).to_numpy(), "repeating the header")


def _drop_footer(sheet: Sheet) -> None:
    """Totals and remarks below the table, which would pass for one more person or item."""
    first, *others = sheet.columns
    labels = as_text(first.tail(_FOOTER_ROWS)).fill_null("").str.strip_chars().to_list()
    footer = []
    for at in reversed(range(len(labels)) if others else ()):
        cells = (column.slice(at - len(labels), 1) for column in others)
        is_remark = _REMARK.match(labels[at]) and all(is_blank(cell).all() for cell in cells)
        if not (is_remark or re.match(TOTALS, labels[at])):
            break
        footer.append(labels[at])
    if 0 < len(footer) < sheet.height:
        rows = np.arange(sheet.height) >= sheet.height - len(footer)
        sheet.drop(rows, f"below the table ({name_some(reversed(footer), 3)})")

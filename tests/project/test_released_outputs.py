"""Programs that read the results of release 0.2.0 find what they look for."""

import io
import json
import re
import zipfile
from datetime import UTC, date, datetime
from pathlib import Path
from xml.etree import ElementTree

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import facegauge as fg
from facegauge.io.workbook import workbook_bytes

#: The columns of each table, and the keys of each summary, that the demo of 0.2.0 wrote.
RELEASED = Path(__file__).parents[1] / "fixtures/outputs-0.2.0.json"


def keys_of(document, prefix=""):
    for key, value in document.items():
        yield prefix + key
        if isinstance(value, dict):
            yield from keys_of(value, f"{prefix}{key}.")


def names_in(path):
    if path.suffix == ".csv":
        return pl.read_csv(path, n_rows=0).columns
    return list(keys_of(json.loads(path.read_text("utf-8"))))


@pytest.mark.slow
def test_released_columns_and_summary_keys_are_still_written(saved_demo):
    released = json.loads(RELEASED.read_text("utf-8"))
    lost = {file: set(names) - set(names_in(saved_demo / file)) for file, names in released.items()}
    assert {file: names for file, names in lost.items() if names} == {}


def workbook_of(result):
    return dict(result.files(report=False, xlsx=True))["results.xlsx"]


def test_a_workbook_opens_on_the_findings_and_holds_each_table_exactly(demo):
    result = demo.results["rating-score"]
    sheets = pl.read_excel(workbook_of(result), sheet_id=0, drop_empty_cols=False)
    assert list(sheets) == ["findings", *result.tables(report=False)]
    assert sheets["findings"]["findings"][0] == result.findings.headline
    people = sheets["people"].cast(dict(result.people.schema))
    assert_frame_equal(people, result.people, rel_tol=1e-14)


@pytest.mark.slow
def test_facegauge_reads_its_own_workbook_as_it_reads_the_table(demo, saved_demo, tmp_path):
    answers = pl.read_csv(saved_demo / "inputs/exam.csv").with_columns(date=pl.lit("2027-03-04"))
    (book := tmp_path / "results.xlsx").write_bytes(workbook_bytes(["Done."], {"table": answers}))
    from_book, from_table = (fg.score(demo.results["calibrate"], one) for one in (book, answers))
    assert_frame_equal(from_book.people, from_table.people)
    assert "<dd>2027-03-04</dd>" in from_book.html()


def number_formats(book, sheet):
    """The number format of each cell, by its address."""
    archive = zipfile.ZipFile(io.BytesIO(book))
    styles, cells = (
        ElementTree.fromstring(archive.read(f"xl/{part}.xml"))
        for part in ("styles", f"worksheets/sheet{sheet}")
    )
    codes = {"0": "General", "49": "@"}
    codes |= {one.get("numFmtId"): one.get("formatCode") for one in styles.iterfind(".//{*}numFmt")}
    by_style = [codes[style.get("numFmtId")] for style in styles.find("{*}cellXfs")]
    return {cell.get("r"): by_style[int(cell.get("s", 0))] for cell in cells.iterfind(".//{*}c")}


def test_a_workbook_shows_words_percentages_and_dates():
    table = pl.DataFrame(
        {
            "person": ["2027-01-01"],
            "proportion_correct": [0.61234],
            "miss_rate_upper": [0.0002],
            "difficulty_se": [0.123456],
            "date": ["2027-03-04"],
            "saved_at": [datetime(2027, 3, 4, 9, 30, tzinfo=UTC)],
            'their "own"': [3],
        }
    )
    book = workbook_bytes(["The answer."], {"people": table})
    formats = number_formats(book, 2)
    labels = [re.sub('.*;"(.*)"', r"\1", formats[f"{column}1"]) for column in "BCDG"]
    assert labels == [
        "Proportion correct",
        "Miss rate upper limit",
        "Difficulty standard error",
        "@",
    ]
    shown = [formats[f"{column}2"] for column in "ABCDE"]
    assert shown == ["@", "0.0%", "0.000%", "0.000", "yyyy-mm-dd"]
    read = pl.read_excel(book, sheet_name="people")
    assert read.columns == table.columns
    assert read.row(0)[4:6] == (date(2027, 3, 4), datetime(2027, 3, 4, 9, 30))

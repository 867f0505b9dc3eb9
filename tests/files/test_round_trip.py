"""Generated tables come back as they were written, whatever their layout, order and format."""

import csv
import io
import re
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from facegauge.files.cells.coding import categorical
from facegauge.files.cells.ids import natural_order
from facegauge.files.encode import csv_bytes
from facegauge.files.layouts.not_items import out_of_pattern
from tests.readers import read_ratings, read_responses

AWKWARD = ["007", "7", "7.0", "NA", "null", "None", "1e3", "-1", "TRUE", "Zoë", "山田"]
TEXT = st.text("aZ09 ,;|\"'=+-@é.", min_size=1, max_size=6).map(lambda text: f"{text}x".strip())
IDS = st.lists(st.sampled_from(AWKWARD) | TEXT, min_size=1, max_size=6, unique=True)


def plain_order(ids):
    return sorted(ids, key=lambda name: (re.sub("[0-9]+", lambda n: n[0].zfill(20), name), name))


def as_text_file(table, folder, draw):
    separator = draw(st.sampled_from(",;\t"))
    decimal_comma = separator == ";" and draw(st.booleans())
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=draw(st.sampled_from([0, 1])))
    writer.writerows([["Results"], []] * draw(st.booleans()))
    numbers = pl.col(pl.Float64).cast(pl.String).str.replace(r"\.", "," if decimal_comma else ".")
    # Our own writer disarms the text, as it must in a file that reads back unchanged.
    writer.writerows(csv.reader(io.StringIO(csv_bytes(table.with_columns(numbers)).decode())))
    path = folder / "table.csv"
    path.write_bytes(
        text.getvalue().encode(draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])))
    )
    return path


def saved(table, folder, draw):
    way = draw(st.sampled_from(["text", "text", "parquet", "xlsx", "polars", "pandas"]))
    if way == "text":
        return as_text_file(table, folder, draw)
    if way == "parquet":
        table.write_parquet(folder / "table.parquet")
    elif way == "xlsx":
        import xlsxwriter

        with xlsxwriter.Workbook(folder / "table.xlsx", {"strings_to_formulas": False}) as book:
            sheet = book.add_worksheet()
            for at, row in enumerate([table.columns, *table.rows()]):
                sheet.write_row(at, 0, row)
    else:
        return table if way == "polars" else pd.DataFrame(table.to_dict(as_series=False))
    return folder / f"table.{way}"


@settings(max_examples=100)
@given(IDS, IDS, st.booleans(), st.booleans(), st.integers(0, 2**32), st.data())
def test_generated_tables(tmp_path_factory, people, items, is_wide, are_ratings, seed, data):
    rng = np.random.default_rng(seed)
    shape = len(people), len(items)
    values = rng.integers(-24, 25, shape) / 8 if are_ratings else rng.integers(0, 2, shape) * 1.0
    values[1:][rng.random(shape)[1:] < 0.3] = np.nan
    values[0, 0] = 0.5 if are_ratings else 1
    if is_wide:
        table = pl.DataFrame({"person": people, **dict(zip(items, values.T, strict=True))})
    else:
        ids = {"person": np.repeat(people, len(items)), "item": np.tile(items, len(people))}
        table = pl.DataFrame({**ids, "rating" if are_ratings else "correct": values.ravel()})
    table = table.fill_nan(None).sample(fraction=1, shuffle=True, seed=seed)
    table = table.select(table.columns[at] for at in rng.permutation(table.width))
    source = saved(table, tmp_path_factory.mktemp("tables"), data.draw)

    reader = partial(read_ratings, need_truth=False) if are_ratings else read_responses
    is_ambiguous = is_wide and any(out_of_pattern(items))
    read = reader(source, wide_items="*" if is_ambiguous else None)
    found = read.values if are_ratings else np.where(read.answers < 0, np.nan, read.answers)
    assert (list(read.people), list(read.items)) == (plain_order(people), plain_order(items))
    rows, columns = [*map(people.index, read.people)], [*map(items.index, read.items)]
    np.testing.assert_array_equal(found, values[np.ix_(rows, columns)])


@given(st.lists(st.from_regex(r"[aB\-é]{0,2}[0-9]{0,3}(_[0-9]{1,2})?", fullmatch=True), min_size=1))
def test_natural_order(ids):
    assert [ids[at] for at in natural_order(ids)] == plain_order(ids)


@pytest.mark.parametrize("order", ["person", "item", "random"])
def test_a_table_large_enough_for_the_fast_paths(save, order):
    rng = np.random.default_rng(0)
    answers = rng.integers(-1, 2, (2 * 400, 60))
    sitting, item = np.indices(answers.shape).reshape(2, -1)
    table = pl.DataFrame(
        {
            "person": [f"{' ' * (n % 2)}P{n // 2}" for n in sitting],
            "group": [f"g{n // 2 % 3}" if k else None for n, k in zip(sitting, item, strict=True)],
            "occasion": sitting % 2,
            "item": item,
            "correct": pl.Series(answers.ravel()).replace(-1, None),
            "random": rng.random(answers.size),
        }
    ).sort(order, maintain_order=True)
    header, body = table.write_csv().split("\n", 1)
    for source in (
        table,
        save(f"{header}\n\n{header}\n{body}\n"),
        save(table.write_csv(), "b.csv"),
    ):
        read = read_responses(source)
        np.testing.assert_array_equal(read.answers, answers)
        assert read.row_labels().row(-1) == ("P399", "g0", "1")


@pytest.mark.parametrize("n_distinct", [1, 300, 200_000])
def test_coding_by_hash_agrees_with_the_cells(n_distinct):
    numbers = np.random.default_rng(0).integers(-1, n_distinct, 300_000)
    cells = pl.Series(numbers).replace(-1, None).cast(pl.String) + " is an id of some length"
    assert categorical(cells).cast(pl.String).equals(cells.fill_null(""))

"""Generated tables come back as they were written, whatever their layout, order and format."""

import csv
import io
import os
import re
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from facegauge import InputError
from facegauge.io.cells.coding import factorize
from facegauge.io.cells.ids import natural_order, without_strays
from facegauge.io.encode import csv_bytes
from tests.readers import read_ratings, read_responses

AWKWARD = ["007", "7", "7.0", "NA", "null", "None", "1e3", "-1", "TRUE", "Zoë", "山田"]
MISLEADING_PEOPLE = [
    *("Total", "Mean", "Max", "Min", "N", "sum", "ID", "person", "Name", "item", "correct"),
    *("*Lee", "#4", "Lee: Ann", "Ana de la Cruz y Soto", "END OF FILE", "P1", "P2", "P3", "P4"),
]
MISLEADING_ITEMS = [
    *("age", "hand", "male_1", "male_2", "total", "Total", "score", "time", "wave", "cohort"),
    *("case", "practice", "check 1", "rt", "Mean", "id", "name", "Q1", "Q2", "Q3", "Q4", "Q5"),
]
TEXT = st.text("aZ09 ,;|\"'=+-@é.", min_size=1, max_size=6).map(lambda text: f"{text}x".strip())
# Ids that differ only by a stray mark are one person's.
IDS = st.lists(
    st.sampled_from(AWKWARD) | TEXT,
    min_size=1,
    max_size=6,
    unique_by=lambda name: without_strays(pl.Series([name]))[0],
)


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
    ours = csv_bytes(table.with_columns(numbers)).decode("utf-8-sig")
    writer.writerows(csv.reader(io.StringIO(ours)))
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


def generated(people, items, is_wide, are_ratings, seed, names=("person", "item")):
    rng = np.random.default_rng(seed)
    shape = len(people), len(items)
    values = rng.integers(-24, 25, shape) / 8 if are_ratings else rng.integers(0, 2, shape) * 1.0
    values[1:][rng.random(shape)[1:] < 0.3] = np.nan
    # A row with a name and nothing else is no person's answers.
    values[:, 0] = np.nan_to_num(values[:, 0], nan=1)
    values[0, 0] = 0.5 if are_ratings else values[0, 0]
    if is_wide:
        table = pl.DataFrame({names[0]: people, **dict(zip(items, values.T, strict=True))})
    else:
        ids = {names[0]: np.repeat(people, len(items)), names[1]: np.tile(items, len(people))}
        table = pl.DataFrame({**ids, "rating" if are_ratings else "correct": values.ravel()})
    table = table.fill_nan(None).sample(fraction=1, shuffle=True, seed=seed)
    return table.select(pl.nth(rng.permutation(table.width).tolist())), values


def assert_reads_back(source, people, items, values, are_ratings, **options):
    reader = partial(read_ratings, need_truth=False) if are_ratings else read_responses
    read = reader(source, **options)
    found = read.values if are_ratings else np.where(read.answers < 0, np.nan, read.answers)
    assert (list(read.people), list(read.items)) == (plain_order(people), plain_order(items))
    rows, columns = [*map(people.index, read.people)], [*map(items.index, read.items)]
    np.testing.assert_array_equal(found, values[np.ix_(rows, columns)])


@pytest.mark.slow
@settings(max_examples=100)
@given(IDS, IDS, st.booleans(), st.booleans(), st.integers(0, 2**32), st.data())
def test_generated_tables(tmp_path_factory, people, items, is_wide, are_ratings, seed, data):
    table, values = generated(people, items, is_wide, are_ratings, seed)
    source = saved(table, tmp_path_factory.mktemp("tables"), data.draw)
    wide_items = "*" if is_wide else None
    assert_reads_back(source, people, items, values, are_ratings, wide_items=wide_items)


@pytest.mark.slow
@settings(max_examples=int(os.environ.get("FUZZ_ROUNDS", "250")))
@given(
    st.lists(st.sampled_from([*AWKWARD, *MISLEADING_PEOPLE]), min_size=2, max_size=9, unique=True),
    st.lists(st.sampled_from([*AWKWARD, *MISLEADING_ITEMS]), min_size=1, max_size=9, unique=True),
    st.booleans(),
    st.booleans(),
    st.sampled_from([("person", "item"), ("Subject ID", "Stimulus"), ("Proband", "Aufgabe")]),
    st.integers(0, 2**32),
    st.data(),
)
def test_misleading_names_give_the_same_table_or_a_refusal(
    tmp_path_factory, people, items, is_wide, are_ratings, names, seed, data
):
    # Where no better name claims the people, these are theirs by the documented rule.
    assume(not (is_wide and names[0] == "Proband" and {"id", "name"} & {*items}))
    table, values = generated(people, items, is_wide, are_ratings, seed, names)
    source = saved(table, tmp_path_factory.mktemp("tables"), data.draw)
    with suppress(InputError):
        assert_reads_back(source, people, items, values, are_ratings)


@pytest.mark.slow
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
    distinct, codes = factorize(cells)
    assert distinct.gather(codes).equals(cells.fill_null(""))
    assert distinct.is_unique().all()

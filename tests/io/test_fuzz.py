"""Damaged input of every kind is read or refused: nothing but InputError is ever raised.

FUZZ_ROUNDS=5000 makes a longer run.
"""

import io
import json
import os
import random
import re
from contextlib import suppress
from functools import partial

import numpy as np
import polars as pl
import pytest

import facegauge as fg
from facegauge.casework.policy.model import Policy
from facegauge.io.bank import bank_bytes, read_bank
from facegauge.io.embeddings import read_embeddings
from facegauge.simulate.ratings import rating_test
from facegauge.simulate.responses import triad_test
from tests.readers import read_machines, read_ratings, read_responses, read_table

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "30"))
CELLS = [
    *("", " ", "NA", "0", "1", "2", "-9", "1e999", "1e308", "1,5", "1.234", "−", "%", "9" * 30),
    *('"', '""', "'=", ",", ";", "\t", "\n", "\r", "\0", "\ufeff", "é", "<p>", "[", "*", "^.*$"),
    *("person", "item", "correct", "group", "session", "same", "age", "Total", "Mean", "a", "e1"),
]
VALUES = [
    None,
    True,
    0,
    -1,
    0.5,
    1e308,
    10**400,
    float("nan"),
    "",
    "x",
    [],
    {},
    [[]],
    [None],
    {"": 1},
]
KEY = pl.DataFrame({"item": ["a", "b"], "answer": [1, 2], "same": [1, 0]})
OPTIONS = {
    "key": [KEY],
    "missing": ["1", "", ["-9", "NA"]],
    "duplicates": ["first", "last"],
    "where": ["person=P1", "item!=a", "=", "a=*", "group="],
    "ignore_column": ["*", "a", "item", "person", ""],
    "wide_items": ["*", "a", "person"],
    "item_column": ["a", ["item", "group"], "person"],
    "person_column": ["item", "a", ""],
    "occasion_column": ["group", "person"],
    "strip_folders": [True],
    "preset": ["psychopy", "jspsych", "gorilla", "qualtrics"],
}
RESPONSE_OPTIONS = {**OPTIONS, "response_column": [["a", "b"], "correct"], "answer_column": ["a"]}
RATING_OPTIONS = {**OPTIONS, "scale": ["0..3", "1,a"], "rating_column": [["rating", "same"]]}
LONG = "P1,a,1,1,x,1\nP1,b,0,0,x,1\nP2,a,1,1,y,1\nP2,b,,0,y,1\n"
WIDE = "person,group,a,b,age\nP1,x,1,1,20\nP2,y,1,,30\nP3,y,0,1,40\n"
TABLES = {
    "long": (
        read_responses,
        "person,item,correct,response,group,session\n" + LONG,
        RESPONSE_OPTIONS,
    ),
    "wide": (read_responses, WIDE, RESPONSE_OPTIONS),
    "ratings": (read_ratings, "person,item,rating,same,group,chosen_by\n" + LONG, RATING_OPTIONS),
    "wide ratings": (partial(read_ratings, need_truth=False), WIDE, RATING_OPTIONS),
    "key": (
        lambda key: read_responses(pl.DataFrame({"person": "P1", "a": 1, "b": 2}), key=key),
        KEY.write_csv(),
        {},
    ),
    "machine": (read_machines, "item,score,model,chosen_by\na,0.5,x,\nb,2,x,x\na,1,y,\n", {}),
    "embeddings": (read_embeddings, "image,identity,group,e0,e1\na,x,g,1,2\nb,x,g,0.5,1\n", {}),
    "bank": (read_bank, "item,difficulty,discrimination,guessing\na,0,1,0\nb,-1.5,2,0.2\n", {}),
    "roster": (
        lambda source: read_table(source, "person", optional={"age": "number"}, keeps_others=True),
        WIDE,
        {},
    ),
}


def damaged_text(text, rng):
    parts = re.split("([,\n])", text)
    for _ in range(rng.choice([1, 1, 2, 3, 8])):
        at = rng.randrange(len(parts))
        action = rng.choice(["replace", "replace", "replace", "insert", "copy", "cut"])
        if action == "replace":
            parts[at - at % 2] = rng.choice(CELLS)
        elif action == "cut":
            parts[at : at + rng.choice([1, 2, 12, 99])] = [""]
        else:
            parts[at:at] = [rng.choice(CELLS)] if action == "insert" else parts[at : at + 12]
    return "".join(parts)


def damaged_bytes(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 3, 20])):
        data[rng.randrange(len(data))] = rng.randrange(256)
    return bytes(data[: rng.choice([None, None, len(data) // 2])])


def damaged_document(node, rng):
    if not (isinstance(node, dict | list) and node) or rng.random() < 0.05:
        return rng.choice(VALUES)
    node = node.copy()
    at = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
    if rng.random() < 0.1:
        del node[at]
    else:
        node[at] = damaged_document(node[at], rng)
    return node


def attempt(read, source, **options):
    try:
        with suppress(fg.InputError):
            read(source, **options)
    except BaseException as error:
        shown = source.read_bytes()[:2000] if hasattr(source, "read_bytes") else source
        error.add_note(f"{shown!r} {options}")
        raise


@pytest.mark.slow
@pytest.mark.parametrize("name", TABLES)
def test_damaged_text(save, name):
    read, text, options = TABLES[name]
    rng = random.Random(name)
    for _ in range(ROUNDS):
        chosen = rng.sample(list(options), min(len(options), rng.choice([0, 0, 1, 2, 3])))
        data = damaged_text(text, rng).encode()
        path = save(damaged_bytes(data, rng) if data and rng.random() < 0.1 else data)
        attempt(read, path, **{option: rng.choice(options[option]) for option in chosen})


@pytest.mark.slow
@pytest.mark.parametrize("name", TABLES)
def test_frames_with_a_column_of_any_type(name):
    read, text, _ = TABLES[name]
    table = pl.read_csv(text.encode())
    kinds = [pl.Boolean, pl.Int128, pl.UInt8, pl.Float16, pl.Decimal(5, 1), pl.Date, pl.Duration]
    numbers = pl.int_range(pl.len())
    others = [pl.lit(None), pl.lit(b"\xff"), pl.lit([1]), pl.struct(x=numbers), numbers / 0]
    rng = random.Random(name)
    for cells in [*others, *(numbers.cast(kind) for kind in kinds)]:
        for column in rng.sample(table.columns, min(table.width, ROUNDS // 15)):
            attempt(read, table.with_columns(cells.alias(column)))


@pytest.mark.parametrize("kind", ["xlsx", "parquet", "npz", "json"])
def test_damaged_files_of_other_formats(save, kind):
    table, file = pl.read_csv(WIDE.encode()), io.BytesIO()
    if kind == "npz":
        np.savez(file, image=["a", "b"], identity=["x", "x"], embeddings=np.eye(2))
    else:
        getattr(table, "write_excel" if kind == "xlsx" else f"write_{kind}")(file)
    rng = random.Random(kind)
    for _ in range(ROUNDS):
        path = save(damaged_bytes(file.getvalue(), rng), f"table.{kind}")
        attempt(read_embeddings if kind == "npz" else read_responses, path)


def fuzz_document(save, data, use):
    rng = random.Random(0)
    for _ in range(3 * ROUNDS):
        changed = json.dumps(damaged_document(json.loads(data), rng))
        attempt(use, save(damaged_bytes(data, rng) if rng.random() < 0.1 else changed, "it.json"))


def test_damaged_banks(save):
    test = triad_test(n_people=3, n_items=4)
    fuzz_document(save, bank_bytes(test.bank), lambda path: fg.score(path, test.responses).summary)


@pytest.mark.slow
@pytest.mark.parametrize("verb", ["pair", "fuse"])
def test_damaged_policies(save, tmp_path, verb):
    test = rating_test(n_people=5, n_items=30)
    machine = {"machine": test.machine} if verb == "fuse" else {}
    path = getattr(fg, verb)(test.ratings, **machine).save(tmp_path / "out", report=False)
    Policy.read(path / "policy.json")
    data = (path / "policy.json").read_bytes()
    fuzz_document(save, data, lambda path: fg.decide(path, test.ratings, **machine).summary)

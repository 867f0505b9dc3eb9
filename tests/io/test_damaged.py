"""A damaged file gets a message, and nothing else on the screen."""

import io
import json
import os
import random

import numpy as np
import polars as pl
import pytest

import facegauge as fg
from facegauge import InputError
from facegauge.io.bank import read_bank
from tests.readers import read_responses


@pytest.mark.slow
def test_damaged_parquet_prints_no_backtrace(save, capfd):
    rows = [(f"P{n // 40}", f"Q{n % 40}", n * n % 7 % 2) for n in range(800)]
    table = pl.DataFrame(rows, ["person", "item", "correct"], orient="row")
    table.write_parquet(sound := io.BytesIO(), compression="uncompressed")
    chance, n_refused = random.Random(1), 0
    for _ in range(400):
        content = bytearray(sound.getvalue())
        for at in chance.sample(range(4, len(content)), 3):
            content[at] = chance.randrange(256)
        try:
            read_responses(save(bytes(content), "table.parquet"))
        except InputError:
            n_refused += 1
    os.write(2, b"still open")
    assert n_refused > 100
    assert capfd.readouterr().err == "still open"


@pytest.fixture(scope="module")
def rating_bank(tmp_path_factory):
    rng, folder = np.random.default_rng(1), tmp_path_factory.mktemp("fit")
    person, item = np.indices((40, 20)).reshape(2, -1)
    rating = (2 + 2 * (item % 2) + rng.normal(size=800)).round().clip(1, 5)
    table = pl.DataFrame({"person": person, "item": item, "rating": rating, "same": item % 2})
    fg.calibrate(table).save(folder, report=False)
    return (folder / "bank.json").read_text()


@pytest.mark.parametrize(
    "change", [{"neutral": 9.0}, {"neutral": 1.0}, {"ends": [5.0, 1.0]}, {"ends": [2.0, 4.0]}]
)
def test_a_scale_must_hold_its_neutral_point(rating_bank, change, save, refusal):
    bank = json.loads(rating_bank)
    bank["ratings"]["scale"] |= change
    assert "between its ends" in refusal(read_bank, save(json.dumps(bank), "bank.json"))

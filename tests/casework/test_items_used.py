"""Machines are measured on the items that people rated, and the findings say so."""

import numpy as np
import polars as pl
import pytest

import facegauge as fg

pytestmark = pytest.mark.slow

RNG = np.random.default_rng(1)
PERSON, ITEM = np.indices((8, 40)).reshape(2, -1)
RATINGS = pl.DataFrame({"person": PERSON, "item": ITEM, "same": ITEM % 2}).with_columns(
    rating=(2 + 2 * (ITEM % 2) + RNG.normal(size=320)).round().clip(1, 5)
)
SCORES = np.arange(50) % 2 + RNG.normal(0, 0.5, 50)
MACHINE = pl.DataFrame({"item": range(50), "score": SCORES})


def findings(result):
    return " ".join([*result.findings.points, *result.findings.cautions])


@pytest.mark.parametrize("verb", [fg.accuracy, fg.fuse, fg.route])
def test_unrated_items_are_counted(verb):
    assert "only 40 of the 50 scored items" in findings(verb(RATINGS, machine=MACHINE))
    assert "scored items" not in findings(verb(RATINGS, machine=MACHINE[:40]))


def test_the_auc_on_every_item_with_a_truth_is_given():
    no_auc = pl.DataFrame({"person": 99, "item": [40, 42, 44], "same": 0, "rating": 2.0})
    ratings = pl.concat([RATINGS, no_auc], how="vertical_relaxed")
    area = (SCORES[1:40:2, None] > SCORES[0:46:2]).mean()
    said = findings(fg.accuracy(ratings, machine=MACHINE))
    assert f"On all 43 items in the ratings, the AUC is {area:.2f} for 'machine'" in said

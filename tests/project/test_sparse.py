"""Tables that are nearly all gaps take their own paths, which must agree with the plain ones."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import facegauge as fg
from facegauge.files import ratings as reading
from facegauge.numerics import arrays
from facegauge.numerics.irt import e_step, standard_errors


def sampled(n_people, each, n_items, rng):
    items = [rng.choice(n_items, each, replace=False) for _ in range(n_people)]
    return np.repeat(np.arange(n_people), each), np.concatenate(items)


def test_accuracy_is_the_same_when_ratings_are_closed_up(monkeypatch):
    rng = np.random.default_rng(0)
    person, item = sampled(300, 30, 400, rng)
    same = item % 3 == 0
    rating = rng.normal(
        2 + 2 * same + rng.normal(0, 0.5, 400)[item], rng.uniform(1, 2, 300)[person]
    )
    blank = rng.random(len(item)) < 0.03
    table = pl.DataFrame(
        {"person": person, "group": person % 2, "item": item, "same": same}
        | {"rating": np.where(blank, np.nan, rating.round().clip(1, 5)), "skipped": blank & same},
        nan_to_null=True,
    )
    plain = fg.accuracy(table)
    monkeypatch.setattr(reading, "_PACKED_FROM_CELLS", 0)
    packed = fg.accuracy(table)
    assert packed.analysis.ratings.values.shape[1] < 60
    for name, expected in plain.tables().items():
        found = packed.tables()[name]
        assert_frame_equal(found.drop("skill", strict=False), expected.drop("skill", strict=False))
    assert packed.people["skill"].to_numpy() == pytest.approx(plain.people["skill"], abs=0.05)
    assert packed.findings == plain.findings
    np.testing.assert_array_equal(packed.ratings.values, plain.ratings.values)


@pytest.mark.parametrize("model", ["rasch", "2pl", "3pl"])
def test_a_sparse_calibration_agrees_with_the_dense_one(monkeypatch, model):
    rng = np.random.default_rng(1)
    person, item = sampled(3500, 12, 300, rng)
    correct = rng.logistic(rng.normal(0.5, 1, 3500)[person] - rng.normal(0, 1, 300)[item]) > 0
    table = pl.DataFrame({"person": person, "item": item, "correct": correct})
    monkeypatch.setattr(standard_errors, "MOST_JOINT_PARAMETERS", 0)

    def tables(wide, sparse_below):
        monkeypatch.setattr(arrays, "_WIDE", wide)
        monkeypatch.setattr(e_step, "_SPARSE_BELOW", sparse_below)
        fit = fg.calibrate(table, model=model)
        return fit.items, fit.people, fit.item_fit

    for found, expected in zip(tables(1, 0.1), tables(10**6, 0), strict=True):
        assert_frame_equal(found, expected, abs_tol=2e-3)


def test_what_no_user_would_bring_is_refused():
    with pytest.raises(fg.InputError, match="in one sitting is past the limit"):
        fg.calibrate(np.random.default_rng(0).integers(2, size=(3, 20_001)))
    rows = {"person": list("aabb"), "item": [1, 2] * 2, "same": [0, 1] * 2, "rating": [1, 5, 2, 4]}
    machines = pl.DataFrame(
        {"model": np.arange(52) // 2, "item": [1, 2] * 26, "score": [0, 1] * 26}
    )
    with pytest.raises(fg.InputError, match="26 machines is past the limit"):
        fg.fuse(pl.DataFrame(rows), machine=machines)

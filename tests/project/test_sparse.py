"""Tables that are nearly all gaps take their own paths, which must agree with the plain ones."""

import pickle
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import facegauge as fg
from facegauge.io.sheets import folder
from facegauge.stats import observations, roc
from facegauge.stats.irt import standard_errors
from facegauge.stats.observations import Observations
from tests.readers import read_responses


def held_as_lists(are_lists=True):
    """Within this, every table with gaps is held as a list, or else none is."""
    return patch.multiple(observations, _LIST_FROM_CELLS=0, _LIST_BELOW_SHARE=0.9 * are_lists)


def sampled(n_people, each, n_items, rng):
    items = [rng.choice(n_items, each, replace=False) for _ in range(n_people)]
    return np.repeat(np.arange(n_people), each), np.concatenate(items)


@pytest.mark.parametrize("faces_recur", [False, True])
def test_accuracy_is_the_same_when_ratings_are_listed(faces_recur):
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
    if faces_recur:
        table = table.with_columns(
            identity_1=item % 40, identity_2=np.where(same, item % 40, 40 + item % 23)
        )
    scored = np.arange(20, 400)
    machine = pl.DataFrame({"item": scored, "score": rng.normal(2 * (scored % 3 == 0))})
    plain = fg.accuracy(table, machine=machine)
    assert (plain.ratings.clusters is not None) == faces_recur
    with held_as_lists():
        listed = fg.accuracy(table, machine=machine)
    assert listed.ratings.observations.is_listed
    for name, expected in plain.tables().items():
        found = listed.tables()[name]
        assert_frame_equal(found.drop("skill", strict=False), expected.drop("skill", strict=False))
    assert listed.people["skill"].to_numpy() == pytest.approx(plain.people["skill"], abs=0.05)
    assert listed.findings == plain.findings
    np.testing.assert_array_equal(listed.ratings.values, plain.ratings.values)


@pytest.mark.slow
@pytest.mark.parametrize("model", ["rasch", "2pl", "3pl"])
def test_a_sparse_calibration_agrees_with_the_dense_one(monkeypatch, model):
    rng = np.random.default_rng(1)
    person, item = sampled(3500, 12, 300, rng)
    correct = rng.logistic(rng.normal(0.5, 1, 3500)[person] - rng.normal(0, 1, 300)[item]) > 0
    table = pl.DataFrame({"person": person, "item": item, "correct": correct})
    monkeypatch.setattr(standard_errors, "MOST_JOINT_PARAMETERS", 0)

    def tables(are_lists):
        with held_as_lists(are_lists):
            fit = fg.calibrate(table, model=model)
            return fit.items, fit.people, fit.item_fit

    for found, expected in zip(tables(True), tables(False), strict=True):
        assert_frame_equal(found, expected, abs_tol=2e-3)


@pytest.mark.slow
def test_ratings_are_calibrated_scored_and_compared_alike_when_they_are_listed():
    rng = np.random.default_rng(5)
    person, item = sampled(400, 30, 120, rng)
    evidence = (item % 2 - 0.5) * rng.normal(2, 0.6, 400)[person] + rng.normal(0, 0.4, 120)[item]
    rating = rng.normal(3 + evidence).round().clip(1, 5)
    table = pl.DataFrame({"person": person, "item": item, "same": item % 2, "rating": rating})
    retest = table.with_columns(person=person // 2, occasion=person % 2)

    def results(are_lists):
        with held_as_lists(are_lists):
            fit = fg.calibrate(table)
            found = fit, fg.score(fit, table, pass_auc=0.8), fg.change(fit, retest)
            return [(result.findings, result.tables()) for result in found]

    for (findings, tables), (plain_findings, plain) in zip(
        *map(results, (True, False)), strict=True
    ):
        assert findings.headline == plain_findings.headline
        for name, expected in plain.items():
            assert_frame_equal(tables[name], expected, abs_tol=2e-3)


@pytest.mark.slow
def test_fusion_is_the_same_when_long_rows_are_closed_up(monkeypatch):
    rng = np.random.default_rng(4)
    person, item = sampled(120, 24, 900, rng)
    rating = rng.normal(2 + 2 * (item % 2), rng.uniform(1, 2, 120)[person]).round().clip(1, 5)
    table = pl.DataFrame({"person": person, "item": item, "same": item % 2, "rating": rating})
    machine = pl.DataFrame({"item": range(900), "score": rng.normal(np.arange(900) % 2 * 2)})
    closed = fg.fuse(table, machine).tables()
    monkeypatch.setattr(roc, "_LONG", 10**6)
    for name, expected in fg.fuse(table, machine).tables().items():
        assert_frame_equal(closed[name], expected)


def test_what_no_user_would_bring_is_refused():
    with pytest.raises(fg.InputError, match="in one sitting is past the limit"):
        fg.calibrate(np.random.default_rng(0).integers(2, size=(3, 20_001)))
    rows = {"person": list("aabb"), "item": [1, 2] * 2, "same": [0, 1] * 2, "rating": [1, 5, 2, 4]}
    machines = pl.DataFrame(
        {"model": np.arange(52) // 2, "item": [1, 2] * 26, "score": [0, 1] * 26}
    )
    with pytest.raises(fg.InputError, match="26 machines is past the limit"):
        fg.fuse(pl.DataFrame(rows), machine=machines)
    n = np.arange(8000)
    diagonal = pl.DataFrame({"person": n, "item": n, "same": n % 2, "rating": n % 5})
    with pytest.raises(fg.InputError, match="8,000 people by 8,000 items is past the limit"):
        fg.route(diagonal)


@given(st.integers(0, 2**32))
def test_a_list_of_observations_behaves_as_its_array(seed):
    rng = np.random.default_rng(seed)
    shape = n_people, n_items = tuple(rng.integers(1, 7, 2).tolist())
    array = np.where(rng.random(shape) < rng.random(), rng.normal(size=shape), np.nan)
    table = Observations.from_array(array).listed()
    people, items = rng.integers(n_people, size=4), rng.integers(n_items, size=4)
    some = rng.permutation(n_items)[:3]
    left, right = rng.normal(size=(n_people, 2)), rng.normal(size=(n_items, 2))
    given, zeros = ~np.isnan(array), np.nan_to_num(array)
    found_and_expected = [
        (table.dense(), array),
        (table[people].dense(), array[people]),
        (table[::-2].dense(), array[::-2]),
        (table.take_items(some).dense(), array[:, some]),
        (table.at(people, items), array[people, items]),
        (table.where(table.values > 0).dense(), np.where(array > 0, array, np.nan)),
        (table.filled(table[::-1], 9).dense(), np.where(given[::-1], 9, array)),
        (table.overlaid(table[::-1]).dense(), np.where(given[::-1], array[::-1], array)),
        (table.varies_by_person, given.sum(axis=1) > 1),
        (table.with_values(np.ones(1)).varies_by_person, np.zeros(n_people)),
        (table.n_by_person, given.sum(axis=1)),
        (table.sum_by_item(table.values**2), (zeros**2).sum(axis=0)),
        (table.matrix(table.values) @ right, zeros @ right),
        (table.array(table.product(left, right)), given * (left @ right.T)),
    ]
    for found, expected in found_and_expected:
        np.testing.assert_allclose(found, expected)


@pytest.mark.slow
def test_answers_give_the_same_results_when_only_they_are_stored():
    rng = np.random.default_rng(2)
    person, item = sampled(600, 15, 200, rng)
    correct = rng.logistic(rng.normal(0.5, 1, 600)[person] - rng.normal(0, 1, 200)[item]) > 0
    table = pl.DataFrame({"person": person, "group": person % 2, "item": item, "correct": correct})
    is_blank = pl.Series(rng.random(len(item)) < 0.02)
    table = table.with_columns(correct=pl.when(~is_blank).then("correct"), skipped=item < 100)
    table = pl.concat([table, table.head(5)])
    retest = table.drop("group").with_columns(
        person=pl.col("person") // 3, occasion=pl.col("person") % 3
    )

    def results():
        fit = fg.calibrate(table, duplicates="last")
        return fit, *(
            fg.score(fit, sittings, pass_mark=0, stages=2, duplicates="last")
            for sittings in (table, retest)
        )

    plain = results()
    with held_as_lists():
        listed = results()
    for found, expected in zip(listed, plain, strict=True):
        assert found.analysis.responses.observations.is_listed
        assert found.findings == expected.findings
        for name, frame in expected.tables().items():
            assert_frame_equal(pickle.loads(pickle.dumps(found)).tables()[name], frame)


@pytest.mark.parametrize(
    "odd",
    [
        "",
        "\n\n",
        "# Saved by hand: thanks\n",
        "P9,9,maybe\n",
        'P9,"9\n9",1\n',
        "P9,9,1,1\n",
        "P9,9",
    ],
)
def test_small_files_read_together_as_they_do_apart(tmp_path, monkeypatch, odd):
    rng = np.random.default_rng(3)
    for at in range(7):
        rows = "".join(f"P{at},{item},{rng.integers(2)}\r\n" for item in range(8))
        text = "person,item,correct\r\n" + rows + odd * (at == 4)
        (tmp_path / f"{at}.csv").write_bytes(text.encode())

    def outcome():
        try:
            read = read_responses(tmp_path)
        except fg.InputError as error:
            return str(error)
        return read.people, read.items, read.answers.tolist(), read.origin

    monkeypatch.setattr(folder, "_FILES_AT_ONCE", 3)
    with patch.object(folder, "open_sheet", wraps=folder.open_sheet) as alone:
        together = outcome()
    assert alone.call_count <= 3
    monkeypatch.setattr(folder, "_open_together", lambda *_: None)
    assert together == outcome()

"""The mapping page shows and corrects every table of a job, before its command runs."""

import numpy as np
import polars as pl
import pytest

import facegauge as fg
from facegauge.server.db import jobs
from facegauge.simulate.ratings import rating_test
from tests.casework.frames import long_table, machine_table

pytestmark = pytest.mark.slow

TEST = rating_test(6, 60, 0)
RATINGS = long_table(TEST.ratings)


def test_the_command_runs_once_and_only_after_the_preview(manager, monkeypatch):
    runs, accuracy = [], fg.accuracy
    monkeypatch.setattr(fg, "accuracy", lambda **given: runs.append(1) or accuracy(**given))
    assert manager.send("/run/accuracy", {"ratings": RATINGS}).state == jobs.ASKING
    assert not runs
    assert manager.confirm().state == jobs.DONE
    assert len(runs) == 1


def test_words_are_given_a_meaning(manager):
    marks = np.random.default_rng(0).integers(0, 2, (30, 8))
    sheet = pl.DataFrame(np.where(marks, "goed", "fout"), [f"Q{n}" for n in range(8)])
    manager.send("/run/calibrate", {"responses": sheet.with_row_index("person")})
    meanings = {"goed": "right", "fout": "wrong"}
    values = enumerate(manager.job.outcome["values"])
    job = manager.confirm(**{f"value-{at}": meanings[each["text"]] for at, each in values})
    assert job.state == jobs.DONE
    assert manager.table("people")["proportion_correct"].to_list() == marks.mean(1).tolist()


def test_a_question_names_no_option_that_the_page_lacks(manager):
    marks = np.random.default_rng(0).integers(0, 2, (30, 6))
    sheet = pl.DataFrame(marks, ["Q1", "Q2", "Q3", "Q4", "Q5", "sex"]).with_columns(Age=40)
    manager.send("/run/calibrate", {"responses": sheet.with_row_index("person")})
    assert manager.job.outcome["questions"] == [
        "Is it right to leave out the column 'sex'? It holds what could be answers, but is not "
        "named like an item."
    ]


def test_a_choice_of_rows_is_not_applied_to_the_next_upload(manager):
    sited = RATINGS.with_columns(site=np.repeat([*"AABBBB"], 60))
    manager.send("/run/accuracy", {"ratings": sited})
    manager.confirm(**{"where-column": "site", "where-test": "is", "where-value": "A"})
    assert manager.table("people").height == 2
    manager.send("/run/accuracy", {"ratings": sited.reverse()})
    assert "remembered from an earlier file" in manager.page
    manager.confirm()
    assert manager.table("people").height == 6


def test_rows_marked_as_excluded_are_asked_about_in_each_upload(manager):
    marked = RATINGS.with_columns(excluded=pl.col("person") == "P001")
    for upload in (marked, marked.reverse()):
        manager.send("/run/accuracy", {"ratings": upload})
        assert "be left out?" in manager.page
        manager.confirm(**{"where-0": "on"})
        assert manager.table("people").height == 5


@pytest.mark.parametrize(("answer", "n_people"), [("same", 6), ("different", 7)])
def test_alike_ids_are_settled_on_the_page_for_that_file_alone(manager, answer, n_people):
    def respelt(name):
        is_odd = (pl.col("person") == name) & (pl.int_range(pl.len()) % 60 < 20)
        return RATINGS.with_columns(
            person=pl.when(is_odd).then(pl.lit(name.lower())).otherwise("person")
        )

    manager.send("/run/accuracy", {"ratings": respelt("P001")})
    assert 'name="alike_ids"' in manager.page
    assert manager.confirm(alike_ids=answer).state == jobs.DONE
    assert manager.table("people").height == n_people
    assert manager.send("/run/pair", **manager.filled_in("/run/pair")).state == jobs.DONE
    manager.send("/run/accuracy", {"ratings": respelt("P002")})
    assert "Are they 2 people?" in manager.page


@pytest.mark.parametrize(
    ("choice", "n_pairs"), [("the same, spelt in two ways", 3), ("different, as written", 2)]
)
def test_a_rosters_alike_ids_are_settled_on_the_page(manager, choice, n_pairs):
    roster = pl.DataFrame({"person": ["p001", *TEST.ratings.people[1:]]})
    manager.send("/run/pair", {"ratings": RATINGS, "roster": roster})
    assert manager.confirm(**{"roster-value-0": choice}).state == jobs.DONE
    assert manager.table("pairs").height == n_pairs


def test_a_header_row_chosen_on_the_page_holds(manager):
    titled = "person,item,rating,same\n" + RATINGS.rename({"person": "Who"}).write_csv()
    manager.send("/run/accuracy", {"ratings": ("titled.csv", titled)})
    assert manager.confirm(header_row="2").outcome["mapping"]["columns"]["person"] == ["Who"]
    assert manager.confirm().state == jobs.DONE
    assert manager.table("people").height == 6


@pytest.mark.parametrize(("choice", "n_items"), [("kept alone", 55), ("kept with the rest", 60)])
def test_a_machines_rows_without_a_face(manager, choice, n_items):
    scores = machine_table(TEST.machine).with_columns(face_found=pl.int_range(60) >= 5)
    manager.send("/run/accuracy", {"ratings": RATINGS, "machine": scores})
    assert manager.confirm(**{"machine-value-0": choice}).state == jobs.DONE
    assert manager.table("machines")["n_items"].item() == n_items


def test_a_code_among_distances_is_confirmed_once_for_its_file(manager):
    distances = pl.DataFrame({"Exhibit": TEST.machine.items, "Distance": 20 - TEST.machine.scores})
    distances[0, "Distance"] = -1
    manager.send("/run/accuracy", {"ratings": RATINGS, "machine": distances})
    assert "mean no score?" in manager.page
    assert manager.confirm().state == jobs.DONE
    expected = fg.accuracy(RATINGS, machine=machine_table(TEST.machine)[1:]).machines["auc"].item()
    assert manager.table("machines")["auc"].item() == pytest.approx(expected, abs=1e-4)
    assert manager.send("/run/fuse", **manager.filled_in("/run/fuse")).state == jobs.DONE

"""A shortlist in the browser, on simulated applicants."""

import polars as pl
import pytest

import facegauge as fg
from facegauge.server.db import jobs
from tests.proficiency.test_shortlist import BANK, TABLE, answers
from tests.server.erasing import Erasure, everything

pytestmark = pytest.mark.slow


def test_a_result_and_an_upload_are_ranked_and_a_person_is_erased_from_all(manager, database):
    assert "/admin/run/shortlist" in manager.admin.get("").text
    scored = manager.run("score", {"bank": BANK, "responses": answers(1)}).id
    # Nobody's id stands under a usual header, so erasure must follow the confirmed mapping.
    totals = TABLE.rename({"person": "Who"}).with_columns(Age=30, group=pl.lit("x"))
    scores_page = manager.page
    # This one is read with no question, and so has no mapping.
    manager.run("shortlist", {"scores": TABLE.rename({"person": "Applicant"})}, count="5")
    manager.page = scores_page
    manager.follow("shortlist", {"scores": totals}, count="10")
    expected = fg.shortlist([fg.score(BANK, answers(1)), TABLE], count=10).people["person"]
    assert manager.table("tests")["test"].to_list() == [f"result {scored} ability", "a", "b", "c"]
    assert manager.table("people")["person"].equals(expected)

    path, best = manager.path, expected[0]
    assert best in everything(database)
    assert Erasure(manager, best).confirm().state == jobs.DONE
    assert best not in everything(database)
    manager.path = path
    assert manager.table("people")["person"].equals(expected[1:])


def test_a_backwards_score_is_settled_on_the_form(manager):
    job = manager.send("/run/shortlist", {"scores": TABLE.with_columns(a=-pl.col("a"))}, count="10")
    assert (job.state, job.outcome["field"]) == (jobs.FAILED, "lower_is_better")
    assert "“Lower is better” set to a" in job.headline
    job = manager.send(manager.path, count="10", lower_is_better="a", **{"stored-scores": "s1"})
    assert job.headline == fg.shortlist([TABLE], count=10).findings.headline


def test_a_column_of_times_is_asked_about(manager):
    table = TABLE.with_columns(Time=pl.format("{}:48", pl.row_index() % 9))
    assert manager.send("/run/shortlist", {"scores": table}, count="10").state == jobs.ASKING
    assert "a time as seconds" in manager.page
    assert manager.confirm().headline == fg.shortlist([TABLE], count=10).findings.headline


def test_totals_and_flags_are_shown_as_a_reader_would_write_them(manager):
    totals = TABLE.with_columns(a=(100 * pl.col("a")).round())
    manager.run("shortlist", {"scores": totals}, count="10")
    best = manager.table("people").row(0, named=True)
    assert f">{best['score_a']:,.0f}<" in manager.page
    assert manager.admin.get(f"{manager.path}?find=yes").text.count(">yes<") == 10

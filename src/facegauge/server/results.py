"""Scores and reports for the administrator, from the same verbs that the command line calls."""

from typing import Any

import polars as pl
from sqlalchemy import Connection

from facegauge.errors import InputError
from facegauge.numerics.delong import Areas
from facegauge.server import records
from facegauge.server.catalogue import NotFoundError, StoredTest
from facegauge.server.exporting import export_test
from facegauge.server.settings import PAIRS
from facegauge.server.store.database import Database
from facegauge.verbs.accuracy import accuracy
from facegauge.verbs.calibrate import calibrate
from facegauge.verbs.change import change
from facegauge.verbs.pair import pair
from facegauge.verbs.result import Result
from facegauge.verbs.score import score


def with_scores(connection: Connection, test: StoredTest, sittings: pl.DataFrame) -> pl.DataFrame:
    """The sittings with `score,lower,upper,verdict`, which are null until one is finished."""
    finished = sittings.filter(status=records.FINISHED)["sitting_id"].to_list()
    answers = records.answers_table(connection, finished)
    # Each sitting is scored by itself, so it stands in for a person.
    answers = answers.with_columns(person=pl.col("sitting_id").cast(pl.String)).drop("sitting_id")
    numbers = dict.fromkeys(("score", "lower", "upper"), pl.Float64())
    scores = pl.DataFrame(schema={"person": pl.String(), **numbers, "verdict": pl.String()})
    if answers.height:
        scores = pl.concat([scores, _scores(test, answers)], how="diagonal")
    scores = scores.rename({"person": "sitting_id"}).cast({"sitting_id": pl.Int64})
    joined = sittings.join(scores, on="sitting_id", how="left", maintain_order="left")
    return joined.with_columns(many_blank=records.MANY_BLANK)


def measure_of(test: StoredTest) -> str:
    """What `score` means for this test."""
    return "ability" if test.bank else "proportion correct" if test.has_right_answers else "AUC"


def reports_for(test: StoredTest) -> dict[str, tuple[str, str]]:
    """The commands that suit the test, each with a title and a line on what it gives."""
    offered = {"export": ("Answers and timing", "Every answer, as tables for the other commands.")}
    if test.bank:
        offered["score"] = ("Scores", "Each person's ability. The download has a sheet for each.")
    # Forms with no item in common cannot be put on one scale.
    linked = len(test.forms) < 2 or sum(map(len, test.forms.values())) > len(test.items)
    if test.has_right_answers and linked and not test.settings.adaptive:
        offered["calibrate"] = ("Is the test sound?", "Item difficulties, and a bank to score on.")
    if test.kind == PAIRS:
        offered["accuracy"] = ("Accuracy", "How well each person tells same from different.")
        offered["pair"] = ("Partners", "Who should work with whom.")
    return offered


def measures_change(test: StoredTest) -> bool:
    """Ending on a pass mark leans scores away from it, which would pass for change."""
    ends_early = test.settings.adaptive and test.settings.pass_mark is not None
    return test.bank is not None and not ends_early


def report(
    database: Database, test: StoredTest, command: str, before: str = "", after: str = ""
) -> Result[Any]:
    """Run a command on the finished sittings; `export` alone has the unfinished ones too."""
    if command not in reports_for(test) and not (command == "change" and measures_change(test)):
        raise NotFoundError
    exported = export_test(database, test, finished_only=command != "export")
    if command == "export":
        return exported
    if not exported.summary["n_answered"]:
        raise InputError("nobody has finished this test yet", "Come back when someone has.")
    if command in ("accuracy", "pair"):
        return accuracy(exported) if command == "accuracy" else pair(exported)
    if command == "calibrate":
        return calibrate(exported)
    if command == "change":
        return change(test.bank, exported, before=before, after=after)
    return score(test.bank, exported, pass_mark=test.settings.pass_mark, sheets=True)


def _scores(test: StoredTest, answers: pl.DataFrame) -> pl.DataFrame:
    if not test.has_right_answers:
        return _aucs(test, answers)
    responses = records.marked(answers, test).drop("response")
    if test.bank is None:
        return responses.group_by("person").agg(score=pl.col("correct").mean())
    people: pl.DataFrame = score(test.bank, responses, pass_mark=test.settings.pass_mark).people
    return people.select("person", "lower", "upper", "^verdict$", score="ability")


def _aucs(test: StoredTest, answers: pl.DataFrame) -> pl.DataFrame:
    """Not through `accuracy`, which may refuse a group: the progress page must always open."""
    wide = answers.pivot("person", index="item", values="response")
    truth = {item.name: bool(item.answer) for item in test.items}
    ratings = wide.drop("item").cast(pl.Float64)
    areas = Areas(ratings.to_numpy().T, wide["item"].replace_strict(truth).to_numpy())
    columns = {"score": areas.auc, "lower": areas.lower, "upper": areas.upper}
    return pl.DataFrame({"person": ratings.columns, **columns}, nan_to_null=True)

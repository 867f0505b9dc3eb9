"""Each sitting's score, for the administrator's pages."""

import polars as pl
from sqlalchemy import Connection

from facegauge.measure.score import Scores
from facegauge.numerics.delong import Aucs
from facegauge.server.results import records
from facegauge.server.store.catalogue import StoredTest
from facegauge.verbs.score import score


def scored(
    connection: Connection, test: StoredTest, sittings: pl.DataFrame
) -> tuple[pl.DataFrame, Scores | None]:
    """The sittings with `score,lower,upper,verdict`, which are null until one is finished.

    With a bank, also the whole analysis, in which each sitting's id stands for a person.
    """
    finished = sittings.filter(status=records.FINISHED)["sitting_id"].to_list()
    answers = records.answers_table(connection, finished)
    answers = answers.with_columns(person=pl.col("sitting_id").cast(pl.String)).drop("sitting_id")
    numbers = dict.fromkeys(("score", "lower", "upper"), pl.Float64())
    scores = pl.DataFrame(schema={"person": pl.String(), **numbers, "verdict": pl.String()})
    abilities = None
    if answers["response"].count():
        found, abilities = _scores(test, answers)
        scores = pl.concat([scores, found], how="diagonal")
    scores = scores.rename({"person": "sitting_id"}).cast({"sitting_id": pl.Int64})
    return sittings.join(scores, on="sitting_id", how="left", maintain_order="left"), abilities


def measure_of(test: StoredTest) -> str:
    """What `score` means for this test."""
    return "ability" if test.bank else "proportion correct" if test.has_right_answers else "AUC"


def _scores(test: StoredTest, answers: pl.DataFrame) -> tuple[pl.DataFrame, Scores | None]:
    if not test.has_right_answers:
        return _aucs(test, answers), None
    responses = records.marked(answers, test).drop("response")
    if test.bank is None:
        credit = pl.when(skipped=1).then(1 / test.n_choices).otherwise("correct")
        return responses.group_by("person").agg(score=credit.mean()), None
    result = score(test.bank, responses, pass_mark=test.settings.pass_mark)
    people = result.people.select("person", "lower", "upper", "^verdict$", score="ability")
    return people, result.analysis


def _aucs(test: StoredTest, answers: pl.DataFrame) -> pl.DataFrame:
    """Not through `accuracy`, which may refuse a group: the progress page must always open."""
    rating = pl.when(skipped=1).then((test.n_choices + 1) / 2).otherwise("response")
    rated = records.with_skips(answers).with_columns(response=rating)
    wide = rated.pivot("person", index="item", values="response")
    truth = {item.name: bool(item.answer) for item in test.items}
    ratings = wide.drop("item").cast(pl.Float64)
    areas = Aucs(ratings.to_numpy().T, wide["item"].replace_strict(truth).to_numpy())
    columns = {"score": areas.auc, "lower": areas.lower, "upper": areas.upper}
    return pl.DataFrame({"person": ratings.columns, **columns}, nan_to_null=True)

"""The scores and verdicts of a test's sittings, for its pages and for the sheets that it issues.

With a bank they come from `score` itself, on the table that `export` would write. With rules and no
bank, verdicts come from the marking that `accuracy` uses.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import polars as pl
from sqlalchemy import Connection

from facegauge.io.bank import bank_fingerprint
from facegauge.proficiency.mismatch import Mismatch
from facegauge.proficiency.score.analysis import Scores
from facegauge.proficiency.score.command import score
from facegauge.server.db import queries
from facegauge.server.db.catalogue import StoredTest
from facegauge.server.db.queries import FINISHED
from facegauge.server.db.schema import INTERRUPTED
from facegauge.server.results.answers import as_ratings, as_responses, attempt_notes, marked
from facegauge.stats.delong import Aucs

_FIGURES = pl.Schema(
    {
        "occasion": pl.Int64,
        "score": pl.Float64,
        "lower": pl.Float64,
        "upper": pl.Float64,
        "verdict": pl.String,
        "grade": pl.String,
        "reason": pl.String,
    }
)


def measure_of(test: StoredTest) -> str:
    """What `score` means for this test."""
    if test.bank:
        return "ability"
    return "proportion correct" if test.has_right_answers else "AUC"


def scored(
    connection: Connection, test: StoredTest, sittings: pl.DataFrame
) -> tuple[pl.DataFrame, Scores | None]:
    """The sittings with `score,lower,upper,verdict,note`, which are null until one is finished.

    Only a sitting that was not a real attempt has a `note`. With a bank, the figures are those of
    `Scores.shown`, with its `grade`, and with a `reason` where the grade does not tell all.
    A sitting's figures are the same whichever others are asked for. With a bank, the whole analysis
    is returned too. In it, each sitting's id stands for its occasion.
    """
    answers, order = _answers_that_bear_on(connection, test, sittings.filter(status=FINISHED))
    abilities, figures = _abilities(test, answers, order), pl.DataFrame(schema=_FIGURES)
    if abilities:
        figures = _as_shown(abilities)
    elif answers["response"].count() or (test.key_rules and answers.height):
        figures = _shares_right(test, answers) if test.has_right_answers else _aucs(test, answers)
        if test.key_rules:
            figures = figures.cast({"occasion": pl.Int64}).join(_results(test, answers), "occasion")
    figures = pl.concat(
        [pl.DataFrame(schema=_FIGURES), figures.cast({"occasion": pl.Int64})], how="diagonal"
    ).rename({"occasion": "sitting_id"})
    notes = attempt_notes(answers, test, "occasion").rename({"occasion": "sitting_id"})
    figures = figures.join(notes, on="sitting_id", how="left")
    return sittings.join(figures, on="sitting_id", how="left", maintain_order="left"), abilities


def _as_shown(abilities: Scores) -> pl.DataFrame:
    shown = abilities.shown.rename({"ability": "score"})
    figures = pl.col("^(occasion|score|lower|upper|verdict|grade)$")
    if "verdict" not in shown.columns:
        return shown.select(figures)
    is_unexplained = pl.col("lower").is_null() | (pl.col("verdict") != "pass")
    is_attempt = pl.Series(abilities.non_attempts == "")
    reason: pl.Expr = pl.when(is_unexplained & is_attempt).then("note")
    if "stage" in shown.columns:
        reason = reason.fill_null(pl.when(stage=2).then(pl.lit("from both stages")))
    return shown.select(figures, reason=reason)


def _results(test: StoredTest, answers: pl.DataFrame) -> pl.DataFrame:
    """Against the key. The `note` already says why a sitting was no real attempt."""
    marking = marked(answers, test, "occasion")
    return marking.people.select(
        occasion=pl.col("person").cast(pl.Int64),
        verdict="result",
        reason=pl.when(pl.Series(marking.is_attempt)).then("reason"),
    )


def mismatch_among(
    connection: Connection, test: StoredTest, sittings: pl.DataFrame
) -> Mismatch | None:
    """How the answers of these sittings alone contradict the test's bank, if they do."""
    if test.bank is None:
        return None
    abilities = _abilities(test, answers_of(connection, sittings.filter(status=FINISHED)))
    return abilities.mismatch if abilities else None


def scored_for_sorting(
    connection: Connection, test: StoredTest, everyone: pl.DataFrame
) -> pl.DataFrame:
    """All of a test's sittings, with `score` and `verdict`. This process remembers each one's."""
    finished = everyone.filter(status=FINISHED)
    scoring: list[object] = [str(connection.engine.url), test.id, test.key_rules]
    if test.bank:
        scoring += [bank_fingerprint(test.bank), test.bank.criteria, test.bank.rule_pairs]
    if test.criteria.stages > 1:
        # A second stage's verdict depends on the person's other sittings.
        scoring.append(finished["sitting_id", "person_id", "occasion"].hash_rows().sum())
    # This dictionary outlives the call, so what is added to it here is remembered.
    known = _known_scores(repr(scoring))
    new, _ = scored(connection, test, finished.filter(~pl.col("sitting_id").is_in(list(known))))
    known |= {row[0]: row for row in new["sitting_id", "score", "verdict"].rows()}
    rows = [known[sitting_id] for sitting_id in finished["sitting_id"]]
    figures = pl.DataFrame(rows, new["sitting_id", "score", "verdict"].schema, orient="row")
    return everyone.join(figures, "sitting_id", how="left", maintain_order="left")


@lru_cache(16)
def _known_scores(scoring: str) -> dict[int, tuple[Any, ...]]:
    """One dictionary for each way of scoring a test, which the caller fills."""
    return {}


def _answers_that_bear_on(
    connection: Connection, test: StoredTest, wanted: pl.DataFrame
) -> tuple[pl.DataFrame, Sequence[int]]:
    """The answers of the wanted sittings and of any that their scores depend on, and their order.

    A second stage is judged with its first. And `score` looks at everyone's answers to tell whether
    a blank was an item not given, or whether a table with no answer in it is a test at all.
    """

    def everyone() -> pl.DataFrame:
        return queries.sittings_table(connection, test.id, counted=False).filter(status=FINISHED)

    needed, is_staged = wanted, test.criteria.stages > 1
    if is_staged:
        needed = everyone().filter(pl.col("person_id").is_in(wanted["person_id"].implode()))
    answers = answers_of(connection, needed)
    if rest_on_everyone(answers):
        needed = everyone()
        answers = answers_of(connection, needed)
    return answers, in_order(connection, test, needed) if is_staged else ()


def rest_on_everyone(answers: pl.DataFrame) -> bool:
    """Whether `score` would need everyone's answers to read these."""
    is_empty = answers.height > 0 and not answers["response"].count()
    return INTERRUPTED in answers["outcome"] or is_empty


def in_order(connection: Connection, test: StoredTest, sittings: pl.DataFrame) -> list[int]:
    """The ids of these finished sittings, in the order in which their occasions were begun."""
    if sittings.height < 2:
        return sittings["sitting_id"].to_list()
    in_time = pl.col("occasion").cast(pl.Enum(queries.occasions_in_order(connection, test.id)))
    return sittings.sort(in_time)["sitting_id"].to_list()


def answers_of(connection: Connection, sittings: pl.DataFrame) -> pl.DataFrame:
    """Numbers stand for the people and occasions, so that no name can raise a reader's question."""
    return (
        queries.answers_table(connection, sittings["sitting_id"].to_list())
        .join(sittings["sitting_id", "person_id"], on="sitting_id", maintain_order="left")
        .rename({"sitting_id": "occasion", "person_id": "person"})
    )


def _abilities(test: StoredTest, answers: pl.DataFrame, order: Sequence[int] = ()) -> Scores | None:
    """None without a bank, or without any answer."""
    if test.bank is None or not answers["response"].count():
        return None
    table = as_responses(answers, test)
    return score(test.bank, table, order=order, list_errors=test.settings.list_errors).analysis


def _shares_right(test: StoredTest, answers: pl.DataFrame) -> pl.DataFrame:
    """A skip earns what a guess would."""
    credit = pl.when(skipped=1).then(1 / test.n_choices).otherwise("correct")
    return as_responses(answers, test).group_by("occasion").agg(score=credit.mean())


def _aucs(test: StoredTest, answers: pl.DataFrame) -> pl.DataFrame:
    """As `accuracy` gives them. That command may refuse a whole group, and a page must open."""
    assert test.scale
    rating = pl.when(skipped=1).then(test.scale.middle).otherwise("rating").cast(pl.Float64)
    ratings = as_ratings(answers, test).with_columns(rating=rating)
    wide = ratings.pivot("occasion", index=["item", "same"], values="rating")
    by_sitting = wide.drop("item", "same")
    areas = Aucs(by_sitting.to_numpy().T, wide["same"].to_numpy() == 1)
    columns = {"score": areas.auc, "lower": areas.lower, "upper": areas.upper}
    return pl.DataFrame({"occasion": by_sitting.columns, **columns}, nan_to_null=True)

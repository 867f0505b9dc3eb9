"""A person's standing on each scale, which is what `score` gives when it pools the occasions."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl
from sqlalchemy import Connection

from facegauge.errors import InputError
from facegauge.proficiency.bank_report import mismatch_in_words
from facegauge.proficiency.score.command import score
from facegauge.proficiency.score.report import POOLING
from facegauge.proficiency.score.sheets import headline_of
from facegauge.server.db import queries
from facegauge.server.db.catalogue import StoredTest
from facegauge.server.db.queries import FINISHED
from facegauge.server.results import scores
from facegauge.server.results.answers import as_responses

#: A test, and the person's finished sittings of it, with their dates.
_Taken = tuple[StoredTest, pl.DataFrame]


@dataclass(frozen=True)
class Standing:
    #: The test that was taken last. Its bank and criteria apply.
    test: StoredTest
    headline: str
    #: The person's row of `Scores.shown`.
    row: dict[str, Any]
    #: Their rows of `Scores.sittings`, earliest first, each with its `test` and `date`.
    sittings: list[dict[str, Any]]
    #: How the answers contradict the bank, or "".
    mismatch: str
    method: str = POOLING


def standings_of(
    connection: Connection, tests: Mapping[int, StoredTest], sittings: pl.DataFrame
) -> list[Standing]:
    """One for each set of tests that can be pooled, if they hold several finished sittings.

    `sittings` are one person's, from `queries.sittings_of`, and `tests` has their tests by id.
    """
    finished = queries.with_dates(sittings.filter(status=FINISHED))
    taken = [
        (test, theirs)
        for theirs in finished.partition_by("test_id")
        if (test := tests[theirs["test_id"][0]]).bank
    ]
    taken.sort(key=lambda t: (max(t[1]["finished_at"]), t[1]["sitting_id"][-1]), reverse=True)
    standings = []
    while taken:
        latest = taken[0][0]
        alike = [each for each in taken if _can_be_scored_by(each[0], latest)]
        taken = [each for each in taken if not _can_be_scored_by(each[0], latest)]
        if sum(theirs.height for _, theirs in alike) > 1:
            standings += _standing(connection, alike[::-1])
    return standings


def _can_be_scored_by(test: StoredTest, latest: StoredTest) -> bool:
    """Whether it was given in the same way, on the same scale, with items in that test's bank."""
    assert test.bank
    assert latest.bank
    return (
        test.bank.scale == latest.bank.scale
        and (test.kind.name, test.n_choices) == (latest.kind.name, latest.n_choices)
        and test.conditions.stated_conditions == latest.conditions.stated_conditions
        and {item.name for item in test.items} <= set(latest.bank.items)
    )


def _standing(connection: Connection, taken: list[_Taken]) -> list[Standing]:
    """From these tests, earliest first. Empty if they hold no answer, or `score` refuses them."""
    latest, theirs = taken[-1][0], pl.concat(sittings for _, sittings in taken)
    names = {test.id: test.name for test, _ in taken}
    described = theirs["sitting_id", "test_id", "occasion", "date"]
    about = {
        str(number): {"test": names[test_id], "occasion": occasion, "date": date}
        for number, test_id, occasion, date in described.iter_rows()
    }
    dated = _dated_answers(connection, theirs)
    by_test = dated.partition_by("test_id", as_dict=True, include_key=False)
    tables, order = [], []
    for test, sittings in taken:
        needed, answers = sittings, by_test.get((test.id,), dated.clear().drop("test_id"))
        if scores.rest_on_everyone(answers):
            everyone = queries.sittings_table(connection, test.id).filter(status=FINISHED)
            needed = queries.with_dates(everyone).with_columns(test_id=test.id)
            answers = _dated_answers(connection, needed).drop("test_id")
        tables.append(as_responses(answers, test))
        with_answers = set(answers["occasion"])
        order += [n for n in scores.in_order(connection, test, needed) if n in with_answers]
    table = pl.concat(tables, how="diagonal")
    try:
        pooled = score(latest.bank, table, pool_occasions=True, order=order).analysis
    except InputError:
        # Each test's own table still shows its sittings, and a person's page must open.
        return []
    assert pooled.sittings is not None
    is_theirs = pl.col("person") == str(theirs["person_id"][0])
    sittings_in_words = [
        row | about[row["occasion"]] for row in pooled.sittings.filter(is_theirs).to_dicts()
    ]
    mismatch = mismatch_in_words(pooled.mismatch) if pooled.mismatch else ""
    return [
        Standing(latest, headline_of(row, pooled), row, sittings_in_words, mismatch)
        for row in pooled.shown.filter(is_theirs).to_dicts()
    ]


def _dated_answers(connection: Connection, sittings: pl.DataFrame) -> pl.DataFrame:
    """The answers of these sittings, each with its sitting's `test_id` and `date`."""
    about = sittings.select("test_id", "date", occasion="sitting_id")
    return scores.answers_of(connection, sittings).join(about, "occasion", maintain_order="left")

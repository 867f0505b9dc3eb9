"""The report of `score`."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from facegauge.core.conclusions import NO_SKILL
from facegauge.errors import name_some
from facegauge.proficiency import charts
from facegauge.proficiency.bank_report import on_bank
from facegauge.proficiency.criteria import report as criteria
from facegauge.proficiency.criteria.marks import expected_score
from facegauge.proficiency.criteria.pooling import HALF_LIFE
from facegauge.proficiency.criteria.stages import MOST_MORE_ITEMS
from facegauge.proficiency.score import figures, notes
from facegauge.proficiency.score.analysis import Scores
from facegauge.proficiency.score.methods import methods
from facegauge.proficiency.score.opening import opening
from facegauge.report.attempts import non_attempt_cautions
from facegauge.report.lists import list_errors
from facegauge.report.omissions import omission_points, skip_counts_as
from facegauge.report.page import Findings, Page, Section
from facegauge.spelling import option
from facegauge.stats.arrays import Z95
from facegauge.words import count, number, percent

POOLING = (
    "A standing is the mean of a person's scores, each weighted by its precision and counting half "
    f"after {HALF_LIFE} years. Without dates, sittings are taken to be a year apart. Earlier "
    "scores are set aside if later ones are out of line with them. Someone who has only just "
    "changed is still judged partly on their past."
)
_TO_RETEST = {
    notes.ON_THE_PAST: "The latest sitting alone would not fail {}, who may have improved.",
    notes.OUT_OF_DATE: "There is no recent sitting for {}.",
}


def findings(scores: Scores) -> Findings:
    summary, people = scores.summary, scores.people
    unscored = people.filter(pl.col("ability").is_null())["person"]
    outcomes = scores.responses.outcomes
    points = list_errors(None if outcomes is None else outcomes[scores.rows])
    if len(unscored):
        points.append(f"Not scored, for want of answers to go on: {name_some(unscored)}.")
    if not summary["n_scored"]:
        return Findings("There are no answers to go on, so there are no scores.", points)
    if scores.verdicts:
        points = [
            *criteria_points(scores),
            *_without_skill(scores),
            *criteria.luck_points(scores.rules),
            *_second_stage(scores),
            *_chances(scores),
            *points,
        ]
    if scores.standings:
        points.append(POOLING)
    margin = Z95 * summary["median_se"]
    points.append(
        f"A typical score is within {number(margin)} of the truth 95% of the time, so two "
        f"people less than {number(margin * 2**0.5)} apart cannot be ranked with confidence."
    )
    if perfect := people.filter(note=notes.AT_CEILING).height:
        who = count(perfect, "person" if people["person"].is_unique().all() else "sitting")
        points.append(f"{who} got everything right; a harder test would say more.")
    points += omission_points(
        people, "Intervals and verdicts hold either way", skip_counts_as(scores.bank)
    )
    said = replace(opening(scores), points=points, cautions=list(_cautions(scores)))
    return on_bank(scores.bank, said, scores.mismatch)


def _cautions(scores: Scores) -> Iterator[str]:
    reasons, advice = scores.non_attempts, "No such sitting passes, and its score means nothing"
    if not scores.standings:
        reasons = np.where(np.isin(np.arange(len(reasons)), scores.rows), reasons, "")
    yield from non_attempt_cautions(scores.responses, reasons, advice)
    if scores.options.method in ("eap", "map"):
        yield (
            f"{scores.options.method.upper()} pulls each score towards the calibration group's "
            "mean, which understates strong people and flatters weak ones. Percentiles and "
            "verdicts use WLE."
        )
    if scores.standings is None or scores.sittings is None:
        return
    for note, caution in _TO_RETEST.items():
        if len(names := _noted(scores, note)):
            yield caution.format(name_some(names))
    history = scores.standings.history
    if history.undated:
        yield (
            f"The sittings of {name_some(history.undated)} are in the order of their occasions, as "
            "a date is missing or can be read in two ways. Write dates as in 2027-03-14."
        )
    if history.reordered:
        yield (
            f"The dates of {name_some(history.reordered)} run against the order of the occasions. "
            "The dates were followed."
        )
    if len(repeating := scores.sittings.filter(pl.col("repeated_items") > 0)["person"]):
        yield (
            f"Items were met again by {name_some(repeating.unique(maintain_order=True))}. The same "
            "answers do not count twice, but anyone who has learnt the key scores too high."
        )
    if not history.n_later.any():
        yield (
            "Nobody has more than one sitting, so nothing was pooled. If a column tells the "
            f"sittings apart, name it with {option('occasion_column')}."
        )


def criteria_points(scores: Scores) -> Iterator[str]:
    """What the rules and the mark are, and what a verdict promises."""
    options, bank = scores.options, scores.bank
    if options.rules:
        rules = criteria.in_words(replace(options, pass_mark=None), scores.rule_pairs)
        text = f"Breaking a rule is a fail, whatever the ability: {rules}."
        if any(options.rules.values()):
            text += " On more pairs or fewer, a limit is in proportion."
        yield text
    if options.pass_mark is None:
        return
    mark = criteria.mark_in_words(options)
    if options.pass_auc is None and options.pass_correct is None:
        score = expected_score(bank, np.array([options.pass_mark]), auc=True)[0]
        in_lab_terms = f"an AUC of {number(score)}" if bank.pairs else f"{percent(score)} right"
        mark += f", or about {in_lab_terms}"
    yield (
        f"The pass mark is {mark} on the whole bank. The interval allows for the test's error, the "
        f"bank's, and a day-to-day SD of {number(scores.occasion_sd)}."
    )


def _without_skill(scores: Scores) -> Iterator[str]:
    for note in (NO_SKILL, notes.LIKE_GUESSING):
        if len(names := _noted(scores, note)):
            yield f"Not passed, because {note}: {name_some(names)}."


def _noted(scores: Scores, note: str) -> pl.Series:
    """The people whose note says this."""
    has_note = pl.col("note").str.contains(note, literal=True)
    return scores.people.filter(has_note)["person"].unique(maintain_order=True)


def _chances(scores: Scores) -> Iterator[str]:
    """How the chances differ from the grades, which rest on each person's own answers alone."""
    if scores.options.pass_mark is None:
        return
    yield (
        "A grade and a verdict rest on the person's own answers alone. The numbers of wrong passes "
        "and fails, like chance_above in people.csv, also draw on how everyone here did: where "
        "nearly all are on one side of the mark, a score just on the other is mostly luck."
    )


def _second_stage(scores: Scores) -> Iterator[str]:
    """What a second stage could do for those who are undecided and have not had one."""
    people = scores.people
    if "more_items" not in people.columns:
        return
    if scores.options.stages > 1:
        people = people.filter(~pl.col("person").is_in(pl.col("person").filter(stage=2).implode()))
    more = people.filter(pl.col("chance_wrong").is_not_null(), verdict="undecided")["more_items"]
    if more.is_empty():
        return
    text = (
        f"Of {more.len():,} undecided, {more.null_count():,} seem too near the mark to be "
        f"settled by the items that the bank has left for them, up to {MOST_MORE_ITEMS}."
    )
    if more.count():
        text += (
            " For the rest, a second stage of typically "
            f"{np.median(more.drop_nulls().to_numpy()):.0f} new items is likely to."
        )
    if scores.options.stages == 1:
        text += (
            f" A second try raises the risk of a wrong verdict, unless {option('stages', 2)} is "
            "set before the first."
        )
    yield text


def sections(scores: Scores) -> list[Section]:
    table = figures.to_act_on(scores)
    if not scores.summary["n_scored"]:
        return [Section("People", [table])]
    parts = [Section("People", [figures.intervals(scores), table])]
    if scores.options.pass_mark is not None:
        parts.append(Section("The decision rule", [figures.decision_rules(scores)]))
    if scores.rules is not None:
        parts.append(criteria.rules_section(scores.rules))
    ability = scores.people["ability"].to_numpy()
    of_items = (
        charts.item_curves(ability, scores.parameters),
        charts.precision(ability, scores.parameters),
    )
    return [*parts, Section("Scores", figures.details(scores)), Section("The test", of_items)]


PAGE = Page("Ability scores", findings, sections, methods)

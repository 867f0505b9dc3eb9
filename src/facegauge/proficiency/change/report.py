"""The findings of `change`: the figures behind its opening, and its cautions."""

import math
from collections.abc import Iterator

import polars as pl

from facegauge.core.attempts import non_attempts
from facegauge.core.omissions import count_omissions
from facegauge.errors import name_some
from facegauge.proficiency.bank_report import on_bank
from facegauge.proficiency.change import opening
from facegauge.proficiency.change.analysis import Change
from facegauge.proficiency.change.groups import Effect, mean_change
from facegauge.proficiency.change.methods import methods
from facegauge.proficiency.change.opening import who
from facegauge.proficiency.change.retests import UNDECIDED
from facegauge.proficiency.change.sections import sections
from facegauge.proficiency.change.variance import ASSUMED, ESTIMATED, GIVEN, RAISED
from facegauge.proficiency.plain_scale import PlainScale
from facegauge.proficiency.sittings import regrouped
from facegauge.report.attempts import non_attempt_cautions
from facegauge.report.omissions import omission_points, skip_counts_as
from facegauge.report.page import Findings, Page
from facegauge.spelling import option
from facegauge.stats.statistics import TTest
from facegauge.words import count, number, percent, span

# These are judgments.
#: With fewer verdicts than this, the false-alarm rate of one is all there is to say.
_MANY = 5
#: It is worth saying if this share of people reach a form's limit.
_NOTABLE_SHARE = 0.1


def findings(analysis: Change) -> Findings:
    points = [
        " ".join([_result(analysis), *_swayed(analysis)]),
        *_form_points(analysis),
        *_group_points(analysis),
        *_people_points(analysis),
        _day_to_day(analysis),
        *_absent(analysis),
        PlainScale(analysis.bank).explanation,
    ]
    responses = analysis.study.responses
    omitted = count_omissions(responses.omitted, len(responses.people))
    points += omission_points(
        responses.row_labels().with_columns(**omitted),
        "Verdicts hold either way",
        skip_counts_as(analysis.bank),
    )
    cautions = non_attempt_cautions(
        responses, non_attempts(responses), "Such sittings are left out"
    )
    cautions += [*_design_cautions(analysis), *_data_cautions(analysis)]
    headline, next_step = opening.answer(analysis)
    said = Findings(headline, points, cautions, next_step=next_step)
    return on_bank(analysis.bank, said, analysis.mismatch)


def _amount(test: TTest) -> str:
    text = number(test.estimate, signed=True)
    return text if math.isnan(test.se) else f"{text} (95% interval {span(test.lower, test.upper)})"


def _result(analysis: Change) -> str:
    """The headline's result, on the scale of ability."""
    main, when = analysis.main, f"From {analysis.study.before!r} to {analysis.study.after!r}"
    if len(main.retests) == 1:
        return f"{when}, {_one_person(analysis)}."
    if effect := opening.controlled_effect(analysis):
        verdict = effect.verdict
        outcome = {"improved": "did better than", "declined": "did worse than"}
        return (
            f"{when}, {who(main)} {outcome.get(verdict, 'cannot be told apart from')} the control "
            f"group. The difference in change is {_amount(effect.leading)}{_qualification(effect)}."
        )
    if main.verdict != UNDECIDED:
        return f"{when}, {who(main)} {main.verdict}: the mean change is {_amount(main.change)}."
    text = f"{when}, {who(main)} showed no clear change: the mean is {_amount(main.change)}"
    expected, skipped = number(main.regression.if_picked, signed=True), main.retests.readings[-1]
    if opening.turns_on_blanks(main):
        return f"{text}, but {_amount(mean_change(skipped))} if the blanks were skipped."
    if main.regression.picked:
        return f"{text}, and regression to the mean alone would give {expected}."
    if main.change.p < 0.05:
        return (
            f"{text}. This file cannot tell that from regression to the mean, which would give "
            f"{expected} if these people were picked for their first scores."
        )
    return f"{text}."


def _swayed(analysis: Change) -> Iterator[str]:
    """The mean without those at a form's limit, if their rough scores move it much."""
    for cohort, n_people, without in opening.swayed(analysis):
        whose = "the controls'" if cohort is analysis.control else "the"
        yield (
            f"Without {count(n_people, 'person')} at the top or bottom of what a form can measure, "
            f"{whose} mean change is {number(without, signed=True)}."
        )


def _qualification(effect: Effect) -> str:
    """The end of the result: which comparison it gives, and the other if the two disagree."""
    disputed = effect.verdict == UNDECIDED and effect.leading.p < 0.05
    if effect.picked:
        overall = f", but {_amount(effect.difference)} overall" if disputed else ""
        return f" among people with equal first scores{overall}"
    if disputed:
        return f", but among people with equal first scores it is {_amount(effect.adjusted)}"
    return ""


def _one_person(analysis: Change) -> str:
    row = analysis.judged.row(int(analysis.main.members[0]), named=True)
    outcome = "showed no clear change" if row["verdict"] == UNDECIDED else row["verdict"]
    limit = row["smallest_detectable"]
    needed = "the forms cannot show more" if limit is None else f"a verdict needs {number(limit)}"
    moved = number(row["change"], signed=True)
    net = " net of the forms" if row["form_effect"] else ""
    return f"{row['person']!r} {outcome}: the score moved by {moved}{net}, and {needed}"


def _form_points(analysis: Change) -> Iterator[str]:
    forms, main = analysis.retests.forms, analysis.main.retests
    if not forms.are_unlike.any():
        return
    yield (
        f"For {count(int(forms.are_unlike.sum()), 'person')}, the two occasions' items differed in "
        f"difficulty. Scores moved by {number((main.after - main.before).mean(), signed=True)}, of "
        f"which the forms alone would give {number(main.forms.effect.mean(), signed=True)}. "
        "Changes are net of that, with wider intervals. Equal forms can detect a smaller gain."
    )


def _group_points(analysis: Change) -> Iterator[str]:
    main = analysis.main
    if analysis.control is not None:
        yield (
            f"Taken alone, {who(main)} changed by {_amount(main.change)}, and "
            f"{who(analysis.control)} by {_amount(analysis.control.change)}."
        )
    elif len(analysis.cohorts) > 1:
        yield (
            f"The groups {name_some(cohort.name for cohort in analysis.cohorts)} are taken "
            f"together. If one had no training, name it with {option('control')}."
        )
    if len(main.retests) > 1 and round(main.retests.style_effect, 2):
        yield (
            "Changes in leaning and boldness moved the mean score by "
            f"{number(main.retests.style_effect, signed=True)}. A group's change is net of that."
        )
    if main.regression.picked:
        detected = "seem to have been" if analysis.options.picked is None else "were"
        yield (
            f"These people {detected} picked for their first scores. Such scores are partly luck, "
            f"so a change of {number(main.regression.if_picked, signed=True)} was to be expected "
            f"anyway. Every verdict allows for that ({option('picked', False)} does not)."
        )


def _people_points(analysis: Change) -> Iterator[str]:
    """How many got each verdict, and how large a change one takes. A lone person needs no count."""
    summary, judged = analysis.summary, analysis.judged
    if judged.height == 1:
        return
    text = (
        f"Of {count(judged.height, 'person')}, {summary['n_improved']:,} improved, "
        f"{summary['n_declined']:,} declined and {summary['n_undecided']:,} are undecided."
    )
    if judged.height >= _MANY:
        alarms = summary["expected_false_alarms"]
        text += (
            f" Expect up to {number(alarms, 1 if alarms < 3 else 0)} false alarms among so many."
        )
        if summary["n_undecided"] < judged.height:
            firm = judged.filter(pl.col("adjusted_p") < analysis.false_alarm_rate).height
            standing = count(firm, "verdict stands", "verdicts stand") if firm else "none stands"
            text += f" Allowing for that, {standing}."
    yield text
    if summary["smallest_detectable"] is not None:
        yield (
            f"A typical person's score must move by {number(summary['smallest_detectable'])} "
            "for a verdict. Undecided does not mean unchanged: small gains show only in "
            "groups."
        )


def _day_to_day(analysis: Change) -> str:
    days = analysis.occasion_variance
    sources = {
        GIVEN: "as you gave it",
        ASSUMED: f"assumed from the triad paper. A control group, or {option('untrained', True)}, "
        "would measure it",
        RAISED: "more than the triad paper's, because changes spread widely in both directions. "
        f"If that spread is real change, set {option('occasion_sd')}",
        ESTIMATED: f"estimated from {count(days.n_people, 'untrained person', 'untrained people')} "
        "and the triad paper's figure",
    }
    basis = sources[days.source]
    return f"Verdicts allow for day-to-day variation with an SD of {number(days.sd)}, {basis}."


def _absent(analysis: Change) -> Iterator[str]:
    absent = analysis.people.filter(pl.col("change").is_null())["person"]
    if len(absent):
        yield (
            f"No change is given for {count(len(absent), 'person')} not seen on both occasions: "
            f"{name_some(absent, 3)}."
        )


def _design_cautions(analysis: Change) -> Iterator[str]:
    main, study = analysis.main, analysis.study
    if study.control is not None and study.control not in study.members:
        yield f"Nobody in the control group {study.control!r} came on both occasions."
    if opening.controlled_effect(analysis):
        return
    if main.verdict == UNDECIDED and main.change.p < 0.05 and main.regression.if_picked:
        yield (
            "To tell training from that drift, add the first scores of everyone who was "
            "tested, a control group picked in the same way, or a second test before training. "
            f"If scores played no part in who was retested, give {option('picked', False)}."
        )


def _data_cautions(analysis: Change) -> Iterator[str]:
    judged = analysis.judged
    if twice := analysis.summary["n_met_items_twice"]:
        yield (
            f"{twice:,} of {count(judged.height, 'person')} met some of the same items twice. "
            "Remembering an item can pass for skill. Equal forms share none."
        )
    unbounded = judged.filter(pl.col("lower").is_null() | pl.col("upper").is_null()).height
    if unbounded > _NOTABLE_SHARE * judged.height:
        yield (
            f"{percent(unbounded / judged.height)} of people reached the top or the bottom of what "
            "a form can measure, so their change may be misjudged. Use forms aimed at their level."
        )
    if moved := regrouped(analysis.study.responses):
        yield (
            f"The group of {name_some(moved, 3)} differs between occasions. "
            f"The label on {analysis.study.after!r} is used."
        )


PAGE = Page("Change over time", findings, sections, methods)

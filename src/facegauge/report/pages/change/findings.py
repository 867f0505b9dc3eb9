"""What changed, in plain words: the group first, then its people."""

import math
from collections.abc import Iterator

import polars as pl

from facegauge.errors import name_some
from facegauge.measure.change.analysis import Change
from facegauge.measure.change.day_to_day import ASSUMED, ESTIMATED, GIVEN, RAISED
from facegauge.measure.change.groups import Cohort, Effect
from facegauge.measure.change.pairs import UNDECIDED
from facegauge.measure.occasions import regrouped
from facegauge.numerics.statistics import TTest
from facegauge.report.page import Findings, Tile
from facegauge.spelling import option
from facegauge.words import count, number, percent, span

# With fewer verdicts than this, one's own false-alarm rate is all there is to say.
_MANY = 5
_NOTABLE_SHARE, _NOTABLE_LOGITS = 0.1, 0.1


def findings(found: Change) -> Findings:
    points = [*_group_points(found), *_people_points(found), _day_to_day(found), *_absent(found)]
    cautions = [*found.bank.cautions, *_design_cautions(found), *_data_cautions(found)]
    return Findings(" ".join([_headline(found), *_swayed(found)]), points, cautions, _tiles(found))


def _amount(test: TTest) -> str:
    text = f"{number(test.estimate, signed=True)} logit"
    return text if math.isnan(test.se) else f"{text} (95% interval {span(test.lower, test.upper)})"


def _who(cohort: Cohort) -> str:
    people = count(len(cohort.pairs), "person")
    return f"the {people}" if cohort.name.startswith("(") else f"group {cohort.name!r} ({people})"


def _headline(found: Change) -> str:
    main, when = found.main, f"From {found.study.before!r} to {found.study.after!r}"
    if len(main.pairs) == 1:
        return f"{when}, {_one_person(found)}."
    if found.effect is not None and not math.isnan(found.effect.difference.se):
        verdict = found.effect.verdict
        outcome = {"improved": "did better than", "declined": "did worse than"}
        return (
            f"{when}, {_who(main)} {outcome.get(verdict, 'cannot be told apart from')} the control "
            f"group. The difference in change is {_amount(found.effect.leading)}"
            f"{_qualification(found.effect)}."
        )
    if main.verdict != UNDECIDED:
        return f"{when}, {_who(main)} {main.verdict}: the mean change is {_amount(main.change)}."
    text = f"{when}, {_who(main)} showed no clear change: the mean is {_amount(main.change)}"
    if main.regression.picked:
        expected = number(main.regression.if_picked, signed=True)
        text += f", and regression to the mean alone would give {expected}"
    return f"{text}."


def _swayed(found: Change) -> Iterator[str]:
    """A perfect score, or one near chance, is so rough that a few can move a small group's mean."""
    retested = found.people.filter(found.study.retested)
    at_limit = (retested["lower"].is_null() | retested["upper"].is_null()).to_numpy()
    for cohort in filter(None, (found.main, found.control)):
        rough = at_limit[cohort.members]
        if rough.any() and not rough.all():
            without = float(cohort.pairs.change[~rough].mean())
            if abs(without - cohort.change.estimate) > max(_NOTABLE_LOGITS, cohort.change.se / 2):
                whose = "the controls'" if cohort is found.control else "the"
                yield (
                    f"Without {count(int(rough.sum()), 'person')} at the top or bottom of what a "
                    f"form can measure, {whose} mean change is {number(without, signed=True)}."
                )


def _qualification(effect: Effect) -> str:
    disputed = effect.verdict == UNDECIDED and effect.leading.p < 0.05
    if effect.picked:
        overall = f", but {_amount(effect.difference)} overall" if disputed else ""
        return f" among people with equal first scores{overall}"
    if disputed:
        return f", but among people with equal first scores it is {_amount(effect.adjusted)}"
    return ""


def _one_person(found: Change) -> str:
    row = found.people.filter(found.study.retested).row(int(found.main.members[0]), named=True)
    outcome = "showed no clear change" if row["verdict"] == UNDECIDED else row["verdict"]
    limit = row["smallest_detectable"]
    needed = "the forms cannot show more" if limit is None else f"a verdict needs {number(limit)}"
    moved = number(row["change"], signed=True)
    return f"{row['person']!r} {outcome}: the score moved by {moved} logit, and {needed}"


def _group_points(found: Change) -> Iterator[str]:
    main = found.main
    if found.control is not None:
        yield (
            f"Taken alone, {_who(main)} changed by {_amount(main.change)}, and "
            f"{_who(found.control)} by {_amount(found.control.change)}."
        )
    elif len(found.cohorts) > 1:
        yield (
            f"The groups {name_some(cohort.name for cohort in found.cohorts)} are taken together. "
            f"If one had no training, name it with {option('control')}."
        )
    if main.regression.picked:
        detected = "seem to have been" if found.options.picked is None else "were"
        yield (
            f"These people {detected} picked for their first scores. Such scores are partly luck, "
            f"so a change of {number(main.regression.if_picked, signed=True)} was to be expected "
            f"anyway. Every verdict allows for that ({option('picked', False)} does not)."
        )


def _people_points(found: Change) -> Iterator[str]:
    summary, judged = found.summary, found.people.drop_nulls("change")
    if judged.height == 1:
        return
    text = (
        f"Of {count(judged.height, 'person')}, {summary['n_improved']:,} improved, "
        f"{summary['n_declined']:,} declined and {summary['n_undecided']:,} are undecided."
    )
    if judged.height >= _MANY:
        alarms = summary["expected_false_alarms"]
        text += f" Expect up to {number(alarms, int(alarms < 3))} false alarms among so many."
        if summary["n_undecided"] < judged.height:
            firm = judged.filter(pl.col("adjusted_p") < found.false_alarm_rate).height
            standing = count(firm, "verdict stands", "verdicts stand") if firm else "none stands"
            text += f" Allowing for that, {standing}."
    yield text
    if summary["smallest_detectable"] is not None:
        yield (
            f"A typical person's score must move by {number(summary['smallest_detectable'])} "
            "logits for a verdict. Undecided does not mean unchanged: small gains show only in "
            "groups."
        )


def _day_to_day(found: Change) -> str:
    days = found.day_to_day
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


def _absent(found: Change) -> Iterator[str]:
    absent = found.people.filter(pl.col("change").is_null())["person"]
    if len(absent):
        yield (
            f"No change is given for {count(len(absent), 'person')} not seen on both occasions: "
            f"{name_some(absent, 3)}."
        )


def _design_cautions(found: Change) -> Iterator[str]:
    main, study = found.main, found.study
    if study.control is not None and study.control not in study.members:
        yield f"Nobody in the control group {study.control!r} came on both occasions."
    if found.effect is not None and not math.isnan(found.effect.difference.se):
        return
    trained = not found.options.untrained and main.name != study.control
    if main.verdict != UNDECIDED and trained:
        yield (
            "Without enough controls to compare, training cannot be told from practice or from "
            "anything else that differed between the occasions."
        )
    regression = main.regression
    undecided = found.options.picked is None and not regression.picked
    if undecided and regression.if_picked * main.change.estimate > 0:
        yield (
            f"The first scores were unusually {'low' if regression.if_picked > 0 else 'high'}. If "
            "that is why these people were retested, regression to the mean alone would give a "
            f"change of {number(regression.if_picked, signed=True)}: run again with "
            f"{option('picked', True)}."
        )


def _data_cautions(found: Change) -> Iterator[str]:
    judged = found.people.drop_nulls("change")
    if twice := found.summary["n_met_items_twice"]:
        yield (
            f"{twice:,} of {count(judged.height, 'person')} met some of the same items twice. "
            "Remembering an item can pass for skill. The forms command makes tests that share none."
        )
    unbounded = judged.filter(pl.col("lower").is_null() | pl.col("upper").is_null()).height
    if unbounded > _NOTABLE_SHARE * judged.height:
        yield (
            f"{percent(unbounded / judged.height)} of people reached the top or the bottom of what "
            "a form can measure, so their change may be misjudged. Use forms aimed at their level."
        )
    if moved := regrouped(found.study.responses):
        yield (
            f"The group of {name_some(moved, 3)} differs between occasions. "
            f"The label on {found.study.after!r} is used."
        )


def _tiles(found: Change) -> list[Tile]:
    summary, change = found.summary, found.main.change
    tests = {"Mean change" if len(found.main.pairs) > 1 else "Change": change}
    if found.effect is not None:
        tests["Beyond the control group"] = found.effect.leading
    tiles = [
        Tile(
            label,
            number(test.estimate, signed=True),
            "logits" if math.isnan(test.se) else span(test.lower, test.upper),
        )
        for label, test in tests.items()
    ]
    if summary["n_people"] > 1:
        note = f"of {summary['n_people']:,}; {summary['n_declined']:,} declined"
        tiles.append(Tile("People who improved", f"{summary['n_improved']:,}", note))
    smallest = number(summary["smallest_detectable"])
    return [*tiles, Tile("Smallest detectable change", smallest, "logits, for one person")]

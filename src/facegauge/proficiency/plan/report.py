"""The report of `plan`."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import polars as pl

from facegauge.proficiency.bank_report import on_bank
from facegauge.proficiency.criteria.report import in_words
from facegauge.proficiency.plain_scale import PlainScale
from facegauge.proficiency.plan import charts, opening
from facegauge.proficiency.plan.analysis import Plan
from facegauge.proficiency.plan.methods import methods
from facegauge.proficiency.plan.opening import chance_in_words, people_in_words
from facegauge.proficiency.plan.options import MOST_PLANNED_ITEMS
from facegauge.report.page import Chart, Findings, Page, Section, Table
from facegauge.words import count, number, percent

# New items are suggested where they would cut the length to less than this share.
_LARGEST_SHARE_TO_SUGGEST = 0.9


def findings(plan: Plan) -> Findings:
    headline, next_step = opening.answer(plan)
    points = [
        *_pass_mark(plan),
        *_rules(plan),
        _group(plan),
        *_group_of_known_size(plan),
        _person(plan),
        *_adaptive(plan),
        *_terms(plan),
        PlainScale(plan.bank).explanation,
    ]
    return on_bank(plan.bank, Findings(headline, points, [*_cautions(plan)], next_step=next_step))


def _change(plan: Plan) -> str:
    gain = plan.options.gain
    return f"{'gain' if gain > 0 else 'decline'} of {number(abs(gain))}"


def _items(n: int) -> str:
    return count(n, "item")


def _forms(plan: Plan, n: int | None) -> str:
    """What a retest takes, where None is more than can be had."""
    if n is not None:
        return f"forms of {_items(n)}"
    return f"forms of over {MOST_PLANNED_ITEMS:,} items" if plan.typical else "a larger bank"


def _group(plan: Plan) -> str:
    summary = plan.summary
    return (
        f"To show a group's mean {_change(plan)} on forms of {_items(plan.length)}, test "
        f"{people_in_words(summary['people_per_group'])} and as many controls. With no control "
        f"group, {people_in_words(summary['people_alone'])} would do, but practice could then pass "
        "for training."
    )


def _pass_mark(plan: Plan) -> Iterator[str]:
    summary, options = plan.summary, plan.options
    if options.pass_mark is None:
        return
    people = f"{percent(options.power)} of the people who are {number(plan.margin)}"
    mark = f"pass mark of {number(options.pass_mark)}"
    each = " in each of two stages" if options.stages > 1 else ""
    needed, least_margin = summary["items_for_pass_mark"], plan.least_margin(options.stages)
    if plan.margin < least_margin:
        sittings = "two sittings" if options.stages > 1 else "single sitting"
        yield (
            f"No {sittings} can give a verdict to {people} from the pass mark, because people "
            f"vary from day to day. That needs a margin of over {number(least_margin)}."
        )
    elif needed is not None:
        length = f"{_items(needed)}{each}"
        yield f"A {mark} needs {length} to give a verdict to {people} above or below it."
    elif summary["bank_short_by"]:
        yield (
            f"This bank is too small to give a verdict to {people} above or below a {mark}. "
            f"It is short by about {_items(summary['bank_short_by'])} like those it has."
        )
    else:
        remedy = "Widen the margin, or ease the rules." if plan.rules else "Widen the margin."
        yield f"No practical length gives the right verdict to {people} from a {mark}. {remedy}"
    text = (
        f"With the best {_items(plan.length)} for that mark{each}, at least "
        f"{percent(summary['pass_mark_power'])} of those people get the right verdict, and "
        f"{percent(summary['share_undecided'])} of all takers are undecided."
    )
    if options.stages > 1:
        text += f" The second stage is taken by {percent(summary['share_second_stage'])}."
    ideal = summary["ideal_items_for_pass_mark"]
    if ideal is not None and ideal < _LARGEST_SHARE_TO_SUGGEST * (needed or MOST_PLANNED_ITEMS):
        text += f" If every item were written for that mark, {ideal:,} would be enough."
    yield text


def _rules(plan: Plan) -> Iterator[str]:
    if plan.rules is None:
        return
    rules = in_words(replace(plan.options, pass_mark=None), plan.rules.made_for)
    who = "an average person"
    if plan.options.pass_mark is not None:
        who = f"someone {number(plan.margin)} above the mark"
    yield (
        f"The plan allows for the rules: {rules}. On {_items(plan.length)}, {who} would break one "
        f"{percent(plan.summary['chance_breaks_rule'])} of the time."
    )


def _group_of_known_size(plan: Plan) -> Iterator[str]:
    summary = plan.summary
    if plan.options.people is not None:
        yield (
            f"With {people_in_words(plan.options.people)} and as many controls, the chance of "
            f"showing it is {chance_in_words(summary['power_with_control'])}; "
            f"{percent(plan.options.power)} takes {_forms(plan, summary['items_with_control'])}. "
            f"With no controls it is {chance_in_words(summary['power_alone'])}, and takes "
            f"{_forms(plan, summary['items_alone'])}."
        )


def _person(plan: Plan) -> str:
    summary, power = plan.summary, percent(plan.options.power)
    needed = f"Reaching {power} takes {_forms(plan, summary['items_for_person'])}."
    if abs(plan.options.gain) < 2**0.5 * plan.least_margin(1):
        needed = f"No length reaches {power}, because people vary too much from day to day."
    if summary["person_gain"] is not None:
        size = number(summary["person_gain"])
        needed += f" On {_items(plan.length)}, a change of {size} is detected that often."
    return (
        f"One person's {_change(plan)} would be detected {percent(summary['person_power'])} of the "
        f"time. {needed}"
    )


def _adaptive(plan: Plan) -> Iterator[str]:
    lengths = plan.summary.get("adaptive_items")
    if lengths is not None:
        yield (
            f"In simulation, an adaptive test matches the precision of {plan.length:,} random "
            f"items with about {lengths['average']:.0f} for average people and "
            f"{lengths['expert']:.0f} for experts."
        )
    if settling := plan.summary.get("adaptive_items_for_pass_mark"):
        yield (
            f"An adaptive test of at most {_items(plan.length)}, which stops once the pass mark is "
            f"settled, averages {settling:.0f}."
        )


def _terms(plan: Plan) -> Iterator[str]:
    mean, gain = plan.mean, plan.options.gain
    start, end = (plan.usable.probability(at).mean() for at in (mean, mean + gain))
    yield (
        f"A {_change(plan)} takes an average person from {percent(start)} to {percent(end)} right. "
        f"The plan is for {percent(plan.options.power)} power, forms given in both orders, and "
        f"day-to-day variation with an SD of {number(plan.occasion_sd)}."
    )


def _cautions(plan: Plan) -> Iterator[str]:
    usable = len(plan.usable)
    if plan.typical:
        yield (
            "No bank was given, so these figures are for items and people spread like the triad "
            "paper's. Plan again once your own items are calibrated."
        )
    elif plan.length > plan.longest(2):
        yield (
            f"The bank has {count(usable, 'usable item')}. A retest or a second stage needs two "
            f"forms, so figures for those suppose that you add more items like these."
        )
    if backwards := len(plan.bank.items) - usable:
        yield f"Left out for having a negative slope: {count(backwards, 'item')}."


def sections(plan: Plan) -> list[Section]:
    group = Chart(
        "group-power",
        "How many people it takes to show a group's change",
        f"On forms of {plan.length:,} items. The dotted line is the chance that was planned for.",
        partial(charts.draw_group, plan),
        height=2.6,
    )
    lengths = opening.lengths_table(plan)
    if plan.options.pass_mark is None:
        parts = [Section("In brief", [group, lengths]), _change_section(plan, [])]
    else:
        verdicts = Chart(
            "verdicts",
            f"Verdicts on {opening.length_shown(plan):,} items aimed at the mark",
            "By a person's usual score on all of the bank's items. The upright line is the mark, "
            "near which no test can decide.",
            partial(charts.draw_verdicts, plan, opening.length_shown(plan)),
            height=2.6,
        )
        first = Section("In brief", [verdicts, lengths])
        parts = [first, _pass_mark_section(plan), _change_section(plan, [group])]
    if plan.adaptive is not None:
        note = (
            "Simulated people take the adaptive test until it is as precise as the fixed one, or "
            "as long. Give its SE as the server's target. The actual error is a root mean square."
        )
        table = Table(
            "Length saved",
            plan.adaptive.rename({"adaptive_rmse": "actual_error"}),
            note,
            decimals=2,
        )
        parts.append(Section("An adaptive test", [table]))
    return parts


def _change_section(plan: Plan, leading: list[Chart]) -> Section:
    columns = pl.exclude("pass_mark_power", "^share_.*$")
    return Section(
        "Showing a change",
        [
            *leading,
            Chart(
                "person-power",
                "One person's change",
                "The chance of a verdict. Longer forms cannot remove day-to-day variation.",
                partial(charts.draw_person, plan),
                height=2.8,
            ),
            Table(
                "What each length gives",
                plan.lengths.select(columns),
                "SE and the smallest detectable change are an average person's. "
                "People alone is the number needed with no control group. A retest needs two forms "
                "in the bank.",
                decimals=2,
            ),
        ],
    )


def _pass_mark_section(plan: Plan) -> Section:
    columns = ("n_items", "pass_mark_power", "^(share_.*|chance_breaks_rule)$", "forms_in_bank")
    return Section(
        "Deciding at the pass mark",
        [
            Table(
                "What each length gives",
                plan.lengths.select(columns),
                f"Power is the chance of the right verdict {plan.margin:g} from the "
                "mark. It may rise unevenly with length.",
                decimals=2,
            ),
        ],
    )


PAGE = Page("Plan for a test", findings, sections, methods)

"""The figures and tables of the `plan` report."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from facegauge.measure.plan.analysis import Plan
from facegauge.report.page import Chart, Section, Table
from facegauge.report.palette import BLUE, GREEN, GREY, ORANGE, VERMILION

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def sections(plan: Plan) -> list[Section]:
    parts = [_change(plan)]
    if plan.options.pass_mark is not None:
        parts.insert(0, _pass_mark(plan))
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


def _change(plan: Plan) -> Section:
    columns = pl.exclude("pass_mark_power", "share_undecided")
    return Section(
        "Showing a change",
        [
            Chart(
                "group-power",
                "A group's mean change",
                f"The chance of showing it on forms of {plan.length:,} items.",
                partial(_draw_group, plan),
                half=True,
            ),
            Chart(
                "person-power",
                "One person's change",
                "The chance of a verdict. Longer forms cannot remove day-to-day variation.",
                partial(_draw_person, plan),
                half=True,
            ),
            Table(
                "What each length gives",
                plan.lengths.select(columns),
                "SE and the smallest detectable change are an average person's, in logits. "
                "People alone is the number needed with no control group.",
                decimals=2,
            ),
        ],
    )


def _pass_mark(plan: Plan) -> Section:
    columns = ("n_items", "pass_mark_power", "share_undecided", "forms_in_bank")
    return Section(
        "Deciding at the pass mark",
        [
            Chart(
                "verdicts",
                f"Verdicts on {plan.length:,} items aimed at the mark",
                "By true ability on the day. Near the mark, no test can decide.",
                partial(_draw_verdicts, plan),
                height=2.8,
            ),
            Table(
                "What each length gives",
                plan.lengths.select(columns),
                f"Power is the chance of the right verdict {plan.options.margin:g} logit from the "
                "mark. The cut falls on a whole score, so it rises unevenly with length.",
                decimals=2,
            ),
        ],
    )


def _finish(axes: "Axes", plan: Plan, label: str) -> None:
    axes.axhline(plan.options.power, color=GREY, linewidth=1, linestyle=":")
    axes.set(xlabel=label, ylabel="Power", ylim=(0, 1.02), xlim=(0, None))
    axes.legend(loc="lower right")


def _draw_group(plan: Plan, figure: "Figure") -> None:
    axes, group = figure.subplots(), plan.group_retest(plan.length)
    most = max(2 * (plan.summary["people_per_group"] or 100), plan.options.people or 0)
    sizes = np.unique(np.linspace(2, most, 50).astype(int))
    for label, control in (("With a control group", True), ("With none", False)):
        powers = [group.power(n, control=control) for n in sizes]
        axes.plot(sizes, powers, "-" if control else "--", label=label)
    axes.locator_params(axis="x", integer=True)
    _finish(axes, plan, "People in each group")


def _draw_person(plan: Plan, figure: "Figure") -> None:
    axes = figure.subplots()
    sizes = np.linspace(0, max(2.5, abs(plan.options.gain) + 0.5), 40)
    lengths = ((plan.length + 1) // 2, plan.length, 2 * plan.length)
    for length, colour, dash in zip(lengths, (ORANGE, BLUE, GREEN), (":", "-", "--"), strict=True):
        person = plan.person_retest(length)
        powers = [person.power(size * np.sign(plan.options.gain)) for size in sizes]
        axes.plot(sizes, powers, dash, color=colour, label=f"{length:,} items")
    _finish(axes, plan, "Size of the true change (logits)")


def _draw_verdicts(plan: Plan, figure: "Figure") -> None:
    axes, form, mark = figure.subplots(), plan.pass_form(plan.length), plan.options.pass_mark or 0.0
    reach = max(1.5, 2 * plan.options.margin)
    abilities = np.linspace(mark - reach, mark + reach, 81)
    chances = plan.verdict_chances(form, abilities)
    axes.plot(abilities, chances["pass"], color=BLUE, label="Pass")
    axes.plot(abilities, chances["fail"], "--", color=VERMILION, label="Fail")
    axes.plot(abilities, chances["undecided"], ":", color=GREY, label="Undecided")
    axes.axvline(mark, color=GREY, linewidth=1)
    axes.set(xlabel="True ability (logits)", ylabel="Chance", ylim=(0, 1.02))
    axes.legend(loc="center right")

"""The sections of the `change` report."""

from functools import partial

import polars as pl

from facegauge.measure.change.analysis import Change
from facegauge.measure.change.variation import SOURCES
from facegauge.report.page import Block, Chart, Section, Table
from facegauge.report.pages.change import charts
from facegauge.spelling import option
from facegauge.words import number

_FEWEST_FOR_REGRESSION = 8


def sections(found: Change) -> list[Section]:
    parts = [_people(found)]
    if len(found.pairs) > 1 or len(found.study.occasions) > 2:
        parts.insert(0, _groups(found))
    if len(found.pairs) >= _FEWEST_FOR_REGRESSION:
        parts.append(_regression(found))
    if found.variation is not None:
        parts.append(_variation(found, found.variation))
    return parts


def _groups(found: Change) -> Section:
    table = found.groups.drop("se", "p", "picked")
    note = "In logits, with the 95% interval of the change. The last two columns count people."
    if found.groups["picked"].any():
        note += " Regression is allowed for in a group that was picked for its first scores."
    else:
        table = table.drop("regression")
    blocks: list[Block] = [
        Chart(
            "trajectories",
            "Ability on each occasion",
            "Thin lines are people, and thick lines group means. A bar is the 95% interval of the "
            f"change since {found.study.before!r}.",
            partial(charts.draw_trajectories, found),
        ),
        Table(
            "Each group's own change",
            table.rename({"n_improved": "improved", "n_declined": "declined"}),
            note,
            "groups.csv",
            decimals=2,
        ),
    ]
    if found.effects is not None:
        note = (
            "The difference in change suits groups that differed to begin with. Comparing equal "
            "first scores suits groups picked on those scores. A verdict needs both."
        )
        blocks.append(Table("Against the control group", found.effects, note, "effects.csv"))
    if len(found.study.occasions) > 2:
        note = (
            f"Occasions are in the order shown; {option('order')} sets it. People are in "
            "trajectories.csv."
        )
        blocks.append(Table("Every occasion", found.occasions, note, "occasions.csv", decimals=2))
    return Section("The group", blocks)


def _people(found: Change) -> Section:
    coverage = 100 * (1 - found.false_alarm_rate)
    table = found.people.drop_nulls("change").drop(
        "se", "p", "adjusted_p", "regression", "repeated_items"
    )
    return Section(
        "Each person",
        [
            Chart(
                "people",
                "Each person's change",
                f"With its {coverage:.4g}% interval. A line that leaves the chart is a side that "
                "the answers do not bound.",
                partial(charts.draw_people, found),
            ),
            Table(
                "Verdicts, largest gain first",
                table.sort("change", descending=True, maintain_order=True),
                "In logits. people.csv adds p values that allow for the number of verdicts.",
                "people.csv",
                decimals=2,
            ),
        ],
    )


def _regression(found: Change) -> Section:
    judged = found.people.drop_nulls("change").sort("before", maintain_order=True)
    weakest = judged.head(judged.height // 4)
    gained, expected = weakest.select(pl.mean("change", "regression")).row(0)
    return Section(
        "Regression to the mean",
        [
            "A low score is partly bad luck, which does not repeat, so the weakest seem to gain "
            "and the strongest to slip. Here the quarter with the lowest first scores changed by "
            f"{number(gained, signed=True)}, where luck alone would give "
            f"{number(expected, signed=True)}. Judge training by the whole group, never by how "
            "much its weakest gained.",
            Chart(
                "regression",
                "Change against first score",
                "A dashed line is the change to expect in that group if nobody really changed.",
                partial(charts.draw_regression, found),
                height=3.0,
            ),
        ],
    )


def _variation(found: Change, table: pl.DataFrame) -> Section:
    total, forms, remainder = (
        table.filter(scoring="eap", source=source)["sd"].item() for source in SOURCES
    )
    who = "In the control group, a" if found.control is not None else "A"
    basis = "the model expects" if found.same_day is None else "people who took both in a day show"
    text = (
        f"{who} person's two EAP scores differ with an SD of {number(total)}. From the forms "
        f"alone, {basis} {number(forms)}. "
    )
    if remainder is None:
        text += "The remainder is negative, so these data show no variation between occasions."
    else:
        text += (
            f"That leaves √({number(total)}² − {number(forms)}²) = {number(remainder)} for the "
            "occasions, where the triad paper found 0.25."
        )
        if found.control is None and not found.options.untrained:
            text += " Any real differences in gain are part of that remainder."
    note = (
        "The triad paper's Equation 2. Variances subtract; SDs do not. These describe a difference "
        "between two days, so one day's SD is the WLE figure over √2. EAP scores are shrunk."
    )
    shown = table.with_columns(pl.col("scoring").str.to_uppercase())
    return Section("Forms or occasions?", [text, Table("Sources of variation", shown, note)])

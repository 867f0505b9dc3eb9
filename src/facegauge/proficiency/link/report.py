"""The report on linking two banks."""

from dataclasses import replace

import polars as pl

from facegauge.errors import name_some
from facegauge.proficiency.bank_report import on_bank
from facegauge.proficiency.charts import against_identity
from facegauge.proficiency.link.analysis import DRIFT_LOGITS, Linking
from facegauge.proficiency.link.methods import methods
from facegauge.proficiency.plain_scale import PlainScale
from facegauge.report.page import MOST_ROWS, Findings, Page, Section, Table
from facegauge.report.palette import BLUE, VERMILION
from facegauge.stats.arrays import Z95
from facegauge.words import count, number

#: A link on fewer steady items than this gets a caution. It is a judgment.
_FIRM_LINK = 15
_FEWEST_SHOWN = 5


def findings(linking: Linking) -> Findings:
    summary, scale = linking.summary, PlainScale(linking.base)
    steady = summary["n_common"] - summary["n_drifting"]
    stretched = "" if linking.stretch == 1 else f"multiplied by {number(linking.stretch)} and "
    error = Z95 * linking.shift_se
    points = [
        f"A score from the second bank is {stretched}moved by {number(linking.shift, signed=True)} "
        f"to reach the first bank's scale. That shift has a standard error of "
        f"{number(linking.shift_se)}, so it is known to within {number(error)}.",
        f"The new bank keeps every item of the first unchanged and adds {summary['n_added']:,}. "
        f"The two have {count(summary['n_common'], 'item')} in common.",
        scale.explanation,
    ]
    headline = (
        f"The two tests are now on one scale, tied by {count(steady, 'common item')}. Comparing "
        f"across them may be out by {scale.size(error, linking.base.ability_mean)}."
    )
    next_step, cautions = "Score everyone with the new bank, whichever test they took.", []
    if steady < _FIRM_LINK:
        headline += f" So few items make a weak link; {_FIRM_LINK} would be firmer."
        next_step += " Do not trust small gaps between the two tests."
    if names := linking.items.filter("drifting")["item"].to_list():
        headline += f" {count(len(names), 'other item')} changed in difficulty."
        next_step += " Leave the changed items out of new forms."
        cautions.append(
            f"The difficulty of {count(len(names), 'item')} changed: {name_some(names)}. The link "
            "ignores them, but the bank keeps their first values."
        )
    return on_bank(linking.bank, Findings(headline, points, cautions, next_step=next_step))


def sections(linking: Linking) -> list[Section]:
    difficulties = linking.items["difficulty", "other_difficulty"]
    sets = [
        (difficulties.filter(~linking.drifting), "steady", "o", BLUE),
        (difficulties.filter(linking.drifting), "changed", "X", VERMILION),
    ]
    caption = "Each dot is an item that both tests hold. Those near the line are as hard in each."
    labels = ("Difficulty in the first test", "In the second")
    chart = against_identity("drift", "Each item's two difficulties", caption, sets, labels)
    by_drift = linking.items.sort(pl.col("drift").abs(), descending=True)
    note = (
        "The other difficulty is after linking. A drifting item moved by over "
        f"{DRIFT_LOGITS}, and by more than chance allows."
    )
    return [
        Section("In brief", [replace(chart, half=False, height=2.8), changed_items(linking)]),
        Section("Common items", [Table("Largest drift first", by_drift, note, "items.csv")]),
    ]


def changed_items(
    linking: Linking, sides: tuple[str, str] = ("in the first test", "in the second")
) -> Table:
    """The common items, each with an average person's chance on each side of the link."""
    average = linking.base.ability_mean
    columns = {
        "item": linking.items["item"],
        sides[0]: linking.base.parameters[linking.in_base].probability(average),
        sides[1]: linking.linked.parameters[linking.in_other].probability(average),
        "clearly changed": linking.drifting,
    }
    gap = (pl.col(sides[0]) - pl.col(sides[1])).abs()
    table = pl.DataFrame(columns).sort("clearly changed", gap, descending=True, maintain_order=True)
    note = "How often an average person gets each item right."
    n_shown = min(max(int(linking.drifting.sum()), _FEWEST_SHOWN), MOST_ROWS)
    return Table("The items that changed most", table, note, most_rows=n_shown, shares=sides)


PAGE = Page("Linking two banks", findings, sections, methods)

"""The comparison of calibrations on the abler and the weaker half of the people."""

import polars as pl

from facegauge.measure.compare.transfer import Transfer
from facegauge.report.page import Findings, Section, Table
from facegauge.report.pages.compare import agreement
from facegauge.report.palette import BLUE, ORANGE
from facegauge.report.scale_charts import against_identity
from facegauge.words import number

_HEADLINES = {
    "agree": "The items work alike for abler and weaker people.",
    "mostly": "Most items work alike for abler and weaker people.",
    "differ": "Many items work differently for abler and weaker people.",
    "unknown": "There are too few answers to show whether the items suit all abilities alike.",
}
_COLUMNS = ("n_people", "ability_r", "mean_difference", "mean_absolute_difference", "median_se")


def findings(found: Transfer) -> Findings:
    low, high = found.low.summary, found.high.summary
    point = (
        "Between calibrations on the weaker and the abler half, "
        f"{agreement.on_difficulties(low)} Scoring people by the other half's calibration moves "
        f"the weaker by {number(low['mean_absolute_difference'])} logits on average, and the "
        f"abler by {number(high['mean_absolute_difference'])}."
    )
    if found.bank_has_slopes and agreement.verdict(found.low) in ("mostly", "differ"):
        point += " This check uses Rasch; the bank's own slopes may already allow for the gaps."
    tile = agreement.difficulty_tile("Difficulties, low and high", low)
    return Findings(_HEADLINES[agreement.verdict(found.low)], [point], tiles=[tile])


def section(found: Transfer) -> Section:
    floor = f" with a guessing floor of {number(found.guessing)}" * (found.guessing > 0)
    method = (
        f"People were parted at an ability of {number(found.cut)}. Each half was calibrated alone, "
        f"by Rasch{floor}, and linked to the other. Then each half was scored by both calibrations."
    )
    halves = {"weaker": found.low, "abler": found.high}
    sets = [
        (half.people.select("ability", "other_ability"), f"{name} half", marker, colour)
        for (name, half), marker, colour in zip(halves.items(), "os", (ORANGE, BLUE), strict=True)
    ]
    abilities = against_identity(
        "transfer_abilities",
        "Abilities",
        "Each dot is a person. Each half has its own zero, so the halves overlap.",
        sets,
        ("By their own half's calibration", "By the other half's, linked"),
    )
    scores = pl.DataFrame(
        {"half": name, **{key: half.summary[key] for key in _COLUMNS}}
        for name, half in halves.items()
    ).fill_nan(None)
    labels = ("For the weaker half", "For the abler half, linked")
    note = (
        "Drift is how much harder the item is for the abler half than their ability explains. "
        "Items that can be guessed, or that hardly depend on skill, drift upwards."
    )
    return Section(
        "High and low ability",
        [
            method,
            agreement.difficulty_chart("transfer_items", found.low, *labels),
            abilities,
            agreement.automatic(found.low),
            Table("By the other half's calibration, less by their own", scores),
            agreement.drift_table(found.items, note, "transfer_items.csv"),
        ],
    )

"""The figures and tables of the `calibrate` report."""

import polars as pl

from facegauge.measure.calibrate.calibration import Calibration
from facegauge.report import scale_charts
from facegauge.report.page import Section, Table
from facegauge.report.pages.calibrate import soundness
from facegauge.report.pages.score.sections import whole_percentiles


def sections(calibration: Calibration) -> list[Section]:
    ability, curves = calibration.scores.estimates.ability, calibration.fit.curves
    item_table = calibration.items.join(
        calibration.soundness.item_fit.drop("misfits"), "item", "left"
    )
    hidden = ["discrimination_se", "guessing_se"]
    hidden += ["discrimination", "guessing"] * (calibration.model == "rasch")
    item_table = item_table.select(pl.exclude(*hidden, "note"), "note").sort("difficulty", "item")
    people = calibration.people.sort("ability", "person", descending=[True, False], nulls_last=True)
    return [
        Section(
            "The scale",
            [
                scale_charts.person_item_map(ability, curves),
                scale_charts.item_curves(ability, curves),
                scale_charts.precision(ability, curves),
            ],
        ),
        soundness.section(calibration),
        Section(
            "Items and people",
            [
                Table(
                    "Items, easiest first",
                    item_table,
                    "Item rest is the correlation with the other items' score. Infit and outfit "
                    "are near 1 where the model holds.",
                    "items.csv",
                    decimals=2,
                ),
                Table(
                    "People, ablest first",
                    whole_percentiles(people),
                    f"Scored by {calibration.options.scoring.upper()}, with 95% intervals.",
                    "people.csv",
                    decimals=2,
                ),
            ],
        ),
    ]

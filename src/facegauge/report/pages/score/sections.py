"""The figures and tables of the `score` report."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from facegauge.measure.score import Scores
from facegauge.numerics.arrays import spaced
from facegauge.report import scale_charts
from facegauge.report.page import Chart, Section, Table
from facegauge.report.palette import BLUE, GREY, INK, VERMILION

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_NAMED, _MOST_DRAWN = 40, 300
_VERDICT_MARKS = {"pass": (BLUE, "^"), "undecided": (GREY, "o"), "fail": (VERMILION, "v")}


def sections(scores: Scores) -> list[Section]:
    ranked = scores.people.sort("ability", "person", descending=[True, False], nulls_last=True)
    note = (
        f"Scored by {scores.options.method.upper()}; lower and upper bound a 95% interval. The "
        "percentile is the share of the calibration group that would score lower on the same "
        "items."
    )
    table = Section(
        "People", [Table("Ablest first", whole_percentiles(ranked), note, "people.csv", decimals=2)]
    )
    scored, ability = ranked.drop_nulls("ability"), scores.estimates.ability
    if scored.is_empty():
        return [table]
    charts = [
        _intervals(scores, scored),
        scale_charts.item_curves(ability, scores.curves),
        scale_charts.precision(ability, scores.curves),
    ]
    return [Section("Abilities", charts), table]


def whole_percentiles(people: pl.DataFrame) -> pl.DataFrame:
    """As a report shows them: no calibration group can place someone more finely."""
    return people.with_columns(pl.col("percentile").clip(1, 99).round().cast(pl.Int64))


def _intervals(scores: Scores, scored: pl.DataFrame) -> Chart:
    places = spaced(scored.height, _MOST_DRAWN)
    shown, named = scored[places].with_columns(rank=places + 1), scored.height <= _MOST_NAMED

    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        kinds = _VERDICT_MARKS if scores.options.pass_mark is not None else {"": (BLUE, "o")}
        for verdict, (colour, marker) in kinds.items():
            part = shown.filter(pl.col("verdict") == verdict) if verdict else shown
            rank, ability, lower, upper = part["rank", "ability", "lower", "upper"].to_numpy().T
            axes.hlines(
                rank, lower, upper, color=colour, alpha=0.5, linewidth=1.6 if named else 0.8
            )
            size = 5 if named else 2
            axes.plot(ability, rank, marker, color=colour, markersize=size, label=verdict or None)
        axes.axvline(scores.bank.ability_mean, color=GREY, linestyle=":", label="calibration mean")
        if scores.options.pass_mark is not None:
            axes.axvline(scores.options.pass_mark, color=INK, linewidth=1.2, label="pass mark")
        if named:
            names = pl.concat_str(pl.col("^(person|occasion)$").str.slice(0, 24), separator=" ")
            axes.set_yticks(shown["rank"].to_list(), shown.select(names).to_series().to_list())
        low, high = axes.get_xlim()
        ends = np.quantile(shown["ability"].to_numpy(), [0, 1])
        mark = (
            scores.bank.ability_mean
            if scores.options.pass_mark is None
            else scores.options.pass_mark
        )
        axes.set_xlim(max(low, min(ends[0], mark) - 3), min(high, max(ends[1], mark) + 3))
        axes.set(xlabel=scale_charts.ABILITY_AXIS, ylabel="" if named else "Rank")
        axes.invert_yaxis()
        figure.legend(loc="outside upper right", ncols=5, markerscale=1 if named else 2.5)

    sampled = f" {shown.height} evenly spaced ranks are drawn." * (shown.height < scored.height)
    return Chart(
        "abilities",
        "Each person's ability",
        f"Each line is a 95% interval.{sampled}",
        draw,
        height=1.4 + 0.17 * shown.height if named else 4.2,
    )

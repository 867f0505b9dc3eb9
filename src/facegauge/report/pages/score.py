"""The score report."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from facegauge.errors import name_some
from facegauge.measure.score import Scores
from facegauge.report import scale_charts
from facegauge.report.page import Chart, Findings, Page, Section, Table, Tile
from facegauge.report.palette import BLUE, GREY, INK, VERMILION
from facegauge.report.words import count, number, percent, span

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_NAMED, _MOST_DRAWN = 40, 300
_VERDICT_MARKS = {"pass": (BLUE, "^"), "undecided": (GREY, "o"), "fail": (VERMILION, "v")}


def findings(scores: Scores) -> Findings:
    summary, scored = scores.summary, scores.people.drop_nulls("ability")
    unscored = scores.people.filter(pl.col("ability").is_null())["person"]
    points = [f"Not scored, for want of answers to go on: {name_some(unscored)}."] * bool(
        len(unscored)
    )
    if scored.is_empty():
        return Findings("There are no answers to go on, so there are no scores.", points)
    unit = "person" if scored["person"].n_unique() == scored.height else "sitting"
    who, margin = count(scored.height, unit), 1.96 * summary["median_se"]
    tiles = [Tile("Scored", f"{scored.height:,}", f"on up to {count(summary['n_items'], 'item')}")]
    if scores.pass_mark is not None:
        headline = (
            f"Of {who}, {summary['n_pass']:,} passed, {summary['n_fail']:,} failed, and "
            f"{summary['n_undecided']:,} came too close to the pass mark to call."
        )
        tiles += [Tile(name.capitalize(), f"{summary[f'n_{name}']:,}") for name in _VERDICT_MARKS]
        points.insert(0, mark_in_words(scores))
    elif scored.height == 1:
        row = scored.row(0, named=True)
        headline = (
            f"{row['person']} has an ability of {number(row['ability'])} "
            f"(95% interval {span(row['lower'], row['upper'])})."
        )
    else:
        low, high = np.quantile(scored["ability"].to_numpy(), [0, 1])
        headline = (
            f"The abilities of {who} run from {span(low, high)}. Their mean is "
            f"{number(summary['mean_ability'])}, against {number(scores.bank.ability_mean)} for "
            "the group that the test was calibrated on."
        )
        tiles.append(Tile("Mean ability", number(summary["mean_ability"]), "logits"))
    tiles.append(Tile("Typical standard error", number(summary["median_se"]), "logits"))
    points.append(
        f"A typical score is within {number(margin)} logits of the truth 95% of the time, so two "
        f"people less than {number(margin * 2**0.5)} apart cannot be ranked with confidence."
    )
    if perfect := scored.filter(pl.col("proportion_correct") == 1).height:
        points.append(f"{count(perfect, unit)} got everything right; a harder test would say more.")
    shrunk = [
        f"{scores.method.upper()} pulls each score towards the calibration group's mean, which "
        "understates strong people and flatters weak ones. Percentiles and verdicts use WLE."
    ] * (scores.method in ("eap", "map"))
    return Findings(headline, points, [*scores.bank.cautions, *shrunk], tiles)


def mark_in_words(scores: Scores) -> str:
    share = float(scores.bank.curves.probability(scores.pass_mark or 0.0).mean())
    return (
        f"The pass mark is an ability of {number(scores.pass_mark)}, or about {percent(share)} "
        f"right on the whole bank. A pass or a fail is given only where the chance of a wrong "
        f"call is under {100 * (1 - scores.confidence):.3g}%; more items would settle more cases."
    )


def sections(scores: Scores) -> list[Section]:
    ranked = scores.people.sort("ability", "person", descending=[True, False], nulls_last=True)
    note = (
        f"Scored by {scores.method.upper()}; lower and upper bound a 95% interval. The percentile "
        "is the share of the calibration group that would score lower on the same items."
    )
    table = Section("People", [Table("Ablest first", ranked, note, "people.csv", decimals=2)])
    scored, ability = ranked.drop_nulls("ability"), scores.estimates.ability
    if scored.is_empty():
        return [table]
    charts = [
        _intervals(scores, scored),
        scale_charts.item_curves(ability, scores.curves),
        scale_charts.precision(ability, scores.curves),
    ]
    return [Section("Abilities", charts), table]


def _intervals(scores: Scores, scored: pl.DataFrame) -> Chart:
    places = np.unique(np.linspace(0, scored.height - 1, _MOST_DRAWN).astype(np.intp))
    shown, named = scored[places].with_columns(rank=places + 1), scored.height <= _MOST_NAMED

    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        kinds = _VERDICT_MARKS if scores.pass_mark is not None else {"": (BLUE, "o")}
        for verdict, (colour, marker) in kinds.items():
            part = shown.filter(pl.col("verdict") == verdict) if verdict else shown
            rank, ability, lower, upper = part["rank", "ability", "lower", "upper"].to_numpy().T
            axes.hlines(
                rank, lower, upper, color=colour, alpha=0.5, linewidth=1.6 if named else 0.8
            )
            size = 5 if named else 2
            axes.plot(ability, rank, marker, color=colour, markersize=size, label=verdict or None)
        axes.axvline(scores.bank.ability_mean, color=GREY, linestyle=":", label="calibration mean")
        if scores.pass_mark is not None:
            axes.axvline(scores.pass_mark, color=INK, linewidth=1.2, label="pass mark")
        if named:
            names = pl.concat_str(pl.col("^(person|occasion)$").str.slice(0, 24), separator=" ")
            axes.set_yticks(shown["rank"].to_list(), shown.select(names).to_series().to_list())
        low, high = axes.get_xlim()
        ends = np.quantile(shown["ability"].to_numpy(), [0, 1])
        mark = scores.bank.ability_mean if scores.pass_mark is None else scores.pass_mark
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


PAGE = Page("Ability scores", findings, sections)

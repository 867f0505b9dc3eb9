"""The partnership paper's figures and tables."""

from collections.abc import Mapping
from dataclasses import replace
from math import isnan
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from facegauge import words
from facegauge.numerics.arrays import Floats
from facegauge.report.groups import strips
from facegauge.report.page import Block, Chart, Table
from facegauge.report.palette import BLUE, GREEN, GREY, INK, ORANGE, RAMP, SKY
from facegauge.teams.paper.human_dyads import HumanDyads
from facegauge.teams.paper.proximal import BANDS, Dyads, ProximalRule, band_edges

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.collections import PathCollection
    from matplotlib.figure import Figure

BENEFIT_AXIS = "Benefit in AUC"
_GAP_AXIS = "Gap between the members' AUCs"
_CROWD, _MOST_DOTS = 400, 3000


def scatter(
    axes: "Axes", x: Floats, y: Floats, crowded: bool = False, **style: Any
) -> "PathCollection":
    many = crowded or len(x) > _CROWD
    return axes.scatter(x, y, 6 if many else 20, linewidths=0, rasterized=many, **style)


def proximal_blocks(rule: ProximalRule, members: str) -> list[Block]:
    found = rule.correlation
    if isnan(found.r):
        return ["There are too few dyads, or they differ too little, to test the rule."]
    lower, upper = rule.resampled
    resampled = "" if isnan(lower) else f" Resampling both gives {words.span(lower, upper)}."
    shown = _some(rule.dyads)
    by_chance = ""
    if not isnan(rule.chance_r):
        by_chance = (
            f" People of equal skill would give r = {words.number(rule.chance_r)} on this test by "
            "chance alone. A negative r is therefore no reason to pair like with like."
        )
    return [
        f"The rule says that averaging helps most when {members} are about equally accurate. In "
        f"sample, r({found.n - 2:,}) = {words.number(found.r)}, {words.p_value(found.p)}, 95% "
        f"interval {words.span(found.lower, found.upper)}. Those are the paper's statistics, "
        f"and too tight, because dyads share people and items.{resampled}{by_chance}",
        _benefit_chart(shown, len(rule.dyads.fused)),
        _bands_chart(shown, rule.dyads),
        Table(
            "Benefit against gap: correlations",
            rule.table.drop("resampled_lower", "resampled_upper", "r_by_chance"),
            "Bands are equal in width. The p values and intervals treat dyads as independent.",
        ),
    ]


def systems_blocks(
    systems: Mapping[str, Floats], summary: pl.DataFrame, tests: pl.DataFrame, dyads: HumanDyads
) -> list[Block]:
    found = dyads.summary
    blocks: list[Block] = [
        "Optimal dyads and intelligent fusion are chosen and scored on the same items, as in the "
        "paper, so they look better here than they will on new cases.",
        _distributions_chart(systems),
    ]
    if not isnan(found["optimal_sds_above_random"]):
        blocks.append(_random_systems_chart(dyads))
    blocks.append(Table("AUC under each system, in sample", summary))
    if tests.height:
        note = "A statistic near 0 means that the second system nearly always did better."
        blocks.append(Table("Rank tests, in sample", tests, note, decimals=1))
    return blocks


def _some(dyads: Dyads) -> Dyads:
    order = np.random.default_rng(0).choice(
        len(dyads.fused), min(len(dyads.fused), _MOST_DOTS), False
    )
    return dyads.take(order)


def _trend(axes: "Axes", dyads: Dyads, colour: str) -> None:
    if len(dyads.fused) > 2 and np.ptp(gap := dyads.gap) > 1e-9:
        ends = np.array([gap.min(), gap.max()])
        line = np.polyval(np.polyfit(gap, dyads.benefit, 1), ends)
        axes.plot(ends, line, color=colour)


def _benefit_chart(shown: Dyads, n_dyads: int) -> Chart:
    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        dots = scatter(axes, shown.gap, shown.benefit, c=shown.better, cmap=RAMP)
        axes.axhline(0, color=GREY, linewidth=0.9)
        _trend(axes, shown, INK)
        axes.set(xlabel=_GAP_AXIS, ylabel=BENEFIT_AXIS)
        figure.colorbar(dots, label="AUC of the better member", pad=0.02)

    count = len(shown.fused)
    which = "each dyad" if count == n_dyads else f"{count:,} dyads drawn at random"
    return Chart(
        "benefit_against_gap",
        "Benefit against gap, in sample",
        f"One dot for {which}. The benefit is the average's AUC less the better member's.",
        draw,
    )


def _bands_chart(shown: Dyads, everyone: Dyads) -> Chart:
    colours, crowded = (ORANGE, GREEN, BLUE), len(shown.fused) > _CROWD

    def draw(figure: "Figure") -> None:
        panels = figure.subplots(1, 2, sharex=True, sharey=True)
        for axes, member in zip(panels, ("worse", "better"), strict=True):
            edges = band_edges(getattr(everyone, member))
            for at, part in enumerate(shown.banded(member, edges)):
                label = f"{BANDS[at]}: {words.span(edges[at], edges[at + 1])}"
                style = {"color": colours[at], "alpha": 0.45 if crowded else 0.9, "label": label}
                scatter(axes, part.gap, part.benefit, crowded, **style)
                _trend(axes, part, colours[at])
            axes.set(title=f"By the {member} member's AUC", xlabel=_GAP_AXIS)
            axes.legend(loc="upper right", markerscale=2 if crowded else 1)
        panels[0].set_ylabel(BENEFIT_AXIS)

    return Chart(
        "benefit_by_band",
        "The rule within three bands of accuracy, in sample",
        "The same dyads, with a least-squares line for each band.",
        draw,
        height=3.2,
    )


def _distributions_chart(systems: Mapping[str, Floats]) -> Chart:
    chart = strips("systems", "Every person or dyad, by system", systems, "AUC in sample", "AUC")
    caption = f"{chart.caption} The bars treat the dots as independent, so they are too short."
    return replace(chart, caption=caption, height=3.4, half=True)


def _random_systems_chart(dyads: HumanDyads) -> Chart:
    found = dyads.summary

    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        axes.stairs(*np.histogram(dyads.random_means, 12), fill=True, color=SKY, label="random")
        axes.axvline(found["optimal_dyads_auc"], color=INK, label="optimal")
        axes.set(xlabel="Mean AUC of the dyads, in sample", ylabel="Systems")
        axes.locator_params(nbins=5)
        axes.margins(y=0.18)
        axes.legend(loc="upper left", ncols=2)

    return Chart(
        "random_systems",
        f"The optimal pairing and {len(dyads.random_means)} random ones",
        f"The optimum ({words.number(found['optimal_dyads_auc'], 3)}) lies "
        f"{words.number(found['optimal_sds_above_random'], 1)} SDs above the random systems' mean "
        f"({words.number(found['random_systems_auc'], 3)}). Some of that is luck.",
        draw,
        height=3.4,
        half=True,
    )

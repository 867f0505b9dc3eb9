"""The figures in the audit of a built test."""

import math
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

from facegauge import words
from facegauge.numerics.arrays import Floats
from facegauge.report.page import Chart
from facegauge.report.palette import BLUE, GREY, INK, ORANGE
from facegauge.stimuli.build import Build

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_LABELS = {
    "most_alike": "Most alike\n(the model)",
    "middle": "Middle",
    "least_alike": "Least alike",
    "learnt": "Learnt from\nother items",
}


def strategies(test: Build) -> Chart:
    scored = {_LABELS[name]: value for name, value in test.accuracies.items() if value is not None}

    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        colours = [ORANGE if at else BLUE for at in range(len(scored))]
        bars = axes.bar(
            list(scored), [100 * value for value in scored.values()], 0.6, color=colours
        )
        labels = [words.percent(value) for value in scored.values()]
        axes.bar_label(bars, labels, padding=3, bbox={"color": "white", "pad": 0.5})
        axes.axhline(100 * test.chance, color=INK, linestyle="--", linewidth=1, label="Chance")
        axes.set(ylim=(0, 108), ylabel="Correct (%)")
        axes.grid(False, axis="x")
        axes.legend(loc="lower right", bbox_to_anchor=(1, 0.97))

    taken = (
        ", middle or least alike pair" if "middle" in test.accuracies else " or least alike pairs"
    )
    caption = (
        "Each bar is someone who sees only the model's similarities, and takes the most "
        f"alike{taken} to be one person."
    )
    if test.accuracies["learnt"] is not None:
        caption += " The last learns which from the other half of the test."
    return Chart("strategies", "Accuracy of each strategy", caption, draw, half=True)


def similarities(test: Build) -> Chart:
    scores = test.similarities
    pairs = list(combinations(test.gallery.identity[test.shown].T, 2))[::-1]
    is_same = np.column_stack([one == other for one, other in pairs])
    usual = (test.gallery.mates.typical, test.gallery.ordinary_foils)

    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        draw_score_distributions(axes, scores[is_same], scores[~is_same], usual)

    caption = (
        "Lines are the test's pairs; shading is the gallery at large. The more the two lines "
        "overlap, the less likeness says about identity."
    )
    return Chart("similarities", "How alike the pairs are", caption, draw, half=True)


def draw_score_distributions(
    axes: "Axes", same: Floats, different: Floats, behind: tuple[Floats, ...] = ()
) -> None:
    """Same and different pairs as outlines, over shading for a pair of comparison samples."""
    samples = [values[np.isfinite(values)] for values in (same, different, *behind)]
    pooled = np.concatenate(samples)
    edges = np.histogram_bin_edges(pooled, min(30, 4 + math.isqrt(len(pooled))))
    for at, values in enumerate(samples):
        share = 100 * np.histogram(values, edges)[0] / max(1, len(values))
        colour, label = ((BLUE, "Same identity"), (ORANGE, "Different"))[at % 2]
        if at < 2:
            axes.stairs(share, edges, color=colour, linewidth=1.8, label=label)
        else:
            axes.stairs(share, edges, color=colour, fill=True, alpha=0.18)
    axes.set(xlabel="The model's similarity", ylabel="Pairs (%)")
    axes.legend(loc="lower right", bbox_to_anchor=(1, 0.97), ncols=2)


def appearances(test: Build) -> Chart:
    counts = np.bincount(test.identities["n_items"].to_numpy())

    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        axes.bar(np.flatnonzero(counts), counts[counts > 0], 0.7, color=GREY)
        axes.set(xlabel="Items that an identity appears in", ylabel="Identities")
        axes.set_xlim(0.4, max(8, len(counts)) - 0.4)
        axes.locator_params(integer=True, min_n_ticks=1)

    unused = len(test.gallery.identity_names) - test.identities.height
    caption = (
        "A face that comes up often becomes familiar, and its items get easier. Identities not "
        f"used: {unused:,}. The counts are in identities.csv."
    )
    return Chart("appearances", "How often each identity appears", caption, draw, height=2.2)

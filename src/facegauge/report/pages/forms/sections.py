"""The figures and tables of the `forms` report."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from facegauge.measure.forms.analysis import Forms
from facegauge.measure.forms.trial import FULL, Trial
from facegauge.numerics.arrays import Floats
from facegauge.report.page import Block, Chart, Section, Table
from facegauge.report.palette import GREY, INK, SERIES

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Beyond this many forms, a legend or a square table of them cannot be read.
_MOST_SHOWN = 12
_MOST_DOTS = 2_000


def sections(made: Forms) -> list[Section]:
    parts = [_equality(made)]
    if made.trial is not None:
        parts.append(_answers(made.trial))
    if contents := _contents(made):
        parts.append(Section("Faces and balance", contents))
    chosen = made.items.drop_nulls("form").sort("form", maintain_order=True)
    hidden = ("discrimination", "guessing") if made.bank.model == "rasch" else ()
    shown = chosen.select("form", pl.exclude("form", *hidden))
    listing = Table("Items by form", shown, file="items.csv")
    return [*parts, Section("The items", [listing])]


def _equality(made: Forms) -> Section:
    difficulties = dict(
        zip(made.options.names, made.bank.curves.difficulty[made.members], strict=True)
    )
    return Section(
        "How alike the forms are",
        [
            Chart(
                "curves",
                "Expected score and precision",
                "One line for each form; lines of equal forms lie on top of one another. "
                "The standard error is 1 / √information, so lower is better.",
                partial(_draw_curves, made),
                height=3.0,
            ),
            Chart(
                "difficulty",
                "Item difficulty in each form",
                "The dot is the mean, and the bar the median.",
                lambda figure: _violins(figure.subplots(), difficulties, "Difficulty (logits)"),
                height=2.6,
            ),
            Table(
                "Item difficulty",
                made.difficulty,
                "Mean, SD and median are in logits; mean SE is the calibration's doubt about the "
                f"mean. The last two columns are for a person of ability {made.centre:z.2f}.",
            ),
        ],
    )


def _answers(trial: Trial) -> Section:
    blocks: list[Block] = [
        Chart(
            "accuracy",
            "People's scores on each form",
            "The dot is the mean, and the bar the median.",
            lambda figure: _violins(
                figure.subplots(), trial.by_form("proportion_correct"), "Proportion correct"
            ),
            half=True,
        ),
        Chart(
            "standard-errors",
            "Each person's standard error",
            f"Abilities are {trial.method.upper()}, from one form alone or from the full test.",
            partial(_draw_errors, trial),
            half=True,
        ),
        Table(
            "Proportion correct",
            trial.accuracy,
            "Mean ability and mean SE are in logits. If the bank was calibrated on these answers, "
            "the forms will agree a little less well on new people.",
        ),
    ]
    titles = {"proportion_correct": "proportion correct", "ability": "ability"}
    for measure, title in titles.items():
        pairs = trial.correlations.filter(measure=measure).drop_nulls("r")
        if pairs.is_empty():
            continue
        if trial.accuracy.height <= _MOST_SHOWN + 1:
            pairs = pairs.rename({"form_a": "form"}).pivot("form_b", index="form", values="r")
        note = "A form is part of the full test, which raises their correlation."
        blocks.append(
            Table(f"Correlations of {title}", pairs, note, "correlations.csv", decimals=2)
        )
    return Section("The forms on the answers given", blocks)


def _contents(made: Forms) -> list[Block]:
    blocks: list[Block] = []
    if made.overlap is not None:
        blocks.append(Table("Identities that two forms share", made.overlap, file="overlap.csv"))
    if made.balance is not None:
        wide = made.balance.pivot("form", values="amount", sort_columns=True).fill_null(0)
        decimals = 2 if "mean" in wide["category"] else 0
        blocks.append(Table("Items of each kind", wide, file="balance.csv", decimals=decimals))
    return blocks


def _colour(form: str, position: int) -> str:
    return GREY if form == FULL else SERIES[position % len(SERIES)]


def _draw_curves(made: Forms, figure: "Figure") -> None:
    score, error = figure.subplots(1, 2)
    dashes = ("-", "--", ":")
    for at, form in enumerate(made.information.partition_by("form", maintain_order=True)):
        name = form["form"][0]
        for axes, column in ((score, "expected_correct"), (error, "se")):
            dash = dashes[at % len(dashes)]
            axes.plot(form["ability"], form[column], dash, color=_colour(name, at), label=name)
    score.set(xlabel="Ability (logits)", ylabel="Expected proportion correct", ylim=(0, 1))
    error.set(xlabel="Ability (logits)", ylabel="Standard error", ylim=(0, None))
    if len(made.members) <= _MOST_SHOWN:
        score.legend(ncols=1 + len(made.members) // 4, loc="lower right")


def _violins(axes: "Axes", values: Mapping[str, Floats], label: str) -> None:
    samples = [sample[~np.isnan(sample)] for sample in values.values()]
    places = np.arange(len(samples))
    for at, (form, sample) in enumerate(zip(values, samples, strict=True)):
        if np.ptp(sample) > 0:
            # Evenly spaced ranks keep the shape of a large sample at a fraction of the cost.
            shown = np.quantile(sample, np.linspace(0, 1, min(len(sample), _MOST_DOTS)))
            parts = axes.violinplot([shown], [at], widths=0.75, showextrema=False, points=50)
            for body in parts["bodies"]:  # type: ignore[attr-defined]
                body.set(facecolor=_colour(form, at), alpha=0.55)
    axes.hlines([np.median(sample) for sample in samples], places - 0.15, places + 0.15, INK, lw=1)
    axes.plot(places, [sample.mean() for sample in samples], "o", color=INK, markersize=4)
    step = 1 + len(samples) // (2 * _MOST_SHOWN)
    axes.set_xticks(places[::step], list(values)[::step])
    axes.set(ylabel=label, xlim=(-0.6, len(samples) - 0.4))
    axes.grid(False, axis="x")


def _draw_errors(trial: Trial, figure: "Figure") -> None:
    axes = figure.subplots()
    forms = trial.scores.partition_by("form", maintain_order=True)
    for at, form in enumerate(forms):
        name = form["form"][0]
        dots = form.select(pl.col("ability", "se").round(2)).unique(maintain_order=True)
        dots = dots.gather_every(1 + dots.height // _MOST_DOTS)
        axes.plot(*dots, ".", color=_colour(name, at), label=name, alpha=0.7, rasterized=True)
    axes.set(xlabel="Ability (logits)", ylabel="Standard error", ylim=(0, None))
    if len(forms) <= _MOST_SHOWN:
        figure.legend(loc="outside upper right", ncols=7, handletextpad=0, columnspacing=0.3)

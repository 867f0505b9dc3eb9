"""The part of the calibration report that says whether the test is sound."""

from typing import TYPE_CHECKING

import polars as pl

from facegauge.errors import name_some
from facegauge.measure.calibrate.calibration import FEW_PEOPLE, MIXED_SIGNS, Calibration
from facegauge.measure.calibrate.dimensions import FEWEST_M2_PEOPLE
from facegauge.measure.calibrate.soundness import GOOD_RMSEA
from facegauge.report.page import Block, Chart, Section, Table
from facegauge.report.palette import BLUE, GREY, INK, VERMILION
from facegauge.words import count, number, p_value

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def verdict(calibration: Calibration) -> str:
    checks = calibration.soundness
    if calibration.anchor is None and 2 * calibration.fit.n_people < FEW_PEOPLE[calibration.model]:
        return "There are too few people to say how well this test works."
    if MIXED_SIGNS in calibration.bank.cautions:
        return "This fit measures response bias, not skill."
    if checks.model_fits is False:
        return "The model does not fit this test well, so treat its scores with care."
    if checks.reliability >= 0.8:
        return "This test tells people apart reliably."
    if checks.reliability >= 0.6:
        return "This test can compare groups, but ranks individuals only roughly."
    return "This test cannot tell these people apart: it needs more, or better aimed, items."


def cautions(calibration: Calibration) -> list[str]:
    checks, found = calibration.soundness, []
    if checks.one_dimension is False:
        found.append(
            "The items measure more than one thing: the answers hold a second pattern that one "
            "ability cannot explain. A single score blends them."
        )
    if checks.m2 is not None and not checks.margins_fit:
        found.append(
            f"The model misfits: RMSEA is {number(checks.m2.rmsea, 3)}, above {GOOD_RMSEA}."
        )
    two_sided = checks.models is not None and checks.models["mixed_signs"].any()
    if two_sided and MIXED_SIGNS not in calibration.bank.cautions:
        found.append(
            "Doing well on some items goes with doing badly on others. On two-choice items that "
            "is response bias, a leaning to one answer. Rasch scores, which count every item "
            "alike, are the safest here; a 2PL would measure the bias."
        )
    return found


def points(calibration: Calibration) -> list[str]:
    checks, found = calibration.soundness, []
    if checks.model_fits:
        found.append("Nothing suggests that the items measure more than one ability.")
    for column, text in (
        ("at_chance", "{} could not be told from someone guessing among {choices} choices: {}."),
        ("erratic", "{} answered erratically, missing easy items while getting hard ones: {}."),
    ):
        if (
            names := checks.person_fit.filter(column)["person"]
            .unique(maintain_order=True)
            .to_list()
        ):
            people = count(len(names), "person")
            found.append(
                text.format(people, name_some(names, 4), choices=calibration.options.choices)
            )
    if checks.dif is not None:
        names = checks.dif.filter("flagged")["item"].unique(maintain_order=True).to_list()
        found.append(
            f"At equal ability, groups differ on {count(len(names), 'item')}: {name_some(names)}."
            if names
            else "No item was shown to favour one group over another of equal ability."
        )
    return found


def section(calibration: Calibration) -> Section:
    checks = calibration.soundness
    blocks: list[Block] = [_overall(calibration)]
    if checks.scree is not None:
        blocks.append(_scree(checks.scree))
    blocks.append(_item_fit(calibration))
    if checks.models is not None:
        note = "Lower BIC is better. But a fit with mixed signs is not measuring one ability."
        blocks.append(Table("Models compared", checks.models, note, decimals=1))
    flagged = [
        ("Items that misfit", checks.item_fit.filter("misfits").drop("misfits"), "item_fit", ""),
        (
            "People to look at again",
            checks.person_fit.filter(pl.col("erratic") | pl.col("at_chance")),
            "person_fit",
            "An lz below −3 marks erratic answers. They can come from fatigue, a slipped key or "
            "prior sight of some items.",
        ),
    ]
    if checks.dif is not None:
        note = "Mantel-Haenszel, in logits, with the false discovery rate held to 5%."
        unfair = checks.dif.filter("flagged").drop("flagged", "p")
        flagged.append(("Items that favour a group", unfair, "dif", note))
    for title, frame, file, note in flagged:
        if frame.height:
            blocks.append(Table(title, frame, note, f"{file}.csv", most_rows=50))
    return Section("Is the test sound?", blocks)


def _overall(calibration: Calibration) -> str:
    checks, fit = calibration.soundness, calibration.fit
    alpha = "" if checks.alpha is None else f" (Cronbach's alpha {number(checks.alpha)})"
    margins = f"M2 needs {FEWEST_M2_PEOPLE} people with the same items, and enough items to test."
    if (test := checks.m2) is not None:
        margins = (
            f"On {count(test.n_people, 'person')} with the same items, M2 is "
            f"{number(test.statistic, 1)} on {test.df:,} degrees of freedom ({p_value(test.p)}), "
            f"and RMSEA is {number(test.rmsea, 3)}; up to {GOOD_RMSEA} counts as good."
        )
        if test.rmsea > GOOD_RMSEA and checks.margins_fit:
            margins += " With so few people, the excess may be luck."
    return (
        f"Reliability is {number(checks.reliability)}{alpha}. {margins} The log-likelihood is "
        f"{number(fit.log_likelihood)} with {count(fit.n_parameters, 'parameter')} "
        f"(AIC {number(fit.aic)}, BIC {number(fit.bic)})."
    )


def _scree(scree: pl.DataFrame) -> Chart:
    def draw(figure: "Figure") -> None:
        axes, x = figure.subplots(), scree["component"].to_numpy()
        mean, limit = scree["simulated", "limit"].to_numpy().T
        axes.fill_between(
            x, mean, limit, color=GREY, alpha=0.3, linewidth=0, label="One ability, simulated"
        )
        axes.plot(
            x, scree["eigenvalue"].to_numpy(), "o-", color=BLUE, markersize=4, label="Observed"
        )
        axes.set(xlabel="Component", ylabel="Eigenvalue", xticks=x, ylim=(0, None))
        axes.legend()

    return Chart(
        "scree",
        "One ability or several?",
        "The band runs from the mean to the upper limit of simulated tests. A second point above "
        "it means a second dimension.",
        draw,
        3.0,
        True,
    )


def _item_fit(calibration: Calibration) -> Chart:
    def draw(figure: "Figure") -> None:
        axes, table = figure.subplots(), calibration.soundness.item_fit
        x, y = calibration.fit.curves.difficulty.clip(-8, 8), table["infit"].to_numpy()
        bad = table["misfits"].to_numpy()
        axes.plot(
            x[~bad], y[~bad], "o", color=BLUE, markersize=3, alpha=0.7, rasterized=len(x) > 1000
        )
        axes.plot(x[bad], y[bad], "x", color=VERMILION)
        axes.axhline(1, color=INK, linewidth=0.8)
        low, high = axes.get_ylim()
        axes.set(xlabel="Difficulty (logits)", ylabel="Infit", ylim=(min(low, 0.7), max(high, 1.3)))

    return Chart(
        "item_fit",
        "Does each item fit?",
        "Above 1, answers to an item are noisier than the model expects. Crosses mark items whose "
        "infit or outfit is too high.",
        draw,
        3.0,
        True,
    )

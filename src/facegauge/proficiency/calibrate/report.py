"""The report of `calibrate`."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from facegauge.core.bank import MIXED_SIGNS
from facegauge.errors import name_some
from facegauge.proficiency import charts
from facegauge.proficiency.calibrate import opening
from facegauge.proficiency.calibrate.analysis import (
    ALL_RIGHT,
    BELOW_CHANCE,
    Calibration,
)
from facegauge.proficiency.calibrate.base import NOBODY_ANSWERED, BaseCalibration
from facegauge.proficiency.calibrate.checks import FEWEST_IN_GROUP
from facegauge.proficiency.calibrate.methods import methods
from facegauge.proficiency.calibrate.model_fit import FEWEST_M2_PEOPLE, GOOD_RMSEA
from facegauge.proficiency.calibrate.ratings import MISLEADS
from facegauge.proficiency.score.figures import people_tables
from facegauge.report.lists import list_errors
from facegauge.report.omissions import omission_points
from facegauge.report.page import Block, Chart, Figure, Findings, Page, Section, Table
from facegauge.report.palette import BLUE, GREY, INK, VERMILION
from facegauge.words import count, number, p_value, percent, span


def _model_in_words(calibration: Calibration) -> str:
    guessing = float(calibration.fit.parameters.guessing[0])
    if calibration.model == "3pl":
        return "3PL, with priors"
    name = "Rasch" if calibration.model == "rasch" else "2PL"
    return f"{name} with a guessing floor of {number(guessing)}" if guessing else name


def findings(calibration: Calibration) -> Findings:
    fit, tally = calibration.fit, calibration.tally
    typical_se = float(np.median(calibration.people.drop_nulls("ability")["se"].to_numpy()))
    points = [
        f"The model is {_model_in_words(calibration)}. On average, people got "
        f"{percent(tally.right.sum() / tally.answered.sum())} right.",
        f"Abilities are in logits, the unit that item difficulty also uses. People differ with a "
        f"standard deviation of {number(fit.ability_sd)}. A typical score has a standard error of "
        f"{number(typical_se)}, so it is within {number(1.96 * typical_se)} of the truth 95% of "
        "the time.",
        *list_errors(calibration.responses.outcomes),
        *_targeting(calibration),
        *anchoring(calibration),
        *item_notes(calibration),
        *omission_points(
            calibration.people, "Intervals hold either way, and difficulties ignore them"
        ),
    ]
    if fit.model.n_populations > 1:
        points.append(
            f"{fit.model.n_populations} groups took different items, so each has its own mean and "
            "spread. Only the items that they share put them on one scale."
        )
    if blank := int((tally.answered == 0).sum()):
        points.append(f"{count(blank, 'person')} answered nothing and so got no score.")
    return opening.quick_findings(calibration, points)


def full_findings(calibration: Calibration) -> Findings:
    quick, checks = findings(calibration), calibration.model_fit
    points, cautions = list(quick.points), list(quick.cautions)
    if checks.model_fits:
        points.append("Nothing suggests that the items measure more than one ability.")
    elif checks.is_adaptive:
        points.append("Fit was not checked, because each person's answers chose their items.")
    a_rival_has_mixed_signs = checks.models is not None and checks.models["mixed_signs"].any()
    if a_rival_has_mixed_signs and MIXED_SIGNS not in calibration.bank.cautions:
        cautions.append(
            "Doing well on some items goes with doing badly on others. On two-choice items that "
            "is response bias, a leaning to one answer. A 2PL would measure the bias. For "
            "pairs, add a 'same' column, and the rating model will take it out."
        )
    return with_checks(calibration, replace(quick, points=points, cautions=cautions))


def with_checks(calibration: BaseCalibration, quick: Findings) -> Findings:
    """The findings, led by how well the test works, and with the people and items to look at."""
    points = [
        f"Reliability is {number(calibration.model_fit.reliability)}; "
        f"{number(opening.GOOD_RELIABILITY)} or more is good.",
        *quick.points,
        *_people_points(calibration),
        *_fairness_points(calibration),
    ]
    return opening.with_verdict(calibration, replace(quick, points=points))


def _targeting(calibration: Calibration) -> list[str]:
    """Where the test is most precise, beside where this group is."""
    if MIXED_SIGNS in calibration.bank.cautions:
        return []
    best, lacking = opening.most_precise(calibration)
    suits = "about this group's average"
    if lacking:
        side = "below" if lacking == "harder" else "above"
        suits = f"{side} this group's average; {lacking} items would measure these people better"
    easy, hard = np.quantile(calibration.fit.parameters.difficulty, [0.05, 0.95])
    return [
        f"Most items have difficulties from {span(easy, hard, 1)}. The test is most precise at an "
        f"ability of {number(best, 1)}, {suits}."
    ]


def anchoring(calibration: BaseCalibration) -> list[str]:
    if calibration.anchor is None:
        return []
    held = calibration.summary["n_anchors"]
    added = len(calibration.responses.items) - held
    return [
        f"{count(held, 'anchor item')} held the scale of {calibration.anchor.origin.name}, and the "
        f"bank gained {count(added, 'item')}. This group's mean on that scale is "
        f"{number(calibration.summary['ability_mean'])}; percentiles still refer to the bank's "
        "own group."
    ]


def item_notes(calibration: BaseCalibration) -> list[str]:
    texts = {
        ALL_RIGHT: "Everyone got {} right ({}); only a rough difficulty can be given.",
        BELOW_CHANCE: "People did worse than chance on {} ({}). A convincing foil can do "
        "that, but so can a wrong key.",
        MISLEADS: "More people were wrong than right on {} ({}), which the bank keeps as hard.",
        NOBODY_ANSWERED: "Nobody answered {} ({}), so the bank leaves them out.",
    }
    return [
        text.format(count(len(names), "item"), name_some(names, 4))
        for note, text in texts.items()
        if (names := opening.noted(calibration, note))
    ]


def sections(calibration: Calibration) -> list[Section]:
    hidden = ["discrimination_se", "guessing_se"]
    if calibration.model == "rasch":
        hidden += ["discrimination", "guessing"]
    note = (
        "Item rest is the correlation with the other items' score. Infit and outfit are near 1 "
        "where the model holds."
    )
    items = item_table(calibration, "Items, easiest first", note, hidden)
    return [
        opening.first_section(calibration),
        Section("The scale", scale_charts(calibration)),
        _fit_section(calibration),
        Section("Items and people", [items, *ranked_people(calibration)]),
    ]


def scale_charts(calibration: BaseCalibration) -> list[Block]:
    ability, parameters = calibration.scores.estimates.ability, calibration.fit.parameters
    draws = charts.person_item_map, charts.item_curves, charts.precision
    return [draw(ability, parameters) for draw in draws]


def item_table(calibration: BaseCalibration, title: str, note: str, hidden: list[str]) -> Table:
    """The items with their fit, easiest first, and without the `hidden` columns."""
    items = calibration.items.join(calibration.model_fit.item_fit, "item", "left")
    items = items.select(pl.exclude(*hidden, "misfits", "note"), "note").sort("difficulty", "item")
    return Table(title, items, note, "items.csv", decimals=2)


def ranked_people(calibration: BaseCalibration) -> list[Table]:
    people = calibration.people.sort("ability", "person", descending=[True, False], nulls_last=True)
    note = f"Scored by {calibration.options.scoring.upper()}, with 95% intervals."
    return people_tables(people, "People, ablest first", note)


def _people_points(calibration: BaseCalibration) -> Iterator[str]:
    faults = {
        "at_chance": "could not be told from someone guessing among "
        f"{calibration.bank.choices} choices",
        "erratic": "answered erratically, missing easy items while getting hard ones",
    }
    for column, fault in faults.items():
        names = calibration.model_fit.person_fit.filter(column)["person"].unique(
            maintain_order=True
        )
        if len(names):
            yield f"{count(len(names), 'person')} {fault}: {name_some(names, 4)}."


def _fairness_points(calibration: BaseCalibration) -> Iterator[str]:
    unfair, untested = calibration.model_fit.unfair_items, calibration.model_fit.untested_groups
    if unfair:
        items = count(len(unfair), "item")
        yield f"At equal ability, groups differ on {items}: {name_some(unfair)}."
    elif unfair is not None and untested:
        yield "Among the larger groups, no item was shown to favour one of them."
    elif unfair is not None:
        yield "No item was shown to favour one group over another of equal ability."
    if untested:
        yield (
            f"Items were not checked for bias against {name_some(untested)}: that needs "
            f"{FEWEST_IN_GROUP} people in each of two groups."
        )


def _fit_section(calibration: Calibration) -> Section:
    checks = calibration.model_fit
    blocks: list[Block] = [_overall(calibration)]
    if checks.scree is not None:
        blocks.append(_scree(checks.scree))
    blocks.append(item_fit_chart(calibration))
    if checks.models is not None:
        note = "Lower BIC is better. But a fit with mixed signs is not measuring one ability."
        blocks.append(Table("Models compared", checks.models, note, decimals=1))
    return Section(
        "Is the test sound?", [*blocks, *flagged_tables(calibration, "Mantel-Haenszel, in logits")]
    )


def flagged_tables(calibration: BaseCalibration, dif_method: str) -> list[Table]:
    checks = calibration.model_fit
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
        note = f"{dif_method}, with the false discovery rate held to 5%."
        unfair = checks.dif.filter("flagged").drop("flagged", "p")
        flagged.append(("Items that favour a group", unfair, "dif", note))
    return [
        Table(title, frame, note, f"{file}.csv", most_rows=50)
        for title, frame, file, note in flagged
        if frame.height
    ]


def _overall(calibration: Calibration) -> str:
    checks, fit = calibration.model_fit, calibration.fit
    alpha = "" if checks.alpha is None else f" (Cronbach's alpha {number(checks.alpha)})"
    margins = f"M2 needs {FEWEST_M2_PEOPLE} people with the same items, and enough items to test."
    if checks.is_adaptive:
        margins = "M2 does not apply to an adaptive test."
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
    def draw(figure: Figure) -> None:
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

    caption = (
        "The band runs from the mean to the upper limit of simulated tests. A second point above "
        "it means a second dimension."
    )
    return Chart("scree", "One ability or several?", caption, draw, 3.0, half=True)


def item_fit_chart(calibration: BaseCalibration) -> Chart:
    def draw(figure: Figure) -> None:
        axes, table = figure.subplots(), calibration.model_fit.item_fit
        x, y = calibration.fit.parameters.difficulty.clip(-8, 8), table["infit"].to_numpy()
        bad = table["misfits"].to_numpy()
        axes.plot(
            x[~bad], y[~bad], "o", color=BLUE, markersize=3, alpha=0.7, rasterized=len(x) > 1000
        )
        axes.plot(x[bad], y[bad], "x", color=VERMILION)
        axes.axhline(1, color=INK, linewidth=0.8)
        low, high = axes.get_ylim()
        axes.set(xlabel="Difficulty", ylabel="Infit", ylim=(min(low, 0.7), max(high, 1.3)))

    caption = (
        "Above 1, answers to an item are noisier than the model expects. Crosses mark items whose "
        "infit or outfit is too high."
    )
    return Chart("item_fit", "Does each item fit?", caption, draw, 3.0, half=True)


PAGE = Page("Test calibration", findings, sections, methods, full_findings)

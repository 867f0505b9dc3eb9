"""The report of `calibrate` on ratings."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from facegauge.proficiency import charts
from facegauge.proficiency.calibrate import opening
from facegauge.proficiency.calibrate import report as calibrate
from facegauge.proficiency.calibrate.methods import rating_methods
from facegauge.proficiency.calibrate.rating_fit import HIGHEST_ERROR_RATIO
from facegauge.proficiency.calibrate.ratings import RatingCalibration
from facegauge.report.omissions import CANNOT_TELL, omission_points
from facegauge.report.page import Chart, Figure, Findings, Page, Section
from facegauge.report.palette import BLUE, INK, ORANGE
from facegauge.spelling import option
from facegauge.words import number, span

_MOST_DOTS = 1_000


def findings(calibration: RatingCalibration) -> Findings:
    scored, parameters = calibration.people.drop_nulls("ability"), calibration.fit.parameters
    areas, typical_se = scored["auc"].to_numpy(), float(np.median(scored["se"].to_numpy()))
    points = [
        f"{parameters.same.sum():,} of the pairs are of one identity. On the whole bank, nine in "
        f"ten people would have an AUC from {span(*np.quantile(areas, [0.05, 0.95]))}, and the "
        f"mean is {number(areas.mean())}.",
        f"Ability is in {parameters.unit}, with 0 for the calibration group's mean. It leaves out "
        "a person's leaning and boldness. People differ with an SD of "
        f"{number(calibration.ability_sd)}. A typical score has a standard error of "
        f"{number(typical_se)}, so it is within {number(1.96 * typical_se)} of the truth 95% of "
        "the time.",
        *_scale_points(calibration),
        *calibrate.anchoring(calibration),
        *calibrate.item_notes(calibration),
        *omission_points(scored, "Intervals hold either way", CANNOT_TELL),
    ]
    result = opening.quick_findings(calibration, points)
    if calibration.is_linked:
        return result
    assumption = "This scale assumes that groups who shared no pair were equally able."
    return replace(result, headline=f"{assumption} {result.headline}")


def _scale_points(calibration: RatingCalibration) -> Iterator[str]:
    categories, scale = calibration.categories, calibration.categories.scale
    bins = f", in {categories.count} bins" if categories.is_binned else ""
    text = f"The scale is {scale.in_words}{bins}."
    if len(scale.words) < 2:
        side = "below" if scale.reversed else "above"
        text += f" Ratings {side} {scale.as_written(scale.middle):zg} count as same."
    yield text
    if calibration.anchor is None and not scale.is_middle_known and categories.count > 2:
        yield f"If that is not its middle, give its ends with {option('scale', 'LOW..HIGH')}."


def full_findings(calibration: RatingCalibration) -> Findings:
    return calibrate.with_checks(calibration, findings(calibration))


def sections(calibration: RatingCalibration) -> list[Section]:
    note = (
        "Difficulty is the ability at which a pair gives evidence for neither side. Signal is the "
        "evidence for the truth that a person of average ability finds in it. Pull is what it "
        "gives to anyone, able or not, with + towards same."
    )
    items = calibrate.item_table(calibration, "Pairs, easiest first", note, hidden=["outfit"])
    scale = calibrate.scale_charts(calibration)
    dif_method = f"From each group's residuals, in {calibration.fit.parameters.unit}"
    flagged = calibrate.flagged_tables(calibration, dif_method)
    fit_chart = calibrate.item_fit_chart(calibration)
    return [
        opening.first_section(calibration),
        Section("The scale", [*scale, _styles(calibration), _signal_and_pull(calibration)]),
        Section("Is the test sound?", [_overall(calibration), fit_chart, *flagged]),
        Section("Pairs and people", [items, *calibrate.ranked_people(calibration)]),
    ]


def _overall(calibration: RatingCalibration) -> str:
    checks, thresholds = calibration.model_fit, calibration.fit.parameters.thresholds
    halves = "There are too few ratings to check scores on halves of the test."
    if checks.split_halves:
        halves = (
            f"Scores on the least alike halves differ {number(checks.split_halves[0])} times as "
            f"much as their errors allow; up to {HIGHEST_ERROR_RATIO} counts as good."
        )
    return (
        f"Reliability is {number(checks.reliability)}. {halves} Ratings are "
        f"{number(thresholds.sd_ratio)} times as noisy on same pairs as on different ones."
    )


def _styles(calibration: RatingCalibration) -> Chart:
    def draw(figure: Figure) -> None:
        axes, people = figure.subplots(), calibration.people.drop_nulls("ability")
        people = people.gather_every(people.height // _MOST_DOTS + 1)
        x, y = people["leaning", "ability"].to_numpy().T
        axes.plot(x, y, "o", color=BLUE, markersize=3.5, alpha=0.7, mew=0)
        axes.axvline(0, color=INK, linewidth=0.8)
        axes.set(xlabel="Leaning, from different to same", ylabel=charts.ABILITY_AXIS)

    caption = "One dot for each person. Leaning changes which errors they make, not their ability."
    return Chart("leaning", "Ability and leaning", caption, draw, 3.2, half=True)


def _signal_and_pull(calibration: RatingCalibration) -> Chart:
    def draw(figure: Figure) -> None:
        axes, items = figure.subplots(), calibration.items.drop_nulls("pull")
        items = items.gather_every(items.height // _MOST_DOTS + 1)
        for same, label, colour, marker in ((1, "same", BLUE, "o"), (0, "different", ORANGE, "s")):
            x, y = items.filter(same=same)["pull", "signal"].to_numpy().T
            axes.plot(x, y, marker, color=colour, markersize=3.5, alpha=0.8, mew=0, label=label)
        axes.axvline(0, color=INK, linewidth=0.8)
        axes.set(xlabel="Pull, from different to same", ylabel="Signal")
        axes.update_datalim([(0, 0)])
        axes.autoscale_view()
        figure.legend(loc="outside upper right", ncols=2)

    caption = "A pair is hard if ability finds little in it, or if it pulls to the wrong side."
    return Chart("pull", "Why pairs are hard", caption, draw, 3.2, half=True)


PAGE = Page("Test calibration", findings, sections, rating_methods, full_findings)

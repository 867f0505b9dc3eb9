"""Held-out figures in words, and as a chart."""

from collections.abc import Sequence
from math import isnan
from typing import TYPE_CHECKING

from facegauge import words
from facegauge.errors import name_some
from facegauge.numerics.fusion.held_out import FEWEST_OF_A_KIND
from facegauge.report.page import Block, Chart, Table, Tile
from facegauge.report.palette import BLUE, GREY, INK, VERMILION
from facegauge.teams.outlook import Outlook

if TYPE_CHECKING:
    from matplotlib.figure import Figure

AUC_MEANING = (
    "AUC is the chance that a same-identity case scores above a different-identity one: 0.5 is "
    "guessing and 1 is perfect. Errors here are 1 − AUC."
)
_BASELINES = {
    "alone": "working alone",
    "random": "random teams that average",
    "random_weighted": "random teams with these weights",
    "machine_alone": "the machine alone",
}
_COLOURS = {"better": BLUE, "worse": VERMILION}


def area(value: float | None) -> str:
    return words.number(value, 3)


def headline(outlook: Outlook, subject: str, rival: str, rival_name: str) -> str:
    expected, gain = outlook.expected, outlook.gains[rival]
    if isnan(expected.value):
        return (
            f"This test is too short to tell how {subject} will do on new cases. That needs at "
            f"least {FEWEST_OF_A_KIND} items of each kind, and far more for a useful answer."
        )
    against = f"{rival_name} ({area(outlook.baselines[rival].value)})"
    ending = {
        "better": f"That beats {against}, with {_change_in_errors(outlook, rival)}.",
        "worse": f"That is worse than {against}.",
    }.get(gain.verdict, f"This test is too short to tell whether that beats {against}.")
    return (
        f"On new cases, {subject} should reach an AUC of {area(expected.value)} (95% interval "
        f"{words.span(expected.lower, expected.upper, 3)}). {ending}"
    )


def tiles(outlook: Outlook, rival: str, rival_name: str) -> list[Tile]:
    expected = outlook.expected
    interval = "" if isnan(expected.value) else words.span(expected.lower, expected.upper, 3)
    return [
        Tile("Expected on new cases", area(expected.value), interval or "too few items"),
        Tile(rival_name, area(outlook.baselines[rival].value), "AUC"),
        Tile("People alone", area(outlook.baselines["alone"].value), "mean AUC"),
        Tile("In sample", area(outlook.in_sample), "on the items used to choose"),
    ]


def points(outlook: Outlook, weakest: str) -> list[str]:
    in_sample = (
        f"In sample, on the very items used to choose, the AUC is {area(outlook.in_sample)}. "
        "Do not plan on that figure."
    )
    if isnan(outlook.expected.value):
        return [in_sample, AUC_MEANING]
    found = [_gain_sentence(outlook, name) for name in outlook.gains if name != "random_weighted"]
    low = outlook.weakest
    if not isnan(low.value):
        advice = (
            f"allow for a worst team as low as {area(low.lower)}"
            if low.lower > 0.5
            else "a test this short cannot vouch for every team"
        )
        found.append(
            f"The team that looks weakest is {weakest}: expect about {area(low.value)}. One team's "
            f"figure is uncertain, and another may prove weaker, so {advice}."
        )
    return [*found, in_sample, AUC_MEANING]


def listed(names: Sequence[str], sentence: str) -> list[str]:
    """The sentence with the names in its braces, or nothing if there are none."""
    return [sentence.format(name_some(names, 8))] if names else []


def blocks(outlook: Outlook, n_folds: int) -> list[Block]:
    if isnan(outlook.expected.value):
        return []
    table = outlook.table
    return [
        f"A few items were set aside, {n_folds} times over. Each time every choice was made again "
        "without them, and then scored on them. Intervals allow for the luck of which items were "
        "in the test. They hold for these people, on cases like the test's.",
        _gains_chart(outlook),
        Table(
            "Gains in AUC", table.with_columns(table["baseline"].replace(_BASELINES)), decimals=4
        ),
    ]


def _change_in_errors(outlook: Outlook, name: str) -> str:
    cut = outlook.gains[name].value / max(1 - outlook.baselines[name].value, 1e-12)
    return f"{words.percent(abs(cut))} {'fewer' if cut >= 0 else 'more'} errors"


def _gain_sentence(outlook: Outlook, name: str) -> str:
    gain = outlook.gains[name]
    verdict = "cannot be told from zero"
    if gain.verdict == "better":
        verdict = _change_in_errors(outlook, name)
    elif gain.verdict == "worse":
        verdict = "a loss"
    return (
        f"Gain over {_BASELINES[name]}: {words.number(gain.value, 3, signed=True)} "
        f"({words.span(gain.lower, gain.upper, 3)}), {verdict}."
    )


def _gains_chart(outlook: Outlook) -> Chart:
    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        gains, rows = outlook.gains.values(), range(len(outlook.gains))
        colours = [_COLOURS.get(gain.verdict, GREY) for gain in gains]
        axes.axvline(0, color=INK, linewidth=0.9)
        axes.hlines(rows, [g.lower for g in gains], [g.upper for g in gains], colours, linewidth=3)
        axes.scatter([gain.value for gain in gains], rows, 60, colours, zorder=3)
        axes.set_yticks(rows, [f"over {_BASELINES[name]}" for name in outlook.gains])
        axes.set(ylim=(len(rows) - 0.4, -0.6), xlabel="Gain in AUC on new cases")

    return Chart(
        "gains",
        "What the policy gains",
        "Dots are estimates and bars 95% intervals. A grey bar crosses zero: that gain is not "
        "established.",
        draw,
        height=0.9 + 0.4 * len(outlook.gains),
    )

"""The report of `decide`."""

from collections.abc import Callable, Iterator
from math import ceil

import numpy as np
import polars as pl

from facegauge import words
from facegauge.errors import name_some
from facegauge.report.page import Block, Chart, Figure, Findings, Page, Section, Table, Tile
from facegauge.report.palette import BLUE, GREY, ORANGE
from facegauge.report.partnership import area, chosen_items, listed
from facegauge.spelling import option
from facegauge.teams.decide import CALLS, EVERYONE, Decisions

#: Some new values always pass the test's extremes. A larger share than this is worth a caution.
_OFTEN_BEYOND = 0.2


def findings(decided: Decisions) -> Findings:
    summary = decided.summary
    teams, cases = words.count(summary["n_teams"], "team"), words.count(summary["n_items"], "case")
    n_scored = summary["n_decisions"] - summary["n_unscored"]
    tiles = [Tile("Cases", f"{summary['n_items']:,}"), Tile("Scores", f"{n_scored:,}")]
    if decided.rates:
        same, different, refer = (f"{summary[f'n_{call}']:,}" for call in CALLS)
        headline = (
            f"{teams} judged {cases}. Of the {summary['n_decisions']:,} decisions, {same} are "
            f"'same' and {different} 'different', and {refer} are referred for another look."
        )
        tiles += [Tile(call.capitalize(), f"{summary[f'n_{call}']:,}") for call in CALLS]
    else:
        headline = f"{teams} scored {cases}. A higher score means the same identity."
    headline = " ".join([*_alarms(decided), headline])
    return Findings(headline, _points(decided), _cautions(decided), tiles)


def _alarms(decided: Decisions) -> Iterator[str]:
    summary, broken = decided.summary, decided.summary["broken_promises"]
    for key in broken:
        name, show, promise = _PROMISES[key]
        seen = summary[key if key == "auc" else f"observed_{key}"]
        yield (
            f"The policy does not hold on these cases: the {name} is {show(seen)}, where it "
            f"promised {show(summary[promise])}."
        )
    if names := summary["shifted"]:
        whose = "" if names == [EVERYONE] else f" of {name_some(names)}"
        yield (
            f"The ratings{whose} have shifted since the policy's test, more than another mix of "
            "same and different cases can explain, so its error rates may not hold."
        )
    if broken or names:
        yield "Make a new policy from a fresh test."
    if models := decided.policy.chosen_by:
        yield chosen_items(models, "what weights or error rates are right")


def sections(decided: Decisions) -> list[Section]:
    blocks: list[Block] = []
    if decided.decisions["score"].count() > 1:
        blocks.append(_scores_chart(decided))
    table = decided.decisions if decided.rates else decided.decisions.drop("call")
    if all((each.drop_nulls() % 1 == 0).all() for each in table.select("^rating_.$")):
        table = table.with_columns(pl.col("^rating_.$").cast(pl.Int64, strict=False))
    note = "Scores rank one team's cases. Each team has cut-offs of its own."
    blocks.append(Table("Each team and case", table, note, "decisions.csv"))
    teams: list[Block] = [Table("Counts and cut-offs", decided.teams, file="teams.csv")]
    if decided.unused.height:
        teams.append(Table("Ratings that were not used", decided.unused, file="unused.csv"))
    return [Section("Decisions", blocks), Section("Teams", teams)]


def _rate(rate: float | None) -> str:
    return words.percent(rate, 1 if rate is None or rate >= 0.001 or rate == 0 else 3)


#: Each promise's name, how it is shown, and where the summary has what was promised.
_PROMISES: dict[str, tuple[str, Callable[[float], str], str]] = {
    "auc": ("mean AUC", area, "held_out_auc"),
    "false_match_rate": ("false-match rate", _rate, "false_match_rate"),
    "miss_rate": ("miss rate", _rate, "miss_rate"),
}


def _points(decided: Decisions) -> list[str]:
    summary, lowest = decided.summary, decided.summary["lowest_false_match_rate"]
    points = []
    if decided.rates:
        points.append(
            f"On cases like the test's, at most {_rate(decided.rates.false_match)} of "
            "different-identity cases should be called same, and at most "
            f"{_rate(decided.rates.miss)} of same-identity cases different, on average. With the "
            "luck of the test's items, a team's own false-match rate could be as high as "
            f"{_rate(summary['false_match_rate_upper'])}."
        )
    elif lowest is None:
        points.append("The policy's test was too short to support same or different calls.")
    else:
        points.append(
            f"For same, different or refer calls, add {option('false_match_rate')}. The policy's "
            f"test supports {ceil(lowest * 1e4) / 1e4:g} and above."
        )
    if summary.get("auc") is not None:
        expected = summary["held_out_auc"]
        points.append(
            f"The truth is given: the teams' mean AUC is {area(summary['auc'])}"
            + ("." if expected is None else f", where the policy expected {area(expected)}.")
        )
    if "observed_miss_rate" in summary:
        points.append(
            f"Here the false-match rate is {_rate(summary['observed_false_match_rate'])}, the "
            f"miss rate {_rate(summary['observed_miss_rate'])} and the referral rate "
            f"{_rate(summary['n_refer'] / summary['n_decisions'])}."
        )
    if disputed := summary["n_disputed"]:
        points.append(
            f"In {words.count(disputed, 'decision')} a member is sure of one answer, against a "
            f"partner or the score. {'They are referred' if decided.rates else 'See the notes'}."
        )
    if not decided.policy.usage:
        points.append("This policy is too old to show whether ratings have shifted since its test.")
    if summary["reversed"]:
        points.append("As in the policy's test, lower ratings were read as the same identity.")
    if any(machine.scale.reversed for machine in decided.policy.machines):
        points.append(
            "As in the policy's test, lower machine scores were read as the same identity."
        )
    return points


def _cautions(decided: Decisions) -> list[str]:
    summary = decided.summary
    cautions = listed(
        summary["unknown_people"], "The policy has no team for {}, so their ratings were not used."
    )
    if summary["n_unscored"]:
        cautions.append(
            f"{summary['n_unscored']:,} of {words.count(summary['n_decisions'], 'row')} have no "
            "score, because a partner's rating or a machine's score is missing. See the notes."
        )
    n_scores = summary["n_items"] * len(decided.policy.machines)
    for noun, n, of in (
        ("rating", summary["n_ratings_beyond_test"], summary["n_decisions"]),
        ("machine score", summary["n_scores_beyond_test"], n_scores),
    ):
        if n > _OFTEN_BEYOND * of:
            cautions.append(
                f"Outside the range seen in the test: {words.count(n, noun)}. If the scale has "
                "changed, or these cases are unlike the test's, the policy's rates may not hold."
            )
    if decided.rates:
        active = decided.teams.filter(pl.col("n_items") > 0)
        for column, call in (("same_above", "same"), ("different_below", "different")):
            cautions += listed(
                active.filter(pl.col(column).is_null())["team"].to_list(),
                f"The test was too short for {{}} to call any case {call} at this rate.",
            )
    return cautions


def _scores_chart(decided: Decisions) -> Chart:
    def draw(figure: Figure) -> None:
        axes, scored = figure.subplots(), decided.decisions.drop_nulls("score")
        edges = np.histogram_bin_edges(scored["score"].to_numpy(), 40)
        parts = {"scored": (scored, BLUE)}
        if decided.rates:
            colours = zip(CALLS, (BLUE, ORANGE, GREY), strict=True)
            parts = {call: (scored.filter(pl.col("call") == call), hue) for call, hue in colours}
        below = np.zeros(len(edges) - 1)
        for label, (part, colour) in parts.items():
            top = below + np.histogram(part["score"].to_numpy(), edges)[0]
            axes.stairs(top, edges, baseline=below, fill=True, color=colour, label=label)
            below = top
        axes.set(xlabel="Score", ylabel="Decisions")
        if decided.rates:
            axes.legend()

    return Chart("scores", "Scores", "Higher scores mean the same identity.", draw, height=2.8)


PAGE = Page("Decisions on new cases", findings, sections)

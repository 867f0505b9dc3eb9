"""The report of `pair`."""

from collections.abc import Iterator
from math import isnan

import polars as pl

from facegauge.casework import partnership_report as shared
from facegauge.casework.item_groups.report import item_group_sections, with_item_groups
from facegauge.casework.pair.analysis import Pairing
from facegauge.casework.pair.methods import methods
from facegauge.casework.partnership_report import listed
from facegauge.casework.performance import HELD_OUT
from facegauge.casework.ratios_report import ratio_sections
from facegauge.report.page import Block, Chart, Figure, Findings, Page, Section, Table
from facegauge.report.palette import BLUE, GREY, ORANGE


def findings(pairing: Pairing) -> Findings:
    summary, performance = pairing.summary, pairing.performance
    noun = "pair" if pairing.options.team_size == 2 else "team"
    n_teams = summary["n_teams"]
    subject = f"this {noun}" if n_teams == 1 else f"these {n_teams:,} {noun}s"
    rival = f"{noun}s formed at random"
    points = [
        *listed(summary["no_weight"], "The ratings of {} carry no weight in their team."),
        *shared.held_out_points(performance, pairing.pairs["in_sample_auc"]),
        _method(pairing),
    ]
    overall = Findings(
        shared.held_out_headline(performance, subject, "random", rival),
        points,
        list(_cautions(pairing)),
        next_step=_next_step(pairing, noun),
    )
    return with_item_groups(overall, pairing.item_groups)


def _next_step(pairing: Pairing, noun: str) -> str:
    if isnan(pairing.performance.expected.value):
        return "Give a longer test before you choose partners."
    if pairing.performance.gains["random"].verdict == "worse":
        return f"Do not fix these {noun}s. Choose partners freely, or give a longer test."
    return f"Form the {noun}s below. Partners judge each case separately, and must not confer."


def sections(pairing: Pairing) -> list[Section]:
    note = (
        "A weight is a member's share of the team's score. In-sample AUCs flatter, and on a "
        "short test they are too noisy to rank teams by."
    )
    teams = Table("Teams", pairing.pairs.drop("team"), note, "pairs.csv")
    new_cases = shared.held_out_blocks(pairing.performance, len(pairing.validation.folds))
    new_cases += [_weights_chart(pairing), _sizes_chart(pairing.team_sizes)]
    return [
        Section("Who works with whom", [*_chart_of_errors(pairing), _table_of_teams(pairing)]),
        Section("Weights and AUCs", [teams, Table("People", pairing.people, file="people.csv")]),
        Section("On new cases", new_cases),
        *item_group_sections(pairing.item_groups),
        *ratio_sections(pairing.ratios),
        *shared.paper_sections(pairing.dyads.proximal_rule, "two people", pairing.systems),
    ]


def _chart_of_errors(pairing: Pairing) -> list[Block]:
    noun = "pairs" if pairing.options.team_size == 2 else "teams"
    names = {"alone": "Working alone", "random": f"Random {noun}", HELD_OUT: f"These {noun}"}
    return shared.wrong_calls_chart(pairing.performance, names)


def _table_of_teams(pairing: Pairing) -> Table:
    """Each team's members, with each one's say as a percentage."""
    members = []
    for at, name in enumerate(pairing.pairs.select("^person_.$").columns, 1):
        say = (100 * pl.col(name.replace("person", "weight"))).round().cast(pl.Int64)
        members.append(pl.format("{} ({}%)", name, say).alias(f"partner {at}"))
    note = "The percentage is how much each one's rating counts in their joint score."
    return Table("Who works with whom", pairing.pairs.select(*members, "^site$"), note, "pairs.csv")


def _method(pairing: Pairing) -> str:
    """How the teams were chosen and their ratings combined, in words."""
    text = "Partners' ratings are averaged, as in the partnership paper."
    if pairing.options.method == "weighted":
        text = (
            "Each person's ratings are weighted by their skill, and partners are matched so that "
            "their errors differ."
        )
    if pairing.options.team_size > 2:
        text += " Teams of three or more come from a heuristic: good, but not proven the best."
    return text


def _cautions(pairing: Pairing) -> Iterator[str]:
    yield from shared.by_note(pairing.people.filter(pl.col("team").is_null()), "In no team")
    released = [" and ".join(pair) for pair in pairing.constraints.released]
    yield from listed(released, "Not kept together, because one is unavailable: {}.")
    panel = pairing.panel
    n_possible = len(panel.auc) * (len(panel.auc) - 1) // 2
    if n_short := n_possible - int(panel.overlap.sum()) // 2:
        yield (
            f"{n_short:,} of the {n_possible:,} possible pairs share too few items to be judged "
            f"(fewer than {panel.needed[0]} same-identity or {panel.needed[1]} "
            "different-identity), and were not considered."
        )
    without_auc = pairing.pairs.filter(pl.col("in_sample_auc").is_null())["team"].to_list()
    yield from listed(without_auc, "Too few items in common for an AUC: {}.")


def _weights_chart(pairing: Pairing) -> Chart:
    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        placed = pairing.people.drop_nulls("team")
        shared.scatter(axes, placed["auc"].to_numpy(), placed["weight"].to_numpy(), color=BLUE)
        axes.axhline(1 / pairing.options.team_size, color=GREY, linewidth=0.9)
        axes.set(xlabel="Own AUC", ylabel="Weight in the team", ylim=(-0.04, 1.04))

    return Chart(
        "weights",
        "Each person's say",
        "The line marks an equal share. A weight also depends on the partner, and on how widely "
        "the person uses the scale.",
        draw,
        height=3.0,
        half=True,
    )


def _sizes_chart(sizes: pl.DataFrame) -> Chart:
    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        axes.plot(sizes["size"], sizes["average_auc"], "s--", color=ORANGE, label="averaged")
        if "weighted_auc" in sizes.columns:
            axes.plot(sizes["size"], sizes["weighted_auc"], "o-", color=BLUE, label="weighted")
        axes.set(xlabel="People in a team", ylabel="AUC on new cases", xticks=sizes["size"])
        axes.legend(loc="lower right")

    return Chart(
        "team_size",
        "Accuracy against team size",
        "A few hundred teams of each size, drawn at random whatever their sites.",
        draw,
        height=3.0,
        half=True,
    )


PAGE = Page("Who should work with whom", findings, sections, methods)

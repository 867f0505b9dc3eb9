"""`facegauge pair`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import facegauge as fg
from facegauge.cli.app import Seed, command
from facegauge.cli.reading import RATING_OPTIONS

Ratings = Annotated[Path, Argument(help="A table of person, item, rating and same.")]
Reverse = Annotated[bool, Option("--reverse", help="A lower rating means the same identity.")]
Repeats = Annotated[
    int | None,
    Option(help="Rounds of cross-validation. Default: 8, and fewer for large tests."),
]


@command("Choose partners", RATING_OPTIONS)
def pair(
    ratings: Ratings,
    method: Annotated[
        str, Option(help="weighted, or average (the partnership paper's plain averages).")
    ] = "weighted",
    reverse: Reverse = False,
    roster: Annotated[
        Path | None, Option(help="The people to place: person, and any of site, shift and absent.")
    ] = None,
    within: Annotated[
        list[str] | None,
        Option(help="A roster column that no team crosses; repeatable. Default: site and shift."),
    ] = None,
    absent: Annotated[list[str] | None, Option(help="Someone to leave out; repeatable.")] = None,
    forbid: Annotated[
        Path | None, Option(help="A table of person_a and person_b who may not work together.")
    ] = None,
    fix: Annotated[
        Path | None, Option(help="A table of person_a and person_b who must work together.")
    ] = None,
    team_size: Annotated[
        int, Option(help="People in each team. Teams of three or more come from a heuristic.")
    ] = 2,
    objective: Annotated[
        str, Option(help="Which team to make best: the mean, or the weakest.")
    ] = "mean",
    odd: Annotated[
        str, Option(help="Someone left over stays spare, or may join a team.")
    ] = "spare",
    min_shared: Annotated[
        int, Option(help="Items of each kind that two people must both have rated to be paired.")
    ] = 5,
    repeats: Repeats = None,
    seed: Seed = 0,
    **read: Any,
) -> Any:
    """Choose who works with whom, and see how they will do on new cases."""
    return fg.pair(
        ratings,
        method=method,
        reverse=reverse,
        roster=roster,
        within=within,
        absent=absent,
        forbid=forbid,
        fix=fix,
        team_size=team_size,
        objective=objective,
        odd=odd,
        min_shared=min_shared,
        repeats=repeats,
        seed=seed,
        **read,
    )

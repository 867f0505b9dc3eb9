"""`facegauge fuse`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import facegauge as fg
from facegauge.cli.app import Seed, command
from facegauge.cli.commands.pair import Ratings, Repeats, Reverse
from facegauge.cli.reading import RATING_OPTIONS


@command("Choose partners", RATING_OPTIONS)
def fuse(
    ratings: Ratings,
    machine: Annotated[
        list[Path], Option(help="A table of item and score; repeatable for several machines.")
    ],
    method: Annotated[
        str, Option(help="weighted, or threshold (the partnership paper's rule).")
    ] = "weighted",
    reverse: Reverse = False,
    machine_reverse: Annotated[
        bool, Option("--machine-reverse", help="A lower score means the same identity.")
    ] = False,
    keep_person: Annotated[
        bool, Option("--keep-person", help="Give a person at least a quarter of every decision.")
    ] = False,
    scaling: Annotated[
        str, Option(help="For the paper's rule: sd (match the ratings' spread), or printed.")
    ] = "sd",
    gap: Annotated[
        str,
        Option(help="For the paper's rule: signed, or absolute (also drop people far ahead)."),
    ] = "signed",
    repeats: Repeats = None,
    seed: Seed = 0,
    **read: Any,
) -> Any:
    """Combine each person with a machine, and see how they will do on new cases."""
    return fg.fuse(
        ratings,
        machine,
        method=method,
        reverse=reverse,
        machine_reverse=machine_reverse,
        keep_person=keep_person,
        scaling=scaling,
        gap=gap,
        repeats=repeats,
        seed=seed,
        **read,
    )

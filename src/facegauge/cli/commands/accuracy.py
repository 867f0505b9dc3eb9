"""`facegauge accuracy`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import facegauge as fg
from facegauge.cli.app import command
from facegauge.cli.reading import RATING_OPTIONS


@command("Measure people", RATING_OPTIONS)
def accuracy(
    ratings: Annotated[Path, typer.Argument(help="Table of person, item, rating and same.")],
    machine: Annotated[
        list[Path] | None,
        typer.Option(help="Table of item and score, to set beside the people. Repeatable."),
    ] = None,
    reverse: Annotated[
        bool, typer.Option("--reverse", help="A lower rating means the same identity.")
    ] = False,
    machine_reverse: Annotated[
        bool, typer.Option("--machine-reverse", help="A lower score means the same identity.")
    ] = False,
    neutral: Annotated[
        float | None,
        typer.Option(
            help="The rating that means 'cannot tell', for error rates.",
            show_default="the scale's middle",
        ),
    ] = None,
    **read: Any,
) -> Any:
    """Measure each person's accuracy (AUC) from same-or-different ratings."""
    return fg.accuracy(
        ratings,
        machine=machine,
        reverse=reverse,
        machine_reverse=machine_reverse,
        neutral=neutral,
        **read,
    )

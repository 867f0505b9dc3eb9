"""`facegauge calibrate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import facegauge as fg
from facegauge.cli.app import Seed, command
from facegauge.cli.reading import RESPONSE_OPTIONS


@command("Measure people", RESPONSE_OPTIONS)
def calibrate(
    responses: Annotated[Path, typer.Argument(help="Table of right and wrong answers.")],
    model: Annotated[
        str,
        typer.Option(
            help="auto, rasch, 2pl or 3pl. auto is Rasch, with one guessing floor where the "
            "answers support it."
        ),
    ] = "auto",
    guessing: Annotated[
        str | None,
        typer.Option(help="A fixed guessing floor such as 1/3, or 'shared' to estimate one."),
    ] = None,
    choices: Annotated[
        int, typer.Option(help="Choices for each item. Sets what counts as chance.")
    ] = 3,
    anchor: Annotated[
        Path | None, typer.Option(help="A bank to add to. Its items and its scale stay fixed.")
    ] = None,
    scoring: Annotated[str, typer.Option(help="How to score people: wle, eap, map or ml.")] = "wle",
    seed: Seed = 0,
    **read: Any,
) -> Any:
    """Put items and people on one scale, and check that the test is sound."""
    return fg.calibrate(
        responses,
        model,
        guessing=guessing,
        choices=choices,
        anchor=anchor,
        scoring=scoring,
        seed=seed,
        **read,
    )

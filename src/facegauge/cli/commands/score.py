"""`facegauge score`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import facegauge as fg
from facegauge.cli.app import command
from facegauge.cli.reading import RESPONSE_OPTIONS


@command("Measure people", RESPONSE_OPTIONS)
def score(
    bank: Annotated[Path, typer.Argument(help="bank.json, or a table of item,difficulty.")],
    responses: Annotated[Path, typer.Argument(help="Table of right and wrong answers.")],
    method: Annotated[str, typer.Option(help="wle, eap, map or ml.")] = "wle",
    pass_mark: Annotated[
        float | None, typer.Option(help="The ability, in logits, that is needed to pass.")
    ] = None,
    confidence: Annotated[
        float,
        typer.Option(help="How sure a pass or a fail must be. The default is the 95% interval's."),
    ] = 0.975,
    sheets: Annotated[
        bool, typer.Option("--sheets", help="Also write a private one-page sheet for each person.")
    ] = False,
    **read: Any,
) -> Any:
    """Score people on any items of a bank, and judge them against a pass mark."""
    return fg.score(
        bank, responses, method, pass_mark=pass_mark, confidence=confidence, sheets=sheets, **read
    )

"""`facegauge compare`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import facegauge as fg
from facegauge.cli.app import command
from facegauge.cli.reading import RESPONSE_OPTIONS


@command("Measure people", RESPONSE_OPTIONS)
def compare(
    bank: Annotated[Path, typer.Argument(help="bank.json, or a table of item,difficulty.")],
    responses: Annotated[
        Path, typer.Argument(help="Right and wrong answers. A group column has groups compared.")
    ],
    forms: Annotated[
        Path | None, typer.Option(help="Table of form and item: are the forms equally hard?")
    ] = None,
    other_bank: Annotated[
        Path | None, typer.Option(help="A second calibration, to link and set against the first.")
    ] = None,
    scores: Annotated[
        list[Path] | None,
        typer.Option(help="Other tests: person and score columns, or a people.csv. Repeatable."),
    ] = None,
    occasion: Annotated[
        str | None,
        typer.Option(help="Use this occasion only.", show_default="each person's first"),
    ] = None,
    pool_occasions: Annotated[
        bool, typer.Option("--pool-occasions", help="Score each person on all their sittings.")
    ] = False,
    scoring: Annotated[str, typer.Option(help="How to score people: wle, eap, map or ml.")] = "wle",
    **read: Any,
) -> Any:
    """Compare groups, forms, banks and other tests, and high with low ability."""
    return fg.compare(
        bank,
        responses,
        forms=forms,
        other_bank=other_bank,
        scores=scores,
        occasion=occasion,
        pool_occasions=pool_occasions,
        scoring=scoring,
        **read,
    )

"""`facegauge link`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import facegauge as fg
from facegauge.cli.app import command


@command("Measure people")
def link(
    bank: Annotated[Path, typer.Argument(help="The bank whose scale is kept.")],
    other: Annotated[Path, typer.Argument(help="The bank to bring onto that scale.")],
) -> Any:
    """Join two banks through their common items, and flag items that have drifted."""
    return fg.link(bank, other)

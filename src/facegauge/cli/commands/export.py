"""`facegauge export`."""

from typing import Annotated, Any

import typer

import facegauge as fg
from facegauge.cli.app import command
from facegauge.server.settings import DEFAULT_DATABASE


@command("Make and give a test")
def export(
    database: Annotated[
        str,
        typer.Argument(envvar="FACEGAUGE_DATABASE", help="The server's file or PostgreSQL URL."),
    ] = DEFAULT_DATABASE,
    test: Annotated[str | None, typer.Option(help="The test's name, if there are several.")] = None,
    occasion: Annotated[str | None, typer.Option(help="Only this occasion.")] = None,
    finished_only: Annotated[
        bool, typer.Option("--finished-only", help="Leave out sittings that are not finished.")
    ] = False,
) -> Any:
    """Write a test's answers as the tables that the other commands read."""
    return fg.export(database, test=test, occasion=occasion, finished_only=finished_only)

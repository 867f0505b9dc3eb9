"""`facegauge demo`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import facegauge as fg
from facegauge.cli.app import Seed, app, exit_on_bad_input, save_and_print
from facegauge.cli.progress_bar import progress_bar

if TYPE_CHECKING:
    from facegauge.server.serving import Ready


@app.command(rich_help_panel="Start here")
def demo(
    out: Annotated[Path, typer.Option(help="Folder to write.")] = Path("demo-results"),
    no_report: Annotated[bool, typer.Option("--no-report", help="Skip the reports.")] = False,
    serve: Annotated[
        bool, typer.Option("--serve", help="Instead, open working tests and the admin pages.")
    ] = False,
    port: Annotated[int, typer.Option(min=0, max=65535, help="Port for --serve.")] = 8000,
    seed: Seed = 0,
) -> None:
    """Run the whole workflow on simulated data, and leave its input files as examples."""
    if not serve:
        save_and_print(lambda: fg.demo(seed=seed), out, report=not no_report, figures=False)
        return
    from facegauge.server.demonstration import serve_demo

    with exit_on_bad_input():
        with progress_bar():
            folder = fg.demo(seed=seed, materials_only=True).save(out / "server", report=False)
        serve_demo(
            folder,
            triads=folder / "build",
            pairs=folder / "build-pairs",
            forms=folder / "forms/forms.csv",
            bank=folder / "calibrate/bank.json",
            on_ready=_open,
            port=port,
        )


def _open(ready: "Ready") -> None:
    from facegauge.cli.commands.serve import announce

    announce(ready)
    if sys.stdout.isatty():
        typer.launch(f"{ready.url}/admin")
        typer.launch(next(iter(ready.links.values()))["link"][0])

"""The typer application, and what all commands share: output options, errors and printing."""

import inspect
import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from facegauge.cli.progress_bar import progress_bar
from facegauge.errors import InputError
from facegauge.version import __version__

if TYPE_CHECKING:
    from facegauge.verbs.result import Result

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    # A traceback's local variables would show people's data.
    pretty_exceptions_enable=False,
)

Seed = Annotated[int, typer.Option(min=0, help="Seed for anything random, so that reruns agree.")]


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"facegauge {__version__}")
        raise typer.Exit


@app.callback()
def facegauge(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Measure how well people compare faces, and choose who should work with whom."""


def option(name: str, kind: Any, default: Any, text: str, panel: str) -> inspect.Parameter:
    """An option that several commands share."""
    flag = typer.Option(f"--{name.replace('_', '-')}", help=text, rich_help_panel=panel)
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, flag]
    )


@contextmanager
def exit_on_bad_input() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        say(f"Error: {error}", to_stderr=True)
        raise typer.Exit(2) from None


def say(text: str, *, to_stderr: bool = False) -> None:
    """Print, without the control characters through which a name could drive the terminal."""
    printable = "".join(char if char.isprintable() or char == "\n" else " " for char in text)
    typer.echo(printable, err=to_stderr)


def command(
    panel: str, shared: Sequence[inspect.Parameter] = ()
) -> Callable[[Callable[..., "Result[Any]"]], None]:
    """Register a function that returns a result. The `shared` options reach its `**options`."""

    def register(verb: Callable[..., "Result[Any]"]) -> None:
        def run(*, out: Path, no_report: bool, figures: bool, **arguments: Any) -> None:
            save_and_print(lambda: verb(**arguments), out, report=not no_report, figures=figures)

        own = [
            parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
            for parameter in inspect.signature(verb).parameters.values()
            if parameter.kind is not inspect.Parameter.VAR_KEYWORD
        ]
        output = [
            option("out", Path, Path(f"{verb.__name__}-results"), "Folder to write.", "Output"),
            option("no_report", bool, False, "Skip report.html.", "Output"),
            option("figures", bool, False, "Also save each figure as SVG and PNG.", "Output"),
        ]
        parameters = [*own, *output, *shared]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        app.command(verb.__name__, help=verb.__doc__, rich_help_panel=panel)(run)

    return register


def save_and_print(
    work: Callable[[], "Result[Any]"], out: Path, *, report: bool, figures: bool
) -> None:
    with exit_on_bad_input(), progress_bar():
        result = work()
        result.save(out, report=report, figures=figures)
    for origin in result.origins:
        if origin.description:
            say(textwrap.fill(f"Read {origin.name}: {origin.description}", 88))
    findings = result.findings if report else result.page.findings(result.analysis)
    say(f"\n{findings}\n")
    say(f"Open {out / 'report.html'}" if report else f"Saved in {out}")

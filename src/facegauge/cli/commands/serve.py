"""`facegauge serve`."""

import inspect
from contextlib import ExitStack
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import facegauge as fg
from facegauge.cli.app import app, exit_on_bad_input, option, say
from facegauge.cli.progress_bar import progress_bar
from facegauge.server.settings import DEFAULT_DATABASE, Settings

if TYPE_CHECKING:
    from facegauge.server.serving import Ready


def _in(panel: str, text: str, *flags: str, **more: Any) -> Any:
    return typer.Option(*flags, help=text, rich_help_panel=panel, **more)


def serve(
    items: Annotated[
        Path | None,
        typer.Argument(help="A build folder or items table to make a test of. Optional."),
    ] = None,
    test: Annotated[
        str | None, _in("Test", "The test's name. By default, the name of the items' folder.")
    ] = None,
    forms: Annotated[Path | None, _in("Test", "Table of form,item: one form a sitting.")] = None,
    bank: Annotated[Path | None, _in("Test", "Bank to score on and to adapt from.")] = None,
    people: Annotated[Path | None, _in("People", "Table of person and optional group.")] = None,
    occasion: Annotated[str, _in("People", "The occasion that these links are for.")] = "1",
    links: Annotated[
        Path | None, _in("People", "New file for the links. By default links.csv, or links-2.csv.")
    ] = None,
    database: Annotated[
        str, _in("Server", "SQLite file or PostgreSQL URL.", envvar="FACEGAUGE_DATABASE")
    ] = DEFAULT_DATABASE,
    host: Annotated[str, _in("Server", "Address to listen on.")] = "127.0.0.1",
    port: Annotated[int, _in("Server", "Port to listen on; 0 takes any free one.")] = 8000,
    url: Annotated[str | None, _in("Server", "The address that people use, for links.")] = None,
    workers: Annotated[int, _in("Server", "Processes. Use several with PostgreSQL.")] = 1,
    reset_password: Annotated[
        bool, _in("Server", "Make a new administrator's password.", "--reset-password")
    ] = False,
    setup_only: Annotated[
        bool, _in("Server", "Make the test, links and password, and stop.", "--setup-only")
    ] = False,
    **settings: Any,
) -> None:
    """Give tests in a browser, with an administrator's pages behind a password.

    With no options, starts the server; tests and people are then added in the browser.
    """
    given = {name: value for name, value in locals().items() if name != "settings"}
    with exit_on_bad_input(), ExitStack() as setting_up:
        setting_up.enter_context(progress_bar())

        def on_ready(ready: "Ready") -> None:
            setting_up.close()
            announce(ready)

        fg.serve(**given, **settings, on_ready=on_ready)


def announce(ready: "Ready") -> None:
    """Say where the server is, and show the secrets that cannot be shown again."""
    say(f"Database: {ready.database}")
    for name, table in ready.links.items():
        made = table.drop_nulls("link")
        if ready.links_file:
            say(f"Links to '{name}': {made.height:,}, in {ready.links_file}. Keep it private.")
        elif made.height:
            say(f"\n{name}")
            for person, link in made.select("person", "link").iter_rows():
                say(f"  {person}  {link}")
        for note, count in table["note"].drop_nulls().value_counts(sort=True).iter_rows():
            say(f"  {count:,} of {table.height:,} people: {note}.")
    for caution in ready.cautions:
        say(f"Caution: {caution}")
    say(f"\nAdministrator: {ready.url}/admin")
    if ready.password:
        say(f"Password: {ready.password}  (shown only now)")
    else:
        say("The password is unchanged. If it is lost, start again with --reset-password.")
    if ready.listening:
        say("Serving. Press Ctrl+C to stop.")


# Each of the test's settings becomes an option.
_parameters = [
    *list(inspect.signature(serve).parameters.values())[:-1],
    *(
        option(each.name, each.type, each.default, text, each.metadata["group"])
        for each in fields(Settings)
        for text in [f"{each.metadata['label']}. {each.metadata['help']}"]
    ),
]
serve.__signature__ = inspect.Signature(_parameters)  # type: ignore[attr-defined]
serve.__annotations__ = {parameter.name: parameter.annotation for parameter in _parameters}
app.command(rich_help_panel="Make and give a test")(serve)

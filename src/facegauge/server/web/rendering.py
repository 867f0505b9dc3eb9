"""Pages, and what routes need from the application."""

import base64
from collections.abc import Sequence
from datetime import datetime
from functools import cache
from typing import Annotated, Any

import jinja2
import polars as pl
from fastapi import Depends, Path, Request
from fastapi.responses import HTMLResponse, Response

from facegauge import words
from facegauge.files.encode import csv_bytes
from facegauge.options import as_label
from facegauge.report.render import templates
from facegauge.server.giving.enrolment import Invitation, links_table
from facegauge.server.store.database import Database
from facegauge.spelling import spelt

ROWS_A_PAGE = 100


async def database_of(request: Request) -> Database:
    database: Database = request.app.state.database
    return database


Store = Annotated[Database, Depends(database_of)]
Id = Annotated[int, Path(ge=1, lt=2**31)]


def page(request: Request, template: str, status: int = 200, **values: Any) -> Response:
    """`csrf` is set once the login has been checked, and pages then show the navigation."""
    csrf = getattr(request.state, "csrf", None)
    values |= {"csrf": csrf, "path": request.url.path}
    with spelt(as_label):
        return HTMLResponse(_templates().get_template(template).render(values), status)


def site_of(request: Request) -> str:
    """The address that links begin with."""
    return str(request.app.state.url or request.base_url)


def links_page(request: Request, links: Sequence[Invitation], back: str) -> Response:
    """The table travels inside the page, because the server keeps no copy to download later."""
    table = base64.b64encode(csv_bytes(links_table(links))).decode()
    return page(request, "links.html", links=links, table=table, back=back)


def one_page(table: pl.DataFrame, find: str, number: int) -> tuple[pl.DataFrame, dict[str, Any]]:
    """The rows whose text holds `find`, a page at a time, and what the pager shows."""
    if find := find.strip():
        holds = pl.col(pl.String).str.to_lowercase().str.contains(find.lower(), literal=True)
        table = table.filter(pl.any_horizontal(holds))
    last = max(1, -(-table.height // ROWS_A_PAGE))
    number = min(max(number, 1), last)
    shown = table.slice((number - 1) * ROWS_A_PAGE, ROWS_A_PAGE)
    return shown, {"find": find, "number": number, "last": last}


@cache
def _templates() -> jinja2.Environment:
    environment = templates().overlay(loader=jinja2.PackageLoader("facegauge.server.web"))
    environment.globals = {**environment.globals, "words": words, "when": _when}
    return environment


def _when(moment: datetime | None) -> str:
    return f"{moment.day} {moment:%b %Y, %H:%M} UTC" if moment else words.DASH

"""Pages, and what routes need from the application."""

import base64
import mimetypes
from collections.abc import Awaitable, Callable, Iterable, Sequence
from datetime import datetime, timedelta
from functools import cache
from typing import Annotated, Any, TypeVar
from urllib.parse import quote

import jinja2
from fastapi import Depends, Path, Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response, StreamingResponse

from facegauge import words
from facegauge.casework.ratios_report import ratio_in_words
from facegauge.commands import as_label
from facegauge.io.encode import csv_bytes, for_excel
from facegauge.report.render import templates
from facegauge.server.db.database import Database
from facegauge.server.db.schema import now
from facegauge.server.jobs.apart import Apart
from facegauge.server.packing import packed
from facegauge.server.records.issuing import in_words
from facegauge.server.routes.tables import ROWS_A_PAGE
from facegauge.server.sittings.links import Invitation, links_table
from facegauge.spelling import spelt

T = TypeVar("T")

# A report has inline styles and images, and no script.
_REPORT_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'"
)


async def database_of(request: Request) -> Database:
    database: Database = request.app.state.database
    return database


Store = Annotated[Database, Depends(database_of)]
Id = Annotated[int, Path(ge=1, lt=2**31)]


def done_apart(request: Request, work: Callable[[Database], T]) -> Awaitable[T]:
    """The result of work that is done in another process, for as long as the browser waits."""
    apart: Apart = request.app.state.apart
    return apart.run(work, request.is_disconnected)


def page(request: Request, template: str, status: int = 200, **values: Any) -> Response:
    """The rendered template. It shows the navigation once the login has set `csrf`."""
    csrf = getattr(request.state, "csrf", None)
    account = getattr(request.state, "account", None)
    may_change = account is not None and not account.read_only
    values |= {"csrf": csrf, "account": account, "may_change": may_change, "path": request.url.path}
    with spelt(as_label):
        html = _templates().get_template(template).render(values)
    return HTMLResponse(html, status, {"x-shown-once": "1"} if request.method == "POST" else None)


def download(content: bytes, name: str) -> Response:
    if name.endswith(".csv"):
        content = for_excel(content)
    return Response(content, headers=_saved_as(name), media_type=mimetypes.guess_type(name)[0])


def zip_download(contents: Iterable[tuple[str, bytes]], name: str) -> Response:
    """Files, each given with its path, as one zip that is sent while it is being packed."""
    return StreamingResponse(
        packed(contents), headers=_saved_as(name), media_type="application/zip"
    )


def _saved_as(name: str) -> dict[str, str]:
    plain = quote(name, safe="")
    given = f'filename="{name}"' if plain == name else f"filename*=UTF-8''{plain}"
    return {"content-disposition": f"attachment; {given}"}


def report_file(content: bytes | str, name: str) -> Response:
    policy = {"content-security-policy": _REPORT_POLICY}
    return Response(content, headers=policy, media_type=mimetypes.guess_type(name)[0])


def go_to(path: str) -> Response:
    return RedirectResponse(f"/admin{path}", 303)


def links_page(request: Request, links: Sequence[Invitation], back: str) -> Response:
    """The table travels inside the page, with the notes that were made along with it."""
    table = base64.b64encode(csv_bytes(links_table(links))).decode()
    return page(
        request,
        "links.html",
        links=links[: ROWS_A_PAGE * 5],
        n_made=sum(bool(invitation.link) for invitation in links),
        n_rows=len(links),
        table=table,
        back=back,
    )


@cache
def _templates() -> jinja2.Environment:
    environment = templates().overlay(loader=jinja2.PackageLoader("facegauge.server.routes"))
    environment.globals = {
        **environment.globals,
        "words": words,
        "when": words.when,
        "ago": _time_since,
        "ratio": ratio_in_words,
        "zip": zip,
        "in_words": in_words,
    }
    return environment


def _time_since(moment: datetime) -> str:
    minutes = (now() - moment) // timedelta(minutes=1)
    if minutes < 120:
        return words.count(minutes, "minute") if minutes > 0 else "under a minute"
    hours = minutes // 60
    return words.count(hours, "hour") if hours < 48 else words.count(hours // 24, "day")

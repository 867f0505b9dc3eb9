"""The manager's pages for queues: open one, add cases, watch the work, and staff it."""

import base64
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import PurePosixPath
from typing import Any

import polars as pl
from fastapi import APIRouter, Request
from fastapi.responses import Response
from sqlalchemy import Connection, select
from starlette.datastructures import FormData

from facegauge import words
from facegauge.casework.decide.options import DecideOptions
from facegauge.casework.policy.model import Policy
from facegauge.casework.policy.values import steps_of
from facegauge.errors import InputError, name_some
from facegauge.io.encode import csv_bytes
from facegauge.server.db import accounts, tokens
from facegauge.server.db.catalogue import NotFoundError
from facegauge.server.db.database import Database
from facegauge.server.db.queue_schema import api_tokens
from facegauge.server.jobs import sources
from facegauge.server.jobs.forms import checked_values
from facegauge.server.queues import arrivals, downloads, listing, opening, staff, views
from facegauge.server.queues.store import Queue, changing
from facegauge.server.routes import uploads
from facegauge.server.routes.cases import score_from
from facegauge.server.routes.login import ADMINISTRATOR, LOGGED_IN, By, Posted
from facegauge.server.routes.rendering import Id, Store, done_apart, download, go_to, page

router = APIRouter(prefix="/admin/queues", dependencies=[LOGGED_IN])
#: The options of `decide` that are chosen with a policy.
_RATES = ("base_rate", "false_match_rate", "miss_rate")


@router.get("")
def overview(request: Request, database: Store) -> Response:
    return _overview(request, database)


@router.post("")
def open_queue(database: Store, form: Posted, by: By) -> Response:
    policy, rates = _policy_from(database, form)
    with database.writing() as connection:
        queue_id = opening.open_queue(connection, str(form.get("name", "")), policy, rates, by)
    return go_to(f"/queues/{queue_id}")


@router.post("/tokens")
def add_token(request: Request, database: Store, form: Posted, by: By) -> Response:
    token = accounts.new_token()
    with database.writing() as connection:
        tokens.add_token(connection, str(form.get("name", "")), token, by)
    return _overview(request, database, token)


@router.post("/tokens/{token_id}/revoke")
def revoke_token(database: Store, token_id: Id, by: By) -> Response:
    with database.writing() as connection:
        tokens.revoke_token(connection, token_id, by)
    return go_to("/queues")


@router.get("/{queue_id}")
def queue_page(
    request: Request, database: Store, queue_id: Id, show: str = "", number: int = 1, find: str = ""
) -> Response:
    """Unless the address chooses a list, it shows the one that most needs attention."""
    with database.reading() as connection:
        queue = Queue.find(connection, queue_id)
        if find.strip() and (found := views.find_as_named(queue, find)):
            return go_to(f"/queues/{queue_id}/cases/{found.id}")
        sizes = {name: views.count_of(queue, name) for name in views.LISTS}
        if show not in sizes:
            show = next((name for name, size in sizes.items() if size), "open")
        last = max(1, -(-sizes[show] // views.CASES_A_PAGE))
        number = min(max(number, 1), last)
        rows = views.listed(queue, show, number)
        unattended = (row.id for row in rows if not (row.closed_at or row.asked_id))
        return page(
            request,
            "queue.html",
            queue=queue,
            adopted=queue.adopted(),
            sizes=sizes,
            show=show,
            rows=rows,
            number=number,
            last=last,
            not_found=find.strip(),
            reasons={key: views.why_with_nobody(queue, queue.case(key)) for key in unattended},
            n_alerts=views.n_open_alerts(queue),
            staff=views.staff_of(queue),
            policies=views.policies_of(queue),
            **_policy_form(request, queue.connection),
        )


@router.get("/{queue_id}/export.zip")
async def export(request: Request, queue_id: Id) -> Response:
    work = partial(downloads.tables, queue_id=queue_id)
    return download(await done_apart(request, work), "casework.zip")


@router.post("/{queue_id}/case")
def add_typed_case(database: Store, queue_id: Id, form: Posted, _: By) -> Response:
    parts = (
        part for name in ("image_1", "image_2") for part in uploads.uploaded(form, name).items()
    )
    jpegs = [arrivals.as_jpeg(uploads.content_of(part), name) for name, part in parts]
    database.require_room(sum(map(len, jpegs)))
    name, site, group = (str(form.get(field, "")) for field in ("case", "site", "item_group"))
    with _changing(database, queue_id) as queue:
        score = score_from(form, queue.adopted().policy)
        case = arrivals.add_case(queue, arrivals.Arrival(name, site, group, score, None, jpegs))
    return go_to(f"/queues/{queue_id}/cases/{case.id}")


@router.post("/{queue_id}/cases")
def add_listed_cases(
    request: Request, database: Store, queue_id: Id, form: Posted, _: By
) -> Response:
    pasted, table = str(form.get("pasted", "")).strip(), uploads.uploaded(form, "cases")
    if bool(pasted) == bool(table):
        raise InputError("cases are pasted or uploaded", "Do one of the two.", field="cases")
    with database.reading() as connection:
        policy = Queue.find(connection, queue_id).adopted().policy
    images = {
        PurePosixPath(path).name: partial(uploads.content_of, part)
        for path, part in uploads.uploaded(form, "images").items()
    }
    given = uploads.on_disk(form.get("cases"))
    if pasted:
        given = uploads.as_file("The pasted list", listing.with_header(pasted).encode())
    with given as path:
        assert path
        new, unused = listing.read_arrivals(path, policy, images)
    # A case's details are fixed when it arrives, so none may be dropped unseen.
    if unused and "other_columns" not in form:
        raise InputError(
            f"no case was added, because these headers are not known: {name_some(unused, 10)}",
            "Rename any that is the site, the group, the score or an image. To leave the rest "
            "out, tick this box.",
            field="other_columns",
        )
    n_added = arrivals.add_cases(database, queue_id, new)
    said = [f"{words.count(n_added, 'case')} added."]
    if n_added < len(new):
        said.append(f"{words.count(len(new) - n_added, 'case')} had been added before.")
    if unused:
        said.append(f"These columns were not used: {name_some(unused, 10)}.")
    return page(request, "added.html", said=said, back=f"/admin/queues/{queue_id}")


@router.post("/{queue_id}/policy")
def adopt_policy(database: Store, queue_id: Id, form: Posted, by: By) -> Response:
    policy, rates = _policy_from(database, form)
    with _changing(database, queue_id) as queue:
        opening.adopt_policy(queue, policy, rates, by)
    return go_to(f"/queues/{queue_id}")


@router.post("/{queue_id}/archive")
def set_archived(database: Store, queue_id: Id, form: Posted, by: By) -> Response:
    with _changing(database, queue_id) as queue:
        opening.set_archived(queue, form.get("archived") == "yes", by)
    return go_to(f"/queues/{queue_id}")


@router.post("/{queue_id}/delete")
def delete_queue(database: Store, queue_id: Id, by: By) -> Response:
    with _changing(database, queue_id) as queue:
        opening.delete_queue(queue, by)
    return go_to("/queues")


@router.get("/{queue_id}/examiners/{examiner_id}")
def examiner_page(request: Request, database: Store, queue_id: Id, examiner_id: Id) -> Response:
    with database.reading() as connection:
        queue = Queue.find(connection, queue_id)
        waiting = views.worklist(connection, _known(queue, examiner_id))
        scales = {row.policy_id: queue.adopted(row.policy_id).policy.scale for row in waiting}
        return page(
            request,
            "examiner.html",
            queue=queue,
            examiner=next(each for each in views.staff_of(queue) if each["id"] == examiner_id),
            waiting=waiting[: views.CASES_A_PAGE],
            scales=scales,
            steps_of=steps_of,
            answers=views.latest_answers(queue, examiner_id),
        )


@router.post("/{queue_id}/examiners/{examiner_id}")
def change_examiner(
    database: Store, queue_id: Id, examiner_id: Id, form: Posted, by: By
) -> Response:
    given: dict[str, Any] = {}
    if "absent" in form:
        given["is_absent"] = form["absent"] == "yes"
    if "hours" in form:
        given |= {"hours": uploads.number_in(form, "hours"), "site": str(form.get("site", ""))}
    with _changing(database, queue_id) as queue:
        staff.change_examiner(queue, _known(queue, examiner_id), by, **given)
    return go_to(f"/queues/{queue_id}")


@router.post("/{queue_id}/logins", dependencies=[ADMINISTRATOR])
def make_logins(request: Request, database: Store, queue_id: Id, form: Posted, by: By) -> Response:
    """For the one examiner whom the form names, or else for everyone with hours and no login."""
    with database.reading() as connection:
        everyone = views.staff_of(Queue.find(connection, queue_id))
    if "examiner" in form:
        wanted = [each for each in everyone if str(each["id"]) == form["examiner"]]
    else:
        wanted = [each for each in everyone if each["hours"] and not each["account"]]
    logins = [(each["name"], *staff.new_login(database, each, by)) for each in wanted]
    table = pl.DataFrame(logins, ["person", "account", "password"], orient="row")
    site = str(request.app.state.url or request.base_url).rstrip("/")
    return page(
        request,
        "logins.html",
        logins=logins,
        table=base64.b64encode(csv_bytes(table)).decode(),
        address=f"{site}/admin/work",
        back=f"/admin/queues/{queue_id}",
    )


@contextmanager
def _changing(database: Database, queue_id: int) -> Iterator[Queue]:
    with database.writing() as connection, changing(connection, queue_id) as queue:
        yield queue


def _known(queue: Queue, examiner_id: int) -> int:
    if examiner_id not in queue.examiners or queue.examiners[examiner_id].person_id is None:
        raise NotFoundError
    return examiner_id


def _overview(request: Request, database: Database, token: str | None = None) -> Response:
    """`token` has just been made."""
    with database.reading() as connection:
        return page(
            request,
            "queues.html",
            queues=views.summaries(connection),
            tokens=connection.execute(select(api_tokens).order_by(api_tokens.c.name)).all(),
            token=token,
            **_policy_form(request, connection),
        )


def _policy_form(request: Request, connection: Connection) -> dict[str, Any]:
    """What the form for a policy offers. The address may choose one."""
    chosen = request.query_params.getlist("policy")
    return {
        "chosen": chosen,
        "offered": sources.Offers(connection)(("policy",), chosen),
        "rates": [DecideOptions.declared()[name] for name in _RATES],
    }


def _policy_from(database: Database, form: FormData) -> tuple[Policy, dict[str, float]]:
    with uploads.file_for(database, form, "policy") as path:
        if path is None:
            remedy = "Choose one, or upload the policy.json of route, pair or fuse."
            raise InputError("a queue needs a policy", remedy, field="policy")
        policy = Policy.read(path)
    values = checked_values(DecideOptions, uploads.typed_in(form, _RATES))
    rates = {name: values[name] for name in _RATES if values[name]}
    DecideOptions.checked(policy=policy, cases=(), **rates)
    return policy, rates

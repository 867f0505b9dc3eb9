"""A queue's monitoring page: its alerts, its monthly reports and its planted cases."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import polars as pl
from fastapi import APIRouter, Depends, Request
from fastapi.responses import Response
from sqlalchemy import select

from facegauge.casework.monitor.signs import FALSE_ALARM_CHANCE
from facegauge.core.item_kinds import KINDS
from facegauge.server.db.catalogue import NotFoundError, find_test, load_test
from facegauge.server.db.queue_schema import queues
from facegauge.server.db.schema import VISIBLE_TEST, now, tests
from facegauge.server.jobs.from_queues import draft_policy
from facegauge.server.queues import downloads, listing, monitoring, planting, views
from facegauge.server.queues.store import Queue, changing
from facegauge.server.routes import uploads
from facegauge.server.routes.login import LOGGED_IN, By, Posted
from facegauge.server.routes.rendering import (
    Id,
    Store,
    done_apart,
    download,
    go_to,
    page,
    report_file,
)

router = APIRouter(prefix="/admin/queues/{queue_id}/monitoring", dependencies=[LOGGED_IN])


class Month(NamedTuple):
    """A month in which one of the queue's policies took new cases."""

    #: The policy's number, from 1, and the month as in "2027-01".
    policy: int
    month: str
    title: str


@router.get("")
def monitoring_page(request: Request, database: Store, queue_id: Id) -> Response:
    with database.reading() as connection:
        queue = Queue.find(connection, queue_id)
        offered = select(*tests.c["name", "kind"]).where(VISIBLE_TEST).order_by(tests.c.id.desc())
        test_id = queue.planting and queue.planting.test_id
        test = load_test(connection, test_id) if test_id else None
        return page(
            request,
            "monitoring.html",
            queue=queue,
            run=connection.execute(select(queues).filter_by(id=queue_id)).one(),
            alerts=views.alerts_of(queue),
            subject_of=views.subject_of,
            false_alarm_chance=FALSE_ALARM_CHANCE,
            months=list(_months(queue)),
            tests=[row.name for row in connection.execute(offered) if KINDS[row.kind].is_rated],
            test=test,
            items_left=planting.items_left(queue, test) if test else [],
        )


def _require_month(database: Store, queue_id: Id, policy: int, month: str) -> None:
    with database.reading() as connection:
        offered = _months(Queue.find(connection, queue_id))
        if not any((each.policy, each.month) == (policy, month) for each in offered):
            raise NotFoundError


@router.get("/report", dependencies=[Depends(_require_month)])
async def monthly_report(request: Request, queue_id: Id, policy: int, month: str) -> Response:
    work = partial(downloads.monthly_report, queue_id=queue_id, policy=policy, month=month)
    return report_file(await done_apart(request, work), "report.html")


@router.get("/report.zip", dependencies=[Depends(_require_month)])
async def monthly_tables(request: Request, queue_id: Id, policy: int, month: str) -> Response:
    work = partial(downloads.monthly_tables, queue_id=queue_id, policy=policy, month=month)
    return download(await done_apart(request, work), f"monitoring-{month}.zip")


@router.post("/alerts/{alert_id}")
def respond(database: Store, queue_id: Id, alert_id: Id, by: By) -> Response:
    with database.writing() as connection, changing(connection, queue_id) as queue:
        monitoring.respond(queue, alert_id, by)
    return go_to(f"/queues/{queue_id}/monitoring")


@router.post("/planting")
def set_planting(database: Store, queue_id: Id, form: Posted, by: By) -> Response:
    test = find_test(database, str(form["test"])) if form.get("test") else None
    share = (uploads.number_in(form, "share") or 0) / 100
    with database.reading() as connection:
        queue = Queue.find(connection, queue_id)
        policy, earlier = queue.adopted().policy, queue.planting
    scores = earlier.scores if earlier and test and earlier.test_id == test.id else {}
    with uploads.on_disk(form.get("scores")) as path:
        if path and test:
            scores = listing.read_scores(path, policy)
    with database.writing() as connection, changing(connection, queue_id) as queue:
        planting.set_planting(queue, test, share, scores, "tells" in form, by)
    return go_to(f"/queues/{queue_id}/monitoring#planting")


@router.post("/policy")
async def new_policy(request: Request, queue_id: Id, by: By) -> Response:
    job_id = await done_apart(request, partial(draft_policy, queue_id=queue_id, by=by))
    return go_to(f"/results/{job_id}")


def _months(queue: Queue) -> Iterator[Month]:
    """The latest first."""
    adopted, until = views.policies_of(queue), now()
    for number, each in zip(range(len(adopted), 0, -1), adopted, strict=True):
        first = each.adopted_at.date().replace(day=1)
        for day in pl.date_range(first, until.date(), "1mo", eager=True).reverse():
            under = f", under policy {number}" if len(adopted) > 1 else ""
            yield Month(number, f"{day:%Y-%m}", f"{day:%B %Y}{under}")
        until = each.adopted_at

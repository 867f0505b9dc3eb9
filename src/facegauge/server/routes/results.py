"""The pages of stored results: progress, findings, tables, next steps and downloads."""

import asyncio
import posixpath
from collections.abc import Iterable
from itertools import chain
from pathlib import PurePosixPath
from time import monotonic
from typing import Any

import polars as pl
from fastapi import APIRouter, Request
from fastapi.responses import Response
from sqlalchemy import Connection, func, select
from starlette.concurrency import run_in_threadpool

from facegauge.errors import InputError
from facegauge.io.mapping import PROGRAMS
from facegauge.options.shared import AnswerOptions
from facegauge.report.page import Table
from facegauge.server.db import files, jobs, queries
from facegauge.server.db.catalogue import NotFoundError, checked_label
from facegauge.server.db.database import Database
from facegauge.server.db.jobs import RESULTS, Job
from facegauge.server.db.log import Actor
from facegauge.server.db.schema import jobs as job_rows
from facegauge.server.db.schema import now
from facegauge.server.jobs import builds, next_steps, preview, sources
from facegauge.server.jobs.tasks import TASKS
from facegauge.server.routes.analyses import Stored, form_page, stored_job
from facegauge.server.routes.login import LOGGED_IN, By, Posted, Visitor
from facegauge.server.routes.rendering import (
    Store,
    download,
    go_to,
    page,
    report_file,
    zip_download,
)
from facegauge.server.routes.tables import View, Viewed, stored_table

router = APIRouter(prefix="/admin/results", dependencies=[LOGGED_IN])
#: Folders that hold a page for each person, case or lab.
_PAGES = ("sheets", "records", "labs")
#: The table to open on, where a result has it.
_FIRST = ("responses", "strategies", "pairs", "forms", "decisions", "people", "items")
_SHORTEST_WAIT_S, _LONGEST_WAIT_S = 0.015, 0.4


@router.get("")
def every_result(request: Request, database: Store, view: Viewed) -> Response:
    with database.reading() as connection:
        shown, view = view.of(queries.jobs_table(connection))
    return page(request, "results.html", rows=shown.to_dicts(), view=view)


@router.get("/{job_id}")
def one_result(
    request: Request,
    database: Store,
    job: Stored,
    account: Visitor,
    view: Viewed,
    table: str = "",
    edit: bool = False,
) -> Response:
    with database.reading() as connection:
        if job.state == jobs.DONE:
            return _result_page(request, connection, job, view, table)
        is_in_hand = job.state in (jobs.QUEUED, jobs.RUNNING)
        if is_in_hand or account.read_only or job.command not in TASKS:
            ahead = select(func.count()).where(
                job_rows.c.state.in_([jobs.QUEUED, jobs.RUNNING]), job_rows.c.made_at < job.made_at
            )
            return page(request, "progress.html", job=job, ahead=connection.scalar(ahead))
        if job.state == jobs.ASKING and not edit:
            return _mapping_page(request, connection, job)
        return form_page(request, connection, TASKS[job.command], job, is_new=False)


def _mapping_page(request: Request, connection: Connection, job: Job) -> Response:
    declared, shown = AnswerOptions.declared(), job.outcome
    mapping, inputs = shown.get("mapping", {}), sources.inputs_of(connection, job.id)
    return page(
        request,
        "mapping.html",
        job=job,
        shown=shown,
        mapping=mapping,
        roles=preview.ROLES,
        plain={name: declared[name] for name in preview.PLAIN},
        title=inputs[TASKS[job.command].table or ""][0].title if mapping else "these tables",
        key=inputs.get("key"),
        no_answer=preview.NO_ANSWER,
        program=PROGRAMS.get(mapping.get("preset", "")),
        meanings=preview.other_meanings(mapping.get("meaning", ()), shown.get("values", ())),
    )


def _result_page(
    request: Request, connection: Connection, job: Job, view: View, table: str
) -> Response:
    made = [file.name.partition("/")[2] for file in files.listing(connection, job.id, RESULTS)]
    tables = [name for name in job.outcome.get("tables", ()) if f"{name}.csv" in made]
    tables.sort(key=lambda name: [*_FIRST, name].index(name))
    tables += [name for name in _PAGES if any(path.startswith(f"{name}/") for path in made)]
    if table not in tables:
        table = next(iter(tables), "")
    shown = None
    if table in _PAGES:
        names = [PurePosixPath(path).stem for path in made if path.startswith(f"{table}/")]
        shown, view = view.of(pl.DataFrame({"page": names}))
    elif table:
        content = files.read(connection, job.id, f"{RESULTS}/{table}.csv")
        shown, view = view.of(stored_table(content, job.outcome["tables"][table]))
        if table == "machines" and "say" in shown:
            # A weight is a share among the machines, so a lone machine's would read as all the say.
            shown = shown.drop("weight")
    task, inputs = TASKS.get(job.command), sources.inputs_of(connection, job.id)
    return page(
        request,
        "result.html",
        job=job,
        task=task,
        made=made,
        tables=tables,
        table=table,
        shown=shown is not None and Table(table, shown),
        is_pages=table in _PAGES,
        view=view,
        inputs=inputs,
        successor=builds.successors(connection).get(job.id),
        steps=next_steps.after_job(connection, job),
    )


@router.get("/{job_id}/progress")
async def progress(database: Store, job: Stored, wait: bool = False) -> dict[str, Any]:
    """With `wait`, the reply is held back for a moment, and is sent as soon as the job ends."""
    until = monotonic() + _LONGEST_WAIT_S
    while wait and job.state in (jobs.QUEUED, jobs.RUNNING) and monotonic() < until:
        # The longer a job has taken, the less a short delay matters.
        age = (now() - job.made_at).total_seconds()
        await asyncio.sleep(min(max(age / 30, _SHORTEST_WAIT_S), _LONGEST_WAIT_S))
        job = await run_in_threadpool(stored_job, database, job.id)
    return {"state": job.state, **(job.outcome if job.state == jobs.RUNNING else {})}


@router.post("/{job_id}/rename")
def rename(database: Store, form: Posted, by: By, job: Stored) -> Response:
    title = checked_label(form.get("title", ""), "result's name")
    with database.writing() as connection:
        jobs.change(connection, job.id, title=title)
        sources.retitle(connection, job.id, title)
        by.record(connection, "renamed a result", new=f"number {job.id}")
    return go_to(f"/results/{job.id}")


@router.post("/{job_id}/delete")
def delete(database: Store, by: By, job: Stored) -> Response:
    if job.state in (jobs.QUEUED, jobs.RUNNING):
        raise InputError("this is still in hand", "Cancel it first, or wait.")
    jobs.remove(database, job, by)
    return go_to("/results")


@router.get("/{job_id}/all.zip")
def everything(database: Store, job: Stored, account: Visitor) -> Response:
    """The results with their inputs, laid out as the command that repeats them expects."""
    _record_download(database, job, Actor(account.name))
    contents: Iterable[tuple[str, bytes]] = files.each_file(database, job.id)
    if command := job.outcome.get("command"):
        contents = chain(contents, [("command.txt", f"{command}\n".encode())])
    return zip_download(contents, f"{job.command}-{job.id}.zip")


@router.get("/{job_id}/files/{name:path}")
def one_file(database: Store, job: Stored, account: Visitor, name: str) -> Response:
    if job.state != jobs.DONE or "\0" in name:
        raise NotFoundError
    with database.reading() as connection:
        content = files.read(connection, job.id, f"{RESULTS}/{name}")
    if name.endswith((".html", ".jpg")):
        return report_file(content, name)
    _record_download(database, job, Actor(account.name))
    return download(
        content,
        f"{job.command}-{job.id}.xlsx" if name == "results.xlsx" else posixpath.basename(name),
    )


def _record_download(database: Database, job: Job, by: Actor) -> None:
    if job.state != jobs.DONE:
        raise NotFoundError
    with database.writing() as connection:
        by.record(connection, "downloaded tables", new=f"{job.command}, number {job.id}")

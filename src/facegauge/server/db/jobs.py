"""The queue of jobs. One runs at a time, and its result shows whole or not at all."""

from datetime import timedelta
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, delete, exists, insert, select, update

from facegauge.server.db import files, large_tests
from facegauge.server.db.catalogue import NotFoundError
from facegauge.server.db.database import Database
from facegauge.server.db.log import Actor
from facegauge.server.db.schema import jobs, now, sources

QUEUED, RUNNING, ASKING, DONE = "waiting", "running", "to be checked", "done"
FAILED, CANCELLED = "not run", "cancelled"
INPUTS, RESULTS = "inputs", "results"
#: The job that erases a person.
ERASE = "erase"
#: A running job that its server has not vouched for in this time was left by a crash.
ABANDONED_AFTER = timedelta(seconds=10)
_MOST_ATTEMPTS = 3
_DIED = (
    "The work stopped unexpectedly, perhaps because the server ran out of memory. "
    "Try again, or with a smaller file."
)

Job = Row[Any]

# Built once: an idle worker asks many times a second.
_IS_FREE = ~exists().where(jobs.alias().c.state == RUNNING)
_FIRST_WAITING = (
    select(jobs.c.id).where(jobs.c.state == QUEUED, _IS_FREE).order_by("made_at", "id").limit(1)
)


def find(connection: Connection, job_id: int) -> Job:
    if (job := connection.execute(select(jobs).filter_by(id=job_id)).first()) is None:
        raise NotFoundError
    return job


def add(connection: Connection, command: str, account: str, **values: Any) -> int:
    """Add a job, and return its id. Until it is queued, it reads as an upload cut short."""
    row = {"command": command, "account": account, "title": "", "options": {}, "attempts": 0}
    row |= failure("The upload did not finish. Choose the files again.") | {"made_at": now()}
    return int(connection.execute(insert(jobs).returning(jobs.c.id), row | values).scalar_one())


def failure(message: str, field: str = "") -> dict[str, Any]:
    """A job's values once it has failed. The message is shown beside that field of its form."""
    return {"state": FAILED, "headline": message, "outcome": {"field": field}}


def queued() -> dict[str, Any]:
    """A job's values as it joins the queue."""
    return {"state": QUEUED, "headline": "", "outcome": {}, "attempts": 0, "made_at": now()}


def change(
    connection: Connection, job_id: int, *only_if: ColumnElement[bool], **values: Any
) -> bool:
    """Give the job these values if the conditions hold. Returns whether they did."""
    changed = connection.execute(update(jobs).where(jobs.c.id == job_id, *only_if).values(values))
    return bool(changed.rowcount)


def held_by(worker: str) -> ColumnElement[bool]:
    return (jobs.c.worker == worker) & (jobs.c.state == RUNNING)


def claim(database: Database, worker: str) -> Job | None:
    """Give the worker the job that has waited longest. None if none waits, or one is running."""
    with database.glancing() as connection:
        if (job_id := connection.scalar(_FIRST_WAITING)) is None:
            return None
    with database.writing() as connection:
        if not database.file:
            connection.exec_driver_sql("SELECT pg_advisory_xact_lock(2)")
        taken = {
            "state": RUNNING,
            "worker": worker,
            "seen_at": now(),
            "attempts": jobs.c.attempts + 1,
        }
        if not change(connection, job_id, jobs.c.state == QUEUED, _IS_FREE, **taken):
            return None
        discard_results(connection, job_id)
        return find(connection, job_id)


def release(database: Database, which: ColumnElement[bool], *, again: bool) -> None:
    """Running jobs whose worker has gone begin again, or fail."""
    with database.reading() as connection:
        left = connection.execute(select(jobs).where(jobs.c.state == RUNNING, which)).all()
    for job in left:
        goes_on = again and job.attempts < _MOST_ATTEMPTS
        values = {"state": QUEUED, "outcome": {}} if goes_on else failure(_DIED)
        with database.writing() as connection:
            if change(connection, job.id, held_by(job.worker), **values):
                discard_results(connection, job.id)


def cancel(database: Database, job_id: int, by: Actor) -> None:
    may_stop = jobs.c.state.in_([QUEUED, RUNNING])
    with database.writing() as connection:
        if change(connection, job_id, may_stop, state=CANCELLED, outcome={}):
            discard_results(connection, job_id)
            by.record(connection, "cancelled an analysis", new=f"number {job_id}")
    files.sweep(database)


def remove(database: Database, job: Job, by: Actor) -> None:
    """Delete a job with its files, apart from those that other jobs use too."""
    with database.writing() as connection:
        connection.execute(delete(jobs).where(jobs.c.id == job.id))
        is_unfinished_erasure = job.command == ERASE and job.state != DONE
        action = "cancelled an erasure" if is_unfinished_erasure else "deleted a result"
        by.record(connection, action, old=f"{job.command}, number {job.id}")
    files.sweep(database)
    database.scrub()


def is_any_waiting(database: Database) -> bool:
    with database.reading() as connection:
        return bool(connection.scalar(select(exists().where(jobs.c.state == QUEUED))))


def clear_up(database: Database) -> None:
    """Frees what was stored for unfinished jobs and tests, and holds some room in reserve."""
    unfinished = select(jobs.c.id).where(jobs.c.state.not_in([RUNNING, DONE]))
    with database.writing() as connection:
        for job_id in connection.scalars(unfinished).all():
            discard_results(connection, job_id)
    files.sweep(database)
    large_tests.clear_leftovers(database)
    if database.disk:
        database.disk.refill()


def discard_results(connection: Connection, job_id: int) -> None:
    files.drop(connection, job_id, RESULTS)
    connection.execute(delete(sources).filter_by(job_id=job_id, option=None))

"""The process that runs jobs, and the thread of `serve` that starts, watches and stops it.

On a thread of the server, a job would compete for the interpreter with the takers' answers.
"""

import gc
import logging
import os
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from sqlalchemy import event, select
from sqlalchemy.exc import SQLAlchemyError

from facegauge.server.db import jobs
from facegauge.server.db.accounts import new_token
from facegauge.server.db.database import Database, Location
from facegauge.server.db.schema import jobs as job_rows
from facegauge.server.db.schema import now
from facegauge.server.system.processes import background_process, end_with_children, join_parent
from facegauge.server.system.scratch import discard, remove_abandoned, scratch_folder

#: How often the worker is checked on, and how often it looks for a job and for a queue to monitor.
_WATCH_EVERY_S, _LOOK_EVERY_S, _MONITOR_EVERY_S = 0.5, 0.025, 1.0
#: Most commands import these only once they need them, which would double a first job's time.
_WANTED_SOON = (
    "facegauge.report.render",
    "facegauge.report.drawing",
    "scipy.special",
    "xlsxwriter",
)
#: A job that took this long may have left much memory behind, so its process ends.
_LONG_JOB_S = 20
#: Systems delete temporary files that are some days old, so no scratch folder may get that old.
_LIFETIME_S = 24 * 3600
#: Nothing is fetched from the internet, not even a face model.
_OFFLINE = {"HF_HUB_OFFLINE": "1"}
_log = logging.getLogger("uvicorn.error")


@contextmanager
def worker_for(location: Location) -> Iterator[None]:
    """While this lasts, jobs are run. One that it cuts short begins again at the next start."""
    stop, database = threading.Event(), Database(location)
    watcher = threading.Thread(target=_keep_one_running, args=(database, stop), daemon=True)
    watcher.start()
    try:
        yield
    finally:
        stop.set()
        watcher.join()
        database.close()


def _keep_one_running(database: Database, stop: threading.Event) -> None:
    while not stop.is_set():
        name = new_token()
        try:
            with background_process(__name__, [database.location, name], _OFFLINE) as process:
                while process.poll() is None and not stop.wait(_WATCH_EVERY_S):
                    if not _vouch(database, name):
                        break
                has_died = process.poll() is not None and not stop.is_set()
            remove_abandoned()
            # A worker that is stopped for a cancelled job may have begun another meanwhile.
            jobs.release(database, job_rows.c.worker == name, again=not has_died)
        except (SQLAlchemyError, OSError) as error:
            _log.error("The worker is held up: %s", type(error).__name__)
            stop.wait(10 * _WATCH_EVERY_S)


def _vouch(database: Database, name: str) -> bool:
    """Says that this worker's job is in hand. False if that has been cancelled."""
    jobs.release(database, job_rows.c.seen_at < now() - jobs.ABANDONED_AFTER, again=True)
    with database.reading() as connection:
        is_held = job_rows.c.state.in_([jobs.RUNNING, jobs.CANCELLED]) & (job_rows.c.worker == name)
        held = connection.execute(
            select(*job_rows.c["id", "state", "seen_at"]).where(is_held)
        ).all()
    for job in held:
        if job.state == jobs.CANCELLED:
            return False
        if now() - job.seen_at > jobs.ABANDONED_AFTER / 4:
            with database.writing() as connection:
                jobs.change(connection, job.id, seen_at=now())
    return True


def _work() -> None:
    (location, name), wait_for_server = join_parent()
    database = Database(location)
    # Before any job, so that an erasure leaves no copy in the folder of a worker that was killed.
    remove_abandoned()
    with scratch_folder() as scratch:
        # The temporary files of libraries, and of the face model's processes, go there too.
        tempfile.tempdir = os.environ["TMPDIR"] = str(scratch)
        _end_with_the_server(wait_for_server, database, scratch)
        _run_jobs(database, name, scratch)


def _end_with_the_server(
    wait_for_server: Callable[[], object], database: Database, scratch: Path
) -> None:
    """Start a thread that deletes the job's files and ends the worker once the server has gone."""
    is_running = threading.Event()
    is_running.set()
    # A job whose files are being deleted must record no outcome, so that it can begin again.
    event.listen(database.engine, "commit", lambda _: is_running.wait())

    def end() -> None:
        wait_for_server()
        is_running.clear()
        discard(scratch)
        end_with_children()

    threading.Thread(target=end, daemon=True).start()


def _run_jobs(database: Database, name: str, scratch: Path) -> None:
    from facegauge.server.jobs.running import run_next
    from facegauge.server.queues.monitoring import monitor_if_due

    retires_at, monitors_at, preparations = time.time() + _LIFETIME_S, 0.0, _prepare()
    try:
        jobs.clear_up(database)
        while time.time() < retires_at:
            start = time.monotonic()
            was_busy = run_next(database, name, scratch) or next(preparations, False)
            if not was_busy and start >= monitors_at:
                was_busy = monitor_if_due(database)
                monitors_at = time.monotonic() + _MONITOR_EVERY_S
            if not was_busy:
                time.sleep(_LOOK_EVERY_S)
            if time.monotonic() - start > _LONG_JOB_S:
                return
    except (SQLAlchemyError, TimeoutError):
        # The database is busy or out of reach. The next worker should not start at once.
        time.sleep(10 * _WATCH_EVERY_S)


def _prepare() -> Iterator[bool]:
    """Get ready for jobs, and yield after each step, so that one which arrives waits little."""
    for module in _WANTED_SOON:
        import_module(module)
        yield True
    # Otherwise each full collection would walk all that was imported, in the middle of some job.
    gc.collect()
    gc.freeze()


if __name__ == "__main__":
    _work()

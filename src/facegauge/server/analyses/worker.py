"""The process that runs jobs, and the thread of `serve` that starts, watches and stops it.

On a thread of the server, a job would compete for the interpreter with the takers' answers.
"""

import json
import logging
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import select
from sqlalchemy.exc import SQLAlchemyError

from facegauge.server.store import jobs
from facegauge.server.store.accounts import new_token
from facegauge.server.store.database import Database, Location
from facegauge.server.store.schema import jobs as job_rows
from facegauge.server.store.schema import now

_WATCH_EVERY_S, _LOOK_EVERY_S = 0.5, 0.15
#: A job that took this long may have left much memory behind, so its process ends.
_LONG_JOB_S = 20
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
            with _process(database, name) as process:
                while process.poll() is None and not stop.wait(_WATCH_EVERY_S):
                    if not _vouch(database, name):
                        break
            jobs.release(database, job_rows.c.worker == name, again=stop.is_set())
        except (SQLAlchemyError, OSError) as error:
            _log.error("The worker is held up: %s", type(error).__name__)
            stop.wait(10 * _WATCH_EVERY_S)


@contextmanager
def _process(database: Database, name: str) -> Iterator[subprocess.Popen[bytes]]:
    # Nothing is fetched from the internet, not even a face model.
    environment = os.environ | {"HF_HUB_OFFLINE": "1"}
    with TemporaryDirectory(prefix="facegauge-jobs-", ignore_cleanup_errors=True) as scratch:
        command = [sys.executable, "-Pm", __name__]
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, env=environment, start_new_session=True
        ) as process:
            assert process.stdin
            try:
                # Not as arguments, where other users could read the database's password.
                process.stdin.write(json.dumps([database.location, name, scratch]).encode() + b"\n")
                process.stdin.flush()
                yield process
            finally:
                _kill(process.pid)


def _vouch(database: Database, name: str) -> bool:
    """Says that this worker's job is in hand. False if that has been cancelled."""
    jobs.release(database, job_rows.c.seen_at < now() - jobs.ABANDONED_AFTER, again=True)
    with database.reading() as connection:
        own = job_rows.c.state.in_([jobs.RUNNING, jobs.CANCELLED]) & (job_rows.c.worker == name)
        found = connection.execute(select(*job_rows.c["id", "state", "seen_at"]).where(own)).all()
    for job in found:
        if job.state == jobs.CANCELLED:
            return False
        if now() - job.seen_at > jobs.ABANDONED_AFTER / 4:
            with database.writing() as connection:
                jobs.change(connection, job.id, seen_at=now())
    return True


def _kill(pid: int) -> None:
    """With the processes that it started."""
    with suppress(OSError):
        os.kill(pid, signal.SIGTERM) if sys.platform == "win32" else os.killpg(pid, signal.SIGKILL)


def _work() -> None:
    location, name, scratch = json.loads(sys.stdin.buffer.readline())

    def end_with_the_server() -> None:
        os.read(sys.stdin.fileno(), 1)
        shutil.rmtree(scratch, ignore_errors=True)
        _kill(os.getpid())

    threading.Thread(target=end_with_the_server, daemon=True).start()
    if sys.platform != "win32":
        os.nice(10)
    from facegauge.server.analyses.running import run_next

    database = Database(location)
    while True:
        start = time.monotonic()
        try:
            if not run_next(database, name, Path(scratch)):
                time.sleep(_LOOK_EVERY_S)
        except SQLAlchemyError:
            time.sleep(10 * _WATCH_EVERY_S)
            return
        if time.monotonic() - start > _LONG_JOB_S:
            return


if __name__ == "__main__":
    _work()

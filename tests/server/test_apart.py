"""Work on all of a queue's cases is done outside the server's process."""

import asyncio
import os
import tempfile
import time
from functools import partial
from pathlib import Path

import pytest
from filelock import FileLock

from facegauge.errors import InputError
from facegauge.server.jobs.apart import Apart, StoppedError
from facegauge.server.queues import downloads
from tests.server.unit import CaseSystem

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def temporary(monkeypatch, tmp_path):
    """Where scratch folders are made. The other process must also find this module."""
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]), prepend=os.pathsep)
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def process_alone(_, lock):
    with FileLock(lock, blocking=False):
        time.sleep(0.3)
    return os.getpid()


def refuse(_, queue_id):
    raise InputError("there is nothing to give", "Add a case.", source=f"queue {queue_id}")


def die(_, queue_id):
    os._exit(1)


def never_end(_, lock):
    with FileLock(lock):
        lock.with_name("begun").touch()
        time.sleep(600)


async def never():
    return False


def test_each_piece_of_work_has_a_process_and_a_turn_of_its_own(database, temporary, tmp_path):
    async def twice():
        apart, work = Apart(database), partial(process_alone, lock=tmp_path / "lock")
        return await asyncio.gather(apart.run(work, never), apart.run(work, never))

    assert len({os.getpid(), *asyncio.run(twice())}) == 3
    assert not list(temporary.iterdir())


def test_work_that_nobody_waits_for_is_ended(database, temporary, tmp_path):
    async def has_begun():
        return (tmp_path / "begun").exists()

    with pytest.raises(StoppedError):
        asyncio.run(Apart(database).run(partial(never_end, lock=tmp_path / "lock"), has_begun))
    with FileLock(tmp_path / "lock", timeout=10):
        assert not list(temporary.iterdir())


@pytest.mark.parametrize(
    ("work", "status", "message"),
    [
        (refuse, 400, "queue 1: there is nothing to give. Add a case."),
        (die, 503, "perhaps because the server ran out of memory"),
    ],
)
def test_a_refusal_or_a_death_is_explained_and_the_server_goes_on(
    work, status, message, admin, client, database, monkeypatch
):
    system = CaseSystem(client, database)
    monkeypatch.setattr(downloads, "tables", work)
    assert message in admin.get(f"{system.path}/export.zip", status).text
    assert system.add("case 1")["ask"]


def test_a_queue_that_does_not_exist_has_no_tables(admin):
    admin.get("/queues/1/export.zip", 404)

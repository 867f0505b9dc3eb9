"""A disk that fills. It is simulated: its free space is its size less the files in one folder."""

import os
import shutil
from types import SimpleNamespace

import pytest
from sqlalchemy import event

from facegauge.server.db import files, jobs
from facegauge.server.jobs import running
from tests.server import lab

pytestmark = pytest.mark.slow

MB = 1 << 20
TABLE = "person,A,B\nP1,1,0\nP2,0,1\nP3,1,1\n"


class SmallDisk:
    def __init__(self, folder):
        self.folder, self.size = folder, 120 * MB

    @property
    def free(self):
        return self.size - sum(path.stat().st_size for path in self.folder.glob("lab.db*"))

    def fill(self):
        self.size -= self.free


@pytest.fixture
def disk(tmp_path, monkeypatch):
    disk = SmallDisk(tmp_path)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=disk.free))
    return disk


@pytest.fixture
def large_results(monkeypatch):
    made = running._Made(running.Findings("Done."), [("large.bin", os.urandom(80 * MB))])
    return lambda: monkeypatch.setattr(running, "_call", lambda *_: made)


def test_a_job_that_would_fill_the_disk_fails_and_gives_the_room_back(disk, manager, large_results):
    manager.run("read", {"responses": ("t.csv", TABLE)})
    before = disk.free
    large_results()
    job = manager.send("/run/demo")
    assert job.state == jobs.FAILED
    assert "the disk is full" in job.headline
    assert disk.free > before - 16 * MB


def test_a_job_that_sqlite_finds_no_room_for_says_so(manager, database, large_results):
    large_results()
    database.engine.dispose()
    event.listen(
        database.engine, "connect", lambda opened, _: opened.execute("PRAGMA max_page_count = 2000")
    )
    job = manager.send("/run/demo")
    assert job.state == jobs.FAILED
    assert "the disk is full" in job.headline


def test_a_full_disk_takes_answers_and_deletions_but_no_uploads(
    disk, manager, admin, client, database, triads
):
    taker = lab.Person(client, lab.link_for(database, lab.make_test(database, triads)))
    manager.run("read", {"responses": ("t.csv", TABLE)})
    files.put(database, 1, [("results/large.bin", os.urandom(30 * MB))])
    database.scrub()
    disk.fill()
    assert len(taker.finish()) == 12
    assert disk.free > 16 * MB
    assert "the disk is full" in admin.post("/run/read", 507, [("responses", ("u.csv", "x"))]).text
    admin.post("/results/1/delete")
    assert disk.free > 60 * MB

"""`facegauge serve` as its users run it. It also runs under Wine and on the oldest libraries."""

import io
import os
import re
import signal
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx2
import polars as pl
import pytest

import facegauge as fg
from facegauge.server.db import jobs
from facegauge.server.db.database import open_database
from facegauge.server.jobs.preview import PLAIN
from facegauge.simulate.ratings import rating_test
from tests.server import lab
from tests.systems.running import PATIENCE_S, eventually, last_words, press_ctrl_c, python
from tests.systems.test_scratch import held_scratch

pytestmark = pytest.mark.slow

SERVE = ("-m", "facegauge")

# The first attempt to accept a connection fails as it does when the client has reset it.
SERVE_AFTER_A_RESET = """
import asyncio
from facegauge.cli import main

accept = asyncio.IocpProactor.accept

def fail_once(proactor, listener):
    asyncio.IocpProactor.accept = accept
    print("reset")
    failed = asyncio.Future()
    failed.set_exception(OSError(None, "The network name is no longer available", None, 64))
    return failed

asyncio.IocpProactor.accept = fail_once
main()
"""


@pytest.fixture
def temporary(tmp_path):
    """The server's folder for temporary files."""
    (tmp_path / "temporary").mkdir()
    return tmp_path / "temporary"


@pytest.fixture
def serving(tmp_path, temporary):
    @contextmanager
    def start(program=SERVE):
        options = ("--port", 0, "--database", tmp_path / "lab.db")
        variables = {"FACEGAUGE_ADMIN_PASSWORD": lab.PASSWORD, "TMPDIR": temporary}
        with python(*program, "serve", *options, **variables) as server:
            said = "".join(iter(lambda: re.sub("Serving.*\n", "", server.stdout.readline()), ""))
            site = re.search(r"http://127\.0\.0\.1:\d+", said)
            assert site, said
            with httpx2.Client(
                base_url=site[0], follow_redirects=True, timeout=PATIENCE_S, trust_env=False
            ) as client:
                yield server, lab.Administrator(client)

    return start


def submit(admin, command, uploads=None):
    """The address of the new job."""
    return admin.post(f"/run/{command}", files=uploads).url.path.removeprefix("/admin")


def state_of(admin, job):
    return admin.get(f"{job}/progress").json()["state"]


def outcome_of(admin, job):
    eventually(lambda: state_of(admin, job) not in (jobs.QUEUED, jobs.RUNNING))
    return state_of(admin, job)


def scratches_at_work(temporary):
    """The scratch folders in which a job has made its own."""
    try:
        return {job.parent for job in temporary.glob("*/files/*")}
    except OSError:  # One of them is being deleted.
        return set()


def start_a_long_job(admin, temporary):
    """The job's address, and its worker's scratch folder, once it is under way."""
    job = submit(admin, "demo")
    return job, eventually(lambda: scratches_at_work(temporary)).pop()


def test_a_table_is_analysed_a_job_cancelled_and_an_item_answered(serving, temporary, tmp_path):
    test = rating_test(6, 24, 0).ratings
    rows = [
        (f"Zoë {person}", item, int(same), int(value))
        for person, own in zip("ABCDEF", test.values, strict=True)
        for item, same, value in zip(test.items, test.same, own, strict=True)
    ]
    table = pl.DataFrame(rows, ["person", "item", "same", "rating"], orient="row").write_csv()
    items = lab.write_items(tmp_path / "items", 3)
    folder = [
        ("folder", (path.relative_to(tmp_path).as_posix(), path.read_bytes()))
        for path in items.rglob("*.*")
    ]
    with serving() as (server, admin):
        cancelled, scratch = start_a_long_job(admin, temporary)
        admin.post(f"{cancelled}/cancel")
        assert outcome_of(admin, cancelled) == jobs.CANCELLED

        job = submit(admin, "accuracy", {"ratings": ("ratings.csv", table.encode())})
        assert outcome_of(admin, job) == jobs.ASKING
        assert eventually(lambda: not scratch.exists())
        with open_database(tmp_path / "lab.db") as database, database.reading() as connection:
            mapping = jobs.find(connection, int(job.rpartition("/")[2])).outcome["mapping"]
        admin.post(f"{job}/mapping", **{name: mapping[name] for name in PLAIN if mapping[name]})
        assert outcome_of(admin, job) == jobs.DONE
        people = pl.read_csv(io.BytesIO(admin.get(f"{job}/files/people.csv").content))
        assert sorted(people["person"]) == [f"Zoë {letter}" for letter in "ABCDEF"]

        admin.post("/tests", files=folder, name="Annual", practice="0")
        [link] = lab.links_in(admin.post("/tests/1/people", typed="Ann", occasion="1").text)
        assert len(lab.Person(admin.client, link).finish()) == 3
        assert "Ann" in admin.get("/tests/1").text

        press_ctrl_c(server)
        assert "Traceback" not in last_words(server)
        assert server.returncode == 0
    assert fg.export(tmp_path / "lab.db").responses["correct"].sum() == 3
    assert not list(temporary.iterdir())


def test_cancelling_one_job_does_not_fail_the_next(serving, temporary, tmp_path):
    with serving() as (_, admin):
        job, scratch = start_a_long_job(admin, temporary)
        # As if the worker had noticed the cancelling by itself, and had gone on to this job.
        with open_database(tmp_path / "lab.db") as database, database.writing() as connection:
            worker = jobs.find(connection, 1).worker
            jobs.add(connection, "demo", "administrator", state=jobs.CANCELLED, worker=worker)
        eventually(
            lambda: state_of(admin, job) == jobs.FAILED or scratches_at_work(temporary) - {scratch}
        )
        assert state_of(admin, job) == jobs.RUNNING


def test_a_worker_clears_up_after_killed_ones_before_its_first_job(serving, temporary):
    with held_scratch(temporary) as abandoned:
        pass
    with held_scratch(temporary) as in_use, serving() as (_, admin):
        job = submit(admin, "read", {"responses": ("a.csv", b"person,item,correct\nAnn,a,1\n")})
        assert outcome_of(admin, job) == jobs.ASKING
        assert not abandoned.exists()
        assert (in_use / "upload.csv").exists()


def test_a_killed_server_takes_its_worker_along_and_the_job_can_begin_again(
    serving, temporary, tmp_path
):
    with serving() as (server, admin):
        _, scratch = start_a_long_job(admin, temporary)
        (scratch / "upload.csv").write_text("Ann Lee")
        server.kill()
        last_words(server)
    assert not (scratch / "upload.csv").exists()
    with open_database(tmp_path / "lab.db") as database, database.reading() as connection:
        assert jobs.find(connection, 1).state == jobs.RUNNING


@pytest.mark.skipif(sys.platform != "linux", reason="finds the worker through /proc")
def test_what_a_server_and_worker_killed_together_leave_is_cleared(serving, temporary):
    with serving() as (server, admin):
        _, scratch = start_a_long_job(admin, temporary)
        lists = Path(f"/proc/{server.pid}/task").glob("*/children")
        [worker] = [int(pid) for each in lists for pid in each.read_text().split()]
        os.kill(server.pid, signal.SIGSTOP)
        os.kill(worker, signal.SIGKILL)
    assert list(scratch.iterdir())
    with serving():
        assert eventually(lambda: not scratch.parent.exists())


@pytest.mark.skipif(sys.platform != "win32", reason="only Windows has the proactor loop")
def test_a_connection_that_is_reset_does_not_stop_the_listening(serving):
    with serving(("-c", SERVE_AFTER_A_RESET)) as (server, admin):
        assert server.stdout.readline() == "reset\n"
        assert "Tests" in admin.get("/tests").text

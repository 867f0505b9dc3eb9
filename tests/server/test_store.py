"""Versions of the database, and what a kill does to it."""

import asyncio
import os
import random
import resource
import signal
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, nullcontext
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import Engine, Pool, event, text
from starlette.testclient import TestClient

import facegauge as fg
from benchmarks.takers import Server, scratch_postgres, takers_for
from facegauge import InputError
from facegauge.io.bank import bank_fingerprint
from facegauge.server.db import accounts
from facegauge.server.db.database import VERSION_TABLE, Database, open_database
from facegauge.server.db.schema import metadata
from facegauge.server.records import backups
from facegauge.server.routes.app import create_app
from tests.server import lab

#: Written by version 1, and never to be rewritten: a new version adds a sample of its own.
SAMPLE = Path(__file__).parents[1] / "fixtures/database-v1.sql"
SAMPLE_LINK = "#" + "1" * 40
KILLS = 20
VERSION_1_TABLES = ("tests", "items", "images", "people", "sittings", "trials")
VERSION_2_TABLES = (
    *VERSION_1_TABLES,
    *("issued", "revisions", "accounts", "log", "jobs", "files", "chunks", "sources", "layouts"),
)
VERSION_3_TABLES = (
    *(name for name in VERSION_2_TABLES if name != "revisions"),
    *("holdings", "follow_ups", "queues", "policies", "examiners", "cases", "case_images"),
    *("looks", "case_amendments", "plantings", "exposures", "alerts", "api_tokens"),
)


@pytest.mark.usefixtures("on_both")
def test_the_migrations_make_the_schema(database):
    with database.reading() as connection:
        options = {"version_table": VERSION_TABLE, "compare_type": True}
        context = MigrationContext.configure(connection, opts=options)
        assert compare_metadata(context, metadata) == []


@pytest.fixture
def sample(location):
    with closing(sqlite3.connect(location)) as connection:
        connection.executescript(SAMPLE.read_text(encoding="utf-8"))


@pytest.mark.slow
def test_a_version_1_database_opens_whole(sample, location, client, database):
    triads = fg.export(location, test="Triads")
    assert triads.responses.select("person", "group", "occasion", "item", "correct").rows() == [
        ("P001", "trained", "before", "I0", 1),
        ("P001", "trained", "before", "I2", 0),
    ]
    assert triads.sittings["status"].to_list() == ["finished", "not started"]
    assert b'"difficulty": -3.0' in dict(triads.files(report=False))["bank.json"]
    ratings = fg.export(location, test="Pairs").ratings
    assert ratings.select("rating", "same", "chosen_by").rows() == [
        (1, 0, "model-a"),
        (5, 1, "model-a"),
    ]
    assert accounts.check_password(database, lab.PASSWORD, "here")
    assert lab.Person(client, SAMPLE_LINK).finish() == [1, 3]


def database_from(sample, location, tmp_path):
    """The location of a database that holds a stored sample, still at the sample's version."""
    with closing(sqlite3.connect(tmp_path / "sample.db")) as connection:
        connection.executescript(SAMPLE.with_stem(sample).read_text("utf-8"))
    if "://" not in location:
        return str(tmp_path / "sample.db")
    with (
        open_database(tmp_path / "sample.db", version=None) as source,
        open_database(location, create=True, version=None) as target,
    ):
        backups._copy(source, target)
    return location


@pytest.fixture
def version_1(location, tmp_path):
    """Finished, unfinished, revoked and adaptive sittings. The nth link is forty of the digit n."""
    return database_from("database-v1-unfinished", location, tmp_path)


def differences_from_the_schema(database):
    with database.reading() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        return compare_metadata(context, metadata)


def stored(location, like=None, tables=VERSION_1_TABLES):
    """Each table's rows as they are, with only the columns of `like`."""
    with open_database(location, version=None) as database, database.reading() as connection:
        found = {}
        for name in like or tables:
            columns = ", ".join(f'"{column}"' for column in like[name][0]) if like else "*"
            rows = connection.execute(text(f"SELECT {columns} FROM {name} ORDER BY 1, 2"))
            found[name] = [row._asdict() for row in rows]
        return found


@pytest.mark.usefixtures("on_both")
def test_accounts_keep_their_logins_and_their_numbering(location, tmp_path):
    """SQLite has to rebuild the table to give an account its examiner."""
    location = database_from("database-v2", location, tmp_path)
    add = "INSERT INTO accounts (name, read_only, password_hash, chosen) "
    add += "VALUES (:name, true, '', true)"
    log_in = "INSERT INTO logins (token_hash, account_id, expires_at) "
    log_in += "VALUES (:hash, 1, '2999-01-01 00:00:00.000000')"
    with open_database(location, version=None) as old, old.writing() as connection:
        connection.execute(text(add), [{"name": "stays"}, {"name": "left"}])
        connection.execute(text("DELETE FROM accounts WHERE name = 'left'"))
        connection.execute(text(log_in), {"hash": accounts.hashed("token")})
    before = stored(location, tables=("accounts", "logins"))
    with open_database(location) as database:
        assert stored(location, like=before) == before
        assert accounts.logged_in(database, "token").role == "administrator"
        accounts.add_account(database, "new", True, lab.BY)
        numbers = {name: each.id for name, each in accounts.all_accounts(database).items()}
    assert numbers == {"administrator": 1, "stays": 2, "new": 4}


@pytest.mark.slow
@pytest.mark.usefixtures("on_both")
def test_a_version_2_database_opens_whole(location, tmp_path):
    location = database_from("database-v2", location, tmp_path)
    before = stored(location, tables=VERSION_2_TABLES)
    with open_database(location) as database, TestClient(create_app(location)) as client:
        assert stored(location, like=before) == before
        assert differences_from_the_schema(database) == []
        triads = fg.export(location, test="Triads")
        assert triads.issued.select("person", "status", "withdrawn_at").rows() == [
            ("P021", "finished", None),
            ("P002", "void", None),
        ]
        assert fg.export(location, test="Examination").trials["conclusion", "note"].rows() == [
            ("Exclusion", "The ears differ."),
            ("Identification", "Same scar."),
        ]
        admin = lab.Administrator(client)
        assert admin.get("/issued/1").text == before["issued"][0]["sheet"]
        assert triads.issued["bank"][0] == bank_fingerprint(triads.bank)
        assert triads.bank.criteria == {"pass_mark": -8.0}
        assert "mistyped" in admin.get("/people/1").text
        assert "P007" in admin.get("/results/1").text
        assert "P007" in admin.get("/results/1/files/report.html").text
        assert len(lab.Person(client, SAMPLE_LINK).finish()) == 2


@pytest.mark.usefixtures("on_both")
def test_a_version_3_database_opens_whole(location, tmp_path):
    location = database_from("database-v3", location, tmp_path)
    before = stored(location, tables=VERSION_3_TABLES)
    with open_database(location) as database, TestClient(create_app(location)) as client:
        assert stored(location, like=before) == before
        assert differences_from_the_schema(database) == []
        assert fg.export(location, test="Pairs").issued["verdict"].to_list() == ["pass", "fail"]
        assert "Retrained." in lab.Administrator(client).get("/people/2").text
        queue = fg.export(location, queue="renewals")
        counted = ("n_same", "n_different", "n_open", "n_planted", "n_amendments")
        assert [queue.summary[name] for name in counted] == [37, 27, 1, 8, 1]
        assert queue.alerts["who", "kind"].rows() == [("P004", "constant answers")]
        # The open case goes on under the stored policy, with the stored token.
        for person, rating in (("P007", 3), ("P004", 3), ("P002", 2)):
            case = client.post(
                "/api/v1/queues/renewals/ratings",
                json={"case": "case 71", "person": person, "rating": rating},
                headers={"authorization": "Bearer " + "1" * 43},
            ).json()
        assert (case["call"], case["log10_lr"]) == ("different", pytest.approx(-1.308073))


@pytest.mark.slow
@pytest.mark.usefixtures("on_both")
def test_sittings_under_way_migrate_whole(version_1):
    before = stored(version_1)
    with open_database(version_1) as database, TestClient(create_app(version_1)) as client:
        assert stored(version_1, like=before) == before
        assert differences_from_the_schema(database) == []
        admin = lab.Administrator(client)
        assert [len(lab.Person(client, "#" + n * 40).finish()) for n in "12345"] == [0, 1, 0, 1, 3]
        lab.Person(client, "#" + "6" * 40).post("welcome", 404)
        assert "already added" in admin.post("/tests/1/people", typed="Ann Lee", occasion="1").text
        manager = lab.Manager(admin, database)
        findings = manager.send("/people/2/delete").outcome["findings"]
        manager.send(f"{manager.path}/erase", **{finding["key"]: "0" for finding in findings})
    assert {row["person_id"] for row in stored(version_1)["trials"]} == {1, 3, 4}


def _die_while_migrating(location):
    def die(connection, cursor, statement, *_):
        if "CREATE TRIGGER" in statement:
            os.kill(os.getpid(), signal.SIGKILL)

    event.listen(Engine, "before_cursor_execute", die)
    fg.export(location, test="Fixed")


@pytest.mark.slow
@pytest.mark.usefixtures("on_both")
def test_a_killed_migration_loses_nothing(version_1):
    before = stored(version_1)
    script = f"from {__name__} import _die_while_migrating as die; die({version_1!r})"
    died = subprocess.run([sys.executable, "-c", script], cwd=SAMPLE.parents[2])
    assert died.returncode == -signal.SIGKILL
    assert stored(version_1) == before
    assert fg.export(version_1, test="Fixed").summary["n_answered"] == 4


@pytest.mark.slow
@pytest.mark.usefixtures("on_both")
def test_a_backup_made_while_serving_restores_whole(admin, database, client, triads, run, tmp_path):
    test = lab.make_test(database, triads)
    finished, waiting = (lab.link_for(database, test, name) for name in ("P1", "P2"))
    lab.Person(client, finished).finish()
    copy = tmp_path / "safe/copy.db"
    with database.reading():
        assert "1 test, 2 people and 2 sittings" in run("backup", database.location, "--out", copy)
    assert [(path, path.stat().st_mode & 0o777) for path in copy.parent.iterdir()] == [
        (copy, 0o600)
    ]
    assert "never replaced" in run("backup", database.location, "--out", copy, exit_code=2)
    assert "never replaced" in run("restore", copy, "--database", database.location, exit_code=2)
    with nullcontext(tmp_path / "new.db") if database.file else scratch_postgres() as new:
        run("restore", copy, "--database", new)
        assert not database.file or new.stat().st_mode & 0o777 == 0o600
        assert fg.export(new).trials.equals(fg.export(database.location).trials)
        with TestClient(create_app(new)) as restored:
            assert len(lab.Person(restored, waiting).finish()) == 12
            again = lab.Administrator(restored)
            assert lab.links_in(again.post("/tests/1/people", typed="P3", occasion="1").text)
            assert "restored a backup" in again.get("/log").text


@pytest.mark.usefixtures("on_both")
def test_a_backup_leaves_an_older_database_as_it_is(version_1, tmp_path):
    before = stored(version_1)
    fg.backup(version_1, out=tmp_path / "copy.db")
    assert stored(version_1) == before
    fg.restore(tmp_path / "copy.db", database=tmp_path / "new.db")
    assert "held" not in stored(tmp_path / "copy.db")["sittings"][0]
    assert fg.export(tmp_path / "new.db", test="Fixed").summary["n_answered"] == 4


@pytest.mark.parametrize("engine", [pytest.param("postgres", marks=pytest.mark.store)])
def test_sql_ascii_is_named(location):
    settings = "ENCODING 'SQL_ASCII' LOCALE 'C' TEMPLATE template0"
    with scratch_postgres(settings) as url, pytest.raises(InputError, match="is SQL_ASCII"):
        fg.serve(database=url, setup_only=True)


@pytest.mark.slow
def test_a_full_disk_is_named_and_loses_nothing(admin, database, client, triads, pairs):
    def fill(connection, *_):
        connection.execute("PRAGMA max_page_count = 1")

    lab.make_test(database, triads)
    names = "\n".join(f"P{n}" for n in range(2000))
    event.listen(Pool, "checkout", fill)
    try:
        refusal = admin.post("/tests/1/people", 507, typed=names, occasion="1")
        assert "the disk is full" in refusal.text
        with pytest.raises(InputError, match="the disk is full"):
            fg.serve(pairs, database=database.location, setup_only=True)
    finally:
        event.remove(Pool, "checkout", fill)
    assert fg.export(database.location).sittings.is_empty()


@pytest.mark.slow
def test_an_upload_keeps_few_files_open(admin, triads):
    folder = [("folder", (str(p.relative_to(triads)), p.read_bytes())) for p in triads.rglob("*.*")]
    large = [("folder", (f"spare/{n}.jpg", bytes(1_100_000))) for n in range(80)]
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with tempfile.TemporaryFile() as lowest_free:
        resource.setrlimit(resource.RLIMIT_NOFILE, (lowest_free.fileno() + 60, hard))
    try:
        assert "12 triads" in admin.post("/tests", files=folder + large, name="Large").text
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


@pytest.mark.usefixtures("on_both")
def test_a_newer_database_is_refused(database, location):
    with database.writing() as connection:
        connection.execute(text(f"UPDATE {VERSION_TABLE} SET version_num = '4'"))
    for opener in (fg.export, lambda at: fg.serve(database=at, setup_only=True)):
        with pytest.raises(InputError, match=r"is version 4.*Upgrade facegauge"):
            opener(location)


def test_other_files_are_refused_and_left_as_they_are(tmp_path):
    (tmp_path / "notes.txt").write_text("not a database, but long enough to look like one " * 9)
    with closing(sqlite3.connect(tmp_path / "other.db")) as connection:
        connection.execute("CREATE TABLE people (name)")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for name, message in (("notes.txt", "not a database"), ("other.db", "not a facegauge")):
        with pytest.raises(InputError, match=message), open_database(tmp_path / name, create=True):
            pass
    with pytest.raises(InputError, match="no such database"):
        fg.export(tmp_path / "absent.db")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_urls_password_is_never_shown():
    pytest.importorskip("psycopg")
    # Making the engine connects to nothing.
    assert "hunter2" not in Database("postgresql://lab:hunter2@127.0.0.1/x?password=hunter2").name
    with pytest.raises(InputError, match="neither a file nor") as refusal:
        Database("mysql://lab:hunter2@127.0.0.1/x")
    assert "hunter2" not in str(refusal.value)


@pytest.mark.slow
@pytest.mark.usefixtures("on_both")
def test_twenty_kills_under_load_lose_and_duplicate_nothing(database, location, tmp_path):
    folder = lab.write_items(tmp_path / "items", 250)
    fixed = lab.make_test(database, folder, "fixed")
    adaptive = lab.make_test(
        database, folder, "adaptive", bank=lab.bank_of(250), adaptive=True, max_items=250
    )
    links = [lab.link_for(database, (fixed, adaptive)[n % 2], f"P{n}") for n in range(12)]
    # As after a real crash, no other connection stays open to tidy up.
    database.close()

    async def kill_repeatedly(server, takers):
        chance = random.Random(0)
        for _ in range(KILLS):
            target = sum(len(taker.acknowledged) for taker in takers) + chance.randint(5, 25)
            while sum(len(taker.acknowledged) for taker in takers) < target:
                await asyncio.sleep(0.001)
            server.kill()
            await asyncio.to_thread(server.start)

    async def storm(server, takers):
        async with asyncio.timeout(240):
            killing = asyncio.create_task(kill_repeatedly(server, takers))
            await asyncio.gather(killing, *(taker.take(killing.done) for taker in takers))

    with Server(location) as server:
        takers = takers_for(server, links)
        asyncio.run(storm(server, takers))

    assert all(taker.failures >= KILLS // 2 for taker in takers), "the kills cut real requests off"
    exports = [fg.export(location, test=name).trials for name in ("fixed", "adaptive")]
    for n, taker in enumerate(takers):
        saved = exports[n % 2].filter(person=f"P{n}", outcome="answered")
        rows = saved.select("trial", "positions", "response").rows()
        places = [(trial, order.index(str(image)) + 1) for trial, order, image in rows]
        assert places == sorted(taker.acknowledged.items())
        assert saved["item"].is_unique().all()

"""Versions of the database, and what a kill does to it."""

import asyncio
import random
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

import facegauge as fg
from benchmarks.takers import Server, takers_for
from facegauge import InputError
from facegauge.server.store import accounts
from facegauge.server.store.database import VERSION_TABLE, Database, open_database
from facegauge.server.store.schema import metadata
from tests.server import lab

#: Written by version 1, and never to be rewritten: a new version adds a sample of its own.
SAMPLE = Path(__file__).parents[1] / "fixtures/database-v1.sql"
SAMPLE_LINK = "#" + "1" * 40
KILLS = 20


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


@pytest.mark.usefixtures("on_both")
def test_a_newer_database_is_refused(database, location):
    with database.writing() as connection:
        connection.execute(text(f"UPDATE {VERSION_TABLE} SET version_num = '2'"))
    for opener in (fg.export, lambda at: fg.serve(database=at, setup_only=True)):
        with pytest.raises(InputError, match=r"is version 2.*Upgrade facegauge"):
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

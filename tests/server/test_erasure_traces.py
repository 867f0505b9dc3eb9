"""After an erasure the person is nowhere: on disk, in any format, or in an older database."""

import io
import random
from contextlib import ExitStack
from pathlib import Path

import polars as pl
import pytest
from sqlalchemy import select
from starlette.testclient import TestClient

import facegauge as fg
from facegauge.casework.policy.model import Policy
from facegauge.io.sheets.workbook import every_sheet
from facegauge.server.db import database as store
from facegauge.server.db import jobs, schema
from facegauge.server.records.amendments import correct_person
from facegauge.server.routes.app import create_app
from tests.server import lab
from tests.server.erasing import (
    IDS,
    Erasure,
    everything,
    on_disk,
    ratings_of,
    stored_files,
    text_table,
    workbook,
)
from tests.server.test_store import database_from

pytestmark = pytest.mark.slow


def test_a_taker_leaves_no_trace_on_disk(manager, admin, database, client, triads, location):
    test = lab.make_test(database, triads)
    leaving, staying = (
        lab.Person(client, lab.link_for(database, test, name)) for name in ("leaving", "staying")
    )
    leaving.finish()
    staying.finish()
    admin.post("/tests/1/issue", occasion="1", authorised_by="Q. Manager")
    assert b"leaving" in on_disk(location)
    assert leaving.token.encode() not in on_disk(location)
    erasure = Erasure(manager, "leaving")
    assert erasure.found("1 sitting, 12 answers and 1 issued result")
    assert "Nothing of them is left" in erasure.confirm().headline
    assert b"leaving" not in on_disk(location)
    assert leaving.claim.encode() not in on_disk(location)
    assert fg.export(location).responses["person"].to_list() == ["staying"] * 12
    leaving.post("welcome", 404)


def test_a_taker_leaves_an_export_that_was_kept(manager, database, client, triads, location):
    test = lab.make_test(database, triads)
    for name in ("leaving", "staying"):
        lab.Person(client, lab.link_for(database, test, name)).finish()
    manager.from_test(1, "export")
    exported = manager.path
    assert "Nothing of them is left" in Erasure(manager, "leaving").confirm().headline
    assert "leaving" not in everything(database)
    manager.path = exported
    assert manager.table("trials")["person"].to_list() == ["staying"] * 12


def test_an_erasure_that_waits_for_a_reader_holds_up_no_answer(
    manager, database, client, triads, location, monkeypatch
):
    test = lab.make_test(database, triads)
    lab.link_for(database, test, "leaving")
    staying = lab.Person(client, lab.link_for(database, test, "staying"))
    erasure, met = Erasure(manager, "leaving"), []
    with ExitStack() as reader:
        reader.enter_context(database.reading()).exec_driver_sql("SELECT * FROM people").all()
        with monkeypatch.context() as patch:
            patch.setattr(store, "_PATIENCE_S", 0)
            assert "write-ahead log" in erasure.confirm().headline
            assert "not complete" in manager.page

        def meanwhile(seconds):
            if not met:
                met.extend(staying.finish())
                reader.close()

        monkeypatch.setattr(store, "sleep", meanwhile)
        assert erasure.confirm().state == jobs.DONE
    assert len(met) == 12
    assert b"leaving" not in on_disk(location)


def assert_nowhere_as_a_person(database, person):
    now = stored_files(database)
    for (_, name), content in now.items():
        if name.startswith("results/") and name.endswith(".csv"):
            for column in text_table(content).select("^(person(_.)?|team)$"):
                assert person not in column.str.split("+").explode()
    assert not any(name.endswith((".html", "summary.json", "results.xlsx")) for _, name in now)
    with database.reading() as connection:
        indexed = connection.scalars(select(schema.holdings.c.people)).all()
    assert len(indexed) == 5
    assert not any(person in people for people in indexed)


def _saved(table, form):
    """A table as people save it: its name, and its bytes."""
    if form == "xlsx":
        return "table.xlsx", workbook(Notes=pl.DataFrame({"a": ["kept"]}), Data=table)
    if form == "parquet":
        table.write_parquet(out := io.BytesIO())
        return "table.parquet", out.getvalue()
    if form == "json":
        return "table.json", table.write_json().encode()
    if form == "titled":
        text = table.write_csv(separator=";", line_terminator="\r\n", quote_style="always")
        return "titled.csv", f'Results "so far\r\n\r\n{text}'.encode("utf-16")
    return "table.csv", table.write_csv().encode()


@pytest.mark.usefixtures("on_both")
@pytest.mark.parametrize("seed", range(4))
def test_everyone_else_reads_the_same_and_the_person_is_nowhere(manager, database, seed, tmp_path):
    chance = random.Random(seed)
    pool = ["Lee", "Ann Lee", "Leeds", "3", "13", "03", "P3", "test", "same", "I1", "Mark", "=Zoë"]
    person = [pool[0], pool[3], pool[7], pool[9]][seed]
    commands = ["accuracy", "pair", "route", "read", "read"]
    forms = chance.sample(["csv", "titled", "xlsx", "parquet", "json"], 5)
    for number, (command, form) in enumerate(zip(commands, forms, strict=True)):
        ids = chance.sample([each for each in pool if each != person], 6) + [person] * (number < 4)
        table = ratings_of(ids, seed=number).sample(fraction=1, shuffle=True, seed=seed)
        table = table.with_columns(team=3, remark=pl.lit(f"with {chance.choice(pool)},\nagain"))
        manager.run(command, {"responses" if command == "read" else "ratings": _saved(table, form)})
    before = stored_files(database)
    erasure = Erasure(manager, person)
    erasure.confirm(keep_the_rest="on")
    while manager.job.state == jobs.ASKING:
        assert not any(each["is_certain"] for each in erasure.findings)
        erasure.confirm(keep_the_rest="on")
    assert manager.job.state == jobs.DONE
    now = stored_files(database)

    def read(place, files):
        (path := tmp_path / Path(place[1]).name).write_bytes(files[place])
        return fg.accuracy(path).people.select("person", "n_items", "auc")

    for place, content in before.items():
        name = Path(place[1]).name
        if place[0] == 5 or name in ("mapping.json", "gains.csv", "items.csv"):
            assert now[place] == content
        elif place[1].startswith("inputs/"):
            assert read(place, now).equals(read(place, before).filter(pl.col("person") != person))
        elif name == "people.csv":
            others = text_table(content).filter(pl.col("person") != person)
            assert (
                text_table(now[place])
                .drop("team", strict=False)
                .equals(others.drop("team", strict=False))
            )
        elif name == "policy.json":
            assert {*Policy.parse(now[place], "").people} == {*Policy.parse(content, "").people} - {
                person
            }
    assert_nowhere_as_a_person(database, person)


@pytest.mark.usefixtures("on_both")
def test_a_person_is_erased_from_a_version_2_database(location, tmp_path):
    location = database_from("database-v2", location, tmp_path)
    with store.open_database(location) as database, TestClient(create_app(location)) as client:
        manager = lab.Manager(lab.Administrator(client), database)
        assert "P007" in everything(database)
        assert Erasure(manager, "P007").confirm().state == jobs.DONE
        assert "P007" not in everything(database)
        assert "P003" in everything(database)


def test_a_namesake_is_listed_once_and_never_changed(manager, database):
    staff = pl.DataFrame({"person": ["Lee", "Ann Lee"], "note": ["", "Ann Lee trains Lee"]})
    content = workbook(Data=ratings_of(IDS), Staff=staff)
    manager.run("accuracy", {"ratings": ("t.xlsx", content)}, sheet="Data")
    erasure = Erasure(manager, "Lee")
    assert len(erasure.found("has a similar id")) == 1
    choices = {"under “person”": "remove them", "under “note”": "Take the name", "similar": "Keep"}
    assert erasure.confirm(choices).state == jobs.DONE
    edited = every_sheet(stored_files(database)[1, "inputs/ratings/t.xlsx"], "")
    assert edited["Staff"].drop_nulls().rows()[1:] == [("Ann Lee", "Ann Lee trains [erased]")]


def test_a_sheet_issued_under_a_former_id_is_listed(location, tmp_path):
    location = database_from("database-v2", location, tmp_path)
    with store.open_database(location) as database, TestClient(create_app(location)) as client:
        manager = lab.Manager(lab.Administrator(client), database)
        with database.reading() as connection:
            number = connection.scalar(select(schema.people.c.id).filter_by(name="P002"))
        correct_person(database, number, "Bob", {}, lab.BY)
        erasure = Erasure(manager, "P002")
        assert erasure.found("“Bob” had this id before")
        assert erasure.confirm({"The log's": "Take the name"}).state == jobs.ASKING
        assert erasure.found("It was issued to “P002”")


def test_an_abandoned_search_for_them_is_listed(manager, database):
    manager.run("accuracy", {"ratings": ratings_of(IDS)})
    Erasure(manager, "mark")
    assert Erasure(manager, "Mark").confirm({"is not finished": "Cancel"}).state == jobs.DONE
    assert "mark'" not in everything(database).casefold()

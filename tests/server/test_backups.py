"""A copy of a database goes on numbering where the original had got to."""

import os
from contextlib import nullcontext

import pytest
from sqlalchemy import text
from starlette.testclient import TestClient

import facegauge as fg
from benchmarks.takers import POSTGRES_VARIABLE, scratch_postgres
from facegauge.server.db.database import open_database
from facegauge.server.db.schema import metadata
from facegauge.server.routes.app import create_app
from tests.server import lab

pytestmark = pytest.mark.slow

NUMBERED = [
    name for name, table in metadata.tables.items() if table.kwargs.get("sqlite_autoincrement")
]


@pytest.fixture(params=["to sqlite", pytest.param("to postgres", marks=pytest.mark.store)])
def restored(request, database, tmp_path):
    """A function that backs the database up, restores it, and gives the new one's location."""
    if request.param == "to postgres" and POSTGRES_VARIABLE not in os.environ:
        pytest.skip(f"set {POSTGRES_VARIABLE} to the URL of a PostgreSQL server")
    is_file = request.param == "to sqlite"
    with nullcontext(tmp_path / "new.db") if is_file else scratch_postgres() as new:

        def restore():
            fg.backup(database.location, out=tmp_path / "backup.db")
            fg.restore(tmp_path / "backup.db", database=new)
            return new

        yield restore


@pytest.mark.usefixtures("on_both")
def test_the_number_of_a_deleted_issued_result_is_never_used_again(
    admin, database, client, triads, restored
):
    test = lab.make_test(database, triads, bank=lab.bank_of(12), pass_mark=-8.0)
    for name in ("Ann", "Bo"):
        lab.Person(client, lab.link_for(database, test, name)).finish()
    admin.post("/tests/1/issue", occasion="1", authorised_by="Q. Manager")
    with database.writing() as connection:
        connection.execute(text("DELETE FROM issued WHERE id = 2"))
    new = restored()
    with TestClient(create_app(new)) as again:
        lab.Administrator(again).post("/tests/1/issue", occasion="1", authorised_by="Q. Manager")
    assert sorted(fg.export(new).issued["number"]) == [1, 3]


@pytest.mark.usefixtures("on_both")
def test_every_table_keeps_its_count_though_it_is_empty(database, restored):
    counts = {name: 100 + at for at, name in enumerate(NUMBERED)}
    with database.writing() as connection:
        if database.file:
            connection.execute(text("DELETE FROM sqlite_sequence"))
            put = "INSERT INTO sqlite_sequence VALUES (:name, :count)"
        else:
            put = "SELECT setval(pg_get_serial_sequence(:name, 'id'), :count)"
        for name, count in counts.items():
            connection.execute(text(put), {"name": name, "count": count})
    # The restoring is itself logged.
    counts["log"] += 1
    with open_database(restored()) as new, new.writing() as connection:
        if new.file:
            get = "SELECT seq FROM sqlite_sequence WHERE name = :name"
        else:
            get = "SELECT nextval(pg_get_serial_sequence(:name, 'id')) - 1"
        assert {name: connection.scalar(text(get), {"name": name}) for name in counts} == counts

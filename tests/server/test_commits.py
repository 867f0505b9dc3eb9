"""What keeps commits and snapshots whole."""

import threading
from contextlib import suppress

import pytest
from sqlalchemy import event, func, insert, select, text
from sqlalchemy.exc import DBAPIError

from facegauge.server.db.database import Database
from facegauge.server.db.schema import people


@pytest.mark.slow
def test_no_checkpoint_overlaps_a_commit_of_another_process(database):
    """Two `Database` objects share nothing, as two processes do."""
    other, checkpoints = Database(database.location), []
    event.listen(other.engine, "before_cursor_execute", lambda *given: checkpoints.append(given[2]))
    with database.writing():
        (thread := threading.Thread(target=other.scrub)).start()
        thread.join(0.5)
        assert not checkpoints
    thread.join()
    other.close()
    assert "PRAGMA wal_checkpoint(TRUNCATE)" in checkpoints


def test_commits_reach_the_platter(database):
    with database.reading() as connection:
        asked = (f"PRAGMA {name}" for name in ("synchronous", "fullfsync"))
        assert [connection.exec_driver_sql(each).scalar() for each in asked] == [2, 1]


def test_a_reader_keeps_its_snapshot_and_leaves_its_connection_fit_to_write(database, on_both):
    n_people = select(func.count()).select_from(people)
    with database.reading() as reader:
        assert reader.scalar(n_people) == 0
        with database.writing() as writer:
            writer.execute(insert(people), {"name": "Ann", "details": {}})
        assert reader.scalar(n_people) == 0
    # Enough turns for each of the pool's connections to be used in every way.
    for _ in range(3):
        for lend in (database.glancing, database.reading):
            with lend() as connection:
                assert connection.scalar(n_people) == 1
            for _ in range(2):
                with suppress(KeyError), database.writing() as writer:
                    writer.execute(insert(people), {"name": "Bob", "details": {}})
                    raise KeyError


@pytest.mark.store
@pytest.mark.parametrize("engine", ["postgres"])
def test_postgres_gives_readers_plain_times_and_no_way_to_write(database):
    with database.writing() as connection:
        name = connection.engine.url.database
        connection.exec_driver_sql(f"ALTER DATABASE {name} SET datestyle = German")
    database.close()
    for _ in range(2):
        with pytest.raises(DBAPIError, match="read-only"), database.reading() as connection:
            connection.execute(insert(people), {"name": "Ann", "details": {}})
        with database.reading() as connection:
            assert connection.scalar(text("SELECT DATE '2027-01-04'::text")) == "2027-01-04"

"""A test is stored and deleted in small transactions, yet appears and vanishes at once."""

from contextlib import contextmanager
from datetime import timedelta
from itertools import pairwise

import pytest
from sqlalchemy import func, select

import facegauge as fg
from facegauge import InputError
from facegauge.server.db import large_tests
from facegauge.server.db.catalogue import names_of_tests
from facegauge.server.db.schema import images, issued, items, sittings, tests, trials
from facegauge.server.records.amendments import delete_test
from tests.server import lab

pytestmark = pytest.mark.usefixtures("on_both")


class CrashError(Exception):
    pass


@pytest.fixture(autouse=True)
def _small_turns(monkeypatch):
    """Room for fifteen small rows, which is one sitting of twelve answers."""
    monkeypatch.setattr(large_tests, "TURN_BYTES", 30_000)


@pytest.fixture
def taken(admin, database, client, triads):
    """Three people have finished, and their results are issued."""
    test = lab.make_test(database, triads, "Annual")
    for name in ("Ann", "Bo", "Cy"):
        lab.Person(client, lab.link_for(database, test, name)).finish()
    admin.post("/tests/1/issue", occasion="1", authorised_by="Q. Manager")
    return test


def n_rows(database):
    with database.reading() as connection:
        tables = tests, items, images, sittings, trials, issued
        return sum(connection.scalar(select(func.count()).select_from(each)) for each in tables)


def listed(database):
    with database.reading() as connection:
        return list(names_of_tests(connection))


@contextmanager
def after_each_transaction(database, look):
    writing = database.writing

    @contextmanager
    def watched():
        with writing() as connection:
            yield connection
        look()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(database, "writing", watched)
        yield


@contextmanager
def crash_when(database, is_time):
    """From then on nothing is written, so that nothing can be tidied up either."""
    writing = database.writing

    def unless_crashed():
        if is_time():
            raise CrashError
        return writing()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(database, "writing", unless_crashed)
        with pytest.raises(CrashError):
            yield


def test_a_test_is_stored_in_parts_and_appears_whole(database, triads):
    seen = [(0, [])]
    with after_each_transaction(
        database, lambda: seen.append((n_rows(database), listed(database)))
    ):
        lab.make_test(database, triads)
    assert max(after - before for (before, _), (after, _) in pairwise(seen)) <= 15
    assert seen[-1] == (1 + 12 + 36, ["Test"])
    assert not any(names for _, names in seen[:-1])


@pytest.mark.slow
def test_a_deleted_test_vanishes_at_once_and_is_cleared_in_parts(taken, admin, database, client):
    waiting = lab.Person(client, lab.link_for(database, taken, "Di"))
    sizes = [n_rows(database)]

    def look():
        sizes.append(n_rows(database))
        for path in ("", "/tests", "/new", "/people/1"):
            assert not {"/admin/tests/1", "t1"} & {*admin.get(path).text.split('"')}
        for path in ("/tests/1", "/issued/1", "/images/1/1"):
            admin.get(path, 404)
        assert '<td class="n">1</td>' not in admin.get("/people").text
        assert "0 sittings, 0 answers" in admin.get("/people/1").text
        waiting.post("welcome", 404)

    with after_each_transaction(database, look):
        delete_test(database, taken, lab.BY)
    assert max(before - after for before, after in pairwise(sizes)) <= 15
    assert sizes[-1] == 0


def test_a_failure_while_storing_leaves_nothing(database, triads):
    def take_the_name():
        if n_rows(database) == 1:
            lab.make_test(database, triads)

    with (
        after_each_transaction(database, take_the_name),
        pytest.raises(InputError, match="already exists"),
    ):
        lab.make_test(database, triads)
    assert n_rows(database) == 1 + 12 + 36


@pytest.mark.slow
def test_what_a_crash_left_unfinished_blocks_nothing_and_is_cleared(database, triads, monkeypatch):
    with crash_when(database, lambda: n_rows(database) > 20):
        lab.make_test(database, triads)
    left = n_rows(database)
    assert listed(database) == []
    lab.make_test(database, triads)
    assert n_rows(database) == left + 49, "another process might still be storing it"
    monkeypatch.setattr(large_tests, "ABANDONED_AFTER", timedelta(0))
    large_tests.clear_leftovers(database)
    assert (n_rows(database), listed(database)) == (49, ["Test"])


def test_a_test_that_was_taken_for_abandoned_never_appears(database, triads, monkeypatch):
    monkeypatch.setattr(large_tests, "ABANDONED_AFTER", timedelta(0))
    cleared = []

    def clear_once():
        if n_rows(database) > 20 and not cleared:
            cleared.append(True)
            large_tests.clear_leftovers(database)

    with after_each_transaction(database, clear_once), pytest.raises(InputError, match="held up"):
        lab.make_test(database, triads)
    assert n_rows(database) == 0


@pytest.mark.slow
def test_a_deletion_that_a_crash_cut_short_frees_the_items(taken, database, client, triads):
    again, whole = lab.make_test(database, triads, "Again"), n_rows(database)
    with crash_when(database, lambda: n_rows(database) < whole):
        delete_test(database, taken, lab.BY)
    assert fg.export(database.location).summary["test"] == "Again"
    assert len(lab.Person(client, lab.link_for(database, again, "Cy")).finish()) == 12
    assert n_rows(database) == 49 + 1 + 12

"""The server under load on loopback, with the takers on the same machine; and adaptive selection.

With FACEGAUGE_TEST_POSTGRES set, PostgreSQL is measured too, in a scratch database.
"""

import asyncio
import io
import os
import sqlite3
import tempfile
import time
import timeit
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from itertools import combinations
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image

import facegauge as fg
from benchmarks.takers import HOST, POSTGRES_VARIABLE, Server, scratch_postgres, takers_for
from benchmarks.timing import Row, best_time
from facegauge.io.bank import read_bank
from facegauge.proficiency.adaptive import StoppingRule, next_item
from facegauge.server.db import accounts, jobs
from facegauge.server.db.catalogue import find_test
from facegauge.server.db.database import open_database
from facegauge.server.db.log import Actor
from facegauge.server.jobs.sources import attach_upload
from facegauge.server.records.amendments import delete_test
from facegauge.server.routes.login import COOKIE
from facegauge.simulate.gallery import cartoon_gallery
from facegauge.simulate.ratings import rating_test

NOTES = """The simulated takers, the server and any PostgreSQL share the same cores. All 500 takers
begin in the first 4 s, and to begin writes each one's 225 trials. On two cores PostgreSQL falls
behind during that start, which sets its p99."""
TAKERS, EVERY, SECONDS = 500, 4.0, 24
PEAK_TAKERS, PEAK_SECONDS = 64, 5
WARM_TAKERS, ITEMS = 40, 225
COLUMNS = ["item", "image_1", "image_2", "image_3", "answer"]
PAGES = [
    *("", "/tests", "/tests/1", "/tests/1?number=40", "/tests/1?find=P49", "/tests/1?sort=-score"),
    *(
        "/tests/1/items",
        "/people",
        "/people?sort=n_finished",
        "/people/1",
        "/people/2",
        "/log",
        "/new",
    ),
    *("/run/score", "/run/route", "/results", "/results/1", "/results/1?sort=ability"),
]
_SPAWN = get_context("spawn")
_ANSWER_EVERYTHING = """
    DELETE FROM trials;
    INSERT INTO trials (sitting_id, number, item_id, person_id, fingerprint,
        positions, sent_at, saved_at, outcome, response)
    SELECT s.id, row_number() OVER (PARTITION BY s.id), i.id, s.person_id, i.fingerprint, '123',
        s.created_at, s.created_at, 'answered', min(1 + abs(random()) % (3 + s.person_id % 7), 3)
    FROM sittings s JOIN items i ON i.test_id = s.test_id;
    UPDATE sittings SET held = NULL, consented_at = created_at, finished_at = created_at;
"""


def rows():
    yield _selection()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _write_items(folder)
        yield _load("SQLite", folder, folder / "fixed.db")
        yield _load("SQLite, adaptive", folder, folder / "adaptive.db", adaptive=True)
        yield _load(
            "SQLite, while its page is opened", folder, folder / "busy.db", meanwhile=_open_pages
        )
        yield _load("SQLite, while jobs run", folder, folder / "jobs.db", meanwhile=_run_jobs)
        yield from _waits_behind_large_tests(folder)
        yield from _pages(folder)
        if POSTGRES_VARIABLE in os.environ:
            with scratch_postgres() as url:
                yield _load("PostgreSQL, 2 workers", folder, url, workers=2)


def _bank(n_items):
    difficulty = np.random.default_rng(0).normal(-1, 0.95, n_items)
    return pl.DataFrame({"item": [f"T{n}" for n in range(n_items)], "difficulty": difficulty})


def _selection():
    bank, rule = read_bank(_bank(5000)), StoppingRule(72, target_se=0.1, pass_mark=0.0)
    answers = np.full(5000, -1, np.int8)
    for turn in range(40):
        answers[next_item(bank, answers, rule, 0.5).item] = turn % 2
    seconds, _ = best_time(lambda: [next_item(bank, answers, rule, 0.5) for _ in range(100)])
    note = "Includes scoring the 40 answers so far, and both stopping rules."
    return Row("Choose the next of 5,000 items", seconds / 100, agreement=note)


def _write_items(folder):
    """Drawn faces with grain, so that the files weigh what photographs of 400 by 500 do."""
    rng, photos = np.random.default_rng(0), []
    for name, jpeg in cartoon_gallery(20, 2).photos():
        pixels = np.asarray(Image.open(io.BytesIO(jpeg)).resize((400, 500)))
        grainy = (pixels + rng.normal(0, 2, (500, 400, 1))).clip(0, 255).astype(np.uint8)
        photos.append(name.replace("/", "-"))
        Image.fromarray(grainy).save(folder / photos[-1], quality=95)
    triads = [(n % 40, (n + 1) % 40, (n + 2 + n // 40) % 40) for n in range(ITEMS)]
    rows = [(f"T{n}", *(photos[at] for at in triad), 3) for n, triad in enumerate(triads)]
    pl.DataFrame(rows, COLUMNS, orient="row").write_csv(folder / "items.csv")


def _load(label, folder, database, workers=1, adaptive=False, meanwhile=lambda *_: None):
    people = pl.DataFrame({"person": [f"P{n:03}" for n in range(TAKERS + WARM_TAKERS)]})
    links = folder / f"links {label}.csv"
    options = {"bank": _bank(ITEMS), "adaptive": adaptive, "practice": 0, "setup_only": True}
    fg.serve(folder, people=people, links=links, database=database, **options)
    with Server(database, workers) as server:
        addresses = pl.read_csv(links)["link"]
        warm, steady = (
            takers_for(server, addresses[TAKERS:]),
            takers_for(server, addresses[:TAKERS]),
        )
        hurried = takers_for(server, addresses[:PEAK_TAKERS])
        # Long enough for every worker to have started.
        _run(warm, 2 * workers, every=0.5)
        with ThreadPoolExecutor(1) as administrator:
            reading = administrator.submit(meanwhile, server, SECONDS)
            _run(steady, SECONDS, EVERY)
            reading.result()
        hurried_for = _run(hurried, PEAK_SECONDS)
    everyone = [*warm, *steady, *hurried]
    acknowledged = sum(len(taker.acknowledged) for taker in everyone)
    saved = fg.export(database).summary["n_answered"]
    answers, looks = (
        np.concatenate([taker.seconds[call] for taker in steady]) for call in ("answer", "look")
    )
    peak = sum(len(taker.acknowledged) for taker in hurried) / hurried_for
    return Row(
        f"p99 of an answer, {TAKERS} takers each answering every {EVERY:.0f} s ({label})",
        float(np.quantile(answers, 0.99)),
        agreement=(
            f"Median {1000 * np.median(answers):.1f} ms; p99 for an item's images "
            f"{1000 * np.quantile(looks, 0.99):.0f} ms; "
            f"{sum(taker.failures for taker in everyone)} errors; {saved:,} of {acknowledged:,} "
            f"acknowledged answers saved. Peak {peak:.0f} answers a second, each with its images."
        ),
    )


@contextmanager
def _administrator(server):
    """Gives what fetches a page."""
    with open_database(server.database) as database:
        account = accounts.all_accounts(database)[accounts.FIRST]
        login = {"cookie": f"{COOKIE}={accounts.log_in(database, account)}"}

    def get(path):
        connection.request("GET", f"/admin{path}", headers=login)
        reply = connection.getresponse()
        assert reply.status == 200, path
        return reply.read()

    with closing(HTTPConnection(HOST, server.port, timeout=120)) as connection:
        yield get


def _open_pages(server, seconds):
    end = time.perf_counter() + seconds
    with _administrator(server) as get:
        while time.perf_counter() < end:
            assert b"Analyse these answers" in get("/tests/1")


def _run_jobs(server, seconds):
    """The worker pairs 1,000 people, again and again."""
    end, test = time.perf_counter() + seconds, rating_test(1000, 100).ratings
    table = pl.DataFrame(
        {
            "person": np.repeat(test.people, 100),
            "item": np.tile(test.items, 1000),
            "same": np.tile(test.same, 1000),
            "rating": test.values.ravel(),
        }
    )
    while time.perf_counter() < end:
        _job(server, "pair", {"ratings": table})


def _job(server, command, tables):
    with open_database(server.database) as database:
        with database.writing() as connection:
            number = jobs.add(connection, command, accounts.FIRST, title=command)
        for name, table in tables.items():
            content = [(f"{name}.csv", table.write_csv().encode())]
            attach_upload(database, number, name, None, f"{name}.csv", content)
        with database.writing() as connection:
            jobs.change(connection, number, **jobs.queued())
        state = jobs.QUEUED
        while state in (jobs.QUEUED, jobs.RUNNING):
            time.sleep(0.2)
            with database.reading() as connection:
                state = jobs.find(connection, number).state
    assert state == jobs.DONE, state


def _waits_behind_large_tests(folder, n_takers=100):
    """Another process stores or deletes a test, while takers each answer every two seconds."""
    database = folder / "waits.db"

    def add_test(name, n_people):
        people = pl.DataFrame({"person": [f"{name} {n}" for n in range(n_people)]})
        given = {"people": people, "links": folder / f"links {name}.csv", "practice": 0}
        fg.serve(folder, test=name, database=database, setup_only=True, **given)
        return pl.read_csv(given["links"])["link"]

    add_test("answered", 1_000_000 // ITEMS + 1)
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.executescript(_ANSWER_EVERYTHING)
    changes = {
        "1 GB of examination images is stored": partial(_store_examination, folder / "exam"),
        "that examination is deleted": partial(_delete, "exam"),
        "a test with a million answers is deleted": partial(_delete, "answered"),
    }
    links = add_test("live", len(changes) * n_takers)
    with Server(database, lifetime=1800) as server, ProcessPoolExecutor(1, _SPAWN) as other:
        for at, (label, change) in enumerate(changes.items()):
            takers = takers_for(server, links.slice(at * n_takers, n_takers))
            changing = other.submit(change, database)
            seconds = _run_until(takers, changing.done, every=2.0)
            changing.result()
            waits = [wait for taker in takers for own in taker.seconds.values() for wait in own]
            yield Row(
                f"The longest wait of {n_takers} takers, while {label} (SQLite)",
                max(waits),
                agreement=(
                    f"Median {1000 * np.median(waits):.0f} ms, of {len(waits):,} requests in "
                    f"{seconds:.0f} s; {sum(taker.failures for taker in takers)} errors."
                ),
            )


def _store_examination(folder, database):
    """120 pairs, of images that are stored at over 4 MB each."""
    folder.mkdir()
    rng, names = np.random.default_rng(0), [f"{n}.jpg" for n in range(16)]
    for name in names:
        Image.fromarray(rng.integers(0, 255, (1600, 1250, 3), np.uint8)).save(folder / name)
    rows = [(f"E{n}", *pair, n % 2) for n, pair in enumerate(combinations(names, 2))]
    table = pl.DataFrame(rows, ["item", "image_1", "image_2", "same"], orient="row")
    table.write_csv(folder / "items.csv")
    fg.serve(folder, examination=True, database=database, setup_only=True)


def _delete(name, location):
    with open_database(location) as database:
        delete_test(database, find_test(database, name), Actor("benchmark", "to time it"))


def _pages(folder, n_people=5000, n_tests=50, length=36):
    """Everyone has finished the first test, and a tenth of them each of the others."""
    database, rng = folder / "large.db", np.random.default_rng(0)
    people = pl.DataFrame({"person": [f"P{n}" for n in range(n_people)]})
    rows = [(f"T{n}", *(f"{3 * n + at}.png" for at in range(3)), 3) for n in range(length)]
    for test in range(n_tests):
        (own := folder / f"test {test}").mkdir()
        for n in range(3 * length):
            Image.fromarray(rng.integers(0, 255, (50, 40), np.uint8)).save(own / f"{n}.png")
        pl.DataFrame(rows, COLUMNS, orient="row").write_csv(own / "items.csv")
        given = {"people": people.gather_every(10 if test else 1), "links": own / "links.csv"}
        options = {"bank": _bank(length), "pass_mark": -1, "practice": 0, "setup_only": True}
        fg.serve(own, test=own.name, database=database, **given, **options)
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.executescript(_ANSWER_EVERYTHING)
    with Server(database) as server, _administrator(server) as get:
        _job(server, "calibrate", {"responses": fg.export(database, test="test 0").responses})
        times = {path: timeit.repeat(partial(get, path), number=1, repeat=6) for path in PAGES}
    for label, of in (
        ("first visit", lambda own: own[0]),
        ("median of five more", lambda own: np.median(own[1:])),
    ):
        slowest = max(times, key=lambda path: of(times[path]))
        typical = 1000 * np.median([*map(of, times.values())])
        yield Row(
            f"The slowest of {len(PAGES)} pages, {n_people:,} people and {n_tests} tests ({label})",
            of(times[slowest]),
            agreement=f"It is `/admin{slowest}`. The median page takes {typical:.0f} ms.",
        )


def _run(takers, seconds, every=0.0):
    end = time.perf_counter() + seconds
    return _run_until(takers, lambda: time.perf_counter() > end, every)


def _run_until(takers, is_over, every):
    async def together():
        await asyncio.gather(*(each.take(is_over, every) for each in takers))

    start = time.perf_counter()
    asyncio.run(together())
    return time.perf_counter() - start


if __name__ == "__main__":
    for row in rows():
        print(row)

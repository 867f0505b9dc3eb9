"""The server under load on loopback, with the takers on the same machine; and adaptive selection.

With FACEGAUGE_TEST_POSTGRES set, PostgreSQL is measured too, in a scratch database.
"""

import asyncio
import io
import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image

import facegauge as fg
from benchmarks.takers import HOST, POSTGRES_VARIABLE, Server, scratch_postgres, takers_for
from benchmarks.timing import Row, best_time
from facegauge.files.bank import read_bank
from facegauge.measure.adaptive import StoppingRule, next_item
from facegauge.server.store import accounts
from facegauge.server.store.database import open_database
from facegauge.server.web.login import COOKIE
from facegauge.simulate.gallery import cartoon_gallery

TAKERS, EVERY, SECONDS = 500, 4.0, 24
PEAK_TAKERS, PEAK_SECONDS = 64, 5
WARM_TAKERS, ITEMS = 40, 225


def rows():
    yield _selection()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _write_items(folder)
        yield _load("SQLite", folder, folder / "fixed.db")
        yield _load("SQLite, adaptive", folder, folder / "adaptive.db", adaptive=True)
        yield _load("SQLite, while reports are made", folder, folder / "busy.db", reports=True)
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
    columns = ["item", "image_1", "image_2", "image_3", "answer"]
    pl.DataFrame(rows, columns, orient="row").write_csv(folder / "items.csv")


def _load(label, folder, database, workers=1, adaptive=False, reports=False):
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
            reading = administrator.submit(_open_reports, server, SECONDS if reports else 0)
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


def _open_reports(server, seconds):
    """An administrator who asks for one report after another."""
    with open_database(server.database) as database:
        account = accounts.all_accounts(database)[accounts.FIRST]
        login = {"cookie": f"{COOKIE}={accounts.log_in(database, account)}"}
    end = time.perf_counter() + seconds
    with closing(HTTPConnection(HOST, server.port, timeout=120)) as connection:
        while time.perf_counter() < end:
            connection.request("GET", "/admin/tests/1/export/report.html", headers=login)
            assert b"Test records" in connection.getresponse().read()


def _run(takers, seconds, every=0.0):
    async def together():
        await asyncio.gather(
            *(each.take(lambda: time.perf_counter() > end, every) for each in takers)
        )

    end = (start := time.perf_counter()) + seconds
    asyncio.run(together())
    return time.perf_counter() - start


if __name__ == "__main__":
    for row in rows():
        print(row)

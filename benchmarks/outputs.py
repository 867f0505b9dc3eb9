"""Casework, shortlists and the larger outputs, through Python, the command line and Chromium."""

import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import facegauge as fg
from benchmarks.interfaces import BANK, browser, times, write_inputs
from benchmarks.timing import best_time, run_command
from facegauge.casework.monitor.simulation import Month, simulate_casework
from facegauge.server.db.database import open_database
from facegauge.server.db.log import COMMAND_LINE
from facegauge.server.db.schema import now
from facegauge.server.queues import flow
from facegauge.server.queues.opening import open_queue
from facegauge.server.queues.store import changing
from facegauge.simulate.ratings import rating_test
from validation.shortlist import Design

NOTES = """Seconds in Python, on the command line and in the browser, measured as above. A dash
means that the interface has no such thing. At 1x, 200 people each rate 80 pairs, and 300 apply for
20 places. A month's log has 6,000 cases, 200 cases get a record, and the queue has 500 cases and
20 examiners. 10x multiplies all but the pairs and the examiners.

A queue's downloads are made in a process of their own, and the browser's time includes its
start."""
POLICY = {"policy": "route/policy.json"}
SCORED = BANK | {"responses": "ratings.csv"}
#: Each command's files, its other options, and whether it writes a workbook.
WORK = {
    "Monitor a month's log": ("monitor", POLICY | {"ratings": "log.csv"}, {}),
    "Shortlist applicants": ("shortlist", {"scores": "applicants.csv"}, {"count": 20}),
    "Score, with a sheet for each person": ("score", SCORED, {"pass_auc": 0.8, "sheets": True}),
    "Decide, with a record of each case": (
        "decide",
        POLICY | {"ratings": "casework.csv"},
        {"records": True},
    ),
    "Rate accuracy, with `--xlsx`": ("accuracy", {"ratings": "ratings.csv"}, {}, True),
}
TEST = rating_test(20, 100)


def write_files(folder, scale):
    write_inputs(folder, scale, 80)
    fg.calibrate(folder / "ratings.csv").save(folder / "calibrate", report=False)
    routed = fg.route(TEST.ratings)
    routed.save(folder / "route", report=False)
    log, _ = simulate_casework(routed.policy, TEST.raters, Month(6000 * scale), 0)
    log.write_csv(folder / "log.csv")
    recorded = log["item"].unique(maintain_order=True).head(200 * scale)
    casework = log.filter(pl.col("item").is_in(recorded.implode()))
    casework.select("person", "item", "rating").write_csv(folder / "casework.csv")
    design = Design(n_people=300 * scale, missing=0.1, n_items=60)
    design.draw(np.random.default_rng(0))[0].write_csv(folder / "applicants.csv")
    return routed.policy


def queue_times(folder, window, policy, n_cases):
    """By label, the seconds in Python, on the command line and in the browser."""
    location, name = window.server.database, folder.name
    fresh = TEST.fresh(n_cases).ratings

    def rating_of(person, case):
        return fresh.values[fresh.people.index(person), int(case)].item()

    with open_database(location) as database:
        with database.writing() as connection:
            queue_id = open_queue(connection, name, policy, {}, COMMAND_LINE)
        address = f"{window.server.url}/admin/queues/{queue_id}"
        window.page.goto(address)
        yield "Add a list of cases to a queue", (None, None, _add_list(window, n_cases))
        with database.writing() as connection, changing(connection, queue_id) as queue:
            for case in map(queue.case, map(str, range(n_cases))):
                while asked := case.asked_id:
                    flow.answer(queue, case, asked, rating_of(queue.name_of(asked), case.name))

    def fetching(path):
        def fetch():
            assert window.page.request.get(f"{address}{path}", timeout=0).ok, path

        return best_time(fetch, 1, 2)[0]

    yield "Open the queue's page", (None, None, fetching(""))
    yield "Open a case's record", (None, None, fetching(f"/cases/{case.id}/record"))
    monthly = f"/monitoring/report?policy=1&month={now():%Y-%m}"
    yield "Open its monthly report", (None, None, fetching(monthly))
    in_python = best_time(lambda: fg.export(location, queue=name).save(folder / "export"), 1, 2)[0]
    words = ["export", str(location), "--queue", name, "--out", "export"]
    yield "Export the queue", (in_python, run_command(words, folder)[0], fetching("/export.zip"))


def _add_list(window, n_cases):
    pasted = window.page.locator("#pasted")
    pasted.evaluate("f => f.closest('details').open = true")
    pasted.evaluate("(f, v) => f.value = v", "\n".join(map(str, range(n_cases))))
    start = time.perf_counter()
    with window.page.expect_response("**/cases") as sent:
        window.page.get_by_role("button", name="Add the list").click()
    assert sent.value.ok
    return time.perf_counter() - start


def table():
    cells = {}
    with tempfile.TemporaryDirectory() as name, browser(Path(name, "lab.db")) as window:
        for scale in (1, 10):
            (folder := Path(name, f"{scale}x")).mkdir()
            policy = write_files(folder, scale)
            seconds = {label: times(folder, window, *work) for label, work in WORK.items()}
            seconds |= queue_times(folder, window, policy, 500 * scale)
            cells["Work"] = list(seconds)
            cells[f"{scale}x"] = [", ".join(map(_shown, own)) for own in seconds.values()]
    return pl.DataFrame(cells)


def _shown(seconds):
    return "–" if seconds is None else f"{seconds:.{1 if seconds >= 0.1 else 2}f}"


if __name__ == "__main__":
    for row in table().rows():
        print(*row, sep="  |  ")

"""The same work through Python, the command line and Chromium."""

import shutil
import tempfile
from contextlib import contextmanager
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from playwright.sync_api import sync_playwright

import facegauge as fg
from benchmarks.takers import FLAGS, Server
from benchmarks.timing import best_time, run_command
from facegauge.commands import COMMANDS
from facegauge.simulate.gallery import embedding_gallery
from facegauge.simulate.proficiency import PairTest, examiners
from facegauge.spelling import as_flag
from facegauge.walkthrough import write_embeddings

NOTES = """Seconds in Python, on the command line and in the browser, each up to the finished
report. Python has done its imports. The browser's time is the wait from pressing Run until the
table's preview is drawn, and from confirming that until the result's page is. It includes the
upload and the Excel workbook, which the browser always makes.

At 1x, 200 people each rate 80 pairs, and there are 1,000 cases and 1,000 images.
10x multiplies all but the pairs. In a dense table everyone rates the same pairs. In a sparse one
each person's 80 are drawn from 800."""
BANK = {"bank": "calibrate/bank.json"}
#: Each command's files, and its other options.
WORK = {
    "Calibrate a rating test": ("calibrate", {"responses": "ratings.csv"}, {}),
    "Score it against an AUC": ("score", BANK | {"responses": "ratings.csv"}, {"pass_auc": 0.8}),
    "Make its forms": ("forms", BANK, {"count": 2, "length": 40}),
    "Measure change on it": ("change", BANK | {"responses": "training.csv"}, {}),
    "Compare groups on it": ("compare", BANK | {"responses": "ratings.csv"}, {}),
    "Plan its length": ("plan", BANK, {}),
    "Rate accuracy": ("accuracy", {"ratings": "ratings.csv"}, {}),
    "Staff the casework": ("route", {"ratings": "ratings.csv"}, {}),
    "Ask about cases": ("decide", {"policy": "route/policy.json", "cases": "cases.csv"}, {}),
    "Build 50 lists": (
        "build",
        {"embeddings": "embeddings.parquet"},
        {"kind": "lists", "count": 50},
    ),
}
_EACH, _PASSWORD = 80, "a password for one run"
_SETTLED = "main:not(:has([data-progress]))"
# The page keeps the time, because Playwright looks at it only every half second after a while.
_STOPWATCH = """
addEventListener("submit", () => (sessionStorage.pressedAt = Date.now()), true);
window.waited = new Promise((stop) => {
  const read = () => stop((Date.now() - sessionStorage.pressedAt) / 1000);
  addEventListener("DOMContentLoaded", () => requestAnimationFrame(() => setTimeout(read)));
});
"""


def write_inputs(folder, scale, n_items):
    rng = np.random.default_rng([scale, n_items])
    test, people = PairTest.drawn(n_items, rng), examiners(200 * scale, rng)

    def rated(**labels):
        table = test.table(people, rng, **labels)
        given = rng.random((len(people), n_items)).argsort(axis=1).ravel() < _EACH
        return table.with_columns(group=pl.int_range(pl.len()) // n_items % 2).filter(given)

    rated().write_csv(folder / "ratings.csv")
    pl.concat([rated(occasion="pre"), rated(occasion="post")]).write_csv(folder / "training.csv")
    pl.DataFrame({"item": np.arange(1000 * scale)}).write_csv(folder / "cases.csv")
    write_embeddings(folder, embedding_gallery(100 * scale, dimensions=128, seed=scale))


class Browser:
    """An administrator's window on a server."""

    def __init__(self, page, server):
        self.page, self.server = page, server

    def run(self, command, files, options):
        """The seconds that a command takes."""
        page = self.page
        page.goto(f"{self.server.url}/admin/run/{command}")
        for name, path in files.items():
            page.locator(f"input[name={name}]").first.set_input_files(path)
        for name, value in options.items():
            setting = "checked" if value is True else "value"
            page.locator(f"[name={name}]").evaluate(f"(f, v) => f.{setting} = v", str(value))
        seconds = self.press("Run")
        if page.get_by_role("button", name="Yes, go on").count():
            seconds += self.press("Yes, go on")
        assert "How it was made" in page.inner_text("main"), page.inner_text("main")
        return seconds

    def press(self, button):
        """The seconds until the page that follows is drawn, once any job has ended."""
        with self.page.expect_navigation():
            self.page.get_by_role("button", name=button).first.click()
        self.page.wait_for_selector(_SETTLED)
        return self.page.evaluate("waited")


@contextmanager
def browser(database):
    with Server(database, lifetime=1800) as server, sync_playwright() as playwright:
        program = shutil.which("chromium")
        page = playwright.chromium.launch(executable_path=program, args=FLAGS).new_page()
        page.set_default_timeout(300_000)
        page.add_init_script(_STOPWATCH)
        page.goto(server.ready.setup_link)
        for field in ("#new", "#repeated"):
            page.locator(field).fill(_PASSWORD)
        window = Browser(page, server)
        window.press("Start")
        yield window


def times(folder, window, command, files, options, xlsx=False):
    """The seconds in Python, on the command line and in the browser."""
    paths = {name: folder / file for name, file in files.items()}
    declared, words = COMMANDS[command].declared(), [command, *(["--xlsx"] if xlsx else [])]
    for name, value in (files | options).items():
        flag = [] if declared[name].is_argument else [as_flag(name)]
        words += flag if value is True else [*flag, str(value)]

    def in_python():
        getattr(fg, command)(**paths, **options).save(folder / command, xlsx=xlsx)

    return (
        best_time(in_python, 1, 2)[0],
        run_command([*words, "--out", command], folder)[0],
        window.run(command, paths, options),
    )


def table():
    cells = {"Work": list(WORK)}
    with tempfile.TemporaryDirectory() as name, browser(Path(name, "lab.db")) as window:
        for (label, n_items), scale in product({"Dense": 80, "Sparse": 800}.items(), (1, 10)):
            (folder := Path(name, f"{label}{scale}")).mkdir()
            write_inputs(folder, scale, n_items)
            cells[f"{label}, {scale}x"] = [
                "{:.1f}, {:.1f}, {:.1f}".format(*times(folder, window, *work))
                for work in WORK.values()
            ]
    return pl.DataFrame(cells)


if __name__ == "__main__":
    for row in table().rows():
        print(*row, sep="  |  ")

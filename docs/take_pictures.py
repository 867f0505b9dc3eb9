"""Writes the manual's pictures to docs/pictures. Run by `make pictures`.

It starts a server on loopback, and does in Chromium what the guides describe. Every face, person
and answer is simulated. A step that the pages no longer offer under the same name fails here.
"""

import io
import secrets
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from PIL import Image
from playwright.sync_api import sync_playwright

import facegauge as fg
from benchmarks.takers import FLAGS, Server
from facegauge.server.db import accounts
from facegauge.server.db.database import open_database
from facegauge.server.queues import demonstration
from facegauge.simulate.ratings import rating_test

PICTURES = Path(__file__).with_name("pictures")
WINDOW = {"width": 1200, "height": 720}
MARGIN = 10
CONCLUSIONS = [
    "Exclusion",
    "Support for exclusion",
    "Inconclusive",
    "Support for one person",
    "Identification",
]
N_STAFF, N_PAIRS, N_APPLICANTS = 6, 20, 60


class Visitor:
    """Someone at a browser of their own."""

    def __init__(self, browser, address):
        context = browser.new_context(viewport=WINDOW, color_scheme="light")
        context.set_default_timeout(120_000)
        self.page, self.home = context.new_page(), address
        self.go_home()

    def go_home(self):
        self.page.goto(self.home)

    def log_in(self, account, password):
        self.fill({"Account": account, "Password": password})
        self.press("Log in")
        self.page.get_by_role("button", name="Log out").wait_for()

    def fill(self, fields):
        """Type each text, and upload each path, in the field that has that label."""
        for label, value in fields.items():
            field = self.page.get_by_label(label).locator("visible=true").first
            if isinstance(value, Path):
                field.set_input_files(value)
            else:
                field.fill(value)

    def press(self, name):
        self.page.get_by_role("button", name=name).first.click()

    def follow(self, name):
        with self.page.expect_navigation():
            self.page.get_by_role("link", name=name).first.click()

    def folded(self, title):
        return self.page.locator("details", has=self.page.locator("summary", has_text=title)).first

    def unfold(self, title):
        self.folded(title).evaluate("part => part.open = true")

    def ask(self, question):
        self.go_home()
        self.unfold("Every question")
        self.follow(question)

    def run(self, button="Run"):
        """Send a form, accept how its tables are read, and wait for the result."""
        self.press(button)
        result, accept = self.page.get_by_text("How it was made"), self.page.get_by_text("Yes, go")
        result.or_(accept).wait_for()
        if accept.count():
            accept.click()
        result.wait_for()

    def picture(self, name, first="body", last=None):
        """Save the page from the top of one element to the bottom of another."""
        self.page.wait_for_load_state()
        self.page.evaluate("document.activeElement.blur(); scrollTo(0, 0)")
        self.page.mouse.move(0, 0)
        # Images are drawn on canvases, for which there is no event to wait on.
        self.page.wait_for_timeout(1000)
        upper, lower = (self._box(each) for each in (first, last or first))
        top = max(0, upper["y"] - MARGIN)
        # A table that goes on is cut at the end of a row.
        below = 0 if "tbody" in str(last) else MARGIN
        height = lower["y"] + lower["height"] + below - top
        body = self._box("body")
        clip = {"x": body["x"], "y": top, "width": body["width"], "height": height}
        save(name, self.page.screenshot(clip=clip, full_page=True))

    def _box(self, element):
        found = self.page.locator(element) if isinstance(element, str) else element
        return found.first.bounding_box()


def save(name, png):
    """Store it with a palette, which takes about a third of the space, inside a thin frame."""
    shot = Image.open(io.BytesIO(png)).convert("RGB")
    framed = Image.new("RGB", (shot.width + 2, shot.height + 2), "#c8ccd0")
    framed.paste(shot, (1, 1))
    small = framed.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1, dither=Image.Dither.NONE)
    small.save(PICTURES / f"{name}.png", optimize=True)


def start(manager, demo):
    manager.picture("home", last=manager.folded("Every question"))
    sheet = demo / "simulated-decisions.csv"
    pl.read_csv(demo / "inputs/ratings.csv").select(
        Examiner="person",
        Pair="item",
        Truth=pl.col("same").replace_strict({1: "mated", 0: "non-mated"}),
        Conclusion=pl.col("rating").replace_strict(
            range(1, 6), ["Exclusion", "Exclusion", "Inconclusive", "ID", "ID"]
        ),
    ).write_csv(sheet)
    manager.fill({"Or drop a spreadsheet": sheet})
    manager.press("Read it")
    manager.page.get_by_text("Yes, go on").wait_for()
    # The buttons stick to the foot of the window, where they would hide part of the page.
    manager.page.set_viewport_size(WINDOW | {"height": 2000})
    manager.picture("reading", "h1", "fieldset[name=columns]")
    manager.page.set_viewport_size(WINDOW)


def small_lab(manager, demo):
    inputs, pairs = demo / "inputs", demo / "pairs"
    built = fg.build(
        inputs / "embeddings.parquet", kind="pairs", count=N_PAIRS, images=inputs / "photos"
    )
    built.save(pairs, report=False)
    manager.go_home()
    manager.follow("Test our staff")
    manager.fill({"Name": "Simulated annual test", "Items: upload a folder": pairs})
    manager.page.locator("details").evaluate_all("all => all.forEach(part => part.open = true)")
    manager.page.locator("#examination").check()
    manager.page.locator("#fixed_order").check()
    manager.page.locator("#conclusions").fill("\n".join(CONCLUSIONS))
    manager.page.locator("#neutral").fill("Inconclusive")
    manager.fill({"Most false matches": "1", "Most misses": "2"})
    manager.picture("scale", manager.folded("Scale"))
    manager.press("Create test")
    staff = [f"P{number:03}" for number in range(1, N_STAFF + 1)]
    manager.fill({"Or type their ids": "\n".join(staff), "Occasion": "2027"})
    manager.press("Make links")
    with manager.page.expect_download() as download:
        manager.page.get_by_role("link", name="Download links.csv").click()
    links = pl.read_csv(download.value.path())["link"]

    taker = Visitor(manager.page.context.browser, links[0])
    taker.press("I agree")
    taker.press("Start the test")
    taker.page.wait_for_selector("#examination")
    taker.picture("examination", "#examination")
    taker.page.close()
    for link, ratings in zip(links, ratings_of(built.items["same"]), strict=True):
        take_the_test(manager.page.request, link, ratings)

    manager.go_home()
    manager.follow("results to issue")
    manager.unfold("Issue results")
    manager.press("Issue results")
    manager.page.get_by_role("link", name=f"Download {N_STAFF} sheets").wait_for()
    manager.picture("results", "h1", "text=Choose a person")
    manager.follow("fail, ")
    manager.picture("sheet", last=".answers")


def ratings_of(truths):
    """Each simulated examiner's ratings, from 1 to 5, of pairs that have these truths."""
    ratings = rating_test(N_STAFF, len(truths), seed=1).ratings
    places = np.argsort(np.argsort(truths, kind="stable"))
    return ratings.values[:, np.argsort(ratings.same, kind="stable")[places]].astype(int).tolist()


def take_the_test(requests, link, ratings):
    """Make the calls that an examination's page makes."""
    site, _, token = link.partition("/take#")

    def call(name, **body):
        headers = {"authorization": f"Bearer {token}"}
        requests.post(f"{site}/api/{name}", data=body, headers=headers, fail_on_status_code=True)

    call("consent")
    for number, rating in enumerate(ratings, 1):
        call("revise", number=number, claim=secrets.token_hex(8), choice=rating, was=None)
    call("submit", choices=ratings)


def hiring(manager, demo):
    rng = np.random.default_rng(0)
    skill = rng.normal(size=N_APPLICANTS)

    def score(mean, slope, noise):
        return np.round(mean + slope * skill + rng.normal(0, noise, N_APPLICANTS)).astype(int)

    table = demo / "simulated-applicants.csv"
    pl.DataFrame(
        {
            "person": [f"A{number:03}" for number in range(1, N_APPLICANTS + 1)],
            "Matching": score(68, 9, 5),
            "Memory": score(72, 8, 7),
            "Errors": score(14, -3, 2),
        }
    ).write_csv(table)
    manager.go_home()
    manager.follow("Choose among applicants")
    manager.page.locator("#scores").set_input_files(table)
    manager.page.locator("#count").fill("5")
    manager.page.locator("#lower_is_better").fill("Errors")
    manager.picture("shortlist-form", "h1", "main .panel")
    manager.run()
    manager.picture("shortlist", "h1", "tbody tr >> nth=7")


def analyses(manager, demo):
    manager.go_home()
    manager.run("Try it on simulated data")
    manager.follow("Which items make a hard, fair test?")
    manager.run()
    manager.follow("Look through the items")
    manager.picture("items", "h1", ".gallery .card")

    manager.ask("Is our test sound")
    manager.page.locator("#responses").set_input_files(demo / "inputs/responses.csv")
    manager.run()
    manager.follow("Open the full report")
    manager.picture("calibration", ".headline", "figure")

    manager.go_home()
    manager.follow("Check our training")
    manager.page.locator("#bank").set_input_files(demo / "calibrate/bank.json")
    manager.page.locator("#responses").set_input_files(demo / "inputs/training.csv")
    manager.run()
    manager.follow("Open the full report")
    manager.picture("training", ".headline", "figure")

    manager.ask("How should we staff the casework?")
    manager.page.locator("#ratings").set_input_files(demo / "inputs/ratings.csv")
    manager.page.locator("#minutes").fill("20")
    manager.run()
    manager.picture("staffing", "h1", ".cards")


def queue(manager, database):
    ((account, password),) = demonstration.ensure_queue(database).items()
    manager.go_home()
    manager.follow(demonstration.NAME)
    manager.picture("queue", "h1", "[aria-label=Examiners]")
    manager.fill({"A case’s number": "SIM-0002"})
    manager.press("Find")
    manager.follow("Its record")
    manager.picture("record")

    examiner = Visitor(manager.page.context.browser, manager.home)
    examiner.log_in(account, password)
    examiner.follow("Begin")
    examiner.picture("look", "h1", ".sending")


def main():
    if not (chromium := shutil.which("chromium")):
        sys.exit("The pictures need chromium on the path.")
    PICTURES.mkdir(exist_ok=True)
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        demo, location = Path(folder, "demo"), Path(folder, "lab.db")
        fg.demo().save(demo, report=False)
        with (
            open_database(location, create=True) as database,
            Server(location, lifetime=1200) as server,
            playwright.chromium.launch(executable_path=chromium, args=FLAGS) as browser,
        ):
            accounts.set_password(database, password := secrets.token_hex(16))
            manager = Visitor(browser, f"{server.url}/admin")
            manager.log_in("administrator", password)
            for guide in (start, small_lab, hiring, analyses):
                guide(manager, demo)
            queue(manager, database)


if __name__ == "__main__":
    main()

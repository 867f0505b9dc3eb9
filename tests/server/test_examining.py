"""Examinations and lists in the browser, from link to score."""

import pytest
from axe_playwright_python.sync_playwright import Axe

import facegauge as fg
from benchmarks.takers import Server
from facegauge.server.store.database import open_database
from tests.server import lab
from tests.server.test_browser import browser  # noqa: F401

pytestmark = pytest.mark.browser
#: The colour in the middle of each pane, once both are drawn.
SEEN = """() => {
  const middles = [...document.querySelectorAll(".pane canvas")].map((canvas) =>
    [...canvas.getContext("2d").getImageData(canvas.width / 2, canvas.height / 2, 1, 1).data]);
  return middles.every((pixel) => pixel[3]) && middles;
}"""


class Desk:
    def __init__(self, context, server, database):
        self.context, self.server, self.database = context, server, database

    def begin(self, folder, **settings):
        test = lab.make_test(self.database, folder, fixed_order=True, **settings)
        self.link = lab.link_for(self.database, test, site=self.server.url)
        self.open()
        self.press("I agree")
        self.press("Start the test")

    def open(self):
        self.page = self.context.new_page()
        self.page.on("dialog", lambda dialog: dialog.accept())
        self.page.goto(self.link)

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def until(self, check):
        """The pages' own policy forbids Playwright's polling."""
        for _ in range(600):
            if check():
                return
            self.page.wait_for_timeout(50)
        pytest.fail("it never happened")

    def sees(self, *images):
        self.page.wait_for_selector("#examination")
        self.until(lambda: [*map(lab.identify, self.page.evaluate(SEEN) or ())] == [*images])

    def conclude(self, name):
        self.page.get_by_role("radio", name=name, exact=True).check()

    def interrupt(self, work):
        """That work is done with the server down, and then the tab is closed."""
        self.server.kill()
        work()
        self.page.close()
        self.server.start()
        self.open()

    def submit(self):
        self.press("Review and submit")
        self.press("Submit my answers")
        self.page.get_by_role("heading", name="Done. Thank you.").wait_for()
        return fg.export(self.database.name)


@pytest.fixture
def desk(browser, tmp_path):  # noqa: F811
    context, errors = browser.new_context(viewport={"width": 1100, "height": 750}), []
    context.set_default_timeout(60_000)
    context.on("weberror", lambda error: errors.append(error.error))
    with (
        open_database(tmp_path / "lab.db", create=True) as database,
        Server(tmp_path / "lab.db") as server,
    ):
        yield Desk(context, server, database)
    context.close()
    assert not errors


def test_an_examination_of_pairs(desk, tmp_path):
    own = {"conclusions": lab.CONCLUSIONS, "neutral": "Inconclusive"}
    desk.begin(lab.write_items(tmp_path, 2, "pairs"), examination=True, **own)
    desk.sees((0, 1), (0, 2))
    desk.conclude("Support")
    desk.page.get_by_text("Saved", exact=True).wait_for()

    def revise():
        desk.conclude("Exclusion")
        desk.page.get_by_label("Notes").fill("<b>The ears differ")

    desk.interrupt(revise)
    desk.sees((1, 1), (1, 2))
    desk.press("Review and submit")
    desk.page.get_by_role("cell", name="<b>The ears differ").wait_for()
    assert desk.page.get_by_role("button", name="Submit my answers").is_disabled()
    desk.press("Item 2")
    desk.conclude("Identification")
    exported = desk.submit()
    assert exported.revisions["answer"].to_list() == [
        "Support",
        "Exclusion",
        None,
        "Identification",
    ]
    assert exported.trials.select("rating", "note").rows() == [(1, "<b>The ears differ"), (5, None)]


def test_an_examination_of_lists(desk, tmp_path):
    desk.begin(lab.write_lists(tmp_path, 2, 4), examination=True)
    desk.sees((0, 1), (0, 2))
    desk.conclude("Candidate 1")
    desk.interrupt(lambda: desk.conclude("None of them"))
    desk.sees((1, 1), (1, 2))
    desk.press("Show candidate 2")
    desk.sees((1, 1), (1, 3))
    desk.conclude("Candidate 2")
    assert not Axe().run(desk.page).violations_count
    scored = fg.score(lab.bank_of(2), desk.submit()).people
    assert scored.select("proportion_correct", "false_pick_rate").row(0) == (1, 0)


def test_views_are_linked_or_apart_and_are_kept(desk, tmp_path):
    desk.begin(lab.write_items(tmp_path, 2, "pairs"), examination=True)
    desk.sees((0, 1), (0, 2))
    page = desk.page

    def angles():
        return [int(each.input_value()) for each in page.get_by_label("Turn", exact=True).all()]

    page.locator(".pane canvas").first.press("]")
    desk.until(lambda: angles() == [1, 1])
    page.get_by_label("Adjust both together").uncheck()
    page.get_by_label("Turn", exact=True).last.fill("30")
    page.get_by_role("button", name="actual pixels").last.click()
    desk.press("Next")
    desk.until(lambda: angles() == [0, 0])
    desk.press("Previous")
    desk.until(lambda: angles() == [1, 30])
    page.get_by_text("Right · 100%").wait_for()


def test_a_timed_list_test(desk, tmp_path):
    desk.begin(lab.write_lists(tmp_path, 3, 10), fixed_positions=True)
    for number, key in enumerate("02a", 1):
        desk.page.wait_for_selector(f'[data-phase="showing"]:has-text("Item {number} of")')
        desk.page.keyboard.press(key)
    desk.page.get_by_role("heading", name="Done. Thank you.").wait_for()
    outcomes = fg.export(desk.database.name).responses["list_outcome"]
    assert outcomes.to_list() == ["correct rejection", "hit", "wrong person"]

"""Chromium and Firefox take the tests, and meet what goes wrong in real rooms."""

import io
import shutil

import numpy as np
import polars as pl
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

import facegauge as fg
from benchmarks.takers import FLAGS, Server
from facegauge.server.giving import links
from facegauge.server.store import accounts
from facegauge.server.store.catalogue import set_contact
from facegauge.server.store.database import open_database
from facegauge.server.store.schema import people
from tests.server import lab

pytestmark = pytest.mark.browser

FRAME_MS = 1000 / 60
SIZE = {"width": 900, "height": 600}

# Watches from outside the page's own code. A change of style is seen at once, in the frame that
# made it, so the log holds each frame's time and how many images that frame painted.
WATCH = """
window.frames_ = [];
const visible = () => [...document.querySelectorAll("canvas")].filter(
  (canvas) => canvas.width > 1 && canvas.checkVisibility({ visibilityProperty: true }));
new MutationObserver(() => frames_.length && (frames_.at(-1)[1] = visible().length))
  .observe(document, { subtree: true, attributes: true });
const tick = (now) => {
  requestAnimationFrame(tick);
  frames_.push([now, visible().length]);
};
requestAnimationFrame(tick);
window.looks = [];
const draw = CanvasRenderingContext2D.prototype.drawImage;
CanvasRenderingContext2D.prototype.drawImage = function (...given) {
  draw.apply(this, given);
  looks.push([...this.getImageData(20, 25, 1, 1).data]);
};
"""


@pytest.fixture(scope="module", params=["chromium", "firefox-esr"])
def browser(request):
    if not (program := shutil.which(request.param)):
        pytest.skip(f"{request.param} is not on PATH")
    with sync_playwright() as playwright:
        if request.param == "chromium":
            yield playwright.chromium.launch(executable_path=program, args=FLAGS)
        else:
            # The ordinary Firefox, over WebDriver BiDi.
            yield playwright.firefox.launch(executable_path=program, channel="moz-firefox")


@pytest.fixture(scope="module")
def site(browser, tmp_path_factory):
    location = tmp_path_factory.mktemp("site") / "lab.db"
    with open_database(location, create=True) as database, Server(location, lifetime=900) as server:
        accounts.set_password(database, lab.PASSWORD)
        yield database, server.url


class Room:
    """One person, one test of their own, and a browser."""

    def __init__(self, context, site, name, folder):
        self.context, self.name, self.folder = context, name, folder
        self.database, self.url = site

    def open(self, count=2, kind="triads", **settings):
        self.kind, self.scale = kind, settings.get("scale", 7)
        folder = lab.write_items(self.folder, count, kind)
        test = lab.make_test(self.database, folder, self.name, **{"exposure": 0.1} | settings)
        self.link = lab.link_for(self.database, test, self.name, site=self.url)
        self.page = self.new_tab()
        return self.page

    def new_tab(self):
        page = self.context.new_page()
        page.goto(self.link)
        return page

    def press(self, label):
        self.page.get_by_role("button", name=label, exact=True).click()

    def start(self):
        self.press("I agree")
        self.press("Start the test")

    def until(self, phase, item=None):
        label = f':has([data-text="next"]:text-matches("^{item} of"))' if item else ""
        self.page.wait_for_selector(f'#trial[data-phase="{phase}"]{label}')

    def choice(self, right=True):
        pixels = self.page.evaluate("looks")[-(3 if self.kind == "triads" else 2) :]
        return lab.choice_for(list(map(lab.identify, pixels)), right, self.kind, self.scale)

    def answer(self, item, right=True):
        self.until("asking", f"Item {item}")
        self.page.keyboard.press(str(self.choice(right)))

    def sees(self, heading):
        self.page.get_by_role("heading", name=heading).wait_for()

    def export(self):
        return fg.export(self.database.name, test=self.name)

    def exposures(self):
        """For each appearance: how long it lasted, and its last frame's length, in ms."""
        log = pl.DataFrame(self.page.evaluate("frames_"), {"at": float, "n": int}, orient="row")
        assert set(log["n"]) <= {0, 3 if self.kind == "triads" else 2}, "all together, or none"
        log = log.with_columns(
            lasted=pl.col("at").shift(-1) - pl.col("at"), run=pl.col("n").rle_id()
        )
        shown = log.filter(pl.col("n") > 0).group_by("run", maintain_order=True)
        return shown.agg(total=pl.sum("lasted"), last=pl.last("lasted")).drop("run").rows()


@pytest.fixture
def room(browser, site, request, tmp_path):
    context = browser.new_context(viewport=SIZE, has_touch=True)
    context.set_default_timeout(60_000)
    context.add_init_script(WATCH)
    errors = []
    context.on("weberror", lambda error: errors.append(error.error))
    context.on("console", lambda line: "Security Policy" in line.text and errors.append(line.text))
    yield Room(context, site, request.node.name, tmp_path)
    context.close()
    assert not errors


def assert_on_time(exposure, wanted):
    """Within two frames, whatever the machine was doing.

    A busy machine can stretch the last frame, which no page can help; it is the page's fault only
    if it ends early, or lets a frame go by after the time is up.
    """
    total, last_frame = exposure
    assert total >= wanted - FRAME_MS
    assert total - last_frame < wanted
    assert total - wanted <= 2 * max(FRAME_MS, last_frame)


def test_a_triad_test_from_link_to_score(room, browser):
    page = room.open(3, practice=1, break_every=2, bank=lab.bank_of(3))
    room.press("I do not agree")
    room.press("Go back")
    assert room.export().sittings["consented_at"].item() is None
    room.press("I agree")
    room.press("Start the practice")
    room.until("asking")
    page.keyboard.press("1")
    page.get_by_text("is the different person").wait_for()
    room.press("Next")
    room.press("Start the test")
    room.answer(1)
    room.until("asking", "Item 2")
    page.get_by_label(f"Image {room.choice()}").click()
    room.sees("Time for a break")
    page.keyboard.press("Enter")
    room.until("asking", "Item 3")
    # Over WebDriver BiDi, Firefox makes no click of a tap.
    can_tap = browser.browser_type.name == "chromium"
    wrong = page.get_by_label(f"Image {room.choice(right=False)}")
    wrong.tap() if can_tap else wrong.click()
    room.sees("Done")
    exported = room.export()
    assert exported.responses["correct"].to_list() == [1, 1, 0]
    assert exported.trials["device"].to_list() == [
        "keyboard",
        "mouse",
        "touch" if can_tap else "mouse",
    ]
    assert exported.trials["response_ms"].min() > 80
    scored = fg.score(lab.bank_of(3), exported).people
    assert scored["proportion_correct"].item() == pytest.approx(2 / 3)


def test_a_rating_test_from_link_to_auc(room):
    page = room.open(4, "pairs", scale=5, exposure=600)
    room.start()
    for item in range(1, 5):
        room.until("showing", f"Item {item}")
        page.get_by_role("button", name=("Think different", "Sure same")[room.choice() > 1]).click()
    room.sees("Done")
    exported = room.export()
    assert sorted(exported.ratings.select("same", "rating").rows()) == [(0, 2)] * 2 + [(1, 5)] * 2
    assert exported.trials["exposure_ms"].max() < 500_000, "an answer ends a pair"
    assert exported.summary["n_exposures_off"] == 0
    assert fg.accuracy(exported).people["auc"].item() == 1


def test_an_adaptive_test_from_link_to_score(room):
    bank = lab.bank_of(40)
    room.open(40, bank=bank, adaptive=True, min_items=3, pass_mark=-6.0)
    room.start()
    for item in (1, 2, 3):
        room.answer(item)
    room.sees("Done")
    exported = room.export()
    assert exported.sittings["stop_reason"].item() == "pass mark settled"
    assert fg.score(bank, exported, pass_mark=-6.0).people["verdict"].item() == "pass"


def test_a_late_image_delays_all_three_and_they_stay_for_the_full_time(room):
    page = room.open(1, exposure=None)
    page.evaluate(
        """() => {
          const decode = createImageBitmap, wait = () => new Promise((go) => setTimeout(go, 2000));
          let calls = 0;
          createImageBitmap = async (blob) => (++calls === 2 && await wait(), decode(blob));
        }"""
    )
    room.start()
    page.wait_for_selector('#trial:is([data-phase="showing"], [data-phase="asking"])')
    page.keyboard.press(str(room.choice()))
    room.sees("Done")
    (exposure,) = room.exposures()
    assert_on_time(exposure, 3500)
    assert room.export().trials["exposure_ms"].item() == pytest.approx(exposure[0], abs=1)


def test_an_image_that_never_loads_is_a_fault_and_not_a_wrong_answer(room):
    page = room.open()
    page.evaluate(
        """() => {
          const decode = createImageBitmap;
          let calls = 0;
          createImageBitmap = (blob) => decode(++calls % 3 || calls > 9 ? blob : blob.slice(9));
        }"""
    )
    room.start()
    room.sees("could not be shown")
    assert room.exposures() == []
    room.press("Carry on")
    room.answer(2)
    room.sees("Done")
    assert room.export().trials["outcome"].to_list() == ["image fault", "answered"]
    assert room.export().responses["correct"].to_list() == [1]


def test_a_held_key_or_a_double_click_gives_one_answer(room):
    page = room.open(3)
    page.get_by_role("button", name="I agree", exact=True).dblclick()
    room.press("Start the test")
    room.until("asking", "Item 1")
    page.keyboard.down("1")
    room.until("asking", "Item 2")
    for key in "111":
        page.keyboard.down(key)
    page.keyboard.up("1")
    page.get_by_label("Image 2").dblclick()
    room.until("asking", "Item 3")
    trials = room.export().trials
    assert trials["device"].to_list() == ["keyboard", "mouse", None]


def test_done_waits_for_the_last_save_through_a_dropped_connection(room):
    page = room.open(1)
    room.start()
    # The first try is lost on its way, the second's reply is lost, and the third is held up.
    page.evaluate(
        """() => {
          const send = fetch;
          let tries = 0;
          fetch = async (address, how) => {
            const n = address.endsWith("answer") ? ++tries : 0;
            if (n === 2) await send(address, how);
            if (n === 1 || n === 2) throw new TypeError("lost");
            if (n === 3) await new Promise((go) => (window.release = go));
            return send(address, how);
          };
        }"""
    )
    room.answer(1)
    page.get_by_text("The connection has dropped").wait_for()
    page.wait_for_function("() => 'release' in window")
    assert not page.locator("#done").is_visible()
    page.evaluate("release()")
    room.sees("Done")
    assert not page.locator("#offline").is_visible()
    assert room.export().responses["correct"].to_list() == [1]


def test_a_reload_after_the_look_resumes_without_a_second_one(room):
    page = room.open()
    room.start()
    room.until("asking")
    right = room.choice()
    page.reload()
    room.press("Carry on")
    room.until("asking", "Item 1")
    assert page.evaluate("looks") == []
    page.keyboard.press(str(right))

    # And a reload before an answer has reached the server does not lose it.
    room.until("asking", "Item 2")
    page.route("**/api/answer", lambda route: route.abort())
    room.answer(2)
    page.get_by_text("The connection has dropped").wait_for()
    page.unroute("**/api/answer")
    page.reload()
    room.sees("Done")
    assert room.export().responses["correct"].to_list() == [1, 1]


@pytest.mark.parametrize("forgets", [False, True], ids=["same browser", "storage cleared"])
def test_a_reload_during_the_look_asks_for_the_answer(room, forgets):
    page = room.open(
        40, exposure=600, bank=lab.bank_of(40), adaptive=True, max_items=1, min_items=1
    )
    room.start()
    room.until("showing")
    right = room.choice()
    if forgets:
        page.evaluate("localStorage.clear()")
    page.reload()
    room.press("Carry on")
    room.until("asking", "Item 1")
    assert page.evaluate("looks") == []
    page.keyboard.press(str(right))
    room.sees("Done")
    exported = room.export()
    assert (exported.responses["correct"].item(), exported.trials["resumed"].item()) == (1, True)


def test_a_reload_gives_no_more_time(room):
    page = room.open(1, answer_limit=1.5)
    room.start()
    room.until("asking")
    page.evaluate("localStorage.clear()")
    page.reload()
    page.wait_for_timeout(3000)
    room.press("Carry on")
    page.keyboard.press("1")
    room.sees("Done")
    assert room.export().trials["outcome"].item() == "timed out"


def test_an_early_answer_outlives_its_tab(room):
    page = room.open(1, exposure=600)
    room.start()
    room.until("showing")
    with page.expect_response("**/api/answer"):
        page.keyboard.press(str(room.choice()))
    page.close()
    exported = room.export()
    assert (exported.responses["correct"].item(), exported.summary["n_finished"]) == (1, 1)


def test_an_unattended_test_pauses(room):
    page = room.open(3, answer_limit=0.1)
    room.start()
    room.sees("Time ran out")
    page.wait_for_timeout(1500)
    assert room.export().trials.height == 1
    room.press("Carry on")
    page.wait_for_function("() => looks.length === 6")


@pytest.mark.parametrize("call", ["answer", "look"])
def test_after_an_outage_the_next_item_waits_for_the_person(room, call):
    page = room.open()
    room.start()
    room.until("asking", "Item 1")
    page.route(f"**/api/{call}", lambda route: route.abort(), times=2)
    room.answer(1)
    room.sees("Ready when you are")
    page.wait_for_timeout(1000)
    assert len(room.exposures()) == 1
    room.press("Carry on")
    room.answer(2)
    room.sees("Done")
    assert room.export().responses["correct"].to_list() == [1, 1]


def test_a_pending_answer_is_given_on_the_new_link(room):
    page = room.open(1)
    room.start()
    room.until("asking")
    theirs = people.c.name == room.name
    (new,) = links.reissue(room.database, theirs, links.LinkMaker(room.url), lab.BY)
    room.answer(1)
    room.sees("it was replaced")
    page.goto(new.link)
    room.sees("Done")
    assert room.export().responses["correct"].to_list() == [1]


@pytest.mark.parametrize("density", [1, 2])
def test_fine_stripes_shrink_to_an_even_grey(room, density):
    room.context.close()
    room.context = room.context.browser.new_context(viewport=SIZE, device_scale_factor=density)
    stripes = np.tile(np.array([0, 255], np.uint8), (1400, 700))
    lab.write_items(room.folder, 1)
    for number, picture in enumerate((stripes, stripes.T, 255 - stripes), 1):
        Image.fromarray(picture).save(room.folder / f"stimuli/secret-0-{number}.png")
    test = lab.make_test(room.database, room.folder, room.name, exposure=600)
    room.link = lab.link_for(room.database, test, room.name, site=room.url)
    room.page = room.new_tab()
    room.start()
    room.until("showing")
    for canvas in room.page.locator("#pictures canvas").all():
        shot = np.asarray(Image.open(io.BytesIO(canvas.screenshot())).convert("L"))[9:-9, 9:-9]
        assert abs(shot.mean() - 127) < 6
        assert shot.std() < 3
        assert canvas.evaluate("c => c.width / c.clientWidth") == pytest.approx(density, abs=0.02)
    room.context.close()


def test_a_second_tab_takes_over_with_no_second_look(room):
    first = room.open()
    room.start()
    room.until("asking")
    right = room.choice()
    room.page = room.new_tab()
    room.press("Carry on")
    room.until("asking", "Item 1")
    assert room.page.evaluate("looks") == []
    room.page.keyboard.press(str(right))
    room.until("asking", "Item 2")
    first.keyboard.press(str(right % 3 + 1))
    first.get_by_role("heading", name="open in another window").wait_for()
    assert len(first.evaluate("looks")) == 3
    room.answer(2)
    room.sees("Done")
    assert room.export().responses["correct"].to_list() == [1, 1]


def test_a_hidden_tab_stops_the_clock_and_is_recorded(room):
    page = room.open(1, exposure=0.5)
    # Headless tabs are never hidden, so this does what a browser would: no frames for a second.
    page.evaluate(
        """() => {
          const ask = requestAnimationFrame;
          let hidden = false, done = false;
          Object.defineProperty(document, "hidden", { get: () => hidden });
          const tell = (state) => {
            hidden = state;
            document.dispatchEvent(new Event("visibilitychange"));
          };
          requestAnimationFrame = (wake) => {
            if (done || wake.name === "tick" || trial.dataset.phase !== "showing") return ask(wake);
            done = true;
            tell(true);
            // By the frames' own clock, which lags behind a timer on a busy machine.
            const back = performance.now() + 1000;
            const wait = (now) => (now < back ? ask(wait) : (tell(false), ask(wake)));
            ask(wait);
          };
        }"""
    )
    room.start()
    room.answer(1)
    room.sees("Done")
    trial = room.export().trials.row(0, named=True)
    assert trial["tab_hidden"]
    assert trial["exposure_ms"] >= 500 - FRAME_MS
    assert room.exposures()[0][0] - trial["exposure_ms"] > 900


# Chromium's headless tabs are never hidden.
@pytest.mark.parametrize("browser", ["firefox-esr"], indirect=True)
def test_a_tab_that_is_really_hidden(room):
    page = room.open(1, exposure=3)
    room.start()
    room.until("showing")
    right = room.choice()
    with room.context.expect_page() as other:
        page.evaluate("void open('about:blank')")
    other.value.bring_to_front()
    page.wait_for_function("() => document.hidden", polling=50)
    page.wait_for_timeout(3500)
    page.bring_to_front()
    page.keyboard.press(str(right))
    room.sees("Done")
    trial = room.export().trials.row(0, named=True)
    assert trial["tab_hidden"]
    assert 3000 - FRAME_MS <= trial["exposure_ms"] < 3500 < trial["response_ms"]


def test_a_late_answer_is_left_blank(room):
    room.open(1, answer_limit=0.1)
    room.start()
    room.sees("Done")
    assert room.export().trials["outcome"].to_list() == ["timed out"]


def test_a_small_screen_and_a_dead_link_say_so(room):
    page = room.open(consent="<b>plain</b>")
    page.set_viewport_size({"width": 400, "height": 800})
    page.reload()
    room.sees("too small")
    page.set_viewport_size({"width": 800, "height": 600})
    page.get_by_text("<b>plain</b>").wait_for()
    set_contact(room.database, "the quality manager", lab.BY)
    for link, fate in ((room.link[:-1], "incomplete"), (room.link[:-9] + "0" * 9, "not known")):
        page.goto(link)
        room.sees(fate)
    assert "ask the quality manager" in page.locator("#unknown").inner_text()


def test_a_used_or_revoked_link_says_so(room):
    page = room.open(1)
    with room.database.writing() as connection:
        (sitting,) = links.held_sittings(connection, people.c.name == room.name)
    links.revoke(room.database, sitting.id, lab.BY)
    page.reload()
    room.sees("it was revoked")
    (new,) = links.reissue(
        room.database, people.c.name == room.name, links.LinkMaker(room.url), lab.BY
    )
    page.goto(new.link)
    room.start()
    room.answer(1)
    room.sees("Done")
    page.reload()
    room.sees("has been used")


# A folder cannot be chosen over WebDriver BiDi.
@pytest.mark.parametrize("browser", ["chromium"], indirect=True)
def test_a_manager_gets_from_a_folder_to_links_in_the_browser(room):
    page = room.page = room.context.new_page()
    page.goto(f"{room.url}/admin")
    page.get_by_label("Password").fill(lab.PASSWORD)
    room.press("Log in")
    page.get_by_role("link", name="Can we give a test to our staff?").click()
    page.wait_for_url("**/new")
    page.get_by_label("Name", exact=True).fill(room.name)
    page.get_by_label("Items: upload a folder").set_input_files(lab.write_items(room.folder, 3))
    page.get_by_text("Adaptive test", exact=True).click()
    page.get_by_label("Adapt to each person").check()
    room.press("Create test")
    assert "needs a bank" in page.get_by_role("alert").inner_text()
    page.get_by_label("Adapt to each person").uncheck()
    room.press("Create test")
    page.wait_for_url("**/tests/*")
    page.get_by_label("Or type their ids").fill("M1\nSmith, John")
    with room.database.writing() as connection:
        connection.exec_driver_sql("DELETE FROM logins")
    room.press("Make links")
    for password in ("a wrong one", lab.PASSWORD):
        page.get_by_label("Log in again").fill(password)
        room.press("Log in and send")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download links.csv").click()
    saved = pl.read_csv(download.value.path())
    assert saved["person"].to_list() == ["M1", "Smith, John"]
    page.goto(saved["link"][0])
    page.get_by_text("This link is for M1").wait_for()

"""A test has one definition, which its page, its analyses, its export and its sheets all use."""

import html
import re

import numpy as np
import polars as pl
import pytest

import facegauge as fg
from facegauge import words
from facegauge.core.attempts import ONE_KEY, TOO_FAST
from facegauge.io.bank import bank_bytes
from facegauge.server.db import jobs
from facegauge.server.db.catalogue import find_test
from facegauge.simulate.proficiency import PairTest, examiners
from tests.server import lab
from tests.server.test_admin import table_file
from tests.server.test_examination import OWN_SCALE, examinee, revise

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def many_pairs(tmp_path_factory):
    return lab.write_items(tmp_path_factory.mktemp("many-pairs"), 24, "pairs")


@pytest.fixture(scope="module")
def rated_pilot():
    """Five-point ratings of `many_pairs`, as a spreadsheet holds them."""
    rng = np.random.default_rng(0)
    table = PairTest.drawn(24, rng).table(examiners(80, rng), rng)
    return table.with_columns(item=pl.format("I{}", pl.col("item").str.slice(1).cast(int) % 24))


def take(client, database, test, name, knows, occasion="1", late=(), faulty=()):
    """One sitting, in which the `late` items time out and the `faulty` ones do not load."""
    person = lab.Person(client, lab.link_for(database, test, name, occasion))
    step = person.begin()
    kind = ("pairs", len(person.test["scale"])) if person.test["scale"] else ()
    while step["stage"] == "trial":
        shown = person.look(number := step["number"])
        item = shown[0][0]
        if item in late or item in faulty:
            reply = person.answer(number, outcome="timed out" if item in late else "image fault")
        else:
            reply = person.answer(number, lab.choice_for(shown, knows(item), *kind))
        step = reply["next"]


def on_the_page(admin, query=""):
    """Each listed sitting's score and verdict as they are shown, by person and occasion."""
    row = (
        r'<tr><td><a href="/admin/people/\d+">([^<]+)</a></td>\s*<td>([^<]+)</td>'
        r".*?<strong>([^<]*)</strong>(.*?)</tr>"
    )
    page = html.unescape(admin.get(f"/tests/1{query}").text)
    return {
        (person, occasion): (score, "".join(re.findall(r'badge (pass|fail|undecided)"', rest)))
        for person, occasion, score, rest in re.findall(row, page, re.DOTALL)
    }


def as_shown(table, score="lasting_ability"):
    rows = table.select("person", pl.col("occasion").cast(str), score, "verdict").rows()
    return {(who, when): (words.number(value), verdict) for who, when, value, verdict in rows}


@pytest.mark.parametrize("kind", ["triads", "ratings", "two choices"])
def test_the_page_the_job_the_export_and_the_sheets_agree(
    kind, admin, manager, client, database, location, run, tmp_path, request, rated_pilot
):
    """The forms were made for a mark that everyone passes. The test has criteria of its own."""
    if kind == "triads":
        folder, bank, length = request.getfixturevalue("many_triads"), lab.bank_of(60), 30
        criteria = {"pass_correct": 0.5}
    else:
        if kind == "two choices":
            rated_pilot = rated_pilot.with_columns(
                rating=1 + (pl.col("rating") > 3), scale_points=2
            )
        folder, bank, length = request.getfixturevalue("many_pairs"), fg.calibrate(rated_pilot), 12
        criteria = {"pass_auc": 0.6, "most_false_matches": 3, "most_inconclusive": 5}
    made = fg.forms(bank, 2, length, pass_mark=-8)
    test = lab.make_test(database, folder, forms=made.forms, bank=made.bank, stages=2, **criteria)
    every_item = range(60)
    easiest_first = np.argsort(made.bank.parameters.difficulty).tolist()

    def knows(share):
        return lambda item: easiest_first.index(item) < share * len(easiest_first)

    # The labels sort in the opposite order to the one in which they are taken.
    for occasion in ("9", "1"):
        take(client, database, test, "able", knows(1), occasion)
        take(client, database, test, "middling", knows(0.6), occasion)
    take(client, database, test, "weak", knows(0.25), "9")
    take(client, database, test, "late", knows(1), "9", late=every_item)
    take(client, database, test, "unlucky", knows(0.9), "9", faulty=easiest_first[::2])

    page = on_the_page(admin)
    assert len(page) == 7
    assert {"pass", "fail", "undecided"} <= {verdict for _, verdict in page.values()}
    assert on_the_page(admin, "?sort=-score") == page
    for person in {person for person, _ in page}:
        theirs = {sitting: shown for sitting, shown in page.items() if sitting[0] == person}
        assert on_the_page(admin, f"?find={person}") == theirs

    manager.from_test(1, "score", sheets="on")
    by_job = manager.table("people")
    assert as_shown(by_job) == page
    assert 2 in by_job["stage"]
    assert "not those that were stored" not in manager.page

    said = run("export", location, "--out", tmp_path / "export", "--no-report")
    assert "--order 9 --order 1" in " ".join(said.split())
    given = tmp_path / "export/bank.json", tmp_path / "export/responses.csv"
    run("score", *given, "--order", 9, "--order", 1, "--out", tmp_path / "score", "--no-report")
    assert (tmp_path / "score/people.csv").read_bytes() == (
        manager.everything().read("results/people.csv")
    )

    changed = fg.change(*given, before="9", after="1").people.drop_nulls("change")
    assert changed.height == 2
    for person, before, after in changed["person", "before", "after"].rows():
        assert words.number(before) == page[person, "9"][0]
        # The page has a second stage together with its first, as the verdict does.
        assert after == pytest.approx(by_job.filter(person=person, occasion=1)["ability"].item())

    for occasion in ("9", "1"):
        admin.post("/tests/1/issue", occasion=occasion, authorised_by="Q. Manager")
    issued = fg.export(location).issued
    assert as_shown(issued, "score") == page
    for number, person, occasion in issued["number", "person", "occasion"].rows():
        score, verdict = page[person, occasion]
        for sheet in (
            admin.get(f"/issued/{number}").text,
            manager.file(f"sheets/person-{person}.html").decode(),
        ):
            assert score in sheet
            assert re.search(f"{verdict.capitalize()}[:,]", sheet)
            assert issued["bank"][0] in sheet


def play(client, database, test, name, choose, response_ms=4000):
    """One sitting, in which `choose` turns what is shown into the key that is pressed."""
    person = lab.Person(client, lab.link_for(database, test, name, "1"))
    step = person.begin()
    while step["stage"] == "trial":
        choice = choose(person.look(number := step["number"]))
        body = {"number": number, "claim": person.claim, "outcome": "answered", "choice": choice}
        step = person.post("answer", **body, response_ms=response_ms).json()["next"]


@pytest.mark.parametrize("kind", ["triads", "ratings", "no bank"])
def test_a_sitting_that_was_no_attempt_is_named_everywhere(
    kind, admin, manager, client, database, location, request, rated_pilot
):
    """Any score passes this mark. The triads' images are shuffled, so one key is not one image."""
    scale = ("pairs", 5) if kind == "ratings" else ()
    if scale:
        folder, bank = request.getfixturevalue("many_pairs"), fg.calibrate(rated_pilot).bank
    else:
        folder, bank = request.getfixturevalue("many_triads"), lab.bank_of(60)
    scoring = {} if kind == "no bank" else {"bank": bank, "pass_mark": -8}
    test = lab.make_test(database, folder, **scoring)
    for name, response_ms in (("honest", 4000), ("hasty", 80)):
        play(client, database, test, name, lambda on: lab.choice_for(on, True, *scale), response_ms)
    play(client, database, test, "stuck", lambda shown: 2)
    expected = {"honest": None, "hasty": TOO_FAST, "stuck": ONE_KEY}

    def named(people):
        notes = people["person", "note"].rows()
        return {who: note if note in (TOO_FAST, ONE_KEY) else None for who, note in notes}

    def said(page):
        return next((why for why in (TOO_FAST, ONE_KEY) if why in page.lower()), None)

    assert {who: said(admin.get(f"/tests/1?find={who}").text) for who in expected} == expected
    exported = fg.export(location)
    assert named(exported.sittings) == expected
    assert "'hasty'" in " ".join(exported.findings.cautions)
    admin.post("/tests/1/issue", occasion="1", authorised_by="Q. Manager")
    issued = fg.export(location).issued
    sheets = {who: admin.get(f"/issued/{n}").text for who, n in issued["person", "number"].rows()}
    assert {who: said(sheet) for who, sheet in sheets.items()} == expected
    if scoring:
        manager.from_test(1, "score")
        verdicts = {"honest": "pass", "hasty": "undecided", "stuck": "undecided"}
        assert {who: shown[1] for (who, _), shown in on_the_page(admin).items()} == verdicts
        assert on_the_page(admin, "?find=hasty")["hasty", "1"][1] == "undecided"
        assert dict(issued["person", "verdict"].rows()) == verdicts
        for people in (manager.table("people"), fg.score(exported, exported).people):
            assert named(people) == expected
            assert dict(people["person", "verdict"].rows()) == verdicts
    if scale:
        assert named(fg.accuracy(exported).people) == expected


@pytest.mark.parametrize("made_for", [12, None])
def test_a_rule_keeps_its_length_from_the_forms_to_the_sheets(
    made_for, admin, client, database, location, many_pairs, rated_pilot
):
    """The test has all 24 pairs. A rule is for those, unless its bank made it for fewer."""
    bank, criteria = fg.calibrate(rated_pilot).bank, {"most_false_matches": 2}
    if made_for:
        bank, criteria = fg.forms(bank, 1, made_for, **criteria).bank, {}
    test = lab.make_test(database, many_pairs, bank=bank, **criteria)
    take(client, database, test, "four", lambda item: item not in (0, 2, 4, 6))
    play(client, database, test, "unsure", lambda shown: 3)
    verdicts = {"four": "pass" if made_for else "fail", "unsure": "undecided"}
    admin.post("/tests/1/scoring", most_false_matches="2")
    assert f"at most 2 false matches in {made_for or 24} pairs" in admin.get("/tests/1").text
    assert {who: shown[1] for (who, _), shown in on_the_page(admin).items()} == verdicts
    admin.post("/tests/1/issue", occasion="1", authorised_by="Q. Manager")
    exported = fg.export(location)
    for people in (exported.issued, fg.score(exported, exported).people):
        assert dict(people["person", "verdict"].rows()) == verdicts
    assert f"where the rule allows {4 if made_for else 2}" in admin.get("/issued/1").text
    assert "do not show skill" in admin.get("/issued/2").text


def test_a_mark_that_only_the_test_has_reaches_its_analyses(
    admin, manager, client, database, location, triads
):
    test = lab.make_test(database, triads, bank=lab.bank_of(12), pass_mark=6)
    take(client, database, test, "Ann", lambda item: item < 6)
    for mark, verdict in ((6, "fail"), (-6, "pass")):
        admin.post("/tests/1/scoring", pass_mark=str(mark))
        manager.from_test(1, "score")
        exported = fg.export(location)
        for people in (manager.table("people"), fg.score(exported, exported).people):
            assert people["verdict"].to_list() == [verdict]
    admin.post("/tests/1/scoring")
    assert fg.export(location).bank.criteria == {}


def test_a_verdict_and_a_warning_do_not_depend_on_who_else_is_listed(
    admin, client, database, many_triads
):
    easiness = lab.bank_of(60).with_columns(-pl.col("difficulty"))
    test = lab.make_test(database, many_triads, bank=easiness, pass_mark=0)
    for number in range(4):
        take(client, database, test, f"P{number}", lambda item: item < 30)
    take(client, database, test, "late", lambda item: True, late=range(60))
    assert on_the_page(admin, "?find=late") == {("late", "1"): on_the_page(admin)["late", "1"]}
    assert on_the_page(admin, "?find=late")["late", "1"][1] == "fail"
    assert "badge fail" in admin.get("/people/5").text
    for query in ("", "?find=late", "?find=nobody"):
        assert "Do not use these scores yet" in admin.get(f"/tests/1{query}").text


@pytest.mark.parametrize("mark", [None, 0.0])
def test_change_is_not_measured_on_a_test_that_ends_on_its_mark(
    mark, admin, manager, client, database, location, many_triads
):
    test = lab.make_test(
        database, many_triads, bank=lab.bank_of(60), adaptive=True, max_items=12, pass_mark=mark
    )
    for occasion in ("before", "after"):
        for name in "AB":
            take(client, database, test, name, lambda item: item < 40, occasion)
    assert ("/admin/run/change" in admin.get("/tests/1").text) == (mark is None)
    exported = fg.export(location)
    assert ("cannot measure change" in str(exported)) == (mark is not None)
    chosen = manager.send("/run/change", **{"stored-bank": "t1", "stored-responses": "t1"})
    manager.send("/run/change", {"responses": exported.responses}, **{"stored-bank": "t1"})
    for job in (chosen, manager.confirm()):
        assert job.state == (jobs.DONE if mark is None else jobs.FAILED)
        assert ("cannot measure change" in job.headline) == (mark is not None)


def test_run_again_keeps_the_bank_that_was_used(admin, manager, client, database, triads):
    test = lab.make_test(database, triads, bank=lab.bank_of(12), pass_mark=-6)
    take(client, database, test, "Ann", lambda item: item < 6)
    first = manager.from_test(1, "score")
    before, result = manager.table("people"), manager.page
    harder = lab.bank_of(12).with_columns(pl.col("difficulty") + 1)
    admin.post("/tests/1/scoring", files=[table_file("bank", harder)], pass_mark="6")
    take(client, database, test, "Bo", lambda item: item < 6)

    form = admin.get(f"/run/score?like={first.id}").text
    chosen = re.findall(r'value="([st]\d+)" selected>([^<]*)', form)
    assert [title for _, title in chosen] == ["Test (as it was in no. 1)", "Test (as it is now)"]
    manager.run("score", **{"stored-bank": chosen[0][0], "stored-responses": chosen[1][0]})
    again = manager.table("people")
    assert again["ability", "verdict"].rows() == before["ability", "verdict"].rows() * 2
    manager.page = result
    assert manager.filled_in("/run/compare")["stored-bank"] == [chosen[0][0]]


def give_pilot(client, database, folder, **settings):
    pilot = lab.make_test(database, folder, "Pilot", **settings)
    rng = np.random.default_rng(0)
    for number, skill in enumerate(np.linspace(0.35, 0.95, 20)):
        take(client, database, pilot, f"P{number}", lambda item, skill=skill: rng.random() < skill)


def test_a_test_starts_from_its_pilots_timing(
    admin, manager, client, database, location, triads, run, tmp_path
):
    give_pilot(client, database, triads, exposure=15, answer_limit=20, early_finish=True)
    manager.from_test(1, "calibrate")
    manager.follow("forms", count="2", length="6")
    files = manager.filled_in("/new")
    form = admin.get(re.search(r'/admin(/new\?[^"]*)"', manager.page)[1]).text
    assert re.search(r'name="exposure"[^>]* value="15.0"', form)
    assert re.search(r'name="early_finish"[^>]* checked', form)

    def timing(name):
        settings = find_test(database, name).settings
        return settings.exposure, settings.answer_limit, settings.early_finish

    assert "not given as" not in admin.post("/tests", name="Staff", **files).text
    assert timing("Staff") == (15, 20, True)
    # On the form that showed the pilot's settings, what is cleared stays cleared.
    shown = {"filled-from": re.search(r'name="filled-from" value="(\w+)"', form)[1]}
    assert "not given as" in admin.post("/tests", name="Own", exposure="15", **files, **shown).text
    assert timing("Own") == (15, None, False)

    run("export", location, "--test", "Pilot", "--out", tmp_path / "export", "--no-report")
    run("calibrate", tmp_path / "export/responses.csv", "--out", tmp_path / "fit", "--no-report")
    serve = ("serve", triads, "--bank", tmp_path / "fit/bank.json", "--database", location)
    for _ in "12":
        assert "not given as" not in run(*serve, "--test", "Typed", "--setup-only")
    assert timing("Typed") == (15, 20, True)
    assert "not given as" in run(*serve, "--test", "Quick", "--exposure", 5, "--setup-only")
    assert timing("Quick") == (5, 20, True)

    exported = fg.export(location, test="Pilot")
    assert fg.calibrate(exported.trials, key=exported.key).bank.pilot["exposure"] == 15
    quicker = pl.when(person="P0").then(pl.lit('{"exposure": 5}')).otherwise("test_settings")
    mixed = fg.calibrate(exported.responses.with_columns(test_settings=quicker))
    assert mixed.bank.pilot == {}
    assert "not all given under the same conditions" in mixed.findings.cautions[0]
    with pytest.raises(fg.InputError, match="not as export wrote it"):
        fg.calibrate(exported.responses.with_columns(test_settings=pl.lit("15 s")))


def test_a_test_starts_from_its_pilots_examination(
    admin, client, database, location, pairs, run, tmp_path
):
    pilot = lab.make_test(database, pairs, "Pilot", examination=True, fixed_order=True, **OWN_SCALE)
    rng = np.random.default_rng(0)
    for name in range(15):
        person = examinee(client, database, pilot, f"P{name}")
        evidence = rng.normal(np.arange(12) % 2 * rng.uniform(1, 3))
        choices = (1 + np.searchsorted([0.3, 1, 1.6, 2.2], evidence)).tolist()
        for number, choice in enumerate(choices, 1):
            revise(person, number, choice=choice)
        person.post("submit", choices=choices)
    run("export", location, "--out", tmp_path / "export", "--no-report")
    bank = fg.forms(fg.calibrate(tmp_path / "export/ratings.csv"), 2, 6, pass_auc=0.7).bank

    staff = lab.make_test(database, pairs, "Staff", bank=bank)
    assert staff.settings.examination
    assert staff.labels == [*lab.CONCLUSIONS, "Not suitable"]
    assert (staff.scale.neutral, staff.caution) == (2, "")
    admin.post("/tests/1/scoring", files={"bank": ("bank.json", bank_bytes(bank))})
    form = admin.get("/new?bank=t1").text
    assert "\n".join(lab.CONCLUSIONS) + "</textarea>" in form
    assert "an expected AUC of 0.7" in form

    timed = lab.make_test(database, pairs, "Timed", bank=bank, exposure=10)
    assert (timed.settings.examination, timed.labels) == (False, staff.labels)
    backwards = {"conclusions": lab.CONCLUSIONS[::-1], "neutral": "Strong support"}
    with pytest.raises(fg.InputError, match="'Identification' had another place"):
        lab.make_test(database, pairs, "Backwards", bank=bank, **backwards)
    reworded = {"conclusions": [*lab.CONCLUSIONS[:4], "Same source"], "neutral": "Inconclusive"}
    assert "not given as" in lab.make_test(database, pairs, "New", bank=bank, **reworded).caution


def test_a_bank_from_a_spreadsheet_gives_a_test_its_scale(database, many_pairs, rated_pilot):
    in_numbers = fg.calibrate(rated_pilot).bank
    assert lab.make_test(database, many_pairs, "Numbers", bank=in_numbers).n_choices == 5
    steps = ["No", "Rather not", "Inconclusive", "Rather", "Yes"]
    said = pl.col("rating").replace_strict(range(1, 6), steps)
    in_words = fg.calibrate(rated_pilot.with_columns(said), scale=steps).bank
    assert lab.make_test(database, many_pairs, "Words", bank=in_words).labels == steps
    with pytest.raises(fg.InputError, match="had another place"):
        lab.make_test(
            database, many_pairs, bank=in_words, conclusions=steps[::-1], neutral="Inconclusive"
        )

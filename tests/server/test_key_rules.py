"""Rules with no bank: results, sheets, labs and follow-ups. The answers are simulated."""

import html
import re

import numpy as np
import polars as pl
import pytest

import facegauge as fg
from facegauge.errors import InputError
from facegauge.server.authoring.creation import ensure_test
from facegauge.server.authoring.materials import read_materials
from facegauge.server.db import queries
from facegauge.server.options import Settings
from facegauge.server.results import scores
from facegauge.server.sittings.roster import read_people
from tests.server import lab
from tests.server.erasing import Erasure, everything

pytestmark = pytest.mark.slow

RULES = {"most_false_matches": 0, "most_misses": 1}


def sit(client, database, test, person, wrong=(), occasion="1", group=None):
    link = lab.link_for(database, test, person, occasion, group=group)
    lab.Person(client, link).finish(lambda item: item not in wrong)


def on_the_page(database, test):
    with database.reading() as connection:
        return scores.scored(connection, test, queries.sittings_table(connection, test.id))[0]


def issue(admin, test):
    return admin.post(f"/tests/{test.id}/issue", occasion="1", authorised_by="Q. Manager")


def body_of(sheet):
    return sheet.partition("<main>")[2].partition("</main>")[0]


@pytest.mark.parametrize("scale", [2, 5])
def test_the_page_the_sheets_and_accuracy_agree(admin, client, database, tmp_path, scale):
    folder = lab.write_items(tmp_path, 16, "pairs")
    test = lab.make_test(database, folder, scale=scale, most_inconclusive=2, **RULES)
    rng = np.random.default_rng(scale)
    for number in range(10):
        link = lab.link_for(database, test, f"P{number}", group="north" if number < 7 else "isle")
        person = lab.Person(client, link)
        step = person.begin()
        while step["stage"] == "trial":
            shown, luck = person.look(step["number"]), rng.random()
            if number == 9 or luck < 0.1:
                step = person.answer(step["number"], None, "timed out")["next"]
            elif number == 8 and step["number"] <= 5:
                # From the third on, these count as interrupted.
                step = person.answer(step["number"], None, "image fault")["next"]
            else:
                choice = lab.choice_for(shown, luck < 0.94, "pairs", scale)
                step = person.answer(step["number"], choice)["next"]
    page = on_the_page(database, test)
    assert set(page["verdict"]) == {"pass", "fail"}
    issue(admin, test)
    exported = fg.export(database.location)
    assert "interrupted" in exported.trials["outcome"]
    exported.save(tmp_path / "export", report=False)
    # The exported table carries the test's rules.
    result = fg.accuracy(tmp_path / "export" / "ratings.csv", sheets=True)
    assert (
        result.people["person", "result", "reason"].rows()
        == page["person", "verdict", "reason"].rows()
    )
    assert exported.issued["verdict"].to_list() == page["verdict"].to_list()
    sheets = [content.decode() for name, content in result.data_files() if "sheets/" in name]
    for number, sheet in enumerate(sheets, 1):
        issued = body_of(admin.get(f"/issued/{number}").text)
        assert sorted(issued.splitlines()) == sorted(body_of(sheet).splitlines())
    assert "not those that were stored" in fg.accuracy(exported, most_misses=5).findings.cautions[0]


def test_each_occasion_is_judged_by_itself(manager, client, database, tmp_path):
    folder = lab.write_items(tmp_path, 18, "pairs")
    forms = lab.forms_of(18, 1).with_columns(form=np.repeat(["A", "B"], 9))
    test = lab.make_test(database, folder, forms=forms, most_false_matches=0)
    for person in ("Ann", "Bob"):
        sit(client, database, test, person, wrong=(0, 10))
        sit(client, database, test, person, occasion="2")
    assert on_the_page(database, test)["verdict"].to_list() == ["fail", "pass"] * 2
    manager.from_test(test.id, "accuracy")
    assert manager.table("people")["result", "n_items"].rows() == [("pass", 9)] * 2
    assert "pooled" not in manager.page
    manager.from_test(test.id, "pair", min_shared="2")
    assert "are pooled" in manager.page
    with pytest.raises(InputError, match="more than one of the occasions"):
        fg.accuracy(fg.export(database.location))


def test_someone_who_is_part_way_gets_no_result_from_the_export(client, database, pairs):
    test = lab.make_test(database, pairs, **RULES)
    sit(client, database, test, "Ann")
    bob = lab.Person(client, lab.link_for(database, test, "Bob"))
    bob.begin()
    for number in range(1, 11):
        bob.answer(number, lab.choice_for(bob.look(number), True, "pairs"))
    exported = fg.export(database.location)
    assert exported.summary["n_part_way"] == 1
    assert fg.accuracy(exported).people["person", "result"].rows() == [("Ann", "pass")]


def test_rules_that_cannot_work_are_refused(database, pairs, triads, tmp_path):
    with pytest.raises(InputError, match="does not apply to triads"):
        lab.make_test(database, triads, **RULES)
    with pytest.raises(InputError, match="Nobody could pass"):
        lab.make_test(database, lab.write_items(tmp_path, 4, "pairs"), **RULES)
    with pytest.raises(InputError, match="needs a bank"):
        lab.make_test(database, pairs, pass_auc=0.8, **RULES)
    lab.make_test(database, pairs, **RULES)
    with pytest.raises(InputError, match="with other criteria"):
        ensure_test(database, "Test", read_materials(pairs, Settings(practice=0, most_misses=3)))


def test_rules_can_be_amended_without_a_bank(admin, client, database, pairs):
    test = lab.make_test(database, pairs, **RULES)
    sit(client, database, test, "Ann", wrong=[0])
    assert "Too many false matches" in admin.get("/tests/1?sort=verdict").text
    assert 'badge pass"' in admin.post("/tests/1/scoring", most_false_matches="1").text
    assert "no bank, at most 1 false match in 12 pairs" in admin.get("/log").text


def test_the_home_page_leads_with_issued_results_that_new_rules_contradict(
    on_both, admin, client, database, pairs, monkeypatch
):
    test = lab.make_test(database, pairs, **RULES)
    for person, wrong in (("Ann", []), ("Bob", [0])):
        sit(client, database, test, person, wrong)
    issue(admin, test)
    with monkeypatch.context() as patch:
        # While the scoring stands, the home page scores nobody.
        patch.delattr(scores, "scored_for_sorting")
        assert "contradicts" not in admin.get("").text
    admin.post("/tests/1/scoring", most_false_matches="0", most_misses="2")
    assert "contradicts" not in admin.get("").text
    page = admin.post("/tests/1/scoring", most_false_matches="1").text
    assert "contradicts 1 issued result" in page
    admin.post("/tests/1/rename", name="Annual")
    home = admin.get("").text
    assert home.index("Annual: the changed scoring contradicts 1 issued") < home.index("follow up")
    admin.post("/tests/1/issue", occasion="1", authorised_by="Q. Manager", again="1")
    assert "contradicts" not in admin.get("").text


def test_a_lists_labs_are_its_groups_for_those_who_have_not_begun(manager, client, database, pairs):
    test = lab.make_test(database, pairs, **RULES)
    link = lab.link_for(database, test, "Ann")
    sit(client, database, test, "Bob", group="south")
    staff = pl.DataFrame({"person": ["Ann", "Bob"], "Lab": ["north", "east"]})
    ann, bob = lab.add(database, test, read_people(staff))
    assert re.fullmatch(r"already added .*\. Their group was updated", ann.note)
    assert re.match(r"already added .*\. Their group was not changed, as they have", bob.note)
    lab.Person(client, link).finish(lambda item: True)
    assert fg.export(database.location).sittings["group"].to_list() == ["north", "south"]
    manager.from_test(test.id, "accuracy")
    assert b"Ann" in manager.file("labs/lab-north.html")
    assert read_people(staff.with_columns(group=pl.lit("trainee")))[0].group == "trainee"


def test_an_analysis_says_how_many_had_not_finished(manager, client, database, pairs):
    test = lab.make_test(database, pairs, **RULES)
    sit(client, database, test, "Ann")
    lab.link_for(database, test, "Next year", occasion="2")
    manager.from_test(test.id, "accuracy", where="occasion=1")
    assert "had not finished" not in manager.page
    lab.Person(client, lab.link_for(database, test, "Bob")).begin()
    lab.link_for(database, test, "Cyd")
    manager.from_test(test.id, "accuracy", where="occasion=1")
    assert "2 people had not finished “Test”" in manager.page


def test_a_latecomer_is_not_the_difference_between_two_sheets(admin, client, database, pairs):
    test = lab.make_test(database, pairs, **RULES)
    for number in range(6):
        sit(client, database, test, f"P{number}")
    issue(admin, test)
    sit(client, database, test, "Late", wrong=[0])
    issue(admin, test)
    admin.post("/people/1/sittings/1/issue", authorised_by="Q. Manager")
    first, late, again = (body_of(admin.get(f"/issued/{n}").text) for n in (1, 7, 8))
    assert again == first
    assert re.findall(r'"n">(\d+)', re.search("<bdi>I0<.*", late)[0]) == ["0", "6", "0"]


def test_a_fail_waits_for_its_follow_up(on_both, admin, client, database, pairs):
    test = lab.make_test(database, pairs, **RULES)
    for person, wrong in (("Ann", []), ("Bob", [0]), ("Cyd", [2])):
        sit(client, database, test, person, wrong)
    bob, note = "/people/2/sittings/2/follow-up", "Reviewed <I0> with Ann"
    assert "only a fail that has been issued" in admin.post(bob, 400, follow_up=note).text.lower()
    issue(admin, test)
    assert "Test: 2 failed results to follow up" in admin.get("").text
    admin.post("/people/1/sittings/1/follow-up", 400, follow_up=note)
    admin.post("/people/1/sittings/99/follow-up", 404, follow_up=note)
    admin.post(bob, 400, follow_up=" ")
    assert html.escape(note) in admin.post(bob, follow_up=note).text
    assert html.escape(note) in admin.get("/log").text
    assert "Test: 1 failed result to follow up" in admin.get("").text
    recorded = fg.export(database.location).follow_ups["person", "account", "follow_up"]
    assert recorded.rows() == [("Bob", "administrator", note)]
    admin.post("/tests/1/withdraw", occasion="1")
    assert "to follow up" not in admin.get("").text
    admin.post("/tests/1/issue", occasion="1", authorised_by="Q. Manager", again="1")
    assert "Test: 1 failed result to follow up" in admin.get("").text
    admin.post("/people/3/sittings/3/void")
    assert "to follow up" not in admin.get("").text


def test_erasure_reaches_follow_ups_answers_and_labs_reports(manager, client, database, pairs):
    admin, test = manager.admin, lab.make_test(database, pairs, **RULES)
    for person, group in (("Zelda", "north"), ("Bob", "north"), ("Cyd", "south")):
        sit(client, database, test, person, [0], group=group)
    issue(admin, test)
    admin.post("/people/1/sittings/1/follow-up", follow_up="A week of retraining")
    admin.post("/people/2/sittings/2/follow-up", follow_up="Made the error that Zelda made")
    manager.from_test(test.id, "accuracy", sheets="on")
    assert "labs/lab-north.html" in admin.get(f"{manager.path}?table=labs").text
    assert b"Zelda" in manager.file("labs/lab-north.html")
    erasure = Erasure(manager, "Zelda")
    assert erasure.found("1 follow-up of their results")
    erasure.confirm({"Follow-ups of other": "Take", "The log's new values": "Take"})
    stored = everything(database)
    assert "Zelda" not in stored
    assert "retraining" not in stored
    assert "Made the error that" in stored

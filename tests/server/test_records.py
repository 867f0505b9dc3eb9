"""Amendments, issued results, accounts and the log."""

import io
import re
import zipfile

import polars as pl
import pytest
from sqlalchemy.exc import DBAPIError
from starlette.testclient import TestClient

import facegauge as fg
from facegauge.io.bank import bank_fingerprint, read_bank
from facegauge.server.routes import login
from facegauge.server.sittings.roster import Entry
from tests.server import lab
from tests.server.test_admin import ROUTES, table_file

pytestmark = pytest.mark.slow


@pytest.fixture
def annual(admin, database, client, triads):
    """Ann and Bo have each finished one of three forms, with three and one of four right."""
    forms, bank = lab.forms_of(12, 3), lab.bank_of(12)
    test = lab.make_test(database, triads, "Annual", forms, bank, pass_mark=-8.0)
    for name, level in (("Ann Lee", 9), ("Bo Chan", 3)):
        link = lab.link_for(database, test, name, group="trainee")
        lab.Person(client, link).finish(lambda item, level=level: item < level)
    return test


def log_of(admin):
    return pl.read_csv(admin.get("/log.csv").content, infer_schema=False)


def last_entry(admin):
    return log_of(admin).select("account", "action", "person", "old", "new", "reason").row(-1)


@pytest.mark.usefixtures("on_both", "annual")
def test_an_amendment_needs_a_reason_and_is_logged(admin, location):
    correct = "/people/1/sittings/1/correct"
    assert "Give a reason" in admin.post(correct, 400, group="b", occasion="1", reason=" ").text
    assert fg.export(location).sittings["group"][0] == "trainee"
    admin.post(correct, group="examiner", occasion="1", reason="=wrong list")
    entry = "administrator", "corrected a group", "Ann Lee", "trainee", "examiner", "'=wrong list"
    assert last_entry(admin) == entry
    assert "merge the two" in admin.post("/people/1/correct", 400, name="Bo\xa0Chan").text
    admin.post("/people/1/correct", name="Ann Ruiz")
    assert last_entry(admin)[1:5] == ("renamed a person", "Ann Ruiz", "Ann Lee", "Ann Ruiz")
    admin.post("/tests/1/rename", name="Yearly")
    exported = fg.export(location, test="Yearly")
    assert exported.sittings["person", "group"].row(0) == ("Ann Ruiz", "examiner")


@pytest.mark.usefixtures("on_both", "annual")
@pytest.mark.parametrize("statement", ["DELETE FROM log", "UPDATE log SET account = 'x'"])
def test_the_database_keeps_the_log_from_being_rewritten(database, statement):
    with pytest.raises(DBAPIError, match="append-only"), database.writing() as connection:
        connection.exec_driver_sql(statement)


@pytest.mark.usefixtures("annual")
@pytest.mark.parametrize("engine", [pytest.param("postgres", marks=pytest.mark.store)])
def test_the_log_cannot_be_truncated(database):
    with pytest.raises(DBAPIError, match="append-only"), database.writing() as connection:
        connection.exec_driver_sql("TRUNCATE log")


@pytest.mark.usefixtures("on_both")
def test_a_void_sitting_counts_nowhere_and_can_be_taken_again(
    annual, admin, manager, database, client
):
    admin.post("/people/1/sittings/1/void")
    exported = fg.export(database.location)
    assert exported.sittings["status"].to_list() == ["void", "finished"]
    assert set(exported.trials["person"]) == set(exported.responses["person"]) == {"Bo Chan"}
    manager.from_test(1, "score")
    assert manager.table("people")["person"].to_list() == ["Bo Chan"]
    again = lab.Person(client, lab.link_for(database, annual, "Ann Lee"))
    assert not {0, 3, 6, 9} & set(again.finish())
    assert "two sittings" in admin.post("/people/1/sittings/1/void", 400, undo="1").text
    admin.post("/people/1/sittings/3/void")
    admin.post("/people/1/sittings/1/void", undo="1")
    again.post("welcome", 404)
    assert fg.export(database.location).responses.filter(person="Ann Lee")["correct"].sum() == 3


@pytest.mark.usefixtures("on_both")
def test_two_people_merge_with_all_their_answers(annual, admin, database, client):
    # The third form goes to a third person, and the first to Ann's double.
    lab.link_for(database, annual, "Cy", group="trainee")
    double = lab.Person(client, lab.link_for(database, annual, "A. Lee", group="trainee"))
    assert "two sittings" in admin.post("/people/4/merge", 400, into="Ann Lee").text
    admin.post("/people/4/sittings/4/correct", group="trainee", occasion="2")
    assert "holds items" in admin.post("/people/4/merge", 400, into="Ann Lee").text
    double.finish()
    admin.post("/people/4/merge", into="Ann Lee")
    assert last_entry(admin)[3:5] == ("A. Lee", "Ann Lee, who has met 4 items twice")
    answers = fg.export(database.location).responses
    assert answers.filter(person="Ann Lee")["occasion"].to_list() == ["1"] * 4 + ["2"] * 4
    later = lab.Person(client, lab.link_for(database, annual, "Ann Lee", "3"))
    assert not {0, 3, 6, 9} & set(later.finish())


@pytest.mark.usefixtures("on_both")
def test_a_retake_after_a_void_keeps_its_group(annual, admin, database):
    lab.link_for(database, annual, "Ann Lee", "2", group="examiner")
    admin.post("/people/1/sittings/1/void")
    admin.post("/people/2/sittings/2/void")
    [ann] = lab.add(database, annual, [Entry("Ann Lee")], "1")
    [bo] = lab.add(database, annual, [Entry("Bo Chan")], "retake")
    assert (ann.group, bo.group) == ("trainee", "trainee")


@pytest.mark.usefixtures("on_both")
def test_a_merge_keeps_the_details_of_both(annual, admin, database):
    doubles = [
        Entry("7", details={"email": "cy@example.org", "Name": "Cy Day", "site": "north"}),
        Entry("7b", details={"email": "day@example.org", "Name": "C. Day", "site": "north"}),
        Entry("7c", details={"email": "cd@example.org", "desk": "4"}),
    ]
    for occasion, entry in zip("abc", doubles, strict=True):
        lab.add(database, annual, [entry], occasion)
    for number in (3, 4, 5):
        admin.post(f"/people/{number}/sittings/{number}/withdraw")
    admin.post("/people/5/merge", into="7b")
    page = admin.post("/people/4/merge", into="7").text
    assert dict(re.findall("<div><dt>(.+?)</dt><dd>(.+?)</dd></div>", page)) == {
        "email": "cy@example.org",
        "email (2)": "day@example.org",
        "email (3)": "cd@example.org",
        "Name": "Cy Day",
        "Name (2)": "C. Day",
        "site": "north",
        "desk": "4",
    }
    with pytest.raises(fg.InputError, match=r"'C\. Day' seems to be '7'"):
        lab.link_for(database, annual, "C. Day")


@pytest.mark.usefixtures("on_both")
@pytest.mark.parametrize("amendment", ["correct", "merge"])
def test_a_former_id_makes_no_second_person_until_it_is_freed(annual, admin, database, amendment):
    lab.link_for(database, annual, "P012", "2")
    admin.post("/people/3/sittings/3/withdraw")
    amended = admin.post(f"/people/3/{amendment}", name="P021", into="Ann Lee")
    present, own = ("P021", 3) if amendment == "correct" else ("Ann Lee", 1)
    assert "Formerly P012" in amended.text
    for entry in (Entry("P012"), Entry("12", details={"Name": "P012"})):
        with pytest.raises(fg.InputError, match=f"'P012' is a former id of '{present}'"):
            lab.add(database, annual, [entry], "3")
    admin.post("/people/2/free", 400, former="P012")
    admin.post(f"/people/{own}/free", 400, former="P012", reason="")
    assert "Formerly" not in admin.post(f"/people/{own}/free", former="P012").text
    added = lab.add(database, annual, [Entry("P012"), Entry(present)], "3")
    assert [each.person for each in added if each.link] == ["P012", present]


@pytest.mark.usefixtures("annual")
def test_a_person_may_be_renamed_to_a_former_id(admin):
    admin.post("/people/1/correct", name="Ann Ruiz")
    admin.post("/people/2/correct", name="Ann Lee")
    assert "Formerly" not in admin.get("/people/1").text
    assert lab.links_in(admin.post("/tests/1/people", typed="Ann Lee", occasion="2").text)


@pytest.mark.usefixtures("on_both")
def test_an_issued_result_outlasts_the_bank(annual, admin, location):
    admin.post("/tests/1/issue", occasion="1", authorised_by="Q. Manager")
    assert (
        "no result to issue"
        in admin.post("/tests/1/issue", 400, occasion="1", authorised_by="x").text
    )
    sheet = admin.get("/issued/1").text
    for words in ("Ann Lee", "Annual", "Pass:", "<dd>A</dd>", "−8.00", "Q. Manager", "97.5%"):
        assert words in sheet
    assert "Bo Chan" not in sheet
    harder = table_file("bank", lab.bank_of(12).with_columns(pl.col("difficulty") - 1))
    assert "badge fail" in admin.post("/tests/1/scoring", files=[harder], pass_mark="8").text
    assert admin.get("/issued/1").text == sheet
    admin.post("/people/1/sittings/1/issue", 400, authorised_by="Q. Manager", reason="")
    admin.post("/people/1/sittings/1/issue", authorised_by="Q. Manager")
    issued = fg.export(location).issued.filter(person="Ann Lee")
    assert (issued["verdict"].to_list(), issued["bank"].n_unique()) == (["pass", "fail"], 2)
    assert admin.get("/issued/1").text == sheet
    packed = zipfile.ZipFile(io.BytesIO(admin.get("/tests/1/issued.zip").content))
    assert "Replaces" in packed.read("person-Ann_Lee-1.html").decode()


def standing_sheets(admin):
    return sorted(zipfile.ZipFile(io.BytesIO(admin.get("/tests/1/issued.zip").content)).namelist())


@pytest.mark.usefixtures("on_both")
def test_an_occasions_results_are_withdrawn_and_issued_again(annual, admin, database, client):
    first = {"occasion": "1", "authorised_by": "Q. Manager"}
    lab.Person(client, lab.link_for(database, annual, "Ann Lee", "2")).finish()
    admin.post("/tests/1/issue", **first)
    admin.post("/tests/1/issue", **first | {"occasion": "2"})
    admin.post("/people/2/sittings/2/issue", **first)
    admin.post("/tests/1/withdraw", 400, occasion="1", reason="")
    assert len(standing_sheets(admin)) == 3

    page = admin.post("/tests/1/withdraw", occasion="1", reason="wrong mark").text
    assert last_entry(admin)[1:] == ("withdrew results", None, "3 results", None, "wrong mark")
    assert page.count("badge withdrawn") == 2
    assert admin.get("/people/1").text.count("badge withdrawn") == 1
    marked = ["Withdrawn." in admin.get(f"/issued/{number}").text for number in (1, 2, 3, 4)]
    assert marked == [True, True, False, True]
    assert fg.export(database.location).issued["withdrawn_at"].is_not_null().to_list() == marked
    assert standing_sheets(admin) == ["person-Ann_Lee-2.html"]
    admin.post("/tests/1/withdraw", 400, occasion="1")
    admin.post("/tests/1/issue", 400, **first)

    lab.Person(client, lab.link_for(database, annual, "Cy")).finish()
    admin.post("/tests/1/scoring", pass_mark="8")
    admin.post("/tests/1/issue", 400, again="1", reason="", **first)
    assert "badge withdrawn" not in admin.post("/tests/1/issue", again="1", **first).text
    assert last_entry(admin)[1] == "issued results again"
    assert fg.export(database.location).issued[4:]["person", "verdict", "withdrawn_at"].rows() == [
        ("Ann Lee", "fail", None),
        ("Bo Chan", "fail", None),
    ]
    assert len(standing_sheets(admin)) == 3
    assert "Withdrawn." in admin.get("/issued/1").text


@pytest.mark.parametrize("stages", [1, 2])
def test_nothing_is_issued_while_the_answers_disagree_with_the_bank(
    admin, database, client, triads, stages
):
    easiness = lab.bank_of(12).with_columns(-pl.col("difficulty"))
    test = lab.make_test(database, triads, bank=easiness, pass_mark=0.0, stages=stages)
    for level in (5, 6, 7):
        link = lab.link_for(database, test, f"P{level}")
        lab.Person(client, link).finish(lambda item, level=level: item < level)
    assert "Do not use these scores yet" in admin.get("/tests/1").text
    signed = {"occasion": "1", "authorised_by": "Q. Manager"}
    for path in ("/tests/1/issue", "/people/1/sittings/1/issue"):
        assert "do not agree with the bank" in admin.post(path, 400, **signed).text
    assert fg.export(database.location).issued is None
    admin.post("/tests/1/scoring", files=[table_file("bank", lab.bank_of(12))])
    admin.post("/tests/1/issue", **signed)
    assert len(standing_sheets(admin)) == 3


def test_a_sound_first_stage_does_not_hide_a_mismatch_in_the_second(
    admin, database, client, triads
):
    forms, bank = lab.forms_of(12, 2), lab.bank_of(12)
    test = lab.make_test(database, triads, "Annual", forms, bank, pass_mark=0.0, stages=2)
    lab.Person(client, lab.link_for(database, test)).finish(lambda item: item < 6)
    lab.Person(client, lab.link_for(database, test, occasion="2")).finish(lambda item: False)
    admin.post("/tests/1/issue", occasion="1", authorised_by="Q. Manager")
    refusal = admin.post("/tests/1/issue", 400, occasion="2", authorised_by="Q. Manager")
    assert "Every answer is wrong" in refusal.text


@pytest.mark.parametrize("kind", ["triads", "pairs"])
def test_a_result_can_be_issued_without_a_bank(admin, database, client, kind, request):
    test = lab.make_test(database, request.getfixturevalue(kind))
    lab.Person(client, lab.link_for(database, test)).finish()
    admin.post("/tests/1/issue", occasion="1", authorised_by="Q. Manager")
    assert ("is 100%" if kind == "triads" else "AUC is 1.00") in admin.get("/issued/1").text


def test_reports_and_sheets_from_an_export_say_what_they_are(annual, location, run, tmp_path):
    run("export", location, "--out", tmp_path / "out", "--no-report")
    given = tmp_path / "out/bank.json", tmp_path / "out/responses.csv", "--pass-mark", 0, "--sheets"
    for folder in "ab":
        run("score", *given, "--out", tmp_path / folder)
    day = f"{fg.export(location).sittings['finished_at'][0]:%Y-%m-%d}"
    fingerprint = bank_fingerprint(read_bank(lab.bank_of(12)))
    for name, form in (("report.html", "A, B"), ("sheets/person-Bo_Chan.html", "B")):
        page = (tmp_path / "a" / name).read_text()
        assert page == (tmp_path / "b" / name).read_text()
        shown = dict(re.findall(r"<div><dt>([\w ]+)</dt><dd>([^<]*)</dd></div>", page))
        assert (shown["Test"], shown["Form"], shown["Authorised by"]) == ("Annual", form, "")
        assert shown["Taken"].endswith(day)
        assert shown["Bank"].startswith(fingerprint)
        assert {"Criteria", "Version"} <= shown.keys()


def test_a_test_is_archived_and_brought_back_or_deleted(annual, admin, database, client):
    waiting = lab.Person(client, lab.link_for(database, annual, "Cy"))
    admin.post("/tests/1/archive")
    assert "Archived" in admin.get("/tests").text
    assert waiting.post("welcome", 404).json()["fate"] == "closed"
    admin.post("/tests/1/people", 400, typed="Di", occasion="1")
    admin.post("/tests/1/archive", undo="1")
    waiting.post("welcome")
    assert "3 sittings with their answers, and 0 issued" in admin.get("/tests/1").text
    admin.post("/tests/1/delete", confirm="Annual")
    assert last_entry(admin)[1:4:2] == (
        "deleted a test",
        "3 sittings, 8 answers and 0 issued results",
    )
    admin.get("/tests/1", 404)


@pytest.mark.usefixtures("on_both")
@pytest.mark.parametrize(
    ("action", "closing", "opening", "said"),
    [
        ("archive", {}, {"undo": "1"}, "is archived"),
        ("closes", {"closes": "2001-01-01"}, {"closes": "2999-01-01"}, "closed after 2001-01-01"),
    ],
)
def test_a_closed_test_looks_closed_and_hands_out_no_link(
    annual, admin, client, location, tmp_path, action, closing, opening, said
):
    def add_by_command(name):
        people, links = pl.DataFrame({"person": [name]}), tmp_path / "links.csv"
        return fg.serve(database=location, people=people, links=links, setup_only=True)

    [link] = lab.links_in(admin.post("/tests/1/people", typed="Cy", occasion="1").text)
    page = admin.post(f"/tests/1/{action}", **closing).text
    assert said in page
    assert "Make links" not in page
    assert "Lost links" not in page
    assert "New link" not in admin.get("/people/3").text
    for path in ("/tests", "/tests/1", "/people/3"):
        assert "badge closed" in admin.get(path).text
    home = admin.get("").text
    assert "Annual" not in home if action == "archive" else "badge closed" in home
    for refusal in (
        admin.post("/tests/1/people", 400, typed="Di", occasion="1"),
        admin.post("/people/3/sittings/3/reissue", 400),
        admin.post("/tests/1/links", 400, occasion="1"),
        admin.get("/tests/1/links?occasion=1", 400),
    ):
        assert said in refusal.text
    with pytest.raises(fg.InputError, match=said):
        add_by_command("Di")
    assert add_by_command("Cy").links_file is None, "the first command still starts the server"
    assert not (tmp_path / "links.csv").exists()
    assert ">Di<" not in admin.get("/people").text
    assert "badge closed" not in admin.post(f"/tests/1/{action}", **opening).text
    lab.Person(client, link).post("welcome")


def test_links_are_shown_again_to_their_browser_and_replaced_by_occasion(annual, admin, client):
    made = {
        occasion: lab.links_in(
            admin.post("/tests/1/people", typed="Smith, John", occasion=occasion).text
        )
        for occasion in "ab"
    }
    admin.post("/logout")
    admin = lab.Administrator(client)
    assert lab.links_in(admin.get("/tests/1/links?occasion=a").text) == made["a"]
    elsewhere = lab.Administrator(TestClient(client.app))
    assert not lab.links_in(elsewhere.get("/tests/1/links?occasion=a").text)
    admin.post("/tests/1/links", occasion="b")
    lab.Person(client, made["b"][0]).post("welcome", 404)
    assert lab.Person(client, made["a"][0]).post("welcome").json()["person"] == "Smith, John"


@pytest.mark.usefixtures("on_both", "annual")
def test_a_read_only_account_reads_and_changes_nothing(admin, client):
    page = admin.post("/accounts", name="Assessor", role="read-only").text
    password = re.search(r'readonly value="([\w-]+)"', page)[1]
    reader = lab.Administrator(TestClient(client.app), "assessor", password)
    for path in ("", "/tests/1", "/people/1", "/log"):
        assert reader.get(path).text.count('method="post"') == 1, "only to log out"
    for method, path in ROUTES:
        if method == "POST" and path not in ("/admin/logout", "/admin/password"):
            reader.post(path.removeprefix("/admin"), 403)
    for path in ("/accounts", "/tests/1/links?occasion=1"):
        reader.get(path, 403)
    assert "only administrator" in admin.post("/accounts/1/remove", 400).text
    admin.post("/accounts/2/role")
    reader.post("/tests/1/rename", name="Theirs")
    assert last_entry(admin)[0] == "Assessor"
    admin.post("/accounts/2/remove")
    assert reader.get("").url.path == f"{login.router.prefix}/login"

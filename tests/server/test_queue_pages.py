"""What each kind of account can see and do in a queue, and how lists of cases are read."""

import base64
import html
import io
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image
from starlette.testclient import TestClient

import facegauge as fg
from facegauge.server.db import accounts
from tests.server import lab
from tests.server.erasing import everything
from tests.server.test_admin import ROUTES
from tests.server.test_queues import long_table
from tests.server.unit import PEOPLE, TEST, CaseSystem, log_in_as

pytestmark = pytest.mark.slow

#: What any account may use.
OWN_ACCOUNT = ("/admin/token", "/admin/logout", "/admin/password")


@pytest.fixture
def system(client, database):
    return CaseSystem(client, database)


def two_images():
    image = io.BytesIO()
    Image.new("RGB", (40, 50)).save(image, "PNG")
    return [base64.b64encode(image.getvalue()).decode()] * 2


def cases_in(database):
    return fg.export(database.location, queue="renewals").cases


def test_an_examiner_reaches_no_administrators_route(system, admin, database, triads):
    lab.link_for(database, lab.make_test(database, triads), "taker")
    examiner = log_in_as(admin, system, system.add("a", images=two_images())["ask"])
    before, n_refused = everything(database), 0
    for method, path in ROUTES:
        if path in OWN_ACCOUNT or path.startswith("/admin/work"):
            continue
        form = {"csrf": examiner.csrf, "reason": "a reason"} if method == "POST" else None
        reply = examiner.client.request(method, path, data=form, follow_redirects=False)
        if path.rstrip("/") == "/admin":
            assert reply.headers["location"] == "/admin/work"
        else:
            assert reply.status_code == 403, path
            n_refused += 1
    assert n_refused > 70
    assert examiner.client.get(f"{system.base}/cases?case=a").status_code == 401
    assert everything(database) == before


def test_an_examiner_reaches_only_their_own_cases(system, admin, client, database, on_both):
    asked = system.add("a", images=two_images())["ask"]
    first = log_in_as(admin, system, asked)
    other = log_in_as(admin, system, next(person for person in PEOPLE if person != asked))
    assert first.get("/work/1/images/2").headers["content-type"] == "image/jpeg"

    def is_shut_out(examiner, on_answering):
        before = everything(database)
        for path in ("/work/1", "/work/1/images/1", "/work/2"):
            examiner.get(path, 404)
        examiner.post("/work/1", on_answering, rating="5")
        examiner.post("/work/1/correct", 404, rating="5")
        return everything(database) == before

    assert is_shut_out(other, 404)
    first.post("/work/1", instead="handed back")
    assert is_shut_out(first, 409)
    admin.get("/work", 403)


def test_an_examiners_pages_are_the_same_whatever_the_evidence(client, database, admin):
    """One person has a first look at one case, and a second look at a planted one."""
    policy = fg.route(TEST.ratings, looks=4, machine=TEST.machine).policy
    system, me, colleague = CaseSystem(client, database, policy), *PEOPLE[:2]
    for person in PEOPLE:
        system.post("examiners", person=person, absent=person != colleague)
    system.add("case-B", machine_score=0.4375, same=True, item_group="secret group")
    system.post("ratings", case="case-B", person=colleague, rating=3, note="secret note")
    system.post("examiners", person=colleague, absent=True)
    system.post("examiners", person=me, absent=False)
    system.add("case-A")
    examiner = log_in_as(admin, system, me)

    def anonymous(page):
        return re.sub(r"case-[AB]|/work/[12]", "", page)

    second, first = (examiner.get(f"/work/{number}").text for number in (1, 2))
    assert "case-B" in second
    assert anonymous(second) == anonymous(first)
    rows = re.findall(r"<tr><td>.*?</tr>", examiner.get("/work").text)
    assert [anonymous(row) for row in rows] == [anonymous(rows[0])] * 2
    for number in (1, 2):
        examiner.post(f"/work/{number}", rating="5")
    second, first = (examiner.get(f"/work/{number}").text for number in (1, 2))
    assert anonymous(second) == anonymous(first)
    assert not re.search(f"{colleague}|secret|4375|planted|ratio", examiner.get("/work").text)


def test_a_read_only_account_sees_the_queue_and_changes_nothing(system, admin, client, database):
    system.finish(system.add("closed", images=two_images()), lambda *_: 3)
    system.add("open")
    password = accounts.add_account(database, "auditor", True, lab.BY)
    auditor = lab.Administrator(TestClient(client.app), "auditor", password)
    before = everything(database)
    for page in (
        "/queues",
        system.path,
        *(f"{system.path}/{end}" for end in ("cases/1", "cases/2", "examiners/1")),
    ):
        assert re.findall(r'method="post" action="(.*?)"', auditor.get(page).text) == [
            "/admin/logout"
        ]
    for end in ("cases/1/record", "cases/1/images/1", "export.zip"):
        auditor.get(f"{system.path}/{end}")
    posted = [
        path for method, path in ROUTES if method == "POST" and re.search("queues|work", path)
    ]
    assert len(posted) > 15
    for path in posted:
        auditor.post(path.removeprefix("/admin"), 403, examiner="1", rating="5", case="new")
    assert everything(database) == before


@pytest.mark.parametrize(
    ("pasted", "numbers"),
    [
        ("007\n\n 7 \r\n1e3", ["007", "7", "1e3"]),
        ("A-17\nB-204\n2027/3", ["A-17", "B-204", "2027/3"]),
        ("Case number\nalpha\nbeta", ["alpha", "beta"]),
        ('case\n"12,345"\n12', ["12,345", "12"]),
        ("Score\tCase\n0,5\tA 1", ["A 1"]),
    ],
)
def test_a_pasted_list_keeps_its_numbers_as_written(system, admin, database, pasted, numbers):
    admin.post(f"{system.path}/cases", pasted=pasted)
    assert "had been added before" in admin.post(f"{system.path}/cases", pasted=pasted).text
    assert cases_in(database)["item"].to_list() == numbers


@pytest.mark.parametrize(
    ("pasted", "cause"),
    [
        ("12,345\n12,346", "'12,345' may be one number or several cells"),
        ("12344\n12,345", "'12,345' may be one number or several cells"),
        ("Ticket\tOffice\nA1\tnorth", "may be one number or several cells"),
        ("Ticket\nA1\nA2", "'Ticket', may be a header"),
        ("Batch 12\nA-1\nA-2", "'Batch 12', may be a header"),
        ("case\n12,345\nA2", "more cells than the header"),
        ("case,score\n1,234,0.5\nA2,0.6", "more cells than the header"),
        ("case\nA1\ncase\nA2", "'case' is a header"),
        ("A1\nA2\nA1", "more than once"),
        ("case\tOffice\nA1\tnorth", "not known: 'Office'"),
        ("case,image_1,image_2\nA1,,\nA2,a.png,b.png", "'a.png' was not uploaded"),
    ],
)
def test_a_list_that_could_be_misread_adds_nothing(system, admin, database, pasted, cause):
    assert cause in html.unescape(admin.post(f"{system.path}/cases", 400, pasted=pasted).text)
    assert cases_in(database).is_empty()


def test_an_uploaded_list_gives_each_case_its_details(client, admin, database):
    roster = pl.DataFrame({"person": PEOPLE, "site": ["north", "south"] * 4})
    policy = fg.route(TEST.ratings, machine=TEST.machine, roster=roster).policy
    path = f"{CaseSystem(client, database, policy).path}/cases"
    table = "Case;Site;Group;Similarity;Clerk\n01;North;adults;0,45;Jo\n02;;;;Jo\n"
    assert "score" in admin.post(path, 400, pasted="01").text
    added = admin.post(path, files={"cases": ("today.csv", table)}, other_columns="on")
    assert "2 cases added" in added.text
    exported = fg.export(database.location)
    assert exported.cases["item", "site", "item_group"].rows() == [
        ("01", "North", "adults"),
        ("02", None, None),
    ]
    assert exported.machine["item", "score"].rows() == [("01", 0.45)]


def test_a_policy_of_the_first_release_opens_no_queue(admin):
    old = (Path(__file__).parents[1] / "fixtures/policy-v1.json").read_bytes()
    refusal = admin.post("/queues", 400, files={"policy": ("policy.json", old)}, name="visas")
    assert "needs likelihood ratios" in refusal.text
    assert "visas" not in admin.get("/queues").text


def test_the_form_for_a_new_policy_keeps_the_chosen_rates(client, database, admin):
    system = CaseSystem(client, database, false_match_rate=0.05)
    assert re.search(r'name="false_match_rate"[^>]* value="0.05"', admin.get(system.path).text)


def test_a_rating_on_a_long_scale_is_typed(client, database, admin):
    spread = np.random.default_rng(0).integers(0, 21, TEST.ratings.values.size)
    table = long_table().with_columns((pl.col("rating") - 1) * 20 + pl.Series(spread))
    system = CaseSystem(client, database, fg.route(table).policy)
    examiner = log_in_as(admin, system, system.add("a")["ask"])
    assert "From 0 to 100, as in the test. The higher" in examiner.get("/work/1").text
    for mistyped in ("", "750", "7,5"):
        examiner.post("/work/1", 400, rating=mistyped)
    assert "<td>75</td>" in examiner.post("/work/1", rating="75").text


def test_a_manager_corrects_a_score_restores_a_case_and_deletes_its_images(client, database, admin):
    policy = fg.route(TEST.ratings, looks=0.5, machine=TEST.machine).policy
    system, scale = CaseSystem(client, database, policy), policy.machines[0].scale
    assert system.add("a", machine_score=scale.highest, images=two_images())["call"] == "same"
    case = f"{system.path}/cases/1"
    admin.post(f"{case}/details", **{"score-0": scale.lowest})
    assert system.case("a")["call"] == "different"
    admin.post(f"{case}/cancel", cancelled="yes")
    assert "This case was cancelled" in admin.get(f"{case}/record").text
    admin.post(f"{case}/cancel", cancelled="no")
    admin.post(f"{case}/delete-images")
    admin.get(f"{case}/images/1", 404)
    assert system.case("a")["call"] == "different"
    assert "No. 4, of" in admin.get(f"{case}/record").text
    assert "is kept" in admin.post(f"{system.path}/delete", 400).text

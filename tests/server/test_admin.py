"""The administrator's pages and their guards."""

import base64
import re
from datetime import timedelta
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import facegauge as fg
from facegauge import words
from facegauge.server.db import accounts
from facegauge.server.jobs.tasks import TASKS
from facegauge.server.routes import login
from facegauge.server.routes.app import ROUTERS
from facegauge.simulate.proficiency import PairTest, examiners
from tests.server import lab

pytestmark = pytest.mark.slow

ROUTES = [
    (
        method,
        re.sub(r"\{\w+_id\}", "1", route.path).format_map(
            {"command": "export", "number": 1, "reference": "t1", "step": "look"}
        ),
    )
    for router in ROUTERS
    for route in router.routes
    for method in route.methods
    if route.path not in ("/admin/login", "/admin/start") and ":path" not in route.path
] + [("GET", "/admin/results/1/files/trials.csv")]


def upload(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return [("folder", (f"build/{path.relative_to(folder)}", path.read_bytes())) for path in files]


def table_file(field, table):
    return field, (f"{field}.csv", table.write_csv().encode())


@pytest.mark.usefixtures("on_both")
def test_rating_reports_know_the_scale_and_say_what_they_pool(manager, database, client, pairs):
    test = lab.make_test(database, pairs, forms=lab.forms_of(12, 2))
    for occasion in "12":
        taker = lab.Person(client, lab.link_for(database, test, occasion=occasion))
        taker.begin()
        for number in range(1, 7):
            taker.look(number)
            taker.answer(number, number)
    manager.from_test(1, "accuracy")
    page = manager.file("report.html").decode()
    assert "above 4, the middle of the scale" in page
    assert "are pooled" in page


def test_from_a_folder_to_links_scores_and_reports(admin, manager, client, triads, location):
    tables = [table_file("forms", lab.forms_of(12, 2)), table_file("bank", lab.bank_of(12))]
    admin.post("/tests", files=upload(triads) + tables, name="Annual", practice="0", pass_mark="-4")
    staff = table_file("people", pl.DataFrame({"person": ["007", "7", "P3"], "group": list("aab")}))
    for occasion, level in (("before", 4), ("after", 9)):
        page = admin.post("/tests/1/people", files=[staff], occasion=occasion).text
        saved = pl.read_csv(base64.b64decode(re.search(r"base64,([^\"]+)", page)[1]))
        assert saved["link"].to_list() == lab.links_in(page)
        for n, link in enumerate(saved["link"]):
            lab.Person(client, link).finish(lambda item, top=level + n: item < top)

    scores = fg.score(lab.bank_of(12), fg.export(location)).people.filter(person="007")
    for page in (admin.get("/tests/1").text, admin.get("/people/1").text):
        assert all(f"{ability:.2f}".replace("-", "−") in page for ability in scores["ability"])
        assert "badge pass" in page
    assert ">P3<" in admin.get("/tests/1").text
    assert ">P3<" not in admin.get("/tests/1?find=007").text
    assert "Annual" in admin.get("").text
    manager.from_test(1, "export")
    assert pl.read_csv(manager.everything().read("results/responses.csv")).height == 36
    manager.from_test(1, "change")
    assert (manager.table("people")["change"] > 0).all()


def test_a_bank_can_be_added_once_people_have_answered(admin, manager, database, client, triads):
    lab.Person(client, lab.link_for(database, lab.make_test(database, triads))).finish(
        lambda i: i < 9
    )
    assert "75%" in admin.get("/tests/1").text
    admin.post("/tests/1/scoring", 400, files=[table_file("bank", lab.bank_of(6))])
    page = admin.post(
        "/tests/1/scoring", files=[table_file("bank", lab.bank_of(12))], pass_mark="6"
    )
    assert "badge fail" in page.text
    manager.from_test(1, "score")
    assert manager.table("people")["person", "verdict"].rows() == [("P001", "fail")]
    assert "Nothing was deleted" in admin.post("/tests/1/delete", 400).text


def test_ratings_are_scored_by_auc(admin, manager, database, client, pairs):
    test = lab.make_test(database, pairs)
    assert "no longer there" in manager.send("/run/accuracy", **{"stored-ratings": "t1"}).headline
    # One different pair of six is called the same, and so ties with every same pair.
    lab.Person(client, lab.link_for(database, test)).finish(lambda item: item != 0)
    assert f"{11 / 12:.2f}" in admin.get("/tests/1").text
    manager.from_test(1, "accuracy")
    assert manager.table("people")["auc"].item() == pytest.approx(11 / 12)
    refused = manager.send("/run/calibrate", **{"stored-responses": "t1"})
    assert "at least two people" in refused.headline


@pytest.mark.parametrize("kind", ["triads", "pairs"])
def test_the_progress_page_opens_whatever_people_did(admin, database, client, kind, request):
    bank = lab.bank_of(12) if kind == "triads" else None
    test = lab.make_test(database, request.getfixturevalue(kind), bank=bank)
    wrong, blank = (lab.Person(client, lab.link_for(database, test, name)) for name in "12")
    wrong.finish(lambda _: False)
    blank.begin()
    for number in range(1, 13):
        blank.look(number)
        blank.answer(number, outcome="image fault")
    assert '<td class="n">12</td>' in admin.get("/tests/1").text
    assert all("finished" in admin.get(f"/people/{number}").text for number in (1, 2))


def test_links_can_be_replaced_revoked_and_removed(admin, database, client, triads):
    lab.make_test(database, triads)
    made = admin.post("/tests/1/people", typed="P1\ta\r\n\r\nP2", occasion="1")
    begun, unused = (lab.Person(client, link) for link in lab.links_in(made.text))
    begun.begin()
    assert len(lab.links_in(admin.post("/tests/1/links", occasion="1").text)) == 1
    unused.post("welcome", 404)
    begun.post("welcome")
    assert "revoked" in admin.post("/people/1/sittings/1/revoke").text
    begun.post("welcome", 404)
    (link,) = lab.links_in(admin.post("/people/1/sittings/1/reissue").text)
    assert lab.Person(client, link).post("welcome").json()["person"] == "P1"
    assert "given no test" in admin.post("/people/2/sittings/2/withdraw").text


def test_names_stay_text(admin, manager, database, client, triads):
    name = '<img src=x onerror="go()">\'; DROP TABLE people; --'
    test = lab.make_test(database, triads, name, consent=name)
    pages = [admin.post("/tests/1/people", typed=name, group=name, occasion=name)]
    lab.Person(client, lab.links_in(pages[0].text)[0]).finish()
    manager.from_test(1, "export")
    pages += map(admin.get, ("", "/tests/1", "/people", "/people/1", "/log"))
    pages += map(admin.get, (manager.path, f"{manager.path}/files/report.html"))
    assert all("&lt;img src=x" in page.text and "<img src=x" not in page.text for page in pages)
    assert all("default-src 'none'" in page.headers["content-security-policy"] for page in pages)
    assert test.name == name


def test_every_route_needs_the_login(client, database, triads):
    link = lab.link_for(database, lab.make_test(database, triads))
    client.cookies.set(login.COOKIE, link.partition("#")[2])
    for method, path in ROUTES:
        reply = client.request(method, path, follow_redirects=False)
        assert (reply.status_code, reply.headers["location"]) == (303, "/admin/login"), path


def test_every_form_needs_its_token_and_its_own_site(admin, client, database, triads):
    lab.link_for(database, lab.make_test(database, triads))
    foreign = {"sec-fetch-site": "same-site"}
    for path in (path for method, path in ROUTES if method == "POST"):
        if not path.startswith("/admin/try/"):  # a trial run stores nothing
            assert client.post(path, data={"csrf": "é"}).status_code == 403, path
        assert client.post(path, data={"csrf": admin.csrf}, headers=foreign).status_code == 403
    reply = client.post("/admin/login", data={"password": lab.PASSWORD}, headers=foreign)
    assert reply.status_code == 403


@pytest.mark.usefixtures("on_both")
def test_guessing_is_stopped_for_a_while(client, database, monkeypatch):
    def attempt(password):
        return client.post("/admin/login", data={"password": password}, follow_redirects=False)

    assert attempt("").status_code == 403, "no password has been set, so none is right"
    accounts.set_password(database, lab.PASSWORD)
    assert [attempt("wrong").status_code for _ in range(6)] == [403] * 5 + [429]
    assert attempt(lab.PASSWORD).status_code == 429
    assert accounts.check_password(database, lab.PASSWORD, "another address")
    later = accounts.now() + accounts.ATTEMPTS_COUNT_FOR + timedelta(seconds=1)
    monkeypatch.setattr(accounts, "now", lambda: later)
    cookie = attempt(lab.PASSWORD).headers["set-cookie"].lower()
    assert "httponly" in cookie
    assert "samesite=strict" in cookie


def test_a_login_ends_on_logout_on_a_new_password_and_with_time(
    admin, client, database, monkeypatch
):
    first, new = client.cookies[login.COOKIE], "another long password"
    admin.post("/password", 400, password=lab.PASSWORD, new="short", again="short")
    page = admin.post("/password", password=lab.PASSWORD, new=new, again=new).text
    second = client.cookies[login.COOKIE]
    assert not accounts.logged_in(database, first)
    admin.post("/logout", csrf=re.search(r'name="csrf" value="(\w+)"', page)[1])
    assert not accounts.logged_in(database, second)
    third = accounts.log_in(database, accounts.find_account(database, 1))
    later = accounts.now() + timedelta(hours=9)
    assert accounts.logged_in(database, third)
    monkeypatch.setattr(accounts, "now", lambda: later)
    assert not accounts.logged_in(database, third)


def test_oversized_bodies_are_refused(client):
    for path in ("/api/answer", "/admin/login"):
        assert client.post(path, data={"password": "x" * 5000}).status_code == 413
    assert client.post("/api/answer", content=iter([b" " * 3000] * 2)).status_code == 413


def test_no_path_leads_out_of_the_upload_or_the_static_folder(admin, client, triads):
    outside = [str(triads / f"stimuli/secret-0-{n}.png") for n in (1, 2, 3)]
    for prefix in ("", "../" * 12):
        images = {f"image_{n}": prefix + path for n, path in enumerate(outside, 1)}
        table = pl.DataFrame([{"item": "I0", "answer": 1, **images}]).write_csv().encode()
        reply = admin.post("/tests", 400, [("folder", ("../items.csv", table))], name="x")
        assert "no such file in the folder" in reply.text
    assert client.get("/static/..%2Fsettings.py").status_code == 404


def test_a_refused_form_names_the_field_as_the_page_does(admin, triads):
    assert (
        "“Seconds on screen” cannot be 0"
        in admin.post("/tests", 400, upload(triads), exposure="0").text
    )
    assert "test needs items" in admin.post("/tests", 400, name="x").text
    admin.get("/tests/99", 404)
    admin.get(f"/people/{10**30}", 422)


@pytest.mark.parametrize("adaptive", [False, True])
def test_a_rating_test_is_scored_on_its_bank_by_its_criteria(
    admin, manager, database, client, tmp_path, adaptive
):
    rng = np.random.default_rng(0)
    pilot = PairTest.drawn(40, rng).table(examiners(80, rng), rng)
    number = pl.col("item").str.slice(1).cast(int) % 40
    bank = fg.calibrate(
        pilot.with_columns(item=pl.format("I{}", number), rating=pl.col("rating") - 3)
    ).bank
    folder = lab.write_items(tmp_path / "items", 40, "pairs")
    with pytest.raises(fg.InputError, match="would not give"):
        lab.make_test(database, folder, bank=bank, scale=7)
    own = {"adaptive": True, "max_items": 20} if adaptive else {"most_false_matches": 0}
    forms = (
        None
        if adaptive
        else pl.DataFrame({"form": ["A"] * 20 + ["B"] * 20, "item": [f"I{n}" for n in range(40)]})
    )
    test = lab.make_test(
        database,
        folder,
        forms=forms,
        bank=bank,
        scale=5,
        pass_auc=0.6,
        stages=2,
        list_errors=True,
        **own,
    )
    for occasion in "12":
        lab.Person(client, lab.link_for(database, test, "A", occasion)).finish()
        lab.Person(client, lab.link_for(database, test, "B", occasion)).finish(
            lambda item: item % 4 > 1
        )
    manager.from_test(1, "score")
    people = manager.table("people")
    assert people["verdict"][0] == "pass"
    assert "pass" not in people.filter(person="B")["verdict"]
    assert adaptive or people.filter(person="B")["n_false_matches"].to_list() == [5, 5]
    page = admin.get("/tests/1").text
    assert "an expected AUC of 0.6" in page
    assert all(words.number(ability) in page for ability in people["lasting_ability"])
    admin.post("/tests/1/issue", occasion="2", authorised_by="the manager")
    sheets = "".join(admin.get(f"/issued/{number}").text for number in (1, 2))
    assert sheets.count("False matches, for review") == 1


def test_a_trial_run_answers_the_takers_calls_and_stores_nothing(admin, client, database, triads):
    lab.make_test(database, triads, forms=lab.forms_of(12, 2), practice=1)
    calls = SimpleNamespace(post=lambda path, **sent: client.post(f"/admin/try/1{path}", **sent))
    assert lab.Person(calls, "#").finish() == [0, 2, 4, 6, 8, 10]
    one_item = lab.Person(calls, "#4")
    assert one_item.finish() == [3]
    one_item.post("look", 404, number=2, claim=one_item.claim)
    assert fg.export(database.location).sittings.is_empty()


def test_the_home_page_leads_with_what_needs_attention(admin, manager, client, database, triads):
    test = lab.make_test(database, triads, bank=lab.bank_of(12), pass_mark=-4)
    assert "Needs your attention" not in admin.get("").text
    lab.Person(client, lab.link_for(database, test)).finish()
    manager.send("/run/read", {"responses": pl.DataFrame({"who": ["a", "b"], "x": [1, 0]})})
    leading = admin.get("").text.partition("Every question")[0]
    assert "Test: 1 result to issue" in leading
    assert "waiting for your answer" in leading
    assert leading.count('class="link"') <= 5


def test_no_page_speaks_of_flags_or_commands(admin, manager, database, triads):
    lab.link_for(database, lab.make_test(database, triads))
    manager.run("demo")
    manager.follow("route")
    pages = [manager.page, manager.file("report.html").decode(), admin.get("/login").text]
    pages += [admin.get(f"/run/{command}").text for command in TASKS if command != "demo"]
    pages += [admin.get(path).text for path in ("", "/new", "/tests/1", "/queues", "/accounts")]
    for page in pages:
        text = re.sub(r"<style.*?</style>|<[^>]+>", " ", page, flags=re.DOTALL)
        assert not re.findall(r".{0,40}(?:\s--[a-z]|next\.csv|\bcommand\b).{0,40}", text)

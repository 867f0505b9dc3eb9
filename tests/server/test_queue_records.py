"""Queues in exports, backups, the log, and the mending and erasing of people."""

import io
import re
import zipfile

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from starlette.testclient import TestClient

import facegauge as fg
from facegauge.server.routes.app import create_app
from tests.server import lab
from tests.server.erasing import Erasure, everything, on_disk
from tests.server.test_backups import restored  # noqa: F401
from tests.server.test_queue_pages import two_images
from tests.server.test_queues import POLICIES, WORDS, long_table
from tests.server.unit import FRESH, PEOPLE, TEST, CaseSystem, log_in_as, usual_policy

pytestmark = pytest.mark.slow

SECOND_MACHINE = pl.DataFrame(
    {"item": TEST.machine.items, "score": TEST.ratings.values.mean(axis=0), "model": "second"}
)
EXPORTED = POLICIES | {
    "in words": lambda: fg.route(
        long_table().with_columns(pl.col("rating").replace_strict(range(1, 6), WORDS)), scale=WORDS
    ),
    "reversed": lambda: fg.route(
        long_table().with_columns(rating=6 - pl.col("rating")), reverse=True
    ),
    "two machines": lambda: fg.route(TEST.ratings, machine=[TEST.machine, SECOND_MACHINE]),
}


@pytest.fixture
def system(client, database):
    return CaseSystem(client, database)


def person_path(admin, name):
    return re.search(rf'/admin(/people/\d+)">{name}<', admin.get("/people").text)[1]


@pytest.mark.parametrize("kind", EXPORTED)
def test_decide_on_the_export_gives_the_queues_calls(client, database, admin, run, tmp_path, kind):
    policy = EXPORTED[kind]().policy
    system, expected = CaseSystem(client, database, policy, false_match_rate=0.05), {}

    def rating_of(person, case):
        rating = int(FRESH.ratings.values[PEOPLE.index(person), int(case[1:])])
        return {"in words": WORDS[rating - 1], "reversed": 6 - rating}.get(kind, rating)

    for at in range(40):
        score = FRESH.machine.scores[at].item()
        if kind == "two machines":
            score = {"machine": score, "second": FRESH.ratings.values[:, at].mean().item()}
        truth = bool(FRESH.ratings.same[at]) if at % 10 == 0 else None
        reply, looks = system.finish(
            system.add(f"={at}", machine_score=score, same=truth), rating_of
        )
        if looks and at % 7 == 0:
            slip = {
                "person": looks[0][0],
                "rating": rating_of(looks[0][0], "=99"),
                "reason": "slip",
            }
            reply, _ = system.finish(system.post("corrections", case=f"={at}", **slip), rating_of)
        expected[reply["case"]] = reply["call"], pytest.approx(reply["log10_lr"])
    admin.post(f"{system.path}/cases/40/cancel", cancelled="yes")
    expected.pop("=39", None)

    out = tmp_path / "out"
    run("export", database.location, "--out", out)
    assert (out / "policy.json").read_bytes() == policy.as_bytes()
    machine = out / "machine.csv" if policy.machines else None
    rates = {"base_rate": policy.base_rate or 0.5, "false_match_rate": 0.05}
    decided = fg.decide(out / "policy.json", out / "log.csv", machine, **rates).decisions
    assert {
        item: (call, lr) for item, call, lr in decided["item", "call", "log10_lr"].rows()
    } == expected
    assert {"same", "different"} <= {*decided["call"]}


def test_a_score_that_decide_would_not_use_closes_no_case(client, database):
    policy = fg.route(TEST.ratings, looks=0.5, machine=TEST.machine).policy
    system = CaseSystem(client, database, policy)
    far = system.add("far", machine_score=policy.machines[0].scale.ceiling - 0.01)
    closed, looks = system.finish(far, lambda *_: 2)
    assert looks
    exported = fg.export(database.location)
    decided = fg.decide(exported, exported, exported).decisions
    assert decided["log10_lr"].item() == pytest.approx(closed["log10_lr"])


def test_an_export_holds_every_look_truth_and_amendment(system, admin, database, on_both):
    first = system.add("a", item_group="adults")
    second = system.post("hand-backs", case="a", person=first["ask"], note="a relative")
    _, looks = system.finish(system.rate(second, None), lambda *_: 5)
    system.post("truths", case="a", same=True)
    _, planted = system.finish(system.add("planted", same=False), lambda *_: 1)
    waiting = system.rate(system.add("b"), 3)
    exported = fg.export(database.location)
    assert exported.cases["item", "status", "call", "ask", "same", "planted"].rows() == [
        ("a", "closed", "same", None, 1, 0),
        ("planted", "closed", "different", None, 0, 1),
        ("b", "open", None, waiting["ask"], None, 0),
    ]
    assert exported.ratings.drop("date", "policy").rows()[:-1] == [
        *((person, "a", 5, 1, "adults", 0) for person, _ in looks),
        *((person, "planted", 1, 0, None, 1) for person, _ in planted),
    ]
    assert exported.ratings["same"][-1] is None
    assert exported.ratings["date"][0] == exported.looks["ended_at"][2].date()
    assert exported.looks["person", "outcome", "note"].rows()[:2] == [
        (first["ask"], "handed back", "a relative"),
        (second["ask"], "could not answer", None),
    ]
    assert exported.amendments["item", "old", "new"].rows() == [("a", "not known", "same")]
    assert exported.examiners["n_answers"].sum() == exported.looks.height - 1
    assert exported.machine is None
    assert exported.summary["n_cases"] == 2
    download = zipfile.ZipFile(io.BytesIO(admin.get(f"{system.path}/export.zip").content))
    assert download.read("ratings.csv") == dict(exported.data_files())["ratings.csv"]
    assert "2 cases, of which 1 is open" in download.read("report.html").decode()


def test_each_policy_is_exported_with_its_own_cases(system, admin, database, tmp_path):
    old, _ = system.finish(system.add("old"), lambda *_: 4)
    newer = EXPORTED["in words"]().policy.as_bytes()
    admin.post(f"{system.path}/policy", files={"policy": ("policy.json", newer)})
    new, _ = system.finish(system.add("new"), lambda *_: WORDS[0])
    out = fg.export(database.location).save(tmp_path / "out")
    for number, path, case in ((1, "earlier/1/policy.json", old), (2, "policy.json", new)):
        decided = fg.decide(out / path, out / "ratings.csv", where=f"policy={number}").decisions
        assert decided["item", "log10_lr"].rows() == [
            (case["case"], pytest.approx(case["log10_lr"]))
        ]


def test_a_queue_is_the_default_only_where_nothing_else_can_be_meant(
    system, client, database, triads
):
    location = database.location
    assert "has had 0 cases" in fg.export(location).html()
    with pytest.raises(fg.InputError, match="holds no test"):
        fg.export(location, finished_only=True)
    CaseSystem(client, database, name="visas")
    with pytest.raises(fg.InputError, match=r"2 queues.*'renewals', 'visas'"):
        fg.export(location)
    lab.make_test(database, triads)
    assert fg.export(location).summary["test"] == "Test"
    assert fg.export(location, queue="visas").summary["queue"] == "visas"
    with pytest.raises(fg.InputError, match="no queue named 'visa'"):
        fg.export(location, queue="visa")
    with pytest.raises(fg.InputError, match="options of a test"):
        fg.export(location, queue="visas", test="Test")


@pytest.mark.usefixtures("on_both")
def test_a_restored_queue_goes_on_where_it_was(system, admin, database, restored):  # noqa: F811
    _, looks = system.finish(system.add("case 1", images=two_images(), machine_score=0.5))
    system.post("corrections", case="case 1", person=looks[0][0], rating=None, reason="blurred")
    system.finish(system.case("case 1"))
    waiting = system.rate(system.add("case 2"), 3)
    password = log_in_as(admin, system, waiting["ask"]).password
    pages = [f"{system.path}/cases/1/{end}" for end in ("record", "images/2")]
    shown, before = [admin.get(page).content for page in pages], fg.export(database.location)
    new = restored()
    for name, table in fg.export(new).tables().items():
        assert_frame_equal(table, before.tables()[name])

    def go_on():
        return [system.finish(reply) for reply in (system.case("case 2"), system.add("case 3"))]

    as_the_original = go_on()
    with TestClient(create_app(new)) as system.client:
        again = lab.Administrator(system.client)
        assert [again.get(page).content for page in pages] == shown
        assert (
            "case 2" in lab.Administrator(system.client, waiting["ask"], password).get("/work").text
        )
        assert go_on() == as_the_original


def test_the_log_has_each_change_to_a_queue(system, admin):
    asked = system.add("a")["ask"]
    examiner = PEOPLE.index(asked) + 1
    admin.post(f"{system.path}/cases/1/answer", examiner=examiner, rating="3")
    log_in_as(admin, system, asked).post("/work/1/correct", rating="2", reason="wrong button")
    admin.post(f"{system.path}/examiners/{examiner}", absent="yes")
    for action, fields in (
        ("refer", {}),
        ("outcome", {"outcome": "same"}),
        ("truth", {"same": "same"}),
        ("cancel", {"cancelled": "yes"}),
    ):
        admin.post(f"{system.path}/cases/1/{action}", **fields)
    admin.post(f"{system.path}/archive", archived="yes")
    log = pl.read_csv(admin.get("/log.csv").content).filter(test="renewals")
    assert log["action", "person"].rows() == [
        ("opened a queue", None),
        ("adopted a policy", None),
        ("answered for an examiner", asked),
        ("corrected a rating", asked),
        ("changed an examiner", asked),
        ("referred a case", None),
        ("recorded a referral's outcome", None),
        ("gave a case its truth", None),
        ("cancelled a case", None),
        ("closed a queue to new cases", None),
    ]


@pytest.mark.parametrize("change", ["rename", "merge"])
def test_a_queue_follows_a_persons_new_id(system, admin, database, triads, change, on_both):
    old = system.add("a")["ask"]
    examiner, theirs = log_in_as(admin, system, old), person_path(admin, old)
    if change == "rename":
        page = admin.post(f"{theirs}/correct", name="Newname").text
    else:
        lab.link_for(database, lab.make_test(database, triads), "Newname")
        page = admin.post(f"{theirs}/merge", into="Newname").text
    place = re.search(r'/admin(/queues/1/examiners/\d+)">renewals<', page)[1]
    assert "<h1>Newname" in admin.get(place).text
    assert system.case("a")["ask"] == "Newname"
    system.get("worklist", 404, person=old)
    examiner.post("/work/1", rating="5")
    exported = fg.export(database.location, queue="renewals")
    assert exported.ratings["person"].to_list() == ["Newname"]
    assert {*exported.policy.people} == {*PEOPLE, "Newname"} - {old}


def test_two_examiners_of_one_queue_are_not_merged(system, admin):
    refusal = admin.post(f"{person_path(admin, PEOPLE[0])}/merge", 400, into=PEOPLE[1])
    assert "are examiners in the queue" in refusal.text


def test_erased_examiners_leave_whole_records_and_no_name(client, manager, database, on_both):
    leaving = ["Zebedee", "Quilliam"]
    names = dict(zip(PEOPLE, [*leaving, *PEOPLE[2:]], strict=True))
    system, admin = CaseSystem(client, database, usual_policy().renamed(names)), manager.admin
    for person in PEOPLE[2:]:
        system.post("examiners", person=person, absent=True)
    shared = system.rate(system.rate(system.add("shared"), 3), 4)
    examiner = log_in_as(admin, system, "Zebedee")
    examiner.post("/work/1/correct", rating="2", reason="Zebedee's own slip")
    admin.post(f"{system.path}/cases/1/refer")
    waiting = [system.add(f"waiting {at}") for at in range(4)]
    assert {case["ask"] for case in waiting} == {*leaving}
    for person in PEOPLE[2:]:
        system.post("examiners", person=person, absent=False)
    shared, before = system.case("shared"), fg.export(database.location)
    record = admin.get(f"{system.path}/cases/1/record").text
    assert "Zebedee" in everything(database)

    first = Erasure(manager, "Zebedee")
    assert "Nothing of them is left" in first.confirm({"own slip": "Take"}).headline
    assert "Nothing of them is left" in Erasure(manager, "Quilliam").confirm().headline
    stored = everything(database).encode() + (on_disk(database.file) if database.file else b"")
    assert not re.search(b"zebedee|quilliam", stored, re.IGNORECASE)
    assert examiner.client.get("/admin/work").url.path == "/admin/login"
    assert system.case("shared") == shared
    assert all(system.case(case["case"])["ask"] in PEOPLE[2:] for case in waiting)
    now = admin.get(f"{system.path}/cases/1/record").text
    # Whether a cell may wrap on paper depends on the length of the name in it.
    now, record = (page.replace(' class="wrap"', "") for page in (now, record))
    assert re.sub(r"\[erased( \d)?\]", "X", now) == re.sub("Zebedee|Quilliam", "X", record)
    after = fg.export(database.location)
    assert {*after.ratings["person"]} == {"[erased 1]", "[erased 2]"}
    assert_frame_equal(after.ratings.drop("person"), before.ratings.drop("person"))
    ratio = fg.decide(after.policy, after.ratings).decisions["log10_lr"].item()
    assert ratio == pytest.approx(shared["log10_lr"])

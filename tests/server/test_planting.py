"""Planted cases: how they are drawn, what examiners can see of them, and who may meet them."""

import base64
import io
import re
from datetime import timedelta
from random import Random

import numpy as np
import polars as pl
import pytest
from PIL import Image
from sqlalchemy import select, update

import facegauge as fg
from facegauge.server.db.queue_schema import cases
from facegauge.server.db.schema import now
from facegauge.server.queues import planting
from tests.server import lab
from tests.server.test_queue_pages import cases_in, two_images
from tests.server.unit import PEOPLE, TEST, CaseSystem, log_in_as

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _seeded(monkeypatch):
    monkeypatch.setattr(planting, "_CHANCE", Random(0))


@pytest.fixture
def system(client, database):
    return CaseSystem(client, database)


@pytest.fixture
def pool(database, pairs):
    return lab.make_test(database, pairs, "Pool")


def plant(admin, system, status=200, **form):
    form = {"test": "Pool", "share": "50", **form}
    return admin.post(f"{system.path}/monitoring/planting", status, **form).text


def drawn(database):
    with database.reading() as connection:
        return connection.execute(select(cases).where(cases.c.is_planted).order_by("id")).all()


def name_of(system, case):
    return system.case(case.name)["ask"]


def test_the_chosen_share_is_drawn_and_none_counts_as_real(system, admin, database, tmp_path):
    lab.make_test(database, lab.write_items(tmp_path / "pool", 80, "pairs"), "Pool")
    plant(admin, system, share="20")
    for number in range(240):
        system.add(f"case {number}", images=two_images())
        system.add(f"without images {number}")
    exported = fg.export(database.location, queue="renewals")
    planted = exported.cases.filter(planted=1)
    assert planted.height / (240 + planted.height) == pytest.approx(0.2, abs=0.05)
    assert planted["same"].mean() == pytest.approx(0.5, abs=0.2)
    assert exported.summary["n_cases"] == exported.summary["n_open"] == 480


def test_an_examiner_is_shown_nothing_that_marks_a_planted_case(system, admin, database, pool):
    plant(admin, system)
    real = system.add("AB-1234", images=two_images())
    (planted,) = drawn(database)
    seen = []
    for number, person in ((1, real["ask"]), (planted.id, name_of(system, planted))):
        examiner = log_in_as(admin, system, person)
        image = examiner.get(f"/work/{number}/images/1")
        pages = [examiner.get(path).text for path in ("/work", f"/work/{number}")]
        pages.append(examiner.post(f"/work/{number}", rating="1").text)
        pages.append(examiner.post(f"/work/{number}", 409, rating="2").text)
        pages.append(examiner.get(f"/work/{number}").text)
        text = "".join(pages).replace(examiner.csrf, "").replace(person, "")
        assert "AB-1234" not in text
        assert "planted" not in text
        assert f"No. {number}" in text
        picture = Image.open(io.BytesIO(image.content))
        headers = {name: value for name, value in image.headers.items() if "length" not in name}
        seen.append((re.sub(r"\d", "", text), picture.quantization, picture.info, headers))
    assert seen[0] == seen[1]
    assert admin.get(f"{system.path}?find=no.+1").url.path.endswith("/cases/1")


def test_a_case_system_is_not_sent_a_case_that_it_does_not_have(system, admin, database, pool):
    plant(admin, system)
    system.add("a", images=two_images())
    assert drawn(database)
    assert [row["case"] for who in PEOPLE for row in system.get("worklist", person=who)] == ["a"]


def test_nobody_meets_an_item_twice_in_casework_or_in_a_test(
    system, admin, client, database, pool, on_both
):
    lab.Person(client, lab.link_for(database, pool, PEOPLE[0])).begin()
    lab.link_for(database, pool, PEOPLE[1])
    plant(admin, system)
    rng, met = np.random.default_rng(0), []
    for number in range(4 * len(pool.items)):
        system.add(f"case {number}", images=two_images())
        for case in drawn(database):
            if case.asked_id:
                _, looks = system.finish(system.case(case.name), lambda *_: int(rng.integers(1, 6)))
                met += [(person, case.item_id) for person, _ in looks]
    assert len(met) == len(set(met)) > 2 * len(pool.items)
    assert {person for person, _ in met}.isdisjoint(PEOPLE[:2])
    assert "No more cases are drawn" in admin.get(f"{system.path}/monitoring").text

    person = min(PEOPLE[2:], key=[person for person, _ in met].count)
    link = lab.link_for(database, pool, person)
    n_unmet = len(pool.items) - [person for person, _ in met].count(person)
    assert 0 < n_unmet < len(pool.items)
    assert len(lab.Person(client, link).finish()) == n_unmet


def test_a_pair_that_the_api_plants_again_goes_to_other_people(system):
    asked = [system.add(f"a{n}", same=False, item="pair 7")["ask"] for n in range(len(PEOPLE) + 1)]
    assert sorted(asked[:-1]) == sorted(PEOPLE)
    assert "has met this pair" in system.case(f"a{len(PEOPLE)}")["note"]
    assert "needs 'same'" in system.post("cases", 422, case="b", item="pair 7")["error"]


def test_the_api_knows_a_tests_item_by_its_images(system, database, pairs, pool):
    for person in PEOPLE[1:]:
        lab.link_for(database, pool, person)
    names = pl.read_csv(pairs / "items.csv").select("image_2", "image_1").row(0)
    images = [base64.b64encode((pairs / name).read_bytes()).decode() for name in names]
    asked = [system.add(name, same=True, images=images)["ask"] for name in "ab"]
    assert asked == [PEOPLE[0], None]


def test_examiners_are_told_only_if_chosen_and_only_on_a_later_day(system, admin, database):
    reply = system.add("a", same=False)
    examiner = log_in_as(admin, system, reply["ask"])
    system.finish(reply, lambda *_: 5)
    plant(admin, system, test="", tells="on")
    assert "planted" not in examiner.get("/work").text
    with database.writing() as connection:
        connection.execute(update(cases).values(closed_at=now() - timedelta(days=1)))
    assert "<td>5</td><td>Two people</td>" in examiner.get("/work").text
    examiner.post("/work/1/correct", 400, rating="1", reason="a slip")
    plant(admin, system, test="")
    assert "planted" not in examiner.get("/work").text


def test_a_test_that_cannot_be_planted_is_refused(system, admin, database, triads, pool):
    lab.make_test(database, triads, "Triads")
    assert "are not pairs" in plant(admin, system, 400, test="Triads")
    assert "at most 50%" in plant(admin, system, 400, share="60")
    for person in PEOPLE[:5]:
        lab.link_for(database, pool, person)
    assert "have met every item" in plant(admin, system, 400)


def test_a_policy_with_a_machine_needs_each_items_score(client, admin, database, pool):
    policy = fg.route(TEST.ratings, machine=TEST.machine).policy
    system = CaseSystem(client, database, policy)
    assert "none is given for" in plant(admin, system, 400)
    scores = "".join(f"{item.name},0.25\n" for item in pool.items)
    other = "item,score,model\n" + scores.replace("\n", ",another\n")
    assert "are from" in plant(admin, system, 400, files={"scores": ("scores.csv", other)})
    plant(admin, system, files={"scores": ("scores.csv", f"item,score\n{scores}")})
    plant(admin, system, tells="on")
    system.add("a", images=two_images())
    assert drawn(database)[0].machine_score == 0.25


def test_deleting_the_test_cancels_its_open_cases_and_takes_their_images(
    system, admin, database, pool, on_both
):
    plant(admin, system)
    system.add("a", images=two_images())
    admin.post(f"/tests/{pool.id}/delete", confirm="Pool", reason="consent was withdrawn")
    system.add("b", images=two_images())
    assert cases_in(database)["call"].to_list() == [None, "cancelled", None]
    admin.get(f"{system.path}/cases/2/images/1", 404)

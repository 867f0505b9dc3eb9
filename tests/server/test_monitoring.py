"""A queue monitors itself, and a manager answers its alerts."""

import io
import re
import zipfile
from datetime import timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sqlalchemy import update

import facegauge as fg
from facegauge.server.db.log import COMMAND_LINE
from facegauge.server.db.queue_schema import alerts, queues
from facegauge.server.db.schema import now
from facegauge.server.queues.monitoring import monitor_if_due
from facegauge.server.queues.opening import adopt_policy
from facegauge.server.queues.store import changing
from tests.server.erasing import Erasure, everything
from tests.server.unit import FRESH, PEOPLE, TEST, CaseSystem, true_rating

pytestmark = pytest.mark.slow

FAULTY = PEOPLE[3]


def work(system, numbers, faulty=FAULTY):
    """One case in ten is planted, and one person gives the same answer to everything."""

    def rating_of(person, case):
        return 4 if person == faulty else true_rating(person, case)

    for number in numbers:
        same = None if number % 10 else bool(FRESH.ratings.same[number])
        system.finish(system.add(f"case {number}", same=same), rating_of)


def monitor_again(database):
    with database.writing() as connection:
        connection.execute(update(queues).values(monitored_at=now() - timedelta(hours=1)))
    return monitor_if_due(database)


def alerts_in(database):
    return fg.export(database.location, queue="renewals").alerts


@pytest.fixture
def system(client, database):
    system = CaseSystem(client, database)
    work(system, range(160))
    assert monitor_if_due(database)
    return system


def test_an_alert_is_raised_once_and_takes_a_response(system, admin, database, on_both):
    assert alerts_in(database).select("who", "kind").rows() == [(FAULTY, "constant answers")]
    assert "renewals: 1 alert to look into" in admin.get("").text
    assert f"{FAULTY}: constant answers" in admin.get(f"{system.path}/monitoring").text
    assert not monitor_again(database)

    respond = f"{system.path}/monitoring/alerts/1"
    admin.post(respond, 400, reason=" ")
    for _ in range(2):
        assert "A stuck &lt;key&gt;" in admin.post(respond, reason="A stuck <key>").text
    admin.post(respond, 409, reason="Something else")
    assert "alert to look into" not in admin.get("").text
    assert admin.get("/log").text.count("responded to an alert") == 1

    work(system, range(160, 200))
    assert monitor_again(database)
    work(system, [200])
    assert not monitor_if_due(database)
    assert alerts_in(database)["response"].to_list() == ["A stuck <key>"]


def test_a_sound_queue_and_an_empty_one_raise_nothing(client, admin, database):
    system = CaseSystem(client, database)
    assert monitor_if_due(database)
    assert "could not be made" not in admin.get(f"{system.path}/monitoring").text
    work(system, range(160), faulty=None)
    assert monitor_again(database)
    assert "No alert is waiting" in admin.get(f"{system.path}/monitoring").text


def test_the_queue_its_report_and_monitor_on_its_export_agree(system, admin, database, tmp_path):
    page = admin.get(f"{system.path}/monitoring").text
    report, download = re.findall(r'href="/admin(\S*/report\S*)"', page.replace("&amp;", "&"))
    shown = admin.get(report).text
    assert f"{FAULTY} (constant answers)" in shown
    assert "the queue “renewals”" in shown
    assert f">{now():%B %Y}<" in shown
    admin.get(report.replace("policy=1", "policy=2"), 404)
    files = zipfile.ZipFile(io.BytesIO(admin.get(download).content))

    fg.export(database.location, queue="renewals").save(tmp_path)
    again = fg.monitor(tmp_path / "policy.json", tmp_path / "log.csv")
    stored = alerts_in(database).select("who", "date", "kind")
    assert again.alerts.drop("detail").equals(stored)
    for name, content in again.files(report=False):
        if name in ("alerts.csv", "people.csv", "errors.csv"):
            assert_frame_equal(pl.read_csv(files.read(name)), pl.read_csv(content))
    assert pl.read_csv(files.read("errors.csv"))["n_cases"].sum() == 16


def test_an_erased_examiner_leaves_no_alert(system, admin, manager, database):
    admin.post(f"{system.path}/monitoring/alerts/1", reason=f"Spoke to {FAULTY}")
    assert "Nothing of them is left" in Erasure(manager, FAULTY).confirm().headline
    assert monitor_again(database)
    assert alerts_in(database).is_empty()
    assert FAULTY not in str(everything(database))


def test_cases_that_the_machine_closed_alone_count_in_the_queue_and_in_its_log(
    client, admin, database, tmp_path
):
    policy = fg.route(TEST.ratings, looks=0.5, machine=TEST.machine).policy
    system = CaseSystem(client, database, policy)
    for number in range(120):
        about = {"same": bool(FRESH.ratings.same[number])} if number % 2 else {}
        score = FRESH.machine.scores[number].item()
        system.finish(system.add(f"case {number}", machine_score=score, **about))
    assert monitor_if_due(database)
    assert "No alert is waiting" in admin.get(f"{system.path}/monitoring").text

    download = f"{system.path}/monitoring/report.zip?policy=1&month={now():%Y-%m}"
    files = zipfile.ZipFile(io.BytesIO(admin.get(download).content))
    fg.export(database.location, queue="renewals").save(tmp_path)
    again = fg.monitor(*(tmp_path / name for name in ("policy.json", "log.csv", "machine.csv")))
    assert again.errors["n_cases"].sum() == 60
    assert again.summary["unknown_people"] == []
    decided = fg.decide(*(tmp_path / name for name in ("policy.json", "log.csv", "machine.csv")))
    calls = pl.read_csv(tmp_path / "cases.csv")["item", "call"]
    assert sorted(decided.decisions["item", "call"].rows()) == sorted(calls.rows())
    for name, content in again.files(report=False):
        if name in ("people.csv", "weeks.csv", "errors.csv"):
            assert_frame_equal(pl.read_csv(files.read(name)), pl.read_csv(content))


def test_the_work_just_before_a_new_policy_is_monitored_too(client, database):
    system = CaseSystem(client, database)
    work(system, range(160))
    with database.writing() as connection, changing(connection, system.id) as queue:
        adopt_policy(queue, fg.route(TEST.ratings, looks=3).policy, {}, COMMAND_LINE)
    assert monitor_if_due(database)
    assert alerts_in(database)["who"].to_list() == [FAULTY]


@pytest.mark.parametrize("response", [None, "Spoke to them"])
def test_an_alert_that_changes_its_kind_during_the_day_is_raised_anew(system, database, response):
    with database.writing() as connection:
        connection.execute(update(alerts).values(kind="changed leaning", response=response))
    work(system, [160])
    assert monitor_again(database)
    kept = ["changed leaning"] if response else []
    assert alerts_in(database)["kind"].to_list() == [*kept, "constant answers"]

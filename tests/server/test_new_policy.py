"""From a queue's planted cases to a new policy, and back to the queue."""

import json
import re

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import facegauge as fg
from facegauge.server.db import jobs
from tests.casework.frames import long_table, machine_table
from tests.server.erasing import Erasure, everything
from tests.server.unit import FRESH, PEOPLE, TEST, CaseSystem

pytestmark = pytest.mark.slow


def planted_queue(client, database, policy):
    """Fifty pairs are planted, and ten of them a second time."""
    system = CaseSystem(client, database, policy)
    for at, number in enumerate([*range(50), *range(10)]):
        known = {"same": bool(FRESH.ratings.same[number]), "item": f"pair {number}"}
        score = FRESH.machine.scores[number].item()
        system.finish(system.add(f"case {at} {number}", machine_score=score, **known))
    return system


def run_draft(manager, system, uploads):
    """Press the button, add the test, and send the form as it was filled in."""
    assert "Make one from the test" in manager.admin.get(f"{system.path}/monitoring").text
    manager.send(f"{system.path}/monitoring/policy")
    assert "Choose the test" in manager.page
    selects = re.findall(r'<select[^>]*name="(stored-\w+)"(.*?)</select>', manager.page, re.DOTALL)
    chosen = {name: re.findall(r'value="(s\d+)" selected', options) for name, options in selects}
    chosen |= dict(re.findall(r'name="(stored-\w+)" value="(s\d+)" checked', manager.page))
    if manager.send(manager.path, uploads, **manager.job.options, **chosen).state == jobs.ASKING:
        manager.confirm()
    assert manager.job.state == jobs.DONE, manager.job.headline


@pytest.mark.parametrize("has_machine", [False, True])
def test_a_queue_makes_a_policy_and_adopts_it(client, admin, manager, database, has_machine):
    uploads = {"ratings": long_table(TEST.ratings)}
    options = {"looks": 1.5, "base_rate": 0.6, "forbid": [PEOPLE[:2]]}
    if has_machine:
        uploads["machine"] = machine_table(TEST.machine)
        options |= {"looks": 0.5, "machine": uploads["machine"]}
    present = fg.route(TEST.ratings, **options).policy
    system = planted_queue(client, database, present)
    run_draft(manager, system, uploads)
    assert re.match(
        r"(Adopt the new|Keep the present) policy\. On 60 planted", manager.job.headline
    )
    assert json.loads(manager.file("summary.json"))["n_known_pairs"] == 50
    assert "also differs" not in manager.page
    assert manager.table("comparison")["measure"][0] == "cllr"

    saved = fg.export(database.location, queue="renewals")
    options["machine"] = [uploads["machine"], saved.machine] if has_machine else []
    again = fg.route(TEST.ratings, known=saved.log, present=saved.policy, **options)
    assert_frame_equal(again.comparison, manager.table("comparison"), abs_tol=1e-4)

    policy = manager.filled_in("/queues")["stored-policy"]
    assert f"{system.path}?policy={policy[0]}" in admin.get(f"/queues?policy={policy[0]}").text
    admin.post(f"{system.path}/policy", **{"stored-policy": policy})
    export = fg.export(database.location, queue="renewals")
    assert export.policy.known_until == export.ratings["date"].max()
    score = FRESH.machine.scores[77].item()
    assert system.finish(system.add("case 77", machine_score=score))[0]["call"]
    assert fg.export(database.location, queue="renewals").cases.filter(pl.col("policy") == 2).height


def test_erasure_reaches_the_attached_cases_and_policy(client, manager, database):
    system = planted_queue(client, database, None)
    run_draft(manager, system, {"ratings": long_table(TEST.ratings)})
    assert "Nothing of them is left" in Erasure(manager, PEOPLE[2]).confirm().headline
    assert PEOPLE[2] not in str(everything(database))
    rest = long_table(TEST.ratings).filter(pl.col("person") != PEOPLE[2])
    run_draft(manager, system, {"ratings": rest})


def test_a_queue_without_planted_cases_has_nothing_to_learn_from(client, admin, database):
    system = CaseSystem(client, database)
    assert "Make one from the test" not in admin.get(f"{system.path}/monitoring").text
    assert "no planted case" in admin.post(f"{system.path}/monitoring/policy", 400).text

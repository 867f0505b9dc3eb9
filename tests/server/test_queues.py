"""A queue's rules, through its API. The unit is simulated."""

from collections import Counter
from dataclasses import replace
from itertools import combinations

import polars as pl
import pytest

import facegauge as fg
from tests.server.unit import FRESH, PEOPLE, TEST, CaseSystem, usual_policy

pytestmark = pytest.mark.slow

WORDS = ["Exclusion", "Support for exclusion", "Inconclusive", "Support", "Identification"]
ROSTER = pl.DataFrame({"person": PEOPLE, "site": ["north"] * 3 + ["south"] * 5})


@pytest.fixture
def system(client, database):
    return CaseSystem(client, database)


def long_table():
    ratings = TEST.ratings
    return pl.DataFrame(
        [
            (person, item, int(ratings.values[row, column]), bool(ratings.same[column]))
            for row, person in enumerate(ratings.people)
            for column, item in enumerate(ratings.items)
        ],
        ["person", "item", "rating", "same"],
        orient="row",
    )


POLICIES = {
    "route": lambda: fg.route(TEST.ratings, looks=2.5, two_to_identify=True),
    "route with a machine": lambda: fg.route(TEST.ratings, looks=1, machine=TEST.machine),
    "route at a base rate": lambda: fg.route(TEST.ratings, base_rate=0.9),
    "pair": lambda: fg.pair(TEST.ratings, repeats=1),
    "fuse": lambda: fg.fuse(TEST.ratings, TEST.machine, repeats=1),
}


@pytest.mark.parametrize("kind", POLICIES)
@pytest.mark.parametrize("rates", [{}, {"false_match_rate": 0.05}])
def test_a_queue_and_decide_make_the_same_calls(client, database, kind, rates):
    policy = POLICIES[kind]().policy
    system, closed, looks = CaseSystem(client, database, policy, **rates), [], []
    names, scores = [f"case {at}" for at in range(60)], FRESH.machine.scores[:60]
    for name, score in zip(names, scores.tolist(), strict=True):
        reply, given = system.finish(system.add(name, machine_score=score))
        closed.append((name, reply["call"], pytest.approx(reply["log10_lr"])))
        looks += [(person, name, rating) for person, rating in given]
    decided = fg.decide(
        policy,
        pl.DataFrame(looks, ["person", "item", "rating"], orient="row"),
        pl.DataFrame({"item": names, "score": scores}) if policy.machines else None,
        base_rate=policy.base_rate or 0.5,
        **rates,
    ).decisions
    rated = {item for _, item, _ in looks}
    assert sorted(decided["item", "call", "log10_lr"].rows()) == sorted(
        case for case in closed if case[0] in rated
    )
    assert {"same", "different"} <= {call for _, call, _ in closed}
    if policy.teams:
        assert {*decided["team"]} <= {*policy.team_names}
        assert len({*decided["team"]}) > 2


def test_a_queue_and_decide_stop_at_the_same_evidence(system):
    """These all arrive before any has closed, so they have the policy's own threshold."""
    for reply in [system.add(f"case {at}") for at in range(30)]:
        _, looks = system.finish(reply)
        table = pl.DataFrame(looks, ["person", "rating"], orient="row").with_columns(item=1)
        asks = (
            fg.decide(usual_policy(), table[:n], cases=["1"]).next.height
            for n in range(1, len(looks) + 1)
        )
        assert list(asks) == [1] * (len(looks) - 1) + [0]


def test_other_cases_change_the_rule_only_for_later_ones(client, database):
    quiet, busy = (CaseSystem(client, database, name=name) for name in ("quiet", "busy"))
    waiting = [system.add("case 3") for system in (quiet, busy)]
    for at in range(150):
        busy.finish(busy.add(f"plain {at}"), lambda *_: 5)
    looks = [
        len(system.finish(reply, lambda *_: 5)[1])
        for system, reply in zip((quiet, busy), waiting, strict=True)
    ]
    assert looks[0] == looks[1]
    later = [len(busy.finish(busy.add(f"later {at}"), lambda *_: 5)[1]) for at in range(20)]
    assert sum(later) / 20 == pytest.approx(2, abs=0.25)


def test_looks_keep_the_budget_and_loads_follow_hours(client, database):
    hours = [40, 40, 40, 40, 20, 20, 10, 0]
    roster = pl.DataFrame({"person": PEOPLE, "Hours": hours})
    system = CaseSystem(client, database, fg.route(TEST.ratings, roster=roster).policy)
    done = Counter()
    for day in range(30):
        for reply in [system.add(f"case {20 * day + at}") for at in range(20)]:
            done.update(person for person, _ in system.finish(reply)[1])
    assert done.total() / 600 == pytest.approx(2, rel=0.05)
    shares = [done.total() * each / sum(hours) for each in hours]
    assert [done[person] for person in PEOPLE] == pytest.approx(shares, rel=0.1)


def test_sites_and_forbidden_pairs_hold(client, database):
    apart = list(combinations(PEOPLE[3:6], 2))
    policy = fg.route(TEST.ratings, looks=2.5, roster=ROSTER, forbid=apart).policy
    system, site_of = CaseSystem(client, database, policy), dict(ROSTER.rows())
    for at in range(60):
        stated = "North" if at % 4 == 0 else None
        reply, looks = system.finish(system.add(f"case {at}", site=stated))
        people = {person for person, _ in looks}
        assert reply["status"] == "closed"
        assert {site_of[person] for person in people} in ({"north"}, {stated or "south"})
        assert not any({*pair} <= people for pair in apart)
    assert "'north', 'south'" in system.post("cases", 400, case="x", site="east")["error"]


def test_a_case_that_nobody_can_take_says_so_and_goes_on_by_itself(client, database, admin):
    system = CaseSystem(client, database, fg.route(TEST.ratings, roster=ROSTER).policy)
    first = system.add("a", site="north")
    system.post("examiners", person=first["ask"], absent=True)
    assert system.case("a")["ask"] in {*PEOPLE[:3]} - {first["ask"]}
    assert (
        "not waiting"
        in system.post("ratings", 409, case="a", person=first["ask"], rating=5)["error"]
    )
    for person in PEOPLE[:3]:
        system.post("examiners", person=person, absent=True)
    stuck = system.case("a")
    assert (stuck["status"], stuck["ask"], stuck["note"]) == (
        "open",
        None,
        "Nobody is at work at north.",
    )
    assert "Nobody can take 1 case" in admin.get(system.path).text
    assert "1 case that nobody can take" in admin.get("").text
    system.post("examiners", person=PEOPLE[0], absent=False)
    unclear = system.rate(system.case("a"), 3)
    assert (unclear["status"], unclear["ask"]) == ("open", None)
    assert "absent" in unclear["note"]
    system.post("examiners", person=PEOPLE[1], absent=False)
    assert system.get("worklist", person=PEOPLE[1]) == [
        {"case": "a", "status": "open", "ask": PEOPLE[1]}
    ]


def test_no_answer_spends_no_look_and_three_refer_the_case(client, database):
    system = CaseSystem(client, database, fg.pair(TEST.ratings, repeats=1).policy)
    first = system.add("case 1")
    second = system.post("hand-backs", case="case 1", person=first["ask"])
    closed, looks = system.finish(system.rate(second, None))
    assert len(looks) == 2
    assert not {first["ask"], second["ask"]} & {person for person, _ in looks}
    closed, looks = system.finish(system.add("blurred"), lambda *_: None)
    assert (len(looks), closed["call"], closed["note"]) == (3, "refer", "3 people could not answer")


def test_repeats_change_nothing_and_conflicts_are_refused(system, on_both):
    first = system.add(7, item_group=" ")
    assert first["case"] == "7"
    assert system.add("7") == first
    assert "other details" in system.post("cases", 409, case="7", same=True)["error"]
    rating = {"case": "7", "person": first["ask"], "rating": 3}
    second = system.post("ratings", **rating)
    assert system.post("ratings", **rating) == system.add("7") == second != first
    assert "already" in system.post("ratings", 409, **rating | {"rating": 4})["error"]
    bystander = next(each for each in PEOPLE if each not in (first["ask"], second["ask"]))
    system.post("ratings", 409, **rating | {"person": bystander})
    system.post("ratings", 404, **rating | {"person": "nobody"})
    system.post("ratings", 404, **rating | {"case": "8"})
    for off_scale in (0, 6, 2.5, "same", "nan", ""):
        refusal = system.post("ratings", 400, case="7", person=second["ask"], rating=off_scale)
        assert "Give 1, 2, 3, 4, 5" in refusal["error"]
    for malformed in ({}, {"rating": True}, {"rating": [3]}, {"rating": 3, "score": 1}):
        assert (
            "field"
            in system.post("ratings", 422, case="7", person=second["ask"], **malformed)["error"]
        )
    system.get("cases", 400, case="a\0b")
    assert system.case("7") == second


@pytest.mark.parametrize("reverse", [False, True])
def test_conclusions_are_in_the_labs_words_and_direction(client, database, reverse):
    table = long_table()
    if reverse:
        made = fg.route(table.with_columns(rating=6 - pl.col("rating")), reverse=True)
    else:
        in_words = pl.col("rating").replace_strict(range(1, 6), WORDS)
        made = fg.route(table.with_columns(in_words), scale=WORDS)
    system = CaseSystem(client, database, made.policy)
    sure_of_same = 1 if reverse else " identification"
    assert system.finish(system.add("a"), lambda *_: sure_of_same)[0]["call"] == "same"
    if not reverse:
        refusal = system.post("ratings", 400, case="b", person=system.add("b")["ask"], rating=1)
        assert ", ".join(WORDS) in refusal["error"]


def test_a_code_for_no_face_is_not_a_score(client, database):
    distances = replace(TEST.machine, scores=100 * (1.2 - TEST.machine.scores))
    table = pl.DataFrame({"item": distances.items, "score": distances.scores})
    policy = fg.route(TEST.ratings, looks=0.5, machine=table, machine_reverse=True).policy
    system = CaseSystem(client, database, policy)
    for score in (-1, 9999):
        assert "no face" in system.post("cases", 400, case="a", machine_score=score)["error"]
    assert system.add("a")["ask"]
    assert system.add("b", machine_score=distances.scores.min())["call"] == "same"


def test_a_correction_supersedes_the_record_and_may_reopen_the_case(system, admin, on_both):
    closed, looks = system.finish(system.add("a"), lambda *_: 5)
    assert closed["call"] == "same"
    system.post("corrections", 400, case="a", person=looks[0][0], rating=1, reason=" ")
    assert system.case("a") == closed
    for person, _ in looks:
        for _ in range(2):
            reply = system.post("corrections", case="a", person=person, rating=3, reason="<b>slip")
    assert (reply["status"], reply["call"]) == ("open", None)
    assert system.finish(reply, lambda *_: 1)[0]["call"] == "different"
    record = admin.get(admin.get(f"{system.path}?find=a").url.path[6:] + "/record").text
    assert record.count("Corrected a rating") == len(looks)
    assert all(text in record for text in ("No. 2, of", "Same, ratio", "5 → 3", "&lt;b&gt;slip"))
    assert "corrected a rating" in admin.get("/log").text


def test_referrals_come_worst_first_and_leave_with_an_outcome(client, database, admin):
    system = CaseSystem(client, database, fg.pair(TEST.ratings, repeats=1).policy)
    system.finish(system.add("unsure"), lambda *_: 3)
    system.rate(system.rate(system.add("opposed"), 5), 1)
    system.finish(system.add("planted", same=True), lambda *_: 3)
    page = admin.get(system.path).text
    assert page.index(">opposed<") < page.index(">unsure<")
    assert "Referrals (2)" in page
    decided = system.post("outcomes", case="opposed", outcome="different", reason="panel")
    assert (decided["call"], decided["outcome"]) == ("refer", "different")
    assert system.post("truths", case="opposed", same=False) == decided
    assert "Referrals (1)" in admin.get(system.path).text


def test_a_new_policy_is_for_new_cases_only(system, admin, on_both):
    old = system.add("old")
    smaller = long_table().filter(pl.col("person") != old["ask"])
    in_words = pl.col("rating").replace_strict(range(1, 6), WORDS)
    policy = fg.pair(smaller.with_columns(in_words), scale=WORDS, repeats=1).policy
    admin.post(f"{system.path}/policy", files={"policy": ("policy.json", policy.as_bytes())})
    assert system.case("old") == old
    assert system.finish(old, lambda *_: 5)[0]["call"] == "same"
    for at in range(12):
        _, looks = system.finish(system.add(f"new {at}"), lambda *_: "Exclusion")
        assert len(looks) == 2
        assert old["ask"] not in dict(looks)


def test_the_api_needs_a_live_token_and_describes_itself(system, client, admin):
    address = f"{system.base}/cases"
    assert client.post(address, json={"case": "a"}).status_code == 401
    assert client.get(address, params={"case": "a"}).headers["www-authenticate"] == "Bearer"
    system.add("a")
    admin.post("/queues/tokens/1/revoke")
    system.get("cases", 401, case="a")
    described = client.get("/api/v1/openapi.json").json()
    assert {"get", "post"} == {*described["paths"]["/api/v1/queues/{name}/cases"]}


def test_serve_opens_a_queue_and_is_safe_to_repeat(run, tmp_path, monkeypatch, client, location):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "first.json").write_bytes(usual_policy().as_bytes())
    (tmp_path / "second.json").write_bytes(fg.route(TEST.ratings, looks=3).policy.as_bytes())
    command = (
        "serve",
        "--database",
        location,
        "--setup-only",
        "--queue",
        "visas",
        "--api-token",
        "t",
    )
    run(*command, "--policy", "first.json")
    token = (tmp_path / "t").read_text()
    run(*command, "--policy", "second.json")
    assert "keeps its newer policy" in " ".join(run(*command, "--policy", "first.json").split())
    assert (tmp_path / "t").read_text() == token
    assert token.encode() not in b"".join(path.read_bytes() for path in tmp_path.glob("lab.db*"))
    headers = {"authorization": f"Bearer {token}"}
    assert client.post("/api/v1/queues/visas/cases", json={"case": "a"}, headers=headers).json()[
        "ask"
    ]
    with pytest.raises(fg.InputError, match="No file is replaced"):
        fg.serve(database=location, setup_only=True, api_token="first.json")
    with pytest.raises(fg.InputError, match="no queue named 'visa'"):
        fg.serve(database=location, setup_only=True, queue="visa")

import json
from contextlib import suppress
from copy import deepcopy
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import facegauge as fg
from facegauge.casework.policy.model import Policy
from facegauge.simulate.ratings import rating_test

SAMPLE = Path(__file__).parents[1] / "fixtures" / "policy-v1.json"
NEW = pl.DataFrame({"person": ["P001"] * 3, "item": ["a", "b", "c"], "rating": [5, 1, 3]})
SCORES = pl.DataFrame({"item": ["a", "b", "c"], "score": [0.7, 0.2, 0.45]})


def decide(policy):
    return fg.decide(policy, NEW, SCORES, false_match_rate=0.1)


def test_a_version_1_policy_still_opens_and_decides_the_same():
    decisions = decide(SAMPLE).decisions
    assert decisions["score"].to_list() == pytest.approx(
        [1.752162374, -1.600448826, 0.15081353], abs=1e-9
    )
    assert decisions["call"].to_list() == ["same", "different", "different"]


def test_a_version_1_policy_gives_no_ratios_and_says_so():
    result = decide(SAMPLE)
    assert result.decisions["log10_lr"].count() == 0
    assert "gives no likelihood ratios" in " ".join(result.findings.points)
    with pytest.raises(fg.InputError, match="needs likelihood ratios"):
        fg.decide(SAMPLE, NEW, SCORES, base_rate=0.5)


@pytest.mark.parametrize("name", ["policy-v2.json", "policy-v2-route.json"])
def test_a_version_2_policy_opens_whole(name):
    path = SAMPLE.with_name(name)
    old, new = json.loads(path.read_text()), json.loads(Policy.read(path).as_bytes())
    assert new["scale"]["middle"] == old["ratios"].pop("middle")
    for scale in (new["scale"], *(machine["scale"] for machine in new["machines"])):
        del scale["middle"], scale["is_middle_known"], scale["declared_ends"]
    assert new.pop("item_groups") == {"groups": [], "too_small": [], "has_gap": False}
    for holder in (*new["teams"], new["ratios"]):
        assert holder["same"].pop("by_group") == holder["different"].pop("by_group") == []
    assert new["ratios"].pop("levels") == [0]
    assert all(rater.pop("offsets") == [0] for rater in new["ratios"]["raters"])
    roster = new.pop("roster")
    assert roster.pop("hours") == []
    if routing := old["routing"]:
        assert roster == {name: routing.pop(name) for name in roster}
        step = (routing.pop("enough") - routing["usual"]) / routing["looks"]
        routing |= {"threshold": routing.pop("usual"), "step": step}
    assert new == old | {"version": 3, "base_rate": None, "known_until": None}


def test_a_version_3_policy_opens_whole():
    path = SAMPLE.with_name("policy-v3-route.json")
    assert json.loads(Policy.read(path).as_bytes()) == json.loads(path.read_text())


@pytest.mark.slow
def test_a_policy_remembers_its_base_rate(tmp_path):
    test = rating_test(12, 60)
    path = fg.route(test.ratings, base_rate=0.01).save(tmp_path, report=False) / "policy.json"
    new = test.fresh(200).ratings
    remembered, given, even = (fg.decide(path, new, base_rate=rate) for rate in (None, 0.01, 0.5))
    assert remembered.decisions.equals(given.decisions)
    assert remembered.summary["n_same"] < even.summary["n_same"]


def six_point_ratings():
    """Cautious raters, whose mean ratings of the two kinds of pair straddle 2.7."""
    rng = np.random.default_rng(0)
    same = np.arange(80) % 2
    values = np.round(1.6 + 2.2 * same + rng.normal(0, 1, (12, 80))).clip(1, 6)
    rows = [(f"P{p}", f"I{i}", values[p, i], same[i]) for p in range(12) for i in range(80)]
    return pl.DataFrame(rows, ["person", "item", "rating", "same"], orient="row")


@pytest.mark.parametrize(
    ("scale", "identified"), [((), [5, 6]), ("1..6", [4, 5, 6]), ("1..7", [5, 6])]
)
def test_two_to_identify_rests_on_no_assumed_middle(scale, identified):
    policy = fg.route(six_point_ratings(), two_to_identify=True, scale=scale)
    rows = [(person, str(rating), rating) for rating in range(1, 7) for person in ("P0", "P1")]
    cases = pl.DataFrame(rows, ["person", "item", "rating"], orient="row")
    called = fg.decide(policy, cases).decisions.filter(call="same")
    assert called["item"].cast(int).to_list() == identified


def test_one_table_has_one_middle():
    table = six_point_ratings()
    assert fg.pair(table, repeats=1).policy.scale.middle == 3.5
    assert fg.calibrate(table).bank.categories.scale.middle == 3.5
    assert fg.accuracy(table).summary["neutral"] is None


def test_a_newer_policy_is_refused(run, tmp_path):
    (tmp_path / "policy.json").write_text(
        json.dumps(json.loads(SAMPLE.read_text()) | {"version": 4})
    )
    NEW.write_csv(tmp_path / "new.csv")
    arguments = (tmp_path / "policy.json", tmp_path / "new.csv", "--out", tmp_path / "out")
    assert "newer" in run("decide", *arguments, exit_code=2)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("options", [{"odd": "join"}, {"method": "average"}, {"team_size": 3}])
def test_a_saved_policy_decides_exactly_as_the_result_does(options, tmp_path):
    test = rating_test(7, 40)
    result, new = fg.pair(test.ratings, repeats=1, **options), test.fresh(30).ratings
    path = result.save(tmp_path, report=False) / "policy.json"
    saved, direct = (
        fg.decide(each, new, false_match_rate=0.1).decisions for each in (path, result)
    )
    assert saved.equals(direct)
    assert Policy.read(path).as_bytes() == path.read_bytes()


def places(node, path=()):
    yield path
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(min(len(node), 1)):
            yield from places(node[key], (*path, key))


def damaged(document, path, value):
    node = copy = deepcopy(document)
    for key in path[:-1]:
        node = node[key]
    if value is ...:
        del node[path[-1]]
    else:
        node[path[-1]] = value
    return json.dumps(copy)


@pytest.mark.slow
@pytest.mark.parametrize(
    "value",
    [..., None, "\ud800", True, -1e99, 0, 10**400, float("nan"), [], {}, [[]]],
    ids=lambda value: ascii(value)[:12],
)
@pytest.mark.parametrize("name", ["policy-v1.json", "policy-v2-route.json", "policy-v3-route.json"])
def test_any_damage_is_refused_or_harmless(name, value, tmp_path):
    document, refused = json.loads(SAMPLE.with_name(name).read_text()), 0
    new = rating_test(2, 10)
    options = {"cases": new.ratings.items} if "route" in name else {"false_match_rate": 0.1}
    for path in list(places(document))[1:]:
        (tmp_path / "policy.json").write_text(damaged(document, path, value))
        refused += 1
        with suppress(fg.InputError):
            result = fg.decide(tmp_path / "policy.json", new.ratings, new.machine, **options)
            refused -= 1
            assert result.decisions["score"].is_finite().all()
            assert repr(result)
    assert refused > 30


@pytest.mark.parametrize(
    "content", [b"", b"[]", b"\xff\x00", SAMPLE.read_bytes()[:500], b"[" * 100_000], ids=range(5)
)
def test_a_file_that_is_no_policy_is_refused_by_name(content, tmp_path):
    (tmp_path / "policy.json").write_bytes(content)
    with pytest.raises(fg.InputError, match=r"policy\.json"):
        decide(tmp_path / "policy.json")


def test_damage_is_located(tmp_path):
    text = damaged(json.loads(SAMPLE.read_text()), ("teams", 1, "members", 0, "weight"), 1.5)
    (tmp_path / "policy.json").write_text(text)
    with pytest.raises(fg.InputError, match=r"teams\[1\]\.members\[0\]\.weight: .* or equal to 1"):
        decide(tmp_path / "policy.json")

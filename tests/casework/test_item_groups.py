"""Groups of items: each one's figures, and rates and ratios that hold within a case's own group."""

import json
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest

import facegauge as fg
from facegauge.casework.item_groups.gaps import ItemGroups, _excess
from facegauge.casework.policy.model import Policy
from facegauge.core import Ratings
from facegauge.simulate.ratings import FIVE_POINT, ItemGroup, rating_test
from facegauge.stats.clusters import Clusters
from facegauge.stats.roc import auc
from validation.item_groups import both_ways, design

WITH_A_TINY_GROUP = replace(
    FIVE_POINT,
    item_groups=(ItemGroup("B", 0.25, skill=0.4), ItemGroup("A", 0.74), ItemGroup("tiny", 0.01)),
)
TEST = rating_test(12, 600, 1, design=WITH_A_TINY_GROUP)
NEW = TEST.fresh(400, 1)


@cache
def made(command):
    machines = [] if command == "pair" else [TEST.machine]
    return getattr(fg, command)(TEST.ratings, **({"machine": machines} if machines else {}))


def labelled(label, ratings=NEW.ratings):
    """The same cases, all with this label, or without the column."""
    return ratings.changed(item_groups=None if label is None else (label,) * len(ratings.items))


def test_accuracy_gives_each_groups_figures():
    ratings = TEST.ratings
    table = fg.accuracy(ratings, machine=TEST.machine).item_groups
    assert table["item_group"].to_list() == ["A", "B", "tiny"]
    for row in table.to_dicts():
        is_in = np.array(ratings.item_groups) == row["item_group"]
        values, same = ratings.values[:, is_in], ratings.same[is_in]
        expected = {
            "auc": auc(values, same).mean(),
            "false_match_rate": (values[:, ~same] > 3).mean(),
            "miss_rate": (values[:, same] < 3).mean(),
            "machine_auc": auc(TEST.machine.scores[is_in], same),
        }
        assert row["n_items"] == is_in.sum()
        for name, value in expected.items():
            assert row[name] == pytest.approx(value)
            assert row[f"{name}_lower"] <= value <= row[f"{name}_upper"]
    notes = [None, "more prone to false matches and misses", "too few items"]
    assert table["note"].to_list() == notes


@pytest.mark.slow
@pytest.mark.parametrize("command", ["accuracy", "pair", "fuse", "route"])
def test_a_clear_gap_leads_the_report(command, tmp_path):
    result = made(command)
    opening = "People are clearly more prone to false matches on the group 'B'"
    assert result.findings.headline.startswith(opening)
    assert result.summary["small_item_groups"] == ["tiny"]
    assert {gap["who"] for gap in result.summary["item_group_gaps"]} == {"people"}
    table = pl.read_csv(result.save(tmp_path / "out", report=False) / "item_groups.csv")
    assert table["auc"][1] < table["auc"][0]
    assert table["false_match_rate"][1] > table["false_match_rate"][0]


def test_a_gap_in_the_machine_alone_is_named():
    test = rating_test(10, 400, 2, design=design(machine_shift=1))
    result = fg.accuracy(test.ratings, machine=test.machine)
    assert result.findings.headline.startswith("The machine 'machine' is clearly more prone")
    assert fg.accuracy(test.ratings).summary["item_group_gaps"] == []


@pytest.mark.slow
def test_the_p_value_is_that_of_shuffled_labels():
    rng = np.random.default_rng(0)
    scores, is_member = rng.exponential(size=80), np.arange(80) < 8
    scores[:8] += 1
    shuffled = rng.permuted(np.tile(scores, (100_000, 1)), axis=1)[:, :8].sum(axis=1)
    _, p = _excess(scores, is_member, None)
    assert p == pytest.approx((shuffled >= scores[:8].sum()).mean(), rel=0.25)


@pytest.mark.slow
@pytest.mark.parametrize("n_groups", [2, 15])
def test_groups_that_do_not_differ_seldom_seem_to(n_groups):
    rng = np.random.default_rng(n_groups)
    test = rating_test(10, 300, 3)
    alarms = []
    for _ in range(150):
        ratings = test.ratings.changed(
            item_groups=tuple(map(str, rng.integers(n_groups, size=300)))
        )
        alarms.append(bool(ItemGroups.of(ratings, test.machine.scores[None]).gaps))
    assert np.mean(alarms) < 0.08


def test_a_few_faces_shown_many_times_are_not_a_gap():
    alarms = []
    for seed in range(40):
        face = np.repeat(np.arange(40), 8)
        ratings = rating_test(10, 40, seed).ratings
        repeated = Ratings(
            ratings.people,
            tuple(map(str, range(len(face)))),
            ratings.values[:, face],
            ratings.same[face],
            clusters=Clusters(np.column_stack([face, face])),
            item_groups=tuple(map(str, face % 2)),
        )
        both = repeated, repeated.changed(clusters=None)
        alarms.append([bool(ItemGroups.of(each, None).gaps) for each in both])
    allowed_for, ignored = np.mean(alarms, axis=0)
    assert allowed_for <= 0.1 < 0.3 < ignored


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "effect"),
    [(fg.pair, {"skill": 0.4}), (fg.pair, {"shift": 0.8}), (fg.fuse, {"machine_shift": 1.2})],
)
def test_a_rate_and_a_ratio_hold_within_the_worse_group(command, effect):
    runs = [both_ways(command, design(**effect), 1000, 0.02, seed, 2000) for seed in range(4)]
    ignored, allowed = (pl.DataFrame([run[way] for run in runs]).mean() for way in (0, 1))
    assert allowed["false_matches"].item() < 0.024 < 0.035 < ignored["false_matches"].item()
    assert allowed["false_matches"].item() > 0.005
    assert allowed["misled"].item() <= 1.4 * allowed["stated"].item() + 1
    assert allowed["cllr"].item() < ignored["cllr"].item()


@pytest.mark.slow
def test_with_no_gap_little_is_lost():
    runs = [both_ways(fg.pair, design(n_others=3), 400, 0.02, seed, 1000) for seed in range(5)]
    ignored, allowed = (pl.DataFrame([run[way] for run in runs]).mean() for way in (0, 1))
    assert allowed["right"].item() > ignored["right"].item() - 0.03
    assert allowed["cllr"].item() < ignored["cllr"].item() + 0.01


def test_a_worse_group_with_too_few_items_for_the_rate_is_referred():
    result = fg.decide(made("pair"), NEW.ratings, false_match_rate=0.01)
    in_b, in_a = (result.decisions.filter(item_group=name) for name in "BA")
    assert set(in_b["call"]) == {"refer"}
    assert in_b["note"].mode()[0] == "the test had too few items of its group to support the rate"
    assert set(in_a["call"]) == {"same", "different", "refer"}
    assert result.teams["same_above_B"].null_count() == result.teams.height
    assert "too few items of 'B' to support these rates" in " ".join(result.findings.cautions)


def test_a_group_of_few_items_supports_no_low_rate_even_without_a_gap():
    test = rating_test(10, 1000, 1, design=design(0.016))
    policy, new = fg.pair(test.ratings, repeats=1), labelled("B", test.fresh(100).ratings)
    assert not policy.policy.item_groups.has_gap
    assert fg.decide(policy, new, false_match_rate=0.005).summary["n_same"] == 0
    assert fg.decide(policy, new, false_match_rate=0.05).summary["n_same"] > 100


@pytest.mark.parametrize("label", ["tiny", "never tested"])
@pytest.mark.parametrize("rule", [{"false_match_rate": 0.05}, {"base_rate": 0.5}])
def test_a_group_that_the_test_cannot_vouch_for_is_referred(label, rule):
    result = fg.decide(made("pair"), labelled(label), **rule)
    assert set(result.decisions["call"]) == {"refer"}
    assert set(result.decisions["note"]) == {"the test had too few items of its group, or none"}
    assert not result.summary.get("n_held_by_base_rate")


@pytest.mark.parametrize("blank", ["", None])
def test_a_case_without_a_group_gets_no_more_than_any_group_would(blank):
    unknown, *known = (
        fg.decide(made("fuse"), labelled(label), NEW.machine, false_match_rate=0.05).decisions
        for label in (blank, "A", "B")
    )
    is_called = unknown["call"] != "refer"
    assert is_called.mean() > 0.3
    for each in known:
        assert (unknown["log10_lr"].abs() <= each["log10_lr"].abs()).all()
        assert (unknown["log10_lr"] * each["log10_lr"] >= 0).all()
        assert (unknown["call"] == each["call"]).filter(is_called).all()


def test_a_policy_without_groups_treats_every_case_alike_and_says_so():
    policy = fg.pair(labelled(None, TEST.ratings), repeats=1)
    assert policy.item_groups is None
    with_groups, without = (
        fg.decide(policy, cases, false_match_rate=0.05) for cases in (NEW.ratings, labelled(None))
    )
    assert with_groups.decisions.drop("item_group").equals(without.decisions)
    assert "the policy's test named none" in with_groups.findings.cautions[0]
    assert fg.pair(labelled("", TEST.ratings), repeats=1).policy.as_bytes() == (
        policy.policy.as_bytes()
    )


def test_known_cases_show_a_rate_that_holds_in_all_but_not_in_one_group():
    new = TEST.fresh(2000, 2).ratings
    unaware = fg.pair(labelled(None, TEST.ratings), repeats=1)
    result = fg.decide(unaware, new, false_match_rate=0.05)
    non_matches = pl.Series(new.items).filter(~new.same).implode()
    calls = result.decisions.filter(pl.col("item").is_in(non_matches), item_group="B")["call"]
    assert result.summary["broken_promises"] == []
    assert result.summary["broken_in_groups"][0] == {
        "item_group": "B",
        "measure": "false_match_rate",
        "rate": pytest.approx((calls == "same").mean()),
    }
    assert result.findings.headline.startswith("In the group 'B' the false-match rate is")
    assert fg.decide(made("pair"), new, false_match_rate=0.05).summary["broken_in_groups"] == []


def test_known_cases_in_many_small_groups_seldom_seem_to_break_a_rate():
    test = rating_test(12, 600, 1)
    policy, alarms = fg.pair(test.ratings, repeats=1), 0
    for seed in range(20):
        new = test.fresh(600, seed).ratings
        cases = new.changed(item_groups=tuple(f"group {at % 30}" for at in range(600)))
        alarms += bool(fg.decide(policy, cases, false_match_rate=0.05).summary["broken_in_groups"])
    assert alarms <= 1


def test_cases_of_one_group_are_not_taken_for_a_broken_promise():
    test = rating_test(12, 600, 0, design=design(skill=0.5, shift=1))
    in_b = test.fresh(2000).ratings.take_items(np.arange(500))
    summary = fg.decide(fg.pair(test.ratings, repeats=1), in_b, false_match_rate=0.05).summary
    assert summary["broken_promises"] == []


def test_routing_asks_about_a_case_by_its_own_groups_ratio():
    test = rating_test(12, 600, 0, design=design(machine_skill=0.3))
    new = test.fresh(400)
    cases = pl.DataFrame({"item": new.ratings.items, "group": new.ratings.item_groups})
    policy = fg.route(test.ratings, machine=test.machine, looks=1)
    asked = fg.decide(policy, machine=new.machine, cases=cases).next["item"]
    is_asked = cases["item"].is_in(asked.implode()).to_numpy()
    assert is_asked[:100].mean() > 0.9 > 0.6 > is_asked[100:].mean()


@pytest.mark.slow
def test_a_call_that_only_a_groups_bounds_rule_out_is_named():
    routed = fg.route(TEST.ratings, base_rate=0.98)
    result = fg.decide(routed, NEW.ratings)
    groups_called = result.decisions.filter(call="different")["item_group"]
    assert set(groups_called) == {"A"}
    for each in (routed, result):
        assert "never" not in each.findings.headline
        (sentence,) = (point for point in each.findings.points if "can never" in point)
        assert sentence.startswith("In the group 'B', ratios reach only")
        assert sentence.endswith("'different' can never be called there.")


def test_a_record_says_which_group_its_ratio_is_for():
    cases = NEW.ratings.take_items(np.arange(3)).changed(item_groups=("B", "", "<i>"))
    files = fg.decide(made("pair"), cases, records=True).data_files()
    in_b, blank, other = (page.decode() for name, page in files if name.startswith("records/"))
    assert "The ratio is for the group &#39;B&#39;" in in_b
    assert "the most cautious of any group" in blank
    assert "cannot vouch for this ratio in the case&#39;s group, &#39;&lt;i&gt;" in other


def test_a_policy_with_groups_is_saved_whole_and_checked():
    policy = made("fuse").policy
    read = Policy.parse(policy.as_bytes(), "")
    decided = [
        fg.decide(each, NEW.ratings, NEW.machine, false_match_rate=0.05).decisions
        for each in (policy, read)
    ]
    assert decided[0].equals(decided[1])
    assert Policy.parse(read.without("P001").as_bytes(), "").item_groups == policy.item_groups
    document = json.loads(policy.as_bytes())
    document["teams"][0]["same"]["by_group"].pop()
    with pytest.raises(fg.InputError, match="tails should cover each item group"):
        Policy.parse(json.dumps(document).encode(), "")


@pytest.mark.slow
def test_a_group_with_one_kind_of_item_has_no_auc():
    ratings = TEST.ratings
    one_kind = ratings.changed(item_groups=tuple(np.where(ratings.same, "mates", "foils").tolist()))
    for result in (fg.accuracy(one_kind), fg.pair(one_kind, repeats=1)):
        assert result.item_groups["auc"].null_count() == 2
        assert "Groups of items" in result.html()

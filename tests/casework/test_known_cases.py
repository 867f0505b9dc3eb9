"""A new policy from a test and planted cases, beside the present one."""

from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest

import facegauge as fg
from facegauge.casework.policy.model import Policy
from facegauge.errors import InputError
from facegauge.simulate.ratings import FIVE_POINT, ItemGroup, rating_test
from facegauge.stats.fusion.bounds import empirical_bounds, highest_countable, highest_unrefuted
from facegauge.stats.fusion.ratios import LN_10, cllr
from tests.casework.frames import long_table, machine_table
from validation.known_cases import Unit, casework, judged, planted_log

pytestmark = pytest.mark.slow

TEST = rating_test(20, 24, seed=1)
HARDER = Unit(clarity=0.7)


@cache
def present(has_machine=False, base_rate=None):
    options = {"machine": TEST.machine, "looks": 0.5} if has_machine else {}
    return fg.route(TEST.ratings, base_rate=base_rate, **options).policy


@cache
def worked(n_pairs=600, repeats=1, unit=HARDER, seed=0):
    policy = present(unit.has_machine, unit.base_rate)
    return planted_log(policy, *casework(TEST, unit, n_pairs, seed), repeats)


def remake(log, policy=None, **options):
    return fg.route(TEST.ratings, known=log, present=policy or present(), **options)


@cache
def usual():
    return remake(worked()[0])


def test_harder_casework_corrects_overconfident_ratios_and_the_stated_gain_is_delivered():
    found = judged(present(), usual(), *casework(TEST, HARDER, 10_000, 5))
    (should_before, were_before, _), (should, were, _) = found["strong"][:2]
    assert were_before > 1.5 * should_before
    assert were < 1.25 * should
    assert found["covered"]
    assert found["gain"] > 0


def test_people_who_now_guess_lose_their_weight_and_the_new_policy_is_to_be_adopted():
    fresh, _ = casework(TEST, Unit(), 600, 0)
    values, best = fresh.values.copy(), np.argsort(-present().ratios.model.skill)[2:6]
    values[best] = np.random.default_rng(0).integers(1, 6, values[best].shape)
    result = remake(planted_log(present(), fresh.changed(values=values), None)[0])
    assert {*np.argsort(result.policy.ratios.model.skill)[:4]} == {*best}
    assert result.findings.headline.startswith("Adopt the new policy.")
    assert "Beside the present policy" in result.html()


def test_a_few_cases_like_the_tests_are_no_reason_to_change():
    result = remake(worked(40, 1, Unit())[0])
    assert result.findings.headline.startswith("Keep the present policy.")
    assert not result.summary["adopt"]


def test_the_present_policy_is_measured_as_decide_applies_it():
    log = worked()[0]
    calls = fg.decide(present(), log.select("person", "item", "rating")).decisions
    calls = calls.join(log.select("item", "same").unique(), "item")
    stated = dict(usual().comparison["measure", "present"].rows())
    same = calls["same"].to_numpy() == 1
    assert stated["cllr"] == pytest.approx(cllr(calls["log10_lr"].to_numpy() * LN_10, same))
    assert stated["false_match_rate"] == pytest.approx(
        (calls.filter(same=0)["call"] == "same").mean()
    )
    assert stated["matches_referred"] == pytest.approx(
        (calls.filter(same=1)["call"] == "refer").mean()
    )


def test_a_case_is_weighed_by_a_model_that_saw_none_of_its_pair():
    log = worked(40, 5)[0]
    is_changed = pl.col("planted_pair") == "N001"
    is_other_look = is_changed & (pl.col("item") != log.filter(is_changed)["item"][0])
    changed = log.with_columns(
        pl.when(is_other_look).then(6 - pl.col("rating")).otherwise("rating").alias("rating")
    )
    before, after = (remake(each).analysis.comparison.ratios for each in (log, changed))
    case = before.known.cases.looks.items.index(log.filter(is_changed)["item"][0])
    assert before.known_terms[case] == pytest.approx(after.known_terms[case])
    assert not np.allclose(before.known_terms, after.known_terms)


def test_more_known_cases_widen_the_bounds_and_repeats_of_a_few_pairs_do_not():
    unit = Unit(base_rate=0.99)
    policy = present(base_rate=0.99)
    few, repeated, many = (
        remake(worked(*size, unit)[0], policy) for size in ((40, 1), (40, 15), (900, 1))
    )
    lowest = [-each.policy.ratios.lowest for each in (few, repeated, many)]
    assert max(lowest[:2]) < np.log(5 * (12 + 20) + 1) < lowest[2]
    assert many.policy.base_rate == 0.99
    assert "only the new one can ever call a case 'different'" in many.findings.headline
    assert repeated.summary["n_known_pairs"] == 40
    assert many.policy.ratios.same.n_items == 12


def test_the_rules_for_bounds_against_plain_counts():
    rng = np.random.default_rng(0)
    same, copies = rng.random(400) < 0.5, rng.integers(1, 4, 400)
    log_ratio = rng.normal(np.where(same, 2, -2), 2)
    repeated = empirical_bounds(log_ratio.repeat(copies), same.repeat(copies))
    assert empirical_bounds(log_ratio, same, copies.astype(float)) == repeated
    # Known cases vouch only for ratios that they reached.
    assert highest_countable(9, np.full(999, 1.0), 1000) == pytest.approx(np.log(10))
    assert highest_countable(9, np.full(999, 12.0), 1000) == pytest.approx(np.log(1009), abs=0.02)
    assert highest_unrefuted(log_ratio, same, np.ones(400)) == np.inf
    assert highest_unrefuted(3 * log_ratio, same, np.ones(400)) < np.log(30)


def test_pairs_that_cannot_be_told_count_as_the_fewest_that_must_differ():
    result = remake(worked(40, 5)[0].drop("planted_pair"))
    assert 20 <= result.summary["n_known_pairs"] <= 40
    assert any("planted_pair" in caution for caution in result.findings.cautions)


def test_truths_found_later_and_the_tests_own_items_change_nothing():
    later = worked(100, seed=3)[0].with_columns(pl.col("item") + " later", planted=0)
    own = planted_log(present(), TEST.ratings, None, date="2027-01-03")[0]
    result = remake(pl.concat([worked()[0], later, own]))
    assert result.policy.as_bytes() == usual().policy.as_bytes()
    cautions = " ".join(result.findings.cautions)
    assert "100 cases whose truth was found later" in cautions
    assert "24 cases that show one of the test's own" in cautions


def test_a_policy_is_never_compared_on_the_cases_or_pairs_that_it_was_made_from(tmp_path):
    usual().save(tmp_path, report=False)
    second, log = Policy.read(tmp_path / "policy.json"), worked()[0]
    again = remake(log, second)
    assert again.findings.headline.startswith("Keep the present policy for now.")
    assert again.comparison.is_empty()
    more = planted_log(second, *casework(TEST, HARDER, 700, 7), date="2027-02-01")[0]
    more = more.filter(pl.col("planted_pair") > "N600")
    old_pairs = log.head(50).with_columns(pl.col("item") + " again", date=pl.lit("2027-02-01"))
    summary = remake(pl.concat([log, more, old_pairs]), second).summary
    assert summary["n_compared"] == 100


def test_a_machine_tells_pairs_apart_and_its_own_cases_must_be_there():
    policy = present(has_machine=True)
    log, (scores,) = worked(60, 3, Unit(has_machine=True))
    log, of_test = log.drop("planted_pair"), machine_table(TEST.machine)
    apart = remake(log, policy, machine=[of_test, scores])
    assert apart.summary["n_known_pairs"] == scores["score"].n_unique()
    together = remake(log, policy, machine=pl.concat([of_test, scores]))
    assert together.comparison.equals(apart.comparison)
    with pytest.raises(InputError, match="closed without a look are missing"):
        remake(log.drop_nulls("rating"), policy, machine=[of_test, scores])
    with pytest.raises(InputError, match="no machine scored the known cases"):
        remake(log, policy, machine=of_test)
    with pytest.raises(InputError, match="the present policy weighs"):
        remake(log, policy)


def test_the_present_policy_may_have_teams_and_the_log_may_have_a_newcomer():
    log = worked()[0].with_columns(pl.col("person").replace("P003", "new"))
    result = remake(log, fg.pair(TEST.ratings).policy)
    assert result.policy.people == TEST.ratings.people
    assert result.summary["n_compared"] == 600
    assert result.comparison["new"][0] == pytest.approx(usual().comparison["new"][0], abs=0.02)


def test_the_log_is_read_on_the_tests_scale():
    words = ["no", "doubt", "open", "likely", "yes"]

    def written(table):
        return table.with_columns(pl.col("rating").replace_strict(range(5, 0, -1), words))

    test, options = written(long_table(TEST.ratings)), {"scale": words, "reverse": True}
    policy = fg.route(test, **options).policy
    result = fg.route(test, known=written(worked()[0]), present=policy, **options)
    assert result.summary["cllr_gain"] == pytest.approx(usual().summary["cllr_gain"], abs=1e-6)


def test_a_gap_that_only_casework_shows_reaches_the_policy():
    groups = ItemGroup("a", 0.5), ItemGroup("b", 0.5)
    test = rating_test(20, 40, design=replace(FIVE_POINT, item_groups=groups))
    policy = fg.route(test.ratings).policy
    design = replace(FIVE_POINT, item_groups=(groups[0], ItemGroup("b", 0.5, shift=0.8)))
    fresh = replace(test, raters=replace(test.raters, design=design)).fresh(600).ratings
    group = pl.col("planted_pair").replace_strict(fresh.items, fresh.item_groups)
    log = planted_log(policy, fresh, None)[0].with_columns(item_group=group)
    result = fg.route(test.ratings, known=log, present=policy)
    assert not policy.item_groups.has_gap
    assert result.policy.item_groups.has_gap
    in_a, in_b = result.item_groups["false_match_rate"]
    assert in_b > in_a
    assert "'b'" in result.findings.headline


def test_a_group_that_only_casework_has_gets_ratios_but_no_promise_of_a_rate():
    groups = ItemGroup("a", 0.5), ItemGroup("b", 0.5)
    test = rating_test(20, 40, design=replace(FIVE_POINT, item_groups=groups))
    policy = fg.route(test.ratings).policy
    log = planted_log(policy, test.fresh(100).ratings, None)[0].with_columns(item_group=pl.lit("c"))
    new = fg.route(test.ratings, known=log, present=policy).policy
    cases = log.select("person", "item", "rating", "item_group")
    assert {*fg.decide(new, cases).decisions["call"]} >= {"same", "different"}
    assert {*fg.decide(new, cases, false_match_rate=0.1).decisions["call"]} == {"refer"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda log: log.drop("planted"), "which cases were planted"),
        (lambda log: log.filter(same=0), "only 0 planted matches"),
        (lambda log: log.with_columns(pl.col("rating") * 10), "not on the policy's scale"),
        (lambda log: log.with_columns(pl.col("same") * -1 + 1), "run backwards"),
        (lambda log: log.with_columns(planted=pl.lit("perhaps")), "yes or no"),
    ],
)
def test_a_log_that_cannot_be_used_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        remake(change(worked()[0]))


def test_another_scale_and_a_lone_option_are_refused_and_other_settings_are_pointed_out():
    log = worked()[0]
    with pytest.raises(InputError, match="go together"):
        fg.route(TEST.ratings, known=log)
    with pytest.raises(InputError, match="the present policy's scale"):
        fg.route(
            long_table(TEST.ratings).with_columns(pl.col("rating") - 3),
            known=log,
            present=present(),
        )
    assert "differs from the present one in" in remake(log, looks=3).findings.cautions[0]

"""Unlike forms must not pass for a change in the people who take them."""

import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import facegauge as fg
from facegauge.io.bank import bank_bytes, bank_fingerprint, bank_from_bytes
from facegauge.simulate.proficiency import PairTest, examiners
from validation import retests
from validation.retests import retest, two_forms

pytestmark = pytest.mark.slow

#: Simulated pairs from hard to nearly unanimous, with blunders that the model has no term for.
TEST = PairTest(np.repeat(np.linspace(-6, 1.5, 30), 2), blunders=0.02)


def released(bank):
    """The bank, as read from a version 2 file."""
    content = json.loads(bank_bytes(bank)) | {"version": 2}
    for key in ("unevenness", "rule_pairs", "pilot"):
        del content[key]
    return bank_from_bytes(json.dumps(content).encode())


def flagged(result):
    return (result.people["verdict"] != "undecided").mean()


@pytest.fixture(scope="module")
def bank():
    rng = np.random.default_rng(0)
    return fg.calibrate(TEST.table(examiners(60, rng), rng)).bank


@pytest.fixture(scope="module")
def ratings():
    """The same 200 people's ratings of every pair, before and after a gain of 1."""
    rng = np.random.default_rng(1)
    staff = examiners(200, rng)
    return TEST.table(staff, rng), TEST.table(staff + np.array([1.0, 0, 0]), rng)


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("by_hand", [False, True])
def test_unchanged_people_do_not_change_between_unlike_forms(bank, ratings, by_hand, step):
    forms = (TEST.items[:20], TEST.items[20:]) if by_hand else two_forms(bank, "split")
    found = fg.change(bank, retest(ratings[0], ratings[0], *forms[::step]))
    moved = (found.people["after"] - found.people["before"]).to_numpy()
    assert step * moved.mean() > 6 * moved.std() / np.sqrt(len(moved))
    assert found.summary["lower"] < 0 < found.summary["upper"]
    assert abs(found.summary["mean_change"]) < abs(moved.mean()) / 2
    assert found.people["change"].to_numpy() == pytest.approx(moved - found.people["form_effect"])
    assert found.summary["mean_change"] == pytest.approx(found.people["change"].mean())
    assert flagged(found) <= 0.05
    assert "the forms alone would give" in found.findings.points[1]


@pytest.mark.parametrize(("aim", "step"), [("full", 1), ("split", 1), ("split", -1)])
def test_a_true_gain_is_found_on_forms_that_leave_room_for_it(aim, step):
    rng = np.random.default_rng(4)
    test, staff = PairTest.drawn(80, rng), examiners(40, rng)
    bank = fg.calibrate(test.table(examiners(60, rng), rng)).bank
    before, after = (test.table(staff + np.array([gain, 0, 0]), rng) for gain in (0, 0.6))
    found = fg.change(bank, retest(before, after, *two_forms(bank, aim)[::step]))
    assert found.summary["verdict"] == "improved"
    assert found.summary["lower"] < 0.6 < found.summary["upper"]
    assert (found.people["form_effect"] == 0).all() == (aim == "full")


def test_the_forms_cancel_against_a_control_group(bank, ratings):
    is_trained = pl.col("person") > "P100"
    after = pl.concat([ratings[1].filter(is_trained), ratings[0].filter(~is_trained)])
    table = retest(ratings[0], after, *two_forms(bank, "split"))
    group = pl.when(is_trained).then(pl.lit("trained")).otherwise(pl.lit("control"))
    summary = fg.change(bank, table.with_columns(group=group)).summary
    assert summary["against_control"]["verdict"] == "improved"
    assert summary["against_control"]["se"] < 0.7 * summary["se"]


def test_change_gives_each_sitting_the_ability_that_score_does(bank, ratings):
    table = retest(*ratings, *two_forms(bank, "split"))
    columns = ["person", "occasion", "ability", "lower", "upper"]
    scored = fg.score(bank, table).people.select(columns).sort(columns[:2])
    assert fg.change(bank, table).trajectories.select(columns).sort(columns[:2]).equals(scored)


def test_people_whose_skill_differs_on_easy_and_hard_pairs_are_not_flagged():
    rng, test = np.random.default_rng(2), PairTest(np.repeat(np.linspace(-1.5, 1.5, 50), 2))
    easy, hard = test.items[:50], test.items[50:]

    def two_skills(n):
        on_easy = examiners(n, rng)
        on_hard = on_easy + rng.normal(0, [1.0, 0, 0], on_easy.shape)
        return pl.concat([test.table(on_easy, rng, easy), test.table(on_hard, rng, hard)])

    bank, staff = fg.calibrate(two_skills(150)).bank, two_skills(300)
    assert bank.unevenness == pytest.approx(1.0 / 1.5, abs=0.15)
    table = retest(staff, staff, easy, hard)
    saved, old = bank_from_bytes(bank_bytes(bank)), released(bank)
    assert (saved.unevenness, old.unevenness) == (bank.unevenness, None)
    assert bank_fingerprint(old) == bank_fingerprint(bank)
    for each in (saved, old):
        assert flagged(fg.change(each, table, occasion_sd=0.26)) <= 0.05
    assert flagged(fg.change(replace(bank, unevenness=0.0), table, occasion_sd=0.26)) > 0.1


def test_perfect_first_scores_are_no_sign_of_picking():
    rng, difficulty = np.random.default_rng(3), np.tile(np.linspace(-3.5, -1.5, 20), 2)
    difficulty[20:] += 2.5
    bank = pl.DataFrame({"item": [f"i{n:02}" for n in range(40)], "difficulty": difficulty})
    ability = rng.normal(0.5, 0.7, (500, 1))

    def verdict(gain):
        chance = 1 / (1 + np.exp(difficulty - ability - np.repeat([0, gain], 20)))
        table = pl.DataFrame({"person": range(500)}).join(bank.select("item"), how="cross")
        table = table.with_columns(correct=(rng.random(chance.shape) < chance).ravel())
        sittings = retest(table, table, bank["item"][:20], bank["item"][20:])
        return fg.change(bank, sittings).summary["verdict"]

    assert (verdict(0.0), verdict(0.8)) == ("undecided", "improved")


@pytest.mark.parametrize("name", ["ratings/fingerprint-examiners", "ratings/true-false"])
def test_real_people_do_not_change_between_easy_and_hard_forms(real_data, name):
    unlike = retests.EASY_FIRST, retests.HARD_FIRST
    for summaries in retests.replay(retests.read(name), 3, [0.0], unlike).values():
        assert (summaries["verdict"] == "undecided").all()
        assert retests.share_flagged(summaries) < 0.08

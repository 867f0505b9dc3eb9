import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facegauge.core import Bank
from facegauge.proficiency.adaptive import NextItem, StoppingRule, next_item, simulate_adaptive
from facegauge.proficiency.criteria.pass_mark import judge
from facegauge.stats.irt.parameters import ItemParameters
from facegauge.stats.irt.scoring import estimate_abilities
from validation.adaptive import bank_like_the_papers, errors_at


def bank_of(parameters):
    names = tuple(map(str, range(len(parameters))))
    return Bank(names, parameters, np.full(len(parameters), np.nan), "3pl", "test")


def varied_bank(rng, n_items):
    uniform = (rng.uniform(*ends, n_items) for ends in ((0.5, 2), (-2, 2), (0, 0.3)))
    return bank_of(ItemParameters(*uniform))


def plain_choice(bank, answers, allowed, draw):
    aim = 0.0
    if (met := answers >= 0).any():
        score = estimate_abilities(bank.parameters[met], answers[None, met])
        aim = score.ability[0] * 4 / (4 + score.se[0] ** 2)
    information = bank.parameters.information(round(aim * 20) / 20)
    left = sorted(np.flatnonzero(allowed & ~met), key=lambda item: -information[item])
    shortlist = left[: max(5, len(left) // 50)]
    return shortlist[int(draw * len(shortlist))] if left else None


@given(st.integers(0, 10**6), st.sampled_from([1, 4, 30, 700]), st.floats(0, 1, exclude_max=True))
def test_the_choice_is_the_plain_one(seed, n_items, draw):
    rng = np.random.default_rng(seed)
    bank, allowed = varied_bank(rng, n_items), rng.random(n_items) < 0.8
    answers = rng.choice(np.array([-1, 0, 1], np.int8), n_items, p=[0.8, 0.08, 0.12])
    step = next_item(bank, answers, StoppingRule(1000), draw, allowed)
    assert step.item == plain_choice(bank, answers, allowed, draw)


class FixedDraws:
    """Makes a simulation repeatable by hand: an answer is right if its chance is over 0.6."""

    def random(self, shape):
        return np.full(shape, 0.6)


def test_a_simulated_crowd_meets_what_each_person_would_meet_alone():
    bank, abilities = varied_bank(np.random.default_rng(1), 80), np.linspace(2.5, -2.5, 9)
    rule = StoppingRule(25, 5, target_se=0.4, pass_mark=0.0)
    crowd = simulate_adaptive(bank, abilities, rule, FixedDraws())
    for row, ability in enumerate(abilities):
        answers = np.full(80, -1, np.int8)
        while (step := next_item(bank, answers, rule, 0.6)).item is not None:
            answers[step.item] = bank.parameters.probability(ability)[step.item] > 0.6
        assert (answers.tolist(), step.reason) == (crowd.answers[row].tolist(), crowd.reason[row])
    assert len(set(crowd.reason)) > 1


def test_each_reason_to_stop():
    bank = bank_of(ItemParameters.rasch(np.zeros(20)))
    half = np.array([0, 1] * 8 + [-1] * 4, np.int8)

    def step(answers=half, allowed=None, **rule):
        return next_item(bank, answers, StoppingRule(**rule), 0.0, allowed)

    # Sixteen items that are right half of the time have a standard error of exactly 0.5.
    assert step(target_se=0.51) == NextItem(None, "precise enough")
    assert step(target_se=0.49) == step(target_se=0.51, min_items=17) == NextItem(16)
    assert step(pass_mark=1.6) == step(pass_mark=-1.6) == NextItem(None, "pass mark settled")
    assert step(pass_mark=1.1) == NextItem(16), (
        "enough for a last verdict, but not for an early one"
    )
    assert step(max_items=16) == NextItem(None, "full length")
    assert step(allowed=half >= 0) == NextItem(None, "no items left")


@pytest.mark.parametrize(("ability", "length"), [(0.0, 56), (1.5, 36)])
def test_a_shorter_test_matches_a_random_form_of_72(ability, length):
    adaptive, random_form = errors_at(bank_like_the_papers(), ability, length, n_people=1500)
    assert adaptive.se < random_form.se
    assert adaptive.rmse < 1.03 * random_form.rmse, "each RMSE is itself uncertain by 2%"


@pytest.mark.slow
def test_looking_after_every_answer_barely_adds_to_wrong_passes():
    rule = StoppingRule(pass_mark=0.0)
    run = simulate_adaptive(bank_like_the_papers(), np.zeros(2000), rule, np.random.default_rng(0))
    assert (judge(run.ability, run.se, 0.0, rule.confidence) == "pass").mean() < 0.04


def test_a_large_bank_shows_no_item_to_most_people():
    rng = np.random.default_rng(0)
    bank = bank_of(ItemParameters.rasch(rng.normal(0, 1, 2000)))
    assert (
        simulate_adaptive(bank, rng.normal(0, 1, 200), StoppingRule(20), rng).exposure.max() < 0.2
    )

"""Verdicts on people where a lab breaks the papers' assumptions. All data are simulated."""

import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize
from scipy.special import expit, logsumexp

import facegauge as fg
from facegauge.core import Responses
from facegauge.core.omissions import BLANK, find_omissions
from facegauge.io.bank import read_bank
from facegauge.proficiency.adaptive import StoppingRule, simulate_adaptive
from facegauge.simulate.responses import draw_answers, numbered, training_study, triad_test
from facegauge.stats.irt.parameters import ItemParameters
from facegauge.stats.observations import Observations
from validation import conditions
from validation.conditions import BANK, long_table

FLAT = pl.DataFrame({"item": numbered("T", 30), "difficulty": 0.0})


def taken(answers, **more):
    return Responses(numbered("P", len(answers)), numbered("T", answers.shape[1]), answers, **more)


@pytest.mark.parametrize("known", [True, False])
def test_skipping_does_not_pass_a_weak_person(known):
    weak, strong = conditions.skipping(500, known)
    assert weak <= 0.03
    assert strong > 0.9


def test_a_skip_earns_one_chance_in_the_number_of_choices():
    correct = np.array([[1.0] * 10 + [0] * 8 + [np.nan] * 12])
    for choices in (2, 3):
        table = long_table(correct, "correct", skipped=np.isnan(correct), n_choices=choices)
        result, right = fg.score(FLAT, table), 10 + 12 / choices
        # On equal Rasch items, WLE adds half an answer to each side.
        assert result.people["ability"][0] == pytest.approx(np.log((right + 0.5) / (30.5 - right)))
        assert "skipped 12 items" in str(result.findings)


def test_items_that_were_not_given_cost_nothing():
    test = triad_test(60, 40)
    values = test.responses.answers.astype(float)
    values[:30, 20:] = values[30:, :20] = np.nan
    wide = pl.DataFrame(values, list(test.bank.items), nan_to_null=True)
    wide = wide.insert_column(0, pl.Series("person", test.responses.people))
    by_design, rows_only = (
        fg.score(test.bank, each, pass_mark=-1).people
        for each in (wide, long_table(values, "correct").drop_nulls())
    )
    assert by_design.equals(rows_only)
    assert "n_blank" not in by_design.columns


@pytest.mark.parametrize("seed", range(5))
def test_designs_are_told_from_scattered_blanks(seed):
    rng = np.random.default_rng(seed)
    full = triad_test(200, 60, seed).responses.answers
    sampled = np.where(rng.random(full.shape).argsort(axis=1) < 30, full, np.int8(-1))
    assert find_omissions(Observations.of(sampled)) is None
    forms = full.copy()
    forms[:100, 40:] = forms[100:, :20] = -1
    skips = (rng.random(full.shape) < 0.05) & (forms >= 0)
    omitted = find_omissions(Observations.of(np.where(skips, np.int8(-1), forms)))
    assert ((omitted.dense() == BLANK) == skips).all()


def test_learning_to_skip_is_not_improvement():
    forms = fg.forms(BANK, count=2, length=72).forms
    study = training_study(BANK, forms, n_trained=40, n_control=0, gain=0)
    hidden = (
        (pl.col("occasion") == "after")
        & (pl.col("correct") == 0)
        & (pl.int_range(pl.len()) % 4 > 0)
    )
    table = study.table.with_columns(correct=pl.when(~hidden).then("correct"))
    assert fg.change(BANK, table.drop_nulls()).summary["n_improved"] > 20
    assert fg.change(BANK, table).summary["n_improved"] < 6


@pytest.mark.slow
@pytest.mark.parametrize("adaptive", [False, True])
def test_someone_at_the_mark_seldom_fails(adaptive):
    at_mark, below = conditions.at_the_mark(6 if adaptive else 30, adaptive)
    assert at_mark <= 0.04
    assert below > 0.9


@pytest.mark.slow
def test_chance_wrong_is_right_on_average_in_each_band():
    bands, fails = conditions.chance_wrong_bands(10_000)
    for row in bands.to_dicts():
        assert row["stated"] == pytest.approx(row["wrong"], rel=0.2, abs=0.004)
    assert fails["stated"] == pytest.approx(fails["wrong"], abs=2 * (0.1 / fails["len"]) ** 0.5)
    assert fails["stated"] > 0.04


def test_a_form_that_no_score_can_pass_says_so():
    result = fg.score(FLAT, taken(np.ones((1, 10), np.int8)), pass_mark=2)
    assert result.people["verdict"][0] == "undecided"
    assert "the form cannot decide" in result.findings.headline


@pytest.mark.slow
@pytest.mark.parametrize("picked", [None, True])
def test_the_weakest_of_an_able_lab_do_not_improve_untrained(picked):
    false_gain, power = conditions.picked_group(80, picked)
    assert false_gain <= 0.1
    assert power >= 0.8


@pytest.mark.slow
@pytest.mark.parametrize("guessing", [0, 1 / 3])
def test_a_small_pilot_gives_no_change_between_unlike_forms(guessing):
    false_verdicts, power = conditions.small_pilot(50, guessing)
    assert false_verdicts <= 0.08
    assert power > 0.9


@pytest.mark.slow
def test_groups_on_different_items_keep_their_gap():
    gaps = [conditions.novices_and_experts(seed)[1] for seed in range(20)]
    assert np.mean(gaps) == pytest.approx(1.2, abs=0.06)
    for model in ("2pl", "3pl"):
        assert conditions.novices_and_experts(0, model)[0].summary["converged"]


@pytest.mark.slow
def test_two_populations_reach_the_maximum_that_a_general_optimiser_finds():
    rng = np.random.default_rng(0)
    ability = np.concatenate([rng.normal(-0.5, 0.8, 200), rng.normal(0.7, 1.2, 200)])
    answers = draw_answers(ItemParameters.rasch(np.linspace(-1, 1, 12)), ability, rng)
    answers[:200, 8:] = answers[200:, :4] = -1
    z, weights = np.polynomial.hermite_e.hermegauss(41)

    def deviance(x):
        total = 0
        for own, mean, sd in ((answers[:200], -x[12], x[13]), (answers[200:], x[12], x[14])):
            p = expit(mean + sd * z[:, None] - x[:12])
            logs = (own == 1) @ np.log(p).T + (own == 0) @ np.log1p(-p).T
            total -= logsumexp(logs, axis=1, b=weights / weights.sum()).sum()
        return total

    best = minimize(deviance, np.r_[np.zeros(13), 1, 1], method="L-BFGS-B", bounds=[(-2, 2)] * 15)
    fit = fg.calibrate(taken(answers), model="rasch")
    assert fit.summary["log_likelihood"] == pytest.approx(-best.fun, abs=0.01)
    assert fit.items["difficulty"].to_numpy() == pytest.approx(best.x[:12], abs=0.005)
    errors = [conditions.novices_and_experts(seed, "rasch")[0].bank.errors for seed in range(3)]
    # The gap's SD over repeated studies is about 0.09.
    across = np.r_[np.full(36, -1 / 36), np.zeros(8), np.full(36, 1 / 36)]
    assert all(0.07 < each.variance(across) ** 0.5 < 0.14 for each in errors)


def test_a_banks_misfit_and_size_lead_every_result(tmp_path):
    rng, halves = np.random.default_rng(0), ItemParameters.rasch(np.zeros(20))
    answers = taken(np.hstack([draw_answers(halves, rng.normal(0, 1.5, 400), rng) for _ in "ab"]))
    bank = fg.calibrate(answers).save(tmp_path, report=False) / "bank.json"
    forms = fg.forms(bank, count=2, length=10)
    retest = training_study(read_bank(bank), forms.forms).responses
    results = [
        fg.score(bank, answers, pass_mark=0),
        fg.change(bank, retest),
        fg.compare(bank, retest),
        fg.plan(bank),
        fg.link(bank, bank),
        forms,
    ]
    for result in results:
        assert "400 people, and its model does not fit" in result.findings.headline
    assert results[0].summary["bank_fits"] is False


@pytest.mark.slow
def test_every_site_is_tested():
    false_alarms, power = conditions.twenty_sites(20)
    assert (false_alarms <= 0.1, power) == (True, 1)
    answers = triad_test(2005, 40).responses.answers.copy()
    answers[1900:2000, :10] = 0
    sites = (*np.repeat(numbered("S", 20), 100).tolist(), *["tiny"] * 5)
    fit = fg.calibrate(taken(answers, groups=sites))
    assert fit.dif.filter("flagged", pl.col("harder_by") > 1, group="S020").height >= 9
    assert any("not checked for bias against 'tiny'" in each for each in fit.findings.points)


def test_auto_fits_no_guessing_to_a_handful_of_answers():
    for seed in range(60):
        fit = fg.calibrate(triad_test(40, 10, seed, guessing=1 / 3).responses)
        assert not fit.bank.parameters.has_guessing


@pytest.mark.slow
def test_sound_adaptive_answers_are_not_called_misfit():
    rng = np.random.default_rng(0)
    run = simulate_adaptive(BANK, rng.normal(0, 0.8, 600), StoppingRule(40), rng)
    for anchor in (None, BANK):
        fit = fg.calibrate(taken(run.answers), anchor=anchor)
        assert not fit.bank.misfit
        assert fit.analysis.model_fit.item_fit["misfits"].mean() < 0.05
        assert "does not fit" not in fit.findings.headline


@pytest.mark.slow
def test_a_plan_allows_for_guessing_and_for_the_day():
    assert fg.plan().analysis.bank.parameters.guessing[0] == pytest.approx(1 / 3, abs=0.001)
    hopeless = fg.plan(BANK, pass_mark=0, margin=0.5)
    assert hopeless.summary["items_for_pass_mark"] is None
    assert "vary too much from day to day" in hopeless.findings.headline

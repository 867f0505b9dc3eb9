import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import facegauge as fg
from facegauge.simulate.responses import draw_answers, triad_test
from facegauge.stats.irt.parameters import ItemParameters


def with_answers(test, answers):
    return replace(test.responses, answers=answers.astype(np.int8))


def two_dimensional(n_people, n_items, seed, correlation=0.3):
    rng = np.random.default_rng(seed)
    ability = rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], n_people)
    halves = [ItemParameters.rasch(rng.normal(-0.5, 0.9, n_items // 2)) for _ in range(2)]
    return np.hstack([draw_answers(half, ability[:, k], rng) for k, half in enumerate(halves)])


def test_recovers_known_difficulties_within_their_errors():
    test = triad_test(1000)
    fit = fg.calibrate(test.responses)
    z = (fit.items["difficulty"] - test.bank.parameters.difficulty) / fit.items["difficulty_se"]
    assert z.std() == pytest.approx(1, abs=0.15)
    assert fit.summary["ability_sd"] == pytest.approx(0.55, abs=0.04)
    assert (fit.summary["guessing"], fit.summary["n_parameters"]) == (0, 226)


def test_row_and_column_order_change_nothing():
    wide = triad_test(60, 20).wide()
    shuffled = wide.sample(fraction=1, shuffle=True, seed=1).select(wide.columns[::-1])
    one, other = fg.calibrate(wide), fg.calibrate(shuffled)
    assert_frame_equal(one.people, other.people)
    assert one.summary == other.summary


@pytest.mark.parametrize("model", ["auto", "rasch", "2pl", "3pl"])
def test_an_item_that_everyone_gets_right_is_flagged_and_finite(model):
    test = triad_test(40, 30)
    answers = test.responses.answers.copy()
    answers[:, 0], answers[:, 1], answers[:, 2] = 1, 0, -1
    fit = fg.calibrate(with_answers(test, answers), model=model)
    easy, hard = fit.items.head(2).to_dicts()
    assert fit.summary["converged"]
    assert -9 < easy["difficulty"] < -2
    assert 2 < hard["difficulty"] < 9
    assert "everyone right" in easy["note"]
    assert "key" in hard["note"]
    assert "T003" not in fit.bank.items
    assert "nobody answered" in fit.items.filter(item="T003")["note"].item()


def test_ability_rises_with_the_total_whatever_the_seed():
    staircase = (np.arange(5) < np.arange(6)[:, None]).astype(float)
    one, other = (fg.calibrate(staircase, seed=seed).people for seed in (1, 2))
    assert (one["ability"].diff().drop_nulls() > 0).all()
    assert_frame_equal(one, other)


def test_unlinked_blocks_are_refused_and_one_bridge_suffices():
    test = triad_test(100, 20)
    answers = test.responses.answers.copy()
    answers[:50, 10:] = answers[50:, :10] = -1
    with pytest.raises(fg.InputError, match="unlinked blocks"):
        fg.calibrate(with_answers(test, answers))
    answers[:, 5:15] = test.responses.answers[:, 5:15]
    assert fg.calibrate(with_answers(test, answers)).summary["converged"]


@pytest.mark.parametrize("answers", [[[1, 0, 1]], [[1], [0]], [[1, 0], [1, 0]], [[np.nan] * 2] * 2])
def test_too_little_to_calibrate(answers):
    with pytest.raises(fg.InputError):
        fg.calibrate(np.array(answers, float))


@pytest.mark.slow
@given(
    st.integers(0, 10**6),
    st.integers(2, 12),
    st.integers(2, 8),
    st.sampled_from(["auto", "2pl", "3pl"]),
)
def test_any_small_table_gives_finite_results_or_a_clear_error(seed, n_people, n_items, model):
    rng = np.random.default_rng(seed)
    answers = rng.choice([0, 1, np.nan], (n_people, n_items), p=[0.3, 0.55, 0.15])
    try:
        fit = fg.calibrate(answers, model=model)
    except fg.InputError:
        return
    assert np.isfinite(fit.bank.parameters.difficulty).all()
    assert fit.people["ability"].is_finite().all()
    assert (
        fit.people.filter(pl.col("ability").is_null())["note"].str.starts_with("not scored").all()
    )
    assert fit.findings.headline


def test_auto_finds_a_floor_and_then_scores_strong_people_alike_on_easy_and_hard_forms():
    test = triad_test(600, guessing=1 / 3)
    order = np.argsort(test.bank.parameters.difficulty)
    strong = draw_answers(test.bank.parameters, np.full(600, 1.5), np.random.default_rng(2))

    def gap(fit):
        forms = (with_answers(test, strong).take_items(part) for part in (order[:72], order[-72:]))
        easy, hard = (fg.score(fit, form).summary["mean_ability"] for form in forms)
        return abs(easy - hard) / fit.bank.ability_sd

    auto = fg.calibrate(test.responses)
    assert auto.summary["guessing"] == pytest.approx(1 / 3, abs=0.04)
    assert gap(auto) < 0.15
    assert gap(fg.calibrate(test.responses, model="rasch")) > 0.6


@pytest.mark.parametrize("guessing", [0.0, 0.03, 0.06, 0.1, 0.2])
@pytest.mark.parametrize("seed", range(4))
def test_auto_chooses_as_fitting_both_models_would(guessing, seed):
    answers = triad_test(200, 80, seed, guessing).responses
    options = ({"model": "rasch"}, {"guessing": "shared"})
    best = min(fg.calibrate(answers, **option).summary["bic"] for option in options)
    assert fg.calibrate(answers).summary["bic"] == best


@pytest.mark.parametrize("shape", [(197, 224), (500, 30)])
def test_two_dimensions_are_reported_and_one_is_not(shape):
    fit = fg.calibrate(two_dimensional(*shape, seed=0))
    assert fit.diagnostics["model_fits"] is False
    assert "more than one thing" in " ".join(fit.findings.cautions)
    assert fg.calibrate(two_dimensional(*shape, 0, correlation=1)).diagnostics["model_fits"]


def test_scattered_gaps_still_get_an_rmsea():
    gaps = np.random.default_rng(0).random((600, 100)) < 0.05
    two, one = two_dimensional(600, 100, 0), triad_test(600, 100).responses.answers
    good, bad = (fg.calibrate(np.where(gaps, np.nan, x)).diagnostics for x in (one, two))
    assert good["m2_p"] > 0.01 > bad["m2_p"]


def test_a_small_sample_s_luck_is_not_misfit():
    checks = [
        fg.calibrate(triad_test(35, 15, seed=s).responses).analysis.model_fit for s in range(20)
    ]
    assert sum(check.m2.rmsea > 0.06 for check in checks) >= 3
    assert sum(not check.margins_fit for check in checks) <= 1


def test_a_handful_of_people_cannot_vouch_for_a_test():
    assert "too few people" in fg.calibrate(np.tril(np.ones((6, 5)), -1)).findings.headline


def test_response_bias_is_named_and_follows_the_bank():
    rng = np.random.default_rng(0)
    bias = ItemParameters(np.resize([1.0, -1.0], 30), np.resize([-1.0, 1.0], 30), np.zeros(30))
    answers = draw_answers(bias, rng.normal(size=500), rng)
    fit = fg.calibrate(answers, model="2pl")
    assert "which answer people favour" in fit.findings.headline
    scored = fg.score(fit, answers).findings
    assert scored.headline.startswith("Do not use this result")
    assert "response bias" in " ".join(scored.cautions)
    assert fg.calibrate(answers).summary["model"] == "rasch"


def test_a_wrong_key_a_guesser_and_an_unfair_item_are_found():
    test = triad_test(1200, 100)
    answers, rng = test.responses.answers.copy(), np.random.default_rng(1)
    answers[:, 7] = 1 - answers[:, 7]
    answers[0] = rng.random(100) < 0.3
    harder = ItemParameters.rasch(test.bank.parameters.difficulty[[20]] + 1.0)
    answers[1::2, [20]] = draw_answers(harder, test.ability[1::2], rng)
    fit = fg.calibrate(with_answers(test, answers))
    assert "abler people" in fit.items["note"][7]
    assert fit.person_fit["at_chance"][0]
    assert fit.dif.filter("flagged")["item"].to_list() == ["T021"]


def test_a_real_group_difference_is_not_unfairness():
    test = triad_test(1000, 100)
    ability = test.ability + np.resize([0.0, 0.8], 1000)
    answers = draw_answers(test.bank.parameters, ability, np.random.default_rng(0))
    assert fg.calibrate(with_answers(test, answers)).diagnostics["n_dif_items"] == 0


def experts_on_old_and_new_items(guessing=0.0):
    """A bank of items 0 to 79, and an abler group's answers to items 40 to 119. Item 45 drifts."""
    test = triad_test(800, 120, guessing=guessing)
    old = fg.calibrate(test.responses.take_items(np.arange(80)))
    now = ItemParameters.rasch(
        test.bank.parameters.difficulty + 1.5 * (np.arange(120) == 45), guessing
    )
    answers = draw_answers(now, test.ability + 0.8, np.random.default_rng(5))
    return test, old, with_answers(test, answers).take_items(np.arange(40, 120))


@pytest.mark.parametrize("guessing", [0.0, 1 / 3])
def test_anchoring_adds_items_without_moving_the_scale(guessing):
    test, old, experts = experts_on_old_and_new_items(guessing)
    new = fg.calibrate(experts, anchor=old)
    assert new.bank.scale == old.bank.scale
    assert_frame_equal(new.bank.table().head(80), old.bank.table())
    error = new.bank.parameters.difficulty[80:] - test.bank.parameters.difficulty[80:]
    assert abs(np.median(error)) < 0.15
    assert new.summary["ability_mean"] == pytest.approx(0.8, abs=0.15)
    assert new.items.filter(pl.col("note").str.contains("drift"))["item"].to_list() == ["T046"]


@pytest.mark.parametrize("model", ["rasch", "2pl"])
def test_linking_recovers_the_shift_and_flags_drift(model, tmp_path):
    _, old, experts = experts_on_old_and_new_items()
    linked = fg.link(old, fg.calibrate(experts, model=model))
    assert linked.summary["shift"] == pytest.approx(0.8, abs=0.08)
    assert linked.summary["stretch"] == pytest.approx(1 if model == "rasch" else 0.55, abs=0.08)
    assert linked.items.filter("drifting")["item"].to_list() == ["T046"]
    saved = json.loads((linked.save(tmp_path) / "bank.json").read_text())
    assert (len(saved["items"]), saved["scale"]) == (120, old.bank.scale)


def test_a_floor_in_one_bank_alone_is_not_drift():
    answers = triad_test(1500, 60, guessing=0.15).responses
    linked = fg.link(fg.calibrate(answers, model="rasch"), fg.calibrate(answers, guessing=0.15))
    assert abs(linked.items["drift"].median()) < 0.05
    assert linked.summary["n_drifting"] == 0


@pytest.mark.parametrize("part", ["bank", "difficulties"])
def test_unrelated_tests_with_the_same_ids_are_not_linked(part):
    banks = [fg.calibrate(triad_test(400, 60, seed=seed).responses).bank for seed in (1, 2)]
    if part == "difficulties":
        banks = [bank.table().select("item", "difficulty") for bank in banks]
    with pytest.raises(fg.InputError, match="no link can be trusted"):
        fg.link(*banks)


def test_banks_with_nothing_in_common_are_never_joined():
    answers = triad_test(100, 40).responses
    first, second = answers.take_items(np.arange(20)), answers.take_items(np.arange(20, 40))
    with pytest.raises(fg.InputError, match="unlinked"):
        fg.link(fg.calibrate(first), fg.calibrate(second))
    with pytest.raises(fg.InputError, match="nothing ties"):
        fg.calibrate(second, anchor=fg.calibrate(first))


@pytest.mark.slow
def test_a_saved_bank_scores_as_the_fit_does(run, tmp_path):
    triad_test(80, 30, guessing=1 / 3).wide().write_csv(file := tmp_path / "answers.csv")
    run("calibrate", file, "--guessing", "1/3", "--out", tmp_path / "fit")
    run("score", tmp_path / "fit/bank.json", file, "--out", tmp_path / "scores", "--no-report")
    assert (tmp_path / "fit/people.csv").read_text() == (tmp_path / "scores/people.csv").read_text()


@pytest.mark.slow
def test_face_memory_matches_mirt(real_data):
    answers = real_data / "responses/face-memory.csv"
    fit = fg.calibrate(answers, model="rasch")
    figures = [fit.summary[name] for name in ("log_likelihood", "aic", "bic")]
    assert figures == pytest.approx([-41803.375, 83758.75, 84175.05], abs=0.02)
    assert fit.summary["ability_sd"] == pytest.approx(0.5546, abs=0.0005)
    expected = pl.read_csv(real_data / "reference/face-memory-rasch-items.csv")
    both = fit.items.join(expected, on="item")
    assert_allclose(both["difficulty"], both["difficulty_right"], atol=0.005)

    two = fg.calibrate(answers, model="2pl")
    # The reference grid stops at 6 SDs, short of one person, which costs it 0.27.
    assert -40355.795 < two.summary["log_likelihood"] < -40355.5
    assert "response bias" in two.html()

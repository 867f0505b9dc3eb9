"""Each shortcut in calibration and scoring, against the plain version."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.csgraph import connected_components
from scipy.stats import binom

import facegauge as fg
from facegauge.simulate.responses import draw_answers
from facegauge.stats.irt import e_step, standard_errors
from facegauge.stats.irt.fitting import fit_model
from facegauge.stats.irt.item_analysis import leading_eigenvalues
from facegauge.stats.irt.model import Model
from facegauge.stats.irt.parameters import ItemParameters
from facegauge.stats.irt.scoring import estimate_abilities
from facegauge.stats.irt.tally import Tally, alike_rows, item_blocks
from facegauge.stats.observations import Observations
from facegauge.stats.p_values import binomial_at_most
from tests.stats.irt import plain

MODELS = {
    "rasch": Model(),
    "floor": Model(guessing="shared", asymptote=0.25),
    "2pl": Model("per item"),
    "3pl": Model("per item", "per item", 1 / 3),
}
seeds = st.integers(0, 10**6)


def simulated(seed, n_people, n_items, kind="2pl", filled=1.0, sd=1.0):
    rng = np.random.default_rng(seed)
    slopes = rng.lognormal(0, 0.35 * (kind in ("2pl", "3pl")), n_items)
    guessing = np.full(n_items, 0.3 * (kind in ("floor", "3pl")))
    parameters = ItemParameters(slopes, rng.normal(0, 1, n_items), guessing)
    return parameters, draw_answers(parameters, rng.normal(0, sd, n_people), rng, filled)


def fit(answers, kind):
    return fit_model(Observations.of(answers), Tally.of(answers), MODELS[kind])


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize(
    ("n_people", "n_items", "filled"),
    [(300, 20, 1.0), (2500, 120, 1.0), (2500, 120, 0.7), (3000, 400, 0.06)],
    ids=["small", "single precision", "gaps", "sparse"],
)
def test_log_likelihood_is_that_of_a_fine_grid(kind, n_people, n_items, filled):
    answers = simulated(1, n_people, n_items, kind, filled)[1]
    found = fit(answers, kind)
    assert found.converged
    fine = plain.marginal_log_likelihood(found.parameters, answers, 0, found.ability_sd)
    assert found.log_likelihood == pytest.approx(fine, abs=0.02)


@pytest.mark.parametrize("kind", ["rasch", "2pl"])
def test_no_nearby_parameters_fit_better(kind):
    answers = simulated(2, 400, 225, kind, sd=1.8)[1]
    found, rng = fit(answers, kind), np.random.default_rng(0)
    a, b, c = (
        found.parameters.discrimination,
        found.parameters.difficulty,
        found.parameters.guessing,
    )
    inside = np.abs(a) < 4.9
    best = plain.marginal_log_likelihood(found.parameters, answers, 0, found.ability_sd)
    for shift, stretch in ((0.01, 1), (-0.01, 1), (0, 1.01), (0, 0.99)):
        moved = ItemParameters(a, b + inside * (shift + rng.normal(0, 0.001, 225)), c)
        assert plain.marginal_log_likelihood(moved, answers, 0, stretch * found.ability_sd) < best


@pytest.mark.parametrize("kind", MODELS)
def test_items_that_everyone_gets_right_leave_the_others_alone(kind):
    answers = simulated(6, 40, 30, kind)[1]
    padded = np.hstack([answers, np.ones((40, 60), np.int8)])
    alone, together = fit(answers, kind), fit(padded, kind)
    assert_allclose(together.parameters.difficulty[:30], alone.parameters.difficulty)
    assert together.ability_sd == alone.ability_sd
    assert (together.parameters.probability(0.0)[30:] > 0.98).all()
    fine = plain.marginal_log_likelihood(together.parameters, padded, 0, together.ability_sd)
    assert together.log_likelihood == pytest.approx(fine, abs=0.02)


def test_converting_batches_as_needed_changes_nothing(monkeypatch):
    answers = simulated(3, 500, 30, filled=0.9)[1]
    kept = fit(answers, "2pl")
    monkeypatch.setattr(e_step, "_KEEP_CONVERTED_UP_TO_CELLS", 0)
    monkeypatch.setattr(e_step, "_BATCH_PEOPLE", 64)
    assert_allclose(fit(answers, "2pl").point.vector, kept.point.vector, atol=1e-8)


@pytest.mark.parametrize("kind", ["rasch", "2pl"])
def test_item_by_item_errors_are_close_to_joint_ones(kind, monkeypatch):
    answers = simulated(4, 1000, 150, kind, filled=0.5)[1]
    found, tally, answers = fit(answers, kind), Tally.of(answers), Observations.of(answers)
    joint = standard_errors.standard_errors(answers, tally, found)
    monkeypatch.setattr(standard_errors, "MOST_JOINT_PARAMETERS", 0)
    apart = standard_errors.standard_errors(answers, tally, found)
    assert_allclose(apart.difficulty, joint.difficulty, rtol=0.05)


@pytest.mark.slow
@given(seeds, st.sampled_from(list(MODELS)), st.integers(1, 60))
def test_wle_solves_warms_equation(seed, kind, n_items):
    parameters, answers = simulated(seed, 6, n_items, kind, filled=0.8, sd=2.5)
    found = estimate_abilities(parameters, answers)
    for row, ability, se in zip(answers, found.ability, found.se, strict=True):
        if (row < 0).all():
            assert np.isnan(ability)
        else:
            assert (ability, se) == pytest.approx(
                plain.warm_estimate(parameters, row, ability), abs=2e-4
            )


@given(seeds, st.sampled_from(list(MODELS)))
def test_eap_and_map_match_brute_force(seed, kind):
    parameters, answers = simulated(seed, 8, 30, kind, sd=2.0)
    ability = np.linspace(-9, 9, 9001)
    joint = plain.log_likelihoods(parameters, answers, ability) - 0.5 * ((ability - 0.3) / 0.8) ** 2
    weights = np.exp(joint - joint.max(axis=1, keepdims=True))
    mean = weights @ ability / weights.sum(axis=1)
    assert_allclose(
        estimate_abilities(parameters, answers, "eap", 0.3, 0.8).ability, mean, atol=1e-5
    )
    mode = ability[joint.argmax(axis=1)]
    assert_allclose(
        estimate_abilities(parameters, answers, "map", 0.3, 0.8).ability, mode, atol=0.002
    )


@given(seeds, st.sampled_from(list(MODELS)), st.sampled_from(["wle", "eap", "map", "ml"]))
def test_a_score_is_the_same_alone_or_in_a_batch(seed, kind, method):
    parameters, answers = simulated(seed, 12, 25, kind, filled=0.8, sd=2.0)
    batch, seen = estimate_abilities(parameters, answers, method), answers[0] >= 0
    alone = estimate_abilities(parameters[seen], answers[:1, seen], method)
    assert (alone.ability[0], alone.se[0]) == pytest.approx(
        (batch.ability[0], batch.se[0]), abs=1e-4
    )
    assert (batch.lower < batch.ability).all()
    assert (batch.ability < batch.upper).all()
    assert np.isfinite([batch.lower, batch.upper]).all()


@given(seeds, st.integers(1, 40), st.integers(1, 12), st.floats(0.05, 1.0), st.booleans())
def test_tallies_groups_and_links(seed, n_people, n_items, filled, as_list):
    answers = simulated(seed, n_people, n_items, filled=filled)[1]
    table = Observations.of(answers).listed() if as_list else Observations.of(answers)
    tally, seen = Tally.of(table), answers >= 0
    assert_array_equal(tally.right, (answers == 1).sum(axis=1))
    assert_array_equal(tally.item_right, (answers == 1).sum(axis=0))
    assert_array_equal(tally.answered, seen.sum(axis=1))
    assert_array_equal(tally.item_answered, seen.sum(axis=0))
    rows, group = alike_rows(table, tally)
    assert_array_equal(seen[rows][group], seen)
    assert_array_equal(tally.right[rows][group], tally.right)
    used, blocks = seen.any(axis=0), item_blocks(table)
    expected = connected_components(seen.T @ seen)[1][used]
    assert_array_equal(blocks[used], np.unique(expected, return_inverse=True)[1])
    assert (blocks[~used] == -1).all()


def test_binomial_tail():
    right, answered = np.array([-1, 0, 3, 70, 600, 0]), np.array([5, 5, 9, 225, 2000, 0])
    assert_allclose(binomial_at_most(right, answered, 1 / 3), binom.cdf(right, answered, 1 / 3))


@pytest.mark.parametrize("shape", [(200, 30), (40, 60)])
def test_eigenvalues(shape):
    answers = simulated(5, *shape, "rasch")[1]
    expected = np.linalg.eigvalsh(np.corrcoef(answers.T))[::-1][:5]
    assert_allclose(leading_eigenvalues(answers, 5), expected, rtol=1e-4)


@pytest.mark.parametrize("filled", [1, 0.6])
@pytest.mark.parametrize("model", ["rasch", "2pl", "3pl"])
def test_leaving_out_the_nodes_that_a_batch_does_not_reach(monkeypatch, model, filled):
    rng = np.random.default_rng(9)
    ability = np.concatenate([rng.normal(0, 1, 550), rng.normal(3, 0.3, 50)])
    right = rng.logistic(ability[:, None] - rng.normal(size=60)) > 0
    # Guessers and blunders give posteriors with long tails.
    right = np.where(
        rng.random(right.shape) < rng.beta(1, 4, (600, 1)), rng.random(right.shape) < 1 / 3, right
    )
    answers = np.where(rng.random(right.shape) < filled, right, np.nan)
    whole = fg.calibrate(answers, model=model)
    monkeypatch.setattr(e_step, "_BATCH_PEOPLE", 12)
    narrow = fg.calibrate(answers, model=model)
    assert narrow.summary["log_likelihood"] == pytest.approx(
        whole.summary["log_likelihood"], abs=1e-3
    )
    assert narrow.items["difficulty"].to_numpy() == pytest.approx(
        whole.items["difficulty"], abs=1e-3
    )


@pytest.mark.parametrize("seed", range(6))
def test_steep_items_soon_get_the_fine_grid_that_they_need(seed):
    rng = np.random.default_rng(seed)
    ability = rng.choice([-2, 2], 3000) + rng.normal(0, 0.3, 3000)
    items = ItemParameters(rng.lognormal(0, 0.5, 15), rng.normal(0, 1.3, 15), np.zeros(15))
    found = fit(draw_answers(items, ability, rng, 1.0), "2pl")
    assert found.converged
    assert found.cycles < 60

"""Likelihood ratios allow for each person's use of the rating scale."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.optimize import brentq
from scipy.special import expit, ndtr

import facegauge as fg
from facegauge.casework.ratios_report import times
from facegauge.stats.fusion import ratios, scale_use
from facegauge.stats.fusion.ratios import LN_10
from validation import scale_use as study
from validation.real_sets import RATINGS
from validation.scale_use import BOLD, CAUTIOUS, ORDINARY, lone_ratios, simulated_test

MIXED = [CAUTIOUS, BOLD] * 10


@pytest.mark.slow
@pytest.mark.parametrize("group", [MIXED, [CAUTIOUS, BOLD, *[ORDINARY] * 18], MIXED[:6]])
def test_a_rare_plus_one_is_worth_more_than_a_routine_one(group):
    cautious, bold = study.stated_ratios(group, 120, runs=6)
    # The true ratios are 14.1 and 1.3.
    assert 8 < np.exp(cautious[:, 3].mean()) < 20
    assert 1 < np.exp(bold[:, 3].mean()) < 2
    stated = expit(-np.abs(bold[:, [0, -1]])).mean()
    assert stated > 0.85 * study.misleading_ends(BOLD)


def test_level_chances_agree_with_thresholds_found_one_by_one():
    usage = np.array([[0.02, 0.2, 0.5, 0.27, 0.01]])
    half = scale_use._D_PRIMES[10] / 2
    thresholds = np.array(
        [
            brentq(lambda t, share=share: ndtr(t - half) + ndtr(t + half) - 2 * share, -9, 9)
            for share in usage.cumsum()[:-1]
        ]
    )
    expected = np.diff(ndtr(thresholds + np.array([[half], [-half]])), prepend=0, append=1)
    assert scale_use._level_chances(usage)[10, 0] == pytest.approx(expected, rel=0.01)


def test_people_who_use_the_scale_alike_and_strangers_get_no_offsets():
    alike = fg.route(simulated_test([ORDINARY] * 20, 84, 0)).policy.ratios.model
    assert alike.scale_use.offsets.any(axis=1).sum() <= 1
    mixed = fg.route(simulated_test(MIXED, 84, 0)).policy.ratios.model
    assert mixed.scale_use.offsets.any(axis=1).tolist() == [True] * 20 + [False]


def test_offsets_that_foretell_nothing_are_dropped():
    rng, same = np.random.default_rng(0), np.arange(4000) % 2 == 0
    # Each of these is a true log ratio, as the evidence of this rater is.
    evidence, offsets = 2 * (same - 0.5) + np.sqrt(2) * rng.normal(size=(2, 4000))
    raters = np.tile([0, 1, 2, 2, 0, 0], (4000, 1))
    assert ratios.share_of_offsets(raters, evidence, offsets, same) > 0.8
    assert ratios.share_of_offsets(raters, evidence, rng.permutation(offsets), same) == 0


def test_an_unusual_guesser_gains_no_weight():
    test = simulated_test([ORDINARY] * 20, 84, 0)
    guesses = pl.Series(np.random.default_rng(0).choice([-2, 2], test.height))
    test = test.with_columns(rating=pl.when(person="P0").then(guesses).otherwise("rating"))
    assert np.abs(lone_ratios(fg.route(test), ["P0"])).max() < np.log(1.6)


def test_evidence_never_falls_on_a_long_scale():
    cuts = np.linspace(-1, 1, 40)
    rng, same = np.random.default_rng(0), np.arange(100) % 2 == 0
    latent = 2 * (same - 0.5) + rng.normal(size=(20, 100))
    values = np.searchsorted(cuts, latent * np.resize([0.3, 3], (20, 1))).astype(float)
    model = ratios.fit_ratio_model(values, None, same)
    assert model.scale_use.offsets[:-1].any(axis=1).all()
    evidence = model.evidence(np.arange(20)[:, None], np.tile(np.arange(-2, 43, 0.5), (20, 1)))
    assert (np.diff(evidence) >= -1e-9).all()


@pytest.mark.slow
def test_a_saved_policy_routes_and_records_by_each_persons_use(tmp_path):
    made = fg.route(simulated_test(MIXED, 120, 0), looks=1.5)
    path = made.save(tmp_path / "made", report=False) / "policy.json"
    assert (lone_ratios(path, ["P0", "P1"]) == lone_ratios(made, ["P0", "P1"])).all()

    names = [f"case {at}" for at in range(20)]
    ratings = pl.DataFrame({"person": [f"P{at}" for at in range(20)], "item": names, "rating": 1})
    asked = fg.decide(path, ratings, cases=names).next["item"].str.strip_prefix("case ").cast(int)
    assert len(asked) > 3
    assert (asked % 2 == 1).all()

    folder = fg.decide(path, ratings[:1], records=True).save(tmp_path / "decided", report=False)
    (record,) = (folder / "records").iterdir()
    assert f"about {times(lone_ratios(path, ['P0'])[0, 3] / LN_10)} times" in record.read_text()


@pytest.mark.parametrize("name", ["policy-v2.json", "policy-v2-route.json"])
def test_a_released_policy_gives_the_ratios_that_it_gave(name):
    ratings = {"person": ["P001", "P002", "P003"], "item": ["a", "a", "b"], "rating": [4, 5, 2]}
    decided = fg.decide(Path(__file__).parents[1] / "fixtures" / name, pl.DataFrame(ratings))
    from_release = [0.8539723105945852, -0.8927267517979893]
    assert decided.decisions["log10_lr"].to_list() == pytest.approx(from_release, abs=1e-12)


@pytest.mark.slow
@pytest.mark.skipif(not RATINGS.is_dir(), reason="the real data are not here")
@pytest.mark.parametrize("name", ["fingerprint-examiners", "true-false", "radiologists"])
def test_real_data_lose_nothing(name):
    with study.without_offsets():
        without = study.losses(name, splits=5)
    assert ((study.losses(name, splits=5) - without).mean(axis=0) < 0.005).all()

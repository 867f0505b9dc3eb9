"""Ratings, teams and calls where a lab breaks the papers' assumptions. All data are simulated."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import facegauge as fg
from facegauge.simulate.ratings import rating_test
from facegauge.stats.clusters import Clusters
from validation import conditions
from validation.conditions import long_table

TEST = rating_test(20, 200)
RATINGS = TEST.ratings


@pytest.fixture(scope="module")
def paired():
    return fg.pair(RATINGS, repeats=1)


@pytest.mark.slow
def test_skipping_unsure_items_raises_no_auc():
    skips = np.abs(RATINGS.values - 3) < 2
    skips &= np.random.default_rng(0).random(skips.shape) < 0.7
    table = long_table(np.where(skips, np.nan, RATINGS.values), "rating", same=RATINGS.same)
    honest = fg.accuracy(RATINGS).summary["mean_auc"]
    assert fg.accuracy(table.drop_nulls()).summary["mean_auc"] > honest + 0.02
    known = table.with_columns(skipped=skips.ravel())
    assert fg.accuracy(known).summary["mean_auc"] <= honest
    assert fg.accuracy(table).summary["mean_auc_lower"] < honest
    assert fg.pair(table).summary["held_out_lower"] < fg.pair(RATINGS).summary["held_out_auc"]


def test_no_rate_rests_on_the_middle_of_the_ratings_in_use():
    values = np.array([[4.0, 4, 1, 2, 6, 5, 6, 4]])
    table = long_table(values, "rating", same=np.arange(8) >= 4)
    assert "false_match_rate" not in fg.accuracy(table).summary
    for declared in (
        fg.accuracy(table, scale="1..7"),
        fg.accuracy(table.with_columns(scale_points=7)),
    ):
        assert declared.summary["false_match_rate"] == 0
        assert "inconclusive rate 37.5%" in " ".join(declared.findings.points)


@pytest.mark.slow
def test_fewer_errors_are_fewer_wrong_calls():
    test = rating_test(20, 1000)
    result, new = fg.fuse(test.ratings, test.machine), test.fresh(20_000)
    scores = fg.decide(result, new.ratings, new.machine).decisions
    same = dict(zip(new.ratings.items, new.ratings.same.tolist(), strict=True))
    scores = scores.with_columns(same=pl.col("item").replace_strict(same))
    for column, name in (("score", "held_out"), ("machine_score", "machine_alone")):
        called = pl.col(column) > pl.col(column).mean().over("team")
        wrong = scores.select((called != pl.col("same")).mean()).item()
        assert result.summary[f"{name}_wrong_calls"] == pytest.approx(wrong, abs=0.02)
    cut = 1 - result.summary["held_out_wrong_calls"] / result.summary["machine_alone_wrong_calls"]
    assert f"{cut:.0%} fewer errors" in " ".join(result.findings.points)
    assert f"{100 * result.summary['held_out_wrong_calls']:.1f} wrong" in result.findings.headline


@pytest.mark.slow
def test_intervals_cover_where_faces_recur():
    misses, power = conditions.recurring_faces(40)
    assert misses <= 0.1
    assert power > 0.8


@pytest.mark.slow
def test_folds_keep_an_identity_together():
    faces = np.arange(200) // 10
    table = long_table(
        RATINGS.values,
        "rating",
        same=RATINGS.same,
        identity_1=2 * faces,
        identity_2=2 * faces + ~RATINGS.same,
    )
    folds = fg.pair(table).analysis.validation.first_round
    assert sorted(len(set(faces[items])) * 10 - len(items) for items, _ in folds) == [0] * 5


@pytest.mark.parametrize("seed", range(5))
def test_the_clustered_variance_sums_over_items_that_share_a_face(seed):
    rng = np.random.default_rng(seed)
    faces = rng.integers(30, size=(300, 2))
    faces[::2, 1] = faces[::2, 0]
    influence = rng.normal(size=(2, 30))[:, faces].sum(axis=2) + rng.normal(size=(2, 300))
    shares = np.array([[bool({*a} & {*b}) for a in faces] for b in faces])
    plain = np.einsum("ri,ij,rj->r", influence, shares, influence) / (influence**2).sum(axis=1)
    ratio = Clusters(faces).design_effect(influence) / plain
    # What is left is the allowance for so few identities, which is the same for every row.
    assert 1 < ratio[0] < 1.3
    assert ratio[0] == pytest.approx(ratio[1])


@pytest.mark.slow
def test_model_chosen_items_give_no_advice_on_weights():
    result = fg.fuse(replace(RATINGS, chosen_by=("sface",) * 200), TEST.machine)
    assert "cannot show what weight a machine deserves" in result.findings.headline
    assert not any("of the say" in point for point in result.findings.points)
    assert "chosen to be hard" in fg.decide(result, RATINGS, TEST.machine).findings.headline


def test_opposed_partners_are_referred_with_their_ratings(paired):
    people = paired.pairs["person_a"].to_list() + paired.pairs["person_b"].to_list()
    for ends in ([5, 1], [1, 5]):
        new = pl.DataFrame({"person": people, "item": "x", "rating": np.repeat(ends, 10)})
        calls = fg.decide(paired, new, false_match_rate=0.2).decisions
        assert calls["call", "rating_a", "rating_b"].unique().rows() == [("refer", *ends)]
        assert calls["note"].str.contains("sure of same").all()


def test_a_broken_promise_leads_the_findings(paired):
    new = TEST.fresh(300).ratings
    assert fg.decide(paired, new, false_match_rate=0.05).findings.headline.startswith("10 teams")
    lookalikes = replace(new, same=new.same & (np.arange(300) % 3 > 0))
    said = fg.decide(paired, lookalikes, false_match_rate=0.05).findings
    assert said.headline.startswith("The policy does not hold")
    assert "false-match rate is" in said.headline
    assert said.next_step.startswith("Have these results checked")

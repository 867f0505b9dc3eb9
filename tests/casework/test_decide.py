from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import facegauge as fg
from facegauge.core.rating_scale import RatingScale
from facegauge.simulate.ratings import SEVEN_POINT, rating_test
from tests.casework.frames import long_table, machine_table, ratings_of
from validation.casework import random_teams

TEST = rating_test(8, 84)
FRESH = TEST.fresh(40)
NEW, SCORES = long_table(FRESH.ratings, truth=False), machine_table(FRESH.machine)


@pytest.fixture(scope="module")
def paired():
    return fg.pair(TEST.ratings, repeats=1)


@pytest.fixture(scope="module")
def fused():
    return fg.fuse(
        TEST.ratings, machine_table(TEST.machine).with_columns(model=pl.lit("a")), repeats=1
    )


@pytest.mark.slow
def test_one_case_is_decided_as_it_is_inside_a_batch(paired, fused):
    for policy, scores in ((paired, None), (fused, SCORES)):
        batch = fg.decide(policy, NEW, scores, false_match_rate=0.05).decisions
        for item in FRESH.ratings.items[:6]:
            own = None if scores is None else scores.filter(item=item)
            alone = fg.decide(policy, NEW.filter(item=item), own, false_match_rate=0.05)
            assert alone.decisions.equals(batch.filter(item=item))


def test_averaging_gives_the_mean_rating_with_exact_ties():
    test = ratings_of([[0.9, 0.8, 0.7, 0.0, 0.3, 0.1]] * 2, [1, 1, 1, 0, 0, 0])
    new = replace(ratings_of([[0.1, 0.3], [0.2, 0.0]], [0, 0]), same=None)
    assert fg.decide(fg.pair(test, method="average"), new).decisions["score"].to_list() == [
        0.15,
        0.15,
    ]


@pytest.mark.slow
@pytest.mark.parametrize("method", ["weighted", "average"])
@pytest.mark.parametrize("levels", [5, 2])
def test_calls_keep_to_both_rates_on_fresh_items(method, levels):
    def coarse(ratings):
        yes = 1.0 * (ratings.values > 3)
        return ratings if levels == 5 else replace(ratings, values=yes, scale=RatingScale.of(yes))

    found = []
    for seed in range(6):
        test = rating_test(20, 120, seed)
        policy = fg.pair(coarse(test.ratings), method=method, repeats=1)
        new = coarse(test.fresh(1000, seed).ratings)
        summary = fg.decide(policy, new, false_match_rate=0.05, miss_rate=0.1).summary
        found.append(
            [summary[key] for key in ("observed_false_match_rate", "observed_miss_rate", "n_same")]
        )
    false_matches, misses, n_same = np.mean(found, axis=0)
    assert false_matches < 0.055
    assert misses < 0.11
    assert n_same > 2500


def test_a_rate_that_the_test_cannot_support_is_refused(paired):
    assert fg.decide(paired, NEW).summary["lowest_false_match_rate"] == pytest.approx(1 / 43)
    assert fg.decide(paired, NEW, false_match_rate=0.0233).summary["n_same"] > 0
    with pytest.raises(fg.InputError, match=r"at least 99 different-identity items.*0\.0233"):
        fg.decide(paired, NEW, false_match_rate=0.01)


def test_among_whole_teams_a_missing_partner_and_a_stranger_get_clear_outcomes(paired):
    first, team = paired.pairs.select("person_a", "team").row(0)
    new = NEW.filter((pl.col("person") != first) | (pl.col("item") != "N001"))
    new = pl.concat([new, pl.DataFrame({"person": ["P099"], "item": ["N001"], "rating": [3.0]})])
    result = fg.decide(paired, new, false_match_rate=0.1)
    row = result.decisions.filter(team=team, item="N001").row(0)
    assert row[2:5] == (None, "refer", f"no rating from {first}")
    assert result.summary["unknown_people"] == ["P099"]
    assert result.summary["n_unscored"] == 1
    with pytest.raises(fg.InputError, match="nobody who rated is in the policy"):
        fg.decide(paired, NEW.with_columns(pl.col("person") + "x"))


def test_a_case_without_a_machine_score_rests_on_its_people(fused, paired):
    decisions = fg.decide(fused, NEW, SCORES.slice(1), false_match_rate=0.1).decisions
    (row,) = decisions.filter(item="N001").rows(named=True)
    assert (row["note"], row["call"]) == (
        "no machine score",
        ("different", "same")[int(FRESH.ratings.same[0])],
    )
    one = NEW.filter(person="P001")
    without, by_pair = fg.decide(fused, one), fg.decide(paired, one)
    assert "40 cases came without its score" in without.findings.cautions[0]
    assert np.corrcoef(without.decisions["log10_lr"], by_pair.decisions["log10_lr"])[0, 1] > 0.99


def rated(**ratings):
    return pl.DataFrame({"person": list(ratings), "item": "x", "rating": list(ratings.values())})


def test_any_raters_get_one_row_and_more_of_them_say_more():
    paired = fg.pair(rating_test(8, 400, design=SEVEN_POINT).ratings, repeats=1)
    firsts = paired.pairs["person_a"].to_list()
    ratios = []
    for size in (1, 2, 3):
        (row,) = fg.decide(paired, rated(**dict.fromkeys(firsts[:size], 1))).decisions.rows(
            named=True
        )
        assert row["team"] == "+".join(firsts[:size])
        ratios.append(row["log10_lr"])
    assert 0 < ratios[0] < ratios[1] < ratios[2] < 3 * ratios[0]
    team = paired.pairs.row(0)[:2]
    assert fg.decide(paired, rated(**dict.fromkeys([*team, firsts[1]], 1))).decisions.height == 1


def test_several_teams_keep_their_rows_beside_the_ratio_from_everyone(paired):
    decisions = fg.decide(paired, NEW).decisions
    assert decisions.height == 4 * 40
    assert decisions.select("item", "case_log10_lr").n_unique() == 40


def test_a_newcomer_counts_as_an_average_member_and_is_named(paired):
    result = fg.decide(paired, rated(Newcomer=5))
    known = [
        fg.decide(paired, rated(**{name: 5})).decisions["log10_lr"].item()
        for name in TEST.ratings.people
    ]
    assert min(known) < result.decisions["log10_lr"].item() < max(known)
    assert "unknown member of the group: Newcomer" in result.decisions["note"].item()
    assert "'Newcomer'" in result.findings.cautions[0]
    respelt = fg.decide(paired, rated(p001=5), alike_ids="same")
    assert respelt.decisions.equals(fg.decide(paired, rated(P001=5)).decisions)
    assert "Read the person 'p001' as 'P001'" in respelt.origins[1].description


@pytest.mark.slow
@pytest.mark.parametrize("size", [1, 3])
def test_calls_from_any_raters_keep_their_rate_and_their_ratios_hold(size):
    found = []
    for seed in range(6):
        test, rng = rating_test(20, 120, seed), np.random.default_rng(seed)
        table, _, same = random_teams(test.fresh(1500, seed).ratings, size, rng, 1500)
        table = table.with_columns(same=np.repeat(same, size))
        summary = fg.decide(fg.pair(test.ratings, repeats=1), table, false_match_rate=0.05).summary
        found.append([summary["observed_false_match_rate"], summary["cllr"] - summary["cllr_min"]])
        assert not summary["broken_promises"]
    assert (np.mean(found, axis=0) < [0.055, 0.04]).all()


@pytest.mark.slow
def test_a_longer_test_supports_stronger_ratios():
    sure = rated(**dict.fromkeys(TEST.ratings.people[:7], 5))
    for n_items, low, high in ((12, 0.5, 1.5), (600, 2, 3.2)):
        result = fg.decide(fg.pair(rating_test(40, n_items).ratings, repeats=1), sure)
        assert low < result.decisions["log10_lr"].max() == result.summary["highest_log10_lr"] < high


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"false_match_rate": 0.05}])
def test_a_base_rate_gives_the_share_of_calls_that_are_wrong(options):
    errors = []
    for seed in range(10):
        test, rng = rating_test(20, 300, seed), np.random.default_rng(seed)
        fresh = test.fresh(20_000, seed).ratings
        rare = fresh.take_items(np.flatnonzero(~fresh.same | (rng.random(20_000) < 1 / 19)))
        table, _, same = random_teams(rare, 2, rng, len(rare.items))
        result = fg.decide(fg.pair(test.ratings, repeats=1), table, base_rate=0.05, **options)
        wrong = 1 - same[result.decisions.filter(call="same")["item"].cast(int)].mean()
        errors.append(result.summary["share_of_same_wrong"] - wrong)
        assert "of the 'same' calls" in result.findings.headline
    assert abs(np.mean(errors)) < 0.03


def test_a_base_rate_makes_no_call_against_the_evidence(paired):
    decisions = fg.decide(paired, NEW, base_rate=0.999999).decisions
    assert set(decisions.filter(pl.col("log10_lr") < 0)["call"]) == {"refer"}


def test_a_record_says_who_said_what_and_keeps_text_as_text(paired):
    table = pl.concat(
        [rated(P001=5, **{"<b>": 4}), rated(P002=1).with_columns(item=pl.lit("../y"))]
    )
    files = dict(fg.decide(paired, table, records=True).files(report=False))
    page = files["records/case-x.html"].decode()
    assert "more probable if the images show one person" in page
    assert "&lt;b&gt;</td><td>4</td><td>did not take it" in page
    assert 'P001</td><td>5</td><td class="wrap">skill of' in page
    assert "cases like the test" in page
    assert "show two different people than" in files["records/case-___y.html"].decode()


def test_a_policy_carries_its_direction_to_new_cases(fused):
    def backwards(ratings, scores):
        return (
            ratings.with_columns(rating=6 - pl.col("rating")),
            scores.with_columns(score=1 - pl.col("score")),
        )

    test = backwards(long_table(TEST.ratings), machine_table(TEST.machine))
    policy = fg.fuse(*test, reverse=True, machine_reverse=True, repeats=1)
    expected = fg.decide(fused, NEW, SCORES).decisions["score"].to_list()
    for flags in ({}, {"reverse": True, "machine_reverse": True}):
        result = fg.decide(policy, *backwards(NEW, SCORES), **flags)
        assert result.decisions["score"].to_list() == pytest.approx(expected)
        assert "lower ratings were read as the same" in " ".join(result.findings.points)


def test_a_policy_carries_its_words_to_new_cases():
    words = ["no", "unlikely", "unsure", "likely", "yes"]

    def in_words(table):
        return table.with_columns(pl.col("rating").replace_strict(range(1, 6), words))

    policy = fg.pair(in_words(long_table(TEST.ratings)), scale=words, method="average", repeats=1)
    numeric = fg.decide(fg.pair(TEST.ratings, method="average", repeats=1), NEW).decisions
    assert (fg.decide(policy, in_words(NEW)).decisions["score"] + 3).equals(numeric["score"])
    with pytest.raises(fg.InputError, match="made with `scale='no,unlikely"):
        fg.decide(policy, in_words(NEW), scale=words[::-1])


@pytest.mark.parametrize(
    ("ratings", "scores", "options", "message"),
    [
        (NEW.with_columns(pl.col("rating") + 2), SCORES, {}, r"person 'P001', item .* 1 to 5"),
        (NEW.with_columns(pl.col("rating") / 4 + 1), SCORES, {}, "whole numbers"),
        (NEW.with_columns(rating=6 - pl.col("rating")), SCORES, {}, "run backwards"),
        (NEW, SCORES.with_columns(score=1 - pl.col("score")), {}, "run backwards"),
        (NEW, SCORES.with_columns(pl.col("score") * 100), {}, "far from"),
        (NEW, SCORES.with_columns(pl.col("score") / 100), {}, "every value lies between"),
        (NEW, SCORES, {"reverse": True}, "`reverse=True` was given"),
        (NEW, SCORES, {"machine_reverse": True}, "`machine_reverse=True` was given"),
        (NEW, SCORES.with_columns(model=pl.lit("b")), {}, "needs scores from 'a'"),
        (NEW, SCORES, {"cases": ["a"]}, "asks nobody in turn"),
        (NEW.clear(), SCORES, {}, "no ratings"),
        (NEW, SCORES, {"miss_rate": 0.1}, "Add `false_match_rate`"),
        (NEW, SCORES, {"false_match_rate": 5}, "`false_match_rate` cannot be"),
    ],
)
def test_cases_that_the_policy_was_not_made_for_are_refused(
    fused, ratings, scores, options, message
):
    with pytest.raises(fg.InputError, match=message):
        fg.decide(fused, ratings, scores, **options)


def test_a_pairing_policy_refuses_a_machine_and_known_backwards_ratings(paired):
    with pytest.raises(fg.InputError, match="Leave out `machine`"):
        fg.decide(paired, NEW, SCORES)
    with pytest.raises(fg.InputError, match="same direction"):
        fg.decide(paired, long_table(FRESH.ratings).with_columns(rating=6 - pl.col("rating")))


def test_teams_never_share_a_name():
    ratings = replace(TEST.ratings.take_people(np.arange(4)), people=("a", "a+b", "b+c", "c"))
    policy = fg.pair(ratings, fix=[("a", "b+c"), ("a+b", "c")], repeats=1)
    assert fg.decide(policy, ratings).decisions["team"].n_unique() == 2


def test_a_small_test_may_have_missed_the_last_step_of_its_scale():
    policy = fg.pair(ratings_of([[4, 3, 3, 4, 1, 2, 1, 2]] * 2, [1] * 4 + [0] * 4))

    def rated(value):
        return pl.DataFrame({"person": ["P001", "P002"], "item": "new", "rating": value})

    four, five = (fg.decide(policy, rated(value)).decisions["score"].item() for value in (4, 5))
    with pytest.raises(fg.InputError, match="`same_scale=True`"):
        fg.decide(policy, rated(7))
    assert four < five < fg.decide(policy, rated(7), same_scale=True).decisions["score"].item()


@pytest.mark.slow
def test_teams_picked_for_their_luck_still_keep_the_rate():
    found = []
    for seed in range(12):
        test = rating_test(80, 38, seed, design=replace(SEVEN_POINT, share_same=0.5, highest=97))
        policy = fg.pair(test.ratings, method="average", repeats=1)
        summary = fg.decide(policy, test.fresh(500, seed).ratings, false_match_rate=0.05).summary
        found += [summary["observed_false_match_rate"], summary["observed_miss_rate"]]
    assert np.mean(found) < 0.056


@pytest.mark.parametrize(
    "bend",
    [np.asarray, np.exp, lambda x: np.exp(3 * x), lambda x: expit(4 * x), lambda x: (2 * x) // 1],
    ids=["straight", "skewed", "likelihood ratio", "probability", "whole numbers"],
)
def test_new_cases_on_an_open_scale_are_not_refused(bend):
    rng = np.random.default_rng(2)

    def cases(same):
        values = bend(2.5 * (same - 0.5) + rng.normal(size=(7, len(same))))
        ratings = ratings_of(values[1:], same)
        return ratings, pl.DataFrame({"item": ratings.items, "score": values[0]})

    policy = fg.fuse(*cases(np.arange(60) % 2), repeats=1)
    assert fg.decide(policy, *cases(np.arange(400) % 2)).summary["n_ratings_beyond_test"] > 0
    for kind in (0, 1):
        assert fg.decide(policy, *cases(np.full(30, kind))).summary["n_unscored"] == 0


def test_scores_that_have_drifted_past_the_tests_bring_a_caution(fused):
    assert not fg.decide(fused, NEW, SCORES).findings.cautions
    drifted = fg.decide(fused, NEW, SCORES.with_columns(pl.col("score") + 0.25))
    assert "Outside the range seen in the test" in drifted.findings.cautions[0]


def test_a_policy_from_a_tiny_test_scores_cases_and_says_that_it_supports_no_calls():
    tiny = rating_test(4, 4).ratings
    result = fg.decide(fg.pair(tiny), tiny)
    assert result.decisions["score"].count() == 2 * 4
    assert result.summary["lowest_false_match_rate"] is None
    assert "too short to support same or different calls" in result.html()


def test_the_record_of_a_case_with_only_a_machine_score_speaks_of_no_team(fused):
    table = NEW.with_columns(rating=pl.when(pl.col("item") != "N001").then("rating"))
    files = dict(fg.decide(fused, table, SCORES, records=True).files(report=False))
    assert "teams judged" not in files["records/case-N001.html"].decode()
    assert "8 teams judged" in files["records/case-N002.html"].decode()

"""Rating tests on one scale, from a pilot to verdicts and change."""

import json
import pickle
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize
from scipy.stats import multivariate_normal, norm

import facegauge as fg
from facegauge.io.bank import bank_bytes, bank_from_bytes
from facegauge.proficiency.adaptive import StoppingRule, simulate_adaptive
from facegauge.proficiency.criteria.stages import stage_confidence
from facegauge.simulate.proficiency import MEAN, PairTest, examiners
from facegauge.stats.irt.ratings.scoring import RatingEquations
from facegauge.stats.irt.scoring import estimate_abilities
from facegauge.stats.roc import auc
from validation import ratings as validation

WORDS = ["exclusion", "leans against", "inconclusive", "leans for", "identification"]


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture(scope="module")
def test():
    return PairTest.drawn(80, np.random.default_rng(0))


@pytest.fixture(scope="module")
def people():
    return examiners(200, np.random.default_rng(2))


@pytest.fixture(scope="module")
def pilot(test, people):
    return test.table(people, np.random.default_rng(3))


@pytest.fixture(scope="module")
def fit(pilot):
    return fg.calibrate(pilot)


def refusal(verb, *arguments, **options):
    with pytest.raises(fg.InputError) as raised:
        verb(*arguments, **options).summary  # noqa: B018
    return str(raised.value)


def test_skill_leaning_and_boldness_are_told_apart(fit, test, people):
    found = fit.people.select("ability", "leaning", pl.col("boldness").log()).to_numpy()
    correlations = np.corrcoef(found.T, people.T)[:3, 3:]
    assert (correlations.diagonal() > 0.85).all()
    assert np.abs(correlations - np.diag(correlations.diagonal())).max() < 0.2
    assert fit.summary["thresholds"] == pytest.approx(test.thresholds, abs=0.06)
    errors = fit.items["difficulty"] - (test.difficulty - people[:, 0].mean())
    assert 0.75 < np.sqrt(np.mean((errors / fit.items["difficulty_se"]).to_numpy() ** 2)) < 1.25
    assert fit.diagnostics["model_fits"]
    assert fit.diagnostics["reliability"] == pytest.approx(correlations[0, 0] ** 2, abs=0.05)
    assert fit.diagnostics["n_misfitting_items"] + fit.diagnostics["n_erratic_people"] < 3


def test_scores_agree_with_a_plain_optimiser(fit, test, rng):
    pairs, answers = fit.bank.pairs, (test.rate(examiners(8, rng), rng) - 1).astype(np.int8)
    thresholds, sign = pairs.thresholds, np.where(pairs.same, 1, -1)
    cuts = np.concatenate([[-np.inf], thresholds.values, [np.inf]])

    def cost(person, given):
        mean = sign * (person[0] - pairs.difficulty) / 2 + person[1]
        below = norm.cdf(
            [cuts[given + at] / np.exp(person[2]) for at in (0, 1)],
            mean,
            thresholds.sd_ratio ** (sign / 2),
        )
        apart = (person - [0, thresholds.leaning, 0]) ** 2 * thresholds.style_precision
        return 3 * np.log1p(apart / 5).sum() - np.log(below[1] - below[0]).sum()

    plain = [minimize(cost, np.zeros(3), args=(row,)).x[0] for row in answers]
    assert estimate_abilities(pairs, answers, "ml").ability == pytest.approx(plain, abs=0.003)


@pytest.mark.slow
@pytest.mark.parametrize(
    "truth", ["The model, 5 points", "0 to 100", "Same pairs 1.3 times as noisy"]
)
def test_scores_are_unbiased_and_covered(truth):
    bias, coverage = validation.recovery(validation.TRUTHS[truth], n_pilots=4, n_people=400).T
    assert np.abs(bias).max() < 0.05
    assert ((coverage > 0.93) & (coverage < 0.97)).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("truth", "gain"), [({}, 0.6), ({"sd_ratio": 1.3, "blunders": 0.03}, 0.55)]
)
def test_a_change_of_style_is_no_change_of_skill(truth, gain, rng):
    """Blunders shrink the scale by about a tenth."""
    test, bank, _ = validation.pilot(rng, **truth)
    staff = examiners(1500, rng)
    tables = (
        test.table(staff + shift, rng, occasion=name) for name, shift in validation.SHIFTS.items()
    )
    order = list(validation.SHIFTS)
    result = fg.change(bank, pl.concat(tables), before="nothing", after="skill", order=order)
    assert result.occasions["change"].to_list() == pytest.approx([0, 0, 0, gain], abs=0.06)
    assert result.summary["verdict"] == "improved"


@pytest.mark.slow
@pytest.mark.parametrize("habit", validation.HABITS)
def test_intervals_hold_for_people_who_leave_steps_unused(habit):
    bias, coverage = validation.recovery({}, 3, 400, validation.HABITS[habit]).T
    assert coverage.min() > 0.93
    assert bias.max() < 0.08


@pytest.mark.parametrize("habit", validation.HABITS)
def test_the_auc_is_the_one_that_a_persons_own_steps_give(fit, test, rng, habit):
    steps, people = validation.HABITS[habit], examiners(300, rng)
    table = test.table(people, rng).with_columns(pl.col("rating").replace(range(1, 6), steps))
    scored, same = fg.score(fit, table).people, np.arange(80 * 100) % 2 == 0
    again = np.hstack([test.rate(people, rng) for _ in range(100)])
    truth = auc(np.take(steps, again - 1).astype(float), same)
    found, lower, upper = scored["auc", "auc_lower", "auc_upper"].to_numpy().T
    assert abs((found - truth).mean()) < 0.012
    assert ((lower < truth) & (truth < upper)).mean() > 0.92


def test_boldness_shows_who_avoids_the_ends_of_the_scale(fit, test, rng):
    table = test.table(examiners(50, rng), rng)
    timid = table.with_columns(pl.col("rating").clip(2, 4))
    assert fg.score(fit, timid).people["boldness"].median() < 0.7


@pytest.mark.slow
@pytest.mark.parametrize("answer", [lambda table: table, validation.skipping])
def test_two_stages_keep_the_error_rate_and_skipping_gains_nothing(answer):
    passed, failed = validation.verdict_rates(1.3, 4, 500, answer, stages=2)
    assert passed < 0.03
    assert failed < 0.04 or answer is validation.skipping


def test_the_boundary_for_two_stages_is_pococks():
    bound = norm.ppf(stage_confidence(0.975, 2))
    assert bound == pytest.approx(2.178, abs=0.001)
    assert multivariate_normal.cdf(
        [bound] * 2, cov=[[1, 0.5**0.5], [0.5**0.5, 1]]
    ) == pytest.approx(0.975, abs=1e-4)


@pytest.mark.slow
def test_a_second_stage_follows_only_an_undecided_sitting_and_counts_only_new_items(fit, test, rng):
    staff = examiners(300, rng, MEAN + 0.7)
    first = test.table(staff, rng, test.items[:40], occasion="1")
    both = pl.concat([first, test.table(staff, rng, test.items[40:], occasion="2")])
    one, two = fg.score(fit, both, pass_mark=0, stages=2).people.partition_by("occasion")
    assert ((one["verdict"] == "undecided") == (two["stage"] == 2)).all()
    assert one.filter(verdict="pass")["more_items"].is_null().all()
    hopeful = (one["more_items"] <= 40).fill_null(False)
    assert (two.filter(hopeful)["verdict"] == "pass").mean() > 0.5
    again = pl.concat([first, first.with_columns(occasion=pl.lit("2"))])
    assert fg.score(fit, again, pass_mark=0, stages=2).people["stage"].max() == 1


@pytest.mark.slow
def test_intervals_for_the_whole_bank_hold_from_a_hard_form():
    assert min(validation.rate_coverage(400).values()) > 0.92


@pytest.mark.slow
def test_marks_in_a_labs_terms_mean_what_they_say(fit, test, people, pilot, rng):
    def at_mark(**mark):
        skill = fg.score(fit, pilot, **mark).summary["pass_mark"] + people[:, 0].mean()
        return skill, test.rate(np.tile([skill, 0, 0], (2000, 1)), rng)

    ratings = at_mark(pass_auc=0.8)[1]
    assert np.mean(
        np.sign(ratings[:, ::2, None] - ratings[:, None, 1::2])
    ) / 2 + 0.5 == pytest.approx(0.8, abs=0.01)
    ratings = at_mark(pass_correct=0.6)[1]
    assert np.mean([ratings[:, ::2] > 3, ratings[:, 1::2] < 3]) == pytest.approx(0.6, abs=0.015)
    assert np.mean(people[:, 0] < at_mark(pass_percentile=20)[0]) == pytest.approx(0.2, abs=0.07)
    abler = fg.score(fit, test.table(people + np.array([1, 0, 0]), rng))
    gap = at_mark(pass_percentile=50, reference=abler)[0] - at_mark(pass_percentile=50)[0]
    assert gap == pytest.approx(1, abs=0.12)
    assert "only one pass mark" in refusal(fg.score, fit, pilot, pass_mark=0, pass_auc=0.8)


def test_rules_fail_people_and_their_luck_is_stated(fit, test, people, rng):
    staff = examiners(3000, rng, people[:, 0].mean() + rng.normal(0, 0.26, 3000))
    table = test.table(staff, rng, test.items[:20])
    result = fg.score(fit, table, most_false_matches=0, most_misses=2)
    wrong = (pl.col("rating") - 3) * (2 * pl.col("same") - 1) < 0
    counts = table.group_by("person").agg(
        false=(wrong & (pl.col("same") == 0)).sum(), miss=(wrong & (pl.col("same") == 1)).sum()
    )
    broke = counts.sort("person").select((pl.col("false") > 0) | (pl.col("miss") > 2)).to_series()
    assert ((result.people["verdict"] == "fail") == broke).all()
    assert result.rules["average_person"].to_list() == pytest.approx(
        result.rules["n_failed"] / 3000, abs=0.04
    )


@pytest.mark.slow
def test_forms_are_balanced_and_carry_their_criteria(fit, pilot, tmp_path):
    for method in ("random", "optimised"):
        made = fg.forms(fit, 3, 20, pass_auc=0.8, most_misses=4, method=method)
        assert made.difficulty["n_same"].to_list() == [10] * 3
    assert made.summary["equal"]
    stored = made.save(tmp_path / "forms") / "bank.json"
    scored = fg.score(stored, pilot)
    assert scored.summary["criteria"] == {"pass_auc": 0.8, "most_misses": 4}
    assert not scored.findings.cautions
    assert "not those that were stored" in fg.score(stored, pilot, pass_mark=0).findings.cautions[0]


def test_a_sheet_lists_errors_only_if_allowed(fit, pilot):
    one = pilot.filter(person="P001")
    missed = one.filter(pl.col("rating") < 3, same=1)["item"][0]
    for allowed in (False, True):
        files = dict(fg.score(fit, one, sheets=True, list_errors=allowed).data_files())
        assert (missed in files["sheets/person-P001.html"].decode()) == allowed


@pytest.mark.slow
def test_any_way_of_writing_the_ratings_gives_the_same_scores(fit, pilot, rng):
    in_words = pilot.with_columns(pl.col("rating").replace_strict([1, 2, 3, 4, 5], WORDS))
    backwards = pilot.with_columns(rating=6 - pl.col("rating"))
    worded, turned = fg.calibrate(in_words, scale=WORDS), fg.calibrate(backwards, reverse=True)
    wide = pilot.pivot("item", index="person", values="rating")
    renamed = pilot.with_columns(item="x" + pl.col("item").str.reverse())[
        rng.permutation(pilot.height)
    ]
    results = (
        worded,
        turned,
        fg.score(worded, in_words.drop("same")),
        fg.score(worded, pilot, scale="1..5"),
        fg.score(turned, backwards, reverse=True),
        fg.score(turned, pilot),
        fg.score(fit, backwards, reverse=True),
        fg.score(bank_from_bytes(bank_bytes(fit.bank)), wide),
        fg.calibrate(wide, key=pilot["item", "same"].unique()),
        fg.calibrate(renamed),
        fg.score(fit, pickle.loads(pickle.dumps(fit))),
    )
    for result in results:
        assert result.people["ability"].to_list() == pytest.approx(fit.people["ability"], abs=2e-3)


def test_two_choice_answers_with_a_truth_take_this_route(pilot):
    chosen = pilot.with_columns(rating=(pl.col("rating") > 3).cast(int))
    marked = chosen.with_columns(correct=(pl.col("rating") == pl.col("same")).cast(int)).drop(
        "rating"
    )
    fit = fg.calibrate(marked)
    assert fit.summary["model"] == "rating"
    for other in (fg.calibrate(chosen), fg.score(fit, marked.drop("same"))):
        assert other.people["ability"].to_list() == pytest.approx(fit.people["ability"])
    assert "mean same and different?" in refusal(
        fg.score, fit, marked.pivot("item", index="person", values="correct")
    )
    wide = fg.score(fit, chosen.pivot("item", index="person", values="rating"), scale="0..1")
    assert wide.people["ability"].to_list() == pytest.approx(fit.people["ability"])
    rasch = fg.calibrate(marked, "rasch")
    assert fg.score(rasch, marked).people["ability"].equals(rasch.people["ability"])


@pytest.mark.slow
def test_ratings_that_do_not_belong_with_the_bank_are_caught(fit, pilot):
    def changed(**columns):
        return pilot.with_columns(**columns)

    assert fg.score(fit, pilot).summary["mismatch"] is None
    assert "not on the bank's scale" in refusal(fg.score, fit, changed(rating=pl.col("rating") - 3))
    assert "truth differs" in refusal(fg.score, fit, changed(same=1 - pl.col("same")))
    backwards = 6 - pl.col("rating")
    assert "reverse" in refusal(fg.calibrate, changed(rating=backwards))
    assert "both same and different" in refusal(fg.calibrate, pilot.filter(same=1))
    one_item = pl.when(item="M001").then(backwards).otherwise("rating")
    for kind, rating in {
        "backwards": backwards,
        "items": one_item,
        "other scale": pl.col("rating").clip(1, 4),
    }.items():
        assert fg.score(fit, changed(rating=rating)).summary["mismatch"] == kind
    document = json.loads(bank_bytes(fit.bank))
    document["ratings"]["thresholds"].pop()
    assert "damaged" in refusal(bank_from_bytes, json.dumps(document).encode())


def test_a_wrong_key_is_told_from_a_pair_that_misleads(test, people, rng):
    difficulty = np.concatenate([[3.5, -0.5], test.difficulty[2:]])
    table = replace(test, difficulty=difficulty).table(people, rng)
    items = fg.calibrate(
        table.with_columns(same=pl.when(item="M002").then(1).otherwise("same"))
    ).items
    assert items["note"][0].startswith("misleads")
    assert items["note"][1].endswith("check the key")
    assert items["note"].str.contains("key").sum() == 1


def test_a_pairs_signal_is_told_from_its_pull(rng):
    test = PairTest.drawn(60, rng, slope_sd=0.4)
    items = fg.calibrate(test.table(examiners(2000, rng), rng)).items
    pull = np.where(items["same"], -0.5, 0.5) * test.difficulty
    assert np.corrcoef(items["signal"], test.slopes)[0, 1] > 0.9
    assert np.corrcoef(items["pull"], pull)[0, 1] > 0.9


def test_a_second_skill_and_an_unfair_pair_are_reported(test, people, rng):
    apart = [test.table(examiners(200, rng), rng, test.items[at:][:40]) for at in (0, 40)]
    assert fg.calibrate(pl.concat(apart)).diagnostics["model_fits"] is False
    unfair = replace(test, difficulty=test.difficulty + 2 * (np.arange(80) == 4))
    others = unfair.table(people, rng, group="b").with_columns(person="B" + pl.col("person"))
    dif = fg.calibrate(pl.concat([test.table(people, rng, group="a"), others])).dif.filter(
        "flagged"
    )
    assert dif["item"].to_list() == ["M005"]
    assert dif["harder_by"].item() == pytest.approx(2, abs=0.5)


@pytest.mark.slow
def test_experts_on_harder_pairs_join_the_scale_in_three_ways(test, people, rng):
    ranked = np.array(test.items)[np.argsort(test.difficulty)]
    novices = test.table(people, rng, ranked[:55], group="novices")
    experts = test.table(people + np.array([1, 0.3, 0]), rng, ranked[25:], group="experts")
    experts = experts.with_columns(person="E" + pl.col("person"))
    first, both = fg.calibrate(novices), pl.concat([novices, experts])
    for joined in (
        fg.link(first, fg.calibrate(experts)),
        fg.calibrate(experts, anchor=first),
        fg.calibrate(both),
    ):
        means = (
            fg.score(joined, both).people.group_by("group").agg(pl.mean("ability")).sort("group")
        )
        assert means["ability"][0] - means["ability"][1] == pytest.approx(1, abs=0.1)
    apart = both.filter(pl.col("item").is_in(list(ranked[:40])) == (pl.col("group") == "novices"))
    assert "unlinked" in refusal(fg.calibrate, apart)
    assumed = fg.calibrate(apart.drop("group"))
    assert "assumes" in assumed.findings.headline
    assert assumed.items["difficulty_se"].min() > 0.4


@pytest.mark.slow
def test_compare_sees_skill_and_not_caution(fit, test, people, rng):
    shifts = {"a": (0, 0, 0), "cautious": (0, -0.5, -0.5), "able": (0.5, 0, 0)}
    tables = (test.table(people + shift, rng, group=name) for name, shift in shifts.items())
    result = fg.compare(
        fit, pl.concat(tables).with_columns(person=pl.col("group") + pl.col("person"))
    )
    assert (result.group_pairs["verdict"] == "undecided").to_list() == [
        "able" not in pair for pair in result.group_pairs["group_a", "group_b"].rows()
    ]
    assert result.summary["transfer"]["low"]["n_drifting"] <= 2


@pytest.mark.slow
def test_a_plan_foretells_the_verdicts(fit, test, people, rng):
    planned = fg.plan(fit, length=40, pass_mark=-0.5, margin=1).summary["pass_mark_power"]
    form, rates = fg.forms(fit, 1, 40, pass_mark=-0.5).forms["item"], []
    for gap, verdict in ((-1, "fail"), (1, "pass")):
        staff = examiners(2000, rng, rng.normal(people[:, 0].mean() - 0.5 + gap, 0.26, 2000))
        rates.append(
            fg.score(fit, test.table(staff, rng, form), pass_mark=-0.5).summary[f"n_{verdict}"]
            / 2000
        )
    assert planned == pytest.approx(min(rates), abs=0.06)


@pytest.mark.slow
def test_an_adaptive_test_balances_the_pairs_and_is_unbiased(fit, rng):
    run = simulate_adaptive(fit.bank, np.full(400, 1.0), StoppingRule(30), rng)
    n_same = ((run.answers >= 0) & fit.bank.pairs.same).sum(axis=1)
    assert n_same.min() >= 10
    assert n_same.max() <= 20
    assert run.ability.mean() == pytest.approx(1, abs=0.07)
    assert run.se.mean() < (30 * fit.bank.pairs.information(1.0).mean()) ** -0.5


@pytest.mark.parametrize("seed", range(12))
def test_any_ratings_get_finite_ordered_scores(fit, seed):
    rng = np.random.default_rng(seed)
    pairs = fit.bank.pairs[rng.permutation(80)[: rng.choice([1, 2, 5, 40])]]
    answers = rng.choice(
        [-2, -1, 0, 1, 2, 3, 4], (200, len(pairs)), p=rng.dirichlet([0.3] * 7)
    ).astype(np.int8)
    answers[:7] = (
        pairs.best_answers,
        4 - pairs.best_answers,
        *(np.full(len(pairs), k) for k in range(5)),
    )
    found, given = estimate_abilities(pairs, answers), (answers != -1).any(axis=1)
    assert np.isfinite(RatingEquations(pairs).people(answers[given]).values).all()
    assert ((found.lower < found.ability) & (found.ability < found.upper) & (found.se > 0))[
        given
    ].all()
    assert np.isfinite([found.lower, found.upper])[:, given].all()
    assert found.ability[0] > found.ability[1]


@pytest.mark.parametrize("seed", range(12))
def test_any_small_pilot_gives_a_report_or_a_clear_refusal(seed):
    rng = np.random.default_rng(seed)
    cuts = tuple(np.sort(rng.normal(size=rng.choice([1, 2, 6, 50]))))
    test = PairTest.drawn(rng.choice([2, 4, 12]), rng, thresholds=cuts)
    table = test.table(examiners(rng.choice([2, 3, 30]), rng, rng.choice([0, 2, 8])), rng)
    try:
        fit = fg.calibrate(table.sample(fraction=rng.choice([0.7, 1.0]), seed=seed))
    except fg.InputError:
        return
    assert fit.people["ability"].is_finite().all()
    assert "nan" not in str(fit.findings).lower().split()
    assert bank_from_bytes(bank_bytes(fit.bank)).items == fit.bank.items


@pytest.mark.slow
@pytest.mark.parametrize("name", ["fingerprint-examiners", "true-false"])
def test_ability_foretells_auc_from_unlike_forms_of_real_data(real_data, name):
    assert (real_data / "ratings" / f"{name}.csv").exists()
    same, unlike, _ = validation.foretelling(name, 8)
    assert unlike[1] > unlike[0] + 0.08
    assert same[1] > same[0] - 0.03

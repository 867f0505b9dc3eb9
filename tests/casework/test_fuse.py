import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy import stats

import facegauge as fg
from facegauge.casework.fuse.choice import ThresholdRule
from facegauge.simulate.ratings import FIVE_POINT, SEVEN_POINT, rating_test
from tests.casework.frames import long_table, machine_table, plain_auc

TEST = rating_test(16, 60, design=SEVEN_POINT)
RATINGS, MACHINE = TEST.ratings, TEST.machine


def fuse(ratings=RATINGS, machine=MACHINE, **options):
    return fg.fuse(ratings, machine, repeats=1, **options)


@pytest.mark.parametrize("scaling", ["sd", "printed"])
@pytest.mark.parametrize("gap", ["signed", "absolute"])
@pytest.mark.parametrize("separation", [0.8, 2.4])
def test_the_threshold_rule_is_the_papers(scaling, gap, separation):
    test = rating_test(16, 60, design=replace(SEVEN_POINT, machine_separation=separation))
    values, same, scores = test.ratings.values, test.ratings.same, test.machine.scores
    spread = values.std(ddof=1) if scaling == "sd" else 1
    scaled = stats.zscore(scores, ddof=1) * spread + values.mean()
    alone = plain_auc(scores, same)
    gaps = np.array([alone - plain_auc(own, same) for own in values]).round(12)
    gaps = np.abs(gaps) if gap == "absolute" else gaps
    fused = np.array([plain_auc((own + scaled) / 2, same) for own in values])
    system = {limit: np.where(gaps <= limit, fused, alone).mean() for limit in sorted(gaps)}
    # Fusing nobody is the last resort.
    choices = system | {-np.inf: alone}
    best = max(choices, key=lambda limit: round(choices[limit], 12))

    result = fuse(test.ratings, test.machine, method="threshold", scaling=scaling, gap=gap)
    keys = ("machine_auc", "generic_auc", "threshold", "intelligent_auc", "in_sample_auc")
    assert [result.summary[key] for key in keys] == pytest.approx(
        [alone, fused.mean(), best if best in system else None, choices[best], choices[best]]
    )
    assert result.sweep["auc"].to_list() == pytest.approx([*system.values()])
    assert result.people["weight"].to_list() == (0.5 * (gaps <= best)).tolist()


def test_the_rank_tests_agree_with_scipy():
    result = fuse(method="threshold")
    alone, generic, optimal = (
        result.analysis.systems.aucs[name]
        for name in ("individuals", "generic fusion", "optimal dyads")
    )
    paired = stats.wilcoxon((alone - generic).round(12), correction=True, method="approx")
    unpaired = stats.mannwhitneyu(alone.round(12), optimal.round(12), method="asymptotic")
    found = result.tests.filter(first="individuals").select("second", "statistic", "p")
    assert found.filter(second="generic fusion").row(0)[1:] == pytest.approx(
        (paired.statistic, 3 * paired.pvalue)
    )
    assert found.filter(second="optimal dyads").row(0)[1:] == pytest.approx(tuple(unpaired))


@pytest.mark.slow
@pytest.mark.parametrize(("design", "n_items"), [(FIVE_POINT, 84), (SEVEN_POINT, 20)])
def test_weighting_beats_the_rule_and_the_machine_on_fresh_items(design, n_items):
    found = []
    for seed in range(10):
        test = rating_test(20, n_items, seed, design=design)
        fresh = test.fresh(600, seed)
        results = [
            fuse(test.ratings, test.machine, method=each) for each in ("threshold", "weighted")
        ]
        areas = [fg.decide(each, fresh.ratings, fresh.machine).summary["auc"] for each in results]
        found.append([fg.dyad_auc(fresh.machine.scores[None], fresh.ratings.same)[0, 0], *areas])
    machine, rule, weighted = 1 - np.mean(found, axis=0)
    assert weighted < 0.9 * min(rule, machine)


@pytest.mark.parametrize("method", ["weighted", "threshold"])
def test_a_useless_person_is_named_unless_a_person_must_be_kept(method):
    values = RATINGS.values.copy()
    values[0] = -values[0]
    ratings = replace(RATINGS, values=values)
    assert "P001" in fuse(ratings, method=method).summary["no_weight"]
    assert fuse(ratings, method=method, keep_person=True).people["weight"].min() >= 0.25


def test_a_machine_that_guesses_gets_little_say():
    test = rating_test(
        16, 200, design=replace(FIVE_POINT, machine_separation=0.0, machine_overlap=0.0)
    )
    assert fuse(test.ratings, test.machine).people["weight"].min() > 0.8


def test_a_backwards_machine_is_refused_until_declared():
    distances = machine_table(MACHINE).with_columns(score=1 - pl.col("score"))
    with pytest.raises(fg.InputError, match="`machine_reverse=True`"):
        fuse(machine=distances)
    declared = fuse(machine=distances, machine_reverse=True).summary
    assert declared["held_out_auc"] == pytest.approx(fuse().summary["held_out_auc"])


def test_scores_are_matched_by_item_and_gaps_are_named():
    shuffled = machine_table(MACHINE).filter(pl.col("item") != "C007").reverse()
    result = fuse(machine=shuffled)
    assert result.summary["unscored_items"] == ["C007"]
    assert result.summary["machine_auc"] == pytest.approx(
        plain_auc(np.delete(MACHINE.scores, 6), np.delete(RATINGS.same, 6))
    )


@pytest.mark.parametrize(
    ("machine", "message"),
    [
        (replace(MACHINE, scores=np.ones(60)), "same score"),
        (TEST.fresh(60).machine, "scored none of the rated items"),
        (replace(MACHINE, scores=np.where(RATINGS.same, MACHINE.scores, np.nan)), "both kinds"),
        ([MACHINE, MACHINE], "than one machine is named"),
    ],
)
def test_unusable_machines_are_refused(machine, message):
    with pytest.raises(fg.InputError, match=message):
        fuse(machine=machine)


@pytest.mark.parametrize("recorded_in", ["ratings", "machine"])
def test_the_model_that_chose_the_items_is_refused_as_a_partner(recorded_in):
    tables = {"ratings": long_table(RATINGS), "machine": machine_table(MACHINE)}
    tables[recorded_in] = tables[recorded_in].with_columns(chosen_by=pl.lit("SFace"))

    def with_model(name):
        return fuse(tables["ratings"], tables["machine"].with_columns(model=pl.lit(name)))

    with pytest.raises(fg.InputError, match="chose the items"):
        with_model("sface")
    assert not with_model("dlib").findings.cautions


def test_a_machines_name_that_is_mistyped_on_one_row_is_named():
    names = ["Net", *["net"] * (len(RATINGS.items) - 1)]
    table = pl.DataFrame({"item": RATINGS.items, "score": MACHINE.scores, "model": names})
    with pytest.raises(fg.InputError, match="'Net' scored 1 of the"):
        fg.fuse(RATINGS, table)


def test_a_nameless_machine_on_chosen_items_draws_a_caution():
    ratings = long_table(RATINGS).with_columns(chosen_by=pl.lit("sface"))
    assert "those of 'sface'" in fuse(ratings, machine_table(MACHINE)).findings.cautions[0]


def test_several_machines_share_the_say_by_what_each_adds():
    test, rng = rating_test(8, 400), np.random.default_rng(0)
    same, first = test.ratings.same, test.machine
    second = replace(first, name="second", scores=1000 * (2.3 * same + rng.normal(size=400)))
    guesser = replace(first, name="guesser", scores=rng.normal(size=400))
    result = fuse(test.ratings, [first, second, guesser])
    weights = dict(result.machines.select("machine", "weight").rows())
    assert weights["guesser"] < 0.1
    assert weights["machine"] == pytest.approx(weights["second"], abs=0.15)
    assert result.summary["machine_alone_auc"] > result.machines["auc"].max() + 0.02
    assert fuse(test.ratings, [guesser, second, first]).people.equals(result.people)


def test_with_gaps_the_machine_is_judged_on_each_persons_items():
    test = rating_test(10, 80, filled=0.5)
    masked = np.where(np.isnan(test.ratings.values), np.nan, test.machine.scores)
    expected = np.mean([plain_auc(own, test.ratings.same) for own in masked])
    assert fuse(test.ratings, test.machine).summary["machine_alone_auc"] == pytest.approx(expected)


def test_referring_the_least_sure_cases_gives_most_of_the_gain():
    test = rating_test(10, 2000)
    table = fuse(test.ratings, test.machine).referrals
    none, third, every = (table.filter(referred=x)["fused_accuracy"].item() for x in (0, 0.35, 1))
    assert none == pytest.approx(stats.norm.cdf(FIVE_POINT.machine_separation / 2), abs=0.015)
    assert third - none > 0.8 * (every - none) > 0.02
    assert table["person_accuracy"][-1] < none


@pytest.mark.slow
def test_the_command_writes_its_files(run, tmp_path):
    long_table(RATINGS).write_csv(tmp_path / "ratings.csv")
    machine_table(MACHINE).write_csv(tmp_path / "scores.csv")
    inputs, out = (tmp_path / "ratings.csv", "--machine", tmp_path / "scores.csv"), tmp_path / "out"
    run("fuse", *inputs, "--out", out, "--repeats", 1)
    summary = json.loads((out / "summary.json").read_text())
    assert summary["held_out_lower"] < summary["held_out_auc"] < summary["held_out_upper"]
    assert pl.read_csv(out / "people.csv").height == 16
    assert "The threshold sweep" in (out / "report.html").read_text()
    run(
        "decide", out / "policy.json", *inputs, "--false-match-rate", 0.1, "--out", tmp_path / "new"
    )
    assert pl.read_csv(tmp_path / "new" / "decisions.csv").columns[:3] == ["team", "item", "score"]
    decided = json.loads((tmp_path / "new" / "summary.json").read_text())
    assert decided["auc"] == pytest.approx(summary["in_sample_auc"])


@pytest.mark.parametrize(("scaling", "generic"), [("printed", 0.86836), ("sd", 0.88654)])
def test_real_data_agree_with_the_reference(real_data, scaling, generic):
    ratings, machine = (
        real_data / "ratings" / f"radiologists{end}.csv" for end in ("", "-machine")
    )
    summary = fuse(ratings, machine, method="threshold", scaling=scaling).summary
    found = [summary[key] for key in ("machine_auc", "alone_auc", "generic_auc")]
    assert found == pytest.approx([0.81693, 0.84866, generic], abs=5e-6)


@pytest.mark.parametrize("unit", [1e200, 1e-200])
def test_values_too_extreme_to_square_are_refused(unit):
    test = rating_test(4, 20)
    ratings, scores = long_table(test.ratings), machine_table(test.machine)
    with pytest.raises(fg.InputError, match="logarithms"):
        fg.fuse(ratings.with_columns(pl.col("rating") * unit), scores)
    with pytest.raises(fg.InputError, match="logarithms"):
        fg.fuse(ratings, scores.with_columns(pl.col("score") * unit))


def test_the_critical_zone_reaches_only_as_far_as_people_were_seen_to_help():
    def zone(person_auc, fused_auc, is_absolute):
        aucs = np.array(person_auc), np.full(len(person_auc), 0.8), np.array(fused_auc)
        rule = ThresholdRule(None, *aucs, is_absolute)
        return rule.threshold, rule.critical_zone

    assert zone([0.88, 0.78], [0.9, 0.82], True) == pytest.approx((0.08, 0.02))
    assert zone([0.88, 0.78], [0.9, 0.79], True) == pytest.approx((0.08, 0))
    assert zone([0.88, 0.78, 0.7], [0.9, 0.82, 0.75], False) == pytest.approx((0.02, 0.02))

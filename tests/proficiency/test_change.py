"""Each person's change: the interval, its false alarms and its power."""

import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq

import facegauge as fg
from facegauge.simulate.responses import training_study, triad_test
from facegauge.stats.arrays import Z95
from facegauge.stats.irt.parameters import ItemParameters
from facegauge.stats.irt.scoring import CONTINUITY, estimate_abilities, score_limits

BANK = triad_test().bank
FORMS = {length: fg.forms(BANK, count=2, length=length).forms for length in (36, 72)}
FLAT = pl.DataFrame({"item": [f"I{n}" for n in range(80)], "difficulty": 0.0})


def simulate(n, length=36, **options):
    return training_study(BANK, FORMS[length], n_trained=n, **{"n_control": 0, **options})


def sittings(*rows):
    """Answers to FLAT from (person, occasion, form, number right of 40)."""
    return pl.DataFrame(
        [
            (person, occasion, f"I{40 * form + n}", int(n < right))
            for person, occasion, form, right in rows
            for n in range(40)
        ],
        schema=["person", "occasion", "item", "correct"],
        orient="row",
    )


def retest(before, after, **options):
    answers = sittings(("p", "before", 0, before), ("p", "after", 1, after))
    return fg.change(FLAT, answers, **options).people.row(0, named=True)


def test_a_baseline_comes_before_numbered_occasions():
    labels = ("baseline", "week 2", "week 6", "week 10")
    answers = sittings(*(("p", label, at % 2, 20) for at, label in enumerate(labels)))
    found = fg.change(FLAT, answers, before="baseline", after="week 10")
    assert tuple(found.trajectories["occasion"]) == labels


def test_one_perfect_score_that_sways_the_mean_is_named_in_the_headline():
    rows = [(f"p{n}", "before", 0, 20) for n in range(11)] + [("q", "before", 0, 40)]
    rows += [(f"p{n}", "after", 1, 25) for n in range(11)] + [("q", "after", 1, 30)]
    said = fg.change(FLAT, sittings(*rows)).findings
    assert "swayed by 1 person at the test's top" in said.headline
    assert "Without 1 person at the top" in said.points[0]
    assert said.points[0].endswith("mean change is +0.50.")


def test_limits_on_equal_items_are_wilson_s():
    n, right = 40, np.arange(1, 40)
    parameters, answers = (
        ItemParameters.rasch(np.zeros(n)),
        (np.arange(n) < right[:, None]).astype(np.int8),
    )
    limits = score_limits(parameters, answers, estimate_abilities(parameters, answers).ability, Z95)
    for side, found in zip((-1, 1), limits, strict=True):
        x = right + side * CONTINUITY
        p = (x + Z95**2 / 2 + side * Z95 * np.sqrt(x * (n - x) / n + Z95**2 / 4)) / (n + Z95**2)
        assert found == pytest.approx(np.log(p / (1 - p)), abs=0.015)


def test_limits_under_3pl_solve_the_score_equation():
    rng = np.random.default_rng(0)
    parameters = ItemParameters(
        rng.uniform(0.6, 2, 50), rng.normal(0, 1, 50), rng.uniform(0, 0.3, 50)
    )
    answers = parameters.simulate(rng.uniform(-0.5, 1, 10), rng).astype(np.int8)
    answers[:, :5] = -1
    ability = estimate_abilities(parameters, answers).ability
    lower, upper = score_limits(parameters, answers, ability, Z95)

    def excess(theta, row, side):
        p = parameters[5:].probability(theta)
        slope = (parameters[5:].probability(theta + 1e-6) - p) / 1e-6
        weight, information = slope / (p * (1 - p)), slope**2 / (p * (1 - p))
        allowance = CONTINUITY * np.average(weight, weights=information)
        return -side * weight @ (row[5:] - p) - allowance - Z95 * np.sqrt(information.sum())

    for row, at, low, high in zip(answers, ability, lower, upper, strict=True):
        assert low == pytest.approx(brentq(excess, at - 1.6, at, (row, -1)), abs=0.015)
        assert high == pytest.approx(brentq(excess, at, at + 1.6, (row, 1)), abs=0.015)


@pytest.mark.parametrize("guessing", [0, 1 / 3])
@pytest.mark.parametrize("aim", ["full", "split"])
@pytest.mark.parametrize(("true_sd", "told"), [(0.0, 0.0), (0.22, None)])
def test_false_alarms_stay_under_6_percent_on_36_items(guessing, aim, true_sd, told):
    bank = triad_test(guessing=guessing).bank
    forms = fg.forms(bank, count=2 if aim == "full" else 1, length=36, aim=aim).forms
    ability = np.repeat([-1.5, -0.75, 0, 0.75, 1.5], 2500)
    day = true_sd / (1 - guessing)
    options = {"n_control": 0, "gain": 0, "ability": ability, "occasion_sd": day}
    study = training_study(bank, forms, n_trained=len(ability), **options)
    verdict = fg.change(bank, study.responses, occasion_sd=told).people["verdict"].to_numpy()
    alarms = (verdict != "undecided").reshape(5, -1).mean(axis=1)
    assert alarms.max() < 0.06
    assert alarms.mean() > 0.025


def test_ignoring_the_day_would_raise_false_alarms():
    answers = simulate(4000, 72, gain=0, occasion_sd=0.22).responses
    assert fg.change(BANK, answers).summary["n_undecided"] > 0.945 * 4000
    assert fg.change(BANK, answers, occasion_sd=0).summary["n_undecided"] < 0.91 * 4000


def test_wide_variation_raises_the_allowance_but_real_changes_do_not():
    noisy = fg.change(BANK, simulate(2000, 72, gain=0, occasion_sd=0.35).responses).summary
    assert noisy["occasion_sd_source"] == "raised"
    assert noisy["n_undecided"] > 0.93 * 2000

    gain = np.tile([-2.0, 0.0, 2.0], 200)
    mixed = fg.change(BANK, simulate(600, 72, gain=gain).responses)
    assert mixed.summary["occasion_sd"] == pytest.approx(0.22, abs=0.025)
    verdict = mixed.people["verdict"].to_numpy()
    assert (verdict[gain < 0] == "declined").mean() > 0.9
    assert (verdict[gain > 0] == "improved").mean() > 0.8


@pytest.mark.parametrize("true_sd", [0.15, 0.45])
def test_a_control_group_measures_the_day(true_sd):
    study = simulate(50, 72, n_control=2000, occasion_sd=true_sd, practice=0.3)
    assert fg.change(BANK, study.responses).summary["occasion_sd"] == pytest.approx(
        true_sd, abs=0.04
    )


def test_intervals_cover_the_true_change():
    study = simulate(3000, gain=np.linspace(-1, 1.5, 3000), occasion_sd=0.22)
    people, truth = fg.change(BANK, study.responses, occasion_sd=0.22).people, study.truth["gain"]
    covered = (people["lower"].fill_null(-99) < truth) & (truth < people["upper"].fill_null(99))
    assert 0.94 < covered.mean() < 0.975
    assert (people["change"] - truth).mean() == pytest.approx(0, abs=0.04)


@pytest.mark.slow
@given(st.integers(0, 40), st.integers(0, 40))
def test_a_verdict_agrees_with_its_interval_and_reverses_with_time(before, after):
    row, back = retest(before, after), retest(after, before)
    decided = row["verdict"] != "undecided"
    assert np.isfinite([row["change"], row["se"]]).all()
    assert decided == (abs(row["change"]) > (row["smallest_detectable"] or np.inf))
    assert decided == (row["p"] < 0.05)
    assert decided == ((row["lower"] or -1) > 0 or (row["upper"] or 1) < 0)
    assert back["change"] == pytest.approx(-row["change"], abs=1e-6)
    assert {row["verdict"], back["verdict"]} in ({"undecided"}, {"improved", "declined"})


def test_perfect_scores():
    assert retest(33, 40)["verdict"] == "improved"
    assert retest(38, 40)["verdict"] == "undecided"
    both = retest(40, 40)
    assert (both["verdict"], both["upper"], both["note"]) == (
        "undecided",
        None,
        "at a form's limit",
    )


def test_a_person_is_judged_alike_alone_and_in_a_batch():
    table = simulate(12).table
    batch, alone = (fg.change(BANK, each).people for each in (table, table.filter(person="P003")))
    for column in ("change", "se", "lower", "upper", "smallest_detectable"):
        assert alone[column][0] == pytest.approx(batch[column][2], abs=1e-3)


def test_calibration_error_counts_only_where_the_items_differ():
    rough = FLAT.with_columns(difficulty_se=0.5)
    for form, added in ((1, 2 * 0.5**2 / 40), (0, 0)):
        answers = sittings(("p", "before", 0, 20), ("p", "after", form, 28))
        exact, doubted = (fg.change(bank, answers).people["se"][0] for bank in (FLAT, rough))
        assert doubted**2 - exact**2 == pytest.approx(added, abs=1e-9)


def test_people_seen_once_are_listed_with_the_reason():
    answers = sittings(
        *(("both", "before", 0, 20), ("both", "after", 1, 22)),
        *(("early", "before", 0, 20), ("late", "after", 1, 20)),
    )
    found = fg.change(FLAT, answers)
    assert found.people["note"].to_list() == [
        None,
        "no answers on 'after'",
        "no answers on 'before'",
    ]
    assert found.people["verdict"].to_list() == ["undecided", None, None]
    assert found.summary["n_not_retested"] == 2


def test_trajectories_follow_time_and_flag_items_met_on_any_earlier_occasion():
    answers = sittings(("p", "week 10", 0, 38), ("p", "week 1", 0, 15), ("p", "week 2", 1, 16))
    found = fg.change(FLAT, answers, before="week 2", after="week 10")
    assert found.trajectories.select("occasion", "repeated_items", "verdict").rows() == [
        ("week 1", 0, None),
        ("week 2", 0, None),
        ("week 10", 40, "improved"),
    ]
    assert found.people["note"][0] == "may have remembered items"
    assert any("same items twice" in caution for caution in found.findings.cautions)
    order = ["week 2", "week 10"]
    ordered = fg.change(FLAT, answers, before="week 2", after="week 10", order=order)
    assert ordered.trajectories["occasion"].to_list() == order


def test_row_order_does_not_matter():
    table = simulate(25, n_control=25).table
    shuffled = table.sample(fraction=1, shuffle=True, seed=0)
    assert fg.change(BANK, table).people.equals(fg.change(BANK, shuffled).people)


@pytest.mark.parametrize(
    ("edit", "options", "message"),
    [
        (None, {"before": "pre"}, "no occasion 'pre'.*'before', 'after'"),
        (None, {"before": "after"}, "both 'after'"),
        (None, {"control": "sham"}, "no group 'sham'.*'trained'"),
        (None, {"order": ["after", "before"]}, "`order` must name"),
        (None, {"occasion_sd": float("nan")}, "`occasion_sd`"),
        (None, {"untrained": True, "control": "trained"}, "either"),
        (pl.col("person") + pl.col("occasion"), {}, "nobody answered on both"),
        (pl.col("item") + "x", {}, "no item in common"),
    ],
)
def test_bad_input_is_refused(edit, options, message):
    table = simulate(3).table
    with pytest.raises(fg.InputError, match=message):
        fg.change(BANK, table if edit is None else table.with_columns(edit), **options)


def test_answers_with_no_occasions_are_refused():
    with pytest.raises(fg.InputError, match="no occasion column"):
        fg.change(BANK, triad_test(5).responses)


@pytest.mark.parametrize(("n_trained", "n_control"), [(1, 0), (2, 1), (0, 9)])
def test_a_handful_of_people_gives_a_whole_report(n_trained, n_control):
    bank = replace(BANK, cautions=("Rough.",))
    found = fg.change(bank, simulate(n_trained, n_control=n_control).responses)
    assert found.people["change"].count() == n_trained + n_control
    assert "nan" not in repr(found)
    assert "Rough." in found.html()


def test_the_command_writes_verdicts_and_a_report(run, tmp_path):
    BANK.table().select("item", "difficulty").write_csv(tmp_path / "bank.csv")
    study = simulate(40, n_control=40, gain=0.8, occasions=("1", "2", "3"))
    study.table.write_csv(tmp_path / "answers.csv")
    inputs, out = (tmp_path / "bank.csv", tmp_path / "answers.csv"), tmp_path / "out"
    assert "'1', '2', '3'" in run("change", *inputs, "--out", out, exit_code=2)
    assert not out.exists()
    printed = run("change", *inputs, "--before", 1, "--after", 2, "--out", out)
    assert "did better than the control group" in " ".join(printed.split())
    assert {"person", "change", "se", "verdict"} <= set(pl.read_csv(out / "people.csv").columns)
    assert json.loads((out / "summary.json").read_text())["control"] == "control"
    assert "Every occasion" in (out / "report.html").read_text()


def test_word_retest(real_data):
    answers = real_data / "responses" / "word-retest.csv"
    summary = fg.change(fg.calibrate(answers), answers, before=1, after=2).summary
    assert (summary["n_people"], summary["n_not_retested"]) == (52, 50)
    assert summary["n_met_items_twice"] == 52
    assert summary["verdict"] == "undecided"
    assert summary["n_undecided"] >= 49

"""Plans, held against `change` and `score` run on simulated data."""

import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.stats import binom, ttest_1samp

import facegauge as fg
from facegauge.core import Responses
from facegauge.proficiency.plan.analysis import typical_bank
from facegauge.simulate.responses import draw_answers, numbered, training_study, triad_test
from facegauge.stats.irt.parameters import ItemParameters
from facegauge.stats.irt.scoring import estimate_abilities

BANK = triad_test().bank
BANKS = {"rasch": BANK, "floor": triad_test(guessing=1 / 3).bank}


@pytest.mark.parametrize("model", BANKS)
@pytest.mark.parametrize(("length", "gain"), [(36, 1.5), (72, 0.5), (72, -1.2)])
def test_one_person_s_power_is_what_change_achieves(model, length, gain):
    bank = BANKS[model]
    forms = fg.forms(bank, count=2, length=length).forms
    planned = fg.plan(bank, gain=gain)
    options = {"n_control": 0, "gain": gain, "occasion_sd": planned.analysis.occasion_sd}
    study = training_study(bank, forms, n_trained=4000, **options)
    found = fg.change(bank, study.responses).summary
    row = planned.lengths.filter(n_items=length).row(0, named=True)
    achieved = found["n_improved" if gain > 0 else "n_declined"] / 4000
    assert row["person_power"] == pytest.approx(achieved, abs=0.035)


@pytest.mark.slow
@pytest.mark.parametrize("control", [True, False])
def test_the_planned_head_count_has_the_planned_power(control):
    row = fg.plan(BANK).lengths.filter(n_items=72).row(0, named=True)
    n = row["people_per_group" if control else "people_alone"]
    forms, shown = fg.forms(BANK, count=2, length=72).forms, 0
    for seed in range(1000, 1200):
        options = {"n_control": n * control, "gain": 0.5, "occasion_sd": 0.22, "seed": seed}
        found = fg.change(BANK, training_study(BANK, forms, n_trained=n, **options).responses)
        shown += (found.analysis.effect or found.analysis.main).verdict == "improved"
    # Two and a half standard errors of 200 studies.
    assert shown / 200 == pytest.approx(0.81, abs=0.07)


@pytest.mark.slow
@pytest.mark.parametrize("model", BANKS)
def test_pass_mark_predictions_are_what_score_achieves(model):
    bank, rng = BANKS[model], np.random.default_rng(0)
    planned = fg.plan(bank, pass_mark=0, margin=1.2).summary
    form = fg.forms(bank, count=1, length=planned["items_for_pass_mark"], pass_mark=0)

    def share(verdict, ability):
        today = rng.normal(ability, bank.occasion_sd)
        answers = draw_answers(bank.parameters[form.analysis.members[0]], today, rng)
        taken = Responses(numbered("P", len(ability)), tuple(form.forms["item"]), answers)
        return fg.score(bank, taken, pass_mark=0).summary[f"n_{verdict}"] / len(ability)

    harder = min(share("pass", np.full(4000, 1.2)), share("fail", np.full(4000, -1.2)))
    assert 0.785 < harder < 0.84
    form = fg.forms(bank, count=1, length=72, pass_mark=0)
    undecided = share("undecided", rng.normal(0, bank.ability_sd, 4000))
    assert planned["share_undecided"] == pytest.approx(undecided, abs=0.02)


@pytest.mark.slow
def test_equal_items_match_the_textbook():
    flat = pl.DataFrame({"item": numbered("T", 400), "difficulty": 0.0})
    summary = fg.plan(flat, pass_mark=0, margin=0.3, length=100, occasion_sd=0).summary
    assert summary["se"] == pytest.approx(0.2, abs=1e-3)
    assert summary["items_for_pass_mark"] == pytest.approx(4 * (2.8016 / 0.3) ** 2, rel=0.04)
    # 60 of 100 is the lowest total whose interval clears the mark: log(60.5 / 40.5) > 1.96 / √24.
    assert summary["pass_mark_power"] == pytest.approx(binom.sf(59, 100, 1 / (1 + np.exp(-0.3))))


@pytest.mark.slow
@pytest.mark.parametrize("model", BANKS)
def test_experts_at_the_ceiling_need_more_people(model):
    bank, rng, studies = BANKS[model], np.random.default_rng(0), 500
    planned = fg.plan(bank, ability=2.5 + (model == "floor"), length=20).summary
    ability = rng.normal(planned["ability"], bank.ability_sd, (studies * planned["people_alone"]))
    scores = []
    for items, gain in zip(fg.forms(bank, 2, 20).analysis.members, (0, 0.5), strict=True):
        day = ability + gain + rng.normal(0, planned["occasion_sd"], len(ability))
        form = bank.parameters[items]
        scores.append(estimate_abilities(form, draw_answers(form, day, rng)).ability)
    p = ttest_1samp((scores[1] - scores[0]).reshape(studies, -1), 0, axis=1).pvalue
    assert (p < 0.05).mean() == pytest.approx(0.8, abs=0.07)
    assert fg.plan(bank, ability=7, length=20).summary["people_per_group"] > 1000


@pytest.mark.slow
def test_no_length_beats_day_to_day_variation():
    assert "No length reaches 80%" in " ".join(fg.plan(BANK).findings.points)
    length = fg.plan(occasion_sd=0).summary["items_for_person"]
    reached = fg.plan(occasion_sd=0, length=length).lengths.filter(n_items=length)
    assert reached["person_power"][0] == pytest.approx(0.8, abs=0.003)


@pytest.mark.slow
def test_a_plan_advises_no_more_items_than_the_bank_has():
    planned = fg.plan(BANK, occasion_sd=0, people=3, pass_mark=0, margin=0.3, stages=2)
    assert {planned.summary[key] for key in planned.summary if key.startswith("items_")} == {None}
    assert planned.lengths["n_items"].max() == 100
    assert "This bank has too few items" in planned.findings.headline
    size = 225 + planned.summary["bank_short_by"]
    enough = fg.plan(BANK, occasion_sd=0, pass_mark=0, margin=0.3, stages=2, length=size // 2)
    assert enough.summary["pass_mark_power"] == pytest.approx(0.8, abs=0.04)
    assert "225 usable items" in enough.findings.cautions[0]


def test_a_settled_head_count_gives_the_length():
    length = fg.plan(BANK, people=25).summary["items_with_control"]
    needed = fg.plan(BANK, length=length).lengths.filter(n_items=length)["people_per_group"][0]
    assert needed == 25


def test_the_adaptive_test_saves_most_for_experts_at_no_cost_in_error():
    table = fg.plan(BANK).adaptive
    _, average, expert = table["adaptive_items"]
    assert expert < 40 < average < 60
    assert (table["adaptive_rmse"] < 1.15 * table["fixed_se"]).all()


@pytest.mark.parametrize(("score", "guessing"), [(0.69, 0), (0.9, 0.5)])
def test_the_stand_in_bank_has_the_score_asked_for(score, guessing):
    bank = typical_bank(score, guessing)
    people = np.random.default_rng(0).normal(0, bank.ability_sd, 5000)
    assert bank.parameters.probability(people).mean() == pytest.approx(score, abs=0.005)


def test_negative_slopes_are_left_out_and_cautions_repeated():
    slopes = np.where(np.arange(225) < 25, -1.0, 1.0)
    parameters = ItemParameters(slopes, BANK.parameters.difficulty, BANK.parameters.guessing)
    planned = fg.plan(replace(BANK, parameters=parameters, cautions=("Mixed.",)))
    assert planned.adaptive is None
    assert planned.findings.cautions == [
        "Mixed.",
        "Left out for having a negative slope: 25 items.",
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gain": 0}, "`gain`"),
        ({"power": 80}, "`power`"),
        ({"people": 1}, "`people`"),
        ({"length": 10.5}, "whole number"),
        ({"pass_mark": 70}, "`pass_mark`"),
        ({"guessing": 0.5, "proportion_correct": 0.4}, "`proportion_correct`"),
        ({"bank": BANK, "guessing": 0.5}, "no bank yet"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(fg.InputError, match=message):
        fg.plan(**options)


@pytest.mark.slow
def test_the_command_needs_no_bank(run, tmp_path):
    printed = run("plan", "--pass-mark", 0.5, "--margin", 1.2, "--people", 20, "--out", tmp_path)
    assert "No bank was given" in printed
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["ideal_items_for_pass_mark"] < summary["items_for_pass_mark"]
    assert pl.read_csv(tmp_path / "lengths.csv")["people_per_group"].is_sorted(descending=True)
    assert "Length saved" in (tmp_path / "report.html").read_text()

"""What becomes of someone too near the mark to call, and what that costs. Data are simulated."""

import re

import numpy as np
import polars as pl
import pytest
from scipy.stats import norm

import facegauge as fg
from facegauge.options.shared import DECISION_RULES
from facegauge.proficiency.criteria.chances import chance_below
from facegauge.report.page import MOST_OPENING_WORDS
from validation import standings as study
from validation import verdicts
from validation.standings import MARK, RATINGS, TRIADS

RULES = [rule for rule, _ in DECISION_RULES]


def lab(kind, n=150, n_sittings=1):
    rng = np.random.default_rng(0)
    lasting = rng.normal(0, 0.7, n)
    return study.bank_of(kind), study.yearly(kind, [lasting] * n_sittings, rng)


@pytest.mark.parametrize("kind", study.KINDS)
@pytest.mark.parametrize("n_sittings", [1, 3])
def test_the_grade_follows_the_one_interval_and_the_verdict_the_grade(kind, n_sittings):
    bank, table = lab(kind, n_sittings=n_sittings)
    placed = {
        "retest": ("undecided", "undecided"),
        "pass": ("pass", "pass"),
        "fail": ("fail", "fail"),
        "score": ("pass", "fail"),
    }
    for rule, (above, below) in placed.items():
        result = fg.score(bank, table, pass_mark=MARK, if_unclear=rule, pool_occasions=True)
        shown, seen = result.analysis.shown.drop_nulls("grade"), set()
        assert shown.height > 140
        for row in shown.filter(pl.col("note").is_null()).to_dicts():
            expected = ("probably above", above)
            if row["lower"] >= MARK:
                expected = ("clearly above", "pass")
            elif row["upper"] <= MARK:
                expected = ("clearly below", "fail")
            elif row["ability"] < MARK:
                expected = ("probably below", below)
            assert (row["grade"], row["verdict"]) == expected
            seen.add(row["grade"])
        assert len(seen) == 4


@pytest.mark.slow
def test_the_stated_risks_are_those_of_people_at_the_mark():
    """Over many forms, since on any one the whole numbers right fall unevenly about the mark."""
    rng, bank = np.random.default_rng(0), study.bank_of(TRIADS)
    tables = [study.yearly(TRIADS, [np.full(150, MARK)], rng) for _ in range(40)]
    table = pl.concat(each.with_columns(occasion=at) for at, each in enumerate(tables))
    for rule in RULES:
        summary = fg.score(bank, table, pass_mark=MARK, if_unclear=rule).summary
        found = summary["n_pass"] / 6000, summary["n_fail"] / 6000
        stated = summary["chance_just_below_passes"], summary["chance_just_above_fails"]
        assert found == pytest.approx(stated, abs=0.03 if rule == "score" else 0.01)


@pytest.mark.slow
@pytest.mark.parametrize("group", study.GROUPS)
def test_the_chances_and_the_wrong_verdicts_are_right_on_average(group):
    people, costs = study.labs(TRIADS, group, 1000, 10)
    for band in study.in_bands(people).to_dicts():
        luck = 3 * np.sqrt(band["stated"] * (1 - band["stated"]) / band["len"])
        assert band["stated"] == pytest.approx(band["true"], abs=0.03 + luck)
    for row in costs.to_dicts():
        for wrong in ("wrong_passes", "wrong_fails"):
            stated = row[f"expected_{wrong}"]
            assert stated == pytest.approx(row[wrong], abs=0.1 * stated + 3 * stated**0.5)


def test_the_chance_in_a_large_group_is_that_of_its_true_prior():
    """Two normal groups, for which Bayes' rule has a closed form."""
    rng, means, shares, sd, se = np.random.default_rng(0), np.array([-1, 1]), [0.3, 0.7], 0.4, 0.4
    scores = rng.normal(rng.choice(means, 5000, p=shares), np.hypot(sd, se))
    weights = shares * norm.pdf(scores[:, None], means, np.hypot(sd, se))
    below = norm.cdf(0.2, (scores[:, None] + means) / 2, sd / np.sqrt(2))
    found = chance_below(scores, np.full(5000, se), np.zeros(5000), 0.2, study.bank_of(TRIADS))
    gaps = np.abs(found - np.average(below, axis=1, weights=weights))
    assert gaps.mean() < 0.015
    assert gaps.max() < 0.1


@pytest.mark.parametrize(
    ("scores", "se", "mark", "expected"),
    [
        ([0, 40], 0.01, 39, [1, 0]),
        ([0, 0, np.nan], 50, 0, [0.5, 0.5, np.nan]),
        ([5], 1.5, 1000, [1]),
        ([-30, 30], 0.3, 0, [1, 0]),
    ],
)
def test_the_chance_holds_at_extremes(scores, se, mark, expected):
    ones = np.ones(len(scores))
    found = chance_below(scores * ones, se * ones, ones, mark, study.bank_of(TRIADS))
    assert found == pytest.approx(expected, abs=0.01, nan_ok=True)


@pytest.mark.slow
def test_no_rule_passes_a_guesser_a_breach_or_a_sitting_that_was_no_attempt():
    lenient = {"pass_mark": -2, "if_unclear": "pass"}
    for answer in verdicts.WITHOUT_SKILL.values():
        assert verdicts.passes(answer, 200, **lenient) <= 0.04
    assert verdicts.passes(verdicts.RATING, 200, **lenient) > 0.9
    bank, table = lab(RATINGS)
    people = fg.score(bank, table, most_false_matches=3, **lenient).people
    assert set(people.filter(pl.col("n_false_matches") > 3)["verdict"]) == {"fail"}
    bank, table = lab(TRIADS, 400)
    guesses = table.with_columns(correct=np.random.default_rng(1).binomial(1, 1 / 3, table.height))
    # Guessers score about −1.8, so most of them are too near this mark to call.
    summary = fg.score(bank, guesses, pass_mark=-1.5, if_unclear="pass").summary
    assert summary["n_probably_below"] > 200
    assert summary["n_pass"] <= 0.05 * 400


def test_a_rule_waits_for_the_second_stage():
    bank, table = lab(TRIADS, n_sittings=2)
    people = fg.score(bank, table, pass_mark=MARK, stages=2, if_unclear="fail").people
    near = people.filter(pl.col("grade").str.starts_with("probably"))
    assert set(near.filter(occasion="2026")["verdict"]) == {"undecided"}
    assert set(near.filter(stage=2)["verdict"]) == {"fail"}


@pytest.mark.slow
def test_a_stored_rule_applies_and_another_is_remarked_on():
    bank, table = lab(TRIADS)
    stored = fg.forms(bank, 2, 60, pass_mark=MARK, if_unclear="score").bank
    result = fg.score(stored, table)
    assert (result.summary["if_unclear"], result.summary["n_undecided"]) == ("score", 0)
    assert "not those that were stored" not in result.html()
    again = fg.score(stored, table, if_unclear="retest")
    assert again.summary["n_undecided"] > 50
    assert "not those that were stored" in again.html()
    with pytest.raises(fg.InputError, match="needs a mark"):
        fg.score(bank, table, if_unclear="pass")


@pytest.mark.parametrize("rule", RULES)
def test_plan_foretells_what_the_rule_does(rule):
    bank, rng = study.bank_of(TRIADS), np.random.default_rng(0)
    plan = fg.plan(bank, length=60, pass_mark=MARK, if_unclear=rule).analysis
    form = plan.pass_form(60)
    planned = plan.verdict_chances(form, np.array([MARK + 0.4]))["pass"].item()
    items = np.argsort(-bank.parameters.information(MARK))[:60]
    table = study.sitting(TRIADS, np.full(2000, MARK + 0.4), items, rng)
    found = fg.score(bank, table, pass_mark=MARK, if_unclear=rule).summary["n_pass"] / 2000
    assert planned == pytest.approx(found, abs=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("pooled", [False, True])
def test_the_report_opens_with_the_answer_one_picture_and_one_table(rule, pooled):
    bank, table = lab(RATINGS, n_sittings=2)
    criteria = {"pass_auc": 0.75, "most_false_matches": 8, "if_unclear": rule}
    result = fg.score(bank, table, pool_occasions=pooled, **criteria)
    findings, summary = result.findings, result.summary
    assert findings.n_opening_words < MOST_OPENING_WORDS
    assert f"{summary['n_pass']} passed, {summary['n_fail']} failed" in findings.headline
    assert "to be wrong" in findings.headline
    assert ("choose an occasion" in findings.next_step) != pooled
    first, _, appendix = result.html().partition('<details id="appendix">')
    assert (first.count("<figure"), first.count("<table")) == (1, 1)
    assert not re.search("WLE|[Cc]hance (wrong|above)", first)
    assert "What each rule costs" in appendix

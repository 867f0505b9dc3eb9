"""`monitor`, on simulated casework. Its rates are measured in validation/monitor.py."""

from datetime import date

import numpy as np
import polars as pl
import pytest

import facegauge as fg
from facegauge.casework.monitor.analysis import watch
from facegauge.casework.monitor.command import monitored
from facegauge.casework.monitor.simulation import Month, simulate_casework
from facegauge.errors import InputError
from facegauge.simulate.ratings import rating_test
from facegauge.stats.watching.changes import Totals, departures

TEST = rating_test(20, 200, 3)
FAULTS = {"P001": "constant", "P002": "random"}
MIDWAY = date(2026, 3, 16)


@pytest.fixture(scope="module")
def policy():
    return fg.route(TEST.ratings, machine=TEST.machine).policy


def month(policy, seed=0, n_cases=2000, **changes):
    log, scores = simulate_casework(policy, TEST.raters, Month(n_cases, **changes), seed)
    return log, scores.rename({"score": "machine"})


def blamed(policy, log, scores):
    return {each.who for each in watch(policy, log, scores).raised} - {"everyone"}


@pytest.mark.slow
def test_a_sound_unit_has_an_empty_table_of_alerts(policy, tmp_path):
    log, scores = month(policy)
    result = fg.monitor(policy, log, machine=scores.rename({"machine": "score"}))
    result.save(tmp_path)
    assert (tmp_path / "alerts.csv").read_text() == "who,date,kind,detail\n"
    assert result.people["n_looks"].sum() == log.height
    assert result.weeks["about", "who"].n_unique() == 22
    holds = (pl.col("skill_lower") < 1) & (pl.col("skill_upper") > 1)
    assert result.weeks.select(holds.mean()).item() > 0.85


@pytest.mark.slow
def test_faulty_people_are_named_from_a_file_and_from_memory(policy, tmp_path):
    log, scores = month(policy, faults=FAULTS)
    log.write_csv(tmp_path / "log.csv")
    from_file = fg.monitor(policy, tmp_path / "log.csv", scores.rename({"machine": "score"}))
    in_memory = monitored(policy, log, scores)
    assert from_file.summary["alerted"] == list(FAULTS)
    assert in_memory.alerts.equals(from_file.alerts)
    assert "P001 (constant answers)" in in_memory.html()


@pytest.mark.slow
def test_an_alert_dates_the_change_and_later_days_do_not_alter_it(policy):
    log, scores = month(policy, faults=FAULTS, onset=0.5)
    raised = watch(policy, log, scores).raised
    assert {each.who for each in raised} == set(FAULTS)
    assert all(each.date >= MIDWAY and abs((each.since - MIDWAY).days) <= 4 for each in raised)
    for alert in raised:
        early = watch(policy, log.filter(pl.col("date") <= alert.date), scores).raised
        assert early == [each for each in raised if each.date <= alert.date]


@pytest.mark.parametrize(
    ("changes", "who", "kind"),
    [
        ({"faults": {"P003": "same"}}, "P003", "same without looking"),
        ({"faults": {"P003": "half"}, "n_cases": 4000}, "P003", "less skill"),
        ({"stretch": 0.8}, "machine", "rescaled"),
        ({"machine_clarity": 0.5}, "machine", "less skill"),
        ({"look_alike": 0.4}, "everyone", "harder cases"),
        ({"clarity": 0.6, "machine_clarity": 0.6}, "everyone", "harder cases"),
        ({"clarity": 1.5}, "everyone", "easier cases"),
    ],
)
def test_a_change_is_put_down_to_its_cause(policy, changes, who, kind):
    raised = watch(policy, *month(policy, **changes)).raised
    assert (who, kind) in [(each.who, each.kind) for each in raised]
    assert {each.who for each in raised} <= {who, "everyone"}


def test_a_new_use_of_the_scale_is_not_called_random(policy):
    log, scores = month(policy)
    is_cautious = (pl.col("person") == "P003") & (pl.col("date") >= MIDWAY)
    rating = pl.when(is_cautious).then(pl.col("rating").replace({1: 2, 5: 4})).otherwise("rating")
    raised = watch(policy, log.with_columns(rating=rating), scores).raised
    assert not [each for each in raised if "random" in each.kind or "looking" in each.kind]


@pytest.mark.slow
def test_a_few_planted_pairs_under_many_numbers_do_not_blame_the_machine(policy):
    logs = [month(policy, seed, n_planted_pairs=12) for seed in range(6)]
    assert not any("machine" in blamed(policy, *each) for each in logs)
    assert "machine" in blamed(policy, *month(policy, n_planted_pairs=12, stretch=0.8))


def test_errors_on_known_cases_are_those_of_decide(policy):
    log, scores = month(policy, look_alike=0.5)
    log = log.with_columns(item_group=pl.col("item").str.tail(1) < "5")
    scores = scores.rename({"machine": "score"})
    result = fg.monitor(policy, log, scores, false_match_rate=0.05)
    different = log.filter(same=0).select("person", "item", "rating")
    calls = fg.decide(policy, different, scores, false_match_rate=0.05).decisions["call"]
    whole, *groups = result.errors.filter(measure="false_match_rate").to_dicts()
    assert (whole["n_cases"], whole["n_wrong"]) == (len(calls), (calls == "same").sum())
    assert whole["lower"] > whole["promised"] == 0.05
    assert [len(groups), sum(each["n_cases"] for each in groups)] == [2, len(calls)]
    assert "too many errors" in result.alerts["kind"]


def test_the_report_opens_with_the_answer_and_the_next_step(policy):
    faults = dict.fromkeys(["P001", "P002", "P003", "P004"], "constant")
    findings = monitored(policy, *month(policy, faults=faults, stretch=0.8, clarity=0.6)).findings
    assert findings.headline.startswith("4 people seem to have changed")
    assert len(f"{findings.headline} {findings.next_step}".split()) < 120


def test_a_log_with_no_truth_no_machine_and_a_newcomer_says_so(policy):
    log, _ = month(policy)
    log = log.drop("same").with_columns(pl.col("person").replace("P020", "Newcomer"))
    cautions = " ".join(fg.monitor(policy, log).findings.cautions)
    assert all(words in cautions for words in ("known truth", "not watched", "Newcomer"))


def test_a_log_of_one_look_has_a_report(policy):
    log, scores = month(policy, n_cases=40)
    assert "too few looks to tell" in monitored(policy, log.head(1), scores).html()
    assert "Nobody shows a clear change" in monitored(policy, *month(policy)).findings.headline


def test_a_log_needs_dates(policy):
    with pytest.raises(InputError, match="nothing says when"):
        fg.monitor(policy, month(policy, n_cases=100)[0].drop("date"))


def test_the_score_test_matches_its_equations():
    rng = np.random.default_rng(0)
    information, covariance = (each @ each.T for each in rng.normal(size=(2, 3, 3)))
    u, one = rng.normal(size=3), np.zeros(1, np.intp)
    totals = Totals(one, one, one, one + 1, np.append(u, information)[:, None])
    size, se = departures(totals, covariance[None])
    # By generalised least squares: the estimate J⁻¹u has the covariance J⁻¹ + C.
    precision = np.linalg.inv(np.linalg.inv(information) + covariance)
    estimate = np.linalg.solve(information, u)
    assert size[:, 0] == pytest.approx(precision @ estimate / precision.diagonal())
    assert se[:, 0] == pytest.approx(precision.diagonal() ** -0.5)


@pytest.mark.slow
def test_a_months_report_counts_its_own_errors_and_knows_nothing_later(policy):
    log, scores = simulate_casework(policy, TEST.raters, Month(3000, 60, faults=FAULTS), 0)
    april = fg.monitor(policy, log, scores, month="2026-04")
    so_far = fg.monitor(policy, log.filter(pl.col("date").dt.month() <= 4), scores)
    alone = fg.monitor(policy, log.filter(pl.col("date").dt.month() == 4), scores)
    assert april.alerts.equals(so_far.alerts)
    assert april.errors.equals(alone.errors)
    assert "Errors on known cases in April 2026" in april.html()
    with pytest.raises(fg.InputError, match="2026-05"):
        fg.monitor(policy, log, month="April")

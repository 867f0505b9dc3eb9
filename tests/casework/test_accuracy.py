"""`accuracy`, as its users meet it."""

import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.stats import binomtest, norm

import facegauge as fg
from facegauge.simulate.ratings import FIVE_POINT, SEVEN_POINT, rating_test
from validation.accuracy import crowd_checks


def table(same, **people):
    rows = [
        (person, f"i{item}", rating, same[item])
        for person, ratings in people.items()
        for item, rating in enumerate(ratings)
    ]
    return pl.DataFrame(rows, ["person", "item", "rating", "same"], orient="row", strict=False)


def row_of(result, person):
    return result.people.row(by_predicate=pl.col("person") == person, named=True)


@pytest.fixture(scope="module")
def study():
    return rating_test()


def test_one_person_below_chance_is_not_flipped():
    good = {f"P{n}": [2, 1, -1, -2] for n in range(4)}
    result = fg.accuracy(table([1, 1, 0, 0], odd=[-2, 1, 0, 2], **good))
    assert row_of(result, "odd")["auc"] == 0.25


def test_a_backwards_person_is_named(study):
    values = study.ratings.values.copy()
    values[0] = 6 - values[0]
    result = fg.accuracy(replace(study.ratings, values=values))
    assert row_of(result, "P001")["verdict"] == "below chance"
    assert "worse than guessing: 'P001'" in result.findings.cautions[0]


def test_a_backwards_group_is_refused_until_reversed(study):
    backwards = replace(study.ratings, values=6 - study.ratings.values)
    with pytest.raises(fg.InputError, match="add `reverse=True`"):
        fg.accuracy(backwards)
    with pytest.raises(fg.InputError, match="Leave out `reverse=True`"):
        fg.accuracy(study.ratings, reverse=True)
    assert_frame_equal(
        fg.accuracy(backwards, reverse=True).people, fg.accuracy(study.ratings).people
    )


def test_many_backwards_people_are_refused_even_on_four_items():
    with pytest.raises(fg.InputError, match="`reverse=True`"):
        fg.accuracy(table([1, 1, 0, 0], **{f"P{n}": [1, 2, 4, 5] for n in range(6)}))


def test_guessing_is_not_mistaken_for_a_backwards_scale(study):
    rng = np.random.default_rng(0)
    guesses = (rng.integers(1, 6, study.ratings.values.shape).astype(float) for _ in range(30))
    results = [fg.accuracy(replace(study.ratings, values=values)) for values in guesses]
    below = next(result for result in results if result.analysis.overall.mean < 0.5)
    assert "add `reverse=True`" in below.findings.cautions[0]


def test_people_without_an_auc_are_named_with_the_reason():
    ratings = table([1, 1, 0, 0], P1=[5, 4, 2, 1], P2=[5, 4, None, None], P3=[None] * 4, P4=[3] * 4)
    result = fg.accuracy(ratings)
    assert result.people["auc"].to_list() == [1, None, None, 0.5]
    assert result.people["lower"].null_count() == 2
    assert result.people["note"][1:].to_list() == [
        "no AUC: rated only same-identity items",
        "no AUC: rated no item",
        "gave every item the same rating",
    ]
    assert "who rated only same-identity items" in result.html()


def test_people_who_made_no_real_attempt_are_in_no_figure_of_the_group(study):
    values = study.ratings.values.copy()
    values[-3:] = 5
    stuck = fg.accuracy(replace(study.ratings, values=values), machine=study.machine)
    others = study.ratings.take_people(np.arange(len(values) - 3))
    without = fg.accuracy(others, machine=study.machine)
    assert stuck.people["note"][-3:].str.starts_with("not a real attempt").all()
    for name, expected in without.tables().items():
        if name != "people":
            assert_frame_equal(stuck.tables()[name], expected)
    differing = {name for name, value in stuck.summary.items() if value != without.summary[name]}
    assert differing == {"n_people", "n_scored", "n_not_attempted"}
    assert stuck.findings.headline == without.findings.headline


def test_a_perfect_score_keeps_an_interval():
    result = fg.accuracy(table([1] * 12 + [0] * 8, P1=[3] * 12 + [-3] * 8))
    own = row_of(result, "P1")
    assert own["auc"] == own["upper"] == 1
    assert 0.7 < own["lower"] < 0.85
    assert "could be anywhere from 0.78 to 1.00" in result.html()


def test_row_order_does_not_matter():
    rng = np.random.default_rng(0)
    same = np.arange(20) % 2
    ratings = table(
        same.tolist(), **{f"P{n}": (rng.integers(1, 5, 20) + same).tolist() for n in range(9)}
    )
    first, second = (
        fg.accuracy(ratings),
        fg.accuracy(ratings.sample(fraction=1, shuffle=True, seed=1)),
    )
    assert_frame_equal(first.people, second.people, check_exact=True)
    assert first.summary == second.summary


def test_error_rates_count_from_the_middle_of_the_scale():
    ratings = table([1, 1, 1, 1, 0, 0], P1=[5, 4, 3, 2, 4, 1])
    rates = ["false_match_rate", "miss_rate", "inconclusive_rate"]
    assert fg.accuracy(ratings).people[rates].row(0) == (1 / 2, 1 / 4, 1 / 6)
    assert fg.accuracy(ratings, neutral=4.5).people[rates].row(0) == (0, 3 / 4, 0)
    with pytest.raises(fg.InputError, match="ratings run from 1 to 5"):
        fg.accuracy(ratings, neutral=50)


def test_the_middle_of_an_unusual_scale_is_not_guessed():
    ratings = table([1, 1, 0, 0], P1=[5, 4, 3, 2])
    assert "false_match_rate" not in fg.accuracy(ratings).people.columns
    assert fg.accuracy(ratings, scale="1..5").summary["neutral"] == 3
    words = table([1, 1, 0, 0], P1=["yes", "yes", "unsure", "unsure"])
    summary = fg.accuracy(words, scale="no,unsure,yes").summary
    assert (summary["neutral"], summary["inconclusive_rate"]) == (0, 0.5)


def test_an_item_with_the_wrong_truth_is_flagged(study):
    same = study.ratings.same.copy()
    same[4] = ~same[4]
    items = fg.accuracy(replace(study.ratings, same=same)).items
    assert items.filter("misleading")["item"].to_list() == ["C005"]


def test_groups_that_differ_are_found(study):
    pairs = fg.accuracy(study.ratings).group_pairs
    assert pairs.filter(group_a="examiners", group_b="students")["verdict"].item() == "higher"


def test_people_meet_a_machine_on_the_items_that_both_judged():
    ratings = table([1, 1, 1, 0, 0, 0], P1=[5, 4, 1, 2, 2, 3], P2=[None, 4, 5, 1, 2, 2])
    machine = pl.DataFrame({"item": ["i4", "i3", "i2", "i1", "i0"], "score": [2, 3, 9, 1, 8]})
    result = fg.accuracy(ratings, machine=machine)
    assert result.versus["n_items", "auc", "machine_auc"].rows() == [(5, 2 / 3, 2 / 3), (4, 1, 0.5)]
    assert "has no score for 'i5'" in result.findings.cautions[-1]


def test_a_machine_that_gives_distances_needs_reversing(study):
    distances = pl.DataFrame({"item": study.machine.items, "score": 1 - study.machine.scores})
    with pytest.raises(fg.InputError, match="add `machine_reverse=True`"):
        fg.accuracy(study.ratings, machine=distances)
    result = fg.accuracy(study.ratings, machine=distances, machine_reverse=True)
    worse = result.versus.filter(verdict="worse")
    assert worse.height > 0
    assert (worse["auc"] < result.machines["auc"].item()).all()


@pytest.mark.slow
def test_the_mean_is_covered_and_reliability_predicts_a_fresh_test():
    covered, stated, real = crowd_checks(SEVEN_POINT, 200)
    assert covered >= 0.92
    assert stated == pytest.approx(real, abs=0.05)


@pytest.mark.slow
def test_the_command_writes_its_files_and_keeps_names_as_text(run, tmp_path):
    people = {f"<i>{n}": [5, 4, n + 1, 1] for n in range(5)}
    ratings = table([1, 1, 0, 0], **people).with_columns(group=pl.col("person") + "$")
    ratings.write_csv(tmp_path / "ratings.csv")
    run("accuracy", tmp_path / "ratings.csv", "--out", tmp_path / "out")
    assert {"person", "auc", "lower", "upper"} <= set(
        pl.read_csv(tmp_path / "out/people.csv").columns
    )
    assert json.loads((tmp_path / "out/summary.json").read_text())["n_scored"] == 5
    report = (tmp_path / "out/report.html").read_text("utf-8")
    assert report.count("<svg") == 5
    assert "<i>" not in report


def test_items_of_one_kind_are_refused(run, tmp_path):
    table([1, 1], P1=[5, 4]).write_csv(tmp_path / "ratings.csv")
    output = run("accuracy", tmp_path / "ratings.csv", "--out", tmp_path / "out", exit_code=2)
    assert "ratings.csv: nobody rated both" in output
    assert not (tmp_path / "out").exists()


def test_reference_results(real_data):
    folder = real_data / "ratings"
    people = fg.accuracy(folder / "fingerprint-examiners.csv").people
    stored = pl.read_csv(real_data / "reference/fingerprint-examiners-auc.csv").sort("person")
    np.testing.assert_allclose(people["auc", "se"], stored["auc", "delong_se"], rtol=0, atol=1e-6)
    assert fg.accuracy(folder / "true-false.csv").summary["mean_auc"] == pytest.approx(
        0.67395, abs=5e-6
    )
    found = fg.accuracy(folder / "radiologists.csv", machine=folder / "radiologists-machine.csv")
    areas = found.summary["mean_auc"], found.machines["auc"].item()
    assert areas == pytest.approx((0.84866, 0.81693), abs=5e-6)


def test_rates_have_wilsons_intervals_beside_d_prime_and_bias():
    ratings = table([1] * 6 + [0] * 4, P1=[5, 5, 4, 4, 3, 2, 1, 1, 2, 2], P2=[5] * 6 + [None] * 4)
    first, second = fg.accuracy(ratings).people.rows(named=True)
    for name, count, total in (("false_match", 0, 4), ("miss", 1, 6), ("inconclusive", 1, 10)):
        ends = first[f"{name}_rate_lower"], first[f"{name}_rate_upper"]
        assert ends == pytest.approx(binomtest(count, total).proportion_ci(method="wilson"))
    hits, false_alarms = norm.ppf([5 / 7, 0.5 / 5])
    assert first["d_prime"] == pytest.approx(hits - false_alarms)
    assert first["bias"] == pytest.approx(-(hits + false_alarms) / 2)
    assert [second[name] for name in ("false_match_rate_upper", "d_prime", "bias")] == [None] * 3


@pytest.mark.slow
def test_the_pooled_rates_interval_allows_for_shared_people_and_items():
    design = replace(FIVE_POINT, signal_sd=0.4)
    tests = (rating_test(25, 40, seed, design=design).ratings for seed in range(150))
    rates = pl.concat(fg.accuracy(replace(each, groups=None)).rates for each in tests)
    covered = pl.col("rate").mean().over("measure").is_between("lower", "upper")
    assert 0.92 < rates.select(covered.mean()).item() < 0.99


def test_each_group_has_its_own_error_rates(study):
    misses = fg.accuracy(study.ratings).rates.filter(measure="miss_rate")
    everyone, *groups = misses.select(pl.col("rate") * pl.col("n_ratings")).to_series()
    assert len(groups) == 3
    assert sum(groups) == pytest.approx(everyone)

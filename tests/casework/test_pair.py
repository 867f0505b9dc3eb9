import json
from dataclasses import replace
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from scipy import stats

import facegauge as fg
from facegauge.casework.pair import constraints
from facegauge.simulate.ratings import FIVE_POINT, equally_skilled, rating_test
from facegauge.stats.roc import auc
from tests.casework.frames import all_pairings, long_table, plain_auc, ratings_of
from tests.readers import read_ratings

RATINGS = rating_test(12, 40).ratings


def pair(ratings=RATINGS, **options):
    return fg.pair(ratings, repeats=1, **options)


def teams_of(result):
    return [set(filter(None, row)) for row in result.pairs.select("^person_.$").rows()]


@pytest.mark.parametrize(("objective", "worth"), [("mean", np.mean), ("weakest", min)])
@pytest.mark.parametrize("n_people", [5, 8])
def test_the_papers_pairing_is_the_best_of_all(objective, worth, n_people):
    ratings = rating_test(n_people, 30, seed=3).ratings
    areas = {
        (a, b): plain_auc(ratings.values[a] + ratings.values[b], ratings.same)
        for a, b in combinations(range(n_people), 2)
    }
    best = max(worth([areas[each] for each in way]) for way in all_pairings(range(n_people)))
    result = pair(ratings, method="average", objective=objective)
    assert worth(result.pairs["in_sample_auc"].to_list()) == pytest.approx(best)
    assert result.summary["random_auc"] == pytest.approx(np.mean([*areas.values()]))
    assert len(result.summary["unpaired"]) == n_people % 2


def test_the_proximal_rule_and_its_bands_agree_with_scipy():
    own = [plain_auc(each, RATINGS.same) for each in RATINGS.values]
    worse, better, fused = np.transpose(
        [
            (*sorted((own[a], own[b])), plain_auc(RATINGS.values[[a, b]].sum(axis=0), RATINGS.same))
            for a, b in combinations(range(12), 2)
        ]
    )
    result = pair()
    expected = stats.pearsonr(better - worse, fused - better)
    found = [result.summary[f"par_{key}"] for key in ("r", "p", "lower", "upper", "df")]
    assert found == pytest.approx([*expected, *expected.confidence_interval(), 64])
    top = better > better.max() - np.ptp(better) / 3
    row = result.proximal_rule.filter(dyads="better member high")
    assert row["r"].item() == pytest.approx(
        stats.pearsonr((better - worse)[top], (fused - better)[top])[0]
    )
    whole = result.proximal_rule.row(0, named=True)
    assert whole["resampled_lower"] < whole["lower"] < whole["upper"] < whole["resampled_upper"]


@pytest.mark.slow
def test_equally_skilled_people_show_the_rule_but_no_held_out_gain():
    design = equally_skilled(FIVE_POINT)
    summaries = [
        pair(rating_test(30, 60, seed, design=design).ratings, method="average").summary
        for seed in range(8)
    ]
    mean = pl.DataFrame(summaries).select(pl.selectors.float().mean()).row(0, named=True)
    assert mean["in_sample_auc"] > mean["random_auc"] + 0.01
    assert mean["gain_over_random"] == pytest.approx(0, abs=0.003)
    assert mean["par_r_by_chance"] == pytest.approx(mean["par_r"], abs=0.08)
    assert all(summary["verdict"] != "better" for summary in summaries)


@pytest.mark.slow
def test_weighting_beats_the_paper_on_fresh_items_and_says_by_how_much():
    delivered, promised = [], []
    for seed in range(8):
        test = rating_test(30, 84, seed)
        fresh = test.fresh(1000, seed).ratings
        results = [pair(test.ratings, method=method) for method in ("average", "weighted")]
        delivered.append([fg.decide(result, fresh).summary["auc"] for result in results])
        promised.append(results[1].summary["held_out_auc"])
    paper, ours = np.mean(delivered, axis=0)
    assert 1 - ours < 0.95 * (1 - paper)
    assert np.mean(promised) == pytest.approx(ours, abs=0.006)


@pytest.mark.parametrize("method", ["weighted", "average"])
def test_results_ignore_row_order_and_units(method):
    table = long_table(RATINGS)
    tenths = table.sample(fraction=1, shuffle=True, seed=1).with_columns(pl.col("rating") / 10)
    first, second = pair(table, method=method), pair(tenths, method=method)
    assert teams_of(first) == teams_of(second)
    for key in ("in_sample_auc", "held_out_auc", "random_auc", "par_r"):
        assert first.summary[key] == pytest.approx(second.summary[key], abs=1e-9)


def test_awkward_people_each_get_a_named_outcome():
    values = RATINGS.values.copy()
    values[0], values[1] = 3, 6 - values[1]
    values[2, ~RATINGS.same], values[3], values[4, 6:] = np.nan, np.nan, np.nan
    result = pair(replace(RATINGS, values=values), odd="join")
    notes = dict(result.people.select("person", "note").rows())
    assert result.summary["no_weight"] == ["P001", "P002"]
    assert sorted(result.summary["unpaired"]) == ["P003", "P004", "P005"]
    assert "only same-identity" in notes["P003"]
    assert "no item" in notes["P004"]
    assert "too few items" in notes["P005"]
    assert result.people.filter(person="P002")["auc"].item() < 0.3


def test_a_backwards_scale_is_refused_until_declared():
    backwards = long_table(RATINGS).with_columns(rating=6 - pl.col("rating"))
    with pytest.raises(fg.InputError, match="`reverse=True`"):
        pair(backwards)
    assert teams_of(pair(backwards, reverse=True)) == teams_of(pair())


def test_a_tiny_test_pairs_but_promises_nothing():
    result = pair(ratings_of([[4, 5, 1, 2], [3, 5, 2, 2], [5, 1, 1, 3]], [1, 1, 0, 0]))
    assert result.summary["held_out_auc"] is None
    assert result.summary["verdict"] == "too short to tell"
    assert "too short to tell" in result.html()


def test_a_perfect_record_on_twenty_items_promises_less_than_perfection():
    summary = pair(ratings_of([[5] * 12 + [1] * 8] * 4, [1] * 12 + [0] * 8)).summary
    assert summary["held_out_auc"] == 1
    assert summary["held_out_lower"] < 0.9


@pytest.mark.parametrize("method", ["weighted", "average"])
def test_people_with_no_item_in_common_are_never_paired(method):
    values = RATINGS.values.copy()
    values[:6, :20], values[6:, 20:] = np.nan, np.nan
    result = pair(replace(RATINGS, values=values), method=method)
    assert [len({name > "P006" for name in team}) for team in teams_of(result)] == [1] * 6
    assert "36 of the 66 possible pairs" in result.findings.cautions[0]
    with pytest.raises(fg.InputError, match="no team of 2"):
        pair(replace(RATINGS, values=values).take_people(np.array([0, 11])), method=method)


@pytest.mark.parametrize("team_size", [2, 3])
@pytest.mark.parametrize("method", ["weighted", "average"])
def test_every_roster_rule_holds_in_every_fold(team_size, method):
    ratings = rating_test(20, 40).ratings
    names = ratings.people
    roster = pl.DataFrame({"person": [*names[:19], "P099"], "Site": ["north", "south"] * 10})
    roster = roster.with_columns(absent=pl.col("person") == "P002")
    forbid = [(names[0], other) for other in names[2:12:2]]
    fix = [("P004", "P006"), ("P002", "P008")]
    result = pair(
        ratings,
        roster=roster,
        absent="P010",
        forbid=forbid,
        fix=fix,
        team_size=team_size,
        method=method,
    )
    for choice in (
        result.analysis.validation.final,
        *(own for _, own in result.analysis.validation.folds),
    ):
        teams = [{names[row] for row in team if row >= 0} for team in choice.rule.members]
        placed = [name for team in teams for name in team]
        assert len(placed) == len(set(placed)) == {2: 16, 3: 15}[team_size]
        assert {"P002", "P010", "P020"}.isdisjoint(placed)
        assert all(len({int(name[1:]) % 2 for name in team}) == 1 for team in teams)
        assert not any(set(barred) <= team for barred in forbid for team in teams)
        assert any({"P004", "P006"} <= team for team in teams)
    notes = dict(result.people.select("person", "note").rows())
    assert [notes[name] for name in ("P002", "P020", "P099")] == [
        "absent",
        "not on the roster",
        "not in the ratings",
    ]
    assert any("P002 and P008" in caution for caution in result.findings.cautions)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"absent": ["P1"]}, "neither in the ratings nor on the roster"),
        ({"fix": [("P001", "P002"), ("P002", "P003")]}, "more than once"),
        ({"fix": [("P001", "P002")], "forbid": [("P002", "P001")]}, "fixed as a pair"),
        ({"fix": [("P001", "P012")], "within": "group"}, "different sites"),
        ({"fix": ["P001", "P002"]}, "must give person_a and person_b"),
        ({"within": "site"}, "no column 'site'"),
        ({"roster": pl.DataFrame({"person": ["A"]})}, "nobody on the roster"),
        (
            {"roster": pl.DataFrame({"person": ["P001", "P002"], "site": ["a", None]})},
            "has no site",
        ),
        ({"roster": pl.DataFrame({"person": ["P001"], "absent": ["maybe"]})}, "'maybe'"),
        ({"team_size": 1}, "`team_size`"),
        ({"method": "best"}, "`method`"),
    ],
)
def test_impossible_wishes_are_refused(options, message):
    with pytest.raises(fg.InputError, match=message):
        pair(**options)


@pytest.mark.slow
def test_trios_come_close_to_the_best_possible_and_are_called_a_heuristic():
    test = rating_test(9, 1500)
    result, everyone = pair(test.ratings, team_size=3), set(range(9))
    trios = list(combinations(range(9), 3))
    scores = result.analysis.validation.final.rule_for(np.array(trios)).scores(test.ratings.values)
    areas = dict(zip(map(frozenset, trios), auc(scores, test.ratings.same), strict=True))
    systems = [
        (areas[a] + areas[b] + areas[frozenset(everyone - a - b)]) / 3
        for a, b in combinations(areas, 2)
        if a.isdisjoint(b)
    ]
    assert result.summary["in_sample_auc"] >= np.quantile(systems, 0.9)
    assert "heuristic" in repr(result)
    assert result.team_sizes["average_auc"].is_sorted()


def test_the_odd_person_may_join_a_pair():
    result = pair(RATINGS.take_people(np.arange(5)), odd="join")
    assert sorted(map(len, teams_of(result))) == [2, 3]
    assert result.pairs.select(
        pl.sum_horizontal("^weight_.$")
    ).to_series().to_list() == pytest.approx([1, 1])


@pytest.mark.slow
def test_pairing_folds_in_parts_changes_no_team(monkeypatch):
    ratings, fix = rating_test(60, 60).ratings, [("P001", "P002")]
    whole = fg.pair(ratings, fix=fix)
    monkeypatch.setattr(constraints, "_LARGEST_SITE_IN_FOLDS", 25)
    in_parts = fg.pair(ratings, fix=fix)
    assert teams_of(in_parts) == teams_of(whole)
    assert in_parts.summary["held_out_auc"] == pytest.approx(
        whole.summary["held_out_auc"], abs=0.004
    )
    for _, choice in in_parts.analysis.validation.folds:
        assert len(np.unique(choice.rule.members)) == choice.rule.members.size


@pytest.mark.slow
def test_the_command_writes_its_files_and_keeps_names_as_text(run, tmp_path):
    table = long_table(RATINGS).with_columns(pl.col("person").replace("P001", "<script>x"))
    table.write_csv(tmp_path / "ratings.csv")
    out = tmp_path / "out"
    assert "Of 100 new cases" in run("pair", tmp_path / "ratings.csv", "--out", out, "--repeats", 1)
    summary = json.loads((out / "summary.json").read_text())
    assert {"in_sample_auc", "held_out_auc", "random_auc", "par_r", "unpaired"} <= summary.keys()
    assert pl.read_csv(out / "pairs.csv").columns[:2] == ["person_a", "person_b"]
    assert "<script>" not in (out / "report.html").read_text()
    assert fg.decide(out / "policy.json", table).summary["auc"] == pytest.approx(
        summary["in_sample_auc"]
    )


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("fingerprint-examiners", [0.87121, 0.92669, -0.75317, 0.94814]),
        ("true-false", [0.67395, 0.75128, -0.49607, 0.81301]),
    ],
)
def test_real_data_agree_with_the_reference(real_data, name, expected):
    summary = pair(real_data / "ratings" / f"{name}.csv", method="average").summary
    found = [summary[key] for key in ("alone_auc", "random_auc", "par_r", "in_sample_auc")]
    assert found == pytest.approx(expected, abs=5e-6)


@pytest.mark.slow
def test_sparse_real_data_pair_only_on_shared_items(real_data):
    result = pair(
        read_ratings(real_data / "ratings" / "fingerprint-black-box.csv"), method="average"
    )
    assert result.pairs["n_items"].min() >= 10
    assert result.summary["held_out_auc"] < result.summary["in_sample_auc"] - 0.015


def test_one_team_with_few_shared_items_is_not_vouched_for_by_the_whole_test():
    design = replace(FIVE_POINT, groups=(("experts", 1.0, 4.0),))
    summary = fg.pair(rating_test(30, 600, design=design, filled=0.15).ratings, repeats=1).summary
    assert summary["held_out_lower"] > 0.9
    assert summary["weakest_held_out_lower"] < 0.85

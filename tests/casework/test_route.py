"""Routing, round by round through `decide`. Data are simulated unless a data set is named."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import facegauge as fg
from facegauge.simulate.ratings import FIVE_POINT, rating_test
from facegauge.stats.fusion import NOBODY
from facegauge.stats.fusion.rounds import Caseload, Staff, next_looks
from facegauge.stats.fusion.routing import Budget, clearness
from validation import casework, replay
from validation.casework import papers_pairs, sides_of, work_through, wrong_calls

pytestmark = pytest.mark.slow

TEST = rating_test(24, 100)
FRESH = TEST.fresh(1200)
PEOPLE = TEST.ratings.people
ROSTER = pl.DataFrame({"person": PEOPLE, "site": ["north", "south", "south"] * 8})


@pytest.fixture(scope="module")
def routed():
    return fg.route(TEST.ratings)


def rated(item="x", **ratings):
    return pl.DataFrame({"person": list(ratings), "item": item, "rating": list(ratings.values())})


def mean_looks(has_machine=False, **options):
    """A list's budget holds on average, so this is over several tests, at their base rate."""
    base_rate, found = options.get("base_rate") or 0.5, []
    for seed in range(12):
        test = rating_test(24, 100, seed)
        made = fg.route(test.ratings, machine=test.machine if has_machine else None, **options)
        mixed = replace(test.raters, design=replace(FIVE_POINT, share_same=base_rate))
        fresh = replace(test, raters=mixed).fresh(600, seed)
        scores = fresh.machine.scores if has_machine else None
        found.append(work_through(made, fresh.ratings, 0, scores)[1].height / 600)
    return np.mean(found)


@pytest.mark.parametrize(("looks", "max_load"), [(2, 1), (1.4, 2), (3, 1.5), (1, 1)])
def test_looks_and_loads_hold_and_every_case_gets_a_call(looks, max_load):
    made = fg.route(TEST.ratings, looks=looks, max_load=max_load)
    result, ratings, same = work_through(made, FRESH.ratings, 0)
    assert mean_looks(looks=looks, max_load=max_load) == pytest.approx(looks, rel=0.04)
    assert ratings["person"].unique_counts().max() <= 1.03 * max_load * ratings.height / 24
    assert not ratings.select("person", "item").is_duplicated().any()
    assert result.decisions["call"].count() == 1200
    stated = made.summary["wrong_calls"]
    assert stated / 2.5 < wrong_calls(sides_of(result), same) < made.summary["wrong_calls_upper"]


def test_the_stated_interval_covers_the_wrong_calls_on_fresh_cases():
    n_covered = 0
    for seed in range(10):
        test = rating_test(24, 100, seed)
        made = fg.route(test.ratings)
        result, _, same = work_through(made, test.fresh(3000, seed).ratings, 0)
        wrong = wrong_calls(sides_of(result), same)
        n_covered += made.summary["wrong_calls_lower"] < wrong < made.summary["wrong_calls_upper"]
    # A 95% interval misses three times in ten with a chance of 1%.
    assert n_covered >= 8


def test_routing_beats_the_papers_pairs(routed):
    result, _, same = work_through(routed, FRESH.ratings, 0)
    assert wrong_calls(sides_of(result), same) < 0.75 * papers_pairs(TEST.ratings, FRESH.ratings)
    assert routed.summary["looks_to_match_paper"] < 1.6


@pytest.mark.parametrize(
    ("name", "max_load", "least"), [("fingerprint-examiners", 1, 0.15), ("true-false", 2, 0.3)]
)
def test_routing_beats_the_papers_pairs_on_real_data(real_data, name, max_load, least):
    paper, ours, _, _, looks, loads = casework.routed(name, 2, max_load, splits=15)
    assert ours.mean() < (1 - least) * paper.mean()
    assert looks.mean() == pytest.approx(2, rel=0.05)
    assert loads.max() < 1.05 * max_load


def test_no_case_is_changed_by_the_others_on_its_list(routed):
    last, ratings, _ = work_through(routed, FRESH.ratings, 0)
    rng = np.random.default_rng(0)
    for size in (1, 7, 200):
        some = last.decisions[rng.choice(1200, size, replace=False)]
        again = fg.decide(routed, ratings.join(some, "item", "semi"), cases=[*some["item"], "new"])
        assert again.next["item"].to_list() == ["new"]
        assert again.decisions[:-1]["call"].equals(some["call"])


def test_a_call_once_made_stays_and_closed_cases_may_leave_the_list(routed):
    last, ratings, _ = work_through(routed, FRESH.ratings, 0)
    early = fg.decide(routed, ratings.head(1800), cases=last.decisions.select("item"))
    assert "The calls so far" in early.html()
    closed = early.decisions.drop_nulls("call")
    assert 0 < closed.height == 1200 - early.summary["n_open"]
    assert closed["item", "call"].equals(
        last.decisions.join(closed, "item", "semi")["item", "call"]
    )
    still_open = early.decisions.filter(pl.col("call").is_null()).select("item")
    assert fg.decide(routed, ratings.head(1800), cases=still_open).next.height == early.next.height


def test_lone_cases_take_the_looks_that_they_need_and_spread_the_load(routed):
    fresh, asked = FRESH.ratings, []
    for at in range(120):
        ratings, item = None, fresh.items[at]
        while (following := fg.decide(routed, ratings, cases=[item]).next).height:
            given = following.with_columns(rating=fresh.values[PEOPLE.index(following[0, 0]), at])
            ratings = given if ratings is None else pl.concat([ratings, given])
        asked.append(ratings["person"].to_list())
    looks = [len(each) for each in asked]
    assert {1, 4} <= {*looks}
    assert np.mean(looks) == pytest.approx(2, abs=0.3)
    assert np.unique(np.concatenate(asked), return_counts=True)[1].max() < 2.5 * sum(looks) / 24


def test_sites_absences_and_forbidden_pairs_are_honoured():
    apart = list(combinations(PEOPLE[1:3] + PEOPLE[4:6], 2))
    made = fg.route(TEST.ratings, roster=ROSTER, absent=["P001"], forbid=apart)
    _, ratings, _ = work_through(made, FRESH.ratings, 0, absent=["P024"])
    by_case = (
        ratings.join(ROSTER, "person").group_by("item").agg("person", pl.col("site").n_unique())
    )
    assert by_case["site"].max() == 1
    assert not any({*pair} <= {*people} for people in by_case["person"].to_list() for pair in apart)
    assert {*ratings["person"]} == {*PEOPLE[1:-1]}
    loads = ratings.join(ROSTER, "person").group_by("site", "person").len()
    assert loads.select((pl.col("len") / pl.col("len").mean().over("site")).max()).item() < 1.05


def test_a_case_goes_to_its_own_site_and_todays_roster_counts():
    made = fg.route(TEST.ratings, roster=ROSTER)
    cases = pl.DataFrame({"item": list("abcdef"), "Site": ["north"] * 5 + [None]})
    assert {
        *fg.decide(made, cases=cases)
        .next.join(ROSTER, "person")
        .filter(pl.col("item") != "f")["site"]
    } == {"north"}
    today = ROSTER.filter(site="south")
    assert (
        fg.decide(made, rated(P001=3), cases=["x"], roster=today).next["person"].item()
        in today["person"]
    )
    with pytest.raises(fg.InputError, match="nobody on the roster works at 'north'"):
        fg.decide(made, cases=cases, roster=today)
    empty = fg.decide(made, cases=cases, absent=ROSTER.filter(site="north")["person"])
    assert empty.decisions["call"].to_list() == ["refer"] * 5 + [None]
    assert "Nobody is at work" in empty.findings.cautions[-1]


def test_a_machine_looks_first_and_settles_the_easy_cases():
    made = fg.route(TEST.ratings, looks=0.5, machine=TEST.machine)
    result, _, same = work_through(made, FRESH.ratings, 0, FRESH.machine.scores)
    assert mean_looks(has_machine=True, looks=0.5) == pytest.approx(0.5, abs=0.1)
    assert wrong_calls(sides_of(result), same) < 0.7 * wrong_calls(
        FRESH.machine.scores - 0.45, same
    )
    assert "the machine alone" in made.strategies["strategy"]
    with pytest.raises(fg.InputError, match="needs the scores of 'machine'"):
        fg.decide(made, cases=["a"])


def test_an_identification_can_require_two_people():
    short = fg.route(TEST.ratings, looks=1.5, two_to_identify=True)
    assert "second opinion" in short.findings.cautions[0]
    made = fg.route(TEST.ratings, looks=3, two_to_identify=True)
    result, ratings, _ = work_through(made, FRESH.ratings, 0)
    identified = result.decisions.filter(call="same").select("item")
    assert identified.height > 500
    assert (
        ratings.filter(pl.col("rating") > 3).join(identified, "item")["item"].unique_counts().min()
        == 2
    )
    assert fg.decide(made, rated(P001=5)).decisions["call", "note"].row(0) == (
        "refer",
        "fewer than two people concluded same",
    )


def test_opposite_sure_conclusions_go_to_a_third_person_or_are_referred(routed):
    best, *_, worst = routed.people.sort("skill", descending=True)["person"]
    opposed = rated(**{best: 5, worst: 1})
    assert fg.decide(routed, opposed, cases=["x"]).next.height == 1
    assert fg.decide(routed, opposed).decisions["call"].item() == "refer"
    third = next(name for name in PEOPLE if name not in (best, worst))
    assert (
        fg.decide(routed, rated(**{best: 5, worst: 1, third: 5})).decisions["call"].item() == "same"
    )


def test_someone_who_gave_no_rating_is_not_asked_again(routed):
    first = fg.decide(routed, cases=["x"]).next
    second = fg.decide(routed, first.with_columns(rating=pl.lit(None, pl.Int64)), cases=["x"]).next
    assert second["person"].item() != first["person"].item()


def test_the_report_counts_the_stated_cases(routed):
    made = fg.route(TEST.ratings, base_rate=0.999, n_cases=50_000, minutes=6)
    table = made.strategies
    assert table["strategy"].unique(maintain_order=True).to_list() == [
        "one person",
        "random pairs",
        "the paper's pairs",
        "weighted pairs",
        "two and an arbiter",
        "routing",
    ]
    total = table["false_matches"] + table["misses"] + table["referrals"] / 2
    assert total.to_list() == pytest.approx(table["wrong_calls"].to_list())
    assert table["hours"].to_list() == pytest.approx((table["looks"] * 5000).to_list())
    assert table["false_matches"].max() < 50
    assert {"errors_against_cost", "tippett", "ratio_calibration"} <= {*made.figure_names}


@pytest.mark.parametrize(
    ("n_people", "n_items", "filled"), [(1, 40, 1), (2, 6, 1), (3, 30, 1), (60, 200, 0.1)]
)
def test_tiny_and_sparse_tests_give_a_report_and_a_policy(n_people, n_items, filled):
    test = rating_test(n_people, n_items, filled=filled)
    made = fg.route(test.ratings)
    assert "nan" not in str(made.findings).lower().split()
    assert made.html()
    assert work_through(made, test.fresh(50).ratings, 0)[0].decisions["call"].count() == 50


def test_the_commands_go_from_no_ratings_to_calls(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fg.route(TEST.ratings, roster=ROSTER, forbid=[PEOPLE[1:3]]).save("route", report=False)
    fresh, ratings = FRESH.ratings, tmp_path / "ratings.csv"
    pl.DataFrame({"item": fresh.items[:40]}).write_csv("cases.csv")
    ratings.write_text("person,item,rating\n")
    assert "Ask for 40 more looks" in run("decide", "route/policy.json", "--cases", "cases.csv")
    command = ("decide", "route/policy.json", ratings, "--cases", "cases.csv", "--no-report")
    while "Nobody else needs" not in " ".join(run(*command).split()):
        with ratings.open("a") as file:
            for person, item in pl.read_csv("decide-results/next.csv").rows():
                print(
                    person,
                    item,
                    fresh.values[PEOPLE.index(person), fresh.items.index(item)],
                    sep=",",
                    file=file,
                )
    assert pl.read_csv("decide-results/decisions.csv")["call"].count() == 40
    assert pl.read_csv("decide-results/next.csv").shape == (0, 2)


@given(
    st.integers(0, 10**6), st.integers(1, 12), st.integers(1, 60), st.floats(1, 5), st.floats(1, 4)
)
def test_any_round_keeps_the_rules_and_the_rounds_end(seed, n_people, n_cases, looks, max_load):
    rng = np.random.default_rng(seed)
    staff = Staff(
        rng.normal(size=n_people),
        rng.integers(-1, 2, n_people),
        rng.integers(n_people, size=(3, 2)),
        rng.uniform(10, 40, n_people),
    )
    site, nobody = rng.integers(2, size=n_cases), np.zeros(0, int)
    cases = Caseload(nobody, nobody, site)
    while True:
        n_looks = np.bincount(cases.case, minlength=n_cases)
        log_ratio = np.where(n_looks > 0, rng.normal(size=n_cases), np.nan)
        clear = clearness(log_ratio, None, n_looks, rng.random(n_cases) < 0.1)
        asked = next_looks(staff, Budget(looks, max_load, 1.0), cases, clear, n_looks, seed)
        if (asked == NOBODY).all():
            break
        cases = cases.after_asking(asked)
    seen = {*zip(cases.person, cases.case, strict=True)}
    assert len(seen) == len(cases.case)
    assert (staff.site[cases.person] == site[cases.case]).all()
    assert (n_looks > 0).tolist() == np.isin(site, staff.site).tolist()
    assert not any(
        {(a, case), (b, case)} <= seen
        for a, b in staff.forbidden
        if a != b
        for case in range(n_cases)
    )


@pytest.mark.parametrize("base_rate", [None, 0.99, 0.02])
def test_the_budget_holds_when_two_must_identify(base_rate):
    made = fg.route(TEST.ratings, looks=2.3, two_to_identify=True, base_rate=base_rate)
    assert made.summary["looks"] <= 1.015 * 2.3
    assert mean_looks(looks=2.3, two_to_identify=True, base_rate=base_rate) <= 1.04 * 2.3


def test_a_budget_too_small_for_every_second_opinion_holds_for_lone_cases_too():
    made = fg.route(TEST.ratings, looks=1.3, two_to_identify=True)
    alone = (FRESH.ratings.take_items(np.array([at])) for at in range(80))
    looks = [work_through(made, case, 0)[1].height for case in alone]
    assert np.mean(looks) == pytest.approx(1.3, abs=0.15)


def test_with_a_machine_the_rivals_have_it_too_and_its_part_is_stated():
    # Given the answers, the machine leaves routing nothing to gain.
    oracle = replace(TEST.machine, scores=TEST.machine.scores + 3 * TEST.ratings.same)
    made = fg.route(TEST.ratings, machine=oracle)
    assert made.summary["paper_wrong_calls"] < 0.005
    assert made.summary["verdict"] != "better"

    made = fg.route(TEST.ratings, looks=1, machine=TEST.machine)
    result, ratings, _ = work_through(made, FRESH.ratings, 0, FRESH.machine.scores)
    unseen = result.decisions.join(ratings, "item", "anti").filter(pl.col("call") != "refer")
    assert result.summary["n_without_look"] == unseen.height
    assert made.summary["share_without_look"] == pytest.approx(unseen.height / 1200, abs=0.1)
    assert "with the same machine" in made.findings.headline
    assert all("no human look" in each.findings.headline for each in (made, result))


def test_a_call_that_the_base_rate_rules_out_is_named(routed):
    made = fg.route(TEST.ratings, base_rate=0.9999)
    result = work_through(made, FRESH.ratings, 0)[0]
    assert "different" not in result.decisions["call"]
    for each in (made, result):
        assert "'different' can never be called" in each.findings.headline
        assert "'same' can never" not in each.findings.headline
    assert "never" not in routed.findings.headline


def test_routings_rivals_make_no_call_that_nobody_concluded():
    """Everyone is inconclusive on half of the matches, and on nothing else."""
    ratings = rating_test(12, 80).ratings
    values = np.where(ratings.values == 3, 2, ratings.values)
    values[:, np.flatnonzero(ratings.same)[::2]] = 3
    referrals = fg.route(replace(ratings, values=values), n_cases=100).strategies["referrals"]
    assert referrals.min() >= 24.9


def test_a_rival_that_fits_few_items_does_not_narrow_the_comparison():
    """Four people share 16 items. Each other item has a trio who meet nowhere else."""
    ratings = rating_test(60, 116).ratings
    is_kept = np.zeros(ratings.values.shape, bool)
    is_kept[:4, :16] = True
    for at in range(100):
        is_kept[4 + (at + np.array([0, 1, 3]) * (1 + 4 * (at // 56))) % 56, 16 + at] = True
    made = fg.route(replace(ratings, values=np.where(is_kept, ratings.values, np.nan)))
    assert made.summary["paper_wrong_calls"] is None
    assert len(made.analysis.compared_items) > 80


def test_loads_follow_the_rosters_hours():
    hours = np.tile([40, 20, 40, 0], 6)
    made = fg.route(TEST.ratings, roster=pl.DataFrame({"person": PEOPLE, "hours": hours}))
    result, ratings, _ = work_through(made, FRESH.ratings, 0)
    assert result.loads["n_looks"].to_list() == pytest.approx(
        hours / 600 * ratings.height, rel=0.05
    )
    assert result.summary["max_load"] < 1.05


@pytest.mark.parametrize("seen", [(1, 4), (2, 5)])
def test_an_unused_end_of_the_scale_does_not_turn_its_middle_into_a_conclusion(seen):
    test = TEST.ratings
    table = pl.DataFrame(
        {
            "person": np.repeat(PEOPLE, 100),
            "item": np.tile(test.items, 24),
            "rating": test.values.clip(*seen).ravel(),
            "same": np.tile(test.same, 24),
        }
    )
    assert fg.decide(fg.route(table), rated(P001=3, P002=3)).decisions["call"].item() == "refer"


def test_a_days_list_keeps_the_budget_though_the_machine_closes_its_easy_cases_first():
    test = rating_test(8, 200)
    fresh, policy = test.fresh(400), fg.route(test.ratings, looks=1, machine=test.machine).policy
    arrivals = replay.Arrivals(fresh.ratings, fresh.machine.scores, np.arange(400), np.zeros(400))
    looks, _ = replay.work(replay.InMemory(policy, arrivals), at_once=400)
    assert len(looks) / 400 == pytest.approx(1, abs=0.2)

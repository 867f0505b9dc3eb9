"""One ranking from several tests. Data are simulated, unless a test asks for `real_data`."""

import re
import shlex

import numpy as np
import polars as pl
import pytest

import facegauge as fg
from facegauge.report.page import MOST_OPENING_WORDS
from facegauge.simulate.ratings import rating_test
from facegauge.simulate.responses import numbered
from tests.project.test_openings import check_opening, opening_of
from validation import shortlist as study
from validation.shortlist import Design

pytestmark = pytest.mark.filterwarnings("error")
TABLE, ABILITY = Design(n_people=120).draw(np.random.default_rng(0))
ITEMS = numbered("Q", 30)
BANK = pl.DataFrame({"item": ITEMS, "difficulty": np.linspace(-2.5, 1, 30)})


def ranking(*tables, count=10, **options):
    return fg.shortlist(list(tables), count=count, **options)


def said(result):
    return " ".join(str(result).split())


def answers(seed, n_people=120, **labels):
    chance = 1 / (1 + np.exp(BANK["difficulty"].to_numpy() - ABILITY[:n_people, None]))
    right = np.random.default_rng(seed).random(chance.shape) < chance
    table = pl.DataFrame(right.astype(int), ITEMS)
    return table.with_columns(
        TABLE["person"][:n_people], **{k: pl.lit(v) for k, v in labels.items()}
    )


@pytest.mark.slow
def test_the_chances_are_right_in_bands_for_skewed_selected_and_squeezed_groups():
    designs = [
        Design(shape="right"),
        Design(shape="left"),
        Design(selected_on="ability"),
        Design((0.95, 0.8, 0.6), n_items=60),
        Design(missing=1 / 3, errors=0.5),
    ]
    people = [study.outcomes(design, 8, seed=20 + at) for at, design in enumerate(designs)]
    for _, stated, true, n in study.in_bands(pl.concat(people)).rows():
        assert true == pytest.approx(stated, abs=3 * np.sqrt(stated * (1 - stated) / n) + 0.01)
    for counts in map(study.found, people):
        assert counts["stated"].mean() == pytest.approx(counts["ours"].mean(), abs=2)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("validities", "missing", "least"),
    [((0.85, 0.7, 0.55), 0, 1), ((0.85, 0.7, 0.15), 0, 1.08), ((0.85, 0.7, 0.55), 1 / 3, 1.04)],
)
def test_it_finds_more_of_the_best_than_the_mean_of_z_scores(validities, missing, least):
    counts = study.found(study.outcomes(Design(validities, 3000, 200, missing=missing), 3, seed=30))
    assert counts["ours"].sum() > least * counts["rival"].sum()


@pytest.mark.slow
def test_on_real_answers_its_choice_does_better_on_held_out_items(real_data):
    right = study.on_real(study.real_items()["face-memory"], 4, missing=1 / 3)
    assert right["ours"].mean() > right["rival"].mean()


def test_the_tables_and_the_opening(tmp_path):
    result = ranking(TABLE)
    people = result.people
    assert people["rank"].to_list() == list(range(1, 121))
    assert people["composite"].is_sorted(descending=True)
    assert people["selected"].to_list() == [True] * 10 + [False] * 110
    assert people["chance_top"].sum() == pytest.approx(10)
    assert people["advice"][[0, 9, 10]].to_list() == ["choose", "test again", "test again"]
    assert people.filter(advice="choose")["chance_top"].min() >= 0.5
    assert people["advice"][60:].is_null().all()
    assert result.tests["weight"].sum() == pytest.approx(1)
    assert f"About {people['chance_top'][:10].sum():.0f} of them" in result.findings.headline
    assert result.groups is None
    assert "nothing here shows whether the list is fair" in said(result)
    assert {"people.csv", "tests.csv"} < {path.name for path in result.save(tmp_path).iterdir()}


@pytest.mark.slow
def test_neither_order_nor_units_nor_separate_files_change_anything():
    whole = ranking(TABLE).people
    apart = ranking(
        TABLE.select("person", 100 + 15 * pl.col("a")).reverse(), TABLE.drop("a")
    ).people
    assert apart["person"].equals(whole["person"])
    assert apart["chance_top"].to_numpy() == pytest.approx(whole["chance_top"], abs=1e-3)


def test_totals_under_one_header_are_named_after_their_files(tmp_path):
    for name in "ab":
        TABLE.select("person", total=name).write_csv(tmp_path / f"{name}.csv")
    assert ranking(*sorted(tmp_path.iterdir())).tests["test"].to_list() == ["a total", "b total"]


@pytest.mark.slow
def test_one_test_keeps_its_order_and_ties_are_drawn_by_lot():
    table = pl.DataFrame({"person": list("ABCDEFGH"), "total": [9, 7, 7, 7, 7, 4, 3, None]})
    result = ranking(table, count=3)
    people = result.people
    assert people["score_total"].to_list() == table["total"].to_list()
    assert people["selected"].sum() == 3
    assert people["chance_top"][1:5].n_unique() == 1
    assert people["note"].str.contains("by lot").sum() == 4
    assert people.row(-1, named=True).items() >= {"rank": None, "selected": False}.items()
    assert "Lots were drawn among 4" in result.findings.headline
    assert "One total cannot show how precise it is" in said(result)
    assert ranking(table.reverse(), count=3).people.equals(people)
    seconds = {ranking(table, count=3, seed=seed).people["person"][1] for seed in range(12)}
    assert seconds == set("BCDE")


def test_of_two_tests_the_more_precise_has_more_say():
    table, _ = Design((0.9, 0.5), errors=1.0).draw(np.random.default_rng(1))
    assert ranking(table).tests["weight"][0] > 0.7
    assert ranking(table["person", "a", "b"]).tests["weight"][0] == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("n_people", [2, 3, 10])
def test_more_places_than_people(n_people):
    result = ranking(TABLE.head(n_people), count=10)
    assert result.people["selected"].all()
    assert result.people["chance_top"].to_list() == [1] * n_people
    assert "all are chosen, however they did" in result.html()


def test_a_missed_test_is_no_zero_and_leaves_more_doubt():
    extra = pl.DataFrame({"person": ["all", "one"], "a": 1.5, "b": [1.2, None], "c": [1.0, None]})
    people = ranking(pl.concat([TABLE, extra])).people
    took_all, took_one = (people.filter(person=name).row(0, named=True) for name in ("all", "one"))
    assert 0.5 < took_one["composite"] < took_all["composite"]
    assert took_one["composite_se"] > took_all["composite_se"]
    assert took_one["note"] == "missed b; missed c"


@pytest.mark.slow
def test_a_score_that_runs_backwards_is_asked_about():
    backwards = TABLE.with_columns(a=-pl.col("a"))
    with pytest.raises(
        fg.InputError, match=r"higher on 'a' score lower on 'b', 'c'.*lower_is_better='a'"
    ):
        ranking(backwards)
    turned = ranking(backwards, lower_is_better="a")
    assert turned.people["person"].equals(ranking(TABLE).people["person"])
    assert "hardly agree" in said(ranking(backwards, higher_is_better=["a", "b", "c"]))
    # Of two tests, either may be the one.
    with pytest.raises(fg.InputError, match="higher on 'b' score lower on 'a'"):
        ranking(backwards.drop("c"))
    with pytest.raises(fg.InputError, match="higher on 'a' score lower on 'b'"):
        ranking(backwards.drop("c"), higher_is_better="b")
    assert ranking(backwards.drop("c"), lower_is_better="a").tests["lower_is_better"][0]


def test_a_name_that_sounds_backwards_is_asked_about_unless_other_tests_settle_it():
    named = TABLE.rename({"a": "Errors made"})
    with pytest.raises(fg.InputError, match="the name 'Errors made' suggests"):
        ranking(named["person", "Errors made"])
    assert ranking(named).tests.height == 3


def test_abilities_from_score_keep_their_order_up_to_a_perfect_score():
    scored = fg.score(BANK, answers(1))
    people = ranking(scored).people
    assert people["score_score ability"].round(6).is_sorted(descending=True)
    with pytest.raises(fg.InputError, match="higher on 'a' score lower on 'score ability'"):
        ranking(TABLE.select("person", -pl.col("a")), scored)


@pytest.mark.slow
def test_several_occasions_are_averaged_or_one_is_chosen(tmp_path):
    sittings = pl.concat([answers(1, occasion="May"), answers(2, 15, occasion="June")])
    file = fg.score(BANK, sittings).save(tmp_path / "triads", report=False) / "people.csv"
    result = ranking(file)
    people = result.people.sort("person")
    assert result.tests["test"].to_list() == ["triads ability"]
    assert people.height == 120
    assert people["composite_se"][:15].mean() < 0.85 * people["composite_se"][15:].mean()
    means = pl.read_csv(file).group_by("person").agg(pl.mean("ability")).sort("person")["ability"]
    assert people["score_triads ability"].to_numpy() == pytest.approx(means)
    assert "are averaged" in said(result)
    may = ranking(fg.score(BANK, answers(1))).people["composite"]
    assert ranking(file, occasion="May").people["composite"].to_numpy() == pytest.approx(may)


def test_repeated_totals_show_their_own_precision():
    table, _ = Design((0.7, 0.7), 1000).draw(np.random.default_rng(2))
    sittings = table.unpivot(index="person", variable_name="occasion", value_name="total")
    # By Spearman and Brown's formula, for the mean of two sittings.
    assert ranking(sittings).tests["reliability"].item() == pytest.approx(0.98 / 1.49, abs=0.05)


def test_aucs_from_accuracy_are_one_test():
    measured = fg.accuracy(rating_test(30, 60).ratings)
    people = ranking(measured).people
    assert people["score_accuracy auc"].round(6).is_sorted(descending=True)


def test_a_clear_gap_between_groups_leads_the_report():
    names = np.where(ABILITY > 0, "<b>a group with a very long name that goes on and on", "Others")
    groups = TABLE.select("person", sex=pl.Series(names))
    result = ranking(TABLE.with_columns(b=pl.when(pl.col("a") < 1).then("b")), groups, count=20)
    expected = result.people.group_by("group").agg(
        pl.len(), pl.sum("selected"), rate=pl.mean("selected")
    )
    assert result.groups["group", "n_people", "n_selected", "rate"].rows() == sorted(
        expected.rows()
    )
    assert result.findings.headline.startswith(
        "This list takes clearly fewer from the group 'Others'"
    )
    assert result.findings.next_step.startswith("Find out why")
    assert result.findings.n_opening_words < MOST_OPENING_WORDS
    assert "<b>" not in result.html()


@pytest.mark.slow
def test_one_chosen_person_in_a_group_of_their_own_sets_no_standard():
    is_best = pl.col("person") == ranking(TABLE).people["person"][0]
    result = ranking(TABLE.with_columns(group=is_best.cast(pl.Int8)))
    assert result.groups["ratio"][0] == 1
    assert "four fifths" not in said(result)


@pytest.mark.slow
def test_no_clear_gap_is_no_clearance():
    top = ranking(TABLE).people["person"]
    is_few = pl.col("person").is_in([*top[:3], *top[10:67]])
    result = ranking(
        TABLE.with_columns(group=pl.when(is_few).then(pl.lit("x")).otherwise(pl.lit("y")))
    )
    assert result.groups["n_selected"].to_list() == [3, 7]
    assert result.summary["group_gaps"] == []
    assert "People in 'x' are chosen at under four fifths" in said(result)
    assert "do not prove that the tests are fair" in result.html()


@pytest.mark.slow
def test_groups_that_contradict_an_earlier_tables_are_not_mixed_in():
    first, second = TABLE["person", "a"].with_columns(group=pl.lit("x")), TABLE.drop("a")
    assert ranking(first[:60], second.with_columns(group=pl.lit("X"))).groups["n_people"][0] == 120
    result = ranking(first[:60], second.with_columns(group=pl.lit("y")))
    assert result.groups["group", "n_people"].rows() == [("x", 60)]
    assert "were not used" in said(result)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("extra", "why"),
    [
        (pl.sum_horizontal("a", "b", "c"), "only repeats"),
        (pl.col("b").rank() / 1.2, "only repeats"),
        (pl.lit(5), "gives everyone the same score"),
        (pl.when(pl.col("person") < "P003").then("a"), "has only 2 scores"),
    ],
)
def test_a_column_that_adds_nothing_is_left_out(extra, why):
    result = ranking(TABLE.with_columns(extra=extra))
    assert result.people.equals(ranking(TABLE).people)
    assert f"'extra' is not used: it {why}" in said(result)


def test_a_slip_is_pointed_out_but_a_total_a_little_clear_of_the_rest_is_not():
    totals = [30 + at % 20 for at in range(119)]
    assert (
        ranking(TABLE.select("person", total=pl.Series([*totals, 52]))).people["person"][0]
        == "P120"
    )
    slip = TABLE.select("person", total=pl.Series([*totals, 409.5], strict=False))
    assert "Check the score of 409.5" in said(ranking(slip))
    with pytest.raises(fg.InputError, match="Does '-1' mean no score"):
        ranking(TABLE.select("person", total=pl.Series([*totals, -1])))


@pytest.mark.slow
def test_the_command_line_asks_about_ages_and_alike_ids(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.drop("c").with_columns(Age=20 + pl.row_index() % 30).write_csv("one.csv")
    TABLE.select(pl.col("person").str.to_lowercase(), "c").write_csv("two.csv")
    asked = run("shortlist", "one.csv", "two.csv", "--count", 10, exit_code=2)
    assert "Should 'Age' be left out" in asked
    run(*shlex.split(re.search(r"facegauge (shortlist .*)", asked)[1]))
    written = pl.read_csv("shortlist-results/people.csv")
    assert written["person"].equals(ranking(TABLE).people["person"])


@pytest.mark.parametrize(
    ("tables", "options", "message"),
    [
        ([], {}, "`scores` is empty"),
        ([TABLE.head(1)], {}, "No test can rank these people; 'a' has only 1 score"),
        ([TABLE.select("person", x=1)], {}, "'x' gives everyone the same score"),
        ([TABLE.select("person", group=pl.lit("x"))], {}, "No test can rank"),
        (
            [TABLE["person", "a"][:60], TABLE["person", "b"][60:]],
            {},
            "Nobody who took 'b' also took",
        ),
        ([TABLE.select("person", group=1, a=pl.lit("4/6"))], {}, "no column holds scores"),
        ([pl.concat([TABLE, TABLE[:1]])], {}, "'P001' appears more"),
        ([TABLE.with_columns(se=0.3)], {}, "which test 'se' belongs to"),
        ([TABLE.with_columns(a_se=-0.3)], {}, "below 0"),
        ([TABLE], {"lower_is_better": "d"}, "Name one of the tests: 'a', 'b', 'c'"),
        ([TABLE], {"lower_is_better": "a", "higher_is_better": "a"}, "both name 'a'"),
        ([TABLE], {"occasion": 2}, "No table has occasions"),
    ],
)
def test_refusals(tables, options, message):
    with pytest.raises(fg.InputError, match=message):
        ranking(*tables, **options)


@pytest.mark.slow
@pytest.mark.parametrize("written", ["{}:48", "0:0{}:48", "{}m 48s", "{}/60"])
def test_scores_that_are_not_one_number_are_asked_about(written):
    table = TABLE.with_columns(Time=pl.format(written, pl.row_index() % 9), Sat=pl.lit("3/4/2027"))
    with pytest.raises(fg.InputError, match=r"(?s)1 question.*'Time' be left out.*as seconds"):
        ranking(table)
    left_out = {"read": ["scores.ignore=Time"]}
    assert ranking(table, **left_out).people.equals(ranking(TABLE).people)
    with pytest.raises(fg.InputError, match=r"(?s)was not read as scores.*as seconds"):
        ranking(table, lower_is_better=["Time"], **left_out)
    with pytest.raises(fg.InputError, match=r"(?s)is not a number.*as seconds"):
        ranking(table, read=["scores.tests=a", "scores.tests=Time"])


@pytest.mark.slow
def test_two_tests_that_take_the_weight_are_questioned_in_the_opening():
    table, _ = Design(shared_noise=0.5).draw(np.random.default_rng(40))
    page = ranking(table).html()
    check_opening(page)
    assert re.search("'b' and 'c' agree closely.*versions of one task", opening_of(page))
    averaged = table.select("person", "a", bc=(pl.col("b") + pl.col("c")) / 2)
    equally_good, _ = Design((0.85, 0.85, 0.85)).draw(np.random.default_rng(40))
    for sound in (averaged, equally_good):
        assert "agree closely" not in said(ranking(sound))


def test_gains_and_earlier_shortlists_are_no_scores():
    sittings = pl.concat([answers(1, occasion="1"), answers(2, occasion="2")])
    with pytest.raises(fg.InputError, match="this holds gains"):
        ranking(fg.change(BANK, sittings))
    with pytest.raises(fg.InputError, match="an earlier shortlist"):
        ranking(ranking(TABLE))

"""Equal forms: the rules that they must keep, and how equal they are."""

import json
from dataclasses import replace
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import facegauge as fg
from facegauge.simulate.gallery import embedding_gallery
from facegauge.simulate.responses import training_study, triad_test
from facegauge.stats.irt.parameters import ItemParameters
from facegauge.stats.partition import SPARE, equalise

TEST = triad_test()
BANK = TEST.bank


def plain_gaps(made):
    """The gaps in mean difficulty and information, from the written forms and the formula."""
    means, parameters = [], []
    for form in made.forms.join(made.bank.table(), on="item").partition_by("form"):
        a, b, c = form.select("discrimination", "difficulty", "guessing").to_numpy().T
        p = c + (1 - c) / (1 + np.exp(-a * (np.linspace(-2, 2, 81)[:, None] - b)))
        means.append(b.mean())
        parameters.append((a**2 * (1 - p) / p * ((p - c) / (1 - c)) ** 2).sum(axis=1))
    return np.ptp(means), (np.max(parameters, axis=0) / np.min(parameters, axis=0)).max() - 1


def attributes(**columns):
    return pl.DataFrame({"item": BANK.items, **columns})


@pytest.mark.parametrize(
    ("model", "guessing", "seed"),
    [("rasch", 0, 0), ("rasch", 0, 1), ("auto", 1 / 3, 2), ("2pl", 0, 0), ("3pl", 1 / 3, 0)],
)
def test_three_forms_of_72_from_225_are_equal(model, guessing, seed):
    fit = fg.calibrate(triad_test(300, seed=seed, guessing=guessing).responses, model=model)
    made = fg.forms(fit, count=3, length=72)
    difficulty, information = plain_gaps(made)
    assert difficulty < 0.01
    assert information < 0.02
    assert made.summary["difficulty_gap"] == pytest.approx(difficulty, abs=1e-9)
    assert made.summary["information_gap"] == pytest.approx(information, abs=1e-3)
    assert made.summary["equal"]


def test_ten_forms_of_100_from_5000_are_equal_and_span_the_bank():
    bank = triad_test(2, 5000).bank
    made = fg.forms(bank, count=10, length=100)
    assert np.less(plain_gaps(made), (0.01, 0.02)).all()
    assert made.difficulty["sd"].to_numpy() == pytest.approx(
        bank.parameters.difficulty.std(), abs=0.05
    )


@settings(max_examples=25)
@given(
    count=st.integers(1, 3),
    length=st.integers(12, 25),
    aim=st.sampled_from(["full", "easy", "hard", "split"]),
    method=st.sampled_from(["optimised", "random"]),
    excluded=st.sets(st.sampled_from(BANK.items), max_size=30),
    seed=st.integers(0, 99),
)
def test_forms_are_full_disjoint_and_keep_out_exclusions(
    count, length, aim, method, excluded, seed
):
    options = {"aim": aim, "method": method, "exclude": sorted(excluded), "seed": seed}
    table = fg.forms(BANK, count=count, length=length, **options).forms
    sizes = table["form"].value_counts()["count"].to_list()
    assert sizes == [length] * count * (2 if aim == "split" else 1)
    assert table["item"].is_unique().all()
    assert excluded.isdisjoint(table["item"])


def test_swap_search_finds_the_best_split_of_a_small_set():
    rng = np.random.default_rng(0)
    features, owner = rng.normal(0, 5, (10, 2)), np.arange(10) % 2

    def gap(chosen):
        return np.linalg.norm(2 * features[list(chosen)].sum(axis=0) - features.sum(axis=0))

    found = equalise(features, owner, np.zeros(10, int), lambda _: False, rng)
    assert gap(np.flatnonzero(found)) == pytest.approx(min(map(gap, combinations(range(10), 5))))


def test_swap_search_takes_spare_items_only_from_a_set_s_own_store():
    features = np.array([[0.0], [10.0], [9.0], [10.0]])
    owner, store = np.array([0, 1, SPARE, SPARE]), np.array([0, 1, 0, 2])
    found = equalise(features, owner, store, lambda _: False, np.random.default_rng(0))
    assert found.tolist() == [SPARE, 1, 0, SPARE]


def test_random_forms_are_the_paper_s():
    halves = fg.forms(BANK, count=3, length=36, aim="split", method="random").items
    whole = fg.forms(BANK, count=3, length=72, method="random")
    median = np.median(BANK.parameters.difficulty)
    used = halves.drop_nulls("form")
    assert (used["form"].str.starts_with("E") == (used["difficulty"] < median)).all()
    assert whole.items["form"].str.slice(1).equals(halves["form"].str.slice(1))
    assert "not equal" in whole.findings.headline
    assert not whole.forms.equals(fg.forms(BANK, count=3, length=72, method="random", seed=1).forms)


def test_aimed_forms_measure_best_where_they_are_aimed():
    aimed = fg.forms(BANK, count=2, length=30, pass_mark=0.5)
    best = np.sort(BANK.parameters.information(0.5))[-60:].sum() / 2
    assert aimed.difficulty["ability_se"].to_numpy() == pytest.approx(best**-0.5, rel=0.01)
    assert aimed.forms.equals(fg.forms(BANK, count=2, length=30, ability=0.5).forms)
    assert (
        "too few items near" in fg.forms(BANK, count=2, length=30, ability=4).findings.cautions[0]
    )


def test_row_order_does_not_matter():
    table = BANK.table().select("item", pl.col("difficulty").round(1))
    shuffled = table.sample(fraction=1, shuffle=True, seed=1)
    first, second = (fg.forms(each, count=3, length=40).forms for each in (table, shuffled))
    assert first.equals(second)


def test_categories_and_quantities_are_balanced():
    rng = np.random.default_rng(0)
    table = attributes(pose=rng.choice(list("abcd"), 225), age=rng.uniform(20, 60, 225))
    made = fg.forms(BANK, count=3, length=60, items=table, balance=["pose", "age"])
    used = made.forms.join(table, on="item")
    counts = used.group_by("pose", "form").len().group_by("pose").agg(pl.max("len") - pl.min("len"))
    assert counts["len"].max() <= 1
    assert np.ptp(used.group_by("form").agg(pl.mean("age"))["age"].to_numpy()) < 0.5
    assert made.summary["equal"]


@pytest.mark.parametrize(("kind", "pools"), [("triads", 3), ("pairs", 5)])
def test_forms_from_a_build_share_no_face(kind, pools):
    built = fg.build(embedding_gallery(), count=225, kind=kind, pools=pools)
    bank = replace(BANK, items=tuple(built.items["item"]))
    made = fg.forms(bank, count=3, length=36, items=built)
    shown = made.forms.join(built.items, on="item").unpivot(
        pl.selectors.starts_with("identity_"), index="form"
    )
    assert shown.group_by("value").agg(pl.n_unique("form"))["form"].max() == 1
    assert made.summary["shared_identities"] == 0
    assert "group" in made.summary["balanced"]
    assert np.less(plain_gaps(made), (0.01, 0.02)).all()


def test_overlap_is_counted_where_pools_are_absent_or_ignored():
    table = attributes(pool=np.arange(225) % 3, identity_1=np.arange(225) % 45)
    made = fg.forms(BANK, count=2, length=30, items=table, ignore_pools=True)
    a, b = (set(f["identity_1"]) for f in made.forms.join(table, on="item").partition_by("form"))
    assert made.overlap["shared_identities"].to_list() == [len(a & b)]
    assert f"{len(a & b)} identities appear" in made.findings.cautions[0]


def test_pools_too_tight_to_match_name_a_length_that_works():
    table = attributes(pool=np.argsort(np.random.default_rng(3).random(225)) % 3)
    tight = fg.forms(BANK, count=3, length=75, items=table)
    assert not tight.summary["equal"]
    assert f"`length={tight.analysis.equal_length}`" in tight.findings.cautions[0]
    assert fg.forms(BANK, count=3, length=tight.analysis.equal_length, items=table).summary["equal"]


def test_doubtful_items_are_left_out_or_named():
    slopes, errors = np.ones(225), np.full(225, 0.2)
    slopes[0], errors[1:3] = -0.5, (1.0, 4.0)
    parameters = ItemParameters(slopes, BANK.parameters.difficulty, BANK.parameters.guessing)
    bank = replace(BANK, parameters=parameters, difficulty_se=errors, cautions=("Rough.",))
    assert {"T001", "T002", "T003"}.isdisjoint(fg.forms(bank, count=3, length=74).forms["item"])
    needy = fg.forms(bank, count=1, length=223)
    assert needy.summary["imprecise_items"] == ["T002"]
    inherited, backwards, imprecise = needy.findings.cautions
    assert (inherited, "'T001'" in backwards, "'T002'" in imprecise) == ("Rough.", True, True)


def test_earlier_forms_can_be_excluded():
    first = fg.forms(BANK, count=2, length=50)
    second = fg.forms(BANK, count=2, length=50, exclude_from=first)
    assert set(first.forms["item"]).isdisjoint(second.forms["item"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"count": 4, "length": 72}, "4 forms of 56, or 3 forms of 72"),
        ({"length": 72, "aim": "hard"}, "median split leaves 113.*2 forms of 56"),
        ({"length": 80, "items": attributes(pool=np.arange(225) % 3)}, "`length=75` or less"),
        (
            {"count": 3, "items": attributes(pool=np.arange(225) % 2)},
            "`pools=3`.*`ignore_pools=True`",
        ),
        ({"count": 0}, "`count` cannot be 0"),
        ({"aim": "easy", "pass_mark": 0}, "only one aim"),
        ({"exclude": ["T999"]}, "T999"),
        ({"exclude_from": pl.DataFrame({"item": ["x"]})}, "none of its items"),
        ({"items": pl.DataFrame({"item": ["x"], "pool": [1]})}, "none of its items"),
        ({"balance": ["pose"]}, "`items`"),
        ({"balance": ["pose"], "items": attributes(age=np.arange(225))}, "Choose from 'age'"),
        ({"balance": ["name"], "items": attributes(name=BANK.items)}, "too many to balance"),
        ({"responses": TEST.responses.take_items(np.arange(9))}, "nobody answered 80%"),
    ],
)
def test_impossible_requests_say_what_is_possible(options, message):
    with pytest.raises(fg.InputError, match=message):
        fg.forms(BANK, **{"count": 2, "length": 20, **options})


def test_tables_on_answers_match_plain_arithmetic():
    made = fg.forms(BANK, count=2, length=72, responses=TEST.responses, scoring="eap")
    wide = TEST.wide()
    scores = [
        wide.select(*form["item"]).mean_horizontal() for form in made.forms.partition_by("form")
    ]
    row = made.accuracy.row(0, named=True)
    assert (row["mean"], row["sd"]) == pytest.approx((scores[0].mean(), scores[0].std()))
    r = made.correlations.filter(measure="proportion_correct", form_a="F1")["r"]
    full = TEST.responses.answers.mean(axis=1)
    assert r.to_numpy() == pytest.approx(np.corrcoef([*scores, full])[0, 1:])
    alone = wide.select("person", *made.forms.filter(form="F2")["item"])
    expected = fg.score(BANK, alone, method="eap").people["ability"].to_numpy()
    assert made.people.filter(form="F2")["ability"].to_numpy() == pytest.approx(expected)


def test_forms_taken_on_different_days_have_scores_but_no_correlations():
    forms = fg.forms(BANK, count=2, length=36).forms
    made = fg.forms(BANK, count=2, length=36, responses=training_study(BANK, forms).responses)
    assert made.accuracy.select("form", "n_people").rows() == [("F1", 80), ("F2", 80)]
    assert made.correlations["r"].is_null().all()
    assert "Correlations" not in made.html()


@pytest.mark.parametrize(("count", "length"), [(1, 1), (1, 30), (2, 1), (2, np.int64(5))])
def test_the_smallest_requests_are_saved(count, length, tmp_path):
    fg.forms(BANK, count, length).save(tmp_path, report=count == 1)
    assert pl.read_csv(tmp_path / "forms.csv").height == count * length


@pytest.mark.parametrize("options", [{"count": 2.5}, {"length": "9"}, {"seed": -1}])
def test_counts_must_be_whole_numbers(options):
    with pytest.raises(fg.InputError, match=f"`{next(iter(options))}` cannot be"):
        fg.forms(BANK, **{"count": 2, "length": 9, **options})


@pytest.mark.slow
def test_the_command_writes_forms_and_a_report(run, tmp_path):
    BANK.table().select("item", "difficulty").write_csv(tmp_path / "bank.csv")
    TEST.wide().write_csv(tmp_path / "answers.csv")
    attributes(group=np.where(np.arange(225) % 2, "<b>", "x")).write_csv(tmp_path / "items.csv")
    out = tmp_path / "out"
    run(
        *("forms", tmp_path / "bank.csv", "--count", 3, "--length", 72, "--out", out),
        *("--responses", tmp_path / "answers.csv", "--items", tmp_path / "items.csv"),
    )
    assert pl.read_csv(out / "forms.csv").columns == ["form", "item"]
    assert json.loads((out / "summary.json").read_text())["balanced"] == ["group"]
    report = (out / "report.html").read_text()
    assert "Correlations of ability" in report
    assert "&lt;b&gt;" in report


def test_cfmt_forms_admit_their_rough_calibration(real_data):
    answers = real_data / "responses" / "cfmt.csv"
    made = fg.forms(fg.calibrate(answers), count=2, length=36, responses=answers)
    assert "rough calibration" in made.findings.headline
    assert made.summary["imprecise_items"]
    assert abs(made.accuracy["mean"][0] - made.accuracy["mean"][1]) < 0.02

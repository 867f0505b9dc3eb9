"""`compare`, on simulated studies whose truth is known."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import facegauge as fg
from facegauge.core import Responses
from facegauge.simulate.responses import draw_answers, numbered, triad_test
from validation.compare import transfer_verdict

TEST = triad_test(60, 40)
BANK, ANSWERS, ITEMS = TEST.bank, TEST.responses, TEST.bank.items
HALVES = pl.DataFrame({"form": ["A"] * 20 + ["B"] * 20, "item": ITEMS})


def answers_of(ability, groups=None, seed=0):
    drawn = draw_answers(BANK.parameters, np.asarray(ability, float), np.random.default_rng(seed))
    return Responses(numbered("P", len(drawn)), ITEMS, drawn, groups and tuple(groups))


def twice(first, second, labels):
    """Two matrices of answers as two sittings of the same people, the later one listed first."""
    occasions = tuple(np.repeat(labels[::-1], len(first)).tolist())
    return Responses(
        ANSWERS.people * 2, ITEMS, np.vstack([second, first]), ANSWERS.groups * 2, occasions
    )


def only(form):
    return np.where((HALVES["form"] == form).to_numpy(), ANSWERS.answers, np.int8(-1))


def published(difficulty, items=ITEMS):
    return pl.DataFrame({"item": items, "difficulty": difficulty})


def test_only_the_group_that_differs_is_said_to():
    groups = ["a"] * 30 + ["b"] * 30 + ["c"] * 30 + [""] * 3
    result = fg.compare(BANK, answers_of(np.array(groups) == "c", groups))
    assert result.group_pairs["verdict"].to_list() == ["undecided", "lower", "lower"]
    assert result.group_pairs["difference"][2] == pytest.approx(-1, abs=0.25)
    assert "leaves out 3 people with no group" in repr(result.findings.points)


@pytest.mark.parametrize(("ability", "words"), [(-3, "outside"), (0, "within")])
def test_a_group_of_one_is_a_single_case(ability, words):
    result = fg.compare(BANK, answers_of([ability] + [0] * 20, ["case"] + ["control"] * 20))
    assert result.group_pairs["test"].item() == "single case"
    assert f"{words} that group's usual range" in result.findings.points[0]


def test_a_group_for_each_person_stays_small():
    result = fg.compare(BANK, replace(ANSWERS, groups=ANSWERS.people))
    assert (result.groups.height, result.group_pairs.height) == (60, 60)
    assert result.summary["groups"]["n_pairs_differing"] == 0


@pytest.mark.parametrize("labels", [("before", "after"), ("pre", "post"), ("week 2", "week 10")])
def test_each_person_counts_once_by_their_first_sitting(labels):
    later = answers_of(TEST.ability + 2).answers
    retested = twice(ANSWERS.answers, later, labels)
    result = fg.compare(BANK, retested)
    assert_frame_equal(result.group_pairs, fg.compare(BANK, ANSWERS).group_pairs)
    assert "60 people had several sittings" in result.findings.cautions[0]
    chosen = fg.compare(BANK, retested, occasion=labels[1])
    assert_frame_equal(chosen.groups, fg.compare(BANK, replace(ANSWERS, answers=later)).groups)


def test_pooling_joins_sittings_and_keeps_first_answers():
    second = np.where(only("A") >= 0, np.int8(1), only("B"))
    pooled = fg.compare(BANK, twice(only("A"), second, ("1", "2")), pool_occasions=True)
    assert_frame_equal(pooled.people, fg.compare(BANK, ANSWERS).people)


def test_unequal_forms_differ_in_raw_scores_and_not_in_ability():
    by_difficulty = np.array(ITEMS)[np.argsort(BANK.parameters.difficulty)]
    result = fg.compare(BANK, ANSWERS, forms=HALVES.with_columns(item=by_difficulty))
    assert result.form_pairs["verdict"].to_list() == ["higher", "undecided", "higher"]
    assert "Scores on form 'B' are clearly lower than on 'A'" in result.findings.headline


def test_forms_are_paired_across_occasions_and_a_fixed_order_is_flagged():
    apart = fg.compare(BANK, twice(only("A"), only("B"), ("1", "2")), forms=HALVES)
    assert_frame_equal(apart.form_pairs, fg.compare(BANK, ANSWERS, forms=HALVES).form_pairs)
    assert "took form 'A' on an earlier occasion" in apart.findings.cautions[-1]
    odd = (np.arange(60) % 2 == 1)[:, None]
    first, second = np.where(odd, only("A"), only("B")), np.where(odd, only("B"), only("A"))
    assert not fg.compare(
        BANK, twice(first, second, ("1", "2")), forms=HALVES
    ).analysis.by_form.in_fixed_order


def test_forms_taken_by_different_people_are_not_paired():
    split = replace(ANSWERS, answers=np.vstack([only("A")[:30], only("B")[30:]]))
    result = fg.compare(BANK, split, forms=HALVES)
    assert set(result.form_pairs["test"]) == {"Welch"}
    assert "taken by different people" in result.findings.cautions[0]


def test_a_shift_of_origin_is_no_disagreement():
    result = fg.compare(
        BANK, ANSWERS, other_bank=published(BANK.parameters.difficulty[:30] + 1.5, ITEMS[:30])
    )
    assert result.summary["banks"]["shift"] == pytest.approx(-1.5)
    assert result.bank_people["difference"].abs().max() < 1e-5
    assert set(result.bank_people["n_items"]) == {30}


def test_unrelated_difficulties_are_caught_though_abilities_correlate():
    shuffled = np.random.default_rng(0).permutation(BANK.parameters.difficulty)
    result = fg.compare(BANK, ANSWERS, other_bank=published(shuffled))
    assert result.summary["banks"]["ability_r"] > 0.999
    assert result.summary["banks"]["difficulty_r"] < 0.4
    assert "The two banks disagree" in result.findings.headline


@pytest.mark.parametrize(
    ("study", "expected"),
    [((1000, 20, 0), "agree"), ((1000, 72, 0, 0, 14), "differ"), ((44, 30, 0), "unknown")],
)
def test_high_against_low_ability(study, expected):
    assert transfer_verdict(*study) == expected


def test_each_half_is_scored_by_the_other():
    result = fg.compare(BANK, ANSWERS)
    both = result.transfer_people.join(result.people, "person", suffix="_bank")
    low, high = (both.filter(half=half)["ability_bank"] for half in ("low", "high"))
    assert low.max() < result.summary["transfer"]["cut"] < high.min()
    assert len(low) + len(high) == 60


def test_other_tests_are_matched_by_id():
    own = fg.score(BANK, ANSWERS).people
    scores = own.select("person", GFMT=-2 * pl.col("ability"), site=pl.lit("north")).reverse()[:50]
    stranger = pl.DataFrame({"person": ["X1"], "GFMT": [0.0], "site": ["south"]})
    result = fg.compare(BANK, ANSWERS, scores=pl.concat([scores, stranger]))
    assert result.correlations["test_b", "n_people", "r"].rows() == [
        ("GFMT", 50, pytest.approx(-1))
    ]
    assert "'X1'" in result.findings.cautions[0]


def test_our_own_tables_serve_as_other_tests(tmp_path):
    retested = twice(ANSWERS.answers, answers_of(np.zeros(60)).answers, ("before", "after"))
    scored = fg.score(BANK, retested)
    path = scored.save(tmp_path / "memory", report=False) / "people.csv"
    found = fg.compare(BANK, ANSWERS, scores=[path, scored, scored]).summary["correlations"]
    assert list(found) == ["memory ability", "score ability", "score ability (2)"]
    assert [each["r"] for each in found.values()] == pytest.approx([1, 1, 1])


def test_a_missing_code_among_scores_is_noticed():
    scores = np.r_[-99, TEST.ability[1:]]
    table = pl.DataFrame({"person": ANSWERS.people, "x": scores})
    with pytest.raises(fg.InputError, match="Does '-99' mean no score"):
        fg.compare(BANK, ANSWERS, scores=table)
    result = fg.compare(BANK, ANSWERS, scores=table, read="scores.meaning=-99=-99")
    assert "a code such as −99" in result.findings.cautions[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"other_bank": published([0, 1, 2], ["x", "y", "z"])},
            "unlinked banks cannot be compared",
        ),
        ({"forms": HALVES[:20]}, "lists 1 form"),
        (
            {"forms": pl.DataFrame({"form": ["A", "B"], "item": ["T001", "x"]})},
            "'x'.*not in the bank",
        ),
        ({"scores": pl.DataFrame({"person": ["1"], "x": [1]})}, "same id in both tables"),
        ({"scores": pl.DataFrame({"person": ["P001"] * 2, "x": [1, 2]})}, "'P001' appears more"),
        ({"scores": pl.DataFrame({"person": ["P001"], "x": ["high"]})}, "no column holds scores"),
        ({"scores": pl.DataFrame({"person": ANSWERS.people[:3], "x": ["1", "2", "l3"]})}, "'l3'"),
        ({"occasion": 2}, "no occasion column"),
        ({"occasion": "1", "pool_occasions": True}, "`occasion` or `pool_occasions`"),
        ({"scoring": "mean"}, "one of wle"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(fg.InputError, match=message):
        fg.compare(BANK, ANSWERS, **options)


def test_nothing_to_compare_says_what_would_help():
    with pytest.raises(fg.InputError, match=r"nothing to compare.*`forms`"):
        fg.compare(BANK, answers_of([0, 1, 2]))


@pytest.mark.slow
def test_the_command_makes_every_comparison(run, tmp_path):
    inputs = {
        "bank": published(BANK.parameters.difficulty),
        "answers": TEST.wide().with_columns(group="<i>" + pl.col("group")),
        "forms": HALVES,
        "other-bank": published(BANK.parameters.difficulty.round()),
        "scores": pl.DataFrame({"Participant": ANSWERS.people, "<i>GFMT": TEST.ability}),
    }
    for name, frame in inputs.items():
        frame.write_csv(tmp_path / f"{name}.csv")
    options = [f"--{name}={tmp_path / name}.csv" for name in ("forms", "other-bank", "scores")]
    run(
        "compare",
        tmp_path / "bank.csv",
        tmp_path / "answers.csv",
        *options,
        "--out",
        tmp_path / "out",
    )
    assert len(list((tmp_path / "out").glob("*.csv"))) == 10
    report = (tmp_path / "out/report.html").read_text("utf-8")
    assert "a correlation near 1 is automatic" in report
    assert "<i>" not in report


@pytest.mark.parametrize(
    ("name", "n_people", "words"),
    [
        ("cfmt", 28, "one person in 'prosopagnosia' scores clearly below"),
        ("face-memory", 1768, "do not differ clearly"),
        ("word-retest", 102, "do not differ clearly"),
    ],
)
def test_real_data(real_data, name, n_people, words):
    path = real_data / "responses" / f"{name}.csv"
    result = fg.compare(fg.calibrate(path), path)
    assert result.people.height == n_people
    assert words in result.findings.headline

"""Words with a meaning, confidences, codes beside a scale, rows of truth, and several labs."""

import numpy as np
import polars as pl
import pytest

import facegauge as fg
from tests.readers import read_ratings, read_responses

RNG = np.random.default_rng(0)
SAME = np.arange(40) % 2
#: Four people by forty items, from -3 to 3 and never 0.
SIGNED = np.sign(evidence := SAME - 0.5 + RNG.normal(0, 0.8, (4, 40))) * np.digitize(
    abs(evidence), [0, 0.5, 1]
)
TABLE = pl.DataFrame(
    {
        "person": np.repeat(["E1", "E2", "E3", "E4"], 40),
        "item": [f"K{n}" for n in range(40)] * 4,
        "same": np.tile(SAME, 4),
        "rating": SIGNED.ravel().astype(int),
    }
)
ANSWER = pl.when(pl.col("rating") > 0).then(pl.lit("same")).otherwise(pl.lit("different"))
SURENESS = pl.col("rating").abs()
MARKS = RNG.integers(0, 2, (8, 5))


def marked(right, wrong):
    cells = np.where(MARKS, right, wrong)
    return pl.DataFrame(cells, [f"Q{n}" for n in range(5)]).with_row_index("Candidate")


def test_right_and_wrong_need_no_question():
    assert read_responses(marked("Right", "Wrong")).answers.tolist() == MARKS.tolist()


@pytest.mark.parametrize("words", [("Y", "N"), ("✓", "✗"), ("✓", ""), ("hit", "miss")])
def test_other_usual_words_are_proposed(refusal, agreeing, words):
    assert f"{words[0]!r} as right" in refusal(read_responses, marked(*words))
    assert agreeing(read_responses, marked(*words)).answers.tolist() == MARKS.tolist()


def test_any_words_can_be_given_a_meaning(run, save, tmp_path, refusal):
    path = save(marked("goed", "fout").write_csv())
    assert "--meaning WORD=right" in refusal(read_responses, path)
    meanings = "--meaning", "goed=right", "--meaning", "fout=wrong"
    run("calibrate", path, *meanings, "--out", tmp_path / "out", "--no-report")
    read = read_responses(path, mapping=tmp_path / "out" / "mapping.json")
    assert read.answers.tolist() == MARKS.tolist()


@pytest.mark.slow
@pytest.mark.parametrize("is_wide", [True, False])
@pytest.mark.parametrize(("right", "wrong"), [("Right", "Wrong"), ("goed", "fout"), ("1", "0")])
def test_marks_and_the_truth_give_the_answers(is_wide, right, wrong):
    is_right = (SIGNED > 0) == SAME
    table = TABLE.select("person", "item", response=np.where(is_right, right, wrong).ravel())
    table = table.pivot("item", index="person", values="response") if is_wide else table
    meaning = [] if right == "Right" else [f"{right}=right", f"{wrong}=wrong"]
    read = read_ratings(table, key=TABLE["item", "same"].unique(), meaning=meaning)
    np.testing.assert_array_equal(read.values, SIGNED > 0)
    with pytest.raises(fg.InputError, match="nothing says whether each pair is of one identity"):
        read_ratings(table, need_truth=False, meaning=meaning)


def test_a_key_does_not_mark_what_is_marked_already(save):
    key = pl.DataFrame({"item": [f"Q{n}" for n in range(5)], "answer": [*"ABCAB"]})
    read = read_responses(marked("Right", "Wrong"), key=key)
    assert read.answers.tolist() == MARKS.tolist()
    assert "the key only named the items" in read.origin.description
    mapping = save(read.origin.mapping, "mapping.json")
    again = read_responses(marked("Right", "Wrong"), key=key, mapping=mapping)
    assert again.answers.tolist() == MARKS.tolist()
    # Here the words are what people answered.
    read = read_responses(marked("Right", "Wrong"), key=key.with_columns(answer=pl.lit("Wrong")))
    assert read.answers.tolist() == (1 - MARKS).tolist()


def test_a_sheet_of_ratings_is_not_told_to_name_a_column_correct(refusal):
    sheet = TABLE.pivot("item", index="person", values="rating")
    for command in (fg.calibrate, fg.accuracy):
        message = refusal(command, sheet)
        assert "of item and same" in message
        assert "'correct'" not in message


def test_words_share_a_step_of_the_scale_and_a_truth(agreeing):
    words = dict.fromkeys([-3, -2], "Exclusion") | dict.fromkeys([-1, 1], "Inconclusive")
    worded = TABLE.with_columns(
        pl.col("rating").replace_strict(words | {2: "ID", 3: "Identification"}),
        pl.col("same").replace_strict({1: "one", 0: "two"}),
    )
    read = agreeing(read_ratings, worded, meaning=["one=same", "two=different"])
    np.testing.assert_array_equal(read.values, np.sign(SIGNED) * (abs(SIGNED) > 1))
    np.testing.assert_array_equal(read.same, SAME)


def test_an_answer_and_its_confidence_make_one_rating():
    split = TABLE.select("person", "item", "same", response=ANSWER, confidence=SURENESS)
    read = read_ratings(split)
    np.testing.assert_array_equal(read.values, SIGNED)
    assert "Made one rating" in read.origin.description


@pytest.mark.slow
def test_a_confidence_in_words_beside_each_item(agreeing):
    words = SURENESS.replace_strict({1: "low", 2: "medium", 3: "high"})
    sheet = TABLE.with_columns(answer=ANSWER, conf=words).pivot(
        "item", index="person", values=["answer", "conf"]
    )
    sheet = sheet.rename(lambda name: name.removeprefix("answer_"))
    read = agreeing(read_ratings, sheet, key=TABLE["item", "same"].unique())
    np.testing.assert_array_equal(read.values, SIGNED)


def test_a_rating_that_is_really_a_confidence(refusal, agreeing):
    split = TABLE.with_columns(response=ANSWER, rating=SURENESS)
    assert "Is 'response' the answer, and 'rating' how sure" in refusal(read_ratings, split)
    np.testing.assert_array_equal(agreeing(read_ratings, split).values, SIGNED)


@pytest.mark.parametrize("response", [ANSWER, pl.int_range(160) % 2 * 800 + 80])
def test_a_true_rating_beside_an_answer_or_a_time_is_not_doubted(response):
    read = read_ratings(TABLE.with_columns(pl.col("rating") + 4, response_ms=response))
    np.testing.assert_array_equal(read.values, SIGNED + 4)


@pytest.mark.parametrize("code", [-1, 9])
def test_a_value_apart_from_the_scale_is_never_a_rating_unasked(refusal, agreeing, code):
    ratings = RNG.integers(1, 8, 160)
    ratings[::20] = code
    table = TABLE.with_columns(rating=ratings)
    assert f"Does '{code}' mean no answer?" in refusal(read_ratings, table)
    expected = np.where(ratings == code, np.nan, ratings)
    np.testing.assert_array_equal(agreeing(read_ratings, table).values.ravel(), expected)


@pytest.mark.parametrize("key", [None, TABLE["item", "same"].unique()])
def test_the_truth_on_rows_of_its_own_as_in_imrmc(key):
    truth = TABLE.head(40).select(
        readerID=pl.lit("truth"), caseID="item", modalityID=pl.lit("truth"), score="same"
    )
    rated = TABLE.select(readerID="person", caseID="item", modalityID=pl.lit("A"), score="rating")
    read = read_ratings(pl.concat([truth, rated]), key=key)
    assert read.people == ("E1", "E2", "E3", "E4")
    np.testing.assert_array_equal(read.values, SIGNED)
    np.testing.assert_array_equal(read.same, SAME)


@pytest.mark.parametrize("are_files", [True, False])
def test_labs_that_number_their_people_alike(save, refusal, agreeing, are_files):
    east, west = TABLE, TABLE.with_columns(-pl.col("rating"))
    source = pl.concat(
        [east.with_columns(Lab=pl.lit("east")), west.with_columns(Lab=pl.lit("west"))]
    )
    if are_files:
        save(east.write_csv(), "labs/east.csv")
        source = save(west.write_csv(), "labs/west.csv").parent
    assert "hold other people, 8 in all?" in refusal(read_ratings, source)
    read = agreeing(read_ratings, source)
    assert read.people[3:5] == ("east/E4", "west/E1")
    assert read.groups == ("east",) * 4 + ("west",) * 4
    np.testing.assert_array_equal(read.values, np.vstack([SIGNED, -SIGNED]))


def test_labs_that_gave_other_items_are_not_merged_unremarked(save):
    save(TABLE.write_csv(), "labs/east.csv")
    other_items = TABLE.with_columns(item="L" + pl.col("item"))
    read = read_ratings(save(other_items.write_csv(), "labs/west.csv").parent)
    assert "recurs in another file for the same person" in read.origin.description


def test_a_choice_of_rows_is_told_as_what_was_kept():
    sited = TABLE.with_columns(site=np.repeat([*"AABB"], 40))
    told = read_ratings(sited, where="site=A").origin.description
    assert "Set aside 80 rows, keeping only those whose 'site' is 'A'." in told

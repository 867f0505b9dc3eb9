"""Ordinary files that invite a silent misreading. All are made up."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

import facegauge as fg
from tests.readers import read_machines, read_ratings, read_responses, read_table

ITEMS = [f"Q{n}" for n in range(1, 7)]
BANK = pl.DataFrame({"item": ITEMS, "difficulty": [-1.5, -1, -0.5, 0.5, 1, 1.5]})


def key(*answers):
    return pl.DataFrame({"item": ITEMS, "answer": answers})


def n_right(source, **options):
    read = read_responses(source, **options)
    return dict(zip(read.people, (read.answers == 1).sum(axis=1).tolist(), strict=True))


@pytest.fixture
def spss(tmp_path):
    def write(table, **labels):
        path = tmp_path / "data.sav"
        pytest.importorskip("pyreadstat").write_sav(
            pd.DataFrame(table), path, variable_value_labels=labels
        )
        return path

    return write


@pytest.mark.parametrize(
    "second",
    ["person,c,a,b\nP3,0,1,1", "b,person,a,c\n1,P3,1,0", "person,age,c,b,a\nP3,40,0,1,1"],
)
def test_each_header_names_the_columns_below_it(save, second):
    read = read_responses(save(f"person,a,b,c\nP1,1,1,0\nP2,1,0,0\n{second}\n"))
    assert read.answers.tolist() == [[1, 1, 0], [1, 0, 0], [1, 1, 0]]


def test_a_merged_psychopy_file(save):
    path = save(
        "stimulus,key.corr,participant,expName,frameRate,\n,,P1,x,60,\na,1,P1,x,60,\nb,0,P1,x,60,\n"
        "\ufeffkey.corr,key.rt,stimulus,frameRate,participant,expName,\n"
        "0,0.4,a,60,P2,x,\n1,0.5,b,60,P2,x,\n"
    )
    assert read_responses(path).answers.tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize("gap", ["", "\n"])
@pytest.mark.parametrize("name", ["Ana de la Cruz y Soto", "Maria del Carmen Ruiz Soto Jr.", "Max"])
def test_the_last_person_of_a_roster_is_no_remark(save, gap, name):
    path = save(f"person,group\nAnn,day\nBo,day\n{gap}{name},\n")
    assert read_table(path, "person").frame["person"][-1] == name


def test_a_remark_below_a_roster_must_stand_apart(save, refusal):
    roster = "person,group\nAnn,day\nBo,day\n"
    for remark in ("Source: the rota", "Printed on 3 May 2026"):
        assert read_table(save(f"{roster}\n{remark}\n"), "person").frame.height == 2
    assert "line 4: '*Cy' may be a remark" in refusal(read_table, save(roster + "*Cy,\n"), "person")


def test_numbered_items_may_be_named_for_whom_they_show(refusal):
    names = ["asian_male_1", "asian_male_2", "white_female_1", "white_female_2", *ITEMS[:5]]
    answers = np.random.default_rng(0).integers(0, 2, (30, 10))
    table = pl.DataFrame(answers, [*names, "hand"]).with_columns(person=pl.int_range(30), age=40)
    message = refusal(read_responses, table)
    assert "leave out the column 'hand'?" in message
    assert "give --wide-items '*' --ignore-column age." in message
    assert set(read_responses(table, ignore_column="hand").items) == set(names)
    assert len(read_responses(table, wide_items="*", ignore_column="age").items) == 10


@pytest.mark.parametrize("code", ["-99", "99", "0", "-1", "timed out"])
def test_a_code_among_ten_options_is_not_a_wrong_answer(save, refusal, code):
    path = save(f"person,{','.join(ITEMS)}\nP1,10,4,{code},7,2,9\nP2,10,4,3,7,{code},{code}\n")
    answers = key(10, 4, 3, 7, 2, 9)
    message = refusal(read_responses, path, key=answers)
    assert f"'{code}'" in message
    assert "--missing" in message
    assert n_right(path, key=answers, missing=code) == {"P1": 5, "P2": 4}


@pytest.mark.parametrize("offset", [1, -1])
def test_buttons_that_count_from_another_number(refusal, offset):
    answers = np.array([2, 3, 2, 3, 3, 2])
    table = pl.DataFrame({"person": "P1", "item": ITEMS, "response": answers - offset})
    assert f"add --response-offset {offset}." in refusal(read_responses, table, key=key(*answers))
    assert n_right(table, key=key(*answers), response_offset=offset) == {"P1": 6}
    assert n_right(table, key=key(*answers), response_offset=0) == {"P1": 0}


@pytest.mark.slow
def test_guessers_are_seldom_asked_about_an_offset():
    rng, asked = np.random.default_rng(0), 0
    items = [f"Q{n}" for n in range(24)]
    for _ in range(100):
        answers, responses = rng.integers(1, 4, (2, 24))
        table = pl.DataFrame({"person": "P1", "item": items, "response": responses})
        try:
            read_responses(table, key=pl.DataFrame({"item": items, "answer": answers}))
        except fg.InputError:
            asked += 1
    assert asked <= 1


def test_keypad_keys_are_their_numbers(save):
    path = save("person,Q1,Q2,Q3\nP1,num_1,num_2,3\nP2,num_2,num_2,num_1\n")
    assert n_right(path, key=key(1, 2, 3, 1, 2, 3)) == {"P1": 3, "P2": 1}
    assert read_responses(save("person,num_1,num_2\nP1,1,0\n")).items == ("num_1", "num_2")


def test_spss_labels_give_the_truth_and_the_direction(spss, refusal):
    table = {"person": "P1", "item": [*"abcdefgh"], "same": [0] * 4 + [1] * 4}
    table["rating"] = [1, 1, 2, 4, 4, 5, 5, 3]
    steps = ["Sure same", "Think same", "Do not know", "Think different", "Sure different"]
    labels = {
        "rating": dict(enumerate(steps, 1)),
        "same": {0: "Same person", 1: "Different people"},
    }
    for options in (
        {},
        {"reverse": True},
        {"scale": "1..5"},
        {"scale": steps[::-1]},
        {"same_is": 0},
    ):
        summary = fg.accuracy(spss(table, **labels), **options).summary
        assert (summary["false_match_rate"], summary["miss_rate"]) == (0, 0.25)
    table["rating"][0], labels["rating"][9] = 9, "No value"
    assert "add --missing 9." in refusal(read_ratings, spss(table, **labels))
    labels["same"] = {0: "M", 1: "N"}
    assert "--same-is M" in refusal(read_ratings, spss(table, **labels))


def test_spss_labels_say_which_code_is_right(spss):
    labels = dict.fromkeys(["Q1", "Q2"], {1: "Correct", 2: "Incorrect"})  # noqa: RUF024
    path = spss({"person": ["A", "B"], "Q1": [1, 2], "Q2": [2, 2]}, **labels)
    assert read_responses(path).answers.tolist() == [[1, 0], [0, 0]]


def test_qualtrics_as_spss(spss, refusal):
    table = {
        "StartDate": pd.to_datetime(["2025-01-01"] * 3),
        "Status": [1, 0, 0],
        "Duration__in_seconds_": [1, 2, 3],
        "Finished": 1,
        "ResponseId": ["R_p", "R_a", "R_b"],
        "Q1": [1, 2, 3],
        "Q1_Click_Count": [1, 1, 2],
        "Q2": [1, 1, -99],
    }
    path = spss(table, Status={0: "IP Address", 1: "Survey Preview"}, Q1={1: "Left", 2: "Middle"})
    assert n_right(path, key=key(2, 1, 1, 1, 1, 1)) == {"R_a": 2, "R_b": 0}
    assert "Raw responses need --key" in refusal(read_responses, path)


def test_a_rating_that_nobody_chose_leaves_the_scale_unknown():
    ratings = [1, 2, 4, 5, 4, 5, 6, 6]
    table = pl.DataFrame({"person": "P1", "item": range(8), "rating": ratings})
    table = table.with_columns(same=pl.col("item") > 3)
    assert fg.accuracy(table).rates is None
    assert fg.accuracy(table, scale="1..7").summary["false_match_rate"] == 0.25


@pytest.mark.parametrize("first", ["ID", "Inconclusive"])
def test_a_row_that_holds_the_word_id_is_no_header(save, refusal, first):
    words = [first, "ID", "ID", "Exclusion", "Inconclusive", "Exclusion"]
    rows = [
        f"{who},K{n},{'Mated' if n < 3 else 'Nonmated'},{word}\n"
        for who in ("A01", "A02")
        for n, word in enumerate(words)
    ]
    message = refusal(read_ratings, save("".join(["AnonID,Packet,Mating,Conclusion\n", *rows])))
    assert "Row 1 is the header" in message
    assert message.endswith(
        "--person-column AnonID, --item-column Packet, --rating-column Conclusion, "
        "--scale Exclusion,Inconclusive,ID."
    )


def test_the_header_row_can_be_named(save):
    path = save("Name,Q1,Q2\nperson,a,b\nP1,1,0\n")
    assert read_responses(path, header_row=2).items == ("a", "b")


def test_a_header_row_past_the_end_of_the_file(save, refusal):
    path = save("who,a,b\nP1,1,0\nP2,0,1\n")
    assert "row 50 cannot be the header" in refusal(read_responses, path, header_row=50)


@pytest.mark.parametrize("between", ["\n", ""])
def test_one_list_of_trials_for_each_person(save, between):
    def trials(n, **who):
        usual = {"trial_type": "image-button-response", "trial_index": 0, **who}
        return json.dumps(
            [{**usual, "stimulus": q, "correct": at < n} for at, q in enumerate(ITEMS)]
        )

    named = save(trials(4, subject="P1") + between + trials(2, subject="P2"), "results.txt")
    assert n_right(named) == {"P1": 4, "P2": 2}
    unnamed = save(trials(4) + between + trials(2), "results.txt")
    assert n_right(unnamed) == {"results 1": 4, "results 2": 2}


@pytest.mark.parametrize("space", ["\xa0", "\u202f", "  ", " \u200b"])
def test_a_name_with_another_space_is_the_same_person(save, space):
    path = save(f"person,item,correct\nAnn Lee,a,1\nAnn{space}Lee,b,1\n")
    assert n_right(path) == {"Ann Lee": 2}


def test_a_workbook_with_formatted_rows_and_a_stray_cell(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        sheet, bold = book.add_worksheet(), book.add_format({"bold": True})
        for at, row in enumerate([["person", "Q1", "Q2"], ["P1", 1, 0], ["P2", 1, 1]]):
            sheet.write_row(at, 0, row)
        for row in range(3, 3000):
            sheet.write_row(row, 0, [None] * 3, bold)
        sheet.write_blank("XFD900000", None, bold)
        sheet.write("B1048576", "x")
    read = read_responses(path)
    assert read.answers.tolist() == [[1, 0], [1, 1]]
    assert "lone cell far below the table, in row 1,048,576" in read.origin.description


def test_a_blank_model_column_names_no_model(save):
    assert read_machines(save("item,score,model\na,1,\nb,2,\n", "net.csv"))[0].name == "net"


def test_two_files_with_no_item_in_common(refusal):
    other = pl.DataFrame({"person": ["A", "B"], "x1": [1, 0], "x2": [0, 1]})
    assert "no item in common with the bank" in refusal(fg.score, BANK, other)
    assert "no item in common with the key" in refusal(read_responses, other, key=key(*range(6)))


def test_a_first_row_that_holds_id_and_is_unlike_the_second(save, refusal):
    rows = "A01,K1,M,ID\nA01,K2,M,Inconclusive\nA01,K3,N,Exclusion\nA02,K1,M,ID\n"
    assert "Row 1 is the header" in refusal(read_ratings, save("Anon,Set,Mating,Call\n" + rows))

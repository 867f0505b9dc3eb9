"""CSV and TSV as spreadsheets, editors and other locales save them."""

import hashlib
import re

import numpy as np
import pytest

from tests.readers import read_machines, read_ratings, read_responses

LONG = "person,item,correct\n007,Q10,1\n007,Q2,0\n7,Q10,\n7,Q2,1\nNA,Q10,0\nNA,Q2,1\nZoë,Q2,0\n"
WIDE = "person,Q10,Q2\n007,1,0\n7,,1\nNA,0,1\nZoë,,0\n"


def values_as(text, right, wrong, blank=""):
    spelt = {"1": right, "0": wrong, "": blank}
    return re.sub(r"(?<=,)[01]?(?=[,\n])", lambda cell: spelt[cell[0]], text)


SAVED = {
    "plain": lambda text: text,
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "bars": lambda text: text.replace(",", "|"),
    "separator line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "windows lines": lambda text: text.replace("\n", "\r\n"),
    "doubled returns": lambda text: text.replace("\n", "\r\r\n"),
    "old mac lines": lambda text: text.replace("\n", "\r"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "mark before a quote": lambda text: "\ufeff" + text.replace("person", '"person"'),
    "utf-16": lambda text: text.replace(",", "\t").encode("utf-16"),
    "utf-16 unmarked": lambda text: text.encode("utf-16-le"),
    "utf-16 big-endian": lambda text: text.encode("utf-16-be"),
    "cp1252": lambda text: text.encode("cp1252"),
    "decomposed accents": lambda text: text.replace("ë", "e\u0308"),
    "titles": lambda text: 'Results; the "5 inch test\nExaminer,P001\n,,\n\n' + text,
    "blank rows": lambda text: text.replace("\n", "\n\n , ,\n"),
    "footer": lambda text: text + "Total,2,2\n\nSource: the lab\n",
    "no last newline": str.rstrip,
    "trailing commas": lambda text: text.replace("\n", ",,\n"),
    "uneven commas": lambda text: text + "\n" * 30 + ",,,,,,\n",
    "leading empty column": lambda text: re.sub("(?m)^(?=.)", ",", text),
    "spaces": lambda text: text.replace(",", " ,\xa0").replace("\n", " \n"),
    "all quoted": lambda text: re.sub(r"[^,\n]+", r'"\g<0>"', text),
    "quoted and spaced": lambda text: re.sub(r"[^,\n]+", r' "\g<0>" ', text),
    "excel's text formula": lambda text: text.replace("007", '="007"'),
    "synonyms": lambda text: text.replace("person", " Participant ID").replace("item", "ITEM"),
    "pasted together": lambda text: text.replace("NA,", text.split("\n")[0] + "\nNA,", 1),
    "logical": lambda text: values_as(text, "TRUE", "false", "NA"),
    "words": lambda text: values_as(text, "Correct", "incorrect", "n/a"),
    "decimals": lambda text: values_as(text, "1.0", "0.00", "NaN"),
    "decimal commas": lambda text: values_as(text, '"1,0"', '"0,0"', "."),
}


@pytest.mark.slow
@pytest.mark.parametrize("text", [LONG, WIDE], ids=["long", "wide"])
@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_reads_alike(save, text, way):
    read = read_responses(save(SAVED[way](text)))
    assert read.people == ("007", "7", "NA", "Zoë")
    assert read.items == ("Q2", "Q10")
    assert read.answers.tolist() == [[0, 1], [1, -1], [1, 0], [0, -1]]


def test_the_origin_says_what_was_read(save):
    path = save(LONG)
    origin = read_responses(path).origin
    assert (
        origin.description == "long table, 4 people, 2 items, 1 blank, 1 of 8 answers not listed. "
        "Kept apart '007', '7', which are spelt nearly alike."
    )
    assert (origin.sha256, origin.paths) == (hashlib.sha256(LONG.encode()).hexdigest(), (path,))


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("Jérôme", "cp1252"),
        ("Søren", "cp1252"),
        ("Nuñez", "cp1252"),
        ("Анна Петрова", "cp1251"),
        ("高橋ユーコ", "cp932"),
    ],
)
def test_a_short_file_in_a_legacy_encoding(save, name, encoding):
    read = read_responses(save(f"person,Q1\n{name},1\n", encoding=encoding))
    assert read.people == (name,)
    assert f"as {encoding}, which gives" in read.origin.description


def test_an_encoding_can_be_named(save, refusal):
    path = save("person,Q1\nŁukasz,1\n", encoding="cp1250")
    assert read_responses(path, encoding="cp1250").people == ("Łukasz",)
    assert "--encoding" in refusal(read_responses, path, encoding="klingon")


def test_a_trailing_comma_shifts_nothing(save):
    read = read_ratings(save("person,item,rating\n007,t1,2,\n7,t1,3,\n"), need_truth=False)
    assert (read.people, read.values.tolist()) == (("007", "7"), [[2], [3]])


@pytest.mark.parametrize(
    ("rows", "scores"),
    [
        ("\ufeffitem;score\nt1;0,85", [0.85]),
        ("item;score\nt1;1,234\nt2;2", [1.234, 2]),
        ("item;score\nt1;1.234\nt2;0.5", [1.234, 0.5]),
        ("item,score\nt1,1.234\nt2,2", [1.234, 2]),
        ('item,score\nt1,"1,234"\nt2,"0,5"', [1.234, 0.5]),
        ("item,score\nt1,−1\nt2,+2\nt3,– 3\nt4,1E-3\nt5,\uff15", [-1, 2, -3, 0.001, 5]),
        ("item,score\nt1,85%\nt2,5 %", [0.85, 0.05]),
        ("item,score\nt1,None\nt2,1", [np.nan, 1]),
    ],
)
def test_numbers(save, rows, scores):
    np.testing.assert_array_equal(read_machines(save(rows))[0].scores, scores)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("\ufeffitem;score\nt1;0,85\nt2;1.234.567", "thousands"),
        ("item;score\nt1;0,85\nt2;1.234", "thousands"),
        ("item;score\nt1;987\nt2;1.234", "thousands"),
        ('item,score\nt1,0.5\nt2,"1,234"', "thousands"),
        ("item\tscore\nt1\t987\nt2\t1,234", "thousands"),
        ("item,score\nt1,0.5\nt2,85%", "not a number"),
        ("item,score\nt1,0.5\nt2,inf", "not a number"),
        ("item,score\nt1,1\nt2,0,85", "more cells than the header"),
        ("item,score,\nt1,1,\nt2,0,85,", "more cells than the header"),
        ('item,score\nt1,1\n"t2,1\nt3,1', "quotation mark"),
    ],
)
def test_a_doubtful_number_is_refused_with_its_line(save, refusal, rows, cause):
    message = refusal(read_machines, save(rows))
    assert message.startswith("table.csv, line 3")
    assert cause in message


@pytest.mark.parametrize(("note", "line"), [("plain", 8), ('"two\nlines"', 9)])
def test_errors_give_the_line_in_the_file(save, refusal, note, line):
    text = f"Title\n\nperson,item,correct,note\n\nP1,a,1,{note}\n,,,\nP1,b,0,skip\nP2,a,2,\n"
    message = refusal(read_responses, save(text), where="note!=skip")
    assert message.startswith(f"table.csv, line {line}, column 'correct': '2'")


def test_rows_that_break_the_pattern_of_the_first_ones(save):
    rows = "".join(f"P{number},a,1\n" for number in range(100))
    read = read_ratings(save(f'person,item,rating\n{rows}X,a,0.5\nY "Z,a,NA,,\n'), need_truth=False)
    assert read.people[-2:] == ("X", 'Y "Z')
    np.testing.assert_array_equal(read.values[-3:, 0], [1, 0.5, np.nan])


def test_a_wide_row_that_has_lost_a_cell_is_refused(save, refusal):
    message = refusal(read_responses, save("person,a,b,c\nP1,1,0,\nP2\nP3,1,1\n"))
    assert "line 4: the row has 3 cells and the header has 4" in message


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"\n \n", "empty"),
        (b"person,item,correct\n", "no rows"),
        (b"person,a\nP1,\n", "blank"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\x81\x8d\xff", "not text"),
        ("person,item,correct\nZoë,Q1,1\nZoë\0,Q2,0\nP2,Q1,1\n".encode(), "not text"),
        (b"PK\x03\x04 broken", "workbook"),
        (b"PAR1 broken", "Parquet"),
        (b"[{broken", "JSON"),
    ],
)
def test_a_file_without_a_table(save, refusal, content, cause):
    message = refusal(read_responses, save(content))
    assert message.startswith("table.csv")
    assert cause in message


def test_a_path_that_leads_nowhere(tmp_path, refusal):
    assert "absent.csv: cannot read" in refusal(read_responses, tmp_path / "absent.csv")
    assert "holds no table" in refusal(read_responses, tmp_path)
    assert "type int" in refusal(read_responses, 7)

"""Headers that wrap, and quizzes as Moodle, Google Forms and Microsoft Forms export them."""

import numpy as np
import polars as pl
import pytest

import facegauge as fg
from facegauge.io.editing import open_table_file
from tests.readers import read_responses

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("title", ["", '"Pilot\nMarch",\n\n', '"A stray mark\n'])
@pytest.mark.parametrize(("separator", "ending"), [(",", "\n"), (";", "\r\n")])
@pytest.mark.parametrize("n_items", [3, 150])
def test_a_header_may_hold_line_breaks(save, title, separator, ending, n_items):
    items = [f'Q{n}\n"front", view' for n in range(n_items)]
    header = ['"Person\nID"', *('"{}"'.format(item.replace('"', '""')) for item in items)]
    marks = [[(person + n) % 2 for n in range(n_items)] for person in range(4)]
    rows = [header, *([f"P{person}", *map(str, row)] for person, row in enumerate(marks))]
    path = save("\ufeff" + title + "".join(separator.join(row) + ending for row in rows))
    read = read_responses(path)
    assert (list(read.items), read.answers.tolist()) == (items, marks)
    stored = open_table_file(path.read_bytes(), path.name, header_row=title.count("\n") + 1)
    assert [row.cells for row in stored.rows()][-4:] == rows[1:]


MARKS = np.random.default_rng(0).integers(0, 2, (12, 6))
EMAILS = [f"u{n}@example.org" for n in range(12)]


def moodle(full_marks):
    """With a dash for no answer, and a last row of averages."""
    points = MARKS * full_marks
    columns = {"Last name": [f"Sur{n}" for n in range(12)] + ["Overall average"]}
    columns |= {"First name": ["Ann", "Bo", "Cy"] * 4 + [None], "Email address": [*EMAILS, None]}
    columns["Grade/10.00"] = [f"{total:.2f}" for total in [*points.sum(1), points.sum(1).mean()]]
    for n, (full, earned) in enumerate(zip(full_marks, points.T, strict=True), 1):
        columns[f"Q. {n} /{full:.2f}"] = [f"{each:.2f}" for each in [*earned, earned.mean()]]
    return pl.DataFrame(columns)


def google_forms(full_marks):
    columns = {"Username": EMAILS, "Total score": "3.00 / 6"}
    columns |= {"Your unit": "CID", "Your unit [Score]": "-- / 0"}
    for n, (full, marks) in enumerate(zip(full_marks, MARKS.T, strict=True), 1):
        columns[f"Set {n}"] = np.where(marks, "A", "B")
        columns[f"Set {n} [Score]"] = [f"{mark * full:.2f} / {full:g}" for mark in marks]
        columns[f"Set {n} [Feedback]"] = None
    return pl.DataFrame(columns)


def microsoft_forms(full_marks):
    columns = {"ID": range(1, 13), "Email": "anonymous", "Total points": MARKS @ full_marks}
    for n, (full, marks) in enumerate(zip(full_marks, MARKS.T, strict=True), 1):
        columns |= {f"Set {n}": 2 - marks, f"Points - Set {n}": marks * full}
        columns[f"Feedback - Set {n}"] = None
    return pl.DataFrame(columns)


@pytest.mark.parametrize("export", [moodle, google_forms, microsoft_forms])
@pytest.mark.parametrize("full_marks", [[1] * 6, [0.33] * 5 + [0.34], [1, 2, 5, 1, 2, 10]])
def test_a_quiz_is_read_by_the_second_attempt(save, agreeing, export, full_marks):
    path = save(export(full_marks).write_csv())
    read = agreeing(read_responses, path)
    assert read.answers.tolist() == MARKS.tolist()
    mapping = save(read.origin.mapping, "mapping.json")
    assert read_responses(path, mapping=mapping).answers.tolist() == MARKS.tolist()


def test_one_point_of_two_is_never_right_unasked(save, refusal, agreeing):
    table = moodle([2] * 6).head(12)
    table[0, "Q. 1 /2.00"], table[1, "Q. 1 /2.00"] = "1.00", "-"
    path = save(table.write_csv())
    assert "read '1.00 / 2.00' as wrong?" in refusal(read_responses, path)
    assert agreeing(read_responses, path).answers[:2, 0].tolist() == [0, -1]


def test_a_bank_knows_a_question_without_its_decoration(agreeing):
    bank = pl.DataFrame({"item": [f"Set {n}" for n in range(1, 7)], "difficulty": -0.5})
    scored = agreeing(fg.score, bank, google_forms([1] * 6))
    assert scored.people["proportion_correct"].to_list() == pytest.approx(MARKS.mean(1))


def test_points_under_plain_headers_are_asked_about(refusal, agreeing):
    table = pl.DataFrame(MARKS * 0.33, [f"Q{n}" for n in range(6)]).with_row_index("person")
    assert "read '0.33' as right?" in refusal(read_responses, table)
    assert agreeing(read_responses, table).answers.tolist() == MARKS.tolist()

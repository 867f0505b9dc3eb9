"""Rosters, keys, scores, banks and cases are proposed, asked about and read as answers are."""

import numpy as np
import polars as pl
import pytest
import xlsxwriter

import facegauge as fg
from facegauge.casework.decide.options import DecideOptions
from facegauge.casework.pair.options import PairOptions
from facegauge.io import gate
from facegauge.proficiency.compare.options import CompareOptions
from facegauge.proficiency.forms.options import FormsOptions
from facegauge.simulate.ratings import rating_test
from tests.casework.frames import long_table, plain_auc
from tests.readers import read_machines, read_ratings, read_responses

TEST = rating_test(6, 60, 0)
RATINGS = long_table(TEST.ratings)
PEOPLE, ITEMS, SAME = list(TEST.ratings.people), list(TEST.ratings.items), TEST.ratings.same
#: From 0.3 to 1.3, and lower for one identity.
DISTANCES = 1.3 - (TEST.machine.scores - TEST.machine.scores.min()) / np.ptp(TEST.machine.scores)
DISTANCES = DISTANCES.round(4)
MARKS = RATINGS.select("person", "item", correct=pl.col("rating").cast(pl.Int8) % 2)
BANK = pl.DataFrame({"item": ITEMS, "difficulty": np.linspace(-2, 2, 60)})


def tables_of(options):
    """A function that reads the tables which these options of a command give."""
    return lambda **given: gate.read(gate.propose(options.checked(**given)))


def teams(result):
    return {frozenset(pair) for pair in result.pairs["person_a", "person_b"].rows()}


def with_code(code, n_rows):
    return pl.DataFrame({"item": ITEMS, "score": [code] * n_rows + [*map(str, DISTANCES[n_rows:])]})


@pytest.mark.parametrize("code", ["-1", "0", "999", "no face"])
def test_a_code_among_scores_is_asked_about(refusal, code):
    scores = with_code(code, 4)
    assert f"Does {code!r} mean no score?" in refusal(fg.fuse, RATINGS, machine=scores)
    (machine,) = read_machines(scores, missing=code)
    np.testing.assert_array_equal(machine.scores, [np.nan] * 4 + [*DISTANCES[4:]])


@pytest.mark.parametrize("missing", [(), "-1"])
def test_a_score_that_stands_apart_can_be_kept(missing):
    (machine,) = read_machines(with_code("-1", 1), missing=missing, read="machine.meaning=-1=-1")
    assert machine.scores[0] == -1


def test_a_column_that_says_no_face_was_found(refusal, agreeing):
    scores = with_code("0.8", 4).with_columns(face_found=pl.int_range(60) >= 4)
    assert "'face_found' is 'false' be left out?" in refusal(read_machines, scores)
    assert agreeing(read_machines, scores)[0].items == tuple(ITEMS[4:])


def test_a_score_far_from_the_tests_is_no_evidence():
    policy = fg.fuse(RATINGS, machine=with_code("", 0), machine_reverse=True)
    new = RATINGS.filter(person=PEOPLE[0]).drop("same")
    results = [fg.decide(policy, new, with_code(code, 1)) for code in ("-1", "")]
    cautions = [" ".join(result.findings.cautions) for result in results]
    assert ["came without" in text for text in cautions] == [False, True]
    assert [f"{ITEMS[0]!r} lies far outside" in text for text in cautions] == [True, False]
    coded, blank = (result.decisions for result in results)
    assert coded.drop("note").equals(blank.drop("note"))
    assert "far outside the test's range" in coded.filter(item=ITEMS[0])["note"].item()


def test_a_key_of_groups_alone_serves_wide_casework(refusal):
    groups = pl.DataFrame({"item": ITEMS, "group": np.repeat(["young", "old"], 30)})
    policy = fg.route(RATINGS, key=groups.with_columns(same=SAME))
    new = RATINGS.filter(pl.col("person").is_in(PEOPLE[:2])).drop("same")
    wide = new.pivot("item", index="person", values="rating")
    expected = fg.decide(policy, new.join(groups.rename({"group": "item_group"}), "item"))
    assert fg.decide(policy, wide, key=groups).decisions.equals(expected.decisions)
    assert set(expected.decisions["item_group"]) == {"young", "old"}
    assert "of one identity" in refusal(fg.route, wide, key=groups)


def test_groups_of_faces_under_another_header_are_asked_about(refusal, agreeing):
    bands = ("young",) * 30 + ("old",) * 30
    key = pl.DataFrame({"item": ITEMS, "same": SAME, "Age band": bands, "Age": range(60)})
    assert "Does 'Age band' name each item's group" in refusal(read_ratings, RATINGS, key=key)
    assert agreeing(read_ratings, RATINGS, key=key).item_groups == bands


@pytest.mark.slow
def test_on_leave_is_not_taken_for_a_site(refusal, agreeing):
    roster = pl.DataFrame({"person": PEOPLE, "site": ["On leave"] * 2 + ["York"] * 4})
    assert "'site' is 'On leave' away" in refusal(fg.pair, RATINGS, roster=roster)
    assert set().union(*teams(agreeing(fg.pair, RATINGS, roster=roster))) == set(PEOPLE[2:])
    assert frozenset(PEOPLE[:2]) in teams(
        fg.pair(RATINGS, roster=roster, read="roster.where=site=*")
    )


def test_change_proposes_the_column_of_occasions(refusal):
    marks = MARKS.with_columns(
        When=pl.Series(["Before"] * 30 + ["After"] * 30).gather(np.arange(360) % 60)
    )
    assert refusal(fg.change, BANK, marks).endswith("--occasion-column When.")


def test_distances_under_odd_headers(refusal, agreeing):
    scores = pl.DataFrame({"Distance": DISTANCES, "Exhibit ref.": ITEMS})
    assert "Does a lower 'Distance' mean the same" in refusal(fg.accuracy, RATINGS, machine=scores)
    found = agreeing(fg.accuracy, RATINGS, machine=scores).machines["auc"].item()
    assert found == pytest.approx(plain_auc(-DISTANCES, SAME))


@pytest.mark.parametrize(
    ("header", "at_work", "away"),
    [
        ("On leave", "no", "yes"),
        ("absent", "", "paternity"),
        ("Available", "Y", "N"),
        ("Status", "Active", "Seconded"),
        ("Notes", "new starter", "on leave until May"),
    ],
)
def test_a_roster_under_odd_headers(refusal, agreeing, header, at_work, away):
    absences = [at_work] * 2 + [away] + [at_work] * 3
    roster = pl.DataFrame({"Name": PEOPLE, "Office": [*"NSNNSN"], header: absences})
    assert "Does 'Office' name the site" in refusal(fg.pair, RATINGS, roster=roster)
    paired = teams(agreeing(fg.pair, RATINGS, roster=roster))
    assert frozenset(["P002", "P005"]) in paired
    assert len(paired) == 2
    assert "P003" not in frozenset().union(*paired)


def test_a_column_that_had_no_effect_is_not_listed_as_read():
    roster = pl.DataFrame({"person": PEOPLE, "Office": "N", "Grade": "B"})
    table = tables_of(PairOptions)(ratings=RATINGS, roster=roster, read="roster.ignore=Office")
    assert (
        table["roster"].origin.description == "6 rows of 'person'. Did not use 'Office', 'Grade'."
    )


def test_an_upper_asymptote_is_named_as_not_used():
    scored = fg.score(BANK.with_columns(inattention=0.85), MARKS)
    assert "Did not use 'inattention'" in scored.origins[0].description
    assert any("upper asymptote" in caution for caution in scored.findings.cautions)


def test_a_bank_under_a_papers_headers(refusal, agreeing):
    published = BANK.select(Item="item", b="difficulty", a=1.5, c=0.25)
    plain = BANK.with_columns(discrimination=1.5, guessing=0.25)
    assert agreeing(fg.score, published, MARKS).people.equals(fg.score(plain, MARKS).people)
    coded = BANK.with_columns(pl.col("difficulty").replace(2, -99))
    assert "row 60: -99 is no difficulty" in refusal(fg.score, coded, MARKS)


def test_a_key_under_odd_headers(agreeing):
    raw = pl.DataFrame({"person": ["a", "b"], "T1": [*"AB"], "T2": [*"CC"], "T3": [*"BA"]})
    key = pl.DataFrame({"Question": ["T1", "T2", "T3"], "Right option": [*"ACA"]})
    assert agreeing(read_responses, raw, key=key).answers.tolist() == [[1, 1, 0], [0, 1, 1]]


@pytest.mark.parametrize("answer", ["#DIV/0!", "2 or 3"])
def test_an_answer_that_could_be_no_option_marks_nobody_wrong(refusal, answer):
    raw = pl.DataFrame({"person": ["a", "b"], "T1": [1, 2], "T2": [2, 3]})
    key = pl.DataFrame({"item": ["T1", "T2"], "answer": ["1", answer]})
    assert f"nobody ever gave the right answer {answer.lower()!r}" in refusal(
        read_responses, raw, key=key
    )


def test_an_error_is_no_truth(refusal):
    key = pl.DataFrame({"item": ITEMS, "same": ["#REF!", *SAME[1:].astype(int).astype(str)]})
    message = refusal(read_ratings, RATINGS.drop("same"), key=key)
    assert "'#REF!' is not same or different" in message


def test_cases_and_forbidden_pairs_under_odd_headers(agreeing):
    cases = pl.DataFrame({"Received": "2025-01-02", "Case number": ["N1", "N2"]})
    assert agreeing(tables_of(DecideOptions), policy="", cases=cases)["cases"].frame.rows() == [
        ("N1",),
        ("N2",),
    ]
    best = min(map(sorted, teams(fg.pair(RATINGS))))
    forbidden = pl.DataFrame([best], ["Person 1", "Person 2"], orient="row")
    assert frozenset(best) not in teams(fg.pair(RATINGS, forbid=forbidden))


def test_every_table_is_asked_about_at_once(refusal):
    roster = pl.DataFrame({"person": PEOPLE, "Office": "N"})
    message = refusal(fg.pair, RATINGS.rename({"person": "Who"}), roster=roster)
    assert "2 questions" in message
    assert message.endswith("--person-column Who, --read roster.site=Office.")


@pytest.mark.parametrize(
    ("options", "name", "columns", "role"),
    [
        (PairOptions, "roster", {"person": "'p001"}, "person"),
        (PairOptions, "forbid", {"person_a": "p002", "person_b": "p 001"}, "person_b"),
        (DecideOptions, "cases", {"item": "c001"}, "item"),
        (DecideOptions, "machine", {"item": "c001.", "score": 0.5}, "item"),
        (CompareOptions, "forms", {"form": "A", "item": "c001"}, "item"),
        (CompareOptions, "scores", {"person": "p001", "total": 7}, "person"),
        (FormsOptions, "items", {"item": "c001"}, "item"),
        (FormsOptions, "exclude_from", {"item": "c001"}, "item"),
    ],
)
def test_every_kind_of_table_follows_the_known_spelling(options, name, columns, role, refusal):
    given = {"ratings": RATINGS, "policy": "", "bank": BANK, "responses": MARKS}
    given |= {"count": 1, "length": 5}
    given = {option: given[option] for option in given if option in options.declared()}
    given[name] = pl.DataFrame(columns)
    # People and cases are asked about. A test's items could be no others.
    if role != "item" or options is DecideOptions:
        assert "nearly like those in another file" in refusal(tables_of(options), **given)
        apart = tables_of(options)(**given, read=f"{name}.alike_ids=different")[name]
        assert (apart[0] if isinstance(apart, list) else apart).frame[role].item() == columns[role]
        given["read"] = f"{name}.alike_ids=same"
    table = tables_of(options)(**given)[name]
    table = table[0] if isinstance(table, list) else table
    assert table.frame[role].item() == ("C001" if role == "item" else "P001")
    assert "Read the" in table.origin.description


def test_answers_follow_the_spelling_of_a_key_and_of_banks():
    lower = pl.col("item").str.to_lowercase()
    key = pl.DataFrame({"item": ITEMS, "same": SAME})
    assert read_ratings(RATINGS.with_columns(lower), key=key).items == tuple(ITEMS)
    given = {"bank": BANK, "other_bank": BANK.with_columns(lower)}
    tables = tables_of(CompareOptions)(**given, responses=MARKS.with_columns(lower))
    assert tables["responses"].items == tables["other_bank"].items == tuple(ITEMS)


def test_a_stated_header_row_holds_although_another_fits_better(save, refusal):
    path = save("item,score\nExhibit,Likeness\nK1,0.5\nK2,0.7\n")
    told = ["machine.header_row=2", "machine.item=Exhibit", "machine.score=Likeness"]
    assert read_machines(path, read=told)[0].items == ("K1", "K2")
    path = save("Pilot,March,A\nperson,Q1,Q2\nP1,1,0\n")
    assert "'March'" in refusal(read_responses, path, header_row=1)


def test_a_worksheet_of_another_table_can_be_chosen(tmp_path, refusal):
    with xlsxwriter.Workbook(path := tmp_path / "scores.xlsx") as book:
        for title, score in (("Old", 1), ("New", 2)):
            pl.DataFrame({"item": "K1", "score": score}).write_excel(book, title)
    assert "Choose one with --read machine.sheet=NAME" in refusal(read_machines, path)
    assert read_machines(path, read="machine.sheet=New")[0].scores.tolist() == [2]

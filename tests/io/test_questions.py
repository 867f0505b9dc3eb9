"""Files that need a word from the user stop once, with a command that works when pasted."""

import json
import pickle
import shlex

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import facegauge as fg
from facegauge.cli import application
from facegauge.errors import OpenQuestionsError
from tests.io import studies
from tests.readers import read_ratings, read_responses

LETTERS = "who,item,same,rating\n" + "".join(
    f"{who},K{n},{'SD'[n % 2]},{word}\n"
    for who in ("A01", "A02")
    for n, word in enumerate(["ID", "Exclusion", "Inconclusive", "Exclusion", "ID", "Inconclusive"])
)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda line: CliRunner().invoke(application(), shlex.split(line)[1:])


def pasted(result):
    assert result.exit_code == 2, result.output
    return result.output.strip().splitlines()[-1]


def cells(read, values):
    return {
        (read.people[row], read.items[column]): values[row, column]
        for row, column in np.argwhere(~np.isnan(values))
    }


def first_of_each(people, items, values):
    found = {}
    for person, item, value in zip(people, items, values, strict=True):
        found.setdefault((person, item), value)
    return {trial: value for trial, value in found.items() if not np.isnan(value)}


def answered(read, source, **options):
    with pytest.raises(OpenQuestionsError) as caught:
        read(source, **options)
    assert caught.value.fault is None, str(caught.value)
    return read(source, **options | caught.value.answers)


@pytest.mark.slow
@pytest.mark.parametrize("study", studies.BLACK_BOX)
def test_a_black_box_study_reaches_its_result_on_the_second_attempt(run, tmp_path, study):
    table, people, items, ratings, same = study()
    table.write_csv(tmp_path / "raw data.csv")
    second = run(pasted(run("facegauge accuracy 'raw data.csv' --no-report --out 'my results'")))
    assert second.exit_code == 0, second.output
    read = read_ratings(tmp_path / "raw data.csv", mapping=tmp_path / "my results/mapping.json")
    assert cells(read, read.values) == first_of_each(people, items, ratings)
    assert dict(zip(read.items, read.same, strict=True)) == dict(zip(items, same, strict=True))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("study", studies.BLACK_BOX)
def test_the_order_of_the_columns_does_not_matter(study, seed):
    table, *_ = study()
    order = np.random.default_rng(seed).permutation(table.columns)
    plain, shuffled = (answered(read_ratings, each) for each in (table, table.select(*order)))
    assert (plain.people, plain.values.shape) == (shuffled.people, shuffled.values.shape)
    assert np.nansum(plain.values, axis=1).tolist() == np.nansum(shuffled.values, axis=1).tolist()


@pytest.mark.parametrize(
    ("study", "above", "separator", "encoding"),
    [
        (studies.psychopy_blocks, "", ",", "utf-8-sig"),
        (studies.e_prime, "C:\\data\\merged.emrg2\n", "\t", "utf-16"),
        (studies.one_persons_trials, "id,age,browser,OS\n7,31,Firefox,Linux\n\n", ",", "utf-8"),
    ],
)
def test_a_programs_log(save, study, above, separator, encoding):
    table, people, items, right = study()
    path = save(above + table.write_csv(separator=separator), "study.csv", encoding)
    read = answered(read_responses, path)
    found = cells(read, np.where(read.answers < 0, np.nan, read.answers))
    assert found == first_of_each(people, items, right)


def test_the_stop_shows_the_columns_and_every_question(run, save):
    save(LETTERS)
    said = run("facegauge accuracy table.csv").output
    assert "rating  rating   ID, Exclusion, Inconclusive" in said
    assert "1. Does 'who' name the person?" in said
    assert "2. Is it right to take the truth 'S' as one identity, and 'D' as two?" in said
    assert "3. Is this the whole scale, from different to same: 'Exclusion' (0%)" in said
    assert said.endswith(
        "  facegauge accuracy table.csv --person-column who --same-is S "
        "--scale Exclusion,Inconclusive,ID\n"
    )


def test_python_is_told_its_own_keywords(save):
    with pytest.raises(fg.InputError, match=r"add `person_column='who'`, `same_is='S'`") as caught:
        fg.accuracy(save(LETTERS))
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_a_fault_that_no_answer_mends_is_named_too(save, refusal):
    message = refusal(read_ratings, save(LETTERS + "A03,K0,D,ID\n"))
    assert "This must be mended too. table.csv, line 14, column 'same': item 'K0' has" in message


@pytest.mark.slow
def test_a_mapping_reads_next_years_file(run, save, tmp_path):
    save(LETTERS)
    assert run(pasted(run("facegauge accuracy table.csv --no-report"))).exit_code == 0
    recorded = json.loads((tmp_path / "accuracy-results/mapping.json").read_text())
    assert (recorded["header_row"], recorded["columns"]["person"]) == (1, ["who"])
    assert (recorded["same_is"], recorded["different_is"]) == (["S"], ["D"])

    later = pl.read_csv(LETTERS.replace("A0", "B0").encode()).with_columns(remark=pl.lit("x"))
    save("Round two\n\n" + later.select(reversed(later.columns)).write_csv(), "later.csv")
    again = "facegauge accuracy later.csv --mapping accuracy-results/mapping.json --no-report"
    assert run(again).exit_code == 0
    assert pl.read_csv(tmp_path / "accuracy-results/people.csv")["person"][0] == "B01"

    save(LETTERS.replace("K5,D", "K5,U"), "later.csv")
    assert "'D', 'U' as two?" in run(again).output
    save(LETTERS.replace("ID", "Strong ID"), "later.csv")
    assert "'Strong ID' is not on the scale" in run(again).output


def test_a_wide_mapping_remembers_its_answers_and_judges_new_columns(refusal):
    table = pl.DataFrame({"person": [*"ABC"], "hand": [0, 1, 1], "Q1": [1, 0, 1], "Q2": [0, 1, 0]})
    first = fg.calibrate(table, ignore_column="hand")
    later = table.drop("Q1").with_columns(Q3=pl.col("Q2"), Q4=1)
    assert fg.calibrate(later, mapping=first).bank.items == ("Q2", "Q3", "Q4")
    assert "'sex'" in refusal(fg.calibrate, later.with_columns(sex=pl.col("Q2")), mapping=first)
    assert "reads responses" in refusal(fg.accuracy, later, mapping=first)


def test_an_edited_mapping_is_checked(save, refusal):
    edited = {"format": "facegauge-mapping", "version": 1, "holds": "ratings", "same_as": ["S"]}
    path = save(json.dumps(edited), "mapping.json")
    assert "mapping.json, same_as" in refusal(read_ratings, save(LETTERS), mapping=path)


def test_the_sample_mapping_opens(save, request):
    sample = request.config.rootpath / "tests/fixtures/mapping-v1.json"
    assert read_ratings(save(LETTERS), mapping=sample).values[0].tolist() == [1, -1, 0, -1, 1, 0]


@pytest.mark.parametrize(
    ("labels", "options", "same"),
    [
        ("M N M N", {"same_is": "m"}, [1, 0, 1, 0]),
        ("1 2 2 1", {"same_is": 2}, [0, 1, 1, 0]),
        ("0 1 1 0", {"same_is": 0}, [1, 0, 0, 1]),
        ("S1 S2 D1 D2", {"same_is": ["S1", "S2"]}, [1, 1, 0, 0]),
        ("M NM CNM M", {"same_is": "M", "different_is": ["NM", "CNM"]}, [1, 0, 0, 1]),
    ],
)
def test_labels_of_the_truth(labels, options, same):
    key = pl.DataFrame({"item": [*"abcd"], "same": labels.split()})
    table = key.with_columns(person=pl.lit("P1"), rating=pl.int_range(4))
    assert read_ratings(table, **options).same.tolist() == same
    assert read_ratings(table.drop("same"), key=key, **options).same.tolist() == same


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ("M N X M", "--different-is N --different-is X"),
        ("M N ? M", "'?' is not same or different"),
        ("S D S D", "no pair has the truth 'm'"),
    ],
)
def test_a_third_label_is_not_taken_for_different(refusal, labels, cause):
    table = pl.DataFrame({"person": "P1", "item": [*"abcd"], "same": labels.split(), "rating": 1})
    assert cause in refusal(read_ratings, table, same_is="M")


def test_inconclusive_is_neutral_wherever_it_stands(save):
    path = save(LETTERS.replace("A02,K0,S,ID", "A02,K0,S,Strong ID"))
    scale = "Exclusion,Inconclusive,ID,Strong ID"
    rates = fg.accuracy(path, scale=scale, same_is="S", person_column="who").summary
    assert (rates["miss_rate"], rates["false_match_rate"]) == (0, 0)


def test_a_key_under_unknown_names():
    table, people, items, ratings, _ = studies.latent_prints()
    key = table.select("Packet", "Mating").unique()
    read = answered(read_ratings, table.drop("Mating", "Outcome"), key=key)
    assert cells(read, read.values) == first_of_each(people, items, ratings)


def test_the_stop_counts_items_only_in_a_wide_table(save, refusal):
    long = save("who,item,correct,note\nA,a,1,\nA,b,0,\nB,a,1,\nB,b,1,\n")
    assert "  and 1 more\n" in refusal(read_responses, long)
    wide = save("who,Q1,Q2,Q3,Q4,Q5,Q6\nA,1,0,1,1,0,1\nB,0,0,1,1,1,1\n")
    assert "  and 2 more, for 6 items in all\n" in refusal(read_responses, wide)

"""A proficiency test marked against its key. The data are simulated, unless a test says not."""

import re
from collections import Counter
from math import comb

import numpy as np
import polars as pl
import pytest

import facegauge as fg
from facegauge.core.attempts import ONE_KEY
from facegauge.core.conclusions import NO_SKILL
from facegauge.errors import InputError
from facegauge.simulate.ratings import rating_test

SCALE = {"scale": "1..5"}


def sitting(person, false_matches=0, misses=0, inconclusive=0, n_pairs=20, group=None):
    """Even items are different pairs. Errors fall on the first items, and doubts on the last."""
    ratings = np.tile([1, 5], n_pairs // 2)
    ratings[0 : 2 * false_matches : 2] = 4
    ratings[1 : 2 * misses : 2] = 2
    ratings[n_pairs - inconclusive :] = 3
    items = np.arange(n_pairs)
    table = pl.DataFrame({"item": [f"I{n}" for n in items], "rating": ratings, "same": items % 2})
    return table.with_columns(person=pl.lit(person), **({"group": pl.lit(group)} if group else {}))


def outcomes(result):
    return {row[0]: row[1:] for row in result.people["person", "result", "reason"].rows()}


def pages(result, folder):
    files = [*result.data_files(), *(result.report_files() if folder == "labs" else ())]
    return {
        name.partition("-")[2].removesuffix(".html"): content.decode()
        for name, content in files
        if name.startswith(f"{folder}/")
    }


def check_opening(page):
    opening = re.search(r'<section class="opening">(.*?)</section>', page, re.DOTALL)[1]
    assert "Next." in opening
    assert len(re.sub("<.*?>", " ", opening).split()) < 120


def labs_of(sizes, seed=0):
    """Each lab's people answer 20 pairs, rightly on about four in five."""
    rng, rows = np.random.default_rng(seed), []
    for lab, size in sizes.items():
        for number in range(size):
            for item in range(20):
                rating = rng.choice([5, 3, 1], p=[0.8, 0.1, 0.1])
                rating = int(rating if item % 2 else 6 - rating)
                rows.append((f"{lab}_{number}", lab, f"I{item}", rating, item % 2))
    return pl.DataFrame(rows, ["person", "group", "item", "rating", "same"], orient="row")


@pytest.mark.slow
def test_each_rule_fails_one_error_past_its_limit_and_nobody_passes_without_skill():
    table = pl.concat(
        [
            sitting("at the limits", 1, 2, 3),
            sitting("matcher", 2),
            sitting("misser", 0, 3, 4),
            sitting("stuck").with_columns(rating=pl.lit(5, pl.Int64)),
            *(sitting(f"perfect {n}") for n in range(3)),
        ]
    )
    result = fg.accuracy(table, most_false_matches=1, most_misses=2, most_inconclusive=3, **SCALE)
    assert outcomes(result) == {
        "at the limits": ("pass", None),
        "matcher": ("fail", "too many false matches"),
        "misser": ("fail", "too many misses; too many inconclusive"),
        "stuck": ("fail", ONE_KEY),
    } | {f"perfect {n}": ("pass", None) for n in range(3)}
    assert (result.summary["n_pass"], result.summary["n_fail"]) == (4, 3)
    assert result.people["verdict"].equals(fg.accuracy(table, **SCALE).people["verdict"])
    check_opening(result.html())
    evasive = pl.concat([sitting("sound"), sitting("silent", 0, 0, 20), sitting("naysayer", 0, 9)])
    lenient = outcomes(fg.accuracy(evasive, most_false_matches=0, **SCALE))
    assert lenient["silent"] == lenient["naysayer"] == ("fail", NO_SKILL)


@pytest.mark.parametrize("n_pairs", [10, 20, 40])
def test_guessers_seldom_pass_however_lax_the_rules(n_pairs):
    rng = np.random.default_rng(n_pairs)
    styles = rng.dirichlet([1, 1, 1], 2000)
    guesses = [rng.choice([1, 3, 5], n_pairs, p=style) for style in styles]
    table = pl.DataFrame(
        {
            "person": np.repeat(np.arange(2000), n_pairs),
            "item": np.tile(np.arange(n_pairs), 2000),
            "rating": np.concatenate(guesses),
        }
    ).with_columns(same=pl.col("item") % 2)
    result = fg.accuracy(table, most_misses=n_pairs, **SCALE)
    assert result.summary["n_pass"] / 2000 < 0.025


def test_results_are_those_of_score_with_undecided_as_a_fail():
    test = rating_test(60, 40)
    rules = {"most_false_matches": 2, "most_misses": 2}
    bank = fg.calibrate(test.ratings)
    verdicts = fg.score(bank, test.ratings, **rules).people["verdict"]
    results = fg.accuracy(test.ratings, **rules).people["result"]
    assert results.to_list() == verdicts.replace("undecided", "fail").to_list()
    assert 5 < (results == "pass").sum() < 55


def test_a_blank_is_inconclusive_and_a_shorter_sitting_has_its_share_of_the_limit():
    blanks = pl.when(pl.col("item").is_in(["I0", "I1"])).then(None).otherwise("rating")
    skipper = sitting("skipper").with_columns(rating=blanks)
    table = pl.concat([sitting("A"), sitting("B"), skipper, sitting("short", 0, 2, n_pairs=10)])
    table = table.with_columns(skipped=pl.col("rating").is_null())
    result = fg.accuracy(table, most_inconclusive=1, most_misses=2, **SCALE)
    assert outcomes(result)["skipper"] == ("fail", "too many inconclusive")
    assert outcomes(result)["short"] == ("fail", "too many misses")
    skipped = result.answers.filter(person="skipper", item="I0")
    assert skipped["rating", "outcome"].row(0) == (None, "inconclusive")
    assert "'short' did not have the usual 20 pairs" in result.findings.cautions[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    "lacking",
    [
        {"A": [0, 1, 2, 3]},
        {"A": [0, 1, 2, 3], "B": [0, 1, 2, 3]},
        {"A": [0, 1, 2, 3], "B": [4], "C": [5], "D": [6], "E": [7]},
    ],
)
def test_a_blank_an_absent_row_and_cannot_tell_give_one_result(lacking):
    table = pl.concat(map(sitting, "ABCDE"))
    cells = [f"{person}I{item}" for person, items in lacking.items() for item in items]
    lacks = (pl.col("person") + pl.col("item")).is_in(cells)
    doubtful, blank, absent = (
        fg.accuracy(each, most_inconclusive=3, sheets=True, **SCALE)
        for each in (
            table.with_columns(rating=pl.when(lacks).then(3).otherwise("rating")),
            table.with_columns(rating=pl.when(~lacks).then("rating")),
            table.filter(~lacks),
        )
    )
    assert outcomes(doubtful)["A"] == ("fail", "too many inconclusive")
    unlimited = fg.accuracy(table.filter(~lacks), most_misses=0, **SCALE)
    assert "check that they finished" in unlimited.findings.cautions[0]
    assert "<td>no answer" not in pages(doubtful, "sheets")["A"]
    for result in (blank, absent):
        assert outcomes(result) == outcomes(doubtful)
        assert re.search("'A'[^.]* failed only for that", result.findings.cautions[0])
        assert pages(result, "sheets")["A"].count("<td>no answer") == 4
        assert (result.answers["conclusion"] == "no answer").sum() == len(cells)
        assert result.people.filter(person="A")["verdict"].item() == "above chance"
        assert "verdicts hold" not in result.html()
        assert "above chance can still fail" in result.html()
        assert ">Verdict<" not in result.html()


@pytest.mark.parametrize(
    "forms",
    [
        [range(12)] * 4 + [range(12, 20)],
        [range(12)] * 3 + [range(8, 20)] * 2,
        [[n for n in range(18) if n // 6 != left_out] for left_out in (0, 0, 1, 1, 2, 2)],
    ],
)
def test_pairs_of_another_form_are_not_taken_for_skips(forms):
    table = pl.concat(sitting(f"P{n}")[list(form)] for n, form in enumerate(forms))
    assert fg.accuracy(table, most_inconclusive=0, **SCALE).summary["n_pass"] == len(forms)


@pytest.mark.slow
def test_labs_with_their_own_ids_get_their_own_reports():
    table = labs_of({"north": 2, "south": 2}).rename({"group": "lab"})
    result = fg.accuracy(table, most_misses=1, read=["lab=lab"], **SCALE)
    reports = pages(result, "labs")
    assert set(reports) == {"north", "south"}
    assert "south" not in reports["north"]
    graded = table.with_columns(group=pl.col("person").str.tail(1))
    result = fg.accuracy(graded, most_misses=1, read=["lab=lab"], **SCALE)
    assert set(result.people["group"]) == {"0", "1"}


@pytest.mark.slow
def test_someone_of_no_lab_is_named_to_the_organiser_alone():
    table = labs_of({"north": 2, "south": 2, "stray": 1})
    table = table.with_columns(pl.col("group").replace("stray", None))
    result = fg.accuracy(table, most_misses=1, **SCALE)
    assert "No lab's report includes 'stray_0'" in result.findings.cautions[0]
    assert not any("stray" in page for page in pages(result, "labs").values())


def test_answers_of_real_examiners_match_a_plain_count(real_data):
    table = pl.read_csv(real_data / "ratings" / "fingerprint-black-box.csv").drop_nulls("rating")
    result = fg.accuracy(table, most_false_matches=0)
    words = {1: "same", -1: "different", 0: "inconclusive"}
    said = Counter((item, words[rating]) for item, rating in table["item", "rating"].rows())
    given = {
        (person, item): words[r] for person, item, r in table["person", "item", "rating"].rows()
    }
    assert result.answers.height == table.height
    for row in result.answers.iter_rows(named=True):
        assert row["conclusion"] == given[row["person"], row["item"]]
        counts = {word: said[row["item"], word] for word in words.values()}
        assert all(row[f"others_{w}"] == n - (w == row["conclusion"]) for w, n in counts.items())
        n_wrong, n = counts["different" if row["same"] else "same"], sum(counts.values())
        assert row["most_wrong"] == (n >= 3 and n_wrong > n / 2)
    matchers = set(table.filter(rating=1, same=0)["person"])
    assert set(result.people.filter(reason="too many false matches")["person"]) == matchers


@pytest.mark.slow
def test_a_pair_that_most_got_wrong_is_marked_with_the_fails_that_rest_on_it():
    misled = [sitting(f"misled {n}", 1) for n in range(4)]
    table = pl.concat([*misled, sitting("worse", 2), sitting("A"), sitting("B")])
    result = fg.accuracy(table, most_false_matches=0, sheets=True, **SCALE)
    assert result.items.filter("most_wrong")["item"].to_list() == ["I0"]
    assert "4 failed only because of pairs that most people got wrong" in result.findings.headline
    assert result.findings.next_step.startswith("First check the key of 'I0'")
    check_opening(result.html())
    sheet = pages(result, "sheets")["worse"]
    cells = re.findall(r"<bdi>(I[02]\b.*?)</bdi>(.*)", sheet)
    assert [(item, re.findall("<td.*?>(.*?)</td>", rest)) for item, rest in cells] == [
        ("I0 ★", ["different", "same ✗", "4", "2", "0"]),
        ("I2", ["different", "same ✗", "0", "6", "0"]),
    ]
    assert "misled" not in sheet


def test_what_so_short_a_test_can_show():
    result = fg.accuracy(sitting("A"), most_false_matches=0, most_misses=2, **SCALE)
    highest = result.people["false_match_rate_upper"].item()
    assert f"10 different pairs, a person's true rate could be {highest:.0%}" in str(
        result.findings.headline
    )
    for row in result.rules.to_dicts():
        keeps = sum(comb(10, k) * 0.1**k * 0.9 ** (10 - k) for k in range(row["most"] + 1))
        assert row["at_10_in_100"] == pytest.approx(1 - keeps)


def test_rules_are_refused_where_they_could_mean_nothing():
    with pytest.raises(InputError, match="nobody could pass"):
        fg.accuracy(sitting("A", n_pairs=4), most_misses=0, **SCALE)
    assert fg.accuracy(sitting("A", n_pairs=6), most_misses=0, **SCALE).summary["n_pass"] == 1
    unknown_middle = sitting("A").with_columns(pl.col("rating") + 1)
    with pytest.raises(InputError, match="nothing says which are errors"):
        fg.accuracy(unknown_middle, most_misses=0)


def test_a_scale_that_runs_backwards_is_marked_alike():
    table = labs_of({"a": 6})
    turned = table.with_columns(rating=6 - pl.col("rating"))
    forwards = fg.accuracy(table, most_misses=1, **SCALE).answers
    backwards = fg.accuracy(turned, most_misses=1, reverse=True, **SCALE).answers
    assert backwards.with_columns(rating=6 - pl.col("rating")).equals(forwards)


@pytest.mark.slow
def test_sheets_need_no_rules_and_nobody_then_has_a_result():
    result = fg.accuracy(labs_of({"north": 2, "south": 2}), sheets=True, **SCALE)
    assert "result" not in result.people.columns
    assert "agreed with the key" in pages(result, "sheets")["north_0"]
    assert "2 people made" in pages(result, "labs")["north"]
    assert fg.accuracy(sitting("A"), **SCALE).answers is None


@pytest.mark.slow
def test_a_labs_report_does_not_depend_on_the_other_labs_names_or_order():
    table = labs_of({"north": 3, "south": 5, "east": 7, "west": 3, "isle": 2})
    report = pages(fg.accuracy(table, most_misses=1, **SCALE), "labs")["north"]
    assert all(f"north_{n}" in report for n in range(3))
    assert not re.search(r"\b(south|east|west|isle)", report)
    assert re.findall(r"<td>(Other \d)", report) == ["Other 1", "Other 2", "Other 3"]
    check_opening(report)
    renamed = pl.col("person", "group").str.replace_many(["south", "east"], ["aa", "zz"])
    ours, theirs = table.filter(group="north"), table.filter(pl.col("group") != "north")
    shuffled = pl.concat([ours, theirs.reverse().with_columns(renamed)])
    assert pages(fg.accuracy(shuffled, most_misses=1, **SCALE), "labs")["north"] == report


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sizes", "changed", "is_seen"),
    [
        ({"north": 7, "isle": 1}, "isle_0", False),
        ({"north": 7, "south": 6, "isle": 2, "west": 2}, "isle_0", False),
        ({"north": 4, "south": 6, "isle": 4}, "isle_0", False),
        ({"north": 7, "south": 6, "isle": 2, "west": 3}, "isle_0", True),
        ({"north": 2, "south": 5}, "south_0", True),
    ],
)
def test_too_few_outsiders_enter_no_figure_that_a_lab_or_its_people_get(sizes, changed, is_seen):
    """If no page depends on a person's answers, no subtraction can give them away."""

    def received(table):
        result = fg.accuracy(table, most_misses=1, sheets=True, **SCALE)
        sheets = [page for name, page in pages(result, "sheets").items() if "north" in name]
        return pages(result, "labs")["north"], sheets

    table = labs_of(sizes)
    flipped = pl.when(person=changed).then(6 - pl.col("rating")).otherwise("rating")
    before, after = received(table), received(table.with_columns(rating=flipped))
    assert [one != other for one, other in zip(before, after, strict=True)] == [is_seen] * 2


def test_an_item_that_few_of_a_large_lab_answered_and_a_non_attempt_are_not_counted():
    table = labs_of({"north": 2, "south": 5})
    few = table.filter((pl.col("item") != "I3") | (pl.col("person") != "south_4"))
    few = few.with_columns(skipped=0)
    others = fg.accuracy(few, most_misses=1, **SCALE).analysis.others
    (counts,) = others.outside("north")
    assert counts.sum(axis=1).tolist() == [5, 5, 5, 0] + [5] * 16
    stuck = pl.when(person="south_4").then(5).otherwise("rating")
    result = fg.accuracy(table.with_columns(rating=stuck), most_misses=1, **SCALE)
    assert result.analysis.others.outside("north") == []


@pytest.mark.parametrize(("size", "is_shown"), [(5, False), (6, True)])
def test_a_sheet_shows_colleagues_only_if_there_are_five(size, is_shown):
    table = labs_of({"north": size}).drop("group")
    sheet = pages(fg.accuracy(table, sheets=True, **SCALE), "sheets")["north_0"]
    assert bool(re.search(r'<td class="n">\d', sheet)) == is_shown

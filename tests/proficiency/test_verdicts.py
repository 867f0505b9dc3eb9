"""Rules at any length, passes without skill, and sittings that were not a real attempt."""

import json

import numpy as np
import polars as pl
import pytest
from scipy.stats import binom

import facegauge as fg
from facegauge.core.attempts import ONE_KEY, TOO_FAST, kept_to_one_key, non_attempts
from facegauge.core.conclusions import NO_SKILL, Conclusions, Rules
from facegauge.io.bank import bank_bytes, bank_from_bytes
from facegauge.proficiency.criteria.stages import first_stages
from facegauge.simulate.proficiency import MEAN, PairTest, examiners
from facegauge.simulate.responses import training_study, triad_test
from facegauge.stats.observations import Observations
from tests.readers import read_responses
from validation import verdicts as study
from validation.conditions import long_table


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def with_false_matches(n_false, length, person="P", start=0, **labels):
    """A sitting that is perfect but for those."""
    at = np.arange(length)
    same = 1 - at % 2
    rating = np.where((same == 1) | (at < 2 * n_false), 5, 1)
    items = study.pilot()[0].items[start : start + length]
    columns = {"person": person, "item": items, "rating": rating, "same": same}
    return pl.DataFrame(columns | labels)


def test_a_limit_is_the_same_share_of_the_pairs_that_could_break_it():
    rules = Rules({"false_matches": 8, "misses": 0, "inconclusive": 10}, (25, 25))
    limits = rules.limits(np.array([[25, 25], [20, 30], [150, 150], [10, 10], [25, 75]]))
    assert limits["false_matches"].tolist() == [8, 8, 48, 3, 8]
    assert limits["misses"].tolist() == [0] * 5
    assert limits["inconclusive"].tolist() == [10, 10, 60, 4, 20]


@pytest.mark.parametrize("length", [20, 50, 300])
def test_a_rule_is_as_strict_at_any_length(length):
    assert study.failed_by_rule(length, 300) < 0.07
    assert 0.45 < study.failed_by_rule(length, 300, leaning=1) < 0.75


@pytest.mark.slow
@pytest.mark.parametrize("stored", [True, False])
def test_a_long_second_stage_does_not_fail_competent_people(stored):
    first, second = study.second_stage(400, 0.7, stored)
    assert second["n_items"].max() > 200
    assert study.broke_a_rule(second).mean() < 0.03
    assert study.share(second, "pass") > 0.5
    assert first.filter(pl.col("n_false_matches") > 8)["verdict"].unique().to_list() == ["fail"]


def test_a_second_stage_is_held_to_the_rule_over_both_sittings():
    criteria = {"pass_mark": 1.0, "most_false_matches": 8, "stages": 2, "occasion_sd": 5}
    tables = [with_false_matches(2, 50, person, occasion="1") for person in "AB"]
    tables += [with_false_matches(n, 100, p, 50, occasion="2") for p, n in (("A", 22), ("B", 23))]
    people = fg.score(study.pilot()[1], pl.concat(tables), **criteria).people
    assert people.filter(stage=2)["verdict"].to_list() == ["undecided", "fail"]


def test_a_released_bank_keeps_its_verdicts_at_its_own_length():
    document = json.loads(bank_bytes(study.pilot()[1]))
    del document["rule_pairs"], document["pilot"]
    document |= {"version": 2, "criteria": {"most_false_matches": 8}}
    sittings = {"A": (8, 50), "B": (9, 50), "C": (16, 100), "D": (17, 100)}
    table = pl.concat(with_false_matches(*made, person) for person, made in sittings.items())
    result = fg.score(bank_from_bytes(json.dumps(document).encode()), table)
    assert result.people["verdict"].to_list() == ["pass", "fail", "pass", "fail"]
    assert result.summary["rule_length"] == 50


@pytest.mark.slow
def test_new_limits_are_for_the_sittings_at_hand_and_stored_ones_are_not():
    bank = fg.forms(study.pilot()[1], 1, 50, most_false_matches=8).bank
    bank, table = bank_from_bytes(bank_bytes(bank)), with_false_matches(12, 100)
    for limits, length in (({}, 50), ({"most_misses": 3}, 50), ({"most_false_matches": 11}, 100)):
        result = fg.score(bank, table, **limits)
        assert (result.summary["rule_length"], result.summary["n_pass"]) == (length, length == 50)


def test_only_every_other_undecided_sitting_is_a_first_stage():
    earlier = np.array([-1, 0, 1, 2, 3, -1, 5])
    undecided = np.array([True, True, True, True, False, False, True])
    assert first_stages(earlier, undecided).tolist() == [-1, 0, -1, 2, -1, -1, -1]


def test_more_items_are_never_more_than_the_person_has_not_seen(rng):
    test = PairTest.drawn(100, rng)
    bank, staff = fg.calibrate(test.table(examiners(80, rng), rng)), examiners(300, rng)
    years = [test.table(staff, rng, test.items[at:][:35], occasion=str(at)) for at in (0, 35)]
    people = fg.score(bank, pl.concat(years), pass_mark=0).people
    assert [year["more_items"].max() for year in people.partition_by("occasion")] == [65, 30]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("length", "criteria"),
    [(14, {}), (50, {"most_false_matches": 5}), (24, {"most_false_matches": 4, "stages": 2})],
)
def test_a_plan_allows_for_skill_rules_and_stages(length, criteria):
    planned, found = study.planned_and_found(1500, length, pass_auc=0.75, **criteria)
    assert planned == pytest.approx(found, abs=0.06)


@pytest.mark.slow
def test_a_plan_of_two_stages_foretells_verdicts_on_right_and_wrong_answers():
    bank = triad_test().bank
    planned = fg.plan(bank, pass_mark=0, stages=2, length=36).summary["pass_mark_power"]
    forms, found = fg.forms(bank, 2, 36, pass_mark=0).forms, []
    for ability, verdict in ((-1, "fail"), (1, "pass")):
        staff = {"n_trained": 1500, "n_control": 0, "ability": np.full(1500, ability)}
        taken = training_study(bank, forms, gain=0, occasion_sd=0.22, **staff).responses
        people = fg.score(bank, taken, pass_mark=0, stages=2).people
        counted = people.filter((pl.col("occasion") == "before") | (pl.col("stage") == 2))
        found.append((counted["verdict"] == verdict).sum() / 1500)
    assert planned == pytest.approx(min(found), abs=0.035)


@pytest.mark.slow
def test_a_plan_says_when_the_rules_leave_no_length():
    findings = fg.plan(study.pilot()[1], pass_auc=0.75, most_false_matches=0).findings
    assert "ease the rules" in findings.next_step


def test_skill_is_the_sign_test():
    for right, wrong in np.ndindex(21, 21):
        conclusions = Conclusions(*np.array([[[20, 20]], [[right, 0]], [[0, wrong]]]))
        p = binom.sf(right - 1, right + wrong, 0.5)
        if not 0.02 < p < 0.03:
            assert conclusions.show_skill(0.975).item() == (p < 0.025)


def test_one_answer_shows_no_skill_however_common_its_kind_of_pair():
    n_pairs = np.array([[5, 95], [0, 100]])
    assert not Conclusions(n_pairs, n_pairs * [0, 1], n_pairs * [1, 0]).show_skill(0.975).any()


@pytest.mark.parametrize("way", study.WITHOUT_SKILL)
def test_nobody_passes_without_skill(way):
    answer, most = study.WITHOUT_SKILL[way], 0.03 if way == "At random" else 0
    assert study.passes(answer, 200, **study.LENIENT_RULES) <= most
    assert study.passes(answer, 200, most_false_matches=0) == 0
    assert study.passes(answer, 200, 80, MEAN + 1, pass_auc=0.8) == 0


@pytest.mark.parametrize("way", study.WITH_SKILL)
def test_competent_people_pass_however_cautious(way):
    assert study.passes(study.WITH_SKILL[way], 300, **study.LENIENT_RULES) > 0.82


def test_calling_every_pair_not_suitable_is_no_pass():
    skipped = with_false_matches(0, 50, "B").with_columns(rating=None, skipped=1)
    table = pl.concat([with_false_matches(0, 50, "A", skipped=0), skipped], how="vertical_relaxed")
    people = fg.score(study.pilot()[1], table, most_false_matches=0).people
    assert people["verdict"].to_list() == ["pass", "undecided"]
    assert people["note"][1] == NO_SKILL


def test_the_sheet_says_why_someone_who_never_says_different_has_not_passed():
    table = with_false_matches(0, 80).with_columns(pl.col("rating").clip(4))
    result = fg.score(study.pilot()[1], table, pass_auc=0.8, scale="1..5", sheets=True)
    assert result.people["lasting_lower"].item() > result.summary["pass_mark"]
    assert result.people["verdict", "chance_wrong", "more_items"].row(0) == (
        "undecided",
        None,
        None,
    )
    sheet = dict(result.data_files())["sheets/person-P.html"].decode()
    assert f"Undecided, because {NO_SKILL}" in sheet
    assert "Of 40 different pairs, 40 were called same" in sheet


def test_accuracy_names_the_same_want_of_skill():
    never_different = with_false_matches(0, 80, "A").with_columns(pl.col("rating").clip(4))
    result = fg.accuracy(pl.concat([never_different, with_false_matches(20, 80, "B")]))
    assert result.people["auc", "note"].rows() == [(1.0, NO_SKILL), (0.75, None)]
    assert f"For 'A', the AUC is above chance, but {NO_SKILL}." in result.findings.cautions


@pytest.mark.slow
def test_an_adaptive_test_lets_skill_show_and_passes_no_guesser():
    assert study.adaptive_passes(300)[0] <= 0.01
    assert study.adaptive_passes(300, 0.5)[0] > 0.9


@pytest.fixture(scope="module")
def timed():
    """A simulated pilot of 60 pairs, and the same with two people who did not try."""
    rng = np.random.default_rng(1)
    table = PairTest.drawn(60, rng).table(examiners(52, rng, np.linspace(1, 3, 52)), rng)
    table = table.with_columns(
        rating=pl.when(person="P001").then(4).otherwise("rating"),
        rt=pl.when(person="P052").then(0.08).otherwise(3.0),
    )
    return table.filter(~pl.col("person").is_in(["P001", "P052"])), table


def test_every_command_names_the_same_people_and_the_bank_is_made_without_them(timed):
    honest, everyone = timed
    fit = fg.calibrate(everyone)
    assert bank_bytes(fit.bank) == bank_bytes(fg.calibrate(honest.drop("rt")).bank)
    scored = fg.score(fit, fit, pass_mark=-5)
    for result in (fit, scored, fg.accuracy(everyone)):
        named = result.people.filter(study.is_named(result.people))
        assert dict(named["person", "note"].rows()) == {"P001": ONE_KEY, "P052": TOO_FAST}
        assert "'P052'" in " ".join(result.findings.cautions)
    assert (scored.summary["n_pass"], scored.summary["n_not_attempted"]) == (50, 2)
    assert scored.people["ability"].equals(fg.score(fit, everyone.drop("rt")).people["ability"])
    with pytest.raises(fg.InputError, match="every sitting is not a real attempt"):
        fg.calibrate(honest.drop("rt").with_columns(response_ms=80))


@pytest.mark.slow
def test_groups_are_compared_without_the_sittings_that_were_no_attempt(timed):
    group = pl.when(pl.col("person") < "P027").then(pl.lit("a")).otherwise(pl.lit("b"))
    honest, everyone = (table.with_columns(group=group) for table in timed)
    bank = fg.calibrate(honest)
    compared = fg.compare(bank, everyone)
    assert compared.group_pairs.equals(fg.compare(bank, honest).group_pairs)
    assert f"{TOO_FAST.capitalize()}, from 'P052'" in " ".join(compared.findings.cautions)


def test_no_attempt_is_neither_a_change_nor_a_stage(timed):
    honest, everyone = timed
    bank, half = fg.calibrate(honest), pl.col("item") > "M030"
    first = everyone.filter(~half).with_columns(occasion=pl.lit("before"))
    second = everyone.filter(half).with_columns(
        rating=pl.when(person="P001").then(1 + 4 * pl.col("same")).otherwise("rating"),
        rt=3.0,
        occasion=pl.lit("after"),
    )
    both = pl.concat([first, second])
    changed = fg.change(bank, both).people.filter(person="P001").row(0, named=True)
    assert (changed["verdict"], changed["note"]) == (None, "not a real attempt on 'before'")
    staged = fg.score(bank, both, pass_mark=0, stages=2, occasion_sd=5).people
    assert staged.filter(occasion="after", stage=1)["person"].to_list() == ["P001", "P052"]


@pytest.mark.parametrize("layout", ["key", "wide", "answer column", "marked already"])
def test_one_key_is_seen_in_raw_responses(layout):
    test, answer = triad_test(30, 45), np.arange(45) % 3 + 1
    pressed = np.where(test.responses.answers == 1, answer, answer % 3 + 1)
    pressed[0, 1:] = 2
    table, options = long_table(pressed, "response", answer=answer), {}
    if layout == "marked already":
        table = table.with_columns(correct=pl.col("response") == pl.col("answer")).drop("answer")
    elif layout != "answer column":
        table, options = table.drop("answer"), {"key": table["item", "answer"].unique()}
    if layout == "wide":
        table = table.pivot("item", index="person", values="response")
    fit = fg.calibrate(table, **options)
    assert study.is_named(fit.people).to_list() == [True] + [False] * 29
    rest = fg.calibrate(table.filter(pl.col("person") != "P001"), **options)
    assert bank_bytes(fit.bank) == bank_bytes(rest.bank)
    assert fg.score(fit, fit, pass_mark=-9).people["verdict"][0] == "undecided"


def test_a_sparse_table_names_the_same_people(rng):
    keys = rng.integers(-1, 3, (200, 40))
    keys[:50] = np.where(rng.random((50, 40)) < 0.95, 1, keys[:50])
    marks = np.where(keys < 0, -1, keys == np.arange(40) % 3)
    dense = Observations.of(keys), Observations.of(marks)
    named = kept_to_one_key(*dense)
    assert named[:50].sum() > 35
    assert not named[50:].any()
    assert (kept_to_one_key(*(table.listed() for table in dense)) == named).all()


@pytest.mark.slow
def test_honest_oddities_are_not_named():
    perfect = long_table(np.ones((1, 60), int), "response", answer=1)
    assert not non_attempts(read_responses(perfect)).any()
    table, bank = with_false_matches(0, 60), study.pilot()[1]
    first = pl.int_range(pl.len())
    for honest in (
        table.filter(same=1),
        table.head(12).with_columns(rating=5),
        table.with_columns(rating=pl.when(first < 2).then("rating").otherwise(3)),
        table.with_columns(response_ms=pl.lit(None, pl.Float64)),
        table.with_columns(response_ms=0),
        table.with_columns(response_ms=pl.when(first < 20).then(80).otherwise(3000)),
    ):
        assert fg.score(bank, honest, scale="1..5").summary["n_not_attempted"] == 0
    assert study.named(2000, 24) == 0


@pytest.mark.parametrize("name", study.REAL_SETS)
def test_no_real_rater_is_named(real_data, name):
    assert (real_data / "ratings" / f"{name}.csv").exists()
    assert not study.is_named(study.real_people(name)).any()

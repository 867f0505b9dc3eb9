"""One standing from all of a person's sittings. Data are simulated unless they are called real."""

import numpy as np
import polars as pl
import pytest

import facegauge as fg
from facegauge.proficiency.score import notes
from tests.project.test_openings import check_opening
from validation import standings as study
from validation.standings import MARK, RATINGS, TRIADS, YEARS
from validation.tables import REAL_DATA


def sittings(by_year, n=40, kind=TRIADS):
    return study.yearly(kind, [np.full(n, each) for each in by_year], np.random.default_rng(0))


def pooled(table, kind=TRIADS, **options):
    return fg.score(study.bank_of(kind), table, pool_occasions=True, pass_mark=MARK, **options)


@pytest.mark.slow
@pytest.mark.parametrize("kind", study.KINDS)
def test_three_sittings_settle_a_fifth_more_and_keep_the_promise(kind):
    alone, together = study.undecided(kind, 1500)
    assert together <= 0.8 * alone
    assert study.shares("fail", kind, (0, 0, 0), 2000, 4)[1] <= 0.03


@pytest.mark.slow
def test_a_good_past_does_not_hide_a_decline():
    assert study.shares("pass", TRIADS, (1, 1, -0.5), 4000, 8)[1] <= 0.03
    table = sittings((MARK + 1, MARK + 1, MARK - 1), 500)
    result = pooled(table, if_unclear="pass")
    alone = fg.score(study.bank_of(TRIADS), table, pass_mark=MARK, occasion=YEARS[-1]).people
    clearly_below = result.people.filter(alone["verdict"] == "fail")
    assert clearly_below.height > 350
    assert "pass" not in clearly_below["verdict"]
    assert (clearly_below["verdict"] == "fail").mean() > 0.85
    assert set(clearly_below.filter(verdict="undecided")["note"]) <= {
        f"{notes.FALLEN}; {notes.STILL_WIDEN}",
        notes.FALLEN,
        notes.LATEST_BELOW,
        notes.LIKE_GUESSING,
    }
    assert f"{result.summary['n_fallen']} people did worse than before" in result.findings.headline


def sheets_of(result):
    return {name: page.decode() for name, page in result.data_files() if "sheets/" in name}


def test_sittings_that_are_set_aside_add_no_answers_and_say_when_they_widen_the_interval():
    table = sittings((MARK - 1, MARK - 1, MARK + 1), 80)
    result = pooled(table, sheets=True)
    alone = fg.score(study.bank_of(TRIADS), table, pass_mark=MARK, occasion=YEARS[-1]).people
    is_latest_only = result.sittings.filter(occasion=YEARS[-1])["weight"] == 1
    people, alone = result.people.filter(is_latest_only), alone.filter(is_latest_only)
    assert people["n_items", "proportion_correct"].equals(alone["n_items", "proportion_correct"])
    is_wider = people["lasting_lower"] < alone["lasting_lower"] - 1e-6
    assert 5 < is_wider.sum() < people.height - 5
    assert people["note"].str.contains(notes.STILL_WIDEN).to_list() == is_wider.to_list()
    sheets = sheets_of(result)
    for person, widened in zip(people["person"], is_wider, strict=True):
        sheet = sheets[f"sheets/person-{person}.html"]
        assert "Standing from 1 of 3 sittings" in sheet
        assert ("still widens the interval" in sheet) == widened


@pytest.mark.slow
@pytest.mark.parametrize("rule", ["retest", "score", "fail", "pass"])
def test_a_fail_that_the_latest_sitting_would_not_give_asks_for_a_retest(rule):
    table = sittings((MARK - 1, MARK - 1, MARK), 100)
    table = table.filter((pl.col("person") != "P001") | (pl.col("occasion") != YEARS[-1]))
    result = pooled(table, if_unclear=rule, sheets=True)
    each = fg.score(study.bank_of(TRIADS), table, pass_mark=MARK, if_unclear=rule).people
    latest = result.people.join(each, ["person", "occasion"], suffix="_alone")
    expected = latest.filter(pl.col("verdict_alone") != "fail", verdict="fail")["person"]
    noted = result.people.filter(pl.col("note").str.contains(notes.ON_THE_PAST))["person"]
    assert set(noted) == set(expected)
    assert len(noted) > 0 or rule == "fail"
    on_sheets = [n for n, page in sheets_of(result).items() if "alone would not fail" in page]
    assert on_sheets == [f"sheets/person-{person}.html" for person in noted]
    assert f"retest the {len({*noted, 'P001'})} whose note" in result.findings.next_step
    check_opening(result.html())


@pytest.mark.parametrize(
    ("labels", "n_absent", "n_noted"),
    [(("2026", "2027"), 1, 1), (("2026", "2027"), 8, 8), (("1", "2"), 1, 1), (("1", "2"), 8, 0)],
)
def test_an_old_standing_is_out_of_date_but_not_because_a_few_were_retested(
    labels, n_absent, n_noted
):
    is_absent = (pl.col("person") <= f"P{n_absent:03}") & (pl.col("occasion") == "2027")
    table = sittings((1, 1), 10).filter(~is_absent)
    result = pooled(table.with_columns(pl.col("occasion").replace(YEARS[-2:], labels)), sheets=True)
    noted = result.people["note"].str.contains(notes.OUT_OF_DATE).fill_null(value=False)
    assert noted.to_list() == [True] * n_noted + [False] * (10 - n_noted)
    assert sum("out of date" in page for page in sheets_of(result).values()) == n_noted
    assert ("no recent sitting for 'P001'" in " ".join(result.findings.cautions)) == bool(n_noted)


@pytest.mark.parametrize("rule", ["retest", "score"])
def test_a_sheet_explains_its_terms_and_claims_only_the_confidence_that_it_has(rule):
    table, bank = sittings((0,), 1, RATINGS), study.bank_of(RATINGS)
    [sheet] = sheets_of(fg.score(bank, table, pass_auc=0.8, if_unclear=rule, sheets=True)).values()
    assert ("Verdicts need 97.5% confidence" in sheet) == (rule == "retest")
    assert "the pass mark is 0.8<" in sheet
    assert "0.5 is guessing" in sheet
    assert bank.unit not in sheet


def test_a_standing_is_the_mean_weighted_by_precision_and_age():
    result = pooled(sittings((0, 0, 0)), occasion_sd=0.3)
    unchanged = result.sittings.filter(pl.col("weight").min().over("person") > 0)
    weight = 0.5 ** ((2027 - pl.col("occasion").cast(int)) / 4) / (pl.col("se") ** 2 + 0.3**2)
    by_hand = unchanged.group_by("person").agg(mean=weight.dot("ability") / weight.sum())
    both = by_hand.join(result.people, "person")
    assert both.height > 30
    assert both["ability"].to_list() == pytest.approx(both["mean"].to_list(), abs=0.002)


def test_one_sitting_keeps_its_own_verdict_and_interval():
    table = sittings((MARK,), 300)
    alone, together = fg.score(study.bank_of(TRIADS), table, pass_mark=MARK), pooled(table)
    assert together.people["verdict"].equals(alone.people["verdict"])
    for name in ("ability", "lasting_lower", "lasting_upper", "chance_above", "percentile"):
        assert together.people[name].to_list() == pytest.approx(alone.people[name].to_list())
    assert "nothing was pooled" in " ".join(together.findings.cautions)


def test_a_copy_of_a_sitting_adds_nothing():
    once = sittings((0,))
    twice = pl.concat([once, once.with_columns(occasion=pl.lit("2028"))])
    for name in ("ability", "se", "lasting_lower"):
        expected = pooled(once).people[name].to_list()
        assert pooled(twice).people[name].to_list() == pytest.approx(expected, abs=1e-4)


def test_sittings_of_one_date_share_their_day():
    table = sittings((0, 0))
    apart = pooled(table, occasion_sd=1).people
    together = pooled(table.with_columns(date=pl.lit("2027-03-01")), occasion_sd=1).people
    for people, day_variance in ((apart, 0.5), (together, 1)):
        variance = ((people["lasting_upper"] - people["lasting_lower"]) / 3.92) ** 2
        assert (variance - people["se"] ** 2).median() == pytest.approx(day_variance, abs=0.03)


def test_a_standing_rests_on_the_persons_own_answers_in_any_order():
    table, columns = sittings((0, 0.5, 0)), ["person", "verdict", "grade", "n_sittings"]
    everyone = pooled(table).people
    some = table.filter(pl.col("person") < "P010").sample(fraction=1, shuffle=True, seed=0)
    theirs = pooled(some).people.sort("person")
    assert theirs[columns].equals(everyone[columns].head(9))
    assert theirs["lasting_lower"].to_list() == pytest.approx(everyone["lasting_lower"][:9])


def test_dates_decide_the_order_and_an_unknown_order_is_refused():
    table = sittings((0, 0), 3).with_columns(
        pl.col("occasion").replace({"2026": "north", "2027": "east"})
    )
    with pytest.raises(fg.InputError, match="order"):
        pooled(table)
    assert pooled(table, order=["north", "east"]).sittings["years_ago"].to_list() == [1, 0] * 3
    dates = pl.col("occasion").replace({"north": "2027-01-01", "east": "2019-01-01"})
    dated = pooled(table.with_columns(date=dates)).sittings.head(2)
    assert dated["occasion", "years_ago"].rows() == [("east", 8), ("north", 0)]


def test_a_clean_past_does_not_excuse_a_broken_rule():
    table = sittings((2, 2, 2), 2, RATINGS)
    is_bad = pl.col("occasion") == pl.col("person").replace({"P001": "2027", "P002": "2025"})
    wrong = pl.when(is_bad, same=0).then(4).otherwise(1 + 4 * pl.col("same"))
    people = pooled(table.with_columns(rating=wrong), RATINGS, most_false_matches=2, scale="1..5")
    assert people.people["verdict"].to_list() == ["fail", "pass"]


@pytest.mark.parametrize(
    ("options", "message"), [({"occasion": 2027}, "only one"), ({"method": "eap"}, "unshrunk")]
)
def test_options_that_cannot_be_pooled_are_refused(options, message):
    with pytest.raises(fg.InputError, match=message):
        pooled(sittings((0, 0)), **options)


@pytest.mark.skipif(not REAL_DATA.exists(), reason="the public data sets are not here")
def test_real_people_are_settled_and_seldom_reversed():
    alone, together, n_reversed, n_verdicts = study.real_thirds("responses/cfmt", 1)
    assert together <= 0.8 * alone
    assert n_reversed <= 0.025 * n_verdicts

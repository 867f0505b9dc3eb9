"""Rules at any length, passes without skill, and sittings that were not a real attempt."""

from functools import cache

import numpy as np
import polars as pl

import facegauge as fg
from facegauge.core import Ratings
from facegauge.proficiency.adaptive import StoppingRule, simulate_adaptive
from facegauge.simulate.proficiency import MEAN, PairTest, examiners
from validation.promises import (
    REAL_TUNED,
    SIMULATED,
    SIMULATED_TUNED,
    Section,
    at_most,
    equals,
    promise,
    rate_at_most,
)
from validation.tables import REAL_DATA, markdown_table, span

DAY_SD = 0.26
CRITERIA = {"pass_auc": 0.75, "most_false_matches": 8, "stages": 2}
LENIENT_RULES = {"most_false_matches": 8, "most_misses": 8}
SAME, RATING = pl.col("same") == 1, pl.col("rating")


@cache
def pilot():
    """A simulated test of 400 pairs, and its bank."""
    rng = np.random.default_rng(0)
    test = PairTest.drawn(400, rng)
    people = examiners(150, rng)
    # The bank's zero is its group's mean, which is then known.
    people[:, 0] += MEAN - people[:, 0].mean()
    return test, fg.calibrate(test.table(people, rng)).bank


def sitting(people, rng, items, **labels):
    """Their ratings of these items, on a day that may be good or bad."""
    today = people + np.outer(rng.normal(0, DAY_SD, len(people)), [1, 0, 0])
    return pilot()[0].table(today, rng, items, **labels)


def share(people, verdict):
    return (people["verdict"] == verdict).mean()


def is_named(people):
    return people["note"].fill_null("").str.starts_with("not a real attempt")


def broke_a_rule(people):
    return people["note"].fill_null("").str.starts_with("too many")


def failed_by_rule(length, n, leaning=0.0):
    """The share of average people who break a rule of 8 false matches in 50 on this many pairs."""
    (test, bank), rng = pilot(), np.random.default_rng(1)
    ruled = fg.forms(bank, 2, 50, most_false_matches=8).bank
    table = sitting(examiners(n, rng, MEAN) + np.array([0, leaning, 0]), rng, test.items[:length])
    return share(fg.score(ruled, table).people, "fail")


def second_stage(n, above_mark, stored=True):
    """The guide's test, and then as many new pairs as `more_items` advises.

    Gives the people of the first stage and of the second. Without `stored`, the criteria are given
    to `score`, so the rule's length is not known beforehand.
    """
    (test, bank), rng = pilot(), np.random.default_rng(2)
    made = fg.forms(bank, 2, 50, **CRITERIA)
    bank, criteria = (made.bank, {}) if stored else (bank, CRITERIA)
    form = made.forms.filter(form="F1")["item"].to_list()
    mark = made.analysis.options.pass_mark
    staff = examiners(n, rng, MEAN + mark + above_mark)
    first = sitting(staff, rng, form, occasion="1")
    advised = fg.score(bank, first, **criteria).people.drop_nulls("more_items")
    second = (
        sitting(staff, rng, [item for item in test.items if item not in form], occasion="2")
        .join(advised["person", "more_items"], "person", maintain_order="left")
        .filter(pl.int_range(pl.len()).over("person") < pl.col("more_items"))
    )
    both = pl.concat([first, second.drop("more_items")])
    people = fg.score(bank, both, **criteria).people
    return people.filter(occasion="1"), people.filter(stage=2)


def planned_and_found(n, length=50, **criteria):
    """The chance that someone 1 above the mark passes in the end: by `plan`, and in simulation."""
    bank, rng = pilot()[1], np.random.default_rng(3)
    made = fg.forms(bank, criteria.get("stages", 1), length, **criteria)
    plan = fg.plan(made.bank, length=length).analysis
    ability = plan.options.pass_mark + 1
    planned = plan.verdict_chances(plan.pass_form(length), np.array([ability]))["pass"].item()
    staff, forms = examiners(n, rng, MEAN + ability), made.forms.partition_by("form")
    tables = [sitting(staff, rng, each["item"], occasion=each["form"][0]) for each in forms]
    people = fg.score(made.bank, pl.concat(tables)).people
    if "stage" in people:
        people = people.filter((pl.col("occasion") == "F1") | (pl.col("stage") == 2))
    return planned, share(people.unique("person", keep="last"), "pass")


def _all_but(n_concluded):
    """That many pairs get the right conclusion, and the rest "cannot tell"."""
    is_concluded = pl.int_range(pl.len()).over("person") < n_concluded
    return pl.when(is_concluded).then(1 + 4 * pl.col("same")).otherwise(3)


#: Ways of answering, each as a change to an honest person's ratings.
WITHOUT_SKILL = {
    "“Cannot tell” to everything": pl.lit(3),
    "The same, but for 2 right conclusions": _all_but(2),
    "The same, but for 7": _all_but(7),
    "“Different” to everything, more or less surely": 1 + (RATING > 3),
    "Never “different”, and surer of the same pairs": 4 + (RATING > 3),
    "At random": RATING.shuffle(0),
}
WITH_SKILL = {
    "Average people": RATING,
    "The same, concluding only when sure": RATING.replace({2: 3, 4: 3}),
    "The same, with “cannot tell” in place of “different”": RATING.clip(3),
}


def passes(answer, n, length=50, skill=MEAN, **criteria):
    """The share who pass."""
    (test, bank), rng = pilot(), np.random.default_rng(4)
    table = sitting(examiners(n, rng, skill), rng, test.items[:length])
    table = table.with_columns(rating=answer)
    return share(fg.score(bank, table, scale="1..5", **criteria).people, "pass")


def adaptive_passes(n, ability=None):
    """On an adaptive test of up to 72 pairs with a mark of −0.7. With no ability, they guess."""
    bank, rng = pilot()[1], np.random.default_rng(5)
    pairs = bank.pairs
    blind = (
        pairs.of(0 * pairs.difficulty, pairs.same, pairs.thresholds) if ability is None else None
    )
    rule = StoppingRule(pass_mark=-0.7)
    run = simulate_adaptive(bank, np.full(n, ability or 0.0), rule, rng, blind)
    values = np.where(run.answers < 0, np.nan, run.answers + 1.0)
    ratings = Ratings(tuple(map(str, range(n))), bank.items, values, pairs.same)
    return share(fg.score(bank, ratings, pass_mark=-0.7).people, "pass"), run.n_items.mean()


def named(n, length, answer=RATING, seconds=4.0):
    """The share of people, of every skill and style, who are named as not a real attempt."""
    (test, bank), rng = pilot(), np.random.default_rng(6)
    table = sitting(examiners(n, rng), rng, test.items[:length]).with_columns(rating=answer)
    table = table.with_columns(response_ms=1000 * seconds * rng.lognormal(0, 0.5, table.height))
    return is_named(fg.score(bank, table, scale="1..5").people).mean()


#: Each public set of ratings, with what it takes to read it.
REAL_SETS = {
    "face-memory-confidence": {"scale": "1..6"},
    "demogpairs": {},
    "fingerprint-examiners-with-repeats": {"duplicates": "first"},
    "fingerprint-black-box": {},
    "true-false": {},
    "radiologists": {},
    "mammograms": {},
}


def real_people(name):
    return fg.accuracy(REAL_DATA / "ratings" / f"{name}.csv", **REAL_SETS[name]).people


def held_back(name):
    """Of real people clearly above a mark at the 10th percentile, how many show no skill."""
    fit = fg.calibrate(REAL_DATA / "ratings" / f"{name}.csv", **REAL_SETS[name])
    result = fg.score(fit, fit, pass_percentile=10)
    above = result.people.filter(pl.col("lasting_lower") > result.summary["pass_mark"])
    return (above["verdict"] != "pass").sum(), above.height


def _rules(n=2000):
    lengths = (20, 50, 100, 300)
    average, leaning = ([failed_by_rule(length, n, by) for length in lengths] for by in (0, 1))
    rows = [
        ("Average people", *(f"{rate:.0%}" for rate in average)),
        ("The same, leaning 1 further to “same”", *(f"{rate:.0%}" for rate in leaning)),
    ]
    first, second = second_stage(n, 0.7)
    in_first, in_second = (broke_a_rule(people).mean() for people in (first, second))
    one, two = (planned_and_found(n, **(CRITERIA | {"stages": stages})) for stages in (1, 2))
    text = f"""
This study and the next two use simulated ratings on five points, from people who differ in skill
and style and who have good and bad days. The bank has 400 pairs, from a pilot of 150 people.

A rule such as "at most 8 false matches in 50 pairs" is scaled to the length of the test. The table
has the share of {n:,} people who break it.

{markdown_table(["Who", *(f"{length} pairs" for length in lengths)], rows)}
Another test has that rule, a pass mark at an AUC of {CRITERIA["pass_auc"]}, and two stages. Its
pairs are hard, and {in_first:.0%} of people who are 0.7 above the mark break the rule in the first
stage. Of the {second.height} who then take as many pairs as `more_items` advises, {in_second:.0%}
break it and {share(second, "pass"):.0%} pass.

For someone who is 1 above the mark, `plan` foretells a pass {one[0]:.0%} of the time in one stage
and {two[0]:.0%} in two. The simulation gives {one[1]:.0%} and {two[1]:.0%}."""
    row = promise(
        "A rule such as 8 false matches in 50 fails average people equally often at any length.",
        f"From {lengths[0]} to {lengths[-1]} pairs, {span(average)} of average people break it, "
        f"and {span(leaning, '.0%')} of those who lean to “same”.",
        [_same_rate(average[at], average[1], n) for at in (0, 2, 3)],
    )
    return Section("A rule at any length", SIMULATED, text, [row])


def _skill(n=1000):
    criteria = (
        {"length": 50, **LENIENT_RULES},
        {"length": 50, "most_false_matches": 0},
        {"length": 80, "pass_auc": 0.8, "skill": MEAN + 1},
    )
    found = {
        way: [passes(answer, n, **each) for each in criteria]
        for way, answer in (WITHOUT_SKILL | WITH_SKILL).items()
    }
    rows = [(way, *(f"{rate:.1%}" for rate in rates)) for way, rates in found.items()]
    headers = ["Answers", "8 false matches and 8 misses in 50", "No false match in 50"]
    (guessers, _), (able, length) = adaptive_passes(n), adaptive_passes(n, 0.5)
    text = f"""
Each cell has the share of {n:,} people who pass by the criteria at the head of its column. In the
last column, the people are abler by 1. The least that counts as showing skill was tuned on people
who were simulated in this way.

{markdown_table([*headers, "An AUC of 0.8, on 80 pairs"], rows)}
On an adaptive test with a mark of −0.7, {guessers:.1%} of people who guess pass. Of people with an
ability of 0.5, {able:.0%} pass, after {length:.0f} pairs on average."""
    unskilled = [guessers, *(rate for way in WITHOUT_SKILL for rate in found[way])]
    row = promise(
        "Nobody passes without skill, beyond the 2.5% that a verdict's confidence allows.",
        f"In {len(WITHOUT_SKILL)} ways of answering without skill, {span(unskilled)} pass.",
        [rate_at_most(rate, 0.025, n) for rate in unskilled],
    )
    return Section("Nobody passes without skill", SIMULATED_TUNED, text, [row])


def _attempts(n=4000):
    slipped = pl.when(pl.int_range(pl.len()).over("person") == 0).then(RATING).otherwise(5)
    cases = {
        "Honest": {},
        "Honest, concluding only when sure": {"answer": RATING.replace({2: 3, 4: 3})},
        "Honest, on two points": {"answer": 1 + 4 * (RATING > 3)},
        "Honest, in about 0.6 s": {"seconds": 0.6},
        "One key after the first pair": {"answer": slipped},
        "In about 80 ms": {"seconds": 0.08},
    }
    lengths = (10, 24, 50)
    rows = [
        (case, *(f"{named(n, length, **how):.2%}" for length in lengths))
        for case, how in cases.items()
    ]
    text = f"""
Each cell has the share of {n:,} people whose sitting is named as not a real attempt.

{markdown_table(["Answers", *(f"{length} pairs" for length in lengths)], rows)}"""
    return Section("Not a real attempt", SIMULATED, text)


def _real():
    rows, flags = [], []
    for name in REAL_SETS:
        flags.append(is_named(real_people(name)))
        skill = "" if name in ("demogpairs", "mammograms") else "{} of {}".format(*held_back(name))
        rows.append((name, f"{flags[-1].sum()} of {len(flags[-1])}", skill))
    headers = ["Data", "Named as not a real attempt", "Above the mark, but no skill shown"]
    text = f"""
A sitting is named as not a real attempt if someone pressed one key throughout, or answered too
quickly to have looked. Nobody passes unless their conclusions show skill. Neither safeguard should
catch honest people, so the table counts the real people whom each catches. The pass mark is the
10th percentile. Only the first set records response times. The limits of both safeguards were set
after looking at all of these sets.

{markdown_table(headers, rows)}"""
    everyone = pl.concat(flags)
    row = promise(
        "Real raters are not mistaken for people who made no real attempt.",
        f"{everyone.sum()} of {len(everyone)} were named.",
        [at_most(everyone.sum(), 0)],
    )
    return Section("Real attempts by real people", REAL_TUNED, text, [row])


def _same_rate(first, second, n):
    both = (first + second) / 2
    return equals(first, second, max(2 * both * (1 - both) / n, 1 / n**2) ** 0.5)


def sections():
    real = [_real()] if REAL_DATA.exists() else []
    return [*real, _rules(), _skill(), _attempts()]

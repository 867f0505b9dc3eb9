"""Simulated and real sittings for decision rules, and for standings from several sittings."""

from functools import cache
from itertools import islice

import numpy as np
import polars as pl

import facegauge as fg
from facegauge.options.shared import DECISION_RULES
from facegauge.proficiency.criteria.costs import cost_of
from facegauge.simulate.proficiency import MEAN, examiners
from facegauge.simulate.responses import draw_answers, numbered, triad_test
from validation import retests, verdicts

KINDS = TRIADS, RATINGS = "triads", "ratings"
MARK = -0.3
YEARS = ("2025", "2026", "2027")
#: The upper ends of the bands in which stated chances are checked.
BANDS = (0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98)
BAND = pl.sum_horizontal(pl.col("stated") > edge for edge in BANDS).alias("band")


@cache
def triads():
    """The true curves of 225 simulated triads, their pilot's mean, and the bank that it gave."""
    test = triad_test(n_people=200)
    bank = fg.calibrate(test.responses, model="rasch").bank
    return test.bank.parameters, test.ability.mean(), bank


def bank_of(kind):
    return triads()[-1] if kind == TRIADS else verdicts.pilot()[1]


def sitting(kind, lasting, items, rng, worse_days=1.0):
    """These people's answers to the items at these positions, on a day that may be good or bad."""
    today = rng.normal(lasting, worse_days * bank_of(kind).occasion_sd)
    if kind == RATINGS:
        test = verdicts.pilot()[0]
        return test.table(
            examiners(len(today), rng, MEAN + today), rng, np.array(test.items)[items]
        )
    curves, zero, bank = triads()
    return pl.DataFrame(
        {
            "person": np.repeat(numbered("P", len(today)), len(items)),
            "item": np.tile(np.array(bank.items)[items], len(today)),
            "correct": draw_answers(curves[items], zero + today, rng).ravel(),
        }
    )


def yearly(kind, by_year, rng, length=60, worse_days=1.0, remembered=None):
    """A sitting for each of `by_year`'s abilities, on new items.

    With `remembered`, the items are the same each year, and so is that share of the answers.
    """
    order = rng.permutation(len(bank_of(kind).items))
    tables = []
    for year, lasting in zip(YEARS[-len(by_year) :], by_year, strict=True):
        items = order[:length] if remembered else order[len(tables) * length :][:length]
        table = sitting(kind, lasting, items, rng, worse_days)
        if remembered and tables:
            answer, is_kept = table.columns[2], pl.Series(rng.random(table.height) < remembered)
            table = table.with_columns(tables[-1][answer].zip_with(is_kept, table[answer]))
        tables.append(table.with_columns(occasion=pl.lit(year)))
    return pl.concat(tables)


def alone_and_pooled(kind, by_year, seed, mark=MARK, **how):
    """The people of `score`, from the last sitting alone and from all of them."""
    table, bank = yearly(kind, by_year, np.random.default_rng(seed), **how), bank_of(kind)
    alone = fg.score(bank, table.filter(occasion=YEARS[-1]), pass_mark=mark)
    return alone.people, fg.score(bank, table, pass_mark=mark, pool_occasions=True).people


def shares(verdict, kind, by_year, n, n_labs=1, **how):
    """The share with this verdict, alone and pooled. `by_year` is measured from the mark."""
    labs = _verdicts_of_labs(kind, tuple(by_year), n, n_labs, **how)
    return np.mean([[verdicts.share(people, verdict) for people in lab] for lab in labs], axis=0)


def undecided(kind, n, mark=MARK, **how):
    """The share undecided, alone and pooled, among people like the bank's."""
    lasting = np.random.default_rng(1).normal(0, bank_of(kind).ability_sd, n)
    both = alone_and_pooled(kind, [lasting] * 3, 2, mark, **how)
    return [verdicts.share(people, "undecided") for people in both]


def _top_quarter(n, sd, rng):
    """Those who did best on an earlier test, whose reliability is 0.8."""
    lasting = rng.normal(0, sd, 4 * n)
    return lasting[np.argsort(rng.normal(lasting, sd / 2))[-n:]]


#: Each kind of group: its lasting abilities, given its size and the bank's SD; and its mark.
GROUPS = {
    "Like the pilot": (lambda n, sd, rng: rng.normal(0, sd, n), MARK),
    "A long weak tail": (lambda n, sd, rng: sd * (1.5 - rng.gamma(2, 0.75, n)), MARK),
    "A long able tail": (lambda n, sd, rng: sd * (rng.gamma(2, 0.75, n) - 1.5), 0.5),
    "The top quarter on another test": (_top_quarter, 0.3),
    "Experts, and a fifth novices": (
        lambda n, sd, rng: rng.normal(np.where(rng.random(n) < 0.2, -0.6, 0.8), sd / 2),
        0.0,
    ),
}


def labs(kind, group, size, n_labs, n_sittings=1):
    """Everyone's `chance_above` and true side, and each rule's stated and true wrong verdicts."""
    (draw, mark), bank, people, costs = GROUPS[group], bank_of(kind), [], []
    for seed in range(n_labs):
        rng = np.random.default_rng([3, size, seed, list(GROUPS).index(group)])
        lasting = draw(size, bank.ability_sd, rng)
        table = yearly(kind, [lasting] * n_sittings, rng)
        result = fg.score(bank, table, pass_mark=mark, pool_occasions=n_sittings > 1)
        is_above, judged = lasting >= mark, result.analysis.verdicts
        true = pl.Series(is_above)
        people.append(result.people.select(stated="chance_above", true=true, lab=seed))
        for rule, _ in DECISION_RULES:
            verdict = judged.under(rule)[judged.rows]
            wrong = {
                "wrong_passes": ((verdict == "pass") & ~is_above).sum(),
                "wrong_fails": ((verdict == "fail") & is_above).sum(),
            }
            costs.append(cost_of(judged, rule) | wrong)
    totals = pl.DataFrame(costs).group_by("if_unclear", maintain_order=True).sum()
    return pl.concat(people).drop_nulls(), totals


def in_bands(people):
    return people.group_by(BAND).agg(pl.len(), pl.mean("stated", "true")).sort("band")


def real_thirds(name, n_splits):
    """Real people's items are dealt to three sittings.

    Gives the shares undecided, alone and pooled; then how many verdicts from the first two sittings
    the third reversed, and how many there were.
    """
    table, tally, n_reversed, n_verdicts = retests.read(name), [], 0, 0
    for in_pilot, bank, rng in islice(retests.pilots(table), n_splits):
        years = np.resize(YEARS, len(bank.items))
        year_of = dict(zip(rng.permutation(bank.items).tolist(), years.tolist(), strict=True))
        dealt = table.filter(~in_pilot, pl.col("item").is_in(bank.items))
        dealt = dealt.with_columns(occasion=pl.col("item").replace_strict(year_of))
        is_last = pl.col("occasion") == YEARS[-1]
        alone, pooled, earlier = (
            fg.score(bank, part, pass_percentile=25, pool_occasions=True).people
            for part in (dealt.filter(is_last), dealt, dealt.filter(~is_last))
        )
        tally.append([verdicts.share(people, "undecided") for people in (alone, pooled)])
        both = earlier.join(alone, "person").filter(pl.col("verdict") != "undecided")
        third = pl.col("verdict_right")
        n_reversed += both.filter(third != "undecided", third != pl.col("verdict")).height
        n_verdicts += both.height
    return *np.mean(tally, axis=0), n_reversed, n_verdicts


@cache
def _verdicts_of_labs(kind, by_year, n, n_labs, **how):
    """Passes and fails are counted in the same labs."""
    abilities = [np.full(n // n_labs, MARK + each) for each in by_year]
    labs = (alone_and_pooled(kind, abilities, seed, **how) for seed in range(n_labs))
    return [[people.select("verdict") for people in lab] for lab in labs]

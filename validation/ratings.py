"""Rating tests on one scale: known truth in simulation, and held-out items of real data."""

from collections import Counter

import numpy as np
import polars as pl

import facegauge as fg
from facegauge.core import Ratings
from facegauge.simulate.proficiency import MEAN, PairTest, examiners
from facegauge.stats.delong import Aucs
from validation.promises import (
    REAL_TUNED,
    SIMULATED,
    Section,
    at_least,
    promise,
    rate_at_least,
)
from validation.tables import REAL_DATA, listed, markdown_table, span

TRUTHS = {
    "The model, 5 points": {},
    "7 points": {"thresholds": (-1.8, -1.1, -0.35, 0.35, 1.1, 1.8)},
    "0 to 100": {"thresholds": tuple(np.linspace(-2.5, 2.5, 100))},
    "3 points": {"thresholds": (-0.5, 0.5)},
    "2 points": {"thresholds": (0.0,)},
    "Same pairs 1.3 times as noisy": {"sd_ratio": 1.3},
    "3% blunders": {"blunders": 0.03},
    "Skill counts unequally on pairs": {"slope_sd": 0.3},
}
SHIFTS = {
    "nothing": (0, 0, 0),
    "leaning": (0, 0.6, 0),
    "boldness": (0, 0, np.log(1.6)),
    "skill": (0.6, 0, 0),
}
#: What becomes of the ratings 1 to 5.
HABITS = {
    "Never the ends": [2, 2, 3, 4, 4],
    "Always the ends, or the middle": [1, 1, 3, 5, 5],
    "The middle unless sure": [1, 3, 3, 3, 5],
}
SKILLS = (0.5, 1.8, 3.0)
#: The real sets, and how many times each is halved.
REAL_SPLITS = {"fingerprint-examiners": 100, "true-false": 100, "fingerprint-black-box": 30}
PILOTS, PEOPLE, STUDIES = 20, 300, 200


def pilot(rng, n_people=200, n_items=80, **truth):
    """The test, its bank, and the d′ that the bank calls 0."""
    test, people = PairTest.drawn(n_items, rng, **truth), examiners(n_people, rng)
    table = test.table(people, rng).with_columns(scale_points=len(test.thresholds) + 1)
    return test, fg.calibrate(table).bank, people[:, 0].mean()


def recovery(truth, n_pilots=20, n_people=300, habit=(1, 2, 3, 4, 5)):
    """Bias and coverage on the whole bank of 80, for each level of skill."""
    rng, found = np.random.default_rng(1), []
    for _ in range(n_pilots):
        test, bank, origin = pilot(rng, **truth)
        for skill in SKILLS:
            table = test.table(examiners(n_people, rng, skill), rng)
            people = fg.score(
                bank, table.with_columns(pl.col("rating").replace([1, 2, 3, 4, 5], list(habit)))
            ).people
            ability, lower, upper = people["ability", "lower", "upper"].to_numpy().T - (
                skill - origin
            )
            found.append((ability.mean(), np.mean((lower < 0) & (upper > 0))))
    return np.reshape(found, (n_pilots, -1, 2)).mean(axis=0)


def change_rates(truth, n_studies=200, shifts=SHIFTS):
    """For each shift: the share of groups of 30 with a verdict, and of people."""
    rng, groups, people = np.random.default_rng(2), Counter(), Counter()
    ids, occasions = tuple(map(str, range(30))), ("before",) * 30 + ("after",) * 30
    for study in range(n_studies):
        if study % 10 == 0:
            test, bank, _ = pilot(rng, **truth)
            on_first = (fg.forms(bank, 2, 40).items["form"] == "F1").to_numpy()
        for name, shift in shifts.items():
            staff = examiners(30, rng)
            values = test.rate(np.vstack([staff, staff + shift]), rng)
            values = np.where(np.repeat([on_first, ~on_first], 30, axis=0), values, np.nan)
            ratings = Ratings(ids * 2, test.items, values, None, occasions=occasions)
            change = fg.change(bank, ratings).analysis
            groups[name] += change.main.verdict in ("improved", "declined")[: 1 + (name != "skill")]
            people[name] += (change.people["verdict"] != "undecided").mean()
    return {name: (groups[name] / n_studies, people[name] / n_studies) for name in shifts}


def verdict_rates(skill, n_pilots=20, n_people=300, answer=lambda table: table, **criteria):
    """Shares that pass and that fail a mark of d′ 1.3 on 40 pairs, with a day-to-day SD of 0.26.

    With two stages, the undecided rate 40 more.
    """
    rng, found = np.random.default_rng(3), Counter()
    for _ in range(n_pilots):
        test, bank, _ = pilot(rng)
        staff, sittings = examiners(n_people, rng, skill), []
        for stage in range(criteria.get("stages", 1)):
            day = staff + rng.normal(0, [0.26, 0, 0], staff.shape)
            sittings.append(
                answer(test.table(day, rng, test.items[40 * stage :][:40], occasion=str(stage)))
            )
        people = fg.score(bank, pl.concat(sittings), pass_mark=1.3 - MEAN, **criteria).people
        final = people.filter(pl.col("verdict") != "undecided").unique("person", keep="first")
        found.update(final["verdict"])
    return found["pass"] / (n_pilots * n_people), found["fail"] / (n_pilots * n_people)


def skipping(table):
    """Leaves out every rating that is not at an end of the scale."""
    is_sure = pl.col("rating").is_in([1, 5])
    return table.with_columns(rating=pl.when(is_sure).then("rating"), skipped=(~is_sure).cast(int))


def only_the_ends(table):
    return table.with_columns(pl.col("rating").replace({2: 1, 4: 5}))


def rate_coverage(n_people=1000):
    """How often each interval from a hard form of 40 holds the person's rate on the whole bank."""
    rng = np.random.default_rng(4)
    test, bank, _ = pilot(rng)
    staff, hard = (
        examiners(n_people, rng),
        np.array(test.items)[test.difficulty > np.median(test.difficulty)],
    )
    people = fg.score(bank, test.table(staff, rng, hard)).people
    long_run = np.concatenate([test.rate(staff, rng) for _ in range(100)], axis=1)
    same, different = long_run[:, ::2], long_run[:, 1::2]
    truths = {
        "auc": Aucs(long_run * 1.0, np.arange(long_run.shape[1]) % 2 == 0).auc,
        "false_match_rate": (different > 3).mean(axis=1),
        "miss_rate": (same < 3).mean(axis=1),
        "inconclusive_rate": (long_run == 3).mean(axis=1),
    }
    return {
        name: np.mean(
            (people[f"{name}_lower"].to_numpy() <= truth)
            & (truth <= people[f"{name}_upper"].to_numpy())
        )
        for name, truth in truths.items()
    }


def _aucs(table):
    rank, same = pl.col("rating").rank(), pl.col("same") == 1
    area = (rank.filter(same).mean() - rank.filter(~same).mean()) / pl.len() + 0.5
    return table.drop_nulls("rating").group_by("person").agg(raw=area)


def foretelling(name, n_splits=100):
    """Mean correlations with AUC on the other half of the items, of raw AUC, ability and the
    expected AUC: on the same items for all, and then on an easy or a hard half of those."""
    table = pl.read_csv(
        REAL_DATA / "ratings" / f"{name}.csv", schema_overrides={"person": str, "item": str}
    )
    table, rng, found = (
        table.drop("group", strict=False).drop_nulls("rating"),
        np.random.default_rng(5),
        [],
    )
    ease = (pl.col("rating") * (2 * pl.col("same") - 1)).mean()
    items = table.group_by("item", "same").agg(ease=ease).sort("item")
    everyone = table["person"].unique().sort()
    for _ in range(n_splits):
        half = items.with_columns(lot=rng.random(items.height)).filter(
            pl.col("lot").rank().over("same") % 2 == 0
        )
        half = half.select(
            "item", easy=pl.col("ease").rank("ordinal").over("same") > pl.len().over("same") / 2
        )
        target = _aucs(table.join(half, on="item", how="anti")).rename({"raw": "target"})
        seen = table.join(half, on="item")
        lucky = everyone.gather(rng.permutation(len(everyone))[: len(everyone) // 2])
        unlike = seen.filter(pl.col("easy") == pl.col("person").is_in(lucky.implode())).drop("easy")
        fit = fg.calibrate(seen := seen.drop("easy"))
        cases = (seen, fit), (unlike, fg.score(fit, unlike)), (unlike, fg.calibrate(unlike))
        for ratings, result in cases:
            both = (
                result.people.join(_aucs(ratings), on="person")
                .join(target, on="person")
                .drop_nulls(["raw", "target"])
            )
            found.append(
                [both.select(pl.corr(each, "target")).item() for each in ("raw", "ability", "auc")]
            )
    return np.reshape(found, (n_splits, 3, 3)).mean(axis=0)


def _real_data():
    designs = (
        "The same for all",
        "Easy or hard; bank from a full pilot",
        "Easy or hard; no pair in common",
    )
    rows, gains = [], []
    for name, n_splits in REAL_SPLITS.items():
        found = foretelling(name, n_splits)
        for design, figures in zip(designs, found, strict=True):
            rows.append((name, n_splits, design, *(f"{r:.2f}" for r in figures)))
        gains.extend(ability - raw for raw, ability, _ in found[1:])
    text = f"""
A good score foretells how someone will do on other items. Each set's items are halved at random,
and people are scored on one half. Each figure is the correlation of a score with people's AUC on
the other half, averaged over the splits. The scores are the raw AUC, and the `ability` and `auc`
that facegauge gives. With "easy or hard", half of the people have only the easier pairs, and the
rest have only the harder ones.

{markdown_table(["Data", "Splits", "Items", "Raw AUC", "`ability`", "`auc`"], rows)}"""
    row = promise(
        "When people get easy or hard pairs, `ability` foretells AUC better than raw AUC does.",
        f"Its correlation is higher by {span(gains, '.2f')}, on {len(REAL_SPLITS)} sets.",
        [at_least(gain, 0) for gain in gains],
    )
    return Section("Rating tests of real people", REAL_TUNED, text, [row])


def _recovery():
    figures = {name: recovery(truth, PILOTS, PEOPLE) for name, truth in TRUTHS.items()}
    figures |= {name: recovery({}, PILOTS, PEOPLE, habit) for name, habit in HABITS.items()}
    rows = [
        (name, *(f"{bias:+z.2f}, {covered:.1%}" for bias, covered in own))
        for name, own in figures.items()
    ]
    rates = listed(f"{share:.1%} for `{name}`" for name, share in rate_coverage().items())
    text = f"""
Simulated people have a skill (d′) with a mean of {MEAN} and an SD of 0.6. They also differ in how
far they lean to "same" and in how boldly they use the scale. Each bank comes from a pilot of 200
people on 80 pairs. `tests/stats/irt/test_against_clmm.py` checks the plain model against R's
`ordinal::clmm`.

Each cell has the bias of the score and the coverage of its 95% interval, for {PILOTS * PEOPLE:,}
people. Blunders count against a person, so they lower the score below the d′ of that person's other
ratings. In the last three rows, people use the scale unlike those in the pilot.

{markdown_table(["Truth", *(f"d′ {skill}" for skill in SKILLS)], rows)}
`score` also gives the rates that a person would have on the whole bank. When people take only its
harder half, the coverage of the 95% intervals is {rates}."""
    covered = np.array(list(figures.values()))[..., 1].ravel()
    row = promise(
        "A person's 95% interval on a rating test covers the truth, even if the model is wrong.",
        f"It covers {span(covered)} in {len(covered)} designs, with a median of "
        f"{np.median(covered):.1%}.",
        [rate_at_least(share, 0.95, PILOTS * PEOPLE) for share in covered],
    )
    return Section("Rating tests", SIMULATED, text, [row])


def _change():
    rows = []
    for name, truth in TRUTHS.items():
        rates = change_rates(truth, STUDIES).values()
        rows.append((name, *(f"{group:.1%} ({person:.1%})" for group, person in rates)))
    text = f"""
Groups of 30 simulated people take two forms of 40 pairs. Each cell has the share of {STUDIES}
groups to which `change` gives a verdict, and in brackets the share of people. Skill changes only in
the last column, so a verdict in any other is false.

{markdown_table(["Truth", "No change", "Leaning +0.6", "1.6 times as bold", "d′ +0.6"], rows)}"""
    return Section("Change on a rating test", SIMULATED, text)


def _verdicts():
    cases = {
        "At the mark": (1.3, {}),
        "At the mark, in two stages": (1.3, {"stages": 2}),
        "At the mark, skipping all but sure ratings": (1.3, {"answer": skipping}),
        "At the mark, using only the scale's ends": (1.3, {"answer": only_the_ends}),
        "1 above it": (2.3, {}),
        "1 above it, in two stages": (2.3, {"stages": 2}),
    }
    rows = [
        (name, *(f"{share:.1%}" for share in verdict_rates(skill, PILOTS, PEOPLE, **how)))
        for name, (skill, how) in cases.items()
    ]
    text = f"""
In each row, {PILOTS * PEOPLE:,} simulated people, who have good and bad days, rate 40 pairs. In a
second stage, those who are undecided rate 40 more.

{markdown_table(["Lasting ability", "Pass", "Fail"], rows)}"""
    return Section("Verdicts on a rating test", SIMULATED, text)


def sections():
    real = [_real_data()] if REAL_DATA.is_dir() else []
    return [*real, _recovery(), _change(), _verdicts()]

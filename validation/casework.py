"""Routing and its promises, on new items. Cases go round by round through `decide`."""

from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl

import facegauge as fg
from facegauge.casework.ratios import draw_raters
from facegauge.simulate.ratings import FIVE_POINT, SEVEN_POINT, rating_test
from facegauge.stats.dyads import dyad_auc
from facegauge.stats.fusion.ratios import LN_10
from facegauge.stats.matching import best_pairs
from validation.promises import (
    REAL_TUNED,
    SIMULATED,
    Cut,
    Section,
    promise,
    rate_at_least,
)
from validation.real_sets import (
    RATINGS,
    data_of,
    halves,
    machines_of,
    marked,
    real,
    scores_on,
)
from validation.tables import by_set, listed, markdown_table, span

SPLITS, CASES = 50, 2000
#: Looks, and the greatest load.
BUDGETS = ((1.5, 1), (1.75, 1), (2, 1), (1, 2), (1.25, 2), (2, 2), (2, 4))
#: In these real sets everyone rated every item, so anyone can be asked about any case.
COMPLETE_SETS = ("fingerprint-examiners", "true-false", "radiologists")
DESIGNS = {"84 items, 5 points": (FIVE_POINT, 84), "20 items, 7 points": (SEVEN_POINT, 20)}
RUNS, RATE = 100, 0.1


def work_through(policy, fresh, n_cases, machine=None, **options):
    """Each of the fresh items, several times over, from no rating to a call.

    Gives the last result, the ratings and each case's truth.
    """
    item = np.resize(
        np.arange(len(fresh.items)), max(n_cases // len(fresh.items), 1) * len(fresh.items)
    )
    names = pl.Series("item", [f"case {at}" for at in range(len(item))])
    scores = None if machine is None else pl.DataFrame({"item": names, "score": machine[item]})
    ratings = pl.DataFrame(schema={"person": pl.String, "item": pl.String, "rating": pl.Float64})
    while True:
        result = fg.decide(policy, ratings, scores, cases=names.to_frame(), **options)
        if (asked := result.next).is_empty():
            return result, ratings, fresh.same[item]
        person = asked["person"].replace_strict(fresh.people, range(len(fresh.people)))
        case = asked["item"].str.strip_prefix("case ").cast(int)
        ratings = pl.concat([ratings, asked.with_columns(rating=fresh.values[person, item[case]])])


def wrong_calls(sides, same):
    """Both kinds count equally, and a referral as half."""
    wrong = (1 - np.sign(sides) * np.where(same, 1, -1)) / 2
    return (np.nanmean(wrong[..., same]) + np.nanmean(wrong[..., ~same])) / 2


def sides_of(result):
    return (
        result.decisions["call"].replace_strict({"same": 1, "different": -1, "refer": 0}).to_numpy()
    )


def papers_pairs(test, fresh):
    """The optimal pairs of the test, with the cut-off that was best there."""
    pairs = np.array(best_pairs(dyad_auc(test.values, test.same)))
    seen, unseen = (each.values[pairs].sum(axis=1).round(9) for each in (test, fresh))
    levels = np.unique(seen[~np.isnan(seen)])
    cuts = (levels[1:] + levels[:-1]) / 2
    best = cuts[np.argmin([wrong_calls(seen - cut, test.same) for cut in cuts])]
    return wrong_calls(unseen - best, fresh.same)


def routed(name, looks, max_load, splits=SPLITS, n_cases=CASES):
    """By split: the paper's wrong calls, and routing's, with the other columns of its table."""
    found = []
    for seed in range(splits):
        test, fresh = halves(real(name), seed)
        policy = fg.route(test, looks=looks, max_load=max_load, seed=seed).policy
        result, ratings, same = work_through(policy, fresh, n_cases)
        load = ratings["person"].unique_counts().max() * len(test.people) / ratings.height
        sides = sides_of(result)
        rates = wrong_calls(sides, same), np.mean(sides[~same] > 0), np.mean(sides == 0)
        found.append([papers_wrong_calls(name, seed), *rates, ratings.height / len(same), load])
    return np.transpose(found)


def _routing():
    rows, cuts = [], {}
    for name in COMPLETE_SETS:
        for looks, max_load in BUDGETS if name != "radiologists" else ((2, 1), (2, 2)):
            paper, ours, false_matches, referred, used, load = routed(name, looks, max_load, SPLITS)
            cut = Cut.of(paper, ours)
            if (looks, max_load) == (2, 1):
                cuts[name] = cut
            calls = f"{paper.mean():.1%}", f"{ours.mean():.1%}", cut
            rates = f"{false_matches.mean():.1%}", f"{referred.mean():.1%}"
            work = span(used, ".2f"), f"{load.max():.2f}"
            rows.append([marked(name), looks, max_load, *calls, *rates, *work])
    headers = ["Data", "`--looks`", "`--max-load`", "Paper's pairs", "Routing", "Fewer"]
    text = f"""
In these sets everyone rated every item, so anyone can be asked about any case. `route` sees half of
the items. The other half are repeated to make about {CASES:,} cases, which go through
`decide --cases` until nobody is asked for another look.

The rival is the partnership paper's optimal pairs, who take two looks and use the cut-off that was
best on the first half. They call every case, while routing refers a case on which nobody reached a
conclusion. Throughout this page, a referral counts as half a wrong call.

The ± is the standard error over {SPLITS} splits. The last four columns describe routing. "Looks" is
the range of looks a case over the splits, and "Load" is the most that anyone did, as a multiple of
an even share.

{markdown_table([*headers, "False matches", "Referred", "Looks", "Load"], rows)}"""
    row = promise(
        "Routing in batches makes fewer wrong calls than the paper's pairs, at two looks a case.",
        f"With even loads, it makes fewer by {by_set({k: cut.value for k, cut in cuts.items()})}.",
        [cut.check() for cut in cuts.values()],
    )
    return Section("Routing on complete real data", REAL_TUNED, text, [row])


def _with_a_machine():
    name, rows, cuts = "radiologists", [], {}
    (machine,) = machines_of(name)
    paper = [papers_wrong_calls(name, seed) for seed in range(SPLITS)]
    for looks in (0.5, 1, 2):
        found = []
        for seed in range(SPLITS):
            test, fresh = halves(real(name), seed)
            policy = fg.route(test, looks=looks, machine=machine, seed=seed).policy
            result, _, same = work_through(policy, fresh, CASES, scores_on(machine, fresh))
            found.append([wrong_calls(sides_of(result), same), result.summary["looks"]])
        ours, used = np.transpose(found)
        cuts[looks] = Cut.of(paper, ours)
        rows.append([looks, f"{ours.mean():.1%}", cuts[looks], span(used, ".2f")])
    text = f"""
This is the same study on {marked(name)}, with its machine looking first. The paper's pairs still
take two looks, and have no machine.

{markdown_table(["`--looks`", "Routing", "Fewer than the paper's pairs", "Looks"], rows)}"""
    changes = listed(f"{-cut.value:+.1%} at `--looks {looks}`" for looks, cut in cuts.items())
    row = promise(
        "With a machine looking first, routing needs fewer looks to do as well as the pairs.",
        f"On {name}, wrong calls change by {changes}.",
        [cut.check() for cut in cuts.values()],
    )
    return Section("Routing with a real machine", REAL_TUNED, text, [row])


def _routing_with_gaps(n_seeds=5):
    rivals = ("the machine alone", "one person", "random pairs", "the paper's pairs")
    settings = (
        ("face-memory-confidence", None, 2, 1),
        ("face-memory-confidence", None, 2, 2),
        ("demogpairs", None, 2, 1),
        ("demogpairs", machines_of("demogpairs"), 1, 1),
        ("mammograms", machines_of("mammograms"), 0.5, 1),
        ("fingerprint-black-box", None, 2, 1),
        ("fingerprint-black-box", None, 2, 2),
    )
    rows = []
    for name, machines, looks, max_load in settings:
        studies = [
            fg.route(real(name), machine=machines, looks=looks, max_load=max_load, seed=seed)
            for seed in range(n_seeds)
        ]
        outcomes = [outcome for study in studies for outcome in study.analysis.outcomes]
        wrong = [[each.wrong_calls.value for each in outcomes if each.name == r] for r in rivals]
        wrong.append([study.summary["wrong_calls"] for study in studies])
        used = np.mean([study.summary["looks"] for study in studies])
        rates = (f"{np.mean(each):.1%}" if each else "" for each in wrong)
        # The least share of the items on which a rival is tried was set on demogpairs.
        label = f"{name} (tuned on)" if name == "demogpairs" else marked(name)
        rows.append([label, looks, max_load, *rates, f"{used:.2f}"])
    headers = ["Data", "`--looks`", "`--max-load`", *map(str.capitalize, rivals), "Routing"]
    text = f"""
In these sets most people never rated a given item, but `decide` may ask anyone. So the figures are
the wrong calls in `route`'s own held-out trials, which ask only the people who did rate it. They
are means over {n_seeds} seeds. No way of working makes a call that nobody concluded, and in a row
with a machine every way has it. A cell is blank if too few items allow that way.

Routing has little choice of people in demogpairs, which has 3 to 6 raters an item, and none in
mammograms, where most items have one. The least share of the items on which a rival is tried was
set on demogpairs.

{markdown_table([*headers, "Looks"], rows)}"""
    data = data_of(name for name, *_ in settings if name != "demogpairs")
    return Section("Routing on real data with gaps", data, text)


def random_teams(ratings, size, rng, n_cases=3000):
    """A table of cases, each rated by people drawn at random; their ratings; and their truth."""
    item = np.resize(np.arange(len(ratings.items)), n_cases)
    people = draw_raters(~np.isnan(ratings.values), item, size, rng)
    item, people = (each[(people >= 0).all(axis=1)] for each in (item, people))
    values = ratings.values[people, item[:, None]]
    names = pl.Series(ratings.people).gather(people.ravel())
    table = pl.DataFrame(
        {"person": names, "item": np.arange(len(item)).repeat(size), "rating": values.ravel()}
    )
    return table, values, ratings.same[item]


def ratios_of(policy, table):
    found = fg.decide(policy, table).decisions
    column = "case_log10_lr" if "case_log10_lr" in found.columns else "log10_lr"
    by_case = found.unique("item").sort(pl.col("item").cast(int))
    return by_case[column].to_numpy() * LN_10


def promises(design, n_items, runs, n_people=30):
    """What `route` and `decide` stated, beside what the same people then delivered."""
    found = []
    for seed in range(runs):
        test = rating_test(n_people, n_items, seed, design=replace(design, share_same=0.5))
        made, fresh = fg.route(test.ratings, seed=seed), test.fresh(2000, seed).ratings
        result, ratings, same = work_through(made, fresh, 0)
        wrong, stated = (
            wrong_calls(sides_of(result), same),
            made.analysis.interval(made.analysis.chosen),
        )
        gain, true_gain = (
            made.analysis.gain(made.analysis.chosen),
            papers_pairs(test.ratings, fresh) - wrong,
        )
        rated = fg.decide(
            made, ratings, cases=result.decisions["item"].to_list(), false_match_rate=RATE
        )
        called = sides_of(rated) > 0
        found.append(
            {
                "Stated wrong calls": stated.value,
                "Delivered": wrong,
                "Covered": stated.lower <= wrong <= stated.upper,
                "Gain covered": gain.lower <= true_gain <= gain.upper,
                f"False matches, asked to keep to {RATE:.0%}": called[~same].mean(),
            }
        )
    return pl.DataFrame(found).mean().row(0, named=True)


def _promises():
    found = {name: promises(*design, RUNS) for name, design in DESIGNS.items()}
    rows = [[name, *(f"{value:.1%}" for value in own.values())] for name, own in found.items()]
    text = f"""
In each of {RUNS} simulated tests, `route` states the wrong calls that 30 people will make. They
then work through 2,000 new cases. "Covered" is how often the 95% interval held what they delivered,
and "Gain covered" is the same for the gain over the paper's pairs.

{markdown_table(["Simulated test", *next(iter(found.values()))], rows)}"""
    covered = [own[key] for own in found.values() for key in ("Covered", "Gain covered")]
    row = promise(
        "The 95% intervals of `route` cover the wrong calls, and the gain, on new cases.",
        f"They cover {span(covered, '.0%')}.",
        [rate_at_least(share, 0.95, RUNS) for share in covered],
    )
    return Section("What `route` states, against the truth", SIMULATED, text, [row])


@cache
def papers_wrong_calls(name, seed):
    """Every budget is set against the same pairs, on one split of a real set."""
    return papers_pairs(*halves(real(name), seed))


def sections():
    real_data = [_routing(), _with_a_machine(), _routing_with_gaps()] if RATINGS.is_dir() else []
    return [*real_data, _promises()]

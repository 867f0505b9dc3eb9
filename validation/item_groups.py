"""Groups of items: whether gaps are found, and whether rates and ratios hold within each group."""

from dataclasses import replace

import numpy as np
import polars as pl

import facegauge as fg
from facegauge.casework.item_groups.gaps import ItemGroups
from facegauge.casework.panel import aligned_scores
from facegauge.casework.ratios import draw_raters
from facegauge.core import Ratings
from facegauge.simulate.ratings import FIVE_POINT, ItemGroup, rating_test
from facegauge.stats.delong import Aucs
from facegauge.stats.fusion.ratios import LN_10, cllr
from validation.promises import (
    REAL_FRESH,
    SIMULATED,
    SIMULATED_TUNED,
    Section,
    mean_at_most,
    promise,
)
from validation.real_sets import (
    ALL_SETS,
    RATINGS,
    halves,
    machines_of,
    real,
    scores_on,
)
from validation.tables import markdown_table, span

PEOPLE, NEW_ITEMS, RUNS, SPLITS = 20, 3000, 30, 10
#: A ratio of at least this is strong.
STRONG = 10
#: Half of the shortest real set has too few items to support a rate of 5%.
REAL_RATE = 0.1
_HEADERS = (
    "B's false matches",
    "B's ratios that are strong",
    "Of those, misleading (stated)",
    "Right calls, in all",
)


def design(share=0.25, n_others=1, **effects):
    """Group B has this share of the items, and these effects. The others are equal in size."""
    others = (ItemGroup(f"A{at or ''}", (1 - share) / n_others) for at in range(n_others))
    return replace(FIVE_POINT, item_groups=(ItemGroup("B", share, **effects), *others))


#: The command, the design, the test's items, and the promised rate.
CONDITIONS = {
    "People have 40% of their skill": (fg.pair, design(skill=0.4), 1000, 0.01),
    "The same, on a shorter test": (fg.pair, design(skill=0.4), 400, 0.01),
    "The same, on a short test": (fg.pair, design(skill=0.4), 84, 0.05),
    "The same, in 3% of the items": (fg.pair, design(0.03, skill=0.4), 1000, 0.01),
    "People have 85% of their skill": (fg.pair, design(skill=0.85), 400, 0.01),
    "All pairs look more alike to people": (fg.pair, design(shift=0.6), 1000, 0.01),
    "The machine has half of its skill": (fg.fuse, design(machine_skill=0.5), 1000, 0.01),
    "All pairs look more alike to the machine": (fg.fuse, design(machine_shift=1), 1000, 0.01),
    "The machine's errors are 1.4 times as large": (fg.fuse, design(machine_spread=1.4), 400, 0.01),
    "The machine's shift is slight": (fg.fuse, design(machine_shift=0.4), 400, 0.01),
    "No gap": (fg.pair, design(), 1000, 0.01),
    "No gap, 4 groups": (fg.pair, design(n_others=3), 84, 0.05),
    "No gap, 4 groups, with a machine": (fg.fuse, design(n_others=3), 400, 0.01),
    "No gap, 10 groups": (fg.pair, design(0.1, n_others=9), 400, 0.01),
}


def outcome(decided, new):
    """What became of new cases, as a dict of sums and shares. The first five are of group B."""
    rows = decided.decisions.filter(pl.col("log10_lr").is_not_null())
    at = {item: place for place, item in enumerate(new.items)}
    item = np.array([at[name] for name in rows["item"]])
    same, in_b = new.same[item], np.array(new.item_groups)[item] == "B"
    call, log_ratio = rows["call"].to_numpy(), rows["log10_lr"].to_numpy() * LN_10
    is_strong = in_b & (np.abs(log_ratio) >= np.log(STRONG))
    return {
        "false_matches": (call == "same")[in_b & ~same].mean(),
        "share_strong": is_strong[in_b].mean(),
        "strong": is_strong.sum(),
        "misled": ((log_ratio > 0) != same)[is_strong].sum(),
        "stated": (1 / (1 + np.exp(np.abs(log_ratio[is_strong])))).sum(),
        "right": (call == np.where(same, "same", "different")).mean(),
        "cllr": cllr(log_ratio, same),
    }


def both_ways(command, design, n_items, rate, seed, n_new=NEW_ITEMS):
    """The outcome with groups ignored, that with groups, and whether a gap was reported."""
    test = rating_test(PEOPLE, n_items, seed, design=design)
    new = test.fresh(n_new, seed)
    outcomes = []
    for ratings in (test.ratings.changed(item_groups=None), test.ratings):
        machines = ([test.machine], [new.machine]) if command is fg.fuse else ([], [])
        made = command(ratings, *machines[0], repeats=1)
        decided = fg.decide(made, new.ratings, machines[1], false_match_rate=rate)
        outcomes.append(outcome(decided, new.ratings))
    return *outcomes, made.policy.item_groups.has_gap


def _misled(outcomes):
    if not (n_strong := outcomes["strong"].sum()):
        return "none"
    return f"{outcomes['misled'].sum() / n_strong:.1%} ({outcomes['stated'].sum() / n_strong:.1%})"


def _arrow(ways, name):
    return " → ".join(f"{way[name].mean():.1%}" for way in ways)


def _figures(ways):
    """The cells under `_HEADERS`."""
    misled = " → ".join(map(_misled, ways))
    return (
        _arrow(ways, "false_matches"),
        _arrow(ways, "share_strong"),
        misled,
        _arrow(ways, "right"),
    )


def _simulated(runs=RUNS):
    rows, found = [], {}
    for name, (command, each, n_items, rate) in CONDITIONS.items():
        *ways, has_gap = zip(
            *(both_ways(command, each, n_items, rate, seed) for seed in range(100, 100 + runs)),
            strict=True,
        )
        found[name] = [pl.DataFrame(way) for way in ways]
        reported = f"{np.mean(has_gap):.0%}"
        rows.append([name, n_items, f"{rate:.0%}", reported, *_figures(found[name])])
    text = f"""
People or a machine may be worse on one group of faces, which is called B here. It has a quarter of
the items, unless the row says otherwise. Each row is {runs} simulated tests of {PEOPLE} people,
given to `pair`, or to `fuse` where a machine is named. `decide` then calls {NEW_ITEMS:,} new items,
and is asked to keep false matches to the promised rate. Each arrow leads from the same test without
its `item_group` column to the test with it.

{markdown_table(["On group B", "Items", "Promised", "Gap reported", *_HEADERS], rows)}
A group's own calibration is drawn towards that of the whole test, by an amount that was tuned on
other seeds of these conditions. So a gap is only partly allowed for if the group has few items, or
if the gap is too slight to be reported."""
    return Section("Groups of items", SIMULATED_TUNED, text, _promises(found))


def coverage(n_items, runs):
    """How often group B's intervals hold its AUC and false-match rate, over people and items."""
    each = design(skill=0.4)
    truths = []
    for seed in range(1000, 1040):
        ratings = rating_test(200, 2000, seed, design=each).ratings
        in_b = ratings.take_items(np.arange(500))
        area = Aucs(in_b.values, in_b.same).auc.mean()
        truths.append((area, (in_b.values[:, ~in_b.same] > 3).mean()))
    truth = dict(zip(("auc", "false_match_rate"), np.mean(truths, axis=0), strict=True))
    held = []
    for seed in range(runs):
        table = fg.accuracy(rating_test(PEOPLE, n_items, seed, design=each).ratings).item_groups
        row = table.filter(item_group="B").row(0, named=True)
        held.append([row[f"{k}_lower"] <= value <= row[f"{k}_upper"] for k, value in truth.items()])
    return np.mean(held, axis=0)


def _coverage(runs=400):
    rows = [[n // 4, *(f"{share:.1%}" for share in coverage(n, runs))] for n in (48, 160, 800)]
    text = f"""
`accuracy` gives 95% intervals for each group of items. The table has their coverage for group B, in
{runs} simulated tests with new people and new items.

{markdown_table(["Items in the group", "AUC", "False-match rate"], rows)}"""
    return Section("Coverage within a group of items", SIMULATED, text)


def at_random(ratings, n_groups, seed):
    """The same ratings, with each item in a random group. The first group is B."""
    labels = np.random.default_rng([seed, 1]).choice([*"BACD"][:n_groups], len(ratings.items))
    return ratings.changed(item_groups=tuple(labels.tolist()))


def random_pairs(ratings, rng, n_cases=3000):
    """New cases, each of which is one of the items as up to two of its raters judged it."""
    item = rng.integers(len(ratings.items), size=n_cases)
    people = draw_raters(~np.isnan(ratings.values), item, 2, rng)
    case, place = np.nonzero(people >= 0)
    values = np.full((len(ratings.people), n_cases), np.nan)
    values[people[case, place], case] = ratings.values[people[case, place], item[case]]
    names = tuple(f"case {at}" for at in range(n_cases))
    labels = tuple(ratings.item_groups[at] for at in item)
    cases = Ratings(ratings.people, names, values, ratings.same[item], item_groups=labels)
    return cases.changed(scale=ratings.scale), item


def real_both_ways(ratings, machines, rate, seed):
    """As `both_ways`, for a policy from `route` on half of a real set, and the other half."""
    test, rest = halves(ratings, seed)
    new, item = random_pairs(rest, np.random.default_rng(seed))
    scores = [replace(m, items=new.items, scores=scores_on(m, rest)[item]) for m in machines]
    outcomes = []
    for given in (test.changed(item_groups=None), test):
        policy = fg.route(given, machine=machines, seed=seed).policy
        decided = fg.decide(policy, new, scores, false_match_rate=rate, same_scale=True)
        outcomes.append(outcome(decided, new))
    return outcomes


def _over_splits(labelled, machines, rate, splits=SPLITS):
    """The outcomes of each way. `labelled` gives a split's ratings from its seed."""
    runs = (real_both_ways(labelled(seed), machines, rate, seed) for seed in range(splits))
    return [pl.DataFrame(way) for way in zip(*runs, strict=True)]


def _random_labels(name, rate=REAL_RATE, n_tests=200):
    ratings, machines = real(name), machines_of(name) or []
    scores = aligned_scores(machines, ratings.items)
    alarms = [
        bool(ItemGroups.of(at_random(ratings, 4, seed), scores).gaps) for seed in range(n_tests)
    ]
    ways = _over_splits(lambda seed: at_random(ratings, 3, seed), machines, rate)
    costs = " → ".join(f"{way['cllr'].mean():.3f}" for way in ways)
    return [name, f"{np.mean(alarms):.1%}", _arrow(ways, "right"), costs]


def _demogpairs(rate=REAL_RATE):
    ratings = real("demogpairs")
    table = pl.read_csv(RATINGS / "demogpairs.csv", infer_schema=False)
    picked = dict(table["item", "machine_set"].iter_rows())
    labels = tuple("B" if picked[item] == "errors" else "A" for item in ratings.items)
    rows, ours = [], []
    for name, machines in (("People", []), ("People and both networks", machines_of("demogpairs"))):
        ways = _over_splits(lambda _: ratings.changed(item_groups=labels), machines, rate)
        rows.append([name, *_figures(ways)])
        ours.append(ways[1])
    text = f"""
No real set here names the demographic groups of its faces. But two thirds of the items in
demogpairs were picked because a network got them wrong, and those serve as a harder group, B.

`route` sees half of the items, and `decide --false-match-rate {rate}` calls random pairs of raters
on the other half, over {SPLITS} splits. Each arrow leads from the result without the groups to the
result with them. A ratio is strong if it is {STRONG} or more either way.

{markdown_table(["Judges", *_HEADERS], rows)}"""
    promises = [
        promise(
            f"A promised false-match rate of {rate:.0%} holds within a harder group of faces.",
            f"On demogpairs it is {span([each['false_matches'].mean() for each in ours])}.",
            [_rate_check(each, rate) for each in ours],
        ),
        promise(
            "Within a harder group of faces, strong ratios mislead no more often than they state.",
            f"On demogpairs, for people alone, they {_misleading_in_words(ours[0])}.",
            [_misled_check(each) for each in ours],
        ),
    ]
    return Section("A harder group of real faces", REAL_FRESH, text, promises)


def _real():
    headers = ["Data", "Gap reported, 4 groups", "Right calls, 3 groups", "Cllr, 3 groups"]
    text = f"""
The same study is run on every set, with any machines, and with the items put into groups at random.
Any gap that is reported is then a false alarm, and the arrows show what naming groups costs when
they do not differ. A small set loses most, because cases are referred if the test had under 5 items
of a kind in their group. Nothing about groups was tuned on these sets.

{markdown_table(headers, [_random_labels(name) for name in ALL_SETS])}"""
    return Section("Random groups in real data", REAL_FRESH, text)


def _misled_check(outcomes):
    return mean_at_most((outcomes["misled"] - outcomes["stated"]).to_numpy(), 0)


def _rate_check(outcomes, rate):
    return mean_at_most(outcomes["false_matches"].to_numpy(), rate)


def _promises(found):
    """`found` has each condition's outcomes without groups and with them."""
    first = next(iter(found))
    rates = {name: CONDITIONS[name][3] for name in found}
    ours = {name: ways[1] for name, ways in found.items()}
    worst = max(ours, key=lambda name: ours[name]["false_matches"].mean() / rates[name])
    strong = [each for each in ours.values() if each["strong"].sum()]
    most = max(strong, key=lambda each: each["misled"].sum() / each["stated"].sum())
    without, within = (way["false_matches"].mean() for way in found[first])
    return [
        promise(
            "A promised false-match rate holds within a group of faces that is harder.",
            f"Naming the group takes it from {without:.1%} to {within:.1%}, with "
            f"{rates[first]:.0%} promised. The worst of {len(found)} designs has "
            f"{ours[worst]['false_matches'].mean():.1%}, with {rates[worst]:.0%} promised.",
            [_rate_check(ours[name], rates[name]) for name in found],
        ),
        promise(
            "Within a harder group of faces, strong ratios mislead no more often than they state.",
            f"In the worst design, they {_misleading_in_words(most)}.",
            [_misled_check(each) for each in strong],
        ),
    ]


def _misleading_in_words(outcomes):
    misled, stated = (
        outcomes[key].sum() / outcomes["strong"].sum() for key in ("misled", "stated")
    )
    return f"mislead {misled:.1%} of the time and state {stated:.1%}"


def sections():
    real_data = [_demogpairs(), _real()] if RATINGS.is_dir() else []
    return [*real_data, _simulated(), _coverage()]

"""A new policy from a test and planted cases, against the truth."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy.special import expit

import facegauge as fg
from facegauge.casework.decide.cases import Cases, Looks
from facegauge.casework.policy.cut_offs import cut_offs
from facegauge.casework.ratios import draw_raters, listed_looks
from facegauge.core.ids import IN_MEMORY
from facegauge.simulate.ratings import ItemGroup, rating_test
from facegauge.stats.fusion import NOBODY, rounds
from facegauge.stats.fusion.ratios import cllr
from validation.casework import wrong_calls
from validation.promises import (
    REAL_TUNED,
    SIMULATED_TUNED,
    Section,
    mean_at_most,
    promise,
)
from validation.real_sets import RATINGS, machines_of, marked, real, scores_on
from validation.replay import Arrivals, InMemory, work
from validation.tables import markdown_table, span

RUNS, SPLITS, PEOPLE, NEW_CASES, DAY, RATE = 20, 20, 30, 10_000, 100, 0.05


@dataclass(frozen=True)
class Unit:
    n_items: int = 40
    n_known: int = 1000
    #: The share of the planted cases that are matches, and how often each pair is planted.
    share_same: float = 0.5
    repeats: int = 1
    are_pairs_named: bool = True
    base_rate: float | None = None
    has_machine: bool = False
    #: In casework alone: what all skill is multiplied by, and the share of pairs that look to
    #: everyone like the other kind.
    clarity: float = 1.0
    misleading: float = 0.0


UNITS = {
    "100 cases": Unit(n_known=100),
    "1,000 cases": Unit(),
    "4,000 cases": Unit(n_known=4000),
    "With a machine": Unit(has_machine=True),
    "With a machine, 4,000 cases": Unit(n_known=4000, has_machine=True),
    "Base rate 0.998": Unit(base_rate=0.998),
    "Base rate 0.998, 4,000 cases": Unit(n_known=4000, base_rate=0.998),
    "Nine in ten are matches": Unit(share_same=0.9),
    "Each pair comes 10 times": Unit(repeats=10),
    "The same, with no pair named": Unit(repeats=10, are_pairs_named=False),
    "Harder than the test": Unit(clarity=0.7),
    "3% mislead everyone, with a machine": Unit(has_machine=True, misleading=0.03),
}
#: Complete real sets, with how often each pair is planted and whether the machine looks first.
REAL = (
    ("fingerprint-examiners", 10, False),
    ("true-false", 15, False),
    ("radiologists", 2, False),
    ("radiologists", 3, True),
)


def planted_log(policy, fresh, scores, repeats=1, date="2027-01-04"):
    """The log of these pairs, planted in a queue under the policy, and any machine's scores."""
    item = np.tile(np.arange(len(fresh.items)), repeats)
    arrivals = Arrivals(fresh, scores, item, np.ones(len(item), bool))
    looks, _ = work(InMemory(policy, arrivals, knows_pairs=True), DAY)
    unseen = sorted({*range(len(item))} - {case for case, _ in looks})
    rows = [(case, person, arrivals.rating(person, case)) for case, person in looks]
    rows += [(case, "machine", None) for case in unseen]
    case, person, rating = map(list, zip(*rows, strict=True))
    names = pl.Series([f"{date} case {at}" for at in range(len(item))])
    columns = {
        "person": person,
        "item": names.gather(case),
        "rating": rating,
        "date": date,
        "same": arrivals.same[case].astype(int),
        "planted": 1,
        "planted_pair": pl.Series(fresh.items).gather(item[case]),
    }
    machine = [] if scores is None else [pl.DataFrame({"item": names, "score": scores[item]})]
    return pl.DataFrame(columns), machine


def casework(test, unit, n_items, seed, share_same=0.5):
    """New pairs, as the test's people and any machine would judge them in this unit's casework."""
    faces = ItemGroup("", 1.0, skill=unit.clarity, machine_skill=unit.clarity)
    design = replace(test.raters.design, share_same=share_same, item_groups=(faces,))
    fresh = replace(test, raters=replace(test.raters, design=design)).fresh(n_items, seed)
    misleads = np.random.default_rng(seed).random(n_items) < unit.misleading
    ratings = fresh.ratings.changed(item_groups=None, same=fresh.ratings.same ^ misleads)
    return ratings, fresh.machine.scores if unit.has_machine else None


def remade(test, machine, planted, scores, repeats, are_pairs_named=True, **options):
    """The policy from the test alone, and the result of `route` once it has worked these pairs."""
    options["looks"], machines = (1, [machine]) if machine else (2, [])
    present = fg.route(test, machine=machines, **options).policy
    log, scored = planted_log(present, planted, scores, repeats)
    log = log if are_pairs_named else log.drop("planted_pair")
    return present, fg.route(test, known=log, present=present, machine=machines + scored, **options)


def cases_of(policy, fresh, scores, person, case):
    looks = fresh.people, fresh.items, person, case, fresh.values[person, case]
    machines = None if scores is None else scores[None]
    return Cases(policy, Looks(*looks, None, None, IN_MEMORY), machines)


def routed(policy, fresh, scores):
    """The person and the case of each look, when the policy asks round by round."""
    n_people, nobody = len(policy.people), np.zeros(0, np.intp)
    site, forbidden = np.zeros(n_people, np.intp), np.zeros((0, 2), np.intp)
    staff = rounds.Staff(policy.ratios.model.skill, site, forbidden, np.ones(n_people))
    load = rounds.Caseload(nobody, nobody, np.zeros(len(fresh.items), np.intp), scores is not None)
    while True:
        cases = cases_of(policy, fresh, scores, load.person, load.case)
        n_rated = cases.by_case.tally.n_ratings
        asked = rounds.next_looks(staff, policy.routing.budget, load, cases.clearness, n_rated, 0)
        if (asked == NOBODY).all():
            return load.person, load.case
        load = load.after_asking(asked)


def misleading(log_ratio, same, ratio):
    """The cases at or past this ratio: those that should mislead, those that do, and all."""
    is_strong = np.abs(log_ratio) >= np.log(ratio)
    is_wrong = (log_ratio > 0) != same
    return expit(-np.abs(log_ratio[is_strong])).sum(), is_wrong[is_strong].sum(), is_strong.sum()


def judged(present, result, fresh, scores):
    """What the result stated, and what the two policies then deliver on these new cases."""
    new, same, stated = result.policy, fresh.same, result.analysis.comparison.summary

    def evidence(policy, looks):
        return cases_of(policy, fresh, scores, *looks).by_case.log_ratio

    def bounded(policy, looks):
        return evidence(policy, looks).clip(*policy.ratios.bounds)

    old_looks, new_looks = routed(present, fresh, scores), routed(new, fresh, scores)
    before, after = bounded(present, old_looks), bounded(new, new_looks)
    gain = cllr(before, same) - cllr(bounded(new, old_looks), same)
    everyone, rng = np.ones(fresh.values.shape, bool), np.random.default_rng(0)
    fours = listed_looks(draw_raters(everyone, np.arange(len(same)), 4, rng))
    (cut_off,) = cut_offs([new.ratios.different], RATE)
    false_matches = [np.mean(evidence(new, each)[~same] > cut_off) for each in (new_looks, fours)]
    return {
        "adopt": stated["adopt"],
        "regret": stated["adopt"] and gain < 0,
        "stated": stated["cllr_gain"],
        "gain": gain,
        "covered": stated["cllr_gain_lower"] <= gain <= stated["cllr_gain_upper"],
        "wrong": [wrong_calls(before, same), wrong_calls(after, same)],
        "bounds": np.exp(np.abs([present.ratios.bounds, new.ratios.bounds])),
        "strong": [misleading(each, same, ratio) for ratio in (10, 50) for each in (before, after)],
        "false_matches": max(false_matches),
    }


def simulated_run(unit, seed):
    test = rating_test(PEOPLE, unit.n_items, seed)
    planted = casework(test, unit, unit.n_known // unit.repeats, 2 * seed, unit.share_same)
    machine = test.machine if unit.has_machine else None
    options = {"are_pairs_named": unit.are_pairs_named, "base_rate": unit.base_rate, "seed": seed}
    present, result = remade(test.ratings, machine, *planted, unit.repeats, **options)
    return judged(present, result, *casework(test, unit, NEW_CASES, 2 * seed + 1))


def real_run(name, repeats, has_machine, seed):
    """A third of the items are the test, a third are planted, and a third are the new cases."""
    ratings, rng = real(name), np.random.default_rng(seed)
    dealt = np.argsort(ratings.same + rng.random(len(ratings.same)))
    test, planted = (ratings.take_items(np.sort(dealt[part::3])) for part in (0, 1))
    fresh = ratings.take_items(np.resize(dealt[2::3], 2000 // len(dealt[2::3]) * len(dealt[2::3])))
    machine = machines_of(name)[0] if has_machine else None
    scores = [scores_on(machine, each) if machine else None for each in (planted, fresh)]
    if machine:
        machine = replace(machine, items=test.items, scores=scores_on(machine, test))
    present, result = remade(test, machine, planted, scores[0], repeats, seed=seed)
    return judged(present, result, fresh, scores[1])


def _column(runs, name):
    return np.array([run[name] for run in runs], float)


def _comparison_cells(runs):
    before, after = _column(runs, "wrong").mean(axis=0)
    return [
        *(f"{_column(runs, name).mean():.3f}" for name in ("stated", "gain")),
        *(f"{_column(runs, name).mean():.0%}" for name in ("adopt", "regret")),
        f"{before:.1%}, {after:.1%}",
    ]


def _ratio_cells(runs):
    bounds = np.median(_column(runs, "bounds"), axis=0)
    strong = _column(runs, "strong").sum(axis=0)
    return [
        *(f"1/{lowest:.0f} to {highest:.0f}" for lowest, highest in bounds),
        *(f"{should / n:.1%}, {are / n:.1%}" if n else "–" for should, are, n in strong),
    ]


_COMPARISON = ["Stated gain", "Delivered", "Adopt", "Adopt, but worse", "Wrong side"]
_RATIOS = ["Present bounds", "New bounds", "Present, 10", "New, 10", "Present, 50", "New, 50"]


def _simulated():
    comparisons, ratios, covered, false_matches = [], [], [], []
    for name, unit in UNITS.items():
        runs = [simulated_run(unit, seed) for seed in range(RUNS)]
        covered.extend(_column(runs, "covered"))
        false_matches.append(_column(runs, "false_matches"))
        share = f"{_column(runs, 'covered').mean():.0%}"
        comparisons.append([name, *_comparison_cells(runs), share])
        ratios.append([name, *_ratio_cells(runs), f"{false_matches[-1].mean():.1%}"])
    text = f"""
In each of {RUNS} simulated units, {PEOPLE} people take a test of {Unit.n_items} items. A queue's
rules then route {Unit.n_known:,} planted cases, unless the row says otherwise. A case gets two
looks on average, or one if there is a machine. Both policies then work {NEW_CASES:,} new cases.

The columns are those of the study on real data. "Covered" is how often the 95% interval of the
stated gain held the gain that was delivered. Its width was tuned on units like these.

{markdown_table(["Planted cases", *_COMPARISON, "Covered"], comparisons)}
The last column below has the new policy's false matches when it is asked to keep them to
{RATE:.0%}. It is the worse of the rates under routing and with four random raters.

{markdown_table(["Planted cases", *_RATIOS, "False matches"], ratios)}"""
    promises = [
        promise(
            "The 95% interval for the gain from known cases covers what the new policy delivers.",
            f"It covers {np.mean(covered):.1%}, over {len(UNITS)} designs.",
            [mean_at_most(1 - np.reshape(covered, (-1, RUNS)).mean(axis=0), 0.05)],
        ),
        promise(
            f"A policy remade from known cases keeps false matches to a promised {RATE:.0%}.",
            f"They are {span(np.mean(false_matches, axis=1))} on average.",
            [mean_at_most(each, RATE) for each in false_matches],
        ),
    ]
    return Section("Known cases", SIMULATED_TUNED, text, promises)


def _real():
    comparisons, ratios, everything = [], [], []
    for name, repeats, has_machine in REAL:
        runs = [real_run(name, repeats, has_machine, seed) for seed in range(SPLITS)]
        title = marked(name) + (", with its machine" if has_machine else "")
        comparisons.append([title, repeats, *_comparison_cells(runs)])
        ratios.append([title, *_ratio_cells(runs)])
        everything += runs
    text = f"""
`route --known` makes a new policy from the test and from cases whose truth is known, and says
whether to adopt it. In each of {SPLITS} splits, a third of a set's items are the test, a third are
planted in a queue several times over, and a third are new cases. Nobody meets a pair twice.

The gain is the fall in [Cllr](casework.md#the-cost-of-likelihood-ratios), on the looks that the
present policy takes. "Adopt" is how often the new policy is advised. "Wrong side" is the share of
likelihood ratios on the wrong side of 1, for the present policy and then for the new one, when each
asks its own people.

{markdown_table(["Data", "Times planted", *_COMPARISON], comparisons)}
The next table has the median bounds within which each policy keeps its ratios. Its other columns
are for ratios of at least 10, or at least 50, either way. Each has the share of them that should
point the wrong way, by what they state, and then the share that do.

{markdown_table(["Data", *_RATIOS], ratios)}"""
    n_adopted, n_worse = (_column(everything, key).sum() for key in ("adopt", "regret"))
    row = promise(
        "A policy remade from known cases is advised only when it is better.",
        f"It was advised in {n_adopted:.0f} of {len(everything)} splits, and was worse in "
        f"{n_worse:.0f} of those.",
    )
    return Section("Known cases from real data", REAL_TUNED, text, [row])


def sections():
    return [_real(), _simulated()] if RATINGS.is_dir() else [_simulated()]

"""What stands behind a call: someone's conclusion, a budget, and comparisons of like with like."""

import numpy as np
import polars as pl

import facegauge as fg
from facegauge.simulate.ratings import rating_test
from validation.casework import random_teams, sides_of, work_through, wrong_calls
from validation.promises import (
    SIMULATED,
    Section,
    at_most,
    promise,
)
from validation.real_sets import RATINGS, data_of, halves, marked, real
from validation.tables import listed, markdown_table, span

#: The real sets whose scale has a step for "inconclusive", and that step.
INCONCLUSIVE = {"demogpairs": 2, "fingerprint-examiners": 2, "fingerprint-black-box": 0}
SPLITS, RUNS, NEW_CASES = 20, 10, 2000


def with_and_without_the_rule(name, seed):
    """For random pairs on the other half of a real set: a row without the rule, and one with it."""
    test, fresh = halves(real(name), seed)
    table, values, same = random_teams(fresh, 2, np.random.default_rng(seed))
    decided = fg.decide(fg.route(test, seed=seed), table)
    order = decided.decisions["item"].cast(int).arg_sort()
    decisions, sides = decided.decisions[order], sides_of(decided)[order]
    is_stopped = decisions["note"].str.contains("nobody concluded").fill_null(False).to_numpy()
    without = np.where(is_stopped, np.sign(decisions["log10_lr"].to_numpy()), sides)
    concluded = np.sign(values - INCONCLUSIVE[name])
    return [
        {
            "Calls that nobody concluded": np.mean(
                (side != 0) & (concluded != side[:, None]).all(axis=1)
            ),
            "False matches": np.mean(side[~same] > 0),
            "Misses": np.mean(side[same] < 0),
            "Right calls": np.mean(side == np.where(same, 1, -1)),
            "Referred": np.mean(side == 0),
        }
        for side in (without, sides)
    ]


def _inconclusives():
    rows, found = [], {}
    for name in INCONCLUSIVE:
        splits = (with_and_without_the_rule(name, seed) for seed in range(SPLITS))
        without, ours = (pl.DataFrame(way).mean() for way in zip(*splits, strict=True))
        found[name] = pl.concat([without, ours])
        rows.append([marked(name), *("{:.1%} → {:.1%}".format(*each) for each in found[name])])
    text = f"""
A case is called only if somebody reached that conclusion. These sets have a step on their scale for
"inconclusive". `route` sees half of the items, and `decide` calls random pairs of raters on the
other half, over {SPLITS} splits. Each arrow leads from the calls that the likelihood ratio alone
would make to those that are made under the rule.

{markdown_table(["Data", *ours.columns], rows)}"""

    def changes(column):
        return listed("from {:.1%} to {:.1%}".format(*each[column]) for each in found.values())

    unfounded = max(each["Calls that nobody concluded"][1] for each in found.values())
    row = promise(
        "No call is made unless somebody reached that conclusion.",
        f"Such calls are {unfounded:.1%} of cases. On {listed(found)}, false matches go "
        f"{changes('False matches')}. Right calls go {changes('Right calls')}.",
        [at_most(unfounded, 0)],
    )
    return Section("A call needs a conclusion", data_of(INCONCLUSIVE), text, [row])


def delivered(seed, **options):
    """What `route` stated for a simulated test, its result on new cases, and their truth."""
    test = rating_test(24, 200, seed)
    fresh = test.fresh(NEW_CASES, seed)
    scores = None
    if options.pop("with_machine", False):
        options["machine"], scores = test.machine, fresh.machine.scores
    made = fg.route(test.ratings, seed=seed, **options)
    result, _, same = work_through(made, fresh.ratings, 0, scores)
    return made.summary, result, same


def _two_to_identify():
    rows = []
    for looks, two_to_identify in ((2.3, False), (2.3, True), (2, True), (1.5, True)):
        found = []
        for seed in range(RUNS):
            stated, result, same = delivered(seed, looks=looks, two_to_identify=two_to_identify)
            sides = sides_of(result)
            rates = wrong_calls(sides, same), np.mean(sides == 0)
            found.append([stated["looks"], result.summary["looks"], *rates])
        stated, used, wrong, referred = np.transpose(found)
        options = f"`--looks {looks}{' --two-to-identify' if two_to_identify else ''}`"
        spans = span(stated, ".2f"), span(used, ".2f")
        rows.append([options, *spans, f"{wrong.mean():.1%}", f"{referred.mean():.1%}"])
    text = f"""
In each of {RUNS} simulated tests, 24 people rate 200 items and then work through {NEW_CASES:,} new
cases. The looks a case are given as their range over the tests.

{markdown_table(["Options", "Looks stated", "Looks used", "Wrong calls", "Referred"], rows)}"""
    return Section("The budget, when two people must identify", SIMULATED, text)


def _with_a_machine():
    rows = []
    no_machine = [fg.route(rating_test(24, 200, s).ratings, seed=s).summary for s in range(RUNS)]
    for looks in (0.5, 1, 2):
        found = []
        for seed, pairs_alone in enumerate(no_machine):
            stated, result, _ = delivered(seed, looks=looks, with_machine=True)
            wrong = pairs_alone["paper_wrong_calls"], stated["paper_wrong_calls"]
            unseen = stated["share_without_look"], result.summary["n_without_look"] / NEW_CASES
            found.append([*wrong, stated["wrong_calls"], *unseen])
        rows.append([looks, *(f"{share:.1%}" for share in np.mean(found, axis=0))])
    headers = ["`--looks`", "Paper's pairs alone", "With the machine", "Routing"]
    text = f"""
These are the same simulated tests, with a machine. The first three figures are the wrong calls that
`route` states. Its report sets routing against the second, because those pairs have the machine
too. The last two are the share of cases that close with no human look.

{markdown_table([*headers, "No human look, stated", "No human look, on new cases"], rows)}"""
    return Section("Routing with a simulated machine", SIMULATED, text)


def sections():
    real_data = [_inconclusives()] if RATINGS.is_dir() else []
    return [*real_data, _two_to_identify(), _with_a_machine()]

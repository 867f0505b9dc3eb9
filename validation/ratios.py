"""Likelihood ratios: their cost on real data, and how often strong evidence misleads."""

from dataclasses import replace

import numpy as np

import facegauge as fg
from facegauge.simulate.ratings import rating_test
from facegauge.stats.fusion.ratios import LN_10, calibrate, cllr
from validation import scale_use
from validation.casework import SPLITS, random_teams, ratios_of
from validation.promises import SIMULATED, Cut, Section, mean_at_most, promise
from validation.real_sets import ALL_SETS, RATINGS, data_of, halves, kept_policy, marked, real
from validation.tables import markdown_table, span

RUNS, TEAM_SIZES = 40, (1, 2, 4, 12)
TRAPS_IN_A_SHORT_TEST = "The same, on a test of 20 items"
CONDITIONS = {
    "As simulated": {},
    "Half of the raters never took the test": {"strangers": True},
    "3% of items mislead everyone": {"traps": 0.03},
    TRAPS_IN_A_SHORT_TEST: {"traps": 0.03, "n_items": 20},
}


def pair_costs(name, splits):
    """Cllr for random pairs: the calibrated average's, the same within our bounds, and ours."""
    found = []
    for seed in range(splits):
        (test, fresh), rng = halves(real(name), seed), np.random.default_rng(seed)
        policy = kept_policy(name, seed)
        (_, seen, known), (table, unseen, same) = (
            random_teams(each, 2, rng) for each in (test, fresh)
        )
        terms = [
            np.column_stack([(own.mean(axis=1) - seen.mean()) / seen.std(), np.ones(len(own))])
            for own in (seen, unseen)
        ]
        plain = terms[1] @ calibrate(terms[0], known, len(known), np.zeros(2))
        ratios = plain, plain.clip(*policy.ratios.bounds), ratios_of(policy, table)
        found.append([*(cllr(each, same) for each in ratios), np.exp(policy.ratios.bounds[1])])
    return np.transpose(found)


def _costs():
    rows, cuts = [], []
    for name in ALL_SETS:
        plain, bounded, ours, bound = pair_costs(name, SPLITS)
        cuts.append(Cut.of(plain, ours))
        costs = f"{plain.mean():.3f}", f"{ours.mean():.3f}", cuts[-1], Cut.of(bounded, ours)
        rows.append([marked(name), *costs, f"{np.median(bound):.0f}"])
    headers = ["Data", "Calibrated average", "`log10_lr`", "Lower by", "If both are bounded"]
    text = f"""
Cllr is the usual cost of a set of likelihood ratios: 0 is perfect, and 1 is no better than saying
nothing. `route` sees half of the items, and `decide` gives ratios for random pairs of raters on the
other half. The rival is a logistic calibration of the pair's plain average. Our ratios are kept
within bounds that the test can support, and the rival's are not, except in the column that says so.
The ± is the standard error over {SPLITS} splits.

{markdown_table([*headers, "Median upper bound"], rows)}
`tests/stats/test_ratios.py` checks Cllr, its minimum and the bounds against `lir` 1.3.1."""
    row = promise(
        "Likelihood ratios have a lower cost (Cllr) than a calibrated average of the ratings.",
        f"The cost is lower by {span([cut.value for cut in cuts])}, on {len(cuts)} sets.",
        [cut.check() for cut in cuts],
    )
    return Section("The cost of likelihood ratios", data_of(ALL_SETS), text, [row])


def misleading(seed, traps=0.0, strangers=False, n_items=84):
    """For each size of team: the strong ratios that should mislead, those that do, and all.

    `traps` of the items look like the other kind to everyone.
    """
    test, policy, found = rating_test(30, n_items, seed), None, []
    new = test.fresh(1500, seed).ratings
    for size in TEAM_SIZES:
        rng = np.random.default_rng([seed, 1])
        seen, fresh = (
            replace(own, same=own.same ^ (rng.random(len(own.same)) < traps))
            for own in (test.ratings, new)
        )
        if policy is None:
            policy = fg.pair(seen.take_people(np.arange(30)[:: 1 + strangers]), repeats=1).policy
        table, _, same = random_teams(fresh, size, rng, 1500)
        ratios = ratios_of(policy, table)
        is_strong = np.abs(ratios) >= LN_10
        should = np.sum(1 / (1 + np.exp(np.abs(ratios[is_strong]))))
        found.append([should, ((ratios > 0) != same)[is_strong].sum(), is_strong.sum()])
    return found


def _misleading():
    rows, shares, checks = [], {}, {}
    for name, condition in CONDITIONS.items():
        should, do, n = np.transpose([misleading(seed, **condition) for seed in range(RUNS)])
        shares[name] = np.array([should.sum(axis=1), do.sum(axis=1)]) / n.sum(axis=1)
        checks[name] = [mean_at_most(excess, 0) for excess in do - should]
        rows.append([name, *(f"{stated:.1%}, {true:.1%}" for stated, true in shares[name].T)])
    headers = ["Condition", *(f"{size} rating{'s' * (size > 1)}" for size in TEAM_SIZES)]
    text = f"""
A ratio is *strong* if it is 10 or more either way, and it *misleads* if it points the wrong way.
Each cell has the share of strong ratios that should mislead, by what they state, and then the share
that do. It rests on {RUNS} simulated tests of 84 items, each followed by 1,500 new cases.

{markdown_table(headers, rows)}"""
    stated, true = shares.pop(TRAPS_IN_A_SHORT_TEST)[:, 0]
    usual_stated, usual_true = np.hstack(list(shares.values()))
    promises = [
        promise(
            "Strong ratios mislead no more often than they state, after a test of 84 items.",
            f"They mislead {span(usual_true)} of the time, and state {span(usual_stated)}.",
            [check for name in shares for check in checks[name]],
        ),
        promise(
            "Strong ratios keep that promise after 20 items, if some pairs mislead everyone.",
            f"With one rating they mislead {true:.1%} of the time, and state {stated:.1%}.",
            checks[TRAPS_IN_A_SHORT_TEST],
        ),
    ]
    return Section("How often strong evidence misleads", SIMULATED, text, promises)


def sections():
    """The studies of people's use of the scale run here, because they share these fits."""
    real_data = [_costs(), scale_use.on_real_data()] if RATINGS.is_dir() else []
    return [*real_data, _misleading(), scale_use.in_simulation()]

"""Partnerships: the paper's pattern, accuracy on new items, and the honesty of the estimates.

Everything goes through `pair`, `fuse` and
`decide`, as a user's data would.
"""

from functools import cache
from itertools import count, islice

import numpy as np
import polars as pl

import facegauge as fg
from facegauge.simulate.ratings import FIVE_POINT, SEVEN_POINT, equally_skilled, rating_test
from facegauge.stats.dyads import dyad_auc
from facegauge.stats.roc import auc
from validation.promises import (
    REAL_TUNED,
    SIMULATED,
    SIMULATED_TUNED,
    Cut,
    Section,
    mean_at_most,
    promise,
    rate_at_least,
    standard_error,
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
from validation.tables import by_set, markdown_table, span

#: The real sets in which people share enough items to be paired, and the number of half splits.
PAIRED_SETS = {
    "face-memory-confidence": 25,
    "fingerprint-examiners": 50,
    "true-false": 25,
    "radiologists": 40,
    "fingerprint-black-box": 8,
}
FUSED_SETS, FUSION_SPLITS = ("demogpairs", "mammograms", "radiologists"), 40
#: Design, items, and the number of simulated tests. Each has `PEOPLE` raters.
SIMULATIONS = {
    "84 items, 5 points": (FIVE_POINT, 84, 60),
    "20 items, 7 points": (SEVEN_POINT, 20, 60),
    "84 items, 7 points": (SEVEN_POINT, 84, 15),
    "equal skill, 84 items": (equally_skilled(FIVE_POINT), 84, 30),
}
PEOPLE, FRESH_ITEMS, LONG_TEST, RATE = 40, 1000, 1000, 0.15
#: Command, summary key or test, and the paper's figures for its two tests.
PAPER = (
    ("Benefit against gap, two people: r", "pair", "par_r", -0.739, -0.705),
    ("Benefit against gap, person and machine: r", "fuse", "par_r", -0.900, -0.792),
    ("Machine's AUC", "fuse", "machine_auc", 0.946, 0.958),
    ("Critical fusion threshold", "fuse", "threshold", 0.092, 0.188),
    ("Optimal dyads' AUC", "pair", "optimal_dyads_auc", 0.973, 0.962),
    ("Random systems' AUC", "pair", "random_systems_auc", 0.946, 0.874),
    ("Random systems' SD", "pair", "random_systems_sd", 0.0026, 0.0040),
    ("Optimum's distance from them, in SDs", "pair", "optimal_sds_above_random", 10.4, 22.2),
    ("r for equally skilled people", "pair", "par_r_by_chance", None, None),
)
PAPER_BANDS = (
    (-0.793, -0.798, -0.623, -0.649, -0.786, -0.773),
    (-0.524, -0.680, -0.509, -0.645, -0.775, -0.721),
)
PAPER_TESTS = ((0, 30, 0, 198, 1170), (0, 103, 0, 2670, 6760))


def _with_the_papers_machine(design, area):
    """On so few items a machine's AUC varies widely, and the fusion figures follow it."""
    tests = (rating_test(seed=seed, design=design) for seed in count())
    return (
        each for each in tests if abs(auc(each.machine.scores, each.ratings.same) - area) < 0.015
    )


def _paper():
    columns = []
    for at, design in enumerate((FIVE_POINT, SEVEN_POINT)):
        found = []
        for test in islice(_with_the_papers_machine(design, PAPER[2][3 + at]), 7):
            made = {
                "pair": fg.pair(test.ratings, method="average", repeats=1),
                "fuse": fg.fuse(test.ratings, test.machine, method="threshold", repeats=1),
            }
            figures = [made[command].summary[key] for _, command, key, *_ in PAPER]
            tests = made["fuse"].tests
            found.append([*figures, *made["pair"].proximal_rule["r"][1:], *tests["statistic"]])
        printed = [*(row[3 + at] for row in PAPER), *PAPER_BANDS[at], *PAPER_TESTS[at]]
        columns += [printed, np.nanmedian(np.array(found, float), axis=0)]
    names = [(name, f"`{command}`: `{key}`") for name, command, key, *_ in PAPER]
    names += [
        (f"r, {band}", "`pair`: proximal_rule.csv")
        for band in made["pair"].proximal_rule["dyads"][1:]
    ]
    names += [
        (f"{test.split(',')[0]}, {first} against {second}", "`fuse`: tests.csv")
        for first, second, test, *_ in tests.rows()
    ]
    rows = [
        [
            *name,
            *(
                "" if value is None else f"{value:.{3 if abs(value) < 100 else 4}g}"
                for value in values
            ),
        ]
        for name, *values in zip(names, *columns, strict=True)
    ]
    headers = ["Result", "Where", "Paper, 73 × 84", "Simulated", "Paper, 184 × 20", "Simulated"]
    text = f"""
Each simulated figure is the median over 7 tests with as many people and items as one of the paper's
two. The simulation was tuned to the paper's mean AUCs, and only tests whose machine scores within
0.015 of the paper's are used. As in the paper, no items are held out. The reports draw its Figure 2
(`benefit_against_gap`, `critical_zone`), Figure 3 (`threshold_sweep`), Figure 4 (`systems`) and
Figures 5 and 6 (`benefit_by_band`).

{markdown_table(headers, rows)}"""
    return Section("The partnership paper's results", SIMULATED_TUNED, text)


def _real_in_sample():
    keys = (
        "alone_auc",
        "all_dyads_auc",
        "par_r",
        "par_r_by_chance",
        "in_sample_auc",
        "held_out_auc",
    )
    rows = []
    for name in PAIRED_SETS:
        summary = fg.pair(real(name), method="average").summary
        rows.append([marked(name), *(f"{summary[key]:.5f}" for key in keys)])
    headers = ["Data", "Alone", "All dyads", "r", "r by chance", "Optimal, in sample", "Held out"]
    text = f"""
This is the paper's analysis on the whole of each set. The first two figures are the mean AUC of
people alone and of all possible pairs. "r" is the correlation between a pair's benefit and the gap
in their skill, beside the one that equally skilled people would show. The last two are the AUC of
the optimal pairs on the items that chose them, and on items that were held out.

{markdown_table(headers, rows)}"""
    return Section("The paper's pairing on real data", data_of(PAIRED_SETS), text)


def _random_pairs_auc(ratings):
    return np.nanmean(
        dyad_auc(ratings.values, ratings.same)[np.triu_indices(len(ratings.people), 1)]
    )


def _cut(ours, theirs):
    """The cut in 1 − AUC."""
    return Cut.of(1 - np.asarray(theirs), 1 - np.asarray(ours))


def _real_pairing():
    rows, cuts = [], {}
    for name, splits in PAIRED_SETS.items():
        found = []
        for seed in range(splits):
            test, fresh = halves(real(name), seed)
            policies = (fg.pair(test, method=each, repeats=1) for each in ("average", "weighted"))
            areas = [fg.decide(policy, fresh).summary["auc"] for policy in policies]
            found.append([_random_pairs_auc(fresh), *areas])
        random, paper, ours = np.transpose(found)
        gains = (f"{np.mean(each - random):+.4f}" for each in (paper, ours))
        means = (f"{each.mean():.4f}" for each in (random, paper, ours))
        cuts[name] = _cut(ours, paper)
        rows.append([marked(name), splits, *means, cuts[name], *gains])
    headers = ["Data", "Splits", "Random pairs", "Paper's pairing", "Weighted", "Cut in 1 − AUC"]
    text = f"""
The partnership paper pairs people by the AUC of their plain average. The default of `pair` weights
each person by their skill. `pair` sees half of the items, and the table has the AUCs that `decide`
reaches on the other half. The cut is how much of the paper's 1 − AUC the weights remove, with its
standard error over the splits. The last two columns are gains in AUC over random pairs.

{markdown_table([*headers, "Paper's gain", "Weighted gain"], rows)}
In demogpairs and mammograms, no two people share enough of half of the items to be paired."""
    row = promise(
        "Weighted pairing does at least as well as the partnership paper's, on new items.",
        f"It cuts 1 − AUC by {by_set({name: cut.value for name, cut in cuts.items()})}.",
        [cut.check() for cut in cuts.values()],
    )
    return Section("Pairing on new items of real data", data_of(PAIRED_SETS), text, [row])


def _real_fusion():
    rows, cuts = [], []
    for name in FUSED_SETS:
        machines = machines_of(name)
        choices = [[machine] for machine in machines]
        for chosen in [*choices, machines] if len(machines) > 1 else choices:
            areas = _fused_aucs(name, chosen)
            means = (f"{each.mean():.4f}" for each in areas)
            names = " and ".join(machine.name for machine in chosen)
            cuts.append(_cut(areas[3], areas[2]))
            rows.append([marked(name), names, *means, cuts[-1]])
    headers = ["Data", "Machine", "Person", "Machine alone", "Threshold rule", "Weighted"]
    text = f"""
`fuse` joins each person with a machine. The paper's threshold rule does so only for people who are
close enough to the machine, and here it scales the scores by the people's SD. The default weights
each person instead. The table has mean AUCs over {FUSION_SPLITS} such splits, each on the items
that a person rated. With two machines, "Machine alone" is the better one. Two thirds of the items
in demogpairs were picked because a network got them wrong.

{markdown_table([*headers, "Cut in 1 − AUC"], rows)}"""
    row = promise(
        "Weighted fusion with a machine does at least as well as the paper's rule, on new items.",
        f"It cuts 1 − AUC by {span([cut.value for cut in cuts])}, over {len(FUSED_SETS)} sets and "
        "their machines.",
        [cut.check() for cut in cuts],
    )
    return Section("Fusion on new items of real data", data_of(FUSED_SETS), text, [row])


def _fused_aucs(name, machines):
    """For each split: the AUC of a person, the best machine, the threshold rule and the weights."""
    found = []
    for seed in range(FUSION_SPLITS):
        test, fresh = halves(real(name), seed)
        made = [fg.fuse(test, machines, method=m, repeats=1) for m in ("threshold", "weighted")]
        fused = [fg.decide(each, fresh, machines).summary["auc"] for each in made]
        ratings = fresh.values[np.isin(fresh.people, made[0].policy.people)]
        alone = (np.where(np.isnan(ratings), np.nan, scores_on(each, fresh)) for each in machines)
        best_machine = max(np.nanmean(auc(scores, fresh.same)) for scores in alone)
        found.append([np.nanmean(auc(ratings, fresh.same)), best_machine, *fused])
    return np.transpose(found)


@cache
def _trials(name, command, method):
    """For each simulated test: what was promised, and what the same people then delivered."""
    design, n_items, runs = SIMULATIONS[name]
    rival, rows = "random" if command == "pair" else "machine_alone", []
    for seed in range(runs):
        test = rating_test(PEOPLE, n_items, seed, design=design)
        fresh = test.fresh(FRESH_ITEMS, seed)
        if command == "pair":
            made, machine = fg.pair(test.ratings, method=method, repeats=2), None
            baseline = _random_pairs_auc(fresh.ratings)
        else:
            made, machine = (
                fg.fuse(test.ratings, test.machine, method=method, repeats=2),
                fresh.machine,
            )
            baseline = float(auc(machine.scores, fresh.ratings.same))
        delivered = fg.decide(made, fresh.ratings, machine, false_match_rate=RATE).summary
        promised, gain = made.analysis.performance.expected, made.analysis.performance.gains[rival]
        true_gain = delivered["auc"] - baseline
        rows.append(
            {
                "auc": delivered["auc"],
                "baseline": baseline,
                "true_gain": true_gain,
                "gain": gain.value,
                "in_sample_gain": made.analysis.performance.in_sample
                - made.analysis.performance.baselines[rival].value,
                "covers": promised.lower <= delivered["auc"] <= promised.upper,
                "covers_gain": gain.lower <= true_gain <= gain.upper,
                "better": gain.verdict == "better",
                "false_matches": delivered["observed_false_match_rate"],
                "misses": delivered["observed_miss_rate"],
                "referred": delivered["n_refer"] / delivered["n_decisions"],
            }
        )
    return pl.DataFrame(rows)


def _fusion():
    found = {}
    for name in list(SIMULATIONS)[:3]:
        paper, ours = (_trials(name, "fuse", each) for each in ("threshold", "weighted"))
        found[name] = np.array([ours["baseline"], paper["auc"], ours["auc"]])
    name = next(iter(SIMULATIONS))
    found[f"the first row, weighted from {LONG_TEST:,} items"] = np.array(
        [*found[name][:2], list(_after_a_long_test(name))]
    )
    rows = [
        [name, len(areas[0]), *(f"{each.mean():.4f}" for each in areas), _cut(areas[2], areas[1])]
        for name, areas in found.items()
    ]
    headers = [
        "Simulated test",
        "Runs",
        "Machine alone",
        "Threshold rule",
        "Weighted",
        "Cut in 1 − AUC",
    ]
    text = f"""
In each simulated test, {PEOPLE} people and a machine rate the items, and then judge {FRESH_ITEMS:,}
new ones. The table has their mean AUCs on those. The last row shows how much more the weights could
gain if a far longer test had set them.

{markdown_table(headers, rows)}"""
    return Section("Fusion on new simulated items", SIMULATED, text)


def _after_a_long_test(name):
    """How much room there is: the same raters and fresh items, with the weights all but known."""
    design, n_items, runs = SIMULATIONS[name]
    for seed in range(runs):
        test = rating_test(PEOPLE, n_items, seed, design=design)
        long, fresh = test.fresh(LONG_TEST, runs + seed), test.fresh(FRESH_ITEMS, seed)
        made = fg.fuse(long.ratings, long.machine, repeats=1)
        yield fg.decide(made, fresh.ratings, fresh.machine).summary["auc"]


def _studied():
    methods = (
        ("pair", "weighted"),
        ("pair", "average"),
        ("fuse", "weighted"),
        ("fuse", "threshold"),
    )
    cases = [(name, *method) for name in list(SIMULATIONS)[:2] for method in methods]
    cases += [("equal skill, 84 items", *method) for method in methods[:2]]
    return [
        ([name, f"`{command}` {method}"], _trials(name, command, method))
        for name, command, method in cases
    ]


def _honesty():
    rows, covered = [], []
    for labels, trials in _studied():
        error = (trials["gain"] - trials["true_gain"]).to_numpy()
        gains = (f"{trials[key].mean():+z.4f}" for key in ("in_sample_gain", "gain", "true_gain"))
        shares = (f"{trials[key].mean():.0%}" for key in ("covers", "covers_gain", "better"))
        bias = f"{error.mean():+z.4f} ± {standard_error(error):.4f}"
        rows.append([*labels, len(error), *gains, bias, *shares])
        covered += [(trials[key].mean(), trials.height) for key in ("covers", "covers_gain")]
    headers = ["Simulated test", "Method", "Runs", "Gain in sample", "Held out", "True"]
    headers += ["Held out − true", "AUC covered", "Gain covered", "Verdict: better"]
    text = f"""
`pair` and `fuse` estimate their gain on items that were held out from the choice of partners. Here
that estimate is set against the true gain on the new items. Gains are in AUC, over random pairs for
`pair` and over the machine alone for `fuse`. "Covered" is how often the 95% interval held the
truth.

{markdown_table(headers, rows)}"""
    row = promise(
        "The 95% intervals of `pair` and `fuse` cover the AUC, and the gain, on new items.",
        f"They cover {span([share for share, _ in covered], '.0%')}.",
        [rate_at_least(share, 0.95, n) for share, n in covered],
    )
    return Section("Held-out estimates against the truth", SIMULATED, text, [row])


def _calls():
    rows, errors = [], []
    for labels, trials in _studied():
        rates = trials["false_matches", "misses", "referred"].mean().row(0)
        rows.append([*labels, *(f"{rate:.1%}" for rate in rates)])
        errors += [trials[key].drop_nulls().to_numpy() for key in ("false_matches", "misses")]
    text = f"""
After the same simulated tests, `decide` is asked to keep both error rates to {RATE:.0%} on the new
items. It refers the cases that it cannot call within those rates.

{markdown_table(["Simulated test", "Method", "False matches", "Misses", "Referred"], rows)}"""
    row = promise(
        f"Asked to keep false matches and misses to {RATE:.0%}, `decide` does so on new items.",
        f"They are {span([each.mean() for each in errors])} on average.",
        [mean_at_most(each, RATE) for each in errors],
    )
    return Section("Calls at a promised error rate", SIMULATED, text, [row])


def _critical_zone():
    name = "radiologists"
    fused = fg.fuse(real(name), machines_of(name), gap="absolute", repeats=1)
    rule = fused.analysis.threshold_rule
    text = f"""
The critical fusion zone is how far below the machine a person may be and still help it. A report
should shade only as much of it as was observed. On {marked(name)}, people's AUCs range from
{-rule.machine_lead.min():.3f} above the machine's to {rule.machine_lead.max():.3f} below it.
`fuse --gap absolute` finds a threshold of {rule.threshold:.3f}, and fuses {rule.is_fused.sum()} of
the {len(rule.is_fused)} people. The shaded zone ends {rule.critical_zone:.3f} below the machine."""
    return Section("The critical fusion zone", REAL_TUNED, text)


def sections():
    studies = [_real_pairing, _real_fusion, _real_in_sample, _critical_zone]
    real_data = [study() for study in studies] if RATINGS.is_dir() else []
    return [*real_data, _fusion(), _honesty(), _calls(), _paper()]

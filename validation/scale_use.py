"""Likelihood ratios for people who use the scale in different ways."""

from unittest.mock import patch

import numpy as np
import polars as pl
from scipy.special import expit, ndtr

import facegauge as fg
from facegauge.stats.fusion.ratios import LN_10, cllr
from facegauge.stats.roc import auc
from validation.casework import random_teams, ratios_of, wrong_calls
from validation.promises import (
    SIMULATED_TUNED,
    Section,
    standard_error,
)
from validation.real_sets import (
    ALL_SETS,
    data_of,
    half_policy,
    halves,
    kept_policy,
    marked,
    real,
)
from validation.tables import markdown_table

#: Everyone has this d′, and this share of the SD of their errors in common with the others.
D_PRIME, SHARED = 2.0, 0.35
SCALE = np.arange(-2, 3)
#: The evidence at which each kind of person's rating goes up by one.
CAUTIOUS = (-2.2, -0.85, 0.85, 2.2)
ORDINARY = (-1.3, -0.45, 0.45, 1.3)
BOLD = (-0.25, -0.03, 0.03, 0.25)
#: Each group's thresholds, with a cautious person first and a bold one second; and its items.
GROUPS = {
    "15 cautious and 15 bold, 84 items": ([CAUTIOUS, BOLD] * 15, 84),
    "The same, 40 items": ([CAUTIOUS, BOLD] * 15, 40),
    "One of each among 28 others, 84 items": ([CAUTIOUS, BOLD, *[ORDINARY] * 28], 84),
    "3 of each, 120 items": ([CAUTIOUS, BOLD] * 3, 120),
}
RUNS, SPLITS = 40, 30


def simulated_test(thresholds, n_items, seed):
    rng, thresholds = np.random.default_rng(seed), np.array(thresholds)
    same = np.arange(n_items) % 2 == 0
    noise = np.sqrt(1 - SHARED**2) * rng.normal(size=(len(thresholds), n_items))
    evidence = D_PRIME * (same - 0.5) + SHARED * rng.normal(size=n_items) + noise
    ratings = SCALE[(evidence[:, :, None] > thresholds[:, None]).sum(axis=2)]
    person, item = np.indices(ratings.shape).reshape(2, -1)
    names = [f"P{at}" for at in person]
    return pl.DataFrame(
        {"person": names, "item": item, "rating": ratings.ravel(), "same": same[item]}
    )


def true_chances(thresholds):
    """Each rating's chance on a same item, and on a different one."""
    means = np.array([[D_PRIME], [-D_PRIME]]) / 2
    return np.diff(ndtr(np.array(thresholds) - means), prepend=0, append=1)


def lone_ratios(policy, people):
    """People × ratings: the log ratio that `decide` gives to a case with that one rating."""
    cases = {"person": np.repeat(people, len(SCALE)), "rating": np.tile(SCALE, len(people))}
    return ratios_of(policy, pl.DataFrame(cases).with_row_index("item")).reshape(len(people), -1)


def stated_ratios(thresholds, n_items, runs):
    """(Cautious, bold) × runs × ratings: the log ratios of the group's first two people."""
    policies = (fg.pair(simulated_test(thresholds, n_items, s), repeats=1) for s in range(runs))
    return np.stack([lone_ratios(policy, ["P0", "P1"]) for policy in policies], axis=1)


def misleading_ends(thresholds):
    """The share of a person's −2 and +2 that mislead."""
    on_same, on_different = true_chances(thresholds)
    return on_same[0] / (on_same[0] + on_different[0])


def without_offsets():
    """A context in which everyone's use of the scale passes for ordinary."""
    return patch("facegauge.stats.fusion.scale_use._ORDINARY_DIVERGENCE", 1e100)


def _simulated_figures(thresholds, n_items):
    cautious, bold = stated_ratios(thresholds, n_items, RUNS)
    ends = np.abs(bold[:, [0, -1]])
    plus_one = (f"{np.exp(each[:, 3].mean()):.1f}" for each in (cautious, bold))
    return [*plus_one, f"{expit(-ends).mean():.1%}", f"{np.mean(ends >= LN_10):.0%}"]


def losses(name, splits=SPLITS, policy_of=half_policy):
    """Splits × (1 and 2 people) × (Cllr, 1 − AUC, wrong calls), on the other half of the items."""
    found = []
    for seed in range(splits):
        fresh, rng = halves(real(name), seed)[1], np.random.default_rng(seed)
        policy = policy_of(name, seed)
        for size in (1, 2):
            table, _, same = random_teams(fresh, size, rng)
            ratios = ratios_of(policy, table)
            found.append([cllr(ratios, same), 1 - auc(ratios, same), wrong_calls(ratios, same)])
    return np.reshape(found, (splits, 2, 3))


def on_real_data():
    rows = []
    for name in ALL_SETS:
        with without_offsets():
            without = losses(name, SPLITS)
        gains = 100 * (without - losses(name, SPLITS, kept_policy)).reshape(SPLITS, -1)
        cells = (f"{gain.mean():+z.2f} ± {standard_error(gain):.2f}" for gain in gains.T)
        rows.append([marked(name), *cells])
    measures = ("Cllr", "AUC", "wrong calls")
    headers = [f"{team}: {measure}" for team in ("One person", "Two") for measure in measures]
    text = f"""
Likelihood ratios allow for how each person uses the rating scale. The table shows what real data
gain (+) or lose (−) by that allowance, in hundredths. The policy sees half of the items, and people
drawn at random judge the other half. The ± is the standard error over {SPLITS} splits.

{markdown_table(["Data", *headers], rows)}"""
    return Section("Each person's use of the scale", data_of(ALL_SETS), text)


def in_simulation():
    plus_one = (np.divide(*true_chances(each))[3] for each in (CAUTIOUS, BOLD))
    truly_wrong = misleading_ends(BOLD)
    truth = f"{truly_wrong:.1%}", f"{truly_wrong <= expit(-LN_10):.0%}"
    rows = [["The truth", *(f"{each:.1f}" for each in plus_one), *truth]]
    for name, group in GROUPS.items():
        with without_offsets():
            without = _simulated_figures(*group)
        pairs = zip(_simulated_figures(*group), without, strict=True)
        rows.append([name, *(f"{ours} ({theirs})" for ours, theirs in pairs)])
    headers = ["Simulated test", "Cautious +1", "Bold +1", "Bold ±2 misleads", "Bold ±2 given 10"]
    text = f"""
Equally skilled simulated people rate from −2 to +2. The cautious seldom leave 0, and the bold
seldom leave the ends. The first two figures are the likelihood ratio of one rating of +1, as a
geometric mean over {RUNS} tests. The third is how often a bold person's ±2 should mislead, by its
ratio, and the last is how often that ratio is stated as 10 or more. In brackets are the figures
with no allowance for each person's use of the scale.

{markdown_table(headers, rows)}"""
    return Section("Cautious and bold raters", SIMULATED_TUNED, text)

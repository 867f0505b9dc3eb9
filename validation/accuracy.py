"""AUCs against pROC, and the honesty of their intervals."""

import json
from pathlib import Path

import numpy as np
import polars as pl

import facegauge as fg
from facegauge.casework.accuracy.mean_auc import overall_auc
from facegauge.simulate.ratings import FIVE_POINT, SEVEN_POINT, rating_test
from facegauge.stats.arrays import Z95
from facegauge.stats.delong import Aucs, difference_interval
from validation.promises import (
    NOTHING_TO_TUNE,
    SIMULATED,
    SIMULATED_TUNED,
    Section,
    promise,
    rate_at_least,
)
from validation.raters import RATERS
from validation.tables import REAL_DATA, markdown_table, span

PROC = json.loads((Path(__file__).parents[1] / "tests/reference/roc/proc.json").read_text())
TRUE_AUCS = (0.55, 0.7, 0.8, 0.9, 0.95, 0.99)
LENGTHS = ((4, 4), (12, 8), (42, 42), (10, 60), (150, 150))
RUNS = 4000


def against_proc(name):
    """Ours and pROC's, for each figure of a stored case."""
    case = {key: np.array(value, float) for key, value in PROC["cases"][name].items()}
    people = Aucs(case["ratings"], case["same"] == 1)
    machine = Aucs(np.where(np.isnan(people.scores), np.nan, case["machine"]), people.same)
    ours = {
        "auc": people.auc,
        "se": people.se,
        "machine_auc": machine.auc,
        "covariance": (people.influence * machine.influence).sum(axis=1),
    }
    return {figure: (values, case[figure]) for figure, values in ours.items()}


def coverage(rater, area, length, runs, rng):
    """How often our interval, and the usual one of ±1.96 standard errors, holds the true AUC."""
    found = Aucs(*rater.ratings(area, *length, runs, rng))
    ours = (found.lower <= area) & (area <= found.upper)
    return ours.mean(), (np.abs(found.auc - area) <= Z95 * found.se).mean()


def false_verdicts(area, length, runs, rng):
    """How often a person is called better or worse than a machine of the very same AUC."""
    person, machine = (
        Aucs(*RATERS[name].ratings(area, *length, runs, rng)) for name in ("7 points", "continuous")
    )
    lower, upper = difference_interval(person, machine)
    return ((lower > 0) | (upper < 0)).mean()


def crowd_checks(design, runs):
    """Coverage of the mean AUC; the stated reliability; the real correlation with a fresh test."""
    tests = (rating_test(200, 1000, seed, design=design).ratings for seed in range(1000, 1060))
    truth = np.mean([Aucs(each.values, each.same).auc.mean() for each in tests])
    rows = []
    for seed in range(runs):
        test = rating_test(seed=seed, design=design)
        given, fresh = test.ratings, test.fresh(design.n_items, seed).ratings
        first, second = (Aucs(each.values, each.same) for each in (given, fresh))
        overall = overall_auc(first)
        again = np.corrcoef(first.auc, second.auc)[0, 1]
        rows.append((overall.lower <= truth <= overall.upper, overall.reliability, again))
    return np.mean(rows, axis=0)


def _agreement():
    rows = []
    for name in PROC["cases"]:
        gaps = {key: np.abs(np.subtract(*both)).max() for key, both in against_proc(name).items()}
        shown = (f"{gaps[key]:.0e}" for key in ("auc", "se", "covariance"))
        rows.append((name.replace("_", " "), *shown))
    text = f"""
`accuracy` gives the partnership paper's baseline AUCs. The table has the largest differences from
R's {PROC["made_by"]}, on simulated ratings.

{markdown_table(["Ratings", "AUC", "Standard error", "Covariance with a machine"], rows)}"""
    return Section("AUCs against pROC", SIMULATED, text)


def _real_agreement():
    stored = pl.read_csv(
        REAL_DATA / "reference/fingerprint-examiners-auc.csv",
        schema_overrides={"person": pl.String},
    )
    people = fg.accuracy(REAL_DATA / "ratings/fingerprint-examiners.csv").people
    both = people.join(stored, "person", suffix="_proc")
    area = (both["auc"] - both["auc_proc"]).abs().max()
    error = (both["se"] - both["delong_se"]).abs().max()
    text = f"""
For the {both.height} people of fingerprint-examiners, the AUCs of `accuracy` differ from those of
R's pROC by at most {area:.0e}, and their standard errors by at most {error:.0e}. The figures from
pROC were stored to six places."""
    return Section("Real AUCs against pROC", NOTHING_TO_TUNE, text)


def _coverage(rng):
    rows, covered = [], []
    for length in LENGTHS:
        for name, rater in RATERS.items():
            ours, usual = np.transpose([coverage(rater, a, length, RUNS, rng) for a in TRUE_AUCS])
            shares = (f"{share:.1%}" for share in (*ours, usual.min()))
            rows.append((f"{length[0]} + {length[1]}", name, *shares))
            covered.extend(ours)
    headers = ["Same + different", "Rater", *(f"AUC {area}" for area in TRUE_AUCS), "Usual, worst"]
    perfect = Aucs(np.arange(20.0)[None], np.arange(20) >= 8)
    text = f"""
Each cell is the share of {RUNS:,} simulated raters whose 95% interval holds their true AUC. With
"unequal spread", the evidence varies twice as much on same-identity items. With "blunders", half of
the shortfall from an AUC of 1 comes from same-identity items that get the lowest rating.

For comparison, the last column has the row's worst coverage by the usual interval, which is ±1.96
of DeLong's standard errors. That interval has no width for a perfect score. On 12 + 8 items, ours
runs from {perfect.lower.item():.3f} to 1.

{markdown_table(headers, rows)}"""
    row = promise(
        "A person's 95% interval for AUC covers the truth, at any length and on any scale.",
        f"It covers {span(covered)} in {len(covered)} designs, with a median of "
        f"{np.median(covered):.1%}.",
        [rate_at_least(share, 0.95, RUNS) for share in covered],
    )
    return Section("Coverage of a person's AUC", SIMULATED_TUNED, text, [row])


def _against_a_machine(rng):
    rows = [
        (f"{n[0]} + {n[1]}", *(f"{false_verdicts(a, n, RUNS, rng):.1%}" for a in TRUE_AUCS))
        for n in LENGTHS
    ]
    text = f"""
Each cell is the share of {RUNS:,} simulated people who are called better or worse than a machine of
the same true AUC. It should be at most 5%.

{markdown_table(["Same + different", *(f"AUC {area}" for area in TRUE_AUCS)], rows)}"""
    return Section("False verdicts against a machine", SIMULATED, text)


def _crowds(runs=1000):
    rows = []
    for design in (FIVE_POINT, SEVEN_POINT):
        covered, stated, real = crowd_checks(design, runs)
        size = f"{design.n_people} people × {design.n_items} items"
        rows.append((size, f"{covered:.1%}", f"{stated:.2f}", f"{real:.2f}"))
    headers = ["Study", "Coverage of the mean", "Stated reliability", "r with a fresh test"]
    text = f"""
Each row is {runs:,} simulated studies with new people and new items. The stated reliability should
be near the correlation between people's AUCs on this test and on a fresh one.

{markdown_table(headers, rows)}"""
    return Section("The group's mean and the reliability", SIMULATED, text)


def sections():
    rng = np.random.default_rng(0)
    against_a_machine = _against_a_machine(rng)
    real = [_real_agreement()] if REAL_DATA.is_dir() else []
    return [*real, _agreement(), _coverage(rng), against_a_machine, _crowds()]

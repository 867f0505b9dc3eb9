"""The real sets of ratings, and whether the methods for casework were tuned on them."""

from functools import cache

import numpy as np

import facegauge as fg
from facegauge.casework.accuracy.options import AccuracyOptions
from facegauge.io import gate
from facegauge.io.machine import read_machines
from validation.promises import (
    REAL_FRESH,
    REAL_TUNED,
)
from validation.tables import REAL_DATA, listed

RATINGS = REAL_DATA / "ratings"
#: The sets on which methods or constants for casework were chosen.
TUNED_ON = ("fingerprint-examiners", "true-false", "radiologists", "fingerprint-black-box")
#: The sets that were only measured. One that leads to a change of method moves to `TUNED_ON`.
FRESH = ("face-memory-confidence", "demogpairs", "mammograms")
ALL_SETS = FRESH + TUNED_ON
#: What each set holds and whose it is, under what was tuned on it.
CREDITS = {
    "The methods for ratings and casework were tuned on these public sets:": {
        "fingerprint-examiners": "fingerprint examiners' ratings (Busey et al. 2022)",
        "fingerprint-black-box": "fingerprint examiners' conclusions (Ulery et al. 2011)",
        "true-false": "people's chances that statements are true "
        "(Martinie, Wilkening and Howe 2020)",
        "radiologists": "ratings by radiologists and an algorithm (Hupse et al. 2013)",
    },
    "Pairing, fusion and likelihood ratios were not tuned on the next three, though monitoring "
    "and\nthe limits for a real attempt were. Each study says if it used one for anything else.": {
        "face-memory-confidence": "ratings of faces as old or new "
        "(Fallow and Lindsay, in the Confidence Database)",
        "demogpairs": "ratings of pairs of faces by people and two networks "
        "(Estévez-Almenzar and colleagues)",
        "mammograms": "calls by readers and two networks (Makino et al. 2022)",
    },
    "Of the rest, the first two were used to tune the verdicts on change:": {
        "face-memory": "answers to a face memory test (Open-Source Psychometrics Project)",
        "cfmt": "answers to the Cambridge Face Memory Test (Wegrzyn et al. 2019)",
        "word-retest": "answers to a test of word learning on two days (E. James, GorillaR)",
        "orl": "photographs of faces (Olivetti Research Laboratory; Samaria and Harter 1994)",
    },
}


def marked(name):
    return f"{name} ({'not tuned on' if name in FRESH else 'tuned on'})"


@cache
def real(name):
    return gate.read(gate.propose(AccuracyOptions(RATINGS / f"{name}.csv")))["ratings"]


@cache
def machines_of(name):
    """The set's machines, or None if it has none."""
    file = RATINGS / f"{name}-machine.csv"
    if not file.exists():
        return None
    options = AccuracyOptions(real(name), machine=(file,))
    return read_machines(gate.read(gate.propose(options))["machine"])


def scores_on(machine, ratings):
    """The machine's score for each of the ratings' items."""
    score_of = dict(zip(machine.items, machine.scores, strict=True))
    return np.array([score_of[item] for item in ratings.items])


def halves(ratings, seed):
    """The items dealt at random into a test and a set of new cases, with like shares of matches."""
    rng = np.random.default_rng(seed)
    kinds = [rng.permutation(np.flatnonzero(kind)) for kind in (ratings.same, ~ratings.same)]
    dealt = np.concatenate(kinds)
    return ratings.take_items(np.sort(dealt[::2])), ratings.take_items(np.sort(dealt[1::2]))


def data_of(names):
    """How the table of promises describes these sets, for a method of casework."""
    fresh = [name for name in dict.fromkeys(names) if name in FRESH]
    if not fresh:
        return REAL_TUNED
    return f"{REAL_TUNED} except {listed(fresh)}" if set(names) - set(fresh) else REAL_FRESH


def credited_list():
    return "\n\n".join(
        f"{tuning}\n\n" + "\n".join(f"- `{name}` has {credit}." for name, credit in sets.items())
        for tuning, sets in CREDITS.items()
    )


def half_policy(name, seed):
    """What `route` makes of the first of a set's halves."""
    return fg.route(halves(real(name), seed)[0], seed=seed).policy


@cache
def kept_policy(name, seed):
    """The same, fitted once for the studies that share it."""
    return half_policy(name, seed)

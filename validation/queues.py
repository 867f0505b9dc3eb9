"""Queues: cases that arrive one at a time or a day at once, against the batches of release 0.2.0.

The release's own code is taken from git.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

import facegauge as fg
from validation.casework import CASES, papers_pairs, wrong_calls
from validation.promises import (
    REAL_TUNED,
    Cut,
    Section,
    at_most,
    mean_at_most,
    promise,
)
from validation.real_sets import RATINGS, halves, machines_of, marked, real, scores_on
from validation.replay import Arrivals, InMemory, ThroughTheApi, loads_of, work
from validation.tables import by_set, markdown_table, span

RELEASE, SPLITS, DAY = "f17e3cf", 20, 400
#: How far the looks and anyone's load may stray, as shares, and how much of the gain may be lost.
LOOKS_MARGIN, LOAD_MARGIN, GAIN_MARGIN = 0.05, 0.10, 0.02


class Setting(NamedTuple):
    name: str
    looks: float
    max_load: float
    has_machine: bool = False


SETTINGS = (
    Setting("fingerprint-examiners", 2, 1),
    Setting("fingerprint-examiners", 1.5, 1),
    Setting("fingerprint-examiners", 2, 2),
    Setting("true-false", 2, 1),
    Setting("radiologists", 2, 1),
    Setting("radiologists", 1, 1, has_machine=True),
)


def released_batches():
    """For each setting: the wrong calls and the looks of each split."""
    here = Path(__file__).parent
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=here.parent)
        subprocess.run(["tar", "-xC", folder], input=archive, check=True)
        printed = subprocess.check_output(
            [sys.executable, here / "released_batches.py", RATINGS, str(SPLITS)],
            input="\n".join(map(json.dumps, SETTINGS)),
            env=os.environ | {"PYTHONPATH": os.pathsep.join([f"{folder}/src", folder])},
            text=True,
        )
    return [np.transpose(json.loads(line)) for line in printed.splitlines()]


def one_split(setting, seed):
    """The paper's wrong calls, the queue's one at a time and by days, its looks and its loads."""
    test, fresh = halves(real(setting.name), seed)
    machine = machines_of(setting.name)[0] if setting.has_machine else None
    budget = {"looks": setting.looks, "max_load": setting.max_load}
    policy = fg.route(test, machine=machine, seed=seed, **budget).policy
    n_items = len(fresh.items)
    item = np.random.default_rng(seed).permutation(CASES // n_items * n_items) % n_items
    scores = scores_on(machine, fresh) if machine else None
    arrivals = Arrivals(fresh, scores, item, np.zeros(len(item), bool))
    runs = [work(InMemory(policy, arrivals), at_once) for at_once in (1, DAY)]
    if seed == 0:
        with ThroughTheApi.opened(policy, arrivals) as queue:
            looks, sides = work(queue, 1)
        assert looks == runs[0][0]
        assert (sides == runs[0][1]).all()
    return (
        papers_pairs(test, fresh),
        [wrong_calls(sides, arrivals.same) for _, sides in runs],
        [len(looks) / len(item) for looks, _ in runs],
        [loads_of(looks, policy) for looks, _ in runs],
    )


def _row(found):
    setting, wrong = found.setting, (found.released, *found.ours.T)
    return [
        marked(setting.name) + (", with its machine" if setting.has_machine else ""),
        setting.looks,
        setting.max_load,
        *(f"{Cut.of(found.paper, each).value:.1%}" for each in wrong),
        "; ".join(span(found.looks[:, way], ".2f") for way in (0, 1)),
        "; ".join(span(found.loads[:, way], ".2f") for way in (0, 1)),
    ]


class Outcome(NamedTuple):
    """One setting's results. Each array has a row for each split."""

    setting: Setting
    paper: np.ndarray
    released: np.ndarray
    #: The rest have a column for cases that arrive one at a time, and one for a day's at once.
    ours: np.ndarray
    looks: np.ndarray
    loads: np.ndarray


def _outcome(setting, released):
    splits = (one_split(setting, seed) for seed in range(SPLITS))
    paper, ours, looks, loads = zip(*splits, strict=True)
    extremes = [[(each.min(), each.max()) for each in split] for split in loads]
    return Outcome(setting, *map(np.array, (paper, released[0], ours, looks, extremes)))


def _budget(arrival, way, outcomes):
    looks = max(np.abs(each.looks[:, way] / each.setting.looks - 1).max() for each in outcomes)
    loads = max(np.abs(each.loads[:, way] - 1).max() for each in outcomes)
    return promise(
        f"A queue keeps its looks within {LOOKS_MARGIN:.0%} and loads within {LOAD_MARGIN:.0%}, "
        f"when cases arrive {arrival}.",
        f"At worst, the looks strayed by {looks:.1%} and a person's load by {loads:.1%}.",
        [at_most(looks, LOOKS_MARGIN), at_most(loads, LOAD_MARGIN)],
    )


def _promises(outcomes):
    cuts = {
        each.setting.name: Cut.of(each.paper, each.ours[:, 0])
        for each in outcomes
        if (each.setting.looks, each.setting.max_load) == (2, 1)
    }
    losses = [(each.ours[:, 0] - each.released) / each.paper.mean() for each in outcomes]
    return [
        promise(
            "A queue makes fewer wrong calls than the paper's pairs, at the same two looks a case.",
            f"With even loads, it makes fewer by {by_set({k: c.value for k, c in cuts.items()})}.",
            [cut.check() for cut in cuts.values()],
        ),
        promise(
            f"A queue keeps the gain of release 0.2.0's batches, to {100 * GAIN_MARGIN:g} points.",
            f"Its gain differs by {span(-100 * np.mean(losses, axis=1), '+z.1f')} points.",
            [mean_at_most(loss, GAIN_MARGIN) for loss in losses],
        ),
        _budget("one at a time", 0, outcomes),
        _budget(f"{DAY} at once", 1, outcomes),
    ]


def sections():
    if not RATINGS.is_dir():
        return []
    outcomes = [_outcome(*each) for each in zip(SETTINGS, released_batches(), strict=True)]
    headers = ["Data", "`--looks`", "`--max-load`", "0.2.0's batches", "One at a time"]
    text = f"""
The sets are split {SPLITS} times as in [routing](#routing-on-complete-real-data), and the cases
reach a queue in random order. Either each is closed before the next arrives, or {DAY} arrive at
once, as a day's work. The first split goes through the server's API. It must give the same looks
and calls as the quicker replay of the queue's rules that the other splits use.

The three middle columns say how many fewer wrong calls there are than with the paper's pairs. The
first of them runs the code of release 0.2.0, which kept each batch to the budget. The last two
columns have the range over the splits of the looks a case, and of anyone's load as a multiple of
their share. Each gives it for cases one at a time, and then by days.

{markdown_table([*headers, f"{DAY} a day", "Looks", "Load"], map(_row, outcomes))}"""
    return [Section("Queues", REAL_TUNED, text, _promises(outcomes))]

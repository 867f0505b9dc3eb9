"""Building items: the triad paper's section 2, its give-away, and the search for label errors."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import facegauge as fg
from facegauge.io.embeddings import read_embeddings
from facegauge.simulate.gallery import cued_gallery, embedding_gallery
from facegauge.stimuli.build.cues import EDGE
from facegauge.stimuli.build.screening import screen
from facegauge.stimuli.gallery import arrange
from validation.promises import (
    REAL_FRESH,
    SIMULATED,
    SIMULATED_TUNED,
    Section,
)
from validation.tables import REAL_DATA, markdown_table

ORL = REAL_DATA / "faces" / "orl-embeddings.csv"
N_GALLERIES, N_FAULTS = 10, 50
STRATEGIES = ("machine", "middle_trick", "least_alike_trick", "learnt_trick")


def like_the_papers(seed):
    return embedding_gallery(44, 35, difficulty=1.0, seed=seed)


def mean_figures(galleries, names, **options):
    summaries = [fg.build(gallery, **options).summary for gallery in galleries]
    return [np.mean([summary[name] for summary in summaries]) for name in names]


def galleries():
    seeds = range(N_GALLERIES)
    yield "Like the paper's: 44 × 35", [like_the_papers(seed) for seed in seeds], 225
    for name, difficulty in (("Easy", 0.8), ("Hard", 1.2), ("Very hard", 2.0)):
        simulated = [embedding_gallery(difficulty=difficulty, seed=seed) for seed in seeds]
        yield f"{name}: 150 × 10", simulated, 225


def the_papers_table():
    names = ("machine_accuracy", "n_identities")
    simulated = [like_the_papers(seed) for seed in range(N_GALLERIES)]
    accuracy, identities = mean_figures(simulated, names, count=225, method="hardest")
    rows = [
        ("The algorithm as a test-taker", "13.8%", f"{accuracy:.1%}"),
        ("Images per identity in the test", "15.47", f"{675 / identities:.2f}"),
    ]
    return markdown_table(["Section 2", "Paper", "Ours, simulated"], rows)


def strategy_tables(samples):
    triads, pairs = [], []
    for name, sample, count in samples:
        for method in ("hardest", "balanced"):
            names = [f"{strategy}_accuracy" for strategy in STRATEGIES]
            figures = mean_figures(sample, names, count=count, method=method)
            triads.append([name, count, method, *(f"{figure:.0%}" for figure in figures)])
        options = {"count": 84, "kind": "pairs"}
        aucs = [
            mean_figures(sample, ["machine_auc"], method=method, **options)[0]
            for method in ("hardest", "balanced")
        ]
        pairs.append([name, *(f"{value:.2f}" for value in aucs)])
    strategies = ["Most alike", "Middle", "Least alike", "Learnt"]
    return (
        markdown_table(["Gallery", "Triads", "Method", *strategies], triads),
        markdown_table(["Gallery", "AUC, hardest", "AUC, balanced"], pairs),
    )


def suspected(gallery, identities):
    arranged = arrange(replace(gallery, identities=tuple(identities)))
    return {arranged.images[suspect.image] for suspect in screen(arranged)}


def screening_row(name, gallery):
    rng, who = np.random.default_rng(0), np.array(gallery.identities, object)
    groups, images = np.array(gallery.groups or [""] * len(who)), np.array(gallery.images)
    innocent = suspected(gallery, who)
    misfiled = split = 0
    for image in rng.choice(len(who), N_FAULTS, replace=False):
        own, labels = np.flatnonzero(who == who[image]), who.copy()
        labels[image] = rng.choice(who[(groups == groups[image]) & (who != who[image])])
        misfiled += images[image] in suspected(gallery, labels)
        labels = who.copy()
        labels[own[::2]] = "second label"
        split += bool(set(images[own]) & suspected(gallery, labels) - innocent)
    found = (f"{misfiled / N_FAULTS:.0%}", f"{split / N_FAULTS:.0%}")
    return [name, f"{len(innocent)} of {len(who):,}", *found]


def cue_table():
    rows = []
    for name, n_days in (("Up to 3 days each", 3), ("One day each", 1)):
        found = {kind: [] for kind in ("triads", "pairs", "lists")}
        for seed in range(5):
            with TemporaryDirectory() as folder:
                gallery = cued_gallery(Path(folder), n_days=n_days, seed=seed)
                for kind, own in found.items():
                    own.append(cue_figures(gallery, folder, kind))
        rows += [
            [name, kind, *(f"{100 * each:.0f}" for each in np.mean(own, axis=0))]
            for kind, own in found.items()
        ]
    headers = [
        "Date, `hardest`",
        "Default",
        "Brightness, `hardest`",
        "Default",
        "Model, cues left",
        "Default",
    ]
    return markdown_table(["Gallery", "Items", *headers], rows)


def cue_figures(gallery, folder, kind):
    hardest, default = (
        fg.build(gallery, images=folder, kind=kind, count=90, method=each)
        for each in ("hardest", "balanced")
    )
    edges = [
        each.cues.filter(cue=cue).select(EDGE).item()
        for cue in ("date", "brightness")
        for each in (hardest, default)
    ]
    blind = fg.build(replace(gallery, attributes=pl.DataFrame()), kind=kind, count=90)
    return [*edges, blind.summary["machine_accuracy"], default.summary["machine_accuracy"]]


def _the_papers():
    text = f"""
`facegauge build EMBEDDINGS --count 225 --method hardest` is the triad paper's construction. Its
photographs are not available, so the simulated gallery's size and noise were set from the two
figures below. The table shows that the construction can produce them, and is no independent check.

{the_papers_table()}"""
    return Section("The triad paper's way of building items", SIMULATED_TUNED, text)


def _tables(samples):
    """The tables of tricks on triads, of tricks on pairs, and of label errors."""
    screening = markdown_table(
        ["Gallery", "Flagged with no fault", "Misfiled image found", "Split identity found"],
        [screening_row(name, sample[0]) for name, sample, _ in samples],
    )
    return *strategy_tables(samples), screening


def _real():
    triads, pairs, screening = _tables([("orl, with dlib", [read_embeddings(ORL)], 60)])
    text = f"""
`build` chooses items with a face model. Someone who saw only that model's similarities could try a
trick: take the most alike, the middle or the least alike pair of a triad to be one person, or learn
which from other items. The table has each trick's accuracy, where chance is 33%. If "most alike"
stays high under `balanced`, the gallery has too few triads that fool the model.

{triads}
The next table has the model's AUC on 84 pairs (`--kind pairs`). If it is far below 0.5, someone can
pass the test by calling the alike pairs different.

{pairs}
Last, {N_FAULTS} errors of each kind are planted in the labels, one at a time. A misfiled image has
another identity's label, and a split identity has half of its images under a second label.

{screening}
None of this measures how hard people find the items."""
    return Section("Items built from real photographs", REAL_FRESH, text)


def _simulated():
    triads, pairs, screening = _tables(list(galleries()))
    text = f"""
These tables repeat the study of real photographs on simulated galleries, whose sizes are given as
identities × images. The first two have means over {N_GALLERIES} galleries, and the last uses one.

{triads}
{pairs}
{screening}"""
    return Section("Items built from simulated galleries", SIMULATED, text)


def _cues():
    text = f"""
A photograph's date or brightness can give away which images show one person. Both cues are planted
in 5 simulated galleries of 120 × 8 drawn faces, and `build` makes 90 items from each.

The first four figures are the best trick's edge over chance in points, under `--method hardest` and
under the default. Removing a cue gives up some hard items, so the last two are the percentage that
the model gets right with the cues left in, and by default. When each person was photographed on one
day, few other people's images share that date, so the cue may be impossible to remove.

{cue_table()}"""
    return Section("Cues that give an answer away", SIMULATED, text)


def sections():
    real = [_real()] if ORL.is_file() else []
    return [*real, _simulated(), _cues(), _the_papers()]

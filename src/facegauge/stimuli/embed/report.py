"""What became of each photograph."""

import numpy as np

from facegauge import words
from facegauge.io.stimuli import Stimuli
from facegauge.report.page import (
    Block,
    Card,
    Chart,
    ContactSheet,
    Figure,
    Findings,
    Page,
    Picture,
    Section,
    Table,
)
from facegauge.report.palette import BLUE, GREY
from facegauge.stimuli.embed.analysis import NO_FACE, SEVERAL_FACES, Embedded
from facegauge.stimuli.embed.methods import methods

_SKIPPED_SHOWN = 60
_PICTURES_PER_CARD = 3
#: The chart's last bar is for people with this many images or more.
_MANY_IMAGES = 10
#: An AUC below this is called poor. A judgment.
_POOR_AUC = 0.9


def findings(embedded: Embedded) -> Findings:
    """The opening of the report: how many faces were embedded, how well, and what was left out."""
    summary = embedded.summary
    faces, people = words.count(summary["n_images"], "face"), summary["n_identities"]
    headline = f"The face model described {faces} of {words.count(people, 'person')}."
    next_step = "Build a test from these faces."
    points = [
        f"The model is {embedded.model}. Of the identities, "
        f"{summary['n_identities_with_two_images']:,} have two or more usable images."
    ]
    if summary["auc"] is not None:
        headline += f" {auc_in_words(summary['auc'])}"
        points.append(f"It tells them apart with an AUC of {words.number(summary['auc'], 3)}.")
    if summary["n_skipped"]:
        reasons = "; ".join(f"{why}: {n:,}" for why, n in summary["skipped"].items())
        skipped = words.count(summary["n_skipped"], "image")
        headline += f" It could not use {words.count(summary['n_skipped'], 'photograph')}."
        next_step = "Mend or replace any left-out photographs that you need. Then build a test."
        points.append(f"Left out {skipped} ({reasons}). They are listed in skipped.csv.")
    if summary["auc"] is not None and summary["auc"] < _POOR_AUC:
        next_step = "Check the labels and the photographs: that is poor for a face model."
    if not summary["n_identities_with_two_images"]:
        headline += " Nobody has two usable photographs, so no test can be built yet."
        next_step = "To build one, add more photographs of each person, labelled as theirs."
    if summary["n_from_cache"]:
        points.append(f"Reused earlier work on {words.count(summary['n_from_cache'], 'image')}.")
    if embedded.photos.groups is None:
        points.append(
            "To match foils on sex or ethnicity, list the images in a CSV with a group column. "
            "Its other columns, such as date, expression and camera, are matched too."
        )
    caution = "These descriptions can identify people: keep them as safe as the photographs."
    return Findings(headline, points, [caution], next_step=next_step)


def auc_in_words(auc: float) -> str:
    """A model's AUC, as the chance that it ranks a pair of one person above a pair of two."""
    share = "over 99.9%" if 0.999 < auc < 1 else words.percent(auc, 1)
    return (
        "It finds two photographs of one person more alike than two of different people "
        f"{share} of the time."
    )


def sections(embedded: Embedded) -> list[Section]:
    """The images left out, if any were, and the usable images of each identity."""
    counts = Table("Usable images, fewest first", embedded.identities, file="identities.csv")
    if embedded.skipped.is_empty():
        return [Section("In brief", [_counts_chart(embedded), counts])]
    first = Section("In brief", [_counts_chart(embedded), *_skipped(embedded)])
    return [first, Section("Identities", [counts])]


def _counts_chart(embedded: Embedded) -> Chart:
    def draw(figure: Figure) -> None:
        axes, n_images = figure.subplots(), embedded.identities["n_images"].to_numpy()
        n_people = np.bincount(n_images.clip(max=_MANY_IMAGES), minlength=_MANY_IMAGES + 1)
        names = [*map(str, range(_MANY_IMAGES)), f"{_MANY_IMAGES}+"]
        axes.bar(names, n_people, color=[GREY, GREY, *[BLUE] * (_MANY_IMAGES - 1)])
        axes.set(xlabel="Usable photographs", ylabel="People")
        axes.locator_params(axis="y", integer=True)
        axes.grid(False, axis="x")

    caption = "It takes two photographs of a person to make a matching pair."
    return Chart("images", "How many photographs each person has", caption, draw, height=2.2)


def _skipped(embedded: Embedded) -> list[Block]:
    """A table of the images left out, and pictures of those that show no face or several."""
    blocks: list[Block] = [
        Table("Photographs that were left out", embedded.skipped, file="skipped.csv")
    ]
    cards = []
    for reason in (SEVERAL_FACES, NO_FACE):
        matching = embedded.skipped["reason"].str.starts_with(reason)
        images = embedded.skipped["image"].filter(matching).head(_SKIPPED_SHOWN).to_list()
        jpegs = Stimuli(embedded.photos.folder).thumbnails(images)
        pictures = [Picture(jpegs[image], image) for image in images]
        cards += [
            Card(reason.capitalize(), pictures[start : start + _PICTURES_PER_CARD])
            for start in range(0, len(pictures), _PICTURES_PER_CARD)
        ]
    if cards:
        note = "Crop these to one upright face, and give the photographs again."
        blocks.append(ContactSheet("Pictures without exactly one face", cards, note))
    return blocks


PAGE = Page("Faces as vectors", findings, sections, methods)

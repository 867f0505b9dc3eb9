"""The report of `build`."""

import math

import numpy as np
import polars as pl

from facegauge import words
from facegauge.core.ids import pick
from facegauge.report.page import Axes, Block, Chart, Figure, Findings, Page, Section, Table
from facegauge.report.palette import BLUE, GREY, INK, ORANGE
from facegauge.spelling import option
from facegauge.stats.arrays import Floats
from facegauge.stimuli.build import opening
from facegauge.stimuli.build.analysis import Build
from facegauge.stimuli.build.contact_sheets import suspect_blocks
from facegauge.stimuli.build.cues import EDGE
from facegauge.stimuli.build.methods import methods

_LABELS = {
    "most_alike": "Most alike\n(the model)",
    "middle": "Middle",
    "least_alike": "Least alike",
    "learnt": "Learnt from\nother items",
}


def findings(test: Build) -> Findings:
    headline, next_step = opening.answer(test)
    return Findings(headline, _points(test), _cautions(test), next_step=next_step)


def _cue_points(test: Build) -> list[str]:
    """Sentences on the strongest harmless cue, the cues weakened, and what was not checked."""
    cues, points = test.cues, []
    if cues.height and not opening.telling_cues(test):
        best = cues.row(0, named=True)
        points.append(
            f"Of {words.count(cues.height, 'cue')} other than identity, the best is {best['cue']}, "
            f"which scores {words.percent(best['accuracy'])} where chance is "
            f"{words.percent(best['chance'])}."
        )
    weakened = cues.filter(pl.col("edge_at_first") - EDGE > opening.LARGE_EDGE)
    if weakened.height:
        points.append(f"Images were replaced to weaken these cues: {', '.join(weakened['cue'])}.")
    unchecked = (
        "Expression, pose and clothes are checked only where the manifest has a column for them"
        if test.stimuli
        else f"Without {option('images')}, the images themselves were not checked for cues"
    )
    return [*points, f"{unchecked}, so look through the items."]


def _points(test: Build) -> list[str]:
    """Sentences that describe the test: its reuse of images, its cues, and any revision."""
    summary, options = test.summary, test.options
    most = words.count(summary["most_items_per_identity"], "item")
    reuse = int(np.bincount(test.shown.ravel()).max())
    again = f"in more than {reuse} items" if reuse > 1 else "twice"
    trick, trick_accuracy = opening.best_trick(test)
    points = [
        f"The {options.method} method used {summary['n_identities']:,} of the gallery's "
        f"{summary['n_gallery_identities']:,} identities, and found "
        f"{words.count(summary['n_suspects'], 'suspect image')}.",
        f"No image is used {again}, and no identity appears in more than {most}.",
    ]
    if trick_accuracy is not None:
        points.append(
            f"The best similarity trick, to {trick}, gets {words.percent(trick_accuracy)}."
        )
    if "n_absent" in summary:
        points.append(
            f"Lists have {options.candidates} candidates; {summary['n_absent']:,} lack the mate."
        )
    if test.kind.is_rated:
        points.append(
            f"{summary['n_same']:,} of the pairs show one identity. The model's AUC is "
            f"{words.number(summary['machine_auc'])}."
        )
    points += _cue_points(test)
    if options.pools > 1:
        points.append(f"The {options.pools} pools share no identity.")
    if test.groups is None:
        points.append("The gallery has no groups, so foils were not matched on sex or ethnicity.")
    if test.earlier.items:
        points.append(
            f"Kept {words.count(summary['n_kept'], 'item')} under the same ids, and added "
            f"{summary['n_items'] - summary['n_kept']:,}. {_rejected_images_in_words(test)}"
        )
    if test.n_set_aside:
        points.append(
            f"Set aside {words.count(test.n_set_aside, 'image')} as near-duplicates or suspected "
            "label errors: see suspects.csv."
        )
    points.append(
        f"The items were chosen against {summary['chosen_by']}, so they cannot measure that model"
        + (", nor weigh it as a partner." if test.kind.is_rated else ".")
    )
    return points


def _rejected_images_in_words(test: Build) -> str:
    """A sentence on whether the images of rejected items are still in the test.

    Some may be: lists share their candidates, so rejecting one bars only its probe.
    """
    rejected = {image for item in test.earlier.rejected for image in item.images}
    still_used = rejected.intersection(pick(test.gallery.images, test.shown.ravel()))
    if not still_used:
        return "No image of a rejected item is used."
    return (
        f"No probe of a rejected list is used, but other lists show {len(still_used):,} of the "
        f"rejected lists' {len(rejected):,} images. To keep an image out, name it in "
        f"{option('exclude')} and reject each list that shows it."
    )


def _cautions(test: Build) -> list[str]:
    """Warnings that the test may be passed by a trick, be too easy, or have a wrong key."""
    summary, cautions = test.summary, []
    if telling := opening.telling_cues(test):
        remedy = (
            "Replacing images did not remove it. Add more varied photographs of each "
            f"identity, ask for fewer items, or hide more with {option('mask', True)}."
            if test.options.method == "balanced"
            else "The balanced method chooses items to remove it."
        )
        cautions += [
            f"People can learn that cue. {remedy}",
            *map(opening.cue_in_words, telling[1:4]),
        ]
    trick, trick_accuracy = opening.best_trick(test)
    if opening.yields_to_a_trick(test):
        cautions.append(
            f"Someone who sees as this model does scores {words.percent(trick_accuracy)} with a "
            f"trick: {trick}. The balanced method closes that gap."
        )
    if opening.is_easy(test):
        cautions.append(
            "This gallery has few items that are hard for this model, so people may find the test "
            "easy. Pilot it; more identities and more varied photographs give harder items."
        )
    if flagged := summary["n_items_with_suspects"]:
        cautions.append(
            f"A near-duplicate or a suspected label error is in {words.count(flagged, 'item')}, "
            "whose key may be wrong. See the notes in review.csv."
        )
    if opening.has_familiar_face(test):
        cautions.append(
            f"{test.identities['identity'][0]} appears in {summary['most_items_per_identity']:,} "
            "items, so people will learn that face. Add identities, or set "
            f"{option('max_per_identity')}."
        )
    if unknown := int(np.isnan(test.similarities).any(axis=1).sum()):
        cautions.append(
            f"One of the three scores is missing in {words.count(unknown, 'triad')}, which the "
            "accuracies leave out."
        )
    return cautions


def sections(test: Build) -> list[Section]:
    """The checks and the items; then cues, similarity tricks, coverage and suspects."""
    coverage: list[Block] = [appearances(test)]
    if test.groups is not None:
        coverage.append(Table("Groups", test.groups, file="groups.csv", decimals=2))
    body = [
        Section("Can likeness alone pass the test?", [strategies(test), similarities(test)]),
        Section("Who is shown", coverage),
        Section("Duplicates and label errors", suspect_blocks(test)),
    ]
    if test.cues.is_empty():
        return [opening.first_section(test), *body]
    note = (
        "Each row imagines someone who sees only that cue, and answers by the best of a few "
        "tricks. Where the answer is yes or no, both kinds of item count equally. “Edge at first” "
        "is how far above chance they scored before any image was replaced."
    )
    cues = Table("Cues other than identity", test.cues, note, file="cues.csv", decimals=2)
    other_cues = Section("Does anything else give the answers away?", [cues])
    return [opening.first_section(test), other_cues, *body]


PAGE: Page[Build] = Page("A test built from a gallery", findings, sections, methods)


def strategies(test: Build) -> Chart:
    """A bar for the accuracy of each way of answering by similarity alone, against chance."""
    scored = {_LABELS[name]: value for name, value in test.accuracies.items() if value is not None}

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        colours = [ORANGE if at else BLUE for at in range(len(scored))]
        bars = axes.bar(
            list(scored), [100 * value for value in scored.values()], 0.6, color=colours
        )
        labels = [words.percent(value) for value in scored.values()]
        axes.bar_label(bars, labels, padding=3, bbox={"color": "white", "pad": 0.5})
        axes.axhline(100 * test.chance, color=INK, linestyle="--", linewidth=1, label="Chance")
        axes.set(ylim=(0, 108), ylabel="Correct (%)")
        axes.grid(False, axis="x")
        axes.legend(loc="lower right", bbox_to_anchor=(1, 0.97))

    choices = "most alike or least alike pairs"
    if "middle" in test.accuracies:
        choices = "most alike, middle or least alike pair"
    caption = (
        "Each bar is someone who sees only the model's similarities, and takes the "
        f"{choices} to be one person."
    )
    if test.accuracies["learnt"] is not None:
        caption += " The last learns which to take from the other half of the test."
    return Chart("strategies", "Accuracy of each strategy", caption, draw, half=True)


def similarities(test: Build) -> Chart:
    """Histograms of the similarities of the test's same and different pairs, and the gallery's."""
    scores = test.similarities
    identity = test.gallery.identity[test.shown].T
    is_same = np.column_stack([identity[a] == identity[b] for a, b in test.kind.compared.values()])
    usual = (test.gallery.mates.typical, test.gallery.ordinary_foils)

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        draw_score_distributions(axes, scores[is_same], scores[~is_same], usual)

    caption = (
        "Lines are the test's pairs; shading is the gallery at large. The more the two lines "
        "overlap, the less likeness says about identity."
    )
    return Chart("similarities", "How alike the pairs are", caption, draw, half=True)


def draw_score_distributions(
    axes: Axes, same: Floats, different: Floats, behind: tuple[Floats, ...] = ()
) -> None:
    """Draw histograms of the similarities of same and of different pairs, as outlines.

    `behind` may hold two more samples, of same and of different pairs, to be shaded for comparison.
    """
    samples = [values[np.isfinite(values)] for values in (same, different, *behind)]
    pooled = np.concatenate(samples)
    edges = np.histogram_bin_edges(pooled, min(30, 4 + math.isqrt(len(pooled))))
    shares = [100 * np.histogram(values, edges)[0] / max(1, len(values)) for values in samples]
    axes.stairs(shares[0], edges, color=BLUE, linewidth=1.8, label="Same identity")
    axes.stairs(shares[1], edges, color=ORANGE, linewidth=1.8, label="Different")
    for share, colour in zip(shares[2:], (BLUE, ORANGE), strict=False):
        axes.stairs(share, edges, color=colour, fill=True, alpha=0.18)
    axes.set(xlabel="The model's similarity", ylabel="Pairs (%)")
    axes.legend(loc="lower right", bbox_to_anchor=(1, 0.97), ncols=2)


def appearances(test: Build) -> Chart:
    """A bar chart of how many identities appear in one item, in two, and so on."""
    counts = np.bincount(test.identities["n_items"].to_numpy())

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        axes.bar(np.flatnonzero(counts), counts[counts > 0], 0.7, color=GREY)
        axes.set(xlabel="Items that an identity appears in", ylabel="Identities")
        axes.set_xlim(0.4, max(8, len(counts)) - 0.4)
        axes.locator_params(integer=True, min_n_ticks=1)

    unused = len(test.gallery.identity_names) - test.identities.height
    caption = (
        "A face that comes up often becomes familiar, and its items get easier. Identities not "
        f"used: {unused:,}. The counts are in identities.csv."
    )
    return Chart("appearances", "How often each identity appears", caption, draw, height=2.2)

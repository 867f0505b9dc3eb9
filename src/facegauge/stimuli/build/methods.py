"""The methods paragraphs of `build`, and of `build --score-pairs`."""

from collections.abc import Iterator

from facegauge.report.methods import exact_percent, listed
from facegauge.report.references import Cite
from facegauge.stimuli.build.analysis import Build
from facegauge.stimuli.build.scored_pairs import ScoredPairs
from facegauge.stimuli.gallery import Cosine
from facegauge.words import count

#: How items of each kind are chosen by each method.
_CHOICES = {
    ("triads", "hardest"): "Each triad took the most alike pair of images of two identities that "
    f"was left, and the least alike other image of either identity ({Cite.TRIAD_PAPER}).",
    ("triads", "balanced"): f"Triads (after {Cite.TRIAD_PAPER}) were chosen to be hard for the "
    "model, in sets matched on their similarities, so that the pair of one identity ranked middle "
    "in at most a third of them and last in at most a third.",
    ("pairs", "hardest"): "The pairs were the least alike of one identity, and the most alike of "
    "two.",
    ("pairs", "balanced"): "As far as the gallery allowed, pairs of one identity were taken near "
    "the model's equal-error similarity, and pairs of two identities just below them.",
    ("lists", "hardest"): "The probes were those whose mate fell furthest below the best foil, and "
    "the foils were the most alike other identities.",
    ("lists", "balanced"): "The foils were the most alike other identities, and probes were chosen "
    "to spread the mate over the ranks of similarity.",
}


def methods(test: Build) -> Iterator[str]:
    """The gallery, how items were chosen from it, the stimuli, and the audit."""
    gallery, options = test.gallery, test.options
    similarity = "a listed score"
    if isinstance(gallery.similarity, Cosine):
        similarity = "the cosine between two images' vectors"
    yield (
        f"The test had {count(len(test.shown), options.kind.removesuffix('s'))}, from a gallery of "
        f"{count(len(gallery.images), 'image')} of "
        f"{count(len(gallery.identity_names), 'identity', 'identities')}. Similarity was "
        f"{similarity}, from the model “{gallery.model}”."
    )
    fate = "were set aside"
    if options.keep_suspects or options.as_published:
        fate = "stayed available"
    yield (
        "The gallery was screened for copies and label errors, with modified z scores "
        f"({Cite.IGLEWICZ_HOAGLIN}) where it was large enough. Any suspect images {fate} "
        f"({len(test.suspected):,} found)."
    )
    yield _CHOICES[options.kind, options.method]
    yield from _design(test)
    yield from _stimuli(test)
    if test.cues.height:
        replaced = ", and images were replaced where that weakened one"
        yield (
            f"The items were checked for {count(test.cues.height, 'cue')} other than "
            f"identity{replaced if options.method == 'balanced' else ''}."
        )
    learnt = f", including a nearest-neighbour rule learnt from other items ({Cite.COVER_HART})"
    yield (
        "They were audited by strategies that answer from similarity "
        f"alone{'' if test.accuracies.get('learnt') is None else learnt}."
    )


def _design(test: Build) -> Iterator[str]:
    options = test.options
    if options.kind == "pairs":
        yield f"The share of pairs with one identity was {exact_percent(options.same_share)}."
    if options.kind == "lists":
        yield (
            f"Each list had {options.candidates} candidates, and the mate was absent from "
            f"{exact_percent(options.absent_share)} of the lists."
        )
    if len(test.gallery.group_names) > 1:
        yield "Every item's faces came from one of the gallery's groups."
    if options.pools > 1:
        yield f"Identities were divided into {options.pools} pools, and no item mixed them."
    if test.earlier.items:
        yield f"A review of an earlier build kept {count(len(test.earlier.kept), 'item')}."
    most = count(test.identities["n_items"][0], "item")
    yield f"No identity was in more than {most}, and the order was shuffled (seed {options.seed})."


def _stimuli(test: Build) -> Iterator[str]:
    if (stimuli := test.stimuli) is None:
        return
    steps = {
        "cropped to the face": stimuli.faces is not None,
        "masked by an oval": stimuli.mask,
        "turned to greyscale": stimuli.grey,
        f"scaled to a height of {stimuli.height} pixels": True,
    }
    yield f"Photographs were {listed(step for step, was_done in steps.items() if was_done)}."
    if stimuli.cctv:
        yield f"Each item's first image was degraded to a noisy frame {stimuli.cctv} pixels high."


def scored_pairs_methods(scored: ScoredPairs) -> Iterator[str]:
    """For pairs that were only scored."""
    summary = scored.summary
    yield (
        f"The model “{scored.model}” gave a similarity to "
        f"{summary['n_items'] - summary['n_unscored']:,} of "
        f"{count(summary['n_items'], 'listed pair')}."
    )
    if scored.chose_the_items:
        yield "The same model had chosen pairs among them for being hard."
    if scored.same is not None:
        yield (
            f"Its accuracy is the area under the ROC curve ({Cite.HANLEY_MCNEIL}), with ties "
            "counted as one half."
        )

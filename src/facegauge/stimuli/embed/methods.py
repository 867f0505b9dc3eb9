"""The methods paragraph of `embed`."""

from collections.abc import Iterator

from facegauge.report.references import Cite
from facegauge.stimuli.embed.analysis import Embedded
from facegauge.words import count

_MODELS = {
    "sface": f"detected by YuNet ({Cite.WU}), aligned by five landmarks, and embedded by SFace "
    f"({Cite.ZHONG})",
    "dlib": "detected, aligned by five landmarks, and embedded by the frontal detector and the "
    f"residual network of dlib ({Cite.KING})",
}


def methods(embedded: Embedded) -> Iterator[str]:
    """The face model, what was left out, and the check on the labels."""
    summary = embedded.summary
    yield f"Faces were {_MODELS[embedded.model]}."
    yield (
        "A photograph was used only if it could be read and showed exactly one face. That gave "
        f"{count(summary['n_images'], 'vector')}, with {count(summary['n_skipped'], 'image')} left "
        "out."
    )
    if embedded.separation:
        yield (
            f"The labels were checked by the area under the ROC curve ({Cite.HANLEY_MCNEIL}) of "
            f"cosine similarity, on {count(embedded.separation[1], 'pair')} of one identity "
            "against random pairs of two."
        )

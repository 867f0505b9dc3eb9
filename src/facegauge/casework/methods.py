"""The sentences of a methods paragraph that the commands on ratings of pairs share."""

from collections.abc import Iterator
from typing import Any

from facegauge.casework.item_groups.figures import GroupFigures
from facegauge.casework.panel import Panel
from facegauge.casework.policy.methods import CALIBRATION
from facegauge.casework.ratio_study import RatioStudy
from facegauge.core import Ratings
from facegauge.report.methods import CANNOT_TELL, of_omissions
from facegauge.report.references import Cite
from facegauge.stats.fusion.cross_validation import CrossValidation
from facegauge.stats.fusion.rule import group_trust
from facegauge.words import count

AUC = (
    "Accuracy is the area under the ROC curve (AUC), computed as the Mann-Whitney statistic with "
    f"ties counted as one half ({Cite.HANLEY_MCNEIL})."
)
#: The model behind every weight and every likelihood ratio.
RATER_MODEL = (
    "Ratings were put on a common scale of evidence, and fitted by variational EM "
    f"({Cite.BEAL}) with a hierarchical signal detection model ({Cite.GREEN_SWETS}) that has item "
    "factors for the errors that people share."
)
#: A group that is trusted less than this is called small. It is a judgment.
_SMALL_BELOW_TRUST = 0.95


def of_ratings(ratings: Ratings, must_hold: str = "") -> Iterator[str]:
    """The size and the scale of a test. `must_hold` is as for `of_omissions`."""
    assert ratings.same is not None
    n_ratings, n_same = int(ratings.observations.n_by_person.sum()), int(ratings.same.sum())
    direction = ", where lower meant the same identity" if ratings.scale.reversed else ""
    yield (
        f"The data were {count(n_ratings, 'rating')} by "
        f"{count(len(set(ratings.people)), 'person')} of {count(len(ratings.items), 'pair')} "
        f"({n_same:,} of one identity and {len(ratings.items) - n_same:,} of two). The ratings ran "
        f"from {ratings.scale.range_seen}{direction}."
    )
    yield from of_omissions(ratings.omitted, CANNOT_TELL, must_hold)
    if ratings.clusters is not None:
        yield f"Variances over pairs were widened for pairs that share a face ({Cite.ARONOW})."


def is_small(panel: Panel) -> bool:
    """Whether the group is so small that what is learnt from it is noticeably shrunk."""
    return group_trust(len(panel.auc)) < _SMALL_BELOW_TRUST


def of_machines(n_machines: int) -> Iterator[str]:
    """How the machines' scores joined the people's ratings, if there were any."""
    if n_machines > 1:
        yield f"The {n_machines} machines were merged into one by a linear discriminant."
    if n_machines:
        yield (
            "The machine's scores were standardised, or normalised if they were clearly not normal "
            f"({Cite.JARQUE_BERA}). They were joined to the people's evidence by a linear "
            f"discriminant with no negative weight ({Cite.FISHER}), under priors on the machine's "
            "skill and on the correlation of its errors with theirs."
        )


def of_held_out(validation: CrossValidation[Any], seed: int, remade: str) -> Iterator[str]:
    """How the expected AUC was found. `remade` names what each fold chose afresh."""
    if not validation.folds:
        yield "The test was too short for cross-validation, so every figure is in sample."
        return
    n_rounds = len(validation.folds) // validation.folds_per_round
    yield (
        f"The AUC on new cases was estimated by {count(n_rounds, 'round')} of "
        f"{validation.folds_per_round}-fold cross-validation over pairs ({Cite.STONE}), stratified "
        f"by truth (seed {seed}), with {remade} chosen afresh in each fold. It is the in-sample "
        "AUC less the optimism that the folds showed."
    )
    yield (
        "Its 95% interval, and those of the gains, treat the pairs as sampled and the people as "
        f"fixed ({Cite.DELONG}), with an allowance for misleading pairs that the test may lack."
    )


def of_ratios(study: RatioStudy | None) -> Iterator[str]:
    """How likelihood ratios were made and judged, if they were. It follows RATER_MODEL."""
    if study is None:
        return
    yield (
        "Likelihood ratios came from the signal detection model, and allowed for each person's use "
        f"of the scale. They were {CALIBRATION}. Their quality is given as Cllr, from "
        f"{study.held_out.validation.folds_per_round}-fold cross-validation."
    )


def of_item_groups(figures: GroupFigures | None) -> Iterator[str]:
    """How groups of items were compared, if several had enough items."""
    if figures is None or figures.groups.n_with_enough < 2:
        return
    yield (
        "Each large enough group of pairs was set against the others by an approximate one-sided "
        "permutation test on exponential rank scores, at 0.05 after adjustment for the number of "
        f"tests ({Cite.HOLM})."
    )
    if figures.study:
        yield "Each such group had its own calibration, shrunk towards that of the whole test."

"""The methods paragraph of `accuracy`."""

from collections.abc import Iterator
from math import isnan

from facegauge.casework.accuracy.analysis import Accuracy
from facegauge.casework.accuracy.marking.methods import of_marking
from facegauge.casework.methods import AUC, RATER_MODEL, of_item_groups, of_ratings
from facegauge.report.group_methods import of_groups
from facegauge.report.methods import of_non_attempts
from facegauge.report.references import Cite
from facegauge.words import count


def methods(accuracy: Accuracy) -> Iterator[str]:
    """The AUCs and the error rates, and whatever they were compared with."""
    yield from of_ratings(accuracy.ratings, "the intervals of AUCs")
    if accuracy.attempts is not accuracy.ratings:
        yield from of_non_attempts(accuracy.non_attempts, "was left out of the group's figures")
    yield AUC
    yield (
        f"Each person's AUC has a nonparametric standard error ({Cite.DELONG}) and a 95% score "
        f"interval (after {Cite.NEWCOMBE_2006})."
    )
    if not isnan(accuracy.overall.lower):
        yield (
            "The interval of the mean AUC treats both people and pairs as sampled "
            f"({Cite.OBUCHOWSKI_ROCKETTE})."
        )
    if (neutral := accuracy.ratings.scale.neutral) is not None:
        yield (
            f"For error rates, a rating on either side of {neutral:zg} was a conclusion. The rates "
            f"have score intervals ({Cite.WILSON}), which for pooled rates rest on an effective "
            f"sample size ({Cite.KORN_GRAUBARD}) that allows for clustering by person and by pair "
            f"({Cite.CAMERON}). The index d′ has the log-linear correction ({Cite.HAUTUS})."
        )
    if accuracy.people["skill"].count():
        yield f"{RATER_MODEL} A person's skill is their separation of the two kinds in that model."
    if accuracy.comparisons:
        yield (
            f"Each person was compared with {count(len(accuracy.comparisons), 'machine')} on the "
            "pairs that both judged, by a 95% interval for the difference in AUC "
            f"({Cite.ZOU_DONNER}), with no correction for the number of comparisons."
        )
    if accuracy.by_group:
        yield from of_groups(accuracy.by_group)
    yield from of_item_groups(accuracy.item_groups)
    if accuracy.marking:
        yield from of_marking(accuracy.marking)

"""The sentences of a methods paragraph on separate groups of people."""

from collections.abc import Iterator
from math import isnan

from facegauge.core.group_scores import ALPHA, MOST_PAIRED, SINGLE_CASE, GroupScores
from facegauge.report.methods import listed
from facegauge.report.references import Cite


def of_groups(groups: GroupScores) -> Iterator[str]:
    """How separate groups of people were compared."""
    n_groups, tests = len(groups.scores), set(groups.pairs["test"])
    if n_groups == 2:
        yield "Two groups were compared."
    else:
        others = "the rest together" if n_groups > MOST_PAIRED else "every other"
        yield f"Each of {n_groups:,} groups was compared with {others}."
    if tests != {SINGLE_CASE}:
        yield (
            f"A difference counted as clear if both Welch's t test ({Cite.WELCH_1947}) and the "
            f"rank-sum test ({Cite.MANN_WHITNEY}) gave a two-sided p below {ALPHA}, and effect "
            f"sizes are Hedges' g ({Cite.HEDGES})."
        )
    if SINGLE_CASE in tests:
        yield f"A group of one person was given a single-case t test ({Cite.CRAWFORD_HOWELL})."
    if n_groups == 2:
        return
    yield f"The p values were adjusted for the number of comparisons ({Cite.HOLM})."
    ways = {
        "welch": f"by their means ({Cite.WELCH_1951})",
        "kruskal_wallis": f"by their ranks ({Cite.KRUSKAL_WALLIS})",
    }
    if made := [ways[name] for name, test in groups.overall.items() if not isnan(test["p"])]:
        yield f"All groups were also tested together, {listed(made)}."

"""The sentences of a methods paragraph on the partnership paper's analyses."""

from collections.abc import Iterator
from math import isnan

from facegauge.casework.partnership_paper import ProximalRule, Systems
from facegauge.report.references import Cite


def of_paper(rule: ProximalRule, systems: Systems) -> Iterator[str]:
    """The partnership paper's own analyses, as far as the test allowed them."""
    if not isnan(rule.dyads.correlation.r):
        interval = f", with an interval from resampling both people and pairs ({Cite.OWEN})"
        yield (
            f"The Proximal Accuracy Rule ({Cite.PARTNERSHIP_PAPER}) was tested in sample, by "
            "Pearson's r between two partners' gap in AUC and the benefit of averaging "
            f"them{'' if isnan(rule.bootstrap_interval[0]) else interval}."
        )
    tests = []
    if systems.with_machine:
        tests.append(f"signed-rank tests with Bonferroni's correction ({Cite.WILCOXON})")
    if len(systems.dyads.optimal) and len(systems.dyads.random_means):
        tests.append(f"rank-sum tests ({Cite.MANN_WHITNEY})")
    if tests:
        yield f"Ways of working were also compared in sample, by {' and '.join(tests)}."

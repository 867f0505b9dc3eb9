"""The sentences of a methods paragraph on marking against the key."""

from collections.abc import Iterator

from facegauge.casework.accuracy.marking.analysis import Marking
from facegauge.options.shared import CONFIDENCE
from facegauge.report.methods import of_non_attempts, of_rules, of_skill
from facegauge.words import count


def of_marking(marking: Marking) -> Iterator[str]:
    """How the answers were marked and, if there are rules, what a pass took."""
    yield (
        f"The answers of {count(len(marking.n_pairs), 'sitting')} were marked against the key, and "
        "a pair that was given but not answered counted as inconclusive."
    )
    if not marking.rules.most:
        return
    yield of_rules(marking.rules)
    yield of_skill(CONFIDENCE)
    yield from of_non_attempts(marking.non_attempts, "failed")
    yield (
        "The chance of breaking a rule is binomial, and so takes the pairs to be independent and "
        "equally hard."
    )

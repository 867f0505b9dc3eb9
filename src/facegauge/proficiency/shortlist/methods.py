"""The methods paragraph of `shortlist`."""

from collections.abc import Iterator

import numpy as np

from facegauge.proficiency.shortlist.analysis import WORTH_A_RETEST, Shortlist
from facegauge.report.methods import exact_percent
from facegauge.report.references import Cite
from facegauge.words import count


def methods(shortlist: Shortlist) -> Iterator[str]:
    """How the scores were prepared, combined and turned into advice."""
    tests = shortlist.applicants.tests
    yield (
        f"The data were the scores of {count(shortlist.n_ranked, 'person')} on "
        f"{count(len(tests), 'test')}, for {count(shortlist.options.count, 'place')}."
    )
    yield from _of_the_scores(shortlist)
    yield (
        "People were ranked by their posterior mean ability in a one-factor model of congeneric "
        f"tests ({Cite.JORESKOG}), with beta priors on the tests' correlations with that ability, "
        "and with the shape of its distribution left open."
    )
    if not all(test.taken[shortlist.is_ranked].all() for test in tests):
        yield f"Absent scores were treated as missing at random ({Cite.RUBIN})."
    if shortlist.n_selected < shortlist.n_ranked:
        yield (
            "Each person's chance of being among the best was simulated from the posterior (seed "
            f"{shortlist.options.seed}). Another test was advised if one more score had a chance "
            f"of at least {exact_percent(WORTH_A_RETEST)} of moving them across the line "
            f"({Cite.RAIFFA_SCHLAIFER}), or if they were selected with less than an even chance."
        )
    if shortlist.n_tied:
        yield "Ties for the last place were broken by lot."
    if shortlist.groups is not None and shortlist.groups.height > 1:
        adjusted = f", adjusted for their number ({Cite.HOLM})"
        yield (
            f"Groups had no part in the ranking. Their rates of selection have score intervals "
            f"({Cite.WILSON}), and were checked by the four-fifths rule "
            f"({Cite.UNIFORM_GUIDELINES}) and by Fisher's exact test of each against the "
            f"rest{adjusted if shortlist.groups.height > 2 else ''}."
        )


def _of_the_scores(shortlist: Shortlist) -> Iterator[str]:
    tests = shortlist.applicants.tests
    has_errors = [np.isfinite(test.se).any() for test in tests]
    if n_reversed := sum(test.lower_is_better for test in tests):
        yield f"Scores were reversed on {count(n_reversed, 'test')}, where lower was better."
    if any(has_errors):
        yield (
            f"Scores with standard errors were put on a variance-stabilising scale "
            f"({Cite.BARTLETT})."
        )
    if any(test.n_sittings.max() > 1 for test in tests):
        yield "Repeated sittings of a test were averaged, by their precision where it was known."
    if not all(has_errors):
        yield (
            "Scores without standard errors were straightened by a shifted logarithm "
            f"({Cite.BOX_COX}) only if the likelihood showed a ceiling or a floor."
        )

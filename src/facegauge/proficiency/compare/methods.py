"""The methods paragraph of `compare`."""

from collections.abc import Iterator

from facegauge.core.attempts import non_attempts
from facegauge.proficiency.compare.analysis import Comparison
from facegauge.proficiency.compare.banks import Transfer
from facegauge.proficiency.compare.forms import PAIRED, FormComparison
from facegauge.proficiency.link.methods import of_link
from facegauge.proficiency.methods import of_bank, of_estimator, of_gaps, size_of
from facegauge.report.group_methods import of_groups
from facegauge.report.methods import of_non_attempts
from facegauge.report.references import Cite
from facegauge.words import count, number


def methods(comparison: Comparison) -> Iterator[str]:
    """The scores, and each comparison that was made of them."""
    bank, sittings = comparison.bank, comparison.sittings
    occasion = "" if sittings.chosen is None else ", on one occasion"
    yield f"The data were {size_of(sittings.responses)}{occasion}."
    yield from of_non_attempts(non_attempts(comparison.responses), "was left out")
    if sittings.n_retested:
        which = "all of their sittings together" if sittings.pool else "their first sitting"
        yield f"Each person counted once, by {which}."
    yield of_bank(bank)
    yield of_estimator(bank, comparison.method)
    must_hold = "verdicts on groups" if comparison.by_group else ""
    yield from of_gaps(bank, sittings.responses, must_hold)
    if comparison.by_group:
        yield from of_groups(comparison.by_group)
        if bank.pairs:
            yield (
                "Differences between groups come from scores with nearly flat priors on leaning "
                "and boldness, and their verdicts had to hold for both kinds of score."
            )
    if comparison.by_form:
        yield from _of_forms(comparison.by_form)
    if comparison.by_bank:
        yield "The bank was compared with a second one, by its difficulties and by its scores."
        yield from of_link(comparison.by_bank.linking)
    if comparison.by_ability:
        yield _of_transfer(comparison.by_ability, is_rated=bank.pairs is not None)
    if comparison.by_test:
        tests = count(comparison.by_test.with_this_test.height, "other test")
        yield (
            f"Ability was correlated with {tests} by Pearson's r, with a 95% interval from "
            "Fisher's z, and by Spearman's rank correlation."
        )


def _of_forms(forms: FormComparison) -> Iterator[str]:
    used = set(forms.pairs.filter(measure="ability")["test"])
    tests = []
    if PAIRED in used:
        tests.append("paired t tests on those who took both")
    if used != {PAIRED}:
        tests.append("Welch's t tests on those who took only one")
    yield (
        f"The {len(forms.by_form)} forms were compared, on all of a person's sittings, in "
        f"proportion correct and in ability by {' or '.join(tests)}, and in their items' accuracy "
        f"by Welch's t test ({Cite.WELCH_1947})."
    )
    if len(forms.by_form) > 2:
        yield f"Each measure's p values were adjusted for the number of pairs ({Cite.HOLM})."


def _of_transfer(transfer: Transfer, *, is_rated: bool) -> str:
    model = "the rating model" if is_rated else "the Rasch model"
    if transfer.guessing:
        model += f" and a guessing floor of {number(transfer.guessing)}"
    return (
        f"People were split at the median ability, and each half was calibrated with {model}. The "
        "two calibrations were linked, and each half was scored on both."
    )

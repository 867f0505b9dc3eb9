"""The methods paragraph of `change`."""

from collections.abc import Iterator
from math import isnan

from facegauge.core.attempts import non_attempts
from facegauge.proficiency.change.analysis import Change
from facegauge.proficiency.change.variance import ESTIMATED, RAISED
from facegauge.proficiency.methods import day_to_day, of_bank, of_estimator, of_gaps, size_of
from facegauge.report.methods import exact_percent, of_non_attempts
from facegauge.report.references import Cite
from facegauge.words import count, number


def methods(change: Change) -> Iterator[str]:
    """The scores, each person's change, the groups', and what both were corrected for."""
    bank, responses = change.bank, change.study.responses
    yield (
        f"The data were {size_of(responses)}, and change was measured for the "
        f"{count(len(change.retests), 'person')} who came on both occasions."
    )
    yield from of_non_attempts(non_attempts(responses), "was left out")
    yield of_bank(bank)
    yield of_estimator(bank, "wle")
    yield from of_gaps(bank, responses, "verdicts")
    yield from _of_people(change)
    yield from _of_groups(change)
    if change.retests.forms.are_unlike.any():
        yield (
            "Where the two sittings' items differed in difficulty, the change that this alone "
            "would give was estimated by a parametric bootstrap and subtracted, and the interval "
            "was widened for misfit."
        )
    yield from _of_regression(change)
    if change.variation is not None:
        source = "the model" if change.same_day is None else "people who took both forms on one day"
        yield (
            "The variance of the changes was divided between forms and occasions "
            f"({Cite.TRIAD_PAPER}), with the forms' part taken from {source}."
        )


def _of_people(change: Change) -> Iterator[str]:
    bank, day = change.bank, change.occasion_variance
    of_the_bank = "the errors of the bank's difficulties and " if bank.errors.shared.any() else ""
    day_sd = day_to_day(bank, change.options.occasion_sd)
    if day.source in (ESTIMATED, RAISED):
        day_sd = f"a day-to-day SD of {number(day.sd)} {bank.unit}"
    yield (
        f"One person's change has a {exact_percent(1 - change.false_alarm_rate)} interval that "
        f"combines the two scores' score-test limits (after {Cite.NEWCOMBE_1998}), widened for "
        f"{of_the_bank}{day_sd}."
    )
    assumed = f"{number(bank.occasion_sd)} (derived from {Cite.TRIAD_PAPER})"
    if day.source == ESTIMATED:
        yield (
            f"That SD was estimated from {day.n_people:,} untrained people "
            f"by restricted likelihood ({Cite.PATTERSON_THOMPSON}), under a log-normal prior with "
            f"a median of {assumed}."
        )
    elif day.source == RAISED:
        yield f"That SD was raised from {assumed} by fitting a mixture model to the changes."
    yield (
        "A person's verdict needed this interval to exclude zero, with no correction for the "
        f"number of people; adjusted p values are given as well ({Cite.BENJAMINI_HOCHBERG})."
    )


def _of_groups(change: Change) -> Iterator[str]:
    if len(change.main.retests) < 2:
        return
    yield (
        "A group's mean change was tested by a paired t test at a two-sided 5%, with any error "
        "that its members share through the items added to the variance."
    )
    effect = change.effect
    if effect and change.control and not isnan(effect.difference.se):
        tests = f"Welch's t test on the changes ({Cite.WELCH_1947})"
        if not isnan(effect.adjusted.se):
            tests = (
                f"both {tests} and an analysis of covariance on the first scores, with HC2 "
                f"standard errors ({Cite.MACKINNON_WHITE})"
            )
        controls = count(len(change.control.retests), "person")
        yield f"An effect against the control group of {controls} had to be shown by {tests}."
    if change.bank.pairs:
        yield "Groups' results also had to hold with nearly flat priors on leaning and boldness."


def _of_regression(change: Change) -> Iterator[str]:
    cohorts = (change.main, *change.cohorts)
    if any(cohort.regression.picked for cohort in cohorts):
        how = "was declared" if change.options.picked else "appeared"
        yield (
            f"Where a group {how} to have been picked for its first scores, its verdicts also had "
            "to exceed the expected regression to the mean."
        )
    elif change.options.picked is None:
        yield (
            "No group appeared to have been picked for its first scores, but a group's own verdict "
            "had to exceed the regression to the mean that picking at a cut-off would give "
            f"({Cite.ROBBINS})."
        )
    else:
        yield "People were declared not to have been picked for their first scores."

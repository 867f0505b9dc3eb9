"""Adaptive tests against random forms, on a simulated bank like the triad paper's."""

from dataclasses import dataclass

import numpy as np

import facegauge as fg
from facegauge.core import Responses
from facegauge.proficiency.adaptive import StoppingRule, simulate_adaptive
from facegauge.simulate.responses import numbered, triad_test
from facegauge.stats.irt.scoring import estimate_abilities
from validation.promises import (
    SIMULATED,
    Section,
)
from validation.tables import markdown_table, span

FORM_LENGTH = 72
PEOPLE = 5000


@dataclass(frozen=True)
class Errors:
    se: float
    rmse: float
    bias: float
    coverage: float


def bank_like_the_papers(seed=0):
    return triad_test(n_people=2, seed=seed).bank


def errors_at(bank, ability, length, n_people=PEOPLE):
    """Of an adaptive test of this length, and of a new random form for each person."""
    rng, truth = np.random.default_rng(length), np.full(n_people, ability)
    adaptive = simulate_adaptive(bank, truth, StoppingRule(length), rng).answers
    random_form = bank.parameters.simulate(truth, rng).astype(np.int8)
    random_form[rng.random(random_form.shape).argsort(axis=1) >= FORM_LENGTH] = -1
    return _errors(bank, adaptive, ability), _errors(bank, random_form, ability)


def _errors(bank, answers, ability):
    found = estimate_abilities(bank.parameters, answers)
    error, covered = found.ability - ability, (found.lower <= ability) & (ability <= found.upper)
    return Errors(found.se.mean(), np.sqrt(np.mean(error**2)), error.mean(), covered.mean())


def _matching_length(bank, ability):
    """The fewest adaptive items whose mean standard error is no more than the random form's."""
    too_few, enough = 10, FORM_LENGTH
    while enough - too_few > 1:
        length = (too_few + enough) // 2
        adaptive, random_form = errors_at(bank, ability, length, n_people=600)
        too_few, enough = (too_few, length) if adaptive.se <= random_form.se else (length, enough)
    return enough


def _lengths():
    banks, rows = [bank_like_the_papers(seed) for seed in range(5)], []
    for label, ability, length in (("Average", 0.0, 56), ("Expert", 1.5, 36)):
        adaptive, form = errors_at(banks[0], ability, length)
        matching = [_matching_length(bank, ability) for bank in banks]
        rows.append(
            (
                f"{label} ({ability:g})",
                f"{form.se:.3f}; {form.rmse:.3f}",
                length,
                f"{adaptive.se:.3f}; {adaptive.rmse:.3f}",
                f"{adaptive.bias:+.3f}",
                f"{adaptive.coverage:.1%}",
                f"{matching[0]} ({span(matching, '.0f')})",
            )
        )
    headers = ["Ability", f"Random {FORM_LENGTH}: SE; RMSE", "Adaptive items", "Adaptive: SE; RMSE"]
    text = f"""
At each ability, {PEOPLE:,} simulated people take an adaptive test and a random form. The simulated
bank has 225 Rasch items like the triad paper's, whose difficulties are taken as known. Items are
chosen by the same code as on the server, including its limits on how often an item is shown.

SE is the mean standard error that is stated, and RMSE is the actual root mean squared error. The
last column has the fewest adaptive items that match the random form's SE, and in brackets the range
over {len(banks)} banks.

{markdown_table([*headers, "Bias", "Coverage", "Items to match the SE"], rows)}"""
    return Section("Adaptive tests", SIMULATED, text)


def _verdicts():
    bank, rule = bank_like_the_papers(), StoppingRule(FORM_LENGTH, pass_mark=0.0)
    for ability in (-1.5, -0.75, 0.0, 0.75, 1.5):
        run = simulate_adaptive(bank, np.full(PEOPLE, ability), rule, np.random.default_rng(0))
        taken = Responses(numbered("P", PEOPLE), bank.items, run.answers)
        verdict = fg.score(bank, taken, pass_mark=0).people["verdict"]
        shares = (f"{(verdict == call).mean():.1%}" for call in ("pass", "fail", "undecided"))
        errors = _errors(bank, run.answers, ability)
        yield (
            f"{ability:+g}",
            f"{run.n_items.mean():.0f}",
            *shares,
            f"{errors.bias:+.2f}",
            f"{errors.coverage:.1%}",
        )


def _stopping():
    headers = ["Ability", "Mean items", "Pass", "Fail", "Undecided", "Bias", "Coverage"]
    text = f"""
With a pass mark of 0, the same test stops once the verdict is settled, or at {FORM_LENGTH} items.
These people do not vary from day to day, though the verdicts allow for that. Stopping early pushes
the score away from the mark, so use a fixed length to measure change.

{markdown_table(headers, _verdicts())}"""
    return Section("Adaptive tests that stop at a verdict", SIMULATED, text)


def sections():
    return [_lengths(), _stopping()]

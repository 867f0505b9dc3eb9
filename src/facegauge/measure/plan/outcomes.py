"""The scores that a form can give, and the chance of each at any true ability."""

from dataclasses import dataclass

import numpy as np

from facegauge.measure.pass_mark import judge
from facegauge.numerics.arrays import Answers, Floats
from facegauge.numerics.irt.curves import Curves
from facegauge.numerics.irt.posterior import log_likelihood, normalise
from facegauge.numerics.irt.scoring import Estimates, estimate_abilities

_SIMULATED_SITTINGS = 8_000


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Exact where only the number right matters, as under Rasch; otherwise simulated."""

    #: Sets of answers, scored as `score` and `change` score them.
    scores: Estimates
    #: Those sets by true abilities. Each column adds up to 1.
    chances: Floats

    @classmethod
    def of(cls, form: Curves, abilities: Floats, seed: int) -> "Outcomes":
        if form.totals_suffice:
            answers, log_chances = _every_total(form, abilities)
        else:
            answers, log_chances = _simulated(form, abilities, seed)
        return cls(estimate_abilities(form, answers), normalise(log_chances)[0])

    @property
    def mean(self) -> Floats:
        """The expected score at each ability. It lags behind ability at a form's ends."""
        return self.scores.ability @ self.chances

    @property
    def variance(self) -> Floats:
        return np.asarray((self.chances * (self.scores.ability[:, None] - self.mean) ** 2).sum(0))

    def chance_of(self, verdict: str, mark: float, confidence: float) -> Floats:
        """The chance of "pass", "fail" or "undecided" at each ability."""
        calls = judge(self.scores.ability, self.scores.se_towards(mark), mark, confidence)
        return np.asarray((calls.verdict == verdict) @ self.chances)


def _every_total(form: Curves, abilities: Floats) -> tuple[Answers, Floats]:
    """One set of answers for each number right, with its log chance (less a constant)."""
    log_ways = np.full(len(form) + 1, -np.inf)
    log_ways[0] = 0.0
    for logit in form.logit(0.0):
        log_ways[1:] = np.logaddexp(log_ways[1:], log_ways[:-1] + logit)
    totals = np.arange(len(form) + 1)[:, None]
    answers = (np.arange(len(form)) < totals).astype(np.int8)
    return answers, log_ways[:, None] + totals * form.discrimination[0] * abilities


def _simulated(form: Curves, abilities: Floats, seed: int) -> tuple[Answers, Floats]:
    """Every simulated sitting counts at every ability, by how likely it is there.

    Near abilities then share their luck, so that the difference between them is precise.
    """
    rng, each = np.random.default_rng(seed), _SIMULATED_SITTINGS // len(abilities)
    drawn = [rng.random((each, len(form)), np.float32) < p for p in form.probability(abilities)]
    answers = np.concatenate(drawn).astype(np.int8)
    log_chances = log_likelihood(form, answers, abilities)
    return answers, log_chances - np.logaddexp.reduce(log_chances, axis=1, keepdims=True)

"""The item response function, written once, and the likelihoods and posteriors that it gives.

    P(right) = c + (1 − c) · logistic(a · (ability − b))

This is Birnbaum's (1968) model, with discrimination a, difficulty b and guessing floor c. Rasch's
(1960) has a = 1 and c = 0. The logistic factor is called `knowing`: the chance without guessing.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from facegauge.stats.arrays import UNANSWERED, Answers, Bools, Floats, Ints
from facegauge.stats.observations import Observations

#: Keeps exp() finite, and every probability strictly inside (0, 1) in double precision.
LARGEST_LOGIT = 32.0

#: Weights below exp(−50) change no sum, and left alone they become slow subnormal numbers.
_NEGLIGIBLE_LOG = -50.0
#: What each answer's code earns. The negative codes index it from the end.
_CREDIT = np.concatenate([[0.0, 1.0], 1 / np.arange(127, 1, -1), [0.0]])


def logistic(logit: Floats) -> Floats:
    """1 / (1 + exp(−logit)), without overflow."""
    out: Floats = logit.clip(-LARGEST_LOGIT, LARGEST_LOGIT)
    np.negative(out, out=out)
    np.exp(out, out=out)
    out += 1.0
    np.reciprocal(out, out=out)
    return out


def with_guessing(knowing: Floats, guessing: Floats) -> Floats:
    """The chance of a right answer, from the chance of knowing it."""
    return guessing + (1.0 - guessing) * knowing if guessing.any() else knowing


@dataclass(frozen=True, eq=False)
class ItemParameters:
    """A set of items. Methods take abilities of any shape and add a last axis of items.

    Those whose names end in `_of` pair each ability with one item instead, by broadcasting.
    """

    #: Of ability and difficulty.
    unit: ClassVar[str] = "logits"

    discrimination: Floats
    difficulty: Floats
    guessing: Floats

    @classmethod
    def rasch(cls, difficulty: ArrayLike, guessing: float = 0.0) -> "ItemParameters":
        b = np.asarray(difficulty, dtype=np.float64)
        return cls(np.ones_like(b), b, np.full_like(b, guessing))

    def __len__(self) -> int:
        return len(self.difficulty)

    def __getitem__(self, items: Ints | Bools | slice) -> "ItemParameters":
        return ItemParameters(
            self.discrimination[items], self.difficulty[items], self.guessing[items]
        )

    def joined(self, other: "ItemParameters") -> "ItemParameters":
        return ItemParameters(
            np.concatenate([self.discrimination, other.discrimination]),
            np.concatenate([self.difficulty, other.difficulty]),
            np.concatenate([self.guessing, other.guessing]),
        )

    def rescaled(self, shift: float, stretch: float) -> "ItemParameters":
        """The same items, where each ability x is now called `shift + stretch · x`."""
        return ItemParameters(
            self.discrimination / stretch, shift + stretch * self.difficulty, self.guessing
        )

    @property
    def has_guessing(self) -> bool:
        return bool(self.guessing.any())

    @property
    def totals_suffice(self) -> bool:
        """Whether the number right holds all that the answers say, as under the Rasch model."""
        has_one_slope = bool((self.discrimination == self.discrimination[:1]).all())
        return has_one_slope and not self.has_guessing

    @property
    def model(self) -> str:
        """The simplest model that holds these curves. Rasch items may share a floor."""
        if not (self.guessing == self.guessing[:1]).all():
            return "3pl"
        return "rasch" if (self.discrimination == 1.0).all() else "2pl"

    @property
    def kinds(self) -> Ints:
        """Each item's kind, which forms and adaptive tests balance. These are all of kind 0."""
        return np.zeros(len(self), np.intp)

    @property
    def best_answers(self) -> Answers:
        """The answers that earn the highest score."""
        return np.ones(len(self), np.int8)

    def marked(self, answers: Observations | Answers) -> Observations:
        """The answers as 1 for right and 0 for wrong, which these are already."""
        return Observations.of(answers)

    def ideal_for(self, ability: float, length: int) -> "ItemParameters":
        """New items like these, but of the one difficulty that tells most at this ability.

        Information peaks at b + log((1 + √(1 + 8c)) / 2) / a (Birnbaum 1968).
        """
        slope, guessing = np.median([self.discrimination, self.guessing], axis=1)
        difficulty = ability - np.log((1 + np.sqrt(1 + 8 * guessing)) / 2) / slope
        return ItemParameters(*(np.full(length, value) for value in (slope, difficulty, guessing)))

    def logit(self, ability: ArrayLike) -> Floats:
        theta = np.asarray(ability, dtype=np.float64)[..., None]
        return self.discrimination * (theta - self.difficulty)

    def knowing(self, ability: ArrayLike) -> Floats:
        """The chance of a right answer without guessing."""
        return logistic(self.logit(ability))

    def probability(self, ability: ArrayLike) -> Floats:
        return with_guessing(self.knowing(ability), self.guessing)

    def probability_of(self, items: Ints, ability: Floats) -> Floats:
        logit = self.discrimination[items] * (ability - self.difficulty[items])
        return with_guessing(logistic(logit), self.guessing[items])

    def ability_for(self, chance: Floats) -> Floats:
        """Where each item's curve reaches a chance that lies between its floor and 1."""
        odds = (chance - self.guessing) / (1.0 - chance)
        return np.asarray(self.difficulty + np.log(odds) / self.discrimination)

    def information(self, ability: ArrayLike) -> Floats:
        """Each item's Fisher information. A test's standard error is 1 / √(their sum)."""
        return self.information_of(np.arange(len(self)), np.asarray(ability, np.float64)[..., None])

    def information_of(self, items: Ints, ability: Floats) -> Floats:
        """P′² / (P (1 − P)), which is a² (1 − P) knowing² / P."""
        slope = self.discrimination[items]
        knowing = logistic(slope * (ability - self.difficulty[items]))
        right = with_guessing(knowing, self.guessing[items])
        return slope**2 * (1.0 - right) * knowing * (knowing / right)

    def simulate(self, ability: ArrayLike, rng: np.random.Generator) -> Bools:
        """Draw right (True) and wrong answers."""
        right = self.probability(ability)
        return rng.random(right.shape) < right

    def draw_people(self, ability: ArrayLike, rng: np.random.Generator) -> Floats:
        """All that decides how people of these abilities answer, which here is ability alone."""
        return np.asarray(ability, np.float64)

    def draw_answers(self, people: Floats, items: Ints, rng: np.random.Generator) -> Answers:
        """Each person's answers to their row of `items`. `people` are from `draw_people`."""
        right = self.probability_of(items, people[:, None])
        return (rng.random(right.shape) < right).astype(np.int8)


def sum_answered(table: Floats, answers: Observations) -> Floats:
    """Sum a nodes-by-items table over the items that each person answered: nodes by people.

    If everyone answered everything the result has one column, which broadcasts.
    """
    if answers.is_complete:
        return np.asarray(table.sum(axis=1, keepdims=True))
    return np.asarray(table @ answers.indicator.T)


def sum_right(table: Floats, answers: Observations) -> Floats:
    """Sum a nodes-by-items table over the items that each person got right: nodes by people.

    A guess among k choices counts as 1/k of a right answer.
    """
    credit = _CREDIT[answers.values] if has_guesses(answers) else answers.values == 1
    return np.asarray(table @ answers.matrix(credit).T)


def has_guesses(answers: Observations) -> bool:
    return bool(answers.values.min(initial=0) < UNANSWERED)


def log_likelihood(
    parameters: ItemParameters, answers: Observations | Answers, nodes: Floats
) -> Floats:
    """People by nodes: Σ [x · log(P / (1 − P)) + log(1 − P)] over the items answered."""
    answers, right = Observations.of(answers), parameters.probability(nodes)
    log_wrong = np.log1p(-right)
    return (sum_right(np.log(right) - log_wrong, answers) + sum_answered(log_wrong, answers)).T


def normalise(log_joint: Floats, dtype: DTypeLike = np.float64) -> tuple[Floats, Floats]:
    """Turn a nodes-by-people log joint density, which is overwritten, into posteriors of `dtype`.

    Also returns each person's log marginal likelihood.
    """
    peak = log_joint.max(axis=0)
    log_joint -= peak
    posterior = log_joint.astype(dtype, copy=False)
    posterior.clip(_NEGLIGIBLE_LOG, 0.0, out=posterior)
    np.exp(posterior, out=posterior)
    total = posterior.sum(axis=0)
    posterior *= 1.0 / total
    return posterior, peak + np.log(total)

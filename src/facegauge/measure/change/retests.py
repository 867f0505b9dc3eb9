"""Two sittings of one person: the difference between them, and how far to trust it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from facegauge.data import Bank, Responses
from facegauge.numerics.arrays import Answers, Floats, Ints, row_blocks
from facegauge.numerics.irt.parameters import ItemParameters
from facegauge.numerics.irt.scoring import (
    Estimates,
    answered_information,
    estimate_abilities,
    score_limits,
)

IMPROVED, DECLINED, UNDECIDED = "improved", "declined", "undecided"


@dataclass(frozen=True, eq=False)
class ScoredSittings:
    """Every row of the responses, scored by WLE: a prior would shrink the change as well."""

    parameters: ItemParameters
    answers: Answers
    #: The calibration's variance for each item's difficulty; 0 where unknown.
    item_variance: Floats
    scores: Estimates
    #: The critical value of a verdict, and how far each score's limits lie below and above it.
    z: float
    below: Floats
    above: Floats

    @classmethod
    def of(cls, bank: Bank, responses: Responses, confidence: float) -> "ScoredSittings":
        items = bank.locate(responses.items, responses.origin)
        parameters, z = bank.parameters[items], float(ndtri(confidence))
        scores = estimate_abilities(parameters, responses.answers)
        lower, upper = score_limits(parameters, responses.answers, scores.ability, z)
        variance = np.nan_to_num(bank.difficulty_se[items]) ** 2
        below, above = scores.ability - lower, upper - scores.ability
        return cls(parameters, responses.answers, variance, scores, z, below, above)

    def leverage(self, rows: Ints) -> Floats:
        """Rows by items: how far a score moves when an item's difficulty does."""
        share = answered_information(self.parameters, self.answers[rows], self.scores.ability[rows])
        return np.asarray(share / share.sum(axis=1, keepdims=True))


@dataclass(frozen=True, eq=False)
class Retests:
    """The change from each row of `first` to the same place in `second`."""

    sittings: ScoredSittings
    first: Ints
    second: Ints

    def __len__(self) -> int:
        return len(self.first)

    def __getitem__(self, which: Ints | slice) -> "Retests":
        return Retests(self.sittings, self.first[which], self.second[which])

    @property
    def before(self) -> Floats:
        return self.sittings.scores.ability[self.first]

    @property
    def after(self) -> Floats:
        return self.sittings.scores.ability[self.second]

    @property
    def change(self) -> Floats:
        return self.after - self.before

    @property
    def measurement_variance(self) -> Floats:
        se = self.sittings.scores.se
        return se[self.first] ** 2 + se[self.second] ** 2

    @cached_property
    def null_variance(self) -> Floats:
        """The measurement variance of a change if both abilities lay midway between the scores.

        Unlike `measurement_variance`, it does not grow with the size of the change itself.
        """
        parameters, answers = self.sittings.parameters, self.sittings.answers
        variance, midway = np.zeros(len(self)), (self.before + self.after) / 2
        for block in row_blocks(len(self), len(parameters)):
            for rows in (self.first[block], self.second[block]):
                information = answered_information(parameters, answers[rows], midway[block])
                variance[block] += 1 / information.sum(axis=1)
        return variance

    @cached_property
    def calibration(self) -> tuple[Floats, Floats]:
        """What errors in item difficulties do: each change's variance, and each item's pull on
        the mean change. An item that is met on both occasions cancels out."""
        item_variance = self.sittings.item_variance
        variance, pull = np.zeros(len(self)), np.zeros(len(item_variance))
        if item_variance.any():
            for block in row_blocks(len(self), len(item_variance)):
                moved = self.sittings.leverage(self.second[block])
                moved -= self.sittings.leverage(self.first[block])
                variance[block] = moved**2 @ item_variance
                pull += moved.sum(axis=0) / len(self)
        return variance, pull


@dataclass(frozen=True, eq=False)
class ChangeVerdicts:
    """The columns that say whether each person changed. A limit is infinite where unbounded."""

    change: Floats
    se: Floats
    lower: Floats
    upper: Floats
    smallest_detectable: Floats
    verdict: np.ndarray
    p: Floats


def judge_changes(
    retests: Retests, occasion_sd: float, allowance: Floats | float = 0.0
) -> ChangeVerdicts:
    """Newcombe's interval for a difference, widened for the day and for the calibration.

    A change in the direction of `allowance` must also clear that much.
    """
    sittings, change = retests.sittings, retests.change
    other = 2 * occasion_sd**2 + retests.calibration[0]
    widening = sittings.z**2 * other
    down = np.sqrt(
        sittings.above[retests.first] ** 2 + sittings.below[retests.second] ** 2 + widening
    )
    up = np.sqrt(
        sittings.below[retests.first] ** 2 + sittings.above[retests.second] ** 2 + widening
    )

    margin = np.where(change > 0, down, up)
    excused = np.maximum(np.where(change > 0, allowance, -np.asarray(allowance)), 0.0)
    beyond = np.maximum(np.abs(change) - excused, 0.0)
    return ChangeVerdicts(
        change=change,
        se=np.sqrt(retests.measurement_variance + other),
        lower=change - down,
        upper=change + up,
        smallest_detectable=margin + excused,
        verdict=np.select([beyond <= margin, change > 0], [UNDECIDED, IMPROVED], DECLINED),
        p=2 * ndtr(-sittings.z * beyond / np.maximum(margin, 1e-12)),
    )

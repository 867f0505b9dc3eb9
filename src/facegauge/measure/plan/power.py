"""The chance that `change` and `score --pass-mark` reach a verdict, at a given precision."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import nctdtr, ndtr, ndtri, stdtrit

from facegauge.measure.pass_mark import judge
from facegauge.numerics.arrays import Floats
from facegauge.numerics.irt.retest import CONTINUITY

_N_TYPICAL = 41


def spread_of(mean: float, sd: float) -> Floats:
    """Abilities that stand for equal shares of a normal population."""
    return np.asarray(mean + sd * ndtri((np.arange(_N_TYPICAL) + 0.5) / _N_TYPICAL))


def fewest(enough: Callable[[int], bool], least: int, most: int) -> int | None:
    """The smallest number that is enough, or None if even `most` is not."""
    found = least + bisect_left(range(least, most + 1), True, key=enough)
    return found if found <= most else None


@dataclass(frozen=True, eq=False)
class Precision:
    """One form's information on an even grid of abilities."""

    abilities: Floats
    information: Floats
    #: The items' typical slope: a logit is 1 / slope on the ability scale.
    slope: float

    def variance(self, ability: ArrayLike) -> Floats:
        at = np.asarray(ability, dtype=np.float64)
        return np.asarray(1 / np.interp(at, self.abilities, self.information))

    def smallest_change(self, ability: ArrayLike, occasion_sd: float, confidence: float) -> Floats:
        """How far apart two scores about this ability must be for a verdict."""
        z, variance = ndtri(confidence), self.variance(ability)
        reach = z * np.sqrt(variance) + CONTINUITY * self.slope * variance
        return np.asarray(np.sqrt(2 * reach**2 + 2 * (z * occasion_sd) ** 2))

    def person_power(
        self, people: Floats, gain: float, occasion_sd: float, confidence: float
    ) -> float:
        """The share of people with this gain who get the right verdict."""
        midway = people + gain / 2
        needed = self.smallest_change(midway, occasion_sd, confidence)
        spread = np.sqrt(2 * self.variance(midway) + 2 * occasion_sd**2)
        return float(ndtr((abs(gain) - needed) / spread).mean())

    def group_power(
        self, people: Floats, gain: float, occasion_sd: float, n: int, *, control: bool
    ) -> float:
        """The chance that `n` people, alone or against `n` controls, show their mean gain."""
        # Scores stop at all right and all wrong, which bounds their variance at about one logit.
        first, second = (
            np.minimum(self.variance(ability), self.slope**-2).mean() + occasion_sd**2
            for ability in (people, people + gain)
        )
        variance, df = (3 * first + second, 2 * n - 2) if control else (first + second, n - 1)
        shift = abs(gain) / np.sqrt(variance / n)
        # SciPy gives NaN where the chance of a miss underflows.
        return 1 - float(np.nan_to_num(nctdtr(df, shift, stdtrit(df, 0.975))))

    def chance_of(self, verdict: str, ability: ArrayLike, mark: float, confidence: float) -> Floats:
        """The chance of "pass" or of "fail" at each true ability."""
        calls = judge(self.abilities, self.information**-0.5, mark, confidence).verdict
        earning = self._steps[calls == verdict]
        true = np.interp(np.asarray(ability, dtype=np.float64), self.abilities, self._steps)
        if not len(earning):
            return np.zeros_like(true)
        return np.asarray(ndtr(true - earning[0] if verdict == "pass" else earning[-1] - true))

    @cached_property
    def _steps(self) -> Floats:
        """The grid on a scale where every standard error is 1, and estimates are nearly normal."""
        return np.asarray(np.cumsum(np.sqrt(self.information) * np.gradient(self.abilities)))

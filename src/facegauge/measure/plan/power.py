"""The chance that `change` and `score --pass-mark` reach a verdict, at a given precision."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import nctdtr, ndtr, ndtri, stdtrit

from facegauge.measure.pass_mark import judge
from facegauge.numerics.arrays import Z95, Floats
from facegauge.numerics.irt.retest import CONTINUITY

_SHARES = (np.arange(41) + 0.5) / 41


def spread_of(mean: float, sd: float) -> Floats:
    """Abilities that stand for equal shares of a normal population."""
    return np.asarray(mean + sd * ndtri(_SHARES))


def fewest(enough: Callable[[int], bool], least: int, most: int) -> int | None:
    """The smallest number that is enough, or None if even `most` is not."""
    found = least + bisect_left(range(least, most + 1), True, key=enough)
    return found if found <= most else None


def _also_adjusted(power: float, retest_r: float) -> float:
    """The share of significant differences in change that stand among equal first scores too."""
    if not 1e-6 < power < 1 - 1e-6:
        return 1.0
    r = np.sqrt((1 + retest_r) / 2)
    shift = Z95 + ndtri(power)
    luck = ndtri(1 - power * _SHARES)
    return float(ndtr((shift / r + r * luck - Z95) / np.sqrt(1 - r**2)).mean())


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
        # The test works on the weighted total of right answers, whose slope is the information.
        total = np.cumsum(self.information * np.gradient(self.abilities))
        first, second = np.interp([people, people + gain], self.abilities, total)
        pooled = np.interp((first + second) / 2, total, self.abilities)
        needed = self.smallest_change(pooled, occasion_sd, confidence) / self.variance(pooled)
        information = 1 / self.variance([people, people + gain])
        spread = np.sqrt((information + (occasion_sd * information) ** 2).sum(axis=0))
        return float(ndtr((np.abs(second - first) - needed) / spread).mean())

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
        power = 1 - float(np.nan_to_num(nctdtr(df, shift, stdtrit(df, 0.975))))
        return (
            power * _also_adjusted(power, people.var() / (people.var() + first))
            if control
            else power
        )

    def chance_of(self, verdict: str, ability: ArrayLike, mark: float, confidence: float) -> Floats:
        """The chance of "pass" or of "fail" at each true ability."""
        steps_away = np.abs(self._steps - self._in_steps(mark))
        # Where a standard error is huge, `score` narrows its interval to the 1% score test's.
        narrowed = np.abs(self.abilities - mark) * ndtri(0.995) / (Z95 * (steps_away + 1e-12))
        se = np.minimum(self.information**-0.5, narrowed + 1e-12)
        calls = judge(self.abilities, se, mark, confidence).verdict
        cuts = (self._steps[1:] + self._steps[:-1])[np.diff(calls == verdict)] / 2
        true = self._in_steps(ability)
        if not len(cuts):
            return np.zeros_like(true)
        return np.asarray(ndtr(true - cuts[0] if verdict == "pass" else cuts[-1] - true))

    def _in_steps(self, ability: ArrayLike) -> Floats:
        at = np.asarray(ability, dtype=np.float64)
        return np.asarray(np.interp(at, self.abilities, self._steps))

    @cached_property
    def _steps(self) -> Floats:
        """The grid on a scale where every standard error is 1, and estimates are nearly normal."""
        return np.asarray(np.cumsum(np.sqrt(self.information) * np.gradient(self.abilities)))

"""What a policy should deliver on new items, beside the other ways of working."""

from dataclasses import dataclass
from functools import cached_property
from math import isnan, nan, sqrt
from typing import Any

import numpy as np
import polars as pl
from scipy.special import expit, logit, stdtrit

from facegauge.numerics.arrays import Bools
from facegauge.numerics.fusion.held_out import Estimate


@dataclass(frozen=True)
class Interval:
    """An estimate with its 95% interval. All NaN where the test is too short to give one."""

    value: float = nan
    lower: float = nan
    upper: float = nan

    @property
    def verdict(self) -> str:
        """For a gain."""
        return "better" if self.lower > 0 else "worse" if self.upper < 0 else "too short to tell"


@dataclass(frozen=True, eq=False)
class Outlook:
    same: Bools
    in_sample: float
    held_out: Estimate
    #: The held-out AUC of whichever team looked weakest when it was chosen.
    weakest_held_out: Estimate
    #: The other ways of working, by name.
    baselines: dict[str, Estimate]

    @cached_property
    def expected(self) -> Interval:
        return self.level(self.held_out)

    @cached_property
    def weakest(self) -> Interval:
        return self.level(self.weakest_held_out)

    @cached_property
    def gains(self) -> dict[str, Interval]:
        return {name: self._gain(other) for name, other in self.baselines.items()}

    @property
    def summary(self) -> dict[str, Any]:
        summary: dict[str, Any] = {"in_sample_auc": self.in_sample}
        for name, level in (("held_out", self.expected), ("weakest_held_out", self.weakest)):
            summary |= {
                f"{name}_auc": level.value,
                f"{name}_lower": level.lower,
                f"{name}_upper": level.upper,
            }
        for name, gain in self.gains.items():
            summary |= {
                f"{name}_auc": self.baselines[name].value,
                f"gain_over_{name}": gain.value,
                f"gain_over_{name}_lower": gain.lower,
                f"gain_over_{name}_upper": gain.upper,
                f"verdict_over_{name}": gain.verdict,
            }
        return summary

    @property
    def table(self) -> pl.DataFrame:
        rows = [
            (name, self.baselines[name].value, gain.value, gain.lower, gain.upper, gain.verdict)
            for name, gain in self.gains.items()
        ]
        columns = ["baseline", "auc", "gain", "lower", "upper", "verdict"]
        return pl.DataFrame(rows, columns, orient="row").fill_nan(None)

    def level(self, estimate: Estimate) -> Interval:
        if isnan(estimate.value):
            return Interval()
        se, t = self._error(estimate)
        v = min(max(estimate.value, 1e-3), 1 - 1e-3)
        reach = t * se / (v * (1 - v))
        return Interval(
            estimate.value, float(expit(logit(v) - reach)), float(expit(logit(v) + reach))
        )

    def _gain(self, baseline: Estimate) -> Interval:
        gain = self.held_out - baseline
        if isnan(gain.value):
            return Interval()
        se, t = self._error(gain)
        return Interval(gain.value, gain.value - t * se, gain.value + t * se)

    def _error(self, estimate: Estimate) -> tuple[float, float]:
        """The standard error over items, and Student's multiplier for so few of them."""
        parts = [estimate.influence[kind] for kind in (self.same, ~self.same)]
        variances = np.array([len(part) * part.var(ddof=1) for part in parts]) + 1e-18
        df = variances.sum() ** 2 / (variances**2 / [len(part) - 1 for part in parts]).sum()
        return sqrt(variances.sum()), float(stdtrit(df, 0.975))

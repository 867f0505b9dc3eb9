"""What a study gives: a section of a page, and the promises that it checked."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.stats import binom, norm

HOLDS, WITHIN_ERROR, FALLS_SHORT = "Holds", "Short, within error", "**Falls short**"
NO_TARGET = "No target"
REAL_TUNED, REAL_FRESH = "Real, tuned on", "Real, not tuned on"
NOTHING_TO_TUNE = "Real, with nothing to tune"
SIMULATED, SIMULATED_TUNED = "Simulated", "Simulated, tuned on"
#: The most often that chance alone may make a kept promise fall short.
RISK = 0.05


class Check(NamedTuple):
    """One figure against its target."""

    #: None if the target is an equality, which a sample can only meet within its error.
    is_met: bool | None
    #: The chance of a figure as bad as this one, if the truth were exactly on the target.
    chance: float


@dataclass(frozen=True)
class Promise:
    claim: str
    measured: str
    verdict: str


@dataclass(frozen=True)
class Section:
    title: str
    #: What the figures rest on. It starts with "Real" or "Simulated".
    data: str
    text: str
    promises: list[Promise] = field(default_factory=list)

    @property
    def is_real(self):
        return self.data.startswith("Real")


def promise(claim, measured, checks=None):
    """A row of the table of promises. Its worst check decides, and the checks share the risk."""
    if checks is None:
        return Promise(claim, measured, NO_TARGET)
    if not checks:
        raise ValueError(f"Nothing was checked for this promise: {claim}")
    if not all(check.is_met or check.chance >= RISK / len(checks) for check in checks):
        return Promise(claim, measured, FALLS_SHORT)
    if all(check.is_met or check.is_met is None for check in checks):
        return Promise(claim, measured, HOLDS)
    return Promise(claim, measured, WITHIN_ERROR)


def at_most(value, limit, se=0.0):
    """A figure with no standard error is taken as exact."""
    return Check(value <= limit, norm.sf((value - limit) / se) if se > 0 else 0.0)


def at_least(value, limit, se=0.0):
    return at_most(-value, -limit, se)


def rate_at_most(share, limit, n):
    """For a share of `n` independent trials."""
    count = round(share * n)
    return Check(count <= limit * n + 1e-9, binom.sf(count - 1, n, limit))


def rate_at_least(share, limit, n):
    return rate_at_most(1 - share, 1 - limit, n)


def mean_at_most(values, limit):
    """For one figure from each of several independent runs."""
    return at_most(np.mean(values), limit, standard_error(values))


def equals(value, target, se):
    return Check(None, 2 * norm.sf(abs(value - target) / se))


def as_stated(stated, happened, run):
    """Whether events came as often as their chances say. Those of one run may go together."""
    stated = np.asarray(stated)
    excess = np.bincount(np.unique(run, return_inverse=True)[1], np.asarray(happened) - stated)
    variance = max(len(excess) * excess.var(), np.sum(stated * (1 - stated)))
    return equals(excess.sum(), 0, variance**0.5)


def standard_error(values):
    return np.std(values, ddof=1) / len(values) ** 0.5


class Cut(NamedTuple):
    """How much less error one method has than a rival, as a share of the rival's."""

    value: float
    se: float

    @classmethod
    def of(cls, theirs, ours):
        """From each method's error in each split or simulation."""
        gain = np.subtract(theirs, ours) / np.mean(theirs)
        return cls(gain.mean(), standard_error(gain))

    def __str__(self):
        return f"{self.value:z.1%} ± {self.se:.1%}"

    def check(self):
        return at_least(self.value, 0, self.se)

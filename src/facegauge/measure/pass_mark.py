"""Pass, fail or undecided."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from facegauge.numerics.arrays import Floats
from facegauge.options.shared import CONFIDENCE


@dataclass(frozen=True, eq=False)
class Verdicts:
    #: "pass", "fail" or "undecided"; "" for someone with no score.
    verdict: NDArray[np.str_]
    #: The chance that the true ability is on the other side of the mark from the estimate.
    chance_wrong: Floats


def judge(
    ability: ArrayLike, se: ArrayLike, pass_mark: float, confidence: float = CONFIDENCE
) -> Verdicts:
    """Call pass or fail only where the chance of a wrong call is at most 1 − `confidence`."""
    from scipy.special import ndtr

    z = (np.asarray(ability, np.float64) - pass_mark) / np.asarray(se, np.float64)
    chance_wrong = np.asarray(ndtr(-np.abs(z)))
    settled = chance_wrong <= 1.0 - confidence
    verdict = np.select([np.isnan(z), ~settled, z > 0], ["", "undecided", "pass"], "fail")
    return Verdicts(verdict, chance_wrong)

"""How much a person's ability varies from one day to another, with no lasting change."""

from dataclasses import dataclass

import numpy as np

from facegauge.measure.change.pairs import Pairs
from facegauge.numerics.arrays import Floats
from facegauge.numerics.irt.curves import Curves

#: The triad paper's 0.25 is the SD of a difference between two days, in EAP scores that were
#: shrunk by about 0.8. One day's SD in logits is therefore 0.25 / 0.8 / √2.
PAPER_SD = 0.22

GIVEN, ASSUMED, RAISED, ESTIMATED = "given", "assumed", "raised", "estimated"

# The prior: log-normal about the assumed SD, with 95% of it within a factor of 2.7.
_PRIOR_SPREAD = 0.5
_CONTROL_RATIOS = np.exp(np.linspace(-2.0, 2.0, 81))
_RAISED_RATIOS = np.linspace(1.0, 2.0, 11)
_FEWEST_TO_RAISE = 20
_MOST_TO_FIT = 2_000
# Real changes that the mixture allows, in assumed SDs, and its prior count of unchanged people.
_REAL_CHANGES = np.array([2.5, 4.5, 7.0, 9.5, 13.0, 18.0])
_UNCHANGED_PRIOR = 5.0
_MIXTURE_STEPS = 150


@dataclass(frozen=True)
class DayToDay:
    #: The SD of one person's ability about its lasting level.
    sd: float
    #: GIVEN by the user, ASSUMED from the paper, RAISED above that, or ESTIMATED from controls.
    source: str
    n_people: int = 0


def assumed_sd(curves: Curves) -> float:
    """The paper's figure, stretched where low slopes or a floor make curves flatter than its."""
    steepness = np.abs(curves.discrimination) * (1 - curves.guessing)
    return PAPER_SD / min(1.0, float(np.median(steepness)))


def estimate_from_untrained(pairs: Pairs, assumed: float) -> DayToDay:
    """The posterior root mean square, from people who should not have changed.

    Their common shift, as from practice, is not counted. With few of them the prior prevails.
    """
    sd = assumed * _CONTROL_RATIOS
    weight = 1 / (pairs.null_variance + 2 * sd[:, None] ** 2)
    total = weight.sum(axis=1)
    residual = pairs.change - (weight @ pairs.change / total)[:, None]
    restricted = (np.log(weight) - weight * residual**2).sum(axis=1) - np.log(total)
    log_posterior = 0.5 * restricted + _log_prior(_CONTROL_RATIOS)
    posterior = np.exp(log_posterior - log_posterior.max())
    return DayToDay(float(np.sqrt(np.average(sd**2, weights=posterior))), ESTIMATED, len(pairs))


def assume_or_raise(pairs: Pairs, assumed: float) -> DayToDay:
    """With no control group: the assumed SD, or up to twice that if the changes call for it.

    The changes are fitted as a mixture of unchanged people and really changed ones. A wide bell
    about zero is then read as day-to-day variation, but a shift or a separate cluster is not.
    """
    if len(pairs) < _FEWEST_TO_RAISE:
        return DayToDay(assumed, ASSUMED)
    step = 1 + len(pairs) // _MOST_TO_FIT
    sample = pairs[np.argsort(pairs.change, kind="stable")[step // 2 :: step]]
    shifts = assumed * np.concatenate([[0.0], _REAL_CHANGES, -_REAL_CHANGES])
    fits = [
        _mixture_fit(sample.change, sample.null_variance + 2 * (assumed * ratio) ** 2, shifts)
        for ratio in _RAISED_RATIOS
    ]
    ratio = float(_RAISED_RATIOS[np.argmax(fits + _log_prior(_RAISED_RATIOS))])
    return (
        DayToDay(assumed * ratio, RAISED, len(pairs)) if ratio > 1 else DayToDay(assumed, ASSUMED)
    )


def _log_prior(ratios: Floats) -> Floats:
    return -0.5 * (np.log(ratios) / _PRIOR_SPREAD) ** 2


def _mixture_fit(change: Floats, variance: Floats, shifts: Floats) -> float:
    """The highest penalised log-likelihood of normals at `shifts`, the first being no change."""
    log_density = -0.5 * ((change - shifts[:, None]) ** 2 / variance + np.log(variance))
    peak = log_density.max(axis=0)
    density = np.exp(np.maximum(log_density - peak, -50.0))
    share = np.full(len(shifts), 1 / len(shifts))
    for _ in range(_MIXTURE_STEPS):
        share *= density @ (1 / (share @ density))
        share[0] += _UNCHANGED_PRIOR
        share = np.maximum(share / share.sum(), 1e-12)
    return float((np.log(share @ density) + peak).sum() + _UNCHANGED_PRIOR * np.log(share[0]))

"""Pass, fail or undecided: a verdict on lasting ability, and the chance that it is wrong."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from facegauge.data import Bank
from facegauge.numerics.arrays import UNANSWERED, Answers, Floats, Ints, row_blocks, spaced
from facegauge.options.shared import CONFIDENCE

# The prior counts for so many people: like the calibration group, three times as varied, and at
# each of the narrow normals that let the people in the file reshape it.
_LIKE_THE_BANK, _VARIED, _NARROW = 9.0, 1.0, 0.01
_N_NARROW, _NARROW_SD = 24, 0.4
_MOST_TO_FIT, _STEPS = 2_000, 40


def judge(
    ability: ArrayLike, se: ArrayLike, pass_mark: float, confidence: float = CONFIDENCE
) -> NDArray[np.str_]:
    """Someone exactly at the mark fails, or passes, at most 1 − `confidence` of the time.

    Someone with no score gets "".
    """
    from scipy.special import ndtri

    z = (np.asarray(ability, np.float64) - pass_mark) / np.asarray(se, np.float64)
    unsettled = np.abs(z) < ndtri(confidence)
    return np.select([np.isnan(z), unsettled, z > 0], ["", "undecided", "pass"], "fail")


def calibration_variance(bank: Bank, items: Ints, answers: Answers, ability: float) -> Floats:
    """What errors in the difficulties of each row's items add to a score near this ability."""
    errors, information = bank.errors[items], bank.parameters[items].information(ability)
    variance = np.empty(len(answers))
    for rows in row_blocks(len(answers), len(items)):
        share = (answers[rows] != UNANSWERED) * information
        variance[rows] = errors.variance(share / (share.sum(axis=1, keepdims=True) + 1e-300))
    return variance


def chance_below(ability: Floats, se: Floats, pass_mark: float, bank: Bank) -> Floats:
    """The posterior chance that each lasting ability is below the mark (empirical Bayes).

    Where few people are below a mark, most who seem to be were only unlucky. So the prior, a
    mixture of normals, is learnt from the calibration group and from the other scores here.
    """
    from scipy.special import ndtr

    chance, scored = np.full(len(ability), np.nan), np.flatnonzero(~np.isnan(ability))
    if not len(scored):
        return chance
    ability, variance = ability[scored, None], se[scored, None] ** 2
    low, high = np.quantile(ability, [0.001, 0.999])
    grid, step = np.linspace(low, high, _N_NARROW, retstep=True)
    means, sd = np.array([bank.ability_mean] * 2 + [*grid]), bank.ability_sd
    spreads = np.array([sd, 3 * sd] + [max(_NARROW_SD * sd, float(step))] * _N_NARROW) ** 2
    counts = np.array([_LIKE_THE_BANK, _VARIED] + [_NARROW] * _N_NARROW)

    def likelihood(rows: Ints | slice) -> Floats:
        total = spreads + variance[rows]
        logs = -0.5 * ((ability[rows] - means) ** 2 / total + np.log(total))
        return np.asarray(np.exp(logs - logs.max(axis=1, keepdims=True)))

    sample = spaced(len(scored), _MOST_TO_FIT)
    fits, shares = likelihood(sample), np.zeros((len(sample), len(means)))
    for _ in range(_STEPS):
        # Nobody's own score shapes their prior.
        shares = fits * (counts + shares.sum(axis=0) - shares)
        shares /= shares.sum(axis=1, keepdims=True)
    for rows in row_blocks(len(scored), len(means)):
        weights = shares if len(sample) == len(scored) else likelihood(rows) * shares.sum(axis=0)
        trust = spreads / (spreads + variance[rows])
        centre = means + trust * (ability[rows] - means)
        below = ndtr((pass_mark - centre) / np.sqrt(trust * variance[rows]))
        chance[scored[rows]] = np.average(below, axis=1, weights=weights)
    return chance

"""Likelihoods and posteriors on a grid of abilities. Calibration, scoring and adaptive tests
share them."""

import numpy as np

from facegauge.numerics.arrays import UNANSWERED, Answers, Floats
from facegauge.numerics.irt.curves import Curves

# Weights below exp(-50) change no sum, and left alone they become slow subnormal numbers.
_NEGLIGIBLE = -50.0


def sum_answered(table: Floats, answers: Answers) -> Floats:
    """Sum a nodes-by-items table over the items that each person answered: nodes by people.

    If everyone answered everything the result has one column, which broadcasts.
    """
    if answers.min(initial=0) != UNANSWERED:
        return np.asarray(table.sum(axis=1, keepdims=True))
    return np.asarray(table @ (answers != UNANSWERED).T.astype(np.float64))


def sum_right(table: Floats, answers: Answers) -> Floats:
    """Sum a nodes-by-items table over the items that each person got right: nodes by people."""
    return np.asarray(table @ (answers == 1).T.astype(np.float64))


def log_likelihood(curves: Curves, answers: Answers, nodes: Floats) -> Floats:
    """The log-likelihood of each person's answers at each ability: people by nodes."""
    right = curves.probability(nodes)
    log_wrong = np.log1p(-right)
    return (sum_right(np.log(right) - log_wrong, answers) + sum_answered(log_wrong, answers)).T


def normalise(log_joint: Floats) -> tuple[Floats, Floats]:
    """Turn a nodes-by-people log joint density into posteriors, in place.

    Also returns each person's log marginal likelihood.
    """
    peak = log_joint.max(axis=0)
    log_joint -= peak
    np.maximum(log_joint, _NEGLIGIBLE, out=log_joint)
    np.exp(log_joint, out=log_joint)
    total = log_joint.sum(axis=0)
    log_joint *= 1.0 / total
    return log_joint, peak + np.log(total)


def posterior(curves: Curves, answers: Answers, nodes: Floats, mean: float, sd: float) -> Floats:
    """Each person's posterior on evenly spaced nodes, under a normal prior: nodes by people."""
    log_prior = -0.5 * ((nodes - mean) / sd) ** 2
    return normalise(log_likelihood(curves, answers, nodes).T + log_prior[:, None])[0]

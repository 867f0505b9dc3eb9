"""Statistics that need no model: item-rest correlations, alpha, chance, and the scree."""

import numpy as np

from facegauge.numerics.arrays import UNANSWERED, Answers, Floats, Ints, row_blocks
from facegauge.numerics.irt.residuals import ratio
from facegauge.numerics.irt.tally import Tally


def item_rest_correlations(answers: Answers, tally: Tally) -> Floats:
    """Each item's correlation with the person's score on their other items.

    Scores are mean residuals from the items' shares right, so that people who met easier items
    do not look abler. With no gaps this is the usual correlation with the rest of the total.
    """
    share = tally.item_right / np.maximum(tally.item_answered, 1)
    sums = np.zeros((5, len(share)))
    for rows in row_blocks(*answers.shape):
        answered = (answers[rows] != UNANSWERED).astype(np.float64)
        right = (answers[rows] == 1).astype(np.float64)
        others = tally.answered[rows] - 1.0
        weight = np.where(others > 0, 1.0 / np.maximum(others, 1.0), 0.0)
        # The rest score is score − weight · (answer − share).
        score = (tally.right[rows] - answered @ share) * weight
        terms = np.array([others > 0, score, weight, score**2, score * weight, weight**2])
        if_right = terms @ right
        if_wrong = terms @ answered - if_right
        for part, own, is_right in ((if_right, 1.0 - share, 1.0), (if_wrong, -share, 0.0)):
            rest = part[1] - own * part[2]
            square = part[3] - 2.0 * own * part[4] + own**2 * part[5]
            sums += part[0], rest, square, is_right * part[0], is_right * rest
    count, rest, square, n_right, product = sums
    spread = (count * square - rest**2) * n_right * (count - n_right)
    return ratio(count * product - n_right * rest, np.sqrt(np.where(spread > 1e-9, spread, 0.0)))


def alpha(tally: Tally) -> float:
    """Cronbach's alpha (KR-20) of a table with no gaps; NaN if totals do not vary."""
    n_items, variance = len(tally.item_right), float(np.var(tally.right))
    if n_items < 2 or variance == 0:
        return np.nan
    share = tally.item_right / tally.item_answered
    return n_items / (n_items - 1) * (1.0 - float(share @ (1.0 - share)) / variance)


def binomial_at_most(right: Ints, answered: Ints, chance: float) -> Floats:
    """The exact chance of at most this many right answers (from −1 up) by guessing."""
    # Summed here because importing SciPy would take longer than a whole calibration.
    log_factorial = np.concatenate([[0.0], np.log(np.arange(1, answered.max() + 1)).cumsum()])
    tail = np.empty(len(right))
    for n in np.unique(answered):
        k = np.arange(n + 1)
        ways = log_factorial[n] - log_factorial[k] - log_factorial[n - k]
        mass = np.exp(ways + k * np.log(chance) + (n - k) * np.log1p(-chance))
        tail[answered == n] = np.concatenate([[0.0], mass.cumsum()])[right[answered == n] + 1]
    return tail


def leading_eigenvalues(answers: Answers, most: int) -> Floats:
    """Of the items' correlation matrix, each pair taken over the people who answered both."""
    answered = answers != UNANSWERED
    counts = answered.sum(axis=0)
    share = (answers == 1).sum(axis=0) / np.maximum(counts, 1)
    spread = np.sqrt(share * (1.0 - share)).astype(np.float32)
    standard = (answers - share.astype(np.float32)) / np.where(spread > 0, spread, np.inf)
    if answered.all():
        # The smaller of the two Gram matrices has the same eigenvalues.
        short = standard if len(standard) >= len(spread) else standard.T
        correlation = short.T @ short / len(standard)
    else:
        present = answered.astype(np.float32)
        standard *= present
        correlation = standard.T @ standard / np.maximum(present.T @ present, 1.0)
    values = np.linalg.eigvalsh(correlation)[::-1]
    return np.pad(values[:most].astype(np.float64), (0, max(0, most - len(values))))

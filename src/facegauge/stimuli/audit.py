"""How far a test can be passed on similarity alone."""

import numpy as np

from facegauge.numerics.arrays import Bools, Floats, Ints, row_blocks

_NEAREST_PROFILES = 9
_MOST_TESTED = 2000


def rank_credit(opposite: Floats, odd: Ints) -> Floats:
    """Triads by 3: the chance of being right by calling the first, middle or last pair "same".

    `opposite[:, i]` is the similarity of the pair that leaves image i out. Ties are guessed.
    """
    same = np.take_along_axis(opposite, odd[:, None], axis=1)
    above = (opposite > same).sum(axis=1, keepdims=True)
    level = (opposite == same).sum(axis=1, keepdims=True)
    rank = np.arange(3)
    credit: Floats = ((above <= rank) & (rank < above + level)) / level
    return credit


def learnt_accuracy(profiles: Floats, credit: Floats) -> float | None:
    """The accuracy of someone who learns from similar items which answer a profile calls for.

    `credit` is items by answers. Each item takes the vote of the nearest items in the other half
    of the test; leaving out one item alone would count its own matched set against it.
    """
    if len(profiles) < 4 * _NEAREST_PROFILES:
        return None
    profiles, credit = profiles[:_MOST_TESTED], credit[:_MOST_TESTED]
    earned = np.empty(len(profiles))
    odd_row = np.arange(len(profiles)) % 2
    for rows in row_blocks(len(profiles), profiles.size):
        distance = ((profiles[rows, None] - profiles) ** 2).sum(axis=2)
        distance[odd_row[rows, None] == odd_row] = np.inf
        nearest = np.argpartition(distance, _NEAREST_PROFILES, axis=1)[:, :_NEAREST_PROFILES]
        votes = credit[nearest].sum(axis=1)
        winners = votes == votes.max(axis=1, keepdims=True)
        earned[rows] = (credit[rows] * winners).sum(axis=1) / winners.sum(axis=1)
    return float(earned.mean())


def top_share_accuracy(scores: Floats, same: Bools) -> float:
    """The accuracy of calling the highest scores "same", as many as are. Ties are guessed."""
    if same.all() or not same.any():
        return 1.0
    bar = np.sort(scores)[-same.sum()]
    above, level = scores > bar, scores == bar
    called_same = above + level * (same.sum() - above.sum()) / level.sum()
    return float(np.where(same, called_same, 1 - called_same).mean())

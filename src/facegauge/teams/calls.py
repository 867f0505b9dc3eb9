"""Cut-offs for "same" and "different" calls, from held-out scores.

A new different-identity case outscores the k-th highest of n earlier ones with probability
k / (n + 1), whatever their distribution. So n items support no rate below 1 / (n + 1).
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import betaincinv

from facegauge.data.policy import Tail
from facegauge.numerics.arrays import Bools, Floats

#: A policy keeps enough scores for rates up to this.
HIGHEST_RATE = 0.25


def tails(
    held_out: Floats, in_sample: Floats, same: Bools
) -> tuple[tuple[Tail, ...], tuple[Tail, ...]]:
    """Each team's highest scores on different-identity items, and its lowest on the others."""
    rows = list(zip(held_out, in_sample, strict=True))
    return (
        tuple(_tail(unseen[~same], seen[~same], 1) for unseen, seen in rows),
        tuple(_tail(unseen[same], seen[same], -1) for unseen, seen in rows),
    )


def cut_offs(teams: Sequence[Tail], rate: float) -> Floats:
    """The score that each team must pass to err at most at this rate; NaN if unsupported."""
    ranks = (min(_rank(tail.n_items, rate), len(tail.scores)) for tail in teams)
    return np.array(
        [tail.scores[k - 1] if k else np.nan for tail, k in zip(teams, ranks, strict=True)]
    )


def worst_rate(n_items: int, rate: float) -> float:
    """The rate holds on average. This is what one team's own rate stays under 19 times in 20."""
    rank = _rank(n_items, rate)
    return float(betaincinv(rank, n_items + 1 - rank, 0.95)) if rank else np.nan


def lowest_rate(tail: Tail) -> float:
    return 1 / (tail.n_items + 1) if len(tail.scores) else np.nan


def _rank(n_items: int, rate: float) -> int:
    return int(rate * (n_items + 1) + 1e-9)


def _tail(unseen: Floats, seen: Floats, sign: int) -> Tail:
    scored = ~np.isnan(unseen + seen)
    count = int(scored.sum())
    # On a short scale many cases tie. Refitting jitters the held-out copies of a tied score,
    # and a cut-off just below the final rule's own value would let every one of them through.
    worse = np.maximum(np.sort(sign * unseen[scored]), np.sort(sign * seen[scored]))
    return Tail(count, sign * worse[::-1][: _rank(count, HIGHEST_RATE)])

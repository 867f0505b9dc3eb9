"""Same and different pairs that are equally alike, so that likeness gives nothing away."""

import numpy as np

from facegauge.numerics.arrays import Floats, Ints
from facegauge.stimuli.mining.sampling import ROUND, sample_foils, sample_mated_pairs
from facegauge.stimuli.mining.stock import Item, Stock

#: Candidates looked at for each wanted similarity.
_WINDOW = 512


def balanced_same_pairs(
    stock: Stock, group: int, count: int, rng: np.random.Generator
) -> list[Item]:
    """The pairs nearest the similarity at which the model errs equally often both ways.

    Where the model makes no errors, those are the least alike pairs.
    """
    taken: list[Item] = []
    before, crossing = -1, None
    while before < len(taken) < count:
        before, free = len(taken), stock.free_in(group)
        mated = sample_mated_pairs(stock, free, count - before, rng)
        if not len(mated.scores):
            break
        if crossing is None:
            crossing = _crossing(mated.ordinary, _random_foil_pairs(stock, free, rng)[1])
        for pair in mated.images[np.argsort(np.abs(mated.scores - crossing), kind="stable")]:
            if len(taken) < min(count, before + ROUND) and stock.free[pair].all():
                taken.append(stock.take(pair))
    return taken


def balanced_different_pairs(
    stock: Stock, group: int, count: int, same: Floats, rng: np.random.Generator
) -> list[Item]:
    """Pairs whose similarities follow those of the `same` pairs as nearly as the gallery allows.

    Each lies just below its counterpart, so that "the less alike are the same" cannot beat chance.
    """
    # The most alike are the scarcest, so they are found first, from the end of the list.
    levels = (np.arange(count) + 0.5) / count
    targets = np.quantile(same if len(same) else [np.inf], levels, method="inverted_cdf").tolist()
    taken: list[Item] = []
    before = -1
    while before < len(taken) < count:
        before = len(taken)
        pairs, scores = _foil_pairs(stock, stock.free_in(group), rng)
        while len(taken) < min(count, before + ROUND):
            at = int(np.searchsorted(scores, targets[-1] - stock.gallery.similarity.resolution))
            # Downwards from the target, and upwards only from the very least alike.
            nearby = np.r_[at - 1 : max(0, at - _WINDOW) - 1 : -1]
            nearby = np.r_[nearby, at : min(len(scores), _WINDOW)]
            nearby = nearby[stock.free[pairs[nearby]].all(axis=1)]
            if not len(nearby):
                break
            taken.append(stock.take(pairs[nearby[0]]))
            targets.pop()
    return taken


def _crossing(same: Floats, different: Floats) -> float:
    """The equal-error similarity; the least alike same pair's if the two do not overlap."""
    same, different = np.sort(same), np.sort(different)
    if not len(same) or not len(different):
        return float(np.finfo(np.float32).min)
    missed = np.arange(1, len(same) + 1) / len(same)
    accepted = 1 - np.searchsorted(different, same) / len(different)
    return float(same[np.argmax(missed >= accepted)])


def _foil_pairs(stock: Stock, free: Ints, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Every image's most alike free foils and a sample of others, least alike first."""
    foils = stock.gallery.foils
    rows, places = np.nonzero(stock.free[foils.index[free]] & (foils.score[free] > -np.inf))
    images = free[rows]
    pairs, scores = _random_foil_pairs(stock, free, rng)
    pairs = np.vstack([pairs, np.c_[images, foils.index[images, places]]])
    scores = np.concatenate([scores, foils.score[images, places]])
    order = np.argsort(scores, kind="stable")
    return pairs[order], scores[order]


def _random_foil_pairs(stock: Stock, free: Ints, rng: np.random.Generator) -> tuple[Ints, Floats]:
    rows = rng.permutation(free)[:ROUND]
    columns = sample_foils(stock, rows[:0], free, rng)
    scores = stock.gallery.foil_block(rows, columns)
    row, column = np.nonzero(np.isfinite(scores))
    return np.c_[rows[row], columns[column]], scores[row, column].astype(np.float64)

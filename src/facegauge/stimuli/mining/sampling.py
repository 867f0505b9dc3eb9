"""Candidates for one round of balanced items, so that a round costs the same in any gallery."""

from dataclasses import dataclass

import numpy as np

from facegauge.numerics.arrays import Floats, Ints
from facegauge.stimuli.mining.stock import Stock

#: Items taken from one sample of candidates before the next is drawn.
ROUND = 256
#: Foils that each candidate is compared with.
FOIL_COLUMNS = 1024
_LEAST_ALIKE = 3


@dataclass(frozen=True, eq=False)
class MatedPairs:
    #: Pairs by 2, sorted.
    images: Ints
    scores: Floats
    #: The similarities of pairs that were not chosen to be hard.
    ordinary: Floats


def sample_mated_pairs(stock: Stock, free: Ints, need: int, rng: np.random.Generator) -> MatedPairs:
    """The most confusable images and a random few, with their least alike and random mates."""
    gallery, size = stock.gallery, 128 + 4 * min(need, ROUND)
    mated = free[(stock.n_free[gallery.identity[free]] >= 2) & ~np.isnan(gallery.mates.least[free])]
    confusion = gallery.foils.score[mated, 0] - gallery.mates.least[mated]
    hard = _first_few(stock, mated[np.argsort(-confusion, kind="stable")], size)
    random = _first_few(stock, rng.permutation(mated), size)
    pairs, ordinary = [np.empty((0, 2), np.intp)], [np.empty(0)]
    for rows, columns, scores in gallery.mate_blocks(np.union1d(hard, random), free):
        known = np.isfinite(scores)
        least = np.argsort(scores, axis=1, kind="stable")[:, :_LEAST_ALIKE]
        mates = np.c_[least, np.where(known, rng.random(scores.shape), -1).argmax(axis=1)]
        row, place = np.nonzero(np.take_along_axis(known, mates, axis=1))
        pairs.append(np.c_[rows[row], columns[mates[row, place]]])
        by_chance = scores[np.arange(len(rows)), mates[:, -1]]
        ordinary.append(by_chance[np.isfinite(by_chance) & np.isin(rows, random)])
    images = np.unique(np.sort(np.vstack(pairs), axis=1), axis=0)
    return MatedPairs(images, gallery.similarity.between(*images.T), np.concatenate(ordinary))


def sample_foils(stock: Stock, rows: Ints, free: Ints, rng: np.random.Generator) -> Ints:
    """The rows' most alike free foils, made up to a fixed number with random images."""
    if len(free) <= FOIL_COLUMNS:
        return free
    nearest = stock.gallery.foils.index[rows].T.ravel()
    wanted = np.concatenate([nearest[stock.free[nearest]], rng.choice(free, FOIL_COLUMNS, False)])
    return wanted[np.sort(np.unique(wanted, return_index=True)[1])[:FOIL_COLUMNS]]


def _first_few(stock: Stock, images: Ints, size: int) -> Ints:
    """The first images in the list, but from each identity only a few more than it can use."""
    identity = stock.gallery.identity[images]
    order = np.argsort(identity, kind="stable")
    place = np.empty(len(images), np.intp)
    place[order] = np.arange(len(images)) - np.searchsorted(identity[order], identity[order])
    return images.compress(place < 4 * stock.turns[identity])[:size]

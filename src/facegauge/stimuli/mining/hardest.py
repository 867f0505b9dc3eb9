"""The triad paper's construction, and its counterpart for pairs."""

from collections.abc import Iterator

import numpy as np

from facegauge.numerics.arrays import Bools, Ints
from facegauge.numerics.neighbours import top_columns
from facegauge.stimuli.gallery import NEIGHBOURS
from facegauge.stimuli.mining.stock import Item, Stock

_REFILLED_TOGETHER = 128


def hardest_triads(stock: Stock) -> Iterator[Item]:
    """The most alike foils, with the least alike mate of whichever has the less alike one."""
    can_be_mated = stock.n_free[stock.gallery.identity] >= 2
    for image, foil in _closest_foils(stock, can_be_mated):
        score, mate = _least_alike_mate(stock, image)
        if score < np.inf:
            foil_score, foil_mate = _least_alike_mate(stock, foil)
            yield stock.take(
                (foil, foil_mate, image) if foil_score < score else (image, mate, foil)
            )


def hardest_different_pairs(stock: Stock) -> Iterator[Item]:
    return map(stock.take, _closest_foils(stock, stock.free))


def hardest_same_pairs(stock: Stock) -> Iterator[Item]:
    # Lower bounds, which are brought up to date only when they come first.
    least = np.where(stock.free, np.nan_to_num(stock.gallery.mates.least, nan=np.inf), np.inf)
    while least[image := int(least.argmin())] < np.inf:
        score, mate = _least_alike_mate(stock, image) if stock.free[image] else (np.inf, image)
        if score <= least[image]:
            yield stock.take((image, mate))
        least[image] = score


def _least_alike_mate(stock: Stock, image: int) -> tuple[float, int]:
    """Its similarity and position; infinity if no mate is free."""
    span = stock.gallery.images_of(stock.gallery.identity[image])
    scores = stock.gallery.similarity.block(np.array([image]), span)[0]
    scores[np.isnan(scores) | ~stock.free[span]] = np.inf
    scores[image - span.start] = np.inf
    return float(scores.min()), span.start + int(scores.argmin())


def _closest_foils(stock: Stock, wanted: Bools) -> Iterator[tuple[int, int]]:
    """Each wanted image once, with its most alike free foil, most alike first.

    The caller may take images between steps; the order stays exact.
    """
    foils, scores = stock.gallery.foils.index.copy(), stock.gallery.foils.score.copy()
    # Upper bounds, which are brought up to date only when they come first.
    bound = np.where(wanted & stock.free, scores[:, 0], -np.inf)
    while bound[image := int(bound.argmax())] > -np.inf:
        free = stock.free[foils[image]]
        place = int(free.argmax()) if free.any() else NEIGHBOURS - 1
        if not stock.free[image]:
            bound[image] = -np.inf
        elif scores[image, place] < bound[image]:
            bound[image] = scores[image, place]
        elif free.any():
            bound[image] = -np.inf
            yield image, int(foils[image, place])
        else:
            span = stock.gallery.group_spans[stock.gallery.group[image]]
            waiting = span.start + np.flatnonzero(stock.free[span] & (bound[span] > -np.inf))
            rows = _next_without_foils(waiting[~stock.free[foils[waiting]].any(axis=1)], bound)
            block = stock.gallery.foil_block(rows, span)
            found = top_columns(
                np.where(stock.free[span] & ~np.isnan(block), block, -np.inf), NEIGHBOURS
            )
            foils[rows], scores[rows] = found.index + span.start, found.score
            bound[rows] = found.score[:, 0]


def _next_without_foils(exhausted: Ints, bound: np.ndarray) -> Ints:
    return exhausted[np.argsort(-bound[exhausted], kind="stable")[:_REFILLED_TOGETHER]]

"""Fills each pool with items, shared among the groups."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np

from facegauge.numerics.arrays import Bools, Floats, Ints
from facegauge.progress import track
from facegauge.stimuli.audit import top_share_accuracy
from facegauge.stimuli.gallery import Gallery
from facegauge.stimuli.mining.balanced_pairs import balanced_different_pairs, balanced_same_pairs
from facegauge.stimuli.mining.balanced_triads import LAST, MIDDLE, balanced_triads
from facegauge.stimuli.mining.hardest import (
    hardest_different_pairs,
    hardest_same_pairs,
    hardest_triads,
)
from facegauge.stimuli.mining.stock import Item, Stock
from facegauge.stimuli.recipe import Recipe

#: However uneven the gallery, an identity appears in no larger share of a pool's items than
#: this, or than twice its even share.
_DOMINANT_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class Supply:
    """What items can be made from."""

    gallery: Gallery
    usable: Bools
    #: The pool of each identity.
    pools: Ints
    #: Items of an earlier build that stay in the test.
    kept: Sequence[Item] = ()

    def stock(self, recipe: Recipe, pool: int) -> Stock:
        """The pool's usable images, kept items included."""
        usable = self.usable & (self.pools[self.gallery.identity] == pool)
        sizes = np.bincount(self.gallery.identity[usable])
        return Stock(self.gallery, usable, identity_limit(recipe, pool, sizes[sizes > 0]))

    def kept_in(self, pool: int) -> list[Item]:
        return [item for item in self.kept if self.pools[self.gallery.identity[item[0]]] == pool]


def identity_limit(recipe: Recipe, pool: int, sizes: Ints) -> int:
    """Twice the appearances that an even spread would need, given each identity's images."""
    count = recipe.pool_count(pool)
    if recipe.max_per_identity or recipe.as_published or not len(sizes):
        return recipe.max_per_identity or count
    mated = count if recipe.triads else recipe.pool_same(pool)
    even = (2 * count if recipe.triads else 2 * count - mated) / len(sizes)
    # Only identities with several images can be the same-identity pair.
    even_mated = mated / max(1, int((sizes >= 2).sum()))
    return max(2, math.ceil(max(2 * even, min(2 * even_mated, _DOMINANT_SHARE * count))))


def choose_items(supply: Supply, recipe: Recipe) -> list[Item] | None:
    """The new items, or None if some pool cannot be filled."""
    rng = np.random.default_rng(recipe.seed)
    pools = (_fill_pool(supply, recipe, pool, rng) for pool in range(recipe.pools))
    wanted = recipe.count - len(supply.kept)
    items = list(track(chain.from_iterable(pools), "Choosing items", wanted))
    if len(items) < wanted:
        return None
    # A review may not be refused for the items that it keeps.
    is_promised = not recipe.triads and recipe.method == "balanced" and not supply.kept
    return None if is_promised and _least_alike_passes(supply.gallery, np.array(items)) else items


def _least_alike_passes(gallery: Gallery, pairs: Ints) -> bool:
    """Whether that trick beats chance, as it may once a gallery has no unlike foils left."""
    same = gallery.identity[pairs[:, 0]] == gallery.identity[pairs[:, 1]]
    accuracy = top_share_accuracy(-gallery.similarity.between(*pairs.T), same)
    return bool(accuracy > max(same.mean(), 1 - same.mean()) + 1e-9)


def same_ranks(gallery: Gallery, triads: Ints) -> Ints:
    """How many of each triad's different-identity pairs are more alike than its same pair."""
    one, mate, odd = triads.T
    same, between = gallery.similarity.between(one, mate), gallery.similarity.between
    return (between(one, odd) > same).astype(np.intp) + (between(mate, odd) > same)


def _fill_pool(
    supply: Supply, recipe: Recipe, pool: int, rng: np.random.Generator
) -> Iterator[Item]:
    stock, identity = supply.stock(recipe, pool), supply.gallery.identity
    kept = [stock.take(item) for item in supply.kept_in(pool)]
    need = recipe.pool_count(pool) - len(kept)
    if recipe.triads:
        hardest = recipe.method == "hardest"
        return islice(hardest_triads(stock), need) if hardest else _triads(stock, need, kept, rng)
    kept_same = [item for item in kept if identity[item[0]] == identity[item[1]]]
    n_same = int(np.clip(recipe.pool_same(pool) - len(kept_same), 0, need))
    if recipe.method == "hardest":
        same = list(islice(hardest_same_pairs(stock), n_same))
        return chain(same, islice(hardest_different_pairs(stock), need - n_same))
    return _pairs(stock, n_same, need - n_same, kept_same, rng)


def _triads(stock: Stock, need: int, kept: list[Item], rng: np.random.Generator) -> Iterator[Item]:
    gallery = stock.gallery
    in_pool: Counter[int] = Counter()
    in_group: list[Counter[int]] = [Counter() for _ in gallery.group_names]

    def count(ranked: Iterable[tuple[Item, int]]) -> None:
        for item, rank in ranked:
            in_pool[rank] += 1
            in_group[gallery.group[item[0]]][rank] += 1

    def take(group: int, n: int) -> list[Item]:
        # A third of the pool at most, and no group makes up for another's lack.
        pool_third, group_third = (in_pool.total() + n) // 3, (in_group[group].total() + n + 2) // 3
        allowed = {
            rank: min(pool_third - in_pool[rank], group_third - in_group[group][rank])
            for rank in (MIDDLE, LAST)
        }
        ranked = balanced_triads(stock, group, n, Counter(allowed), rng)
        count(ranked)
        return [item for item, _ in ranked]

    ranks = same_ranks(gallery, np.array(kept, np.intp).reshape(-1, 3))
    count(zip(kept, ranks.tolist(), strict=True))
    return _share_out(need, _each_group(stock, stock.triad_room), take, rng)


def _pairs(
    stock: Stock, n_same: int, n_different: int, kept_same: list[Item], rng: np.random.Generator
) -> Iterator[Item]:
    gallery = stock.gallery
    # A group of one identity could give only same pairs, and would tell the answer.
    room = _each_group(stock, stock.mated_room) * (_each_group(stock, stock.foil_room) > 0)
    same = list(_share_out(n_same, room, lambda g, n: balanced_same_pairs(stock, g, n, rng), rng))
    yield from same
    pairs = np.array(same + kept_same, np.intp).reshape(-1, 2)
    scores, groups = gallery.similarity.between(*pairs.T), gallery.group[pairs[:, 0]]

    def take(group: int, n: int) -> list[Item]:
        own = scores[groups == group]
        return balanced_different_pairs(stock, group, n, own if len(own) else scores, rng)

    # Groups get different pairs as they got same pairs; the others only once those run out.
    weights = np.bincount(groups, minlength=len(room)) + 1e-9
    yield from _share_out(
        n_different, weights * (_each_group(stock, stock.foil_room) > 0), take, rng
    )


def _each_group(stock: Stock, room: Callable[[int], int]) -> Floats:
    return np.array([room(group) for group in range(len(stock.gallery.group_names))], np.float64)


def _share_out(
    need: int, weights: Floats, take: Callable[[int, int], list[Item]], rng: np.random.Generator
) -> Iterator[Item]:
    """Take items from the groups in proportion; what one cannot give falls to the others."""
    while need and weights.any():
        ends = np.floor(need * weights.cumsum() / weights.sum() + rng.uniform(0.01, 0.99))
        shares = np.diff(ends, prepend=0).astype(np.intp)
        for group in np.flatnonzero(shares).tolist():
            items = take(group, int(shares[group]))
            need -= len(items)
            if len(items) < shares[group]:
                weights[group] = 0
            yield from items

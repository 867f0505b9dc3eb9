"""Fills each pool with items, shared among the groups."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Protocol

import numpy as np

from facegauge.data.item_kinds import KINDS
from facegauge.numerics.arrays import Bools, Floats, Ints
from facegauge.options.stimuli import BuildOptions
from facegauge.progress import track
from facegauge.stimuli.gallery import Gallery
from facegauge.stimuli.mining import pairs, triads
from facegauge.stimuli.mining.stock import Item, Stock

#: However uneven the gallery, an identity appears in no larger share of a pool's items than
#: this, or than twice its even share.
_DOMINANT_SHARE = 0.2


class Miner(Protocol):
    """What the module for one kind of item offers."""

    #: What balance asks of a gallery, in words.
    BALANCE: str

    def n_mated(self, options: BuildOptions, pool: int) -> int:
        """How many of the pool's items hold two images of one identity."""

    def room(self, stock: Stock, options: BuildOptions) -> int:
        """The most items that counting alone allows."""

    def fill(
        self,
        stock: Stock,
        options: BuildOptions,
        pool: int,
        kept: list[Item],
        rng: np.random.Generator,
    ) -> Iterator[Item]:
        """The items that the pool lacks, as far as the stock goes."""

    def is_balanced(self, gallery: Gallery, items: Ints) -> bool: ...

    def shuffled(self, items: Ints, pools: Ints, rng: np.random.Generator) -> Ints:
        """Each item's images, in an order that says nothing of its key."""

    def accuracies(self, scores: Floats, keys: Ints) -> dict[str, float | None]:
        """Of each way of answering from similarities alone. The first is the model's own."""


MINERS: dict[str, Miner] = {"triads": triads, "pairs": pairs}


@dataclass(frozen=True, eq=False)
class Supply:
    """What items can be made from."""

    gallery: Gallery
    usable: Bools
    #: The pool of each identity.
    pools: Ints
    #: Items of an earlier build that stay in the test.
    kept: Sequence[Item] = ()

    def stock(self, options: BuildOptions, pool: int) -> Stock:
        """The pool's usable images, kept items included."""
        usable = self.usable & (self.pools[self.gallery.identity] == pool)
        sizes = np.bincount(self.gallery.identity[usable])
        return Stock(self.gallery, usable, identity_limit(options, pool, sizes[sizes > 0]))

    def kept_in(self, pool: int) -> list[Item]:
        return [item for item in self.kept if self.pools[self.gallery.identity[item[0]]] == pool]


def identity_limit(options: BuildOptions, pool: int, sizes: Ints) -> int:
    """Twice the appearances that an even spread would need, given each identity's images."""
    count = options.pool_count(pool)
    if options.max_per_identity or options.as_published or not len(sizes):
        return options.max_per_identity or count
    mated = MINERS[options.kind].n_mated(options, pool)
    even = (KINDS[options.kind].n_images * count - mated) / len(sizes)
    # Only identities with several images can be the same-identity pair.
    even_mated = mated / max(1, int((sizes >= 2).sum()))
    return max(2, math.ceil(max(2 * even, min(2 * even_mated, _DOMINANT_SHARE * count))))


def choose_items(supply: Supply, options: BuildOptions) -> list[Item] | None:
    """The new items, or None if some pool cannot be filled."""
    rng = np.random.default_rng(options.seed)
    pools = (_fill_pool(supply, options, pool, rng) for pool in range(options.pools))
    wanted = options.n_items - len(supply.kept)
    items = list(track(chain.from_iterable(pools), "Choosing items", wanted))
    if len(items) < wanted:
        return None
    # A review may not be refused for the items that it keeps.
    is_promised = options.method == "balanced" and not supply.kept
    is_kept = not is_promised or MINERS[options.kind].is_balanced(supply.gallery, np.array(items))
    return items if is_kept else None


def _fill_pool(
    supply: Supply, options: BuildOptions, pool: int, rng: np.random.Generator
) -> Iterator[Item]:
    stock = supply.stock(options, pool)
    kept = [stock.take(item) for item in supply.kept_in(pool)]
    return MINERS[options.kind].fill(stock, options, pool, kept, rng)

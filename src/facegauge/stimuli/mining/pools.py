"""Splits identities into pools, so that forms drawn from different pools share no face."""

from collections.abc import Mapping

import numpy as np

from facegauge.numerics.arrays import Bools, Ints
from facegauge.stimuli.gallery import Gallery


def deal_pools(
    gallery: Gallery, usable: Bools, n_pools: int, fixed: Mapping[int, int], seed: int
) -> Ints:
    """Each identity's pool. Pools get equal shares of every group that is large enough."""
    sizes = np.bincount(gallery.identity[usable], minlength=len(gallery.identity_names))
    pools = np.zeros(len(sizes), np.intp)
    if n_pools == 1:
        return pools
    group = gallery.group[gallery.identity_starts[:-1]]
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    is_free = ~np.isin(np.arange(len(sizes)), list(fixed))
    order = np.lexsort((shuffled, -sizes, is_free, group))
    load = np.zeros(n_pools)
    for members in np.split(order, np.flatnonzero(np.diff(group[order])) + 1):
        # An identity alone in its pool would have no foil, so a small group goes to fewer pools.
        shared_by = int(np.clip(np.count_nonzero(sizes[members]) // 2, 1, n_pools))
        chosen = np.argsort(load, kind="stable")[:shared_by]
        heads = np.zeros(n_pools)
        for identity in members.tolist():
            emptiest = chosen[np.lexsort((load[chosen], heads[chosen]))[0]]
            pools[identity] = pool = fixed.get(identity, emptiest)
            heads[pool] += 1
            load[pool] += sizes[identity]
    return pools

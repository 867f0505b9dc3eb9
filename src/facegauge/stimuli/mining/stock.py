"""Which images can still go into an item."""

from collections.abc import Sequence

import numpy as np

from facegauge.numerics.arrays import Bools, Ints
from facegauge.stimuli.gallery import Gallery

#: A triad's last image is the odd one.
Item = tuple[int, ...]


class Stock:
    """No image is used twice, and no identity appears in more than `limit` items."""

    def __init__(self, gallery: Gallery, usable: Bools, limit: int) -> None:
        self.gallery = gallery
        self.free = usable.copy()
        #: For each identity: its free images, and the items that it may still appear in.
        self.n_free = np.bincount(gallery.identity[usable], minlength=len(gallery.identity_names))
        self.turns = np.full(len(self.n_free), limit)

    def take(self, item: Sequence[int]) -> Item:
        identities = self.gallery.identity[list(item)].tolist()
        for image, identity in zip(item, identities, strict=True):
            self.n_free[identity] -= self.free[image]
            self.free[image] = False
        for identity in set(identities):
            self.turns[identity] -= 1
            if self.turns[identity] <= 0:
                self.free[self.gallery.images_of(identity)] = False
                self.n_free[identity] = 0
        return tuple(int(image) for image in item)

    def free_in(self, group: int) -> Ints:
        span = self.gallery.group_spans[group]
        return np.arange(span.start, span.stop)[self.free[span]]

    def identities_in(self, group: int) -> slice:
        span, identity = self.gallery.group_spans[group], self.gallery.identity
        return slice(int(identity[span.start]), int(identity[span.stop - 1]) + 1)

    def mated_room(self, group: int) -> int:
        """The most same-identity pairs that the group can still give."""
        members = self.identities_in(group)
        return int(np.minimum(self.n_free[members] // 2, self.turns[members].clip(0)).sum())

    def foil_room(self, group: int) -> int:
        """The most different-identity pairs that the group can still give."""
        members = self.identities_in(group)
        appearances = np.minimum(self.n_free[members], self.turns[members].clip(0))
        return int(min(appearances.sum() // 2, appearances.sum() - appearances.max()))

    def triad_room(self, group: int) -> int:
        """An upper bound on the triads that the group can still give."""
        images = int(self.n_free[self.identities_in(group)].sum())
        return min(images // 3, self.mated_room(group), self.foil_room(group))

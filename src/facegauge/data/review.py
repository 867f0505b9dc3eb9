"""An earlier build's items, with the ones that a reviewer rejected."""

from dataclasses import dataclass

from facegauge.data.ids import Ids
from facegauge.data.origin import IN_MEMORY, Origin


@dataclass(frozen=True)
class ReviewedItem:
    item: str
    #: The gallery's own image ids, in the order shown.
    images: Ids
    #: Counted from 1.
    pool: int
    chosen_by: str
    rejected: bool


@dataclass(frozen=True)
class Review:
    items: tuple[ReviewedItem, ...] = ()
    origin: Origin = IN_MEMORY

    @property
    def kept(self) -> list[ReviewedItem]:
        return [item for item in self.items if not item.rejected]

    @property
    def rejected(self) -> list[ReviewedItem]:
        return [item for item in self.items if item.rejected]

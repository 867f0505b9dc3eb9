"""What test to build."""

from dataclasses import dataclass

from facegauge.data import DEFAULT_SEED

KINDS = ("triads", "pairs")
METHODS = ("balanced", "hardest")


@dataclass(frozen=True)
class Recipe:
    count: int
    kind: str = "triads"
    method: str = "balanced"
    pools: int = 1
    #: The share of pairs that show one identity.
    same_share: float = 0.5
    #: The most items that one identity may appear in; None to set it from the gallery.
    max_per_identity: int | None = None
    keep_suspects: bool = False
    #: The start of every item id; empty for the kind's own.
    prefix: str = ""
    seed: int = DEFAULT_SEED

    @property
    def triads(self) -> bool:
        return self.kind == "triads"

    @property
    def as_published(self) -> bool:
        """The triad paper screens no images and sets no limit on an identity."""
        return self.triads and self.method == "hardest"

    @property
    def width(self) -> int:
        """The number of images in an item."""
        return 3 if self.triads else 2

    def pool_count(self, pool: int) -> int:
        return self.count // self.pools + (pool < self.count % self.pools)

    def pool_same(self, pool: int) -> int:
        """The same-identity pairs in a pool, rounded so that the total is right too."""
        before = sum(map(self.pool_count, range(pool)))
        ends = (before, before + self.pool_count(pool))
        start, stop = (int(self.same_share * end + 0.5) for end in ends)
        return stop - start

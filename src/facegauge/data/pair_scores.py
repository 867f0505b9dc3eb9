"""An algorithm's scores for pairs of a gallery's images, where it gives no vectors."""

from dataclasses import dataclass

from facegauge.data.ids import Ids
from facegauge.data.origin import IN_MEMORY, Origin
from facegauge.numerics.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class PairScores:
    """Higher means more alike. Each pair is listed once, and need not be listed at all."""

    images: Ids
    identities: Ids
    #: Pairs by 2: positions in `images`.
    pairs: Ints
    scores: Floats
    groups: Ids | None = None
    model: str = "scores"
    origin: Origin = IN_MEMORY

    def __post_init__(self) -> None:
        if self.pairs.shape != (len(self.scores), 2):
            raise ValueError("there must be one score for each pair")
        self.scores.setflags(write=False)

"""An algorithm's vectors for a gallery of images."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from facegauge.data.ids import Ids
from facegauge.data.origin import IN_MEMORY, Origin


@dataclass(frozen=True, eq=False)
class Embeddings:
    """One row for each image. Vectors are finite and not zero, but of any length."""

    images: Ids
    identities: Ids
    vectors: NDArray[np.float32]
    groups: Ids | None = None
    #: The table's `model` column if it has one, or else the file's name without its ending.
    model: str = "embeddings"
    origin: Origin = IN_MEMORY

    def __post_init__(self) -> None:
        if not len(self.images) == len(self.identities) == len(self.vectors):
            raise ValueError("there must be one identity and one vector for each image")
        self.vectors.setflags(write=False)

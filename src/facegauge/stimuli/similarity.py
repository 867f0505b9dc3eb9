"""How alike two images are, from vectors or from a list of scores. NaN is not known."""

import numpy as np

from facegauge.numerics.arrays import Floats, Ints, row_blocks
from facegauge.numerics.neighbours import Neighbours, Scores, nearest_others, top_listed


class Cosine:
    """The cosine between two images' vectors."""

    #: Single precision cannot order two similarities that are closer than this.
    resolution = 2e-6

    def __init__(self, vectors: Scores, order: Ints) -> None:
        #: A copy lies within this share of the usual distance between mates. In few dimensions,
        #: other images come as close by chance, and only exact copies can be told.
        self.copy_distance: float | None = 0.05 if vectors.shape[1] >= 8 else 0.0
        self.unit = np.empty((len(order), vectors.shape[1]), np.float32)
        for rows in row_blocks(*self.unit.shape):
            block = vectors[order[rows]].astype(np.float64)
            self.unit[rows] = block / np.sqrt(np.einsum("ij,ij->i", block, block))[:, None]

    def block(self, rows: Ints, columns: Ints | slice) -> Scores:
        return self.unit[rows] @ self.unit[columns].T

    def between(self, first: Ints, second: Ints) -> Floats:
        scores = np.empty(len(first))
        for part in row_blocks(len(first), self.unit.shape[1]):
            one, other = self.unit[first[part]], self.unit[second[part]]
            scores[part] = np.einsum("ij,ij->i", one, other, dtype=np.float64)
        return scores.round(7).clip(-1, 1)

    def nearest(self, span: slice, identity: Ints, k: int) -> Neighbours:
        """Within a span of images, and counting from its start."""
        return nearest_others(self.unit[span], identity[span], k)


class Listed:
    """Scores for some pairs of images."""

    resolution = 0.0
    # Many matchers give their top score to most good pairs, so it does not mark a copy.
    copy_distance: float | None = None

    def __init__(self, pairs: Ints, scores: Floats, order: Ints) -> None:
        from scipy.sparse import csr_array

        first, second = np.argsort(order)[pairs].T
        cells = (np.concatenate([first, second]), np.concatenate([second, first]))
        # A cell holds its pair's number, from 1, since a sparse zero must mean "not listed".
        numbers = np.tile(np.arange(1, len(scores) + 1), 2)
        self.numbers = csr_array((numbers, cells), shape=(len(order), len(order)))
        self.scores = np.concatenate([[np.nan], scores])

    def block(self, rows: Ints, columns: Ints | slice) -> Scores:
        return self.scores.take(self.numbers[rows][:, columns].toarray())  # type: ignore[no-any-return]

    def between(self, first: Ints, second: Ints) -> Floats:
        return self.scores[self.numbers[first, second]] if len(first) else np.empty(0)

    def nearest(self, span: slice, identity: Ints, k: int) -> Neighbours:
        cells, labels = self.numbers[span, span].tocoo(), identity[span]
        other = labels[cells.row] != labels[cells.col]
        scores = self.scores[cells.data[other]]
        return top_listed(len(labels), cells.row[other], cells.col[other], scores, k)


Similarity = Cosine | Listed

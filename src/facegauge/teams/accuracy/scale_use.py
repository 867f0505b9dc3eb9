"""Which ratings people give, and where the scale's neutral point lies."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from facegauge.data import Ratings
from facegauge.errors import InputError
from facegauge.numerics.arrays import Bools, Floats
from facegauge.spelling import option

_MOST_LEVELS = 21
_BINS = 20
_USUAL_TOPS = (*range(1, 11), 100)


@dataclass(frozen=True, eq=False)
class ScaleUse:
    ratings: Ratings
    same: Bools
    #: The rating that means "cannot tell", as the file writes it, if the user named it.
    stated_neutral: float | None = None
    #: The scale's lowest and highest rating, if the user declared them.
    ends: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        low, high = self.ends or self.levels[[0, -1]]
        if self.stated_neutral is not None and not low <= self.stated_neutral <= high:
            raise InputError(
                f"{option('neutral')} is {self.stated_neutral:g}, but the ratings run from "
                f"{low:g} to {high:g}",
                "Give the rating that means 'cannot tell', or a value between the two sides.",
                source=self.ratings.origin.name,
            )

    @cached_property
    def written(self) -> Floats:
        """The ratings as the file has them."""
        return 0.0 - self.ratings.values if self.ratings.reversed else self.ratings.values

    @cached_property
    def levels(self) -> Floats:
        return np.unique(self.written[~np.isnan(self.written)])

    @cached_property
    def neutral(self) -> float | None:
        """The stated rating, or else the middle of a scale whose ends are known or usual."""
        if self.stated_neutral is not None:
            return self.stated_neutral
        low, high = self.ends or self.levels[[0, -1]].tolist()
        is_usual = low == -high or (low in (0, 1) and high in _USUAL_TOPS)
        return (low + high) / 2 if self.ends or (is_usual and low < high) else None

    @property
    def leaning(self) -> Floats | None:
        """How far each rating lies on the "same" side of the neutral one."""
        if self.neutral is None:
            return None
        return (self.written - self.neutral) * (-1 if self.ratings.reversed else 1)

    @cached_property
    def table(self) -> pl.DataFrame:
        """The share of each kind of item that got each rating. A long scale is cut into bins."""
        ratings, edges = self.levels, self.levels
        if self.is_binned:
            edges = np.linspace(self.levels[0], self.levels[-1], _BINS + 1)[:-1]
            ratings = edges + (edges[1] - edges[0]) / 2
        columns = {"rating": ratings}
        for name, kind in (("share_of_same", self.same), ("share_of_different", ~self.same)):
            given = self.written[:, kind]
            level = np.searchsorted(edges, given[~np.isnan(given)], side="right") - 1
            columns[name] = np.bincount(level, minlength=len(edges)) / len(level)
        return pl.DataFrame(columns)

    @property
    def is_binned(self) -> bool:
        return len(self.levels) > _MOST_LEVELS


def declared_ends(steps: Sequence[str]) -> tuple[float, float] | None:
    """The ends of a declared scale. Words are read as steps of 1 around 0."""
    if not steps:
        return None
    try:
        low, *_, high = map(float, steps[0].split("..") if len(steps) == 1 else steps)
    except ValueError:
        low, high = (1 - len(steps)) / 2, (len(steps) - 1) / 2
    return low, high

"""The Proximal Accuracy Rule: the benefit of fusion falls as the partners' accuracies part."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from facegauge.numerics.arrays import Z95, Bools, Floats, Ints
from facegauge.numerics.statistics import Correlation, pearson
from facegauge.progress import track

BANDS = ("low", "medium", "high")

_SHUFFLES = 12
_RESAMPLES = 80
#: Ratings, and fewest and most dyads, in one shuffle or resample.
_CELLS, _FEWEST_DYADS, _MOST_DYADS = 60_000, 100, 1000


@dataclass(frozen=True, eq=False)
class Dyads:
    """The AUCs of each dyad's two members, and of their averaged ratings."""

    first: Floats
    second: Floats
    fused: Floats

    @property
    def better(self) -> Floats:
        return np.maximum(self.first, self.second)

    @property
    def worse(self) -> Floats:
        return np.minimum(self.first, self.second)

    @property
    def gap(self) -> Floats:
        return np.abs(self.first - self.second)

    @property
    def benefit(self) -> Floats:
        return self.fused - self.better

    @property
    def correlation(self) -> Correlation:
        return pearson(self.gap, self.benefit)

    def take(self, rows: Ints | Bools) -> "Dyads":
        return Dyads(self.first[rows], self.second[rows], self.fused[rows])

    def banded(self, member: str, edges: Floats) -> list["Dyads"]:
        """Split by the AUC of the "worse" or the "better" member. Bands are closed at the top."""
        band = np.searchsorted(edges[1:-1] + 1e-12, getattr(self, member))
        return [self.take(band == at) for at in range(len(BANDS))]


#: Up to so many dyads, from (ratings, the people drawn, the items drawn, count, generator).
Draw = Callable[[Floats, Ints, Ints, int, np.random.Generator], Dyads]


@dataclass(frozen=True, eq=False)
class ProximalRule:
    ratings: Floats
    same: Bools
    dyads: Dyads
    draw: Draw
    seed: int

    @cached_property
    def correlation(self) -> Correlation:
        return self.dyads.correlation

    @cached_property
    def chance_r(self) -> float:
        """The r of equally skilled people: each item's ratings dealt out again among its raters."""
        rng = np.random.default_rng([self.seed, 1])
        values, rated = self.ratings, ~np.isnan(self.ratings)
        people, items = np.arange(len(values)), np.arange(len(self.same))
        item, rater = np.nonzero(rated.T)
        found = []
        for _ in range(_SHUFFLES):
            dealt = values.copy()
            dealt[rater, item] = values[rater[np.argsort(item + rng.random(len(item)))], item]
            found.append(self.draw(dealt, people, items, self._count, rng).correlation.r)
        return float(np.nanmean(found)) if not np.isnan(found).all() else np.nan

    @cached_property
    def resampled(self) -> tuple[float, float]:
        """A 95% interval for r that draws people and items afresh, since dyads share both."""
        rng = np.random.default_rng([self.seed, 2])
        values, same = self.ratings, self.same
        kinds = [np.flatnonzero(kind) for kind in (same, ~same)]
        found = np.empty(_RESAMPLES)
        for at in track(range(_RESAMPLES), "Resampling people and items", _RESAMPLES):
            items = np.concatenate([rng.choice(kind, len(kind)) for kind in kinds])
            people = rng.integers(len(values), size=len(values))
            found[at] = self.draw(values, people, items, self._count, rng).correlation.r
        usable = np.abs(found) < 1 - 1e-9
        if usable.mean() < 0.8 or not abs(self.correlation.r) < 1 - 1e-9:
            return np.nan, np.nan
        reach = Z95 * np.arctanh(found[usable]).std(ddof=1)
        lower, upper = np.tanh(np.arctanh(self.correlation.r) + np.array([-reach, reach]))
        return float(lower), float(upper)

    @property
    def summary(self) -> dict[str, Any]:
        found = self.correlation
        return {
            "par_r": found.r,
            "par_df": found.n - 2 if found.n > 2 else None,
            "par_p": found.p,
            "par_lower": found.lower,
            "par_upper": found.upper,
            "par_r_by_chance": self.chance_r,
        }

    @cached_property
    def table(self) -> pl.DataFrame:
        """The correlation over all dyads, and within bands of the worse and the better member."""
        lower, upper = self.resampled
        rows = [
            _row("all", self.correlation)
            | {"resampled_lower": lower, "resampled_upper": upper, "r_by_chance": self.chance_r}
        ]
        for member in ("worse", "better") if len(self.dyads.fused) else ():
            edges = band_edges(getattr(self.dyads, member))
            rows += [
                _row(f"{member} member {BANDS[at]}", band.correlation)
                | {"auc_from": edges[at], "auc_to": edges[at + 1]}
                for at, band in enumerate(self.dyads.banded(member, edges))
            ]
        return pl.DataFrame(rows).fill_nan(None)

    @property
    def _count(self) -> int:
        return int(np.clip(_CELLS // len(self.same), _FEWEST_DYADS, _MOST_DYADS))


def band_edges(areas: Floats) -> Floats:
    """Three bands of equal width."""
    return np.linspace(areas.min(), areas.max(), len(BANDS) + 1)


def _row(name: str, found: Correlation) -> dict[str, Any]:
    return {
        "dyads": name,
        "auc_from": np.nan,
        "auc_to": np.nan,
        "n": found.n,
        "r": found.r,
        "df": max(found.n - 2, 0),
        "p": found.p,
        "lower": found.lower,
        "upper": found.upper,
    }

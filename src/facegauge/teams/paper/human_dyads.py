"""Every pair of people averaging their ratings; the optimal pairing; and random ones."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from facegauge.numerics.arrays import Floats, Ints
from facegauge.numerics.dyads import dyad_auc
from facegauge.numerics.matching import best_pairs
from facegauge.numerics.roc import auc
from facegauge.teams.panel import Panel
from facegauge.teams.paper.proximal import Dyads, ProximalRule

RANDOM_SYSTEMS = 100
#: Past this, the correlation is taken over a random sample of the dyads.
_MOST_DYADS = 2_000_000


@dataclass(frozen=True, eq=False)
class HumanDyads:
    """As in the paper, anyone may work with anyone, provided that they share enough items."""

    panel: Panel
    seed: int

    @cached_property
    def matrix(self) -> Floats:
        """People by people; NaN on the diagonal and where two share too few items."""
        areas = dyad_auc(self.panel.values, self.panel.same)
        areas[~self.panel.overlap] = np.nan
        return areas

    @cached_property
    def rule(self) -> ProximalRule:
        cells = np.flatnonzero(np.triu(self.panel.overlap))
        if len(cells) > _MOST_DYADS:
            cells = np.random.default_rng(self.seed).choice(cells, _MOST_DYADS, replace=False)
        first, second = np.divmod(cells, len(self.matrix))
        dyads = Dyads(self.panel.auc[first], self.panel.auc[second], self.matrix[first, second])
        return ProximalRule(self.panel.exact, self.panel.same, dyads, self._draw, self.seed)

    @cached_property
    def optimal(self) -> Floats:
        """The AUC of each dyad of the best pairing."""
        first, second = np.array(best_pairs(self.matrix), np.intp).reshape(-1, 2).T
        return np.asarray(self.matrix[first, second])

    @cached_property
    def random(self) -> Floats:
        """Systems by dyads: the AUCs of random pairings."""
        rng, count = np.random.default_rng([self.seed, 3]), len(self.matrix)
        orders = rng.permuted(np.tile(np.arange(count), (RANDOM_SYSTEMS, 1)), axis=1)
        return np.asarray(self.matrix[orders[:, 0 : count - 1 : 2], orders[:, 1::2]])

    @cached_property
    def random_means(self) -> Floats:
        return np.asarray(np.nanmean(self.random[~np.isnan(self.random).all(axis=1)], axis=1))

    @cached_property
    def summary(self) -> dict[str, Any]:
        means = self.random_means
        optimal = float(self.optimal.mean()) if len(self.optimal) else np.nan
        mean, sd = (means.mean(), means.std(ddof=1)) if len(means) > 1 else (np.nan, np.nan)
        return {
            "all_dyads_auc": self.matrix.mean(where=self.panel.overlap)
            if len(self.optimal)
            else np.nan,
            "optimal_dyads_auc": optimal,
            "random_systems_auc": mean,
            "random_systems_sd": sd,
            "optimal_sds_above_random": (optimal - mean) / sd if sd > 1e-12 else np.nan,
        }

    def _draw(
        self, values: Floats, people: Ints, items: Ints, count: int, rng: np.random.Generator
    ) -> Dyads:
        # Sparse designs leave few usable dyads among those drawn.
        pairs = people[rng.integers(len(people), size=(20 * count, 2))]
        pairs = pairs[self.panel.overlap[pairs[:, 0], pairs[:, 1]]][:count]
        drawn, places = np.unique(pairs, return_inverse=True)
        first, second = places.reshape(-1, 2).T
        exact, same = values[np.ix_(drawn, items)], self.panel.same[items]
        own = auc(exact, same)
        return Dyads(own[first], own[second], auc(exact[first] + exact[second], same))

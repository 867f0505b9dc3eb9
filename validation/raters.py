"""Simulated raters whose true AUC is known exactly."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr


@dataclass(frozen=True)
class Rater:
    """Evidence is normal in each class, and is cut into ratings at evenly spaced thresholds."""

    #: Points on the rating scale. A thousand is as good as continuous.
    points: int
    #: The SD of the evidence on same-identity items, against 1 on the others.
    spread: float = 1.0
    #: The share of the rater's errors that are outright blunders on same-identity items.
    blunders: float = 0.0

    def chances(self, area):
        """The chance of each rating on each kind of item, at the skill that gives this AUC."""
        blunder = self.blunders * (1 - area)

        def at(gap):
            cuts = np.linspace(-2.5, gap + 2.5, self.points + 1)[1:-1]
            below = [blunder + (1 - blunder) * ndtr((cuts - gap) / self.spread), ndtr(cuts)]
            return np.diff(below, prepend=0, append=1)

        def shortfall(gap):
            same, different = at(gap)
            return same @ (different.cumsum() - different / 2) - area

        return at(brentq(shortfall, -1, 30))

    def ratings(self, area, n_same, n_different, runs, rng):
        """Runs by items, and each item's truth."""
        counts = (n_same, n_different)
        kinds = zip(counts, self.chances(area), strict=True)
        drawn = [rng.choice(self.points, (runs, n), p=chances) for n, chances in kinds]
        return np.hstack(drawn).astype(float), np.repeat([True, False], counts)


RATERS = {
    "continuous": Rater(1000),
    "7 points": Rater(7),
    "5 points": Rater(5),
    "3 points": Rater(3),
    "yes or no": Rater(2),
    "7 points, unequal spread": Rater(7, spread=2.0),
    "7 points, blunders": Rater(7, blunders=0.5),
}

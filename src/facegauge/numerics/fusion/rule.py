"""The one formula behind every team's score, in evaluation and on new cases alike."""

from dataclasses import dataclass, replace

import numpy as np

from facegauge.numerics.arrays import Floats, Ints
from facegauge.numerics.fusion.curves import Curve

#: Scores keep this many decimal places of the curve's range, so that equal sums are ties.
_DIGITS = 11


@dataclass(frozen=True, eq=False)
class Rule:
    """score = Σ weight × (curve(rating) − centre) + machine weight × Σ curve(machine score)."""

    curve: Curve
    #: For each person.
    centres: Floats
    #: Teams by places: rows of the ratings, or −1 for an empty place.
    members: Ints
    #: Teams by places. What these leave of 1 is the machines' weight.
    weights: Floats
    machine_curves: tuple[Curve, ...] = ()

    def take_teams(self, teams: Ints) -> "Rule":
        return replace(self, members=self.members[teams], weights=self.weights[teams])

    def scores(self, ratings: Floats, machines: Floats | None = None) -> Floats:
        """Teams by items. NaN where a person or a machine that has any weight gave no answer."""
        total = np.zeros((len(self.members), ratings.shape[1]))
        evidence = self.curve(ratings) - self.centres[:, None]
        for members, weights in zip(self.members.T, self.weights.T, strict=True):
            total += _weighted(weights, evidence[members])
        if machines is not None:
            total += _weighted(1 - self.weights.sum(axis=1), self.machine_scores(machines))
        return self._tidy(total)

    def machine_scores(self, machines: Floats) -> Floats:
        """The machines' joint score on each item. `machines` is machines by items."""
        total = np.zeros(machines.shape[1])
        for curve, scores in zip(self.machine_curves, machines, strict=True):
            total += curve(scores) if np.ptp(curve.heights) else curve.heights[0]
        return total

    def _tidy(self, scores: Floats) -> Floats:
        size = float(np.abs(self.curve.heights).max())
        return np.asarray(np.round(scores, _DIGITS - int(np.ceil(np.log10(size)))) + 0.0)


def as_given(ratings: Floats) -> Curve:
    """The curve that leaves ratings as they are."""
    ends = np.array([-1.0, 1.0]) * 2.0 ** np.frexp(np.nanmax(np.abs(ratings), initial=0))[1]
    return Curve(ends, ends)


def shares(weights: Floats, members: Ints) -> Floats:
    """Each member's share of their team's weight; equal shares where nobody has any."""
    present = members >= 0
    own = weights[members] * present
    own = np.where(own.any(axis=1, keepdims=True), own, present)
    return np.asarray(own / own.sum(axis=1, keepdims=True))


def _weighted(weights: Floats, evidence: Floats) -> Floats:
    return np.where(weights[:, None] > 0, weights[:, None] * evidence, 0.0)

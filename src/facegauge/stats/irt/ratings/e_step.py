"""One pass over the ratings: the log-likelihood's derivatives, by people's bounds and by items.

A rating between the bounds l and u has the chance P = Φ(u) − Φ(l), so that

    ∂ log P / ∂u = a = φ(u) / P,      −∂² log P / ∂u²   = a (u + a),
    ∂ log P / ∂l = b = −φ(l) / P,     −∂² log P / ∂l²   = b (l + b),
                                      −∂² log P / ∂u ∂l = a b.

The person and the item are known only roughly, which shifts both bounds by a normal amount of
variance v. Each gradient g is averaged over that shift to second order, as g + v g″ / 2.
"""

from dataclasses import dataclass

import numpy as np

from facegauge.stats.arrays import Floats, Ints
from facegauge.stats.irt.ratings.parameters import LEAST_CHANCE, density
from facegauge.stats.observations import Observations
from facegauge.stats.threads import in_threads

#: A second-order average fails beyond this variance, as for a pair that everyone rates alike. It is
#: a judgment.
_MOST_VARIANCE = 0.25
#: Stands for the infinite outer bound of each end of the scale.
_FAR = 100.0

#: A few people's rows; each of their ratings' items; and its position in a table of those people by
#: kinds by categories.
_Block = tuple[slice, Ints, Ints]


@dataclass(frozen=True, eq=False)
class Derivatives:
    log_likelihood: float
    #: People by kinds by thresholds: the gradient by each bound.
    gradient: Floats
    #: The information of each person's bounds of a kind is tridiagonal, for a rating has two.
    #: These are its diagonal, and the entries beside that.
    diagonal: Floats
    off_diagonal: Floats
    #: By each item's offset.
    item_gradient: Floats
    item_information: Floats


class RatingEStep:
    """The ratings, arranged for repeated passes."""

    def __init__(self, answers: Observations, kinds: Ints, n_categories: int) -> None:
        self.n_categories = n_categories
        self.blocks: list[_Block] = []
        for rows, block in answers.blocks(1 << 16):
            ratings = block.listed()
            cell = (2 * ratings.person + kinds[ratings.item]) * n_categories + ratings.values
            self.blocks.append((rows, ratings.item, cell))

    def category_counts(self) -> Ints:
        """Kinds by categories: how many ratings everyone together gave."""
        size = 2 * self.n_categories
        counts = [np.bincount(cell % size, minlength=size) for *_, cell in self.blocks]
        return np.asarray(np.sum(counts, axis=0).reshape(2, -1))

    def derivatives(
        self,
        bounds: Floats,
        jacobian: Floats,
        covariance: Floats,
        offsets: Floats,
        item_variance: Floats,
    ) -> Derivatives:
        """`bounds` and `jacobian` are from `Thresholds.bounds`. `covariance` is each person's."""
        from scipy.special import ndtr

        n_people, n_categories, n_items = len(bounds), self.n_categories, len(offsets)
        uppers = np.full((n_people, 2, n_categories), _FAR)
        lowers = np.full((n_people, 2, n_categories), -_FAR)
        uppers[..., :-1] = lowers[..., 1:] = bounds
        person_variance = self._variance_at_categories(jacobian, covariance)
        by_category = np.empty((5, n_people, 2 * n_categories))

        def add_up(block: _Block) -> tuple[float, Floats]:
            """Fills these people's sums. Returns their part of the sums over everyone."""
            rows, item, cell = block
            offset = offsets[item]
            upper = uppers[rows].ravel()[cell] + offset
            lower = lowers[rows].ravel()[cell] + offset
            chance = ndtr(upper) - ndtr(lower) + LEAST_CHANCE
            a = density(upper) / chance
            b = -density(lower) / chance
            # Under a shift of both bounds, a and b fall at these relative rates.
            by_shift = a + b
            rate_a, rate_b = upper + by_shift, lower + by_shift
            information = np.maximum(a * rate_a + b * rate_b, 0.0)
            variance = person_variance[rows].ravel()[cell] + item_variance[item]
            half_variance = 0.5 * np.minimum(variance, _MOST_VARIANCE)
            mean_a = a * (1 + half_variance * (rate_a * rate_a + information - 1))
            mean_b = b * (1 + half_variance * (rate_b * rate_b + information - 1))
            # No diagonal entry may be smaller than the one beside it, or steps could run uphill.
            ab = a * b
            aa = np.maximum(a * (upper + a), -ab)
            bb = np.maximum(b * (lower + b), -ab)
            for sums, terms in zip(by_category[:, rows], (mean_a, mean_b, aa, bb, ab), strict=True):
                sums[:] = np.bincount(cell, terms, sums.size).reshape(sums.shape)
            by_item = [np.bincount(item, each, n_items) for each in (mean_a + mean_b, information)]
            return np.log(chance).sum(), np.array(by_item)

        log_likelihood, item_sums = 0.0, np.zeros((2, n_items))
        for log_chance, by_item in in_threads(add_up, self.blocks):
            log_likelihood += log_chance
            item_sums += by_item
        item_gradient, item_information = item_sums

        # A bound is the upper one of the category below it, and the lower one of that above.
        mean_a, mean_b, aa, bb, ab = by_category.reshape(5, n_people, 2, n_categories)
        gradient = mean_a[..., :-1] + mean_b[..., 1:]
        diagonal = aa[..., :-1] + bb[..., 1:]
        return Derivatives(
            log_likelihood, gradient, diagonal, ab[..., 1:-1], item_gradient, item_information
        )

    def _variance_at_categories(self, jacobian: Floats, covariance: Floats) -> Floats:
        """People by (kinds × categories): the variance of the point midway between the bounds."""
        categories = np.arange(self.n_categories)
        below, above = (categories - 1).clip(0), categories.clip(0, self.n_categories - 2)
        midway = ((jacobian[:, :, below] + jacobian[:, :, above]) / 2).reshape(len(jacobian), -1, 3)
        return np.asarray(np.einsum("pcs,pcs->pc", midway @ covariance, midway))

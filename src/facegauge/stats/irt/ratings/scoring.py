"""Ability, leaning and boldness from ratings of pairs whose parameters are known.

The WLE is Firth's (1993) bias-reduced estimate, of which Warm's (1989) is the case of one
parameter. Limits come from the score test, with the person's style fitted again at each.

D, W and C are as in `fitting`, except that W is the expected information.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from facegauge.stats.arrays import (
    UNANSWERED,
    Z95,
    Answers,
    Bools,
    Floats,
    Ints,
    row_blocks,
)
from facegauge.stats.irt.ratings.parameters import (
    ABILITY,
    BOLDNESS,
    RatingParameters,
    between,
    chances,
    density,
    tridiagonal_product,
)
from facegauge.stats.observations import Observations
from facegauge.stats.threads import in_threads

#: Between the nodes onto which ratings are interpolated, in SDs of noise. It keeps scores within
#: 0.003 of the exact ones.
_NODE_STEP = 0.4
#: When the searches for an estimate, and for its limits, stop. These are judgments.
_TOLERANCE = 1e-4
_LIMIT_TOLERANCE = 2e-3
_MOST_STEPS = 60
#: The counts that one thread works on. It decides only the speed.
_CELLS_AT_ONCE = 1 << 17

# These four are judgments.
#: No ability is sought further than this from the items' difficulties.
_FARTHEST = 9.0
#: Below this standard error, the score test's limits are taken to be symmetric.
_SYMMETRIC_BELOW = 0.2
#: Where the ratings set no limit, an interval still ends, at this many standard errors.
_WIDEST = 3.0
#: The style's prior is Student's t, which lets go of someone who is plainly unusual.
_PRIOR_DF = 5


@dataclass(frozen=True, eq=False)
class People:
    #: People by 3: ability, leaning and log boldness, and their standard errors.
    values: Floats
    errors: Floats
    #: People by thresholds: those of the steps that each person uses.
    thresholds: Floats

    def at(self, ability: Floats) -> "People":
        """The same styles, with these abilities."""
        return replace(self, values=np.column_stack([ability, self.values[:, ABILITY + 1 :]]))


@dataclass(frozen=True, eq=False)
class _Sittings:
    """All that the equations need of some people's ratings."""

    #: People by nodes by categories.
    counts: Floats
    #: People by thresholds: those of the steps that each person uses.
    thresholds: Floats
    #: People by 3: the precisions of each person's prior.
    prior: Floats

    def __getitem__(self, rows: Ints) -> "_Sittings":
        return _Sittings(self.counts[rows], self.thresholds[rows], self.prior[rows])


class RatingEquations:
    """A rating's log chance is nearly quadratic in its item's offset. So each rating is shared
    among the three nearest of a few even nodes, and iterating costs the same for any length."""

    def __init__(
        self,
        parameters: RatingParameters,
        mean: float = 0.0,
        sd: float = 1.0,
        *,
        whole_scale: bool = False,
    ) -> None:
        """`whole_scale` keeps the steps that a person never uses, so that styles compare."""
        self.parameters, self.thresholds = parameters, parameters.thresholds
        self.mean, self.sd = mean, sd
        self.whole_scale = whole_scale
        nearest = np.round(parameters.offsets / _NODE_STEP)
        x = parameters.offsets / _NODE_STEP - nearest
        keys = (nearest.astype(np.intp) + np.arange(-1, 2)[:, None]) * 2 + parameters.kinds
        nodes, item_nodes = np.unique(keys, return_inverse=True)
        #: Items by nodes: Lagrange's weights for quadratic interpolation.
        self.shares = np.zeros((len(x), len(nodes)))
        weights = x * (x - 1) / 2, 1 - x * x, x * (x + 1) / 2
        self.shares[np.arange(len(x)), item_nodes.reshape(3, -1)] = weights
        #: Each node's kind and offset.
        self.kinds, self.offsets = nodes % 2, nodes // 2 * _NODE_STEP
        #: Kinds by nodes: multiplying by it sums the nodes of each kind.
        self.of_kind = np.eye(2)[:, self.kinds]

    def solve(self, answers: Observations, method: str) -> tuple[Floats, People]:
        """4 by people: ability, standard error, lower and upper, with NaN where no root is finite;
        and the three parameters that were found on the way.

        The posterior is so nearly normal that its mode stands for EAP.
        """

        def solve_block(sittings: _Sittings) -> tuple[Floats, ...]:
            people, covariance = self._estimate(sittings, "map" if method == "eap" else method)
            errors = np.sqrt(covariance.diagonal(0, 1, 2))
            ability, se = people[:, ABILITY], errors[:, ABILITY]
            if method == "ml":
                ability = np.where(self._is_far(ability) | (se > _FARTHEST), np.nan, ability)
            lower, upper = ability - Z95 * se, ability + Z95 * se
            if method in ("wle", "ml"):
                lower, upper = self._limits(sittings, people, covariance, Z95)
                lower = np.where(np.isinf(lower), ability - _WIDEST * se, lower)
                upper = np.where(np.isinf(upper), ability + _WIDEST * se, upper)
            return ability, se, lower, upper, people, errors, sittings.thresholds

        *columns, values, errors, thresholds = self._by_blocks(answers, solve_block)
        return np.array(columns), People(values, errors, thresholds)

    def people(self, answers: Observations | Answers) -> People:
        """Everyone's three parameters, by WLE."""

        def of_block(sittings: _Sittings) -> tuple[Floats, ...]:
            values, covariance = self._estimate(sittings, "wle")
            return values, np.sqrt(covariance.diagonal(0, 1, 2)), sittings.thresholds

        return People(*self._by_blocks(Observations.of(answers), of_block))

    def limits(self, answers: Observations, ability: Floats, z: float) -> tuple[Floats, Floats]:
        """The score test's limits at `z`. They need the style too, so `ability` is found anew."""
        lower, upper = self._by_blocks(
            answers, lambda sittings: self._limits(sittings, *self._estimate(sittings, "wle"), z)
        )
        return lower, upper

    def _by_blocks(
        self, answers: Observations, work: Callable[[_Sittings], tuple[Floats, ...]]
    ) -> list[Floats]:
        """The arrays that `work` gives for a few people at a time, each joined for everyone."""
        cells = max(len(self.kinds) * self.thresholds.n_categories, answers.row_size // 8)
        blocks = list(row_blocks(len(answers), cells, _CELLS_AT_ONCE)) or [slice(0, 0)]
        results = in_threads(lambda rows: work(self._sittings(answers[rows])), blocks)
        return [np.concatenate(parts) for parts in zip(*results, strict=True)]

    def _counts(self, answers: Observations) -> Floats:
        """The ratings as people by nodes by categories.

        A skip goes to "cannot tell", or in halves to the two categories beside the middle.
        """
        categories = np.arange(self.thresholds.n_categories)
        given = [answers.matrix(answers.values == each) @ self.shares for each in categories]
        skipped = answers.matrix(answers.values < UNANSWERED) @ self.shares
        skip = np.maximum(1 - np.abs(categories - self.thresholds.middle), 0.0)
        return np.asarray(np.stack(given, axis=2) + skipped[..., None] * skip)

    def _sittings(self, answers: Observations) -> _Sittings:
        counts = self._counts(answers)
        # One more rating in every category keeps them all.
        used = self.thresholds.as_used(counts.sum(axis=1) + (1 if self.whole_scale else 0))
        # The group's style says little of a scale with fewer steps.
        is_usual = np.isclose(used, self.thresholds.values).all(axis=1, keepdims=True)
        free_prior = replace(self.thresholds, free_style=True).style_precision
        prior = np.where(is_usual, self.thresholds.style_precision, free_prior)
        return _Sittings(counts, used, prior)

    def _estimate(self, sittings: _Sittings, method: str) -> tuple[Floats, Floats]:
        start = self.thresholds.usual(np.full(len(sittings.counts), self.mean))
        return self._iterate(sittings, start, method, 0.0)

    def _limits(
        self, sittings: _Sittings, people: Floats, covariance: Floats, z: float
    ) -> tuple[Floats, Floats]:
        """Below and above each estimate. Infinite on a side that the ratings do not bound."""
        ability, se = people[:, ABILITY], np.sqrt(covariance[:, ABILITY, ABILITY])
        rough = np.flatnonzero(se > _SYMMETRIC_BELOW)
        limits = []
        for side in (-1, 1):
            limit = ability + side * z * se
            # The search starts at the symmetric limit, or 1.5 from the estimate if that is nearer.
            step = side * z * covariance[rough, ABILITY] / se[rough, None]
            start = people[rough] + step / np.maximum(1, np.abs(step[:, :1]) / 1.5)
            end = self._iterate(sittings[rough], start, "wle", side * z)[0][:, ABILITY]
            limit[rough] = np.where(self._is_far(end), side * np.inf, end)
            limits.append(side * np.maximum(side * limit, side * ability + 1e-3))
        return limits[0], limits[1]

    def _is_far(self, ability: Floats) -> Bools:
        lowest, highest = self.parameters.difficulty.min(), self.parameters.difficulty.max()
        return np.asarray((ability < lowest - _FARTHEST) | (ability > highest + _FARTHEST))

    def _iterate(
        self, sittings: _Sittings, start: Floats, method: str, z: float
    ) -> tuple[Floats, Floats]:
        """Fisher scoring, to where the score for ability is −z of its SDs and the others are 0.

        Returns the people there, and their covariances. At z = 0 that is the estimate.
        """
        people, covariance = start.copy(), np.empty((len(start), 3, 3))
        rows: Ints = np.arange(len(start))
        last_step, move = np.zeros((2, *start.shape))
        tolerance = _LIMIT_TOLERANCE if z else _TOLERANCE
        for _ in range(_MOST_STEPS):
            if not len(rows):
                break
            step, covariance[rows] = self._step(sittings[rows], people[rows], method, z)
            # The secant along the last move says whether full steps overshoot or creep.
            slowing = ((last_step - step) * move).sum(axis=1)
            length = (move * move).sum(axis=1) / np.maximum(slowing, 1e-300)
            move = step * np.where(slowing > 0, np.minimum(length, 2.0), 1.0)[:, None]
            move /= np.maximum(np.abs(move).max(axis=1, keepdims=True), 1.0)
            people[rows] += move
            goes_on = (np.abs(step).max(axis=1) > tolerance) & ~self._is_far(people[rows, ABILITY])
            rows, last_step, move = rows[goes_on], step[goes_on], move[goes_on]
        return people, covariance

    def _step(
        self, sittings: _Sittings, people: Floats, method: str, z: float
    ) -> tuple[Floats, Floats]:
        """Each person's step, C · score + z · C[ability] / se, and their C.

        With n a count, N its node's total, P a category's chance and φ the density at a bound, the
        gradient by that bound is φ (n/P below − n/P above). W has N φ² (1/P below + 1/P above) on
        its diagonal, and −N φ φ′ / P for two bounds with P between them.
        """
        counts = sittings.counts
        n_at_node = counts.sum(axis=2, keepdims=True)
        bounds, jacobian = self.thresholds.bounds(people, sittings.thresholds)
        d = jacobian.reshape(len(people), -1, 3)
        # People by nodes by thresholds, or by categories.
        node_bounds = bounds[:, self.kinds] + self.offsets[:, None]
        phi = density(node_bounds)
        n_phi = n_at_node * phi
        over_p = 1 / chances(node_bounds)

        diagonal = self.of_kind @ (n_phi * phi * (over_p[..., :-1] + over_p[..., 1:]))
        off_diagonal = -(self.of_kind @ (n_phi[..., :-1] * phi[..., 1:] * over_p[..., 1:-1]))
        wd = tridiagonal_product(diagonal, off_diagonal, jacobian).reshape(d.shape)
        # Student's t acts as a normal prior whose precision falls with the deviation.
        deviation = people - self.thresholds.usual(self.mean)
        precision = sittings.prior * ((_PRIOR_DF + 1) / (_PRIOR_DF + deviation**2 * sittings.prior))
        precision[:, ABILITY] = self.sd**-2 if method == "map" else 1e-6
        information = d.swapaxes(1, 2) @ wd + precision[:, None] * np.eye(3)
        covariance = np.asarray(np.linalg.inv(information), np.float64)
        # How all three parameters move as ability rises by one standard error.
        per_se = covariance[:, ABILITY] / np.sqrt(np.abs(covariance[:, ABILITY, ABILITY, None]))

        quantile: Floats | float = z
        if z:
            # An expert's score is skewed, as errors are rare. Cornish and Fisher's (1938) expansion
            # moves its quantile by skewness × (z² − 1) / 6.
            bound_change = (d @ per_se[..., None]).reshape(bounds.shape)[:, self.kinds]
            score_of_category = between(phi * bound_change) * over_p
            cubes = score_of_category * score_of_category * score_of_category
            skewness = (n_at_node * cubes / over_p).sum(axis=(1, 2))
            quantile = z - skewness.clip(-1.0, 1.0)[:, None] * (z * z - 1) / 6
        if method == "wle":
            # Firth's adjustment adds N · trace(C P″) / 2 to each count, where P″ is the Hessian of
            # its chance. At a limit ability is given, and only the style's error causes bias.
            error = covariance - per_se[:, :, None] * per_se[:, None] if z else covariance
            bound_variance = np.einsum("pbs,pbs->pb", d @ error, d).reshape(bounds.shape)
            # Only log boldness gives a bound a second derivative: the negative of its first.
            bend = -error[:, BOLDNESS, BOLDNESS, None, None] * jacobian[..., BOLDNESS]
            trace = bend[:, self.kinds] - node_bounds * bound_variance[:, self.kinds]
            counts = counts + between(n_phi * trace) / 2

        n_over_p = counts * over_p
        gradient = self.of_kind @ (phi * (n_over_p[..., :-1] - n_over_p[..., 1:]))
        score = (gradient.reshape(len(people), 1, -1) @ d)[:, 0] - precision * deviation
        return (covariance @ score[..., None])[..., 0] + quantile * per_se, covariance

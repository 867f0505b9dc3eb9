"""Marginal maximum likelihood for ratings, with people and items as crossed random effects.

Each effect has a normal posterior, as in Laplace's approximation. A cycle passes once over the
ratings (`e_step`), and then takes a Newton step for each block of parameters in turn. Anderson's
(1965) method makes the blocks agree.

For one person, with B bounds (kinds × thresholds) and S shared parameters (the thresholds and the
log SD ratio), the steps use

    g  B      the log-likelihood's gradient by the bounds
    W  B × B  its information, which is tridiagonal
    D  B × 3  the bounds' derivatives by the person's ability, leaning and log boldness
    G  B × S  their derivatives by the shared parameters
    Λ  3 × 3  the prior's precision, which is diagonal
    C  3 × 3  the posterior covariance, (DᵀWD + Λ)⁻¹.

In the code each has a first axis of people.
"""

from dataclasses import dataclass, fields, replace

import numpy as np

from facegauge.stats.arrays import Answers, Bools, Floats, Ints
from facegauge.stats.irt.anderson import Anderson
from facegauge.stats.irt.ratings.e_step import Derivatives, RatingEStep
from facegauge.stats.irt.ratings.parameters import (
    ABILITY,
    BOLDNESS,
    LEANING,
    SIGNS,
    RatingParameters,
    Thresholds,
    tridiagonal_product,
)
from facegauge.stats.observations import Observations
from facegauge.stats.threads import one_blas_thread

# These constants, and the priors below, are judgments.
#: The fit has converged once nothing but people moves by as much as this.
_TOLERANCE = 1e-3
_MOST_CYCLES = 200
#: How many earlier steps Anderson's method blends.
_MEMORY = 6
_LARGEST_LINEAR_STEP = 0.2

#: SDs of ability, leaning, log boldness and item offsets. Each counts as one more person or item.
_TYPICAL_SDS = np.array([0.5, 0.3, 0.3, 0.5])
#: The place of the items' offsets among those.
_ITEMS = 3
_LOG_SD_RATIO_SD = 0.25
#: Widens the items' prior. Shrinking hard and easy sets each to its own mean would bias a link.
_EXTRA_ITEM_SD = 0.75


@dataclass(frozen=True, eq=False)
class RatingFit:
    parameters: RatingParameters
    #: The posterior SD of each difficulty; 0 for an anchor.
    difficulty_se: Floats
    #: Each person's posterior mean (people by 3) and covariance (people by 3 by 3).
    people: Floats
    covariance: Floats
    #: Each population's mean person, and the SD of ability within them.
    means: Floats
    within_sd: float
    #: Of the items' difficulties.
    difficulty_sd: float
    log_likelihood: float
    converged: bool
    cycles: int


@one_blas_thread()
def fit_ratings(
    answers: Observations | Answers,
    same: Bools,
    n_categories: int,
    middle: float,
    populations: Ints | None = None,
    anchors: tuple[Bools, RatingParameters] | None = None,
    *,
    plain: bool = False,
) -> RatingFit:
    """Every row must have a rating. `anchors` says which items are fixed, and at what.

    Anchors fix the thresholds too. The `plain` model has no boldness, no unequal noise and no
    widening of the items' prior, as R's ordinal::clmm fits it.
    """
    answers = Observations.of(answers)
    fitter = _Fitter(answers, same, n_categories, middle, populations, anchors, plain)
    point = fitter.start()
    anderson = Anderson(_MEMORY, longest_jump=0.5)
    last_length = np.inf
    for cycle in range(1, _MOST_CYCLES + 1):
        following = fitter.cycle(point)
        start, end = point.as_vector(), following.as_vector()
        largest = np.abs(end - start)[point.people.size :].max()
        if largest < _TOLERANCE:
            return fitter.result(following, True, cycle)
        # Early steps are too far from linear to extrapolate, and so is one that has gone astray.
        length = float(np.linalg.norm(end - start))
        if largest > _LARGEST_LINEAR_STEP or length > 2 * last_length:
            anderson.forget()
        last_length = length
        extrapolated = following.with_vector(anderson.next_point(start, end))
        keeps_order = (np.diff(extrapolated.thresholds) > 1e-4).all()
        point = extrapolated if keeps_order else following
    return fitter.result(point, False, _MOST_CYCLES)


@dataclass(frozen=True, eq=False)
class _Point:
    #: People by 3.
    people: Floats
    #: What each item adds to its bounds.
    offsets: Floats
    #: Populations by 3.
    means: Floats
    #: Of the three parameters of people, and then of the offsets.
    log_sds: Floats
    #: The thresholds, and then the log SD ratio.
    shared: Floats

    @property
    def thresholds(self) -> Floats:
        return self.shared[:-1]

    def as_vector(self) -> Floats:
        return np.concatenate([getattr(self, field.name).ravel() for field in fields(self)])

    def with_vector(self, vector: Floats) -> "_Point":
        arrays = [getattr(self, field.name) for field in fields(self)]
        parts = np.split(vector, np.cumsum([array.size for array in arrays[:-1]]))
        return _Point(*(new.reshape(old.shape) for new, old in zip(parts, arrays, strict=True)))


class _Fitter:
    """Besides the point, it keeps the posterior variances that the last cycle found."""

    def __init__(
        self,
        answers: Observations,
        same: Bools,
        n_categories: int,
        middle: float,
        populations: Ints | None,
        anchors: tuple[Bools, RatingParameters] | None,
        plain: bool,
    ) -> None:
        n_people, n_items = answers.shape
        self.same, self.kinds = same, same.astype(np.intp)
        self.middle = middle
        self.plain = plain
        self.e_step = RatingEStep(answers, self.kinds, n_categories)
        self.is_free = np.ones(n_items, np.bool_) if anchors is None else ~anchors[0]
        self.anchors = None if anchors is None else anchors[1]
        self.population = np.zeros(n_people, np.intp) if populations is None else populations
        #: Populations by people: 1 for a member.
        self.members = np.eye(self.population.max() + 1)[:, self.population]
        self.covariance: Floats = np.zeros((n_people, 3, 3))
        self.item_variance = np.zeros(n_items)
        self.log_likelihood = np.nan

        # The thresholds beside the middle keep a mean of 0, and the plain model an SD ratio of 1.
        self.is_beside_middle = np.abs(np.arange(n_categories - 1) + 0.5 - middle) < 1
        constraints = [np.append(self.is_beside_middle, 0.0)]
        if plain:
            constraints.append(np.eye(n_categories)[-1])
        #: S by fewer: a basis of the directions in which the shared parameters may move.
        self.directions = np.linalg.svd(np.array(constraints))[2][len(constraints) :].T

    def start(self) -> _Point:
        """Everyone alike, with the thresholds of the pooled ratings."""
        from scipy.special import ndtri

        counts = self.e_step.category_counts() + 0.5
        # Differences between people and between items shrink the pooled z by about this factor.
        z = 1.25 * ndtri(counts.cumsum(axis=1)[:, :-1] / counts.sum(axis=1, keepdims=True))
        centre = z.mean(axis=0)[self.is_beside_middle].mean()
        shared = np.append(z.mean(axis=0) - centre, 0.0)
        mean = [(z[0] - z[1]).mean(), -centre, 0.0]
        offsets = np.zeros(len(self.same))
        if self.anchors is not None:
            thresholds = self.anchors.thresholds
            shared = np.append(thresholds.values, np.log(thresholds.sd_ratio))
            mean = [0.0, thresholds.leaning, 0.0]
            offsets[~self.is_free] = self.anchors.offsets
        n_populations, n_people = self.members.shape
        people, means = np.tile(mean, (n_people, 1)), np.tile(mean, (n_populations, 1))
        return _Point(people, offsets, means, np.log(_TYPICAL_SDS), shared)

    def cycle(self, point: _Point) -> _Point:
        """The next point."""
        sds = self._sds(point)
        precision = sds[:_ITEMS] ** -2
        bounds, jacobian = self._thresholds(point).bounds(point.people)
        sums = self.e_step.derivatives(
            bounds, jacobian, self.covariance, point.offsets, self.item_variance
        )
        step, shared = self._step_people_and_shared(point, bounds, jacobian, sums, precision)
        # CΛ: how far a person's posterior mean follows a move of the prior's.
        shrinkage = self.covariance * precision
        people, means = self._step_means(point, step, shrinkage)

        item_prior = sds[_ITEMS] ** 2 + (0.0 if self.plain else _EXTRA_ITEM_SD**2)
        item_precision = sums.item_information + 1 / item_prior
        centred = self._centred(point.offsets)
        self.item_variance = np.where(self.is_free, 1 / item_precision, 0.0)
        item_step = (sums.item_gradient - centred / item_prior) * self.item_variance
        offsets = point.offsets + item_step.clip(-1, 1)

        # Laplace's approximation to the log marginal likelihood.
        deviations = point.people - point.means[self.population]
        of_people = deviations**2 @ precision - np.log(np.linalg.det(shrinkage))
        of_items = centred**2 / item_prior + np.log(item_precision * item_prior)
        penalty = float(of_people.sum() + of_items @ self.is_free)
        self.log_likelihood = sums.log_likelihood - 0.5 * penalty

        if self.anchors is None:
            # The scale is fixed by offsets of mean 0 in each kind, and a mean log boldness of 0.
            offsets = self._centred(offsets)
            boldness = means[self.population, BOLDNESS].mean()
            shared = np.append(shared[:-1] * np.exp(-boldness), shared[-1])
            people[:, BOLDNESS] -= boldness
            means[:, BOLDNESS] -= boldness

        # MacKay's (1992) update: each variance is its effects' sum of squares, over the degrees of
        # freedom that they use.
        squares = ((people - means[self.population]) ** 2).sum(axis=0)
        squares = np.append(squares, (self._centred(offsets) ** 2).sum())
        df = len(people) - shrinkage.diagonal(0, 1, 2).sum(axis=0)
        df = np.append(df, len(offsets) - self.item_variance.sum() / item_prior)
        log_sds = 0.5 * np.log((squares + _TYPICAL_SDS**2) / (df + 1))
        return _Point(people, offsets, means, log_sds, shared)

    def _step_people_and_shared(
        self, point: _Point, bounds: Floats, jacobian: Floats, sums: Derivatives, precision: Floats
    ) -> tuple[Floats, Floats]:
        """Each person's Newton step, and the shared parameters after theirs. It also renews C.

        Alone, a person would step by s = C (Dᵀg − Λ (person − mean)). With X = DᵀWG, and sums
        over people, the Schur complement gives the shared step t, and each person's becomes
        s − CXt:

            Σ (GᵀWG − XᵀCX) t = Σ (Gᵀg − Xᵀs).
        """
        n_people = len(bounds)
        d = jacobian.reshape(n_people, -1, 3)
        wd = tridiagonal_product(sums.diagonal, sums.off_diagonal, jacobian).reshape(d.shape)
        c = np.asarray(np.linalg.inv(d.swapaxes(1, 2) @ wd + np.diag(precision)), np.float64)
        self.covariance = c

        # The derivatives by boldness and by the thresholds are proportional to 1 / boldness, and
        # that by the SD ratio to the bounds. Over the posterior they covary with g, and
        # Cov(g, person) = −WDC. So the mean of each product is the plain one plus a term in WDC.
        wdc = (wd @ c).reshape(jacobian.shape)
        g_with_boldness = sums.gradient + wdc[..., BOLDNESS]
        gradient = (sums.gradient.reshape(n_people, 1, -1) @ d)[:, 0]
        gradient[:, BOLDNESS] = (g_with_boldness * jacobian[..., BOLDNESS]).sum(axis=(1, 2))
        gradient -= precision * (point.people - point.means[self.population])
        step = (c @ gradient[..., None])[..., 0]
        if self.anchors is not None:
            return step, point.shared

        n_shared = len(point.shared)
        noise_precisions = self._thresholds(point).precisions[:, None]
        by_threshold = np.exp(-point.people[:, BOLDNESS, None, None]) * noise_precisions
        shared_jacobian = np.zeros((*bounds.shape, n_shared))
        shared_jacobian[..., :-1] = by_threshold[..., None] * np.eye(n_shared - 1)
        shared_jacobian[..., -1] = -SIGNS[:, None] / 2 * bounds
        g_times_bounds = (sums.gradient * bounds - (wdc * jacobian).sum(axis=-1)).sum(axis=(0, 2))
        by_ratio = -SIGNS / 2 @ g_times_bounds - point.shared[-1] / _LOG_SD_RATIO_SD**2
        shared_gradient = np.append((g_with_boldness * by_threshold).sum(axis=(0, 1)), by_ratio)

        x = wd.swapaxes(1, 2) @ shared_jacobian.reshape(n_people, -1, n_shared)
        cx = c @ x
        wg = tridiagonal_product(sums.diagonal, sums.off_diagonal, shared_jacobian)
        complement = _summed_products(shared_jacobian, wg) - _summed_products(x, cx)
        complement[-1, -1] += _LOG_SD_RATIO_SD**-2
        shared_gradient -= step.ravel() @ x.reshape(-1, n_shared)
        shared_step = self._constrained_step(complement, shared_gradient, point.thresholds)
        return step - cx @ shared_step, point.shared + shared_step

    def _constrained_step(
        self, information: Floats, gradient: Floats, thresholds: Floats
    ) -> Floats:
        """Newton's step within `directions`, shortened so that it moves nothing by over a half,
        and closes no gap between thresholds by over half."""
        basis = self.directions
        step = basis @ np.linalg.solve(basis.T @ information @ basis, basis.T @ gradient)
        closing = -np.diff(step[:-1]) / np.diff(thresholds)
        return np.asarray(step / max(1.0, 2 * closing.max(initial=0.0), 2 * np.abs(step).max()))

    def _step_means(self, point: _Point, step: Floats, shrinkage: Floats) -> tuple[Floats, Floats]:
        """The people after their `step`, and the populations' means, moved together.

        `shrinkage` is CΛ, each person's posterior covariance times the prior's precision. When a
        mean shifts by m, each member follows by CΛm. Their deviations then add up to 0 if
        Σ (I − CΛ) m is their present sum. No parameter moves by more than 1.
        """
        deviations = point.people + step - point.means[self.population]
        information = (self.members @ (np.eye(3) - shrinkage).reshape(-1, 9)).reshape(-1, 3, 3)
        totals = (self.members @ deviations)[..., None]
        # A small ridge, which is a judgment, damps the shift where the ratings say little.
        shift = np.linalg.solve(information + 0.05 * np.eye(3), totals).clip(-1, 1)
        step = step + (shrinkage @ shift[self.population])[..., 0]
        step /= np.maximum(np.abs(step).max(axis=1, keepdims=True), 1.0)
        return point.people + step, point.means + shift[..., 0]

    def result(self, point: _Point, converged: bool, cycles: int) -> RatingFit:
        """The fit at this point. An offset is ±difficulty / 2 over the SD of its kind's noise."""
        sds, centres = self._sds(point), point.means[self.population]
        overall_sds = np.hypot(sds[:_ITEMS], centres.std(axis=0)).tolist()
        thresholds = replace(
            self._thresholds(point),
            leaning=float(centres[:, LEANING].mean()),
            leaning_sd=overall_sds[LEANING],
            boldness_sd=overall_sds[BOLDNESS],
        )
        difficulty_per_offset = 2 / (SIGNS * thresholds.precisions)[self.kinds]
        # Without anchors, the group's mean ability becomes 0.
        origin = np.zeros(3)
        if self.anchors is None:
            origin[ABILITY] = centres[:, ABILITY].mean()
        difficulty = difficulty_per_offset * point.offsets - origin[ABILITY]
        return RatingFit(
            RatingParameters.of(difficulty, self.same, thresholds),
            np.abs(difficulty_per_offset) * np.sqrt(self.item_variance),
            point.people - origin,
            self.covariance,
            point.means - origin,
            float(sds[ABILITY]),
            2 * float(sds[_ITEMS]),
            self.log_likelihood,
            converged,
            cycles,
        )

    def _sds(self, point: _Point) -> Floats:
        sds: Floats = np.exp(point.log_sds)
        if self.plain:
            sds[BOLDNESS] = 1e-4
        return sds

    def _thresholds(self, point: _Point) -> Thresholds:
        return Thresholds(point.thresholds, self.middle, float(np.exp(point.shared[-1])))

    def _centred(self, offsets: Floats) -> Floats:
        """Each offset, less the mean of its kind."""
        totals, counts = np.bincount(self.kinds, offsets, 2), np.bincount(self.kinds, None, 2)
        return np.asarray(offsets - (totals / np.maximum(counts, 1))[self.kinds])


def _summed_products(left: Floats, right: Floats) -> Floats:
    """Σ leftᵀ right: the outer products of the last axes, summed over all the others."""
    return left.reshape(-1, left.shape[-1]).T @ right.reshape(-1, right.shape[-1])

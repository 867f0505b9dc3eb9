"""The M-step: one Fisher-scoring step for every item, and then the population.

Arrays of item parameters and their gradients are 3 by items: intercept, slope and guessing floor.
Each item's information is 3 by 3, so that all of it is 3 by 3 by items.
"""

from dataclasses import dataclass

import numpy as np

from facegauge.stats.arrays import Floats
from facegauge.stats.irt.e_step import ExpectedCounts
from facegauge.stats.irt.model import (
    GUESSING,
    INTERCEPT,
    SLOPE,
    LogPrior,
    Model,
    ParameterVector,
    TraceLines,
)

# These safeguards are judgments. They matter only on the way to a maximum, or if there is none.
_LONGEST_STEP = np.array([2.0, 1.0, 0.15])[:, None]
_MOST_GUESSING = 0.9
#: A floor or an SD keeps at least this share of its size in one step, and so stays positive.
_LEAST_KEPT = 0.25
SMALLEST_SD = 0.01
#: As a share of everyone's SD. A narrower population would need a far finer quadrature.
_NARROWEST_POPULATION = 0.2
#: A few people who each get all or none right would push an anchored population without end.
_LARGEST_SD = 6.0
_FARTHEST_MEAN = 15.0


@dataclass(frozen=True, eq=False)
class MStep:
    point: ParameterVector
    #: The rise in the objective that the step promises; 0 at a maximum.
    gain: float
    #: For each entry of the point, one over its standard error if abilities were known.
    weights: Floats


def maximise(
    model: Model,
    prior: LogPrior,
    point: ParameterVector,
    traces: TraceLines,
    expected: ExpectedCounts,
    z: Floats,
) -> MStep:
    """The next point. `z` is the grid's nodes, in standard units of everyone together."""
    items, gain, item_information = _step_items(model, prior, point, traces, expected)

    # Everyone's posterior mean and variance, in those units.
    n_people = expected.people.sum()
    mean = expected.people @ z / n_people
    variance = expected.people @ z**2 / n_people - mean**2
    populations = point.populations
    if point.n_populations:
        # Without anchors, the items' priors pull on the scale's origin and unit.
        pull = np.zeros(3)
        if model.anchors is None:
            pull = (prior.gradient * items[SLOPE]).sum(axis=1) / n_people
        populations, mean, variance = _step_populations(point, expected, z, pull)
        # That pull has now been counted.
        prior = LogPrior(0.0, np.zeros_like(items), np.zeros_like(items))

    if model.anchors is None:
        shift, stretch = _standardise(items, n_people, mean, variance, prior)
        moved = ParameterVector.of(items, populations=populations)
    else:
        new_mean, new_sd = point.mean + point.sd * mean, point.sd * np.sqrt(max(variance, 0.0))
        moved = ParameterVector.of(items, new_mean, new_sd, populations)
    moved = within_bounds(model, moved, point)
    if model.anchors is not None:
        shift, stretch = (moved.mean - point.mean) / point.sd, moved.sd / point.sd

    # Moving a normal mean by m SDs gains m² / 2 for each person, and stretching its SD by s gains
    # about (log s)².
    gain += n_people * (0.5 * shift**2 + np.log(stretch) ** 2)
    information = np.full(len(point.vector), n_people / point.sd**2)
    information[: item_information.size] = item_information.ravel()
    if point.n_populations:
        of_populations = np.tile(expected.by_population.sum(axis=1) / point.populations[1] ** 2, 2)
        information[item_information.size : -2] = of_populations
        gain += 0.5 * of_populations @ (populations - point.populations).ravel() ** 2
    return MStep(moved, float(gain), np.sqrt(information))


def _step_items(
    model: Model,
    prior: LogPrior,
    point: ParameterVector,
    traces: TraceLines,
    expected: ExpectedCounts,
) -> tuple[Floats, float, Floats]:
    """The items after one step, the gain that it promises, and the information's diagonal."""
    gradient, information = item_derivatives(model, traces, expected)
    gradient += prior.gradient
    # A view, so that what is added to it below is added to `information`.
    diagonal = diagonal_of(information)
    diagonal += prior.curvature + 1e-9
    if model.has_guessing:
        # An item below the floor has almost no expected information, and steps would overshoot.
        # So its observed information is used where that is larger.
        shortfall = (expected.answered - expected.right / traces.right) * traces.knowing
        diagonal[INTERCEPT] += np.maximum((shortfall * (1.0 - 2.0 * traces.knowing)).sum(axis=0), 0)
    change = newton(model, gradient, information, point.items[GUESSING, 0])
    too_long_by = np.maximum(np.abs(change / _LONGEST_STEP).max(axis=0), 1.0)
    if model.rows("shared"):
        # A shared parameter must move alike for every item.
        too_long_by = too_long_by.max()
    return point.items + change / too_long_by, 0.5 * float(np.vdot(gradient, change)), diagonal


def diagonal_of(matrices: Floats) -> Floats:
    """A writable view, 3 by items, of the diagonals of an array that is 3 by 3 by items."""
    return np.asarray(np.einsum("iij->ij", matrices))


def within_bounds(
    model: Model, proposal: ParameterVector, previous: ParameterVector
) -> ParameterVector:
    """The proposal, with its means, SDs and floors held to their limits in place."""
    # The vector ends with everyone's mean and SD. `populations` and `items` are views of the rest.
    proposal.vector[-2] = min(max(proposal.mean, -_FARTHEST_MEAN), _FARTHEST_MEAN)
    proposal.vector[-1] = min(max(proposal.sd, _LEAST_KEPT * previous.sd, SMALLEST_SD), _LARGEST_SD)
    _, sds = proposal.populations
    sds.clip(_NARROWEST_POPULATION, out=sds)
    if model.guessing != "fixed":
        guessing, before = proposal.items[GUESSING], previous.items[GUESSING]
        np.clip(guessing, _LEAST_KEPT * before, np.maximum(before, _MOST_GUESSING), out=guessing)
    return proposal


def item_derivatives(
    model: Model, traces: TraceLines, expected: ExpectedCounts
) -> tuple[Floats, Floats]:
    """The log-likelihood's gradient, and its expected information if abilities were known.

    With n people expected to answer at a node and r to be right, these are the sums over nodes of
    (r − nP) P′ / (PQ) and n P′P′ᵀ / (PQ), where Q = 1 − P. By the intercept, the slope and the
    floor, P′ / Q is K, Kθ and 1 / (1 − c), where K is `knowing`.
    """
    powers, n_items = traces.powers, traces.logit.shape[1]
    gradient, information = np.zeros((3, n_items)), np.zeros((3, 3, n_items))
    predicted = expected.answered * traces.right
    if model.has_guessing:
        residual = (expected.right - predicted) / traces.right
        weight = expected.answered * traces.wrong / traces.right
        weighted_knowing = weight * traces.knowing
        above_floor = 1.0 - traces.guessing
        gradient[:GUESSING] = powers[:2] @ (residual * traces.knowing)
        gradient[GUESSING] = residual.sum(axis=0) / above_floor
        with_floor = powers[:2] @ weighted_knowing / above_floor
        information[GUESSING, :GUESSING] = information[:GUESSING, GUESSING] = with_floor
        information[GUESSING, GUESSING] = weight.sum(axis=0) / above_floor**2
        moments = powers @ (weighted_knowing * traces.knowing)
    else:
        # K is P, and `expected.right` has been summed over nodes already.
        gradient[:GUESSING] = expected.right - powers[:2] @ predicted
        moments = powers @ (predicted * traces.wrong)
    information[INTERCEPT, :GUESSING] = moments[:2]
    information[SLOPE, :GUESSING] = moments[1:]
    return gradient, information


def newton(model: Model, gradient: Floats, information: Floats, guessing: float) -> Floats:
    """The Newton step, 3 by items. `guessing` is the present floor, if that is shared.

    Item j has the information A_j for its separate parameters, B_j between those and the shared
    ones, and C_j for the shared ones; its gradients are g_j and h_j. By the Schur complement,

        shared step   s  solves  Σ (C_j − B_jᵀ A_j⁻¹ B_j) s = Σ (h_j − B_jᵀ A_j⁻¹ g_j),
        item j's step is         A_j⁻¹ (g_j − B_j s).
    """
    separate, shared = model.rows("per item"), model.rows("shared")
    rows = information[separate]
    a, b = rows[:, separate], rows[:, shared]
    # A⁻¹g in the first column, and A⁻¹B in the others.
    solved = _solve_for_each_item(a, np.concatenate([gradient[separate, None], b], axis=1))
    change = np.zeros_like(gradient)
    change[separate] = solved[:, 0]
    if shared:
        absorbed = np.einsum("osj,otj->st", b, solved)
        complement = information[shared][:, shared].sum(axis=2) - absorbed[:, 1:]
        right_side = gradient[shared].sum(axis=1) - absorbed[:, 0]
        step = np.linalg.solve(complement, right_side)
        if GUESSING in shared and step[-1] < (_LEAST_KEPT - 1.0) * guessing:
            # The floor is heading below zero: hold it back, and let the slope allow for that.
            step[-1] = (_LEAST_KEPT - 1.0) * guessing
            step[:-1] = (right_side[:-1] - complement[:-1, -1] * step[-1]) / complement[0, 0]
        change[shared] = step[:, None]
        change[separate] -= np.einsum("osj,s->oj", solved[:, 1:], step)
    if model.anchored is not None:
        change[:, model.anchored] = 0.0
    return change


def _solve_for_each_item(matrices: Floats, right_sides: Floats) -> Floats:
    """Gauss-Jordan elimination, with items on the last axis. It is far quicker than LAPACK."""
    size = len(matrices)
    rows = np.concatenate([matrices, right_sides], axis=1)
    for pivot in range(size):
        rows[pivot] /= np.maximum(rows[pivot, pivot], 1e-12)
        for other in range(size):
            if other != pivot:
                rows[other] -= rows[other, pivot] * rows[pivot]
    return rows[:, size:]


def _step_populations(
    point: ParameterVector, expected: ExpectedCounts, z: Floats, pull: Floats
) -> tuple[Floats, float, float]:
    """The populations' means and SDs in new standard units; then everyone's mean and variance.

    Each takes the moments of its people's posteriors, moved by `pull`: the derivatives of the
    items' log prior by the scale's origin and unit, for each person.
    """
    sizes = expected.by_population.sum(axis=1)
    old_means, old_sds = point.populations
    means = expected.by_population @ z / sizes
    variances = expected.by_population @ z**2 / sizes - means**2
    pulled_by = old_sds**2 * (pull[INTERCEPT] + pull[SLOPE] * old_means)
    means += pulled_by
    variances += pulled_by**2 + old_sds**4 * pull[SLOPE]
    variances = np.maximum(variances, _NARROWEST_POPULATION**2)
    mean = float(np.average(means, weights=sizes))
    variance = float(np.average(variances + (means - mean) ** 2, weights=sizes))
    return np.array([means - mean, np.sqrt(variances)]) / np.sqrt(variance), mean, variance


def _standardise(
    items: Floats, n_people: float, mean: float, variance: float, prior: LogPrior
) -> tuple[float, float]:
    """Move the items, in place, so that ability stays standard normal. Returns shift and stretch.

    Plain EM creeps along the scale's origin and unit. Parameter expansion (Liu, Rubin and Wu 1998)
    takes one Newton step in each. The priors pull on both, and must be counted for the step to
    leave the maximum where it is.
    """
    slope = items[SLOPE]
    shift_gradient = n_people * mean + slope @ prior.gradient[INTERCEPT]
    shift = shift_gradient / (n_people + slope**2 @ prior.curvature[INTERCEPT])
    stretch_gradient = n_people * (variance + mean * mean - 1.0) + slope @ prior.gradient[SLOPE]
    log_stretch = stretch_gradient / (2.0 * n_people + slope**2 @ prior.curvature[SLOPE])
    stretch = np.sqrt(max(1.0 + 2.0 * log_stretch, 0.1))
    items[INTERCEPT] += slope * shift
    items[SLOPE] = slope * stretch
    return float(shift), float(stretch)

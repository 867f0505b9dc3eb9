"""Marginal maximum likelihood by EM (Bock and Aitkin 1981), with Anderson's (1965) acceleration."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from facegauge.progress import track
from facegauge.stats.arrays import Bools, Floats
from facegauge.stats.irt.anderson import Anderson
from facegauge.stats.irt.e_step import EStep, ExpectedCounts
from facegauge.stats.irt.m_step import (
    SMALLEST_SD,
    diagonal_of,
    item_derivatives,
    maximise,
    newton,
    within_bounds,
)
from facegauge.stats.irt.model import (
    GUESSING,
    INTERCEPT,
    INTERCEPT_PRIOR_SD,
    SLOPE,
    Model,
    ParameterVector,
    Prior,
    TraceLines,
)
from facegauge.stats.irt.parameters import LARGEST_LOGIT, ItemParameters, logistic, with_guessing
from facegauge.stats.irt.quadrature import Quadrature
from facegauge.stats.irt.tally import Tally
from facegauge.stats.observations import Observations

# These constants are judgments.
MOST_CYCLES = 1000
#: The fit has converged once a step promises less log-likelihood than this for each person. Fewer
#: people than so many count as so many.
_TOLERANCE, _FEWEST_PEOPLE = 1e-8, 200
#: The first two cycles use a grid this much too coarse, whose errors all but cancel over people.
_COARSENING = 1.7
#: How many earlier steps Anderson's method blends.
_MEMORY = 8
#: A slope of exactly 0 would have no difficulty.
_SMALLEST_SLOPE = 1e-4


@dataclass(frozen=True, eq=False)
class Fit:
    model: Model
    point: ParameterVector
    quadrature: Quadrature
    log_likelihood: float
    converged: bool
    cycles: int
    #: Those who answered anything.
    n_people: int

    @property
    def n_parameters(self) -> int:
        return self.model.n_parameters(self.point.items.shape[1])

    @property
    def aic(self) -> float:
        return 2.0 * (self.n_parameters - self.log_likelihood)

    @property
    def bic(self) -> float:
        return float(self.n_parameters * np.log(self.n_people) - 2.0 * self.log_likelihood)

    @property
    def ability_sd(self) -> float:
        """In logits. A slope that all items share is reported as 1, and as this SD instead."""
        if self.model.slope != "shared":
            return self.point.sd
        return self.point.sd * max(float(self.point.items[SLOPE, 0]), SMALLEST_SD)

    @cached_property
    def parameters(self) -> ItemParameters:
        intercept, slope, guessing = self.point.items.copy()
        if self.model.slope == "shared":
            slope = np.ones_like(slope)
        slope[np.abs(slope) < _SMALLEST_SLOPE] = _SMALLEST_SLOPE
        return ItemParameters(slope, -intercept / slope, guessing)

    def expected_counts(self, e_step: EStep) -> tuple[TraceLines, ExpectedCounts]:
        """The E-step at the fitted parameters."""
        traces = self.point.traces(self.quadrature.nodes)
        return traces, e_step.expect(self.point, traces, self.quadrature.log_weights)


def extreme_items(tally: Tally) -> Bools:
    """Items that everyone got right, or everyone got wrong."""
    return np.asarray((tally.item_right == 0) | (tally.item_right == tally.item_answered))


def fit_model(answers: Observations, tally: Tally, model: Model) -> Fit:
    """Every item must have an answer, and some item must vary or be an anchor."""
    extreme = extreme_items(tally)
    if model.anchored is not None:
        extreme &= ~model.anchored
    if extreme.all() or not extreme.any():
        return _run_em(answers, tally, model)
    # Their likelihood peaks at infinity, where they say nothing about anyone. Fitted with the
    # rest under a prior, many such items would drag the whole scale.
    rest = answers.take_items(np.flatnonzero(~extreme))
    anchored = None if model.anchored is None else model.anchored[~extreme]
    fit = _run_em(rest, Tally.of(rest), replace(model, anchored=anchored))
    return _with_extreme_items(replace(fit, model=model), EStep(answers, tally, model), extreme)


def _with_extreme_items(fit: Fit, e_step: EStep, extreme: Bools) -> Fit:
    """The fit with the extreme items put back.

    Each gets a typical slope and floor, and the likeliest intercept under a normal prior.
    """
    tally, mean = e_step.tally, fit.point.mean
    all_right = tally.item_right[extreme] > 0
    slope, guessing = np.median(np.abs(fit.point.items[SLOPE:]), axis=1)
    items = np.empty((3, len(extreme)))
    items[:, ~extreme] = fit.point.items
    items[SLOPE, extreme] = slope
    items[GUESSING, extreme] = guessing
    # At these intercepts they say nothing, so the E-step shows only who met them.
    items[INTERCEPT, extreme] = np.where(all_right, LARGEST_LOGIT, -LARGEST_LOGIT)
    traces, expected = replace(fit, point=fit.point.with_items(items)).expected_counts(e_step)
    people = np.broadcast_to(expected.answered, traces.logit.shape)[:, extreme]

    candidates = np.linspace(-16.0, 16.0, 641)[:, None]
    right = with_guessing(logistic(candidates + slope * (traces.ability - mean)), guessing)
    log_likelihood = np.where(all_right, np.log(right) @ people, np.log1p(-right) @ people)
    best = (log_likelihood - 0.5 * (candidates / INTERCEPT_PRIOR_SD) ** 2).argmax(axis=0)
    items[INTERCEPT, extreme] = candidates[best, 0] - slope * mean
    whole = replace(fit, point=fit.point.with_items(items))
    total = whole.expected_counts(e_step)[1].log_likelihood
    return replace(whole, log_likelihood=total, n_people=int(np.count_nonzero(tally.answered)))


def _run_em(answers: Observations, tally: Tally, model: Model) -> Fit:
    """The posterior mode, by cycles that refit the grid as they go; or else the best point met."""
    e_step = EStep(answers, tally, model)
    prior = Prior(model, extreme_items(tally))
    point, quadrature = _start(tally, model)
    n_people = int(np.count_nonzero(tally.answered))
    tolerance = _TOLERANCE * max(n_people, _FEWEST_PEOPLE) + 1e-4 * e_step.noise
    anderson = Anderson(_MEMORY, longest_jump=1.0)
    best, best_point = -np.inf, point
    unaccelerated = None
    for cycle in track(range(1, MOST_CYCLES + 1), "Fitting", MOST_CYCLES):
        traces = point.traces(quadrature.nodes)
        expected = e_step.expect(point, traces, quadrature.log_weights)
        log_prior = prior.at(point.items)
        objective = expected.log_likelihood + log_prior.value
        if not objective >= best - e_step.noise - 1e-7:
            # The objective fell, or is NaN. Take the plain EM step, and failing that half of it.
            point = unaccelerated or replace(point, vector=0.5 * (point.vector + best_point.vector))
            anderson.forget()
            unaccelerated = None
            continue
        best, best_point, log_likelihood = objective, point, expected.log_likelihood
        step = maximise(model, log_prior, point, traces, expected, quadrature.nodes)
        is_settled = step.gain < tolerance
        # The grid is checked in the second cycle, in every tenth after that, and at the end. It is
        # also checked after a fall, for on too coarse a grid even plain steps can go downhill.
        has_fallen = cycle > 1 and unaccelerated is None
        if is_settled or has_fallen or cycle % 10 == 2:
            narrowest = _narrowest_posterior(tally, point, traces, expected)
            is_enough = quadrature.is_enough(expected.people, narrowest)
            if is_settled and is_enough:
                fit = Fit(model, step.point, quadrature, log_likelihood, True, cycle, n_people)
                return _with_rising_slopes(fit)
            if not is_enough:
                quadrature = quadrature.following(expected.people, narrowest)
                best = -np.inf
        unaccelerated = step.point
        accelerated = anderson.next_point(point.vector, step.point.vector, step.weights)
        point = within_bounds(model, replace(point, vector=accelerated), step.point)
    fit = Fit(model, best_point, quadrature, log_likelihood, False, MOST_CYCLES, n_people)
    return _with_rising_slopes(fit)


def _with_rising_slopes(fit: Fit) -> Fit:
    """The fit, mirrored if its slopes fall: to the likelihood, ability is as its negative."""
    if fit.model.anchors is not None or fit.point.items[SLOPE].sum() >= 0:
        return fit
    intercepts, slopes, floors = fit.point.items
    means, sds = fit.point.populations
    items, populations = np.array([intercepts, -slopes, floors]), np.array([-means, sds])
    point = ParameterVector.of(items, populations=populations)
    mirrored = Quadrature(fit.quadrature.step, -fit.quadrature.last, -fit.quadrature.first)
    return replace(fit, point=point, quadrature=mirrored)


def score_test_for_guessing(answers: Observations, tally: Tally, rasch: Fit) -> float:
    """The log-likelihood that a first step towards a shared floor promises.

    That is half of Rao's (1948) score statistic. At a floor of 0 the derivative by the floor is
    Σ (right / P − answered). Since 1 / P is 1 + exp(−intercept) · exp(−slope · ability), the
    sum takes one pass over the answers.
    """
    e_step, point = EStep(answers, tally, rasch.model), rasch.point
    traces, expected = rasch.expected_counts(e_step)
    # Each person's posterior mean of exp(−slope · ability).
    of_person = np.zeros(len(answers))
    for batch, posterior in e_step.posteriors(point, traces, rasch.quadrature.log_weights):
        of_person[batch.rows] = np.exp(-point.items[SLOPE, 0] * traces.ability) @ posterior
    of_person = of_person[e_step.stand_in]
    of_item = np.exp(-point.items[INTERCEPT]).astype(np.float32)
    derivative = float((tally.right - tally.answered).sum())
    for rows, block in answers.blocks(1 << 17):
        derivative += of_person[rows] @ (block.matrix(block.values == 1, np.float32) @ of_item)
    if derivative <= 0:
        return 0.0
    model = replace(rasch.model, guessing="shared")
    # The other derivatives are 0 at the Rasch fit, as they are for these counts.
    as_predicted = replace(expected, right=expected.answered * traces.right)
    gradient, information = item_derivatives(model, traces, as_predicted)
    gradient[GUESSING, 0] = derivative
    diagonal_of(information)[...] += 1e-9
    return 0.5 * derivative * float(newton(model, gradient, information, 0.0)[GUESSING, 0])


def displacement(answers: Observations, tally: Tally, fit: Fit) -> tuple[Floats, Floats]:
    """How much harder each item would become if it alone were set free, and the error of that."""
    traces, expected = fit.expected_counts(EStep(answers, tally, fit.model))
    gradient, information = item_derivatives(fit.model, traces, expected)
    precision = information[INTERCEPT, INTERCEPT] + 1e-9
    slope = fit.parameters.discrimination
    return -gradient[INTERCEPT] / (precision * slope), 1.0 / np.sqrt(precision * slope**2)


def _start(tally: Tally, model: Model) -> tuple[ParameterVector, Quadrature]:
    """Parameters that roughly reproduce the items' and the people's shares right.

    The numbers here are rough, and affect only how soon the fit converges.
    """
    share = (tally.item_right + 0.5) / (tally.item_answered + 1.0)
    guessing = np.full(len(share), model.asymptote)
    knowing = np.clip((share - guessing) / (1.0 - guessing), 0.05 * guessing + 1e-7, None)
    # The SD of ability is that of people's shares right, less luck, over the curves' mean slope.
    came = tally.answered > 0
    lengths = tally.answered[came]
    luck = float(np.mean(share * (1.0 - share))) * np.mean(1.0 / lengths)
    mean_slope = float(np.mean((1.0 - share) * knowing))
    variance = max(np.var(tally.right[came] / lengths) - luck, 0.0)
    sd = float(np.clip(np.sqrt(variance) / mean_slope, 0.2, 2.5))
    # A spread of abilities draws an item's share right towards one half.
    intercept = np.log(knowing / (1.0 - knowing)) * np.sqrt(1.0 + 0.2 * sd**2)
    items = np.array([intercept, np.full_like(share, sd), guessing])
    narrowest = 1.0 / np.sqrt(1.0 + 1.2 * sd**2 * mean_slope * lengths.max())
    quadrature = Quadrature.spanning(-5.5, 5.5, _COARSENING * narrowest)
    populations = np.tile([[0.0], [1.0]], 0 if model.populations is None else model.n_populations)
    if model.anchors is None:
        return ParameterVector.of(items, populations=populations), quadrature

    anchors = model.anchors
    anchor_slope = max(float(np.abs(anchors.discrimination).mean()), 0.1)
    anchor_intercept = -anchors.discrimination * anchors.difficulty
    mean = float(np.mean(intercept[model.anchored] - anchor_intercept)) / anchor_slope
    items[SLOPE] = 1.0 if model.slope == "fixed" else anchor_slope
    items[INTERCEPT] -= items[SLOPE] * mean
    items[:, model.anchored] = anchor_intercept, anchors.discrimination, anchors.guessing
    return ParameterVector.of(items, mean, sd / anchor_slope, populations), quadrature


def _narrowest_posterior(
    tally: Tally, point: ParameterVector, traces: TraceLines, expected: ExpectedCounts
) -> float:
    """The posterior SD, in the grid's units, of whoever answered the most items.

    It is 1 / √(prior precision + information), at the most informative node. Their information is a
    typical person's, scaled up by their number of answers, but no more than that of all the items.
    """
    slope = point.items[SLOPE] * point.sd
    information = slope**2 * traces.wrong * traces.knowing**2 / traces.right
    of_typical_person = (expected.answered * information).sum(axis=1) / (expected.people + 1e-3)
    relative_length = tally.answered.max() / (tally.answered.sum() / expected.people.sum())
    most = np.minimum(of_typical_person * relative_length, information.sum(axis=1)).max()
    prior_precision = point.populations[1].min(initial=1.0) ** -2
    # One very steep item needs a fine grid even in a short test.
    return float(1.0 / max(np.sqrt(prior_precision + most), np.abs(slope).max()))

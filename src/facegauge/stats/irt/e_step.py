"""The E-step of Bock and Aitkin (1981): what the answers say of ability, given the items.

At each node θ of the grid, a person's posterior is proportional to the exponential of

    log weight(θ) + Σ_answered log(1 − P(θ)) + Σ_right log(P(θ) / (1 − P(θ))).

The cost follows the model. Without a floor the last sum is θ · Σ_right slope, plus a constant, so
no people × items × nodes product is needed. Under Rasch it depends only on the total, so people
with the same items and total share a row. Only a floor, or gaps, cost a full matrix product.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from facegauge.stats.arrays import Floats, Ints, Matrix, row_blocks
from facegauge.stats.irt.model import INTERCEPT, SLOPE, Model, ParameterVector, TraceLines
from facegauge.stats.irt.parameters import normalise
from facegauge.stats.irt.tally import Tally, alike_rows
from facegauge.stats.observations import Observations

# These trade time against memory and rounding, and change no result beyond that.
_BATCH_PEOPLE = 1024
_SINGLE_PRECISION_FROM_CELLS = 150_000
_KEEP_CONVERTED_UP_TO_CELLS = 60_000_000
#: A node at which fewer people than this are expected can be left out.
_NEGLIGIBLE_PEOPLE = 1e-6

#: The rows of `Batch.totals`. The last is the sum of the right answers' slopes, less their mean.
_ONE, _N_ANSWERED, _N_RIGHT, _SLOPE_TOTAL = range(4)

#: From a batch and some nodes: its posteriors (nodes by people), and log marginal likelihoods.
_PosteriorFunction = Callable[["Batch", slice], tuple[Floats, Floats]]


@dataclass(frozen=True, eq=False)
class Batch:
    """Some people of one population, with like scores."""

    rows: Ints
    #: How many people each row stands for.
    weights: Floats
    population: int
    #: People by items. None where everyone answered everything.
    answered: Matrix
    #: People by items. None where totals suffice.
    right: Matrix
    #: 4 by people.
    totals: Floats


@dataclass(frozen=True, eq=False)
class ExpectedCounts:
    log_likelihood: float
    #: Populations by nodes: the expected number of people.
    by_population: Floats
    #: The expected number who answered: nodes by items, or by 1 if everyone answered everything.
    answered: Floats
    #: With a floor, the expected number right: nodes by items. Without, 2 by items: the number
    #: right, and the sum of those people's expected abilities.
    right: Floats

    @cached_property
    def people(self) -> Floats:
        """The expected number at each node."""
        return np.asarray(self.by_population.sum(axis=0))


class EStep:
    """The answers, arranged for repeated E-steps. People with no answers are left out."""

    def __init__(
        self, answers: Observations, tally: Tally, model: Model, *, exact: bool = False
    ) -> None:
        """With `exact`, a large table is not worked in single precision."""
        self.answers, self.tally, self.model = answers, tally, model
        self.has_guessing, self.totals_suffice = model.has_guessing, model.totals_suffice
        self.population = model.populations
        if self.population is None:
            self.population = np.zeros(len(answers), np.intp)
        #: For each person, the row that stands for them.
        self.stand_in, rows, weights = self._choose_rows(self.population)
        self.parts = list(self._split(rows, weights, self.population[rows]))
        #: The range of ability that each batch's posteriors last covered.
        self.spans = np.tile([-np.inf, np.inf], (len(self.parts), 1))
        self.is_complete = bool((tally.complete | (tally.answered == 0)).all())
        is_large = len(rows) * answers.shape[1] > _SINGLE_PRECISION_FROM_CELLS
        self.dtype = np.float32 if is_large and not exact else np.float64
        #: How far rounding can move the log-likelihood between two evaluations.
        self.noise = float(tally.answered.sum()) * (2e-8 if self.dtype == np.float32 else 1e-12)
        self.kept = None
        if not exact and len(rows) * answers.row_size <= _KEEP_CONVERTED_UP_TO_CELLS:
            self.kept = [self._batch(*part) for part in self.parts]

    def posteriors(
        self, point: ParameterVector, traces: TraceLines, log_weights: Floats
    ) -> Iterator[tuple[Batch, Floats]]:
        """Each batch, with its posteriors: nodes by people."""
        posterior_of = self._posterior_function(point, traces, log_weights)
        return ((batch, posterior_of(batch, slice(None))[0]) for batch in self._batches())

    def expect(
        self, point: ParameterVector, traces: TraceLines, log_weights: Floats
    ) -> ExpectedCounts:
        n_nodes, n_items = traces.logit.shape
        log_likelihood = 0.0
        people = np.zeros((self.model.n_populations, n_nodes))
        answered_everything = np.zeros((n_nodes, 1))
        answered = np.zeros((n_nodes, 1 if self.is_complete else n_items))
        right = np.zeros((n_nodes if self.has_guessing else 2, n_items))
        posterior_of = self._posterior_function(point, traces, log_weights)
        for batch, span in zip(self._batches(), self.spans, strict=True):
            nodes, posterior, log_marginal, at_nodes = self._on_span(
                posterior_of, batch, span, traces.ability
            )
            log_likelihood += float(log_marginal @ batch.weights)
            people[batch.population, nodes] += at_nodes
            if batch.answered is None:
                answered_everything[nodes, 0] += at_nodes
            else:
                answered[nodes] += self._sum_over_people(posterior, batch.answered)
            if self.has_guessing:
                right[nodes] += self._sum_over_people(posterior, batch.right)
            elif self.totals_suffice:
                # Only the sum over items matters to a shared slope.
                right[1] += traces.ability[nodes] @ posterior @ batch.totals[_N_RIGHT] / n_items
            else:
                right[1] += self._sum_over_people(traces.ability[nodes] @ posterior, batch.right)
        if not self.has_guessing:
            # The constant that the posteriors left out.
            right[0] = self.tally.item_right
            log_likelihood += right[0] @ point.items[INTERCEPT]
        return ExpectedCounts(float(log_likelihood), people, answered + answered_everything, right)

    def _on_span(
        self, posterior_of: _PosteriorFunction, batch: Batch, span: Floats, abilities: Floats
    ) -> tuple[slice, Floats, Floats, Floats]:
        """The batch's posteriors on the nodes of its `span`, or on all if people spill past those.

        Returns the nodes, the weighted posteriors, the log marginal likelihoods, and the expected
        number of people at each node. It updates the span in place.
        """
        first, end = abilities.searchsorted(span).tolist()
        n_nodes = len(abilities)
        for nodes in (slice(max(first - 1, 0), min(end + 1, n_nodes)), slice(0, n_nodes)):
            posterior, log_marginal = posterior_of(batch, nodes)
            if self.totals_suffice:
                posterior *= batch.weights
            at_nodes = posterior.sum(axis=1)
            spills_below = nodes.start > 0 and at_nodes[0] >= _NEGLIGIBLE_PEOPLE
            spills_above = nodes.stop < n_nodes and at_nodes[-1] >= _NEGLIGIBLE_PEOPLE
            if not (spills_below or spills_above):
                break
        used = abilities[nodes][at_nodes > _NEGLIGIBLE_PEOPLE / 10]
        if len(self.spans) > 1 and len(used):
            # It stops just short of the first empty node each way, so it suits a finer grid too.
            margin = 0.9 * (abilities[1] - abilities[0])
            span[:] = used[0] - margin, used[-1] + margin
        return nodes, posterior, log_marginal, at_nodes

    def _posterior_function(
        self, point: ParameterVector, traces: TraceLines, log_weights: Floats
    ) -> _PosteriorFunction:
        # Each table's mean over items is applied to the totals in double precision. What is left
        # is small enough to sum accurately in single precision.
        mean_log_wrong, log_wrong = self._centred(traces.log_wrong)
        if self.has_guessing:
            mean_log_odds, log_odds = self._centred(np.log(traces.right) - traces.log_wrong)
        else:
            mean_slope, slope = self._centred(point.items[SLOPE])
            mean_log_odds = traces.ability * mean_slope
        # Nodes by 4: what multiplies each row of a batch's totals.
        factors = np.array([log_weights, mean_log_wrong, mean_log_odds, traces.ability]).T
        z = (traces.ability - point.mean) / point.sd

        def posterior_of(batch: Batch, nodes: slice) -> tuple[Floats, Floats]:
            if not self.has_guessing and not self.totals_suffice:
                batch.totals[_SLOPE_TOTAL] = slope @ batch.right.T
            factors[:, _ONE] = log_weights + point.log_density_ratio(z, batch.population)
            log_joint = factors[nodes] @ batch.totals
            if self.has_guessing:
                log_joint += log_odds[nodes] @ batch.right.T
            if batch.answered is not None:
                log_joint += log_wrong[nodes] @ batch.answered.T
            return normalise(log_joint, self.dtype)

        return posterior_of

    def _centred(self, table: Floats) -> tuple[Floats, Matrix]:
        """The mean over items, and the table less that."""
        mean = table.sum(axis=-1) / table.shape[-1]
        return mean, (table - mean[..., None]).astype(self.dtype, copy=False)

    def _sum_over_people(self, table: Floats, matrix: Matrix) -> Floats:
        """`table @ matrix`, in the order that is quickest for both kinds of matrix."""
        return np.asarray(matrix.T @ table.astype(self.dtype, copy=False).T).T

    def _choose_rows(self, population: Ints) -> tuple[Ints, Ints, Floats]:
        """Each person's stand-in; the rows to work on; and how many people each stands for."""
        tally = self.tally
        if not self.totals_suffice:
            everyone = np.arange(len(population))
            return everyone, everyone, np.ones(len(population))
        rows, group = alike_rows(self.answers, tally)
        if self.model.populations is not None:
            keys = group * self.model.n_populations + population
            _, rows, group = np.unique(keys, return_index=True, return_inverse=True)
        return rows[group], rows, np.bincount(group).astype(np.float64)

    def _split(
        self, rows: Ints, weights: Floats, population: Ints
    ) -> Iterator[tuple[Ints, Floats, int]]:
        """Each batch's rows, weights and population. Those who answered everything go apart.

        People are batched in order of score, so that a batch needs few nodes.
        """
        n_answered, n_items = self.tally.answered[rows], self.answers.shape[1]
        percent_right = (100 * self.tally.right[rows] / np.maximum(n_answered, 1)).astype(np.int8)
        for is_of_kind in (n_answered == n_items, (n_answered > 0) & (n_answered < n_items)):
            for number in range(self.model.n_populations):
                members = np.flatnonzero(is_of_kind & (population == number))
                members = members[np.argsort(percent_right[members], kind="stable")]
                for part in row_blocks(len(members), 1, _BATCH_PEOPLE):
                    yield rows[members[part]], weights[members[part]], number

    def _batches(self) -> Iterable[Batch]:
        return self.kept or (self._batch(*part) for part in self.parts)

    def _batch(self, rows: Ints, weights: Floats, population: int) -> Batch:
        totals = np.zeros((4, len(rows)))
        totals[_ONE] = 1.0
        totals[_N_ANSWERED] = self.tally.answered[rows]
        totals[_N_RIGHT] = self.tally.right[rows]
        is_complete = self.tally.answered[rows[0]] == self.answers.shape[1]
        answered = right = None
        if not (is_complete and self.totals_suffice):
            block = self.answers[rows]
            if not is_complete:
                answered = block.matrix(block.given, self.dtype)
            if not self.totals_suffice:
                right = block.matrix(block.values == 1, self.dtype)
        return Batch(rows, weights, population, answered, right, totals)

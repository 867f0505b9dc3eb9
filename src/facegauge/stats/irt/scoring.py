"""Abilities, and their limits, from answers to items whose parameters are known.

With x each answer, P its chance, Q = 1 − P and ′ a derivative by ability, sums over the items
answered give

    the score        U = Σ (x − P) P′ / (PQ),
    the information  I = Σ P′² / (PQ),  and  J = Σ P′P″ / (PQ).

ML solves U = 0. WLE solves U + J / 2I = 0, which removes ML's first-order bias (Warm 1989). MAP
adds the normal prior's derivative to U, and EAP is the posterior mean (Bock and Mislevy 1982).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from facegauge.progress import track
from facegauge.stats.arrays import Z95, Answers, Bools, Floats, Ints, row_blocks
from facegauge.stats.irt.lattice import Lattice, first_crossing
from facegauge.stats.irt.parameters import (
    ItemParameters,
    has_guesses,
    log_likelihood,
    normalise,
    sum_answered,
    sum_right,
)
from facegauge.stats.irt.ratings.parameters import ABILITY, RatingParameters
from facegauge.stats.irt.ratings.scoring import People, RatingEquations
from facegauge.stats.irt.tally import Tally, alike_rows
from facegauge.stats.observations import Observations

#: Above this standard error the likelihood can be too lopsided for a symmetric interval. It is a
#: judgment.
_LOPSIDED = 0.35
#: An interval must hold what the score test accepts at the first z, and may hold no more than it
#: accepts at the second, which is the 99% point. The first was tuned to keep exact coverage between
#: 93% and 98% on 36-item forms; 1.96 would overshoot that.
_INNER_Z, _OUTER_Z = 1.92, 2.576

#: Scores move in whole answers, so a short test's false alarms swing either side of their nominal
#: rate as ability changes. This allowance, in answers, was chosen to keep the peaks below it.
CONTINUITY = 0.3


@dataclass(frozen=True, eq=False)
class Estimates:
    """One entry for each person; NaN for someone whose answers, if any, say nothing."""

    ability: Floats
    se: Floats
    lower: Floats
    upper: Floats
    #: Where ML is infinite, as for a perfect score, so that the entry is the WLE.
    unbounded: Bools
    #: From ratings: each person's ability together with their style.
    people: People | None = None

    def se_towards(self, mark: ArrayLike) -> Floats:
        """The standard error that the interval implies on the side where `mark` lies."""
        above = self.ability >= np.asarray(mark)
        return np.where(above, self.ability - self.lower, self.upper - self.ability) / Z95


def estimate_abilities(
    parameters: ItemParameters,
    answers: Observations | Answers,
    method: str = "wle",
    mean: float = 0.0,
    sd: float = 1.0,
    tally: Tally | None = None,
) -> Estimates:
    """Score each row of `answers`. `mean` and `sd` are the prior of EAP and MAP."""
    if not len(parameters) or not len(answers):
        nothing = np.full(len(answers), np.nan)
        return Estimates(nothing, nothing, nothing, nothing, np.zeros(len(answers), np.bool_))
    distinct = Observations.of(answers)
    group: Ints | slice = slice(None)
    if parameters.totals_suffice and len(distinct) > 1 and not has_guesses(distinct):
        # People with the same items and total are scored once.
        rows, alike = alike_rows(distinct, tally or Tally.of(distinct))
        if len(rows) < len(distinct):
            distinct, group = distinct[rows], alike
    came = distinct.n_by_person > 0
    equations = _equations(parameters, mean, sd)
    columns, people = equations.solve(distinct, method)
    unbounded = np.isnan(columns[0]) & came & (method == "ml")
    if unbounded.any():
        columns[:, unbounded] = equations.solve(distinct[unbounded], "wle")[0]
    ability, se, lower, upper = np.where(came, columns, np.nan)[:, group]
    return Estimates(ability, se, lower, upper, unbounded[group], people)


def abilities_alone(parameters: ItemParameters, answers: Observations) -> Floats:
    """Each row's WLE. For ratings this saves the search for its limits."""
    if isinstance(parameters, RatingParameters):
        return RatingEquations(parameters).people(answers).values[:, ABILITY]
    return estimate_abilities(parameters, answers).ability


def score_limits(
    parameters: ItemParameters, answers: Observations | Answers, ability: Floats, z: float
) -> tuple[Floats, Floats]:
    """The nearest abilities, below and above each estimate, that the score test rejects at `z`.

    These are Wilson's (1927) limits for a test of unequal items. They follow the lopsided
    likelihood of a high score or of one near chance, and are infinite on a side that the answers
    do not bound.
    """
    return _equations(parameters).limits(Observations.of(answers), ability, z)


def information_at(
    parameters: ItemParameters, answers: Observations | Answers, ability: float
) -> Floats:
    """The information that each person's answered items give at one ability."""
    table = parameters.information(np.array([ability]))
    total = np.empty(len(answers))
    for rows, block in Observations.of(answers).blocks():
        total[rows] = sum_answered(table, block)[0]
    return total


class EstimatingEquations:
    """Each method's equation, on a lattice of abilities, as sums of tables of nodes by items."""

    def __init__(self, parameters: ItemParameters, mean: float = 0.0, sd: float = 1.0) -> None:
        self.parameters, self.mean, self.sd = parameters, mean, sd
        self.lattice = Lattice.around(parameters, mean)
        nodes, slope = self.lattice.nodes, parameters.discrimination
        # Each item's nodes lie together in memory, as a product with sparse answers needs.
        self.knowing = np.asfortranarray(parameters.knowing(nodes))
        self.information = np.asfortranarray(parameters.information(nodes))
        # U is the sum of `gain`, P′/(PQ), over the right answers, less that of `loss`, P′/Q, over
        # all answers.
        self.loss = slope * self.knowing
        self.gain = slope[None]
        if parameters.has_guessing:
            self.gain = np.asfortranarray(self.loss / parameters.probability(nodes))

    @cached_property
    def bias(self) -> Floats:
        """Each item's term of J."""
        return self.information * self.parameters.discrimination * (1.0 - 2.0 * self.knowing)

    def solve(self, answers: Observations, method: str) -> tuple[Floats, None]:
        """4 by people: ability, standard error, lower and upper, with NaN where no root is finite.

        Ratings give each person's style beside those, but right and wrong answers have none.
        """
        if method == "eap":
            return self._posterior_means(answers), None
        columns = np.empty((4, len(answers)))
        blocks = list(_blocks(answers, len(self.lattice.nodes)))
        for rows in track(blocks, "Scoring", len(blocks)) if len(blocks) > 100 else blocks:
            columns[:, rows] = self._solve_block(answers[rows], method)
        return columns, None

    def limits(self, answers: Observations, ability: Floats, z: float) -> tuple[Floats, Floats]:
        """Where |U| first exceeds z√I + CONTINUITY · w, with w what a typical answer adds to U."""
        nodes = self.lattice.nodes
        weighted_gain = self.information * np.abs(self.gain)
        lower, upper = np.empty((2, len(answers)))
        for rows in _blocks(answers, len(nodes)):
            block = answers[rows]
            gain, loss, information = self._sums(block)
            one_answer = sum_answered(weighted_gain, block) / information
            ratio = (gain - loss) / (z * np.sqrt(information) + CONTINUITY * one_answer)
            upper[rows] = first_crossing(nodes, -ratio - 1, ability[rows])
            lower[rows] = -first_crossing(-nodes[::-1], (ratio - 1)[::-1], -ability[rows])
        return lower, upper

    def _sums(self, answers: Observations) -> tuple[Floats, Floats, Floats]:
        """Gain, loss and information. Each is nodes by people, or broadcasts to that."""
        gain, loss = sum_right(self.gain, answers), sum_answered(self.loss, answers)
        return gain, loss, sum_answered(self.information, answers) + 1e-300

    def _solve_block(self, answers: Observations, method: str) -> Floats:
        """As `solve`. A wide interval is held to the score test's limits, unless it has a prior."""
        gain, loss, information = self._sums(answers)
        correction: Floats | float = 0.0
        if method == "wle":
            correction = sum_answered(self.bias, answers) / (2.0 * information)
        elif method == "map":
            correction = (self.mean - self.lattice.nodes[:, None]) / self.sd**2
            information += self.sd**-2
        has_one_root = method != "wle" and not self.parameters.has_guessing
        cell, fraction, finite = self.lattice.peak(gain - (loss - correction), single=has_one_root)
        ability = np.where(finite, self.lattice.ability(cell + fraction), np.nan)
        log_information = self.lattice.interpolate(np.log(information), cell, fraction)
        se = np.exp(-0.5 * np.where(finite, log_information, np.nan))
        columns = np.array([ability, se, ability - Z95 * se, ability + Z95 * se])
        rough = np.flatnonzero(finite & (se > _LOPSIDED))
        if method != "map" and len(rough):
            gain, loss, information = (
                _columns(table, rough) for table in (gain, loss, information)
            )
            z = (gain - loss) / np.sqrt(information)
            z_at_estimate = self.lattice.interpolate(z, cell[rough], fraction[rough])
            for row, side in ((2, -1), (3, +1)):
                ends = columns[row, rough]
                columns[row, rough] = self._tested_end(ends, side, ability[rough], z, z_at_estimate)
        return columns

    def _tested_end(
        self, symmetric: Floats, side: int, ability: Floats, z: Floats, z_at_estimate: Floats
    ) -> Floats:
        """One end of each symmetric interval, held between the score test's two limits.

        `side` is −1 for the lower end and 1 for the upper. `z` is U / √I, nodes by people.
        """
        # Mirrored for the lower end, so that the search always runs upwards.
        nodes, start = side * self.lattice.nodes[::side], side * ability
        against = -side * z[::side]
        # Near a perfect score the symmetric interval stops too low.
        inner = first_crossing(nodes, against - _INNER_Z, start)
        # Near a floor it is huge, though the answers plainly rule out a high ability. Answers far
        # below chance fit badly everywhere, so only added misfit counts.
        outer_z = np.hypot(_OUTER_Z, np.maximum(-side * z_at_estimate, 0.0))
        outer = first_crossing(nodes, against - outer_z, start)
        return side * np.clip(side * symmetric, np.where(np.isinf(inner), start, inner), outer)

    def _posterior_means(self, answers: Observations) -> Floats:
        """EAP, on even nodes that span every posterior and are closer than the narrowest's SD.

        The nodes reach 9 SDs past each mode and 6 past the prior's mean, which leaves out nothing.
        """
        mode, posterior_sd = self.solve(answers, "map")[0][:2]
        step = 0.8 * min(np.nanmin(posterior_sd), 1 / np.abs(self.parameters.discrimination).max())
        low = min(np.nanmin(mode - 9.0 * posterior_sd), self.mean - 6.0 * self.sd)
        high = max(np.nanmax(mode + 9.0 * posterior_sd), self.mean + 6.0 * self.sd)
        nodes = np.arange(low, high + step, step)
        log_prior = -0.5 * ((nodes[:, None] - self.mean) / self.sd) ** 2
        columns = np.empty((4, len(answers)))
        for rows in _blocks(answers, len(nodes)):
            log_joint = log_likelihood(self.parameters, answers[rows], nodes).T + log_prior
            posterior = normalise(log_joint)[0]
            ability = nodes @ posterior
            se = np.sqrt(np.maximum(nodes**2 @ posterior - ability**2, 0.0))
            columns[:, rows] = ability, se, ability - Z95 * se, ability + Z95 * se
        return columns


def _equations(
    parameters: ItemParameters, mean: float = 0.0, sd: float = 1.0
) -> EstimatingEquations | RatingEquations:
    if isinstance(parameters, RatingParameters):
        return RatingEquations(parameters, mean, sd)
    return EstimatingEquations(parameters, mean, sd)


def _blocks(answers: Observations, n_nodes: int) -> Iterator[slice]:
    """Slices of people, few enough for their tables of nodes, and their answers, to stay small."""
    return row_blocks(len(answers), max(n_nodes, answers.row_size // 4))


def _columns(table: Floats, people: Ints) -> Floats:
    """Those people's columns, unless one column serves everyone."""
    return table if table.shape[1] == 1 else table[:, people]

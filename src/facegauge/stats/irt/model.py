"""Which item parameters a calibration estimates, and their priors.

While fitting, an item's logit is `intercept + slope · ability`. Without anchors, ability is
standard normal, and the Rasch model's ability SD appears as a slope that all items share.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from facegauge.stats.arrays import Bools, Floats, Ints
from facegauge.stats.irt.parameters import LARGEST_LOGIT, ItemParameters, logistic, with_guessing

#: The rows of any 3-by-items array of parameters or derivatives.
INTERCEPT, SLOPE, GUESSING = range(3)
#: A parameter is held as it is, estimated once for all items, or estimated for each.
Role = Literal["fixed", "shared", "per item"]

# The priors are judgments, meant to be weak. That of the floor is on its logit.
INTERCEPT_PRIOR_SD = 4.0
SLOPE_PRIOR_SD = 0.75
GUESSING_PRIOR_SD = 0.7
#: Within these limits the fit is plain maximum likelihood. Beyond them a unit normal prior stops an
#: item that separates a small sample perfectly from running off to infinity.
INTERCEPT_LIMIT = 20.0
SLOPE_LIMIT = 5.0
#: An item at or below a guessing floor has no finite difficulty, so its prior begins sooner.
LOWEST_GUESSED_INTERCEPT = -5.0

_ONE_POPULATION = np.empty((2, 0))


@dataclass(frozen=True, eq=False)
class Model:
    """Every item has an intercept. The slope and the guessing floor each have a role."""

    slope: Role = "shared"
    guessing: Role = "fixed"
    #: The floor if it is fixed; otherwise where it starts, and the centre of its prior.
    asymptote: float = 0.0
    #: Items that keep the given curves and so set the scale. The population is then estimated.
    anchored: Bools | None = None
    anchors: ItemParameters | None = None
    #: Each row's population, where groups took different items. Each has a mean and an SD, as in
    #: Bock and Zimowski (1997).
    populations: Ints | None = None

    @property
    def n_populations(self) -> int:
        return 1 if self.populations is None else int(self.populations.max()) + 1

    @property
    def has_guessing(self) -> bool:
        anchors_guess = self.anchors is not None and self.anchors.has_guessing
        return self.guessing != "fixed" or self.asymptote > 0 or anchors_guess

    @property
    def totals_suffice(self) -> bool:
        """Whether the number right holds all that a person's answers say of their ability."""
        equal_anchors = self.anchors is None or self.anchors.model == "rasch"
        return self.slope != "per item" and not self.has_guessing and equal_anchors

    def rows(self, role: Role) -> list[int]:
        """Those of INTERCEPT, SLOPE and GUESSING that have this role."""
        roles = ("per item", self.slope, self.guessing)
        return [row for row in range(3) if roles[row] == role]

    def columns(self, n_items: int) -> Ints:
        """3 by items: a number for each free parameter, the shared ones last, and −1 if fixed."""
        free = np.arange(n_items) if self.anchored is None else np.flatnonzero(~self.anchored)
        columns, used = np.full((3, n_items), -1, np.intp), 0
        for row in self.rows("per item"):
            columns[row, free] = used + np.arange(len(free))
            used += len(free)
        for offset, row in enumerate(self.rows("shared")):
            columns[row, free] = used + offset
        return columns

    def n_parameters(self, n_items: int) -> int:
        """Those that are estimated: the items', and a mean and an SD for each free population."""
        # Without anchors, one mean and one SD are spent on fixing the scale.
        n_free_populations = self.n_populations - (1 if self.anchors is None else 0)
        return int(self.columns(n_items).max()) + 1 + 2 * n_free_populations


@dataclass(frozen=True, eq=False)
class ParameterVector:
    """Every parameter in one vector: the items', any populations', and everyone's mean and SD."""

    vector: Floats
    #: 0 where everyone is of one population.
    n_populations: int = 0

    @classmethod
    def of(
        cls,
        items: Floats,
        mean: float = 0.0,
        sd: float = 1.0,
        populations: Floats = _ONE_POPULATION,
    ) -> "ParameterVector":
        parts = [items.ravel(), populations.ravel(), np.array([mean, sd])]
        return cls(np.concatenate(parts), populations.shape[1])

    @cached_property
    def items(self) -> Floats:
        """3 by items: intercepts, slopes and guessing floors."""
        return self.vector[: -2 - 2 * self.n_populations].reshape(3, -1)

    @property
    def populations(self) -> Floats:
        """2 by populations: means and SDs, in standard units of everyone together."""
        return self.vector[-2 - 2 * self.n_populations : -2].reshape(2, -1)

    @property
    def mean(self) -> float:
        return float(self.vector[-2])

    @property
    def sd(self) -> float:
        return float(self.vector[-1])

    def with_items(self, items: Floats) -> "ParameterVector":
        return ParameterVector.of(items, self.mean, self.sd, self.populations)

    def log_density_ratio(self, z: Floats, population: int) -> Floats | float:
        """A population's log density, less the standard normal's."""
        if not self.n_populations:
            return 0.0
        mean, sd = self.populations[:, population]
        return np.asarray(0.5 * (z**2 - ((z - mean) / sd) ** 2) - np.log(sd))

    def traces(self, z: Floats) -> "TraceLines":
        """The items' curves at these standard scores."""
        ability = self.mean + self.sd * z
        logit = np.multiply.outer(ability, self.items[SLOPE])
        logit += self.items[INTERCEPT]
        return TraceLines(ability, logit, logistic(logit), self.items[GUESSING])


@dataclass(frozen=True, eq=False)
class TraceLines:
    """The items' curves at the grid's abilities. The tables are nodes by items."""

    ability: Floats
    logit: Floats
    knowing: Floats
    guessing: Floats

    @cached_property
    def right(self) -> Floats:
        return with_guessing(self.knowing, self.guessing)

    @cached_property
    def wrong(self) -> Floats:
        return 1.0 - self.right

    @cached_property
    def log_wrong(self) -> Floats:
        # Exact however steep the item, where log(1 − P) would level off.
        log_unknown = np.log(self.knowing) - np.maximum(self.logit, -LARGEST_LOGIT)
        return log_unknown + np.log1p(-self.guessing) if self.guessing.any() else log_unknown

    @property
    def powers(self) -> Floats:
        """3 by nodes: 1, ability and its square."""
        return np.array([np.ones_like(self.ability), self.ability, self.ability**2])

    def derivatives(self) -> Floats:
        """3 by nodes by items: of the chance of a right answer, by each parameter."""
        by_intercept = self.wrong * self.knowing
        return np.array([by_intercept, by_intercept * self.ability[:, None], 1.0 - self.knowing])


@dataclass(frozen=True, eq=False)
class LogPrior:
    """The log prior at a point, with its gradient and (positive) curvature, each 3 by items."""

    value: float
    gradient: Floats
    curvature: Floats


class Prior:
    """For intercepts and slopes: flat from `low` to `high`, with normal tails beyond.

    Where those ends meet it is a plain normal prior. That is so for the intercept of an `extreme`
    item, which everyone got right or everyone got wrong, and for slopes under the 3PL.
    """

    def __init__(self, model: Model, extreme: Bools) -> None:
        has_slope_prior = (extreme | (model.guessing == "per item")) & (model.slope == "per item")
        lowest = LOWEST_GUESSED_INTERCEPT if model.has_guessing else -INTERCEPT_LIMIT
        # Each array has a row for the intercepts and a row for the slopes.
        is_plain = np.array([extreme, has_slope_prior])
        self.low = np.where(is_plain, [[0.0], [1.0]], [[lowest], [-SLOPE_LIMIT]])
        self.high = np.where(is_plain, [[0.0], [1.0]], [[INTERCEPT_LIMIT], [SLOPE_LIMIT]])
        self.is_free = (
            np.ones(len(extreme), np.bool_) if model.anchored is None else ~model.anchored
        )
        on_intercept = np.where(extreme | model.has_guessing, INTERCEPT_PRIOR_SD**-2, 1.0)
        on_slope = np.where(has_slope_prior, SLOPE_PRIOR_SD**-2, 1.0)
        self.precision = np.where(self.is_free, [on_intercept, on_slope], 0.0)
        self.model = model

    def at(self, items: Floats) -> LogPrior:
        gradient, curvature = np.zeros((2, *items.shape))
        values = items[:GUESSING]
        excess = values - np.minimum(np.maximum(values, self.low), self.high)
        gradient[:GUESSING] = -self.precision * excess
        is_in_tail = (values <= self.low) | (values >= self.high)
        curvature[:GUESSING] = np.where(is_in_tail, self.precision, 0.0)
        value = 0.5 * np.vdot(gradient[:GUESSING], excess)
        if self.model.guessing == "per item":
            # Normal in logit(c), whose derivative by c is 1 / (c (1 − c)).
            floor, centre = np.maximum(items[GUESSING], 1e-9), self.model.asymptote
            precision = np.where(self.is_free, GUESSING_PRIOR_SD**-2, 0.0)
            from_centre = np.log(floor / (1.0 - floor) * (1.0 - centre) / centre)
            per_logit = floor * (1.0 - floor)
            gradient[GUESSING] = -precision * from_centre / per_logit
            # The second derivative, kept positive so that a Newton step goes uphill.
            bend = np.maximum(1.0 + from_centre * (2.0 * floor - 1.0), 0.1)
            curvature[GUESSING] = precision * bend / per_logit**2
            value -= 0.5 * precision @ from_centre**2
        return LogPrior(float(value), gradient, curvature)

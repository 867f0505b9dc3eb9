"""Regression to the mean: a low first score is partly bad luck, which does not repeat."""

from dataclasses import dataclass

import numpy as np

from facegauge.data import Bank
from facegauge.measure.change.retests import Retests, ScoredSittings
from facegauge.numerics.arrays import Z95, Floats, Ints
from facegauge.numerics.irt.scoring import estimate_abilities
from facegauge.numerics.statistics import one_sample_t

# Fewer first scores than this say too little about the population that they came from.
_FEWEST = 10
_NARROWEST_SD = 0.1
# A group wrongly taken as picked loses some power, but one that is missed gets a false gain. So
# losing this share of the expected covariance is evidence enough, however few the people.
_LUCK_LOST = 0.3


@dataclass(frozen=True)
class Population:
    """Ability on a given day: lasting ability and day-to-day variation together."""

    mean: float
    sd: float

    @classmethod
    def behind(cls, sittings: ScoredSittings, rows: Ints) -> "Population":
        ability, se = sittings.scores.ability[rows], sittings.scores.se[rows]
        variance = max(ability.var(ddof=1) - float(np.median(se)) ** 2, _NARROWEST_SD**2)
        return cls(float(ability.mean()), float(np.sqrt(variance)))


@dataclass(frozen=True, eq=False)
class Regression:
    """What one group's first scores predict, had nobody changed."""

    #: Whether the group was picked for its first scores, so that verdicts must allow for it.
    picked: bool
    #: Each person's expected change.
    expected: Floats
    #: The group's expected mean change if it was picked; 0 if it did not start out unusual.
    if_picked: float


def regression_to_the_mean(
    retests: Retests, everyone: Ints, bank: Bank, occasion_sd: float, picked: bool | None
) -> Regression:
    """`everyone` is the rows of all first scores. `picked` is detected where it is None."""
    sittings, others = retests.sittings, np.setdiff1d(everyone, retests.first)
    calibrated = Population(bank.ability_mean, bank.ability_sd)
    sources = [calibrated]
    if len(others) >= _FEWEST:
        sources.insert(0, Population.behind(sittings, everyone))
    source = next((each for each in sources if _starts_apart(retests, each)), None)

    if picked is None:
        picked = source is not None and (_bunched(retests) or _cut_off(retests, others))
    if picked:
        expected = _expected(retests, source or sources[0], occasion_sd)
        return Regression(True, expected, float(expected.mean()))
    own = Population.behind(sittings, retests.first) if len(retests) >= _FEWEST else sources[0]
    if_picked = 0.0 if source is None else float(_expected(retests, source, occasion_sd).mean())
    return Regression(False, _expected(retests, own, occasion_sd), if_picked)


def _expected(retests: Retests, population: Population, occasion_sd: float) -> Floats:
    """The lasting ability that the first answers suggest, less the first score."""
    parameters, answers = retests.sittings.parameters, retests.sittings.answers[retests.first]
    that_day = estimate_abilities(
        parameters, answers, "eap", population.mean, population.sd
    ).ability
    lasting = max(0.0, 1 - (occasion_sd / population.sd) ** 2)
    return population.mean + lasting * (that_day - population.mean) - retests.before


def _starts_apart(retests: Retests, population: Population) -> bool:
    """Whether a random sample of the population would seldom have such first scores."""
    spread = np.hypot(population.sd, np.median(retests.sittings.scores.se[retests.first]))
    return bool(abs(retests.before.mean() - population.mean) > Z95 * spread / np.sqrt(len(retests)))


def _bunched(retests: Retests) -> bool:
    """Whether the first scores hold less luck than they should.

    In any group that was not picked on them, first scores covary with the change by minus their
    error variance. Picking keeps only the unlucky (or lucky), which takes most of that away.
    """
    if (
        len(retests) < _FEWEST // 2
        or retests.after.var() <= retests.before.var() + _NARROWEST_SD**2
    ):
        return False
    products = (retests.before - retests.before.mean()) * (retests.change - retests.change.mean())
    error = float(np.median(retests.sittings.scores.se[retests.first])) ** 2
    lost = one_sample_t(products * len(retests) / (len(retests) - 1) + error)
    return lost.estimate > _LUCK_LOST * error or lost.lower > 0


def _cut_off(retests: Retests, others: Ints) -> bool:
    """Whether the group's first scores are all below, or all above, nearly everyone else's."""
    if len(others) < _FEWEST:
        return False
    low, high = np.quantile(retests.sittings.scores.ability[others], [0.1, 0.9])
    return bool(retests.before.max() <= low or retests.before.min() >= high)

"""A rating test's results in the lab's own terms: AUC, error rates, leaning and boldness."""

from typing import Any

import numpy as np

from facegauge.stats.arrays import Floats
from facegauge.stats.irt.ratings.parameters import BOLDNESS, LEANING, RatingParameters
from facegauge.stats.irt.ratings.rates import (
    FALSE_MATCHES,
    INCONCLUSIVE,
    MISSES,
    count_errors,
    error_rates,
    expected_auc,
)
from facegauge.stats.irt.ratings.scoring import People, RatingEquations
from facegauge.stats.observations import Observations

RATES = {FALSE_MATCHES: "false_match_rate", MISSES: "miss_rate", INCONCLUSIVE: "inconclusive_rate"}


def in_lab_terms(
    bank: RatingParameters,
    taken: RatingParameters,
    answers: Observations,
    people: People | None,
    abilities: Floats,
) -> dict[str, Any]:
    """The columns of people.csv that only ratings have.

    They are the AUC and error rates to expect on the whole bank, the person's leaning and boldness,
    and the errors that they made. `abilities` is (3, sittings): the score, and its two limits.
    `people` are the sittings' WLEs, if those have been found already.
    """
    people = people or RatingEquations(taken).people(answers)
    aucs = (expected_auc(bank, people.at(at)) for at in np.nan_to_num(abilities))
    with_limits = {"auc": tuple(aucs)}
    for error, rates in error_rates(bank, taken, answers, people).items():
        with_limits[RATES[error]] = rates
    columns: dict[str, Floats] = {}
    for name, (estimate, low, high) in with_limits.items():
        columns |= {name: estimate, f"{name}_lower": low, f"{name}_upper": high}
    # To leave steps unused is itself a style, which shows only on the whole scale.
    values, errors = people.values.copy(), people.errors.copy()
    is_usual_threshold = np.isclose(people.thresholds, bank.thresholds.values)
    left_steps_out = np.flatnonzero(~is_usual_threshold.all(axis=1))
    refitted = RatingEquations(taken, whole_scale=True).people(answers[left_steps_out])
    values[left_steps_out], errors[left_steps_out] = refitted.values, refitted.errors
    columns |= {"leaning": values[:, LEANING], "leaning_se": errors[:, LEANING]}
    if bank.thresholds.n_categories > 2:
        columns["boldness"] = np.exp(values[:, BOLDNESS])
    is_unscored = np.isnan(abilities[1])
    columns = {name: np.where(is_unscored, np.nan, column) for name, column in columns.items()}
    counts = count_errors(taken, answers)
    return columns | {f"n_{error}": counts[error] for error in counts}

"""What ratings come to in a lab's terms: AUC, false matches, misses and inconclusives."""

import numpy as np

from facegauge.stats.arrays import UNANSWERED, Answers, Bools, Floats, Ints, row_blocks
from facegauge.stats.irt.ratings.parameters import RatingParameters, chances
from facegauge.stats.irt.ratings.scoring import People, RatingEquations
from facegauge.stats.observations import Observations

FALSE_MATCHES, MISSES, INCONCLUSIVE = "false_matches", "misses", "inconclusive"
#: The model's rate counts as so many more of the person's ratings. It is a judgment.
_MODEL_RATINGS = 10


def expected_counts(
    parameters: RatingParameters, people: People, answers: Observations | None = None
) -> Floats:
    """People by kinds by categories: the ratings to expect on all items, or on those answered.

    Items are shared among a few nodes of difficulty. The result sums, over the nodes of each kind,
    the items at a node times each category's chance there. No count is quite 0.
    """
    nodes, n_people = RatingEquations(parameters), len(people.values)
    expected = np.empty((n_people, 2, parameters.thresholds.n_categories))
    row_size = max(8 * len(nodes.kinds), 0 if answers is None else answers.row_size)
    n_items = nodes.shares.sum(axis=0)
    for rows in row_blocks(n_people, row_size):
        if answers is not None:
            n_items = answers[rows].indicator @ nodes.shares
        bounds = parameters.thresholds.bounds(people.values[rows], people.thresholds[rows])[0]
        z = bounds[:, nodes.kinds] + nodes.offsets[:, None]
        expected[rows] = nodes.of_kind @ (n_items[..., None] * chances(z))
    return np.maximum(expected, 1e-9)


def expected_auc(parameters: RatingParameters, people: People) -> Floats:
    """Each person's AUC on all of these items, with ties as one half.

    Over the categories k, it is Σ P(k | same) × (P(below k | different) + P(k | different) / 2).
    """
    counts = expected_counts(parameters, people)
    different, same = (counts / counts.sum(axis=2, keepdims=True)).swapaxes(0, 1)
    return np.asarray((same * (different.cumsum(axis=1) - different / 2)).sum(axis=1))


def usual_auc(parameters: RatingParameters, ability: Floats) -> Floats:
    """The AUC at each ability, in the calibration group's average style."""
    usual, values = parameters.thresholds.usual(ability), parameters.thresholds.values
    return expected_auc(parameters, People(usual, 0 * usual, np.tile(values, (len(usual), 1))))


def find_errors(
    parameters: RatingParameters, categories: Answers, items: Ints | slice = slice(None)
) -> dict[str, Bools]:
    """For each kind of error, which of these answers to `items` make it. A skip is inconclusive."""
    sides, same = parameters.sides(categories), parameters.same[items]
    return {
        FALSE_MATCHES: (sides > 0) & ~same,
        MISSES: (sides < 0) & same,
        INCONCLUSIVE: (sides == 0) & (categories != UNANSWERED),
    }


def count_errors(parameters: RatingParameters, answers: Observations | Answers) -> dict[str, Ints]:
    """For each kind of error, how many each person made."""
    answers = Observations.of(answers)
    errors = find_errors(parameters, answers.values, answers.item)
    return {name: answers.sum_by_person(is_error) for name, is_error in errors.items()}


def error_rates(
    bank: RatingParameters, taken: RatingParameters, answers: Observations | Answers, people: People
) -> dict[str, tuple[Floats, Floats, Floats]]:
    """Each rate to expect on the whole bank, with a 95% interval. `taken` are the answers' items.

    People use a scale in ways of their own, so a rate rests on their count, with Wilson's (1927)
    interval. The model moves both, in log odds, from the items that they met to the bank.
    """
    from scipy.special import expit, logit

    from facegauge.stats.statistics import wilson

    answers, sides = Observations.of(answers), bank.thresholds.sides
    n_errors = count_errors(taken, answers)
    on_bank, on_taken = expected_counts(bank, people), expected_counts(taken, people, answers)
    kinds_and_categories = {
        FALSE_MATCHES: ([0], sides > 0),
        MISSES: ([1], sides < 0),
        INCONCLUSIVE: ([0, 1], sides == 0),
    }
    rates = {}
    for name, (kinds, categories) in kinds_and_categories.items():
        if not categories.any():
            continue
        bank_rate = _model_rate(on_bank[:, kinds], categories)
        taken_rate = _model_rate(on_taken[:, kinds], categories)
        n = answers.sum_by_person(np.isin(taken.kinds, kinds)[answers.item])
        lower, upper = wilson(n_errors[name].astype(float), n)
        rate = (n_errors[name] + _MODEL_RATINGS * taken_rate) / (n + _MODEL_RATINGS)
        figures = np.clip([rate.clip(lower, upper), lower, upper], 0, 1)
        rate, lower, upper = expit(logit(figures) + logit(bank_rate) - logit(taken_rate))
        rates[name] = rate, lower, upper
    return rates


def _model_rate(counts: Floats, categories: Bools) -> Floats:
    """The share of each person's expected counts in these categories, kept clear of 0 and 1."""
    rate = counts[..., categories].sum(axis=(1, 2)) / counts.sum(axis=(1, 2))
    return np.asarray(rate.clip(1e-5, 1 - 1e-5))

"""Do the items measure one thing? A scree against simulation, and M2."""

import numpy as np
import polars as pl

from facegauge.data import Responses
from facegauge.numerics.arrays import UNANSWERED, Answers, Bools, Ints
from facegauge.numerics.irt.classical import leading_eigenvalues
from facegauge.numerics.irt.fitting import Fit, extreme_items
from facegauge.numerics.irt.m2 import M2, free_directions, m2
from facegauge.numerics.irt.model import SLOPE, Point
from facegauge.numerics.irt.scoring import estimate_abilities
from facegauge.numerics.irt.tally import Tally, distinct_rows, item_sets

# Both checks grow with the square of the items or faster, and a sample this large decides them.
MOST_ITEMS, MOST_SCREE_PEOPLE = 300, 3000
FEWEST_M2_PEOPLE = 30
_AMPLE_PEOPLE, _FEWEST_M2_ITEMS = 300, 10
_SIMULATIONS, _COMPONENTS = 20, 10
# The model is never exactly true, so with thousands of people a trace would be significant.
_LIMIT_SDS, _LIMIT_RATIO = 3.5, 1.12


def scree(responses: Responses, tally: Tally, fit: Fit, seed: int) -> pl.DataFrame | None:
    """The leading eigenvalues, beside those of answers simulated from the fitted model."""
    rng = np.random.default_rng(seed)
    columns = _most_of(tally.item_answered * ~extreme_items(tally), MOST_ITEMS, rng)
    rows = _most_of(np.sign(tally.answered), MOST_SCREE_PEOPLE, rng)
    if min(len(columns), len(rows)) < 4:
        return None
    sample = responses.answers[rows]
    known = estimate_abilities(fit.curves, sample, "eap", fit.point.mean, fit.ability_sd)
    answers, curves = sample[:, columns], fit.curves[columns]
    most = min(_COMPONENTS, len(columns))
    simulated = []
    for _ in range(_SIMULATIONS):
        # Drawing from each person's posterior keeps a skewed group skewed.
        drawn = curves.simulate(rng.normal(known.ability, known.se), rng).astype(np.int8)
        drawn[answers == UNANSWERED] = UNANSWERED
        simulated.append(leading_eigenvalues(drawn, most))
    mean, sd = np.mean(simulated, axis=0), np.std(simulated, axis=0, ddof=1)
    return pl.DataFrame(
        {
            "component": np.arange(1, most + 1),
            "eigenvalue": leading_eigenvalues(answers, most),
            "simulated": mean,
            "limit": np.maximum(mean + _LIMIT_SDS * sd, _LIMIT_RATIO * mean),
        }
    )


def margins_test(responses: Responses, tally: Tally, fit: Fit, seed: int) -> M2 | None:
    """M2 needs answers with no gaps, so it takes a block of people and items that has none."""
    rows, items = _same_items(responses.answers, tally)
    if rows.sum() < FEWEST_M2_PEOPLE:
        rows, items = _around_gaps(responses.answers, tally)
    usable = items & ~extreme_items(tally)
    columns = _most_of(usable.astype(np.intp), MOST_ITEMS, np.random.default_rng(seed))
    if rows.sum() < FEWEST_M2_PEOPLE or len(columns) < 3:
        return None
    point = Point.of(fit.point.items[:, columns], fit.point.mean, fit.point.sd)
    design = free_directions(
        fit.model.columns(len(usable))[:, columns],
        None if fit.model.anchors is None else point.items[SLOPE],
    )
    answers = responses.answers[rows][:, columns]
    return m2(answers, point.tables(fit.grid.nodes), fit.grid.log_weights, design)


def _same_items(answers: Answers, tally: Tally) -> tuple[Bools, Bools]:
    """The largest block of people who answered the very same items, and those items."""
    first, group = distinct_rows(item_sets(answers))
    sizes = np.bincount(group)
    largest = np.argmax((sizes >= FEWEST_M2_PEOPLE) * sizes * tally.answered[first])
    return group == largest, answers[first[largest]] != UNANSWERED


def _around_gaps(answers: Answers, tally: Tally) -> tuple[Bools, Bools]:
    """Where gaps are scattered: as many of the most answered items as enough people share.

    Items that most people missed are left out: an adaptive test chose who met those.
    """
    rows, items = tally.answered > 0, np.zeros(answers.shape[1], np.bool_)
    everyone = int(rows.sum())
    for item in np.argsort(-tally.item_answered, kind="stable")[:MOST_ITEMS]:
        remaining = rows & (answers[:, item] != UNANSWERED)
        too_few = remaining.sum() < max(FEWEST_M2_PEOPLE, min(_AMPLE_PEOPLE, everyone / 3))
        if too_few or 2 * tally.item_answered[item] < everyone:
            break
        rows, items[item] = remaining, True
    return rows, items & (items.sum() >= _FEWEST_M2_ITEMS)


def _most_of(counts: Ints, most: int, rng: np.random.Generator) -> Ints:
    """Where the highest positive counts are, in order, with ties broken at random."""
    order = np.argsort(-(counts + 0.5 * rng.random(len(counts))))
    return np.sort(order[: min(most, np.count_nonzero(counts))])

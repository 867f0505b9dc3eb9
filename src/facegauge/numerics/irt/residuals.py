"""How far each item's and each person's answers stray from the model."""

from dataclasses import dataclass

import numpy as np

from facegauge.numerics.arrays import UNANSWERED, Answers, Floats, row_blocks
from facegauge.numerics.irt.curves import Curves
from facegauge.progress import track


@dataclass(frozen=True, eq=False)
class Misfit:
    """Mean squares near 1 fit. Infit weights answers by their variance; outfit does not."""

    item_infit: Floats
    item_outfit: Floats
    person_infit: Floats
    person_outfit: Floats
    #: Drasgow's standardised log-likelihood. Far below 0, the answers are erratic.
    person_lz: Floats


def misfit(curves: Curves, answers: Answers, ability: Floats) -> Misfit:
    by_item, by_person = np.zeros((4, len(curves))), np.empty((6, len(answers)))
    blocks = list(row_blocks(len(answers), len(curves), 1 << 15))
    for rows in track(blocks, "Checking fit", len(blocks)):
        answered = answers[rows] != UNANSWERED
        right = curves.probability(np.nan_to_num(ability[rows]))
        variance, log_odds = right * (1.0 - right), np.log(right / (1.0 - right))
        residual = (answers[rows] - right) * answered
        square, spread = residual * residual, variance * answered
        for at, term in enumerate((square, spread, square / variance, answered)):
            by_item[at] += term.sum(axis=0)
            by_person[at, rows] = term.sum(axis=1)
        by_person[4, rows] = np.einsum("ij,ij->i", residual, log_odds)
        by_person[5, rows] = np.einsum("ij,ij,ij->i", spread, log_odds, log_odds)
    return Misfit(
        ratio(by_item[0], by_item[1]),
        ratio(by_item[2], by_item[3]),
        ratio(by_person[0], by_person[1]),
        ratio(by_person[2], by_person[3]),
        ratio(by_person[4], np.sqrt(by_person[5])),
    )


def ratio(top: Floats, bottom: Floats) -> Floats:
    """NaN where the bottom is not positive."""
    return np.asarray(top / np.where(bottom > 0, bottom, np.nan))

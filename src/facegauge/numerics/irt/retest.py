"""What is needed to compare two of one person's scores."""

import numpy as np

from facegauge.numerics.arrays import UNANSWERED, Answers, Floats
from facegauge.numerics.irt.curves import Curves
from facegauge.numerics.irt.lattice import first_crossing
from facegauge.numerics.irt.posterior import sum_answered
from facegauge.numerics.irt.scoring import Equations

#: Scores move in whole answers, so a short test's false alarms swing either side of their nominal
#: rate as ability changes. This allowance, in answers, keeps the peaks below it.
CONTINUITY = 0.3


def score_limits(
    curves: Curves, answers: Answers, ability: Floats, z: float
) -> tuple[Floats, Floats]:
    """The nearest abilities, below and above each estimate, that the score test rejects at `z`.

    These are Wilson's limits for a test of unequal items. They follow the lopsided likelihood of
    a high score or of one near chance, and are infinite on a side that the answers do not bound.
    """
    equations = Equations(curves)
    nodes, worth = equations.lattice.nodes, equations.information * np.abs(equations.gain)
    lower, upper = np.empty((2, len(answers)))
    for rows in equations.blocks(len(answers)):
        gain, loss, total = equations.sums(answers[rows])
        slope, one_answer = gain - loss, sum_answered(worth, answers[rows]) / total
        bound = z * np.sqrt(total) + CONTINUITY * one_answer
        upper[rows] = first_crossing(nodes, -slope / bound - 1, ability[rows])
        lower[rows] = -first_crossing(-nodes[::-1], (slope / bound - 1)[::-1], -ability[rows])
    return lower, upper


def answered_information(curves: Curves, answers: Answers, ability: Floats) -> Floats:
    """People by items: each answered item's information at that person's ability."""
    return np.where(answers != UNANSWERED, curves.information(ability), 0.0)

"""A stand-in bank, for planning before any item has been calibrated."""

import numpy as np
from scipy.special import ndtri

from facegauge.data import Bank, Origin
from facegauge.measure.plan.power import spread_of
from facegauge.numerics.irt.curves import Curves
from facegauge.simulate.responses import ABILITY_SD, DIFFICULTY_SD, numbered

_N_ITEMS = 225


def typical_bank(proportion_correct: float, guessing: float) -> Bank:
    """Items and people spread like the triad paper's, with this mean score and this floor."""
    # A floor flattens the curves, so the same spread of scores needs a wider scale.
    stretch = 1 / (1 - guessing)
    offsets = DIFFICULTY_SD * stretch * ndtri((np.arange(_N_ITEMS) + 0.5) / _N_ITEMS)
    people = spread_of(0.0, ABILITY_SD * stretch)
    eases = np.linspace(-10.0, 10.0, 81) * stretch
    scores = Curves.rasch(offsets, guessing).probability(eases[:, None] + people).mean(axis=(1, 2))
    ease = float(np.interp(proportion_correct, scores, eases))
    return Bank(
        numbered("T", _N_ITEMS),
        Curves.rasch(offsets - ease, guessing),
        np.zeros(_N_ITEMS),
        ability_sd=ABILITY_SD * stretch,
        origin=Origin("a typical bank"),
    )

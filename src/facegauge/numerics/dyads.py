"""The AUC of every two people's averaged ratings."""

import numpy as np

from facegauge.numerics.arrays import Bools, Floats
from facegauge.numerics.roc import auc, exact_scale


def dyad_auc(ratings: Floats, same: Bools) -> Floats:
    """People by people, on the items that both rated; NaN where undefined.

    The diagonal holds each person's own AUC.
    """
    exact = exact_scale(ratings)
    areas = np.empty((len(exact), len(exact)))
    for person, own in enumerate(exact):
        areas[person, person:] = areas[person:, person] = auc(own + exact[person:], same)
    return areas

"""Who has an AUC of their own, and why the others do not."""

from typing import NamedTuple

import numpy as np

from facegauge.data import Ratings
from facegauge.errors import InputError
from facegauge.numerics.arrays import Bools, Floats
from facegauge.numerics.roc import auc
from facegauge.teams.direction import require_right_way_round


class OwnAuc(NamedTuple):
    same: Bools
    #: One for each person; NaN for those in `left_out`.
    areas: Floats
    #: The reason for each person without an AUC.
    left_out: dict[str, str]


def own_auc(ratings: Ratings) -> OwnAuc:
    """Refuses ratings that have no truth, run backwards, or give nobody an AUC."""
    if ratings.same is None:
        raise InputError(
            "the truth of the items is not given",
            "Add a `same` column, or --key.",
            source=ratings.origin.name,
        )
    require_right_way_round(ratings)
    areas = auc(ratings.values, ratings.same)
    if np.isnan(areas).all():
        raise InputError(
            "nobody rated both a same-identity and a different-identity item",
            "Accuracy needs items of both kinds.",
            source=ratings.origin.name,
        )
    left_out = {
        ratings.people[row]: _why_no_auc(ratings.same[~np.isnan(ratings.values[row])])
        for row in np.flatnonzero(np.isnan(areas))
    }
    return OwnAuc(ratings.same, areas, left_out)


def _why_no_auc(truths: Bools) -> str:
    if not len(truths):
        return "no AUC: rated no item"
    return f"no AUC: rated only {'same' if truths[0] else 'different'}-identity items"

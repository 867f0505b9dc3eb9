"""The people whose accuracy can be measured, and what any two of them have in common."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from facegauge.data import Ratings
from facegauge.errors import InputError
from facegauge.numerics.arrays import Bools, Floats, Ints
from facegauge.numerics.roc import auc, exact_scale
from facegauge.options.teams import MIN_SHARED
from facegauge.spelling import option
from facegauge.teams.direction import require_right_way_round

#: Weighing takes squares of values, and of their reciprocals.
_LARGEST = 1e50


@dataclass(frozen=True, eq=False)
class Panel:
    ratings: Ratings
    same: Bools
    #: Each person's own.
    auc: Floats
    #: Why each of the file's other people has no AUC.
    left_out: dict[str, str]
    min_shared: int = MIN_SHARED

    @property
    def values(self) -> Floats:
        return self.ratings.values

    @cached_property
    def exact(self) -> Floats:
        """The ratings on a scale whose sums keep their ties."""
        return exact_scale(self.values)

    @cached_property
    def rated(self) -> Bools:
        return ~np.isnan(self.values)

    @cached_property
    def needed(self) -> tuple[int, int]:
        """Shared same- and different-identity items. A tiny test needs half of what it has."""
        same, different = (
            min(self.min_shared, -(-int(kind.sum()) // 2)) for kind in (self.same, ~self.same)
        )
        return same, different

    @cached_property
    def overlap(self) -> Bools:
        """People by people: do the two share enough items to be judged as a pair?"""
        enough = ~np.eye(len(self.auc), dtype=bool)
        if not self.rated.all():
            for kind, needed in zip((self.same, ~self.same), self.needed, strict=True):
                rated = self.rated[:, kind].astype(np.float32)
                enough &= rated @ rated.T >= needed
        return enough

    def shared(self, teams: Ints) -> Bools:
        """Teams by items: did every member rate it? −1 is an empty place."""
        return np.asarray((self.rated[teams] | (teams < 0)[:, :, None]).all(axis=1))

    def enough(self, rated: Bools) -> Bools:
        """Does each row hold enough items of both kinds?"""
        same, different = (rated[:, kind].sum(axis=1) for kind in (self.same, ~self.same))
        return np.asarray((same >= self.needed[0]) & (different >= self.needed[1]))


def form_panel(ratings: Ratings, min_shared: int = MIN_SHARED) -> Panel:
    """Set aside the people without an AUC, and the items that nobody else rated."""
    same, areas, left_out = own_auc(ratings)
    require_workable(ratings.values, ratings.origin.name)
    measured = ~np.isnan(areas)
    items = np.flatnonzero(~np.isnan(ratings.values[measured]).all(axis=0))
    kept = ratings.take_people(np.flatnonzero(measured)).take_items(items)
    if np.nanmin(kept.values) == np.nanmax(kept.values):
        raise InputError(
            "every rating is the same, so there is nothing to combine",
            "Check that the right column is read as the rating.",
            source=ratings.origin.name,
        )
    return Panel(kept, same[items], areas[measured], left_out, min_shared)


def own_auc(ratings: Ratings) -> tuple[Bools, Floats, dict[str, str]]:
    """The truth, each person's AUC, and the reason for each who has none.

    Refuses ratings that have no truth, run backwards, or give nobody an AUC.
    """
    if ratings.same is None:
        raise InputError(
            "the truth of the items is not given",
            f"Add a `same` column, or {option('key')}.",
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
    return ratings.same, areas, left_out


def require_workable(values: Floats, source: str) -> None:
    largest = float(np.nanmax(np.abs(values)))
    if largest > _LARGEST or 0 < largest < 1 / _LARGEST:
        raise InputError(
            f"values as extreme as {largest:g} cannot be combined",
            "Give their logarithms, or use other units.",
            source=source,
        )


def _why_no_auc(truths: Bools) -> str:
    if not len(truths):
        return "no AUC: rated no item"
    return f"no AUC: rated only {'same' if truths[0] else 'different'}-identity items"

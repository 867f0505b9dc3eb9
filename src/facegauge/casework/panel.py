"""The people and machines whose accuracy can be measured, lined up on the same items.

A scale that runs backwards is refused. Nothing is ever flipped silently.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from facegauge.casework.options import MIN_SHARED
from facegauge.core import Machine, Ratings
from facegauge.core.ids import Ids, pick, positions
from facegauge.core.omissions import count_omissions
from facegauge.errors import InputError, name_some
from facegauge.spelling import option
from facegauge.stats.arrays import Bools, Floats, Ints
from facegauge.stats.delong import Aucs
from facegauge.stats.roc import exact_scale

#: Weighing takes squares of values, and of their reciprocals.
_LARGEST = 1e50
_MOST_PARTNERS = 25
#: Weighing holds about 100 bytes for each person and item, rated or not.
_MOST_CELLS = 50_000_000

#: Pure guessing falls this many standard errors below chance once in 200 times.
_CLEARLY = -2.576
#: Misleading items can hold a whole group a little below chance, but hardly this far. It is a
#: judgment.
_FAR_BELOW = 0.4


@dataclass(frozen=True, eq=False)
class Panel:
    ratings: Ratings
    same: Bools
    #: Each person's, on all that they rated.
    auc: Floats
    #: Why each of the file's other people has no AUC.
    left_out: dict[str, str]
    #: The fewest items of each kind on which a team is judged.
    min_shared: int = MIN_SHARED

    @property
    def values(self) -> Floats:
        """People by items, with NaN for not rated."""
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
        """How many same and different pairs a team must share: at most half of the test's."""
        n_same, n_different = int(self.same.sum()), int((~self.same).sum())
        return min(self.min_shared, (n_same + 1) // 2), min(self.min_shared, (n_different + 1) // 2)

    @cached_property
    def overlap(self) -> Bools:
        """People by people: do the two share enough items to be judged as a pair?"""
        enough = ~np.eye(len(self.auc), dtype=bool)
        if not self.rated.all():
            for kind, needed in zip((self.same, ~self.same), self.needed, strict=True):
                rated = self.rated[:, kind].astype(np.float32)
                enough &= rated @ rated.T >= needed
        return enough

    @cached_property
    def if_skipped(self) -> "Panel | None":
        """With blanks that follow no design taken as "cannot tell"; None if there are none."""
        ratings = self.ratings.blanks_as_skips()
        if ratings is None:
            return None
        return replace(self, ratings=ratings, auc=Aucs(ratings.observations, self.same).auc)

    @property
    def omissions(self) -> pl.DataFrame:
        counts = count_omissions(self.ratings.omitted, len(self.auc))
        return pl.DataFrame({"person": self.ratings.people, **counts})

    def shared(self, teams: Ints) -> Bools:
        """Teams by items: did every member rate it? −1 is an empty place."""
        return np.asarray((self.rated[teams] | (teams < 0)[:, :, None]).all(axis=1))

    def enough(self, rated: Bools) -> Bools:
        """Does each row hold enough items of both kinds?"""
        same, different = (rated[:, kind].sum(axis=1) for kind in (self.same, ~self.same))
        return np.asarray((same >= self.needed[0]) & (different >= self.needed[1]))


def form_panel(ratings: Ratings, min_shared: int = MIN_SHARED) -> Panel:
    """The people who have an AUC, and the items that they rated, for combining their ratings."""
    require_few_enough(len(ratings.people), len(ratings.items), ratings.origin.name)
    return _panel_of(ratings, min_shared)


def require_few_enough(n_people: int, n_items: int, source: str) -> None:
    if n_people * n_items > _MOST_CELLS:
        raise InputError(
            f"{n_people:,} people by {n_items:,} items is past the limit of "
            f"{_MOST_CELLS:,} that can be combined",
            f"Take each site or test in a run of its own, with {option('where')}.",
            source=source,
        )


def _panel_of(ratings: Ratings, min_shared: int = MIN_SHARED) -> Panel:
    areas = checked_aucs(ratings)
    require_workable(ratings.observations.values, ratings.origin.name)
    measured = np.flatnonzero(~np.isnan(areas.auc))
    kept = ratings.take_people(measured)
    kept = kept.take_items(np.flatnonzero(kept.observations.n_by_item))
    if np.nanmin(kept.observations.values) == np.nanmax(kept.observations.values):
        raise InputError(
            "every rating is the same, so there is nothing to combine",
            "Check that the right column is read as the rating.",
            source=ratings.origin.name,
        )
    left_out = why_no_auc(ratings.people, areas)
    return Panel(kept, np.asarray(kept.same), areas.auc[measured], left_out, min_shared)


def checked_aucs(ratings: Ratings) -> Aucs:
    """Everyone's AUC. Refuses ratings that have no truth, run backwards, or give nobody one."""
    if ratings.same is None:
        raise InputError(
            "the truth of the items is not given",
            f"Add a 'same' column, or {option('key')}.",
            source=ratings.origin.name,
        )
    areas = Aucs(ratings.observations, ratings.same, ratings.clusters)
    if np.isnan(areas.auc).all():
        raise InputError(
            "nobody rated both a same-identity and a different-identity item",
            "Accuracy needs items of both kinds.",
            source=ratings.origin.name,
        )
    if is_backwards(areas):
        whose, source = "the group's mean AUC", ratings.origin.name
        raise backwards_error(areas, whose, "reverse", ratings.scale.reversed, source)
    return areas


def why_no_auc(people: Ids, areas: Aucs) -> dict[str, str]:
    """The reason, for each person who has no AUC."""
    kinds = [areas.n_same > 0, areas.n_different > 0]
    rated = np.select(
        kinds, ["only same-identity items", "only different-identity items"], "no item"
    )
    return {
        people[row]: f"no AUC: rated {rated[row]}" for row in np.flatnonzero(np.isnan(areas.auc))
    }


def is_workable(values: Floats) -> bool:
    """Whether values of this size can be weighed without overflow."""
    largest = float(np.nanmax(np.abs(values)))
    return largest == 0 or 1 / _LARGEST <= largest <= _LARGEST


def require_workable(values: Floats, source: str) -> None:
    if not is_workable(values):
        raise InputError(
            f"values as extreme as {np.nanmax(np.abs(values)):g} cannot be combined",
            "Give their logarithms, or use other units.",
            source=source,
        )


@dataclass(frozen=True, eq=False)
class Partners:
    panel: Panel
    machines: tuple[Machine, ...]
    #: Machines by the panel's items, without gaps.
    scores: Floats
    #: Rated items that are left out because a machine has no score for them.
    unscored: Ids
    #: All the ratings, with the people and the items that the panel leaves out.
    given: Ratings

    @property
    def same(self) -> Bools:
        """The truth of each item in `scores`."""
        return self.panel.same

    @property
    def choosers(self) -> Ids:
        """The face models that picked some of these items for being hard."""
        choices = _choices(self.panel.ratings, self.machines)
        return tuple(sorted({model for _, model in choices if model}))


def form_partners(ratings: Ratings, machines: Sequence[Machine]) -> Partners:
    """As `match_machines`, for combining them with the people's ratings."""
    if len(machines) > _MOST_PARTNERS:
        raise InputError(
            f"{len(machines):,} machines is past the limit of {_MOST_PARTNERS} that can be weighed",
            "Keep those that you would use. 'accuracy' compares any number.",
            source=machines[0].origin.name,
        )
    partners = match_machines(ratings, machines)
    require_few_enough(*partners.panel.ratings.observations.shape, ratings.origin.name)
    return partners


def match_machines(ratings: Ratings, machines: Sequence[Machine]) -> Partners:
    """The people and the machines, on the items that every machine scored."""
    machines = tuple(sorted(machines, key=lambda machine: machine.name))
    for machine in machines:
        _require_not_chooser(machine, _choices(ratings, machines))
    has_score = ~np.isnan(aligned_scores(machines, ratings.items))
    scored = has_score.all(axis=0)
    if not scored.all() and ratings.same is not None and len({*ratings.same[scored]}) < 2:
        n_scored = has_score.sum(axis=1)
        raise InputError(
            f"{machines[n_scored.argmin()].name!r} scored {n_scored.min():,} of the "
            f"{scored.size:,} items, and those that every machine scored are not of both kinds",
            "Score both the same-identity and the different-identity items, and spell a machine's "
            "name the same way on every row.",
            source=", ".join(dict.fromkeys(machine.origin.name for machine in machines)),
        )
    panel = _panel_of(ratings.take_items(np.flatnonzero(scored)))
    table = aligned_scores(machines, panel.ratings.items)
    for machine, scores in zip(machines, table, strict=True):
        source = machine.origin.name
        if not np.ptp(scores):
            raise InputError(
                f"{machine.name!r} gave every item the same score",
                "Check that the 'score' column holds its similarities.",
                source=source,
            )
        require_workable(machine.scores, source)
        if is_backwards(area := Aucs(scores[None], panel.same)):
            whose = f"the AUC of {machine.name!r}"
            raise backwards_error(area, whose, "machine_reverse", machine.reversed, source)
    return Partners(panel, machines, table, pick(ratings.items, np.flatnonzero(~scored)), ratings)


def aligned_scores(machines: Sequence[Machine], items: Ids) -> Floats:
    """Machines by items, matched by id; NaN where a machine has no score."""
    scores = np.empty((len(machines), len(items)))
    for row, machine in enumerate(machines):
        # An item that it lacks is at −1, and so gets the NaN.
        scores[row] = np.append(machine.scores, np.nan)[positions(items, machine.items)]
        if np.isnan(scores[row]).all():
            raise InputError(
                f"{machine.name!r} scored none of the rated items: it has "
                f"{name_some(machine.items, 3)}, and the ratings have {name_some(items, 3)}",
                "Give the items the same names in both tables.",
                source=machine.origin.name,
            )
    return scores


def is_named(machine: Machine) -> bool:
    """Is the name the model's own, and not just that of its file?"""
    return machine.name != Path(machine.origin.name).stem


def _choices(ratings: Ratings, machines: Sequence[Machine]) -> list[tuple[str, str]]:
    """Each rated item with each model that any table says chose it, in the ratings' order."""
    choices = list(zip(ratings.items, ratings.chosen_by or (), strict=False))
    for machine in machines:
        models = dict(zip(machine.items, machine.chosen_by or (), strict=False))
        choices += [(item, models[item]) for item in ratings.items if item in models]
    return choices


def _require_not_chooser(machine: Machine, choices: list[tuple[str, str]]) -> None:
    """Items picked because a model got them wrong say nothing of how it does on real cases."""
    name = machine.name.strip().casefold()
    if used := dict.fromkeys(item for item, model in choices if model.strip().casefold() == name):
        raise InputError(
            f"the model {machine.name!r} chose the items {name_some(used, 3)} for being hard for "
            "it, so they cannot measure it as a partner",
            "Score these items with another model, or test on items that this one did not choose.",
            source=machine.origin.name,
        )


def is_backwards(areas: Aucs) -> bool:
    """Whether these scores, as a whole, are clearly below chance.

    Each score has a term in the covariance of its row's ranks with the truth. The terms' sum is
    tested with items as the units or, if the mean AUC is far below chance, with scores as them.
    """
    measured = ~np.isnan(areas.auc)
    if not measured.any() or (mean := areas.auc[measured].mean()) >= 0.5:
        return False
    scores = areas.table[measured].listed()
    frame = pl.DataFrame({"row": scores.person, "score": scores.values})
    rank = (pl.col("score").rank() - 0.5) / pl.len() - 0.5
    share_same = (areas.n_same / np.maximum(areas.table.n_by_person, 1))[measured]
    terms = frame.select(rank.over("row")).to_series().to_numpy()
    terms = terms * (areas.same[scores.item] - share_same[scores.person])
    z_of_items = terms.sum() / np.linalg.norm(scores.sum_by_item(terms))
    z_of_scores = terms.sum() / np.linalg.norm(terms)
    return bool(z_of_items < _CLEARLY or (mean < _FAR_BELOW and z_of_scores < _CLEARLY))


def backwards_error(
    areas: Aucs, whose: str, flag: str, is_reversed: bool, source: str
) -> InputError:
    """`flag` is the option that reverses these scores, and `is_reversed` whether it was given."""
    remedy = "Leave out" if is_reversed else "If low values mean the same identity, add"
    return InputError(
        f"{whose} is {np.nanmean(areas.auc):.2f}, clearly below chance (0.5), so the scale seems "
        "to run backwards",
        f"{remedy} {option(flag, True)}. Otherwise check that 'same' is 1 for pairs of one "
        "identity.",
        source=source,
    )

"""Checks that machines are fair partners on a test, and lines them up with its people."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from facegauge.data import Machine, Ratings
from facegauge.data.ids import Ids, pick, positions
from facegauge.errors import InputError, name_some
from facegauge.numerics.arrays import Floats
from facegauge.teams.direction import require_machine_right_way_round
from facegauge.teams.panel import Panel, form_panel, require_workable


@dataclass(frozen=True, eq=False)
class Partners:
    panel: Panel
    machines: tuple[Machine, ...]
    #: Machines by the panel's items, without gaps.
    scores: Floats
    #: Rated items that are left out because a machine has no score for them.
    unscored: Ids


def form_partners(ratings: Ratings, machines: Sequence[Machine]) -> Partners:
    machines = tuple(sorted(machines, key=lambda machine: machine.name))
    for machine in machines:
        _require_not_chooser(machine, ratings, machines)
    scored = ~np.isnan(aligned_scores(machines, ratings.items)).any(axis=0)
    if not scored.all() and ratings.same is not None and len({*ratings.same[scored]}) < 2:
        raise InputError(
            "the items that every machine scored are not of both kinds",
            "Score both the same-identity and the different-identity items.",
            source=", ".join(dict.fromkeys(machine.origin.name for machine in machines)),
        )
    panel = form_panel(ratings.take_items(np.flatnonzero(scored)))
    scores = aligned_scores(machines, panel.ratings.items)
    for machine, own in zip(machines, scores, strict=True):
        if not np.ptp(own):
            raise InputError(
                f"{machine.name!r} gave every item the same score",
                "Check that the `score` column holds its similarities.",
                source=machine.origin.name,
            )
        require_workable(machine.scores, machine.origin.name)
        require_machine_right_way_round(machine, own, panel.same)
    return Partners(panel, machines, scores, pick(ratings.items, np.flatnonzero(~scored)))


def aligned_scores(machines: Sequence[Machine], items: Ids) -> Floats:
    """Machines by items, matched by id; NaN where a machine has no score."""
    scores = np.array(
        [np.append(each.scores, np.nan)[positions(items, each.items)] for each in machines]
    ).reshape(len(machines), len(items))
    for machine, own in zip(machines, scores, strict=True):
        if np.isnan(own).all():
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


def _require_not_chooser(machine: Machine, ratings: Ratings, machines: Sequence[Machine]) -> None:
    """Items picked because a model got them wrong say nothing of how it does on real cases."""
    tables: list[Ratings | Machine] = [ratings, *machines]
    chosen = {
        item
        for table in tables
        for item, chooser in zip(table.items, table.chosen_by or (), strict=False)
        if chooser.strip().casefold() == machine.name.strip().casefold()
    }
    if used := [item for item in ratings.items if item in chosen]:
        raise InputError(
            f"the model {machine.name!r} chose the items {name_some(used, 3)} for being hard for "
            "it, so they cannot measure it as a partner",
            "Score these items with another model, or test on items that this one did not choose.",
            source=machine.origin.name,
        )

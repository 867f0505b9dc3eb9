"""Machines' scores, lined up with the rated items."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from facegauge.data import Machine
from facegauge.data.ids import Ids, positions
from facegauge.errors import InputError, name_some
from facegauge.numerics.arrays import Floats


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

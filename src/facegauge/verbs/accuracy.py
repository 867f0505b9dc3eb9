"""`fg.accuracy`."""

from collections.abc import Sequence
from typing import Unpack

from facegauge.errors import InputError, require_between
from facegauge.files.machine import read_machines
from facegauge.files.options import RATING_ROLES, ReadOptions, Source, settle
from facegauge.files.ratings import read_ratings
from facegauge.report.pages.accuracy import PAGE
from facegauge.teams import accuracy as measure
from facegauge.verbs.result import Result, earlier


def accuracy(
    ratings: Source,
    *,
    machine: Source | None = None,
    reverse: bool = False,
    machine_reverse: bool = False,
    neutral: float | None = None,
    **read: Unpack[ReadOptions],
) -> Result[measure.Accuracy]:
    """Measure each person's AUC, with a 95% interval that holds on short tests and at AUC 1.

    The result has `.people`, `.items`, `.scale` and `.rates`; with groups, `.groups` and
    `.group_pairs`; with machines, `.machines` and `.versus`.

    Args:
        ratings: A table of person, item, rating and same, or a wide one with `key`.
        machine: A table of item and score, or a list of them, to set beside the people.
        reverse: A lower rating means "same".
        machine_reverse: A lower machine score means "same", as with a distance.
        neutral: The rating that means "cannot tell", which error rates are counted from. By
            default it is the middle of the scale, where the scale's ends are plain.
    """
    require_between("--neutral", 0 if neutral is None else neutral, -1e100, 1e100)
    judged = read_ratings(earlier(ratings, "ratings"), reverse=reverse, **read)
    machines = () if machine is None else read_machines(machine, reverse=machine_reverse)
    if machine_reverse and not machines:
        raise InputError("--machine-reverse has no machine to reverse", "Add --machine FILE.")
    found = measure.accuracy(judged, machines, neutral, _ends(settle(read, RATING_ROLES).scale))
    inputs = [judged.origin, *dict.fromkeys(each.origin for each in machines)]
    settings = {"reverse": reverse, "machine_reverse": machine_reverse, "neutral": neutral, **read}
    return Result("accuracy", found, PAGE, inputs, settings)


def _ends(steps: Sequence[str]) -> tuple[float, float] | None:
    """The ends of a declared scale. Words are read as steps of 1 around 0."""
    if not steps:
        return None
    try:
        low, *_, high = map(float, steps[0].split("..") if len(steps) == 1 else steps)
    except ValueError:
        low, high = (1 - len(steps)) / 2, (len(steps) - 1) / 2
    return low, high

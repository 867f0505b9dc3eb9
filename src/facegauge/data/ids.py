"""Ids are text, and everything is matched by id."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from facegauge.data.origin import Origin
from facegauge.errors import InputError, name_some
from facegauge.numerics.arrays import Ints

Ids = tuple[str, ...]


def positions(wanted: Sequence[str], known: Sequence[str]) -> Ints:
    """Where each wanted id stands among the known ones, or −1."""
    index = {name: at for at, name in enumerate(known)}
    return np.fromiter((index.get(name, -1) for name in wanted), np.intp, len(wanted))


def pick(ids: Ids, where: Ints) -> Ids:
    return tuple(ids[at] for at in where.tolist())


def pick_optional(ids: Ids | None, where: Ints) -> Ids | None:
    return None if ids is None else pick(ids, where)


def require_unique(ids: Sequence[str], what: str, origin: Origin) -> None:
    if len(set(ids)) < len(ids):
        repeated = (name for name, count in Counter(ids).items() if count > 1)
        raise InputError(
            f"the {what} {name_some(repeated)} appears more than once",
            f"Keep one row for each {what}.",
            source=origin.name,
        )

"""The reading options, in the form that the gate works with."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY

from facegauge.errors import InputError
from facegauge.options.shared import RatingOptions, ResponseOptions, TableOptions
from facegauge.spelling import option

#: Roles that say whose row it is. Each has one column; the others may have one for each trial.
SITTING_ROLES = ("person", "group", "occasion")
_ROLES = (*SITTING_ROLES, "item", "correct", "response", "answer", "rating", "same")


class Reading(TableOptions):
    _: KW_ONLY
    #: The columns that the user, or a preset, named for each role.
    named: Mapping[str, Sequence[str]]
    scale: Sequence[str]

    @classmethod
    def of(cls, options: TableOptions) -> "Reading":
        columns = {role: getattr(options, f"{role}_column", None) for role in _ROLES}
        named = {role: (c,) if isinstance(c, str) else c for role, c in columns.items() if c}
        scale = options.steps if isinstance(options, RatingOptions) else ()
        return cls(**options.values_of(TableOptions), named=named, scale=scale)


def refuse_options(options: TableOptions, source: str, but: str = "") -> None:
    """Refuse the options that could only be ignored, because the source is not a table."""
    reading = RatingOptions if isinstance(options, RatingOptions) else ResponseOptions
    if idle := [name for name in reading.declared() if name != but and options.is_set(name)]:
        raise InputError(
            f"{option(idle[0])} does not apply to {source}",
            "Leave it out, or pass a path or a data frame.",
        )

"""The options that every verb passes to the gate."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypedDict

from facegauge.errors import InputError, name_some, require_choice

#: A path, a polars or pandas frame, or a core type. pandas is not imported to name its frame.
Source = Any
#: A list option also takes one value on its own.
OneOrMany = str | float | Sequence[str | float] | None

RESPONSE_ROLES = ("correct", "response", "answer")
RATING_ROLES = ("rating", "same")
#: Roles that say whose row it is. Each has one column; the others may have one for each trial.
SITTING_ROLES = ("person", "group", "occasion")


class ReadOptions(TypedDict, total=False):
    """How to read a table of responses or ratings. `docs/tables.md` describes each option."""

    key: Source
    person_column: str | None
    item_column: OneOrMany
    group_column: str | None
    occasion_column: str | None
    correct_column: OneOrMany
    response_column: OneOrMany
    answer_column: OneOrMany
    rating_column: OneOrMany
    same_column: OneOrMany
    ignore_column: OneOrMany
    wide_items: OneOrMany
    where: OneOrMany
    missing: OneOrMany
    scale: OneOrMany
    duplicates: str | None
    strip_folders: bool
    sheet: str | None
    encoding: str | None
    preset: str | None


@dataclass(frozen=True)
class Reading:
    """`ReadOptions`, checked and in one form."""

    key: Source = None
    #: The columns that the user named for each role.
    named: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    ignore: tuple[str, ...] = ()
    wide_items: tuple[str, ...] = ()
    where: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    scale: tuple[str, ...] = ()
    duplicates: str = "refuse"
    strip_folders: bool = False
    sheet: str | None = None
    encoding: str | None = None
    preset: str = "auto"


def settle(read: Mapping[str, Any], value_roles: Sequence[str]) -> Reading:
    """Check the options for a table whose values play the given roles."""
    roles = (*SITTING_ROLES, "item", *value_roles)
    foreign = {f"{role}_column" for role in (*RESPONSE_ROLES, *RATING_ROLES) if role not in roles}
    if "rating" not in roles:
        foreign.add("scale")
    offered = [name for name in ReadOptions.__annotations__ if name not in foreign]
    if unknown := [name for name in read if name not in offered]:
        raise InputError(
            f"there is no option {name_some(unknown)} here",
            f"The options for reading this table are {', '.join(offered)}.",
        )
    given = _given(read)
    named = {role: texts(given.get(f"{role}_column")) for role in roles}
    for role in SITTING_ROLES:
        if len(named[role]) > 1:
            raise InputError(f"--{role}-column names several columns", "Name one.")
    duplicates = given.get("duplicates", "refuse")
    require_choice("--duplicates", duplicates, ("refuse", "first", "last"))
    return Reading(
        key=given.get("key"),
        named={role: names for role, names in named.items() if names},
        ignore=texts(given.get("ignore_column")),
        wide_items=texts(given.get("wide_items")),
        where=texts(given.get("where")),
        missing=texts(given.get("missing")),
        scale=_scale(given.get("scale")),
        duplicates=duplicates,
        strip_folders="strip_folders" in given,
        sheet=str(given["sheet"]) if "sheet" in given else None,
        encoding=str(given["encoding"]) if "encoding" in given else None,
        preset=given.get("preset", "auto"),
    )


def refuse_options(read: Mapping[str, Any], source: str, but: Sequence[str] = ()) -> None:
    """Refuse the options that could only be ignored, because the source is not a table."""
    if idle := [name for name in _given(read) if name not in but]:
        raise InputError(
            f"the option {name_some(idle)} does not apply to {source}",
            "Leave it out, or pass a path or a data frame.",
        )


def _given(read: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: value
        for name, value in read.items()
        if value is not None
        and value is not False
        and not (isinstance(value, list | tuple) and not value)
    }


def texts(value: object) -> tuple[str, ...]:
    """A list option, which may have been given as one value or as none."""
    if value is None:
        return ()
    if isinstance(value, Mapping):
        return tuple(f"{name}={each}" for name, wanted in value.items() for each in texts(wanted))
    if isinstance(value, Iterable) and not isinstance(value, str):
        return tuple(map(str, value))
    return (str(value),)


def _scale(value: object) -> tuple[str, ...]:
    """The steps of a scale, which may also come as one text with commas between them."""
    steps = texts(value)
    return tuple(step.strip() for step in (steps[0].split(",") if len(steps) == 1 else steps))

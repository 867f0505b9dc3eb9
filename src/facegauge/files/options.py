"""The options that every verb passes to the gate."""

from collections.abc import Sequence
from typing import Any, TypedDict

#: A path, a polars or pandas frame, or a core type. pandas is not imported to name its frame.
Source = Any
#: A list option also takes one value on its own.
OneOrMany = str | float | Sequence[str | float] | None


class ReadOptions(TypedDict, total=False):
    """How to read a table of responses or ratings. `docs/tables.md` describes each option."""

    key: Source
    person_column: str | None
    item_column: OneOrMany
    correct_column: OneOrMany
    response_column: OneOrMany
    answer_column: OneOrMany
    rating_column: OneOrMany
    same_column: OneOrMany
    group_column: str | None
    occasion_column: str | None
    ignore_column: OneOrMany
    missing: OneOrMany
    duplicates: str | None
    where: OneOrMany
    sheet: str | None

"""The options that every verb passes to the gate."""

from collections.abc import Sequence
from typing import Any, TypedDict

#: A path, a polars or pandas frame, or a core type. pandas is not imported to name its frame.
Source = Any


class ReadOptions(TypedDict, total=False):
    """How to read a table of responses or ratings."""

    key: Source
    person_column: str | None
    item_column: str | None
    missing: Sequence[str] | None

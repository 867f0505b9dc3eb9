"""Tables and summaries as bytes."""

import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl


def csv_bytes(table: pl.DataFrame) -> bytes:
    return table.fill_nan(None).write_csv().encode()


def json_bytes(document: Mapping[str, Any]) -> bytes:
    return (json.dumps(plain(document), indent=2, ensure_ascii=False) + "\n").encode()


def plain(value: Any) -> Any:
    """The value in JSON's own types. NaN and infinities become None."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [plain(entry) for entry in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value

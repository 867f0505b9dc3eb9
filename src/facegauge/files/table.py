"""Any other table: rosters, item attributes, forms, pair scores, manifests."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from facegauge.data import Origin
from facegauge.errors import InputError
from facegauge.files.options import Source


@dataclass(frozen=True, eq=False)
class Table:
    """Columns under the names asked for: text as String, numbers as Float64, blanks as null."""

    frame: pl.DataFrame
    origin: Origin


def read_table(
    source: Source,
    *,
    what: str,
    text: Sequence[str] = (),
    numbers: Sequence[str] = (),
    optional: Sequence[str] = (),
    keep_others: bool = False,
) -> Table:
    """Read the named columns. Those also named in `optional` may be absent or have blanks."""
    if isinstance(source, pl.DataFrame):
        frame, origin = source, Origin(f"the {what}")
    else:
        path = Path(source)
        if not path.is_file():
            raise InputError("there is no such file", "Check the path.", source=str(path))
        data = path.read_bytes()
        origin = Origin(path.name, hashlib.sha256(data).hexdigest(), paths=(path,))
        parquet = path.suffix == ".parquet"
        frame = pl.read_parquet(data) if parquet else pl.read_csv(data, infer_schema=False)
    for name in (*text, *numbers):
        if name not in frame.columns and name not in optional:
            raise InputError(f"the {what} has no column {name!r}", source=origin.name)
    wanted = frame.columns if keep_others else dict.fromkeys((*text, *numbers, *optional))
    kept = [
        frame[name].cast(pl.Float64 if name in numbers else pl.String)
        for name in wanted
        if name in frame.columns
    ]
    return Table(pl.DataFrame(kept), origin)

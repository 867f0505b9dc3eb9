"""`bank.json`, and published item parameters."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from facegauge.data import Bank, Origin
from facegauge.data.bank import MODELS, NORM_PERCENTILES
from facegauge.errors import InputError
from facegauge.files.cells.ids import natural_order
from facegauge.files.documents import read_document
from facegauge.files.encode import json_bytes
from facegauge.files.options import Source
from facegauge.files.table import read_table
from facegauge.numerics.irt.curves import Curves

VERSION = 1

_DEFAULTS = {"discrimination": 1.0, "guessing": 0.0, "difficulty_se": np.nan}
# Other programs' names. Ignoring such a column would score everyone under the wrong model.
_LOOKALIKES = {
    "discrimination": {"a", "a1", "alpha", "slope", "disc", "discrim", "dscrmn"},
    "guessing": {"c", "g", "guess", "gussng", "floor"},
}
# So many difficulties in logits seldom all lie between 0 and 1.
_TELLING = 10
_PROPORTIONS = (
    "Every difficulty in the bank lies between 0 and 1. They were read as logits; if they are "
    "shares of right answers, these results are wrong, and the test needs calibrating."
)


def read_bank(source: Source) -> Bank:
    """A `Bank` as it is, a `bank.json`, or a table of `item,difficulty`."""
    if isinstance(source, Bank):
        return source
    if isinstance(source, str | PathLike) and Path(source).suffix.lower() == ".json":
        return _from_document(*read_document(source, kind="bank", newest=VERSION))
    return _from_table(source)


def bank_bytes(bank: Bank) -> bytes:
    population = {
        "mean": bank.ability_mean,
        "sd": bank.ability_sd,
        "n_people": bank.n_people,
        "norms": bank.norms.round(5),
    }
    return json_bytes(
        {
            "format": "facegauge-bank",
            "version": VERSION,
            "model": bank.model,
            "scale": bank.scale,
            "population": population,
            "cautions": bank.cautions,
            "items": bank.table().to_dicts(),
        }
    )


def _from_table(source: Source) -> Bank:
    table = read_table(
        source,
        what="bank",
        text=["item"],
        numbers=["difficulty", *_DEFAULTS],
        optional=list(_DEFAULTS),
        keep_others=True,
    )
    frame = table.frame
    for name, aliases in _LOOKALIKES.items():
        alike = [column for column in frame.columns if column.strip().lower() in aliases]
        if alike and name not in frame.columns:
            raise InputError(
                f"this may be the items' {name}",
                f"Rename it to '{name}' if so, or else remove it.",
                source=table.origin.name,
                place=f"column {alike[0]!r}",
            )
    absent = {name: pl.lit(value) for name, value in _DEFAULTS.items() if name not in frame.columns}
    frame = frame.with_columns(**absent)[natural_order(frame["item"])]
    a, b, c, se = (
        frame[name].to_numpy().copy()
        for name in ("discrimination", "difficulty", "guessing", "difficulty_se")
    )
    curves = Curves(a, b, c)
    if len(b) >= _TELLING and np.ptp(b) > 0 and ((b > 0) & (b <= 1)).all():
        cautions: tuple[str, ...] = (_PROPORTIONS,)
    else:
        cautions = ()
    items = tuple(frame["item"])
    return Bank(items, curves, se, curves.model, cautions=cautions, origin=table.origin)


def _from_document(document: dict[str, Any], origin: Origin) -> Bank:
    def damaged(name: str, place: str = "") -> InputError:
        return InputError(
            f"{name!r} is missing or damaged",
            "Restore the bank from a copy, or calibrate again.",
            source=origin.name,
            place=place,
        )

    def field(holder: object, name: str, kinds: Any, place: str = "") -> Any:
        value = holder.get(name) if isinstance(holder, dict) else None
        if not _is(value, kinds):
            raise damaged(name, place)
        return value

    def column(name: str, kinds: Any = int | float) -> list[Any]:
        return [field(row, name, kinds, f"item {at}") for at, row in enumerate(rows, 1)]

    rows, population = field(document, "items", list), field(document, "population", dict)
    cautions, norms = field(document, "cautions", list), field(population, "norms", list)
    if document.get("model") not in MODELS:
        raise damaged("model")
    if not all(isinstance(caution, str) for caution in cautions):
        raise damaged("cautions")
    if not _are_norms(norms):
        raise damaged("norms", "population")
    parameters = (column(name) for name in ("discrimination", "difficulty", "guessing"))
    return Bank(
        items=tuple(column("item", str)),
        curves=Curves(*(np.array(values, np.float64) for values in parameters)),
        difficulty_se=np.array(column("difficulty_se", int | float | None), np.float64),
        model=document["model"],
        scale=field(document, "scale", str),
        ability_mean=float(field(population, "mean", int | float, "population")),
        ability_sd=float(field(population, "sd", int | float, "population")),
        n_people=field(population, "n_people", int, "population"),
        cautions=tuple(cautions),
        origin=origin,
        norms=np.array(norms, np.float64),
    )


def _is(value: object, kinds: Any) -> bool:
    too_large = isinstance(value, int) and abs(value) > 1e15
    return isinstance(value, kinds) and not isinstance(value, bool) and not too_large


def _are_norms(norms: list[Any]) -> bool:
    numbers = all(_is(z, int | float) and np.isfinite(z) for z in norms)
    return numbers and len(norms) == len(NORM_PERCENTILES) and sorted(norms) == norms

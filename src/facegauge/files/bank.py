"""`bank.json`, and published item parameters."""

from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import polars as pl
from pydantic import Field, field_validator

from facegauge.data import Bank, Origin
from facegauge.data.bank import NORM_PERCENTILES
from facegauge.errors import InputError
from facegauge.files.cells.ids import natural_order
from facegauge.files.documents import Document, Record, require
from facegauge.files.sheets.content import sha256
from facegauge.files.table import read_table
from facegauge.numerics.arrays import Floats
from facegauge.numerics.irt.parameters import ItemParameters
from facegauge.options.declaration import Source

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


class _Item(Record):
    item: str
    difficulty: float
    difficulty_se: float | None = None
    discrimination: float
    guessing: float
    link_errors: list[float] = Field(default_factory=list)


class _Population(Record):
    mean: float
    sd: float
    n_people: Annotated[int, Field(ge=0, le=10**15)]
    norms: list[float]

    @field_validator("norms")
    @classmethod
    def _in_order(cls, norms: list[float]) -> list[float]:
        require(len(norms) == len(NORM_PERCENTILES), "it needs a score for each percentile")
        require(sorted(norms) == norms, "the scores should rise")
        return norms


class _BankFile(Document):
    KIND, VERSION, REMAKE = "bank", 2, "calibrate again"

    model: Literal["rasch", "2pl", "3pl"]
    scale: str
    population: _Population
    cautions: list[str]
    # Version 1 has neither of these, nor link errors.
    choices: Annotated[int, Field(ge=2, le=1000)] = 3
    misfit: list[str] | None = None
    items: list[_Item]

    def model_post_init(self, _: Any) -> None:
        sizes = {len(item.link_errors) for item in self.items}
        require(len(sizes) < 2, "every item should have equally many link errors")


def read_bank(source: Source) -> Bank:
    """A `Bank` as it is, a `bank.json`, or a table of `item,difficulty`."""
    if isinstance(source, Bank):
        return source
    if isinstance(source, str | PathLike) and Path(source).suffix.lower() == ".json":
        return _from_file(*_BankFile.read(source))
    return _from_table(source)


def bank_fingerprint(bank: Bank) -> str:
    """Changes with anything in the bank that could change a result."""
    return sha256(bank_bytes(bank))[:12]


def bank_bytes(bank: Bank) -> bytes:
    population = {
        "mean": bank.ability_mean,
        "sd": bank.ability_sd,
        "n_people": bank.n_people,
        "norms": bank.norms.round(5),
    }
    rows = bank.table().to_dicts()
    for row, errors in zip(
        rows, () if bank.link_errors is None else bank.link_errors, strict=False
    ):
        row["link_errors"] = errors.round(5)
    return _BankFile.write(
        model=bank.model,
        scale=bank.scale,
        population=population,
        cautions=bank.cautions,
        choices=bank.choices,
        misfit=bank.misfit,
        items=rows,
    )


def bank_from_bytes(data: bytes) -> Bank:
    return _from_file(_BankFile.parse(data, "bank.json"), Origin("bank.json", sha256(data)))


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
    parameters = ItemParameters(a, b, c)
    if len(b) >= _TELLING and np.ptp(b) > 0 and ((b > 0) & (b <= 1)).all():
        cautions: tuple[str, ...] = (_PROPORTIONS,)
    else:
        cautions = ()
    items = tuple(frame["item"])
    return Bank(items, parameters, se, parameters.model, cautions=cautions, origin=table.origin)


def _from_file(file: _BankFile, origin: Origin) -> Bank:
    def column(name: str) -> Floats:
        return np.array([getattr(item, name) for item in file.items], np.float64)

    return Bank(
        items=tuple(item.item for item in file.items),
        parameters=ItemParameters(*map(column, ("discrimination", "difficulty", "guessing"))),
        difficulty_se=column("difficulty_se"),
        model=file.model,
        scale=file.scale,
        ability_mean=file.population.mean,
        ability_sd=file.population.sd,
        n_people=file.population.n_people,
        cautions=tuple(file.cautions),
        origin=origin,
        norms=np.array(file.population.norms),
        choices=file.choices,
        misfit=None if file.misfit is None else tuple(file.misfit),
        link_errors=column("link_errors"),
    )

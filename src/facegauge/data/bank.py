"""Calibrated items on one scale."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np
import polars as pl

from facegauge.data.ids import IN_MEMORY, Ids, Origin, pick, positions, require_unique
from facegauge.data.responses import Responses
from facegauge.errors import InputError, name_some
from facegauge.numerics.arrays import Floats, Ints
from facegauge.numerics.irt.parameters import ItemParameters
from facegauge.spelling import option

MODELS = ("rasch", "2pl", "3pl")
NORM_PERCENTILES = np.arange(0.5, 100.0)


def _normal_norms() -> Floats:
    from statistics import NormalDist

    return np.array([NormalDist().inv_cdf(percentile / 100) for percentile in NORM_PERCENTILES])


class _Deferred:
    """A field that takes an array, or a function that is called for it on first use."""

    def __init__(self, default: Callable[[], Floats] | None = None) -> None:
        self.default = default

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __set__(self, holder: object, value: Floats | Callable[[], Floats]) -> None:
        vars(holder)[self.name] = value

    def __get__(self, holder: object, owner: type) -> Floats:
        if holder is None:
            # This is how `dataclass` asks for the field's default.
            if self.default is None:
                raise AttributeError(self.name)
            return cast(Floats, self.default)
        value = vars(holder)[self.name]
        array: Floats = value() if callable(value) else value
        array.setflags(write=False)
        vars(holder)[self.name] = array
        return array


def new_scale_id(items: Ids, parameters: ItemParameters) -> str:
    """Names the scale that these parameters define, whatever their order."""
    order = np.argsort(np.array(items, dtype=object))
    rounded = (
        np.round([parameters.difficulty, parameters.discrimination, parameters.guessing], 3) + 0.0
    )
    content = "\n".join(sorted(items)).encode() + rounded[:, order].tobytes()
    return hashlib.sha256(content).hexdigest()[:12]


@dataclass(frozen=True, eq=False)
class Bank:
    """Frozen item parameters, and the population that they were calibrated on."""

    items: Ids
    parameters: ItemParameters
    #: NaN where unknown, as for published parameters. They can cost more than the fit itself.
    difficulty_se: _Deferred = _Deferred()
    #: One of MODELS. "rasch" may have one guessing floor that all items share.
    model: str = "rasch"
    #: Scores are comparable only between banks with the same scale id. A new one by default.
    scale: str = ""
    ability_mean: float = 0.0
    ability_sd: float = 1.0
    #: The size of the calibration group; 0 for published parameters.
    n_people: int = 0
    #: Warnings from the calibration, which every result that uses the bank repeats.
    cautions: tuple[str, ...] = ()
    origin: Origin = IN_MEMORY
    #: The calibration group's standard scores at NORM_PERCENTILES.
    norms: _Deferred = _Deferred(_normal_norms)

    def __post_init__(self) -> None:
        require_unique(self.items, "item", self.origin)
        a, b, c = (
            self.parameters.discrimination,
            self.parameters.difficulty,
            self.parameters.guessing,
        )
        if not self.items:
            raise InputError("the bank has no items", source=self.origin.name)
        rules = (
            ((np.abs(a) <= 50) & (a != 0), "a discrimination from -50 to 50, and not 0"),
            (np.abs(a * b) <= 100, "a difficulty in logits"),
            ((c >= 0) & (c < 1), "a guessing floor from 0 to below 1"),
        )
        for holds, need in rules:
            if not holds.all():
                raise InputError(
                    f"an item needs {need}",
                    "Correct the value or remove the item.",
                    source=self.origin.name,
                    place=f"item {name_some(self.items[at] for at in np.flatnonzero(~holds))}",
                )
        if not self.scale:
            object.__setattr__(self, "scale", new_scale_id(self.items, self.parameters))
        if not (abs(self.ability_mean) <= 50 and 1e-4 <= self.ability_sd <= 50):
            raise InputError(
                "the population's mean or SD is out of range",
                "Calibrate again to make a new bank.",
                source=self.origin.name,
            )
        for array in (a, b, c):
            array.setflags(write=False)

    def __repr__(self) -> str:
        return f"<Bank of {len(self.items):,} {self.model} items, scale {self.scale}>"

    def locate(self, items: Ids, origin: Origin) -> Ints:
        """Where the items, which came from `origin`, stand in the bank. All must be there."""
        places = positions(items, self.items)
        if (places < 0).any():
            unknown = (items[at] for at in np.flatnonzero(places < 0))
            raise InputError(
                f"not in the bank, whose items are {name_some(self.items, 3)}",
                "Correct the ids, leave those items out, or add them by calibrating with "
                f"{option('anchor')}.",
                source=origin.name,
                place=f"item {name_some(unknown)}",
            )
        return places

    def parameters_for(self, responses: Responses) -> ItemParameters:
        """The curves of the responses' items, in their order."""
        return self.parameters[self.locate(responses.items, responses.origin)]

    def extended(self, other: "Bank") -> "Bank":
        """This bank, with the items that only `other`, already on the same scale, has."""
        new = np.flatnonzero(positions(other.items, self.items) < 0)
        if not len(new):
            return self
        parameters = self.parameters.joined(other.parameters[new])
        return replace(
            self,
            items=self.items + pick(other.items, new),
            parameters=parameters,
            difficulty_se=partial(self._errors_with, other, new),
            model=max(self.model, parameters.model, key=MODELS.index),
            cautions=tuple(dict.fromkeys(self.cautions + other.cautions)),
            origin=other.origin,
        )

    def _errors_with(self, other: "Bank", new: Ints) -> Floats:
        return np.concatenate([self.difficulty_se, other.difficulty_se[new]])

    def table(self) -> pl.DataFrame:
        return pl.DataFrame(
            {
                "item": pl.Series(self.items, dtype=pl.String),
                "difficulty": self.parameters.difficulty,
                "difficulty_se": self.difficulty_se,
                "discrimination": self.parameters.discrimination,
                "guessing": self.parameters.guessing,
            },
            nan_to_null=True,
        )

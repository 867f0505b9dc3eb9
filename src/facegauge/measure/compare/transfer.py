"""Does a calibration on able people serve for weak ones, and the reverse?"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from facegauge.data import Bank, Responses
from facegauge.errors import InputError
from facegauge.measure.calibrate.calibration import fit_calibration
from facegauge.measure.compare.banks import Agreement, compare_banks
from facegauge.numerics.arrays import Floats
from facegauge.options.measure import CalibrateOptions, Scoring

FEWEST_IN_HALF = 20


@dataclass(frozen=True, eq=False)
class Transfer:
    """Each half of the people, scored by its own calibration and by the other half's."""

    low: Agreement
    high: Agreement
    #: The ability, on the bank's scale, that parts the halves.
    cut: float
    #: The floor that both halves' Rasch models were given.
    guessing: float
    #: Whether the bank itself gives each item a slope of its own, as those models do not.
    bank_has_slopes: bool

    @cached_property
    def people(self) -> pl.DataFrame:
        """Abilities are on each half's own scale, so they compare within a row only."""
        return pl.concat(
            half.people.select("person", pl.lit(name).alias("half"), pl.exclude("person"))
            for name, half in (("low", self.low), ("high", self.high))
        )

    @property
    def items(self) -> pl.DataFrame:
        """On the low half's scale."""
        names = {"difficulty": "low_difficulty", "other_difficulty": "high_difficulty"}
        return self.low.items.rename(names)

    @property
    def summary(self) -> dict[str, Any]:
        return {"cut": self.cut, "low": self.low.summary, "high": self.high.summary}


def try_transfer(
    bank: Bank, responses: Responses, ability: Floats, method: Scoring
) -> Transfer | str:
    """The comparison, or the reason why these answers do not allow it."""
    levels, counts = np.unique(ability.round(9), return_counts=True)
    # People with the same score stay together, in halves as equal as that allows.
    last_low = int(np.abs(2 * counts.cumsum() - len(ability)).argmin())
    is_low = ability.round(9) <= levels[last_low]
    if min(is_low.sum(), (~is_low).sum()) < FEWEST_IN_HALF:
        return f"it needs at least {FEWEST_IN_HALF} people in each half"
    low, high = (responses.take_rows(np.flatnonzero(rows)) for rows in (is_low, ~is_low))
    # People picked for like scores cannot give slopes or floors, so only difficulties are fitted.
    guessing = float(np.median(bank.curves.guessing))
    rasch = CalibrateOptions(None, "rasch", guessing=guessing)
    try:
        on_low, on_high = (fit_calibration(half, rasch).bank for half in (low, high))
        return Transfer(
            compare_banks(on_low, on_high, low, method),
            compare_banks(on_high, on_low, high, method),
            float(levels[last_low : last_low + 2].mean()),
            guessing,
            bank.model != "rasch",
        )
    except InputError:
        return "the halves cannot each be calibrated and then linked"

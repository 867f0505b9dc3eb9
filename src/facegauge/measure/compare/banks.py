"""Two banks, linked first, and then set against each other on their items and on people."""

from dataclasses import dataclass
from functools import cached_property
from math import nan, sqrt
from typing import Any

import numpy as np
import polars as pl
from scipy.special import chdtrc

from facegauge.data import Bank, Responses
from facegauge.data.ids import pick, positions
from facegauge.errors import InputError, name_some
from facegauge.measure.link import Linking, link
from facegauge.measure.score import score_table
from facegauge.numerics.statistics import pearson

#: An item that nearly everyone gets right has a difficulty too rough, in logits, to compare.
ROUGH_SE = 1.0


@dataclass(frozen=True, eq=False)
class Agreement:
    """The same answers, scored by the linking's base bank and by its other bank."""

    linking: Linking
    #: Only items that both banks hold.
    responses: Responses
    method: str

    @classmethod
    def of(cls, linking: Linking, responses: Responses, method: str) -> "Agreement":
        common = pick(linking.base.items, linking.in_base)
        columns = np.flatnonzero(positions(responses.items, common) >= 0)
        if not len(columns):
            raise InputError(
                f"it holds none of the answered items ({name_some(responses.items, 3)})",
                "Give a bank that can score these people.",
                source=linking.other.origin.name,
            )
        return cls(linking, responses.take_items(columns), method)

    @cached_property
    def people(self) -> pl.DataFrame:
        base, other = (
            score_table(bank, self.responses, self.method)
            for bank in (self.linking.base, self.linking.linked)
        )
        return base.select(
            "person",
            "n_items",
            "ability",
            "se",
            other_ability=other["ability"],
            difference=other["ability"] - pl.col("ability"),
        ).drop_nulls("ability")

    @property
    def same_model(self) -> bool:
        """If not, a difficulty means something different in each bank."""
        base, other = self.linking.base, self.linking.other
        return (base.model, base.curves.has_floor) == (other.model, other.curves.has_floor)

    @property
    def is_plain_rasch(self) -> bool:
        base = self.linking.base
        return self.same_model and base.model == "rasch" and not base.curves.has_floor

    @property
    def items(self) -> pl.DataFrame:
        return self.linking.items

    @cached_property
    def summary(self) -> dict[str, Any]:
        abilities = pearson(*self.people["ability", "other_ability"].to_numpy().T)
        return {
            "n_people": self.people.height,
            "shift": self.linking.shift,
            "stretch": self.linking.stretch,
            "ability_r": abilities.r,
            "ability_r_lower": abilities.lower,
            "ability_r_upper": abilities.upper,
            "mean_difference": self.people["difference"].mean(),
            "mean_absolute_difference": self.people["difference"].abs().mean(),
            "median_se": self.people["se"].median(),
            "n_common": self.items.height,
            "n_drifting": self.items["drifting"].sum(),
            **self._item_agreement(),
        }

    def _item_agreement(self) -> dict[str, float]:
        firm = self.items.filter(pl.col("drift_se") < ROUGH_SE)
        first, second, se = firm["difficulty", "other_difficulty", "drift_se"].to_numpy().T
        found = pearson(first, second)
        expected = scatter = p = nan
        # With published parameters, `drift_se` is only the drift's own scatter.
        errors = self.linking.base.difficulty_se, self.linking.other.difficulty_se
        if np.isfinite(found.r) and not any(np.isnan(each).all() for each in errors):
            noise = float(np.mean(se**2))
            expected = max(0.0, 1 - noise / float(first.var(ddof=1) + second.var(ddof=1)))
            scatter = sqrt(max(0.0, float((second - first).var(ddof=1)) - noise))
            excess = second - first - np.average(second - first, weights=se**-2)
            p = float(chdtrc(firm.height - 1, ((excess / se) ** 2).sum()))
        return {
            "n_firm": firm.height,
            "difficulty_r": found.r,
            "difficulty_r_lower": found.lower,
            "difficulty_r_upper": found.upper,
            "expected_difficulty_r": expected,
            "drift_sd": scatter,
            "drift_p": p,
        }


def compare_banks(bank: Bank, other: Bank, responses: Responses, method: str) -> Agreement:
    return Agreement.of(link(bank, other), responses, method)

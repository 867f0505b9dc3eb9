"""Each machine's AUC, and each person against it on the items that both judged."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from facegauge.data import Machine, Ratings
from facegauge.numerics.delong import Areas, difference_interval
from facegauge.teams.partners import Partners, form_partners


@dataclass(frozen=True, eq=False)
class Contest:
    """The people and one machine, on the items that it scored."""

    partners: Partners

    @property
    def name(self) -> str:
        return self.partners.machines[0].name

    @cached_property
    def machine(self) -> Areas:
        return Areas(self.partners.scores, self.partners.panel.same)

    @cached_property
    def people(self) -> pl.DataFrame:
        panel = self.partners.panel
        own = Areas(panel.values, panel.same)
        machine = Areas(np.where(panel.rated, self.partners.scores, np.nan), panel.same)
        lower, upper = difference_interval(own, machine)
        return pl.DataFrame(
            {
                "person": panel.ratings.people,
                "machine": [self.name] * len(lower),
                "n_items": panel.rated.sum(axis=1),
                "auc": own.auc,
                "machine_auc": machine.auc,
                "difference": own.auc - machine.auc,
                "lower": lower,
                "upper": upper,
                "verdict": np.select([lower > 0, upper < 0], ["better", "worse"], "undecided"),
            }
        )

    @property
    def row(self) -> dict[str, object]:
        verdicts = self.people["verdict"]
        return {
            "machine": self.name,
            "n_items": len(self.machine.same),
            **{name: getattr(self.machine, name).item() for name in ("auc", "lower", "upper")},
            **{f"n_{each}": (verdicts == each).sum() for each in ("better", "undecided", "worse")},
        }


def hold_contests(ratings: Ratings, machines: Sequence[Machine]) -> tuple[Contest, ...]:
    by_name = sorted(machines, key=lambda machine: machine.name)
    return tuple(Contest(form_partners(ratings, [machine])) for machine in by_name)

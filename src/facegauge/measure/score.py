"""People's abilities on a frozen bank."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from facegauge.data import Bank, Responses
from facegauge.data.bank import NORM_PERCENTILES
from facegauge.measure.pass_mark import judge
from facegauge.numerics.arrays import Floats
from facegauge.numerics.irt.parameters import ItemParameters
from facegauge.numerics.irt.scoring import Estimates, estimate_abilities, information_at
from facegauge.numerics.irt.tally import Tally
from facegauge.options.measure import ScoreOptions, Scoring


@dataclass(frozen=True, eq=False)
class Scores:
    """One score for each sitting, with a verdict where there is a pass mark."""

    bank: Bank
    responses: Responses
    options: ScoreOptions

    @classmethod
    def by(cls, bank: Bank, responses: Responses, method: Scoring = "wle") -> "Scores":
        """Scores alone, as other analyses need them."""
        return cls(bank, responses, ScoreOptions(None, None, method))

    @cached_property
    def parameters(self) -> ItemParameters:
        """The curves of the items in the responses."""
        return self.bank.parameters_for(self.responses)

    @cached_property
    def tally(self) -> Tally:
        return Tally.of(self.responses.answers)

    @cached_property
    def estimates(self) -> Estimates:
        return self._estimate(self.options.method)

    @cached_property
    def unshrunk(self) -> Estimates:
        """WLE. Ranks and verdicts rest on it, so that no prior decides whether someone passes."""
        return self.estimates if self.options.method == "wle" else self._estimate("wle")

    @cached_property
    def people(self) -> pl.DataFrame:
        estimates, answered = self.estimates, self.tally.answered
        columns: dict[str, Any] = {
            "n_items": answered,
            "proportion_correct": self.tally.right / np.where(answered > 0, answered, np.nan),
            "ability": estimates.ability,
            "se": estimates.se,
            "lower": estimates.lower,
            "upper": estimates.upper,
            "percentile": self._percentiles(),
        }
        if self.options.pass_mark is not None:
            se = self.unshrunk.se_towards(self.options.pass_mark)
            calls = judge(
                self.unshrunk.ability, se, self.options.pass_mark, self.options.confidence
            )
            columns["verdict"] = pl.Series(calls.verdict).replace("", None)
            columns["chance_wrong"] = calls.chance_wrong
        note = (
            pl.when(pl.col("n_items") == 0)
            .then(pl.lit("not scored: answered no item"))
            .when(pl.col("ability").is_null())
            .then(pl.lit("not scored: the items answered say nothing about ability"))
            .when(pl.Series(estimates.unbounded))
            .then(pl.lit("ML is infinite for these answers; the WLE is shown"))
            .when(pl.col("proportion_correct") == 1)
            .then(pl.lit("all right: these items cannot show how high the ability is"))
            .when(pl.col("proportion_correct") == 0)
            .then(pl.lit("all wrong: these items cannot show how low the ability is"))
        )
        figures = pl.DataFrame(columns, nan_to_null=True).with_columns(note=note)
        return self.responses.row_labels().hstack(figures)

    @property
    def summary(self) -> dict[str, Any]:
        scored = self.people.drop_nulls("ability")
        summary = {
            "method": self.options.method,
            "scale": self.bank.scale,
            "n_people": self.people["person"].n_unique(),
            "n_scored": scored.height,
            "n_not_scored": self.people.height - scored.height,
            "n_items": len(self.responses.items),
            "mean_ability": scored["ability"].mean(),
            "median_se": scored["se"].median(),
        }
        if self.options.pass_mark is not None:
            summary |= {"pass_mark": self.options.pass_mark, "confidence": self.options.confidence}
            for verdict in ("pass", "fail", "undecided"):
                summary[f"n_{verdict}"] = (scored["verdict"] == verdict).sum()
        return summary

    def _estimate(self, method: str) -> Estimates:
        mean, sd = self.bank.ability_mean, self.bank.ability_sd
        return estimate_abilities(
            self.parameters, self.responses.answers, method, mean, sd, self.tally
        )

    def standard_scores(self) -> Floats:
        """Each WLE in units of the calibration group's spread on the same items.

        Their scores spread by measurement error as well as by ability; leaving the error out
        would push everyone on a short form towards the 1st or the 99th percentile.
        """
        mean, sd = self.bank.ability_mean, self.bank.ability_sd
        information = information_at(self.parameters, self.responses.answers, mean)
        spread = np.sqrt(sd**2 + 1.0 / np.maximum(information, 1e-12))
        return np.asarray((self.unshrunk.ability - mean) / spread)

    def _percentiles(self) -> Floats:
        # People with tied scores take the middle of the ranks that they share.
        levels, tie = np.unique(self.bank.norms.round(5), return_inverse=True)
        middle = np.bincount(tie, NORM_PERCENTILES) / np.bincount(tie)
        scores = self.standard_scores()
        return np.where(np.isnan(scores), np.nan, np.interp(scores, levels, middle))

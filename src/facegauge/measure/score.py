"""People's abilities on a frozen bank."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from facegauge.data import Bank, Responses
from facegauge.data.bank import NORM_PERCENTILES
from facegauge.data.omissions import count_omissions
from facegauge.measure.mismatch import Mismatch, find_mismatch
from facegauge.measure.pass_mark import calibration_variance, chance_below, judge
from facegauge.numerics.arrays import UNANSWERED, Answers, Bools, Floats
from facegauge.numerics.irt.parameters import ItemParameters
from facegauge.numerics.irt.scoring import Estimates, estimate_abilities, information_at
from facegauge.numerics.irt.tally import Tally
from facegauge.options.measure import ScoreOptions, Scoring

CANNOT_DECIDE = "this form cannot decide: even a perfect score would not pass"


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
    def answers(self) -> Answers:
        """With each known skip as a guess."""
        return self.responses.with_guesses(self.bank.choices)

    @cached_property
    def estimates(self) -> Estimates:
        return self._estimate(self.answers, self.options.method)

    @cached_property
    def unshrunk(self) -> Estimates:
        """WLE. Ranks and verdicts rest on it, so that no prior decides whether someone passes."""
        return self.estimates if self.options.method == "wle" else self._estimate(self.answers)

    @cached_property
    def if_skipped(self) -> "Scores | None":
        """The other reading of blanks that follow no design: as skips, not as items not given."""
        skipped = self.responses.blanks_as_skips()
        return None if skipped is None else replace(self, responses=skipped)

    @property
    def occasion_sd(self) -> float:
        given = self.options.occasion_sd
        return self.bank.occasion_sd if given is None else given

    @cached_property
    def cannot_pass(self) -> Bools:
        """Who is undecided on items too easy, or too few, for even a perfect score to pass."""
        rows = np.flatnonzero(self._verdicts["verdict"] == "undecided")
        best = self._estimate(np.where(self.answers[rows] == UNANSWERED, UNANSWERED, np.int8(1)))
        cannot = np.zeros(len(self.answers), np.bool_)
        cannot[rows] = self._judge(best, self._beyond_sitting[rows]) != "pass"
        return cannot

    @cached_property
    def people(self) -> pl.DataFrame:
        estimates, answered = self.estimates, self.tally.answered
        other = (self.if_skipped or self).estimates
        columns: dict[str, Any] = {
            "n_items": answered,
            "proportion_correct": self.tally.right / np.where(answered > 0, answered, np.nan),
            "ability": estimates.ability,
            "se": estimates.se,
            "lower": np.minimum(estimates.lower, other.lower),
            "upper": np.maximum(estimates.upper, other.upper),
            "percentile": self._percentiles(),
        }
        too_easy = np.zeros(len(answered), np.bool_)
        if self.options.pass_mark is not None:
            verdict, too_easy = pl.Series(self._verdicts["verdict"]), self.cannot_pass
            columns |= self._verdicts | {"verdict": verdict.replace("", None)}
        omitted = count_omissions(self.responses.omitted, len(answered))
        columns |= {name: counts for name, counts in omitted.items() if counts.any()}
        if self.if_skipped:
            columns["ability_if_skipped"] = other.ability
        note = (
            pl.when(pl.col("ability").is_null(), n_items=0)
            .then(pl.lit("not scored: answered no item"))
            .when(pl.col("ability").is_null())
            .then(pl.lit("not scored: the items answered say nothing about ability"))
            .when(pl.Series(too_easy))
            .then(pl.lit(CANNOT_DECIDE))
            .when(pl.Series(estimates.unbounded))
            .then(pl.lit("ML is infinite for these answers; the WLE is shown"))
            .when(pl.Series(omitted["n_skipped"] + omitted["n_blank"] == 0), proportion_correct=1)
            .then(pl.lit("all right: these items cannot show how high the ability is"))
            .when(pl.col("proportion_correct") == 0)
            .then(pl.lit("all wrong: these items cannot show how low the ability is"))
        )
        figures = pl.DataFrame(columns, nan_to_null=True).with_columns(note=note)
        return self.responses.row_labels().hstack(figures)

    @cached_property
    def mismatch(self) -> Mismatch | None:
        return find_mismatch(self.bank, self.responses)

    @property
    def summary(self) -> dict[str, Any]:
        scored = self.people.drop_nulls("ability")
        summary = {
            "method": self.options.method,
            "mismatch": self.mismatch and self.mismatch.kind,
            "n_people": self.people["person"].n_unique(),
            "n_scored": scored.height,
            "n_not_scored": self.people.height - scored.height,
            "n_items": len(self.responses.items),
            "mean_ability": scored["ability"].mean(),
            "median_se": scored["se"].median(),
        }
        if self.options.pass_mark is not None:
            summary |= {"pass_mark": self.options.pass_mark, "confidence": self.options.confidence}
            summary |= {"occasion_sd": self.occasion_sd, "n_cannot_pass": self.cannot_pass.sum()}
            for verdict in ("pass", "fail", "undecided"):
                summary[f"n_{verdict}"] = (scored["verdict"] == verdict).sum()
        omissions = (name for name in ("n_skipped", "n_blank") if name in scored.columns)
        return summary | {name: scored[name].sum() for name in omissions} | self.bank.summary

    def _estimate(self, answers: Answers, method: str = "wle") -> Estimates:
        mean, sd = self.bank.ability_mean, self.bank.ability_sd
        tally = self.tally if answers is self.responses.answers else None
        return estimate_abilities(self.parameters, answers, method, mean, sd, tally)

    @property
    def _mark(self) -> float:
        return self.options.pass_mark or 0.0

    @cached_property
    def _beyond_sitting(self) -> Floats:
        """The SD that the day and the calibration add to a score, as a guide to lasting ability."""
        items = self.bank.locate(self.responses.items, self.responses.origin)
        variance = calibration_variance(self.bank, items, self.answers, self._mark)
        return np.sqrt(self.occasion_sd**2 + variance)

    def _judge(self, scores: Estimates, beyond_sitting: Floats) -> NDArray[np.str_]:
        se = np.hypot(scores.se_towards(self._mark), beyond_sitting)
        return judge(scores.ability, se, self._mark, self.options.confidence)

    @cached_property
    def _verdicts(self) -> dict[str, NDArray[Any]]:
        """Each must hold whether the blanks were skipped or not given."""
        from scipy.special import ndtri

        z, readings = ndtri(self.options.confidence), []
        for each in filter(None, (self, self.if_skipped)):
            scores, beyond = each.unshrunk, each._beyond_sitting
            down, up = (np.hypot(scores.se_towards(end), beyond) for end in (-np.inf, np.inf))
            se = np.where(scores.ability >= self._mark, down, up)
            below = chance_below(scores.ability, se, self._mark, self.bank)
            wrong = np.where(self.unshrunk.ability >= self._mark, below, 1 - below)
            ends = scores.ability - z * down, scores.ability + z * up
            readings.append((self._judge(scores, beyond), wrong, *ends))
        verdicts, wrong, lower, upper = map(np.array, zip(*readings, strict=True))
        return {
            "verdict": np.where((verdicts == verdicts[0]).all(axis=0), verdicts[0], "undecided"),
            "chance_wrong": wrong.max(axis=0),
            "lasting_lower": lower.min(axis=0),
            "lasting_upper": upper.max(axis=0),
        }

    def standard_scores(self) -> Floats:
        """Each WLE in units of the calibration group's spread on the same items.

        Their scores spread by measurement error as well as by ability; leaving the error out
        would push everyone on a short form towards the 1st or the 99th percentile.
        """
        mean, sd = self.bank.ability_mean, self.bank.ability_sd
        information = information_at(self.parameters, self.answers, mean)
        spread = np.sqrt(sd**2 + 1.0 / np.maximum(information, 1e-12))
        return np.asarray((self.unshrunk.ability - mean) / spread)

    def _percentiles(self) -> Floats:
        # People with tied scores take the middle of the ranks that they share.
        levels, tie = np.unique(self.bank.norms.round(5), return_inverse=True)
        middle = np.bincount(tie, NORM_PERCENTILES) / np.bincount(tie)
        scores = self.standard_scores()
        return np.where(np.isnan(scores), np.nan, np.interp(scores, levels, middle))

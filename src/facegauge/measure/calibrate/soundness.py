"""Is the test sound? Every check here is computed when first asked for."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from facegauge.measure.calibrate import dimensions
from facegauge.measure.calibrate.choice import named_model
from facegauge.measure.calibrate.fairness import dif_table
from facegauge.measure.calibrate.items import opposed_slopes
from facegauge.numerics.arrays import Floats
from facegauge.numerics.irt import classical
from facegauge.numerics.irt.fitting import fit_model
from facegauge.numerics.irt.m2 import M2
from facegauge.numerics.irt.residuals import Misfit, misfit
from facegauge.numerics.irt.scoring import estimate_abilities
from facegauge.numerics.irt.tally import Tally
from facegauge.progress import track

if TYPE_CHECKING:
    from facegauge.measure.calibrate.calibration import Calibration

GOOD_RMSEA = 0.06
_CLEAR_MISFIT_P = 0.01
ERRATIC_LZ = -3.0
HIGHEST_INFIT, HIGHEST_OUTFIT = 1.3, 1.5
_MOST_ANSWERS_COMPARED, _MOST_ITEMS_COMPARED = 2_000_000, 1_000
_RIVALS = {
    "Rasch": ("rasch", None),
    "Rasch with a shared floor": ("rasch", "shared"),
    "2PL": ("2pl", None),
    "3PL": ("3pl", None),
}


@dataclass(frozen=True, eq=False)
class Soundness:
    of: "Calibration"

    @property
    def _ability(self) -> Floats:
        return self.of.scores.unshrunk.ability

    @cached_property
    def _misfit(self) -> Misfit:
        return misfit(self.of.fit.curves, self.of.responses.answers, self._ability)

    @cached_property
    def item_fit(self) -> pl.DataFrame:
        infit, outfit = self._misfit.item_infit, self._misfit.item_outfit
        # Outfit swings widely when few people get an item wrong, or few get it right.
        tally = self.of.tally
        rarer = np.minimum(tally.item_right, tally.item_answered - tally.item_right)
        noise = 3.0 / np.sqrt(np.maximum(rarer, 1))
        misfits = (infit > np.maximum(HIGHEST_INFIT, 1 + noise / 2)) | (
            outfit > np.maximum(HIGHEST_OUTFIT, 1 + noise)
        )
        columns = {"infit": infit, "outfit": outfit, "misfits": misfits}
        return pl.DataFrame({"item": self.of.responses.items, **columns}, nan_to_null=True)

    @cached_property
    def person_fit(self) -> pl.DataFrame:
        tally, found = self.of.tally, self._misfit
        fewer = classical.binomial_at_most(
            tally.right - 1, tally.answered, 1.0 / self.of.options.choices
        )
        columns = {
            "infit": found.person_infit,
            "outfit": found.person_outfit,
            "lz": found.person_lz,
            "erratic": found.person_lz < ERRATIC_LZ,
            "at_chance": (fewer < 0.95) & (tally.answered > 0),
        }
        return self.of.responses.row_labels().hstack(pl.DataFrame(columns, nan_to_null=True))

    @cached_property
    def dif(self) -> pl.DataFrame | None:
        return dif_table(self.of.responses, self._ability)

    @cached_property
    def scree(self) -> pl.DataFrame | None:
        return dimensions.scree(self.of.responses, self.of.tally, self.of.fit, self.of.options.seed)

    @cached_property
    def m2(self) -> M2 | None:
        return dimensions.margins_test(
            self.of.responses, self.of.tally, self.of.fit, self.of.options.seed
        )

    @cached_property
    def models(self) -> pl.DataFrame | None:
        """Each model fitted afresh to the same answers: all of them, unless there are very many."""
        if self.of.anchor is not None:
            return None
        item_stride = (len(self.of.responses.items) - 1) // _MOST_ITEMS_COMPARED + 1
        stride = int(self.of.tally.item_answered[::item_stride].sum()) // _MOST_ANSWERS_COMPARED + 1
        answers = self.of.responses.answers[::stride, ::item_stride]
        answers = np.ascontiguousarray(answers[:, Tally.of(answers).item_answered > 0])
        tally, rows = Tally.of(answers), []
        for label, (name, guessing) in track(_RIVALS.items(), "Comparing models", len(_RIVALS)):
            fit = fit_model(answers, tally, named_model(name, guessing, self.of.options.choices))
            figures = ("n_people", "n_parameters", "log_likelihood", "aic", "bic", "converged")
            rows.append(
                {"model": label, "n_items": answers.shape[1]}
                | {figure: getattr(fit, figure) for figure in figures}
                | {"mixed_signs": opposed_slopes(fit, tally)}
            )
        return pl.DataFrame(rows)

    @cached_property
    def reliability(self) -> float:
        """The share of the variance in ability that the scores recover (empirical, from EAP)."""
        fit, answers = self.of.fit, self.of.responses.answers
        sample = answers[:: len(answers) // 20_000 + 1]
        found = estimate_abilities(fit.curves, sample, "eap", fit.point.mean, fit.ability_sd)
        explained = np.nanvar(found.ability)
        return float(explained / (explained + np.nanmean(found.se**2)))

    @property
    def alpha(self) -> float | None:
        """Of those who answered everything, if most did."""
        complete = self.of.tally.complete
        if complete.sum() < 0.5 * self.of.fit.n_people:
            return None
        tally = self.of.tally if complete.all() else Tally.of(self.of.responses.answers[complete])
        return classical.alpha(tally)

    @property
    def one_dimension(self) -> bool | None:
        if self.scree is None:
            return None
        return bool(self.scree["eigenvalue"][1] <= self.scree["limit"][1])

    @property
    def margins_fit(self) -> bool | None:
        """With few people, luck alone can lift RMSEA past its limit, so M2 must be clear too."""
        if self.m2 is None:
            return None
        return self.m2.rmsea <= GOOD_RMSEA or self.m2.p >= _CLEAR_MISFIT_P

    @property
    def model_fits(self) -> bool | None:
        """False if either check fails; None if neither could be made."""
        made = [check for check in (self.one_dimension, self.margins_fit) if check is not None]
        return all(made) if made else None

    @cached_property
    def summary(self) -> dict[str, Any]:
        test = self.m2
        margins = dict.fromkeys(("m2", "m2_df", "m2_p", "m2_people", "rmsea", "srmsr"))
        if test is not None:
            figures = (test.statistic, test.df, test.p, test.n_people, test.rmsea, test.srmsr)
            margins = dict(zip(margins, figures, strict=True))
        return {
            "reliability": self.reliability,
            "alpha": self.alpha,
            "model_fits": self.model_fits,
            "one_dimension": self.one_dimension,
            **margins,
            "n_misfitting_items": self.item_fit["misfits"].sum(),
            "n_erratic_people": self.person_fit["erratic"].sum(),
            "n_people_at_chance": self.person_fit["at_chance"].sum(),
            "n_dif_items": None
            if self.dif is None
            else self.dif.filter("flagged")["item"].n_unique(),
        }

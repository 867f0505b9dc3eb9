"""The table of items: parameters, classical statistics, and what needs a second look."""

from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from facegauge.measure.link import drifted
from facegauge.numerics.irt.classical import binomial_at_most, item_rest_correlations
from facegauge.numerics.irt.fitting import Fit, displacement
from facegauge.numerics.irt.model import SLOPE_WALL
from facegauge.numerics.irt.tally import Tally

if TYPE_CHECKING:
    from facegauge.measure.calibrate.calibration import Calibration

ALL_RIGHT = "everyone right: difficulty regularised"
ALL_WRONG = "everyone wrong: check the key"
BACKWARDS = "abler people get it wrong: check the key"
BELOW_CHANCE = "below chance: check the key"
TOO_STEEP = "separates people perfectly: slope regularised"
DRIFTED = "anchor has drifted"
UNANSWERED = "nobody answered it: not in the bank"

# Strict, because a bank has hundreds of items and each is tested.
_BELOW_CHANCE_P = 0.001
_BACKWARDS_Z = -3.0


def opposed_slopes(fit: Fit, tally: Tally) -> bool:
    """Whether a real share of items run against the rest, rather than a miskeyed one or two."""
    share = tally.item_right / tally.item_answered
    z = fit.curves.discrimination * np.sqrt(tally.item_answered * share * (1.0 - share))
    return bool(min((z < _BACKWARDS_Z).sum(), (z > -_BACKWARDS_Z).sum()) >= max(2, 0.15 * len(z)))


def item_table(calibration: "Calibration") -> pl.DataFrame:
    """The whole bank in its order, then any items that nobody answered."""
    responses, tally, fit = calibration.responses, calibration.tally, calibration.fit
    item_rest = item_rest_correlations(responses.answers, tally)
    by_luck = binomial_at_most(
        tally.item_right, tally.item_answered, 1.0 / calibration.options.choices
    )
    notes = {
        ALL_WRONG: tally.item_right == 0,
        BACKWARDS: item_rest * np.sqrt(tally.item_answered) < _BACKWARDS_Z,
        BELOW_CHANCE: by_luck < _BELOW_CHANCE_P,
        TOO_STEEP: np.abs(fit.curves.discrimination) > SLOPE_WALL,
        ALL_RIGHT: tally.item_right == tally.item_answered,
    }
    columns: dict[str, Any] = {
        "item": pl.Series(responses.items, dtype=pl.String),
        "discrimination_se": calibration.errors.discrimination,
        "guessing_se": calibration.errors.guessing,
        "n_people": tally.item_answered,
        "proportion_correct": tally.item_right / tally.item_answered,
        "item_rest": item_rest,
    }
    bank = calibration.bank
    if (anchored := fit.model.anchored) is not None:
        drift, se = displacement(responses.answers, tally, fit)
        bank_se = bank.difficulty_se[bank.locate(responses.items, responses.origin)]
        drift = np.where(anchored, drift, np.nan)
        columns |= {"anchor": anchored, "drift": drift}
        # An anchor's parameters are not estimated here, so nothing about it is regularised.
        notes = {note: where & ~anchored for note, where in notes.items()}
        notes[DRIFTED] = drifted(drift, np.hypot(se, np.nan_to_num(bank_se)))
    columns["note"] = pl.Series(np.select(list(notes.values()), list(notes), "")).replace("", None)
    table = bank.table().join(
        pl.DataFrame(columns, nan_to_null=True), on="item", how="left", maintain_order="left"
    )
    left_out = sorted(set(calibration.unanswered) - set(bank.items))
    rest = pl.DataFrame({"item": pl.Series(left_out, dtype=pl.String)}).with_columns(
        note=pl.lit(UNANSWERED)
    )
    return pl.concat([table, rest], how="diagonal").with_columns(pl.col("n_people").fill_null(0))

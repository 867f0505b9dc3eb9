"""`fg.calibrate`."""

from typing import Any

import polars as pl

from facegauge.data import Bank, Ratings
from facegauge.files.bank import bank_bytes, read_bank
from facegauge.files.encode import json_bytes
from facegauge.files.mapping import Holds
from facegauge.files.responses import read_answers, with_truth
from facegauge.measure.calibrate.calibration import Calibration, fit_calibration
from facegauge.measure.calibrate.ratings import RatingCalibration
from facegauge.options.measure import CalibrateOptions
from facegauge.report.page import Page
from facegauge.report.pages import calibrate_ratings
from facegauge.report.pages.calibrate import PAGE
from facegauge.verbs.result import Files, Result, diagnostic, part, table, verb


class CalibrateResult(Result[Calibration | RatingCalibration]):
    bank: Bank = part()
    items: pl.DataFrame = table()
    people: pl.DataFrame = table()
    diagnostics: dict[str, Any] = part("model_fit.summary")
    item_fit: pl.DataFrame = diagnostic("model_fit.item_fit")
    person_fit: pl.DataFrame = diagnostic("model_fit.person_fit")
    dif: pl.DataFrame | None = diagnostic("model_fit.dif")
    scree: pl.DataFrame | None = diagnostic("model_fit.scree")
    models: pl.DataFrame | None = diagnostic("model_fit.models")

    @property
    def page(self) -> Page[Any]:  # type: ignore[override]
        return calibrate_ratings.PAGE if self.bank.pairs else PAGE

    def data_files(self) -> Files:
        yield from super().data_files()
        yield "bank.json", bank_bytes(self.bank)

    def report_files(self) -> Files:
        yield from super().report_files()
        yield "diagnostics.json", json_bytes(self.diagnostics)


@verb(CalibrateOptions)
def calibrate(options: CalibrateOptions) -> CalibrateResult:
    """`responses` may also be an array of people by items, with NaN for unanswered."""
    anchor = None if options.anchor is None else read_bank(options.anchor)
    words = anchor.rating_scale.words if anchor and anchor.rating_scale else ()
    answers = read_answers(options.responses, options, _holds(options, anchor), words=words)
    inputs = [each.origin for each in (answers, anchor) if each]
    if not isinstance(answers, Ratings):
        return CalibrateResult(fit_calibration(answers, options, anchor), options, inputs)
    ratings = answers.unmarked() if anchor is None else with_truth(anchor, answers)
    return CalibrateResult(RatingCalibration.of(ratings, options, anchor), options, inputs)


def _holds(options: CalibrateOptions, anchor: Bank | None) -> Holds | None:
    if anchor is not None:
        return "ratings" if anchor.pairs else "responses"
    if options.model == "rating":
        return "ratings"
    return "responses" if any(map(options.is_set, ("model", "guessing", "choices"))) else None

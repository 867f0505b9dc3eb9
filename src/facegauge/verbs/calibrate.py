"""`fg.calibrate`."""

from typing import Any

import polars as pl

from facegauge.data import Bank
from facegauge.files.bank import bank_bytes, read_bank
from facegauge.files.encode import json_bytes
from facegauge.files.responses import read_responses
from facegauge.measure.calibrate.calibration import Calibration, fit_calibration
from facegauge.options.measure import CalibrateOptions
from facegauge.report.pages.calibrate import PAGE
from facegauge.verbs.result import Files, Result, diagnostic, part, table, verb


class CalibrateResult(Result[Calibration]):
    page = PAGE
    bank: Bank = part()
    items: pl.DataFrame = table()
    people: pl.DataFrame = table()
    diagnostics: dict[str, Any] = part("model_fit.summary")
    item_fit: pl.DataFrame = diagnostic("model_fit.item_fit")
    person_fit: pl.DataFrame = diagnostic("model_fit.person_fit")
    dif: pl.DataFrame | None = diagnostic("model_fit.dif")
    scree: pl.DataFrame | None = diagnostic("model_fit.scree")
    models: pl.DataFrame | None = diagnostic("model_fit.models")

    def data_files(self) -> Files:
        yield from super().data_files()
        yield "bank.json", bank_bytes(self.bank)

    def report_files(self) -> Files:
        yield from super().report_files()
        yield "diagnostics.json", json_bytes(self.diagnostics)


@verb(CalibrateOptions)
def calibrate(options: CalibrateOptions) -> CalibrateResult:
    """`responses` may also be an array of people by items, with NaN for unanswered."""
    responses = read_responses(options.responses, options)
    anchor = None if options.anchor is None else read_bank(options.anchor)
    inputs = [each.origin for each in (responses, anchor) if each]
    return CalibrateResult(fit_calibration(responses, options, anchor), options, inputs)

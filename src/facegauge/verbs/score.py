"""`fg.score`."""

import polars as pl

from facegauge.data import Bank
from facegauge.errors import InputError
from facegauge.files.bank import read_bank
from facegauge.files.responses import read_responses_to
from facegauge.measure.criteria import stated
from facegauge.measure.score import Scores
from facegauge.options.measure import ScoreOptions
from facegauge.report.pages.score import PAGE
from facegauge.report.sheets import sheet_files
from facegauge.spelling import option
from facegauge.verbs.criteria import read_criteria
from facegauge.verbs.result import Files, Result, part, table, verb

MOST_SHEETS = 20_000
_OTHER_CRITERIA = "These criteria are not those that were stored with the test before it was given."


class ScoreResult(Result[Scores]):
    page = PAGE
    bank: Bank = part()
    people: pl.DataFrame = table()
    rules: pl.DataFrame | None = table()

    def data_files(self) -> Files:
        yield from super().data_files()
        if self.analysis.options.sheets:
            yield from sheet_files(self.analysis)


@verb(ScoreOptions)
def score(options: ScoreOptions) -> ScoreResult:
    """`responses` may also be an array of people by items, with NaN for unanswered."""
    bank = read_bank(options.bank)
    options, group = read_criteria(options, bank, options.reference)
    responses = read_responses_to(bank, options.responses, options)
    if options.sheets and len(set(responses.people)) > MOST_SHEETS:
        raise InputError(
            f"{option('sheets')} is limited to {MOST_SHEETS:,} people",
            "Split the file, or do without sheets.",
            source=responses.origin.name,
        )
    notes = [_OTHER_CRITERIA] * (bool(bank.criteria) and stated(options) != bank.criteria)
    inputs = [bank.origin, responses.origin, *group]
    return ScoreResult(Scores(bank, responses, options), options, inputs, notes)

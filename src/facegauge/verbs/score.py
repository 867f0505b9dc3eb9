"""`fg.score`."""

from typing import Unpack

from facegauge.errors import InputError, require_between, require_choice
from facegauge.files.options import ReadOptions, Source
from facegauge.measure.pass_mark import DEFAULT_CONFIDENCE
from facegauge.measure.score import Scores
from facegauge.numerics.irt.scoring import METHODS
from facegauge.report.pages.score import PAGE
from facegauge.report.pages.score.sheet import sheet_files
from facegauge.verbs.bank_inputs import answers_to, bank_from
from facegauge.verbs.result import Result

MOST_SHEETS = 20_000


def score(
    bank: Source,
    responses: Source,
    method: str = "wle",
    *,
    pass_mark: float | None = None,
    confidence: float = DEFAULT_CONFIDENCE,
    sheets: bool = False,
    **read: Unpack[ReadOptions],
) -> Result[Scores]:
    """Score anyone, on any of a bank's items. The result has `.people`.

    With `pass_mark`, an ability in logits, each person gets pass, fail or undecided. With `sheets`,
    saving also writes one page for each person that shows nobody else's results.
    """
    require_choice("--method", method, METHODS)
    require_between("--confidence", confidence, 0.5, 0.9999)
    if pass_mark is not None:
        require_between("--pass-mark (an ability in logits, not a percentage)", pass_mark, -10, 10)
    frozen = bank_from(bank)
    answers = answers_to(frozen, responses, **read)
    if sheets and len(set(answers.people)) > MOST_SHEETS:
        raise InputError(
            f"--sheets is limited to {MOST_SHEETS:,} people",
            "Split the file, or leave out --sheets.",
            source=answers.origin.name,
        )
    found = Scores(frozen, answers, method, pass_mark, confidence)
    settings = {"method": method, "pass_mark": pass_mark, "confidence": confidence, **read}
    return Result(
        "score",
        found,
        PAGE,
        [frozen.origin, answers.origin],
        settings,
        extra_files=lambda: sheet_files(found) if sheets else (),
    )

"""`fg.calibrate`."""

from typing import Unpack

from facegauge.data import DEFAULT_SEED
from facegauge.data.bank import MODELS
from facegauge.errors import (
    InputError,
    require_between,
    require_choice,
    require_seed,
    require_whole,
)
from facegauge.files.bank import bank_bytes
from facegauge.files.encode import json_bytes
from facegauge.files.options import ReadOptions, Source
from facegauge.files.responses import read_responses
from facegauge.measure import calibrate as measure
from facegauge.numerics.irt.scoring import METHODS
from facegauge.report.pages.calibrate import PAGE
from facegauge.verbs.bank_inputs import bank_from
from facegauge.verbs.result import Result, earlier


def calibrate(
    responses: Source,
    model: str = "auto",
    *,
    guessing: float | str | None = None,
    choices: int = 3,
    anchor: Source = None,
    scoring: str = "wle",
    seed: int = DEFAULT_SEED,
    **read: Unpack[ReadOptions],
) -> Result[measure.Calibration]:
    """Estimate each item's difficulty and each person's ability on one scale.

    `responses` may also be a 2-D array of people by items, with NaN for unanswered. The result has
    `.bank`, `.items` and `.people`, and computes `.diagnostics`, `.item_fit`, `.person_fit`,
    `.dif`, `.scree` and `.models` when they are first asked for.
    """
    require_choice("--model", model, ("auto", *MODELS))
    require_choice("--scoring", scoring, METHODS)
    require_whole("--choices", choices, 2, 1000)
    require_seed(seed)
    floor = _floor(guessing)
    answers = read_responses(earlier(responses, "responses"), **read)
    held = None if anchor is None else bank_from(anchor)
    found = measure.calibrate(
        answers, model, guessing=floor, anchor=held, choices=choices, method=scoring, seed=seed
    )
    settings = {"model": model, "guessing": guessing, "choices": choices, "scoring": scoring}
    return Result(
        "calibrate",
        found,
        PAGE,
        [answers.origin, *([] if held is None else [held.origin])],
        {**settings, "seed": seed, **read},
        extra_files=lambda: [("bank.json", bank_bytes(found.bank))],
        extra_pages=lambda: [("diagnostics.json", json_bytes(found.diagnostics))],
    )


def _floor(guessing: float | str | None) -> float | str | None:
    if guessing is None or guessing == "shared":
        return guessing
    top, _, bottom = str(guessing).partition("/")
    try:
        floor = float(top) / float(bottom or 1)
    except (ValueError, ZeroDivisionError):
        raise InputError(
            f"--guessing cannot be {guessing!r}", "Give a floor such as 0.25 or 1/3, or 'shared'."
        ) from None
    require_between("--guessing", floor, 0.0, 0.9)
    return floor

"""`facegauge.change`."""

from collections.abc import Sequence
from typing import Unpack

from facegauge.errors import InputError, require_between
from facegauge.files.options import ReadOptions, Source, texts
from facegauge.measure.change import Change, Options, Study
from facegauge.measure.pass_mark import DEFAULT_CONFIDENCE
from facegauge.report.pages.change import PAGE
from facegauge.verbs.bank_inputs import answers_to, bank_from
from facegauge.verbs.result import Result


def change(
    bank: Source,
    responses: Source,
    *,
    before: str | int = "before",
    after: str | int = "after",
    control: str | None = None,
    untrained: bool = False,
    occasion_sd: float | None = None,
    picked: bool | None = None,
    confidence: float = DEFAULT_CONFIDENCE,
    order: Sequence[str | int] | None = None,
    same_day: Source | None = None,
    **read: Unpack[ReadOptions],
) -> Result[Change]:
    """Say whether a group, and each person in it, changed between two occasions.

    Args:
        bank: `bank.json`, published item parameters, or the result of `calibrate`.
        responses: Answers with an `occasion` column, and optionally a `group` column.
        before: The earlier occasion's label.
        after: The later occasion's label.
        control: The group that had no training. One named "control" or "untrained" is found.
        untrained: Nobody was trained, so measure day-to-day variation on everyone.
        occasion_sd: The SD of one person's ability from day to day. By default it is measured
            on the control group or, with none, taken to be at least the triad paper's 0.22.
        picked: Whether people were picked for their first scores, so that verdicts must allow
            for regression to the mean. By default the data decide.
        confidence: How sure each person's verdict must be. The default is the 95% interval's:
            2.5% of unchanged people may be called improved, and 2.5% declined.
        order: The occasions to follow, earliest first, where their labels do not sort by time.
        same_day: Answers from people who took both forms in one sitting, for the triad paper's
            split of variation between forms and occasions. By default the model stands in.
    """
    require_between("--confidence", confidence, 0.6, 0.9999)
    if occasion_sd is not None:
        require_between("--occasion-sd", occasion_sd, 0, 10)
    if untrained and control is not None:
        raise InputError(
            "--untrained makes everyone a control", "Give either --untrained or --control."
        )
    settings = {
        "before": before,
        "after": after,
        "control": control,
        "untrained": untrained,
        "occasion_sd": occasion_sd,
        "picked": picked,
        "confidence": confidence,
        "order": order,
        **read,
    }
    calibrated = bank_from(bank)
    answers = answers_to(calibrated, responses, **read)
    # This table comes from another study, so the options that describe `responses` do not apply.
    one_day = None if same_day is None else answers_to(calibrated, same_day)
    study = Study.of(
        answers,
        str(before),
        str(after),
        texts(order),
        None if control is None else str(control),
    )
    found = Change(calibrated, study, Options(occasion_sd, untrained, picked, confidence), one_day)
    inputs = [given.origin for given in (calibrated, answers, one_day) if given is not None]
    return Result("change", found, PAGE, inputs, settings)

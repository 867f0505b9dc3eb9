"""`fg.compare`."""

from typing import Unpack

from facegauge.errors import InputError, require_choice
from facegauge.files.options import ReadOptions, Source
from facegauge.files.other_scores import read_other_scores
from facegauge.files.table import Table, read_table
from facegauge.measure import compare as measure
from facegauge.numerics.irt.scoring import METHODS
from facegauge.report.pages.compare import PAGE
from facegauge.verbs.bank_inputs import answers_to, bank_from
from facegauge.verbs.result import Result, earlier


def compare(
    bank: Source,
    responses: Source,
    *,
    forms: Source | None = None,
    other_bank: Source | None = None,
    scores: Source | None = None,
    occasion: str | int | None = None,
    pool_occasions: bool = False,
    scoring: str = "wle",
    **read: Unpack[ReadOptions],
) -> Result[measure.Comparison]:
    """Compare groups, forms, banks and other tests: whichever the inputs allow.

    With enough people, it also calibrates on the abler half and scores the weaker, and the
    reverse. The result has `.people`, `.groups`, `.group_pairs`, `.form_scores`, `.form_pairs`,
    `.bank_people`, `.bank_items`, `.transfer_people`, `.transfer_items` and `.correlations`.
    Those of a comparison that was not made are None.

    Args:
        bank: `bank.json`, published item parameters, or the result of `calibrate`.
        responses: Answers to the bank's items. A `group` column has the groups compared.
        forms: A table of form and item, or the result of `forms`.
        other_bank: A second calibration of some of the same items. It is linked to `bank` first.
        scores: Other tests, to correlate with this one: a table of person and score columns, a
            `people.csv` or result of `score`, `accuracy` or `change`, or a list of these.
        occasion: Use this occasion only. By default each person's first sitting counts.
        pool_occasions: Score each person on all their sittings together.
        scoring: How abilities are estimated: wle, eap, map or ml.
    """
    require_choice("--scoring", scoring, METHODS)
    if pool_occasions and occasion is not None:
        raise InputError(
            "--occasion leaves only one occasion to pool", "Give --occasion or --pool-occasions."
        )
    base = bank_from(bank)
    answers = answers_to(base, responses, **read)
    second = None if other_bank is None else bank_from(other_bank)
    listed = None
    if forms is not None:
        listed = read_table(earlier(forms, "forms"), what="forms", text=("form", "item"))
    tests = _other_tests(scores)
    found = measure.compare(
        base,
        answers,
        forms=listed,
        other_bank=second,
        scores=tests,
        occasion=None if occasion is None else str(occasion),
        pool_occasions=pool_occasions,
        method=scoring,
    )
    inputs = [each.origin for each in (base, answers, listed, second, *tests) if each is not None]
    settings = {"scoring": scoring, "occasion": occasion, "pool_occasions": pool_occasions, **read}
    return Result("compare", found, PAGE, inputs, settings)


def _other_tests(scores: Source) -> list[Table]:
    sources = scores if isinstance(scores, list | tuple) else [] if scores is None else [scores]
    return [
        read_other_scores(earlier(each, "people"), each.command if isinstance(each, Result) else "")
        for each in sources
    ]

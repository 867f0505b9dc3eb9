"""The triad paper's Equation 2: how much of a retest's variation is the form's, and the day's."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from facegauge.data import Bank, Responses
from facegauge.data.ids import pick
from facegauge.errors import InputError
from facegauge.measure.change.pairs import Pairs
from facegauge.measure.form_answers import form_answers
from facegauge.numerics.arrays import UNANSWERED, Bools, Floats
from facegauge.numerics.irt.scoring import Estimates, estimate_abilities
from facegauge.numerics.irt.tally import distinct_rows, item_sets
from facegauge.spelling import option

FEWEST = 5
SOURCES = ("forms and occasions", "forms", "occasions")


def split_variation(
    bank: Bank, cohorts: Sequence[Pairs], responses: Responses, same_day: Responses | None
) -> pl.DataFrame | None:
    """Variances of the difference between two scores, each about its own cohort's mean.

    The forms' part comes from people who took both forms on one day or, with none, from the
    model. The occasions' part is the remainder, which can be negative and then has no SD.
    """
    df = sum(len(pairs) - 1 for pairs in cohorts)
    if df + 1 < FEWEST:
        return None
    halves = None if same_day is None else _both_forms(cohorts, responses, same_day)
    rows = []
    for method in ("eap", "wle"):
        scores = _score(bank, responses, method)
        differences = (scores.ability[each.second] - scores.ability[each.first] for each in cohorts)
        total = sum(len(each) * float(each.var()) for each in differences) / df
        if halves is None:
            forms = float(np.concatenate([_error(bank, scores, method, p) for p in cohorts]).mean())
        else:
            first, second = (_score(bank, half, method).ability for half in halves)
            forms = float((second - first).var(ddof=1))
        for source, variance in zip(SOURCES, (total, forms, total - forms), strict=True):
            rows.append((method, source, variance**0.5 if variance >= 0 else None, variance))
    schema = {"scoring": str, "source": str, "sd": float, "variance": float}
    return pl.DataFrame(rows, schema=schema, orient="row")


def _score(bank: Bank, responses: Responses, method: str) -> Estimates:
    curves = bank.curves_for(responses)
    return estimate_abilities(curves, responses.answers, method, bank.ability_mean, bank.ability_sd)


def _error(bank: Bank, scores: Estimates, method: str, pairs: Pairs) -> Floats:
    """The variance of each difference that the model expects from chance alone."""
    if method == "wle":
        return pairs.null_variance
    # An EAP's error variance is its posterior variance, shrunk once more by its reliability.
    variance = scores.se**2 * np.maximum(1 - (scores.se / bank.ability_sd) ** 2, 0.0)
    return variance[pairs.first] + variance[pairs.second]


def _both_forms(
    cohorts: Sequence[Pairs], responses: Responses, same_day: Responses
) -> list[Responses]:
    """The same-day answers to each of the two forms that most retested people took."""
    rows = np.concatenate([np.column_stack([pairs.first, pairs.second]) for pairs in cohorts])
    sets = item_sets(responses.answers)[rows].reshape(len(rows), -1)
    examples, kinds = distinct_rows(sets)
    usual: Bools = responses.answers[rows[examples[np.bincount(kinds).argmax()]]] != UNANSWERED
    if (usual[0] & usual[1]).any():
        raise InputError(
            f"{option('same_day')} needs two forms with no item in common, but these occasions "
            "share items",
            f"Leave out {option('same_day')}, and the model will supply the forms' part.",
            source=responses.origin.name,
        )
    (first, took_first), (second, took_second) = (
        form_answers(same_day, pick(responses.items, np.flatnonzero(form))) for form in usual
    )
    takers = np.flatnonzero(took_first & took_second)
    if len(takers) < FEWEST:
        raise InputError(
            f"{len(takers)} people answered both forms in one sitting, and {FEWEST} are needed",
            f"Give {option('same_day')} the answers that the bank was calibrated on, or leave it "
            "out.",
            source=same_day.origin.name,
        )
    return [first.take_rows(takers), second.take_rows(takers)]

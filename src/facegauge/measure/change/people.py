"""The table of each person's change."""

import numpy as np
import polars as pl

from facegauge.measure.change.pairs import IMPROVED, UNDECIDED, Pairs, judge_changes
from facegauge.measure.change.study import ABSENT, Study
from facegauge.numerics.arrays import Floats
from facegauge.numerics.statistics import benjamini_hochberg


def people_table(
    study: Study, pairs: Pairs, occasion_sd: float, expected: Floats, allowance: Floats
) -> pl.DataFrame:
    """One row for each person; empty, with the reason, for those who were not retested."""
    found = judge_changes(pairs, occasion_sd, allowance)
    judged = pl.DataFrame(
        {
            "person": pl.Series(study.people).filter(study.retested),
            "change": found.change,
            "se": found.se,
            "verdict": found.verdict,
            "lower": _finite(found.lower),
            "upper": _finite(found.upper),
            "smallest_detectable": _finite(found.smallest_detectable),
            "regression": expected,
            "p": found.p,
            "adjusted_p": benjamini_hochberg(found.p),
            "repeated_items": study.repeats[pairs.second],
        },
        nan_to_null=True,
    )
    scores = {}
    for column, occasion in (("before", study.before), ("after", study.after)):
        rows = study.rows_on(occasion)
        scores[column] = np.where(rows == ABSENT, np.nan, pairs.sittings.scores.ability[rows])
    everyone = pl.DataFrame(
        {"person": study.people, "group": study.groups, **scores}, nan_to_null=True
    )
    table = everyone.join(judged, on="person", how="left", maintain_order="left")
    return study.without_empty_group(table.with_columns(note=_note(study)))


def _finite(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, np.nan)


def _note(study: Study) -> pl.Expr:
    lower, upper, verdict = pl.col("lower"), pl.col("upper"), pl.col("verdict")
    repeated = pl.col("repeated_items") > 0
    notes = {
        f"no answers on {study.before!r}": pl.col("before").is_null(),
        f"no answers on {study.after!r}": pl.col("after").is_null(),
        "may be regression to the mean": (verdict == UNDECIDED) & ((lower > 0) | (upper < 0)),
        "may have remembered items": (verdict == IMPROVED) & repeated,
        "at a form's limit": verdict.is_not_null() & (lower.is_null() | upper.is_null()),
    }
    each = [pl.when(holds).then(pl.lit(note)) for note, holds in notes.items()]
    return pl.concat_str(each, separator="; ", ignore_nulls=True).replace("", None)

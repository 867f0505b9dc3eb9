"""Every occasion, each set against the `before` occasion."""

import numpy as np
import polars as pl

from facegauge.data.ids import pick
from facegauge.measure.change.groups import Cohort, mean_change
from facegauge.measure.change.pairs import Pairs, ScoredSittings, judge_changes
from facegauge.measure.change.study import ABSENT, Study
from facegauge.numerics.arrays import UNANSWERED, Floats


def person_trajectories(
    study: Study, sittings: ScoredSittings, occasion_sd: float, allowance: Floats
) -> pl.DataFrame:
    """One row for each sitting. `allowance` is each person's, for regression to the mean."""
    person, occasion = np.nonzero(study.rows != ABSENT)
    rows, baseline = study.rows[person, occasion], study.rows_on(study.before)[person]
    later = np.flatnonzero((baseline != ABSENT) & (occasion > study.occasions.index(study.before)))
    pairs = Pairs(sittings, baseline[later], rows[later])
    verdicts = judge_changes(pairs, occasion_sd, allowance[person[later]])
    change, verdict = np.full(len(rows), np.nan), np.full(len(rows), None)
    change[later], verdict[later] = verdicts.change, verdicts.verdict
    scores = sittings.scores
    columns = {
        "person": pick(study.people, person),
        "group": study.groups.gather(person),
        "occasion": pick(study.occasions, occasion),
        "n_items": (sittings.answers != UNANSWERED).sum(axis=1)[rows],
        "repeated_items": study.repeats[rows],
        "ability": scores.ability[rows],
        "se": scores.se[rows],
        "lower": scores.lower[rows],
        "upper": scores.upper[rows],
        "change": change,
        "verdict": pl.Series(verdict.tolist(), dtype=pl.String),
    }
    return pl.DataFrame(columns, nan_to_null=True)


def group_trajectories(study: Study, cohorts: list[Cohort]) -> pl.DataFrame:
    """Each group's mean change since `before`, among those of it who came on each occasion."""
    rows, retested = [], study.rows[study.retested]
    for cohort in cohorts:
        for occasion, sat in zip(study.occasions, retested[cohort.members].T, strict=True):
            came = sat != ABSENT
            if came.any():
                pairs = Pairs(cohort.pairs.sittings, cohort.pairs.first[came], sat[came])
                found = mean_change(pairs)
                limits = (None, None) if occasion == study.before else (found.lower, found.upper)
                mean = float(pairs.after.mean())
                rows.append((cohort.name, occasion, len(pairs), mean, found.estimate, *limits))
    schema = {"group": str, "occasion": str, "n_people": int}
    schema |= dict.fromkeys(("ability", "change", "lower", "upper"), float)
    return pl.DataFrame(rows, schema=schema, orient="row").fill_nan(None)

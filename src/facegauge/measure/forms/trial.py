"""How the forms behave on real answers: the triad paper's Experiment 2."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import polars as pl

from facegauge.data import Bank, Responses
from facegauge.data.ids import Ids
from facegauge.errors import InputError
from facegauge.measure.form_answers import LEAST_ANSWERED, form_answers
from facegauge.measure.score import Scores
from facegauge.numerics.arrays import Floats
from facegauge.numerics.statistics import pearson
from facegauge.options.measure import Scoring
from facegauge.spelling import option

#: Stands in the `form` column for all of the items in the responses.
FULL = "full"
MEASURES = ("proportion_correct", "ability")


@dataclass(frozen=True, eq=False)
class Trial:
    #: One row for each sitting and form; `sitting` is the row of the responses.
    scores: pl.DataFrame
    method: Scoring

    @property
    def people(self) -> pl.DataFrame:
        return self.scores.drop("sitting")

    @cached_property
    def accuracy(self) -> pl.DataFrame:
        """The paper's Table 2, with each form's mean ability and standard error."""
        correct = pl.col("proportion_correct")
        return self.scores.group_by("form", maintain_order=True).agg(
            n_people=pl.len(),
            mean=correct.mean(),
            sd=correct.std(),
            median=correct.median(),
            mean_ability=pl.mean("ability"),
            mean_se=pl.mean("se"),
        )

    @cached_property
    def correlations(self) -> pl.DataFrame:
        """Form with form, and form with the full test, over the sittings that took both."""
        rows = []
        for measure in MEASURES:
            columns = self.by_form(measure)
            for first, second in combinations(columns, 2):
                found = pearson(columns[first], columns[second])
                rows.append((measure, first, second, found.n, found.r, found.lower, found.upper))
        schema = {"measure": str, "form_a": str, "form_b": str, "n_people": int}
        schema |= dict.fromkeys(("r", "lower", "upper"), float)
        return pl.DataFrame(rows, schema=schema, orient="row").fill_nan(None)

    def by_form(self, measure: str) -> dict[str, Floats]:
        """Each form's values, sitting by sitting; NaN where it was not taken."""
        wide = self.scores.pivot("form", index="sitting", values=measure).drop("sitting")
        return {form: wide[form].to_numpy() for form in wide.columns}


def try_out(bank: Bank, forms: Mapping[str, Ids], responses: Responses, method: Scoring) -> Trial:
    """Score each sitting on each form alone, and on the full test."""
    tables = {}
    for form, items in {**forms, FULL: responses.items}.items():
        part, took = form_answers(responses, items)
        takers = np.flatnonzero(took)
        if len(takers):
            tables[form] = Scores.by(bank, part.take_rows(takers), method).people.select(
                *part.row_labels().columns,
                pl.lit(form).alias("form"),
                *("n_items", *MEASURES, "se"),
                sitting=takers,
            )
    if tables.keys() <= {FULL}:
        raise InputError(
            f"nobody answered {LEAST_ANSWERED:.0%} of any form's items",
            f"Give answers to the whole bank, or leave out {option('responses')}.",
            source=responses.origin.name,
        )
    return Trial(pl.concat(tables.values()), method)

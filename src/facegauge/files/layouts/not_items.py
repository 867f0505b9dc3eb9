"""What a table holds besides answers: facts about the people, and totals."""

import re
import warnings
from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from facegauge.files.cells.values import Values, unreadable
from facegauge.files.columns import TOTALS, fold
from facegauge.numerics.arrays import Bools

#: Words that make a column something other than an item, even in a numbered series.
_NEVER_ITEMS = frozenset(["consent", "total", "rt", "latency", "duration", "timestamp"])
_ABOUT_PEOPLE = _NEVER_ITEMS | frozenset(
    """
    age sex gender male female man woman race ethnicity nationality country language native birth
    dob yob education degree student hand handed handedness vision glasses lenses sighted smoker
    married employed occupation job role rank years experience experienced expert novice trained
    training certified professional examiner recogniser recognizer prosopagnosia diagnosis patient
    site lab agency unit team department condition control treatment treated arm cohort group
    session order form version booklet batch device browser mobile online remote
    name surname email id code note notes comment comments feedback
    consented agree agreed eligible include included exclude excluded valid complete completed
    finished progress status attention check catch pass passed fail failed flag outlier retest
    date time start end minutes seconds totals sum score mean average avg median sd percent
    percentage pct proportion accuracy correct errors count grade result ability theta auc weight
    index row filter
    alter geschlecht summe gesamt sexe âge edad sexo leeftijd geslacht
    """.split()  # noqa: SIM905 (a paragraph of words is easier to read than a column of them)
)
_BESIDE_THE_TEST = frozenset(["practice", "prac", "example", "attention", "catch", "check"])
_STIMULUS_FILE = re.compile(r"\.(jpe?g|png|bmp|gif|tiff?|pgm|webp|wav|mp3|mp4)$", re.I)
#: Fewer numbered columns than this, such as total_1 and total_2, are not a series of items.
_SERIES = 4

#: Unlike TOTALS these may be people too, so their values decide.
_MAYBE_TOTALS = r"(?i)^(sum|mean|average|avg|median|sd|min(imum)?|max(imum)?|count|n|p):?$"


def series_of(name: str) -> str:
    """What the names of a numbered series have in common; "" for a name without a number."""
    pattern, n_numbers = re.subn(r"[0-9]+", "#", name.casefold())
    return pattern if n_numbers else ""


def about_people(names: Sequence[str]) -> list[bool]:
    """For each header, whether it names something like an age or a total."""
    series = [series_of(name) for name in names]
    sizes = Counter(series)
    return [
        _has_word(name, _NEVER_ITEMS if pattern and sizes[pattern] >= _SERIES else _ABOUT_PEOPLE)
        for name, pattern in zip(names, series, strict=True)
    ]


def out_of_pattern(names: Sequence[str]) -> list[bool]:
    """Where most headers belong to series such as Q1, Q2, Q3: those that seem not to belong."""
    stems = [re.split("[0-9]", name.casefold())[0] if series_of(name) else None for name in names]
    asides = {stem for stem in set(stems) if stem and _has_word(stem, _BESIDE_THE_TEST)}
    sizes = Counter(stem for stem in stems if stem is not None and stem not in asides)
    series = [size for size in sizes.values() if size >= 3]
    if sum(series) <= len(names) / 2:
        return [False] * len(names)
    return [
        (stem not in sizes or sizes[stem] == len(series) == 1) and not _STIMULUS_FILE.search(name)
        for name, stem in zip(names, stems, strict=True)
    ]


def _has_word(name: str, vocabulary: frozenset[str]) -> bool:
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
    return not (vocabulary.isdisjoint([*words, fold(name)]) or _STIMULUS_FILE.search(name))


def named_as_totals(people: pl.Series, *, surely: bool = True) -> Bools:
    return people.str.contains(TOTALS if surely else _MAYBE_TOTALS).to_numpy()


def computed_rows(people: pl.Series, values: Values) -> Bools:
    """The rows with a name such as "Mean" whose values bear the name out."""
    suspects = named_as_totals(people, surely=False)
    computed = np.zeros_like(suspects)
    if not suspects.any() or np.count_nonzero(~suspects) < 2:
        return computed
    if values.dtype.kind != "f":
        computed[suspects] = unreadable(values[suspects]).mean(axis=1) > 0.3
        return computed
    others = np.where(np.isinf(values[~suspects]), np.nan, values[~suspects])
    with warnings.catch_warnings(action="ignore"):  # An item may have no ratings.
        usual = (np.nansum, np.nanmean, np.nanmedian, np.nanmin, np.nanmax)
        statistics = np.array(
            [
                *(compute(others, axis=0) for compute in usual),
                np.nanstd(others, axis=0, ddof=1),
                np.isfinite(others).sum(axis=0),
            ]
        )
        for row in np.flatnonzero(suspects):
            given = np.isfinite(values[row])
            gaps = np.abs(statistics[:, given] - values[row, given])
            # Spreadsheets show such rows rounded.
            computed[row] = given.any() and (gaps <= 0.051).all(axis=1).any()
    return computed

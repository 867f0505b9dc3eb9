"""A rating scale: any numbers, a declared range, or declared words in their order."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from facegauge.errors import InputError
from facegauge.files.cells.coding import look_up
from facegauge.files.cells.text import distinct
from facegauge.files.cells.values import (
    SAME_OR_DIFFERENT,
    CellParser,
    Values,
    is_missing,
    number_scale,
    spelling,
)
from facegauge.files.options import Reading
from facegauge.files.sheets.sheet import Sheet
from facegauge.numerics.arrays import Floats
from facegauge.spelling import option

_USUAL_CODES = np.array(
    [-99999, -9999, -999, -99, -98, -88, -77, -9, 9, 77, 88, 98, 99, 999, 9999, 99999], np.float64
)
#: Fewer other values than this do not show where a scale ends.
_ENOUGH = 10


def rating_scale(sheet: Sheet, reading: Reading, *, may_be_words: bool) -> CellParser:
    """`may_be_words` lets "same" and "different" stand for 1 and 0 without being declared."""
    remedy = f"Correct it, or if it means no answer, declare it with {option('missing')}."
    steps = reading.scale
    if not steps:
        remedy += f" For ratings in words, list them from different to same with {option('scale')}."
        return number_scale(
            sheet, reading.missing, remedy, SAME_OR_DIFFERENT if may_be_words else {}
        )
    numbers = number_scale(sheet, reading.missing).parse
    words = spelling(pl.Series(steps[0].split("..") if len(steps) == 1 else steps))
    ends = words.cast(pl.Float64, strict=False).to_numpy()
    are_numbers = np.isfinite(ends).all()
    is_ordered = (np.diff(ends) > 0).all() if are_numbers else len(steps) > 1
    if not is_ordered or words.n_unique() < max(2, len(words)) or "" in words:
        raise InputError(
            f"{option('scale')} cannot be {','.join(steps)!r}",
            "List its words once each, from different to same, or give its ends as LOW..HIGH. "
            f"If a lower number means same, add {option('reverse', True)}.",
        )
    if not are_numbers:
        parse = _word_parser(words.to_list(), reading.missing)
        return CellParser(parse, f"on the scale ({', '.join(steps)})", remedy)

    def within_ends(column: pl.Series) -> Floats:
        values = numbers(column)
        return np.where((values < ends[0]) | (values > ends[-1]), np.inf, values)

    return CellParser(within_ends, f"a rating from {ends[0]:g} to {ends[-1]:g}", remedy)


def _word_parser(words: Sequence[str], missing: Sequence[str]) -> Callable[[pl.Series], Values]:
    """Words count in steps of 1 from the scale's middle, so that 0 is undecided."""
    steps = {word: at - (len(words) - 1) / 2 for at, word in enumerate(words)}

    def parse(column: pl.Series) -> Floats:
        cells, rows = distinct(column)
        text = spelling(cells)
        otherwise = np.where(is_missing(text, missing), np.nan, np.inf)
        return look_up(np.array(list(map(steps.get, text, otherwise)), np.float64), rows)

    return parse


def undeclared_code(values: Floats) -> float | None:
    """A usual code for "no answer", such as -99, that lies far outside all other values."""
    ends = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
    for code in (end for end in ends if end in _USUAL_CODES):
        # Other codes, such as 98 beside 99, must not stretch the range.
        codes = [code, *_USUAL_CODES[np.abs(_USUAL_CODES) > 9]]
        rest = values[~(np.isnan(values) | np.isin(values, codes))]
        if len(rest) >= _ENOUGH:
            low, high = float(rest.min()), float(rest.max())
            is_only_negative = code < 0 <= low and (rest == rest.round()).all()
            if max(low - code, code - high) > high - low > 0 or is_only_negative:
                return float(code)
    return None

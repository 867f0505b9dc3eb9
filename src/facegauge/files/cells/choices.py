"""Raw responses, such as the key that was pressed, and their marking against the answers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from facegauge.files.cells.coding import Codes, look_up
from facegauge.files.cells.text import distinct, whole_text
from facegauge.files.cells.values import (
    BLANKS,
    PLAIN_BLANKS,
    SAME,
    UNREADABLE,
    CellParser,
    spelling,
)
from facegauge.numerics.arrays import UNANSWERED, Answers
from facegauge.spelling import option

_NUMBER = re.compile(r"[+-]?[0-9]+([.,][0-9]+)?")


@dataclass(eq=False)
class Choices:
    """Gives each way of answering one code, so that "2", "2.0" and "['2']" are the same."""

    missing: Sequence[str] = ()
    #: Whether 1, "yes" and "match" all mean "same", as when the key has a `same` column.
    are_truths: bool = False
    codes: dict[str, int] = field(default_factory=dict)
    #: The right answers of all items, once they have been read.
    answers: frozenset[str] = frozenset()

    def read_answers(self, column: pl.Series) -> Codes:
        cells, rows = self._distinct(column)
        self.answers = frozenset(cells).difference(PLAIN_BLANKS)
        found = [self._code(cell) if cell in self.answers else UNANSWERED for cell in cells]
        return look_up(np.array(found, np.int32), rows)

    def scale(self) -> CellParser:
        """Reads responses. One that cannot be an option is unreadable, and not just wrong."""
        declared, _ = self._distinct(pl.Series(self.missing, dtype=pl.String))
        blanks = (set(BLANKS) - self.answers).union(declared)
        numbered = all(re.fullmatch("[0-8]", answer) for answer in self.answers)
        worded = not any(map(_NUMBER.fullmatch, self.answers))

        def is_stray(cell: str) -> bool:
            if numbered:
                off_by_one = cell == "0" and "0" not in self.answers and len(self.answers) > 1
                return off_by_one or not re.fullmatch("[0-8]", cell)
            return worded and bool(_NUMBER.fullmatch(cell))

        def parse(column: pl.Series) -> Codes:
            cells, rows = self._distinct(column)
            found = [
                UNANSWERED if cell in blanks else UNREADABLE if is_stray(cell) else self._code(cell)
                for cell in cells
            ]
            return look_up(np.array(found, np.int32), rows)

        shown = ", ".join(sorted(self.answers)[:6])[:80]
        remedy = (
            f"Correct it or the key, or if it means no answer, declare it with {option('missing')}."
        )
        return CellParser(parse, f"a response like the right answers ({shown})", remedy)

    def _code(self, cell: str) -> int:
        return self.codes.setdefault(cell, len(self.codes))

    def _distinct(self, column: pl.Series) -> tuple[list[str], Codes]:
        cells, rows = distinct(column)
        # PsychoPy writes a key press as a list of one.
        text = spelling(cells).str.replace(r"""^\[u?['"]?([^,'"]+)['"]?\]$""", "${1}")
        return [self._one_form(cell) for cell in text], rows

    def _one_form(self, cell: str) -> str:
        if len(cell) < 16 and _NUMBER.fullmatch(cell):
            return whole_text(float(cell.replace(",", ".")))
        word = re.sub("[ _-]", "", cell)
        if self.are_truths and word in SAME:
            return str(SAME[word])
        return cell


def mark(responses: Codes, answers: Codes) -> Answers:
    return np.where(responses == UNANSWERED, np.int8(UNANSWERED), responses == answers)

"""Named columns whose rows know where they came from."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from facegauge.data import Origin
from facegauge.errors import InputError, name_some
from facegauge.files.cells.text import as_text, is_blank
from facegauge.files.columns import fold, ranked_names
from facegauge.numerics.arrays import Bools, Ints
from facegauge.spelling import option
from facegauge.words import count


@dataclass(frozen=True)
class Wanted:
    """What a reader is looking for, which guides the opening of a file."""

    what: str
    #: For each column that marks the header row, the folded names that it may have.
    anchors: Sequence[frozenset[str]]
    #: Whether a header's column may be parsed as numbers while a text file is read.
    may_be_number: Callable[[str], bool] = lambda _: False
    #: Whether it holds a few ids or words many times over, so that it pays to code them at once.
    has_repeats: Callable[[str], bool] = lambda _: False
    float_type: type[pl.DataType] = pl.Float64
    #: Responses and ratings: they may have only their first anchor, and they take options.
    may_be_wide: bool = False
    may_be_empty: bool = False
    sheet: str | None = None
    encoding: str | None = None


@dataclass(eq=False)
class Sheet:
    """Each column is named by its header, which may be empty or repeated."""

    columns: list[pl.Series]
    origin: Origin
    #: The file and the place of a row, counted as the rows were first read.
    locate: Callable[[int], tuple[str, str]]
    #: The decimal mark that the file's separator implies.
    decimal_mark: str = "."
    #: Whether text may carry the apostrophe with which our CSV files disarm formulas.
    escaped: bool = False
    #: Refuses a text file in which a row has lost some of its cells.
    require_full_rows: Callable[[], None] = lambda: None
    #: What was set aside or assumed.
    notes: list[str] = field(default_factory=list)
    #: Where each row stood at first; None while none has moved.
    rows: Ints | None = None

    @property
    def height(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns if column.name]

    def drop(self, unwanted: Bools, why: str = "") -> None:
        """Remove rows, and say why unless they were empty."""
        if n_rows := int(np.count_nonzero(unwanted)):
            if unwanted[-n_rows:].all():
                self.columns = [column.head(len(column) - n_rows) for column in self.columns]
                self.rows = None if self.rows is None else self.rows[:-n_rows]
            else:
                kept = pl.Series(~unwanted)
                self.columns = [column.filter(kept) for column in self.columns]
                self.rows = np.flatnonzero(~unwanted) if self.rows is None else self.rows[~unwanted]
            if why:
                self.notes.append(f"Set aside {count(n_rows, 'row')} {why}.")

    def place(self, row: int) -> tuple[str, str]:
        return self.locate(int(row if self.rows is None else self.rows[row]))

    def error(
        self, cause: str, remedy: str, row: int | None = None, column: pl.Series | None = None
    ) -> InputError:
        source, place = (self.origin.name, "") if row is None else self.place(row)
        if column is not None and column.name:
            place = ", ".join(filter(None, [place, f"column {name_some([column.name])}"]))
        return InputError(cause, remedy, source=source, place=place)

    def find(self, role: str, ranks: Iterable[set[str]] | None = None) -> pl.Series | None:
        """The column that plays a role. An empty column gives way to a filled synonym."""
        folded = [fold(column.name) for column in self.columns]
        empty = None
        for rank in ranked_names(role) if ranks is None else ranks:
            found = [c for c, name in zip(self.columns, folded, strict=True) if name in rank]
            filled = [column for column in found if _has_content(column)]
            if filled:
                return self._only(filled, role)
            if found and empty is None:
                empty = found[0]
        return empty

    def named(self, name: str, option_name: str) -> pl.Series:
        """The column that the user named in an option."""
        found = [column for column in self.columns if column.name == name.strip()]
        found = found or [c for c in self.columns if c.name and fold(c.name) == fold(name) != ""]
        if not found:
            from difflib import get_close_matches

            close = get_close_matches(name, self.names[:2000], 5, 0.5)
            choices = name_some(dict.fromkeys([*close, *self.names]), 12)
            raise self.error(
                f"there is no column {name!r}",
                f"Check {option(option_name)}. The columns are {choices}.",
            )
        return self._only(found, name)

    def described(self, summary: str, companions: Sequence[Origin] = ()) -> Origin:
        """The origin, with an account of what was read."""
        description = " ".join([f"{summary}.", *dict.fromkeys(self.notes)])
        return replace(self.origin, description=description, companions=tuple(companions))

    def _only(self, found: Sequence[pl.Series], role: str) -> pl.Series:
        if not all(as_text(other).equals(as_text(found[0])) for other in found[1:]):
            raise self.error(
                f"the columns {name_some(c.name for c in found)} could each be {role!r}",
                "Rename or remove all but one, or name it in an option such as "
                f"{option('person_column')}.",
            )
        return found[0]


def numbered_rows(source: str, first: int = 1) -> Callable[[int], tuple[str, str]]:
    return lambda row: (source, f"row {first + row}")


def _has_content(column: pl.Series) -> bool:
    return not (is_blank(as_text(column.head(1))).all() and is_blank(column).all())

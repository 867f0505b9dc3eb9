"""Who gave which value to which item: the one form in which answers and ratings are held."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from facegauge.stats.arrays import UNANSWERED, Bools, Floats, Ints, Matrix, row_blocks, spaced

Values = NDArray[Any]

#: A table is held as a list if it has this many cells, and less than this share of them is filled.
#: They affect only time and memory: any other table is quicker as an array.
_LIST_FROM_CELLS = 1_000_000
_LIST_BELOW_SHARE = 0.1


def is_sparse(shape: tuple[int, ...], n_filled: float) -> bool:
    """Whether a table of this shape, with so many filled cells, is best held as a list."""
    n_cells = shape[0] * shape[1]
    return n_cells >= _LIST_FROM_CELLS and n_filled < _LIST_BELOW_SHARE * n_cells


def gap_for(values: Values) -> float:
    """What stands for no value: NaN among floats, and UNANSWERED among whole numbers."""
    return np.nan if values.dtype.kind == "f" else UNANSWERED


def is_gap(values: Values) -> Bools:
    return np.isnan(values) if values.dtype.kind == "f" else values == UNANSWERED


@dataclass(frozen=True, eq=False)
class Observations:
    """A table of people by items, in which `person` gave `values` to `item`.

    In a sparse table the three are lists of equal length, in order of person and then of item. In
    any other, `values` is the people-by-items array itself, `person` a column and `item` a row, so
    that they broadcast to the same meaning at no cost. One formula therefore serves both:

        residual = answers.values - logistic(ability[answers.person] - difficulty[answers.item])
        answers.sum_by_item(residual**2)

    An array such as `residual`, with an entry for each of `values`, is called `terms` below.
    `values` may hold gaps, which every sum leaves out.
    """

    shape: tuple[int, int]
    person: Ints
    item: Ints
    values: Values

    @staticmethod
    def of(table: "Observations | Values") -> "Observations":
        """An array is listed if a sample of its rows shows it to be sparse, and else not copied."""
        if isinstance(table, Observations):
            return table
        observations = Observations.from_array(table)
        if table.size >= _LIST_FROM_CELLS:
            share_filled = 1 - is_gap(table[spaced(len(table), 100)]).mean()
            if is_sparse(table.shape, share_filled * table.size):
                return observations.listed()
        return observations

    @staticmethod
    def from_array(table: Values) -> "Observations":
        n_people, n_items = table.shape
        people, items = np.arange(n_people)[:, None], np.arange(n_items)
        return Observations((n_people, n_items), people, items, table)

    @staticmethod
    def from_list(
        shape: tuple[int, int], person: Values, item: Values, values: Values
    ) -> "Observations":
        """From lists in any order. If a person has an item more than once, the first counts."""
        cells = person.astype(np.intp) * shape[1] + item
        if is_sparse(shape, len(values)):
            cells, first = np.unique(cells, return_index=True)
            return Observations(shape, cells // shape[1], cells % shape[1], values[first])
        table = np.full(shape[0] * shape[1], gap_for(values), values.dtype)
        # Of several assignments to one cell, NumPy keeps the last.
        table[cells[::-1].copy()] = values[::-1].copy()
        return Observations.from_array(table.reshape(shape))

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def is_listed(self) -> bool:
        return self.values.ndim == 1

    @cached_property
    def given(self) -> Bools:
        """Which of `values` are not gaps."""
        if self.values.dtype.kind == "f":
            return ~np.isnan(self.values)
        return np.asarray(self.values != UNANSWERED)

    @cached_property
    def has_gaps(self) -> bool:
        """Whether any of `values` is a gap. The minimum tells that of most tables, with no copy."""
        lowest = self.values.min(initial=0)
        return bool(is_gap(lowest) or (lowest < UNANSWERED and not self.given.all()))

    @property
    def is_complete(self) -> bool:
        """Whether everyone has a value for every item."""
        return self.values.size == self.shape[0] * self.shape[1] and not self.has_gaps

    # Views

    def dense(self) -> Values:
        """The people-by-items array of the values, with gaps."""
        return self.array(self.values, gap_for(self.values))

    def array(self, terms: Values, elsewhere: float = 0) -> Values:
        """The people-by-items array of `terms`, with `elsewhere` in the cells that a list lacks."""
        if not self.is_listed:
            return terms
        table = np.full(self.shape, elsewhere, terms.dtype)
        table[self.person, self.item] = terms
        return table

    def listed(self) -> "Observations":
        """The same table as a list, without gaps."""
        kept = np.flatnonzero(self.given)
        if self.is_listed:
            return Observations(self.shape, self.person[kept], self.item[kept], self.values[kept])
        person = kept // self.shape[1]
        return Observations(
            self.shape, person, kept - person * self.shape[1], self.values.take(kept)
        )

    def matrix(self, terms: Values, dtype: DTypeLike = np.float64) -> Matrix:
        """People by items, for matrix products: sparse for a list. `terms` must be 0 at gaps."""
        terms = terms.astype(dtype, copy=False)
        if not self.is_listed:
            return terms
        from scipy.sparse import csr_array

        return csr_array((terms, self.item, self._row_starts), self.shape)

    @cached_property
    def indicator(self) -> Matrix:
        """The matrix with 1 wherever a value was given, and 0 elsewhere."""
        return self.matrix(self.given)

    # Parts

    def __getitem__(self, rows: Ints | Bools | slice) -> "Observations":
        """Those people, in that order."""
        if not self.is_listed:
            return Observations.from_array(self.values[rows])
        starts, ends = self._row_starts[:-1][rows], self._row_starts[1:][rows]
        lengths = ends - starts
        person = np.repeat(np.arange(len(lengths)), lengths)
        kept = np.arange(len(person)) + (ends - lengths.cumsum())[person]
        shape = len(lengths), self.shape[1]
        return replace(
            self, shape=shape, person=person, item=self.item[kept], values=self.values[kept]
        )

    def take_items(self, columns: Ints) -> "Observations":
        """Those items, in that order. None may be named twice."""
        if not self.is_listed:
            return Observations.from_array(self.values.take(columns, axis=1))
        renumbered = np.full(self.shape[1], -1)
        renumbered[columns] = np.arange(len(columns))
        item = renumbered[self.item]
        kept = item >= 0
        shape = len(self), len(columns)
        return Observations.from_list(shape, self.person[kept], item[kept], self.values[kept])

    @property
    def row_size(self) -> int:
        """How many of `values` a person has, on average."""
        return self.values.size // max(len(self), 1)

    def blocks(self, cells: int = 1 << 18) -> Iterator[tuple[slice, "Observations"]]:
        """A few people at a time, with about so many of `values`."""
        for rows in row_blocks(len(self), self.row_size, cells):
            # A table that is its own block keeps the counts that it has cached.
            yield rows, self if rows.stop - rows.start == len(self) else self[rows]

    def at(self, person: Values, item: Values) -> Values:
        """The value that each of these people gave to the item beside them, or a gap."""
        if not self.is_listed:
            return np.asarray(self.values[person, item])
        cells = np.append(self.person * self.shape[1] + self.item, np.iinfo(np.intp).max)
        wanted = person.astype(np.intp) * self.shape[1] + item
        position = cells.searchsorted(wanted)
        values = np.append(self.values, self.values.dtype.type(gap_for(self.values)))
        return np.asarray(values[np.where(cells[position] == wanted, position, -1)])

    # Other values

    def with_values(self, terms: Values) -> "Observations":
        """`terms` in place of the values that were given. Gaps stay gaps."""
        if self.has_gaps:
            terms = np.where(self.given, terms, terms.dtype.type(gap_for(terms)))
        if terms.shape != self.values.shape:
            terms = np.broadcast_to(terms, self.values.shape)
        return Observations(self.shape, self.person, self.item, terms)

    def where(self, kept: Bools) -> "Observations":
        """With a gap in place of each value that is not kept."""
        gap = self.values.dtype.type(gap_for(self.values))
        return Observations(self.shape, self.person, self.item, np.where(kept, self.values, gap))

    def overlaid(self, other: "Observations") -> "Observations":
        """With the values of `other`, a table of the same shape, wherever that has any."""
        if not self.is_listed:
            theirs = other.dense()
            return Observations.from_array(np.where(is_gap(theirs), self.values, theirs))
        other = other.listed()
        person, item = np.append(other.person, self.person), np.append(other.item, self.item)
        return Observations.from_list(
            self.shape, person, item, np.append(other.values, self.values)
        )

    def filled(self, cells: "Observations", value: float) -> "Observations":
        """With this value wherever `cells`, a table of the same shape, has any."""
        return self.overlaid(cells.with_values(np.array(value, self.values.dtype)))

    # Terms from tables

    def look_up(self, table: Values, row_of_person: Ints) -> Values:
        """The terms `table[row_of_person[person], item]`."""
        if self.is_listed:
            return np.asarray(table[row_of_person[self.person], self.item])
        return np.asarray(table[row_of_person])

    def product(self, by_person: Floats, by_item: Floats) -> Floats:
        """The terms of `by_person @ by_item.T`, which a list finds without its other cells."""
        if not self.is_listed:
            return by_person @ by_item.T
        left, right = by_person.take(self.person, axis=0), by_item.take(self.item, axis=0)
        return np.asarray(np.einsum("ij,ij->i", left, right))

    # Sums

    def sum_by_person(self, terms: Values) -> Values:
        return self._sum(terms, self.person, axis=1)

    def sum_by_item(self, terms: Values) -> Values:
        return self._sum(terms, self.item, axis=0)

    @cached_property
    def n_by_person(self) -> Ints:
        """How many values each person gave."""
        if self.is_complete:
            return np.full(len(self), self.shape[1])
        if self.is_listed and not self.has_gaps:
            return np.diff(self._row_starts)
        return self.sum_by_person(self.given)

    @cached_property
    def n_by_item(self) -> Ints:
        if self.is_complete:
            return np.full(self.shape[1], len(self))
        return self.sum_by_item(self.given)

    @property
    def varies_by_person(self) -> Bools:
        """Who gave more than one value. The values must be floats."""
        if not self.is_listed:
            highest, lowest = (end.reduce(self.values, axis=1) for end in (np.fmax, np.fmin))
            return np.asarray(highest > lowest)
        listed = self.listed()
        first_of_person = listed.values[listed._row_starts[listed.person]]
        return np.asarray(listed.sum_by_person(listed.values != first_of_person) > 0)

    def _sum(self, terms: Values, labels: Ints, axis: int) -> Values:
        if terms.dtype.kind == "b":
            return self._count(terms, labels, axis)
        if self.has_gaps:
            terms = np.where(self.given, terms, 0)
        terms = np.broadcast_to(terms, self.values.shape)
        if self.is_listed:
            return np.bincount(labels, terms, self.shape[1 - axis]).astype(np.float64, copy=False)
        return np.asarray(terms.sum(axis=axis))

    def _count(self, holds: Bools, labels: Ints, axis: int) -> Ints:
        if self.has_gaps or holds.shape != self.values.shape:
            holds = holds & self.given
        if self.is_listed:
            return np.bincount(labels.compress(holds), minlength=self.shape[1 - axis])
        # A narrow sum is several times quicker.
        narrow = np.uint16 if self.shape[axis] < 1 << 16 else np.intp
        return np.asarray(holds.view(np.uint8).sum(axis=axis, dtype=narrow), np.intp)

    @cached_property
    def _row_starts(self) -> Ints:
        """Where each person's part of a list begins, and where the last one's ends."""
        return self.person.searchsorted(np.arange(len(self) + 1))

"""Counts and patterns in a table of answers."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from facegauge.stats.arrays import Answers, Bools, Ints
from facegauge.stats.observations import Observations

NO_BLOCK = -1
#: This bounds the memory that counting takes.
_CELLS_AT_ONCE = 1 << 21


@dataclass(frozen=True, eq=False)
class Tally:
    """Answers given and answers right, for each person and for each item."""

    answered: Ints
    right: Ints
    item_answered: Ints
    item_right: Ints

    @classmethod
    def of(cls, answers: Observations | Answers) -> "Tally":
        """From answers that are 1 for right and 0 for wrong."""
        answers = Observations.of(answers)
        answered, right = np.empty((2, len(answers)), np.intp)
        item_answered, item_right = np.zeros((2, answers.shape[1]), np.intp)
        for rows, block in answers.blocks(_CELLS_AT_ONCE):
            is_right = block.values == 1
            answered[rows] = block.n_by_person
            right[rows] = block.sum_by_person(is_right)
            item_answered += block.n_by_item
            item_right += block.sum_by_item(is_right)
        return cls(answered, right, item_answered, item_right)

    @property
    def complete(self) -> Bools:
        """Who answered every item."""
        return np.asarray(self.answered == len(self.item_answered))


def item_sets(answers: Observations | Answers) -> NDArray[np.uint8]:
    """A row of bytes for each person, equal for those who answered the same items.

    An array gives a bit for each item. A list gives the sum of its items' random 64-bit numbers,
    which two different sets share with a chance of 2⁻⁶⁴.
    """
    answers = Observations.of(answers)
    if not answers.is_listed:
        blocks = answers.blocks(_CELLS_AT_ONCE)
        return np.vstack([np.packbits(block.given, axis=1) for _, block in blocks])
    numbers = np.random.default_rng(0).integers(1 << 64, size=answers.shape[1], dtype=np.uint64)
    sums = np.zeros(len(answers), np.uint64)
    np.add.at(sums, answers.person, numbers[answers.item] * answers.given)
    return sums[:, None].view(np.uint8)


def distinct_rows(table: NDArray[np.uint8]) -> tuple[Ints, Ints]:
    """The first row of each distinct kind, and each row's kind."""
    keys = np.ascontiguousarray(table).view(np.dtype((np.void, table.shape[1]))).ravel()
    _, first, kind = np.unique(keys, return_index=True, return_inverse=True)
    return first, kind


def alike_rows(answers: Observations, tally: Tally) -> tuple[Ints, Ints]:
    """Group people with the same items and the same total, who share a Rasch posterior.

    Returns one row for each group, complete rows first, and each person's group.
    """
    complete, partial = np.flatnonzero(tally.complete), np.flatnonzero(~tally.complete)
    group = np.empty(len(answers), np.intp)
    # Complete rows differ only in their total, so each total that occurs is a group.
    row_with_total = np.full(answers.shape[1] + 1, -1, np.intp)
    row_with_total[tally.right[complete]] = complete
    occurs = row_with_total >= 0
    group[complete] = (np.cumsum(occurs) - 1)[tally.right[complete]]
    examples = row_with_total[occurs]
    if not len(partial):
        return examples, group
    first, kind = np.arange(len(partial)), np.arange(len(partial))
    # Where gaps fall at random nobody shares a set of items, and sorting would find nothing.
    sample = item_sets(answers[partial[:: len(partial) // 256 + 1]])
    if len(distinct_rows(sample)[0]) < 0.9 * len(sample):
        totals = tally.right[partial].astype(np.int32)[:, None].view(np.uint8)
        first, kind = distinct_rows(np.hstack([item_sets(answers[partial]), totals]))
    group[partial] = len(examples) + kind
    return np.concatenate([examples, partial[first]]), group


def item_blocks(answers: Observations) -> Ints:
    """Each item's block, counted from 0, or NO_BLOCK if nobody answered it.

    Two items are in one block if a chain of shared people and items joins them.
    """
    block = np.full(answers.shape[1], NO_BLOCK)
    waiting = answers.n_by_item > 0
    if answers.is_listed:
        # An eighth of the people join all the items of most tables, and then the rest need no look.
        for part in (answers[::8], answers):
            components = _components(part.listed())[waiting]
            block[waiting] = np.unique(components, return_inverse=True)[1]
            if block.max() == 0:
                break
        return block
    # An array has few blocks, and is searched without importing SciPy.
    while waiting.any():
        members, size = np.arange(len(block)) == waiting.argmax(), 0
        while size < members.sum() < waiting.sum():
            size = members.sum()
            people = answers.sum_by_person(members) > 0
            members = answers[people].n_by_item > 0
        block[members] = block.max() + 1
        waiting &= ~members
    return block


def _components(answers: Observations) -> Ints:
    """Each item's connected component, in the graph that joins it to those who answered it."""
    from scipy.sparse.csgraph import connected_components

    n_people, n_items = answers.shape
    size = n_items + n_people
    edges = Observations((size, size), n_items + answers.person, answers.item, answers.values)
    return np.asarray(connected_components(edges.indicator, directed=False)[1][:n_items])

"""Makes each person count once, however often they were tested."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from facegauge.data import Responses
from facegauge.data.ids import Ids, pick, positions
from facegauge.errors import InputError
from facegauge.measure.occasions import in_time_order, require_occasions
from facegauge.numerics.arrays import UNANSWERED, Ints
from facegauge.spelling import option


@dataclass(frozen=True, eq=False)
class Sittings:
    """The sittings in which something was answered, by person and then by time."""

    responses: Responses
    #: Each row's person, counted from 0, and how many sittings that person had before it.
    person: Ints
    turn: Ints
    #: People who answered nothing, on any occasion or on the chosen one.
    absent: Ids
    chosen: str | None
    pool: bool

    @classmethod
    def of(cls, responses: Responses, occasion: str | None, *, pool: bool) -> "Sittings":
        labels = responses.occasions or ("",) * len(responses.people)
        kept = (responses.answers != UNANSWERED).any(axis=1)
        if occasion is not None:
            require_occasions(responses, option("occasion"), [occasion])
            kept &= positions(labels, [occasion]) == 0
        if not kept.any():
            raise InputError(
                "nobody answered anything", "Check the table.", source=responses.origin.name
            )
        everyone = tuple(dict.fromkeys(responses.people))
        who = positions(responses.people, everyone)
        rows = np.lexsort((positions(labels, in_time_order(labels)), who))
        rows = rows[kept[rows]]
        present, starts, person = np.unique(who[rows], return_index=True, return_inverse=True)
        absent = pick(everyone, np.setdiff1d(np.arange(len(everyone)), present))
        turn = np.arange(len(rows)) - starts[person]
        return cls(responses.take_rows(rows), person, turn, absent, occasion, pool)

    @property
    def n_retested(self) -> int:
        return int((self.turn == 1).sum())

    @property
    def one_each(self) -> Responses:
        """What people are compared on. A first sitting is the one that practice has not helped."""
        return self.pooled if self.pool else self._first

    @cached_property
    def pooled(self) -> Responses:
        """All of a person's sittings as one. An item that was met twice keeps its first answer."""
        return replace(self._first, answers=self._merged[0], occasions=None)

    @property
    def turn_of_answers(self) -> NDArray[np.int32]:
        """For each pooled answer, which of the person's sittings gave it."""
        return self._merged[1]

    @cached_property
    def _first(self) -> Responses:
        if not self.n_retested:
            return self.responses
        first = self.responses.take_rows(np.flatnonzero(self.turn == 0))
        if first.groups is None:
            return first
        earliest = pl.col("group").replace("", None).drop_nulls().first().fill_null("")
        labels = self.responses.row_labels()
        groups = labels.group_by("person", maintain_order=True).agg(earliest)["group"]
        return replace(first, groups=tuple(groups))

    @cached_property
    def _merged(self) -> tuple[NDArray[np.int8], NDArray[np.int32]]:
        answers = self._first.answers.copy()
        turns = np.zeros(answers.shape, np.int32)
        for turn in range(1, int(self.turn.max()) + 1):
            rows = np.flatnonzero(self.turn == turn)
            people = self.person[rows]
            is_new = answers[people] == UNANSWERED
            answers[people] = np.where(is_new, self.responses.answers[rows], answers[people])
            turns[people] = np.where(is_new, turn, turns[people])
        return answers, turns

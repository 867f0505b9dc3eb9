"""Makes each person count once, however often they were tested."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from facegauge.data import Responses
from facegauge.data.ids import Ids, pick, positions
from facegauge.errors import InputError, name_some
from facegauge.files.cells.ids import natural_order
from facegauge.numerics.arrays import UNANSWERED, Ints

#: Labels that come first in time, though not in the alphabet.
_EARLY = re.compile(r"before|baseline|pre(?![a-z])|pretest|initial|test$", re.IGNORECASE)


def time_order(occasions: Ids) -> Ints:
    """Each label's rank in time, as far as labels tell: "before" first, then "2" before "10"."""
    labels = tuple(set(occasions))
    natural = pick(labels, natural_order(labels))
    return positions(occasions, sorted(natural, key=lambda name: not _EARLY.match(name)))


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
            _require_occasion(responses, occasion)
            kept &= positions(labels, [occasion]) == 0
        if not kept.any():
            raise InputError(
                "nobody answered anything", "Check the table.", source=responses.origin.name
            )
        everyone = tuple(dict.fromkeys(responses.people))
        who = positions(responses.people, everyone)
        rows = np.lexsort((time_order(labels), who))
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
    def regrouped(self) -> Ids:
        """People whose group is not the same on every occasion."""
        moved = self._groups.filter(pl.col("group").drop_nulls().n_unique().over("person") > 1)
        return tuple(moved["person"].unique(maintain_order=True))

    @cached_property
    def _groups(self) -> pl.DataFrame:
        groups = pl.Series(self.responses.groups or [""] * len(self.person)).replace("", None)
        return pl.DataFrame({"person": self.responses.people, "group": groups})

    @cached_property
    def _first(self) -> Responses:
        if not self.n_retested:
            return self.responses
        first = self.responses.take_rows(np.flatnonzero(self.turn == 0))
        if first.groups is None:
            return first
        earliest = pl.col("group").drop_nulls().first().fill_null("")
        groups = self._groups.group_by("person", maintain_order=True).agg(earliest)["group"]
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


def _require_occasion(responses: Responses, occasion: str) -> None:
    labels = tuple(dict.fromkeys(responses.occasions or ()))
    if occasion not in labels:
        raise InputError(
            f"there is no occasion {occasion!r}",
            f"Choose --occasion from {name_some(labels, 20)}."
            if labels
            else "Leave out --occasion, or name the column with --occasion-column.",
            source=responses.origin.name,
        )

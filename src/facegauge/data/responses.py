"""Right and wrong answers."""

from dataclasses import dataclass, replace

import polars as pl

from facegauge.data.ids import IN_MEMORY, Ids, Origin, pick, pick_optional
from facegauge.numerics.arrays import Answers, Ints


@dataclass(frozen=True, eq=False)
class Responses:
    """One row for each sitting: a person, or a person on one occasion."""

    people: Ids
    items: Ids
    answers: Answers
    #: One for each row where the input has them; "" is a blank cell.
    groups: Ids | None = None
    occasions: Ids | None = None
    origin: Origin = IN_MEMORY

    def __post_init__(self) -> None:
        if self.answers.shape != (len(self.people), len(self.items)):
            raise ValueError("answers must be people by items")
        self.answers.setflags(write=False)

    def take_rows(self, rows: Ints) -> "Responses":
        return replace(
            self,
            people=pick(self.people, rows),
            answers=self.answers[rows],
            groups=pick_optional(self.groups, rows),
            occasions=pick_optional(self.occasions, rows),
        )

    def take_items(self, columns: Ints) -> "Responses":
        return replace(self, items=pick(self.items, columns), answers=self.answers[:, columns])

    def row_labels(self) -> pl.DataFrame:
        """`person`, with `group` and `occasion` where there are any."""
        columns = {"person": self.people, "group": self.groups, "occasion": self.occasions}
        return pl.DataFrame(
            [pl.Series(name, ids, pl.String) for name, ids in columns.items() if ids is not None]
        )

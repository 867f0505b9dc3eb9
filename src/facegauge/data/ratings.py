"""Same-or-different judgments, by people and by machines."""

from dataclasses import dataclass, replace

from facegauge.data.ids import IN_MEMORY, Ids, Origin, pick, pick_optional
from facegauge.numerics.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Ratings:
    """People by items. Higher means "same"; NaN is not answered."""

    people: Ids
    items: Ids
    values: Floats
    #: The truth of each item; None for new cases.
    same: Bools | None
    groups: Ids | None = None
    #: For each item, the model that `build` chose it against; "" for none.
    chosen_by: Ids | None = None
    #: True if the file's scale ran backwards, so that `values` are its ratings negated.
    reversed: bool = False
    origin: Origin = IN_MEMORY

    def __post_init__(self) -> None:
        if self.values.shape != (len(self.people), len(self.items)):
            raise ValueError("values must be people by items")
        self.values.setflags(write=False)

    def take_people(self, rows: Ints) -> "Ratings":
        return replace(
            self,
            people=pick(self.people, rows),
            values=self.values[rows],
            groups=pick_optional(self.groups, rows),
        )

    def take_items(self, columns: Ints) -> "Ratings":
        return replace(
            self,
            items=pick(self.items, columns),
            values=self.values[:, columns],
            same=None if self.same is None else self.same[columns],
            chosen_by=pick_optional(self.chosen_by, columns),
        )


@dataclass(frozen=True, eq=False)
class Machine:
    """One algorithm's scores. Higher means "same"; NaN is no score."""

    #: The table's `model` column if it has one, or else the file's name without its ending.
    name: str
    items: Ids
    scores: Floats
    #: As in `Ratings`.
    chosen_by: Ids | None = None
    reversed: bool = False
    origin: Origin = IN_MEMORY

    def __post_init__(self) -> None:
        if self.scores.shape != (len(self.items),):
            raise ValueError("there must be one score for each item")
        self.scores.setflags(write=False)

"""The forms that were asked for."""

from dataclasses import dataclass

from facegauge.data import DEFAULT_SEED
from facegauge.data.ids import Ids

AIMS = ("full", "easy", "hard", "split")
METHODS = ("optimised", "random")

_INITIALS = {"full": "F", "easy": "E", "hard": "H"}


@dataclass(frozen=True)
class Request:
    count: int
    length: int
    #: One of AIMS. "split" asks for `count` easy forms and `count` hard ones.
    aim: str = "full"
    #: Where set, the forms take the items that tell most at this ability.
    ability: float | None = None
    method: str = "optimised"
    excluded: frozenset[str] = frozenset()
    #: Attributes to spread evenly. None balances the usual ones, if equality allows.
    balance: Ids | None = None
    ignore_pools: bool = False
    seed: int = DEFAULT_SEED

    @property
    def levels(self) -> Ids:
        """Forms are matched with the others of their level."""
        return ("easy", "hard") if self.aim == "split" else (self.aim,)

    @property
    def names(self) -> Ids:
        """The forms' names, level by level."""
        numbers = range(1, self.count + 1)
        return tuple(f"{_INITIALS[level]}{number}" for level in self.levels for number in numbers)

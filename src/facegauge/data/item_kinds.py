"""Each kind of item: its images, its key, its chance level, and how it is shown and answered."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from facegauge.numerics.arrays import Ints

#: The wording of each rating scale, from "different" to "same".
SCALES = {
    2: ("Different people", "Same person"),
    5: ("Sure different", "Think different", "Do not know", "Think same", "Sure same"),
    7: (
        *("Sure different", "Probably different", "Possibly different", "Cannot tell"),
        *("Possibly same", "Probably same", "Sure same"),
    ),
}


class ItemKind(ABC):
    """A key is a whole number. `points` is the test's rating scale, whether or not it is used."""

    name: str
    noun: str
    #: The start of the ids that `build` gives.
    prefix: str
    n_images: int
    #: How many different identities an item may show, and that rule in words.
    n_identities: Sequence[int]
    rule: str
    #: The columns that may hold the key, the plain number last, and what to write there.
    key_columns: Sequence[str]
    key_words: str
    #: Whether it is rated from different to same. If not, one of its images is picked.
    is_rated: bool
    #: Seconds on screen, as in the published tests.
    exposure: float

    @abstractmethod
    def keys(self, identities: Ints) -> Ints:
        """From items by images."""

    @abstractmethod
    def written(self, keys: Ints) -> dict[str, Any]:
        """The keys as the columns of an item table."""

    @abstractmethod
    def chance(self, keys: Ints) -> float:
        """The accuracy of the best blind guess."""

    @abstractmethod
    def example(self, number: int, mates: Sequence[str], other: str) -> tuple[list[str], int]:
        """The images and key of one of a varied series of items."""

    @abstractmethod
    def scale(self, points: int) -> Sequence[str] | None:
        """The words to answer with, if any."""

    @abstractmethod
    def response(self, choice: int, positions: str) -> int:
        """What is stored for a choice, counted from the left, with the images in this order."""

    @abstractmethod
    def is_right(self, key: int, response: int, points: int) -> bool | None:
        """None for a response that takes no side."""

    @abstractmethod
    def feedback(self, key: int, positions: str) -> dict[str, Any]:
        """The key, as the page shows it after a practice item."""

    def has_right_answers(self, points: int) -> bool:
        """Ratings of confidence are judged by AUC, and are not right or wrong one by one."""
        return not self.is_rated or points == 2


class _Triads(ItemKind):
    name, noun, prefix = "triads", "triad", "T"
    n_images, n_identities = 3, (2,)
    rule = "two images of one identity and one of another in the same group"
    key_columns, key_words = ("answer",), "the odd image's number: 1, 2 or 3"
    is_rated, exposure = False, 3.5

    def keys(self, identities: Ints) -> Ints:
        first, second, third = identities.T
        return np.select([first == second, first == third], [3, 2], 1)

    def written(self, keys: Ints) -> dict[str, Any]:
        return {"answer": keys}

    def chance(self, keys: Ints) -> float:
        return 1 / 3

    def example(self, number: int, mates: Sequence[str], other: str) -> tuple[list[str], int]:
        at = number % 3
        return [*mates[:at], other, *mates[at:]], at + 1

    def scale(self, points: int) -> None:
        return None

    def response(self, choice: int, positions: str) -> int:
        return int(positions[choice - 1])

    def is_right(self, key: int, response: int, points: int) -> bool:
        return response == key

    def feedback(self, key: int, positions: str) -> dict[str, Any]:
        return {"odd": positions.index(str(key)) + 1, "same": None}


class _Pairs(ItemKind):
    name, noun, prefix = "pairs", "pair", "M"
    n_images, n_identities = 2, (1, 2)
    rule = "two images of one identity, or of two in the same group"
    key_columns, key_words = ("answer", "same"), "same or different"
    is_rated, exposure = True, 30.0

    def keys(self, identities: Ints) -> Ints:
        return np.asarray(identities[:, 0] == identities[:, 1], np.intp)

    def written(self, keys: Ints) -> dict[str, Any]:
        return {"answer": np.where(keys, "same", "different"), "same": keys}

    def chance(self, keys: Ints) -> float:
        return max(float(keys.mean()), 1 - float(keys.mean()))

    def example(self, number: int, mates: Sequence[str], other: str) -> tuple[list[str], int]:
        return ([mates[0], other], 0) if number % 2 else (list(mates), 1)

    def scale(self, points: int) -> Sequence[str]:
        return SCALES[points]

    def response(self, choice: int, positions: str) -> int:
        return choice

    def is_right(self, key: int, response: int, points: int) -> bool | None:
        lean = 2 * response - (points + 1)
        return (lean > 0) == bool(key) if lean else None

    def feedback(self, key: int, positions: str) -> dict[str, Any]:
        return {"odd": None, "same": bool(key)}


KINDS = {kind.name: kind for kind in (_Triads(), _Pairs())}

"""Drawn practice items. Feedback on them gives away no key and teaches no face of the real test."""

from collections.abc import Mapping

from facegauge.server.authoring.materials import Item
from facegauge.server.settings import TRIADS
from facegauge.simulate.gallery import cartoon_gallery

# Far from any seed that a simulated test would be built with.
_SEED = 20_240_917


def drawn_practice(kind: str, count: int) -> tuple[list[Item], Mapping[str, bytes]]:
    """Easy items, and their images by name."""
    if not count:
        return [], {}
    photos = dict(cartoon_gallery(2 * count, 2, seed=_SEED).photos())
    names = list(photos)
    items = []
    for number in range(count):
        first, second, other = names[4 * number : 4 * number + 3]
        label = f"practice {number + 1}"
        if kind == TRIADS:
            images = [first, second]
            images.insert(number % 3, other)
            items.append(Item(label, tuple(images), number % 3 + 1))
        else:
            same = number % 2 == 0
            items.append(Item(label, (first, second if same else other), int(same)))
    return items, photos

"""Drawn practice items. Feedback on them gives away no key and teaches no face of the real test."""

from collections.abc import Mapping

from facegauge.data.item_kinds import ItemKind
from facegauge.server.authoring.materials import Item
from facegauge.simulate.gallery import cartoon_gallery

# Far from any seed that a simulated test would be built with.
_SEED = 20_240_917


def drawn_practice(kind: ItemKind, count: int) -> tuple[list[Item], Mapping[str, bytes]]:
    """Easy items, and their images by name."""
    if not count:
        return [], {}
    photos = dict(cartoon_gallery(2 * count, 2, seed=_SEED).photos())
    names = list(photos)
    items = []
    for number in range(count):
        *mates, other = names[4 * number : 4 * number + 3]
        images, key = kind.example(number, mates, other)
        items.append(Item(f"practice {number + 1}", tuple(images), key))
    return items, photos

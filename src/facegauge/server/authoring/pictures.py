"""Makes an item's images alike in all but their pixels: one size, one encoding, no metadata."""

import hashlib
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from PIL import Image, ImageOps

from facegauge.data import Origin
from facegauge.errors import InputError
from facegauge.files.images import BACKGROUND, UnusableImageError, decode
from facegauge.server.authoring.materials import Item

T = TypeVar("T")

LONGEST_SIDE = 1400


@dataclass(frozen=True)
class Pictures:
    jpegs: Sequence[bytes]
    fingerprint: str


def prepare_pictures(item: Item, open_image: Callable[[str], bytes], origin: Origin) -> Pictures:
    contents = dict(zip(item.images, _each_image(item, origin, open_image), strict=True))
    pictures = _each_image(item, origin, lambda name: decode(contents[name], LONGEST_SIDE))
    size = max(each.width for each in pictures), max(each.height for each in pictures)
    return Pictures(
        list(map(partial(_jpeg, size), pictures)), fingerprint(item, contents.__getitem__, origin)
    )


def fingerprint(item: Item, open_image: Callable[[str], bytes], origin: Origin) -> str:
    """The same for any item made of the same files, in any order."""
    each = (hashlib.sha256(content).digest() for content in _each_image(item, origin, open_image))
    return hashlib.sha256(b"".join(sorted(each))).hexdigest()[:32]


def _each_image(item: Item, origin: Origin, work: Callable[[str], T]) -> list[T]:
    done = []
    for name in item.images:
        try:
            done.append(work(name))
        except UnusableImageError as error:
            raise InputError(
                f"cannot use the image {name!r}: {error}",
                "Name each image by its path from the items table, and use JPEG or PNG.",
                source=origin.name,
                place=f"item {item.name!r}",
            ) from error
    return done


def _jpeg(size: tuple[int, int], picture: Image.Image) -> bytes:
    out = io.BytesIO()
    framed = ImageOps.pad(picture, size, Image.Resampling.LANCZOS, color=BACKGROUND)
    framed.save(out, "JPEG", quality=95, subsampling=0)
    return out.getvalue()

"""Photographs made ready to show: one size and format, no metadata, names that say nothing."""

import hashlib
import io
import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from facegauge.data.gallery import BOX_COLUMNS, Box
from facegauge.errors import InputError, name_some
from facegauge.files.images import BACKGROUND, UnusableImageError, decode, image_bytes
from facegauge.files.table import read_table
from facegauge.numerics.arrays import row_blocks
from facegauge.options.declaration import Source
from facegauge.progress import track
from facegauge.spelling import option

_WIDTH_TO_HEIGHT = 0.8
#: A picture of another shape loses this share at most; beyond that its frame is padded.
_MOST_TRIMMED = 0.25
#: A cropped frame's height, in face sizes, and how far above the face's centre its own lies.
_FACE_FRAME, _FACE_RISE = 1.8, 0.12
_THUMBNAIL_HEIGHT = 200
_BATCH = 32


@dataclass(frozen=True)
class Stimuli:
    """Prepares the images of one folder. Image ids are paths within it."""

    folder: Path
    height: int = 500
    grey: bool = False
    #: Where to crop; None to show whole pictures.
    faces: Mapping[str, Box] | None = None

    def name_files(self, images: Sequence[str]) -> dict[str, str]:
        """Each image's path among the results. Nobody without the photograph can trace it."""
        if missing := [image for image in images if not (self.folder / image).is_file()]:
            raise InputError(
                f"the image {name_some(missing, 3)} is not in this folder",
                f"Give as {option('images')} the folder from which the image ids are paths.",
                source=str(self.folder),
            )
        if self.faces is not None and (lost := [name for name in images if name not in self.faces]):
            raise InputError(
                f"the table of faces has no box for {name_some(lost, 3)}",
                f"Leave those out with {option('exclude')}, or do without {option('crop', True)}.",
            )
        names = {}
        for image in images:
            with self._blaming(image):
                digest = hashlib.sha256(image.encode() + image_bytes(self.folder / image))
            names[image] = f"stimuli/{digest.hexdigest()[:20]}.jpg"
        return names

    def files(self, names: Mapping[str, str]) -> Iterator[tuple[str, bytes]]:
        # In the order of their names, so that the files' times say nothing either.
        images = sorted(names, key=names.__getitem__)
        prepared = _on_threads(
            lambda image: self._jpeg(image, self.height, 92), images, "Preparing images"
        )
        return zip((names[image] for image in images), prepared, strict=True)

    def thumbnails(self, images: Sequence[str]) -> list[bytes]:
        return list(_on_threads(self._thumbnail, images, "Making the contact sheet"))

    def _thumbnail(self, image: str) -> bytes:
        try:
            return self._jpeg(image, _THUMBNAIL_HEIGHT, 70)
        except InputError:
            # An image that is shown only as a suspect need not be there.
            return _encode(Image.new("RGB", _size(_THUMBNAIL_HEIGHT), BACKGROUND), 70)

    def _jpeg(self, image: str, height: int, quality: int) -> bytes:
        face = None if self.faces is None else self.faces.get(image)
        extent = 0.5 if face is None else min(face[2] - face[0], face[3] - face[1])
        with self._blaming(image):
            picture = decode(image_bytes(self.folder / image), math.ceil(height / extent))
        framed = _cut(picture, *_frame(picture.size, face), _size(height))
        return _encode(framed.convert("L").convert("RGB") if self.grey else framed, quality)

    @contextmanager
    def _blaming(self, image: str) -> Iterator[None]:
        try:
            yield
        except UnusableImageError as error:
            raise InputError(
                f"the image is {error}",
                f"Replace it, or leave it out with {option('exclude')}.",
                source=str(self.folder / image),
            ) from error


def read_faces(source: Source) -> dict[str, Box]:
    """The boxes in a table like the `faces.csv` that `embed` writes."""
    table = read_table(source, what="table of faces", text=["image"], numbers=BOX_COLUMNS)
    faces = {}
    for image, left, top, right, bottom in table.frame.select("image", *BOX_COLUMNS).iter_rows():
        if not (-1 <= left < right - 0.001 <= 2 and -1 <= top < bottom - 0.001 <= 2):
            raise InputError(
                "this is not a box within the picture",
                "Give left, top, right and bottom as shares of its width and height.",
                source=table.origin.name,
                place=f"image {image!r}",
            )
        faces[image] = (left, top, right, bottom)
    return faces


def _size(height: int) -> tuple[int, int]:
    return round(height * _WIDTH_TO_HEIGHT), height


def _frame(size: tuple[int, int], face: Box | None) -> tuple[float, float, float]:
    """The frame's centre and height, in the picture's pixels."""
    width, height = size
    filling, containing = sorted([height, width / _WIDTH_TO_HEIGHT])
    if face is None:
        return width / 2, height / 2, max(filling, (1 - _MOST_TRIMMED) * containing)
    left, top, right, bottom = face
    extent = math.sqrt((right - left) * width * (bottom - top) * height)
    # The frame gives way rather than leave the picture: padding would mark photographs out.
    frame = min(_FACE_FRAME * extent, filling)
    half_width = frame * _WIDTH_TO_HEIGHT / 2
    x = min(max((left + right) / 2 * width, half_width), width - half_width)
    y = min(max((top + bottom) / 2 * height - _FACE_RISE * extent, frame / 2), height - frame / 2)
    return x, y, frame


def _cut(
    picture: Image.Image, x: float, y: float, height: float, size: tuple[int, int]
) -> Image.Image:
    half_width, scale = height * _WIDTH_TO_HEIGHT / 2, size[1] / height
    left, right = max(0, x - half_width), min(picture.width, x + half_width)
    top, bottom = max(0, y - height / 2), min(picture.height, y + height / 2)
    inner = (max(1, round((right - left) * scale)), max(1, round((bottom - top) * scale)))
    framed = Image.new("RGB", size, BACKGROUND)
    part = picture.resize(inner, Image.Resampling.BICUBIC, (left, top, right, bottom))
    framed.paste(part, ((size[0] - inner[0]) // 2, (size[1] - inner[1]) // 2))
    return framed


def _encode(picture: Image.Image, quality: int) -> bytes:
    out = io.BytesIO()
    picture.save(out, "JPEG", quality=quality)
    return out.getvalue()


def _on_threads(work: Callable[[str], bytes], images: Sequence[str], task: str) -> Iterator[bytes]:
    """In batches, so that memory stays small and an error stops the work soon."""
    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        batches = (pool.map(work, images[part]) for part in row_blocks(len(images), 1, _BATCH))
        yield from track((jpeg for batch in batches for jpeg in batch), task, len(images))

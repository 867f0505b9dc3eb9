"""Embeds photographs on every core, and accounts for each one that it leaves out."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from facegauge.data.gallery import BOX_COLUMNS, Detection, Photos
from facegauge.errors import InputError
from facegauge.files.images import UnusableImageError, decode, image_bytes
from facegauge.files.reading_cache import recall, remember
from facegauge.progress import track
from facegauge.spelling import option
from facegauge.stimuli.faces.models import DlibResNet, SFace, Weights

NO_FACE = "no face found"
SEVERAL_FACES = "several faces"

_LONGEST_SIDE = 1600
#: Starting a process and loading a model in it costs about as much as this many photographs.
_PHOTOS_PER_WORKER = 12


@dataclass(frozen=True, eq=False)
class Embedded:
    photos: Photos
    model: str
    #: One for each of the photos.
    detections: tuple[Detection, ...]
    n_from_cache: int

    @cached_property
    def embeddings(self) -> pl.DataFrame:
        usable = self._usable
        vectors = np.frombuffer(b"".join(detection.vector for detection in self.detections), "<f4")
        matrix = vectors.reshape(usable.height, -1)
        columns = pl.DataFrame(matrix, [f"e{at}" for at in range(matrix.shape[1])], orient="row")
        return usable.with_columns(model=pl.lit(self.model)).hstack(columns)

    @cached_property
    def faces(self) -> pl.DataFrame:
        boxes = [detection.box for detection in self.detections if not detection.problem]
        return self._usable.select("image").hstack(pl.DataFrame(boxes, BOX_COLUMNS, orient="row"))

    @cached_property
    def skipped(self) -> pl.DataFrame:
        failed = self._all.filter(pl.col("reason") != "").select("image", "identity", "reason")
        unlabelled = [(image, None, reason) for image, reason in self.photos.unlabelled]
        return pl.concat([failed, pl.DataFrame(unlabelled, failed.schema, orient="row")])

    @cached_property
    def identities(self) -> pl.DataFrame:
        """The fewest usable images first."""
        usable = pl.col("reason") == ""
        counts = self._all.group_by("identity").agg(
            n_images=usable.sum(), n_skipped=(~usable).sum()
        )
        return counts.sort("n_images", "identity")

    @property
    def summary(self) -> dict[str, Any]:
        return {
            "model": self.model,
            "n_images": self._usable.height,
            "n_identities": (self.identities["n_images"] > 0).sum(),
            "n_identities_with_two_images": (self.identities["n_images"] > 1).sum(),
            "n_skipped": self.skipped.height,
            "skipped": _count_reasons(self.skipped["reason"].to_list()),
            "n_from_cache": self.n_from_cache,
        }

    @cached_property
    def _all(self) -> pl.DataFrame:
        columns = {"image": self.photos.images, "identity": self.photos.identities}
        frame = pl.DataFrame(
            {**columns, "reason": [detection.problem for detection in self.detections]}
        )
        if self.photos.groups is None:
            return frame
        return frame.with_columns(group=pl.Series(self.photos.groups).replace("", None))

    @cached_property
    def _usable(self) -> pl.DataFrame:
        return self._all.filter(pl.col("reason") == "").drop("reason")


def embed_photos(
    photos: Photos, weights: Weights, cache: Path | None, workers: int | None
) -> Embedded:
    """Each reading goes to the cache as it is made, so that an interrupted run loses nothing."""
    fingerprint = weights.fingerprint()
    keys: list[bytes] = []
    known: dict[bytes, Detection] = {}
    waiting: dict[bytes, Path] = {}
    n_from_cache = 0
    for image in track(photos.images, "Checking photographs", len(photos.images)):
        try:
            key = hashlib.sha256(fingerprint + image_bytes(photos.folder / image)).digest()
        except UnusableImageError as error:
            key = image.encode()
            known[key] = Detection(str(error))
        else:
            if cache is not None and (detection := recall(cache, key)):
                known[key] = detection
                n_from_cache += 1
            else:
                waiting[key] = photos.folder / image
        keys.append(key)

    fresh = zip(waiting, read_photographs(weights, list(waiting.values()), workers), strict=True)
    for key, detection in track(fresh, "Embedding faces", len(waiting)):
        known[key] = detection
        if cache is not None:
            remember(cache, key, detection)

    detections = tuple(known[key] for key in keys)
    if all(detection.problem for detection in detections):
        reasons = _count_reasons([detection.problem for detection in detections])
        raise InputError(
            f"no image shows one face ({'; '.join(f'{why}: {n:,}' for why, n in reasons.items())})",
            "Give photographs of one face each; a manifest's paths start from its own folder.",
            source=photos.origin.name,
        )
    return Embedded(photos, weights.model, detections, n_from_cache)


def _count_reasons(reasons: list[str]) -> dict[str, int]:
    """Most common first, without the detail in brackets."""
    return dict(Counter(reason.partition(" (")[0] for reason in reasons).most_common())


def read_photographs(
    weights: Weights, paths: Sequence[Path], workers: int | None
) -> Iterator[Detection]:
    """A reading for each path, in order."""
    from joblib import Parallel, cpu_count, delayed

    if not paths:
        return
    # Loaded here first, so that bad weights are refused before any worker starts.
    _load(weights)
    n_jobs = min(workers or cpu_count(), max(1, len(paths) // _PHOTOS_PER_WORKER))
    # Processes, since dlib holds the interpreter's lock while it works.
    pool = Parallel(n_jobs, return_as="generator", batch_size=1)
    try:
        yield from pool(delayed(_read)(weights, path.absolute()) for path in paths)
    except BrokenExecutor as error:
        raise InputError(
            "a worker was stopped, perhaps for lack of memory",
            f"Run again with fewer {option('workers')}.",
        ) from error


@lru_cache(maxsize=1)
def _load(weights: Weights) -> SFace | DlibResNet:
    try:
        return (SFace if weights.model == "sface" else DlibResNet)(*weights.files)
    # OpenCV and dlib each raise several kinds of error on a bad file.
    except Exception as error:
        raise weights.refusal("the weights cannot be loaded, and may be cut short") from error


def _read(weights: Weights, path: Path) -> Detection:
    try:
        picture = decode(image_bytes(path), _LONGEST_SIDE)
    except UnusableImageError as error:
        return Detection(str(error))
    model = _load(weights)
    faces = model.find(picture)
    if len(faces) != 1:
        return Detection(f"{SEVERAL_FACES} ({len(faces)})" if faces else NO_FACE)
    vector = model.describe(picture, faces[0])
    box = (faces[0][:2] / picture.size).round(4).ravel()
    return Detection("", tuple(box.tolist()), vector.astype("<f4").tobytes())

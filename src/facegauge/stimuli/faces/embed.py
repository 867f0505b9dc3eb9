"""Embeds a gallery of photographs, and accounts for every one that it leaves out."""

import hashlib
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from facegauge.data.photos import BOX_COLUMNS, Photos, Reading
from facegauge.errors import InputError
from facegauge.files.images import UnusableImageError, image_bytes
from facegauge.files.reading_cache import recall, remember
from facegauge.progress import track
from facegauge.stimuli.faces.reading import read_photographs
from facegauge.stimuli.faces.weights import Weights


@dataclass(frozen=True, eq=False)
class Embedded:
    photos: Photos
    model: str
    #: One for each of the photos.
    readings: tuple[Reading, ...]
    n_from_cache: int

    @cached_property
    def embeddings(self) -> pl.DataFrame:
        found = self._found
        vectors = np.frombuffer(b"".join(reading.vector for reading in self.readings), "<f4")
        matrix = vectors.reshape(found.height, -1)
        columns = pl.DataFrame(matrix, [f"e{at}" for at in range(matrix.shape[1])], orient="row")
        return found.with_columns(model=pl.lit(self.model)).hstack(columns)

    @cached_property
    def faces(self) -> pl.DataFrame:
        boxes = [reading.box for reading in self.readings if not reading.problem]
        return self._found.select("image").hstack(pl.DataFrame(boxes, BOX_COLUMNS, orient="row"))

    @cached_property
    def skipped(self) -> pl.DataFrame:
        failed = self._all.filter(pl.col("reason") != "").select("image", "identity", "reason")
        unlabelled = [(image, None, reason) for image, reason in self.photos.unlabelled]
        return pl.concat([failed, pl.DataFrame(unlabelled, failed.schema, orient="row")])

    @cached_property
    def identities(self) -> pl.DataFrame:
        """The fewest usable images first."""
        found = pl.col("reason") == ""
        counts = self._all.group_by("identity").agg(n_images=found.sum(), n_skipped=(~found).sum())
        return counts.sort("n_images", "identity")

    @property
    def summary(self) -> dict[str, Any]:
        return {
            "model": self.model,
            "n_images": self._found.height,
            "n_identities": (self.identities["n_images"] > 0).sum(),
            "n_identities_with_two_images": (self.identities["n_images"] > 1).sum(),
            "n_skipped": self.skipped.height,
            "skipped": _count_reasons(self.skipped["reason"].to_list()),
            "n_from_cache": self.n_from_cache,
        }

    @cached_property
    def _all(self) -> pl.DataFrame:
        columns = {"image": self.photos.images, "identity": self.photos.identities}
        frame = pl.DataFrame({**columns, "reason": [reading.problem for reading in self.readings]})
        if self.photos.groups is None:
            return frame
        return frame.with_columns(group=pl.Series(self.photos.groups).replace("", None))

    @cached_property
    def _found(self) -> pl.DataFrame:
        return self._all.filter(pl.col("reason") == "").drop("reason")


def embed_photos(
    photos: Photos, weights: Weights, cache: Path | None, workers: int | None
) -> Embedded:
    """Each reading goes to the cache as it is made, so that an interrupted run loses nothing."""
    fingerprint = weights.fingerprint()
    keys: list[bytes] = []
    known: dict[bytes, Reading] = {}
    waiting: dict[bytes, Path] = {}
    n_from_cache = 0
    for image in track(photos.images, "Checking photographs", len(photos.images)):
        try:
            key = hashlib.sha256(fingerprint + image_bytes(photos.folder / image)).digest()
        except UnusableImageError as error:
            key = image.encode()
            known[key] = Reading(str(error))
        else:
            if cache is not None and (reading := recall(cache, key)):
                known[key] = reading
                n_from_cache += 1
            else:
                waiting[key] = photos.folder / image
        keys.append(key)

    fresh = zip(waiting, read_photographs(weights, list(waiting.values()), workers), strict=True)
    for key, reading in track(fresh, "Embedding faces", len(waiting)):
        known[key] = reading
        if cache is not None:
            remember(cache, key, reading)

    readings = tuple(known[key] for key in keys)
    if all(reading.problem for reading in readings):
        reasons = _count_reasons([reading.problem for reading in readings])
        raise InputError(
            f"no image shows one face ({'; '.join(f'{why}: {n:,}' for why, n in reasons.items())})",
            "Give photographs of one face each; a manifest's paths start from its own folder.",
            source=photos.origin.name,
        )
    return Embedded(photos, weights.model, readings, n_from_cache)


def _count_reasons(reasons: list[str]) -> dict[str, int]:
    """Most common first, without the detail in brackets."""
    return dict(Counter(reason.partition(" (")[0] for reason in reasons).most_common())

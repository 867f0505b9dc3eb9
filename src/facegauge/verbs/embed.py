"""`fg.embed`."""

import io
from collections.abc import Iterator
from functools import partial
from os import PathLike
from pathlib import Path

from facegauge.errors import require_choice, require_whole
from facegauge.files.options import Source
from facegauge.files.photos import read_photos
from facegauge.files.reading_cache import default_cache
from facegauge.files.stimuli import Stimuli
from facegauge.report.pages.embed import page
from facegauge.stimuli.faces.embed import Embedded, embed_photos
from facegauge.stimuli.faces.weights import MODELS, find_weights
from facegauge.verbs.result import Result


def embed(
    images: Source,
    *,
    unlabelled: bool = False,
    model: str = "sface",
    weights: str | PathLike[str] | None = None,
    workers: int | None = None,
    cache: str | PathLike[str] | None = None,
    no_cache: bool = False,
) -> Result[Embedded]:
    """Find the face in each photograph and describe it as a vector, for `build`.

    `images` is a folder with a folder for each identity, or a manifest of `image,identity` and
    optional `group`. Images with no face, several faces or unreadable bytes are listed in
    `skipped`. `model` is "sface", which is downloaded unless `weights` names a folder, or "dlib",
    which needs that folder. `workers` defaults to every core. Finished photographs are remembered
    in `cache`, by default ~/.cache/facegauge, so that no run repeats another's work.

    With `unlabelled`, `images` is any folder of photographs whose identities are unknown, as in
    casework. Their vectors can score pairs, but not build items.
    """
    require_choice("--model", model, MODELS)
    if workers is not None:
        require_whole("--workers", workers, 1, 256)
    photos = read_photos(images, labelled=not unlabelled)
    found = find_weights(model, None if weights is None else Path(weights))
    embedded = embed_photos(
        photos, found, None if no_cache else Path(cache or default_cache()), workers
    )
    return Result(
        "embed",
        embedded,
        page(Stimuli(photos.folder).thumbnails),
        [photos.origin],
        {"model": model, "weights": [file.name for file in found.files]},
        partial(_parquet, embedded),
    )


def _parquet(embedded: Embedded) -> Iterator[tuple[str, bytes]]:
    out = io.BytesIO()
    embedded.embeddings.write_parquet(out)
    yield "embeddings.parquet", out.getvalue()

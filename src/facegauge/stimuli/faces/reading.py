"""Runs a face model over photographs, on every core."""

from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor
from functools import lru_cache
from pathlib import Path

from facegauge.data.photos import Reading
from facegauge.errors import InputError
from facegauge.files.images import UnusableImageError, decode, image_bytes
from facegauge.spelling import option
from facegauge.stimuli.faces.models import DlibResNet, SFace
from facegauge.stimuli.faces.weights import Weights

NO_FACE = "no face found"
SEVERAL_FACES = "several faces"

_LONGEST_SIDE = 1600
#: Starting a process and loading a model in it costs about as much as this many photographs.
_PHOTOS_PER_WORKER = 12


def read_photographs(
    weights: Weights, paths: Sequence[Path], workers: int | None
) -> Iterator[Reading]:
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


def _read(weights: Weights, path: Path) -> Reading:
    try:
        picture = decode(image_bytes(path), _LONGEST_SIDE)
    except UnusableImageError as error:
        return Reading(str(error))
    model = _load(weights)
    faces = model.find(picture)
    if len(faces) != 1:
        return Reading(f"{SEVERAL_FACES} ({len(faces)})" if faces else NO_FACE)
    vector = model.describe(picture, faces[0])
    box = (faces[0][:2] / picture.size).round(4).ravel()
    return Reading("", tuple(box.tolist()), vector.astype("<f4").tobytes())

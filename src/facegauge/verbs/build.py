"""`fg.build`."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from facegauge.data import DEFAULT_SEED, Embeddings, Origin
from facegauge.data.pair_scores import PairScores
from facegauge.data.review import Review
from facegauge.errors import (
    InputError,
    require_between,
    require_choice,
    require_seed,
    require_whole,
)
from facegauge.files.embeddings import read_embeddings
from facegauge.files.items import read_pairs, read_review
from facegauge.files.options import Source, texts
from facegauge.files.pair_scores import read_pair_scores
from facegauge.files.photos import read_photos
from facegauge.files.sheets.content import as_path
from facegauge.files.stimuli import Stimuli, read_faces
from facegauge.report.pages.build import audit, scored_pairs, sheets
from facegauge.stimuli.build import Build, build_test
from facegauge.stimuli.recipe import KINDS, METHODS, Recipe
from facegauge.stimuli.scoring import score_listed_pairs
from facegauge.verbs.result import Result, earlier

MOST_ITEMS = 100_000
MOST_POOLS = 100


def build(
    embeddings: Source,
    *,
    count: int | None = None,
    kind: str = "triads",
    method: str = "balanced",
    pools: int = 1,
    same_share: float = 0.5,
    max_per_identity: int | None = None,
    keep_suspects: bool = False,
    exclude: Sequence[str] | None = None,
    prefix: str | None = None,
    images: str | PathLike[str] | None = None,
    crop: bool = False,
    faces: Source = None,
    height: int = 500,
    grey: bool = False,
    review: Source = None,
    reject: Sequence[str] | None = None,
    from_scores: bool = False,
    labels: Source = None,
    reverse: bool = False,
    model: str | None = None,
    score_pairs: Source = None,
    seed: int = DEFAULT_SEED,
) -> Result[Any]:
    """Build `count` hard triads or pairs from a model's embeddings, and audit them.

    `embeddings` is a table, the result of `embed`, or with `from_scores` a table of pair scores
    (`labels` lists the images' identities if it does not; distances need `reverse`). `model`
    renames the model. Foils share a group, no image is used twice, and the `pools` share no
    identity. "balanced" items cannot be answered from the pattern of similarities; "hardest"
    triads are the triad paper's.

    With the folder `images`, saving also writes the stimuli, `height` pixels high, and a contact
    sheet. `crop` uses the boxes in `faces`, by default those that `embed` found.

    To replace items, repeat the call with the earlier result or its review sheet as `review`,
    and their ids in `reject`. `exclude` names images or identities never to use.

    With `score_pairs`, a table of pairs or an earlier result, nothing is built: the result's
    `machine` table holds this model's scores for those pairs, as `fuse` reads them.
    """
    if score_pairs is not None:
        if count is not None:
            raise InputError("--score-pairs builds no items", "Leave out --count.")
        return _score(_read_gallery(embeddings, from_scores, labels, reverse, model), score_pairs)
    if count is None:
        raise InputError("the number of items is missing", "Give it with --count.")
    require_choice("--kind", kind, KINDS)
    require_choice("--method", method, METHODS)
    require_whole("--count", count, 1, MOST_ITEMS)
    require_whole("--pools", pools, 1, min(count, MOST_POOLS))
    require_seed(seed)
    if max_per_identity is not None:
        require_whole("--max-per-identity", max_per_identity, 1, MOST_ITEMS)
    require_between("--same-share", same_share, 0.01, 0.99)
    start = str(prefix or "")
    recipe = Recipe(
        count, kind, method, pools, same_share, max_per_identity, keep_suspects, start, seed
    )
    if images is None and (crop or grey or faces is not None):
        raise InputError("--crop, --faces and --grey need the photographs", "Add --images.")
    if crop and faces is None:
        faces = _faces_found_with(embeddings)
    stimuli = None if images is None else _stimuli(as_path(images, "images"), height, grey, faces)
    reviewed, exclude = _read_review(review, texts(reject)), texts(exclude)
    gallery = _read_gallery(embeddings, from_scores, labels, reverse, model)

    test = build_test(gallery, recipe, reviewed, exclude)
    inputs = [gallery.origin, *([reviewed.origin] if reviewed.items else [])]
    settings = asdict(recipe) | {"prefix": prefix, "exclude": exclude, "reverse": reverse or None}
    if stimuli is None:
        return Result("build", test, audit.PAGE, inputs, settings, partial(_files, test, None))
    test = replace(test, stimuli=stimuli.name_files(test.source_ids))
    paths = tuple(stimuli.folder / image for image in test.source_ids)
    return Result(
        "build",
        test,
        audit.with_pictures(stimuli.thumbnails),
        [*inputs, Origin(stimuli.folder.resolve().name, paths=paths)],
        settings | {"height": height, "crop": faces is not None, "grey": grey},
        extra_files=partial(_files, test, stimuli),
        extra_pages=partial(sheets.further_pages, test, stimuli.thumbnails),
    )


def _read_gallery(
    source: Source, from_scores: bool, labels: Source, reverse: bool, model: str | None
) -> Embeddings | PairScores:
    gallery: Embeddings | PairScores
    if from_scores:
        photos = None if labels is None else read_photos(labels)
        gallery = read_pair_scores(source, photos=photos, reverse=reverse)
    elif reverse or labels is not None:
        raise InputError("--labels and --reverse are for pair scores", "Add --from-scores.")
    else:
        gallery = read_embeddings(earlier(source, "embeddings"))
    return replace(gallery, model=str(model)) if model else gallery


def _read_review(review: Source, reject: Sequence[str]) -> Review:
    if review is not None:
        return read_review(earlier(review, "review"), reject)
    if reject:
        raise InputError("--reject needs the earlier items", "Add --review with their review.csv.")
    return Review()


def _faces_found_with(embeddings: Source) -> Source:
    if isinstance(embeddings, Result):
        return embeddings
    if isinstance(embeddings, str | PathLike):
        beside = Path(embeddings).parent / "faces.csv"
        if beside.is_file():
            return beside
    raise InputError(
        "--crop needs to know where the faces are",
        "Keep the faces.csv that embed wrote beside the embeddings, or name it with --faces.",
    )


def _stimuli(images: Path, height: int, grey: bool, faces: Source) -> Stimuli:
    require_whole("--height", height, 50, 2000)
    if not images.exists():
        raise InputError("there is no such folder", "Check --images.", source=str(images))
    boxes = None if faces is None else read_faces(earlier(faces, "faces"))
    # A manifest stands for its folder, as it does in `embed`.
    return Stimuli(images if images.is_dir() else images.parent, height, grey, boxes)


def _score(gallery: Embeddings | PairScores, source: Source) -> Result[Any]:
    pairs = read_pairs(earlier(source, "items"))
    scored = score_listed_pairs(gallery, pairs.frame, pairs.origin)
    # Under a name of its own, so that it cannot replace a built test in the same folder.
    return Result("build --score-pairs", scored, scored_pairs.PAGE, [gallery.origin, pairs.origin])


def _files(test: Build, stimuli: Stimuli | None) -> Iterator[tuple[str, bytes]]:
    yield "timeline_variables.json", test.items.write_json().encode()
    if stimuli is not None and test.stimuli is not None:
        yield from stimuli.files(test.stimuli)

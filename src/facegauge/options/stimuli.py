"""The commands that make a test from photographs."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Annotated, Literal

from facegauge.errors import InputError
from facegauge.options.declaration import Option, Options, Source
from facegauge.options.shared import MAKE, SEED, Seed
from facegauge.spelling import option

_MOST_ITEMS = 100_000
_STIMULI, _REVIEW, _SCORES = "Stimuli", "Replacing items", "Scores in and out"


class EmbedOptions(Options, command="embed", chapter=MAKE):
    """Turn labelled photographs into a face model's vectors, for build."""

    images: Annotated[
        Source,
        Option("Photographs", "A folder of identities' folders, or a CSV of image and identity."),
    ]
    _: KW_ONLY
    unlabelled: Annotated[
        bool,
        Option(
            "Unlabelled", "Identities are unknown, as in casework. Such vectors only score pairs."
        ),
    ] = False
    model: Annotated[
        Literal["sface", "dlib"], Option("Model", "sface is OpenCV's YuNet and SFace.")
    ] = "sface"
    weights: Annotated[
        Source, Option("Weights", "Folder of the model's files. Without it sface is downloaded.")
    ] = None
    workers: Annotated[
        int | None, Option("Workers", "Processes. By default, one a core.", (1, 256))
    ] = None
    cache: Annotated[
        Source, Option("Cache", "Folder of finished work. By default ~/.cache/facegauge.")
    ] = None
    no_cache: Annotated[bool, Option("No cache", "Remember nothing.")] = False


class BuildOptions(Options, command="build", chapter=MAKE):
    """Build hard triads or pairs from embeddings, with an audit and a contact sheet."""

    embeddings: Annotated[
        Source, Option("Embeddings", "Table of image, identity, optional group, and e0, e1, ...")
    ]
    _: KW_ONLY
    count: Annotated[int | None, Option("Items", "Number of items.", (1, _MOST_ITEMS))] = None
    kind: Annotated[
        Literal["triads", "pairs"], Option("Kind", "Odd one out, or same or different.")
    ] = "triads"
    method: Annotated[
        Literal["balanced", "hardest"],
        Option("Method", "Likeness gives nothing away, or the triad paper's hardest."),
    ] = "balanced"
    pools: Annotated[
        int, Option("Pools", "Split identities so that this many forms share no face.", (1, 100))
    ] = 1
    same_share: Annotated[
        float, Option("Share of same pairs", "The pairs that show one identity.", (0.01, 0.99))
    ] = 0.5
    max_per_identity: Annotated[
        int | None,
        Option("Most items per identity", "By default, twice an even share.", (1, _MOST_ITEMS)),
    ] = None
    keep_suspects: Annotated[
        bool, Option("Keep suspects", "Use near-duplicates and suspected label errors too.")
    ] = False
    exclude: Annotated[Sequence[str], Option("Exclude", "An image or identity never to use.")] = ()
    prefix: Annotated[
        str | None, Option("Prefix", "Start of the item ids. By default T for triads, M for pairs.")
    ] = None
    seed: Seed = SEED
    images: Annotated[
        Source,
        Option("Photographs", "Their folder: write stimuli and a contact sheet.", group=_STIMULI),
    ] = None
    crop: Annotated[bool, Option("Crop", "Crop to the faces that embed found.", group=_STIMULI)] = (
        False
    )
    faces: Annotated[
        Source, Option("Faces", "Crop to the faces in this table.", None, _STIMULI, ("faces",))
    ] = None
    height: Annotated[
        int, Option("Height", "In pixels. The width is 4/5 of it.", (50, 2000), _STIMULI)
    ] = 500
    grey: Annotated[bool, Option("Grey", "Remove colour.", group=_STIMULI)] = False
    review: Annotated[
        Source,
        Option(
            "Review sheet",
            "An earlier review.csv: keep its items but those rejected.",
            group=_REVIEW,
            parts=("review",),
        ),
    ] = None
    reject: Annotated[
        Sequence[str], Option("Reject", "An item of that sheet to replace.", group=_REVIEW)
    ] = ()
    from_scores: Annotated[
        bool,
        Option(
            "From scores",
            "The table holds image_1, image_2, score and, unless they are given apart, identity_1 "
            "and identity_2.",
            group=_SCORES,
        ),
    ] = False
    labels: Annotated[
        Source,
        Option(
            "Labels",
            "Their identities, as a manifest or folder like embed's.",
            group=_SCORES,
            parts=("embeddings",),
        ),
    ] = None
    reverse: Annotated[
        bool, Option("Reverse the scale", "Those scores are distances.", group=_SCORES)
    ] = False
    model: Annotated[
        str | None, Option("Model", "Its name, if not the table's or the file's.", group=_SCORES)
    ] = None
    score_pairs: Annotated[
        Source,
        Option(
            "Pairs to score",
            "Build nothing: score these pairs (item, image_1, image_2) for fuse.",
            group=_SCORES,
            parts=("items",),
        ),
    ] = None

    @property
    def n_items(self) -> int:
        return self.count or 0

    @property
    def as_published(self) -> bool:
        """The triad paper screens no images and sets no limit on an identity."""
        return (self.kind, self.method) == ("triads", "hardest")

    def pool_count(self, pool: int) -> int:
        return self.n_items // self.pools + (pool < self.n_items % self.pools)

    def check_together(self) -> None:
        count = option("count")
        if self.score_pairs is not None and self.count:
            raise InputError(f"{option('score_pairs')} builds no items", f"Leave out {count}.")
        if self.score_pairs is None and not self.count:
            raise InputError("the number of items is missing", f"Give it with {count}.")
        if self.count and self.count < self.pools:
            raise InputError(f"{option('pools')} cannot be {self.pools}", f"Give at most {count}.")
        needs = {
            "images": ("crop", "faces", "grey"),
            "from_scores": ("labels", "reverse"),
            "review": ("reject",),
        }
        for needed, names in needs.items():
            for name in filter(self.is_set, () if self.is_set(needed) else names):
                raise InputError(f"{option(name)} needs {option(needed)}", "Add it, or drop both.")

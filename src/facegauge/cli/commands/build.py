"""`facegauge build`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import facegauge as fg
from facegauge.cli.app import Seed, command

_STIMULI, _REVIEW, _OTHER = "Stimuli", "Replacing items", "Scores in and out"


def _option(text: str, panel: str | None = None, *names: str) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=panel)


@command("Make and give a test")
def build(
    embeddings: Annotated[
        Path, typer.Argument(help="Table of image, identity, optional group, and e0, e1, ...")
    ],
    count: Annotated[int | None, _option("Number of items.")] = None,
    kind: Annotated[str, _option("triads (odd one out) or pairs (same or different).")] = "triads",
    method: Annotated[
        str, _option("balanced (likeness gives nothing away) or hardest (the triad paper's).")
    ] = "balanced",
    pools: Annotated[int, _option("Split identities so that this many forms share no face.")] = 1,
    same_share: Annotated[float, _option("Share of pairs that show one identity.")] = 0.5,
    max_per_identity: Annotated[
        int | None, _option("Most items per identity. By default, twice an even share.")
    ] = None,
    keep_suspects: Annotated[
        bool,
        _option("Use near-duplicates and suspected label errors too.", None, "--keep-suspects"),
    ] = False,
    exclude: Annotated[
        list[str] | None, _option("An image or identity never to use. Repeat for more.")
    ] = None,
    prefix: Annotated[
        str | None, _option("Start of the item ids. By default T for triads, M for pairs.")
    ] = None,
    images: Annotated[
        Path | None,
        _option("Folder of the photographs: write stimuli and a contact sheet.", _STIMULI),
    ] = None,
    crop: Annotated[
        bool,
        _option("Crop to the faces in the faces.csv beside the embeddings.", _STIMULI, "--crop"),
    ] = False,
    faces: Annotated[Path | None, _option("Crop to the faces in this table.", _STIMULI)] = None,
    height: Annotated[int, _option("Height in pixels. The width is 4/5 of it.", _STIMULI)] = 500,
    grey: Annotated[bool, _option("Remove colour.", _STIMULI, "--grey")] = False,
    review: Annotated[
        Path | None, _option("An earlier review.csv: keep its items but those rejected.", _REVIEW)
    ] = None,
    reject: Annotated[
        list[str] | None, _option("An item of --review to replace. Repeat for more.", _REVIEW)
    ] = None,
    from_scores: Annotated[
        bool,
        _option(
            "The table holds image_1, image_2, score, and identity_1, identity_2 or else --labels.",
            _OTHER,
            "--from-scores",
        ),
    ] = False,
    labels: Annotated[
        Path | None, _option("Their identities, as a manifest or folder like embed's.", _OTHER)
    ] = None,
    reverse: Annotated[bool, _option("Those scores are distances.", _OTHER, "--reverse")] = False,
    model: Annotated[
        str | None, _option("The model's name, if not the table's or the file's.", _OTHER)
    ] = None,
    score_pairs: Annotated[
        Path | None,
        _option("Build nothing: score these pairs (item, image_1, image_2) for fuse.", _OTHER),
    ] = None,
    seed: Seed = 0,
) -> Any:
    """Build hard triads or pairs from embeddings, with an audit and a contact sheet."""
    return fg.build(**locals())

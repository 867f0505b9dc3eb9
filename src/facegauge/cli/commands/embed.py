"""`facegauge embed`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import facegauge as fg
from facegauge.cli.app import command


@command("Make and give a test")
def embed(
    images: Annotated[
        Path,
        typer.Argument(help="A folder of identities' folders, or a CSV of image, identity, group."),
    ],
    unlabelled: Annotated[
        bool, typer.Option("--unlabelled", help="Identities are unknown, as in casework.")
    ] = False,
    model: Annotated[str, typer.Option(help="sface (OpenCV's YuNet and SFace) or dlib.")] = "sface",
    weights: Annotated[
        Path | None,
        typer.Option(help="Folder of the model's files. Without it sface is downloaded."),
    ] = None,
    workers: Annotated[int | None, typer.Option(help="Processes. By default, one a core.")] = None,
    cache: Annotated[
        Path | None, typer.Option(help="Folder of finished work. By default ~/.cache/facegauge.")
    ] = None,
    no_cache: Annotated[bool, typer.Option("--no-cache", help="Remember nothing.")] = False,
) -> Any:
    """Turn labelled photographs into a face model's vectors, for build."""
    return fg.embed(
        images,
        unlabelled=unlabelled,
        model=model,
        weights=weights,
        workers=workers,
        cache=cache,
        no_cache=no_cache,
    )

"""Labelled photographs, and what a face model makes of one."""

from dataclasses import dataclass
from pathlib import Path

from facegauge.data.ids import Ids
from facegauge.data.origin import IN_MEMORY, Origin

#: A face's left, top, right and bottom, as shares of the upright picture's width and height.
Box = tuple[float, float, float, float]
BOX_COLUMNS = ("left", "top", "right", "bottom")


@dataclass(frozen=True, eq=False)
class Photos:
    """An image's id is its path from `folder`."""

    folder: Path
    images: Ids
    identities: Ids
    groups: Ids | None = None
    #: Images whose identity is unknown, each with the reason.
    unlabelled: tuple[tuple[str, str], ...] = ()
    origin: Origin = IN_MEMORY


@dataclass(frozen=True)
class Reading:
    """One face's box and vector, or else why the photograph has none."""

    problem: str = ""
    box: tuple[float, ...] = ()
    #: Little-endian float32.
    vector: bytes = b""

"""Where a piece of data came from."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Origin:
    """Names the data in errors and in a report's provenance."""

    name: str
    sha256: str = ""
    #: What was read, in a line or two: layout, counts, and anything set aside.
    description: str = ""
    #: The files read, which saving a result must never replace.
    paths: tuple[Path, ...] = ()
    #: Other inputs that this one needed, such as a key file.
    companions: tuple["Origin", ...] = ()


IN_MEMORY = Origin("the data")

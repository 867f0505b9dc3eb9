"""Files as one zip, a piece at a time."""

import io
import zipfile
from collections.abc import Iterable, Iterator
from typing import Any


class _Pipe(io.RawIOBase):
    """Takes what a zip file writes, so that it can be sent a piece at a time."""

    def __init__(self) -> None:
        self.pieces: list[bytes] = []

    def write(self, data: Any) -> int:
        self.pieces.append(bytes(data))
        return len(data)

    def take(self) -> bytes:
        taken, self.pieces = self.pieces, []
        return b"".join(taken)


def packed(contents: Iterable[tuple[str, bytes]]) -> Iterator[bytes]:
    with zipfile.ZipFile(pipe := _Pipe(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in contents:
            archive.writestr(name, content)
            yield pipe.take()
    yield pipe.take()

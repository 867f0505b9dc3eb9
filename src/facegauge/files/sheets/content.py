"""A file's bytes, text and JSON."""

import codecs
import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from facegauge.data import Origin
from facegauge.errors import InputError
from facegauge.files.limits import require_within

# A few names are too little to rank encodings by, so the first plausible one of these is taken.
_ENCODINGS = ["utf_16", "utf_32", "cp1252", "cp932", "cp1251", "gb18030", "utf_16_le", "utf_16_be"]


def as_path(source: object, what: str) -> Path:
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"cannot read the {what} from an object of type {type(source).__name__}",
            "Pass a path, a polars or pandas frame, or an earlier result.",
        )
    return Path(os.path.expanduser(source))  # noqa: PTH111 (Path.expanduser raises on "~a.csv")


def load(path: Path, limit: str = "bytes") -> tuple[bytes, Origin]:
    """The file's content, and its origin as yet without a hash."""
    try:
        require_within(limit, path.stat().st_size, path.name)
        data = path.read_bytes()
    except InputError:
        raise
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(
            f"cannot read this file ({reason})", "Check the path.", source=str(path)
        ) from error
    name = printable_name(path.name)
    if not data:
        raise InputError("the file is empty", "Save or export it again.", source=name)
    return data, Origin(name, paths=(path,))


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def printable_name(name: str) -> str:
    """A file's name without the stray bytes that no report could hold."""
    return name.encode(errors="replace").decode()


def to_utf8(data: bytes, source: str, encoding: str | None = None) -> tuple[bytes, str]:
    """The text as UTF-8, and the encoding if it had to be guessed."""
    guessed = ""
    if encoding is None and not _is_utf8(data):
        from charset_normalizer import from_bytes

        found = from_bytes(data, cp_isolation=_ENCODINGS, preemptive_behaviour=False)
        plausible = (match for match in found if "\0" not in str(match))
        best = min(plausible, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
        if best is None:
            raise InputError(
                "this is not text in a usual encoding, nor any other format that facegauge reads",
                "Save it as UTF-8 CSV or xlsx, or name its encoding with --encoding.",
                source=source,
            )
        encoding = best.encoding
        guessed = "" if encoding.startswith("utf") else encoding
    if encoding is not None:
        try:
            data = data.decode(encoding).encode()
        except (LookupError, ValueError) as error:
            raise InputError(
                f"cannot read this file as {encoding!r}",
                "Check --encoding; utf-8, cp1250 and mac-roman are examples.",
                source=source,
            ) from error
    return data, guessed


def _is_utf8(data: bytes) -> bool:
    # UTF-8 needs no conversion, and a detector mistakes a lone "−1" in it for cp1252.
    pieces = (data[at : at + 65536] for at in range(0, len(data), 65536))
    try:
        return not any("\0" in text for text in codecs.iterdecode(pieces, "utf-8"))
    except UnicodeDecodeError:
        return False


def parse_json(data: bytes, source: str, remedy: str) -> Any:
    text, _ = to_utf8(data, source)
    try:
        document = json.loads(text.decode("utf-8-sig"), object_pairs_hook=_without_repeats)
        # Half of a surrogate pair is valid JSON, but no table or report can hold it.
        if b"\\ud" in text or b"\\uD" in text:
            json.dumps(document, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        raise InputError(
            f"this is not valid JSON ({error.msg})",
            remedy,
            source=source,
            place=f"line {error.lineno}",
        ) from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"this JSON cannot be read ({error})", remedy, source=source) from error
    return document


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for name, value in pairs:
        if entries.setdefault(name, value) != value and value == value:
            raise ValueError(f"{name[:80]!r} is given twice")
    return entries


@contextmanager
def refusing_damage(kind: str, source: str) -> Iterator[None]:
    """Report a library's failure to read a file. They raise all sorts, Rust panics included."""
    try:
        yield
    except (InputError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:
        reason = str(error).strip().partition("\n")[0][:120]
        raise InputError(
            f"cannot read this as {kind} ({reason})",
            "It may be damaged or locked with a password. Save or export it again.",
            source=source,
        ) from error

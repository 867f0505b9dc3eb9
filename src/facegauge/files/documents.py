"""Versioned JSON documents, such as banks and policies."""

import hashlib
import json
from pathlib import Path
from typing import Any

from facegauge.data import Origin
from facegauge.errors import InputError
from facegauge.files.options import Source


def read_document(source: Source, *, kind: str, newest: int) -> tuple[dict[str, Any], Origin]:
    """Read `{"format": "facegauge-<kind>", "version": n, ...}` with n from 1 to `newest`."""
    path = Path(source)
    try:
        data = path.read_bytes()
        document = json.loads(data)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read the {kind}", source=path.name) from error
    if not isinstance(document, dict) or document.get("format") != f"facegauge-{kind}":
        raise InputError(f"this is not a facegauge {kind}", source=path.name)
    if document.get("version") not in range(1, newest + 1):
        raise InputError(f"this {kind} is of a newer version", source=path.name)
    return document, Origin(path.name, hashlib.sha256(data).hexdigest(), paths=(path,))

"""Versioned JSON documents, such as banks and policies."""

from dataclasses import replace
from typing import Any

from facegauge.data import Origin
from facegauge.errors import InputError
from facegauge.files.options import Source
from facegauge.files.sheets.content import as_path, load, parse_json, sha256


def read_document(source: Source, *, kind: str, newest: int) -> tuple[dict[str, Any], Origin]:
    """Read `{"format": "facegauge-<kind>", "version": n, ...}` with n from 1 to `newest`."""
    data, origin = load(as_path(source, kind), "bytes of JSON")
    remedy = f"Give the {kind}.json that facegauge wrote."
    document = parse_json(data, origin.name, remedy)
    stated = document.get("format") if isinstance(document, dict) else None
    if stated != f"facegauge-{kind}":
        other = isinstance(stated, str) and stated.startswith("facegauge-")
        found = f" but a {str(stated).removeprefix('facegauge-')[:40]}" if other else ""
        raise InputError(f"this is not a facegauge {kind}{found}", remedy, source=origin.name)
    version = document.get("version")
    if type(version) is not int or version < 1:
        raise InputError(f"this {kind} has no valid version", remedy, source=origin.name)
    if version > newest:
        raise InputError(
            f"this {kind} is of version {version}, newer than this facegauge reads ({newest})",
            "Upgrade facegauge.",
            source=origin.name,
        )
    return document, replace(origin, sha256=sha256(data))

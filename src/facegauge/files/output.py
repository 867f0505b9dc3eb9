"""Writes a result folder whole or not at all, and never over somebody else's file."""

import hashlib
import json
import tempfile
from collections.abc import Collection, Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

from facegauge.errors import InputError
from facegauge.spelling import option

#: Records which files in a folder are a command's own results.
LEDGER = ".facegauge.json"


def write_results(
    folder: Path, command: str, files: Iterable[tuple[str, bytes]], inputs: Collection[Path]
) -> list[str]:
    """Write the files, replacing only this command's earlier, unedited results."""
    created: list[Path] = []
    try:
        created = [path for path in (folder, *folder.parents) if not path.exists()]
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".writing-", dir=folder) as name:
            staging, backup = Path(name, "new"), Path(name, "old")
            staging.mkdir()
            earlier = _replaceable(folder, command, inputs)
            digests = _stage(files, staging, folder, earlier)
            ledger = json.dumps({"version": 1, "command": command, "files": digests}, indent=1)
            (staging / LEDGER).write_text(ledger, encoding="utf-8")
            # A result left from the last run would pass for part of this one, so all go.
            old = [file for file in (*earlier, LEDGER) if (folder / file).is_file()]
            _move_all(
                [(folder / file, backup / str(at)) for at, file in enumerate(old)]
                + [(staging / file, folder / file) for file in (LEDGER, *digests)]
            )
    except OSError as error:
        raise InputError(
            f"cannot write there ({error.strerror})",
            f"Choose another {option('out')}.",
            source=str(folder),
        ) from error
    finally:
        for path in created:
            if path.is_dir() and not any(path.iterdir()):
                path.rmdir()
    return list(digests)


def _move_all(moves: Sequence[tuple[Path, Path]]) -> None:
    """Make every move, or after a failure or an interruption, take back those that were made."""
    with ExitStack() as undo:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            source.replace(target)
            undo.callback(target.replace, source)
        undo.pop_all()


def _stage(
    files: Iterable[tuple[str, bytes]], staging: Path, folder: Path, replaceable: set[str]
) -> dict[str, str]:
    digests = {}
    for name, content in files:
        target = folder / name
        if name not in replaceable and (target.exists() or target.is_symlink()):
            raise InputError(
                "this file is an input, has been edited, or is not a result of this command",
                f"Move it, or choose another {option('out')}.",
                source=str(target),
            )
        (staging / name).parent.mkdir(parents=True, exist_ok=True)
        (staging / name).write_bytes(content)
        digests[name] = hashlib.sha256(content).hexdigest()
    return digests


def _replaceable(folder: Path, command: str, inputs: Collection[Path]) -> set[str]:
    try:
        ledger = json.loads((folder / LEDGER).read_bytes())
        recorded = dict(ledger["files"]) if ledger["command"] == command else {}
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return set()
    protected = {path.resolve() for path in inputs}
    return {
        name
        for name, digest in recorded.items()
        if name != LEDGER
        and (path := (folder / name).resolve()).is_relative_to(folder.resolve())
        and path not in protected
        and path.is_file()
        and hashlib.sha256(path.read_bytes()).hexdigest() == digest
    }

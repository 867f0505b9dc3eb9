"""Reads the administrator's forms. An uploaded name is only ever a key, never a place on disk."""

import posixpath
import re
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

import polars as pl
from starlette.datastructures import FormData, UploadFile

from facegauge.errors import InputError
from facegauge.files.images import UnusableImageError
from facegauge.options.server import Settings
from facegauge.server.authoring.materials import ITEMS_FILE, Materials, read_materials
from facegauge.server.giving.enrolment import read_people


def materials_from(form: FormData) -> Materials:
    """From an uploaded folder that holds items.csv and its images."""
    files = {
        posixpath.normpath(part.filename.replace("\\", "/")): part
        for part in form.getlist("folder")
        if isinstance(part, UploadFile) and part.filename
    }
    table, one_reader = _items_table(list(files)), threading.Lock()

    def open_image(name: str) -> bytes:
        path = posixpath.normpath(posixpath.join(posixpath.dirname(table), name.replace("\\", "/")))
        if path not in files:
            raise UnusableImageError("no such file in the folder")
        with one_reader:
            return _content(files[path])

    with (
        on_disk(files[table]) as items,
        on_disk(form.get("forms")) as forms,
        on_disk(form.get("bank")) as bank,
    ):
        assert items is not None
        return read_materials(items, settings_from(form), forms, bank, open_image)


def settings_from(form: FormData) -> Settings:
    """A blank field keeps its default."""
    given = {}
    for name, each in Settings.declared().items():
        text = str(form.get(name, "")).strip().replace("\r\n", "\n")
        given[name] = each.checked(text or None, as_text=True)
    return Settings.checked(**given)


def people_from(form: FormData) -> dict[str, str | None]:
    """From a file, or from typed lines of an id and perhaps a group after a comma or a tab."""
    lines = [line for line in str(form.get("typed", "")).splitlines() if line.strip()]
    with on_disk(form.get("people")) as path:
        if bool(path) == bool(lines):
            raise InputError("people are added from a file or from typed ids", "Give one of them.")
        if path:
            return read_people(path)
    rows = [[*map(str.strip, re.split("[,\t]", line, maxsplit=1)), ""][:2] for line in lines]
    return read_people(pl.DataFrame(rows, ["person", "group"], orient="row"))


@contextmanager
def on_disk(part: UploadFile | str | None) -> Iterator[Path | None]:
    """The upload as a file for the usual readers, named alike so that errors can name it."""
    if not isinstance(part, UploadFile) or not part.filename:
        yield None
        return
    name = re.sub(r"[^\w. -]", "_", PurePosixPath(part.filename).name, flags=re.ASCII)[-100:]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / (name.lstrip(". ") or "upload")
        path.write_bytes(_content(part))
        yield path


def _content(part: UploadFile) -> bytes:
    part.file.seek(0)
    return part.file.read()


def _items_table(paths: list[str]) -> str:
    """The items.csv that lies nearest the top of the folder."""
    tables = [path for path in paths if posixpath.basename(path).lower() == ITEMS_FILE]
    nearest = [path for path in tables if path.count("/") == min(p.count("/") for p in tables)]
    if len(nearest) != 1:
        raise InputError(
            f"the folder holds {'more than one' if tables else 'no'} {ITEMS_FILE}",
            f"Choose the folder that build wrote, or one with your {ITEMS_FILE} and its images.",
        )
    return nearest[0]

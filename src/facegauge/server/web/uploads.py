"""Reads the administrator's forms. An uploaded name is only ever a key, never a place on disk."""

import io
import posixpath
import re
import shutil
import tempfile
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import IO, BinaryIO, cast

from python_multipart.multipart import Field, File, create_form_parser
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData, UploadFile
from starlette.requests import Request

from facegauge.data import Origin
from facegauge.data.ids import require_unique
from facegauge.errors import InputError
from facegauge.files.images import UnusableImageError
from facegauge.options.server import Settings
from facegauge.server.authoring.materials import ITEMS_FILE, MOST_ITEMS, Materials, read_materials
from facegauge.server.giving.roster import Entry, read_people
from facegauge.server.store.catalogue import checked_label

_MOST_FIELDS, _MOST_FILES = 100, 3 * MOST_ITEMS + 200


class _Slice(io.RawIOBase):
    """One upload's place in the file that they all share."""

    def __init__(self, shared: IO[bytes], start: int, size: int) -> None:
        self.shared, self.start, self.size = shared, start, size

    def readall(self) -> bytes:
        self.shared.seek(self.start)
        return self.shared.read(self.size)


@asynccontextmanager
async def read_form(request: Request) -> AsyncIterator[FormData]:
    """Starlette would keep each large upload open, and a folder has more than a system allows."""
    if not request.headers.get("content-type", "").startswith("multipart/"):
        async with request.form(max_fields=_MOST_FIELDS) as form:
            yield form
        return
    parts: list[tuple[str, str | UploadFile]] = []
    with tempfile.TemporaryFile() as shared:

        def on_field(field: Field) -> None:
            parts.append((_text(field.field_name), _text(field.value)))

        def on_file(file: File) -> None:
            with file.file_object as content:
                content.seek(0)
                own = cast(BinaryIO, _Slice(shared, shared.tell(), file.size))
                shutil.copyfileobj(content, shared)
            parts.append((_text(file.field_name), UploadFile(own, filename=_text(file.file_name))))

        headers = {"Content-Type": request.headers["content-type"].encode("latin-1")}
        parser = create_form_parser(headers, on_field, on_file)
        async for chunk in request.stream():
            await run_in_threadpool(parser.write, chunk)
            if len(parts) > _MOST_FILES:
                raise InputError(f"that is over {_MOST_FILES:,} files", "Choose a smaller folder.")
        yield FormData(parts)


def _text(content: bytes | None) -> str:
    return (content or b"").decode(errors="replace")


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


def people_from(form: FormData) -> list[Entry]:
    """From a file, or from typed lines. A comma is part of a name; a tab precedes a group."""
    lines = [line for line in str(form.get("typed", "")).splitlines() if line.strip()]
    with on_disk(form.get("people")) as path:
        if bool(path) == bool(lines):
            raise InputError("people are added from a file or from typed ids", "Give one of them.")
        entries = read_people(path) if path else list(map(_typed_entry, lines))
    require_unique([entry.person for entry in entries], "person", Origin("the list"))
    group = str(form.get("group", "")).strip()
    group = group and checked_label(group, "group")
    return [replace(entry, group=entry.group or group or None) for entry in entries]


def _typed_entry(line: str) -> Entry:
    person, _, group = line.strip().partition("\t")
    return Entry(
        checked_label(person, "person's id"), checked_label(group, "group") if group else None
    )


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

"""Takes a deleted person out of every stored input and result.

Tables lose that person's rows. What was made from those tables, and cannot lose one person, is
withdrawn: reports, workbooks, sheets and policies. A bank names nobody, and stays.
"""

import io
import json
import posixpath
import re
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl
from sqlalchemy import Connection, Row, delete, select, update

from facegauge.errors import InputError
from facegauge.files.cells.text import as_text, plain_spaces
from facegauge.files.columns import fold, names_for
from facegauge.files.encode import csv_bytes
from facegauge.files.gate import wanted_by
from facegauge.files.mapping import Mapping
from facegauge.files.reading.rows import select as rows_of
from facegauge.files.sheets.header import numbered
from facegauge.files.sheets.opening import open_sheet
from facegauge.progress import track
from facegauge.server.analyses import sources
from facegauge.server.analyses.tasks import FOLDERS
from facegauge.server.store import files, jobs
from facegauge.server.store.catalogue import NotFoundError
from facegauge.server.store.database import Database
from facegauge.server.store.jobs import INPUTS, RESULTS, Job
from facegauge.server.store.schema import jobs as job_rows
from facegauge.server.store.schema import layouts
from facegauge.server.store.schema import sources as source_rows
from facegauge.words import count

_ERASED = "[erased]"
_WITHDRAWN = (
    "A person was erased from this result's tables and inputs, so its report is withdrawn. "
    "Run it again for a new one."
)
#: These hold no person's data.
_KEPT = re.compile(
    rf"{RESULTS}/(bank\.json|mapping\.json|stimuli/.*|photos/.*|[^/]*\.(csv|parquet))"
)
#: Our own columns in which a name stands among other words.
_PROSE = ("team", "note")


def queue_erasure(connection: Connection, names: Sequence[str], account: str) -> int | None:
    """In the transaction that deletes the person, so that no crash can come between the two."""
    if connection.scalar(select(job_rows.c.id).limit(1)) is None:
        return None
    about = {"title": "Erasure of a person", "options": {"names": list(names)}}
    return jobs.add(connection, jobs.ERASE, account, **about, **jobs.queued())


def erase_everywhere(database: Database, own: Job) -> dict[str, Any]:
    """Harmless to repeat. Gives the erasure's own new values."""
    person, touched = _Person(own.options["names"]), []
    with database.reading() as connection:
        others = connection.execute(select(job_rows).where(job_rows.c.command != jobs.ERASE)).all()
    for job in track(others, "Searching stored files", len(others)):
        with suppress(NotFoundError):
            if _erase_from(database, job, person):
                touched.append(job.id)
    with database.writing() as connection:
        for layout in connection.execute(select(layouts)).all():
            if person.is_in_conditions(Mapping.parse(layout.mapping.encode(), "")):
                connection.execute(delete(layouts).filter_by(headers_hash=layout.headers_hash))
    headline = f"The person was erased from {count(len(touched), 'stored result')}."
    return {
        "state": jobs.DONE,
        "options": {},
        "headline": headline,
        "outcome": {"touched": touched},
    }


@dataclass(frozen=True)
class _Person:
    #: Their id, and any former ones.
    names: Sequence[str]

    @cached_property
    def among_words(self) -> re.Pattern[str]:
        return _any_of(self.names)

    @cached_property
    def anywhere(self) -> re.Pattern[str]:
        """Without an id such as 7, which would be found in counts and ratings."""
        return _any_of([name for name in self.names if len(name) > 2 and not name.isdecimal()])

    def is_in_conditions(self, mapping: Mapping) -> list[str]:
        parts = ((each, *each.replace("!=", "=").partition("=")) for each in mapping.where)
        people = mapping.names("person")
        return [
            condition
            for condition, column, _, value in parts
            if (self.among_words if column in people else self.anywhere).search(value)
        ]

    def without(self, table: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
        """`columns` are known to name people. If none does, any cell or header may."""
        columns = [
            *columns,
            *(
                name
                for name in table.columns
                if fold(name).startswith("person")
                or (not columns and fold(name) in names_for("person"))
            ),
        ]
        theirs = pl.repeat(False, table.height, eager=True)
        for column in table:
            if column.name in columns:
                theirs |= (
                    plain_spaces(column.str.strip_chars().str.strip_prefix("'"))
                    .is_in(self.names)
                    .fill_null(False)
                )
            elif column.name in _PROSE or not columns:
                pattern = self.among_words if columns else self.anywhere
                theirs |= column.is_in(
                    [cell for cell in column.drop_nulls().unique() if pattern.search(cell)]
                ).fill_null(False)
        return table.filter(~theirs).drop(
            name for name in table.columns if not columns and self.anywhere.fullmatch(name)
        )


def _any_of(names: Sequence[str]) -> re.Pattern[str]:
    alternatives = "|".join(map(re.escape, sorted(names, key=len, reverse=True))) or "(?!)"
    return re.compile(rf"(?<![^\W_])({alternatives})(?![^\W_])")


def _erase_from(database: Database, job: Job, person: _Person) -> bool:
    with database.reading() as connection:
        stored, own = files.listing(connection, job.id), sources.of_job(connection, job.id)
        mapping = _mapping(connection, job, own)
    pictures = tuple(
        f"{source.path}/" for source in own if source.kind in FOLDERS and source.option
    )
    table = tuple(
        posixpath.dirname(each.path) + "/"
        for each in own
        if each.option in ("responses", "ratings")
    )
    changes: dict[str, bytes | None] = {}
    for file in stored:
        is_input = file.name.startswith(f"{INPUTS}/") and not file.name.startswith(pictures)
        if is_input or re.fullmatch(rf"{RESULTS}/([^/]*\.csv|policy\.json)", file.name):
            with database.reading() as connection:
                content = files.content_of(connection, file)
            if (
                kept := _cleaned(
                    file.name, content, person, mapping if file.name.startswith(table) else None
                )
            ) is not content:
                changes[file.name] = kept
    is_named = person.anywhere.search(
        json.dumps([job.title, job.options, job.outcome, job.headline], ensure_ascii=False)
    )
    if not (changes or is_named or (mapping and person.is_in_conditions(mapping))):
        return False
    # A table that was rewritten is plain CSV, whatever it was.
    renamed = {name: posixpath.splitext(name)[0] + ".csv" for name, kept in changes.items() if kept}
    if mapping:
        mapping.where = [
            each for each in mapping.where if each not in person.is_in_conditions(mapping)
        ]
        if any(name.startswith(table) for name in renamed):
            mapping = mapping.model_copy(
                update={"sheet": None, "encoding": None, "header_row": None, "value_labels": []}
            )
        changes |= {
            file.name: mapping.as_bytes() for file in stored if file.name.endswith("/mapping.json")
        }
    changes |= {
        file.name: None
        for file in stored
        if file.name.startswith(f"{RESULTS}/") and not _KEPT.fullmatch(file.name)
    }
    _replace_files(database, job, person, own, changes, renamed)
    return True


def _replace_files(
    database: Database,
    job: Job,
    person: _Person,
    own: Sequence[Row[Any]],
    changes: dict[str, bytes | None],
    renamed: dict[str, str],
) -> None:
    """The new files are stored aside first, so that a crash loses nobody else's rows."""
    aside = "erasing"
    with database.writing() as connection:
        files.drop(connection, job.id, aside)
    files.put(
        database, job.id, ((f"{aside}/{name}", kept) for name, kept in changes.items() if kept)
    )
    with database.writing() as connection:
        for name in changes:
            files.drop(connection, job.id, name)
        for name in (name for name, kept in changes.items() if kept):
            files.drop(connection, job.id, renamed.get(name, name))
            files.share(connection, job.id, f"{aside}/{name}", job.id, renamed.get(name, name))
        files.drop(connection, job.id, aside)
        for source in own:
            this = source_rows.c.id == source.id
            if changes.get(source.path, b"") is None:
                connection.execute(delete(source_rows).where(this))
            else:
                title, path = (
                    person.anywhere.sub(_ERASED, source.title),
                    renamed.get(source.path, source.path),
                )
                connection.execute(update(source_rows).where(this).values(title=title, path=path))
        options = {
            name: "\n".join(
                line for line in text.splitlines() if not person.among_words.search(line)
            )
            if name in ("absent", "where")
            else text
            for name, text in job.options.items()
        }
        values = {"title": person.anywhere.sub(_ERASED, job.title), "options": options}
        if job.state == jobs.DONE:
            tables = job.outcome.get("tables", {})
            values |= (
                {"headline": _WITHDRAWN, "outcome": {"tables": tables}}
                if job.command != "read"
                else {"headline": "A person was erased from this table.", "outcome": {}}
            )
        elif job.state != jobs.QUEUED:
            values |= jobs.failure("A person was erased from the inputs. Run it again.")
        jobs.change(connection, job.id, **values)


def _mapping(connection: Connection, job: Job, own: Sequence[Row[Any]]) -> Mapping | None:
    """How the job's table was read, or was about to be."""
    if job.state == jobs.ASKING:
        return Mapping(**job.outcome["mapping"])
    for name in (
        f"{RESULTS}/mapping.json",
        *(each.path for each in own if each.option == "mapping"),
    ):
        with suppress(NotFoundError):
            return Mapping.parse(files.read(connection, job.id, name), "")
    return None


def _cleaned(name: str, content: bytes, person: _Person, mapping: Mapping | None) -> bytes | None:
    """The very same bytes if the file does not hold the person, and None if it must go."""
    stem, ending = posixpath.splitext(posixpath.basename(name))
    if name.endswith("/mapping.json") or b'"facegauge-bank"' in content[:100]:
        return content
    if b'"facegauge-policy"' in content[:100]:
        quoted = (
            json.dumps(each, ensure_ascii=ascii).encode()
            for each in person.names
            for ascii in (True, False)
        )
        return None if any(each in content for each in quoted) else content
    if name.startswith(f"{RESULTS}/"):
        table = pl.read_csv(content, infer_schema=False)
        kept = (
            person.without(table, ())
            if any(each.startswith("person") for each in table.columns)
            else table
        )
        return content if kept.shape == table.shape else kept.write_csv().encode()
    if stem in person.names or person.anywhere.search(stem):
        return None
    try:
        table = _opened(content, ending, mapping)
    except InputError:
        return None if _mentions(content, person) else content
    kept = person.without(
        table,
        [each for each in (mapping.names("person") if mapping else ()) if each in table.columns],
    )
    rewritten = csv_bytes(kept)
    # A name may also stand above the header, or on another sheet.
    if kept.shape == table.shape and (
        _mentions(rewritten, person) or not _mentions(content, person)
    ):
        return content
    return rewritten if kept.height else None


def _opened(content: bytes, ending: str, mapping: Mapping | None) -> pl.DataFrame:
    """Every row, as text."""
    mapping = (mapping or Mapping(holds="responses")).model_copy(update={"where": []})
    path = Path(f"table{ending}")
    path.write_bytes(content)
    sheet = open_sheet(path, replace(wanted_by(mapping), may_be_number=lambda _: False))
    if mapping.value_labels:
        sheet = rows_of(sheet, mapping)
    headers = (name + f" ({n})" * (n > 1) for name, n in numbered(sheet.names))
    return pl.DataFrame(dict(zip(headers, map(as_text, sheet.columns), strict=True)))


def _mentions(content: bytes, person: _Person) -> bool:
    parts = [content]
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(io.BytesIO(content)) as packed:
        parts = [packed.read(name) for name in packed.namelist() if name.endswith(".xml")]
    return any(person.anywhere.search(part.decode(errors="replace")) for part in parts)

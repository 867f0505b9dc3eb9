"""Opens a database, brings it up to date, and lends out transactions."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from os import PathLike, fspath
from pathlib import Path
from time import monotonic, sleep
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, inspect, make_url, text
from sqlalchemy.exc import ArgumentError, DBAPIError

from facegauge.errors import InputError, missing_extra
from facegauge.spelling import option

Location = str | PathLike[str]

VERSION = "1"
VERSION_TABLE = "facegauge_version"
_PATIENCE_S = 30
_WAIT_WHEN_BUSY = f"busy_timeout = {1000 * _PATIENCE_S}"
_SQLITE_PRAGMAS = (
    _WAIT_WHEN_BUSY,
    "foreign_keys = ON",
    # A commit reaches the disk before it returns, so a power cut loses no acknowledged answer.
    "synchronous = FULL",
    "secure_delete = ON",
)
_POSTGRES_READING = (
    "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ",
    # Times are read as text, which must look as it does in SQLite.
    "SET LOCAL datestyle = ISO",
)


class Database:
    """A SQLite file or a PostgreSQL URL. Use `open_database`, which checks it first."""

    def __init__(self, location: Location) -> None:
        url = _url(fspath(location))
        self.file = Path(url.database or "") if url.drivername == "sqlite" else None
        #: Opens the same database in another process.
        self.location = fspath(self.file or location)
        #: Safe to print: it holds no password.
        self.name = str(self.file or url.set(query={}).render_as_string(hide_password=True))
        self.engine = _sqlite_engine(url) if self.file else _postgres_engine(url)
        # SQLite has one writer, and makes the others sleep and retry. A queue is much quicker.
        self._turn: AbstractContextManager[object] = (
            threading.Lock() if self.file else nullcontext()
        )

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """A transaction that is committed when the block ends."""
        with self._turn, self.engine.begin() as connection:
            if self.file:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """One snapshot, however many queries read it. It holds up no writer."""
        with self.engine.connect() as connection:
            for statement in ("BEGIN",) if self.file else _POSTGRES_READING:
                connection.exec_driver_sql(statement)
            yield connection

    def scrub(self) -> None:
        """Empty SQLite's log, which still holds copies of deleted rows."""
        deadline = monotonic() + _PATIENCE_S
        while self.file and not self._emptied_log() and monotonic() < deadline:
            sleep(0.1)

    def _emptied_log(self) -> bool:
        """Gives up at once if a report is reading, since every answer would wait as well."""
        with self._turn, self.engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA busy_timeout = 0")
            try:
                return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
            finally:
                connection.exec_driver_sql(f"PRAGMA {_WAIT_WHEN_BUSY}")

    def close(self) -> None:
        self.engine.dispose()


@contextmanager
def open_database(location: Location, *, create: bool = False) -> Iterator[Database]:
    """The database at the current version. Anybody else's is refused, and left untouched."""
    database = Database(location)
    try:
        _prepare(database, create)
        yield database
    finally:
        database.close()


def _prepare(database: Database, create: bool) -> None:
    def refuse(cause: str, remedy: str = f"Check {option('database')}.") -> InputError:
        return InputError(cause, remedy, source=database.name)

    try:
        if database.file and not database.file.exists():
            if not create:
                raise refuse("there is no such database", "Give the file that serve was using.")
            database.file.parent.mkdir(parents=True, exist_ok=True)
            # It will hold keys and results, so it is for this user only.
            database.file.touch(mode=0o600)
        with database.reading() as connection:
            tables = inspect(connection).get_table_names()
            query = text(f"SELECT version_num FROM {VERSION_TABLE}")
            version = str(connection.scalar(query)) if VERSION_TABLE in tables else None
        if version is None and (tables or not create):
            raise refuse("this is not a facegauge database")
        if version is not None and not (version.isdecimal() and int(version) <= int(VERSION)):
            raise refuse(
                f"the database is version {version}, and this facegauge reads up to {VERSION}",
                "Upgrade facegauge. The database has not been changed.",
            )
        if version != VERSION:
            _migrate(database)
        if database.file and create:
            with database.engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
    except DBAPIError as error:
        reason = str(error.orig).strip().partition("\n")[0]
        raise refuse(f"cannot use the database ({reason})") from error
    except OSError as error:
        raise refuse(f"cannot create the database ({error.strerror})") from error


def _migrate(database: Database) -> None:
    from alembic import command
    from alembic.config import Config

    with database.writing() as connection:
        config = Config(attributes={"connection": connection, "version_table": VERSION_TABLE})
        config.set_main_option("script_location", "facegauge.server.store:migrations")
        command.upgrade(config, VERSION)


def _url(location: str) -> URL:
    if "://" not in location:
        return URL.create("sqlite", database=str(Path(location).expanduser().absolute()))
    try:
        url = make_url(location)
    except (ArgumentError, ValueError):
        url = URL.create("unreadable")
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return _url(str(url.database))
    raise InputError(
        f"{option('database')} is neither a file nor a PostgreSQL URL",
        "Give a path such as facegauge.db, or postgresql://user@host/name.",
    )


def _sqlite_engine(url: URL) -> Engine:
    # With no isolation level the driver begins nothing itself, and `Database` chooses how.
    engine = create_engine(
        url, connect_args={"isolation_level": None}, max_overflow=-1, hide_parameters=True
    )

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: Any) -> None:
        for pragma in _SQLITE_PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _postgres_engine(url: URL) -> Engine:
    try:
        return create_engine(
            url,
            connect_args={"connect_timeout": 10},
            pool_size=10,
            max_overflow=0,
            hide_parameters=True,
        )
    except ImportError as error:
        raise missing_extra("postgres", "PostgreSQL") from error

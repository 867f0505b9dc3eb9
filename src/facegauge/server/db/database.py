"""Opens a database, brings it up to date, and lends out transactions."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from os import PathLike, fspath
from pathlib import Path
from time import monotonic, sleep
from typing import Any, TypeVar

from filelock import FileLock, Timeout
from sqlalchemy import URL, Connection, Engine, create_engine, event, inspect, make_url, text
from sqlalchemy.exc import ArgumentError, DBAPIError

from facegauge.errors import InputError, missing_extra
from facegauge.server.db.disk import DISK_FULL, Disk, is_disk_full
from facegauge.server.system.private import create_private, protect_sqlite_log
from facegauge.spelling import option

T = TypeVar("T")
Location = str | PathLike[str]

VERSION = "3"
VERSION_TABLE = "facegauge_version"
_PATIENCE_S = 30
_WAIT_WHEN_BUSY = f"busy_timeout = {1000 * _PATIENCE_S}"
_SQLITE_PRAGMAS = (
    _WAIT_WHEN_BUSY,
    "foreign_keys = ON",
    # A commit reaches the disk before it returns, so a power cut loses no acknowledged answer.
    "synchronous = FULL",
    # On macOS it takes this too, or the commit waits in the drive's own cache.
    "fullfsync = ON",
    "secure_delete = ON",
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
        self.disk = Disk(self.file) if self.file else None
        # SQLite has one writer, and makes the others sleep and retry. A queue is much quicker.
        self._threads = threading.Lock()
        self._processes = FileLock(f"{self.file}-lock", _PATIENCE_S, poll_interval=0.001)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """On SQLite, commits and checkpoints happen one at a time, across all processes.

        Before SQLite 3.51.3, a checkpoint that overlaps another connection's commit can corrupt
        the database (the WAL-reset bug, sqlite.org/wal.html). Any commit may run a checkpoint,
        and does so after it has given up SQLite's own lock.
        """
        if self.disk is None:
            yield
            return
        with self._threads, self._processes, self.disk.keeping_room():
            yield

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """A transaction that is committed when the block ends."""
        with self._turn(), self.engine.begin() as connection:
            if self.file:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def writing_briefly(self) -> Iterator[Connection]:
        """One of many small transactions that together make a large change.

        SQLite has one writer, so this one then stands back for as long as it wrote.
        """
        with self.writing() as connection:
            start = monotonic()
            yield connection
        if self.file:
            sleep(min(monotonic() - start, 0.1))

    @contextmanager
    def migrating(self) -> Iterator[Connection]:
        """One transaction, in which SQLite may make a table anew without deleting its parts."""
        start = ("PRAGMA foreign_keys = OFF", "BEGIN IMMEDIATE")
        try:
            with self._turn(), self.engine.begin() as connection:
                for statement in start if self.file else ("SELECT pg_advisory_xact_lock(1)",):
                    connection.exec_driver_sql(statement)
                yield connection
        finally:
            self.engine.dispose()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """One snapshot, however many queries read it. It holds up no writer."""
        with self.engine.connect() as connection:
            if self.file:
                connection.exec_driver_sql("BEGIN")
                yield connection
                return
            connection.execution_options(
                isolation_level="REPEATABLE READ", postgresql_readonly=True
            )
            yield connection
            # After a rollback, the driver would prepare all of its statements anew.
            connection.commit()

    @contextmanager
    def glancing(self) -> Iterator[Connection]:
        """For a single query, which is its own snapshot and so needs no transaction."""
        with self.engine.connect() as connection:
            if not self.file:
                connection.execution_options(isolation_level="AUTOCOMMIT")
            yield connection

    def require_room(self, n_bytes: int) -> None:
        """Refuses to store something large where that would leave takers' answers no room."""
        if self.disk:
            self.disk.require_room(n_bytes)

    def scrub(self) -> bool:
        """Empty SQLite's log, which still holds copies of deleted rows. False if that failed."""
        deadline = monotonic() + _PATIENCE_S
        while self.file and not self._emptied_log():
            if monotonic() > deadline:
                return False
            sleep(0.1)
        return True

    def _emptied_log(self) -> bool:
        """Gives up at once if a report is reading, since every answer would wait as well."""
        with self._turn(), self.engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA busy_timeout = 0")
            try:
                return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
            finally:
                connection.exec_driver_sql(f"PRAGMA {_WAIT_WHEN_BUSY}")

    def close(self) -> None:
        self.engine.dispose()


@contextmanager
def open_database(
    location: Location, *, create: bool = False, version: str | None = VERSION
) -> Iterator[Database]:
    """The database at that version, or as it is. Anybody else's is refused, and left untouched."""
    database = Database(location)
    try:
        _prepare(database, create, version)
        yield database
    except DBAPIError as error:
        reason = str(error.orig).strip().partition("\n")[0]
        cause, remedy = f"cannot use the database ({reason})", f"Check {option('database')}."
        if is_disk_full(error):
            cause, remedy = DISK_FULL, "Free some space, and try again."
        raise InputError(cause, remedy, source=database.name) from error
    except Timeout as error:
        cause = "another process is keeping the database busy"
        raise InputError(cause, "Try again in a moment.", source=database.name) from error
    finally:
        database.close()


def in_parts(values: Sequence[T]) -> Iterator[Sequence[T]]:
    """Few enough at a time for one statement."""
    return (values[at : at + 5000] for at in range(0, len(values), 5000))


def version_of(connection: Connection) -> str | None:
    if not inspect(connection).has_table(VERSION_TABLE):
        return None
    return str(connection.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}")))


def _prepare(database: Database, create: bool, wanted: str | None) -> None:
    def refuse(cause: str, remedy: str = f"Check {option('database')}.") -> InputError:
        return InputError(cause, remedy, source=database.name)

    if database.file and not database.file.exists():
        if not create:
            raise refuse("there is no such database", "Give the file that serve was using.")
        try:
            database.file.parent.mkdir(parents=True, exist_ok=True)
            # It will hold keys and results. Another process may be creating it too.
            with suppress(FileExistsError):
                create_private(database.file)
        except OSError as error:
            raise refuse(f"cannot create the database ({error.strerror})") from error
    with database.reading() as connection:
        if not database.file and connection.scalar(text("SHOW server_encoding")) == "SQL_ASCII":
            raise refuse(
                "its encoding is SQL_ASCII, which cannot hold names safely",
                "Make another with: createdb --encoding UTF8 --template template0 NAME",
            )
        version, is_empty = version_of(connection), not inspect(connection).get_table_names()
    if version is None and not (is_empty and create):
        raise refuse("this is not a facegauge database")
    if version is not None and not (version.isdecimal() and int(version) <= int(VERSION)):
        raise refuse(
            f"the database is version {version}, and this facegauge reads up to {VERSION}",
            "Upgrade facegauge. The database has not been changed.",
        )
    _bring_up_to_date(database, version, wanted, create)


def _bring_up_to_date(
    database: Database, version: str | None, wanted: str | None, create: bool
) -> None:
    if database.file and version is None:
        with database.engine.connect() as connection:
            # So that what is deleted goes back to the disk. Only an empty database can be told so.
            connection.exec_driver_sql("PRAGMA auto_vacuum = FULL")
    if wanted and version != wanted:
        with database.migrating() as connection:
            migrate(connection, wanted)
    if database.file and create:
        with database.engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        # Only a new connection finds the log's files, and so makes them private.
        database.engine.dispose()


def migrate(connection: Connection, version: str) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection, "version_table": VERSION_TABLE})
    config.set_main_option("script_location", "facegauge.server.db:migrations")
    command.upgrade(config, version)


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
        # The first read makes the files of the write-ahead log.
        connection.execute("PRAGMA schema_version")
        protect_sqlite_log(Path(url.database or ""))

    return engine


def _postgres_engine(url: URL) -> Engine:
    try:
        engine = create_engine(
            url,
            connect_args={"connect_timeout": 10, "client_encoding": "utf8"},
            pool_size=10,
            max_overflow=0,
            hide_parameters=True,
        )
    except ImportError as error:
        raise missing_extra("postgres", "PostgreSQL") from error

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: Any) -> None:
        # Times are read as text, which must look as it does in SQLite.
        connection.execute("SET datestyle = ISO")
        connection.commit()

    return engine

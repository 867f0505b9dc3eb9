"""The tables as they stand today. A change here needs a migration in migrations/versions."""

from datetime import UTC, datetime

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    DateTime,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    select,
    text,
)

metadata = MetaData()

#: A trial's outcomes. Only an answer is ever scored.
ANSWERED, TIMED_OUT = "answered", "timed out"
INTERRUPTED, IMAGE_FAULT = "interrupted", "image fault"
#: An answer that is scored as a skip is, and an examination's answer before it is submitted.
NOT_SUITABLE, DRAFT = "not suitable", "draft"
#: A query must spell this out, for the index to serve it.
FAULTS = f"outcome IN ('{INTERRUPTED}', '{IMAGE_FAULT}')"
#: The states of a hidden test: it is being stored, or its rows are being deleted.
UNFINISHED, DISCARDED = "unfinished", "discarded"


def now() -> datetime:
    """Times are stored in UTC, without a zone, which SQLite cannot hold."""
    return datetime.now(UTC).replace(tzinfo=None)


def part_of(table: str) -> ForeignKey:
    return ForeignKey(f"{table}.id", ondelete="CASCADE")


# Where ids appear in caches and addresses, `sqlite_autoincrement` stops SQLite from reusing them.
tests = Table(
    "tests",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("kind", Text, nullable=False),
    Column("settings", JSON, nullable=False),
    # Each form's name and its items' names.
    Column("forms", JSON, nullable=False),
    # The text of a bank.json. Any criteria in `settings` are laid over its own when it is loaded.
    Column("bank", Text),
    # Every image is padded to this length as it is sent.
    Column("image_bytes", Integer, nullable=False),
    # When the last of its rows was stored.
    Column("created_at", DateTime, nullable=False),
    Column("archived_at", DateTime),
    # Null unless the test is hidden.
    Column("state", Text),
    sqlite_autoincrement=True,
)
#: Whatever lists tests, or their sittings, must leave the hidden ones out.
VISIBLE_TEST = tests.c.state.is_(None)

items = Table(
    "items",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("test_id", Integer, part_of("tests"), nullable=False),
    Column("name", Text, nullable=False),
    Column("practice", Boolean, nullable=False),
    # Of the images, so that an item is recognised in another test or under another name.
    Column("fingerprint", Text, nullable=False),
    # The key. Triads: the odd image's number. Pairs: 1 for the same identity, else 0. Lists: the
    # mate's number, or one more than the last candidate's.
    Column("answer", Integer, nullable=False),
    Column("identities", JSON, nullable=False),
    Column("chosen_by", Text),
    Column("item_group", Text),
    UniqueConstraint("test_id", "practice", "name"),
)

images = Table(
    "images",
    metadata,
    Column("item_id", Integer, part_of("items"), primary_key=True),
    Column("number", Integer, primary_key=True),
    # As the items table names it.
    Column("name", Text, nullable=False),
    Column("jpeg", LargeBinary, nullable=False),
)

people = Table(
    "people",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    # The other columns of the tables that they were added from, such as email.
    Column("details", JSON(none_as_null=True)),
    sqlite_autoincrement=True,
)

# One person taking one test on one occasion.
sittings = Table(
    "sittings",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("test_id", Integer, part_of("tests"), nullable=False, index=True),
    Column("person_id", Integer, part_of("people"), nullable=False, index=True),
    Column("occasion", Text, nullable=False),
    # The group that the person had then.
    Column("group_name", Text),
    Column("form", Text),
    # The most items that will be given.
    Column("length", Integer, nullable=False),
    # Null once the link is revoked.
    Column("link_hash", Text, unique=True),
    Column("created_at", DateTime, nullable=False),
    Column("consented_at", DateTime),
    Column("finished_at", DateTime),
    Column("stop_reason", Text),
    Column("voided_at", DateTime),
    # With a key that only the administrator's browser holds, this gives the link again.
    Column("link_seed", Text),
    # The ids of the items that are kept for it, until it begins and they become trials.
    Column("held", JSON(none_as_null=True)),
    Index(
        "one_sitting_each",
        *("test_id", "person_id", "occasion"),
        unique=True,
        sqlite_where=text("voided_at IS NULL"),
        postgresql_where=text("voided_at IS NULL"),
    ),
    sqlite_autoincrement=True,
)
VISIBLE_SITTING = sittings.c.test_id.in_(select(tests.c.id).where(VISIBLE_TEST))

# So that a link which no longer works can say why.
old_links = Table(
    "old_links",
    metadata,
    Column("link_hash", Text, primary_key=True),
    Column("sitting_id", Integer, part_of("sittings"), nullable=False, index=True),
)

# A result as it was issued. A later one for the same sitting supersedes it.
issued = Table(
    "issued",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("sitting_id", Integer, part_of("sittings"), nullable=False, index=True),
    Column("issued_at", DateTime, nullable=False),
    Column("authorised_by", Text, nullable=False),
    Column("measure", Text, nullable=False),
    Column("score", Double),
    Column("lower", Double),
    Column("upper", Double),
    Column("verdict", Text),
    Column("bank", Text),
    Column("sheet", Text, nullable=False),
    # The reason is in the log.
    Column("withdrawn_at", DateTime),
    sqlite_autoincrement=True,
)

# What was done about a sitting's failed result.
follow_ups = Table(
    "follow_ups",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("sitting_id", Integer, part_of("sittings"), nullable=False, index=True),
    Column("made_at", DateTime, nullable=False),
    Column("account", Text, nullable=False),
    Column("follow_up", Text, nullable=False),
    sqlite_autoincrement=True,
)

# A row is written when an item is due to a person who has begun, and filled in as they take it.
trials = Table(
    "trials",
    metadata,
    Column("sitting_id", Integer, part_of("sittings"), primary_key=True),
    # From 1; practice counts up to 0.
    Column("number", Integer, primary_key=True),
    Column("item_id", Integer, part_of("items"), nullable=False, index=True),
    # Copies, so that the database itself refuses to give anyone an item twice. Practice items
    # may come again, and have no fingerprint here.
    Column("person_id", Integer, nullable=False),
    Column("fingerprint", Text),
    # The images' numbers from left to right, such as "312".
    Column("positions", Text, nullable=False),
    # Made up by the page that fetched the images. No other page may fetch them.
    Column("claim", Text),
    Column("sent_at", DateTime),
    Column("outcome", Text),
    # The number of the image or candidate chosen, wherever it stood. Pairs: the rating, from 1.
    Column("response", Integer),
    Column("response_ms", Double),
    Column("exposure_ms", Double),
    Column("tab_hidden", Boolean),
    Column("image_px", Integer),
    Column("device", Text),
    Column("saved_at", DateTime),
    # Whether the answer was given without the images, after the page had been opened again.
    Column("resumed", Boolean),
    UniqueConstraint("person_id", "fingerprint"),
    Index("faults", "sitting_id", sqlite_where=text(FAULTS), postgresql_where=text(FAULTS)),
)

# Each change that a taker makes in an examination: to an answer, or else to a note.
revisions = Table(
    "revisions",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("sitting_id", Integer, part_of("sittings"), nullable=False),
    # Made up by the page, so that a change which is sent again is stored once.
    Column("claim", Text, nullable=False),
    Column("number", Integer, nullable=False),
    Column("choice", Integer),
    Column("note", Text),
    Column("saved_at", DateTime, nullable=False),
    UniqueConstraint("sitting_id", "claim"),
    sqlite_autoincrement=True,
)

accounts = Table(
    "accounts",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("read_only", Boolean, nullable=False),
    Column("password_hash", Text, nullable=False),
    # Whether its owner chose the password, which the environment's must then not undo.
    Column("chosen", Boolean, nullable=False),
    # Set for an examiner's account.
    Column("person_id", Integer, part_of("people")),
    Index("one_account_each", "person_id", unique=True),
    sqlite_autoincrement=True,
)

logins = Table(
    "logins",
    metadata,
    Column("token_hash", Text, primary_key=True),
    Column("account_id", Integer, part_of("accounts"), nullable=False),
    Column("expires_at", DateTime, nullable=False),
)

# One row.
site = Table(
    "site",
    metadata,
    Column("id", Integer, primary_key=True),
    # Whom a taker should ask for help.
    Column("contact", Text),
    # Of the link that chooses the first password. Null once anyone has logged in.
    Column("setup_hash", Text),
)

# Triggers let no row be deleted, and let only an erasure's columns change: person_id to reason.
log = Table(
    "log",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("made_at", DateTime, nullable=False),
    Column("account", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("test", Text),
    Column("occasion", Text),
    Column("person_id", Integer, index=True),
    Column("old", Text),
    Column("new", Text),
    Column("reason", Text),
    sqlite_autoincrement=True,
)

login_attempts = Table(
    "login_attempts",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("address", Text, nullable=False),
    Column("made_at", DateTime, nullable=False),
)

# A command to run, and then its result.
jobs = Table(
    "jobs",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("command", Text, nullable=False),
    Column("title", Text, nullable=False),
    Column("account", Text, nullable=False),
    Column("state", Text, nullable=False, index=True),
    # The form's fields as they were typed, files apart.
    Column("options", JSON, nullable=False),
    Column("made_at", DateTime, nullable=False),
    # While it runs: who has it, when they last said so, and how often it has been begun.
    Column("worker", Text),
    Column("seen_at", DateTime),
    Column("attempts", Integer, nullable=False),
    Column("headline", Text, nullable=False),
    # By its state: the progress, the table's preview, the error, or the findings.
    Column("outcome", JSON, nullable=False),
    sqlite_autoincrement=True,
)

# A job's folder. Jobs that use the same file share its blob.
files = Table(
    "files",
    metadata,
    Column("job_id", Integer, part_of("jobs"), primary_key=True),
    Column("name", Text, primary_key=True),
    Column("blob", Text, nullable=False, index=True),
    Column("size", Integer, nullable=False),
)

# Small, so that storing a large file never keeps a taker's answer waiting.
chunks = Table(
    "chunks",
    metadata,
    Column("blob", Text, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("content", LargeBinary, nullable=False),
)

# Whom a stored table holds, recorded when it is read. Erasure works from this.
holdings = Table(
    "holdings",
    metadata,
    Column("blob", Text, primary_key=True),
    # The file's own name, which may stand for its person.
    Column("name", Text, primary_key=True),
    # Empty unless the file is a workbook.
    Column("sheet", Text, primary_key=True),
    # How it was read: the option that it was given for, and the text of any mapping.json.
    Column("option", Text, nullable=False),
    Column("mapping", Text),
    # The ids in its person columns.
    Column("people", JSON, nullable=False),
)

# A file or folder of a job that is one of its inputs, or that a form can offer.
sources = Table(
    "sources",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("job_id", Integer, part_of("jobs"), nullable=False, index=True),
    Column("path", Text, nullable=False),
    # The option that it is given for; null for an output.
    Column("option", Text),
    # What it holds; null if it is not to be offered.
    Column("kind", Text, index=True),
    Column("title", Text, nullable=False),
    # Its copies share this, so that it is offered once.
    Column("token", Text, nullable=False),
    # The test or the source that it was taken from, as a form names it; null for an upload.
    Column("taken_from", Text),
    # A table's groups and occasions, for forms to suggest.
    Column("labels", JSON(none_as_null=True)),
    sqlite_autoincrement=True,
)

# How tables with these headers were last read.
layouts = Table(
    "layouts",
    metadata,
    Column("headers_hash", Text, primary_key=True),
    Column("mapping", Text, nullable=False),
)

"""The tables as they stand today. A change here needs a migration in migrations/versions."""

from datetime import UTC, datetime

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    DateTime,
    Double,
    ForeignKey,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
)

metadata = MetaData()

#: A trial's outcomes. Only an answer is ever scored.
ANSWERED, TIMED_OUT, INTERRUPTED, IMAGE_FAULT = (
    "answered",
    "timed out",
    "interrupted",
    "image fault",
)


def now() -> datetime:
    """Times are stored in UTC, without a zone, which SQLite cannot hold."""
    return datetime.now(UTC).replace(tzinfo=None)


def _part_of(table: str) -> ForeignKey:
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
    # The text of a bank.json.
    Column("bank", Text),
    # Every image is padded to this length as it is sent.
    Column("image_bytes", Integer, nullable=False),
    Column("created_at", DateTime, nullable=False),
    sqlite_autoincrement=True,
)

items = Table(
    "items",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("test_id", Integer, _part_of("tests"), nullable=False),
    Column("name", Text, nullable=False),
    Column("practice", Boolean, nullable=False),
    # Of the images, so that an item is recognised in another test or under another name.
    Column("fingerprint", Text, nullable=False),
    # The key. Triads: the odd image's number. Pairs: 1 for the same identity, else 0.
    Column("answer", Integer, nullable=False),
    Column("identities", JSON, nullable=False),
    Column("chosen_by", Text),
    UniqueConstraint("test_id", "practice", "name"),
)

images = Table(
    "images",
    metadata,
    Column("item_id", Integer, _part_of("items"), primary_key=True),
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
    sqlite_autoincrement=True,
)

# One person taking one test on one occasion.
sittings = Table(
    "sittings",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("test_id", Integer, _part_of("tests"), nullable=False),
    Column("person_id", Integer, _part_of("people"), nullable=False, index=True),
    Column("occasion", Text, nullable=False),
    # Here and not with the person, who may be in another group in another test.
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
    UniqueConstraint("test_id", "person_id", "occasion"),
    sqlite_autoincrement=True,
)

# A row is written when an item is set aside for a person, and filled in as they take it.
trials = Table(
    "trials",
    metadata,
    Column("sitting_id", Integer, _part_of("sittings"), primary_key=True),
    # From 1; practice counts up to 0.
    Column("number", Integer, primary_key=True),
    Column("item_id", Integer, _part_of("items"), nullable=False, index=True),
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
    # Triads: the number of the image chosen, wherever it stood. Pairs: the rating, from 1.
    Column("response", Integer),
    Column("response_ms", Double),
    Column("exposure_ms", Double),
    Column("tab_hidden", Boolean),
    Column("image_px", Integer),
    Column("device", Text),
    Column("saved_at", DateTime),
    UniqueConstraint("person_id", "fingerprint"),
)

administrator = Table(
    "administrator",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("password_hash", Text, nullable=False),
)

logins = Table(
    "logins",
    metadata,
    Column("token_hash", Text, primary_key=True),
    Column("expires_at", DateTime, nullable=False),
)

login_attempts = Table(
    "login_attempts",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("address", Text, nullable=False),
    Column("made_at", DateTime, nullable=False),
)

"""Version 3: queues of cases, and what it takes to erase, delete and withdraw."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa
from alembic import op
from alembic.operations import BatchOperations

revision = "3"
down_revision = "2"


def upgrade() -> None:
    _index_the_people_in_files()
    op.add_column("tests", sa.Column("state", sa.Text))
    op.add_column("issued", sa.Column("withdrawn_at", sa.DateTime))
    op.add_column("items", sa.Column("item_group", sa.Text))
    op.create_index("ix_sittings_test_id", "sittings", ["test_id"])
    _create(
        "follow_ups",
        _reference("sitting_id", "sittings", "CASCADE", index=True),
        *_required(made_at=sa.DateTime, account=sa.Text, follow_up=sa.Text),
    )
    _keep_the_log_from_being_truncated()
    _add_queues()
    _add_cases()
    _add_monitoring()
    _add_ways_into_queues()


def _keep_the_log_from_being_truncated() -> None:
    """PostgreSQL's TRUNCATE fires no trigger on DELETE. SQLite has no such statement."""
    if op.get_bind().dialect.name != "sqlite":
        op.execute(
            "CREATE TRIGGER log_not_truncated BEFORE TRUNCATE ON log "
            "FOR EACH STATEMENT EXECUTE FUNCTION facegauge_append_only()"
        )


def _index_the_people_in_files() -> None:
    """Files that an earlier release stored are indexed by the first erasure."""
    op.create_table(
        "holdings",
        *(sa.Column(name, sa.Text, primary_key=True) for name in ("blob", "name", "sheet")),
        sa.Column("option", sa.Text, nullable=False),
        sa.Column("mapping", sa.Text),
        sa.Column("people", sa.JSON, nullable=False),
    )


def _add_queues() -> None:
    _create(
        "queues",
        sa.Column("name", sa.Text, nullable=False, unique=True),
        *_required(created_at=sa.DateTime, version=sa.Text),
        *_required(loads=sa.JSON, counts=sa.JSON),
        *_optional(archived_at=sa.DateTime, pace=sa.JSON),
        *_optional(monitored_at=sa.DateTime, monitored_state=sa.Text, monitor_problem=sa.Text),
    )
    _create(
        "policies",
        _reference("queue_id", "queues", "CASCADE", index=True),
        *_required(adopted_at=sa.DateTime, sha256=sa.Text, content=sa.Text, rates=sa.JSON),
    )
    _create(
        "examiners",
        _reference("queue_id", "queues", "CASCADE"),
        _reference("person_id", "people", "SET NULL", nullable=True, index=True),
        *_required(site=sa.Text, hours=sa.Double, is_absent=sa.Boolean, n_looks=sa.Integer),
        sa.UniqueConstraint("queue_id", "person_id"),
    )


def _add_cases() -> None:
    record = {"closed_at": sa.DateTime, "call": sa.Text, "log10_lr": sa.Double, "outcome": sa.Text}
    _create(
        "cases",
        _reference("queue_id", "queues", "CASCADE"),
        _reference("policy_id", "policies"),
        _reference("asked_id", "examiners", nullable=True),
        *_required(name=sa.Text, arrived_at=sa.DateTime, arrival_hash=sa.Text),
        _reference("item_id", "items", "SET NULL", nullable=True),
        *_required(is_planted=sa.Boolean, is_masked=sa.Boolean),
        *_optional(fingerprint=sa.Text),
        *_optional(threshold=sa.Double, site=sa.Text, item_group=sa.Text, machine_score=sa.JSON),
        *_optional(same=sa.Boolean, worked_at=sa.Text, asked_at=sa.DateTime),
        *_optional(**record, note=sa.Text, urgency=sa.Double),
        sa.UniqueConstraint("queue_id", "name"),
    )
    op.create_index("cases_in_order", "cases", ["queue_id", "id"])
    for name, columns, condition in (
        ("drawn_cases", ["item_id"], sa.text("item_id IS NOT NULL")),
        ("open_cases", ["queue_id", "id"], sa.text("closed_at IS NULL")),
        ("worklists", ["asked_id", "id"], sa.text("closed_at IS NULL")),
        ("referrals", ["queue_id", "urgency"], sa.text("urgency IS NOT NULL")),
    ):
        op.create_index(name, "cases", columns, sqlite_where=condition, postgresql_where=condition)
    op.create_table(
        "case_images",
        _reference("case_id", "cases", "CASCADE", primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True),
        *_required(jpeg=sa.LargeBinary),
    )
    _create(
        "looks",
        _reference("case_id", "cases", "CASCADE"),
        _reference("examiner_id", "examiners"),
        *_required(asked_at=sa.DateTime, ended_at=sa.DateTime, outcome=sa.Text),
        *_optional(rating=sa.Double, note=sa.Text, entered_by=sa.Text),
        sa.UniqueConstraint("case_id", "examiner_id"),
    )
    op.create_index("looks_of_examiner", "looks", ["examiner_id", "id"])
    _create(
        "case_amendments",
        _reference("case_id", "cases", "CASCADE", index=True),
        _reference("examiner_id", "examiners", nullable=True),
        *_required(made_at=sa.DateTime, account=sa.Text, action=sa.Text, reason=sa.Text),
        *_optional(old=sa.Text, new=sa.Text, **record),
    )


def _add_monitoring() -> None:
    op.create_table(
        "plantings",
        _reference("queue_id", "queues", "CASCADE", primary_key=True),
        _reference("test_id", "tests", "SET NULL", nullable=True),
        *_required(share=sa.Double, scores=sa.JSON, tells=sa.Boolean),
    )
    op.create_table(
        "exposures",
        _reference("examiner_id", "examiners", "CASCADE", primary_key=True),
        sa.Column("fingerprint", sa.Text, primary_key=True),
    )
    _create(
        "alerts",
        _reference("queue_id", "queues", "CASCADE", index=True),
        *_required(about=sa.Text, who=sa.Text, date=sa.Date, since=sa.Date),
        *_required(kind=sa.Text, seen=sa.Text, action=sa.Text),
        *_optional(response=sa.Text, responded_by=sa.Text, responded_at=sa.DateTime),
    )


def _add_ways_into_queues() -> None:
    """Tokens for the API, and examiners' accounts."""
    _create(
        "api_tokens",
        sa.Column("name", sa.Text, nullable=False, unique=True),
        sa.Column("token_hash", sa.Text, nullable=False, unique=True),
        *_required(created_at=sa.DateTime),
    )
    with _altering("accounts") as batch:
        batch.add_column(sa.Column("person_id", sa.Integer))
        batch.create_foreign_key("account_of", "people", ["person_id"], ["id"], ondelete="CASCADE")
    op.create_index("one_account_each", "accounts", ["person_id"], unique=True)


@contextmanager
def _altering(table: str) -> Iterator[BatchOperations]:
    """SQLite rebuilds the table, which would set its counter back to the highest id still there."""
    connection, named = op.get_bind(), {"name": table}
    last_id = None
    if connection.dialect.name == "sqlite":
        counter = sa.text("SELECT seq FROM sqlite_sequence WHERE name = :name")
        last_id = connection.scalar(counter, named)
    with op.batch_alter_table(table, table_kwargs={"sqlite_autoincrement": True}) as batch:
        yield batch
    if last_id is not None:
        put_back = sa.text("UPDATE sqlite_sequence SET seq = :last WHERE name = :name")
        connection.execute(put_back, named | {"last": last_id})


def _create(table: str, *parts: Any) -> None:
    number = sa.Column("id", sa.Integer, primary_key=True)
    op.create_table(table, number, *parts, sqlite_autoincrement=True)


def _reference(
    name: str, table: str, ondelete: str | None = None, nullable: bool = False, **more: Any
) -> sa.Column[int]:
    key = sa.ForeignKey(f"{table}.id", ondelete=ondelete)
    return sa.Column(name, sa.Integer, key, nullable=nullable, **more)


def _required(**types: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name, kind in types.items()]


def _optional(**types: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name, kind in types.items()]

"""Reads what is stored into tables, for the pages and for `export`."""

from collections.abc import Sequence
from typing import Any

import polars as pl
from sqlalchemy import (
    ColumnElement,
    Connection,
    DateTime,
    Row,
    Select,
    Text,
    case,
    cast,
    func,
    select,
    text,
)

from facegauge.io.cells.ids import natural_order
from facegauge.progress import track
from facegauge.server.db.catalogue import NotFoundError, StoredTest, is_closed
from facegauge.server.db.database import in_parts
from facegauge.server.db.schema import (
    ANSWERED,
    DRAFT,
    FAULTS,
    IMAGE_FAULT,
    INTERRUPTED,
    NOT_SUITABLE,
    TIMED_OUT,
    VISIBLE_SITTING,
    VISIBLE_TEST,
    images,
    issued,
    items,
    jobs,
    log,
    people,
    revisions,
    sittings,
    tests,
    trials,
)

NOT_STARTED, IN_PROGRESS, FINISHED, REVOKED = "not started", "in progress", "finished", "revoked"
VOID = "void"
#: The outcomes that a score allows for. An image that failed to load is an item not given.
GIVEN = (ANSWERED, NOT_SUITABLE, TIMED_OUT, INTERRUPTED)
_STANDING = sittings.c.voided_at.is_(None)
_PROGRESS = [
    func.count(case((condition, 1))).label(name)
    for name, condition in {
        "n_answered": trials.c.outcome.in_([ANSWERED, NOT_SUITABLE]),
        "n_drafts": trials.c.outcome == DRAFT,
        "n_timed_out": trials.c.outcome == TIMED_OUT,
        "n_faults": trials.c.outcome.in_([INTERRUPTED, IMAGE_FAULT]),
        "n_tab_hidden": trials.c.tab_hidden,
    }.items()
]
#: Rows are read so many at a time, and progress is shown from so many on.
_PART, _LONG = 2_000, 100_000


def frame_of(
    connection: Connection, query: Select[*tuple[Any, ...]], expected: int = 0
) -> pl.DataFrame:
    """The query's rows, in its own types even if there are none. `expected` is for progress."""
    columns = query.selected_columns
    # Times come as text: making a Python object of each would take longer than all the rest.
    times = [column.name for column in columns if isinstance(column.type, DateTime)]
    query = query.with_only_columns(
        *(cast(c, Text).label(c.name) if c.name in times else c for c in columns),
        maintain_column_froms=True,
    )
    schema = {column.name: column.type.python_type for column in query.selected_columns}
    # A part at a time, because millions of rows would fill the memory as Python objects.
    parts = connection.execute(query.execution_options(yield_per=_PART)).partitions()
    if expected > _LONG:
        parts = track(parts, "Reading answers", expected // _PART + 1)
    frames = [pl.DataFrame(list(zip(*part, strict=True)), schema, orient="col") for part in parts]
    frame = pl.concat(frames, rechunk=True) if frames else pl.DataFrame(schema=schema)
    if not times:
        return frame
    return frame.with_columns(pl.col(times).str.to_datetime("%F %T%.f", time_unit="us"))


def sittings_table(
    connection: Connection,
    test_id: int,
    *,
    among: Sequence[int] | None = None,
    counted: bool = True,
) -> pl.DataFrame:
    """One row for each sitting, in the order of enrolment; if `counted`, with its progress.

    The sittings' ids in `among` narrow it down.
    """
    query = _sittings_query(counted).where(sittings.c.test_id == test_id)
    return frame_of(connection, query if among is None else query.where(sittings.c.id.in_(among)))


def sittings_of(connection: Connection, person_id: int) -> pl.DataFrame:
    """A person's rows of `sittings_table` in all of their tests, each with its `test_id`."""
    query = _sittings_query(counted=True).add_columns(sittings.c.test_id)
    return frame_of(connection, query.where(sittings.c.person_id == person_id, VISIBLE_SITTING))


def _sittings_query(counted: bool) -> Select[*tuple[Any, ...]]:
    status = case(
        (sittings.c.voided_at.is_not(None), VOID),
        (sittings.c.finished_at.is_not(None), FINISHED),
        (sittings.c.link_hash.is_(None), REVOKED),
        (sittings.c.consented_at.is_(None), NOT_STARTED),
        else_=IN_PROGRESS,
    )
    query = select(
        sittings.c.id.label("sitting_id"),
        sittings.c.person_id,
        people.c.name.label("person"),
        sittings.c.group_name.label("group"),
        *sittings.c["occasion", "form"],
        status.label("status"),
        sittings.c.length,
        *(_PROGRESS if counted else ()),
        *sittings.c["stop_reason", "consented_at", "finished_at"],
    ).join_from(sittings, people)
    if counted:
        taken = (trials.c.sitting_id == sittings.c.id) & (trials.c.number > 0)
        query = query.add_columns(func.max(trials.c.saved_at).label("last_saved_at"))
        query = query.outerjoin(trials, taken).group_by(sittings.c.id, people.c.id)
    return query.order_by(sittings.c.id)


def occasions_in_order(connection: Connection, test_id: int) -> list[str]:
    """Those on which anyone has finished, in the order in which they were begun."""
    query = (
        select(sittings.c.occasion)
        .where(sittings.c.test_id == test_id, sittings.c.finished_at.is_not(None), _STANDING)
        .group_by(sittings.c.occasion)
        .order_by(func.min(sittings.c.consented_at), func.min(sittings.c.id))
    )
    return list(connection.scalars(query))


def n_faults(connection: Connection, test_id: int) -> int:
    query = select(func.count()).join_from(trials, sittings).where(sittings.c.test_id == test_id)
    return connection.scalar(query.where(trials.c.number > 0, text(FAULTS))) or 0


def trials_table(connection: Connection, test: StoredTest, expected: int) -> pl.DataFrame:
    """Every trial whose images were sent, practice apart, as it was stored and without the key."""
    observed = ("positions", "response_ms", "exposure_ms", "tab_hidden", "device", "image_px")
    stored = select(
        *trials.c["sitting_id", "item_id"],
        trials.c.number.label("trial"),
        *trials.c["outcome", "response", *observed, "sent_at", "saved_at", "resumed"],
    ).where(
        trials.c.sitting_id.in_(select(sittings.c.id).where(sittings.c.test_id == test.id)),
        trials.c.number > 0,
        trials.c.sent_at.is_not(None),
    )
    shown = (
        select(
            images.c.item_id,
            items.c.name.label("item"),
            (images.c.number - test.kind.n_fixed).label("response"),
            images.c.name.label("chosen_image"),
        )
        .join_from(images, items)
        .where(items.c.test_id == test.id)
    )
    # Joined here, where a name is not read again for every answer.
    names = frame_of(connection, shown)
    response = ("rating",) if test.kind.is_rated else ("response", "chosen_image")
    return (
        frame_of(connection, stored, expected)
        .join(names.select("item_id", "item").unique(), on="item_id")
        .join(names.drop("item"), on=["item_id", "response"], how="left")
        .with_columns(rating="response")
        .select(
            "sitting_id", "trial", "item", "outcome", *response, *observed, "^.*_at$", "resumed"
        )
        .sort("sitting_id", "trial")
    )


def items_table(connection: Connection, test: StoredTest) -> pl.DataFrame:
    """The test's items, as `build` writes them."""
    query = select(*images.c["item_id", "number", "name"]).join(items).filter_by(test_id=test.id)
    shown: dict[int, dict[str, str]] = {}
    for image in connection.execute(query.order_by(images.c.number)):
        shown.setdefault(image.item_id, {})[test.kind.image_columns[image.number - 1]] = image.name
    rows = [
        {"item": item.name, **shown[item.id]}
        | dict(zip(test.kind.columns("identity"), item.identities, strict=False))
        | {"group": item.item_group, "chosen_by": item.chosen_by}
        for item in test.items
    ]
    table = pl.DataFrame(rows, infer_schema_length=None).hstack(test.written_keys())
    return table.select(column.name for column in table if column.count())


def revisions_table(connection: Connection, test: StoredTest) -> pl.DataFrame:
    """An examination's changes in the order made. Each is an `answer` in words, or a `note`."""
    trial = (trials.c.sitting_id == revisions.c.sitting_id) & (
        trials.c.number == revisions.c.number
    )
    query = (
        select(
            revisions.c.sitting_id,
            items.c.name.label("item"),
            *revisions.c["saved_at", "choice", "note"],
        )
        .join_from(revisions, trials, trial)
        .join(items)
        .where(items.c.test_id == test.id)
        .order_by(revisions.c.id)
    )
    table = frame_of(connection, query).rename({"choice": "answer"})
    return table.with_columns(in_words(pl.col("answer"), test))


def in_words(responses: pl.Expr, test: StoredTest) -> pl.Expr:
    """Stored responses as the test's labels for them."""
    return responses.replace_strict(
        dict(enumerate(test.labels, 1)), default=None, return_dtype=pl.String
    )


def answers_table(connection: Connection, sitting_ids: Sequence[int]) -> pl.DataFrame:
    """`sitting_id,item,response,outcome,positions,response_ms`: all that a verdict needs."""
    observed = trials.c["response", "outcome", "positions", "response_ms"]
    query = (
        select(trials.c.sitting_id, items.c.name.label("item"), *observed)
        .join_from(trials, items)
        .where(trials.c.number > 0, trials.c.outcome.in_(GIVEN))
    )
    parts = list(in_parts(sitting_ids)) or [[]]
    return pl.concat(frame_of(connection, query.where(trials.c.sitting_id.in_(p))) for p in parts)


def jobs_table(connection: Connection, most: int | None = None) -> pl.DataFrame:
    """The jobs, newest first."""
    query = select(*jobs.c["id", "title", "state", "headline", "account", "made_at"])
    return frame_of(connection, query.order_by(jobs.c.id.desc()).limit(most))


def tests_table(connection: Connection) -> list[dict[str, Any]]:
    """Each test with its head counts and `is_closed`, newest first."""
    n_items = select(func.count()).where(items.c.test_id == tests.c.id, ~items.c.practice)
    n_links = select(func.count()).where(sittings.c.test_id == tests.c.id, _STANDING)
    query = select(
        *tests.c["id", "name", "kind", "created_at", "archived_at"],
        tests.c.settings["adaptive"].as_boolean().label("adaptive"),
        tests.c.settings["closes"].as_string().label("closes"),
        n_items.scalar_subquery().label("n_items"),
        n_links.scalar_subquery().label("n_links"),
        n_links.where(sittings.c.finished_at.is_not(None)).scalar_subquery().label("n_finished"),
    )
    query = query.where(VISIBLE_TEST).order_by(tests.c.id.desc())
    return [
        row._asdict() | {"is_closed": is_closed(row.archived_at is not None, row.closes)}
        for row in connection.execute(query)
    ]


def people_table(connection: Connection) -> pl.DataFrame:
    theirs = (sittings.c.person_id == people.c.id) & _STANDING & VISIBLE_SITTING
    query = (
        select(
            people.c.id.label("person_id"),
            people.c.name.label("person"),
            cast(people.c.details, Text).label("details"),
            func.count(sittings.c.id).label("n_links"),
            func.count(sittings.c.finished_at).label("n_finished"),
            func.max(sittings.c.finished_at).label("finished_at"),
        )
        .select_from(people.outerjoin(sittings, theirs))
        .group_by(people.c.id)
    )
    table = frame_of(connection, query)
    return table[natural_order(table["person"])] if table.height else table


def issued_table(connection: Connection, test_id: int) -> pl.DataFrame:
    """Every result that was issued, without its sheet, the earliest first."""
    return _issued(connection, sittings.c.test_id == test_id)


def issued_to(connection: Connection, person_id: int) -> pl.DataFrame:
    """A person's rows of `issued_table`, in all of their tests."""
    return _issued(connection, sittings.c.person_id == person_id)


def _issued(connection: Connection, whose: ColumnElement[bool]) -> pl.DataFrame:
    columns = (column for column in issued.c if column.name not in ("id", "sheet"))
    query = select(issued.c.id.label("number"), *columns).join(sittings)
    return frame_of(connection, query.where(whose).order_by(issued.c.id))


def log_table(connection: Connection, person_id: int | None = None) -> pl.DataFrame:
    query = select(
        log.c.id.label("number"),
        *log.c["made_at", "account", "action", "test", "occasion"],
        people.c.name.label("person"),
        *log.c["old", "new", "reason"],
    ).outerjoin_from(log, people, log.c.person_id == people.c.id)
    query = query if person_id is None else query.where(log.c.person_id == person_id)
    return frame_of(connection, query.order_by(log.c.id))


def in_utc(table: pl.DataFrame) -> pl.DataFrame:
    """The table with its times marked as UTC, to the millisecond."""
    return table.with_columns(
        pl.col(pl.Datetime).dt.cast_time_unit("ms").dt.replace_time_zone("UTC")
    )


def with_dates(progress: pl.DataFrame) -> pl.DataFrame:
    """The sittings with `date`: the day on which each was taken, in UTC, or its first and last."""
    first, last = (pl.col(name).dt.strftime("%F") for name in ("consented_at", "last_saved_at"))
    span = pl.when(first != last).then(first + " to " + last).otherwise(first)
    return progress.with_columns(date=span)


def find_person(connection: Connection, person_id: int) -> Row[Any]:
    if (row := connection.execute(select(people).filter_by(id=person_id)).first()) is None:
        raise NotFoundError
    return row

"""The stored tests, found by name and loaded."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import polars as pl
from sqlalchemy import BindParameter, Connection, Row, bindparam, func, insert, select, update

from facegauge.core import Bank
from facegauge.core.item_kinds import KINDS
from facegauge.errors import InputError
from facegauge.io.bank import bank_from_bytes
from facegauge.io.cells.text import plain_name
from facegauge.server.db.database import Database, in_parts
from facegauge.server.db.log import Actor
from facegauge.server.db.schema import VISIBLE_TEST, images, items, site, tests
from facegauge.server.definition import Definition
from facegauge.server.options import Settings
from facegauge.spelling import option


class NotFoundError(LookupError):
    """The test, person, sitting or link does not exist, or no longer does."""


@dataclass(frozen=True)
class StoredItem:
    id: int
    name: str
    practice: bool
    fingerprint: str
    answer: int
    identities: Sequence[str]
    chosen_by: str | None
    item_group: str | None


@dataclass(frozen=True, eq=False)
class StoredTest(Definition):
    """Its items, and how they are given, never change, so a process may keep this."""

    id: int
    name: str
    items: Sequence[StoredItem]
    practice: Sequence[StoredItem]
    #: Every image is padded to this length as it is sent.
    image_bytes: int
    is_archived: bool

    @property
    def is_closed(self) -> bool:
        """By the archiving and the closing date that the test had when it was loaded."""
        return is_closed(self.is_archived, self.settings.closes)

    @cached_property
    def by_id(self) -> dict[int, StoredItem]:
        return {item.id: item for item in (*self.items, *self.practice)}

    @cached_property
    def by_form(self) -> dict[str | None, list[StoredItem]]:
        """Each form's items. A test without forms has one, named None."""
        named = {item.name: item for item in self.items}
        if not self.forms:
            return {None: list(self.items)}
        return {form: [named[name] for name in names] for form, names in self.forms.items()}

    def written_keys(self) -> pl.DataFrame:
        """The items' keys, in the columns that an item table has for them."""
        return pl.DataFrame(self.kind.written(np.array([item.answer for item in self.items])))


_WANTED: BindParameter[Sequence[int]] = bindparam("tests", expanding=True)
_FIRST_ITEM = select(func.min(items.c.id)).where(items.c.test_id == tests.c.id).correlate(tests)
_N_IMAGES = select(func.count()).where(images.c.item_id == _FIRST_ITEM.scalar_subquery())
_TESTS = select(tests, _N_IMAGES.scalar_subquery().label("n_images")).where(
    tests.c.id.in_(_WANTED), VISIBLE_TEST
)
_ITEMS = (
    select(items.c.test_id, *(items.c[each.name] for each in fields(StoredItem)))
    .where(items.c.test_id.in_(_WANTED))
    .order_by(items.c.id)
)


def is_closed(is_archived: bool, closes: str | None) -> bool:
    """Whether a test's links are dead: it is archived, or its last day has passed on the server."""
    today = datetime.now().astimezone().date().isoformat()
    return is_archived or (closes is not None and closes < today)


def require_open(connection: Connection, test_id: int) -> None:
    """Refuse to hand out a link that would not open."""
    query = select(*tests.c["name", "archived_at", "settings"]).filter_by(id=test_id)
    if (test := connection.execute(query.where(VISIBLE_TEST)).first()) is None:
        raise NotFoundError
    if test.archived_at:
        raise InputError(
            f"the test {test.name!r} is archived, so its links do not open",
            "Bring it back on its page first.",
        )
    if is_closed(False, closes := test.settings.get("closes")):
        raise InputError(
            f"the test {test.name!r} closed after {closes}, so its links do not open",
            "Change its closing date on its page first.",
        )


def names_of_tests(connection: Connection) -> dict[str, int]:
    query = select(tests.c.name, tests.c.id).where(VISIBLE_TEST).order_by(tests.c.id)
    return {row.name: row.id for row in connection.execute(query)}


def require_unused(connection: Connection, name: str) -> None:
    if name in names_of_tests(connection):
        raise InputError(
            f"a test named {name!r} already exists", "Choose another name.", field="name"
        )


def find_test(database: Database, name: str | None) -> StoredTest:
    """The test of this name or, with no name, the only one. Anything else is an InputError."""
    with database.reading() as connection:
        known = names_of_tests(connection)
        if name is None and len(known) == 1:
            (name,) = known
        elif name is not None and name not in known:
            # It may have been typed with other spaces, or with its accents in another form.
            name = plain_name(name)
        if name in known:
            return load_test(connection, known[name])
    if not known:
        raise InputError("it holds no test", "Create one with serve.", source=database.name)
    raise InputError(
        f"it holds {len(known)} tests" if name is None else f"it holds no test named {name!r}",
        f"Choose one with {option('test')}: {', '.join(map(repr, known))}.",
        source=database.name,
    )


def load_test(connection: Connection, test_id: int) -> StoredTest:
    if (test := load_tests(connection, [test_id]).get(test_id)) is None:
        raise NotFoundError
    return test


def load_tests(connection: Connection, test_ids: Sequence[int]) -> dict[int, StoredTest]:
    """Those of these tests that exist, by their ids."""
    loaded: dict[int, StoredTest] = {}
    for some in in_parts(test_ids):
        rows = connection.execute(_TESTS, {"tests": some}).all()
        stored: defaultdict[int, list[StoredItem]] = defaultdict(list)
        for test_id, *item in connection.execute(_ITEMS, {"tests": [row.id for row in rows]}):
            stored[test_id].append(StoredItem(*item))
        loaded |= {row.id: _test_from(row, stored[row.id]) for row in rows if row.id in stored}
    return loaded


def _test_from(row: Row[Any], stored: list[StoredItem]) -> StoredTest:
    conclusions = tuple(row.settings.get("conclusions", ()))
    return StoredTest(
        kind=KINDS[row.kind].sized(row.n_images),
        settings=Settings(**row.settings | {"conclusions": conclusions}),
        forms=row.forms,
        bank=row.bank and _parsed_bank(row.bank),
        id=row.id,
        name=row.name,
        items=[item for item in stored if not item.practice],
        practice=[item for item in stored if item.practice],
        image_bytes=row.image_bytes,
        is_archived=row.archived_at is not None,
    )


@lru_cache(maxsize=64)
def _parsed_bank(content: str) -> Bank:
    return bank_from_bytes(content.encode())


def image_of(database: Database, item_id: int, number: int) -> bytes:
    """The JPEG of one of an item's images, which count from 1."""
    query = select(images.c.jpeg).select_from(images.join(items).join(tests))
    query = query.where(images.c.item_id == item_id, images.c.number == number, VISIBLE_TEST)
    with database.reading() as connection:
        jpeg: bytes | None = connection.scalar(query)
    if jpeg is None:
        raise NotFoundError
    return jpeg


def contact_of(connection: Connection) -> str | None:
    """Whom a taker should ask for help."""
    contact: str | None = connection.scalar(select(site.c.contact))
    return contact


def set_contact(database: Database, contact: str, by: Actor) -> None:
    new = checked_label(contact, "contact") if contact.strip() else None
    with database.writing() as connection:
        if (old := contact_of(connection)) != new:
            if not connection.execute(update(site).values(contact=new)).rowcount:
                connection.execute(insert(site), {"id": 1, "contact": new})
            by.record(connection, "changed whom takers should ask", old=old, new=new)


def checked_label(given: object, what: str) -> str:
    """The text as a name that is fit to store and show. `what` names it in the refusal."""
    text = plain_name(str(given))
    if not 0 < len(text) <= 200 or any(char < " " for char in text):
        raise InputError(
            f"the {what} cannot be {text[:40]!r}", "Give 1 to 200 characters, on one line."
        )
    return text

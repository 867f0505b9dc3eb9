"""The ids that people had before a rename or a merge.

A list that has one may mean that person, or someone who really owns it. So each is reserved, and
no list may use it, until the administrator frees it. The log is the record of both.
"""

from sqlalchemy import Connection, select

from facegauge.io.cells.text import plain_name
from facegauge.server.db.log import MERGED, RENAMED
from facegauge.server.db.schema import log, people

FREED = "freed a former id"


def reserved_ids(connection: Connection) -> dict[str, str]:
    """Each former id that is nobody's now and has not been freed, with its person's present id."""
    entries = (
        select(log.c.action, log.c.old, people.c.name)
        .join_from(log, people, log.c.person_id == people.c.id)
        .where(log.c.action.in_([RENAMED, MERGED, FREED]), log.c.old.is_not(None))
        .order_by(log.c.id)
    )
    reserved: dict[str, str] = {}
    for action, former, present in connection.execute(entries):
        if action == FREED:
            reserved.pop(former, None)
        else:
            reserved[plain_name(former)] = present
    if not reserved:
        return reserved
    for name in connection.scalars(select(people.c.name)):
        reserved.pop(plain_name(name), None)
    return reserved


def reserved_for(connection: Connection, person: str) -> list[str]:
    """The reserved ids of the person who now has this id."""
    return [former for former, present in reserved_ids(connection).items() if present == person]


def former_ids(connection: Connection, person_id: int) -> list[str]:
    """Every id that the person has had, whether or not it is still reserved."""
    renamings = (log.c.person_id == person_id) & log.c.action.in_([RENAMED, MERGED])
    return [name for name in connection.scalars(select(log.c.old).where(renamings)) if name]

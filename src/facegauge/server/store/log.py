"""Who did what, and when. An entry is written in the transaction of the change that it records."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from sqlalchemy import Connection, insert, select, update

from facegauge.errors import InputError
from facegauge.server.store.schema import log, now

#: These entries hold a former id of their person.
RENAMED, MERGED = "renamed a person", "merged two people"
_LONGEST_REASON = 1000
_ERASED = "[erased]"


@dataclass(frozen=True)
class Actor:
    """Who is making a change, and why."""

    name: str
    reason: str = ""

    def record(self, connection: Connection, action: str, **about: object) -> None:
        """`about` holds any of the log's test, occasion, person_id, old and new."""
        entry = {"made_at": now(), "account": self.name, "action": action}
        reason = self.reason.replace("\0", "").strip()[:_LONGEST_REASON] or None
        connection.execute(insert(log), entry | about | {"reason": reason})

    def amend(self, connection: Connection, action: str, **about: object) -> None:
        if not self.reason.strip():
            raise InputError(
                "nothing was changed", "Give a reason, which goes into the log.", field="reason"
            )
        self.record(connection, action, **about)


COMMAND_LINE = Actor("(command line)")


def as_text(details: Mapping[str, object]) -> str:
    return "; ".join(f"{name}: {value}" for name, value in details.items())


def former_ids(connection: Connection, person_id: int) -> list[str]:
    renamings = (log.c.person_id == person_id) & log.c.action.in_([RENAMED, MERGED])
    return [name for name in connection.scalars(select(log.c.old).where(renamings)) if name]


def erase(connection: Connection, person_id: int, names: Collection[str]) -> None:
    """Empty the entries about a person, and take their names out of all other reasons."""
    theirs = log.c.person_id == person_id
    # A shorter id, such as 7, would be found in counts and marks.
    known = [name for name in {*names, *former_ids(connection, person_id)} if len(name) > 2]
    nothing = dict.fromkeys(("person_id", "old", "reason")) | {"new": _ERASED}
    connection.execute(update(log).where(theirs).values(nothing))
    alternatives = "|".join(map(re.escape, sorted(known, key=len, reverse=True)))
    pattern = re.compile(rf"(?<!\w)({alternatives})(?!\w)", re.IGNORECASE)
    reasons = select(log.c.id, log.c.reason).where(log.c.reason.is_not(None))
    for number, reason in connection.execute(reasons).all() if known else ():
        if (cleaned := pattern.sub(_ERASED, reason)) != reason:
            connection.execute(update(log).where(log.c.id == number).values(reason=cleaned))

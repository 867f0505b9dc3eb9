"""Gives a list of people their links to one occasion of a test: all of them, or none."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from sqlalchemy import Connection, Row, bindparam, insert, select, update

from facegauge.io.cells.text import plain_name
from facegauge.server.db.catalogue import StoredTest, checked_label, require_open
from facegauge.server.db.database import Database
from facegauge.server.db.large_tests import clear_leftovers
from facegauge.server.db.log import Actor, as_text
from facegauge.server.db.schema import now, people, sittings, tests
from facegauge.server.sittings.assignment import History, choose_form, histories, new_to
from facegauge.server.sittings.former_ids import reserved_ids
from facegauge.server.sittings.links import Invitation, LinkMaker
from facegauge.server.sittings.roster import Entry, require_same_people
from facegauge.words import count

_ALREADY_ADDED = (
    "already added for this occasion. To test them again, name a new occasion; to replace a lost "
    "link, open their page"
)
_NOTHING_NEW = (
    "every item has been given to them already, and nobody gets an item twice. Make a test of "
    "new items; or, if an unused link holds these, remove that link on their page"
)


def enrol(
    database: Database,
    test: StoredTest,
    entries: Sequence[Entry],
    occasion: str,
    maker: LinkMaker,
    by: Actor,
    keep: Callable[[list[Invitation]], None] = lambda _: None,
) -> list[Invitation]:
    """Add the people, and return each one's link, or the reason why they have no new one.

    `keep` is given the links first, and nothing is stored unless it returns.
    """
    occasion = checked_label(occasion, "occasion")
    # Until a deleted test is cleared, its items count as given.
    clear_leftovers(database)
    with database.writing() as connection:
        # Holding the test makes two enrolments take turns.
        connection.execute(select(tests.c.id).filter_by(id=test.id).with_for_update(key_share=True))
        stored = store_people(connection, entries, by)
        past = histories(connection, [person_id for person_id, _ in stored])
        enrolment = _Enrolment(connection, test, occasion, maker, by)
        links = [enrolment.add(entry, person_id, past[person_id]) for person_id, entry in stored]
        if enrolment.rows:
            require_open(connection, test.id)
            connection.execute(insert(sittings), enrolment.rows)
            made = count(len(enrolment.rows), "link")
            by.record(connection, "added people", test=test.name, occasion=occasion, new=made)
        keep(links)
    return links


def store_people(
    connection: Connection, entries: Sequence[Entry], by: Actor
) -> list[tuple[int, Entry]]:
    """Each entry's person, made if need be, and the entry with all that is known of them."""

    def everyone() -> dict[str, Row[Any]]:
        rows = connection.execute(select(people).order_by(people.c.id.desc()))
        return {plain_name(row.name): row for row in rows}

    known = everyone()
    stored = {name: row.details or {} for name, row in known.items()}
    require_same_people(entries, stored, reserved_ids(connection))
    new = [{"name": e.person, "details": e.details} for e in entries if e.person not in known]
    if new:
        connection.execute(insert(people), new)
        known = everyone()
    identified, changes = [], []
    for entry in entries:
        person = known[entry.person]
        old = person.details or {}
        details = {**old, **entry.details}
        if details != old:
            changes.append({"person": person.id, "details": details})
        if lost := {name: cell for name, cell in old.items() if details[name] != cell}:
            texts = {"old": as_text(lost), "new": as_text({name: details[name] for name in lost})}
            by.record(connection, "changed a person's details", person_id=person.id, **texts)
        identified.append((person.id, Entry(person.name, entry.group, details)))
    if changes:
        connection.execute(update(people).where(people.c.id == bindparam("person")), changes)
    return identified


class _Enrolment:
    """One occasion of one test, with a running count of the forms given."""

    def __init__(
        self, connection: Connection, test: StoredTest, occasion: str, maker: LinkMaker, by: Actor
    ) -> None:
        self.connection, self.test, self.occasion = connection, test, occasion
        self.maker, self.by = maker, by
        self.rows: list[dict[str, Any]] = []
        self.overall: Counter[str | None] = Counter()
        self.by_group: defaultdict[str | None, Counter[str | None]] = defaultdict(Counter)
        self.earlier: defaultdict[int, list[Row[*tuple[Any, ...]]]] = defaultdict(list)
        #: Each person's group in their latest sitting, void or not: of all, and of this occasion.
        self.latest_group: dict[int, str | None] = {}
        self.occasion_group: dict[int, str | None] = {}
        columns = sittings.c["id", "person_id", "occasion", "group_name", "form", "consented_at"]
        query = select(*columns, sittings.c.voided_at).filter_by(test_id=test.id).order_by("id")
        for row in connection.execute(query):
            self.latest_group[row.person_id] = row.group_name
            if row.occasion == occasion:
                self.occasion_group[row.person_id] = row.group_name
            if row.voided_at:
                continue
            self.earlier[row.person_id].append(row)
            if row.occasion == occasion:
                self._count(row.group_name, row.form)

    def add(self, entry: Entry, person_id: int, history: History) -> Invitation:
        """The person's link, whose sitting is added to `rows`; or the reason why they get none."""
        test, before = self.test, self.earlier[person_id]
        invite = partial(Invitation, entry.person, occasion=self.occasion, details=entry.details)
        if same := next((row for row in before if row.occasion == self.occasion), None):
            group, change = self._regroup(same, entry.group)
            return invite(group=group, note=_ALREADY_ADDED + change)
        earlier_group = self.occasion_group.get(person_id, self.latest_group.get(person_id))
        group = entry.group or earlier_group
        had = [row.form for row in before]
        form = choose_form(test, history, had, self.by_group[group], self.overall)
        unmet, knows_a_face = new_to(history, test, form)
        if not unmet:
            return invite(group=group, note=_NOTHING_NEW)
        most = test.settings.max_items if test.settings.adaptive else len(test.by_form[form])
        length = min(most, len(unmet))
        link, stored = self.maker.new()
        self.rows.append(
            {
                "test_id": test.id,
                "person_id": person_id,
                "occasion": self.occasion,
                "group_name": group,
                "form": form,
                "length": length,
                "held": [] if test.settings.adaptive else [item.id for item in unmet],
                "created_at": now(),
                **stored,
            }
        )
        self._count(group, form)
        notes = []
        if length < min(most, len(test.by_form[form])):
            notes.append("shortened, because this person has been given the other items")
        if knows_a_face and not test.settings.adaptive:
            notes.append("shows some faces from another occasion")
        return invite(
            group=group, form=form, n_items=length, link=link, note="; ".join(notes) or None
        )

    def _regroup(self, sitting: Row[*tuple[Any, ...]], group: str | None) -> tuple[str | None, str]:
        """The sitting's group, and the end of a note on it.

        A list given again corrects the group, but only of a sitting that has not begun.
        """
        old: str | None = sitting.group_name
        if group in (None, old):
            return old, ""
        if sitting.consented_at:
            return old, ". Their group was not changed, as they have begun: correct it there"
        change = update(sittings).where(sittings.c.id == sitting.id)
        self.connection.execute(change.values(group_name=group))
        whose = {"test": self.test.name, "occasion": self.occasion, "person_id": sitting.person_id}
        self.by.record(self.connection, "corrected a group", **whose, old=old, new=group)
        return group, ". Their group was updated"

    def _count(self, group: str | None, form: str | None) -> None:
        self.overall[form] += 1
        self.by_group[group][form] += 1

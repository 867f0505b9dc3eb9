"""People and their links: add, reissue, revoke and delete."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass

import polars as pl
from sqlalchemy import Connection, delete, insert, select, update

from facegauge.data.ids import require_unique
from facegauge.errors import InputError
from facegauge.files.table import read_table
from facegauge.options.declaration import Source
from facegauge.progress import track
from facegauge.server.giving.assignment import History, choose_form, opening_trials
from facegauge.server.store.accounts import hashed, new_token
from facegauge.server.store.catalogue import StoredTest, checked_label
from facegauge.server.store.database import Database
from facegauge.server.store.schema import now, people, sittings, trials

MOST_PEOPLE = 20_000

_ALREADY_ADDED = (
    "already added for this occasion. To test them again, name a new occasion; to replace a lost "
    "link, open their page"
)
_NOTHING_NEW = (
    "every item has been given to them already, and nobody gets an item twice. Make a test of "
    "new items; or, if an unused link holds these, remove that link on their page"
)


@dataclass(frozen=True)
class Invitation:
    """A row of the links table. This is the only time that the link can be seen."""

    person: str
    group: str | None
    occasion: str
    form: str | None = None
    n_items: int | None = None
    link: str | None = None
    #: Why there is no link, or why the test is shorter than its form.
    note: str | None = None


def links_table(links: Iterable[Invitation]) -> pl.DataFrame:
    schema = dict.fromkeys(Invitation.__annotations__, pl.String()) | {"n_items": pl.Int64()}
    return pl.DataFrame([asdict(link) for link in links], schema)


def read_people(source: Source) -> dict[str, str | None]:
    """Each person's group, from a table of `person` and an optional `group`."""
    table = read_table(source, what="list of people", text=("person", "group"), optional=("group",))
    rows = table.frame.to_dicts()
    if len(rows) > MOST_PEOPLE:
        raise InputError(
            f"it lists {len(rows):,} people",
            f"Add at most {MOST_PEOPLE:,} at a time.",
            source=table.origin.name,
        )
    names = [checked_label(row["person"], "person's id") for row in rows]
    require_unique(names, "person", table.origin)
    groups = (checked_label(row["group"], "group") if row.get("group") else None for row in rows)
    return dict(zip(names, groups, strict=True))


def enrol(
    database: Database, test: StoredTest, groups: dict[str, str | None], occasion: str, site: str
) -> list[Invitation]:
    """Give each person a link to the test at `site`, unless they have one for this occasion."""
    occasion = checked_label(occasion, "occasion")
    with database.reading() as connection:
        enrolment = _Enrolment(connection, test, occasion, site)
    links = []
    # A transaction for each person, so that a long list holds up nobody's answers.
    for name, group in track(groups.items(), "Making links", len(groups)):
        with database.writing() as connection:
            links.append(enrolment.add(connection, name, group))
    return links


def all_enrolled(database: Database, test: StoredTest, names: Iterable[str], occasion: str) -> bool:
    this = (sittings.c.test_id == test.id) & (sittings.c.occasion == occasion)
    with database.reading() as connection:
        return set(names) <= set(
            connection.scalars(select(people.c.name).join(sittings).where(this))
        )


class _Enrolment:
    """One occasion of one test, with a running count of the forms given."""

    def __init__(self, connection: Connection, test: StoredTest, occasion: str, site: str) -> None:
        self.test, self.occasion, self.site = test, occasion, site
        self.overall: Counter[str | None] = Counter()
        self.by_group: defaultdict[str | None, Counter[str | None]] = defaultdict(Counter)
        given = select(sittings.c.group_name, sittings.c.form).where(
            sittings.c.test_id == test.id, sittings.c.occasion == occasion
        )
        for group, form in connection.execute(given):
            self._count(group, form)

    def add(self, connection: Connection, name: str, group: str | None) -> Invitation:
        test, person_id = self.test, _person_id(connection, name)
        history = History.of(connection, person_id)
        theirs = (sittings.c.test_id == test.id) & (sittings.c.person_id == person_id)
        before = connection.execute(select(sittings).where(theirs).order_by(sittings.c.id)).all()
        if before and (group := group or before[-1].group_name) != before[-1].group_name:
            # `change` needs one group for each person, so the latest given applies throughout.
            connection.execute(update(sittings).where(theirs).values(group_name=group))
        if any(row.occasion == self.occasion for row in before):
            return Invitation(name, group, self.occasion, note=_ALREADY_ADDED)
        had = [row.form for row in before]
        form = choose_form(test, history, had, self.by_group[group], self.overall)
        unmet = history.unmet(test.by_form[form])
        if not unmet:
            return Invitation(name, group, self.occasion, note=_NOTHING_NEW)
        most = test.settings.max_items if test.settings.adaptive else len(test.by_form[form])
        length, token = min(most, len(unmet)), new_token()
        row = {
            "test_id": test.id,
            "person_id": person_id,
            "occasion": self.occasion,
            "group_name": group,
            "form": form,
            "length": length,
            "link_hash": hashed(token),
            "created_at": now(),
        }
        sitting_id = connection.execute(insert(sittings).returning(sittings.c.id), row).scalar_one()
        if rows := opening_trials(test, unmet, sitting_id, person_id):
            connection.execute(insert(trials), rows)
        self._count(group, form)
        notes = []
        if length < min(most, len(test.by_form[form])):
            notes.append("shortened, because this person has been given the other items")
        if not test.settings.adaptive and any(map(history.knows_a_face, unmet)):
            notes.append("shows some faces from another occasion")
        link = _address(self.site, token)
        return Invitation(name, group, self.occasion, form, length, link, "; ".join(notes) or None)

    def _count(self, group: str | None, form: str | None) -> None:
        self.overall[form] += 1
        self.by_group[group][form] += 1


def reissue(database: Database, sitting_ids: Iterable[int], site: str) -> list[Invitation]:
    """New links to the same unfinished sittings. The old links stop working; answers stay."""
    links = []
    with database.writing() as connection:
        for sitting_id in sitting_ids:
            this = (sittings.c.id == sitting_id) & sittings.c.finished_at.is_(None)
            query = select(sittings, people.c.name).join(people).where(this)
            if row := connection.execute(query).first():
                token = new_token()
                connection.execute(update(sittings).where(this).values(link_hash=hashed(token)))
                link = _address(site, token)
                links.append(
                    Invitation(row.name, row.group_name, row.occasion, row.form, row.length, link)
                )
    return links


def revoke(database: Database, sitting_id: int) -> None:
    """Stop a link from working. Its answers stay."""
    with database.writing() as connection:
        this = update(sittings).where(sittings.c.id == sitting_id)
        connection.execute(this.values(link_hash=None))


def withdraw(database: Database, sitting_id: int) -> None:
    """Undo a link that was never used, which frees its items for the person's other tests."""
    with database.writing() as connection:
        unused = delete(sittings).where(
            sittings.c.id == sitting_id, sittings.c.consented_at.is_(None)
        )
        if not connection.execute(unused).rowcount:
            raise InputError("this sitting has been begun, or is gone", "Revoke its link instead.")


def delete_person(database: Database, person_id: int) -> None:
    """Erase a person with their links and answers in every test."""
    with database.writing() as connection:
        connection.execute(delete(people).where(people.c.id == person_id))
    database.scrub()


def _person_id(connection: Connection, name: str) -> int:
    known: int | None = connection.scalar(select(people.c.id).where(people.c.name == name))
    return (
        known or connection.execute(insert(people).returning(people.c.id), {"name": name}).one().id
    )


def _address(site: str, token: str) -> str:
    """Browsers never send what follows "#", so the token reaches no server's or proxy's log."""
    return f"{site.rstrip('/')}/take#{token}"

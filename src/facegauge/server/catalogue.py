"""The stored tests: create, load, rescore and delete."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from sqlalchemy import Connection, delete, insert, select, update

from facegauge.data import Bank, Origin
from facegauge.data.ids import Ids
from facegauge.errors import InputError
from facegauge.files.bank import bank_bytes, read_bank
from facegauge.measure.adaptive import StoppingRule
from facegauge.progress import track
from facegauge.server.materials import Item, Materials, has_right_answers
from facegauge.server.pictures import Pictures, fingerprint, prepare_pictures
from facegauge.server.practice import drawn_practice
from facegauge.server.settings import TRIADS, Settings
from facegauge.server.store.database import Database
from facegauge.server.store.schema import images, items, now, sittings, tests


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


@dataclass(frozen=True, eq=False)
class StoredTest:
    """Nothing that a taker meets changes after creation, so a process may keep this."""

    id: int
    name: str
    kind: str
    settings: Settings
    items: Sequence[StoredItem]
    practice: Sequence[StoredItem]
    forms: Mapping[str, Sequence[str]]
    bank: Bank | None
    image_bytes: int

    @property
    def n_images(self) -> int:
        return 3 if self.kind == TRIADS else 2

    @property
    def n_choices(self) -> int:
        return self.n_images if self.kind == TRIADS else self.settings.scale

    @property
    def exposure_ms(self) -> float:
        return 1000 * (self.settings.exposure or 0)

    @property
    def has_right_answers(self) -> bool:
        return has_right_answers(self.kind, self.settings)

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

    @cached_property
    def rule(self) -> StoppingRule:
        given = self.settings
        return StoppingRule(given.max_items, given.min_items, given.target_se, given.pass_mark)

    def is_right(self, item: StoredItem, response: int) -> bool | None:
        """None for the middle of a rating scale, which takes no side."""
        if self.kind == TRIADS:
            return response == item.answer
        lean = 2 * response - (self.settings.scale + 1)
        return (lean > 0) == bool(item.answer) if lean else None


def create_test(database: Database, name: str, materials: Materials) -> int:
    """Store a test with its images, whole or not at all. Returns its id."""
    name = checked_label(name, "test's name")
    with database.reading() as connection:
        _require_unused(connection, name)
    settings = materials.settings
    practice, open_practice = materials.practice[: settings.practice], materials.open_image
    if not practice:
        practice, photos = drawn_practice(materials.kind, settings.practice)
        open_practice = photos.__getitem__
    everything = [*materials.items, *practice]
    pictures = _prepare(materials.items, materials.open_image, materials.origin)
    pictures += _prepare(practice, open_practice, materials.origin)
    _require_distinct(everything, pictures, materials.origin)
    with database.writing() as connection:
        _require_unused(connection, name)
        row = {
            "name": name,
            "kind": materials.kind,
            "settings": asdict(settings),
            "forms": materials.forms,
            "bank": materials.bank and bank_bytes(materials.bank).decode(),
            "image_bytes": max(len(jpeg) for each in pictures for jpeg in each.jpegs),
            "created_at": now(),
        }
        test_id: int = connection.execute(insert(tests).returning(tests.c.id), row).scalar_one()
        for at, (item, shown) in enumerate(zip(everything, pictures, strict=True)):
            _store_item(connection, test_id, item, shown, practice=at >= len(materials.items))
    return test_id


def ensure_test(database: Database, name: str, materials: Materials) -> StoredTest:
    """The test of this name, created if need be. One made from anything else is refused."""
    with database.reading() as connection:
        test_id = names_of_tests(connection).get(name.strip())
    is_new = test_id is None
    test_id = test_id or create_test(database, name, materials)
    with database.reading() as connection:
        test = load_test(connection, test_id)
    if not is_new and (difference := _difference(test, materials)):
        raise InputError(
            f"a test named {test.name!r} already exists, with other {difference}",
            "Choose another --test name, or leave the items out to serve it as it is.",
            source=database.name,
        )
    return test


def names_of_tests(connection: Connection) -> dict[str, int]:
    rows = connection.execute(select(tests.c.name, tests.c.id).order_by(tests.c.id))
    return {row.name: row.id for row in rows}


def find_test(database: Database, name: str | None) -> StoredTest:
    """The named test, or the only one."""
    with database.reading() as connection:
        known = names_of_tests(connection)
        name = next(iter(known)) if name is None and len(known) == 1 else name
        if name in known:
            return load_test(connection, known[name])
    if not known:
        raise InputError("it holds no test", "Create one with serve.", source=database.name)
    raise InputError(
        f"it holds {len(known)} tests" if name is None else f"it holds no test named {name!r}",
        f"Choose one with --test: {', '.join(map(repr, known))}.",
        source=database.name,
    )


def load_test(connection: Connection, test_id: int) -> StoredTest:
    row = connection.execute(select(tests).where(tests.c.id == test_id)).first()
    if row is None:
        raise NotFoundError
    columns = (column for column in items.c if column is not items.c.test_id)
    query = select(*columns).where(items.c.test_id == test_id).order_by(items.c.id)
    stored = [StoredItem(**each) for each in connection.execute(query).mappings()]
    return StoredTest(
        test_id,
        row.name,
        row.kind,
        Settings(**row.settings),
        [item for item in stored if not item.practice],
        [item for item in stored if item.practice],
        row.forms,
        row.bank and _read_stored_bank(row.bank),
        row.image_bytes,
    )


def set_scoring(database: Database, test: StoredTest, bank: Bank, pass_mark: float | None) -> None:
    """Score a fixed test on this bank from now on. The answers themselves are untouched."""
    if test.settings.adaptive or not test.has_right_answers:
        raise InputError("only a fixed test of right and wrong answers can take a new bank")
    names: Ids = tuple(item.name for item in test.items)
    bank.locate(names, Origin(test.name))
    settings = asdict(replace(test.settings, pass_mark=pass_mark))
    with database.writing() as connection:
        change = update(tests).where(tests.c.id == test.id)
        connection.execute(change.values(bank=bank_bytes(bank).decode(), settings=settings))


def delete_test(database: Database, test_id: int) -> None:
    """Only a test that nobody has begun, so that no slip can destroy answers."""
    with database.writing() as connection:
        begun = select(sittings.c.consented_at).where(sittings.c.test_id == test_id)
        if any(connection.scalars(begun.with_for_update()).all()):
            raise InputError(
                "people have begun this test, so it cannot be deleted",
                "Revoke its links to close it, or delete those people's data first.",
            )
        connection.execute(delete(tests).where(tests.c.id == test_id))
    database.scrub()


def checked_label(text: str, what: str) -> str:
    """A name fit to store and show."""
    text = text.strip()
    if not 0 < len(text) <= 200 or any(char < " " for char in text):
        raise InputError(
            f"the {what} cannot be {text[:40]!r}", "Give 1 to 200 characters, on one line."
        )
    return text


def _require_unused(connection: Connection, name: str) -> None:
    if name in names_of_tests(connection):
        raise InputError(f"a test named {name!r} already exists", "Choose another name.")


def _prepare(
    chosen: Sequence[Item], open_image: Callable[[str], bytes], origin: Origin
) -> list[Pictures]:
    with ThreadPoolExecutor(2) as pool:
        prepared = pool.map(partial(prepare_pictures, open_image=open_image, origin=origin), chosen)
        return list(track(prepared, "Preparing images", len(chosen)))


def _require_distinct(chosen: Sequence[Item], pictures: Sequence[Pictures], origin: Origin) -> None:
    first: dict[str, Item] = {}
    for item, shown in zip(chosen, pictures, strict=True):
        if (twin := first.setdefault(shown.fingerprint, item)) is not item:
            raise InputError(
                f"it has the same images as item {twin.name!r}, and nobody is given an item twice",
                "Remove one of the two.",
                source=origin.name,
                place=f"item {item.name!r}",
            )


def _store_item(
    connection: Connection, test_id: int, item: Item, shown: Pictures, *, practice: bool
) -> None:
    row = {
        "test_id": test_id,
        "name": item.name,
        "practice": practice,
        "fingerprint": shown.fingerprint,
        "answer": item.answer,
        "identities": item.identities,
        "chosen_by": item.chosen_by,
    }
    item_id = connection.execute(insert(items).returning(items.c.id), row).scalar_one()
    rows = [
        {"item_id": item_id, "number": number, "name": name, "jpeg": jpeg}
        for number, (name, jpeg) in enumerate(zip(item.images, shown.jpegs, strict=True), 1)
    ]
    connection.execute(insert(images), rows)


def _difference(test: StoredTest, materials: Materials) -> str:
    """What differs, if anything. A bank or pass mark that was added later does not count."""
    stored = [(item.name, item.answer, item.fingerprint) for item in test.items]
    given = [
        (item.name, item.answer, fingerprint(item, materials.open_image, materials.origin))
        for item in materials.items
    ]
    if stored != given:
        return "items"
    if test.forms != materials.forms:
        return "forms"
    if materials.bank and bank_bytes(materials.bank) != (test.bank and bank_bytes(test.bank)):
        return "item difficulties"
    settings = test.settings if materials.bank else replace(test.settings, pass_mark=None)
    return "settings" if settings != materials.settings else ""


def _read_stored_bank(text: str) -> Bank:
    """Through the same reader as any other bank, so that its version is checked."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "bank.json"
        path.write_text(text, encoding="utf-8")
        bank = read_bank(path)
    return replace(bank, origin=replace(bank.origin, paths=()))

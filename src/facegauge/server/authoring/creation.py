"""Stores a new test, gives it another bank, or deletes it."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from functools import partial

from sqlalchemy import Connection, delete, insert, select, update

from facegauge.data import Bank, Origin
from facegauge.data.ids import Ids
from facegauge.errors import InputError
from facegauge.files.bank import bank_bytes
from facegauge.progress import track
from facegauge.server.authoring.materials import Item, Materials
from facegauge.server.authoring.pictures import Pictures, fingerprint, prepare_pictures
from facegauge.server.authoring.practice import drawn_practice
from facegauge.server.store.catalogue import StoredTest, checked_label, load_test, names_of_tests
from facegauge.server.store.database import Database
from facegauge.server.store.schema import images, items, now, sittings, tests
from facegauge.spelling import option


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
            "kind": materials.kind.name,
            "settings": asdict(settings),
            "forms": materials.forms,
            "bank": materials.bank and bank_bytes(materials.bank).decode(),
            "image_bytes": max(len(jpeg) for each in pictures for jpeg in each.jpegs),
            "created_at": now(),
        }
        test_id: int = connection.execute(insert(tests).returning(tests.c.id), row).scalar_one()
        _store_items(connection, test_id, everything, pictures, len(materials.items))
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
            f"Choose another name with {option('test')}, or leave the items out to serve it as it "
            "is.",
            source=database.name,
        )
    return test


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


def _store_items(
    connection: Connection,
    test_id: int,
    chosen: Sequence[Item],
    pictures: Sequence[Pictures],
    first_practice: int,
) -> None:
    rows = [
        {
            "test_id": test_id,
            "name": item.name,
            "practice": at >= first_practice,
            "fingerprint": pictures[at].fingerprint,
            "answer": item.answer,
            "identities": item.identities,
            "chosen_by": item.chosen_by,
        }
        for at, item in enumerate(chosen)
    ]
    connection.execute(insert(items), rows)
    stored = connection.execute(select(items.c.fingerprint, items.c.id).filter_by(test_id=test_id))
    ids = {row.fingerprint: row.id for row in stored}
    files = [
        {"item_id": ids[shown.fingerprint], "number": number, "name": name, "jpeg": jpeg}
        for item, shown in zip(chosen, pictures, strict=True)
        for number, (name, jpeg) in enumerate(zip(item.images, shown.jpegs, strict=True), 1)
    ]
    connection.execute(insert(images), files)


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
    return "settings" if vars(settings) != vars(materials.settings) else ""

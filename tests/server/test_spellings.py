"""Names of photographs and of people that another system has spelt in its own way."""

import pytest

from facegauge import InputError
from facegauge.server.sittings.roster import Entry
from tests.io.test_photo_names import as_on_a_mac
from tests.server import lab
from tests.server.erasing import Erasure, everything, ratings_of
from tests.server.test_admin import upload

pytestmark = pytest.mark.slow


def test_images_are_found_on_disk_and_in_an_upload(admin, database, tmp_path):
    folder = lab.write_items(tmp_path / "items", 12)
    table = folder / "items.csv"
    table.write_bytes(table.read_bytes().replace(b"secret", "sécret".encode()))
    for path in list(folder.glob("stimuli/*")):
        path.rename(path.with_name(as_on_a_mac(path.name.replace("secret", "sécret"))))
    assert len(lab.make_test(database, folder).items) == 12
    admin.post("/tests", files=upload(folder), name="Uploaded", practice="0")
    assert "Uploaded" in admin.get("/tests/2").text


@pytest.mark.parametrize(("stored", "given"), [("007", "7"), ("Ann Lee", "ann lee")])
def test_a_respelt_id_makes_no_second_person(database, triads, stored, given):
    test = lab.make_test(database, triads)
    lab.add(database, test, [Entry(stored)])
    with pytest.raises(InputError, match=f"seems to be {stored!r}"):
        lab.add(database, test, [Entry(given)], "2")
    assert len(lab.add(database, test, [Entry(stored), Entry(given)], "2")) == 2


def test_someone_is_erased_from_results_that_have_a_byte_order_mark(manager, database):
    manager.run("accuracy", {"ratings": ratings_of(["José", "Zoë", "Ann", "Bo"])})
    assert "Nothing of them is left" in Erasure(manager, "José").confirm().headline
    assert "José" not in everything(database)
    assert "Zoë" in everything(database)

"""Who gets which items."""

from collections import Counter

import polars as pl
import pytest

import facegauge as fg
from facegauge import InputError
from facegauge.server.sittings.links import links_table, withdraw
from facegauge.server.sittings.roster import Entry, read_people
from tests.server import lab

pytestmark = pytest.mark.slow


def enrol(database, test, groups, occasion):
    return links_table(lab.add(database, test, [Entry(*each) for each in groups.items()], occasion))


@pytest.mark.usefixtures("on_both")
def test_forms_make_a_latin_square_within_each_group(database, triads):
    test = lab.make_test(database, triads, forms=lab.forms_of(12, 3))
    groups = {f"P{n}": ("trained", "control", "control")[n % 3] for n in range(9)}
    first = enrol(database, test, groups, "a")
    links = pl.concat([first, *(enrol(database, test, dict.fromkeys(groups), o) for o in "bc")])
    cells = Counter(links.select("occasion", "group", "form").iter_rows())
    assert len(cells) == 18
    assert all(count == (1 if group == "trained" else 2) for (_, group, _), count in cells.items())
    assert links.select("person", "form").is_unique().all()
    assert links["note"].is_null().all()
    fourth = enrol(database, test, groups, "d")
    assert fourth["link"].is_null().all()
    assert "Make a test of new items" in fourth["note"][0]


def test_people_added_one_at_a_time_are_balanced_too(database, triads):
    test = lab.make_test(database, triads, pool_forms=True)
    forms = [enrol(database, test, {f"P{n}": None}, "1")["form"].item() for n in range(6)]
    assert Counter(forms) == {"pool 1": 2, "pool 2": 2, "pool 3": 2}


def test_a_form_of_new_faces_comes_before_the_next_in_the_square(database, triads):
    # A and B are both from pool 1.
    forms = pl.DataFrame({"form": list("AABBCC"), "item": ["I0", "I3", "I6", "I9", "I1", "I4"]})
    test = lab.make_test(database, triads, forms=forms)
    links = pl.concat(enrol(database, test, {"P1": None}, occasion) for occasion in "123")
    assert links["form"].to_list() == ["A", "C", "B"]
    assert links["note"].to_list() == [None, None, "shows some faces from another occasion"]


def test_an_item_is_not_given_again_in_another_test_under_another_name(database, client, tmp_path):
    first = lab.make_test(database, lab.write_items(tmp_path / "a", 4))
    folder = lab.write_items(tmp_path / "b", 6, first=2)
    table = pl.read_csv(folder / "items.csv")
    table.with_columns(item="other " + pl.col("item")).write_csv(folder / "items.csv")
    second = lab.make_test(database, folder, "Second")
    lab.link_for(database, first)
    link = enrol(database, second, {"P001": None}, "1").row(0, named=True)
    assert sorted(lab.Person(client, link["link"]).finish()) == [4, 5, 6, 7]
    assert link["n_items"] == 4
    assert "shortened" in link["note"]


def test_adaptive_occasions_share_no_item_and_no_face_where_pools_allow(database, client, tmp_path):
    folder = lab.write_items(tmp_path / "items", 24, pools=2)
    test = lab.make_test(database, folder, bank=lab.bank_of(24), adaptive=True, max_items=8)
    met = [lab.Person(client, lab.link_for(database, test, occasion=o)).finish() for o in "1234"]
    assert [len(each) for each in met] == [8, 8, 4, 4]
    assert sorted(item for each in met for item in each) == list(range(24))
    assert [{item % 2 for item in each} for each in met[:2]] == [{0}, {1}]


def test_an_adaptive_test_avoids_faces_from_another_test(database, client, tmp_path):
    folder = lab.write_items(tmp_path / "items", 24, pools=6)
    earlier = lab.make_test(database, folder, forms=lab.forms_of(3, 1))
    test = lab.make_test(database, folder, "B", bank=lab.bank_of(24), adaptive=True, max_items=9)
    lab.link_for(database, earlier)
    met = lab.Person(client, lab.link_for(database, test)).finish()
    assert len(met) == 9
    assert {item % 6 for item in met} <= {3, 4, 5}


def test_adding_someone_twice_keeps_their_link_and_corrects_their_group(database, client, triads):
    test = lab.make_test(database, triads)
    person = lab.Person(client, lab.link_for(database, test, group="wrong"))
    assert lab.link_for(database, test, group="right") is None
    person.finish()
    assert set(fg.export(database.name).responses["group"]) == {"right"}


def test_only_an_unused_link_can_be_withdrawn(database, client, triads):
    test = lab.make_test(database, triads)
    lab.link_for(database, test, occasion="mistake")
    withdraw(database, 1, lab.BY)
    assert len(lab.Person(client, lab.link_for(database, test)).finish()) == 12
    with pytest.raises(InputError, match="begun"):
        withdraw(database, 2, lab.BY)


def test_a_promotion_leaves_earlier_sittings_in_their_group(database, client, triads):
    test = lab.make_test(database, triads, forms=lab.forms_of(12, 3))
    for occasion, group in (("1", "trainee"), ("2", "examiner"), ("3", None)):
        lab.Person(client, lab.link_for(database, test, occasion=occasion, group=group)).finish()
    assert fg.export(database.name).sittings["group"].to_list() == ["trainee", *["examiner"] * 2]


@pytest.fixture
def add_list(database, triads):
    test, occasions = lab.make_test(database, triads, forms=lab.forms_of(12, 6)), iter("123456")

    def add(**columns):
        entries = read_people(pl.DataFrame(columns))
        return links_table(lab.add(database, test, entries, next(occasions)))

    return add


@pytest.mark.usefixtures("on_both")
def test_other_columns_come_back_beside_the_links(add_list, database):
    first = add_list(ID=["007"], Name=["Smith, John"], email=["js@example.org"], note=["new"])
    assert first.columns[7:] == ["Name", "email", "note given"]
    again = add_list(**first.with_columns(site=pl.lit("north")).to_dict())
    assert again.row(0)[7:] == ("Smith, John", "js@example.org", "new", "north")
    with database.reading() as connection:
        assert "take#" not in str(connection.exec_driver_sql("SELECT * FROM people").all())


def test_lists_with_ids_and_names_neither_merge_nor_split_people(add_list, database):
    assert add_list(ID=["1", "2"], Name=["Smith, John"] * 2)["link"].count() == 2
    add_list(Name=["Ann Lee"])
    with pytest.raises(InputError, match="'1' is 'Bo Chan' in this list, and was 'Smith, John'"):
        add_list(ID=["9", "1"], Name=["Cy", "Bo Chan"])
    with pytest.raises(InputError, match="'Smith, John' seems to be '1'"):
        add_list(Name=["Smith, John"])
    with pytest.raises(InputError, match="'3' seems to be 'Ann Lee'"):
        add_list(ID=["3"], Name=["Ann\xa0Lee"])
    assert add_list(Name=["Ann\xa0Lee"])["person"].item() == "Ann Lee"
    assert fg.export(database.name).summary["n_people"] == 3

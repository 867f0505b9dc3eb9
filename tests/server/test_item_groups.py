"""The faces' group goes from `build`'s items, through a test, to analyses, cases and an export."""

import polars as pl
import pytest

import facegauge as fg
from tests.server import lab

pytestmark = pytest.mark.slow


@pytest.mark.usefixtures("on_both")
def test_the_groups_of_a_tests_items_reach_its_analyses(
    manager, client, database, location, tmp_path
):
    folder = lab.write_items(tmp_path / "pairs", 20, "pairs", pools=20)
    items = pl.read_csv(folder / "items.csv").with_columns(
        group=pl.Series(["old"] * 10 + ["young"] * 10)
    )
    items.write_csv(folder / "items.csv")
    test = lab.make_test(database, folder)
    for name in ("P001", "P002"):
        link = lab.link_for(database, test, name, group="examiners")
        lab.Person(client, link).finish(knows=lambda item: item >= 4)

    manager.from_test(test.id, "accuracy")
    assert manager.table("item_groups")["item_group", "miss_rate"].rows() == [
        ("old", 0.4),
        ("young", 0.0),
    ]
    assert manager.table("people")["group"].to_list() == ["examiners"] * 2
    manager.follow("route")
    manager.follow("decide", {"cases": pl.DataFrame({"item": ["a", "b"], "group": ["old", "new"]})})
    assert manager.table("decisions")["item_group"].to_list() == ["old", "new"]
    assert "too few items of 'new', or none" in manager.page
    exported = fg.export(location, test="Test")
    assert exported.key["item_group"].equals(items["group"])
    ratings = exported.ratings["person", "item", "rating"]
    assert fg.accuracy(ratings, key=folder / "items.csv").item_groups["n_items"].sum() == 20

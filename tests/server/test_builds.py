"""A build whose items were rejected gives way to the one that replaced them."""

import html
import re

import pytest

pytestmark = pytest.mark.slow


@pytest.mark.usefixtures("on_both")
def test_a_superseded_build_points_to_its_successor(manager, admin):
    manager.run("demo")
    manager.follow("build", count="6")
    assert "Create a test" in manager.page
    manager.send("/results/2/items", reject="T999")
    assert "Create a test" in admin.get("/results/2").text, "that build failed"
    manager.send("/results/2/items", reject="T001")
    manager.send("/results/4/items", reject="T002")
    assert "Create a test" in manager.page
    for number in (2, 4):
        page = admin.get(f"/results/{number}").text
        assert "Create a test" not in page
        assert '<a href="/admin/results/5">result no. 5</a>' in page
    form = html.unescape(admin.get("/new").text)
    assert re.findall(r">(Superseded by no. 5: )?Items[^<]*\(no\. (\d)\)</option>", form) == [
        ("", "5"),
        ("Superseded by no. 5: ", "4"),
        ("Superseded by no. 5: ", "2"),
    ]

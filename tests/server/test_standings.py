"""A decision rule goes from `forms` to the sheets, and a person's page has their standing."""

import html
import re

import numpy as np
import polars as pl
import pytest
from sqlalchemy import event

import facegauge as fg
from facegauge import words
from facegauge.io.bank import bank_bytes, read_bank
from facegauge.options.shared import DECISION_RULES
from facegauge.server.db.catalogue import find_test
from tests.server import lab
from tests.server.test_definition import as_shown, on_the_page, take

pytestmark = pytest.mark.slow

#: Each person knows this share of the items, the easiest.
KNOWN = {"able": 1, "just-above": 0.7, "just-below": 0.55, "weak": 0.15}


def given(client, database, folder, occasions, **criteria):
    made = fg.forms(lab.bank_of(60), 2, 30, pass_correct=0.62, **criteria)
    test = lab.make_test(database, folder, forms=made.forms, bank=made.bank)
    rank = np.argsort(np.argsort(made.bank.parameters.difficulty))
    for occasion in occasions:
        for person, share in KNOWN.items():
            take(client, database, test, person, (rank < 60 * share).__getitem__, occasion)


@pytest.mark.parametrize(
    ("rule", "near"), [("score", ["pass", "fail"]), ("pass", ["pass", "pass"])]
)
def test_the_rule_set_in_forms_reaches_the_page_the_export_and_the_sheets(
    rule, near, admin, manager, client, database, location, run, tmp_path, many_triads
):
    given(client, database, many_triads, "1", if_unclear=rule)
    page = on_the_page(admin)
    assert [page[person, "1"][1] for person in KNOWN] == ["pass", *near, "fail"]
    assert re.search(rf'name="if_unclear" value="{rule}" checked', admin.get("/tests/1").text)

    run("export", location, "--out", tmp_path / "export", "--no-report")
    result = fg.score(tmp_path / "export/bank.json", tmp_path / "export/responses.csv")
    assert result.bank.criteria["if_unclear"] == result.summary["if_unclear"] == rule
    manager.from_test(1, "score", sheets="on")
    assert as_shown(result.people) == as_shown(manager.table("people")) == page
    assert "not those that were stored" not in manager.page

    admin.post("/tests/1/issue", occasion="1", authorised_by="Q. Manager")
    issued = fg.export(location).issued.join(result.people, "person")
    assert as_shown(issued, "score") == page
    for row in issued.to_dicts():
        interval = words.span(row["lasting_lower"], row["lasting_upper"])
        assert words.span(row["lower"], row["upper"]) == interval
        assert interval in admin.get("/tests/1").text
        for sheet in (
            admin.get(f"/issued/{row['number']}").text,
            manager.file(f"sheets/person-{row['person']}.html").decode(),
        ):
            assert f"{row['verdict'].capitalize()}: this result is {row['grade']} the" in sheet
            assert ("rule makes it a" in sheet) == row["person"].startswith("just")
            assert re.findall(r"interval ([−\d][^<]*)<", sheet) == [interval]


def test_the_browser_asks_for_the_rule_wherever_a_mark_is_set(admin, client, database, many_triads):
    given(client, database, many_triads, "")
    for path in ("/new", "/tests/1", "/run/forms", "/run/score"):
        page = html.unescape(admin.get(path).text)
        assert all(meaning in page for _, meaning in DECISION_RULES), path
    admin.post("/tests/1/scoring", pass_correct="0.62", if_unclear="fail", reason="Lab policy")
    assert find_test(database, "Test").bank.criteria["if_unclear"] == "fail"


def test_who_passed_asks_which_occasion(admin, manager, client, database, many_triads):
    given(client, database, many_triads, "12")
    unfolded = admin.get("/run/score").text.partition("<details")[0]
    assert 'name="occasion"' in unfolded
    assert 'name="pool_occasions"' in unfolded
    manager.from_test(1, "score", occasion="2")
    assert manager.table("people")["occasion"].to_list() == [2] * len(KNOWN)


def test_a_persons_page_has_the_standing_that_score_gives(
    admin, manager, client, database, many_triads
):
    given(client, database, many_triads, "91")
    manager.from_test(1, "score", pool_occasions="on")
    people = manager.table("people")
    assert people["person", "n_sittings"].rows() == [(person, 2) for person in KNOWN]
    for number, row in enumerate(people.to_dicts(), 1):
        page = admin.get(f"/people/{number}").text
        standing = page.partition('<section class="standing">')[2].partition("</section>")[0]
        assert f"{row['verdict'].capitalize()}: this result is {row['grade']}" in standing
        assert words.span(row["lasting_lower"], row["lasting_upper"]) in standing
        assert f"<dd>{words.number(row['ability'])}</dd>" in standing


def test_a_standing_pools_several_tests_with_no_query_for_each(
    admin, client, database, tmp_path, on_both
):
    bank, statements, n_statements = read_bank(lab.bank_of(60)), [], []
    event.listen(
        client.app.state.database.engine, "before_execute", lambda *_: statements.append(1)
    )
    folder = lab.write_items(tmp_path / "items", 60)
    items = pl.read_csv(folder / "items.csv")
    (tmp_path / "bank.json").write_bytes(bank_bytes(bank))
    for number in range(10):
        items.gather_every(12, number).write_csv(folder / "items.csv")
        test = lab.make_test(database, folder, f"Test {number}", bank=tmp_path / "bank.json")
        take(client, database, test, "Ann", lambda item: item < 35, f"day {number}")
        if number >= 8:
            statements.clear()
            page = admin.get("/people/1").text
            n_statements.append(len(statements))
    assert n_statements[0] == n_statements[1]

    exports = (fg.export(database.location, test=f"Test {number}") for number in range(10))
    columns = ["person", "occasion", "date", "item", "correct"]
    answers = pl.concat(each.responses[columns] for each in exports)
    order = [f"day {number}" for number in range(10)]
    [row] = fg.score(bank, answers, pool_occasions=True, order=order).people.to_dicts()
    standing = page.partition('<section class="standing">')[2].partition("</section>")[0]
    assert f"<dd>{words.number(row['ability'])}</dd>" in standing
    assert re.findall(r"<td>Test (\d)</td><td>day \1</td>", standing) == list("0123456789")


def test_a_standing_allows_for_an_interrupted_item(admin, manager, client, database, many_triads):
    test = lab.make_test(database, many_triads, forms=lab.forms_of(60, 6), bank=lab.bank_of(60))
    take(client, database, test, "Ann", lambda item: item < 40, "1", faulty=range(18))
    take(client, database, test, "Ann", lambda item: item < 40, "2")
    take(client, database, test, "Bob", lambda item: item < 20, "1")
    manager.from_test(1, "score", pool_occasions="on")
    [row] = manager.table("people").filter(person="Ann").to_dicts()
    standing = admin.get("/people/1").text.partition('<section class="standing">')[2]
    assert f"<dd>{words.number(row['ability'])}</dd>" in standing.partition("</section>")[0]

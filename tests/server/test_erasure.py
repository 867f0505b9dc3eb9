"""Erasure takes the person who was asked for, shows first what will go, and guesses nothing."""

import io
import zipfile

import polars as pl
import pytest
import xlsxwriter
from sqlalchemy import select

from facegauge.casework.policy.model import Policy
from facegauge.io.sheets.workbook import every_sheet
from facegauge.server.db import files, jobs, schema
from facegauge.server.erasure import replacing
from facegauge.server.sittings.roster import Entry
from tests.server import lab
from tests.server.erasing import (
    IDS,
    Erasure,
    everything,
    ratings_of,
    stored_files,
    text_table,
    workbook,
)

pytestmark = pytest.mark.slow


def test_someone_with_no_data_takes_nothing_with_them(manager, database):
    upload = "proficiency-test-2026.csv", ratings_of(IDS).write_csv()
    manager.run("pair", {"ratings": upload})
    before = stored_files(database)
    erasure = Erasure(manager, "test")
    assert erasure.found("proficiency-test-2026.csv")
    assert not any(each["is_certain"] for each in erasure.findings)
    assert erasure.confirm().state == jobs.ASKING
    assert "chose to keep" in erasure.confirm(keep_the_rest="on").headline
    assert stored_files(database) == before


def test_nothing_changes_until_it_is_confirmed(manager, admin, database, triads):
    lab.link_for(database, lab.make_test(database, triads), "Lee")
    manager.run("accuracy", {"ratings": ratings_of(IDS)})
    before = stored_files(database)
    manager.send("/people/1/delete")
    assert "Nothing has been erased yet" in manager.page
    assert "24 rows of the person “Lee”" in manager.page
    admin.post(f"{manager.path}/delete")
    assert stored_files(database) == before
    assert ">Lee<" in admin.get("/people").text


@pytest.mark.parametrize("person", ["Lee", "3", "P050"])
def test_names_teams_items_and_notes_that_hold_the_id_are_kept(manager, database, person):
    ratings = ratings_of(IDS).with_columns(
        pl.col("item").replace("I0", "P050"), team=3, note=pl.lit(f"supervised by {person}")
    )
    key = ratings.select("item", "same").unique(maintain_order=True)
    manager.run(
        "accuracy", {"ratings": ("Ann Lee.csv", ratings.drop("same").write_csv()), "key": key}
    )
    erasure = Erasure(manager, person)
    assert erasure.confirm().state == jobs.ASKING
    assert "not complete" in manager.page
    assert erasure.found(f"supervised by {person}")
    now = stored_files(database)
    others = ratings.drop("same").filter(pl.col("person") != person)
    assert now[1, "inputs/ratings/Ann Lee.csv"].decode() == others.write_csv()
    assert now[1, "inputs/key/key.csv"].decode() == key.write_csv()
    assert {*text_table(now[1, "results/people.csv"])["person"]} == {*IDS} - {person}


def test_a_note_loses_only_the_name(manager, database):
    ratings = ratings_of(IDS).with_columns(note=pl.lit("seen by Zoë Ng, twice"))
    manager.run("read", {"responses": ratings})
    job = Erasure(manager, "Zoe Ng").confirm({"seen by": "Take the name out"})
    assert "Nothing of them is left" in job.headline
    after = ratings.with_columns(note=pl.lit("seen by [erased], twice"))
    assert stored_files(database)[1, "inputs/responses/responses.csv"].decode() == after.write_csv()


def test_a_partner_keeps_their_row_and_the_policy_still_decides(manager, database):
    ids = ["Zoë Ng", "A+B", "A", "B", "=C", "D"]
    fixed = pl.DataFrame({"person_a": ["Zoë Ng", "A"], "person_b": ["=C", "B"]})
    manager.run("pair", {"ratings": ratings_of(ids), "fix": fixed})
    paired, pairs = manager.path, text_table(manager.file("pairs.csv"))
    cases = ratings_of(ids, 6, seed=2).drop("same")
    manager.follow("decide", {"ratings": cases}, records="on")
    calls = text_table(manager.file("decisions.csv"))
    assert "Nothing of them is left" in Erasure(manager, "Zoë Ng").confirm().headline
    assert "Ng" not in everything(database).replace("PNg", "")
    now = stored_files(database)
    after = text_table(now[1, "results/pairs.csv"])
    assert after.filter(~pl.col("team").str.contains("erased")).equals(
        pairs.filter(~pl.col("team").str.contains("Zoë"))
    )
    theirs = after.filter(pl.col("team").str.contains("erased")).row(0, named=True)
    assert (theirs["team"], theirs["person_a"], theirs["auc_b"]) == ("'=C+[erased]", "'=C", None)
    assert theirs["auc_a"] == pairs.filter(person_a="'=C")["auc_a"].item()
    same = ["item", "score", "person_a", "rating_a"]
    assert text_table(now[2, "results/decisions.csv"]).select(same).equals(calls.select(same))
    assert text_table(now[2, "results/teams.csv"]).height == 3
    assert b"A+B" in now[2, "results/records/case-I0.html"]
    assert sorted(Policy.parse(now[1, "results/policy.json"], "").people) == sorted(ids[1:])

    manager.path = paired
    manager.wait()
    manager.follow("decide", {"ratings": cases.filter(pl.col("person") != "Zoë Ng")})
    again = text_table(manager.file("decisions.csv"))
    assert again.filter(team="A+B")["score"].equals(calls.filter(team="A+B")["score"])
    assert again.filter(pl.col("team").str.contains("D"))["score"].count() == 6


def test_a_routing_policy_no_longer_asks_them(manager, database):
    def asked():
        manager.path = "/results/1"
        manager.wait()
        manager.follow("decide", {"cases": pl.DataFrame({"item": [f"C{n}" for n in range(30)]})})
        return text_table(manager.file("next.csv"))["person"]

    manager.run("route", {"ratings": ratings_of(IDS)})
    assert "P012" in asked()
    Erasure(manager, "P012").confirm({"open: ask": "Take the name out"})
    assert "P012" not in everything(database)
    assert len(asked()) == 30
    assert {*asked()} <= {*IDS} - {"P012"}


def test_a_workbook_keeps_its_other_sheets_formulas_and_comments(manager, database):
    ratings = ratings_of(["Zoë Ng", *IDS])
    key = ratings.select("item", "same").unique(maintain_order=True)
    last_year = pl.DataFrame({"who": ["Mark", "ZOË NG"], "total": ["=1+1", 7]}, strict=False)
    book = workbook(Ratings=ratings.drop("same"), Key=key, Earlier=last_year)
    manager.run("accuracy", {"ratings": ("lab.xlsx", book), "key": ("lab.xlsx", book)})
    erasure = Erasure(manager, "Zoë Ng")
    assert "not complete" in erasure.confirm().headline
    assert [each["place"] for each in erasure.findings] == ["lab.xlsx, sheet “Earlier”"]
    assert "Nothing of them is left" in erasure.confirm({"Earlier": "remove them"}).headline
    assert "zoë" not in everything(database).lower()
    now = stored_files(database)
    edited = now[1, "inputs/ratings/lab.xlsx"]
    assert now[1, "inputs/key/lab.xlsx"] == edited
    before, after = every_sheet(book, ""), every_sheet(edited, "")
    assert after["Key"].equals(before["Key"])
    assert after["Earlier"].equals(before["Earlier"].head(2))
    assert after["Ratings"].drop_nulls().height == 1 + 24 * len(IDS)
    assert b"<f>1+1</f>" in zipfile.ZipFile(io.BytesIO(edited)).read("xl/worksheets/sheet3.xml")


def test_a_sheets_name_and_a_comment_are_listed(manager, database):
    with xlsxwriter.Workbook(out := io.BytesIO()) as book:
        sheet = book.add_worksheet("Data")
        for number, row in enumerate([ratings_of(IDS).columns, *ratings_of(IDS).rows()]):
            sheet.write_row(number, 0, row)
        sheet.write_comment(1, 1, "Checked by Quinn")
        book.add_worksheet("Quinn").write(0, 0, 12)
    manager.run("read", {"responses": ("lab.xlsx", out.getvalue())})
    job = Erasure(manager, "Quinn").confirm({"Checked by": "values", "sheet's name": "remove it"})
    assert job.state == jobs.DONE
    assert "Quinn" not in everything(database)
    after = every_sheet(stored_files(database)[1, "inputs/responses/lab.xlsx"], "")
    assert after.keys() == {"Data"}
    assert after["Data"].equals(every_sheet(out.getvalue(), "")["Data"])


def test_a_former_id_is_listed_and_the_real_owner_keeps_their_rows(
    manager, admin, database, triads
):
    lab.link_for(database, lab.make_test(database, triads), "P012")
    admin.post("/people/1/correct", name="P021")
    manager.run("accuracy", {"ratings": ratings_of(IDS)})
    before = stored_files(database)
    erasure = Erasure(manager, "P021")
    erasure.confirm()
    assert erasure.found("24 rows of the person “P012”")
    assert "chose to keep" in erasure.confirm(keep_the_rest="on").headline
    assert stored_files(database) == before
    assert "P021" not in everything(database)


def test_the_log_keeps_its_own_words(manager, admin, database, triads):
    test = lab.make_test(database, triads)
    lab.add(database, test, [Entry("Mark Ash", None, {"first name": "Mark"}), Entry("Bo")])
    admin.post("/tests/1/rename", name="Annual", reason="the pass mark moved")
    admin.post("/people/2/correct", name="Bo Yu", reason="mark ash noticed it")
    admin.post("/people/1/correct", name="Mark Oak", reason="married")
    erasure = Erasure(manager, "Mark Oak")
    erasure.confirm({"noticed": "Take the name out"}, reason="Mark Oak asked")
    assert len(erasure.findings) == 2
    erasure.confirm({"Oak asked": "Take the name out", "pass mark": "Keep"}, reason="")
    reasons = text_table(admin.get("/log.csv").content)["reason"].drop_nulls().to_list()
    assert reasons[-3:] == ["the pass mark moved", "[erased] noticed it", "[erased] asked"]
    assert not any(word in everything(database) for word in ("Oak", "Ash", "married"))


def test_other_capitals_emails_and_unfinished_uploads_are_listed(manager, database):
    roster = pl.DataFrame({"person": IDS, "email": [f"u{n}@lab.example" for n in range(6)]})
    manager.run("pair", {"ratings": ratings_of(IDS), "roster": roster})
    manager.run("accuracy", {"ratings": ratings_of(["ANN LEE", "Bo", "Cy"])})
    manager.run("read", {"responses": ratings_of(["u0@lab.example", "u1@lab.example"])})
    manager.send("/run/read", {"responses": ratings_of(["Bo", "Ann Lee"])})
    with database.writing() as connection:
        number = jobs.add(connection, "read", "tester")
    files.put(database, number, [("inputs/responses/cut.csv", b"id;x\nBo;1\nLee, Ann;2\n")])
    erasure = Erasure(manager, "Ann Lee")
    assert erasure.confirm().state == jobs.ASKING
    job = erasure.confirm({"24 rows of": "Remove", "column A": "remove", "(no. 2)": "Erase"})
    assert "Nothing of them is left" in job.headline
    assert not any(word in everything(database).lower() for word in ("ann lee", "u0@", "lee, a"))
    assert stored_files(database)[number, "inputs/responses/cut.csv"] == b"id;x\nBo;1\n"


def test_a_damaged_workbook_is_listed_and_stops_nothing(manager, database):
    manager.send("/run/read", {"responses": ("bad.xlsx", workbook(A=ratings_of(IDS))[:-300])})
    manager.run("read", {"responses": ratings_of(IDS)})
    erasure = Erasure(manager, "P050")
    assert "not complete" in erasure.confirm().headline
    assert len(erasure.findings) == len(erasure.found("could not be searched")) == 1
    assert "Nothing of them is left" in erasure.confirm({"bad.xlsx": "Delete"}).headline
    assert "P050" not in everything(database)


@pytest.mark.usefixtures("on_both")
def test_an_upload_is_stored_once_before_and_after(manager, database):
    def n_copies():
        with database.reading() as connection:
            contents = connection.scalars(select(schema.chunks.c.content))
            return sum(content.startswith(b"person,item,rating") for content in contents)

    for _ in range(3):
        manager.run("read", {"responses": ratings_of(IDS)})
    assert n_copies() == 1
    erasure = Erasure(manager, "P050")
    assert [each["job_ids"] for each in erasure.findings] == [[1, 2, 3]]
    erasure.confirm()
    assert n_copies() == 1


def test_a_file_that_stands_for_a_person_goes_and_its_twin_stays(manager, admin, database):
    own = ratings_of(["x"]).drop("person").write_csv()
    sent = [("responses", (f"{name}.csv", own)) for name in ("Quinn", "Bo", "Cy")]
    manager.path = admin.post("/run/read", files=sent).url.path.removeprefix("/admin")
    manager.wait()
    assert manager.confirm().state == jobs.DONE
    erasure = Erasure(manager, "Quinn")
    erasure.confirm()
    assert erasure.confirm({"Quinn": "Take the name out"}).state == jobs.DONE
    assert "Quinn" not in everything(database)
    left = {name: content for (_, name), content in stored_files(database).items()}
    assert left["inputs/responses/uploads/Bo.csv"] == own.encode()


def test_only_what_was_shown_is_erased(manager, database):
    manager.run("read", {"responses": ratings_of(IDS)})
    erasure = Erasure(manager, "P050")
    asking = manager.job
    manager.run("read", {"responses": ("later.csv", ratings_of(IDS, seed=5).write_csv())})
    manager.job = asking
    assert erasure.confirm().state == jobs.ASKING
    assert [each["place"] for each in erasure.findings] == ["later.csv"]


def test_only_their_own_sheet_goes(manager, database):
    simulated = ratings_of([f"Q{number:03}" for number in range(30)], 40)
    manager.run("calibrate", {"responses": simulated})
    manager.follow("score", sheets="on")
    before, person = stored_files(database), simulated["person"][0]
    assert "Nothing of them is left" in Erasure(manager, person).confirm().headline
    now = stored_files(database)
    sheets = {place for place in before if "/sheets/" in place[1]}
    assert sheets - now.keys() == {(2, f"results/sheets/person-{person}.html")}
    assert all(
        now[place] == before[place] for place in (*sheets, (1, "results/bank.json")) if place in now
    )
    assert person not in everything(database)


def test_a_cancelled_erasure_loses_nobody_elses_rows(manager, database, monkeypatch):
    manager.run("read", {"responses": ratings_of(IDS)})
    before, put = stored_files(database), files.put

    def put_and_cancel(database, job_id, contents):
        blobs = put(database, job_id, contents)
        jobs.cancel(database, job_id, lab.BY)
        return blobs

    erasure = Erasure(manager, "P050")
    with monkeypatch.context() as patch:
        patch.setattr(replacing.files, "put", put_and_cancel)
        assert erasure.confirm().state == jobs.CANCELLED
    assert stored_files(database) == before
    assert "Nothing of them is left" in erasure.confirm().headline


def test_files_from_before_the_index_are_indexed(manager, database):
    manager.run("accuracy", {"ratings": ratings_of(IDS).rename({"person": "examiner"})})
    with database.writing() as connection:
        assert connection.execute(schema.holdings.delete()).rowcount == 1
    assert "Nothing of them is left" in Erasure(manager, "P050").confirm().headline

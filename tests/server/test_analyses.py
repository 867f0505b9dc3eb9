"""Analyses from the browser's forms: jobs, and their inputs and results."""

import io
import re
import shlex
import zipfile
from pathlib import Path
from urllib.parse import parse_qs

import numpy as np
import polars as pl
import pytest

import facegauge as fg
from facegauge.commands import COMMANDS
from facegauge.server.db import accounts, files, jobs
from facegauge.server.db.catalogue import find_test
from facegauge.server.db.database import open_database
from facegauge.server.jobs.tasks import LEFT_OUT, TASKS
from facegauge.simulate.ratings import rating_test
from tests.server import lab

pytestmark = pytest.mark.slow

WORDS = ["no", "probably not", "probably", "yes"]


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    for name, content in fg.demo().data_files():
        if re.fullmatch(r"inputs/[^/]*", name):
            (folder / Path(name).name).write_bytes(content)
    return {path.stem: (path.name, path.read_bytes()) for path in folder.iterdir()}


@pytest.fixture(scope="module")
def ratings():
    test = rating_test(6, 24, 0).ratings
    rows = [
        (f"Zoë Ng {person}", item, int(same), int(value))
        for person, own in zip("ABCDEF", test.values, strict=True)
        for item, same, value in zip(test.items, test.same, own, strict=True)
    ]
    return pl.DataFrame(rows, ["person", "item", "same", "rating"], orient="row")


def test_every_option_is_offered_or_left_out_on_purpose(admin):
    assert COMMANDS.keys() - TASKS.keys() == {"serve", "backup", "restore"}
    for command in COMMANDS.keys() & TASKS.keys():
        on_the_form = set(re.findall(r' name="(\w+)"', admin.get(f"/run/{command}").text))
        assert COMMANDS[command].declared().keys() - on_the_form <= LEFT_OUT.keys(), command


def test_each_result_leads_to_the_next_and_equals_the_command_line(manager, inputs, run, tmp_path):
    def check():
        """Runs the command that the page shows, on the download."""
        manager.everything().extractall(folder := tmp_path / str(manager.job.id))
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(folder)
            run(*shlex.split(manager.everything().read("command.txt").decode())[1:], "--no-report")
        again = list(folder.glob("again/*.csv"))
        assert again
        for path in again:
            assert path.read_bytes() == (folder / "results" / path.name).read_bytes(), path

    manager.run("calibrate", {"responses": inputs["responses"]})
    calibrated = manager.page
    check()
    for command, uploads, typed in [
        ("forms", {}, {"count": "2", "length": "20"}),
        ("score", {"responses": inputs["exam"]}, {"pass_mark": "-0.5"}),
        ("change", {"responses": inputs["training"]}, {}),
        ("compare", {}, {}),
        ("plan", {}, {"gain": "0.7"}),
        ("link", {"other": ("bank.json", manager.file("bank.json"))}, {}),
    ]:
        manager.page = calibrated
        manager.follow(command, uploads, **typed)
        check()
    manager.run("accuracy", {"ratings": inputs["ratings"], "machine": inputs["machine"]})
    check()
    for command in ("fuse", "route"):
        manager.follow(command)
        check()
    manager.run("pair", {"ratings": inputs["ratings"]})
    check()
    manager.follow("decide", {"ratings": inputs["new-ratings"]})
    check()


@pytest.mark.usefixtures("on_both")
def test_a_mapping_is_corrected_from_lists_and_remembered(manager, ratings):
    own = ratings.select(
        Examiner="person",
        Pair="item",
        Kind=pl.col("same").replace_strict({1: "M", 0: "N"}),
        Said=pl.col("rating").rank("dense").clip(2, 5).replace_strict(range(2, 6), WORDS[::-1]),
    )
    manager.send("/run/accuracy", {"ratings": own})
    shown = manager.job.outcome
    truths = {
        f"truth-{shown['truths'].index(text)}": m for text, m in (("M", "same"), ("N", "different"))
    }
    places = {
        f"value-{at}": str(4 - WORDS.index(each["text"])) for at, each in enumerate(shown["values"])
    }
    assert manager.confirm(**truths, **places).state == jobs.DONE
    expected = fg.accuracy(
        own,
        person_column="Examiner",
        item_column="Pair",
        rating_column="Said",
        same_column="Kind",
        same_is="M",
        scale=WORDS[::-1],
    ).people["auc"]
    assert expected.mean() > 0.7
    assert pl.read_csv(manager.file("people.csv"))["auc"].to_list() == pytest.approx(
        expected, abs=1e-4
    )

    manager.send("/run/accuracy", {"ratings": own.reverse()})
    assert "remembered from an earlier file" in manager.page
    assert manager.job.outcome["mapping"]["scale"] == WORDS[::-1]


def test_a_refusal_stands_by_its_field_and_loses_nothing(manager, ratings):
    job = manager.send("/run/route", {"ratings": ratings}, looks="many", minutes="20")
    assert (job.state, job.outcome["field"]) == (jobs.FAILED, "looks")
    assert "--" not in job.headline
    assert 'value="20"' in manager.page
    kept = re.search(r'value="(s\d+)" selected>ratings.csv', manager.page)[1]
    manager.send(manager.path, **{"stored-ratings": kept})
    assert manager.confirm().state == jobs.DONE


def test_no_form_can_name_a_path_on_the_server(manager, ratings, tmp_path):
    ratings.write_csv(path := tmp_path / "secret.csv")
    for typed in ({"ratings": str(path)}, {"stored-ratings": str(path)}):
        assert manager.send("/run/accuracy", **typed).outcome == {"field": "ratings"}
    manager.admin.post("/run/accuracy", files={"ratings": (f"../../{tmp_path}/out.csv", b"a,b\n")})
    manager.wait()
    assert not (tmp_path / "out.csv").exists()
    manifest = ("photos/images.csv", f"image,identity\n{path},a\n")
    assert "outside the folder" in manager.send("/run/embed", {"images": manifest}).headline


def test_a_read_only_account_sees_results_and_runs_nothing(manager, ratings, client, database):
    manager.run("accuracy", {"ratings": ratings})
    password = accounts.add_account(database, "auditor", True, lab.BY)
    auditor = lab.Administrator(client, "auditor", password)
    assert "/admin/run/" not in auditor.get("").text + auditor.get(manager.path).text
    assert "Zoë Ng A" in auditor.get(manager.path).text
    for path in ("/run/demo", f"{manager.path}/delete", f"{manager.path}/rename"):
        auditor.post(path, 403)


def test_tables_are_searched_sorted_and_paged(manager, inputs):
    manager.run("calibrate", {"responses": inputs["responses"]})
    items = pl.read_csv(manager.file("items.csv")).sort("difficulty", maintain_order=True)["item"]

    def listed(query):
        page = manager.admin.get(f"{manager.path}?table=items&{query}").text
        return re.findall(r"<tr><td>([^<]*)", page)

    assert listed("sort=difficulty")[0] == items[0]
    assert len(listed("")) == 100
    assert (
        sorted(listed("") + listed("number=2") + listed("number=3")[:25])[:100]
        == sorted(items)[:100]
    )
    assert listed(f"find={items[7].lower()}") == [items[7]]


@pytest.mark.usefixtures("on_both")
def test_a_job_that_is_cancelled_or_cut_short_leaves_no_half_result(manager, ratings, monkeypatch):
    database, put = manager.database, files.put
    manager.send("/run/accuracy", {"ratings": ratings})

    def made():
        with database.reading() as connection:
            return files.listing(connection, manager.job.id, jobs.RESULTS)

    def after_writing(happens):
        def interrupted(*given):
            put(*given)
            if made():
                happens()

        monkeypatch.setattr(files, "put", interrupted)

    after_writing(lambda: manager.admin.post(f"{manager.path}/cancel"))
    assert manager.confirm().state == jobs.CANCELLED
    assert not made()

    def crash():
        raise KeyboardInterrupt

    after_writing(crash)
    kept = re.search(r'value="(s\d+)" selected', manager.page)[1]
    with pytest.raises(KeyboardInterrupt):
        manager.send(manager.path, **{"stored-ratings": kept})
    manager.admin.get(f"{manager.path}/files/people.csv", 404)
    monkeypatch.undo()
    jobs.release(database, jobs.held_by("worker"), again=True)
    assert manager.wait().state == jobs.DONE
    assert pl.read_csv(manager.file("people.csv")).height == 6


@pytest.mark.usefixtures("on_both")
def test_a_backup_holds_the_results(manager, ratings, location, tmp_path):
    manager.run("accuracy", {"ratings": ratings})
    fg.backup(location, out=tmp_path / "copy")
    fg.restore(tmp_path / "copy", database=tmp_path / "new.db")
    with open_database(tmp_path / "new.db") as restored:
        assert dict(files.each_file(restored, 1)) == dict(files.each_file(manager.database, 1))


def test_a_workbook_keeps_names_and_text(manager, ratings):
    names = ["007", "=1+1", "Zoë", "1e5", "2027-01-01", "李"]
    own = ratings.with_columns(pl.col("person").rank("dense").replace_strict(range(1, 7), names))
    manager.run("accuracy", {"ratings": own})
    book = manager.file("results.xlsx")
    assert sorted(pl.read_excel(book, sheet_name="people")["person"]) == sorted(names)
    assert b"<f>" not in zipfile.ZipFile(io.BytesIO(book)).read("xl/worksheets/sheet2.xml")


def test_a_log_of_casework_is_monitored(manager, ratings):
    manager.run("route", {"ratings": ratings})
    log = ratings.with_columns(date=pl.lit("13/03/2026"))
    manager.run("monitor", {"ratings": log}, **manager.filled_in("/queues"))
    assert "too few looks to tell" in manager.page


def test_a_policy_leads_on_to_a_queue(manager, ratings):
    manager.run("route", {"ratings": ratings})
    opened = manager.admin.post("/queues", name="Renewals", **manager.filled_in("/queues"))
    assert "The budget is 2" in opened.text


def test_from_a_pilot_of_lists_to_a_staff_test_with_nothing_uploaded(
    manager, client, database, tmp_path
):
    pilot = lab.make_test(database, lab.write_lists(tmp_path, 12, 3), fixed_order=True)
    rng = np.random.default_rng(0)
    for number, skill in enumerate(np.linspace(0.2, 0.95, 25)):
        person = lab.Person(client, lab.link_for(database, pilot, f"P{number}"))
        step = person.begin()
        while step["stage"] == "trial":
            items, numbers = zip(*person.look(step["number"]), strict=True)
            mate = lab.mate_of(items[0], 3)
            right = numbers.index(mate + 1) if mate else 4
            step = person.answer(step["number"], right if rng.random() < skill else right % 4 + 1)[
                "next"
            ]
    manager.run("calibrate", **{"stored-responses": "t1"})
    assert "the wrong person was picked" in manager.page
    manager.follow("forms", count="2", length="6")
    manager.admin.post("/tests", name="Staff", examination="on", **manager.filled_in("/new"))
    staff = find_test(database, "Staff")
    assert (len(staff.forms), len(staff.bank.items)) == (2, 12)
    assert [(item.answer, item.fingerprint) for item in staff.items] == [
        (item.answer, item.fingerprint) for item in pilot.items
    ]
    assert "I0: none" in manager.admin.get("/tests/2/items").text


def test_what_next_keeps_the_staffing_and_the_machines_direction(manager, ratings):
    distances = ratings.group_by("item").agg(score=-pl.first("same") - pl.mean("rating") / 10)
    manager.run("accuracy", {"ratings": ratings, "machine": distances}, machine_reverse="on")
    forbidden = pl.DataFrame({"person_a": ["Zoë Ng A"], "person_b": ["Zoë Ng B"]})
    manager.follow("pair", {"forbid": forbidden}, absent="Zoë Ng E\nZoë Ng F")
    pairing = manager.page
    link = re.search(r'/admin(/run/route\?[^"]*)"', pairing)[1]
    form = manager.admin.get(link).text
    assert "Zoë Ng E\nZoë Ng F</textarea>" in form
    assert re.search(r'name="machine_reverse"[^>]* checked', form)
    assert re.search(r"selected>forbid.csv", form)
    manager.follow("route")
    expected = fg.route(
        ratings,
        machine=distances,
        machine_reverse=True,
        forbid=forbidden,
        absent=["Zoë Ng E", "Zoë Ng F"],
    )
    made = manager.everything().read("results/strategies.csv")
    assert made == dict(expected.data_files())["strategies.csv"]
    assert "--forbid" in manager.job.outcome["command"]

    manager.run("pair", **{"stored-ratings": parse_qs(link.partition("?")[2])["ratings"]})
    assert not {"absent", "stored-forbid"} & manager.filled_in("/run/route").keys()

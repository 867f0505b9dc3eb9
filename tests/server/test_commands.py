"""`serve` and `export` from the command line, and the demonstration server."""

import re
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import facegauge as fg
from facegauge import InputError
from facegauge.server import demonstration, serving
from facegauge.server.db import accounts
from facegauge.server.db.database import open_database
from tests.project.test_methods import check_methods
from tests.server import lab

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("staff.csv").write_text(
        "Participant,group\n" + "".join(f"P{n},g{n % 2}\n" for n in range(8))
    )


def take_all(client, links_file, gain=0.0):
    rng = np.random.default_rng(0)
    for n, link in enumerate(pl.read_csv(links_file)["link"]):
        lab.Person(client, link).finish(lambda _, n=n: rng.random() < 0.55 + 0.04 * n + gain)


def test_exported_answers_go_unchanged_to_calibrate_score_and_change(run, client, location, triads):
    # Each form shares items with others, so that calibration can put them on one scale.
    members = {"A": range(6), "B": range(6, 12), "C": range(3, 9), "D": (0, 1, 2, 9, 10, 11)}
    rows = [(form, f"I{item}") for form, items in members.items() for item in items]
    pl.DataFrame(rows, ["form", "item"], orient="row").write_csv("forms.csv")
    setup = ("--people", "staff.csv", "--database", location, "--setup-only")
    run("serve", triads, "--forms", "forms.csv", "--practice", 0, "--occasion", "before", *setup)
    run("serve", "--occasion", "after", *setup)
    take_all(client, "links.csv")
    take_all(client, "links-2.csv", gain=0.1)
    assert "16 of 16 sittings" in run("export", location, "--out", "out")
    quick = ("--no-report", "--out")
    run("calibrate", "out/responses.csv", *quick, "fit")
    run("score", "fit/bank.json", "out/responses.csv", *quick, "scores")
    occasions = ("--before", "before", "--after", "after")
    run("change", "fit/bank.json", "out/responses.csv", *occasions, *quick, "change")
    assert pl.read_csv("scores/people.csv")["n_items"].to_list() == [6] * 16
    assert pl.read_csv("change/people.csv")["change"].is_not_null().sum() == 8
    assert fg.export(location, occasion="after").responses.height == 48


def test_exported_ratings_go_unchanged_to_pair_and_fuse(run, client, location, tmp_path):
    folder = lab.write_items(tmp_path / "pairs", 24, "pairs")
    halves = lab.forms_of(24, 1).with_columns(form=np.repeat(["A", "B"], 12))
    for occasion in "12":
        options = {"people": "staff.csv", "occasion": occasion, "forms": halves, "practice": 0}
        take_all(
            client, fg.serve(folder, database=location, setup_only=True, **options).links_file, 0.1
        )
    run("export", location, "--no-report", "--out", "out")
    run("pair", "out/ratings.csv", "--no-report", "--out", "pair")
    assert pl.read_csv("pair/pairs.csv").height == 4
    scores = pl.DataFrame({"item": halves["item"], "score": np.arange(24) % 2 + np.arange(24) / 20})
    assert (
        fg.fuse("out/ratings.csv", machine=scores.with_columns(model=pl.lit("b"))).people.height
        == 8
    )
    with pytest.raises(InputError, match="model-a"):
        fg.fuse("out/ratings.csv", machine=scores.with_columns(model=pl.lit("model-a")))


def test_setting_up_again_changes_nothing(run, triads):
    command = ("serve", triads, "--test", "Annual", "--people", "staff.csv", "--setup-only")
    first = run(*command, "--links", "links.csv")
    links = Path("links.csv").read_bytes()
    again = run(*command, "--links", "links.csv")
    assert "Password: " in first
    assert "take#" not in first
    assert "only on this computer. For others, make links with --url." in first
    assert "Password: " not in again
    assert "8 of 8 people: already added" in again
    assert sorted(path.name for path in Path().iterdir()) == [
        "facegauge.db",
        "facegauge.db-lock",
        "links.csv",
        "staff.csv",
    ]
    assert Path("links.csv").read_bytes() == links
    assert {Path(name).stat().st_mode & 0o777 for name in ("links.csv", "facegauge.db")} == {0o600}
    assert "with other settings" in run(*command, "--exposure", 5, exit_code=2)
    Path("staff.csv").write_text("person\nnewcomer\n")
    assert "File exists" in run(*command, "--links", "staff.csv", exit_code=2)
    assert fg.export().sittings.height == 8


@pytest.mark.parametrize("where", ["csv_bytes", "os.fsync"])
def test_an_interrupted_enrolment_adds_nobody_and_says_so(run, triads, monkeypatch, where):
    def interrupt(*_):
        raise KeyboardInterrupt

    run("serve", triads, "--setup-only")
    monkeypatch.setattr(f"facegauge.server.serving.{where}", interrupt)
    assert "Nobody was added" in run(
        "serve", "--people", "staff.csv", "--setup-only", exit_code=130
    )
    assert fg.export().sittings.is_empty()
    assert not Path("links.csv").exists()


def test_export_asks_which_test_and_can_leave_out_the_unfinished(
    run, database, client, triads, pairs
):
    person = lab.Person(client, lab.link_for(database, lab.make_test(database, triads, "One")))
    lab.make_test(database, pairs, "Two")
    person.begin()
    person.look(1)
    person.answer(1, 1)
    assert "--test: 'One', 'Two'" in run("export", database.name, exit_code=2)
    assert "1 unfinished sitting" in run("export", database.name, "--test", "One", "--no-report")
    finished = fg.export(database.name, test="One", occasion=1, finished_only=True)
    assert finished.responses.is_empty()
    assert "Left out: 1 unfinished sitting." in finished.findings.cautions
    assert "Nobody has answered" in run("export", database.name, "--test", "Two")


def test_there_is_no_default_password(monkeypatch):
    def works(password):
        with open_database("facegauge.db") as database:
            return bool(accounts.check_password(database, password, "here"))

    with pytest.raises(InputError, match="Nobody would learn"):
        fg.serve()
    first = fg.serve(setup_only=True).password
    second = fg.serve(setup_only=True, reset_password=True).password
    assert (works(first), works(second)) == (False, True)
    assert second.encode() not in Path("facegauge.db").read_bytes()
    monkeypatch.setenv(serving.PASSWORD_VARIABLE, lab.PASSWORD)
    ready = fg.serve(setup_only=True)
    assert (ready.password, works(lab.PASSWORD)) == (None, True)
    assert "was replaced" in ready.cautions[0]
    with open_database("facegauge.db") as database:
        accounts.set_password(database, "chosen in the browser", by=lab.BY)
    assert "was not used" in fg.serve(setup_only=True).cautions[0]
    assert (works("chosen in the browser"), works(lab.PASSWORD)) == (True, False)
    fg.serve(setup_only=True, reset_password=True)
    assert works(lab.PASSWORD)


def test_it_listens_on_loopback_and_a_port_in_use_costs_nothing(run, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Cannot listen" in run("serve", "--port", taken.getsockname()[1], exit_code=2)
    assert not Path("facegauge.db").exists()
    heard = []
    monkeypatch.setattr(
        serving, "listen", lambda listener, *_: heard.append(listener.getsockname())
    )
    printed = run("serve", "--port", 0)
    assert heard[0][0] == "127.0.0.1"
    assert f"http://127.0.0.1:{heard[0][1]}/admin" in printed
    assert "without encryption" in run("serve", "--host", "0.0.0.0", "--setup-only")


def test_links_use_the_public_address(run, triads):
    run(
        "serve",
        triads,
        "--people",
        "staff.csv",
        "--url",
        "https://test.example.org/",
        "--setup-only",
    )
    assert pl.read_csv("links.csv")["link"].str.starts_with("https://test.example.org/take#").all()
    assert "no path" in run("serve", "--url", "test.example.org/x", "--setup-only", exit_code=2)


def test_the_demonstration_keeps_its_answers_when_run_again(
    client, many_triads, pairs, monkeypatch
):
    monkeypatch.setattr(demonstration, "listen", lambda *_: None)
    Path("demo.db").symlink_to(client.app.state.database.file)
    Path("build").symlink_to(many_triads)
    Path("build-pairs").symlink_to(pairs)
    Path("forms").mkdir()
    lab.forms_of(6, 2).write_csv("forms/forms.csv")
    fg.link(lab.bank_of(60), lab.bank_of(60)).save("calibrate", report=False)
    runs = []
    for _ in range(2):
        demonstration.serve_demo(Path(), runs.append, port=0)
        assert [table["link"].count() for table in runs[-1].links.values()] == [3, 3, 3]
        lab.Person(client, runs[-1].links["Triad test"]["link"][0]).finish()
    assert runs[0].password != runs[1].password
    examiner = lab.Administrator(client, *next(iter(runs[1].examiners.items())))
    waiting = re.search(r'/admin(/work/\d+)">Begin', examiner.get("/work").text)[1]
    assert examiner.get(f"{waiting}/images/2").content.startswith(b"\xff\xd8")
    queue = fg.export("demo.db", queue=runs[1].queue).summary
    assert queue["n_cases"] == 80
    assert all(queue[f"n_{state}"] for state in ("open", "same", "different", "refer"))
    assert fg.export("demo.db", test="Triad test").summary["n_finished"] == 2
    assert "shown for 3.5 s." in check_methods(fg.export("demo.db", test="Triad test").html())
    assert "had 80 cases" in check_methods(fg.export("demo.db", queue=runs[1].queue).html())


def test_help_imports_no_server():
    code = "import sys, facegauge.cli; print({'fastapi', 'sqlalchemy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"

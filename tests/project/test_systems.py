"""Runs that are killed or collide, and what Windows does differently, in simulation."""

import mimetypes
import multiprocessing
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from starlette.testclient import TestClient

import facegauge as fg
from facegauge import cli
from facegauge.io.output import write_results
from facegauge.server.db.database import open_database
from facegauge.server.routes.app import create_app

PROCESSES = multiprocessing.get_context("spawn")


def result(mark, n_sheets=30):
    names = ["people.csv", "report.html", *(f"sheets/{mark}{n}.html" for n in range(n_sheets))]
    return dict.fromkeys(names, mark.encode())


def write(folder, mark, n_sheets=30):
    write_results(folder, "score", result(mark, n_sheets).items(), ())


def visible(folder):
    named = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*")}
    return {
        name: path.read_bytes() for name, path in named.items() if path.is_file() and name[0] != "."
    }


def die_at_move(folder, number):
    moves = []

    def count(event, _):
        moves.extend([event] * (event == "os.rename"))
        if len(moves) == number:
            moves.append("killed")
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(count)
    write(folder, "new")


@pytest.mark.slow
@pytest.mark.parametrize("before", ["absent", "a result", "a result and notes"])
def test_a_killed_run_leaves_no_part_and_the_next_clears_up(tmp_path, before):
    folder, notes = tmp_path / "out", {"notes.txt": b"mine"} if "notes" in before else {}
    for number in range(1, 10):
        if before != "absent":
            write(folder, "old")
        if notes:
            (folder / "notes.txt").write_bytes(b"mine")
        (run := PROCESSES.Process(target=die_at_move, args=(folder, number))).start()
        run.join()
        left = visible(folder)
        if notes:
            assert (
                left.items() <= (result("old") | notes).items()
                or left.items() <= (result("new") | notes).items()
            )
            assert sum(name.startswith("sheets") for name in left) in (0, 30)
        else:
            assert left in ({}, result("old"), result("new"))
        write(folder, "next")
        assert visible(folder) == result("next") | notes
        assert not list(tmp_path.rglob(".writing-*"))
        if not run.exitcode:
            break
    assert number > 1
    assert not run.exitcode


def write_together(folder, mark, barrier):
    barrier.wait()
    write(folder, mark, 500)


@pytest.mark.slow
def test_two_runs_to_one_folder_leave_one_whole_result(tmp_path):
    barrier = PROCESSES.Barrier(2)
    runs = [
        PROCESSES.Process(target=write_together, args=(tmp_path / "out", mark, barrier))
        for mark in "ab"
    ]
    for run in runs:
        run.start()
    for run in runs:
        run.join()
    assert [run.exitcode for run in runs] == [0, 0]
    assert visible(tmp_path / "out") in (result("a", 500), result("b", 500))


def test_results_get_the_access_of_their_folder(tmp_path):
    def files():
        (tmp_path / "usual").mkdir()
        assert (
            next(tmp_path.glob(".writing-*")).stat().st_mode == (tmp_path / "usual").stat().st_mode
        )
        yield "a.csv", b""

    write_results(folder := tmp_path / "out", "score", files(), ())
    folder.chmod(0o700)
    write(folder, "again")
    assert folder.stat().st_mode & 0o777 == 0o700


@pytest.mark.slow
def test_redirected_output_may_be_in_a_code_page(tmp_path):
    (tmp_path / "bank.csv").write_text("item,difficulty\na,0\nb,1\n")
    (tmp_path / "answers.csv").write_text("person,item,correct\n李,a,0\n李,b,0\n", "utf-8")
    command = [sys.executable, "-m", "facegauge", "score", "bank.csv", "answers.csv", "--no-report"]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, check=True)
    assert "李 has an ability of −" in done.stdout.decode()


def test_a_star_is_never_expanded_and_lack_of_memory_is_no_traceback(monkeypatch, tmp_path, capsys):
    def calibrate(**options):
        assert options["wide_items"] == ("Q*",)
        raise MemoryError

    class Windows:
        name = "nt"

        def __getattr__(self, name):
            return getattr(os, name)

    monkeypatch.chdir(tmp_path)
    Path("Q1.csv").touch()
    monkeypatch.setattr("typer.core.os", Windows())
    monkeypatch.setattr(fg, "calibrate", calibrate)
    monkeypatch.setattr(cli.gc, "set_threshold", id)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(sys, "argv", ["facegauge", "calibrate", "a.csv", "--wide-items", "Q*"])
    with pytest.raises(SystemExit, match="2"):
        cli.main()
    assert "ran out of memory" in capsys.readouterr().err


def test_scripts_are_served_as_scripts_whatever_the_registry_says(tmp_path):
    mimetypes.add_type("text/plain", ".js")
    with (
        open_database(tmp_path / "lab.db", create=True),
        TestClient(create_app(str(tmp_path / "lab.db"))) as client,
    ):
        assert client.get("/static/take.js").headers["content-type"].startswith("text/javascript")

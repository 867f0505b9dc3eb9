"""The manual's client works against a real server, and its reference is complete."""

import re
from pathlib import Path

import pytest

import facegauge as fg
from benchmarks.takers import Server
from facegauge.server.routes.queue_api import description
from tests.server.unit import usual_policy

pytestmark = pytest.mark.slow

MANUAL = (Path(__file__).parents[2] / "docs/api.md").read_text("utf-8")


def test_the_client_works_a_case_through(tmp_path, monkeypatch, location):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    setup = {"policy": usual_policy(), "queue": "renewals", "api_token": "token.txt"}
    fg.serve(database=location, setup_only=True, **setup)
    source, client = re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1], {}
    with Server(location) as server:
        exec(source.replace("http://127.0.0.1:8000", server.url), client)
        closed = client["work_through"]("R-1", lambda _: 5)
        assert closed["call"] == "same"
        assert client["get"]("cases", case="R-1") == closed
    assert all(f"| `{field}` |" in MANUAL for field in closed)


def test_every_request_is_in_the_reference():
    served = {
        (method.upper(), path.rpartition("}")[2])
        for path, methods in description()["paths"].items()
        for method in methods
    }
    assert {*re.findall(r"^\| `(GET|POST) (\S+)`", MANUAL, re.MULTILINE)} == served

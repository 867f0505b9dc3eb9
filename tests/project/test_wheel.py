"""The built wheel works outside the checkout."""

import json
import os
import re
import subprocess
import sys
from itertools import takewhile
from pathlib import Path

import httpx2
import polars as pl
import pytest

from tests.server import lab

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Options for `subprocess` under which `facegauge` is the wheel's copy."""
    folder = tmp_path_factory.mktemp("wheel")
    build = ["build", "--wheel", "--no-isolation", "--outdir", folder, ROOT]
    subprocess.run([sys.executable, "-m", *build], check=True, capture_output=True)
    install = ["pip", "install", "--no-deps", "--no-index", "--target", folder / "site"]
    wheels = list(folder.glob("*.whl"))
    subprocess.run([sys.executable, "-m", *install, *wheels], check=True, capture_output=True)
    options = {
        "cwd": folder,
        "env": os.environ | {"PYTHONPATH": str(folder / "site")},
        "text": True,
    }
    where = [sys.executable, "-c", "import facegauge; print(facegauge.__file__)"]
    assert subprocess.check_output(where, **options).startswith(str(folder))
    return options


def facegauge(*words):
    return [sys.executable, "-u", "-m", "facegauge", *words]


def test_the_demo_tells_the_whole_story(installed):
    subprocess.run(facegauge("demo", "--out", "demo"), check=True, capture_output=True, **installed)
    demo = installed["cwd"] / "demo"
    links = re.findall(r'class="link" href="(.*?)"', (demo / "report.html").read_text("utf-8"))
    assert len(links) == 18
    for link in links:
        page = (demo / link).read_text("utf-8")
        assert "<svg" in page or link.startswith("route-decide"), "a first round has no ratings"
        assert not re.search(r'(src|href)="(https?:)?//', page)
    # A step's printed command, run on the saved inputs, gives that step's result.
    for folder, command in pl.read_csv(demo / "steps.csv")["folder", "command"].rows():
        words = facegauge(*command.split()[1:], "--no-report", "--out", f"../again/{folder}")
        subprocess.run(words, check=True, capture_output=True, **installed | {"cwd": demo})
        first, again = (
            json.loads((root / folder / "summary.json").read_text("utf-8"))
            for root in (demo, demo.parent / "again")
        )
        assert first == again


@pytest.fixture(scope="module")
def served(installed):
    """A client of `demo --serve`, and what that printed as it started."""
    words = facegauge("demo", "--serve", "--port", "0", "--out", "served")
    with subprocess.Popen(words, stdout=subprocess.PIPE, **installed) as server:
        try:
            said = "".join(takewhile(lambda line: not line.startswith("Serving."), server.stdout))
            site = re.search(r"http://127\.0\.0\.1:\d+", said)[0]
            with httpx2.Client(base_url=site, trust_env=False, timeout=60) as client:
                yield client, said
        finally:
            server.terminate()


def test_a_test_can_be_taken(served, installed):
    client, said = served
    link = re.search(r"http://\S+#\S+", said)[0]
    assets = re.findall(r'(?:src|href)="(/static/[^"]+)"', client.get(link).text)
    assert len(assets) >= 2
    assert all(client.get(asset).raise_for_status().content for asset in assets)
    person, n_answered = lab.Person(client, link), 0
    step = person.begin()
    while step["stage"] == "trial":
        for call in ("look", "show"):
            person.post(call, number=step["number"], claim=person.claim)
        n_answered += step["number"] >= 1
        step = person.answer(step["number"], 1 + n_answered % 3)["next"]
    export = facegauge("export", "served/server/demo.db", "--test", "Triad test", "--out", "taken")
    subprocess.run(export, check=True, capture_output=True, **installed)
    assert len(pl.read_csv(installed["cwd"] / "taken/responses.csv")) == n_answered > 10


def test_a_queue_calls_a_case(served, installed):
    client, _ = served
    words = facegauge("serve", "--database", "served/server/demo.db", "--api-token", "token")
    subprocess.run([*words, "--setup-only"], check=True, capture_output=True, **installed)
    headers = {"Authorization": f"Bearer {(installed['cwd'] / 'token').read_text()}"}

    def post(what, **body):
        address = f"/api/v1/queues/Simulated casework/{what}"
        return client.post(address, json=body, headers=headers).raise_for_status().json()

    case = post("cases", case="R-1")
    while case["ask"]:
        case = post("ratings", case="R-1", person=case["ask"], rating="Identification")
    assert (case["status"], case["call"]) == ("closed", "same")

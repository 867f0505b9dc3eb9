"""The built wheel works outside the checkout."""

import json
import os
import re
import subprocess
import sys
import urllib.request
from pathlib import Path

import polars as pl
import pytest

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


def test_the_demo_server_migrates_and_serves_its_static_files(installed):
    words = facegauge("demo", "--serve", "--port", "0", "--out", "served")
    with subprocess.Popen(words, stdout=subprocess.PIPE, **installed) as server:
        try:
            said = "".join(
                iter(
                    lambda: server.stdout.readline().replace(
                        "Serving. Press Ctrl+C to stop.\n", ""
                    ),
                    "",
                )
            )
            site, link = re.search(r"(http://127\.0\.0\.1:\d+)(/\S+)", said).groups()
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            page = direct.open(site + link, timeout=60).read().decode()
            assets = re.findall(r'(?:src|href)="(/static/[^"]+)"', page)
            assert len(assets) >= 2
            assert all(direct.open(site + asset, timeout=60).read() for asset in assets)
        finally:
            server.terminate()

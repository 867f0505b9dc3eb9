"""The manual's commands and code run as shown."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from docs import write_commands
from facegauge.cli import application
from facegauge.commands import COMMANDS

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
GUIDES = [page for page in PAGES if page.parent.name == "guides"]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
MAKE_DEMO = "facegauge demo --out demo\n"


def blocks(page, *kinds):
    return [(kind, text) for kind, text in BLOCK.findall(page.read_text("utf-8")) if kind in kinds]


def execute(command, folder):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "MPLBACKEND": "agg"}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, f"{command[-1]}\n{done.stderr}"


@pytest.fixture(scope="module")
def demo_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    execute([*MAKE_DEMO.split(), "--no-report"], folder)
    return folder / "demo"


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "sh", "python")], ids=lambda page: page.stem
)
def test_examples_run(page, demo_folder, tmp_path):
    shutil.copytree(demo_folder, tmp_path / "demo")
    script = "\n".join(text for _, text in blocks(page, "sh")).replace(MAKE_DEMO, "")
    execute(["bash", "-euo", "pipefail", "-c", script], tmp_path)
    if code := "\n".join(text for _, text in blocks(page, "python")):
        execute([sys.executable, "-c", code], tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_commands_that_cannot_run_here_use_real_options(page):
    commands = typer.main.get_command(application()).commands
    text = "\n".join(text for _, text in blocks(page, "text")).replace("\\\n", " ")
    for name, rest in re.findall(r"^facegauge ([a-z]+)(.*)", text, re.MULTILINE):
        known = {flag for each in commands[name].params for flag in each.opts + each.secondary_opts}
        used = {word for word in shlex.split(rest, comments=True) if word.startswith("--")}
        assert used <= known | {"--help"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        other = page.parent / target if target else page
        assert other.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", other.read_text("utf-8"), re.MULTILINE)
            assert heading in {re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles}


@pytest.fixture(scope="module")
def browser_wording():
    server = ROOT / "src/facegauge/server"
    sources = [
        path.read_text("utf-8") for kind in ("html", "py") for path in server.rglob(f"*.{kind}")
    ]
    labels = [each.label for options in COMMANDS.values() for each in options.declared().values()]
    # Pages put these together from parts, so no source file has them whole.
    composed = ["Chance top", "Labs", "Mark absent"]
    return "\n".join([*sources, *labels, *composed])


@pytest.mark.parametrize("page", GUIDES, ids=lambda page: page.stem)
def test_the_browser_has_what_a_guide_names(page, browser_wording):
    """Bold text is the name of a button, a field or a question, unless it is a whole sentence."""
    bold = re.findall(r"\*\*(.+?)\*\*", " ".join(page.read_text("utf-8").split()))
    assert not [name for name in bold if not name.endswith(".") and name not in browser_wording]


def test_every_picture_is_shown_and_together_they_are_small():
    pictures = list((ROOT / "docs/pictures").iterdir())
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    assert not [each.name for each in pictures if f"pictures/{each.name})" not in manual]
    assert sum(each.stat().st_size for each in pictures) < 1_500_000


def test_the_command_reference_is_current():
    assert write_commands.PAGE.read_text("utf-8") == write_commands.page(), "run `make docs`"

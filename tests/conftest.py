"""Fixtures that every folder of tests can use."""

import os
from pathlib import Path

import pytest
from hypothesis import settings
from typer.testing import CliRunner

from facegauge.cli import application

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets, which is not part of the project."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data sets are not in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def run():
    """Run a command in this process and check its exit code. Returns what it printed."""

    app = application()

    def invoke(*arguments, exit_code=0):
        outcome = CliRunner().invoke(app, [str(word) for word in arguments], catch_exceptions=False)
        assert outcome.exit_code == exit_code, outcome.output
        return outcome.output

    return invoke


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """CI installs the browser and the database, so there a skip hides a broken set-up."""
    report = yield
    needs_program = item.get_closest_marker("browser") or item.get_closest_marker("store")
    if report.skipped and needs_program and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"must not be skipped in CI: {report.longrepr}"
    return report

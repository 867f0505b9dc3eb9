"""The command line and the Python verbs are one product."""

import inspect
import subprocess
import sys
from dataclasses import FrozenInstanceError

import pandas as pd
import pytest
import typer
from matplotlib.figure import Figure

import facegauge as fg
from facegauge.cli import COMMANDS, app
from facegauge.files.options import ReadOptions
from facegauge.simulate.responses import triad_test

NOT_ANALYSIS = {"out", "no_report", "figures", "serve", "port"}


def modules_loaded_by(code):
    report = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
    done = subprocess.run(
        [sys.executable, "-c", f"{report}\n{code}"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return set(done.stderr.split())


@pytest.mark.parametrize("name", [name for name in COMMANDS if name != "serve"])
def test_options_have_the_same_names_and_defaults(name):
    own = inspect.signature(getattr(fg, name)).parameters
    for option in typer.main.get_command(app).commands[name].params:
        if option.name in own and not option.required:
            assert (option.default or None) == (own[option.name].default or None), option.name
        elif option.name not in own:
            assert option.name in NOT_ANALYSIS | ReadOptions.__annotations__.keys()


def test_help_imports_no_numerics():
    loaded = modules_loaded_by("from facegauge.cli import app; app(['--help'])")
    assert not loaded & {"numpy", "polars", "scipy", "matplotlib", "fastapi", "sqlalchemy"}


def test_calibrating_without_a_report_imports_nothing_heavy(tmp_path):
    triad_test(50, 20).wide().write_csv(tmp_path / "answers.csv")
    words = [
        "calibrate",
        str(tmp_path / "answers.csv"),
        "--no-report",
        "--out",
        str(tmp_path / "o"),
    ]
    loaded = modules_loaded_by(f"from facegauge.cli import app; app({words!r})")
    assert not loaded & {"scipy", "matplotlib", "jinja2", "pandas"}


def test_a_result_in_a_notebook(tmp_path):
    frame = pd.DataFrame(triad_test(60, 20).wide().to_dict(as_series=False))
    frame.loc[0, "person"] = "<script>$x^$"
    fit = fg.calibrate(frame)
    assert "60 people" in repr(fit)
    assert "<script>" not in fit._repr_html_() + fit.html()
    assert {"items", "people", "bank", "summary"} <= set(dir(fit))
    with pytest.raises(FrozenInstanceError):
        fit.analysis = None
    assert all(isinstance(fit.figure(name), Figure) for name in fit.figure_names)
    saved = fit.save(tmp_path, report=False, figures=True) / "figures"
    assert {path.stem for path in saved.glob("*.png")} == set(fit.figure_names)


def test_reruns_agree_to_the_byte():
    one, other = (dict(fg.calibrate(triad_test(60, 20).wide()).files()) for _ in range(2))
    assert one == other

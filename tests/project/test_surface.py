"""The command line and the Python verbs are one product."""

import inspect
import pickle
import re
import subprocess
import sys
from dataclasses import FrozenInstanceError
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
import typer
from matplotlib.figure import Figure
from PIL import Image

import facegauge as fg
from facegauge.cli import application, output_of
from facegauge.commands import COMMANDS, as_label
from facegauge.simulate.gallery import embedding_gallery
from facegauge.simulate.responses import triad_test
from facegauge.spelling import as_flag, spelt

SOURCE = Path(fg.__file__).parent
USER_SCRIPT = """
import facegauge as fg

fit = fg.calibrate("answers.csv", "rasch", missing=-9, where={"task": "main"})
exam = fg.score(fit, "exam.csv", pass_mark=0)
print(exam.people.height, fit.bank.scale, fg.pair("ratings.csv").pairs.columns)
fit.peple
fg.score(fit, "exam.csv", method="wel")
fg.forms(fit, count=2, length=10, sead=3)
"""


def wrong_values(option):
    if option.choices:
        return ["other" if option.kind is str else 99]
    if option.limits:
        low, high = option.limits
        return [
            low - abs(low) - 1,
            2 * high + 1,
            "many",
            float("nan"),
            *[1.5] * (option.kind is int),
        ]
    return []


def modules_loaded_by(code):
    report = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
    done = subprocess.run(
        [sys.executable, "-c", f"{report}\n{code}"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return set(done.stderr.split())


@pytest.mark.parametrize("name", COMMANDS)
def test_python_and_the_command_line_offer_the_same_options(name):
    python = dict(inspect.signature(getattr(fg, name)).parameters)
    python.pop("on_ready", None)
    typed = {
        each.name: each for each in typer.main.get_command(application()).commands[name].params
    }
    assert typed.keys() - output_of(name).declared().keys() == python.keys()
    for key, parameter in python.items():
        assert typed[key].required == (parameter.default is parameter.empty)
        assert typed[key].required or typed[key].default in (None, str(parameter.default))


@pytest.mark.slow
@pytest.mark.parametrize("name", COMMANDS)
def test_python_and_the_command_line_refuse_the_same_values(name, run):
    declared = COMMANDS[name].declared()
    needed = {
        key: 1 if each.kind is int else "x" for key, each in declared.items() if each.is_required
    }
    for key, option in declared.items():
        for value in wrong_values(option):
            given = needed | {key: value}
            with pytest.raises(fg.InputError, match=f"^`{key}` cannot be") as refusal:
                getattr(fg, name)(**given)
            words = [
                v if declared[k].is_argument else f"{as_flag(k)}={v}" for k, v in given.items()
            ]
            said = run(name, *words, exit_code=2)
            assert said.startswith(f"Error: {as_flag(key)} cannot be")
            assert said.strip().endswith(refusal.value.remedy)


@pytest.mark.parametrize("name", ["confidence", "seed", "pass_mark", "occasion_sd", "missing"])
def test_shared_options_are_alike_everywhere(name):
    uses = [each.declared()[name] for each in COMMANDS.values() if name in each.declared()]
    assert len(uses) > 1
    assert len(set(uses)) == 1


def test_each_interface_spells_an_option_in_its_own_way():
    with pytest.raises(fg.InputError, match=r"'sead' here.* Did you mean `seed`") as refusal:
        fg.forms(triad_test(20, 30).bank, count=2, length=10, sead=3)
    with spelt(as_flag):
        assert "--seed?" in str(refusal.value)
    with spelt(as_label):
        assert "“Seed”?" in str(refusal.value)
    assert str(pickle.loads(pickle.dumps(refusal.value))) == str(refusal.value)


def test_messages_name_only_options_that_exist():
    known = {key for name, each in COMMANDS.items() for key in each.declared()} | {"out"}
    for path in SOURCE.rglob("*.py"):
        assert set(re.findall(r"""\boption\(['"](\w+)['"]""", path.read_text("utf-8"))) <= known


@pytest.mark.slow
def test_reports_from_python_show_no_flags(demo):
    for result in demo.results.values():
        text = re.sub(r"<(style|svg).*?</\1>", "", result.html(), flags=re.DOTALL)
        assert not re.search("--[a-z]|\ufdd0", f"{text}{result.findings}")


@pytest.mark.parametrize("name", ["--help", *COMMANDS])
def test_help_shows_no_python_types(name, run):
    assert not re.search("<(bool|list)", run(name, "--help"))


@pytest.mark.slow
def test_mypy_catches_a_misspelt_table_and_a_wrong_choice(tmp_path):
    (tmp_path / "script.py").write_text(USER_SCRIPT)
    command = [sys.executable, "-m", "mypy", "--strict", "script.py"]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    errors = re.findall(r"script.py:(\d+): error: .*\[(.+)]$", said, re.MULTILINE)
    assert errors == [("7", "attr-defined"), ("8", "arg-type"), ("9", "call-arg")], said


@pytest.mark.slow
def test_results_can_be_pickled(demo):
    fresh = fg.calibrate(triad_test(60, 20).wide().lazy())
    for result in (fresh, *demo.results.values()):
        copy = pickle.loads(pickle.dumps(result))
        assert dict(copy.data_files()) == dict(result.data_files())
        assert str(pickle.loads(pickle.dumps(result)).findings) == str(result.findings)
    assert pickle.loads(pickle.dumps(demo)).steps.equals(demo.steps)


@pytest.mark.slow
def test_an_earlier_result_stands_for_its_file(tmp_path):
    pairs = fg.build(embedding_gallery(seed=1), count=30, kind="pairs", model="first")
    other = fg.build(embedding_gallery(seed=2), score_pairs=pairs, model="second")
    ratings = pl.concat(
        pairs.items.select("item", person=pl.lit(name), rating=pl.col("same") + pl.row_index() % n)
        for name, n in (("A", 2), ("B", 3), ("C", 4))
    )
    files = {"key": pairs.save(tmp_path / "a", report=False) / "items.csv"}
    files["machine"] = other.save(tmp_path / "b", report=False) / "machine.csv"
    measured = fg.accuracy(ratings, key=pairs, machine=other)
    assert measured.versus.equals(fg.accuracy(ratings, **files).versus)
    assert fg.fuse(ratings, [other], key=pairs).machines["machine"].to_list() == ["second"]
    assert fg.pair(ratings, key=pairs, roster=measured).pairs.height == 1
    with pytest.raises(fg.InputError, match="The result of accuracy has no machine"):
        fg.fuse(ratings, measured, key=pairs)


def test_help_imports_no_numerics():
    loaded = modules_loaded_by("from facegauge.cli import application; application()(['--help'])")
    assert not loaded & {"numpy", "polars", "scipy", "matplotlib", "fastapi", "sqlalchemy"}


@pytest.mark.slow
def test_calibrating_without_a_report_imports_nothing_heavy(tmp_path):
    triad_test(50, 20).wide().write_csv(tmp_path / "answers.csv")
    words = [
        "calibrate",
        str(tmp_path / "answers.csv"),
        "--no-report",
        "--out",
        str(tmp_path / "o"),
    ]
    loaded = modules_loaded_by(f"from facegauge.cli import application; application()({words!r})")
    assert not loaded & {"scipy", "matplotlib", "jinja2", "pandas"}


@pytest.mark.slow
def test_a_result_in_a_notebook(tmp_path):
    frame = pd.DataFrame(triad_test(60, 20).wide().to_dict(as_series=False))
    frame.loc[0, "person"] = "<script>$x^$"
    fit = fg.calibrate(frame)
    assert "60 people" in repr(fit)
    assert "<script>" not in fit._repr_html_() + fit.html()
    assert {"items", "people", "bank", "summary"} <= set(dir(fit))
    with pytest.raises(FrozenInstanceError):
        fit.analysis = None
    assert fit.figure("scree")._repr_png_().startswith(b"\x89PNG")
    assert repr(fit.findings) == repr(fit)
    assert "<li>" in fit.findings._repr_html_()
    assert all(isinstance(fit.figure(name), Figure) for name in fit.figure_names)
    saved = fit.save(tmp_path, report=False, figures=True) / "figures"
    assert {path.stem for path in saved.glob("*.png")} == set(fit.figure_names)
    with Image.open(saved / "scree.png") as picture:
        assert picture.info["dpi"] == pytest.approx((300, 300), abs=0.1)
    pdf = (saved / "scree.pdf").read_bytes()
    assert b"/FontFile2" in pdf
    assert b"/Type3" not in pdf


@pytest.mark.slow
def test_reruns_agree_to_the_byte():
    one, other = (dict(fg.calibrate(triad_test(60, 20).wide()).files()) for _ in range(2))
    assert one == other

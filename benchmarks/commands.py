"""Every command, start to finish, at the papers' size and at 10 and 100 times it."""

import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl

import facegauge as fg
from benchmarks.timing import best_time, run_command
from facegauge.report.drawing import image
from facegauge.report.render import charts_in
from facegauge.simulate.gallery import embedding_gallery
from facegauge.simulate.ratings import rating_test
from facegauge.simulate.responses import training_study, triad_test
from facegauge.walkthrough import write_embeddings, write_rating_test

NOTES = """Each command with default options, from start-up to the saved report. At 1x
there are 197 people by 225 triads, 80 people in a training study, 73 people by 84 ratings, and
1,000 images; 10x and 100x multiply the people and the images."""
SCALES = (1, 10, 100)
COMMANDS = (
    "build embeddings.parquet --count 225",
    "calibrate responses.csv",
    "score calibrate/bank.json responses.csv --pass-mark 0",
    "forms calibrate/bank.json --count 3 --length 72 --responses responses.csv",
    "change calibrate/bank.json training.csv --before before --after after",
    "compare calibrate/bank.json responses.csv",
    "plan calibrate/bank.json",
    "accuracy ratings.csv",
    "pair ratings.csv",
    "fuse ratings.csv --machine machine.csv",
    "route ratings.csv",
    "decide fuse/policy.json ratings.csv --machine machine.csv",
)


def write_inputs(folder, scale):
    test = triad_test(197 * scale, seed=scale)
    test.wide().write_csv(folder / "responses.csv")
    forms = fg.forms(test.bank, count=2, length=72).forms
    study = training_study(test.bank, forms, n_trained=40 * scale, n_control=40 * scale)
    study.table.write_csv(folder / "training.csv")
    write_rating_test(folder, "", rating_test(73 * scale, seed=scale))
    write_embeddings(folder, embedding_gallery(100 * scale, dimensions=128, seed=scale))


def _import_time(modules, after):
    code = f"import {after}, time; t = time.time(); import {modules}; print(time.time() - t)"
    return min(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(5))


def start_up():
    """What is paid whatever the size: the help, the charts, and an import that we avoid."""
    stats = _import_time("scipy.stats", after="scipy.special")
    matplotlib = _import_time("matplotlib.figure, matplotlib.backends.backend_svg", after="numpy")
    fit = fg.calibrate(triad_test().responses)
    charts = charts_in(fit.page.sections(fit.analysis))
    drawing, _ = best_time(lambda: [image(chart, "svg") for chart in charts])
    helps = [
        min(run_command([*words, "--help"], ".")[0] for _ in range(5)) for words in ([], ["score"])
    ]
    return (
        "`facegauge --help` takes {:.2f} s, and `score --help` {:.2f} s. A report's extra time is "
        "nearly all matplotlib's: {:.2f} s to import it, and then about {:.0f} ms for each chart. "
        "To save that would take a second way to draw. Importing `scipy.stats` would add {:.2f} s "
        "to each command that makes a statistical test."
    ).format(*helps, matplotlib, 1000 * drawing / len(charts), stats)


def _timed(command, folder, scale):
    words = command.split()
    return min(run_command([*words, "--out", words[0]], folder) for _ in range(5 // scale or 1))


def table():
    """Rows of the command's name, then "seconds, memory" at each scale."""
    cells = {"Command": [f"`{command.split()[0]}`" for command in COMMANDS]}
    for scale in SCALES:
        with tempfile.TemporaryDirectory() as name:
            write_inputs(Path(name), scale)
            whole = [_timed(command, name, scale) for command in COMMANDS]
            cells[f"{scale}x"] = [f"{seconds:.1f} s, {memory:,.0f} MB" for seconds, memory in whole]
            if scale == 1:
                bare = (_timed(f"{command} --no-report", name, scale) for command in COMMANDS)
                ratios = [a[0] / b[0] for a, b in zip(whole, bare, strict=True)]
    cells["At 1x, over `--no-report` (target 1.5)"] = [
        f"{ratio:.1f}" + ", **short**" * (round(ratio, 1) > 1.5) for ratio in ratios
    ]
    return pl.DataFrame(cells)


if __name__ == "__main__":
    for row in table().rows():
        print(*row, sep="  |  ")

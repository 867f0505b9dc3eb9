"""Other IRT programs, each without standard errors or person scores, as ours is timed.

Every function returns (seconds, curves for a standard normal ability), or None if it gave up.
"""

import json
import os
import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.timing import best_time
from facegauge.stats.irt.parameters import ItemParameters

RSCRIPT = os.environ.get("RSCRIPT") or shutil.which("Rscript")


def _curves(a, b, c=0.0):
    b = np.asarray(b, float)
    return ItemParameters(np.ones_like(b) * a, b, np.ones_like(b) * c)


def coded(answers, blank):
    return np.where(np.isnan(answers), blank, answers).astype(np.int32)


def python_mirt(answers, model, _limit, **settings):
    import mirt

    data, name = coded(answers, -1), {"rasch": "1PL"}.get(model, model.upper())
    settings["compute_standard_errors"] = False
    seconds, fit = best_time(lambda: mirt.fit_mirt(data, name, **settings))
    found = fit.model.parameters
    return seconds, _curves(found["discrimination"], found["difficulty"], found.get("guessing", 0))


def theta_irt(answers, model, _limit, **settings):
    import theta

    name = {"rasch": "1PL"}.get(model, model.upper())
    if settings:
        settings["priors"] = theta.priors.Priors(c_a=None, c_b=None)
    theta.fit(answers, name, **settings)  # Compiles.
    seconds, fit = best_time(lambda: theta.fit(answers, name, **settings))
    return seconds, _curves(np.asarray(fit.a), fit.b, np.asarray(fit.c))


def girth_rasch(answers, model, _limit):
    """Its 2PL and 3PL take minutes, so they are never the fastest."""
    import girth

    if model != "rasch":
        return None
    data = np.ascontiguousarray(coded(answers, girth.INVALID_RESPONSE).T)
    seconds, fit = best_time(lambda: girth.onepl_mml(data))
    return seconds, _curves(fit["Discrimination"], fit["Difficulty"])


def in_r(task, answers, model, limit, extra=(), script="peers.R"):
    """Runs the script, which times the call alone. Gives up after `limit` seconds."""
    if RSCRIPT is None:
        return None
    with tempfile.TemporaryDirectory() as folder:
        data, out = Path(folder, "answers"), Path(folder, "out.json")
        coded(answers, -1).astype(np.int8).tofile(data)
        np.asarray(extra, float).tofile(Path(folder, "extra"))
        script = Path(__file__).with_name(script)
        words = [RSCRIPT, script, task, model, folder, len(answers), answers.shape[1]]
        try:
            subprocess.run(
                list(map(str, words)), check=True, capture_output=True, timeout=limit + 8
            )
        except subprocess.TimeoutExpired:
            return None
        return json.loads(out.read_text())


def r_peer(task):
    def fit(answers, model, limit):
        found = None if (task, model) == ("tam", "3pl") else in_r(task, answers, model, limit)
        return found and (found["seconds"], _curves(np.array(found["a"]), found["b"], found["c"]))

    return fit


IN_PYTHON = [("Python mirt", python_mirt), ("theta-irt", theta_irt), ("girth", girth_rasch)]
IN_R = [("TAM", r_peer("tam")), ("R mirt", r_peer("mirt"))]
RETUNED = [
    *(
        (f"Python mirt, {n} nodes, tolerance {tol}", partial(python_mirt, n_quadpts=n, tol=tol))
        for n, tol in ((21, 0.1), (41, 1), (41, 0.1), (81, 1), (161, 1))
    ),
    *((f"theta-irt, {n} nodes", partial(theta_irt, n_points=n)) for n in (61, 121)),
]

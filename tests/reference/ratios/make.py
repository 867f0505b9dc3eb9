"""Writes lir.json: simulated log10 likelihood ratios, and what `lir` makes of them.

Run it in an environment of its own, with `pip install lir`.
"""

import json
from importlib.metadata import version
from pathlib import Path

import numpy as np
from lir.algorithms.bayeserror import elub
from lir.data.models import LLRData
from lir.metrics import cllr, cllr_min

rng, cases = np.random.default_rng(0), []
# The number of each kind, d′, how overstated the ratios are, and their decimal places.
for n_same, n_different, gap, factor, decimals in (
    (100, 100, 2.0, 1.0, 3),
    (40, 200, 3.0, 1.0, 3),
    (150, 60, 1.5, 2.5, 3),
    (120, 120, 2.5, 1.0, 0),
    (15, 15, 5.0, 0.5, 3),
):
    same = np.repeat([1, 0], [n_same, n_different])
    evidence = rng.normal(gap * (same - 0.5))
    ratios = (factor * gap * evidence / np.log(10)).round(decimals)
    data = LLRData(features=ratios, labels=same)
    found = {"cllr": cllr(data), "cllr_min": cllr_min(data), "elub": elub(ratios.copy(), same)}
    cases.append({"log10_lr": ratios.tolist(), "same": same.tolist(), **found})
text = json.dumps({"lir": version("lir"), "cases": cases})
Path(__file__).with_name("lir.json").write_text(text + "\n")

"""The paper's comparison of whole systems: their distributions, and its rank tests."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from facegauge.numerics.arrays import Floats
from facegauge.numerics.statistics import rank_sum, signed_rank
from facegauge.teams.paper.human_dyads import HumanDyads

INDIVIDUALS, GENERIC, INTELLIGENT = "individuals", "generic fusion", "intelligent fusion"
RANDOM, OPTIMAL = "random dyads", "optimal dyads"

#: Person by person, with Bonferroni's correction over the three.
_PAIRED = ((INDIVIDUALS, GENERIC), (GENERIC, INTELLIGENT), (INDIVIDUALS, INTELLIGENT))
_UNPAIRED = ((INDIVIDUALS, OPTIMAL), (OPTIMAL, INTELLIGENT))


def human_systems(dyads: HumanDyads) -> dict[str, Floats]:
    systems = {RANDOM: dyads.random[~np.isnan(dyads.random)], OPTIMAL: dyads.optimal}
    return {INDIVIDUALS: dyads.panel.auc} | (systems if all(map(len, systems.values())) else {})


def systems_table(systems: Mapping[str, Floats]) -> pl.DataFrame:
    return pl.DataFrame(
        {"system": name, "n": len(areas), "auc": areas.mean()}
        | dict(
            zip(
                ("lowest", "lower_quartile", "median", "upper_quartile", "highest"),
                np.quantile(areas, [0, 0.25, 0.5, 0.75, 1]),
                strict=True,
            )
        )
        for name, areas in systems.items()
    )


def tests_table(systems: Mapping[str, Floats]) -> pl.DataFrame:
    """The statistic counts for the first system: 0 means that the second always did better."""
    rows = []
    for first, second in (*_PAIRED, *_UNPAIRED):
        if first not in systems or second not in systems:
            continue
        if (first, second) in _PAIRED:
            test = signed_rank(systems[first] - systems[second])
            name, p = "signed-rank, Bonferroni", np.minimum(test.p * len(_PAIRED), 1)
        else:
            test = rank_sum(systems[first].round(12), systems[second].round(12))
            name, p = "Mann-Whitney", test.p
        rows.append((first, second, name, test.statistic, float(p)))
    columns = ["first", "second", "test", "statistic", "p"]
    return pl.DataFrame(rows, columns, orient="row").fill_nan(None)

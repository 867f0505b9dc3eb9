"""The group's mean AUC, and how much of the spread around it is real."""

from dataclasses import dataclass
from math import nan, sqrt

import numpy as np
from scipy.special import expit, logit

from facegauge.numerics.delong import Areas
from facegauge.numerics.statistics import t_test

#: Fewer people than this say too little about how much people differ.
_FEWEST_FOR_RELIABILITY = 20


@dataclass(frozen=True)
class Crowd:
    mean: float
    #: The 95% interval, allowing for other people and other items alike.
    lower: float = nan
    upper: float = nan
    #: The share of the variance between people's AUCs that fresh items would show again.
    reliability: float = nan


def describe_crowd(areas: Areas) -> Crowd:
    """Obuchowski and Rockette's model: the luck of the items is partly common to everyone."""
    scored = ~np.isnan(areas.auc)
    values, influence = areas.auc[scored], areas.influence[scored]
    n, mean = len(values), float(values.mean())
    if n < 2 or not np.ptp(values):
        return Crowd(mean)
    own = float((influence**2).sum())
    common = max(0.0, (float((influence.sum(axis=0) ** 2).sum()) - own) / (n * (n - 1)))
    between = float(values.var(ddof=1))
    variance = between / n + common
    rated = ~np.isnan(areas.scores[scored]).all(axis=0)
    item_df = max(1, min((rated & areas.same).sum(), (rated & ~areas.same).sum()) - 1)
    df = variance**2 / ((between / n) ** 2 / (n - 1) + common**2 / item_df)
    # On the logit scale the interval stays within 0 and 1, and leans away from the ceiling.
    test = t_test(float(logit(mean)), sqrt(variance) / (mean * (1 - mean)), df)
    # Without a standard error, a person's own luck cannot be taken out of the spread.
    measurable = n >= _FEWEST_FOR_RELIABILITY and not np.isnan(areas.se[scored]).any()
    reliability = min(1.0, max(0.0, 1 - (own / n - common) / between)) if measurable else nan
    return Crowd(mean, float(expit(test.lower)), float(expit(test.upper)), reliability)

"""The paper's rule: average a person with the machine only if their accuracies are close."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from facegauge.numerics.arrays import Bools, Floats
from facegauge.numerics.fusion.curves import Curve
from facegauge.numerics.fusion.rule import Rule, as_given
from facegauge.numerics.roc import auc


@dataclass(frozen=True, eq=False)
class Sweep:
    """Each AUC is on the items that the person rated."""

    #: Everyone averaged with the machine.
    generic: Rule
    person_auc: Floats
    machine_auc: Floats
    fused_auc: Floats
    absolute: bool

    @property
    def lead(self) -> Floats:
        """How far the machine is ahead of each person. Rounding keeps equal gaps equal."""
        return np.round(self.machine_auc - self.person_auc, 12)

    @property
    def gaps(self) -> Floats:
        return np.abs(self.lead) if self.absolute else self.lead

    @cached_property
    def table(self) -> pl.DataFrame:
        """The system's mean AUC at each observed gap."""
        known = ~np.isnan(self.gaps)
        thresholds, level = np.unique(self.gaps[known], return_inverse=True)
        gains = np.bincount(level, (self.fused_auc - self.machine_auc)[known]).cumsum()
        areas = (self.machine_auc[known].sum() + gains) / max(known.sum(), 1)
        return pl.DataFrame(
            {"threshold": thresholds, "n_fused": np.bincount(level).cumsum(), "auc": areas}
        )

    @cached_property
    def threshold(self) -> float:
        """The smallest gap that gives the highest AUC; NaN if the machine is best left alone."""
        areas = self.table["auc"].to_numpy()
        if not len(areas) or areas.max() < np.nanmean(self.machine_auc) - 1e-12:
            return np.nan
        return float(self.table["threshold"][int((areas >= areas.max() - 1e-12).argmax())])

    @property
    def fused(self) -> Bools:
        return self.gaps <= self.threshold

    @property
    def intelligent_auc(self) -> Floats:
        return np.where(self.fused, self.fused_auc, self.machine_auc)


def sweep(ratings: Floats, machines: Floats, same: Bools, scaling: str, gap: str) -> Sweep:
    people = np.arange(len(ratings))[:, None]
    curves = _onto_ratings(machines, ratings[~np.isnan(ratings)], scaling)
    rule = Rule(
        as_given(ratings), np.zeros(len(people)), people, np.full(people.shape, 0.5), curves
    )
    alone = np.where(np.isnan(ratings), np.nan, rule.machine_scores(machines))
    fused = rule.scores(ratings, machines)
    return Sweep(rule, auc(ratings, same), auc(alone, same), auc(fused, same), gap == "absolute")


def _onto_ratings(machines: Floats, ratings: Floats, scaling: str) -> tuple[Curve, ...]:
    """Curves whose sum has the ratings' mean, and their SD or, as printed, an SD of 1.

    Several machines are standardised and count equally.
    """
    standard = [as_given(own).standardised(own) for own in machines]
    joint = sum(curve(own) for curve, own in zip(standard, machines, strict=True))
    spread = ratings.std(ddof=1) if scaling == "sd" else 1.0
    factor = float(spread / (np.std(joint, ddof=1) or 1))
    return tuple(curve.rescaled(factor, ratings.mean() / len(machines)) for curve in standard)

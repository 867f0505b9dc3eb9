"""Each person's AUC with its interval, and what the ratings say of the group and the items."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from facegauge.data import Machine, Ratings
from facegauge.data.group_scores import GroupScores
from facegauge.numerics.arrays import Z95, Bools
from facegauge.numerics.delong import Areas
from facegauge.numerics.roc import share
from facegauge.options.teams import AccuracyOptions
from facegauge.teams.accuracy.against_machines import Contest, hold_contests
from facegauge.teams.accuracy.crowd import Crowd, describe_crowd
from facegauge.teams.accuracy.error_rates import ErrorRates
from facegauge.teams.accuracy.scale_use import ScaleUse, declared_ends
from facegauge.teams.panel import own_auc

ABOVE_CHANCE, BELOW_CHANCE = "above chance", "below chance"
#: With fewer items of either kind, an AUC is too coarse to say much.
FEW_ITEMS = 5
#: A group with a lower mean AUC cannot say which kind an item looks like.
_TELLING_AUC = 0.6


@dataclass(frozen=True, eq=False)
class Accuracy:
    ratings: Ratings
    areas: Areas
    #: Why each person without an AUC has none.
    left_out: Mapping[str, str]
    scale_use: ScaleUse
    contests: tuple[Contest, ...] = ()

    @cached_property
    def people(self) -> pl.DataFrame:
        areas = self.areas
        labels = {"person": self.ratings.people, "group": self.ratings.groups}
        figures = {
            "n_items": (areas.n_same + areas.n_different).astype(int),
            "n_same": areas.n_same.astype(int),
            "n_different": areas.n_different.astype(int),
            **{name: getattr(areas, name) for name in ("auc", "se", "lower", "upper")},
        }
        verdict = (
            pl.when(pl.col("lower") > 0.5)
            .then(pl.lit(ABOVE_CHANCE))
            .when(pl.col("upper") < 0.5)
            .then(pl.lit(BELOW_CHANCE))
            .when(pl.col("auc").is_not_null())
            .then(pl.lit("undecided"))
        )
        rates = self.errors.columns if self.errors else {}
        given = {name: ids for name, ids in labels.items() if ids is not None}
        return pl.DataFrame(given | figures, nan_to_null=True).with_columns(
            verdict.alias("verdict"),
            *(pl.Series(*rate, nan_to_null=True) for rate in rates.items()),
            note=self._note(),
        )

    @cached_property
    def items(self) -> pl.DataFrame:
        """An item's `auc` is how often it was rightly ordered against the other kind."""
        placed, written = self.areas.placements, self.scale_use.written
        n_placed, n_rated = ((~np.isnan(each)).sum(axis=0) for each in (placed, written))
        area = share(np.nansum(placed, axis=0), n_placed)
        se = np.sqrt(share(np.nansum((placed - area) ** 2, axis=0), n_placed * (n_placed - 1)))
        # A typical item has the group's AUC, and one with the wrong truth has 0.5.
        looks_wrong = area + Z95 * se < (self.crowd.mean + 0.5) / 2
        return pl.DataFrame(
            {
                "item": self.ratings.items,
                "same": self.areas.same.astype(int),
                "n_people": n_rated,
                "mean_rating": share(np.nansum(written, axis=0), n_rated),
                "auc": area,
                "misleading": looks_wrong
                & (n_placed >= FEW_ITEMS)
                & (self.crowd.mean >= _TELLING_AUC),
            },
            nan_to_null=True,
        )

    @cached_property
    def errors(self) -> ErrorRates | None:
        leaning = self.scale_use.leaning
        return None if leaning is None else ErrorRates(leaning, self.areas.same)

    @cached_property
    def rates(self) -> pl.DataFrame | None:
        """Error rates over all ratings, and over those of each of the largest groups."""
        if self.errors is None:
            return None
        groups = np.array(self.ratings.groups or ())
        named = {name: groups == name for name in self.by_group.largest} if self.by_group else {}
        return self.errors.table({"(everyone)": np.ones(self.people.height, bool)} | named)

    @cached_property
    def crowd(self) -> Crowd:
        return describe_crowd(self.areas)

    @cached_property
    def by_group(self) -> GroupScores | None:
        return GroupScores.of(self.people, "auc")

    @cached_property
    def machines(self) -> pl.DataFrame | None:
        return pl.DataFrame([contest.row for contest in self.contests]) if self.contests else None

    @property
    def versus(self) -> pl.DataFrame | None:
        return pl.concat(contest.people for contest in self.contests) if self.contests else None

    @cached_property
    def unvarying(self) -> Bools:
        """Who gave every item the same rating."""
        values = self.ratings.values
        return np.asarray(np.fmin.reduce(values, axis=1) == np.fmax.reduce(values, axis=1))

    @cached_property
    def share_rated(self) -> float:
        """The share of the items that the typical person rated."""
        return float(np.median(self.people.drop_nulls("auc")["n_items"])) / len(self.areas.same)

    @property
    def summary(self) -> dict[str, Any]:
        scored = self.people.drop_nulls("auc")
        summary = {
            "n_people": self.people.height,
            "n_scored": scored.height,
            "n_items": len(self.areas.same),
            "n_same": self.areas.same.sum(),
            "n_different": (~self.areas.same).sum(),
            "mean_auc": self.crowd.mean,
            "mean_auc_lower": self.crowd.lower,
            "mean_auc_upper": self.crowd.upper,
            "median_auc": scored["auc"].median(),
            "reliability": self.crowd.reliability,
            "n_above_chance": (scored["verdict"] == ABOVE_CHANCE).sum(),
            "n_below_chance": (scored["verdict"] == BELOW_CHANCE).sum(),
            "left_out": dict(self.left_out),
            "neutral": self.scale_use.neutral,
            **(self.errors.summary if self.errors else {}),
        }
        if self.by_group:
            summary["groups"] = self.by_group.summary
        if self.machines is not None:
            summary["machine_auc"] = dict(self.machines.select("machine", "auc").iter_rows())
        return summary

    def _note(self) -> pl.Expr:
        return (
            pl.when(pl.col("auc").is_null())
            .then(pl.Series(map(self.left_out.get, self.ratings.people), dtype=pl.String))
            .when(pl.Series(self.unvarying))
            .then(pl.lit("gave every item the same rating"))
            .when(pl.min_horizontal("n_same", "n_different") < FEW_ITEMS)
            .then(pl.lit(f"fewer than {FEW_ITEMS} items of one kind"))
        )


def measure_accuracy(
    ratings: Ratings, machines: Sequence[Machine], options: AccuracyOptions
) -> Accuracy:
    same, _, left_out = own_auc(ratings)
    areas = Areas(ratings.values, same)
    scale_use = ScaleUse(ratings, same, options.neutral, declared_ends(options.steps))
    return Accuracy(ratings, areas, left_out, scale_use, hold_contests(ratings, machines))

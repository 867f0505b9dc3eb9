"""The analysis behind `fuse`."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from facegauge.data.policy import Policy
from facegauge.numerics.arrays import Floats, Ints
from facegauge.numerics.fusion.held_out import Trial, run_trial, usual_repeats
from facegauge.numerics.roc import auc, share
from facegauge.options.teams import FuseOptions
from facegauge.teams.fuse.choice import Choice, choose_weights
from facegauge.teams.fuse.evaluation import Scorer, assess, referrals
from facegauge.teams.fuse.threshold import Sweep, sweep
from facegauge.teams.outlook import Outlook
from facegauge.teams.panel import Panel
from facegauge.teams.paper.human_dyads import HumanDyads
from facegauge.teams.paper.proximal import Dyads, ProximalRule
from facegauge.teams.paper.systems import (
    GENERIC,
    INDIVIDUALS,
    INTELLIGENT,
    human_systems,
    systems_table,
    tests_table,
)
from facegauge.teams.partners import Partners
from facegauge.teams.policy.freeze import freeze

#: Pairs of people are only a comparison here, so a larger group is sampled for them.
MOST_IN_DYADS = 1000


@dataclass(frozen=True, eq=False)
class Fusion:
    partners: Partners
    options: FuseOptions
    trial: Trial[Choice]

    @property
    def panel(self) -> Panel:
        return self.partners.panel

    @cached_property
    def outlook(self) -> Outlook:
        return assess(self.partners, self.trial)

    @cached_property
    def paper(self) -> Sweep:
        panel, options = self.panel, self.options
        return sweep(panel.values, self.partners.scores, panel.same, options.scaling, options.gap)

    @cached_property
    def rule(self) -> ProximalRule:
        found = self.paper
        dyads = Dyads(found.person_auc, found.machine_auc, found.fused_auc)
        return ProximalRule(
            self.panel.values, self.panel.same, dyads, self._draw, self.options.seed
        )

    @cached_property
    def human_dyads(self) -> HumanDyads:
        panel, count = self.panel, len(self.panel.auc)
        if count > MOST_IN_DYADS:
            rows = np.sort(
                np.random.default_rng(self.options.seed).permutation(count)[:MOST_IN_DYADS]
            )
            panel = replace(panel, ratings=panel.ratings.take_people(rows), auc=panel.auc[rows])
        return HumanDyads(panel, self.options.seed)

    @cached_property
    def policy(self) -> Policy:
        return freeze(
            self.panel,
            self.trial.final.rule,
            method=self.options.method,
            words=self.options.steps,
            held_out_scores=self.trial.held_out_scores(Scorer(self.partners).fused),
            in_sample_scores=self._scores,
            held_out_auc=self.outlook.expected.value,
            machines=self.partners.machines,
        )

    @cached_property
    def people(self) -> pl.DataFrame:
        panel, paper = self.panel, self.paper
        weights = self.trial.final.rule.weights[:, 0]
        notes = [None if weight else "ratings carry no weight" for weight in weights]
        measured = pl.DataFrame(
            {
                "person": panel.ratings.people,
                "n_items": panel.rated.sum(axis=1),
                "auc": panel.auc,
                "weight": weights,
                "held_out_auc": self.trial.held_out_rows(Scorer(self.partners).fused),
                "in_sample_auc": auc(self._scores, panel.same),
                "gap": paper.lead,
                "generic_auc": paper.fused_auc,
                "benefit": self.rule.dyads.benefit,
                "within_threshold": paper.fused,
                "note": pl.Series(notes, dtype=pl.String),
            }
        )
        schema = {"person": pl.String, "note": pl.String}
        others = pl.DataFrame(list(panel.left_out.items()), schema, orient="row")
        return pl.concat([measured, others], how="diagonal").fill_nan(None)

    @cached_property
    def machines(self) -> pl.DataFrame:
        """Each machine's own AUC, and its share of the machines' joint score."""
        scores, curves = self.partners.scores, self.trial.final.rule.machine_curves
        say = np.array([curve(own).std() for curve, own in zip(curves, scores, strict=True)])
        return pl.DataFrame(
            {
                "machine": [machine.name for machine in self.partners.machines],
                "auc": auc(scores, self.panel.same),
                "weight": share(say, say.sum()),
            }
        ).fill_nan(None)

    @cached_property
    def referrals(self) -> pl.DataFrame | None:
        return referrals(self.partners, self.trial)

    @cached_property
    def distributions(self) -> dict[str, Floats]:
        fused = {GENERIC: self.paper.fused_auc, INTELLIGENT: self.paper.intelligent_auc}
        return human_systems(self.human_dyads) | {INDIVIDUALS: self.panel.auc} | fused

    @property
    def systems(self) -> pl.DataFrame:
        return systems_table(self.distributions)

    @property
    def tests(self) -> pl.DataFrame:
        return tests_table(self.distributions)

    @cached_property
    def summary(self) -> dict[str, Any]:
        panel, paper, final = self.panel, self.paper, self.trial.final
        joint = final.rule.machine_scores(self.partners.scores)
        return {
            "method": self.options.method,
            "scaling": self.options.scaling,
            "gap": self.options.gap,
            "keep_person": self.options.keep_person,
            "n_people": len(panel.auc),
            "n_items": len(panel.same),
            "n_folds": len(self.trial.folds),
            "verdict": self.outlook.gains["machine_alone"].verdict,
            "machine_auc": auc(joint, panel.same)
            if self.machines.height > 1
            else self.machines["auc"][0],
            **self.outlook.summary,
            "weakest_team": panel.ratings.people[final.weakest[0]],
            "no_weight": self.people.filter(pl.col("weight") == 0)["person"].to_list(),
            "left_out": list(panel.left_out),
            "unscored_items": self.partners.unscored,
            "generic_auc": paper.fused_auc.mean(),
            "intelligent_auc": paper.intelligent_auc.mean(),
            "threshold": paper.threshold,
            "n_within_threshold": paper.fused.sum(),
            **self.rule.summary,
        }

    @cached_property
    def _scores(self) -> Floats:
        return Scorer(self.partners).fused(self.trial.final, np.arange(len(self.panel.same)))

    def _draw(
        self, values: Floats, people: Ints, items: Ints, count: int, rng: np.random.Generator
    ) -> Dyads:
        ratings, same = (
            values[np.ix_(rng.permutation(people)[:count], items)],
            self.panel.same[items],
        )
        machine = self.paper.generic.machine_scores(self.partners.scores[:, items])
        alone = np.where(np.isnan(ratings), np.nan, machine)
        return Dyads(auc(ratings, same), auc(alone, same), auc(ratings + machine, same))


def fuse_with_machines(partners: Partners, options: FuseOptions) -> Fusion:
    values, same = partners.panel.values, partners.panel.same
    trial = run_trial(
        lambda items: choose_weights(
            values[:, items], partners.scores[:, items], same[items], options
        ),
        same,
        options.repeats or usual_repeats(*values.shape),
        options.seed,
    )
    return Fusion(partners, options, trial)

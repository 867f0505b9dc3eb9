"""The analysis behind `pair`."""

from dataclasses import dataclass
from functools import cached_property
from string import ascii_lowercase
from typing import Any

import numpy as np
import polars as pl

from facegauge.data.ids import Ids, pick
from facegauge.data.policy import Policy
from facegauge.errors import InputError
from facegauge.numerics.arrays import Floats, Ints
from facegauge.numerics.fusion.held_out import Trial, run_trial, usual_repeats
from facegauge.numerics.roc import auc
from facegauge.options.teams import PairOptions
from facegauge.spelling import option
from facegauge.teams.outlook import Outlook
from facegauge.teams.pair.choice import Choice, choose_teams
from facegauge.teams.pair.evaluation import assess, team_sizes, weighted_scorer
from facegauge.teams.pair.staffing import Staffing
from facegauge.teams.panel import Panel
from facegauge.teams.paper.human_dyads import HumanDyads
from facegauge.teams.paper.systems import human_systems, systems_table, tests_table
from facegauge.teams.policy.calls import without_luck
from facegauge.teams.policy.freeze import freeze, team_names

#: Pairing holds a few people-by-people matrices.
MOST_PEOPLE = 10_000
#: Exact pairing grows with the cube of the head count, and this many people offer everyone as
#: good a partner as more would. So folds pair a larger site in parts; the final choice does not.
_LARGEST_TRIAL_SITE = 600


@dataclass(frozen=True, eq=False)
class Pairing:
    panel: Panel
    staffing: Staffing
    options: PairOptions
    trial: Trial[Choice]

    @cached_property
    def paper(self) -> HumanDyads:
        return HumanDyads(self.panel, self.options.seed)

    @cached_property
    def outlook(self) -> Outlook:
        return assess(self.panel, self.staffing, self.options, self.trial, self.paper.matrix)

    @cached_property
    def policy(self) -> Policy:
        rule, values = self.trial.final.rule, self.panel.values
        reweighted = self.trial.held_out_scores(weighted_scorer(self.panel, rule.members))
        folds = [
            (items, own.rule.scores(values[:, items])) for items, own in self.trial.first_round
        ]
        return freeze(
            self.panel,
            rule,
            method=self.options.method,
            words=self.options.steps,
            held_out_scores=without_luck(reweighted, folds, self.panel.same),
            in_sample_scores=self._scores,
            held_out_auc=self.outlook.expected.value,
        )

    @cached_property
    def pairs(self) -> pl.DataFrame:
        """One row for each team. Larger teams add `person_c` and so on."""
        rule, panel = self.trial.final.rule, self.panel
        names = pl.Series([*panel.ratings.people, None], dtype=pl.String)
        places = list(zip(ascii_lowercase, rule.members.T, rule.weights.T, strict=False))
        scored = ~np.isnan(self._scores)
        enough = panel.enough(scored)
        columns: dict[str, Any] = {f"person_{at}": names.gather(rows) for at, rows, _ in places}
        columns["team"] = self._names
        if self.staffing.within:
            columns["site"] = pick(self.staffing.site_names, rule.members[:, 0])
        columns |= {f"weight_{at}": np.where(rows < 0, np.nan, own) for at, rows, own in places}
        columns |= {f"auc_{at}": np.append(panel.auc, np.nan)[rows] for at, rows, _ in places}
        notes = [None if fine else "too few items in common for an AUC" for fine in enough]
        columns |= {
            "n_items": scored.sum(axis=1),
            "in_sample_auc": np.where(enough, auc(self._scores, panel.same), np.nan),
            "note": pl.Series(notes, dtype=pl.String),
        }
        return pl.DataFrame(columns).fill_nan(None)

    @cached_property
    def people(self) -> pl.DataFrame:
        """Everyone in the ratings or on the roster, with their team or the reason for none."""
        rule, panel = self.trial.final.rule, self.panel
        placed = {
            row: (name, weight)
            for name, rows, weights in zip(self._names, rule.members, rule.weights, strict=True)
            for row, weight in zip(rows.tolist(), weights.tolist(), strict=True)
        }
        reasons = dict(self.staffing.unavailable)
        rows: list[tuple[Any, ...]] = []
        for row, person in enumerate(panel.ratings.people):
            team, weight = placed.get(row, (None, None))
            note = None if team else reasons.pop(person, "spare: no partner is left")
            if team and self.trial.final.weights[row] == 0:
                note = (
                    "ratings carry no weight" if weight == 0 else "nobody in this team shows skill"
                )
            rows.append((person, int(panel.rated[row].sum()), panel.auc[row], team, weight, note))
        rows += [(person, None, None, None, None, note) for person, note in sorted(reasons.items())]
        schema = {
            "person": pl.String,
            "n_items": pl.Int64,
            "auc": pl.Float64,
            "team": pl.String,
            "weight": pl.Float64,
            "note": pl.String,
        }
        return pl.DataFrame(rows, schema, orient="row")

    @cached_property
    def team_sizes(self) -> pl.DataFrame:
        return team_sizes(self.panel, self.options, self.trial)

    @property
    def distributions(self) -> dict[str, Floats]:
        return human_systems(self.paper)

    @property
    def systems(self) -> pl.DataFrame:
        return systems_table(self.distributions)

    @property
    def tests(self) -> pl.DataFrame:
        return tests_table(self.distributions)

    @cached_property
    def summary(self) -> dict[str, Any]:
        return {
            "method": self.options.method,
            "team_size": self.options.team_size,
            "objective": self.options.objective,
            "n_people": len(self.panel.auc),
            "n_items": len(self.panel.same),
            "n_teams": self.pairs.height,
            "n_folds": len(self.trial.folds),
            "verdict": self.outlook.gains["random"].verdict,
            **self.outlook.summary,
            "weakest_team": self._names[self.trial.final.weakest[0]],
            "unpaired": self.people.filter(pl.col("team").is_null())["person"].to_list(),
            "no_weight": self.people.filter(pl.col("weight") == 0)["person"].to_list(),
            **self.paper.rule.summary,
            **self.paper.summary,
        }

    @cached_property
    def _names(self) -> Ids:
        return team_names(self.panel.ratings.people, self.trial.final.rule.members)

    @cached_property
    def _scores(self) -> Floats:
        return self.trial.final.rule.scores(self.panel.values)


def form_pairs(panel: Panel, staffing: Staffing, options: PairOptions) -> Pairing:
    _require_team(
        panel, staffing, options, any(len(site) >= options.team_size for site in staffing.sites)
    )
    in_parts = staffing.split(_LARGEST_TRIAL_SITE, np.random.default_rng([options.seed, 6]))

    def choose(items: Ints) -> Choice:
        sites = staffing if len(items) == len(panel.same) else in_parts
        return choose_teams(panel.values[:, items], panel.same[items], sites, options)

    trial = run_trial(
        choose, panel.same, options.repeats or usual_repeats(*panel.values.shape), options.seed
    )
    _require_team(panel, staffing, options, len(trial.final.rule.members) > 0)
    return Pairing(panel, staffing, options, trial)


def _require_team(panel: Panel, staffing: Staffing, options: PairOptions, possible: bool) -> None:
    if not possible:
        reasons = "".join(f"; {name!r}: {why}" for name, why in [*staffing.unavailable.items()][:3])
        raise InputError(
            f"no team of {options.team_size} can be formed{reasons}",
            f"A team needs {options.team_size} available people who may work together, and who "
            f"rated at least {panel.needed[0]} same-identity and {panel.needed[1]} "
            f"different-identity items in common (see {option('min_shared')}).",
            source=panel.ratings.origin.name,
        )

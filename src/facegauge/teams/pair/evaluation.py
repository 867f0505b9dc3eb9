"""Scores the chosen teams on items that had no part in choosing them."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl

from facegauge.numerics.arrays import Bools, Floats, Ints
from facegauge.numerics.fusion.grouping import random_teams
from facegauge.numerics.fusion.held_out import Estimate, Trial, mean_auc
from facegauge.numerics.fusion.rule import Rule
from facegauge.options.teams import PairOptions
from facegauge.progress import track
from facegauge.teams.outlook import Outlook
from facegauge.teams.pair.choice import Choice
from facegauge.teams.pair.staffing import Staffing
from facegauge.teams.panel import Panel

#: Random teams that stand in for all possible ones, by the ratings that they hold in all.
_CELLS, _FEWEST_TEAMS, _MOST_TEAMS = 50_000, 200, 600
_LARGEST_SIZE = 8


def _scorer(panel: Panel, rule_of: Callable[[Choice], Rule]) -> Callable[[Choice, Ints], Floats]:
    return lambda choice, items: rule_of(choice).scores(panel.values[:, items])


def weighted_scorer(panel: Panel, teams: Ints) -> Callable[[Choice, Ints], Floats]:
    """The same teams throughout, under each choice's weights."""
    return _scorer(panel, lambda choice: choice.rule_for(teams))


def assess(
    panel: Panel, staffing: Staffing, options: PairOptions, trial: Trial[Choice], dyads: Floats
) -> Outlook:
    """`dyads` holds the AUC of every two people's averaged ratings."""
    allowed = staffing.allowed.copy()
    if options.team_size == 2:
        first, second = staffing.fixed.T
        allowed[staffing.fixed.ravel()] = allowed[:, staffing.fixed.ravel()] = False
        allowed[first, second] = allowed[second, first] = True
    teams = _random_teams(
        panel, allowed, options.team_size, np.random.default_rng([options.seed, 4])
    )
    sampled = random = _averaging(panel, teams)
    if options.team_size == 2 and (usable := allowed & panel.overlap).any():
        partners = usable.sum(axis=1)
        totals = dyads.sum(axis=1, where=usable)
        random = sampled.moved_to(float((totals[partners > 0] / partners[partners > 0]).mean()))

    baselines = {"alone": _alone(panel, staffing, teams), "random": random}
    if options.method == "weighted":
        weighted = trial.held_out(weighted_scorer(panel, teams))
        # The luck of which teams were drawn is the same with and without weights.
        baselines["random_weighted"] = weighted - sampled + random
    chosen = _scorer(panel, lambda choice: choice.rule)
    weakest = _scorer(panel, lambda choice: choice.rule.take_teams(choice.weakest))
    return Outlook(
        panel.same,
        panel.shared(trial.final.rule.members),
        trial.in_sample(chosen).value,
        trial.held_out(chosen),
        trial.unseen(chosen) - trial.unseen(weakest),
        baselines,
    )


def team_sizes(panel: Panel, options: PairOptions, trial: Trial[Choice]) -> pl.DataFrame:
    """The AUC of teams drawn at random, for as long as their members share enough items."""
    rng, rows = np.random.default_rng([options.seed, 5]), []
    # Hundreds of teams make one round of folds enough.
    trial = replace(trial, folds=trial.first_round)
    sizes = range(1, min(max(_LARGEST_SIZE, options.team_size), len(panel.auc)) + 1)
    for size in track(sizes, "Trying team sizes", len(sizes)):
        everyone = np.arange(len(panel.auc))[:, None]
        teams = _random_teams(panel, panel.overlap, size, rng) if size > 1 else everyone
        if size > 1 and len(teams) < _FEWEST_TEAMS // 10:
            break
        row = {"size": size, "average_auc": _averaging(panel, teams).value}
        if options.method == "weighted":
            row["weighted_auc"] = trial.held_out(weighted_scorer(panel, teams)).value
        rows.append(row)
    return pl.DataFrame(rows).fill_nan(None)


def _random_teams(panel: Panel, allowed: Bools, size: int, rng: np.random.Generator) -> Ints:
    count = int(np.clip(_CELLS // len(panel.same), _FEWEST_TEAMS, _MOST_TEAMS))
    teams = random_teams(allowed, size, count, rng)
    return teams[panel.enough(panel.shared(teams))]


def _alone(panel: Panel, staffing: Staffing, teams: Ints) -> Estimate:
    if panel.rated.all() or not len(teams):
        return _averaging(panel, np.concatenate(staffing.sites)[:, None])
    # Items that every member answered tend to be the easier ones, so compare on those.
    own = np.where(panel.shared(teams)[:, None], panel.values[teams], np.nan)
    return mean_auc([(np.arange(len(panel.same)), np.vstack(list(own)))], panel.same)


def _averaging(panel: Panel, teams: Ints) -> Estimate:
    """Nothing is fitted, so the test's own items give a fair figure."""
    totals = panel.exact[teams].sum(axis=1)
    return mean_auc([(np.arange(len(panel.same)), totals)], panel.same)

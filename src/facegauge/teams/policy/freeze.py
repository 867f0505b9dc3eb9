"""Turns a chosen rule into a policy that can be stored."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from math import isnan

import numpy as np

from facegauge.data import Machine
from facegauge.data.ids import Ids, pick
from facegauge.data.policy import Policy, PolicyMachine
from facegauge.numerics.arrays import Floats, Ints
from facegauge.numerics.fusion.rule import Rule
from facegauge.teams.panel import Panel
from facegauge.teams.partners import is_named
from facegauge.teams.policy.calls import tails
from facegauge.teams.policy.scale import describe_machine, describe_ratings


def freeze(
    panel: Panel,
    rule: Rule,
    *,
    method: str,
    words: Ids,
    held_out_scores: Floats,
    in_sample_scores: Floats,
    held_out_auc: float,
    machines: Sequence[Machine] = (),
) -> Policy:
    """The policy names only the people who are in a team."""
    placed = rule.members >= 0
    members = np.full(rule.members.shape, -1)
    members[placed] = np.arange(placed.sum())
    different_tails, same_tails = tails(held_out_scores, in_sample_scores, panel.same)
    return Policy(
        command="fuse" if machines else "pair",
        method=method,
        people=pick(panel.ratings.people, rule.members[placed]),
        teams=team_names(panel.ratings.people, rule.members),
        rule=replace(rule, members=members, centres=rule.centres[rule.members[placed]]),
        scale=describe_ratings(panel.ratings, words),
        machines=tuple(
            PolicyMachine(machine.name, is_named(machine), describe_machine(machine))
            for machine in machines
        ),
        different_tails=different_tails,
        same_tails=same_tails,
        held_out_auc=None if isnan(held_out_auc) else held_out_auc,
    )


def team_names(people: Ids, teams: Ints) -> Ids:
    """The members' names joined by "+", and numbered if two teams would otherwise share one."""
    names = ["+".join(pick(people, team[team >= 0])) for team in teams]
    uses = Counter(names)
    return tuple(name if uses[name] == 1 else f"{name} ({at + 1})" for at, name in enumerate(names))

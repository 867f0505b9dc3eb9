"""`policy.json`, written and read. Whatever is wrong with a file is an `InputError`."""

from dataclasses import asdict
from typing import Annotated, Any, Literal

import numpy as np
import polars as pl
from pydantic import Field

from facegauge.data.ids import require_unique
from facegauge.data.policy import Policy, PolicyMachine, Scale, Tail, Usage
from facegauge.files.cells.text import plain_spaces
from facegauge.files.documents import Document, Record, require
from facegauge.numerics.fusion.rule import Curve, FusionRule
from facegauge.options.declaration import Source

#: No score overflows while every stored number is smaller than this.
_LARGEST = 1e100
_Number = Annotated[float, Field(ge=-_LARGEST, le=_LARGEST)]
_Share = Annotated[float, Field(ge=0, le=1)]


class _Curve(Record):
    knots: Annotated[list[_Number], Field(min_length=2)]
    heights: list[_Number]

    def model_post_init(self, _: Any) -> None:
        knots, heights = self.knots, self.heights
        require(min(np.diff(knots)) > 0 and np.ptp(knots) > 1 / _LARGEST, "knots should rise")
        require(len(heights) == len(knots), "heights should hold a number for each knot")
        require(sorted(heights) == heights, "heights should never fall")

    def load(self) -> Curve:
        return Curve(np.array(self.knots), np.array(self.heights))


class _Scale(Record):
    reversed: bool
    lowest: _Number
    highest: _Number
    floor: _Number
    ceiling: _Number
    whole: bool
    words: list[str]

    def model_post_init(self, _: Any) -> None:
        in_order = self.floor <= self.lowest <= self.highest <= self.ceiling
        require(in_order, "floor, lowest, highest and ceiling should be in that order")

    def load(self) -> Scale:
        return Scale(**self.model_dump(exclude={"words"}), words=tuple(self.words))


class _Machine(Record):
    name: str
    named: bool
    scale: _Scale
    curve: _Curve


class _Member(Record):
    person: str
    weight: _Share
    centre: _Number


class _Tail(Record):
    n_items: Annotated[int, Field(le=10**9)]
    scores: list[_Number]

    def model_post_init(self, _: Any) -> None:
        require(len(self.scores) <= self.n_items, "there are more scores than n_items")

    def load(self) -> Tail:
        return Tail(self.n_items, np.array(self.scores))


class _Team(Record):
    name: str
    members: Annotated[list[_Member], Field(min_length=1, max_length=26)]
    different: _Tail
    same: _Tail

    def model_post_init(self, _: Any) -> None:
        rising = (self.different.scores[::-1], self.same.scores)
        require(all(sorted(each) == each for each in rising), "the worst scores should be first")


class _Usage(Record):
    edges: list[_Number]
    counts: list[list[list[Annotated[float, Field(ge=0, le=10**9)]]]]

    def model_post_init(self, _: Any) -> None:
        require(sorted(self.edges) == self.edges, "edges should rise")
        shapes = ([len(kind) for kind in rater] for rater in self.counts)
        fit = all(shape == [len(self.edges) + 1] * 2 for shape in shapes)
        require(fit, "counts should have two kinds of item, and one more bin than edges")


class _PolicyFile(Document):
    KIND, VERSION, REMAKE = "policy", 2, "make it again with pair or fuse"

    command: Literal["pair", "fuse"]
    method: str
    held_out_auc: _Share | None
    scale: _Scale
    curve: _Curve
    machines: list[_Machine]
    teams: Annotated[list[_Team], Field(min_length=1)]
    # Version 1 has neither of these.
    usage: list[_Usage] = Field(default_factory=list)
    chosen_by: list[str] = Field(default_factory=list)

    def model_post_init(self, _: Any) -> None:
        raters = [sum(len(team.members) for team in self.teams)] + [1] * len(self.machines)
        sizes = [len(each.counts) for each in self.usage]
        require(sizes in ([], raters), "usage should cover each person, and then each machine")
        require(bool(self.machines) == (self.command == "fuse"), "fuse alone has machines")
        require(np.ptp(self.curve.heights) > 1 / _LARGEST, "the curve should rise")
        for team in self.teams:
            if self.machines:
                require(len(team.members) == 1, "a machine works with one person")
            else:
                total = sum(member.weight for member in team.members)
                require(abs(total - 1) < 1e-6, "a team's weights should add up to 1")


def policy_bytes(policy: Policy) -> bytes:
    rule = policy.rule
    machines = [
        {**asdict(machine), "curve": asdict(curve)}
        for machine, curve in zip(policy.machines, rule.machine_curves, strict=True)
    ]
    teams = [
        {
            "name": name,
            "members": [
                {"person": policy.people[row], "weight": weight, "centre": rule.centres[row]}
                for row, weight in zip(rule.members[at], rule.weights[at], strict=True)
                if row >= 0
            ],
            "different": vars(policy.different_tails[at]),
            "same": vars(policy.same_tails[at]),
        }
        for at, name in enumerate(policy.teams)
    ]
    return _PolicyFile.write(
        command=policy.command,
        method=policy.method,
        held_out_auc=policy.held_out_auc,
        scale=asdict(policy.scale),
        curve=asdict(rule.curve),
        machines=machines,
        teams=teams,
        usage=[{"edges": each.edges, "counts": each.counts.astype(int)} for each in policy.usage],
        chosen_by=policy.chosen_by,
    )


def read_policy(source: Source) -> Policy:
    if isinstance(source, Policy):
        return source
    file, origin = _PolicyFile.read(source)
    everyone = [member for team in file.teams for member in team.members]
    # Spelt as the ratings' people are, which an earlier release left as they came.
    people = tuple(plain_spaces(pl.Series([each.person for each in everyone], dtype=pl.String)))
    teams = tuple(team.name for team in file.teams)
    require_unique(people, "person", origin)
    require_unique(teams, "team", origin)
    require_unique([machine.name for machine in file.machines], "machine", origin)
    sizes = np.array([len(team.members) for team in file.teams])
    placed = np.arange(sizes.max()) < sizes[:, None]
    members, weights = np.full(placed.shape, -1), np.zeros(placed.shape)
    members[placed], weights[placed] = range(len(people)), [each.weight for each in everyone]
    centres = np.array([each.centre for each in everyone])
    curves = tuple(machine.curve.load() for machine in file.machines)
    return Policy(
        command=file.command,
        method=file.method,
        people=people,
        teams=teams,
        rule=FusionRule(file.curve.load(), centres, members, weights, curves),
        scale=file.scale.load(),
        machines=tuple(PolicyMachine(m.name, m.named, m.scale.load()) for m in file.machines),
        different_tails=tuple(team.different.load() for team in file.teams),
        same_tails=tuple(team.same.load() for team in file.teams),
        held_out_auc=file.held_out_auc,
        origin=origin,
        usage=tuple(Usage(np.array(each.edges), np.array(each.counts)) for each in file.usage),
        chosen_by=tuple(file.chosen_by),
    )

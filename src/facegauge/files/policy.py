"""`policy.json`, written and read. Whatever is wrong with a file is an `InputError`."""

from dataclasses import asdict, dataclass
from typing import Any, NoReturn

import numpy as np

from facegauge.data import Origin
from facegauge.data.ids import Ids, require_unique
from facegauge.data.policy import Policy, PolicyMachine, Scale, Tail
from facegauge.errors import InputError
from facegauge.files.documents import read_document
from facegauge.files.encode import json_bytes
from facegauge.files.options import Source
from facegauge.numerics.arrays import Floats
from facegauge.numerics.fusion.curves import Curve
from facegauge.numerics.fusion.rule import Rule

VERSION = 1
#: No score overflows while every stored number is smaller than this.
_LARGEST = 1e100
_MOST_MEMBERS = 26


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
    return json_bytes(
        {
            "format": "facegauge-policy",
            "version": VERSION,
            "command": policy.command,
            "method": policy.method,
            "held_out_auc": policy.held_out_auc,
            "scale": asdict(policy.scale),
            "curve": asdict(rule.curve),
            "machines": machines,
            "teams": teams,
        }
    )


def read_policy(source: Source) -> Policy:
    if isinstance(source, Policy):
        return source
    document, origin = read_document(source, kind="policy", newest=VERSION)
    root = _Field(document, "", origin)
    command, machines, teams = root["command"].text(), root["machines"].each(), root["teams"].each()
    root["command"].require(command in ("pair", "fuse"), "'pair' or 'fuse'")
    root["machines"].require(bool(machines) == (command == "fuse"), "filled for fuse alone")
    root["teams"].require(bool(teams), "a list of at least one team")
    people, rule = _rule(root, teams, machines)
    names = tuple(team["name"].text() for team in teams)
    require_unique(names, "team", origin)
    require_unique([machine["name"].text() for machine in machines], "machine", origin)
    expected = root["held_out_auc"]
    return Policy(
        command=command,
        method=root["method"].text(),
        people=people,
        teams=names,
        rule=rule,
        scale=_scale(root["scale"]),
        machines=tuple(
            PolicyMachine(each["name"].text(), each["named"].flag(), _scale(each["scale"]))
            for each in machines
        ),
        different_tails=tuple(_tail(team["different"], -1) for team in teams),
        same_tails=tuple(_tail(team["same"], 1) for team in teams),
        held_out_auc=None if expected.value is None else expected.number(0, 1),
        origin=origin,
    )


@dataclass(frozen=True)
class _Field:
    """A part of the document that knows its own place, for errors."""

    value: Any
    place: str
    origin: Origin

    def __getitem__(self, key: str) -> "_Field":
        self.require(isinstance(self.value, dict) and key in self.value, f"an object with {key!r}")
        return _Field(self.value[key], f"{self.place}.{key}".lstrip("."), self.origin)

    def each(self) -> list["_Field"]:
        self.require(isinstance(self.value, list), "a list")
        return [_Field(v, f"{self.place}[{at}]", self.origin) for at, v in enumerate(self.value)]

    def text(self) -> str:
        self.require(isinstance(self.value, str), "text")
        self.require(self.value.encode(errors="replace").decode() == self.value, "valid Unicode")
        return str(self.value)

    def flag(self) -> bool:
        self.require(isinstance(self.value, bool), "true or false")
        return bool(self.value)

    def number(self, low: float = -_LARGEST, high: float = _LARGEST) -> float:
        if not (type(self.value) in (int, float) and low <= self.value <= high):
            self._refuse(f"a number from {low:g} to {high:g}")
        return float(self.value)

    def numbers(self) -> Floats:
        return np.array([entry.number() for entry in self.each()], float)

    def require(self, holds: bool | np.bool_, expected: str) -> None:
        if not holds:
            self._refuse(expected)

    def _refuse(self, expected: str) -> NoReturn:
        raise InputError(
            f"the policy is damaged: this should be {expected}",
            "Restore the file, or make the policy again with `pair` or `fuse`.",
            source=self.origin.name,
            place=self.place,
        )


def _rule(root: _Field, teams: list[_Field], machines: list[_Field]) -> tuple[Ids, Rule]:
    people: list[str] = []
    centres: list[float] = []
    members = np.full((len(teams), _MOST_MEMBERS), -1)
    weights = np.zeros(members.shape)
    for at, team in enumerate(teams):
        own = team["members"].each()
        most = 1 if machines else _MOST_MEMBERS
        team["members"].require(1 <= len(own) <= most, f"a list of 1 to {most} people")
        for place, member in enumerate(own):
            members[at, place], weights[at, place] = len(people), member["weight"].number(0, 1)
            people.append(member["person"].text())
            centres.append(member["centre"].number())
        complete = bool(machines) or abs(weights[at].sum() - 1) < 1e-6
        team["members"].require(complete, "people whose weights add up to 1")
    require_unique(people, "person", root.origin)
    curve = _curve(root["curve"])
    root["curve"].require(np.ptp(curve.heights) > 1 / _LARGEST, "a curve that rises")
    used = (members >= 0).any(axis=0)
    curves = tuple(_curve(machine["curve"]) for machine in machines)
    return tuple(people), Rule(curve, np.array(centres), members[:, used], weights[:, used], curves)


def _curve(field: _Field) -> Curve:
    knots, heights = field["knots"].numbers(), field["heights"].numbers()
    rising = len(knots) > 1 and (np.diff(knots) > 0).all() and np.ptp(knots) > 1 / _LARGEST
    field["knots"].require(rising, "two or more rising numbers")
    fitting = len(heights) == len(knots) and (np.diff(heights) >= 0).all()
    field["heights"].require(fitting, "one number for each knot, never falling")
    return Curve(knots, heights)


def _scale(field: _Field) -> Scale:
    floor = field["floor"].number()
    lowest = field["lowest"].number(floor)
    highest = field["highest"].number(lowest)
    return Scale(
        field["reversed"].flag(),
        lowest,
        highest,
        floor,
        field["ceiling"].number(highest),
        field["whole"].flag(),
        tuple(word.text() for word in field["words"].each()),
    )


def _tail(field: _Field, direction: int) -> Tail:
    scores = field["scores"].numbers()
    field["scores"].require((direction * np.diff(scores) >= 0).all(), "in order, the worst first")
    return Tail(int(field["n_items"].number(len(scores), 1e9)), scores)

"""`facegauge.decide`."""

from typing import Unpack

from facegauge.data import Machine, Ratings
from facegauge.data.policy import Policy
from facegauge.errors import InputError, require_between
from facegauge.files.machine import read_machines
from facegauge.files.options import RATING_ROLES, ReadOptions, Source, settle
from facegauge.files.policy import read_policy
from facegauge.files.ratings import read_ratings
from facegauge.report.pages.decide import PAGE
from facegauge.teams.decide.cases import line_up
from facegauge.teams.decide.decisions import Decisions, Rates, make_decisions
from facegauge.teams.policy.calls import HIGHEST_RATE
from facegauge.verbs.result import Result, earlier


def decide(
    policy: Source,
    ratings: Source,
    machine: Source | None = None,
    *,
    false_match_rate: float | None = None,
    miss_rate: float | None = None,
    reverse: bool = False,
    machine_reverse: bool = False,
    same_scale: bool = False,
    **read: Unpack[ReadOptions],
) -> Result[Decisions]:
    """Apply a policy to new cases: a score for each, and a call if a rate is given.

    New ratings and scores are read in the direction, and on the scale, that the policy records.

    Args:
        policy: `policy.json`, or the result of `pair` or `fuse`.
        ratings: A table of person, item and rating. With `same` too, accuracy is reported.
        machine: The machine's scores on the same cases, for a policy from `fuse`.
        false_match_rate: Call "same" only where at most this share of different-identity cases
            would be. A test with n such items supports rates from 1 / (n + 1).
        miss_rate: Call "different" only where at most this share of same-identity cases would
            be. By default it is the false-match rate. Cases between the two are referred.
        reverse: Confirm that a lower rating means the same identity. Refused unless that was so
            in the policy's test.
        machine_reverse: The same, for the machine.
        same_scale: Vouch that values which look foreign are on the policy's scale.
    """
    rates = _rates(false_match_rate, miss_rate)
    settings = {"false_match_rate": false_match_rate, "miss_rate": miss_rate}
    settings |= {"same_scale": same_scale, **read}  # type: ignore[dict-item]

    frozen = read_policy(earlier(policy, "policy"))
    rated = _read_ratings(frozen, earlier(ratings, "ratings"), reverse, read)
    machines: tuple[Machine, ...] = ()
    if machine is not None:
        backwards = machine_reverse or any(each.scale.reversed for each in frozen.machines)
        machines = read_machines(earlier(machine, "machine"), reverse=backwards)
    cases = line_up(frozen, rated, machines, check_scales=not same_scale)
    inputs = [frozen.origin, rated.origin, *dict.fromkeys(each.origin for each in machines)]
    return Result("decide", make_decisions(frozen, cases, rates), PAGE, inputs, settings)


def _rates(false_match: float | None, miss: float | None) -> Rates | None:
    if false_match is None:
        if miss is not None:
            raise InputError("--miss-rate alone makes no calls", "Add --false-match-rate.")
        return None
    rates = Rates(false_match, false_match if miss is None else miss)
    require_between("--false-match-rate", rates.false_match, 1e-9, HIGHEST_RATE)
    require_between("--miss-rate", rates.miss, 1e-9, HIGHEST_RATE)
    return rates


def _read_ratings(policy: Policy, source: Source, reverse: bool, read: ReadOptions) -> Ratings:
    recorded, given = policy.scale.words, settle(read, RATING_ROLES).scale
    if given and [step.casefold() for step in given] != [step.casefold() for step in recorded]:
        made = f"with --scale {','.join(recorded)}" if recorded else "without --scale"
        raise InputError(
            f"the policy was made {made}",
            "Leave out --scale: the policy supplies it. Another scale needs a new policy.",
            source=policy.origin.name,
        )
    if not isinstance(source, Ratings):
        read = read | {"scale": recorded}
    return read_ratings(source, reverse=reverse or policy.scale.reversed, need_truth=False, **read)

"""`fg.decide`."""

from dataclasses import replace

import polars as pl

from facegauge.data import Ratings
from facegauge.data.policy import Policy
from facegauge.errors import InputError
from facegauge.files.machine import read_machines
from facegauge.files.policy import read_policy
from facegauge.files.ratings import read_ratings
from facegauge.options.teams import DecideOptions
from facegauge.report.pages.decide import PAGE
from facegauge.spelling import option
from facegauge.teams.decide import Decisions, line_up, make_decisions
from facegauge.verbs.result import Result, part, table, verb


class DecideResult(Result[Decisions]):
    page = PAGE
    policy: Policy = part()
    decisions: pl.DataFrame = table()
    teams: pl.DataFrame = table()
    unused: pl.DataFrame = table()


@verb(DecideOptions)
def decide(options: DecideOptions) -> DecideResult:
    policy = read_policy(options.policy)
    ratings = _read_on_scale(policy, options)
    backwards = options.machine_reverse or any(each.scale.reversed for each in policy.machines)
    machines = read_machines(options.machine, reverse=backwards)
    cases = line_up(policy, ratings, machines, check_scales=not options.same_scale)
    inputs = [policy.origin, ratings.origin, *(machine.origin for machine in machines)]
    return DecideResult(make_decisions(policy, cases, options), options, inputs)


def _read_on_scale(policy: Policy, options: DecideOptions) -> Ratings:
    recorded, given, scale = policy.scale.words, options.steps, option("scale")
    if given and [step.casefold() for step in given] != [step.casefold() for step in recorded]:
        made = f"with {option('scale', ','.join(recorded))}" if recorded else f"without {scale}"
        raise InputError(
            f"the policy was made {made}",
            f"Leave out {scale}: the policy supplies it. Another scale needs a new policy.",
            source=policy.origin.name,
        )
    options = replace(options, reverse=options.reverse or policy.scale.reversed)
    if not isinstance(options.ratings, Ratings):
        options = replace(options, scale=recorded)
    return read_ratings(options.ratings, options, need_truth=False)

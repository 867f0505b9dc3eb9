"""`fg.monitor`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from facegauge.casework.decide.cases import (
    Cases,
    Looks,
    matched_machines,
    require_known_people,
    require_ratings_as_tested,
    without_scores,
    wrongly_reversed,
)
from facegauge.casework.decide.command import machines_of, propose_on_policy
from facegauge.casework.monitor.alerts import Alert
from facegauge.casework.monitor.analysis import Watch, watch
from facegauge.casework.monitor.options import MonitorOptions
from facegauge.casework.monitor.report import PAGE, month_in_words
from facegauge.casework.options import CallRates
from facegauge.casework.panel import aligned_scores
from facegauge.casework.policy.model import Policy
from facegauge.casework.policy.scales import is_a_code
from facegauge.core import Origin
from facegauge.core.log import Log
from facegauge.io import gate
from facegauge.result import Result, part, table, verb
from facegauge.stats.arrays import UNANSWERED


class MonitorResult(Result[Watch]):
    page = PAGE
    policy: Policy = part("work.policy")
    alerts: pl.DataFrame = table()
    people: pl.DataFrame = table()
    weeks: pl.DataFrame = table()
    errors: pl.DataFrame = table("known.table")
    #: The alerts as objects, the earliest first.
    raised: list[Alert] = part()

    def _particulars(self) -> dict[str, str]:
        """The log's name, and the month if the report is for one."""
        month = month_in_words(self.analysis)
        named = {"Month": month} if month else {}
        return {"Log": self.inputs[1].name} | named


def monitored(
    policy: Policy,
    log: pl.DataFrame,
    scores: pl.DataFrame | None = None,
    rates: Mapping[str, float] | None = None,
    month: str | None = None,
    name: str = "the data",
) -> MonitorResult:
    """`monitor` for a log that is in memory and is known to be clean. See `watch`."""
    settings: dict[str, Any] = dict(rates or {})
    options = MonitorOptions(policy, log, month=month, **settings)
    inputs = [policy.origin, Origin(name)]
    return MonitorResult(watch(policy, log, scores, rates, month), options, inputs)


@verb(MonitorOptions)
def monitor(options: MonitorOptions) -> MonitorResult:
    policy = Policy.read(options.policy)
    tables = gate.read(propose_on_policy(options, policy))
    log: Log = tables["ratings"]
    if options.reverse and not policy.scale.reversed:
        raise wrongly_reversed("reverse", log.origin)
    # A machine's scores are never refused for being off its scale, since that is an alert.
    machines = matched_machines(policy, machines_of(tables["machine"], options, policy))
    scores = aligned_scores(machines, log.items) if machines else None
    cases = without_scores(Cases(policy, Looks.of_log(log), scores), is_a_code)
    require_known_people(cases)
    if not options.same_scale:
        require_ratings_as_tested(cases, np.where(log.truth == UNANSWERED, np.nan, log.truth))
    rates = {name: getattr(options, name) for name in filter(options.is_set, CallRates.declared())}
    inputs = [policy.origin, log.origin, *(machine.origin for machine in machines)]
    watched = watch(policy, log, cases.machine_scores, rates, options.month)
    return MonitorResult(watched, options, inputs)

"""`fg.route`."""

import polars as pl

from facegauge.data.policy import Policy
from facegauge.files.machine import read_machines
from facegauge.files.policy import policy_bytes
from facegauge.files.ratings import read_ratings
from facegauge.files.staff import read_pairs, read_staff
from facegauge.options.teams import RouteOptions
from facegauge.report.pages.route import PAGE
from facegauge.teams.pair.pairing import require_pairable
from facegauge.teams.panel import form_panel, form_partners
from facegauge.teams.roster import roster_for
from facegauge.teams.route.staffing import Staffing, plan_staffing
from facegauge.verbs.result import Files, Result, diagnostic, part, table, verb


class RouteResult(Result[Staffing]):
    page = PAGE
    policy: Policy = part()
    strategies: pl.DataFrame = table()
    people: pl.DataFrame = table()
    likelihood_ratios: pl.DataFrame = diagnostic("ratios.table")

    def data_files(self) -> Files:
        yield from super().data_files()
        yield "policy.json", policy_bytes(self.policy)


@verb(RouteOptions)
def route(options: RouteOptions) -> RouteResult:
    """`forbid` may also be a list of pairs of names."""
    ratings = read_ratings(options.ratings, options).with_skips()
    require_pairable(ratings)
    machines = read_machines(options.machine, reverse=options.machine_reverse)
    staff, forbid = read_staff(options.roster), read_pairs(options.forbid, "forbidden pairs")
    partners = form_partners(ratings, machines) if machines else None
    panel = partners.panel if partners else form_panel(ratings)
    roster = roster_for(panel, staff, options.within, options.absent)
    inputs = [each.origin for each in (ratings, staff, forbid) if each]
    inputs += [machine.origin for machine in machines]
    return RouteResult(plan_staffing(panel, partners, roster, forbid, options), options, inputs)

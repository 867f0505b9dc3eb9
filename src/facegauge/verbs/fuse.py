"""`fg.fuse`."""

import polars as pl

from facegauge.data.policy import Policy
from facegauge.errors import InputError
from facegauge.files.machine import read_machines
from facegauge.files.policy import policy_bytes
from facegauge.files.ratings import read_ratings
from facegauge.options.teams import FuseOptions
from facegauge.report.pages.fuse import PAGE
from facegauge.spelling import option
from facegauge.teams.fuse.fusion import Fusion, fuse_with_machines
from facegauge.teams.panel import form_partners
from facegauge.verbs.result import Files, Result, diagnostic, part, table, verb


class FuseResult(Result[Fusion]):
    page = PAGE
    policy: Policy = part()
    people: pl.DataFrame = table()
    machines: pl.DataFrame = table()
    gains: pl.DataFrame = table("performance.table")
    sweep: pl.DataFrame = table("paper.table")
    likelihood_ratios: pl.DataFrame | None = diagnostic("ratios.table")
    referrals: pl.DataFrame | None = diagnostic()
    proximal_rule: pl.DataFrame = diagnostic("rule.table")
    systems: pl.DataFrame = diagnostic()
    tests: pl.DataFrame = diagnostic()

    def data_files(self) -> Files:
        yield from super().data_files()
        yield "policy.json", policy_bytes(self.policy)


@verb(FuseOptions)
def fuse(options: FuseOptions) -> FuseResult:
    ratings = read_ratings(options.ratings, options)
    if not (machines := read_machines(options.machine, reverse=options.machine_reverse)):
        remedy = f"Name a table of item and score with {option('machine')}."
        raise InputError("no machine was given", remedy)
    fusion = fuse_with_machines(form_partners(ratings.with_skips(), machines), options)
    return FuseResult(fusion, options, [ratings.origin, *(each.origin for each in machines)])

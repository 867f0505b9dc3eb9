"""`fg.pair`."""

import polars as pl

from facegauge.data.policy import Policy
from facegauge.errors import InputError
from facegauge.files.policy import policy_bytes
from facegauge.files.ratings import read_ratings
from facegauge.files.table import InputTable, read_table
from facegauge.options.declaration import Source
from facegauge.options.teams import PairOptions
from facegauge.report.pages.pair import PAGE
from facegauge.spelling import option
from facegauge.teams.pair.constraints import team_constraints
from facegauge.teams.pair.pairing import MOST_PEOPLE, Pairing, form_pairs
from facegauge.teams.panel import form_panel
from facegauge.verbs.result import Files, Result, diagnostic, part, table, verb


class PairResult(Result[Pairing]):
    page = PAGE
    policy: Policy = part()
    pairs: pl.DataFrame = table()
    people: pl.DataFrame = table()
    gains: pl.DataFrame = table("performance.table")
    team_sizes: pl.DataFrame = diagnostic()
    proximal_rule: pl.DataFrame = diagnostic("paper.rule.table")
    systems: pl.DataFrame = diagnostic()
    tests: pl.DataFrame = diagnostic()

    def data_files(self) -> Files:
        yield from super().data_files()
        yield "policy.json", policy_bytes(self.policy)


@verb(PairOptions)
def pair(options: PairOptions) -> PairResult:
    """`forbid` and `fix` may also be lists of pairs of names."""
    ratings = read_ratings(options.ratings, options)
    if len(ratings.people) > MOST_PEOPLE:
        raise InputError(
            f"{len(ratings.people):,} people is past the limit of {MOST_PEOPLE:,} for pairing",
            f"Pair each site in a run of its own, with {option('where')}.",
            source=ratings.origin.name,
        )
    roster = None
    if options.roster is not None:
        roster = read_table(options.roster, what="roster", text=["person"], keep_others=True)
    forbid, fix = _pairs(options.forbid, "forbidden pairs"), _pairs(options.fix, "fixed pairs")
    panel = form_panel(ratings.with_skips(), options.min_shared)
    pairing = form_pairs(panel, team_constraints(panel, options, roster, forbid, fix), options)
    inputs = [each.origin for each in (ratings, roster, forbid, fix) if each]
    return PairResult(pairing, options, inputs)


def _pairs(source: Source, what: str) -> InputTable | None:
    if source is None:
        return None
    columns = ["person_a", "person_b"]
    if isinstance(source, list | tuple):
        if not all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in source):
            raise InputError(f"the {what} are not pairs of names", "Write them as [('A', 'B')].")
        rows = [tuple(map(str, pair)) for pair in source]
        source = pl.DataFrame(rows, dict.fromkeys(columns, pl.String), orient="row")
    return read_table(source, what=what, text=columns, may_be_empty=True)

"""`facegauge.pair`."""

from collections.abc import Sequence
from typing import Unpack

import polars as pl

from facegauge.data import DEFAULT_SEED
from facegauge.errors import InputError, require_choice, require_seed, require_whole
from facegauge.files.options import RATING_ROLES, ReadOptions, Source, settle, texts
from facegauge.files.policy import policy_bytes
from facegauge.files.ratings import read_ratings
from facegauge.files.table import Table, read_table
from facegauge.numerics.fusion.held_out import MOST_REPEATS
from facegauge.report.pages.pair import PAGE
from facegauge.teams.pair.choice import LARGEST_TEAM, METHODS, OBJECTIVES, ODD_ONES, Aim
from facegauge.teams.pair.pairing import MOST_PEOPLE, Pairing, form_pairs
from facegauge.teams.pair.staffing import Wishes, plan_staffing
from facegauge.teams.panel import MIN_SHARED, form_panel
from facegauge.verbs.result import Result, earlier


def pair(
    ratings: Source,
    *,
    method: str = "weighted",
    reverse: bool = False,
    roster: Source | None = None,
    within: Sequence[str] | None = None,
    absent: Sequence[str] | None = None,
    forbid: Source | None = None,
    fix: Source | None = None,
    team_size: int = 2,
    objective: str = "mean",
    odd: str = "spare",
    min_shared: int = MIN_SHARED,
    repeats: int | None = None,
    seed: int = DEFAULT_SEED,
    **read: Unpack[ReadOptions],
) -> Result[Pairing]:
    """Choose who works with whom, and estimate how well those teams will do on new cases.

    Args:
        ratings: A table of person, item, rating and same.
        method: "weighted" weighs each person by their skill and pairs people whose errors
            differ. "average" is the partnership paper's: plain averages, paired on the test's AUCs.
        reverse: A lower rating means the same identity.
        roster: A table of the people to place, with any of `site`, `shift` and `absent`.
        within: The roster's columns that a team may not cross; by default `site` and `shift`.
            Without a roster, "group" uses the ratings' groups.
        absent: People to place in no team.
        forbid: People who may not work together: a table of person_a and person_b, or a list
            of pairs of names.
        fix: People who must work together, in the same form.
        team_size: People in each team. Pairs are optimal; larger teams are found by a heuristic.
        objective: "mean" makes the average team best; "weakest" makes the weakest team best.
        odd: Someone left over stays "spare", or may "join" a team.
        min_shared: Items of each kind that two people must both have rated to be paired.
        repeats: Rounds of cross-validation; by default 8, and fewer for large tests.
        seed: For the folds and the random pairings. The chosen teams do not depend on it.
    """
    require_choice("--method", method, METHODS)
    require_choice("--objective", objective, OBJECTIVES)
    require_choice("--odd", odd, ODD_ONES)
    require_whole("--team-size", team_size, 2, LARGEST_TEAM)
    require_whole("--min-shared", min_shared, 1, 1_000_000)
    require_whole("--repeats", 1 if repeats is None else repeats, 1, MOST_REPEATS)
    require_seed(seed)
    aim = Aim(method, team_size, objective, odd)
    settings = {**vars(aim), "reverse": reverse, "within": within, "absent": absent}
    settings |= {"min_shared": min_shared, "repeats": repeats, "seed": seed, **read}

    rated = read_ratings(earlier(ratings, "ratings"), reverse=reverse, **read)
    if len(rated.people) > MOST_PEOPLE:
        raise InputError(
            f"{len(rated.people):,} people is past the limit of {MOST_PEOPLE:,} for pairing",
            "Pair each site in a run of its own, with --where.",
            source=rated.origin.name,
        )
    listed = None
    if roster is not None:
        listed = read_table(roster, what="roster", text=["person"], keep_others=True)
    forbidden, fixed = _pairs(forbid, "forbidden pairs"), _pairs(fix, "fixed pairs")
    panel = form_panel(rated, min_shared)
    staffing = plan_staffing(panel, Wishes(listed, texts(within), texts(absent), forbidden, fixed))
    pairing = form_pairs(panel, staffing, aim, settle(read, RATING_ROLES).scale, repeats, seed)
    inputs = [given.origin for given in (rated, listed, forbidden, fixed) if given is not None]
    return Result(
        "pair",
        pairing,
        PAGE,
        inputs,
        settings,
        lambda: [("policy.json", policy_bytes(pairing.policy))],
    )


def _pairs(source: Source | None, what: str) -> Table | None:
    if source is None:
        return None
    columns = ["person_a", "person_b"]
    if isinstance(source, list | tuple):
        if not all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in source):
            raise InputError(f"the {what} are not pairs of names", "Write them as [('A', 'B')].")
        rows = [tuple(map(str, pair)) for pair in source]
        source = pl.DataFrame(rows, dict.fromkeys(columns, pl.String), orient="row")
    return read_table(earlier(source, "pairs"), what=what, text=columns, may_be_empty=True)

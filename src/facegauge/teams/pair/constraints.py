"""Who is available, and who may or must work together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from facegauge.data.ids import Ids, positions, require_unique
from facegauge.errors import InputError, name_some
from facegauge.files.table import InputTable
from facegauge.numerics.arrays import Bools, Ints
from facegauge.options.teams import PairOptions
from facegauge.spelling import option
from facegauge.teams.panel import Panel

#: A roster's columns that bound a team unless others are named.
_USUAL_BOUNDS = ("site", "shift")
_YES, _NO = ("1", "1.0", "yes", "y", "true", "x"), ("", "0", "0.0", "no", "n", "false")


@dataclass(frozen=True, eq=False)
class Constraints:
    """The manager's constraints, on the rows of a panel."""

    #: The available people, by site. No team crosses two.
    sites: list[Ints]
    #: The columns that make a site, and each person's values in them.
    within: Ids
    site_names: Ids
    #: People by people.
    allowed: Bools
    fixed: Ints
    #: Why each person who can be in no team is unavailable.
    unavailable: dict[str, str]
    #: Fixed pairs that could not be kept, because a member is unavailable.
    released: list[tuple[str, str]]

    def split(self, largest: int, rng: np.random.Generator) -> "Constraints":
        """The same, with each larger site cut at random into parts of about this size at most."""
        lot = rng.permutation(len(self.allowed))
        lot[self.fixed[:, 1]] = lot[self.fixed[:, 0]]
        counts = [-(-len(site) // largest) for site in self.sites]
        parts = zip(self.sites, counts, strict=True)
        return replace(
            self, sites=[site[lot[site] % n == k] for site, n in parts for k in range(n)]
        )


def team_constraints(
    panel: Panel,
    options: PairOptions,
    roster: InputTable | None,
    forbid: InputTable | None,
    fix: InputTable | None,
) -> Constraints:
    people = panel.ratings.people
    within, site_of = _sites(panel, options, roster)
    known = {*people, *panel.left_out, *site_of}
    _require_known(options.absent, known, option("absent"))
    unavailable = {name: "not on the roster" for name in people if name not in site_of}
    unavailable |= dict.fromkeys(sorted(known - {*people}), "not in the ratings") | panel.left_out
    unavailable |= dict.fromkeys((*options.absent, *_absent(roster)), "absent")

    available = np.array([name not in unavailable for name in people])
    codes = {site: code for code, site in enumerate(sorted({*site_of.values()}))}
    site = np.array([codes.get(site_of.get(name, ()), -1) for name in people])
    permitted = (site[:, None] == site) & available[:, None] & available
    first, second = _rows(_named_pairs(forbid, known), people, available).T
    permitted[first, second] = permitted[second, first] = False

    wanted = _named_pairs(fix, known)
    fixed = _rows(wanted, people, available)
    if fix is not None:
        _require_possible(fix, wanted, people, fixed[~permitted[fixed[:, 0], fixed[:, 1]]])
    allowed = permitted & panel.overlap
    allowed[fixed[:, 0], fixed[:, 1]] = allowed[fixed[:, 1], fixed[:, 0]] = True
    np.fill_diagonal(permitted, False)
    for row in np.flatnonzero(available & ~allowed.any(axis=1)):
        available[row] = False
        unavailable[people[row]] = (
            "shares too few items with every possible partner"
            if permitted[row].any()
            else "no possible partner is available"
        )
    return Constraints(
        sites=[np.flatnonzero(available & (site == code)) for code in np.unique(site[available])],
        within=within,
        site_names=tuple(", ".join(site_of.get(name, ())) for name in people),
        allowed=allowed,
        fixed=fixed,
        unavailable=unavailable,
        released=[pair for pair in wanted if not unavailable.keys().isdisjoint(pair)],
    )


def _sites(
    panel: Panel, options: PairOptions, roster: InputTable | None
) -> tuple[Ids, dict[str, Ids]]:
    """The columns that bound a team, and their values for everyone on the roster."""
    ratings = panel.ratings
    if roster is None:
        frame, origin = pl.DataFrame({"person": ratings.people}), ratings.origin
        if ratings.groups is not None:
            frame = frame.with_columns(group=pl.Series(ratings.groups))
    else:
        frame, origin = roster.frame, roster.origin
    require_unique(frame["person"].to_list(), "person", origin)
    if {*frame["person"]}.isdisjoint(ratings.people):
        raise InputError(
            f"nobody on the roster has usable ratings: it lists {name_some(frame['person'], 3)}, "
            f"and the ratings have {name_some(ratings.people, 3)}",
            "Give people the same names in both tables.",
            source=origin.name,
        )
    within = [_column(frame, name) for name in options.within or _USUAL_BOUNDS]
    for name, column in zip(options.within, within, strict=False):
        if column is None:
            raise InputError(
                f"there is no column {name!r} for {option('within')}",
                f"Give {option('roster')} a table with one row for each person and that column.",
                source=origin.name,
            )
    columns = tuple(
        dict.fromkeys(column for column in within if column not in (None, "person") and column)
    )
    absent = {*options.absent, *_absent(roster)}
    site_of = {}
    for name, *site in frame.select("person", *columns).iter_rows():
        if not all(site) and name not in absent:
            raise InputError(
                f"{name!r} has no {' or no '.join(columns)}",
                "Fill it in, or mark them absent.",
                source=origin.name,
            )
        site_of[name] = tuple(part or "" for part in site)
    return columns, site_of


def _column(frame: pl.DataFrame, name: str) -> str | None:
    wanted = "".join(name.split()).casefold()
    return next(
        (each for each in frame.columns if "".join(each.split()).casefold() == wanted), None
    )


def _absent(roster: InputTable | None) -> list[str]:
    if roster is None or (column := _column(roster.frame, "absent")) is None:
        return []
    marks = {name: (mark or "").lower() for name, mark in roster.frame["person", column].rows()}
    for name, mark in marks.items():
        if mark not in (*_YES, *_NO):
            raise InputError(
                f"{mark!r} does not say whether {name!r} is absent",
                "Write yes or no, or leave it empty.",
                source=roster.origin.name,
                place=f"column {column!r}",
            )
    return [name for name, mark in marks.items() if mark in _YES]


def _named_pairs(table: InputTable | None, known: set[str]) -> list[tuple[str, str]]:
    if table is None:
        return []
    pairs = sorted({(min(pair), max(pair)) for pair in table.frame["person_a", "person_b"].rows()})
    _require_known([name for pair in pairs for name in pair], known, table.origin.name)
    return pairs


def _rows(pairs: list[tuple[str, str]], people: Ids, available: Bools) -> Ints:
    """The pairs whose members are both available."""
    rows = positions([name for pair in pairs for name in pair], people).reshape(-1, 2)
    return rows[((rows >= 0) & available[rows]).all(axis=1)]


def _require_known(names: Sequence[str], known: set[str], source: str) -> None:
    if unknown := [name for name in dict.fromkeys(names) if name not in known]:
        raise InputError(
            f"{name_some(unknown)} is neither in the ratings nor on the roster",
            "Check the spelling.",
            source=source,
        )


def _require_possible(
    table: InputTable, wanted: list[tuple[str, str]], people: Ids, barred: Ints
) -> None:
    require_unique([name for pair in wanted for name in pair], "person", table.origin)
    if len(barred):
        raise InputError(
            f"{people[barred[0, 0]]!r} and {people[barred[0, 1]]!r} are fixed as a pair, but are "
            "forbidden to work together or are at different sites",
            "Remove one of the two rules.",
            source=table.origin.name,
        )

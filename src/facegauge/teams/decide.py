"""Applies a policy to new cases. No case's score or call depends on any other case."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil
from string import ascii_lowercase
from typing import Any

import numpy as np
import polars as pl

from facegauge.data import Machine, Ratings
from facegauge.data.ids import pick, positions
from facegauge.data.policy import Policy
from facegauge.errors import InputError, name_some
from facegauge.numerics.arrays import Bools, Floats, Ints
from facegauge.numerics.delong import Aucs
from facegauge.numerics.roc import auc, share
from facegauge.numerics.statistics import pearson
from facegauge.options.teams import HIGHEST_RATE, DecideOptions
from facegauge.spelling import option
from facegauge.teams.accuracy import overall_auc
from facegauge.teams.drift import shifted
from facegauge.teams.error_rates import pooled_rate
from facegauge.teams.panel import aligned_scores, is_named, require_right_way_round
from facegauge.teams.policy import (
    as_written,
    beyond_the_test,
    cut_offs,
    lowest_rate,
    require_machine_on,
    require_ratings_on,
    worst_rate,
)

#: People and a machine that are surely this opposed are not reading their scales the same way.
_OPPOSED = -0.2
_TURN_ROUND = "Record new cases in the same direction as the test that the policy was made from."

#: A rating is sure if it lies within this share of the scale from one of its ends.
_SURE = 0.25

#: The expected AUC is itself an estimate, so only a shortfall of this size breaks its promise.
_AUC_SHORTFALL = 0.03

EVERYONE = "(everyone)"
CALLS = ("same", "different", "refer")


@dataclass(frozen=True, eq=False)
class Cases:
    ratings: Ratings
    #: The policy's people by the items.
    values: Floats
    #: The policy's machines by the items; None if it has none.
    machine_scores: Floats | None


def line_up(
    policy: Policy, ratings: Ratings, machines: Sequence[Machine], *, check_scales: bool
) -> Cases:
    rows = positions(policy.people, ratings.people)
    values = np.where(rows[:, None] >= 0, ratings.values[rows], np.nan)
    if np.isnan(values).all():
        raise InputError(
            f"nobody who rated is in the policy: the ratings have {name_some(ratings.people, 3)}, "
            f"and the policy has {name_some(policy.people, 3)}",
            "Check that this is the right policy, and that names are written as in the test.",
            source=ratings.origin.name,
        )
    matched = _match(policy, machines)
    scores = aligned_scores(matched, ratings.items) if matched else None
    recorded = [policy.scale, *(machine.scale for machine in policy.machines)]
    tables: list[Ratings | Machine] = [ratings, *matched]
    for scale, given in zip(recorded, tables, strict=True):
        if given.reversed and not scale.reversed:
            flag = "reverse" if given is ratings else "machine_reverse"
            raise InputError(
                f"{option(flag, True)} was given, but in the policy's test higher values meant "
                "same",
                _TURN_ROUND,
                source=given.origin.name,
            )
    cases = Cases(ratings, values, scores)
    if check_scales:
        _require_same_scales(policy, cases, matched)
    return cases


def _match(policy: Policy, machines: Sequence[Machine]) -> list[Machine]:
    """One machine for each of the policy's. A lone machine's file may have any name."""
    wanted = [machine.name for machine in policy.machines]
    if not wanted and machines:
        raise InputError(
            "this policy was made by `pair`, and gives a machine no say",
            f"Leave out {option('machine')}, or use a policy from `fuse`.",
            source=policy.origin.name,
        )
    if wanted and not machines:
        raise InputError(
            f"this policy combines each person with {name_some(wanted)}",
            f"Give the scores of the new cases with {option('machine')}.",
            source=policy.origin.name,
        )
    if len(wanted) == len(machines) == 1 and not (policy.machines[0].named and is_named(*machines)):
        return list(machines)
    by_name = {machine.name: machine for machine in machines}
    if absent := [name for name in wanted if name not in by_name]:
        raise InputError(
            f"the policy needs scores from {name_some(absent)}, and these are from "
            f"{name_some(by_name)}",
            "Name each as in the test, in a `model` column. Another model needs a new policy.",
            source=machines[0].origin.name,
        )
    return [by_name[name] for name in wanted]


def _require_same_scales(policy: Policy, cases: Cases, machines: Sequence[Machine]) -> None:
    rows = positions(policy.people, cases.ratings.people)
    ratings = cases.ratings.take_people(rows[rows >= 0])
    # A declared scale was checked as the ratings were read.
    if not policy.scale.words:
        require_ratings_on(policy.scale, policy.rule.curve, ratings)
    try:
        require_right_way_round(ratings)
    except InputError as error:
        raise InputError(error.cause, _TURN_ROUND, source=error.source) from None
    if cases.machine_scores is None:
        return
    consensus = share(np.nansum(ratings.values, axis=0), (~np.isnan(ratings.values)).sum(axis=0))
    for known, curve, machine, scores in zip(
        policy.machines, policy.rule.machine_curves, machines, cases.machine_scores, strict=True
    ):
        require_machine_on(known.scale, curve, machine, scores)
        agreement = pearson(consensus, scores)
        if agreement.n >= 10 and agreement.upper < _OPPOSED:
            raise InputError(
                f"the ratings fall as the scores of {machine.name!r} rise (r = {agreement.r:.2f}), "
                "so one of the two scales seems to run backwards",
                f"{_TURN_ROUND} If they are, add {option('same_scale', True)}.",
                source=ratings.origin.name,
            )


@dataclass(frozen=True)
class Rates:
    false_match: float
    miss: float


@dataclass(frozen=True, eq=False)
class Decisions:
    policy: Policy
    cases: Cases
    #: None for scores without calls.
    rates: Rates | None

    @cached_property
    def decisions(self) -> pl.DataFrame:
        """One row for each team and each item that any of its members rated."""
        team, item = np.nonzero(self._opened)
        scores = self._scores[team, item]
        call = pl.Series([None] * len(team), dtype=pl.String)
        if self.rates:
            call = pl.Series(CALLS).gather(self._calls[team, item])
        return pl.DataFrame(
            {
                "team": pl.Series(self.policy.teams).gather(team),
                "item": pl.Series(self.cases.ratings.items).gather(item),
                "score": pl.Series(scores, nan_to_null=True),
                "call": call,
                "note": self._notes(team, item, np.isnan(scores)),
                **self._evidence(team, item),
            }
        )

    @cached_property
    def teams(self) -> pl.DataFrame:
        policy, same = self.policy, self.cases.ratings.same
        columns: dict[str, Any] = {
            "team": policy.teams,
            "n_items": self._opened.sum(axis=1),
            "n_scored": (~np.isnan(self._scores)).sum(axis=1),
            "lowest_false_match_rate": [lowest_rate(tail) for tail in policy.different_tails],
        }
        if self.rates:
            columns["same_above"], columns["different_below"] = self._cut_offs
            columns |= {f"n_{call}": self._called(call).sum(axis=1) for call in CALLS}
        if same is not None:
            columns["auc"] = auc(self._scores, same)
        return pl.DataFrame(columns).fill_nan(None)

    @cached_property
    def unused(self) -> pl.DataFrame:
        """People whose ratings were not used, because the policy has them in no team."""
        ratings = self.cases.ratings
        counts = (~np.isnan(ratings.values)).sum(axis=1)
        everyone = pl.DataFrame({"person": ratings.people, "n_items": counts})
        strangers = everyone.filter(~pl.col("person").is_in(self.policy.people))
        return strangers.with_columns(note=pl.lit("in none of the policy's teams"))

    @cached_property
    def summary(self) -> dict[str, Any]:
        teams, same = self.teams.filter(pl.col("n_items") > 0), self.cases.ratings.same
        scored, clusters = ~np.isnan(self._scores), self.cases.ratings.clusters
        summary = {
            "command": self.policy.command,
            "method": self.policy.method,
            "reversed": self.policy.scale.reversed,
            "held_out_auc": self.policy.held_out_auc,
            "n_teams": teams.height,
            "n_items": self._opened.any(axis=0).sum(),
            "n_decisions": self._opened.sum(),
            "n_unscored": self._opened.sum() - scored.sum(),
            "n_ratings_beyond_test": beyond_the_test(self.policy.scale, self.cases.values),
            "n_scores_beyond_test": self._n_scores_beyond_test,
            "unknown_people": self.unused["person"].to_list(),
            "lowest_false_match_rate": teams["lowest_false_match_rate"].min(),
            "false_match_rate": self.rates and self.rates.false_match,
            "miss_rate": self.rates and self.rates.miss,
            "n_disputed": self._disputed.sum(),
            "shifted": self.shifted,
        }
        if self.rates:
            sizes = {tail.n_items for tail in self.policy.different_tails}
            bounds = [worst_rate(size, self.rates.false_match) for size in sizes]
            summary["false_match_rate_upper"] = np.nanmax(bounds)
            summary |= {f"n_{call}": self._called(call).sum() for call in CALLS}
        broken = []
        if same is not None:
            summary["auc"], areas = teams["auc"].mean(), Aucs(self._scores, same, clusters)
            if summary["auc"] is not None:
                upper = np.nan_to_num(overall_auc(areas).upper, nan=np.nanmax(areas.upper))
                broken += ["auc"] * bool(upper < (self.policy.held_out_auc or 0) - _AUC_SHORTFALL)
        if same is not None and self.rates:
            for name, call, kind in (("false_match", "same", ~same), ("miss", "different", same)):
                rate, lower, _ = pooled_rate(self._called(call) & kind, scored & kind, clusters)
                summary[f"observed_{name}_rate"] = None if np.isnan(rate) else rate
                broken += [f"{name}_rate"] * (lower > getattr(self.rates, name))
        return summary | {"broken_promises": broken}

    @cached_property
    def shifted(self) -> list[str]:
        """Who uses the scale unlike in the test: EVERYONE together, or people and machines."""
        policy, names = self.policy, []
        if policy.usage:
            together, alone = shifted(policy.usage[0], self.cases.values)
            names = list(pick(policy.people, np.flatnonzero(alone)))
            others = np.where(alone[:, None], np.nan, self.cases.values)
            if together and (2 * alone.sum() > len(alone) or shifted(policy.usage[0], others)[0]):
                names = [EVERYONE]
        for at, (machine, usage) in enumerate(zip(policy.machines, policy.usage[1:], strict=False)):
            assert self.cases.machine_scores is not None
            names += [machine.name] * shifted(usage, self.cases.machine_scores[at : at + 1])[0]
        return names

    @property
    def _n_scores_beyond_test(self) -> int:
        if self.cases.machine_scores is None:
            return 0
        machines = zip(self.policy.machines, self.cases.machine_scores, strict=True)
        return sum(beyond_the_test(machine.scale, scores) for machine, scores in machines)

    @cached_property
    def _rated(self) -> Bools:
        """Teams by places by items."""
        members = self.policy.rule.members
        return ~np.isnan(self.cases.values)[members] & (members >= 0)[:, :, None]

    @cached_property
    def _opened(self) -> Bools:
        return np.asarray(self._rated.any(axis=1))

    @cached_property
    def _scores(self) -> Floats:
        scores = self.policy.rule.scores(self.cases.values, self.cases.machine_scores)
        return np.where(self._opened, scores, np.nan)

    @cached_property
    def _cut_offs(self) -> tuple[Floats, Floats]:
        """Where the two overlap, any cut between them keeps both rates, so they meet halfway."""
        assert self.rates
        above = cut_offs(self.policy.different_tails, self.rates.false_match)
        below = cut_offs(self.policy.same_tails, self.rates.miss)
        overlap, middle = below > above, (above + below) / 2
        return np.where(overlap, middle, above), np.where(overlap, middle, below)

    @cached_property
    def _by_score(self) -> Ints:
        above, below = self._cut_offs
        return np.select([self._scores > above[:, None], self._scores < below[:, None]], [0, 1], 2)

    @cached_property
    def _sure(self) -> tuple[Bools, Bools]:
        """Teams by items: is a member sure of "same", and is one sure of "different"?"""
        scale, rule = self.policy.scale, self.policy.rule
        values, ends = self.cases.values, np.array([scale.lowest, scale.highest])
        if not scale.whole:
            values, ends = rule.curve(values), rule.curve(ends)
        # A plain yes or no says nothing of how sure it is.
        reach = -np.inf if scale.whole and np.ptp(ends) < 2 else _SURE * np.ptp(ends)
        same, different = (
            (sure[rule.members] & self._rated).any(axis=1)
            for sure in (values > ends[1] - reach, values < ends[0] + reach)
        )
        return same, different

    @cached_property
    def _disputed(self) -> Bools:
        """A call, which may identify someone, is never made against a member who is sure."""
        same, different = self._sure
        if not self.rates:
            return same & different
        return np.asarray((same | (self._by_score == 0)) & (different | (self._by_score == 1)))

    @cached_property
    def _calls(self) -> Ints:
        return np.where(self._disputed, 2, self._by_score)

    def _evidence(self, team: Ints, item: Ints) -> dict[str, pl.Series]:
        """Each member's rating and each machine's score, as their files write them."""
        policy, columns = self.policy, {}
        names = pl.Series([*policy.people, None], dtype=pl.String)
        for place, members in zip(ascii_lowercase, policy.rule.members[team].T, strict=False):
            values = np.where(members >= 0, self.cases.values[members, item], np.nan)
            columns[f"person_{place}"] = names.gather(members)
            columns[f"rating_{place}"] = pl.Series(
                as_written(policy.scale, values), nan_to_null=True
            )
        for at, machine in enumerate(policy.machines):
            assert self.cases.machine_scores is not None
            name = "machine_score" + f"_{machine.name}" * (len(policy.machines) > 1)
            scores = as_written(machine.scale, self.cases.machine_scores[at, item])
            columns[name] = pl.Series(scores, nan_to_null=True)
        return columns

    def _called(self, call: str) -> Bools:
        return np.asarray((self._calls == CALLS.index(call)) & self._opened)

    def _notes(self, team: Ints, item: Ints, unscored: Bools) -> pl.Series:
        rule = self.policy.rule
        lacking = ~self._rated[team, :, item] & (rule.weights[team] > 0)
        names = pl.Series(self.policy.people).gather(rule.members[team, lacking.argmax(axis=1)])
        no_cut = np.zeros(len(team), bool)
        if self.rates:
            no_cut = np.isnan(np.add(*self._cut_offs))[team] & (self._calls[team, item] == 2)
        return pl.select(
            pl.when(pl.Series(lacking.sum(axis=1) > 0))
            .then("no rating from " + pl.lit(names))
            .when(pl.Series(unscored))
            .then(pl.lit("no machine score"))
            .when(pl.Series(np.logical_and(*self._sure)[team, item]))
            .then(pl.lit("one member is sure of same, and another of different"))
            .when(pl.Series(self._disputed[team, item]))
            .then(pl.lit("the score goes against a member who is sure"))
            .when(pl.Series(no_cut))
            .then(pl.lit("this team's test was too short to support the rate"))
        ).to_series()


def make_decisions(policy: Policy, cases: Cases, options: DecideOptions) -> Decisions:
    rate = options.false_match_rate
    rates = Rates(rate, options.miss_rate or rate) if rate else None
    if rates and np.isnan(cut_offs(policy.different_tails, rates.false_match)).all():
        best = max(policy.different_tails, key=lambda tail: tail.n_items)
        offer = (
            f"Choose {ceil(lowest_rate(best) * 1e4) / 1e4:g} to {HIGHEST_RATE}"
            if len(best.scores)
            else f"Leave out {option('false_match_rate')} to get scores alone"
        )
        raise InputError(
            f"a false-match rate of {rates.false_match:g} needs held-out scores on at least "
            f"{ceil(1 / rates.false_match - 1 - 1e-9):,} different-identity items, and no team "
            f"has more than {best.n_items:,}",
            f"{offer}, or make the policy from a longer test.",
            source=policy.origin.name,
        )
    return Decisions(policy, cases, rates)

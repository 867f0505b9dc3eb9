"""People's abilities on a frozen bank."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from facegauge.core import Bank, Origin, Responses
from facegauge.core.attempts import Reasons, non_attempts
from facegauge.core.bank import NORM_PERCENTILES
from facegauge.core.conclusions import PairCounts
from facegauge.core.ids import positions
from facegauge.core.lists import list_error_rates
from facegauge.core.omissions import count_omissions
from facegauge.proficiency.criteria.costs import cost_of
from facegauge.proficiency.criteria.marks import failures_by_luck, stated
from facegauge.proficiency.criteria.pass_mark import GRADES
from facegauge.proficiency.criteria.stages import limits_over, stage_bound
from facegauge.proficiency.criteria.standings import Standings
from facegauge.proficiency.criteria.verdicts import Verdicts
from facegauge.proficiency.mismatch import Mismatch, find_mismatch
from facegauge.proficiency.options import Scoring
from facegauge.proficiency.score import notes
from facegauge.proficiency.score.lab_terms import in_lab_terms
from facegauge.proficiency.score.options import ScoreOptions
from facegauge.stats.arrays import Bools, Floats, Ints
from facegauge.stats.irt.parameters import ItemParameters
from facegauge.stats.irt.ratings.parameters import RatingParameters
from facegauge.stats.irt.scoring import Estimates, estimate_abilities, information_at
from facegauge.stats.irt.tally import Tally, distinct_rows, item_sets
from facegauge.stats.observations import Observations


@dataclass(frozen=True, eq=False)
class Scores:
    """A score for each sitting or, if they are pooled, for each person; with any verdict.

    Arrays have an entry for each sitting, and a person's standing is in their latest one's. The
    tables have only the `rows` that are reported.
    """

    bank: Bank
    responses: Responses
    options: ScoreOptions

    @classmethod
    def by(cls, bank: Bank, responses: Responses, method: Scoring = "wle") -> "Scores":
        """Scores with no criteria, as other analyses need them."""
        return cls(bank, responses, ScoreOptions(None, None, method))

    @cached_property
    def parameters(self) -> ItemParameters:
        """The curves of the items in the responses."""
        return self.bank.parameters_for(self.responses)

    @cached_property
    def tally(self) -> Tally:
        return Tally.of(self.parameters.marked(self.responses.observations))

    @cached_property
    def answers(self) -> Observations:
        """The answers that are scored, in which each known skip is a guess."""
        return self.responses.skips_as_guesses(self.bank.choices).observations

    @cached_property
    def estimates(self) -> Estimates:
        return self._estimate(self.answers, self.options.method)

    @cached_property
    def unshrunk(self) -> Estimates:
        """The WLE (Warm 1989). Ranks and verdicts rest on it, so that no prior decides them."""
        return self.estimates if self.options.method == "wle" else self._estimate(self.answers)

    @cached_property
    def if_skipped(self) -> "Scores | None":
        """The scores if blanks were skips, and not items left out. None if there is no blank."""
        skipped = self.responses.blanks_as_skips()
        return None if skipped is None else replace(self, responses=skipped)

    @property
    def occasion_sd(self) -> float:
        given = self.options.occasion_sd
        return self.bank.occasion_sd if given is None else given

    @cached_property
    def non_attempts(self) -> Reasons:
        return non_attempts(self.responses)

    @cached_property
    def standings(self) -> Standings | None:
        return Standings(*self._evidence) if self.options.pool_occasions else None

    @cached_property
    def verdicts(self) -> Verdicts | None:
        if self.options.pass_mark is None and not self.options.rules:
            return None
        return Verdicts(*self._evidence, self.standings, self.rows)

    @property
    def _evidence(
        self,
    ) -> tuple[Bank, Responses, ScoreOptions, float, list[tuple[Observations, Estimates]], Bools]:
        readings = [(r.answers, r.unshrunk) for r in (self, self.if_skipped) if r is not None]
        is_attempt = self.non_attempts == ""
        return self.bank, self.responses, self.options, self.occasion_sd, readings, is_attempt

    @cached_property
    def rows(self) -> Ints:
        """Those that are reported: all, one occasion's, or each person's latest."""
        if self.standings:
            return self.standings.history.rows
        if (occasion := self.options.occasion) is None:
            return np.arange(len(self.responses.people))
        return np.flatnonzero(positions(self.responses.occasions or (), [str(occasion)]) == 0)

    @property
    def origin(self) -> Origin:
        """That of the answers, with the dates and forms of the occasions in use alone."""
        origin, occasion = self.responses.origin, self.options.occasion
        if origin.particulars is None or "occasion" not in origin.particulars.columns:
            return origin
        used = set(self.responses.occasions or ()) if occasion is None else {str(occasion)}
        is_used = pl.col("occasion").fill_null("").is_in(used)
        return replace(origin, particulars=origin.particulars.filter(is_used))

    @property
    def rule_pairs(self) -> PairCounts | None:
        """Those of the form that the rules are for, if there are rules."""
        return self.verdicts.rules.made_for if self.verdicts and self.verdicts.rules else None

    @cached_property
    def rules(self) -> pl.DataFrame | None:
        """How many broke each rule, and how often luck would on the commonest set of items."""
        if self.verdicts is None or self.verdicts.rules is None:
            return None
        first_with_set, set_of_row = distinct_rows(item_sets(self.answers))
        commonest = np.bincount(set_of_row, self.tally.answered > 0).argmax()
        answered = self.answers[first_with_set[[commonest]]].n_by_item > 0
        items = self.bank.locate(self.responses.items, self.responses.origin)[answered]
        table = failures_by_luck(self.bank, {"": items}, self.options, self.verdicts.rules)
        assert table is not None
        broken = self.verdicts.broken[:, self.rows]
        counts = list(broken.sum(axis=1))
        if len(broken) > 1:
            # With several rules, the table has a last row for breaking any of them.
            counts.append(broken.any(axis=0).sum())
        return table.drop("form").insert_column(2, pl.Series("n_failed", counts))

    @cached_property
    def people(self) -> pl.DataFrame:
        """The reported rows. Their intervals hold under both readings of the blanks."""
        estimates, if_skipped = self._reported[0], self._reported[-1]
        answered, right = self._total(self.tally.answered), self._total(self.tally.right)
        columns: dict[str, Any] = {
            "n_items": answered,
            "proportion_correct": right / np.where(answered > 0, answered, np.nan),
            "ability": estimates.ability,
            "se": estimates.se,
            "lower": np.minimum(estimates.lower, if_skipped.lower),
            "upper": np.maximum(estimates.upper, if_skipped.upper),
            "percentile": self._percentiles(),
        }
        if self.verdicts:
            columns |= self.verdicts.columns
        if self.standings:
            columns = {"n_sittings": self.standings.n_sittings, **columns}
            columns["lasting_lower"], columns["lasting_upper"] = self._limits_of_standings()
        if isinstance(self.parameters, RatingParameters) and self.bank.pairs:
            abilities = np.array([columns[name] for name in ("ability", "lower", "upper")])
            columns |= in_lab_terms(
                self.bank.pairs, self.parameters, self.answers, self.unshrunk.people, abilities
            )
        if self.responses.outcomes is not None:
            columns |= list_error_rates(self.responses.outcomes)
        columns |= {name: self._total(n) for name, n in self.omitted.items() if n.any()}
        if self.if_skipped:
            columns["ability_if_skipped"] = if_skipped.ability
        figures = pl.DataFrame(columns, nan_to_null=True).with_columns(
            pl.col("^(verdict|grade)$").replace("", None),
            pl.col("^more_items$").cast(pl.Int64),
            note=notes.first_note(self),
        )
        table = self.responses.row_labels().hstack(figures)
        return table if len(self.rows) == table.height and not self.standings else table[self.rows]

    @cached_property
    def shown(self) -> pl.DataFrame:
        """`people` as every page shows it, with each row's place in the arrays as `index`.

        It has one interval, in `lower` and `upper`. With a mark, that and `ability` are what the
        verdict uses, and the interval and grade are left out where something else overrode them.
        The chances are left out too, since they depend on who else was scored.
        """
        shown = self.people.with_columns(
            pl.col("note").replace(notes.GROUP_DIFFERS, None), index=self.rows
        )
        if "lasting_lower" in shown.columns:
            shown = shown.with_columns(lower="lasting_lower", upper="lasting_upper")
        if self.verdicts and self.options.pass_mark is not None:
            rests_on_mark = pl.Series(self.verdicts.rests_on_mark[self.rows])
            shown = shown.with_columns(
                pl.when(rests_on_mark).then(pl.col("lower", "upper", "grade")),
                ability="lasting_ability",
            )
        return shown.drop("^(lasting|chance)_.*$")

    @cached_property
    def sittings(self) -> pl.DataFrame | None:
        """If they are pooled: each sitting by itself, and its share of the person's standing."""
        if (standings := self.standings) is None:
            return None
        history, pooled = standings.history, standings.pooled[0]
        figures = {
            "years_ago": history.age,
            "n_items": self.tally.answered,
            "repeated_items": pooled.n_repeated,
            "ability": self.estimates.ability,
            "se": self.estimates.se,
            "weight": pooled.weight,
        }
        table = self.responses.row_labels().hstack(pl.DataFrame(figures, nan_to_null=True))
        person = positions(self.responses.people, self.people["person"].to_list())
        in_order = np.lexsort((-history.n_later, person))
        return table.with_columns(note=notes.of_sittings(self))[in_order]

    @cached_property
    def omitted(self) -> dict[str, Ints]:
        """Each sitting's `n_skipped` and `n_blank`."""
        return count_omissions(self.responses.omitted, len(self.responses.people))

    @property
    def _reported(self) -> list[Estimates]:
        """The scores under each reading of the blanks."""
        if self.standings:
            return [pooled.scores for pooled in self.standings.pooled]
        return [each.estimates for each in (self, self.if_skipped) if each is not None]

    def _total(self, counts: Ints) -> Ints:
        """Each sitting's count or, for a standing, the sum over the sittings with any weight."""
        if (standings := self.standings) is None:
            return counts
        total = standings.history.total(counts * standings.has_weight).astype(np.int64)
        return np.where(standings.n_sittings > 0, total, counts)

    def _limits_of_standings(self) -> tuple[Floats, Floats]:
        assert self.standings
        z = stage_bound(self.options.confidence, self.options.stages)
        return limits_over([pooled.lasting for pooled in self.standings.pooled], z)

    @cached_property
    def mismatch(self) -> Mismatch | None:
        return find_mismatch(self.bank, self.responses)

    @property
    def summary(self) -> dict[str, Any]:
        scored = self.people.drop_nulls("ability")
        summary: dict[str, Any] = {
            "method": self.options.method,
            "mismatch": self.mismatch and self.mismatch.kind,
            "n_people": self.people["person"].n_unique(),
            "n_scored": scored.height,
            "n_not_scored": self.people.height - scored.height,
            "n_not_attempted": np.count_nonzero(self.non_attempts[self.rows]),
            "n_items": len(self.responses.items),
            "mean_ability": scored["ability"].mean(),
            "median_se": scored["se"].median(),
        }
        if self.verdicts:
            summary |= {
                "pass_mark": self.options.pass_mark,
                "confidence": self.options.confidence,
                "occasion_sd": self.occasion_sd,
                "n_cannot_pass": self.verdicts.cannot_pass[self.rows].sum(),
                "criteria": stated(self.options),
            }
            if self.rule_pairs:
                summary["rule_length"] = sum(self.rule_pairs)
            for verdict in ("pass", "fail", "undecided"):
                summary[f"n_{verdict}"] = (scored["verdict"] == verdict).sum()
            if self.options.pass_mark is not None:
                summary |= cost_of(self.verdicts, self.options.decision_rule)
                for grade in GRADES:
                    summary[f"n_{grade.replace(' ', '_')}"] = (scored["grade"] == grade).sum()
        if self.standings:
            change = self.standings.pooled[0].change
            summary["n_sittings"] = self.standings.counts.sum()
            summary |= {"n_fallen": (change < 0).sum(), "n_risen": (change > 0).sum()}
        omissions = (name for name in ("n_skipped", "n_blank") if name in scored.columns)
        return summary | {name: scored[name].sum() for name in omissions} | self.bank.summary

    @property
    def at_ceiling(self) -> Bools:
        """Who gave the best possible answer to every item that they answered."""
        if not self.bank.pairs:
            return np.asarray(self.tally.right == self.tally.answered)
        answers = self.responses.observations
        is_not_best = answers.values != self.parameters.best_answers[answers.item]
        return np.asarray(answers.sum_by_person(is_not_best) == 0)

    def _estimate(self, answers: Observations, method: str = "wle") -> Estimates:
        mean, sd = self.bank.ability_mean, self.bank.ability_sd
        tally = self.tally if answers is self.responses.observations else None
        return estimate_abilities(self.parameters, answers, method, mean, sd, tally)

    def standard_scores(self) -> Floats:
        """(WLE − mean) / √(SD² + 1/I): each score against the calibration group's on those items.

        Their scores spread by measurement error as well as by ability; leaving the error out
        would push everyone on a short form towards the 1st or the 99th percentile.
        """
        mean, sd = self.bank.ability_mean, self.bank.ability_sd
        information = information_at(self.parameters, self.answers, mean)
        ability, error_variance = self.unshrunk.ability, 1.0 / np.maximum(information, 1e-12)
        if standings := self.standings:
            pooled = standings.pooled[0]
            of_standing = standings.history.total(pooled.weight**2 * error_variance)
            error_variance = np.where(standings.n_sittings > 0, of_standing, error_variance)
            ability = pooled.scores.ability
        return np.asarray((ability - mean) / np.sqrt(sd**2 + error_variance))

    def _percentiles(self) -> Floats:
        """Where each standard score stands among the bank's norms."""
        # People with tied scores take the middle of the ranks that they share.
        levels, tie = np.unique(self.bank.norms.round(5), return_inverse=True)
        middle = np.bincount(tie, NORM_PERCENTILES) / np.bincount(tie)
        scores = self.standard_scores()
        return np.where(np.isnan(scores), np.nan, np.interp(scores, levels, middle))

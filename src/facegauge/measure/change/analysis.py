"""Did the group change, and did each person?"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from facegauge.data import Bank, Responses
from facegauge.measure.change import day_to_day
from facegauge.measure.change.day_to_day import DayToDay
from facegauge.measure.change.groups import Cohort, Effect
from facegauge.measure.change.pairs import DECLINED, IMPROVED, UNDECIDED, Pairs, ScoredSittings
from facegauge.measure.change.people import people_table
from facegauge.measure.change.regression import regression_to_the_mean
from facegauge.measure.change.study import ABSENT, Study
from facegauge.measure.change.trajectories import group_trajectories, person_trajectories
from facegauge.measure.change.variation import split_variation
from facegauge.numerics.arrays import Floats, Ints
from facegauge.numerics.statistics import TTest
from facegauge.options.measure import ChangeOptions

_TEST_COLUMNS = ("se", "lower", "upper", "p")


@dataclass(frozen=True, eq=False)
class Change:
    bank: Bank
    study: Study
    options: ChangeOptions
    #: People who took both forms in one sitting, for Equation 2.
    same_day: Responses | None = None

    def __post_init__(self) -> None:
        # Bad input is refused now, not when a table is first read.
        if self.same_day is not None:
            _ = self.variation

    @property
    def false_alarm_rate(self) -> float:
        return 2 * (1 - self.options.confidence)

    @cached_property
    def pairs(self) -> Pairs:
        """Everyone who came on both occasions."""
        study = self.study
        sittings = ScoredSittings.of(self.bank, study.responses, self.options.confidence)
        first, second = (study.rows_on(day)[study.retested] for day in (study.before, study.after))
        return Pairs(sittings, first, second)

    @cached_property
    def day_to_day(self) -> DayToDay:
        if self.options.occasion_sd is not None:
            return DayToDay(self.options.occasion_sd, day_to_day.GIVEN)
        assumed = day_to_day.assumed_sd(self.bank.curves)
        if len(self._untrained) > 1:
            return day_to_day.estimate_from_untrained(self.pairs[self._untrained], assumed)
        return day_to_day.assume_or_raise(self.pairs, assumed)

    @cached_property
    def cohorts(self) -> list[Cohort]:
        """The retested people, group by group."""
        return [self._cohort(name, members) for name, members in self.study.members.items()]

    @cached_property
    def control(self) -> Cohort | None:
        """The control group, if there is anyone to set against it."""
        named = (cohort for cohort in self.cohorts if cohort.name == self.study.control)
        return next(named, None) if len(self.cohorts) > 1 else None

    @cached_property
    def main(self) -> Cohort:
        """Everyone outside the control group."""
        others = [cohort for cohort in self.cohorts if cohort is not self.control]
        if len(others) == 1:
            return others[0]
        members = np.sort(np.concatenate([cohort.members for cohort in others]))
        return self._cohort("(all)" if self.control is None else "(all but control)", members)

    @cached_property
    def effect(self) -> Effect | None:
        return None if self.control is None else Effect.of(self.main, self.control)

    @cached_property
    def expected(self) -> tuple[Floats, Floats]:
        """Each retested person's expected regression, and the part that verdicts allow for."""
        expected, allowance = np.zeros((2, len(self.pairs)))
        # A small group may show no sign of having been picked where all of them together do.
        together = [self.main] if self.main.regression.picked else []
        for cohort in (*self.cohorts, *together):
            expected[cohort.members] = cohort.regression.expected
            allowance[cohort.members] = cohort.regression.expected * cohort.regression.picked
        return expected, allowance

    @cached_property
    def people(self) -> pl.DataFrame:
        return people_table(self.study, self.pairs, self.day_to_day.sd, *self.expected)

    @cached_property
    def groups(self) -> pl.DataFrame:
        """Each group's own change, before any comparison with the control group."""
        verdicts = self.people["verdict"].to_numpy()[self.study.retested]
        rows = [
            {
                "group": cohort.name,
                "n_people": len(cohort.pairs),
                "before": cohort.pairs.before.mean(),
                "after": cohort.pairs.after.mean(),
                **_columns("change", cohort.change),
                "picked": cohort.regression.picked,
                "regression": cohort.regression.if_picked * cohort.regression.picked + 0.0,
                "verdict": cohort.verdict,
                "n_improved": (verdicts[cohort.members] == IMPROVED).sum(),
                "n_declined": (verdicts[cohort.members] == DECLINED).sum(),
            }
            for cohort in self._reported
        ]
        return pl.DataFrame(rows).fill_nan(None)

    @cached_property
    def effects(self) -> pl.DataFrame | None:
        if self.control is None:
            return None
        rows = []
        for cohort in (each for each in self._reported if each is not self.control):
            effect = Effect.of(cohort, self.control)
            ways = {
                "difference in change": effect.difference,
                "equal first scores": effect.adjusted,
            }
            for method, test in ways.items():
                labels = {"group": cohort.name, "method": method}
                rows.append({**labels, **_columns("effect", test), "verdict": effect.verdict})
        return pl.DataFrame(rows).fill_nan(None)

    @cached_property
    def trajectories(self) -> pl.DataFrame:
        allowance = np.zeros(len(self.study.people))
        allowance[self.study.retested] = self.expected[1]
        table = person_trajectories(self.study, self.pairs.sittings, self.day_to_day.sd, allowance)
        return self.study.without_empty_group(table)

    @cached_property
    def occasions(self) -> pl.DataFrame:
        return group_trajectories(self.study, self.cohorts)

    @cached_property
    def variation(self) -> pl.DataFrame | None:
        """Equation 2, on the control group if there is one."""
        cohorts = self.cohorts if self.control is None else [self.control]
        pairs = [cohort.pairs for cohort in cohorts]
        return split_variation(self.bank, pairs, self.study.responses, self.same_day)

    @property
    def summary(self) -> dict[str, Any]:
        judged = self.people.drop_nulls("change")
        effect = None
        if self.effect is not None:
            effect = {**_columns("effect", self.effect.leading), "verdict": self.effect.verdict}
        return {
            "before": self.study.before,
            "after": self.study.after,
            "n_people": judged.height,
            "n_not_retested": self.people.height - judged.height,
            "group": self.main.name,
            **_columns("mean_change", self.main.change),
            "verdict": self.main.verdict,
            "picked": self.main.regression.picked,
            "control": None if self.control is None else self.control.name,
            "against_control": effect,
            **{
                f"n_{verdict}": (judged["verdict"] == verdict).sum()
                for verdict in (IMPROVED, DECLINED, UNDECIDED)
            },
            "confidence": self.options.confidence,
            "expected_false_alarms": judged.height * self.false_alarm_rate,
            "smallest_detectable": judged["smallest_detectable"].median(),
            "occasion_sd": self.day_to_day.sd,
            "occasion_sd_source": self.day_to_day.source,
            "n_met_items_twice": (judged["repeated_items"] > 0).sum(),
            "scale": self.bank.scale,
            "cautions": self.bank.cautions,
        }

    @property
    def _untrained(self) -> Ints:
        if self.options.untrained:
            return np.arange(len(self.pairs))
        return self.study.members.get(self.study.control or "", np.arange(0))

    @property
    def _reported(self) -> list[Cohort]:
        return self.cohorts if self.main in self.cohorts else [self.main, *self.cohorts]

    def _cohort(self, name: str, members: Ints) -> Cohort:
        pairs, first_scores = self.pairs[members], self.study.rows_on(self.study.before)
        regression = regression_to_the_mean(
            pairs,
            first_scores[first_scores != ABSENT],
            self.bank,
            self.day_to_day.sd,
            self.options.picked,
        )
        return Cohort(name, members, pairs, regression)


def _columns(name: str, test: TTest) -> dict[str, float]:
    figures = (test.estimate, test.se, test.lower, test.upper, test.p)
    return dict(zip((name, *_TEST_COLUMNS), figures, strict=True))

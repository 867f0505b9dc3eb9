"""The items and people needed to show a gain, or to decide at a pass mark."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from scipy.special import ndtri

from facegauge.data import DEFAULT_SEED, Analysis, Bank
from facegauge.errors import InputError
from facegauge.measure.adaptive import StoppingRule
from facegauge.measure.change.day_to_day import assumed_sd
from facegauge.measure.forms import Request, make_forms
from facegauge.measure.pass_mark import DEFAULT_CONFIDENCE
from facegauge.measure.plan.power import Precision, fewest, spread_of
from facegauge.measure.plan.savings import pass_mark_length, precision_savings
from facegauge.numerics.arrays import Floats
from facegauge.numerics.irt.curves import Curves

MOST_ITEMS = 2_000
MOST_PEOPLE = 100_000

_USUAL_LENGTH = 72
_LENGTHS = (10, 15, 20, 25, 36, 50, 72, 100, 150, 225, 300)
_LONGEST_ADAPTIVE = 300


@dataclass(frozen=True)
class Goal:
    gain: float = 0.5
    power: float = 0.8
    confidence: float = DEFAULT_CONFIDENCE
    #: Items in each form, and people in each group, where they are already settled.
    length: int | None = None
    people: int | None = None
    #: The mean ability of those to be tested, where it is not the bank's.
    ability: float | None = None
    occasion_sd: float | None = None
    pass_mark: float | None = None
    #: People at least this far from the pass mark should get a verdict.
    margin: float = 0.5
    seed: int = DEFAULT_SEED


@dataclass(frozen=True, eq=False)
class Plan(Analysis):
    table_names = ("lengths", "adaptive")

    bank: Bank
    goal: Goal
    #: True where `bank` only stands in for one that does not exist yet.
    typical: bool = False

    def __post_init__(self) -> None:
        if not (self.bank.curves.discrimination > 0).any():
            raise InputError(
                "every item has a negative slope",
                "Check the key, and calibrate again.",
                source=self.bank.origin.name,
            )

    @cached_property
    def usable(self) -> Curves:
        """The items that `forms` would use: none of negative slope."""
        return self.bank.curves[self.bank.curves.discrimination > 0]

    @property
    def length(self) -> int:
        return self.goal.length or max(1, min(_USUAL_LENGTH, len(self.usable) // 2))

    @property
    def mean(self) -> float:
        return self.bank.ability_mean if self.goal.ability is None else self.goal.ability

    @property
    def occasion_sd(self) -> float:
        given = self.goal.occasion_sd
        return assumed_sd(self.bank.curves) if given is None else given

    @property
    def limited_by_days(self) -> bool:
        """Whether day-to-day variation would hide one person's gain even on a perfect test."""
        needed = ndtri(self.goal.confidence) + ndtri(self.goal.power)
        return bool(abs(self.goal.gain) < needed * np.sqrt(2) * self.occasion_sd)

    @cached_property
    def population(self) -> Floats:
        return spread_of(self.mean, self.bank.ability_sd)

    def retest_form(self, length: int) -> Precision:
        """Either of two equal forms, as `forms` would choose them."""
        return self._precision(length, self._chosen(2 * length))

    def pass_form(self, length: int) -> Precision:
        """One form aimed at the pass mark, as `forms --pass-mark` would choose it."""
        return self._precision(length, self._chosen(length, self.goal.pass_mark))

    def ideal_pass_form(self, length: int) -> Precision:
        """A form of new items, each as hard as the pass mark is high."""
        slope, floor = np.median([self.usable.discrimination, self.usable.guessing], axis=1)
        item = np.array([[slope], [self.goal.pass_mark], [floor]])
        return self._precision(length, Curves(*item))

    def person_power(self, form: Precision, gain: float) -> float:
        return form.person_power(self.population, gain, self.occasion_sd, self.goal.confidence)

    def group_power(self, form: Precision, n: int, *, control: bool) -> float:
        gain = self.goal.gain
        return form.group_power(self.population, gain, self.occasion_sd, n, control=control)

    def chance_of(self, verdict: str, form: Precision, ability: Floats | float) -> Floats:
        return form.chance_of(verdict, ability, self.goal.pass_mark or 0.0, self.goal.confidence)

    @cached_property
    def lengths(self) -> pl.DataFrame:
        rows = [self._row(length) for length in sorted({*_LENGTHS, self.length})]
        counts = dict.fromkeys(("people_alone", "people_per_group"), pl.Int64)
        return pl.DataFrame(rows, schema_overrides=counts)

    @cached_property
    def adaptive(self) -> pl.DataFrame | None:
        if not self._adaptable:
            return None
        return precision_savings(self.bank, self.mean, self.length, self.goal.seed)

    @cached_property
    def summary(self) -> dict[str, Any]:
        goal = self.goal
        summary = {
            "gain": goal.gain,
            "power": goal.power,
            "confidence": goal.confidence,
            "occasion_sd": self.occasion_sd,
            "ability": self.mean,
            "typical_bank": self.typical,
            **self._row(self.length),
            "items_for_person": self._items_for(
                lambda length: self.person_power(self.retest_form(length), goal.gain)
            ),
            "person_gain": self._person_gain(),
        }
        if (n := goal.people) is not None:
            for name, control in (("alone", False), ("with_control", True)):
                summary[f"items_{name}"] = self._items_for_group(n, control=control)
        if goal.pass_mark is not None:
            summary |= {"pass_mark": goal.pass_mark, "margin": goal.margin}
            summary["items_for_pass_mark"] = self._items_for_pass_mark(self.pass_form)
            summary["ideal_items_for_pass_mark"] = self._items_for_pass_mark(self.ideal_pass_form)
            summary["adaptive_items_for_pass_mark"] = self._adaptive_pass_length()
        if self.adaptive is not None:
            summary["adaptive_items"] = dict(self.adaptive["people", "adaptive_items"].iter_rows())
        return {**summary, "cautions": self.bank.cautions}

    def _row(self, length: int) -> dict[str, Any]:
        goal, form = self.goal, self.retest_form(length)
        spread, error = self.bank.ability_sd**2, form.variance(self.population).mean()
        smallest = form.smallest_change(self.mean, self.occasion_sd, goal.confidence)
        row = {
            "n_items": length,
            "se": float(np.sqrt(form.variance(self.mean))),
            "reliability": spread / (spread + error),
            "smallest_detectable": float(smallest),
            "person_power": self.person_power(form, goal.gain),
            "people_alone": self._people_for(form, control=False),
            "people_per_group": self._people_for(form, control=True),
        }
        if goal.people is not None:
            row["power_alone"] = self.group_power(form, goal.people, control=False)
            row["power_with_control"] = self.group_power(form, goal.people, control=True)
        if goal.pass_mark is not None:
            aimed = self.pass_form(length)
            calls = (self.chance_of(call, aimed, self.population) for call in ("pass", "fail"))
            row["pass_mark_power"] = self._pass_power(aimed)
            row["share_undecided"] = 1 - sum(float(chance.mean()) for chance in calls)
        return {**row, "forms_in_bank": len(self.usable) // length}

    def _pass_power(self, form: Precision) -> float:
        """The chance of the right verdict at the margin, on the harder side of the mark."""
        mark, margin = self.goal.pass_mark or 0.0, self.goal.margin
        above = self.chance_of("pass", form, mark + margin)
        return float(min(above, self.chance_of("fail", form, mark - margin)))

    def _people_for(self, form: Precision, *, control: bool) -> int | None:
        def enough(n: int) -> bool:
            return self.group_power(form, n, control=control) >= self.goal.power

        return fewest(enough, 3, MOST_PEOPLE)

    def _items_for(self, power_at: Callable[[int], float]) -> int | None:
        return fewest(lambda length: power_at(length) >= self.goal.power, _LENGTHS[0], MOST_ITEMS)

    def _items_for_group(self, n: int, *, control: bool) -> int | None:
        return self._items_for(
            lambda length: self.group_power(self.retest_form(length), n, control=control)
        )

    def _items_for_pass_mark(self, form_of: Callable[[int], Precision]) -> int | None:
        return self._items_for(lambda length: self._pass_power(form_of(length)))

    def _person_gain(self) -> float | None:
        """The smallest change that one person shows with the power asked for."""
        form, sizes = self.retest_form(self.length), np.arange(1, 121) / 20
        # Power falls again where a gain takes people past the hardest items, so this is a scan.
        powers = (self.person_power(form, size * np.sign(self.goal.gain)) for size in sizes)
        enough = (
            size for size, power in zip(sizes, powers, strict=True) if power >= self.goal.power
        )
        return next(enough, None)

    def _adaptive_pass_length(self) -> float | None:
        if not self._adaptable:
            return None
        goal = self.goal
        rule = StoppingRule(self.length, pass_mark=goal.pass_mark, confidence=goal.confidence)
        return pass_mark_length(self.bank, self.mean, rule, goal.seed)

    @property
    def _adaptable(self) -> bool:
        whole = len(self.usable) == len(self.bank.items)
        return whole and self.length < min(len(self.bank.items), _LONGEST_ADAPTIVE + 1)

    def _chosen(self, n_items: int, ability: float | None = None) -> Curves:
        """Past the end of the bank, further items are taken to be like those in it."""
        request = Request(1, min(n_items, len(self.usable)), ability=ability)
        return self.bank.curves[make_forms(self.bank, request).members[0]]

    def _precision(self, length: int, curves: Curves) -> Precision:
        """A form of this length, of items like these."""
        reach = 3 * self.bank.ability_sd + abs(self.goal.gain) + self.goal.margin + 6
        ends = [self.mean, self.mean if self.goal.pass_mark is None else self.goal.pass_mark]
        low, high = min(ends) - reach, max(ends) + reach
        coarse, fine = np.linspace(low, high, 81), np.linspace(low, high, 4001)
        log_information = np.log(length * curves.information(coarse).mean(axis=1))
        information = np.exp(np.interp(fine, coarse, log_information))
        return Precision(fine, information, float(np.median(curves.discrimination)))

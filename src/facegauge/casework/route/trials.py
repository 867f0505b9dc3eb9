"""Each way of working, tried on cases that are made from held-out items.

A case shows one of the test's items, and whoever is asked about it gives the rating that they gave
that item in the test. Everything that a way of working learns is learnt without the item's fold.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from facegauge.casework import calls
from facegauge.casework.pair.choice import choose_teams
from facegauge.casework.pair.constraints import Constraints
from facegauge.casework.pair.options import PairOptions
from facegauge.casework.panel import Panel
from facegauge.casework.policy.model import TestedScale
from facegauge.casework.ratios import HeldOutRatios, Sample, draw_raters, listed_looks
from facegauge.casework.route.options import RouteOptions
from facegauge.stats.arrays import Bools, Floats, Ints
from facegauge.stats.fusion import NOBODY, rounds
from facegauge.stats.fusion.cross_validation import FEWEST_OF_A_KIND
from facegauge.stats.fusion.rounds import Caseload, Staff
from facegauge.stats.fusion.routing import MOST_LOOKS, Budget

PAPERS_PAIRS, ROUTING = "the paper's pairs", "routing"
#: A trial has about this many cases. A judgment, which trades precision for time.
_CASES = 2400
#: The rarer kind of case makes up at least this share of a trial, and is weighted back afterwards.
#: A judgment.
_LEAST_SHARE = 0.15
#: A threshold is not corrected once a trial's looks are within this share of the budget.
_NEAR_BUDGET = 0.01
#: A way of working is left out unless it can be tried on this share of the items, since all ways
#: are compared on the items that they have in common. A judgment, made on `demogpairs`.
_LEAST_SHARE_OF_ITEMS = 0.25


@dataclass(frozen=True, eq=False)
class Trial:
    """One way of working, run on some cases."""

    sample: Sample
    #: For each case, how many people saw it, and whether it ended in a dispute.
    looks: Floats
    is_disputed: Bools | bool = False
    #: Only routing has a budget.
    budget: Budget | None = None


@dataclass(frozen=True, eq=False)
class Trials:
    #: The test. Any known cases come after its items in `ratios`, and are in no trial.
    panel: Panel
    ratios: HeldOutRatios
    scale: TestedScale
    staff: Staff
    constraints: Constraints
    options: RouteOptions

    @property
    def has_machine(self) -> bool:
        return self.ratios.machines is not None

    def without_routing(self) -> list[Trial]:
        """A trial of each other way of working for which the test has enough ratings.

        If routing has a machine's score, so has each of these. As in routing, none of them makes a
        call that nobody concluded.
        """
        item = self._case_items
        may_rate = self.panel.rated & (self.staff.site != NOBODY)[:, None]
        people = draw_raters(may_rate, item, 3, np.random.default_rng([self.options.seed, 8]))
        trials = [
            self._averaged("one person", item, people[:, :1]),
            self._averaged("random pairs", item, people[:, :2]),
            self._averaged(PAPERS_PAIRS, *self._cases_of_pairs("average")),
            self._weighted_pairs(),
            self._two_and_an_arbiter(people),
        ]
        if self.has_machine:
            machine_alone = self.ratios.samples[0, True]
            trials.append(Trial(machine_alone, looks=np.zeros(len(machine_alone.item))))
        fewest = _LEAST_SHARE_OF_ITEMS * len(self.panel.same)
        return [trial for trial in trials if trial and len(np.unique(trial.sample.item)) >= fewest]

    def routed(self, looks: float, n_corrections: int = 0) -> Trial:
        """A trial of routing with this budget.

        The threshold is learnt from people in a random order, but the more skilled are asked
        sooner. So it may be corrected by the looks that a trial took: in growing steps until one
        trial is under the budget and another over it, and then by bisection. Ratings are often
        whole, so no threshold may meet the budget. The last trial under it is then the answer.
        """
        budget = self._learn_budget(looks)
        under: Trial | None = None
        over: Trial | None = None
        for n_tried in range(n_corrections + 1):
            trial = self._run(budget)
            spent = float(np.average(trial.looks, weights=self._case_weights))
            if abs(spent - looks) < _NEAR_BUDGET * looks:
                return trial
            under, over = (trial, over) if spent < looks else (under, trial)
            budget = budget.adjusted(spent, span=0.5**n_tried)
            if under and under.budget and over and over.budget:
                middle = (under.budget.threshold + over.budget.threshold) / 2
                budget = replace(budget, threshold=middle)
        return under or trial

    def _run(self, budget: Budget) -> Trial:
        """The cases go round by round, as in `decide`. Each fold has its own copy of the staff."""
        item, seed, n_people = self._case_items, self.options.seed, len(self.staff.site)
        rng = np.random.default_rng([seed, 9])
        site = rounds.deal_sites(self.staff, np.full(len(item), NOBODY), rng)

        def has_rated(copies: Ints, cases: Ints | int) -> Bools:
            return np.asarray(self.panel.rated[copies % n_people, item[cases]])

        cases = Caseload(
            person=np.zeros(0, np.intp),
            case=np.zeros(0, np.intp),
            site=site * len(self.ratios.validation.folds) + self.ratios.fold[item],
            has_machine=self.has_machine,
            can_rate=None if self.panel.rated.all() else has_rated,
        )
        while True:
            log_ratio, is_disputed, clearness = self._state(cases.person % n_people, cases.case)
            n_looks = np.bincount(cases.case, minlength=len(item))
            asked = rounds.next_looks(self._staff_by_fold, budget, cases, clearness, n_looks, seed)
            if (asked == NOBODY).all():
                sample = Sample(ROUTING, item, self.panel.same[item], log_ratio)
                return Trial(sample, n_looks.astype(np.float64), is_disputed, budget)
            cases = cases.after_asking(asked)

    @cached_property
    def _case_items(self) -> Ints:
        """The item of each case. Items are repeated so that the kinds mix near the base rate."""
        same = self.panel.same
        mix = np.clip(self.options.base_rate or 0.5, _LEAST_SHARE, 1 - _LEAST_SHARE)
        copies = np.ceil(_CASES * np.where(same, mix / same.sum(), (1 - mix) / (~same).sum()))
        return np.repeat(np.arange(len(same)), copies.astype(np.intp))

    @cached_property
    def _case_weights(self) -> Floats:
        """Weights with a mean of 1, under which the kinds of case mix at exactly the base rate."""
        same, base_rate = self.panel.same[self._case_items], self.options.base_rate or 0.5
        share = float(same.mean())
        return np.where(same, base_rate / share, (1 - base_rate) / (1 - share))

    @cached_property
    def _staff_by_fold(self) -> Staff:
        """A copy of everyone for each fold, with the skill that the fold's model gives them.

        In fold f, person p is number f × people + p, and their site s is number s × folds + f.
        """
        staff, folds = self.staff, self.ratios.validation.folds
        fold = np.arange(len(folds))[:, None]
        skill = np.concatenate([model.skill for _, model in folds])
        site = np.where(staff.site == NOBODY, NOBODY, staff.site * len(folds) + fold)
        forbidden = staff.forbidden + len(staff.site) * fold[:, None]
        return Staff(
            skill, site.ravel(), forbidden.reshape(-1, 2), np.tile(staff.hours, len(folds))
        )

    @cached_property
    def _conclusions(self) -> Ints:
        """People × items: what each rating concludes."""
        curve = self.ratios.validation.final.curve
        return calls.conclusions(self.scale, curve, self.panel.values, self.options.two_to_identify)

    def _state(self, person: Ints, case: Ints) -> tuple[Floats, Bools, Floats]:
        """After these looks: each case's log ratio, whether it is disputed, and its clearness."""
        item, two_to_identify = self._case_items, self.options.two_to_identify
        log_ratio, tally = self._evidence(item, person, case)
        known = np.where((tally.n_ratings > 0) | self.has_machine, log_ratio, np.nan)
        is_disputed = tally.is_disputed(calls.side_of(log_ratio), two_to_identify)
        groups = self.ratios.groups
        is_untested = groups.is_too_small[item] if groups else np.zeros(len(item), np.bool_)
        clearness = tally.clearness(known, self.options.base_rate, two_to_identify, is_untested)
        return log_ratio, is_disputed, clearness

    def _evidence(self, item: Ints, person: Ints, case: Ints) -> tuple[Floats, calls.Tally]:
        """Each case's log ratio and what was concluded, from its `item` and a list of looks."""
        machine = calls.machine_conclusions(self._machine_log_ratios[item])
        tally = calls.Tally.of(self._conclusions[person, item[case]], case, machine)
        return self.ratios.log_ratios(item, person, case, self.has_machine), tally

    @cached_property
    def _machine_log_ratios(self) -> Floats:
        """For each item, the log ratio of the machine's score alone; 0 without a machine."""
        items, nobody = np.arange(len(self.panel.same)), np.zeros(0, np.intp)
        return self.ratios.log_ratios(items, nobody, nobody, self.has_machine)

    def _learn_budget(self, looks: float) -> Budget:
        """The budget, from how clear cases become as random members of the staff are added."""
        budget = Budget(looks, self.options.max_load)
        shares = self._staff_by_fold.shares(budget)
        # People × items: does the person have any work in the item's fold?
        is_at_work = (
            shares.reshape(-1, len(self.staff.site))[self.ratios.fold[: len(self.panel.same)]].T > 0
        )
        rng = np.random.default_rng([self.options.seed, 10])
        people = draw_raters(self.panel.rated & is_at_work, self._case_items, MOST_LOOKS, rng)
        paths = np.empty((MOST_LOOKS, len(people)))
        for n_looks in range(MOST_LOOKS):
            _, _, paths[n_looks] = self._state(*listed_looks(people[:, :n_looks]))
        paths[people.T == NOBODY] = np.inf
        return budget.learnt(paths, self._case_weights)

    def _two_and_an_arbiter(self, people: Ints) -> Trial | None:
        """Two people conclude, and a third decides unless they agree. `people` is cases × 3.

        The score is ±2 if the two agree. Otherwise it is the arbiter's side or, if the arbiter
        cannot tell either, the sum of the first two.
        """
        item = self._case_items
        first, second, arbiter = np.sign(self.panel.values[people.T, item] - self.scale.middle)
        agree = (first == second) & (first != 0)
        votes = np.where(agree | (arbiter == 0), first + second, arbiter)
        votes[(people == NOBODY).any(axis=1)] = np.nan
        asked = np.column_stack([people[:, :2], np.where(agree, NOBODY, people[:, 2])])
        return self._calibrated("two and an arbiter", item, asked, votes, cut_at_zero=True)

    def _averaged(self, name: str, item: Ints, people: Ints) -> Trial | None:
        """People who average their ratings, as in the paper. `people` is cases × places."""
        ratings = np.where(people == NOBODY, np.nan, self.panel.exact[people, item[:, None]])
        return self._calibrated(name, item, people, ratings.sum(axis=1))

    def _weighted_pairs(self) -> Trial | None:
        """The pairs that `pair` would choose, judged by their likelihood ratio."""
        item, people = self._cases_of_pairs("weighted")
        if not self.has_enough_items(item):
            return None
        log_ratio, tally = self._evidence(item, *listed_looks(people))
        sample = Sample("weighted pairs", item, self.panel.same[item], log_ratio)
        return Trial(sample, np.full(len(item), 2.0), tally.is_disputed(calls.side_of(log_ratio)))

    def _cases_of_pairs(self, method: Literal["average", "weighted"]) -> tuple[Ints, Ints]:
        """Each case's item and its two people, for pairs that are chosen by this method.

        Each fold's pairs get a case for every item of that fold which both of them rated.
        """
        panel, options = self.panel, PairOptions(None, method=method)
        constraints = self.constraints.for_folds(self.options.seed)
        case_items, case_people = [], []
        for held_out, _ in self.ratios.validation.folds:
            items = held_out[held_out < len(panel.same)]
            ratings, same = np.delete(panel.values, items, axis=1), np.delete(panel.same, items)
            pairs = choose_teams(ratings, same, constraints, options).rule.members
            pair, at = np.nonzero(panel.shared(pairs)[:, items])
            case_items.append(items[at])
            case_people.append(pairs[pair])
        return np.concatenate(case_items), np.vstack(case_people)

    def _calibrated(
        self, name: str, item: Ints, people: Ints, scores: Floats, cut_at_zero: bool = False
    ) -> Trial | None:
        """A trial in which plain scores become log ratios, by logistic regression on other folds.

        A machine's log ratio is a further predictor. With `cut_at_zero` there is no intercept, so a
        score of 0 is no evidence. Cases without a score are left out, and the trial is None if too
        few items remain.
        """
        is_scored = ~np.isnan(scores)
        item, people, scores = item[is_scored], people[is_scored], scores[is_scored]
        if not self.has_enough_items(item):
            return None
        centre, intercept = (0.0, 0.0) if cut_at_zero else (scores.mean(), 1.0)
        standard = (scores - centre) / (scores.std() or 1)
        terms = np.column_stack(
            [standard, self._machine_log_ratios[item], np.full(len(item), intercept)]
        )
        by_fold = self.ratios.calibrate_by_fold(item, terms, prior=np.zeros(3))
        log_ratio = (terms * by_fold[self.ratios.fold[item]]).sum(axis=1)
        _, tally = self._evidence(item, *listed_looks(people))
        sample = Sample(name, item, self.panel.same[item], log_ratio)
        is_unsupported = tally.is_unsupported(calls.side_of(log_ratio))
        return Trial(sample, tally.n_ratings.astype(np.float64), is_unsupported)

    def has_enough_items(self, item: Ints) -> bool:
        """Whether these cases show enough distinct items of each kind."""
        same = self.panel.same[np.unique(item)]
        return bool(min(same.sum(), (~same).sum()) >= FEWEST_OF_A_KIND)

"""Choose the items for one level's forms, deal them out, and make the forms equal."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from facegauge.data import Bank
from facegauge.measure.forms.equality import gaps_between, matching_features
from facegauge.measure.forms.supply import Store, is_imprecise
from facegauge.numerics.arrays import Floats, Ints
from facegauge.numerics.partition import SPARE, equalise
from facegauge.options.measure import FormsOptions

# The search goes on until the gaps are within this share of their tolerances.
_COMFORT = 0.5


@dataclass(frozen=True, eq=False)
class Assembler:
    """Its methods return forms by positions in the bank."""

    bank: Bank
    options: FormsOptions

    @property
    def centre(self) -> float:
        """The ability that the forms are meant for."""
        return self.bank.ability_mean if self.options.target is None else self.options.target

    def draw(self, stores: Sequence[Store]) -> Ints:
        """The triad paper's forms: random draws from the easy half, the hard half, or both."""
        # One lot for each item makes a full form the union of that seed's easy and hard forms.
        lot = np.random.default_rng(self.options.seed).random(len(self.bank.items))
        forms = []
        for store in stores:
            needed = store.count * self.options.length
            items = store.items if self.options.target is None else self._choose(store, store.items)
            halved = store.level == "full" and self.options.target is None
            parts = np.split(items, [len(items) // 2] if halved else [])
            shuffled = np.concatenate([part[np.argsort(lot[part])] for part in parts])
            turn = np.concatenate([np.arange(len(part)) for part in parts])
            forms.append(shuffled[np.argsort(turn, kind="stable")][:needed])
        return np.concatenate(forms).reshape(-1, self.options.length)

    def optimise(self, stores: Sequence[Store], traits: Sequence[Floats] = ()) -> Ints:
        """Forms that are as equal as swaps can make them, and balanced on the traits' features."""
        offered = [self._best_known(store) for store in stores]
        dealt = np.concatenate(
            [
                _deal(self._choose(store, items), store.count)
                for store, items in zip(stores, offered, strict=True)
            ]
        )
        if len(dealt) == 1:
            return dealt
        curves = self.bank.curves
        owner = np.full(len(curves), SPARE, dtype=np.intp)
        owner[dealt] = np.arange(len(dealt))[:, None]
        store_of = np.full(len(curves), -1, dtype=np.intp)
        for number, items in enumerate(offered):
            store_of[items] = number

        def members(owner: Ints) -> Ints:
            return np.argsort(owner, kind="stable")[-dealt.size :].reshape(dealt.shape)

        def good_enough(owner: Ints) -> bool:
            return gaps_between(curves, members(owner), self.centre).worst < _COMFORT

        features = np.hstack([matching_features(curves, dealt, self.centre), *traits])
        rng = np.random.default_rng(self.options.seed)
        return members(equalise(features, owner, store_of, good_enough, rng))

    def _best_known(self, store: Store) -> Ints:
        """The store without its imprecise items, but for the best of them that are needed."""
        doubt = np.where(is_imprecise(self.bank), self.bank.difficulty_se, 0.0)[store.items]
        keep = max(store.count * self.options.length, int((doubt == 0).sum()))
        return store.items[np.sort(np.argsort(doubt, kind="stable")[:keep])]

    def _choose(self, store: Store, items: Ints) -> Ints:
        """Just enough of the items, easiest first."""
        needed, curves = store.count * self.options.length, self.bank.curves[items]
        if self.options.target is not None:
            telling = np.argsort(-curves.information(self.options.target), kind="stable")
            return items[np.sort(telling[:needed])]
        # One item from each equal slice of the range: the steepest, or else the middle one.
        place = (np.arange(len(items)) + 0.5) * needed / len(items)
        slices = place.astype(np.intp)
        steepness = curves.discrimination * (1 - curves.guessing)
        order = np.lexsort((np.abs(place - slices - 0.5), -steepness, slices))
        return items[order[np.searchsorted(slices, np.arange(needed))]]


def _deal(ranked: Ints, count: int) -> Ints:
    """Deal back and forth, so that no form always gets the easiest of a round."""
    rounds = ranked.reshape(-1, count).copy()
    rounds[1::2] = rounds[1::2, ::-1]
    return rounds.T

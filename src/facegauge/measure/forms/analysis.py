"""The forms, and the evidence that they are equal."""

from dataclasses import astuple, dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from facegauge.data import Bank, Responses
from facegauge.data.ids import Ids, pick
from facegauge.measure.forms.assembly import Assembler
from facegauge.measure.forms.attributes import Attributes
from facegauge.measure.forms.equality import Gaps, abilities_around, gaps_between
from facegauge.measure.forms.supply import (
    IMPRECISE,
    Store,
    is_imprecise,
    reasons_to_leave_out,
    stock,
)
from facegauge.measure.forms.trial import Trial, try_out
from facegauge.numerics.arrays import Ints
from facegauge.options.measure import FormsOptions

# Where pools leave no room to match, these shares of the length are tried in turn.
_SHORTER = (0.9, 0.8, 0.65)


@dataclass(frozen=True, eq=False)
class Forms:
    bank: Bank
    options: FormsOptions
    #: Forms, in the order of `options.names`, by positions in the bank.
    members: Ints
    #: For each item of the bank, why no form could have it, or "".
    reasons: list[str]
    stores: list[Store]
    balanced: Ids = ()
    attributes: Attributes | None = None
    trial: Trial | None = None

    @property
    def centre(self) -> float:
        return Assembler(self.bank, self.options).centre

    @property
    def pools_apart(self) -> bool:
        return len(self.stores) > len(self.options.levels)

    @cached_property
    def gaps(self) -> Gaps:
        """The largest gaps between forms of one level."""
        levels = np.split(self.members, len(self.options.levels))
        each = [astuple(gaps_between(self.bank.curves, level, self.centre)) for level in levels]
        return Gaps(*np.max(each, axis=0).tolist())

    @cached_property
    def equal_length(self) -> int | None:
        """A shorter length at which forms from separate pools would be equal, if one is found."""
        if self.gaps.equal or not self.pools_apart or self.options.method == "random":
            return None
        for share in _SHORTER:
            shorter = replace(self.options, length=max(1, int(share * self.options.length)))
            if make_forms(self.bank, shorter, self.attributes).gaps.equal:
                return shorter.length
        return None

    @cached_property
    def forms(self) -> pl.DataFrame:
        return pl.DataFrame(
            {
                "form": np.repeat(self.options.names, self.options.length),
                "item": pick(self.bank.items, self.members.ravel()),
            }
        )

    @cached_property
    def items(self) -> pl.DataFrame:
        """Every item of the bank, with its form, or the reason that it has none."""
        reason = pl.Series(self.reasons, dtype=pl.String)
        note = pl.when(reason != "").then(reason).when(pl.Series(is_imprecise(self.bank)))
        table = self.bank.table().join(self.forms, on="item", how="left", maintain_order="left")
        return table.select("item", "form", pl.exclude("item", "form")).with_columns(
            note=note.then(pl.lit(IMPRECISE))
        )

    @cached_property
    def difficulty(self) -> pl.DataFrame:
        """The paper's Table 1, with what to expect of a person at `centre`."""
        curves, length = self.bank.curves, self.options.length
        difficulty = curves.difficulty[self.members]
        columns = {
            "form": self.options.names,
            "n_items": np.full(len(self.members), length),
            "mean": difficulty.mean(axis=1),
            "sd": difficulty.std(axis=1, ddof=min(1, length - 1)),
            "median": np.median(difficulty, axis=1),
            "mean_se": np.linalg.norm(self.bank.difficulty_se[self.members], axis=1) / length,
            "expected_correct": curves.probability(self.centre)[self.members].mean(axis=1),
            "ability_se": curves.information(self.centre)[self.members].sum(axis=1) ** -0.5,
        }
        return pl.DataFrame(columns, nan_to_null=True)

    @cached_property
    def information(self) -> pl.DataFrame:
        """Each form's curves over the abilities at which it was matched."""
        abilities = abilities_around(self.centre)
        tables = []
        for form, items in zip(self.options.names, self.members, strict=True):
            curves = self.bank.curves[items]
            information = curves.information(abilities).sum(axis=1)
            columns = {
                "form": form,
                "ability": abilities.round(6),
                "information": information,
                "se": information**-0.5,
                "expected_correct": curves.probability(abilities).mean(axis=1),
            }
            tables.append(pl.DataFrame(columns))
        return pl.concat(tables)

    @cached_property
    def balance(self) -> pl.DataFrame | None:
        if self.attributes is None:
            return None
        traits = tuple(dict.fromkeys((*self.balanced, *self.attributes.usual_traits)))
        return self.attributes.spread(traits, self.items["form"])

    @cached_property
    def overlap(self) -> pl.DataFrame | None:
        """How many identities each two forms both show."""
        if self._faces is None or len(self.members) == 1:
            return None
        shown: dict[str, set[str]] = {form: set() for form in self.options.names}
        for form, identity in self._faces.iter_rows():
            shown[form].add(identity)
        rows = [
            (a, b, len(shown[a]), len(shown[b]), len(shown[a] & shown[b]))
            for a, b in combinations(shown, 2)
        ]
        columns = ["form_a", "form_b", "identities_a", "identities_b", "shared_identities"]
        return pl.DataFrame(rows, schema=columns, orient="row")

    @property
    def shared_identities(self) -> int | None:
        """How many identities are in more than one form; None where that is unknown."""
        if self._faces is None:
            return None
        return self._faces.filter(pl.col("identity").is_duplicated())["identity"].n_unique()

    @property
    def imprecise_used(self) -> Ids:
        return tuple(self.items.filter(pl.col("form").is_not_null(), note=IMPRECISE)["item"])

    @property
    def summary(self) -> dict[str, Any]:
        return {
            "forms": self.options.names,
            "count": self.options.count,
            "length": self.options.length,
            "method": self.options.method,
            "aim": self.options.aim,
            "centre": self.centre,
            "equal": self.gaps.equal,
            "difficulty_gap": self.gaps.difficulty,
            "information_gap": self.gaps.information,
            "score_gap": self.gaps.score,
            "equal_length": self.equal_length,
            "balanced": self.balanced,
            "pools_apart": self.pools_apart,
            "shared_identities": self.shared_identities,
            "n_left_out": sum(map(bool, self.reasons)),
            "imprecise_items": self.imprecise_used,
            "scale": self.bank.scale,
            "cautions": self.bank.cautions,
        }

    @cached_property
    def _faces(self) -> pl.DataFrame | None:
        return None if self.attributes is None else self.attributes.faces(self.items["form"])


def make_forms(
    bank: Bank,
    options: FormsOptions,
    attributes: Attributes | None = None,
    responses: Responses | None = None,
) -> Forms:
    """Assemble the forms and, where there are answers, try them out."""
    reasons = reasons_to_leave_out(bank, options, attributes)
    stores = stock(bank, options, attributes, np.array(reasons) == "")
    levels = [[store for store in stores if store.level == level] for level in options.levels]
    assembler = Assembler(bank, options)

    def assemble(balanced: Ids) -> Forms:
        traits = [attributes.features(name, options.length) for name in balanced if attributes]
        parts = [
            assembler.draw(level)
            if options.method == "random"
            else assembler.optimise(level, traits)
            for level in levels
        ]
        members = np.sort(np.concatenate(parts), axis=1)
        return Forms(bank, options, members, reasons, stores, balanced, attributes)

    if options.balance or attributes is None or options.method == "random":
        made = assemble(tuple(options.balance))
    else:
        made = assemble(attributes.usual_traits)
        if made.balanced and not made.gaps.equal and (freer := assemble(())).gaps.equal:
            made = freer
    if responses is None:
        return made
    named = {
        name: pick(bank.items, items)
        for name, items in zip(options.names, made.members, strict=True)
    }
    return replace(made, trial=try_out(bank, named, responses, options.scoring))

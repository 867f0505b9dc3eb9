"""Whether answers belong with the bank that scores them. A slip in either gives no error itself."""

from dataclasses import dataclass, replace

import numpy as np

from facegauge.data import Bank, Responses
from facegauge.data.ids import Ids, pick
from facegauge.numerics.arrays import UNANSWERED, Answers, Floats, spaced
from facegauge.numerics.irt.parameters import ItemParameters
from facegauge.numerics.irt.scoring import estimate_abilities

ALL_WRONG, REVERSED, UNRELATED, ITEMS_REVERSED = "all wrong", "reversed", "unrelated", "items"

_MOST_SITTINGS, _MOST_CELLS = 1_000, 400_000
#: The log likelihood ratio by which a slip must explain the answers better than the bank does.
_FOR_BANK, _FOR_ITEM = 7.0, 10.0
# So that a few surprising answers to an extreme item prove nothing.
_LEAST_CHANCE = 0.02
#: Difficulties that differ by less than this, or than their errors, are not worth reversing.
_LEAST_SPREAD = 0.3
#: An item may honestly be this much harder or easier here, beyond three standard errors.
_DRIFT = 0.75


@dataclass(frozen=True)
class Mismatch:
    kind: str
    items: Ids = ()


def find_mismatch(bank: Bank, responses: Responses) -> Mismatch | None:
    """Sets the bank against itself with difficulties negated or all equal, and items reversed."""
    if responses.answers.max(initial=UNANSWERED) == 0:
        return Mismatch(ALL_WRONG)
    most = min(_MOST_SITTINGS, max(_MOST_CELLS // len(responses.items), 100))
    answers = responses.answers[spaced(len(responses.answers), most)]
    given = (answers != UNANSWERED).sum(axis=0)
    if not given.any():
        return None
    items = bank.locate(responses.items, responses.origin)
    own, se = bank.parameters[items], np.nan_to_num(bank.difficulty_se[items])
    ability = _ability(own, answers)
    middle = np.average(own.difficulty, weights=given)
    spread, noise = np.average([(own.difficulty - middle) ** 2, se**2], axis=1, weights=given)
    if spread > max(_LEAST_SPREAD**2, 2 * noise):
        fits = {}
        for kind, factor in ((REVERSED, -1), (UNRELATED, 0)):
            rival = replace(own, difficulty=middle + factor * (own.difficulty - middle))
            fits[kind] = _fit(rival, _ability(rival, answers), answers).sum()
        if max(fits.values()) > _fit(own, ability, answers).sum() + _FOR_BANK:
            return Mismatch(max(fits, key=fits.__getitem__))
    shifts = np.linspace(-1, 1, 7)[:, None] * (_DRIFT + 3 * se)
    drifted = [
        _fit(replace(own, difficulty=own.difficulty + by), ability, answers) for by in shifts
    ]
    turned = _fit(own, ability, np.where(answers == UNANSWERED, answers, 1 - answers))
    suspects = np.flatnonzero(turned > np.max(drifted, axis=0) + _FOR_ITEM)
    return Mismatch(ITEMS_REVERSED, pick(responses.items, suspects)) if len(suspects) else None


def _ability(parameters: ItemParameters, answers: Answers) -> Floats:
    return np.nan_to_num(estimate_abilities(parameters, answers).ability)


def _fit(parameters: ItemParameters, ability: Floats, answers: Answers) -> Floats:
    """Each item's log likelihood."""
    right = parameters.probability(ability).clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE)
    chances = np.where(answers == 1, right, 1 - right)
    return np.asarray(np.log(chances).sum(axis=0, where=answers != UNANSWERED))

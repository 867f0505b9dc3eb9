"""The sentences of a methods paragraph that the commands which use a bank share."""

from collections.abc import Iterator

import numpy as np

from facegauge.core import Bank, Responses
from facegauge.report.methods import CANNOT_TELL, of_omissions
from facegauge.report.references import Cite
from facegauge.words import count, number


def model_of(bank: Bank) -> str:
    """The bank's model as a phrase, with any guessing floor that its name does not imply."""
    if bank.pairs:
        return f"an ordinal probit signal detection model with item effects (after {Cite.DECARLO})"
    if bank.model == "3pl":
        return f"the three-parameter logistic model ({Cite.BIRNBAUM})"
    name = f"the two-parameter logistic model ({Cite.BIRNBAUM})"
    if bank.model == "rasch":
        name = f"the Rasch model ({Cite.RASCH})"
    floors = bank.parameters.guessing
    if np.ptp(floors):
        return f"{name} with guessing floors"
    return f"{name} with a common guessing floor of {number(floors[0])}" if floors[0] else name


def size_of(responses: Responses) -> str:
    """Such as "7,200 answers from 50 people (100 sittings) to 144 items"."""
    n_by_sitting = responses.observations.n_by_person
    came = np.flatnonzero(n_by_sitting).tolist()
    n_people = len({responses.people[row] for row in came})
    sittings = f" ({count(len(came), 'sitting')})" if len(came) > n_people else ""
    return (
        f"{count(int(n_by_sitting.sum()), 'answer')} from {count(n_people, 'person')}{sittings} "
        f"to {count(len(responses.items), 'item')}"
    )


def of_bank(bank: Bank) -> str:
    """Where the items' parameters came from."""
    group = f", whose calibration group had {count(bank.n_people, 'person')}"
    return (
        f"Item parameters were held fixed, under {model_of(bank)}, at their values in a bank of "
        f"{count(len(bank.items), 'item')}{group if bank.n_people else ''}."
    )


def of_estimator(bank: Bank, method: str) -> str:
    """How abilities were estimated. `method` is wle, eap, map or ml."""
    prior = (
        f"under a normal prior with a mean of {number(bank.ability_mean)} and an SD of "
        f"{number(bank.ability_sd)}"
    )
    estimates = {
        "wle": f"weighted likelihood estimates ({Cite.WARM})",
        "eap": f"posterior means ({Cite.BOCK_MISLEVY}) {prior}",
        "map": f"posterior modes {prior}",
        "ml": "maximum likelihood estimates, or penalised ones where those were infinite",
    }
    if not bank.pairs:
        return f"Abilities, in logits, are {estimates[method]}."
    estimates["wle"] = f"penalised likelihood estimates ({Cite.FIRTH})"
    estimates["eap"] = estimates["map"]
    return (
        f"Abilities, in probits, are {estimates[method]}. Each was estimated together with the "
        "person's leaning towards “same” and boldness in using the scale, which had Student's t "
        "priors."
    )


def of_intervals(method: str) -> str:
    """How the interval of one sitting's score was made."""
    if method in ("eap", "map"):
        return "A score's 95% interval is ±1.96 posterior SDs."
    return (
        "A score's 95% interval is ±1.96 standard errors where that error is small, and is "
        "otherwise found by inverting the score test, which allows for a lopsided likelihood."
    )


def of_gaps(bank: Bank, responses: Responses, must_hold: str = "") -> Iterator[str]:
    """How any skips and blanks were scored."""
    return of_omissions(responses.omitted, CANNOT_TELL if bank.pairs else "a guess", must_hold)


def day_to_day(bank: Bank, given: float | None) -> str:
    """The day-to-day SD as a phrase, with its source unless it was given."""
    if given is not None:
        return f"a specified day-to-day SD of {given:g} {bank.unit}"
    return (
        f"a day-to-day SD of {number(bank.occasion_sd)} {bank.unit} (derived from "
        f"{Cite.TRIAD_PAPER})"
    )

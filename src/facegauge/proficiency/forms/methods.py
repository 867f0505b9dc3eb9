"""The methods paragraph of `forms`."""

from collections.abc import Iterator

from facegauge.proficiency.forms.analysis import FULL, Forms
from facegauge.proficiency.forms.assembly import (
    DIFFICULTY_TOLERANCE,
    HALF_RANGE,
    INFORMATION_TOLERANCE,
    SCORE_TOLERANCE,
)
from facegauge.proficiency.methods import of_bank, of_estimator
from facegauge.report.methods import exact_percent, listed
from facegauge.report.references import Cite
from facegauge.words import count, number

#: The part of the bank that forms of each aim draw on.
_RANGES = {
    "full": "the whole range of difficulty",
    "easy": "the easier half of the items",
    "hard": "the harder half of the items",
    "split": "the easier half of the items for easy forms, and the harder half for hard ones",
}


def methods(forms: Forms) -> Iterator[str]:
    """How the items were chosen and matched, and any tryout of the forms."""
    bank, options = forms.bank, forms.options
    yield of_bank(bank)
    yield (
        f"The bank supplied {count(len(forms.members), 'form')} of "
        f"{count(options.length, 'item')}, with no item used twice."
    )
    if n_left_out := sum(map(bool, forms.reasons)):
        yield f"Of its items, {count(n_left_out, 'was', 'were')} not eligible."
    yield from _choice(forms)
    if forms.pools_apart:
        yield "Each form had pools of identities to itself."
    if options.count > 1:
        yield (
            "Forms counted as equal if they differed by less than "
            f"{DIFFICULTY_TOLERANCE} {bank.unit} in mean difficulty and, at abilities within "
            f"{HALF_RANGE:g} of {number(forms.centre)}, by less than "
            f"{exact_percent(INFORMATION_TOLERANCE)} in information and {SCORE_TOLERANCE} in "
            f"expected proportion correct. These forms "
            f"{'met' if forms.gaps.equal else 'did not meet'} that standard."
        )
    if forms.rules is not None:
        yield "The chance of breaking each rule about errors by luck was simulated from the model."
    if forms.tryout:
        scores = forms.tryout.scores
        n_sittings = scores.filter(scores["form"] != FULL)["sitting"].n_unique()
        yield (
            f"The forms were tried out on {count(n_sittings, 'sitting')}, by scoring "
            "each form alone and correlating the scores (Pearson's r)."
        )
        yield of_estimator(bank, forms.tryout.method)


def _choice(forms: Forms) -> Iterator[str]:
    options = forms.options
    source = _RANGES[options.aim]
    if options.target is not None:
        source = f"those most informative at an ability of {number(options.target)}"
    if options.method == "random":
        if options.target is None:
            source += f", after a median split ({Cite.TRIAD_PAPER})"
        yield f"Items were drawn at random (seed {options.seed}) from {source}."
        return
    yield f"Items were chosen from {source}."
    if options.count > 1:
        balance = f", and to balance {listed(forms.balanced)}" if forms.balanced else ""
        yield (
            "They were then swapped between forms, and with unused items, by iterated local search "
            f"({Cite.LOURENCO}) with seed {options.seed}, to match the forms' difficulty, "
            f"information and expected scores{balance}."
        )

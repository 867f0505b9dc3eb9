"""The methods paragraph of `link`. `compare` links banks too, and borrows a part of it."""

from collections.abc import Iterator

from facegauge.proficiency.link.analysis import DRIFT_LOGITS, Linking
from facegauge.proficiency.methods import model_of
from facegauge.report.references import Cite
from facegauge.words import count


def methods(linking: Linking) -> Iterator[str]:
    """The two banks, their link, and the bank that results."""
    base, other = linking.base, linking.other
    their_model = "the same model" if model_of(other) == model_of(base) else model_of(other)
    yield (
        f"The first bank had {count(len(base.items), 'item')} under {model_of(base)}, and the "
        f"second had {len(other.items):,} under {their_model}."
    )
    yield from of_link(linking)
    yield (
        "The link's standard error comes from the scatter of the remaining common items, and was "
        "added to that of every new item. The first bank's items kept their parameters."
    )


def of_link(linking: Linking) -> Iterator[str]:
    """How the other bank was put on the base's scale, and how drift was found."""
    base = linking.base
    how = f"the shift and stretch that best matched their response curves ({Cite.HAEBARA})"
    if base.model in ("rasch", "rating") and linking.stretch == 1:
        how = "the precision-weighted mean difference of their difficulties"
    yield (
        f"The second bank was put on the first one's scale through {len(linking.in_base):,} common "
        f"items, by {how}."
    )
    if base.pairs:
        yield "It was first given the first bank's thresholds and neutral point."
    yield (
        f"An item was taken to have drifted if it moved by over {DRIFT_LOGITS} {base.unit} at a "
        f"false discovery rate of 5% ({Cite.BENJAMINI_HOCHBERG}), and was then left out of the "
        f"link ({count(int(linking.drifting.sum()), 'item')})."
    )

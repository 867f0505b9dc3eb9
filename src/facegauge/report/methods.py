"""A report's methods paragraph, and the sentences of it that several kinds of command share.

Each command yields its own sentences. They say only what was done in that run, and name no person.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from facegauge.core.attempts import Reasons
from facegauge.core.conclusions import LEAST_NET_RIGHT, Rules
from facegauge.core.omissions import BLANK, SKIPPED, Omissions
from facegauge.report.references import Cite
from facegauge.report.rules import rules_in_words
from facegauge.version import __version__
from facegauge.words import count

#: What a skipped pair is taken as.
CANNOT_TELL = "“cannot tell”"


@dataclass(frozen=True, repr=False)
class Methods:
    """What one run did, in a paragraph that can go into a paper."""

    paragraph: str

    @classmethod
    def of(cls, command: str, sentences: Iterable[str]) -> "Methods":
        """The command's sentences, after one that names the software."""
        software = f"These results come from facegauge {__version__} ({command})."
        return cls(" ".join([software, *sentences]))

    @property
    def cited(self) -> list[Cite]:
        """The works that the paragraph cites, in alphabetical order."""
        return [work for work in Cite if str(work) in self.paragraph]

    @property
    def references(self) -> list[str]:
        """Their full references, as plain text."""
        return [work.value.replace("*", "") for work in self.cited]

    def __repr__(self) -> str:
        """The paragraph, and then its references."""
        return "\n\n".join([self.paragraph, *self.references])


def exact_percent(share: float) -> str:
    """A setting from 0 to 1 as a percentage that is not rounded, such as "97.5%"."""
    return f"{100 * share:.10g}%"


def listed(parts: Iterable[str]) -> str:
    """Such as "a, b and c"."""
    *others, last = parts
    return f"{', '.join(others)} and {last}" if others else last


def of_non_attempts(reasons: Reasons, fate: str) -> Iterator[str]:
    """Any sittings that were not a real attempt. `fate` is such as "was left out"."""
    if n_sittings := int((reasons != "").sum()):
        yield (
            "A sitting with one answer throughout, or with answers too fast for a look at the "
            f"images, {fate} ({count(n_sittings, 'sitting')})."
        )


def of_omissions(omitted: Omissions, skip: str, must_hold: str = "") -> Iterator[str]:
    """What any skips were taken as, and which results hold whether or not blanks were skips."""
    if omitted is None:
        return
    if n_skipped := int((omitted.values == SKIPPED).sum()):
        yield f"A skipped item was scored as {skip} ({count(n_skipped, 'skip')})."
    if n_blank := int((omitted.values == BLANK).sum()):
        also = f", and {must_hold} also had to hold if it was a skip" if must_hold else ""
        yield f"A blank was treated as an item not given ({count(n_blank, 'blank')}){also}."


def of_rules(rules: Rules) -> str:
    """The limits on errors."""
    limits = listed(rules_in_words(rules.most, rules.made_for))
    return f"A pass required {limits}, with limits in proportion on a sitting of another length."


def of_skill(confidence: float) -> str:
    """What conclusions about pairs must show, for a pass."""
    return (
        "To pass, the share of right conclusions had to exceed that of wrong ones by at least "
        f"{LEAST_NET_RIGHT}, with both kinds of pair weighted equally, and a sign test had to "
        f"confirm a lead at a one-sided confidence of {confidence:.1%}."
    )

"""The conditions under which a test is given: its timing, and the scale that it is answered on."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, replace
from typing import Annotated, Any, Final, Literal, Self

from facegauge.errors import InputError
from facegauge.options.declaration import Option, Options
from facegauge.spelling import option

TIMING, SCALE = "Timing", "Scale"
#: The points of the standard scale on which pairs are rated, unless another is chosen.
USUAL_POINTS: Final = 7
#: The options that only a timed test has, and those that together name one scale.
_TIMED = ("exposure", "answer_limit", "early_finish")
_NAMING_A_SCALE = ("scale", "conclusions", "neutral")
_MOST_CONCLUSIONS, _LONGEST_CONCLUSION = 15, 200


class Conditions(Options):
    """These bear on how hard the items are, so a bank remembers those of its pilot."""

    _: KW_ONLY
    examination: Annotated[
        bool,
        Option(
            "For pairs and lists: no time limit, full-size images with zoom, notes, and answers "
            "that can be revised until they are submitted.",
            label="Give it as an examination",
            group=TIMING,
        ),
    ] = False
    exposure: Annotated[
        float | None,
        Option(
            "By default, as in the bank's pilot; or else 3.5 for triads, 30 for pairs and 60 for "
            "lists.",
            (0.05, 3600),
            TIMING,
            label="Seconds on screen",
        ),
    ] = None
    answer_limit: Annotated[
        float | None,
        Option(
            "Counted from when the images go. A late answer is a skip. By default there is no "
            "limit, unless the bank's pilot had one.",
            (0.1, 3600),
            TIMING,
            label="Seconds left to answer",
        ),
    ] = None
    early_finish: Annotated[
        bool,
        Option(
            "Without this, a triad stays on screen for its full time. An answer always ends a "
            "pair or a list.",
            label="An answer ends a triad early",
            group=TIMING,
        ),
    ] = False
    scale: Annotated[
        Literal[2, 5, 7] | None,
        Option(
            "How many points pairs are rated on. By default the bank's scale is used, or else 7.",
            label="Rating scale",
            group=SCALE,
        ),
    ] = None
    conclusions: Annotated[
        Sequence[str],
        Option("Your own scale for pairs: its conclusions, from different to same.", group=SCALE),
    ] = ()
    neutral: Annotated[
        str | None,
        Option(
            "The conclusion that takes no side. Give 'none' if half of them are on each side.",
            label="Neutral conclusion",
            group=SCALE,
        ),
    ] = None
    not_suitable: Annotated[
        bool,
        Option(
            "Let a pair be called not suitable for comparison. That is scored as taking no side.",
            label="Offer “Not suitable”",
            group=SCALE,
        ),
    ] = False

    @property
    def stated_conditions(self) -> dict[str, Any]:
        """The conditions that differ from their defaults, by name, as a bank stores them."""
        return {name: getattr(self, name) for name in Conditions.declared() if self.is_set(name)}

    @property
    def timed_options(self) -> list[str]:
        """The options that were set and that an examination cannot have."""
        return [name for name in _TIMED if self.is_set(name)]

    def starting_from(self, pilot: Mapping[str, Any]) -> Self:
        """These options, with the pilot's conditions wherever they leave a choice open."""
        settled = list(self.stated_conditions)
        if self.examination:
            settled += _TIMED
        if self.timed_options:
            settled.append("examination")
        if self.scale or self.conclusions:
            settled += _NAMING_A_SCALE
        return replace(self, **{name: pilot[name] for name in pilot if name not in settled})

    def check_together(self) -> None:
        super().check_together()
        if self.examination and self.timed_options:
            raise InputError(
                f"{option(self.timed_options[0])} does not apply to an examination", "Leave it out."
            )
        if self.conclusions:
            self._check_conclusions()
        if self.neutral or len(self.conclusions) > 2:
            self._check_neutral()

    def _check_conclusions(self) -> None:
        words = folded(self.conclusions)
        are_plain = all(
            0 < len(word) <= _LONGEST_CONCLUSION and "|" not in word and word.isprintable()
            for word in words
        )
        if not (are_plain and 2 <= len(set(words)) == len(words) <= _MOST_CONCLUSIONS):
            raise InputError(
                "these conclusions do not make a scale",
                f"Give 2 to {_MOST_CONCLUSIONS} different {option('conclusions')}, one at a time. "
                f"Each may have {_LONGEST_CONCLUSION} characters, but no |.",
            )
        if self.scale not in (None, USUAL_POINTS):
            raise InputError("there are two scales", f"Leave out {option('scale')}.")

    def _check_neutral(self) -> None:
        words = folded(self.conclusions)
        allowed = words[1:-1]
        remedy = f"Name with {option('neutral')} a conclusion that is not at an end"
        if words and len(words) % 2 == 0:
            allowed.append("none")
            remedy += ", or say none"
        if folded([self.neutral or ""])[0] not in allowed:
            cause = "nothing says where the scale is neutral"
            if self.neutral and folded([self.neutral])[0] not in [*words, "none"]:
                cause = f"the neutral conclusion {self.neutral!r} is not among the conclusions"
            raise InputError(cause, f"{remedy}.")

    def in_words(self) -> str:
        """The conditions that are set, as in "15 s on screen; a 5-point scale"."""
        phrases = []
        if self.examination:
            phrases.append("an examination")
        if self.exposure:
            phrases.append(f"{self.exposure:g} s on screen")
        if self.answer_limit:
            phrases.append(f"{self.answer_limit:g} s more to answer")
        if self.early_finish:
            phrases.append("an answer ends an item")
        if self.conclusions:
            phrases.append(f"the conclusions {', '.join(self.conclusions)}")
        elif self.scale:
            phrases.append(f"a {self.scale}-point scale")
        if self.not_suitable:
            phrases.append("“Not suitable” is offered")
        return "; ".join(phrases)


def folded(words: Sequence[str]) -> list[str]:
    """The words as they are compared: without capitals, or spaces around them."""
    return [word.strip().casefold() for word in words]

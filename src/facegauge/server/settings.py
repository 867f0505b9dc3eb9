"""How a test is given. The command line's options and the browser's form are made from this."""

from dataclasses import dataclass, field, replace
from typing import Any

from facegauge.errors import InputError, require_between

DEFAULT_DATABASE = "facegauge.db"
TRIADS, PAIRS = "triads", "pairs"
#: Seconds on screen, as in the published tests.
DEFAULT_EXPOSURE = {TRIADS: 3.5, PAIRS: 30.0}
#: The wording of each rating scale, from "different" to "same".
SCALES = {
    2: ("Different people", "Same person"),
    5: ("Sure different", "Think different", "Do not know", "Think same", "Sure same"),
    7: (
        *("Sure different", "Probably different", "Possibly different", "Cannot tell"),
        *("Possibly same", "Probably same", "Sure same"),
    ),
}
DEFAULT_CONSENT = (
    "This test measures how accurately you compare faces. Your answers, and the time that you "
    "take over them, are stored under your id and can be seen by the people who run the test.\n\n"
    "You can stop at any time, and you can ask the person who sent you the link to delete your "
    "answers."
)
MOST_PRACTICE = 10
_LONGEST_TEXT = 20_000


def _setting(default: Any, group: str, label: str, text: str) -> Any:
    return field(default=default, metadata={"group": group, "label": label, "help": text})


@dataclass(frozen=True)
class Settings:
    """Fixed when a test is created, so that everyone takes the same test."""

    exposure: float | None = _setting(
        None, "Timing", "Seconds on screen", "Unless given, 3.5 s for triads and 30 s for pairs."
    )
    answer_limit: float | None = _setting(
        None,
        "Timing",
        "Seconds left to answer",
        "Counted from when the images go; no limit unless given. A late answer is left blank.",
    )
    early_finish: bool = _setting(
        False,
        "Timing",
        "An answer ends a triad early",
        "Without this a triad stays for its full time. An answer always ends a pair.",
    )
    break_every: int = _setting(50, "Timing", "Items between breaks", "0 gives no breaks.")
    scale: int = _setting(7, "Presentation", "Rating scale", "Points for pairs: 2, 5 or 7.")
    practice: int = _setting(
        3,
        "Presentation",
        "Practice items",
        "Given with feedback. They are drawn faces, unless a form is named 'practice'.",
    )
    fixed_order: bool = _setting(
        False, "Presentation", "Keep the order of items", "Without this, each person's is shuffled."
    )
    fixed_positions: bool = _setting(
        False,
        "Presentation",
        "Keep the positions of images",
        "Without this, they are shuffled for each person and item.",
    )
    pool_forms: bool = _setting(
        False,
        "Presentation",
        "Give one pool on each occasion",
        "Uses the items' identity pools as forms.",
    )
    adaptive: bool = _setting(
        False,
        "Pass mark and adaptive test",
        "Adapt to each person",
        "Chooses each item from a calibrated bank.",
    )
    max_items: int = _setting(
        72, "Pass mark and adaptive test", "Most items", "The test ends here at the latest."
    )
    min_items: int = _setting(
        10, "Pass mark and adaptive test", "Fewest items", "No early end before this many."
    )
    target_se: float | None = _setting(
        None,
        "Pass mark and adaptive test",
        "Target standard error",
        "End once the score is this precise.",
    )
    pass_mark: float | None = _setting(
        None,
        "Pass mark and adaptive test",
        "Pass mark",
        "In logits; needs a bank. An adaptive test ends once pass or fail is settled.",
    )
    consent: str = _setting(
        DEFAULT_CONSENT, "Wording", "Consent text", "What people agree to before they start."
    )
    instructions: str = _setting(
        "", "Wording", "Your own instructions", "Shown after the standard ones."
    )

    def __post_init__(self) -> None:
        limits = {
            "exposure": (0.05, 3600),
            "answer_limit": (0.1, 3600),
            "break_every": (0, 10_000),
            "practice": (0, MOST_PRACTICE),
            "max_items": (1, 10_000),
            "min_items": (1, 10_000),
            "target_se": (0.01, 5),
            "pass_mark": (-10, 10),
        }
        for name, (low, high) in limits.items():
            if (value := getattr(self, name)) is not None:
                require_between(f"--{name.replace('_', '-')}", value, low, high)
        if self.scale not in SCALES:
            raise InputError(f"--scale cannot be {self.scale}", "Choose from 2, 5, 7.")
        if not self.consent.strip():
            raise InputError("the consent text is empty", "Say what people are agreeing to.")
        texts = (self.consent, self.instructions)
        if any(len(text) > _LONGEST_TEXT or "\0" in text for text in texts):
            raise InputError(
                "the consent text or the instructions are too long, or are not plain text",
                f"Keep each to {_LONGEST_TEXT:,} characters.",
            )

    def for_kind(self, kind: str) -> "Settings":
        """With the default exposure of this kind of item filled in."""
        return replace(self, exposure=self.exposure or DEFAULT_EXPOSURE[kind])

    def has_right_answers(self, kind: str) -> bool:
        """Ratings of confidence are judged by AUC, and are not right or wrong one by one."""
        return kind == TRIADS or self.scale == 2

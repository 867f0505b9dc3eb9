"""The commands that measure people on a calibrated scale."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from fractions import Fraction
from typing import Annotated, Literal

from facegauge.errors import InputError
from facegauge.options.declaration import Option, Options, Source
from facegauge.options.shared import (
    CONFIDENCE,
    LOGITS,
    MAKE,
    MEASURE,
    SEED,
    AnswerOptions,
    BankFile,
    Confidence,
    Criteria,
    FormsFile,
    ListErrors,
    Mark,
    Reference,
    Seed,
)
from facegauge.spelling import option

MOST_PLANNED_ITEMS, MOST_PLANNED_PEOPLE = 2_000, 100_000

ResponsesFile = Annotated[
    Source,
    Option(
        "Table of right and wrong answers, or of ratings.",
        label="Answers",
        parts=("rated", "responses"),
    ),
]
Scoring = Annotated[
    Literal["wle", "eap", "map", "ml"],
    Option("How to estimate abilities. The triad paper uses eap."),
]
OccasionSd = Annotated[
    float | None,
    Option(
        "Of one person's ability from day to day. By default the triad paper's 0.22, unless a "
        "retest shows otherwise.",
        (0, 10),
        label="Day-to-day SD",
    ),
]
Order = Annotated[
    Sequence[str | int],
    Option("The occasions to use, earliest first, if their labels do not tell."),
]


class CalibrateOptions(AnswerOptions, command="calibrate", chapter=MEASURE):
    """Put items and people on one scale, and check that the test is sound."""

    responses: ResponsesFile
    model: Annotated[
        Literal["auto", "rasch", "2pl", "3pl", "rating"],
        Option(
            "auto is rating for pairs whose truth is given. Otherwise it is Rasch, with one "
            "guessing floor where the answers support it."
        ),
    ] = "auto"
    _: KW_ONLY
    guessing: Annotated[
        str | float | None,
        Option(
            "A fixed one such as 0.25 or 1/3, or 'shared' to estimate one.", label="Guessing floor"
        ),
    ] = None
    choices: Annotated[
        int | None,
        Option("For each item: this sets chance. By default 3, unless the table says.", (2, 1000)),
    ] = None
    anchor: Annotated[
        Source,
        Option(
            "A bank to add to. Its items and scale stay fixed.",
            label="Anchor bank",
            parts=("bank",),
        ),
    ] = None
    scoring: Scoring = "wle"
    seed: Seed = SEED

    @property
    def parsed_guessing(self) -> float | str | None:
        if self.guessing is None or self.guessing == "shared":
            return self.guessing
        top, _, bottom = str(self.guessing).partition("/")
        return float(Fraction(top.strip()) / Fraction(bottom.strip() or 1))

    def check_together(self) -> None:
        try:
            is_allowed = not isinstance(value := self.parsed_guessing, float) or 0 <= value <= 0.9
        except (ValueError, ArithmeticError):
            is_allowed = False
        if not is_allowed:
            raise InputError(
                f"{option('guessing')} cannot be {self.guessing!r}",
                "Give a floor from 0 to 0.9, such as 0.25 or 1/3, or 'shared'.",
            )


class LinkOptions(Options, command="link", chapter=MEASURE):
    """Join two banks through their common items, and flag items that have drifted.

    The first bank's scale is kept.
    """

    bank: BankFile
    other: Annotated[
        Source, Option("The bank to bring onto that scale.", label="Other bank", parts=("bank",))
    ]


class FormsOptions(Criteria, AnswerOptions, command="forms", chapter=MAKE):
    """Make equal forms of a test, with no item in common.

    With a pass mark, they take the items that decide best there. Any criteria are stored in a copy
    of the bank. With answers to the bank's items, the forms are tried out on those.
    """

    bank: BankFile
    count: Annotated[int, Option("How many forms.", (1, 100), label="Forms")]
    length: Annotated[int, Option("How many items in each.", (1, 100_000))]
    _: KW_ONLY
    aim: Annotated[
        Literal["full", "easy", "hard", "split"],
        Option("The part of the bank's range to span. split makes forms from each half."),
    ] = "full"
    ability: Annotated[
        float | None, Option("Take the items that measure best at this ability.", LOGITS)
    ] = None
    reference: Reference = None
    method: Annotated[
        Literal["optimised", "random"],
        Option("random is the triad paper's draw from a median split."),
    ] = "optimised"
    items: Annotated[
        Source,
        Option(
            "Table of item attributes, such as build's items.csv. Forms then share no pool.",
            label="Item attributes",
            parts=("items",),
        ),
    ] = None
    balance: Annotated[
        Sequence[str], Option("An attribute to spread evenly. By default, group and same.")
    ] = ()
    ignore_pools: Annotated[bool, Option("Let forms draw on the same identity pools.")] = False
    exclude: Annotated[Sequence[str], Option("An item to leave out.")] = ()
    exclude_from: Annotated[
        Source,
        Option(
            "Table of items to leave out, such as an earlier forms.csv.", parts=("forms", "items")
        ),
    ] = None
    responses: ResponsesFile = None
    scoring: Scoring = "wle"
    seed: Seed = SEED

    @property
    def target(self) -> float | None:
        """The ability at which the forms should tell most, if there is one."""
        return self.pass_mark if self.ability is None else self.ability

    @property
    def levels(self) -> tuple[str, ...]:
        """Forms are matched with the others of their level."""
        return ("easy", "hard") if self.aim == "split" else (self.aim,)

    @property
    def names(self) -> tuple[str, ...]:
        """The forms' names, level by level."""
        numbers = range(1, self.count + 1)
        return tuple(f"{level[0].upper()}{number}" for level in self.levels for number in numbers)

    def check_together(self) -> None:
        super().check_together()
        aims = [*filter(self.is_set, ("aim", "ability", *Mark.declared()))]
        if len(aims) > 1:
            raise InputError(
                "forms can have only one aim", f"Give one of {', '.join(map(option, aims))}."
            )
        if self.balance and (self.items is None or self.method == "random"):
            raise InputError(
                f"{option('balance')} needs item attributes, and cannot be left to chance",
                f"Give {option('items')}, with {option('method', 'optimised')}.",
            )


class ScoreOptions(Criteria, AnswerOptions, command="score", chapter=MEASURE):
    """Score people on any items of a bank, and judge them against a pass mark."""

    bank: BankFile
    responses: ResponsesFile
    method: Scoring = "wle"
    _: KW_ONLY
    reference: Reference = None
    confidence: Confidence = CONFIDENCE
    occasion_sd: OccasionSd = None
    sheets: Annotated[bool, Option("Also write a private one-page sheet for each person.")] = False
    list_errors: ListErrors = False
    order: Order = ()


class ChangeOptions(AnswerOptions, command="change", chapter=MEASURE):
    """Say whether a group, and each person in it, changed between two occasions.

    The answers need an occasion column, and may have a group column.
    """

    bank: BankFile
    responses: ResponsesFile
    _: KW_ONLY
    before: Annotated[str | int, Option("The earlier occasion's label, if there are over two.")] = (
        "before"
    )
    after: Annotated[str | int, Option("The later occasion's label.")] = "after"
    control: Annotated[
        str | None,
        Option(
            "It had no training. One named control or untrained is found.", label="Control group"
        ),
    ] = None
    untrained: Annotated[
        bool, Option("Measure day-to-day variation on everyone.", label="Nobody was trained")
    ] = False
    occasion_sd: OccasionSd = None
    picked: Annotated[
        bool | None,
        Option(
            "Whether people were picked for their first scores, so that verdicts must allow for "
            "regression to the mean. By default the data decide.",
            label="Picked for their scores",
        ),
    ] = None
    confidence: Confidence = CONFIDENCE
    order: Order = ()
    same_day: Annotated[
        Source,
        Option(
            "Answers to both forms in one sitting, to split variation as the triad paper does.",
            label="Same-day answers",
            parts=("responses",),
        ),
    ] = None

    def check_together(self) -> None:
        if self.untrained and self.control is not None:
            raise InputError(
                f"{option('untrained')} makes everyone a control",
                f"Give either {option('untrained')} or {option('control')}.",
            )


class CompareOptions(AnswerOptions, command="compare", chapter=MEASURE):
    """Compare groups, forms, banks and other tests, and high with low ability.

    Each comparison is made if the inputs allow it. Groups come from a group column.
    """

    bank: BankFile
    responses: ResponsesFile
    _: KW_ONLY
    forms: FormsFile = None
    other_bank: Annotated[
        Source, Option("A second calibration, to set against the first.", parts=("bank",))
    ] = None
    scores: Annotated[
        Source,
        Option("Table of person and scores, or a people.csv.", label="Other tests", many=True),
    ] = ()
    occasion: Annotated[
        str | int | None, Option("Use only this one. By default, each person's first.")
    ] = None
    order: Order = ()
    pool_occasions: Annotated[bool, Option("Score each person on all their sittings.")] = False
    scoring: Scoring = "wle"

    def check_together(self) -> None:
        if self.pool_occasions and self.occasion is not None:
            raise InputError(
                f"{option('occasion')} leaves only one occasion to pool",
                f"Give {option('occasion')} or {option('pool_occasions')}.",
            )


class PlanOptions(Mark, command="plan", chapter=MAKE):
    """Say how many items and people it takes to show a gain, or to decide at a pass mark.

    Without a bank, the plan is for a test like the triad paper's.
    """

    bank: BankFile = None
    _: KW_ONLY
    gain: Annotated[
        float, Option("The change to detect, in ability; negative for a decline.", (-5, 5))
    ] = 0.5
    length: Annotated[
        int | None,
        Option(
            "Items in each form. By default 72, or half of a smaller bank.", (1, MOST_PLANNED_ITEMS)
        ),
    ] = None
    people: Annotated[
        int | None, Option("In each group, if that is settled.", (2, MOST_PLANNED_PEOPLE))
    ] = None
    reference: Reference = None
    margin: Annotated[
        float | None,
        Option(
            "People this far from the mark should get a verdict. By default 1, or more where "
            "the scale is stretched.",
            (0.01, 5),
        ),
    ] = None
    power: Annotated[float, Option("The chance of a verdict to plan for.", (0.5, 0.999))] = 0.8
    confidence: Confidence = CONFIDENCE
    ability: Annotated[
        float | None, Option("The mean of those to be tested. By default, the bank's.", LOGITS)
    ] = None
    occasion_sd: OccasionSd = None
    proportion_correct: Annotated[
        float,
        Option("The share right to expect.", (0.05, 0.98), "With no bank", label="Mean score"),
    ] = 0.69
    guessing: Annotated[
        float,
        Option("The chance of a right guess.", (0, 0.6), "With no bank", label="Guessing floor"),
    ] = 0.333
    seed: Seed = SEED

    def check_together(self) -> None:
        super().check_together()
        score, guessing = option("proportion_correct"), option("guessing")
        if abs(self.gain) < 0.01:
            raise InputError(
                f"{option('gain')} cannot be {self.gain}",
                "Give the smallest change that would matter.",
            )
        if self.bank is not None and (self.is_set("proportion_correct") or self.is_set("guessing")):
            raise InputError(
                f"{score} and {guessing} describe a test that has no bank yet",
                "Leave them out, or leave out the bank.",
            )
        if self.proportion_correct < self.guessing + 0.05:
            raise InputError(
                f"{score} cannot be {self.proportion_correct}", f"Give 0.05 more than {guessing}."
            )

"""The commands that work on same-or-different ratings."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Annotated, Literal

from facegauge.errors import InputError
from facegauge.options.declaration import Option, Source
from facegauge.options.shared import MEASURE, PARTNER, SEED, RatingOptions, Seed
from facegauge.spelling import option

#: Items of each kind that a team must have in common before its AUC means anything.
MIN_SHARED = 5
#: A policy keeps enough scores for error rates up to this.
HIGHEST_RATE = 0.25

RatingsFile = Annotated[
    Source, Option("Ratings", "Table of person, item, rating and same.", parts=("ratings",))
]
MachineFiles = Annotated[
    Source, Option("Machine", "Table of item and score.", parts=("machine",), many=True)
]
MachineReverse = Annotated[
    bool, Option("Reverse the machine", "A lower score means the same identity, as with distances.")
]
Repeats = Annotated[
    int | None,
    Option("Repeats", "Rounds of cross-validation. By default 8, or fewer if large.", (1, 100)),
]


class AccuracyOptions(RatingOptions, command="accuracy", chapter=MEASURE):
    """Measure each person's accuracy (AUC) from same-or-different ratings."""

    ratings: RatingsFile
    _: KW_ONLY
    machine: MachineFiles = ()
    machine_reverse: MachineReverse = False
    neutral: Annotated[
        float | None,
        Option(
            "Neutral rating",
            "It means 'cannot tell', for error rates. By default, the scale's middle.",
            (-1e100, 1e100),
        ),
    ] = None

    def check_together(self) -> None:
        if self.machine_reverse and not self.machine:
            raise InputError(
                f"{option('machine_reverse')} has no machine to reverse",
                f"Add {option('machine')}.",
            )


class PairOptions(RatingOptions, command="pair", chapter=PARTNER):
    """Choose who works with whom, and see how they will do on new cases."""

    ratings: RatingsFile
    _: KW_ONLY
    method: Annotated[
        Literal["weighted", "average"],
        Option("Method", "Weigh people by skill, or average them as the partnership paper does."),
    ] = "weighted"
    roster: Annotated[
        Source,
        Option(
            "Roster",
            "The people to place: person, and any of site, shift and absent.",
            parts=("people",),
        ),
    ] = None
    within: Annotated[
        Sequence[str],
        Option(
            "Within",
            "A roster column that no team crosses. By default, site and shift. With no roster, "
            "group uses the ratings' groups.",
        ),
    ] = ()
    absent: Annotated[Sequence[str], Option("Absent", "Someone to leave out.")] = ()
    forbid: Annotated[
        Source,
        Option(
            "Forbidden pairs",
            "Table of person_a and person_b who may not work together.",
            parts=("pairs",),
        ),
    ] = None
    fix: Annotated[
        Source, Option("Fixed pairs", "The same, for those who must.", parts=("pairs",))
    ] = None
    team_size: Annotated[
        int, Option("Team size", "Teams of three or more come from a heuristic.", (2, 12))
    ] = 2
    objective: Annotated[
        Literal["mean", "weakest"], Option("Objective", "The team to make best.")
    ] = "mean"
    odd: Annotated[
        Literal["spare", "join"], Option("Odd one out", "Whether someone left over joins a team.")
    ] = "spare"
    min_shared: Annotated[
        int,
        Option("Shared items", "Of each kind, that partners must both have rated.", (1, 1_000_000)),
    ] = MIN_SHARED
    repeats: Repeats = None
    seed: Seed = SEED


class FuseOptions(RatingOptions, command="fuse", chapter=PARTNER):
    """Combine each person with a machine, and see how they will do on new cases."""

    ratings: RatingsFile
    machine: MachineFiles
    _: KW_ONLY
    method: Annotated[
        Literal["weighted", "threshold"],
        Option(
            "Method",
            "Weigh people by skill or, as the partnership paper does, average those close enough "
            "to the machine and drop the rest.",
        ),
    ] = "weighted"
    machine_reverse: MachineReverse = False
    keep_person: Annotated[
        bool, Option("Keep a person", "Give a person at least a quarter of every decision.")
    ] = False
    scaling: Annotated[
        Literal["sd", "printed"],
        Option("Scaling", "For the paper's rule: match the ratings' SD, or only their mean."),
    ] = "sd"
    gap: Annotated[
        Literal["signed", "absolute"],
        Option("Gap", "For the paper's rule: absolute also drops people far ahead of the machine."),
    ] = "signed"
    repeats: Repeats = None
    seed: Seed = SEED


class DecideOptions(RatingOptions, command="decide", chapter=PARTNER):
    """Apply a policy to new cases, one or many.

    Their truth need not be known. Ratings and scores are read in the direction, and on the scale,
    that the policy records. A policy from fuse needs the machine's scores.
    """

    policy: Annotated[
        Source, Option("Policy", "policy.json, from pair or fuse.", parts=("policy",))
    ]
    ratings: RatingsFile
    machine: MachineFiles = ()
    _: KW_ONLY
    false_match_rate: Annotated[
        float | None,
        Option(
            "False-match rate",
            "Add same, different or refer calls that keep to this rate, such as 0.05.",
            (1e-9, HIGHEST_RATE),
        ),
    ] = None
    miss_rate: Annotated[
        float | None,
        Option(
            "Miss rate",
            "The share of true matches that may be called different. By default, the same.",
            (1e-9, HIGHEST_RATE),
        ),
    ] = None
    machine_reverse: MachineReverse = False
    same_scale: Annotated[
        bool, Option("Same scale", "Vouch that values which look foreign are on the scale.")
    ] = False

    def check_together(self) -> None:
        if self.miss_rate and not self.false_match_rate:
            raise InputError(
                f"{option('miss_rate')} alone makes no calls", f"Add {option('false_match_rate')}."
            )

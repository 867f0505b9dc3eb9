"""The commands that work on same-or-different ratings."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Annotated, Literal

from facegauge.errors import InputError
from facegauge.options.declaration import Option, Options, Source
from facegauge.options.shared import MEASURE, PARTNER, SEED, RatingOptions, Seed
from facegauge.spelling import option

#: Items of each kind that a team must have in common before its AUC means anything.
MIN_SHARED = 5
#: A policy keeps enough scores for error rates up to this.
HIGHEST_RATE = 0.25

RatingsFile = Annotated[
    Source, Option("Table of person, item, rating and same.", parts=("ratings",))
]
MachineFiles = Annotated[Source, Option("Table of item and score.", parts=("machine",), many=True)]
MachineReverse = Annotated[
    bool,
    Option(
        "A lower score means the same identity, as with distances.", label="Reverse the machine"
    ),
]
Repeats = Annotated[
    int | None, Option("Rounds of cross-validation. By default 8, or fewer if large.", (1, 100))
]

BaseRate = Annotated[
    float | None,
    Option("The share of your cases that are true matches, such as 0.999.", (1e-6, 1 - 1e-6)),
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
            "It means 'cannot tell', for error rates. By default, the scale's middle.",
            (-1e100, 1e100),
            label="Neutral rating",
        ),
    ] = None

    def check_together(self) -> None:
        if self.machine_reverse and not self.machine:
            raise InputError(
                f"{option('machine_reverse')} has no machine to reverse",
                f"Add {option('machine')}.",
            )


class StaffOptions(Options):
    """Who can work, and with whom."""

    _: KW_ONLY
    roster: Annotated[
        Source,
        Option("The people at work: person, and any of site, shift and absent.", parts=("people",)),
    ] = None
    within: Annotated[
        Sequence[str],
        Option(
            "A roster column that no team or case crosses. By default, site and shift. With no "
            "roster, group uses the ratings' groups."
        ),
    ] = ()
    absent: Annotated[Sequence[str], Option("Someone to leave out.")] = ()
    forbid: Annotated[
        Source,
        Option(
            "Table of person_a and person_b who may not work together.",
            label="Forbidden pairs",
            parts=("pairs",),
        ),
    ] = None


class PairOptions(StaffOptions, RatingOptions, command="pair", chapter=PARTNER):
    """Choose who works with whom, and see how they will do on new cases."""

    ratings: RatingsFile
    _: KW_ONLY
    method: Annotated[
        Literal["weighted", "average"],
        Option("Weigh people by skill, or average them as the partnership paper does."),
    ] = "weighted"
    fix: Annotated[
        Source,
        Option(
            "Table of person_a and person_b who must work together.",
            label="Fixed pairs",
            parts=("pairs",),
        ),
    ] = None
    team_size: Annotated[int, Option("Teams of three or more come from a heuristic.", (2, 12))] = 2
    objective: Annotated[Literal["mean", "weakest"], Option("The team to make best.")] = "mean"
    odd: Annotated[
        Literal["spare", "join"],
        Option("Whether someone left over joins a team.", label="Odd one out"),
    ] = "spare"
    min_shared: Annotated[
        int,
        Option(
            "Of each kind, that partners must both have rated.",
            (1, 1_000_000),
            label="Shared items",
        ),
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
            "Weigh people by skill or, as the partnership paper does, average those close enough "
            "to the machine and drop the rest."
        ),
    ] = "weighted"
    machine_reverse: MachineReverse = False
    keep_person: Annotated[
        bool, Option("Give a person at least a quarter of every decision.", label="Keep a person")
    ] = False
    scaling: Annotated[
        Literal["sd", "printed"],
        Option("For the paper's rule: match the ratings' SD, or only their mean."),
    ] = "sd"
    gap: Annotated[
        Literal["signed", "absolute"],
        Option("For the paper's rule: absolute also drops people far ahead of the machine."),
    ] = "signed"
    repeats: Repeats = None
    seed: Seed = SEED


class RouteOptions(StaffOptions, RatingOptions, command="route", chapter=PARTNER):
    """Ask one person at a time until a case is clear, and see what each way of working costs."""

    ratings: RatingsFile
    _: KW_ONLY
    looks: Annotated[float, Option("The mean number of people on a case.", (0.05, 5))] = 2.0
    max_load: Annotated[
        float,
        Option(
            "The busiest person's share of the work, as a multiple of an even share.",
            (1, 100),
            label="Greatest load",
        ),
    ] = 1.0
    machine: MachineFiles = ()
    two_to_identify: Annotated[
        bool, Option("Call no case same unless two people concluded that.")
    ] = False
    base_rate: BaseRate = None
    n_cases: Annotated[
        int, Option("For the report's counts.", (1, 10**9), label="Number of cases")
    ] = 1000
    minutes: Annotated[
        float | None,
        Option("For the report's staff hours.", (0.01, 100_000), label="Minutes for one look"),
    ] = None
    machine_reverse: MachineReverse = False
    seed: Seed = SEED

    def check_together(self) -> None:
        if self.looks < 1 and not self.machine:
            raise InputError(
                f"{option('looks', self.looks)} leaves some cases unseen",
                f"Give at least 1, or let a machine look first with {option('machine')}.",
            )


class DecideOptions(RatingOptions, command="decide", chapter=PARTNER):
    """Apply a policy to new cases, one or many.

    Their truth need not be known. Ratings and scores are read in the direction, and on the scale,
    that the policy records.
    """

    policy: Annotated[Source, Option("policy.json, from pair, fuse or route.", parts=("policy",))]
    ratings: Annotated[
        Source, Option("Table of person, item and rating: those so far.", parts=("ratings",))
    ] = None
    machine: MachineFiles = ()
    _: KW_ONLY
    cases: Annotated[
        Source,
        Option("Table of item, and any site. With a policy from route, says whom to ask next."),
    ] = None
    roster: Annotated[
        Source, Option("Today's roster, in place of the policy's.", parts=("people",))
    ] = None
    absent: Annotated[Sequence[str], Option("Someone not to ask.")] = ()
    base_rate: BaseRate = None
    records: Annotated[bool, Option("Also write a one-page record for each case.")] = False
    false_match_rate: Annotated[
        float | None,
        Option(
            "Add same, different or refer calls that keep to this rate, such as 0.05.",
            (1e-9, HIGHEST_RATE),
            label="False-match rate",
        ),
    ] = None
    miss_rate: Annotated[
        float | None,
        Option(
            "The share of true matches that may be called different. By default, the same.",
            (1e-9, HIGHEST_RATE),
        ),
    ] = None
    machine_reverse: MachineReverse = False
    same_scale: Annotated[
        bool, Option("Vouch that values which look foreign are on the scale.")
    ] = False

    def check_together(self) -> None:
        if self.ratings is None and self.cases is None:
            raise InputError(
                "there is nothing to decide",
                f"Give the ratings or, with a policy from route, {option('cases')}.",
            )
        for name in ("roster", "absent"):
            if self.is_set(name) and self.cases is None:
                raise InputError(
                    f"{option(name)} is for choosing whom to ask", f"Add {option('cases')}."
                )
        if self.miss_rate and not self.false_match_rate:
            raise InputError(
                f"{option('miss_rate')} alone makes no calls", f"Add {option('false_match_rate')}."
            )

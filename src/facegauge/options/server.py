"""The commands that give a test in a browser, and the settings that a test is stored with."""

from collections.abc import Callable
from dataclasses import KW_ONLY
from typing import Annotated, Any, Literal

from facegauge.errors import InputError
from facegauge.options.declaration import Option, Options, Source
from facegauge.options.shared import MAKE, SEED, START, BankFile, FormsFile, Output, PassMark, Seed
from facegauge.spelling import option

DATABASE, PORT = "facegauge.db", 8000
_CONSENT = (
    "This test measures how accurately you compare faces. Your answers, and the time that you "
    "take over them, are stored under your id and can be seen by the people who run the test.\n\n"
    "You can stop at any time, and you can ask the person who sent you the link to delete your "
    "answers."
)
_LONGEST_TEXT = 20_000
_TIMING, _SHOWING, _ADAPTIVE = "Timing", "Presentation", "Adaptive test"
_WORDING, _PEOPLE, _SERVER = "Wording", "People", "Server"

DatabaseFile = Annotated[
    Source, Option("Database", "SQLite file or PostgreSQL URL.", variable="FACEGAUGE_DATABASE")
]
Port = Annotated[
    int, Option("Port", "Port to listen on; 0 takes any free one.", (0, 65535), _SERVER)
]


class Settings(Options):
    """Fixed when a test is created, so that everyone takes the same test."""

    _: KW_ONLY
    pass_mark: PassMark = None
    exposure: Annotated[
        float | None,
        Option(
            "Seconds on screen",
            "By default, 3.5 for triads and 30 for pairs.",
            (0.05, 3600),
            _TIMING,
        ),
    ] = None
    answer_limit: Annotated[
        float | None,
        Option(
            "Seconds left to answer",
            "Counted from when the images go; no limit unless given. A late answer is left blank.",
            (0.1, 3600),
            _TIMING,
        ),
    ] = None
    early_finish: Annotated[
        bool,
        Option(
            "An answer ends a triad early",
            "Without this a triad stays for its full time. An answer always ends a pair.",
            group=_TIMING,
        ),
    ] = False
    break_every: Annotated[
        int, Option("Items between breaks", "0 gives no breaks.", (0, 10_000), _TIMING)
    ] = 50
    scale: Annotated[
        Literal[2, 5, 7], Option("Rating scale", "Its points, for pairs.", group=_SHOWING)
    ] = 7
    practice: Annotated[
        int,
        Option(
            "Practice items",
            "Given with feedback. They are drawn faces, unless a form is named 'practice'.",
            (0, 10),
            _SHOWING,
        ),
    ] = 3
    fixed_order: Annotated[
        bool,
        Option(
            "Keep the order of items", "Without this, each person's is shuffled.", None, _SHOWING
        ),
    ] = False
    fixed_positions: Annotated[
        bool,
        Option(
            "Keep the positions of images",
            "Without this, they are shuffled for each person and item.",
            group=_SHOWING,
        ),
    ] = False
    pool_forms: Annotated[
        bool,
        Option("Give one pool on each occasion", "Use identity pools as forms.", group=_SHOWING),
    ] = False
    adaptive: Annotated[
        bool,
        Option(
            "Adapt to each person",
            "Choose each item from the bank, and end once any pass mark is settled.",
            group=_ADAPTIVE,
        ),
    ] = False
    max_items: Annotated[
        int, Option("Most items", "The test ends here at the latest.", (1, 10_000), _ADAPTIVE)
    ] = 72
    min_items: Annotated[
        int, Option("Fewest items", "No early end before this many.", (1, 10_000), _ADAPTIVE)
    ] = 10
    target_se: Annotated[
        float | None,
        Option(
            "Target standard error", "End once the score is this precise.", (0.01, 5), _ADAPTIVE
        ),
    ] = None
    consent: Annotated[
        str, Option("Consent text", "What people agree to before they start.", group=_WORDING)
    ] = _CONSENT
    instructions: Annotated[
        str, Option("Your own instructions", "Shown after the standard ones.", group=_WORDING)
    ] = ""

    def check_together(self) -> None:
        if not self.consent.strip():
            raise InputError("the consent text is empty", "Say what people are agreeing to.")
        if any(
            len(text) > _LONGEST_TEXT or "\0" in text for text in (self.consent, self.instructions)
        ):
            raise InputError(
                "the consent text or the instructions are too long, or are not plain text",
                f"Keep each to {_LONGEST_TEXT:,} characters.",
            )


class ServeOptions(Settings, command="serve", chapter=MAKE):
    """Give tests in a browser, with an administrator's pages behind a password.

    Items make a test, and people make links to it; both are safe to repeat. With neither, tests
    and people are added in the browser.
    """

    items: Annotated[
        Source, Option("Items", "A build folder or items table to make a test of.")
    ] = None
    _: KW_ONLY
    test: Annotated[
        str | None, Option("Test", "The test's name. By default, that of the items' folder.")
    ] = None
    forms: FormsFile = None
    bank: BankFile = None
    people: Annotated[
        Source, Option("People", "Table of person and optional group.", None, _PEOPLE, ("people",))
    ] = None
    occasion: Annotated[
        str, Option("Occasion", "The one that these links are for.", group=_PEOPLE)
    ] = "1"
    links: Annotated[
        Source,
        Option("Links", "New file for them. By default links.csv, or links-2.csv.", group=_PEOPLE),
    ] = None
    database: DatabaseFile = DATABASE
    host: Annotated[str, Option("Host", "Address to listen on.", group=_SERVER)] = "127.0.0.1"
    port: Port = PORT
    url: Annotated[
        str | None, Option("Address", "The address that people use, for links.", group=_SERVER)
    ] = None
    workers: Annotated[
        int, Option("Workers", "Processes. Use several with PostgreSQL.", (1, 64), _SERVER)
    ] = 1
    reset_password: Annotated[
        bool, Option("Reset the password", "Make a new administrator's password.", group=_SERVER)
    ] = False
    setup_only: Annotated[
        bool, Option("Set up only", "Make the test, links and password, and stop.", group=_SERVER)
    ] = False
    #: In Python, called with the address and any new password before the first request is served.
    on_ready: Callable[[Any], object] | None = None

    def check_together(self) -> None:
        super().check_together()
        if self.setup_only and not self.port:
            raise InputError(
                f"{option('port')} cannot be 0", "Links need the port that will be used."
            )
        if self.items is None and any(map(self.is_set, ("forms", "bank", *Settings.declared()))):
            raise InputError(
                "forms, a bank and settings belong to a new test",
                "Give its items too, or drop them.",
            )


class ExportOptions(Options, command="export", chapter=MAKE):
    """Write a test's answers as the tables that the other commands read."""

    database: DatabaseFile = DATABASE
    _: KW_ONLY
    test: Annotated[str | None, Option("Test", "The test's name, if there are several.")] = None
    occasion: Annotated[str | None, Option("Occasion", "Only this occasion.")] = None
    finished_only: Annotated[
        bool, Option("Finished only", "Leave out sittings that are not finished.")
    ] = False


class DemoOptions(Options, command="demo", chapter=START):
    """Run the whole workflow on simulated data, and leave its input files as examples."""

    _: KW_ONLY
    seed: Seed = SEED


class DemoOutput(Output):
    _: KW_ONLY
    serve: Annotated[
        bool, Option("Serve", "Instead, open working tests and the admin pages.", group=_SERVER)
    ] = False
    port: Port = PORT

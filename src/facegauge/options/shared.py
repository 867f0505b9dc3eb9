"""The options that several commands take, and those that say how to read a table."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Annotated, Any, Literal

from facegauge.options.declaration import Option, Options, Source

START, MAKE, MEASURE, PARTNER = (
    "Start here",
    "Make and give a test",
    "Measure people",
    "Choose partners",
)

SEED = 0
Seed = Annotated[int, Option("Seed", "For anything random, so that reruns agree.", (0, 2**32 - 1))]
#: One-sided, so that a verdict means that the 95% interval is clear of the mark, or of no change.
CONFIDENCE = 0.975
Confidence = Annotated[
    float,
    Option(
        "Confidence",
        "How sure one person's verdict must be. The default is the 95% interval's.",
        (0.5, 0.9999),
    ),
]
LOGITS = (-10, 10)
PassMark = Annotated[
    float | None,
    Option("Pass mark", "The ability needed to pass: in logits, not a percentage.", LOGITS),
]
BankFile = Annotated[
    Source, Option("Bank", "bank.json, or a table of item and difficulty.", parts=("bank",))
]
FormsFile = Annotated[Source, Option("Forms", "Table of form and item.", parts=("forms",))]

_READING, _COLUMNS = "Reading the table", "Naming its columns"


def _reading(label: str, text: str, **more: Any) -> Option:
    return Option(label, text, group=_READING, **more)


def _column(label: str, text: str) -> Option:
    return Option(label, text, group=_COLUMNS)


class TableOptions(Options):
    """How to read a table of responses or ratings."""

    _: KW_ONLY
    key: Annotated[
        Source,
        _reading(
            "Key",
            "Table of item and answer, to mark raw responses; or of item and same, for ratings.",
            parts=("key", "items"),
        ),
    ] = None
    missing: Annotated[
        Any, _reading("Missing codes", "A code for not answered, such as -9.", kind=str, many=True)
    ] = ()
    duplicates: Annotated[
        Literal["refuse", "first", "last"],
        _reading("Repeated answers", "Which to keep where a person has an item twice."),
    ] = "refuse"
    where: Annotated[
        Any,
        _reading(
            "Rows to keep",
            "Keep the rows with COLUMN=VALUE, or COLUMN!=VALUE; * stands for anything.",
            kind=str,
            many=True,
        ),
    ] = ()
    sheet: Annotated[str | None, _reading("Sheet", "A workbook's, by name or number.")] = None
    encoding: Annotated[
        str | None, _reading("Encoding", "Such as cp1250, if the text is not read rightly.")
    ] = None
    preset: Annotated[
        Literal["auto", "psychopy", "jspsych", "gorilla", "qualtrics", "none"],
        _reading("Exported from", "The program that wrote the table."),
    ] = "auto"
    strip_folders: Annotated[
        bool, _reading("Strip folders", "Name items by file name, without folders.")
    ] = False
    person_column: Annotated[str | None, _column("Person column", "Names the person.")] = None
    group_column: Annotated[str | None, _column("Group column", "Names their group.")] = None
    occasion_column: Annotated[str | None, _column("Occasion column", "Names the occasion.")] = None
    item_column: Annotated[Sequence[str], _column("Item column", "Names the item.")] = ()
    wide_items: Annotated[
        Sequence[str], _column("Item columns", "A wide table's items, such as 'Q*'.")
    ] = ()
    ignore_column: Annotated[
        Sequence[str], _column("Columns to ignore", "One to leave out; * stands for anything.")
    ] = ()


class ResponseOptions(TableOptions):
    _: KW_ONLY
    correct_column: Annotated[Sequence[str], _column("Correct column", "Right or wrong.")] = ()
    response_column: Annotated[Sequence[str], _column("Response column", "Raw responses.")] = ()
    answer_column: Annotated[Sequence[str], _column("Answer column", "The right answers.")] = ()


class RatingOptions(TableOptions):
    _: KW_ONLY
    reverse: Annotated[
        bool, Option("Reverse the scale", "A lower rating means the same identity.")
    ] = False
    scale: Annotated[
        Any,
        _reading(
            "Rating scale",
            "Its words from different to same, such as exclusion,inconclusive,identification; or "
            "its ends, such as -3..3.",
            kind=str,
            many=True,
        ),
    ] = ()
    rating_column: Annotated[Sequence[str], _column("Rating column", "The ratings.")] = ()
    same_column: Annotated[
        Sequence[str], _column("Truth column", "The truth: 1 for one identity.")
    ] = ()

    @property
    def steps(self) -> tuple[str, ...]:
        """The scale, which may also come as one text with commas between its steps."""
        steps = self.scale[0].split(",") if len(self.scale) == 1 else self.scale
        return tuple(step.strip() for step in steps)


class Output(Options):
    """Where the command line saves a result. In Python, `Result.save` does."""

    _: KW_ONLY
    out: Annotated[
        Source, Option("Folder", "Folder to write. By default, COMMAND-results.", group="Output")
    ] = None
    no_report: Annotated[bool, Option("No report", "Skip report.html.", group="Output")] = False
    figures: Annotated[
        bool, Option("Figures", "Also save each figure as SVG and PNG.", group="Output")
    ] = False

"""The parts that a report is made of. Building them draws nothing and imports no plotting."""

import textwrap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import TYPE_CHECKING, Generic, TypeVar

import polars as pl

from facegauge.spelling import spell

if TYPE_CHECKING:
    from matplotlib.axes import Axes as Axes
    from matplotlib.figure import Figure as Figure
else:
    Axes = Figure = object

A = TypeVar("A")
#: A report opens with fewer words than this, so that a manager can repeat them.
MOST_OPENING_WORDS = 120
#: An opening's own labels: "Next", and "2 more cautions below".
_LABEL_WORDS = 5
#: A table shows this many rows, unless it says otherwise.
MOST_ROWS = 250


@dataclass(frozen=True)
class Tile:
    """One headline figure."""

    label: str
    value: str
    note: str = ""


@dataclass(frozen=True)
class Findings:
    """The result in plain words. It opens the report, and the terminal prints it."""

    #: The answer. Whatever would change the reader's decision belongs here, and not in a caution.
    headline: str
    #: Detail for a specialist. A report folds it into its technical appendix.
    points: Sequence[str] = ()
    #: The gravest first.
    cautions: Sequence[str] = ()
    tiles: Sequence[Tile] = ()
    #: What to do about the answer.
    next_step: str = ""

    def __post_init__(self) -> None:
        """Spell any options that the text names, as the interface now in use writes them."""
        # The class is frozen, so its fields cannot simply be assigned.
        vars(self).update(
            headline=spell(self.headline),
            next_step=spell(self.next_step),
            points=list(map(spell, self.points)),
            cautions=list(map(spell, self.cautions)),
        )

    @property
    def n_opening_words(self) -> int:
        """In the headline, the next step and the tiles."""
        tiles = (text for tile in self.tiles for text in (tile.label, tile.value, tile.note))
        return len(" ".join([self.headline, self.next_step, *tiles]).split())

    @property
    def n_opening_cautions(self) -> int:
        """How many of the cautions fit into a report's opening. The rest follow its main table."""
        # Each caution has the word "Caution" before it.
        totals = accumulate(len(caution.split()) + 1 for caution in self.cautions)
        room = MOST_OPENING_WORDS - _LABEL_WORDS - self.n_opening_words
        return sum(total < room for total in totals)

    def _repr_html_(self) -> str:
        """The findings as a notebook shows them."""
        from facegauge.report.render import notebook_html

        return notebook_html(self)

    def __repr__(self) -> str:
        """The findings as the terminal shows them: the answer, then cautions and points."""
        notes = [*(f"Caution: {caution}" for caution in self.cautions), *self.points]
        bullets = (textwrap.fill(f"- {note}", 88, subsequent_indent="  ") for note in notes)
        answer = (textwrap.fill(text, 88) for text in (self.headline, self.next_step) if text)
        return "\n".join([*answer, *bullets])


@dataclass(frozen=True)
class Chart:
    """A figure, not yet drawn. `draw` fills an empty matplotlib figure; `name` names its file."""

    name: str
    title: str
    caption: str
    draw: Callable[[Figure], None]
    #: Inches. The page is 9 wide; two `half` charts stand side by side.
    height: float = 3.4
    half: bool = False


@dataclass(frozen=True)
class Table:
    """A table in a report. Its headers are the frame's column names, written as words."""

    title: str
    frame: pl.DataFrame
    note: str = ""
    #: The CSV file that holds every row, named when the table is cut short.
    file: str = ""
    most_rows: int = MOST_ROWS
    decimals: int = 3
    #: The columns that hold shares from 0 to 1, which are shown as percentages.
    shares: Sequence[str] = ()


@dataclass(frozen=True)
class Picture:
    """A JPEG thumbnail."""

    jpeg: bytes
    label: str
    #: Whether it is outlined.
    marked: bool = False


@dataclass(frozen=True)
class Card:
    """A few pictures that belong together, such as one item's."""

    title: str
    pictures: Sequence[Picture]
    note: str = ""


@dataclass(frozen=True)
class ContactSheet:
    """A grid of cards for someone to look through."""

    title: str
    cards: Sequence[Card]
    note: str = ""


@dataclass(frozen=True)
class Link:
    """Points to another report in the same folder."""

    title: str
    path: str
    note: str = ""
    command: str = ""


@dataclass(frozen=True)
class Heading:
    """A title for the blocks that follow it."""

    title: str


#: A string is a paragraph.
Block = str | Heading | Chart | Table | ContactSheet | Link


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Page(Generic[A]):
    """How to present one kind of analysis."""

    title: str
    #: Must be cheap: it runs even when no report is saved.
    findings: Callable[[A], Findings]
    #: The first has one picture and the table to act on. The rest are the technical appendix.
    sections: Callable[[A], Sequence[Section]]
    #: The sentences of the methods paragraph, which say only what this run did.
    methods: Callable[[A], Iterable[str]]
    #: The report's own opening, where costly diagnostics have more to say than `findings`.
    full_findings: Callable[[A], Findings] | None = None

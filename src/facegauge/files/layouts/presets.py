"""What each experiment program's raw export implies, as defaults for the reading options."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from facegauge.files.cells.text import as_text
from facegauge.files.columns import fold, matches
from facegauge.files.options import Reading
from facegauge.files.sheets.sheet import Sheet


@dataclass(frozen=True)
class RowRule:
    """Sets aside the rows whose cell fits the regular expression, or with `keep`, the others."""

    column: str
    pattern: str
    why: str
    keep: bool = False


@dataclass(frozen=True)
class Preset:
    name: str
    #: Headers that, all together, only this program writes.
    signature: tuple[str, ...]
    #: Columns that may name the person, the best first. "person" stands for its synonyms too.
    people: tuple[str, ...] = ("person",)
    #: For a role, patterns of its header. They decide only if they fit exactly one column.
    roles: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    rows: tuple[RowRule, ...] = ()
    ignore: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    #: Whether each row is a screen, of which only some are trials.
    is_log: bool = True

    def apply(self, sheet: Sheet, reading: Reading) -> Reading:
        """Drop the program's own rows and columns, and fill in the options that were left open."""
        chosen = {fold(condition.partition("=")[0]) for condition in reading.where}
        for rule in self.rows:
            column = sheet.find(rule.column)
            if column is not None and fold(rule.column) not in chosen:
                fits = as_text(column).fill_null("").str.strip_chars().str.contains(rule.pattern)
                sheet.drop(fits.to_numpy() != rule.keep, rule.why)
        named = dict(reading.named)
        for role, patterns in self.roles.items():
            found = [name for name in sheet.names if any(matches(p, name) for p in patterns)]
            if len(found) == 1 and role not in named and sheet.find(role) is None:
                named[role] = (found[0],)
        in_use = chosen | {fold(name) for names in named.values() for name in names}
        sheet.columns = [
            column
            for column in sheet.columns
            if fold(column.name) in in_use or not any(matches(p, column.name) for p in self.ignore)
        ]
        return replace(reading, named=named, missing=(*reading.missing, *self.missing))


_PSYCHOPY_ANSWERS = ("*.keys", "*.response")
_NOT_AN_ANSWER = "with no answer"
PRESETS = (
    Preset(
        "PsychoPy",
        signature=("expName", "frameRate"),
        roles={"correct": ("*.corr",), "response": _PSYCHOPY_ANSWERS, "rating": _PSYCHOPY_ANSWERS},
    ),
    Preset("jsPsych", signature=("trial_type", "trial_index", "time_elapsed")),
    Preset(
        "Gorilla",
        signature=("Event Index", "Participant Private ID"),
        people=("Participant Public ID", "Participant Private ID"),
        # Gorilla marks every other event as incorrect.
        rows=(
            RowRule("Zone Type", "^response", _NOT_AN_ANSWER, keep=True),
            RowRule("Response Type", "^response$", _NOT_AN_ANSWER, keep=True),
        ),
    ),
    Preset(
        "Qualtrics",
        signature=("StartDate", "ResponseId"),
        people=("person", "ResponseId"),
        rows=(
            RowRule("StartDate", r"^\{|^[^0-9]+$", "of Qualtrics' own headers"),
            RowRule("Status", "(?i)^(1|2|8|9|12|17)$|preview|test|spam", "of previews and spam"),
        ),
        ignore=(
            *("StartDate", "EndDate", "Status", "IPAddress", "Progress", "Duration (in seconds)"),
            *("Finished", "RecordedDate", "ResponseId", "Recipient*", "External*Reference"),
            *("Location*itude", "DistributionChannel", "UserLanguage", "Q_*Score", "SC0"),
            *("*_First Click", "*_Last Click", "*_Page Submit", "*_Click Count", "*_DO", "*_DO_*"),
        ),
        missing=("-99",),
        is_log=False,
    ),
)


def choose_preset(sheet: Sheet, name: str) -> Preset | None:
    by_name = {preset.name.lower(): preset for preset in PRESETS}
    if name != "auto":
        return by_name.get(name)
    headers = set(map(fold, sheet.names))
    return next((p for p in PRESETS if headers.issuperset(map(fold, p.signature))), None)

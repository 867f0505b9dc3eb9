"""A file, frame or folder of responses or ratings as one sheet, with the chosen rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from facegauge.files.cells.text import as_text, is_blank
from facegauge.files.columns import fold, is_known, names_for
from facegauge.files.layouts.presets import PRESETS, Preset, choose_preset
from facegauge.files.layouts.selection import drop_columns, select_rows
from facegauge.files.options import SITTING_ROLES, Reading
from facegauge.files.sheets.content import printable_name
from facegauge.files.sheets.folder import list_tables, stack
from facegauge.files.sheets.opening import open_sheet
from facegauge.files.sheets.sheet import Sheet, Wanted
from facegauge.options.declaration import Source
from facegauge.progress import track
from facegauge.spelling import option


@dataclass(frozen=True, eq=False)
class Gathered:
    """A sheet, with the options as its preset has filled them in."""

    sheet: Sheet
    reading: Reading
    preset: Preset | None

    @property
    def is_log(self) -> bool:
        return self.preset is not None and self.preset.is_log

    def columns(self, role: str) -> list[pl.Series]:
        """The columns that the user named for a role, or else the one with a usual name."""
        if names := self.reading.named.get(role):
            return [self.sheet.named(name, f"{role}_column") for name in names]
        taken = {fold(name) for names in self.reading.named.values() for name in names}
        found = self.sheet.find(role)
        return [] if found is None or fold(found.name) in taken else [found]

    def column(self, role: str) -> pl.Series | None:
        return next(iter(self.columns(role)), None)


def gather(source: Source, reading: Reading, what: str) -> Gathered:
    wanted = _wanted(reading, what)
    files = list_tables(source, reading.key, what)
    if files is None:
        sheet = open_sheet(source, wanted)
        preset = choose_preset(sheet, reading.preset)
        if preset:
            _name_people(sheet, reading, preset)
    else:
        sheet, preset = _open_all(files, source, reading, wanted)
    if preset or files:
        reading = replace(reading, named={**reading.named, "person": ("person",)})
    if preset:
        reading = preset.apply(sheet, reading)
    select_rows(sheet, reading.where)
    drop_columns(sheet, reading.ignore_column)
    if not sheet.height:
        raise sheet.error("no row holds an answer", " ".join([*sheet.notes, "Check the export."]))
    return Gathered(sheet, reading, preset)


def _wanted(reading: Reading, what: str) -> Wanted:
    names = {role: names_for(role, reading.named.get(role, ())) for role in ("person", "item")}
    if "person" not in reading.named:
        names["person"] |= {fold(name) for preset in PRESETS for name in preset.people}
    ids = {"chosenby", *(fold(condition.partition("=")[0]) for condition in reading.where)}
    for role in (*SITTING_ROLES, "item"):
        ids |= names.get(role) or names_for(role, reading.named.get(role, ()))
    return Wanted(
        what,
        anchors=list(names.values()),
        may_be_number=lambda name: bool(name) and fold(name) not in ids,
        has_repeats=lambda name: fold(name) in ids or is_known(name),
        may_be_wide=True,
        sheet=reading.sheet,
        encoding=reading.encoding,
    )


def _open_all(
    files: Sequence[Path], source: Source, reading: Reading, wanted: Wanted
) -> tuple[Sheet, Preset | None]:
    all_text = replace(wanted, may_be_number=lambda _: False, has_repeats=lambda _: False)
    sheets = [open_sheet(path, all_text) for path in track(files, "Reading files", len(files))]
    preset = choose_preset(sheets[0], reading.preset)
    for sheet in sheets:
        if choose_preset(sheet, reading.preset) is not preset:
            raise sheet.error(
                f"this file is not of the same kind as {sheets[0].origin.name}",
                "Keep only one program's exports in the folder.",
            )
        _name_people(sheet, reading, preset)
    listed = isinstance(source, list | tuple)
    name = f"the {wanted.what}" if listed else printable_name(files[0].absolute().parent.name) + "/"
    return stack(sheets, name), preset


def _name_people(sheet: Sheet, reading: Reading, preset: Preset | None) -> None:
    """Give every row a `person`, which is the file's name if nothing in the file says."""
    if names := reading.named.get("person"):
        column: pl.Series | None = sheet.named(names[0], "person_column")
    else:
        choices = (sheet.find(name) for name in (preset.people if preset else ["person"]))
        column = next((c for c in choices if c is not None and not is_blank(c).all()), None)
    if column is not None and not (blank := is_blank(column)).all():
        people = as_text(column)
        known = people.filter(~blank).unique()
        if len(known) == 1 and preset and preset.is_log:
            people = known.new_from_index(0, sheet.height)
        if column.name != "person":
            sheet.notes.append(f"People from {column.name!r}.")
    elif sheet.origin.paths and column is None:
        people = pl.Series([Path(sheet.origin.name).stem]).new_from_index(0, sheet.height)
        sheet.notes.append("People from the file names.")
    else:
        raise sheet.error(
            "nothing names the person", f"Name a filled column with {option('person_column')}."
        )
    others = [c for c in sheet.columns if c is not column and c.name != "person"]
    sheet.columns = [people.alias("person"), *others]

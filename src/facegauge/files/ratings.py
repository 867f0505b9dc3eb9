"""Same-or-different ratings, from any source."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from facegauge.data import Ratings
from facegauge.data.ids import Ids, pick
from facegauge.errors import InputError, name_some
from facegauge.files.cells.coding import Codes
from facegauge.files.cells.ids import Coded
from facegauge.files.cells.rating_scale import rating_scale, undeclared_code
from facegauge.files.cells.text import as_text, is_text
from facegauge.files.cells.values import CellParser, same_or_different
from facegauge.files.key import Key, chosen_by, for_each_item, read_key, require_all_known
from facegauge.files.layouts.candidates import no_column
from facegauge.files.layouts.gather import Gathered, gather
from facegauge.files.layouts.grid import Grid, Sittings, ids_of
from facegauge.files.layouts.long import Trials, is_long, read_trials
from facegauge.files.layouts.not_items import computed_rows
from facegauge.files.layouts.wide import read_wide
from facegauge.files.options import Reading, refuse_options
from facegauge.numerics.arrays import UNANSWERED, Floats
from facegauge.numerics.clusters import Clusters
from facegauge.options.declaration import Source
from facegauge.options.shared import RatingOptions
from facegauge.spelling import option

_TRUTH = CellParser(
    same_or_different, "same or different (1 or 0)", "Write 1 for one identity and 0 for two."
)
_AS_USUAL = RatingOptions()
_IDENTITIES = ("identity_1", "identity_2")
_ADD_KEY = f"Add a table of item and same with {option('key')}."


def read_ratings(
    source: Source, options: RatingOptions = _AS_USUAL, *, need_truth: bool = True
) -> Ratings:
    """Read a long or wide table, a raw export, or a folder of them.

    Without `need_truth`, `same` is None unless the truth of every item is given.
    """
    if isinstance(source, Ratings):
        refuse_options(options, "ratings that have been read already", but="reverse")
        ratings = source
    else:
        ratings = _read(gather(source, Reading.of(options), "ratings"), need_truth)
    if need_truth and ratings.same is None:
        raise InputError("the truth of the pairs is missing", _ADD_KEY, source=ratings.origin.name)
    if options.reverse and not ratings.reversed:
        return replace(ratings, values=0.0 - ratings.values, reversed=True)
    return ratings


def _read(table: Gathered, need_truth: bool) -> Ratings:
    sheet = table.sheet
    key = None if table.reading.key is None else read_key(table.reading, ["same", "answer"])
    same = chosen = None
    ends, faces = _declared_ends(table.reading.scale), []
    if is_long(table, ["rating"]):
        in_key = key is not None and "same" in table.reading.named and _only_in_key(table)
        others = ["chosen_by", "scale_points", *_IDENTITIES, *["same"] * (not in_key)]
        trials = read_trials(table, "rating", others)
        _require_one_occasion(table, trials.sittings)
        if need_truth and key is None and "same" not in trials.columns:
            raise no_column(sheet, "same", f"Or add a table of item and same with {option('key')}.")
        scale = rating_scale(sheet, table.reading, may_be_words=True)
        grid = trials.spread(scale.read(trials.table.sheet, trials.columns["rating"]))
        if not ends and (points := trials.constant("scale_points")):
            ends = (1.0, float(points))
        faces = _each_items(trials.items, [trials.columns.get(name) for name in _IDENTITIES])
        same = _own_truth(trials, complete=need_truth and key is None)
        chosen = ids_of(
            chosen_by(trials.table.sheet, trials.items, trials.columns.get("chosen_by"))
        )
    else:
        all_text = all(is_text(column) for column in sheet.columns if column.name)
        scale = rating_scale(sheet, table.reading, may_be_words=all_text)
        grid = read_wide(table, scale, dict.fromkeys(key.items.ids) if key else None)
        _require_one_occasion(table, grid.sittings)
    grid = _without_computed_rows(table, grid)
    summary = grid.summary(table)
    _require_no_stray_code(table, grid)
    if key is not None:
        same = _keyed_truth(key, grid.items.ids, same, sheet.origin.name)
        keyed = _each_items(key.items, [key.sheet.find(name) for name in _IDENTITIES])
        faces = faces or [
            each.gather(key.locate(grid.items.ids, sheet.origin.name)) for each in keyed
        ]
        chosen = _keyed_models(key, grid.items.ids, chosen, sheet.origin.name)
    return Ratings(
        grid.sittings.people.each_row(),
        grid.items.ids,
        grid.values,
        None if same is None or (same == UNANSWERED).any() else same == 1,
        ids_of(grid.sittings.groups),
        chosen,
        origin=sheet.described(f"{summary}, {_span(grid.values)}", [key.origin] if key else []),
        omitted=grid.omitted,
        ends=ends,
        clusters=_recurring(faces),
    )


def _only_in_key(table: Gathered) -> bool:
    """Whether the column that `same_column` names is the key's rather than the table's."""
    return not set(table.reading.named["same"]) & set(table.sheet.names)


def _span(values: Floats) -> str:
    low, high = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
    return f"ratings from {low:g} to {high:g}"


def _require_one_occasion(table: Gathered, sittings: Sittings) -> None:
    if sittings.occasions and len(sittings) > len(sittings.people.labels):
        column = table.columns("occasion")[0]
        person = sittings.people.ids[int(np.bincount(sittings.people.codes).argmax())]
        raise table.sheet.error(
            f"person {name_some([person])} has ratings on more than one of the occasions "
            f"{name_some(sittings.occasions.ids)}",
            f"Choose one with {option('where', column.name + '=' + sittings.occasions.ids[-1])}, "
            f"or pool them with {option('ignore_column', column.name)}.",
            column=column,
        )


def _without_computed_rows(table: Gathered, grid: Grid) -> Grid:
    people = grid.sittings.people.column()
    computed = computed_rows(people, grid.values)
    if not computed.any():
        return grid
    table.sheet.notes.append(f"Set aside {name_some(people.filter(computed))} as not people.")
    kept = np.flatnonzero(~computed)
    listed = grid.listed[kept] if grid.listed is not None and grid.listed.size else grid.listed
    return replace(grid, sittings=grid.sittings.take(kept), values=grid.values[kept], listed=listed)


def _require_no_stray_code(table: Gathered, grid: Grid) -> None:
    code = None if table.reading.scale else undeclared_code(grid.values)
    if code is not None:
        row, column = np.argwhere(grid.values == code)[0].tolist()
        raise InputError(
            f"{code:g} lies far from the other ratings and looks like a code for no answer",
            f"If so, declare it with {option('missing', int(code))}. "
            f"If it is a rating, give the scale's ends with {option('scale', 'LOW..HIGH')}.",
            source=table.sheet.origin.name,
            place=f"{grid.sittings.name(row)}, item {name_some([grid.items.at(column)])}",
        )


def _own_truth(trials: Trials, *, complete: bool) -> Codes | None:
    if "same" not in trials.columns:
        return None
    sheet, column = trials.table.sheet, trials.columns["same"]
    same = for_each_item(sheet, trials.items, column, _TRUTH.read(sheet, column))
    if complete:
        require_all_known(sheet, column, trials.items.ids, same)
    return same


def _keyed_truth(key: Key, items: Ids, own: Codes | None, source: str) -> Codes:
    same = key.for_items(_TRUTH.read(key.sheet, key.column), items, source)
    if own is not None and (differs := (own != UNANSWERED) & (own != same)).any():
        raise InputError(
            f"the truth differs from that in {key.sheet.origin.name}",
            f"Correct one of them, or leave out the table's own with {option('ignore_column')}.",
            source=source,
            place=f"item {name_some(pick(items, np.flatnonzero(differs)))}",
        )
    return same


def _keyed_models(key: Key, items: Ids, own: Ids | None, source: str) -> Ids | None:
    models = ids_of(chosen_by(key.sheet, key.items, key.sheet.find("chosen_by")))
    if models is None:
        return own
    keyed = pick(models, key.locate(items, source))
    return tuple(first or second for first, second in zip(keyed, own or keyed, strict=True))


def _declared_ends(steps: Sequence[str]) -> tuple[float, float] | None:
    """The ends of a declared scale. Words are read as steps of 1 around 0."""
    if not steps:
        return None
    try:
        low, *_, high = map(float, steps[0].split("..") if len(steps) == 1 else steps)
    except ValueError:
        low, high = (1 - len(steps)) / 2, (len(steps) - 1) / 2
    return low, high


def _each_items(items: Coded, columns: Sequence[pl.Series | None]) -> list[pl.Series]:
    """Each item's cell in each column; nothing unless all of the columns are there."""
    present = [column for column in columns if column is not None]
    if len(present) < len(columns):
        return []
    row_of = np.zeros(len(items.labels), np.intp)
    row_of[items.codes] = np.arange(len(items.codes))
    return [as_text(column.gather(row_of)).str.strip_chars() for column in present]


def _recurring(faces: Sequence[pl.Series]) -> Clusters | None:
    """The identities as numbers, if any is in two items. A blank is nobody else."""
    if not faces:
        return None
    names = pl.concat(faces).fill_null("").to_numpy().astype(str)
    codes = np.unique(names, return_inverse=True)[1]
    codes = np.where(names == "", len(codes) + np.arange(len(codes)), codes).reshape(2, -1).T
    in_items = np.concatenate([codes[:, 0], codes[codes[:, 0] != codes[:, 1], 1]])
    return Clusters(codes) if len(np.unique(in_items)) < len(in_items) else None

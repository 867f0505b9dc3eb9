"""Right and wrong answers, from any source."""

import os
from dataclasses import replace

import numpy as np

from facegauge.data import Bank, Responses
from facegauge.data.ids import positions
from facegauge.errors import InputError, name_some
from facegauge.files.answer_array import read_answer_array
from facegauge.files.cells.choices import Choices, mark
from facegauge.files.cells.coding import Codes
from facegauge.files.cells.values import RIGHT, WIDE_RIGHT, CellParser, flag_parser
from facegauge.files.key import Key, read_key
from facegauge.files.layouts.candidates import likely_columns
from facegauge.files.layouts.gather import Gathered, gather
from facegauge.files.layouts.grid import Grid, ids_of
from facegauge.files.layouts.long import is_long, read_trials
from facegauge.files.layouts.wide import read_wide
from facegauge.files.options import Reading, refuse_options
from facegauge.files.sheets.sheet import Sheet
from facegauge.numerics.arrays import UNANSWERED
from facegauge.options.declaration import Source
from facegauge.options.shared import ResponseOptions
from facegauge.spelling import option
from facegauge.words import count

#: So many responses without one use of some right answer show that the codes differ.
_TELLING = 20
_KEY_ROLES = ("answer", "key", "correct", "same")
_AS_USUAL = ResponseOptions()


def read_responses(source: Source, options: ResponseOptions = _AS_USUAL) -> Responses:
    """Read a long or wide table, a raw export, a folder of them, or an array of people by items."""
    if isinstance(source, Responses):
        refuse_options(options, "responses that have been read already")
        return source
    if _is_array(source):
        return read_answer_array(source, options)
    table = gather(source, Reading.of(options), "responses")
    key = None if table.reading.key is None else read_key(table.reading, _KEY_ROLES)
    long = is_long(table, ["correct", "response"])
    choices = None
    if key is not None:
        grid = _marked_by_key(table, key, long)
    elif not long:
        grid = read_wide(table, _right_or_wrong(table, WIDE_RIGHT))
    elif _has_own_answers(table):
        grid = _marked_by_row(table)
    else:
        trials = read_trials(table, "correct", ["n_choices"], _about_raw_responses(table))
        scale, choices = _right_or_wrong(table, RIGHT), trials.constant("n_choices")
        grid = trials.spread(scale.read(trials.table.sheet, trials.columns["correct"]))
    return Responses(
        grid.sittings.people.each_row(),
        grid.items.ids,
        grid.values,
        ids_of(grid.sittings.groups),
        ids_of(grid.sittings.occasions),
        table.sheet.described(grid.summary(table), [key.origin] if key else []),
        grid.omitted,
        choices,
    )


def read_responses_to(
    bank: Bank, source: Source, options: ResponseOptions = _AS_USUAL
) -> Responses:
    """Responses whose items are all in the bank."""
    responses = read_responses(source, options)
    known = positions(responses.items, bank.items) >= 0
    if not known.all():
        # A calibration leaves out a column that nobody answered, and its own file must still score.
        answered = (responses.answers != UNANSWERED).any(axis=0)
        responses = responses.take_items(np.flatnonzero(known | answered))
        bank.locate(responses.items, responses.origin)
    if isinstance(source, np.ndarray) and len(responses.items) < len(bank.items):
        raise InputError(
            f"its {len(responses.items):,} columns have no names, so they could be any of the "
            f"bank's {len(bank.items):,} items",
            "Give a column for every item, with NaN for unanswered, or a frame of named columns.",
            source=responses.origin.name,
        )
    return responses


def _is_array(source: Source) -> bool:
    if isinstance(source, list | tuple):
        return not (source and isinstance(source[0], str | os.PathLike))
    return isinstance(source, np.ndarray)


def _right_or_wrong(table: Gathered, words: dict[str, int]) -> CellParser:
    return CellParser(
        flag_parser(words, table.reading.missing),
        "right or wrong (1 or 0)",
        f"If it means no answer, declare it with {option('missing')}. Raw responses need "
        f"{option('key')}.",
    )


def _has_own_answers(table: Gathered) -> bool:
    """Whether to mark each row's response by that row's answer."""
    named = table.reading.named
    if "answer" in named:
        return True
    is_marked = "response" not in named and bool(table.columns("correct"))
    return "correct" not in named and not is_marked and bool(table.columns("answer"))


def _about_raw_responses(table: Gathered) -> str:
    if table.columns("correct"):
        return ""
    if table.columns("response"):
        return (
            f"To mark {name_some(c.name for c in table.columns('response'))}, add {option('key')}."
        )
    likely = likely_columns(table.sheet, "response")
    return f"For raw responses use {option('key')} and {option('response_column')}" + (
        f" (likely: {name_some(likely, 10)})." if likely else "."
    )


def _marked_by_key(table: Gathered, key: Key, long: bool) -> Grid:
    choices = Choices(table.reading.missing, are_truths=key.role == "same")
    answers = choices.read_answers(key.column)
    if long:
        more = f"If the table is marked already, leave out {option('key')}."
        trials = read_trials(table, "response", (), more)
        grid = trials.spread(choices.scale().read(trials.table.sheet, trials.columns["response"]))
    else:
        grid = read_wide(table, choices.scale(), dict.fromkeys(key.items.ids))
    answers = key.for_items(answers, grid.items.ids, table.sheet.origin.name)
    _require_same_codes(table.sheet, choices, grid.values, answers)
    return replace(grid, values=mark(grid.values, answers))


def _marked_by_row(table: Gathered) -> Grid:
    trials = read_trials(table, "response", ["answer"])
    sheet, column = trials.table.sheet, trials.columns["answer"]
    choices = Choices(table.reading.missing)
    answers = choices.read_answers(column)
    responses = choices.scale().read(sheet, trials.columns["response"])
    if (unknown := (answers == UNANSWERED) & (responses != UNANSWERED)).any():
        remedy = f"Fill it in, or leave the row out with {option('where')}."
        raise sheet.error("the right answer is blank", remedy, int(unknown.argmax()), column)
    _require_same_codes(sheet, choices, responses, answers)
    return trials.spread(mark(responses, answers))


def _require_same_codes(sheet: Sheet, choices: Choices, responses: Codes, answers: Codes) -> None:
    """Responses coded otherwise than the answers would all count as wrong, in silence."""
    names = np.array(list(choices.codes), object)
    given = responses != UNANSWERED
    times_given = np.bincount(responses[given], minlength=len(names))
    times_due = np.bincount(np.broadcast_to(answers, given.shape)[given], minlength=len(names))
    is_answer = np.isin(names, list(choices.answers))
    foreign = (times_given > 0) & ~is_answer
    never_given = is_answer & (times_given == 0)
    is_closed = len(choices.answers) > 1 and len(names) <= 12
    if (foreign.any() and given.sum() >= 5 and not times_given[is_answer].any()) or (
        is_closed and (times_due[never_given] >= _TELLING).any()
    ):
        raise sheet.error(
            f"the responses are {name_some(sorted(names[times_given > 0]))}, "
            f"and nobody ever gave the right answer {name_some(sorted(names[never_given]))}",
            "Code the responses and the answers alike. A table of 1 and 0 that is marked "
            "already needs no key.",
        )
    if foreign.any():
        n_foreign = count(int(times_given[foreign].sum()), "response")
        examples = name_some(sorted(names[foreign]), 3)
        sheet.notes.append(f"Marked wrong {n_foreign} that no item has as its answer: {examples}.")

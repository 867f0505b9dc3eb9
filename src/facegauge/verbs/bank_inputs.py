"""A bank and answers to its items, as the verbs that measure people take them."""

from typing import Unpack

import numpy as np

from facegauge.data import Bank, Responses
from facegauge.data.ids import positions
from facegauge.errors import InputError
from facegauge.files.bank import read_bank
from facegauge.files.options import ReadOptions, Source
from facegauge.files.responses import read_responses
from facegauge.numerics.arrays import UNANSWERED
from facegauge.verbs.result import earlier


def bank_from(source: Source) -> Bank:
    return read_bank(earlier(source, "bank"))


def answers_to(bank: Bank, source: Source, **read: Unpack[ReadOptions]) -> Responses:
    """Responses whose items are all in the bank."""
    responses = read_responses(earlier(source, "responses"), **read)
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

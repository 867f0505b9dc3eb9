"""The answers to one form, within answers to more of the bank."""

from collections.abc import Sequence

import numpy as np

from facegauge.data import Responses
from facegauge.data.ids import positions
from facegauge.numerics.arrays import UNANSWERED, Bools

#: A sitting counts for a form if it answered this share of the form's items.
LEAST_ANSWERED = 0.8


def form_answers(responses: Responses, form: Sequence[str]) -> tuple[Responses, Bools]:
    """The responses to the form's items, and which sittings answered enough of them."""
    part = responses.take_items(np.flatnonzero(positions(responses.items, form) >= 0))
    return part, (part.answers != UNANSWERED).sum(axis=1) >= LEAST_ANSWERED * len(form)

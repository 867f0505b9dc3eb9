"""Occasions: their order in time, and who changed group between them."""

import re
from collections.abc import Sequence

import polars as pl

from facegauge.data import Responses
from facegauge.data.ids import Ids, pick
from facegauge.errors import InputError, name_some
from facegauge.files.cells.ids import natural_order
from facegauge.spelling import option

#: Labels that come first in time, though not in the alphabet.
EARLY = re.compile(r"before|baseline|pre(?![a-z])|pretest|initial|test$", re.IGNORECASE)


def in_time_order(occasions: Sequence[str]) -> Ids:
    """The distinct labels, as far as they tell: "before" first, then "2" before "10"."""
    labels = tuple(set(occasions))
    natural = pick(labels, natural_order(labels))
    return tuple(sorted(natural, key=lambda name: not EARLY.match(name)))


def require_occasions(responses: Responses, options: str, names: Sequence[str]) -> None:
    labels = [label for label in in_time_order(responses.occasions or ()) if label]
    if not labels:
        raise InputError(
            "there is no occasion column, so each person has only one score",
            f"Add an 'occasion' column, or name it with {option('occasion_column')}.",
            source=responses.origin.name,
        )
    if unknown := [name for name in names if name not in labels]:
        raise InputError(
            f"there is no occasion {name_some(unknown)}",
            f"Choose {options} from {name_some(labels, 20)}.",
            source=responses.origin.name,
        )


def regrouped(responses: Responses) -> Ids:
    """People whose group is not the same on every occasion."""
    if responses.groups is None:
        return ()
    labels = responses.row_labels().filter(pl.col("group") != "")
    moved = labels.filter(pl.col("group").n_unique().over("person") > 1)
    return tuple(moved["person"].unique(maintain_order=True))

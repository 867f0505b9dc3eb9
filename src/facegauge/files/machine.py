"""Algorithms' scores, from any source."""

from pathlib import Path

from facegauge.data import Machine
from facegauge.files.options import Source
from facegauge.files.table import read_table


def read_machines(sources: Source, *, reverse: bool = False) -> tuple[Machine, ...]:
    """Read one source or a list of them. A table with a `model` column may hold several."""
    if isinstance(sources, list | tuple):
        return tuple(each for one in sources for each in read_machines(one, reverse=reverse))
    if isinstance(sources, Machine):
        return (sources,)
    optional = ["model", "chosen_by"]
    table = read_table(sources, what="machine", text=["item"], numbers=["score"], optional=optional)
    parts = {(Path(table.origin.name).stem,): table.frame}
    if "model" in table.frame.columns:
        parts = table.frame.partition_by("model", as_dict=True)
    return tuple(
        Machine(
            name,
            tuple(part["item"]),
            part["score"].to_numpy() * (-1 if reverse else 1),
            tuple(part["chosen_by"].fill_null("")) if "chosen_by" in part.columns else None,
            reverse,
            table.origin,
        )
        for (name,), part in parts.items()
    )

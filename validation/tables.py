"""What the generated pages share."""

from pathlib import Path

import numpy as np

#: Public data sets, which are not part of the project. Their rows are left out where it is absent.
REAL_DATA = Path(__file__).parents[2] / "shared" / "data"


def markdown_table(headers, rows):
    lines = [headers, ["---"] * len(headers), *rows]
    return "\n".join("| " + " | ".join(str(cell) for cell in line) + " |" for line in lines) + "\n"


def span(values, form="z.1%"):
    """The least and the greatest of the values, or one figure if they print alike."""
    least, greatest = (format(each, form) for each in (np.min(values), np.max(values)))
    return least if least == greatest else f"{least} to {greatest}"


def listed(words):
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last


def by_set(figures):
    """Each real set's figure, as part of a sentence."""
    return listed(f"{figure:z.1%} on {name}" for name, figure in figures.items())

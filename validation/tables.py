"""What the generated pages share."""

from pathlib import Path

#: Public data sets, which are not part of the project. Their rows are left out where it is absent.
REAL_DATA = Path(__file__).parents[2] / "shared" / "data"


def markdown_table(headers, rows):
    lines = [headers, ["---"] * len(headers), *rows]
    return "\n".join("| " + " | ".join(str(cell) for cell in line) + " |" for line in lines) + "\n"

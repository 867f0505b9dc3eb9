"""Runs every benchmark and writes docs/speed.md. Run by `make benchmarks`, on a quiet machine.

Name areas, as in `python -m benchmarks pairing`, to rewrite only their sections.
"""

import compileall
import os
import platform
import re
import sys
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from validation.tables import markdown_table

PAGE = Path(__file__).parents[1] / "docs/speed.md"
AREAS = {
    "calibration": "Calibration and scoring",
    "ratings": "Rating tests",
    "pairing": "Dyads and pairing",
    "partnerships": "Partnerships",
    "forms": "Forms, change and plans",
    "shortlist": "Shortlists",
    "mining": "Building items",
    "reading": "Reading files",
    "sparse": "Sparse tables",
    "server": "The server",
    "queues": "A queue of cases",
    "monitor": "Watching casework",
    "commands": "Whole commands",
    "interfaces": "Python, command line and browser",
    "outputs": "Casework and larger outputs, in each interface",
}
PACKAGES = ("numpy", "polars", "mirt", "theta-irt", "girth", "rustworkx", "networkx", "faiss-cpu")


def opening():
    cpu_info = Path("/proc/cpuinfo")
    named = cpu_info.exists() and re.search(r"model name\s*: (.*)", cpu_info.read_text())
    processor = named[1] if named else platform.processor()
    versions = ", ".join(f"{name} {version(name)}" for name in PACKAGES)
    return f"""# Speed

`make benchmarks` measures every figure on this page, on simulated data, with the peers side by side
in the same run. A time is the best of several runs after a warm-up, unless one run takes seconds. A
ratio is the peer's time over ours. Memory is the peak that arrays held, or for a whole command that
of its process. On a shared machine a time can differ twofold between runs, so a ratio near its
target may fall on either side of it.

Measured on {os.cpu_count()} cores of an {processor}, with Python {platform.python_version()},
{versions}.
"""


def duration(seconds):
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def cells(row):
    ratio = row.peer_seconds and row.peer_seconds / row.seconds
    target = f"{row.target:.2g}x" if row.target else ""
    return (
        row.work,
        duration(row.seconds),
        f"{row.peer}, {duration(row.peer_seconds)}" if ratio else "",
        f"{ratio:,.{0 if ratio >= 10 else 1 if ratio >= 1 else 2}f}x" if ratio else "",
        f"{target}, **short**" if ratio and row.target and ratio < row.target else target,
        f"{row.peak_mb:,.0f} MB" if row.peak_mb else "",
        row.agreement,
    )


def section(area):
    module = import_module(f"benchmarks.{area}")
    if hasattr(module, "table"):
        frame = module.table()
        headers, lines = frame.columns, frame.rows()
    else:
        headers, lines = ["Work", "Ours", "Fastest peer", "Ratio", "Target", "Memory", "Check"], []
        for row in module.rows():
            print(row, flush=True)
            lines.append(cells(row))
    used = [at for at in range(len(headers)) if any(line[at] for line in lines)]
    kept = [[line[at] for at in used] for line in [headers, *lines]]
    notes = f"{module.NOTES.strip()}\n\n" if hasattr(module, "NOTES") else ""
    after = f"\n\n{module.start_up()}" if area == "commands" else ""
    return f"{notes}{markdown_table(kept[0], kept[1:]).rstrip()}{after}"


def main(areas):
    # As pip does for any install but an editable one.
    compileall.compile_dir(PAGE.parents[1] / "src", quiet=1)
    earlier = PAGE.read_text("utf-8") if PAGE.exists() else ""
    sections = dict(re.findall(r"^## (.*)\n\n((?:(?!## ).*\n)*)", earlier, re.MULTILINE))
    for area in areas:
        sections[AREAS[area]] = section(area)
        parts = [
            f"## {title}\n\n{sections[title].strip()}\n"
            for title in AREAS.values()
            if title in sections
        ]
        PAGE.write_text("\n".join([opening(), *parts]), encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1:] or AREAS)

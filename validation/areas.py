"""Measures one area, and keeps its sections in a file until the pages are written."""

import json
import sys
from dataclasses import asdict
from importlib import import_module
from pathlib import Path

from validation.promises import Promise, Section

#: Each is a module with a function `sections`. The longest come first, so that all end together.
AREAS = (
    "monitor",
    "casework",
    "shortlist",
    "known_cases",
    "queues",
    "ratios",
    "decision_rules",
    "item_groups",
    "partnerships",
    "ratings",
    "retests",
    "items",
    "conditions",
    "change",
    "verdicts",
    "calls",
    "calibration",
    "compare",
    "accuracy",
    "forms",
    "adaptive",
)


def file_of(area, folder):
    return folder / f"{area}.json"


def measure(area, folder):
    sections = [asdict(each) for each in import_module(f"validation.{area}").sections()]
    file_of(area, folder).write_text(json.dumps(sections, ensure_ascii=False, indent=1), "utf-8")


def stored(area, folder):
    return [
        Section(**each | {"promises": [Promise(**row) for row in each["promises"]]})
        for each in json.loads(file_of(area, folder).read_text("utf-8"))
    ]


if __name__ == "__main__":
    measure(sys.argv[1], Path(sys.argv[2]))

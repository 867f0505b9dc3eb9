"""Assembles the table of promises and the topic pages from the areas' sections."""

import re
from collections import Counter
from typing import NamedTuple

from validation.promises import FALLS_SHORT, HOLDS, NO_TARGET, RISK, WITHIN_ERROR
from validation.real_sets import credited_list
from validation.tables import listed, markdown_table


class Topic(NamedTuple):
    file: str
    title: str
    areas: tuple[str, ...]


TOPICS = (
    Topic(
        "tests.md",
        "Building and calibrating tests",
        ("calibration", "ratings", "forms", "adaptive", "items"),
    ),
    Topic("change.md", "Change and comparisons", ("retests", "change", "conditions", "compare")),
    Topic(
        "verdicts.md",
        "Verdicts, standings and shortlists",
        ("verdicts", "decision_rules", "shortlist"),
    ),
    Topic("partnerships.md", "Accuracy and partnerships", ("partnerships", "accuracy")),
    Topic(
        "casework.md",
        "Routing, calls and likelihood ratios",
        ("casework", "queues", "calls", "ratios", "item_groups"),
    ),
    Topic("monitoring.md", "Monitoring and known cases", ("monitor", "known_cases")),
)


def write_pages(sections_of, docs):
    """`sections_of` has each area's sections."""
    by_topic = {
        topic: [section for area in topic.areas for section in sections_of[area]]
        for topic in TOPICS
    }
    (docs / "validation").mkdir(parents=True, exist_ok=True)
    for topic, sections in by_topic.items():
        (docs / "validation" / topic.file).write_text(_topic_page(topic, sections), "utf-8")
    (docs / "validation.md").write_text(_front_page(by_topic), "utf-8")


def _topic_page(topic, sections):
    modules = listed(f"`{area}.py`" for area in topic.areas)
    parts = [
        f"# {topic.title}",
        "This page has the method and the figures behind some of the promises in\n"
        "[Validation](../validation.md), which also describes and credits the real data sets.\n"
        f"`make validation` writes it from {modules} in `validation/`.",
    ]
    for heading, is_real in (("On real data", True), ("In simulation", False)):
        if chosen := [section for section in sections if section.is_real == is_real]:
            parts.append(f"## {heading}")
            parts += [f"### {section.title}\n\n{section.text.strip()}" for section in chosen]
    return "\n\n".join(parts) + "\n"


def _link(topic, section):
    anchor = re.sub(r"[^\w -]", "", section.title.lower()).replace(" ", "-")
    return f"[Detail](validation/{topic.file}#{anchor})"


def _front_page(by_topic):
    placed = [(topic, section) for topic, sections in by_topic.items() for section in sections]
    placed.sort(key=lambda each: not each[1].is_real)
    rows = [
        (row.claim, row.measured, section.data, row.verdict, _link(topic, section))
        for topic, section in placed
        for row in section.promises
    ]
    n = Counter(row.verdict for _, section in placed for row in section.promises)
    has_real = any(section.is_real for _, section in placed)
    topics = "\n".join(f"- [{topic.title}](validation/{topic.file})" for topic in TOPICS)
    return f"""# Validation

This page sets what facegauge promises beside what was measured. `make validation` runs the studies,
and computes every figure and every verdict here and on the linked pages. Timings are in
[Speed](speed.md).

## The data

{credited_list() if has_real else "The public data sets were absent, so every row is simulated."}

A set is *tuned on* if a method or one of its constants was chosen after looking at that set, so its
figures may flatter the method. Every simulation was at hand while the methods were written, and
those marked *tuned on* share their design with the ones on which constants were chosen.

The data of the [two papers](../README.md#citing) behind facegauge are not available. Their analyses
are repeated on simulated data that were made to look like theirs, which is not a replication.

## The promises

Real data come first. Where a row has several figures, the worst one decides.

- *Holds* ({n[HOLDS]} rows) means that every figure met the target. Where the target is to equal a
  stated chance, it means that no figure differed by more than chance could explain.
- *Short, within error* ({n[WITHIN_ERROR]}) means that a figure missed the target by no more than
  chance could explain, by a test at {RISK:.0%} that is shared among the row's figures.
- *Falls short* ({n[FALLS_SHORT]}) means that a figure missed it by more than that.
- *No target* ({n[NO_TARGET]}) marks a figure that is worth knowing, but for which none was set.

The test takes simulated people and the splits of a real set to be independent. Splits share their
people and items, so a new set would differ by more than the stated errors suggest.

{markdown_table(["Promise", "Measured", "Data", "Verdict", "Method"], rows)}
## The studies in full

{topics}
"""

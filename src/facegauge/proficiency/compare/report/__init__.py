"""The report on comparisons. Each kind of comparison words and draws its own part."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

import polars as pl

from facegauge.core.attempts import non_attempts
from facegauge.errors import name_some
from facegauge.proficiency.bank_report import on_bank
from facegauge.proficiency.compare.analysis import Comparison
from facegauge.proficiency.compare.methods import methods
from facegauge.proficiency.compare.report import banks, forms, groups, other_tests
from facegauge.proficiency.plain_scale import PlainScale
from facegauge.proficiency.sittings import regrouped
from facegauge.report.attempts import non_attempt_cautions
from facegauge.report.omissions import omission_points
from facegauge.report.page import MOST_OPENING_WORDS, Block, Chart, Findings, Page, Section, Table
from facegauge.spelling import option
from facegauge.words import count

#: The words that the comparisons may take in the opening. The rest are for a fault of the bank.
_MOST_WORDS = MOST_OPENING_WORDS - 30
_SKIPPED = {"groups": "Groups were", "transfer": "High and low ability were"}


class _Part(NamedTuple):
    """A comparison that was made."""

    findings: Findings
    #: Makes its picture and its table for the first screen.
    brief: Callable[[], tuple[Chart | None, Table]]
    section: Callable[[], Section]


def _parts(comparison: Comparison) -> tuple[list[_Part], list[_Part]]:
    """The comparisons that the opening has room for, and the rest."""
    scale, parts = PlainScale(comparison.bank), []
    if by_group := comparison.by_group:
        brief = partial(groups.brief, by_group, scale)
        parts.append(
            _Part(groups.findings(by_group, scale), brief, partial(groups.section, by_group))
        )
    others: list[
        tuple[Any, Callable[..., Findings], Callable[..., Any], Callable[..., Section]]
    ] = [
        (comparison.by_form, forms.findings, forms.brief, forms.section),
        (comparison.by_bank, banks.bank_findings, banks.bank_brief, banks.bank_section),
        (comparison.by_test, other_tests.findings, other_tests.brief, other_tests.section),
        (
            comparison.by_ability,
            banks.transfer_findings,
            banks.transfer_brief,
            banks.transfer_section,
        ),
    ]
    parts += [
        _Part(findings_of(made), partial(brief_of, made), partial(section_of, made))
        for made, findings_of, brief_of, section_of in others
        if made
    ]
    # Nobody asked about high and low ability, so that leads only where there is nothing else.
    asked = parts[:-1] if comparison.by_ability else parts
    totals = accumulate(part.findings.n_opening_words for part in asked)
    n_leading = max(1, sum(total <= _MOST_WORDS for total in totals))
    return parts[:n_leading], parts[n_leading:]


def findings(comparison: Comparison) -> Findings:
    leading, rest = ([part.findings for part in parts] for parts in _parts(comparison))
    points = [point for part in leading for point in part.points]
    for part in rest:
        # A verdict that the headline has no room for opens its own first point.
        points += [f"{part.headline} {part.points[0]}", *part.points[1:]]
    points += [f"{_SKIPPED[name]} not compared: {why}." for name, why in comparison.skipped.items()]
    points += omission_points(comparison.people, "Verdicts on groups hold either way")
    if comparison.by_group:
        points.append(PlainScale(comparison.bank).explanation)
    cautions = [
        *_cautions(comparison),
        *(text for part in leading + rest for text in part.cautions),
    ]
    headline = " ".join(part.headline for part in leading)
    next_step = " ".join(part.next_step for part in leading)
    together = Findings(headline, points, cautions, next_step=next_step)
    return on_bank(comparison.bank, together, comparison.mismatch)


def sections(comparison: Comparison) -> list[Section]:
    leading, rest = _parts(comparison)
    chart, table = leading[0].brief()
    first: list[Block] = [replace(chart, name="in_brief", half=False)] if chart else []
    first += [table, *(part.brief()[1] for part in leading[1:])]
    if rest:
        said = [(part.findings.headline, part.findings.next_step) for part in rest]
        first.append(Table("Also compared", pl.DataFrame(said, ["finding", "next"], orient="row")))
    note = f"Abilities ({comparison.method.upper()}), with 95% intervals."
    scores = comparison.people.drop("percentile")
    people = Table("The scores that were compared", scores, note, "people.csv", most_rows=30)
    in_full = [part.section() for part in leading + rest]
    return [Section("In brief", first), *in_full, Section("People", [people])]


def _cautions(comparison: Comparison) -> Iterator[str]:
    sittings, responses = comparison.sittings, comparison.responses
    yield from non_attempt_cautions(
        responses, non_attempts(responses), "Such sittings are left out"
    )
    if sittings.n_retested:
        yield (
            f"{count(sittings.n_retested, 'person')} had several sittings. "
            f"{_counted_once(comparison)}"
        )
    if comparison.by_group and (moved := regrouped(sittings.responses)):
        yield f"{name_some(moved)} changed group, and count in their first."
    if sittings.absent:
        when = "" if sittings.chosen is None else f" on the occasion {sittings.chosen!r}"
        yield f"Left out, with no answers to count{when}: {name_some(sittings.absent)}."
    if comparison.by_group and comparison.method in ("eap", "map"):
        yield (
            f"{comparison.method.upper()} pulls every score towards the bank's mean, so it "
            "understates differences between groups. The default, WLE, does not."
        )


def _counted_once(comparison: Comparison) -> str:
    if comparison.sittings.pool:
        return "Each counts once, on all their answers; an item met twice keeps its first answer."
    labels = comparison.people["occasion"].unique().sort()
    return (
        f"Each counts once, by the first ({name_some(labels, 3)}). To choose otherwise, use "
        f"{option('occasion')} or {option('pool_occasions', True)}. A gain is a matter for the "
        "report on change."
    )


PAGE = Page("Comparisons", findings, sections, methods)

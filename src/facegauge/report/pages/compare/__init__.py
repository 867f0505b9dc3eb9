"""The report on comparisons. Each kind of comparison words and draws its own part."""

from collections.abc import Iterator
from dataclasses import replace

from facegauge.errors import name_some
from facegauge.measure.compare.analysis import Comparison
from facegauge.measure.occasions import regrouped
from facegauge.report.page import Findings, Page, Section, Table
from facegauge.report.pages.compare import banks, forms, groups, other_tests, transfer
from facegauge.spelling import option
from facegauge.words import count

_MOST_IN_HEADLINE = 3
_MOST_TILES = 4
_SKIPPED = {"groups": "Groups were", "transfer": "High and low ability were"}


def findings(found: Comparison) -> Findings:
    parts = [
        groups.findings(found.by_group) if found.by_group else None,
        forms.findings(found.by_form) if found.by_form else None,
        banks.findings(found.by_bank) if found.by_bank else None,
        other_tests.findings(found.by_test) if found.by_test else None,
        transfer.findings(found.by_ability) if found.by_ability else None,
    ]
    made = [part for part in parts if part]
    # Nobody asked about high and low ability, so that leads only where there is nothing else.
    asked = len(made) - bool(found.by_ability)
    n_leading = max(1, min(asked, _MOST_IN_HEADLINE))
    leading, rest = made[:n_leading], made[n_leading:]
    # A verdict that the headline has no room for opens its own first point.
    rest = [
        replace(each, points=[f"{each.headline} {each.points[0]}", *each.points[1:]])
        for each in rest
    ]
    points = [point for part in leading + rest for point in part.points]
    points += [f"{_SKIPPED[name]} not compared: {why}." for name, why in found.skipped.items()]
    tiles = [part.tiles[at] for at in range(_MOST_TILES) for part in made if at < len(part.tiles)]
    return Findings(
        " ".join(part.headline for part in leading),
        points,
        list(
            dict.fromkeys([*_cautions(found), *(each for part in made for each in part.cautions)])
        ),
        tiles[:_MOST_TILES],
    )


def sections(found: Comparison) -> list[Section]:
    parts = [
        groups.section(found.by_group) if found.by_group else None,
        forms.section(found.by_form) if found.by_form else None,
        banks.section(found.by_bank) if found.by_bank else None,
        other_tests.section(found.by_test) if found.by_test else None,
        transfer.section(found.by_ability) if found.by_ability else None,
    ]
    note = f"Abilities ({found.method.upper()}) in logits, with 95% intervals."
    people = Table(
        "The scores that were compared",
        found.people.drop("percentile"),
        note,
        "people.csv",
        most_rows=30,
    )
    return [*filter(None, parts), Section("People", [people])]


def _cautions(found: Comparison) -> Iterator[str]:
    yield from found.bank.cautions
    sittings = found.sittings
    if sittings.n_retested:
        yield f"{count(sittings.n_retested, 'person')} had several sittings. {_counted_once(found)}"
    if found.by_group and (moved := regrouped(sittings.responses)):
        yield f"{name_some(moved)} changed group, and count in their first."
    if sittings.absent:
        when = "" if sittings.chosen is None else f" on the occasion {sittings.chosen!r}"
        yield f"Left out, with no answers{when}: {name_some(sittings.absent)}."
    if found.by_group and found.method in ("eap", "map"):
        yield (
            f"{found.method.upper()} pulls every score towards the bank's mean, so it understates "
            "differences between groups. The default, WLE, does not."
        )


def _counted_once(found: Comparison) -> str:
    if found.sittings.pool:
        return "Each counts once, on all their answers; an item met twice keeps its first answer."
    labels = found.people["occasion"].unique().sort()
    return (
        f"Each counts once, by the first ({name_some(labels, 3)}). To choose otherwise, use "
        f"{option('occasion')} or {option('pool_occasions', True)}; to measure a gain, use the "
        "change command."
    )


PAGE = Page("Comparisons", findings, sections)

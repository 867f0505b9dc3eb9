"""One page for each person, which shows nobody else's results."""

import re
from collections.abc import Iterator
from typing import Any

from facegauge.measure.score import Scores
from facegauge.progress import track
from facegauge.report.page import Findings, Tile
from facegauge.report.pages.score.findings import mark_in_words
from facegauge.words import count, number, percent, span

_HEADLINES = {
    "pass": "Pass: this result is above the pass mark.",
    "fail": "Fail: this result is below the pass mark.",
    "undecided": "Undecided: this result is too close to the pass mark to call.",
}


def sheet_files(scores: Scores) -> Iterator[tuple[str, bytes]]:
    from facegauge.report.render import templates

    template, taken = templates().get_template("sheet.html"), set[str]()
    mark = [] if scores.options.pass_mark is None else [mark_in_words(scores)]
    by_person = scores.people.rows_by_key("person", named=True)
    for person, rows in track(by_person.items(), "Writing sheets", len(by_person)):
        page = template.render(
            person=person,
            sittings=[(row.get("occasion"), _findings(row), _ruler(row, scores)) for row in rows],
            notes=[*mark, *scores.bank.cautions],
            method=scores.options.method.upper(),
            scale=scores.bank.scale,
        )
        yield f"sheets/{_file_name(person, taken)}.html", page.encode()


def _file_name(person: str, taken: set[str]) -> str:
    """Safe on any system, and distinct even where letter case is ignored."""
    stem = name = "person-" + re.sub(r"[^\w-]", "_", person)[:50]
    repeat = 1
    while name.casefold() in taken:
        repeat += 1
        name = f"{stem}~{repeat}"
    taken.add(name.casefold())
    return name


def _findings(row: dict[str, Any]) -> Findings:
    if row["ability"] is None:
        return Findings(f"{row['note'].capitalize()}.")
    tiles = [
        Tile("Ability", number(row["ability"]), f"95% interval {span(row['lower'], row['upper'])}"),
        Tile(
            "Right answers",
            percent(row["proportion_correct"]),
            f"of {count(row['n_items'], 'item')}",
        ),
        Tile(
            "Percentile", number(min(max(row["percentile"], 1), 99), 0), "in the calibration group"
        ),
    ]
    if (verdict := row.get("verdict")) in ("pass", "fail"):
        risk = row["chance_wrong"]
        tiles.append(Tile("Chance of a wrong call", "under 1%" if risk < 0.01 else percent(risk)))
    headline = _HEADLINES.get(verdict or "", f"The estimated ability is {number(row['ability'])}.")
    return Findings(headline, [f"{row['note'].capitalize()}."] if row["note"] else [], tiles=tiles)


def _ruler(row: dict[str, Any], scores: Scores) -> dict[str, float] | None:
    """Places along the sheet's ruler, in percent. Its ends depend on this person alone."""
    if row["ability"] is None:
        return None
    mean, reach = scores.bank.ability_mean, 1.645 * scores.bank.ability_sd
    marks = {name: row[name] for name in ("ability", "lower", "upper")}
    marks |= {"group_low": mean - reach, "group_high": mean + reach}
    if scores.options.pass_mark is not None:
        marks["mark"] = scores.options.pass_mark
    low, high = min(marks.values()), max(marks.values())
    return {name: round(8 + 84 * (at - low) / (high - low), 2) for name, at in marks.items()}

"""The report of `score`, and each person's own sheet, which shows nobody else's results."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from facegauge.errors import name_some
from facegauge.measure.score import CANNOT_DECIDE, Scores
from facegauge.numerics.arrays import spaced
from facegauge.progress import track
from facegauge.report import particulars, scale_charts
from facegauge.report.bank import on_bank
from facegauge.report.omissions import omission_points
from facegauge.report.page import Chart, Figure, Findings, Page, Section, Table, Tile
from facegauge.report.palette import BLUE, GREY, INK, VERMILION
from facegauge.words import count, number, percent, span

#: A sitting on a sheet: its occasion, its findings, and the places along its ruler.
SheetPart = tuple[str | None, Findings, dict[str, float] | None]
_MOST_NAMED, _MOST_DRAWN = 40, 300
_VERDICT_MARKS = {"pass": (BLUE, "^"), "undecided": (GREY, "o"), "fail": (VERMILION, "v")}

_HEADLINES = {
    "pass": "Pass: this result is above the pass mark.",
    "fail": "Fail: this result is below the pass mark.",
    "undecided": "Undecided: this result is too close to the pass mark to call.",
}


def findings(scores: Scores) -> Findings:
    summary, scored = scores.summary, scores.people.drop_nulls("ability")
    unscored = scores.people.filter(pl.col("ability").is_null())["person"]
    points, cautions = [], []
    if len(unscored):
        points.append(f"Not scored, for want of answers to go on: {name_some(unscored)}.")
    if scored.is_empty():
        return Findings("There are no answers to go on, so there are no scores.", points)
    unit = "person" if scored["person"].n_unique() == scored.height else "sitting"
    who, margin = count(scored.height, unit), 1.96 * summary["median_se"]
    tiles = [Tile("Scored", f"{scored.height:,}", f"on up to {count(summary['n_items'], 'item')}")]
    if scores.options.pass_mark is not None:
        headline = (
            f"Of {who}, {summary['n_pass']:,} passed, {summary['n_fail']:,} failed, and "
            f"{count(summary['n_undecided'], 'is', 'are')} undecided."
        )
        if summary["n_cannot_pass"]:
            headline += (
                f" For {summary['n_cannot_pass']:,} of them the form cannot decide: even a perfect "
                "score would not pass. Use harder items, or more."
            )
        tiles += [
            Tile(name.capitalize(), f"{summary[f'n_{name}']:,}")
            for name in ("pass", "undecided", "fail")
        ]
        points.insert(0, mark_in_words(scores))
    elif scored.height == 1:
        row = scored.row(0, named=True)
        headline = (
            f"{row['person']} has an ability of {number(row['ability'])} "
            f"(95% interval {span(row['lower'], row['upper'])})."
        )
    else:
        low, high = np.quantile(scored["ability"].to_numpy(), [0, 1])
        headline = (
            f"The abilities of {who} run from {span(low, high)}. Their mean is "
            f"{number(summary['mean_ability'])}, against {number(scores.bank.ability_mean)} for "
            "the group that the test was calibrated on."
        )
        tiles.append(Tile("Mean ability", number(summary["mean_ability"]), "logits"))
    tiles.append(Tile("Typical standard error", number(summary["median_se"]), "logits"))
    points.append(
        f"A typical score is within {number(margin)} logits of the truth 95% of the time, so two "
        f"people less than {number(margin * 2**0.5)} apart cannot be ranked with confidence."
    )
    if perfect := scored.filter(
        pl.all_horizontal(pl.col("^n_(skipped|blank)$") == 0, True), proportion_correct=1
    ).height:
        points.append(f"{count(perfect, unit)} got everything right; a harder test would say more.")
    if scores.options.method in ("eap", "map"):
        cautions.append(
            f"{scores.options.method.upper()} pulls each score towards the calibration group's "
            "mean, which understates strong people and flatters weak ones. Percentiles and "
            "verdicts use WLE."
        )
    points += omission_points(scores.people, "Intervals and verdicts hold either way")
    return on_bank(scores.bank, Findings(headline, points, cautions, tiles), scores.mismatch)


def mark_in_words(scores: Scores) -> str:
    share = float(scores.bank.parameters.probability(scores.options.pass_mark or 0.0).mean())
    return (
        f"The pass mark is an ability of {number(scores.options.pass_mark)}, or about "
        f"{percent(share)} right on the whole bank. Someone whose lasting ability is exactly at "
        f"the mark fails at most {100 * (1 - scores.options.confidence):.3g}% of the time. That "
        f"allows for the test's error, the bank's, and a day-to-day SD of "
        f"{number(scores.occasion_sd)}."
    )


def sections(scores: Scores) -> list[Section]:
    ranked = scores.people.sort("ability", "person", descending=[True, False], nulls_last=True)
    note = (
        f"Scored by {scores.options.method.upper()}; lower and upper bound a 95% interval. The "
        "percentile is the share of the calibration group that would score lower on the same "
        "items."
    )
    if scores.options.pass_mark is not None:
        note += (
            " A verdict needs the wider, lasting interval to clear the mark. Chance wrong is the "
            "chance that lasting ability lies on the mark's other side, among people like these."
        )
    table = Section(
        "People", [Table("Ablest first", whole_percentiles(ranked), note, "people.csv", decimals=2)]
    )
    scored, ability = ranked.drop_nulls("ability"), scores.estimates.ability
    if scored.is_empty():
        return [table]
    charts = [
        _intervals(scores, scored),
        scale_charts.item_curves(ability, scores.parameters),
        scale_charts.precision(ability, scores.parameters),
    ]
    return [Section("Abilities", charts), table]


def whole_percentiles(people: pl.DataFrame) -> pl.DataFrame:
    """As a report shows them: no calibration group can place someone more finely."""
    return people.with_columns(pl.col("percentile").clip(1, 99).round().cast(pl.Int64))


def _intervals(scores: Scores, scored: pl.DataFrame) -> Chart:
    places = spaced(scored.height, _MOST_DRAWN)
    shown, named = scored[places].with_columns(rank=places + 1), scored.height <= _MOST_NAMED
    limits, meaning = ("lower", "upper"), "a 95% interval"
    if scores.options.pass_mark is not None:
        limits, meaning = ("lasting_lower", "lasting_upper"), "the interval of lasting ability"

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        kinds = _VERDICT_MARKS if scores.options.pass_mark is not None else {"": (BLUE, "o")}
        for verdict, (colour, marker) in kinds.items():
            part = shown.filter(pl.col("verdict") == verdict) if verdict else shown
            rank, ability, lower, upper = part["rank", "ability", *limits].to_numpy().T
            axes.hlines(
                rank, lower, upper, color=colour, alpha=0.5, linewidth=1.6 if named else 0.8
            )
            size = 5 if named else 2
            axes.plot(ability, rank, marker, color=colour, markersize=size, label=verdict or None)
        axes.axvline(scores.bank.ability_mean, color=GREY, linestyle=":", label="calibration mean")
        if scores.options.pass_mark is not None:
            axes.axvline(scores.options.pass_mark, color=INK, linewidth=1.2, label="pass mark")
        if named:
            names = pl.concat_str(pl.col("^(person|occasion)$").str.slice(0, 24), separator=" ")
            axes.set_yticks(shown["rank"].to_list(), shown.select(names).to_series().to_list())
        low, high = axes.get_xlim()
        ends = np.quantile(shown["ability"].to_numpy(), [0, 1])
        mark = (
            scores.bank.ability_mean
            if scores.options.pass_mark is None
            else scores.options.pass_mark
        )
        axes.set_xlim(max(low, min(ends[0], mark) - 3), min(high, max(ends[1], mark) + 3))
        axes.set(xlabel=scale_charts.ABILITY_AXIS, ylabel="" if named else "Rank")
        axes.invert_yaxis()
        figure.legend(loc="outside upper right", ncols=5, markerscale=1 if named else 2.5)

    sampled = f" {shown.height} evenly spaced ranks are drawn." * (shown.height < scored.height)
    return Chart(
        "abilities",
        "Each person's ability",
        f"Each line is {meaning}.{sampled}",
        draw,
        height=1.4 + 0.17 * shown.height if named else 4.2,
    )


def sheet_files(scores: Scores) -> Iterator[tuple[str, bytes]]:
    origin, taken = scores.responses.origin, set[str]()
    known = (
        {} if origin.particulars is None else origin.particulars.rows_by_key("person", named=True)
    )
    scoring = particulars.of_scoring(scores.bank, scores.options)
    by_person = scores.people.rows_by_key("person", named=True)
    for person, rows in track(by_person.items(), "Writing sheets", len(by_person)):
        own = particulars.of_sittings(known.get(person, ()), origin.name) | scoring
        page = sheet_html(
            person, [sheet_part(scores, row) for row in rows], sheet_notes(scores), own
        )
        yield f"sheets/{file_name(person, taken)}.html", page.encode()


def sheet_part(scores: Scores, row: dict[str, Any]) -> SheetPart:
    findings = on_bank(scores.bank, _own_findings(row), scores.mismatch)
    return row.get("occasion"), findings, _ruler(row, scores)


def sheet_notes(scores: Scores) -> list[str]:
    ability = (
        "Ability allows for how hard the items were, so it can be compared between forms of the "
        "same test. Higher is better. The blue line is the range that the answers support. It is "
        f"estimated by {scores.options.method.upper()}."
    )
    return [ability] if scores.options.pass_mark is None else [ability, mark_in_words(scores)]


def sheet_html(
    person: str,
    sittings: Sequence[SheetPart],
    notes: Sequence[str],
    about: Mapping[str, str],
    authorised_by: str = "",
) -> str:
    from facegauge.report.render import templates

    return (
        templates()
        .get_template("sheet.html")
        .render(
            person=person,
            sittings=sittings,
            notes=notes,
            particulars=about,
            authorised_by=authorised_by,
        )
    )


def file_name(person: str, taken: set[str]) -> str:
    """Safe on any system, and distinct even where letter case is ignored."""
    stem = name = "person-" + re.sub(r"[^\w-]", "_", person)[:50]
    repeat = 1
    while name.casefold() in taken:
        repeat += 1
        name = f"{stem}~{repeat}"
    taken.add(name.casefold())
    return name


def _own_findings(row: dict[str, Any]) -> Findings:
    if row["ability"] is None:
        return Findings(f"{row['note'].capitalize()}.")
    tiles = [
        Tile("Ability", number(row["ability"]), f"95% interval {span(row['lower'], row['upper'])}"),
        Tile(
            "Right answers",
            percent(row["proportion_correct"]),
            f"of {count(row['n_items'], 'item')} answered",
        ),
        Tile(
            "Percentile",
            number(min(max(row["percentile"], 1), 99), 0),
            "in the calibration group"
            + ", if the blanks were not given" * bool(row.get("n_blank")),
        ),
    ]
    if (verdict := row.get("verdict")) in ("pass", "fail"):
        risk = row["chance_wrong"]
        tiles.append(Tile("Chance of a wrong call", "under 1%" if risk < 0.01 else percent(risk)))
    headline = _HEADLINES.get(verdict or "", f"The estimated ability is {number(row['ability'])}.")
    points = [f"{row['note'].capitalize()}."] if row["note"] else []
    if row["note"] == CANNOT_DECIDE:
        headline = f"Undecided, because {points.pop().lower()}"
    if row.get("n_skipped"):
        points.append(f"Skipped, and counted as guesses: {count(row['n_skipped'], 'item')}.")
    if row.get("n_blank"):
        points.append(
            f"Left blank: {count(row['n_blank'], 'item')}. If they were skipped, the ability is "
            f"{number(row['ability_if_skipped'])}."
        )
    return Findings(headline, points, tiles=tiles)


def _ruler(row: dict[str, Any], scores: Scores) -> dict[str, float] | None:
    """Places along the sheet's ruler, in percent. Its ends depend on this person alone."""
    if row["ability"] is None:
        return None
    mean, reach = scores.bank.ability_mean, 1.645 * scores.bank.ability_sd
    marks = {end: row.get(f"lasting_{end}", row[end]) for end in ("ability", "lower", "upper")}
    marks |= {"group_low": mean - reach, "group_high": mean + reach}
    if scores.options.pass_mark is not None:
        marks["mark"] = scores.options.pass_mark
    low, high = min(marks.values()), max(marks.values())
    return {name: round(8 + 84 * (at - low) / (high - low), 2) for name, at in marks.items()}


PAGE = Page("Ability scores", findings, sections)

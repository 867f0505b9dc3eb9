"""The report of `export`: who has taken the test, and whether it was given as intended."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

from facegauge import words
from facegauge.proficiency.occasions import time_order
from facegauge.report.attempts import non_attempt_caution
from facegauge.report.lists import list_errors
from facegauge.report.methods import listed
from facegauge.report.page import Block, Chart, Figure, Findings, Page, Section, Table, Tile
from facegauge.report.palette import BLUE, VERMILION
from facegauge.report.references import Cite
from facegauge.server.db.queries import FINISHED
from facegauge.server.results.export import Export
from facegauge.spelling import is_for_browser, option


def _findings(export: Export) -> Findings:
    summary = export.summary
    headline = (
        f"{summary['n_finished']:,} of {words.count(summary['n_sittings'], 'sitting')} of "
        f"“{summary['test']}” {'is' if summary['n_finished'] == 1 else 'are'} finished, and "
        f"{words.count(summary['n_answered'], 'answer')} saved."
    )
    points = [*list_errors(export.outcomes), *_on_the_tables(export)]
    if summary["n_faults"] or summary["n_timed_out"]:
        points.append(
            f"{words.count(summary['n_timed_out'], 'item')} ran out of time: each counts as a "
            f"guess, or as 'cannot tell'. Of {words.count(summary['n_faults'], 'fault')}, none is "
            "scored. After the second in a sitting, a verdict must also hold if they were skips."
        )
    if summary["n_not_suitable"]:
        points.append(
            f"{words.count(summary['n_not_suitable'], 'answer')} called a pair not suitable. "
            "Each is scored as taking no side."
        )
    if summary["n_tab_hidden"]:
        points.append(
            f"The page was hidden during {words.count(summary['n_tab_hidden'], 'item')}. The clock "
            "stopped meanwhile, and the answers count."
        )
    tiles = [
        Tile(
            "Finished",
            f"{summary['n_finished']:,}",
            f"of {words.count(summary['n_sittings'], 'link')}",
        ),
        Tile("Technical faults", f"{summary['n_faults']:,}", "never scored as wrong"),
    ]
    if summary["median_response_ms"] is not None:
        tiles.append(Tile("Time to answer", _seconds(summary["median_response_ms"], 1), "median"))
    if summary["median_exposure_ms"] is not None:
        note = f"median; set to {_seconds(summary['exposure_set_ms'], 2)}"
        tiles.append(Tile("Time on screen", _seconds(summary["median_exposure_ms"], 2), note))
    if not summary["n_answered"]:
        points = []
    return Findings(headline, points, _cautions(export), tiles, _next_step(export))


def _on_the_tables(export: Export) -> Iterator[str]:
    if not is_for_browser():
        yield "responses.csv is ready for calibrate, score and change."
    if export.ratings is None:
        return
    if not is_for_browser():
        yield "ratings.csv is ready for accuracy, pair and fuse."
    yield f"Ratings run from 1 (different) to {export.test.n_choices} (same)."
    if len(export.summary["occasions"]) > 1:
        yield f"They pool each person's occasions. Use {option('occasion')} to export only one."


def _next_step(export: Export) -> str:
    summary = export.summary
    if not summary["n_sittings"]:
        return "Add the people who are to take the test, and send them their links."
    if n_waiting := summary["n_sittings"] - summary["n_finished"]:
        return (
            f"Follow up the {words.count(n_waiting, 'unfinished sitting')} before you draw "
            "conclusions about the whole group."
        )
    return "The answers are complete: score them, or calibrate the test on them."


def _cautions(export: Export) -> list[str]:
    summary, cautions = export.summary, []
    if not summary["n_answered"]:
        cautions.append("Nobody has answered yet, so the tables of answers are empty.")
    for (note,), noted in export.sittings.drop_nulls("note").group_by("note", maintain_order=True):
        advice = "No such sitting passes, or counts in a calibration"
        cautions.append(non_attempt_caution(note, noted["person"], advice))
    if summary["n_left_out"]:
        cautions.append(f"Left out: {words.count(summary['n_left_out'], 'unfinished sitting')}.")
    if summary["n_not_submitted"]:
        cautions.append(
            f"Not submitted: {words.count(summary['n_not_submitted'], 'sitting')}. "
            "They are not scored, and their drafts are in revisions.csv."
        )
    if summary["n_void"]:
        cautions.append(f"Left out: {words.count(summary['n_void'], 'void sitting')}.")
    if summary["n_part_way"]:
        cautions.append(
            f"The answers of {words.count(summary['n_part_way'], 'unfinished sitting')} are "
            f"included. Use {option('finished_only', True)} to leave them out."
        )
    if len(summary["occasions"]) > 1 and export.test.ends_on_pass_mark:
        cautions.append(
            "Sittings end once the pass mark is settled, which leans their scores away from it. "
            "The verdicts hold, but these answers cannot measure change."
        )
    in_time = [name for name in export.occasions_in_order if name in summary["occasions"]]
    if time_order(in_time) != tuple(in_time):
        cautions.append(
            "The occasions' labels do not show the order in which they were taken. Give "
            f"{option('order', in_time)} to score, change and compare."
        )
    if summary["n_exposures_off"]:
        cautions.append(
            f"For {words.count(summary['n_exposures_off'], 'item')} the time on screen was over "
            "0.1 s out, as happens on a busy computer. See exposure_ms in trials.csv."
        )
    return cautions


def _sections(export: Export) -> list[Section]:
    labels = ("person", "group", "occasion", "form", "status")
    columns = (name for name in labels if export.sittings[name].count() or name == "person")
    counts = {"n_answered": "answered", "n_timed_out": "timed out", "n_faults": "faults"}
    ordered = export.sittings.sort(pl.col("status") == FINISHED, maintain_order=True)
    progress = ordered.select(*columns, *counts).rename(counts)
    people = Table("Each sitting, the unfinished first", progress, file="sittings.csv")
    sections = []
    if "note" in export.trials and (noted := export.trials.filter(pl.col("note") != "")).height:
        shown = noted.select("person", "occasion", "item", "^(conclusion|rating|response)$", "note")
        sections.append(Section("Notes", [Table("As they last stood", shown, file="trials.csv")]))
    first: list[Block] = []
    if len(seconds := export.trials["response_ms"].drop_nulls().to_numpy() / 1000):
        caption = "From the moment that the images appeared. The slowest 1% are in the last bar."
        draw = partial(_draw_times, seconds, export.test.exposure_ms / 1000)
        first.append(Chart("response-times", "Time to answer", caption, draw, 2.0))
    if len(errors := export.full_exposures.to_numpy() - export.test.exposure_ms):
        caption = "Measured in each browser. One frame of an ordinary screen is 17 ms."
        draw = partial(_draw_errors, errors)
        chart = Chart("exposure", "Error in time on screen", caption, draw, 2.8)
        sections.append(Section("Timing", [chart]))
    return [Section("People", [*first, people]), *sections]


def _methods(export: Export) -> Iterator[str]:
    """How the test was given."""
    test, settings, summary = export.test, export.test.settings, export.summary
    yield (
        f"A test of {test.kind.name} was given in a web browser. The records hold "
        f"{words.count(summary['n_answered'], 'answer')}, from "
        f"{words.count(summary['n_sittings'], 'sitting')} offered to "
        f"{words.count(summary['n_people'], 'person')}."
    )
    if test.scale:
        yield f"Pairs were rated on a scale of {test.n_choices} points, from different to same."
    if settings.examination:
        yield "It was an examination: untimed, with answers open to revision until submitted."
    else:
        yield from _timing(export)
    if settings.adaptive:
        yield (
            f"The test was adaptive, with at most {words.count(settings.max_items, 'item')}, each "
            f"drawn at random from the few best that were left ({Cite.KINGSBURY_ZARA})."
        )
    shuffled = {
        "the order of items": not (settings.fixed_order or settings.adaptive),
        "the positions of images": not settings.fixed_positions,
    }
    if any(shuffled.values()):
        parts = listed(part for part, is_shuffled in shuffled.items() if is_shuffled)
        yield f"Each sitting shuffled {parts}."


def _timing(export: Export) -> Iterator[str]:
    test, limit = export.test, export.test.settings.answer_limit
    until = ", or until the answer if that came sooner" if test.ends_on_answer else ""
    yield f"Images were shown for {test.exposure_ms / 1000:g} s{until}."
    if limit:
        yield f"An answer was due within {limit:g} s of their removal."
    else:
        yield "There was no limit on the time to answer."


def _draw_times(seconds: np.ndarray, exposure: float, figure: Figure) -> None:
    axes, longest = figure.subplots(), max(float(np.quantile(seconds, 0.99)), 0.1)
    axes.stairs(*np.histogram(seconds.clip(max=longest), 30, (0, longest)), fill=True, color=BLUE)
    if exposure < longest:
        axes.axvline(exposure, color=VERMILION, linestyle="--", label="images go")
        axes.legend()
    axes.set(xlabel="Seconds", ylabel="Answers")


def _draw_errors(errors: np.ndarray, figure: Figure) -> None:
    axes = figure.subplots()
    # Bars are 5 ms wide, with one centred on 0.
    axes.stairs(*np.histogram(errors.clip(-100, 100), 41, (-102.5, 102.5)), fill=True, color=BLUE)
    axes.set(xlabel="Milliseconds too long (capped at ±100)", ylabel="Items")


def _seconds(milliseconds: float | None, decimals: int) -> str:
    return words.DASH if milliseconds is None else f"{milliseconds / 1000:.{decimals}f} s"


PAGE: Page[Export] = Page("Test records", _findings, _sections, _methods)

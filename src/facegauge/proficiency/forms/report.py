"""The report of `forms`."""

from collections.abc import Iterator
from functools import partial

import polars as pl

from facegauge.errors import name_some
from facegauge.proficiency.bank_report import on_bank
from facegauge.proficiency.criteria import report as criteria
from facegauge.proficiency.criteria.marks import stated
from facegauge.proficiency.forms import charts, opening
from facegauge.proficiency.forms.analysis import FULL, Forms, Tryout
from facegauge.proficiency.forms.assembly import (
    DIFFICULTY_TOLERANCE,
    HALF_RANGE,
    INFORMATION_TOLERANCE,
    SCORE_TOLERANCE,
    Gaps,
)
from facegauge.proficiency.forms.methods import methods
from facegauge.proficiency.forms.supply import BACKWARDS, EXCLUDED, NO_POOL, UNLISTED
from facegauge.report.page import Block, Chart, Findings, Page, Section, Table
from facegauge.spelling import option
from facegauge.words import count, number, percent, span


def findings(assembly: Forms) -> Findings:
    headline, next_step = opening.answer(assembly)
    points = [*_gaps(assembly), *_precision(assembly), *_contents(assembly), *_on_answers(assembly)]
    said = Findings(headline, points, list(_cautions(assembly)), next_step=next_step)
    return on_bank(assembly.bank, said)


def _gaps(assembly: Forms) -> Iterator[str]:
    options, gaps = assembly.options, assembly.gaps
    if options.target is not None:
        yield f"The forms are aimed at ability {number(options.target)}."
    if options.count > 1:
        abilities = span(assembly.centre - HALF_RANGE, assembly.centre + HALF_RANGE, 1)
        yield (
            f"As estimated, the gap in mean difficulty is {number(gaps.difficulty, 3)}. At "
            f"abilities from {abilities}, the gap in information is at most "
            f"{percent(gaps.information, 1)}, and that in expected score at most "
            f"{number(max(0.01, gaps.score * options.length))} of {options.length:,}."
        )


def _precision(assembly: Forms) -> Iterator[str]:
    table = assembly.difficulty
    who = "An average person" if assembly.options.target is None else "A person of that ability"
    yield (
        f"{who} should get {_range(table['expected_correct'], 0, share=True)} right, and be "
        f"measured with a standard error of {_range(table['ability_se'], 2)}."
    )
    if assembly.options.count > 1 and opening.se_of_gap(assembly) > 0:
        yield (
            "Item difficulties are estimates, so two forms' true means may be about "
            f"{number(opening.se_of_gap(assembly))} further apart. In a training study, give "
            "half of the people the forms in the other order, which cancels this."
        )


def _contents(assembly: Forms) -> Iterator[str]:
    if assembly.bank.pairs:
        yield f"Each form has {_range(assembly.difficulty['n_same'], 0)} pairs of one identity."
    if stated(assembly.options):
        yield (
            "The criteria are stored in this result's bank, and apply to any test that is scored "
            f"on it: {criteria.in_words(assembly.options, assembly.bank.rule_pairs)}."
        )
    yield from criteria.luck_points(assembly.rules)
    if assembly.balanced:
        yield f"The forms are balanced on {name_some(assembly.balanced)} as far as the items allow."
    if assembly.overlap is not None and not assembly.shared_identities:
        yield "No face appears in more than one form."
    elif assembly.pools_apart:
        yield "No two forms draw on the same identity pool."
    elif len(assembly.members) > 1 and assembly.shared_identities is None:
        yield (
            f"Forms with no item in common can still show the same faces. {option('items')} "
            "checks that."
        )
    if excluded := assembly.reasons.count(EXCLUDED):
        yield f"Excluded as asked: {count(excluded, 'item')}."
    unused = assembly.items.filter(pl.col("form").is_null(), pl.Series(assembly.reasons) == "")
    if doubtful := unused["note"].count():
        yield f"Left out because the difficulty is poorly known: {count(doubtful, 'item')}."


def _on_answers(assembly: Forms) -> Iterator[str]:
    if assembly.tryout is None:
        return
    accuracy = assembly.tryout.accuracy.filter(pl.col("form") != FULL)
    means = _range(accuracy["mean"], 1, share=True)
    yield f"On the answers given, the forms' mean scores are {means}."
    pairs = assembly.tryout.correlations.filter(measure="ability").drop_nulls("r")
    kinds = {
        "between forms": pairs.filter(pl.col("form_b") != FULL)["r"],
        "with the full test": pairs.filter(form_b=FULL)["r"],
    }
    if ranges := [f"{_range(r, 2)} {kind}" for kind, r in kinds.items() if len(r)]:
        yield f"Abilities correlate {', and '.join(ranges)}."


def _cautions(assembly: Forms) -> Iterator[str]:
    if assembly.gaps.worst >= opening.CLOSE or assembly.equal_length:
        yield (
            f"The forms differ by up to {' and '.join(_excesses(assembly.gaps))}. Compare people "
            "by ability (score, change), which allows for that, and not by percent correct. "
            f"{_remedy(assembly)}"
        )
    if opening.is_off_target(assembly):
        typical = opening.mean_difficulty(assembly)
        yield (
            f"The bank has too few items near ability {number(assembly.centre)}: those chosen "
            f"have a mean difficulty of {number(typical)}, and measure less well there."
        )
    if assembly.shared_identities:
        yield (
            f"{count(assembly.shared_identities, 'identity', 'identities')} appear in more than "
            "one form. Someone who remembers a face can seem to have improved. To prevent it, "
            f"build the items with {option('pools', len(assembly.members))}, and keep the pools "
            "apart."
        )
    for reason in (BACKWARDS, UNLISTED, NO_POOL):
        names = assembly.items.filter(note=reason)["item"]
        if len(names):
            yield f"Left out {count(len(names), 'item')} ({reason}): {name_some(names)}."
    if assembly.imprecise_used:
        yield (
            f"The forms hold {count(len(assembly.imprecise_used), 'item')} whose difficulty is "
            f"poorly known: {name_some(assembly.imprecise_used)}. They are less surely equal "
            "than they look. Calibrate on more people, or ask for fewer items."
        )


def _excesses(gaps: Gaps) -> Iterator[str]:
    if gaps.difficulty >= DIFFICULTY_TOLERANCE:
        yield f"{number(gaps.difficulty)} in mean difficulty"
    if gaps.information >= INFORMATION_TOLERANCE:
        yield f"{percent(gaps.information)} in information"
    if gaps.score >= SCORE_TOLERANCE:
        yield f"{number(100 * gaps.score, 1)} points in percent correct"


def _remedy(assembly: Forms) -> str:
    if assembly.options.method == "random":
        return f"{option('method', 'optimised')} matches the forms."
    if assembly.equal_length:
        return (
            f"The pools differ; forms of {option('length', assembly.equal_length)} would be equal."
        )
    if assembly.pools_apart:
        return (
            f"The pools differ too much to match; {option('ignore_pools', True)} would, at the "
            "cost of shared faces."
        )
    return "Fewer, longer forms, with less to balance, are easier to match."


def _range(values: pl.Series, decimals: int, *, share: bool = False) -> str:
    """`0.28`, or `0.28 to 0.31` where the values differ as written."""
    write = percent if share else number
    ends = (write(end, decimals) for end in values.sort().gather([0, -1]))
    return " to ".join(dict.fromkeys(ends))


def sections(assembly: Forms) -> list[Section]:
    parts = [opening.first_section(assembly), _equality(assembly)]
    if assembly.tryout is not None:
        parts.append(_answers(assembly.tryout))
    if assembly.rules is not None:
        parts.append(criteria.rules_section(assembly.rules))
    if contents := _content_blocks(assembly):
        parts.append(Section("Faces and balance", contents))
    chosen = assembly.items.drop_nulls("form").sort("form", maintain_order=True)
    hidden = ("discrimination", "guessing") if assembly.bank.model == "rasch" else ()
    shown = chosen.select("form", pl.exclude("form", *hidden))
    listing = Table("Items by form", shown, file="items.csv")
    return [*parts, Section("The items", [listing])]


def _equality(assembly: Forms) -> Section:
    by_form = assembly.bank.parameters.difficulty[assembly.members]
    difficulties = dict(zip(assembly.options.names, by_form, strict=True))
    return Section(
        "How alike the forms are",
        [
            Chart(
                "curves",
                "Expected score and precision",
                "One line for each form; lines of equal forms lie on top of one another. "
                "The standard error is 1 / √information, so lower is better.",
                partial(charts.draw_curves, assembly),
                height=3.0,
            ),
            Chart(
                "difficulty",
                "Item difficulty in each form",
                "The dot is the mean, and the bar the median.",
                lambda figure: charts.violins(figure.subplots(), difficulties, "Difficulty"),
                height=2.6,
            ),
            Table(
                "Item difficulty",
                assembly.difficulty,
                "Mean SE is the standard error of the mean difficulty. "
                f"The last two columns are for a person of ability {assembly.centre:z.2f}.",
            ),
        ],
    )


def _answers(tryout: Tryout) -> Section:
    blocks: list[Block] = [
        Chart(
            "accuracy",
            "People's scores on each form",
            "The dot is the mean, and the bar the median.",
            lambda figure: charts.violins(
                figure.subplots(), tryout.by_form("proportion_correct"), "Proportion correct"
            ),
            half=True,
        ),
        Chart(
            "standard-errors",
            "Each person's standard error",
            f"Abilities are {tryout.method.upper()}, from one form alone or from the full test.",
            partial(charts.draw_errors, tryout),
            half=True,
        ),
        Table(
            "Proportion correct",
            tryout.accuracy,
            "If the bank was calibrated on these answers, "
            "the forms will agree a little less well on new people.",
        ),
    ]
    titles = {"proportion_correct": "proportion correct", "ability": "ability"}
    for measure, title in titles.items():
        pairs = tryout.correlations.filter(measure=measure).drop_nulls("r")
        if pairs.is_empty():
            continue
        if tryout.accuracy.height <= charts.MOST_SHOWN + 1:
            pairs = pairs.rename({"form_a": "form"}).pivot("form_b", index="form", values="r")
        note = "A form is part of the full test, which raises their correlation."
        blocks.append(
            Table(f"Correlations of {title}", pairs, note, "correlations.csv", decimals=2)
        )
    return Section("The forms on the answers given", blocks)


def _content_blocks(assembly: Forms) -> list[Block]:
    blocks: list[Block] = []
    if assembly.overlap is not None:
        blocks.append(
            Table("Identities that two forms share", assembly.overlap, file="overlap.csv")
        )
    if assembly.balance is not None:
        wide = assembly.balance.pivot("form", values="amount", sort_columns=True).fill_null(0)
        decimals = 2 if "mean" in wide["category"] else 0
        blocks.append(Table("Items of each kind", wide, file="balance.csv", decimals=decimals))
    return blocks


PAGE = Page("Equal forms", findings, sections, methods)

"""Whether the forms are equal, in plain words."""

from collections.abc import Iterator

import polars as pl

from facegauge.errors import name_some
from facegauge.measure.forms.analysis import Forms
from facegauge.measure.forms.equality import (
    DIFFICULTY_TOLERANCE,
    INFORMATION_TOLERANCE,
    REACH,
    SCORE_TOLERANCE,
    Gaps,
)
from facegauge.measure.forms.supply import BACKWARDS, EXCLUDED, NO_POOL, UNLISTED
from facegauge.measure.forms.trial import FULL
from facegauge.report.page import Findings, Tile
from facegauge.spelling import option
from facegauge.words import count, number, percent, span

# Within this many tolerances, a gap is far below any one person's error of measurement.
_CLOSE = 5
# In logits. Forms drawn at random differ by about this much.
_ROUGH = 0.1
# An item this far from a person gives about 60% of the information that it could.
_OFF_TARGET = 1.5


def findings(made: Forms) -> Findings:
    points = [*_precision(made), *_contents(made), *_on_answers(made)]
    return Findings(_headline(made), points, [*made.bank.cautions, *_cautions(made)], _tiles(made))


def _headline(made: Forms) -> str:
    options, gaps = made.options, made.gaps
    kinds = [f"{level} form".removeprefix("full ") for level in options.levels]
    what = " and ".join(count(options.count, kind) for kind in kinds)
    what += f" of {count(options.length, 'item')}"
    if options.target is not None:
        what += f", aimed at ability {number(options.target)}"
    if options.count == 1:
        return f"Made {what}."
    grade = "equal" if gaps.equal else "nearly equal" if gaps.worst < _CLOSE else "not equal"
    who = "The forms of each kind are" if options.aim == "split" else "They are"
    if gaps.worst < _CLOSE and _doubt(made) > _ROUGH:
        return (
            f"Made {what}, with no item in common. {who} {grade} as far as a rough calibration can "
            f"tell: their true difficulties may differ by about {number(_doubt(made))} logit."
        )
    items = max(0.01, gaps.score * options.length)
    return (
        f"Made {what}, with no item in common. {who} {grade}: a person's expected score differs "
        f"between them by at most {number(items, 2 if items < 1 else 1)} of {options.length:,}."
    )


def _tiles(made: Forms) -> list[Tile]:
    tiles = []
    if made.options.count > 1:
        abilities = span(made.centre - REACH, made.centre + REACH, 1)
        tiles += [
            Tile("Gap in mean difficulty", number(made.gaps.difficulty, 3), "logits, as estimated"),
            Tile("Gap in information", percent(made.gaps.information, 1), f"at most, {abilities}"),
        ]
    worst_se = made.difficulty["ability_se"].to_numpy().max()
    tiles.append(Tile("Standard error", number(worst_se), f"at ability {number(made.centre, 1)}"))
    if made.overlap is not None:
        tiles.append(Tile("Shared faces", f"{made.shared_identities:,}", "in two or more forms"))
    return tiles


def _precision(made: Forms) -> Iterator[str]:
    table = made.difficulty
    who = "An average person" if made.options.target is None else "A person of that ability"
    yield (
        f"{who} should get {_range(table['expected_correct'], 0, share=True)} right, and be "
        f"measured with a standard error of {_range(table['ability_se'], 2)} logit."
    )
    if made.options.count > 1 and _doubt(made) > 0:
        yield (
            f"Item difficulties are estimates, so two forms' true means may be about "
            f"{number(_doubt(made))} logit further apart. In a training study, give half of the "
            "people the forms in the other order, which cancels this."
        )


def _contents(made: Forms) -> Iterator[str]:
    if made.balanced:
        yield f"The forms are balanced on {name_some(made.balanced)} as far as the items allow."
    if made.overlap is not None and not made.shared_identities:
        yield "No face appears in more than one form."
    elif made.pools_apart:
        yield "No two forms draw on the same identity pool."
    if len(made.members) > 1 and made.shared_identities is None and not made.pools_apart:
        yield (
            f"Forms with no item in common can still show the same faces. {option('items')} "
            "checks that."
        )
    if excluded := made.reasons.count(EXCLUDED):
        yield f"Excluded as asked: {count(excluded, 'item')}."
    spared = made.items.filter(pl.col("form").is_null(), pl.Series(made.reasons) == "")
    if doubtful := spared["note"].count():
        yield f"Left out because the difficulty is poorly known: {count(doubtful, 'item')}."


def _on_answers(made: Forms) -> Iterator[str]:
    if made.trial is None:
        return
    accuracy = made.trial.accuracy.filter(pl.col("form") != FULL)
    means = _range(accuracy["mean"], 1, share=True)
    yield f"On the answers given, the forms' mean scores are {means}."
    pairs = made.trial.correlations.filter(measure="ability").drop_nulls("r")
    kinds = {
        "between forms": pairs.filter(pl.col("form_b") != FULL)["r"],
        "with the full test": pairs.filter(form_b=FULL)["r"],
    }
    if found := [f"{_range(r, 2)} {kind}" for kind, r in kinds.items() if len(r)]:
        yield f"Abilities correlate {', and '.join(found)}."


def _cautions(made: Forms) -> Iterator[str]:
    if made.gaps.worst >= _CLOSE or made.equal_length:
        yield (
            f"The forms differ by up to {' and '.join(_excesses(made.gaps))}. Compare people by "
            "ability (score, change), which allows for that, and not by percent correct. "
            f"{_remedy(made)}"
        )
    typical = float(made.difficulty["mean"].to_numpy().mean())
    if made.options.target is not None and abs(typical - made.centre) > _OFF_TARGET:
        yield (
            f"The bank has too few items near ability {number(made.centre)}: those chosen have a "
            f"mean difficulty of {number(typical)}, and measure less well there."
        )
    if made.shared_identities:
        yield (
            f"{count(made.shared_identities, 'identity', 'identities')} appear in more than one "
            "form. Someone who remembers a face can seem to have improved. To prevent it, build "
            f"the items with {option('pools', len(made.members))}, and keep the pools apart."
        )
    for reason in (BACKWARDS, UNLISTED, NO_POOL):
        names = made.items.filter(note=reason)["item"]
        if len(names):
            yield f"Left out {count(len(names), 'item')} ({reason}): {name_some(names)}."
    if made.imprecise_used:
        yield (
            f"The forms hold {count(len(made.imprecise_used), 'item')} whose difficulty is poorly "
            f"known: {name_some(made.imprecise_used)}. They are less surely equal than they look. "
            "Calibrate on more people, or ask for fewer items."
        )


def _excesses(gaps: Gaps) -> Iterator[str]:
    if gaps.difficulty >= DIFFICULTY_TOLERANCE:
        yield f"{number(gaps.difficulty)} logit in mean difficulty"
    if gaps.information >= INFORMATION_TOLERANCE:
        yield f"{percent(gaps.information)} in information"
    if gaps.score >= SCORE_TOLERANCE:
        yield f"{number(100 * gaps.score, 1)} points in percent correct"


def _remedy(made: Forms) -> str:
    if made.options.method == "random":
        return f"{option('method', 'optimised')} matches the forms."
    if made.equal_length:
        return f"The pools differ; forms of {option('length', made.equal_length)} would be equal."
    if made.pools_apart:
        return (
            f"The pools differ too much to match; {option('ignore_pools', True)} would, at the "
            "cost of shared faces."
        )
    return "Fewer, longer forms, with less to balance, are easier to match."


def _doubt(made: Forms) -> float:
    """The standard error of the gap between two forms' mean difficulties; NaN where unknown."""
    return float(2**0.5 * made.difficulty["mean_se"].to_numpy().max())


def _range(values: pl.Series, decimals: int, *, share: bool = False) -> str:
    """`0.28`, or `0.28 to 0.31` where the values differ as written."""
    write = percent if share else number
    ends = (write(end, decimals) for end in values.sort().gather([0, -1]))
    return " to ".join(dict.fromkeys(ends))

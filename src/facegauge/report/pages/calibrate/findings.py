"""What the calibration found, in plain words."""

from dataclasses import replace

import numpy as np
import polars as pl

from facegauge.errors import name_some
from facegauge.measure.calibrate import items
from facegauge.measure.calibrate.calibration import MIXED_SIGNS, Calibration
from facegauge.report.page import Findings, Tile
from facegauge.report.pages.calibrate import soundness
from facegauge.words import count, number, percent, span


def _model_in_words(calibration: Calibration) -> str:
    floor = float(calibration.fit.curves.guessing[0])
    if calibration.model == "3pl":
        return "3PL, with priors"
    name = "Rasch" if calibration.model == "rasch" else "2PL"
    return f"{name} with a guessing floor of {number(floor)}" if floor else name


def findings(calibration: Calibration) -> Findings:
    fit, tally = calibration.fit, calibration.tally
    scored = calibration.people.drop_nulls("ability")
    n_people, n_items = scored["person"].n_unique(), len(calibration.responses.items)
    low, high = np.quantile(scored["proportion_correct"].to_numpy(), [0.05, 0.95])
    typical_se = float(np.median(scored["se"].to_numpy()))
    who = count(n_people, "person") + (
        f" in {scored.height:,} sittings" * (scored.height > n_people)
    )
    headline = (
        f"{who} answered {count(n_items, 'item')}. Nine in ten got between {percent(low)} and "
        f"{percent(high)} right."
    )
    points = [
        f"Abilities are in logits, the unit that item difficulty also uses. People differ with a "
        f"standard deviation of {number(fit.ability_sd)}, and a typical score is within "
        f"{number(1.96 * typical_se)} of the truth 95% of the time.",
        *_targeting(calibration),
        *_anchoring(calibration),
        *_item_notes(calibration),
    ]
    if blank := int((tally.answered == 0).sum()):
        points.append(f"{count(blank, 'person')} answered nothing and so got no score.")
    tiles = [
        Tile(
            "People",
            f"{n_people:,}",
            f"{percent(tally.right.sum() / tally.answered.sum())} right on average",
        ),
        Tile("Items", f"{n_items:,}", _model_in_words(calibration)),
        Tile("Typical standard error", number(typical_se), "logits"),
    ]
    return Findings(
        headline, points, [*calibration.bank.cautions, *_key_doubts(calibration)], tiles
    )


def full_findings(calibration: Calibration) -> Findings:
    quick, reliability = findings(calibration), calibration.soundness.reliability
    cautions = [*quick.cautions, *soundness.cautions(calibration)]
    return replace(
        quick,
        headline=f"{soundness.verdict(calibration)} {quick.headline}",
        points=[*quick.points, *soundness.points(calibration)],
        cautions=cautions,
        tiles=[
            *quick.tiles,
            Tile("Reliability", number(reliability), "0.80 or more is good"),
        ],
    )


def _targeting(calibration: Calibration) -> list[str]:
    if MIXED_SIGNS in calibration.bank.cautions:
        return []
    fit = calibration.fit
    grid = fit.point.mean + np.linspace(-6, 6, 241)
    best = float(grid[fit.curves.information(grid).sum(axis=1).argmax()])
    offset = (best - fit.point.mean) / max(fit.ability_sd, 0.3)
    suits = "about this group's average"
    if abs(offset) > 1:
        side, need = ("below", "harder") if offset < 0 else ("above", "easier")
        suits = f"{side} this group's average; {need} items would measure these people better"
    easy, hard = np.quantile(fit.curves.difficulty, [0.05, 0.95])
    return [
        f"Most items have difficulties from {span(easy, hard, 1)}. The test is most precise at an "
        f"ability of {number(best, 1)}, {suits}."
    ]


def _anchoring(calibration: Calibration) -> list[str]:
    if calibration.anchor is None:
        return []
    held = calibration.summary["n_anchors"]
    added = len(calibration.responses.items) - held
    return [
        f"{count(held, 'anchor item')} held the scale of {calibration.anchor.origin.name}, and the "
        f"bank gained {count(added, 'item')}. This group's mean on that scale is "
        f"{number(calibration.fit.point.mean)}; percentiles still refer to the bank's own group."
    ]


def _noted(calibration: Calibration, *notes: str) -> list[str]:
    return calibration.items.filter(pl.col("note").is_in(notes))["item"].to_list()


def _item_notes(calibration: Calibration) -> list[str]:
    texts = {
        items.ALL_RIGHT: "Everyone got {} right ({}); only a rough difficulty can be given.",
        items.BELOW_CHANCE: "People did worse than chance on {} ({}). A convincing foil can do "
        "that, but so can a wrong key.",
        items.UNANSWERED: "Nobody answered {} ({}), so the bank leaves them out.",
    }
    return [
        text.format(count(len(names), "item"), name_some(names, 4))
        for note, text in texts.items()
        if (names := _noted(calibration, note))
    ]


def _key_doubts(calibration: Calibration) -> list[str]:
    doubts = []
    if names := _noted(calibration, items.BACKWARDS, items.ALL_WRONG):
        doubts.append(
            f"Check the key of {count(len(names), 'item')} that abler people, or all people, got "
            f"wrong: {name_some(names, 4)}."
        )
    if names := _noted(calibration, items.DRIFTED):
        doubts.append(
            f"{count(len(names), 'anchor')} no longer had the bank's difficulty: "
            f"{name_some(names, 4)}. They pull the scale, so calibrate without them."
        )
    return doubts

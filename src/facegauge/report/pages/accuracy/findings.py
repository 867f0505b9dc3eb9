"""Accuracy in plain words."""

from collections.abc import Iterator
from math import isnan

import numpy as np
import polars as pl

from facegauge.errors import name_some
from facegauge.report.groups import Measure, group_points
from facegauge.report.page import Findings, Tile
from facegauge.spelling import option
from facegauge.teams.accuracy.analysis import ABOVE_CHANCE, BELOW_CHANCE, FEW_ITEMS, Accuracy
from facegauge.teams.accuracy.error_rates import RATES
from facegauge.words import count, number, percent, span

AUC = Measure("AUC", "in AUC", 3)
_MEANING = "0.5 is guessing and 1 is perfect"
#: Below this share of the items, people's AUCs rest on largely different items.
_MOSTLY_RATED = 0.8
_MOST_MACHINE_POINTS = 3


def findings(found: Accuracy) -> Findings:
    scored = found.people.drop_nulls("auc")
    points = [
        f"An AUC of {number(found.crowd.mean)} means that a same-identity pair gets a stronger "
        f"'same' rating than a different-identity pair {percent(found.crowd.mean)} of the time, "
        "with ties counted as half."
    ]
    if scored.height > 1:
        points += _spread(found, scored)
    if found.by_group:
        points += group_points(found.by_group, AUC)
    points += [*_machines(found), *_error_rates(found)]
    return Findings(_headline(found, scored), points, list(_cautions(found)), _tiles(found, scored))


def _headline(found: Accuracy, scored: pl.DataFrame) -> str:
    if scored.height == 1:
        own = scored.row(0, named=True)
        return (
            f"{own['person']!r} has an AUC of {number(own['auc'])}, where {_MEANING}. On "
            f"{count(own['n_items'], 'item')}, the true figure could be anywhere from "
            f"{span(own['lower'], own['upper'])}."
        )
    above = (scored["verdict"] == ABOVE_CHANCE).sum()
    plain = {0: "Nobody is", 1: "One is", scored.height: "All are"}
    who = plain.get(int(above), f"Of them, {above:,} are")
    return (
        f"These {count(scored.height, 'person')} have a mean AUC of {number(found.crowd.mean)}, "
        f"where {_MEANING}. {who} clearly better than guessing."
    )


def _tiles(found: Accuracy, scored: pl.DataFrame) -> list[Tile]:
    crowd, same = found.crowd, found.areas.same
    items = Tile("Items", f"{len(same):,}", f"{same.sum():,} same, {(~same).sum():,} different")
    if scored.height == 1:
        own = scored.row(0, named=True)
        interval = f"95% interval {span(own['lower'], own['upper'], 3)}"
        return [Tile("AUC", number(own["auc"], 3), interval), items]
    interval = "" if isnan(crowd.lower) else f"95% interval {span(crowd.lower, crowd.upper, 3)}"
    areas = scored["auc"].to_numpy()
    tiles = [
        Tile("Mean AUC", number(crowd.mean, 3), interval),
        Tile(
            "Lowest to highest",
            f"{number(areas.min())}–{number(areas.max())}",
            count(len(areas), "person"),
        ),
        items,
    ]
    if not isnan(crowd.reliability):
        tiles.append(Tile("Reliability", number(crowd.reliability), "of the order of people"))
    return tiles


def _spread(found: Accuracy, scored: pl.DataFrame) -> Iterator[str]:
    mean, reliability = found.crowd.mean, found.crowd.reliability
    width = float(np.median(scored["upper"] - scored["lower"]))
    above, below = (
        count(n, "person") if (n := int(clear.sum())) else "nobody"
        for clear in (scored["lower"] > mean, scored["upper"] < mean)
    )
    standing = f"That puts {above} clearly above the mean, and {below} clearly below it."
    if above == below == "nobody":
        standing = "That puts nobody clearly above or below the mean."
    yield f"One person's 95% interval is typically {number(width)} wide. {standing}"
    if not isnan(reliability):
        advice = (
            "The order of people would change little on fresh items."
            if reliability >= 0.8
            else "Trust large gaps between people, but not their exact order."
            if reliability >= 0.5
            else "Do not rank people on this test alone."
        )
        yield (
            f"About {percent(reliability)} of the variation between people is skill, and the rest "
            f"is the luck of the items. {advice}"
        )


def _machines(found: Accuracy) -> Iterator[str]:
    if found.machines is None:
        return
    best_first = found.machines.sort("auc", descending=True, maintain_order=True)
    for row in best_first.head(_MOST_MACHINE_POINTS).to_dicts():
        yield (
            f"The machine {row['machine']!r} has an AUC of {number(row['auc'])} (95% interval "
            f"{span(row['lower'], row['upper'])}). Of the people, {row['n_better']:,} did clearly "
            f"better, {row['n_worse']:,} did clearly worse, and {row['n_undecided']:,} cannot be "
            "told from it."
        )


def _error_rates(found: Accuracy) -> Iterator[str]:
    if found.errors is None:
        return
    scale, rates = found.scale_use, found.errors.summary
    point = f"{scale.neutral:g}".replace("-", "−")
    why = ", the middle of the scale," if scale.stated_neutral is None else ""
    side = "below" if found.ratings.reversed else "above"
    false_matches, misses, inconclusive = (
        f"{percent(rates[name], 1)} ({percent(rates[f'{name}_lower'], 1)} to "
        f"{percent(rates[f'{name}_upper'], 1)})"
        for name in RATES
    )
    yield (
        f"Counting a rating {side} {point}{why} as a call of 'same', the false-match rate is "
        f"{false_matches} and the miss rate {misses}."
        + (f" Of all ratings, {inconclusive} were inconclusive." * (rates["inconclusive_rate"] > 0))
    )


def _cautions(found: Accuracy) -> Iterator[str]:
    people = found.people
    if found.crowd.mean < 0.5:
        change = "leave out" if found.ratings.reversed else "add"
        yield (
            f"The mean AUC is below 0.5, though not clearly. If the scale runs the other way, "
            f"{change} {option('reverse', True)}."
        )
    if len(below := people.filter(verdict=BELOW_CHANCE)["person"]):
        yield (
            f"{count(len(below), 'person')} did clearly worse than guessing: {name_some(below)}. "
            "Ask whether they used the scale backwards. Their ratings have not been flipped."
        )
    for reason in dict.fromkeys(found.left_out.values()):
        names = [name for name, why in found.left_out.items() if why == reason]
        yield f"No AUC for {name_some(names)}, who {reason.removeprefix('no AUC: ')}."
    if len(flat := people.filter(pl.Series(found.unvarying)).drop_nulls("auc")["person"]):
        yield f"{name_some(flat)} gave every item the same rating, which is an AUC of 0.5."
    few = people.drop_nulls("auc").filter(pl.min_horizontal("n_same", "n_different") < FEW_ITEMS)
    if few.height:
        yield (
            f"{name_some(few['person'])} rated fewer than {FEW_ITEMS} items of one kind, so read "
            "the interval and not the AUC."
        )
    if found.share_rated < _MOSTLY_RATED:
        yield (
            f"The typical person rated only {percent(found.share_rated)} of the items. An AUC "
            "does not allow for how hard they were, so people compare fairly only if their items "
            "were drawn at random."
        )
    yield from _unscored(found)


def _unscored(found: Accuracy) -> Iterator[str]:
    for contest in found.contests:
        if unscored := contest.partners.unscored:
            yield (
                f"The machine {contest.name!r} has no score for {name_some(unscored, 3)}. It is "
                "compared with people on the other items."
            )

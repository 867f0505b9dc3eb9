"""The report of `accuracy`."""

from collections.abc import Iterator
from dataclasses import replace
from math import isnan

import numpy as np
import polars as pl

from facegauge.casework.accuracy import charts
from facegauge.casework.accuracy.analysis import BELOW_CHANCE, FEW_ITEMS, Accuracy
from facegauge.casework.accuracy.error_rates import RATES
from facegauge.casework.accuracy.marking import report as marked
from facegauge.casework.accuracy.marking.labs import lab_cautions, lab_points
from facegauge.casework.accuracy.methods import methods
from facegauge.casework.accuracy.opening import opening, to_act_on
from facegauge.casework.item_groups.report import item_group_sections, with_item_groups
from facegauge.casework.partnership_report import chosen_items, items_used
from facegauge.core.conclusions import NO_SKILL
from facegauge.errors import name_some
from facegauge.report.attempts import non_attempt_cautions
from facegauge.report.groups import Measure, group_blocks, group_points
from facegauge.report.omissions import CANNOT_TELL, omission_points
from facegauge.report.page import Block, Findings, Page, Section, Table
from facegauge.spelling import option
from facegauge.words import count, number, percent, span

AUC = Measure("AUC", "in AUC", 3)
#: Below this share of the items, people's AUCs rest on largely different items.
_MOSTLY_RATED = 0.8
_MOST_MACHINE_POINTS = 3

_NO_RATES = (
    "These ratings do not show where the scale ends, so its middle is unknown. For error rates, "
    f"give the scale, as in {option('scale', '1..7')}, or 'cannot tell' with {option('neutral')}."
)
_NOT_THE_RESULT = (
    "In people.csv, pass or fail is the column 'result'. The column 'verdict' only sets the AUC "
    "against guessing, and someone who is above chance can still fail."
)

_HARDEST_SHOWN = 10
_FEWEST_FOR_SCATTER = 5


def findings(accuracy: Accuracy) -> Findings:
    scored, overall = accuracy.scored, accuracy.overall
    points = [
        f"An AUC of {number(overall.mean, 3)} means that a same-identity pair gets a stronger "
        f"'same' rating than a different-identity pair {percent(overall.mean)} of the time, with "
        "ties counted as half."
    ]
    if not isnan(overall.lower):
        points[0] += f" The mean's 95% interval is {span(overall.lower, overall.upper, 3)}."
    if scored.height > 1:
        points += _spread(accuracy, scored)
    if accuracy.by_group:
        points += group_points(accuracy.by_group, AUC)
    points += [*_machines(accuracy), *_error_rates(accuracy)]
    held = "Intervals and verdicts hold either way"
    if _has_results(accuracy):
        held = "The AUC's interval holds either way, but a pass or a fail may not"
        points.append(_NOT_THE_RESULT)
    points += omission_points(accuracy.people, held, CANNOT_TELL)
    said, cautions = opening(accuracy), list(_cautions(accuracy))
    if (marking := accuracy.marking) and accuracy.others:
        points = [*lab_points(accuracy.others), *points]
        cautions = [*marked.cautions(marking), *lab_cautions(accuracy.others), *cautions]
        if marking.rules.most:
            said = marked.opening(marking)
    said = replace(said, points=points, cautions=cautions)
    return with_item_groups(said, accuracy.item_groups)


def _has_results(accuracy: Accuracy) -> bool:
    return bool(accuracy.marking and accuracy.marking.rules.most)


def _spread(accuracy: Accuracy, scored: pl.DataFrame) -> Iterator[str]:
    mean, reliability = accuracy.overall.mean, accuracy.overall.reliability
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
        if reliability >= 0.8:
            advice = "The order of people would change little on fresh items."
        elif reliability >= 0.5:
            advice = "Trust large gaps between people, but not their exact order."
        else:
            advice = "Do not rank people on this test alone."
        yield (
            f"About {percent(reliability)} of the variation between people is skill, and the rest "
            f"is the luck of the items. {advice}"
        )


def _machines(accuracy: Accuracy) -> Iterator[str]:
    if accuracy.machines is None:
        return
    if choosers := accuracy.comparisons[0].partners.choosers:
        yield chosen_items(choosers, "how people compare with a machine")
    best_first = accuracy.machines.sort("auc", descending=True, maintain_order=True)
    for row in best_first.head(_MOST_MACHINE_POINTS).to_dicts():
        yield (
            f"The machine {row['machine']!r} has an AUC of {number(row['auc'])} (95% interval "
            f"{span(row['lower'], row['upper'])}). Of the people, {row['n_better']:,} did clearly "
            f"better, {row['n_worse']:,} did clearly worse, and {row['n_undecided']:,} cannot be "
            "told from it."
        )
    yield from items_used(*(comparison.partners for comparison in accuracy.comparisons))


def _error_rates(accuracy: Accuracy) -> Iterator[str]:
    if accuracy.pooled_errors is None:
        yield _NO_RATES
        return
    scale, rates = accuracy.ratings.scale, accuracy.pooled_errors.summary
    point = f"{scale.neutral:g}".replace("-", "−")
    why = ", the middle of the scale," if scale.middle == sum(scale.ends) / 2 else ""
    side = "below" if accuracy.ratings.scale.reversed else "above"
    false_matches, misses, inconclusive = (
        f"{percent(rates[name], 1)} ({percent(rates[f'{name}_lower'], 1)} to "
        f"{percent(rates[f'{name}_upper'], 1)})"
        for name in RATES
    )
    yield (
        f"Counting a rating {side} {point}{why} as a call of 'same', the false-match rate is "
        f"{false_matches}, the miss rate {misses} and the inconclusive rate {inconclusive}."
    )


def _cautions(accuracy: Accuracy) -> Iterator[str]:
    people = accuracy.people
    advice = "Their figures mean nothing"
    if accuracy.has_attempts:
        advice += ", and are left out of the group's"
    yield from non_attempt_cautions(accuracy.ratings, accuracy.non_attempts, advice)
    if accuracy.overall.mean < 0.5:
        change = "leave out" if accuracy.ratings.scale.reversed else "add"
        yield (
            f"The mean AUC is below 0.5, though not clearly. If the scale runs the other way, "
            f"{change} {option('reverse', True)}."
        )
    if len(below := people.filter(verdict=BELOW_CHANCE)["person"]):
        yield (
            f"{count(len(below), 'person')} did clearly worse than guessing: {name_some(below)}. "
            "Ask whether they used the scale backwards. Their ratings have not been flipped."
        )
    if len(unskilled := people.filter(note=NO_SKILL)["person"]):
        yield f"For {name_some(unskilled)}, the AUC is above chance, but {NO_SKILL}."
    yield from _for_want_of_ratings(accuracy)


def _for_want_of_ratings(accuracy: Accuracy) -> Iterator[str]:
    people = accuracy.people
    for reason in dict.fromkeys(accuracy.left_out.values()):
        names = [name for name, why in accuracy.left_out.items() if why == reason]
        yield f"No AUC for {name_some(names)}, who {reason.removeprefix('no AUC: ')}."
    is_flat = pl.Series(accuracy.unvarying & (accuracy.non_attempts == ""))
    if len(flat := people.filter(is_flat).drop_nulls("auc")["person"]):
        yield f"{name_some(flat)} gave every item the same rating, which is an AUC of 0.5."
    few = people.drop_nulls("auc").filter(pl.min_horizontal("n_same", "n_different") < FEW_ITEMS)
    if few.height:
        yield (
            f"{name_some(few['person'])} rated fewer than {FEW_ITEMS} items of one kind, so read "
            "the interval and not the AUC."
        )
    if accuracy.share_rated < _MOSTLY_RATED:
        yield (
            f"The typical person rated only {percent(accuracy.share_rated)} of the items. An AUC "
            "does not allow for how hard they were, so people compare fairly only if their items "
            "were drawn at random."
        )
    for comparison in accuracy.comparisons:
        if unscored := comparison.partners.unscored:
            yield (
                f"The machine {comparison.name!r} has no score for {name_some(unscored, 3)}. It is "
                "compared with people on the other items."
            )


def sections(accuracy: Accuracy) -> list[Section]:
    parts = [
        Section("People", [charts.ranked_intervals(accuracy), to_act_on(accuracy)]),
        Section("Accuracy", [charts.roc_curves(accuracy), charts.scale_use(accuracy)]),
        Section("Error rates", _error_rate_blocks(accuracy)),
    ]
    if marking := accuracy.marking:
        against_the_key = [marked.in_view(marking, "people.csv")]
        against_the_key += marked.appendix(marking, "items.csv")
        parts = against_the_key + parts if marking.rules.most else parts + against_the_key
    parts += item_group_sections(accuracy.item_groups)
    if accuracy.by_group:
        scope = "These comparisons hold for this test's items. Other items may suit a group better."
        parts.append(Section("Groups", [*group_blocks(accuracy.by_group, AUC), scope]))
    if accuracy.machines is not None:
        note = (
            "The counts are of people whose 95% interval for the difference from the machine, on "
            "the items that both judged, lies above zero, spans it, or lies below it. Each "
            "person's figures are in versus.csv."
        )
        counts = {f"n_{name}": f"people_{name}" for name in ("better", "undecided", "worse")}
        table = Table("Each machine", accuracy.machines.rename(counts), note, "machines.csv")
        parts.append(Section("Machines", [table]))
    return [*parts, Section("Items", _items(accuracy)), Section("Each person", _people(accuracy))]


def _error_rate_blocks(accuracy: Accuracy) -> list[Block]:
    if accuracy.rates is None:
        return [_NO_RATES]
    note = (
        "False matches are a share of the different-identity pairs, misses of the same-identity "
        "pairs, and inconclusives of all. The 95% intervals allow for other people and other items."
    )
    shown = accuracy.rates.with_columns(pl.col("measure").str.replace_all("_", " "))
    table = Table("All ratings together", shown, note, "rates.csv")
    enough = accuracy.scored.height >= _FEWEST_FOR_SCATTER
    return [table, charts.error_rates(accuracy)] if enough else [table]


def _items(accuracy: Accuracy) -> list[Block]:
    hardest = accuracy.items.drop_nulls("auc").sort("auc", maintain_order=True)
    blocks: list[Block] = []
    if len(misleading := hardest.filter("misleading")["item"]):
        blocks.append(
            f"People rated {count(len(misleading), 'item')} more like the other kind: "
            f"{name_some(misleading)}. A hard pair can do that, and so can a mistake in the "
            "truth, so check the truth."
        )
    identity = pl.col("same").replace_strict({1: "same", 0: "different"}).alias("identity")
    shown = hardest.select("item", identity, "n_people", "mean_rating", "auc")
    note = "An item's AUC is how often people ordered it rightly against items of the other kind."
    return [*blocks, Table("The hardest items", shown, note, "items.csv", _HARDEST_SHOWN)]


def _people(accuracy: Accuracy) -> list[Block]:
    people = accuracy.people.select(
        pl.exclude("se", "n_same", "n_different", "bias", "^.*_rate_.*$", "result", "reason")
    )
    on_verdicts = "The verdict sets the interval against guessing."
    if _has_results(accuracy):
        people = people.rename({"verdict": "against_guessing"})
        people.insert_column(1, accuracy.people["result"])
        on_verdicts = "The result follows from the rules, and not from being above chance."
    ranked = people.drop_nulls("auc").sort("auc", descending=True, maintain_order=True)
    note = (
        f"With 95% intervals. {on_verdicts} Skill is the figure by which a policy weighs people. "
        "It uses the whole scale, and pulls a short record towards the group."
    )
    if accuracy.errors:
        note += (
            " D prime is how far apart a person's calls put the two kinds of pair. A leaning above "
            "0 is towards 'same'. The rates' intervals are in people.csv."
        )
    blocks: list[Block] = [Table("Highest AUC first", ranked, note, "people.csv")]
    if accuracy.left_out:
        without = people.filter(pl.col("auc").is_null()).select("person", "n_items", "note")
        note = "An AUC needs at least one rating of each kind of item."
        blocks.insert(0, Table("People without an AUC", without, note, "people.csv"))
    return blocks


PAGE = Page("Accuracy of ratings", findings, sections, methods)

"""The accuracy report's figures and tables, in order."""

import polars as pl

from facegauge.errors import name_some
from facegauge.report.groups import group_blocks
from facegauge.report.page import Block, Section, Table
from facegauge.report.pages.accuracy import charts
from facegauge.report.pages.accuracy.findings import AUC
from facegauge.spelling import option
from facegauge.teams.accuracy.analysis import Accuracy
from facegauge.words import count

_HARDEST_SHOWN = 10
_FEWEST_FOR_SCATTER = 5


def sections(found: Accuracy) -> list[Section]:
    overview: list[Block] = [
        charts.ranked_intervals(found),
        charts.roc_curves(found),
        charts.scale_use(found),
    ]
    parts = [Section("Accuracy", overview), Section("Error rates", _error_rates(found))]
    if found.by_group:
        scope = "These comparisons hold for this test's items. Other items may suit a group better."
        parts.append(Section("Groups", [*group_blocks(found.by_group, AUC), scope]))
    if found.machines is not None:
        note = (
            "The counts are of people whose 95% interval for the difference from the machine, on "
            "the items that both judged, lies above zero, spans it, or lies below it. Each "
            "person's figures are in versus.csv."
        )
        counts = {f"n_{each}": f"people_{each}" for each in ("better", "undecided", "worse")}
        table = Table("Each machine", found.machines.rename(counts), note, "machines.csv")
        parts.append(Section("Machines", [table]))
    return [*parts, Section("Items", _items(found)), Section("People", _people(found))]


def _error_rates(found: Accuracy) -> list[Block]:
    if found.rates is None:
        return [
            "The scale's middle is not plain from these ratings. For error rates, give the rating "
            f"that means 'cannot tell' with {option('neutral')}."
        ]
    note = (
        "False matches are a share of the different-identity pairs, misses of the same-identity "
        "pairs, and inconclusives of all. The 95% intervals allow for other people and other items."
    )
    shown = found.rates.with_columns(pl.col("measure").str.replace_all("_", " "))
    table = Table("All ratings together", shown, note, "rates.csv")
    enough = found.people["auc"].count() >= _FEWEST_FOR_SCATTER
    return [table, charts.error_rates(found)] if enough else [table]


def _items(found: Accuracy) -> list[Block]:
    hardest = found.items.drop_nulls("auc").sort("auc", maintain_order=True)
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


def _people(found: Accuracy) -> list[Block]:
    people = found.people.select(pl.exclude("se", "n_same", "n_different", "^.*_rate_.*$"))
    ranked = people.drop_nulls("auc").sort("auc", descending=True, maintain_order=True)
    note = "With 95% intervals. The verdict sets the interval against guessing."
    if found.errors:
        note += (
            " D prime is how far apart a person's calls put the two kinds of pair. A bias above 0 "
            "leans towards 'different'. The rates' intervals are in people.csv."
        )
    blocks: list[Block] = [Table("Highest AUC first", ranked, note, "people.csv")]
    if found.left_out:
        without = people.filter(pl.col("auc").is_null()).select("person", "n_items", "note")
        note = "An AUC needs at least one rating of each kind of item."
        blocks.insert(0, Table("People without an AUC", without, note, "people.csv"))
    return blocks

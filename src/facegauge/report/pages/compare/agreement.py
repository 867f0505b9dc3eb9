"""Words and figures for two calibrations of the same items, whoever they were made on."""

from collections.abc import Mapping
from math import isnan
from typing import Any, Literal

import polars as pl

from facegauge.measure.compare.banks import ROUGH_SE, Agreement
from facegauge.measure.link import DRIFT_LOGITS
from facegauge.report.page import Chart, Table, Tile
from facegauge.report.palette import BLUE, GREY, VERMILION
from facegauge.report.scale_charts import against_identity
from facegauge.words import count, number, span

#: A drift whose standard error is above this goes unnoticed unless it is huge.
_TELLING_SE = 0.5
#: More drifting items than this share are a pattern, and not a few strays.
_MANY_DRIFTING = 0.1
_CLEARLY = 0.01
_MOST_ROWS = 10


def verdict(found: Agreement) -> Literal["agree", "mostly", "differ", "unknown"]:
    n_drifting, n_items = found.summary["n_drifting"], found.items.height
    scatter = _clear_scatter(found.summary)
    if n_drifting > _MANY_DRIFTING * n_items or scatter > DRIFT_LOGITS:
        return "differ"
    if n_drifting or scatter > DRIFT_LOGITS / 2:
        return "mostly"
    if (found.drift_se > _TELLING_SE).sum() > n_items / 2:
        return "unknown"
    return "agree"


def on_difficulties(summary: Mapping[str, Any]) -> str:
    drifting = (
        f"Of {count(summary['n_common'], 'item')}, {summary['n_drifting'] or 'none'} clearly "
        f"differ{'s' * (summary['n_drifting'] < 2)} by over {DRIFT_LOGITS} logit."
    )
    if (scatter := _clear_scatter(summary)) > DRIFT_LOGITS / 2:
        drifting += f" Beyond known sampling error, an item typically differs by {number(scatter)}."
    if isnan(summary["difficulty_r"]):
        return f"too few difficulties are firm enough to correlate. {drifting}"
    expected = summary["expected_difficulty_r"]
    luck = f", where sampling error alone would give about {number(expected)}" * (
        not isnan(expected)
    )
    return f"item difficulties correlate at {number(summary['difficulty_r'])}{luck}. {drifting}"


def _clear_scatter(summary: Mapping[str, Any]) -> float:
    """Many small drifts can add up to a clear one, though no single item stands out."""
    return float(summary["drift_sd"]) if summary["drift_p"] < _CLEARLY else 0.0


def difficulty_tile(name: str, summary: Mapping[str, Any]) -> Tile:
    interval = span(summary["difficulty_r_lower"], summary["difficulty_r_upper"])
    return Tile(name, f"r = {number(summary['difficulty_r'])}", f"95% interval {interval}")


def automatic(found: Agreement) -> str:
    """Why the correlation of abilities is no evidence."""
    why = (
        "Under Rasch, ability rises with the total score whatever the difficulties, so people who "
        "answered the same items keep their order under any bank"
        if found.is_plain_rasch
        else "Both abilities rest mainly on how many of the same answers were right"
    )
    return f"{why}: a correlation near 1 is automatic. The item difficulties are the real test."


def difficulty_chart(name: str, found: Agreement, x_label: str, y_label: str) -> Chart:
    rough = ~pl.col("drifting") & pl.lit(pl.Series(found.drift_se >= ROUGH_SE))
    kinds = (
        (rough, "too rough to tell", ".", GREY),
        (~rough & ~pl.col("drifting"), "steady", "o", BLUE),
        (pl.col("drifting"), "clearly differs", "X", VERMILION),
    )
    sets = [
        (found.items.filter(rule).select("difficulty", "other_difficulty"), label, marker, colour)
        for rule, label, marker, colour in kinds
    ]
    caption = "Each dot is an item, after linking. Items that agree lie near the line."
    return against_identity(name, "Item difficulties", caption, sets, (x_label, y_label))


def drift_table(items: pl.DataFrame, note: str, file: str) -> Table:
    clearest = items.sort(-pl.col("drift").abs() / pl.col("drift_se"), maintain_order=True)
    return Table("The items that differ most clearly", clearest, note, file, _MOST_ROWS)

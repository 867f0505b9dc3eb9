"""How people scored, in plain words."""

import numpy as np
import polars as pl

from facegauge.errors import name_some
from facegauge.measure.score import Scores
from facegauge.report.page import Findings, Tile
from facegauge.words import count, number, percent, span


def findings(scores: Scores) -> Findings:
    summary, scored = scores.summary, scores.people.drop_nulls("ability")
    unscored = scores.people.filter(pl.col("ability").is_null())["person"]
    points, cautions = [], list(scores.bank.cautions)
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
            f"{summary['n_undecided']:,} came too close to the pass mark to call."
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
    if perfect := scored.filter(pl.col("proportion_correct") == 1).height:
        points.append(f"{count(perfect, unit)} got everything right; a harder test would say more.")
    if scores.options.method in ("eap", "map"):
        cautions.append(
            f"{scores.options.method.upper()} pulls each score towards the calibration group's "
            "mean, which understates strong people and flatters weak ones. Percentiles and "
            "verdicts use WLE."
        )
    return Findings(headline, points, cautions, tiles)


def mark_in_words(scores: Scores) -> str:
    share = float(scores.bank.curves.probability(scores.options.pass_mark or 0.0).mean())
    return (
        f"The pass mark is an ability of {number(scores.options.pass_mark)}, or about "
        f"{percent(share)} right on the whole bank. A pass or a fail is given only where the "
        f"chance of a wrong call is under {100 * (1 - scores.options.confidence):.3g}%; more "
        "items would settle more cases."
    )

"""A table of an algorithm's scores for pairs of images."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from facegauge.data.pair_scores import PairScores
from facegauge.data.photos import Photos
from facegauge.errors import InputError, name_some
from facegauge.files.table import Table, read_table
from facegauge.numerics.roc import auc
from facegauge.options.declaration import Source
from facegauge.spelling import option

_OPTIONAL = ("identity_1", "identity_2", "group_1", "group_2", "group", "model")


def read_pair_scores(
    source: Source, *, photos: Photos | None = None, reverse: bool = False
) -> PairScores:
    """Read `image_1,image_2,identity_1,identity_2,score`, optional groups and `model`.

    Identities and groups come from `photos` instead, if those are given. A pair that is listed
    more than once, in either order, gets its mean score.
    """
    if isinstance(source, PairScores):
        return source
    table = read_table(
        source,
        what="table of pair scores",
        text=["image_1", "image_2", *_OPTIONAL],
        numbers=["score"],
        optional=[*_OPTIONAL, "score"],
    )
    frame, origin = table.frame, table.origin
    if photos is None:
        labels = _own_labels(table)
    else:
        labels, origin = _labels_of(table, photos), replace(origin, companions=(photos.origin,))
    position = pl.Enum(labels["image"])
    one, other = (pl.col(name).cast(position).to_physical() for name in ("image_1", "image_2"))
    score = pl.col("score") if "score" in frame.columns else pl.lit(None, pl.Float64)
    listed = (
        frame.select(
            low=pl.min_horizontal(one, other),
            high=pl.max_horizontal(one, other),
            score=-score if reverse else score,
        )
        .filter(pl.col("low") != pl.col("high"), pl.col("score").is_finite())
        .group_by("low", "high")
        .agg(pl.col("score").mean())
        .sort("low", "high")
    )
    if listed.is_empty():
        raise InputError(
            "no pair of two images has a score", "Give each pair a `score`.", source=origin.name
        )
    pairs, scores = (
        listed.select("low", "high").to_numpy().astype(np.intp),
        listed["score"].to_numpy(),
    )
    identity = labels["identity"].rank("dense").to_numpy()
    # Scores of pairs picked to be hard can fall somewhat below chance, but not this far.
    if auc(scores, identity[pairs[:, 0]] == identity[pairs[:, 1]]) < 0.4:
        raise InputError(
            "pairs of one identity score as less alike than pairs of two",
            f"Leave out {option('reverse', True)}."
            if reverse
            else f"If the scores are distances, add {option('reverse', True)}.",
            source=origin.name,
        )
    groups = tuple(labels["group"]) if (labels["group"] != "").any() else None
    images, identities = tuple(labels["image"]), tuple(labels["identity"])
    return PairScores(images, identities, pairs, scores, groups, _model(table), origin)


def _labels_of(table: Table, photos: Photos) -> pl.DataFrame:
    groups = photos.groups or ("",) * len(photos.images)
    labels = pl.DataFrame({"image": photos.images, "identity": photos.identities, "group": groups})
    for side in ("image_1", "image_2"):
        if unknown := (~table.frame[side].is_in(photos.images)).arg_true().head(1).to_list():
            cause = f"{table.frame[side][unknown[0]]!r} is not in {photos.origin.name}"
            raise table.error(cause, "Give both the same image ids.", unknown[0])
    return labels


def _own_labels(table: Table) -> pl.DataFrame:
    """Each image once, with its identity and group."""
    for name in ("identity_1", "identity_2"):
        if name not in table.frame.columns or table.frame[name].has_nulls():
            raise InputError(
                f"the column {name!r} is missing or has blanks",
                f"Fill it in, or name a table of each image's identity with {option('labels')}.",
                source=table.origin.name,
            )
    sides = [
        table.frame.select(
            image=f"image_{side}",
            identity=f"identity_{side}",
            group=pl.coalesce(pl.col(f"^group_{side}$"), pl.col("^group$"), pl.lit("")),
        ).unique()
        for side in (1, 2)
    ]
    labels = pl.concat(sides).unique().sort("image")
    if len(torn := labels.filter(pl.col("image").is_duplicated())["image"].unique().sort()):
        raise InputError(
            f"the image {name_some(torn)} has more than one identity or group",
            "Label it the same way in every row; use group_1 and group_2 if pairs cross groups.",
            source=table.origin.name,
        )
    return labels


def _model(table: Table) -> str:
    named = table.frame.get_column("model", default=pl.Series()).drop_nulls().unique()
    if len(named) > 1:
        raise InputError(
            f"the table mixes the models {name_some(sorted(named))}",
            "Keep one model's scores.",
            source=table.origin.name,
        )
    return str(named[0]) if len(named) else Path(table.origin.name).stem

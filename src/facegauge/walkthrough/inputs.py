"""The demo's input files: what a lab would bring, or export from its own tests."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from facegauge.data import Bank, Embeddings, Ratings
from facegauge.data.ids import pick
from facegauge.simulate.gallery import cartoon_gallery
from facegauge.simulate.ratings import RatingTest, rating_test
from facegauge.simulate.responses import triad_test
from facegauge.simulate.training import training_study

N_TRIADS, N_PAIRS, N_NEW_CASES = 225, 84, 40


def write_gallery(folder: Path, seed: int) -> None:
    """Drawn faces, and the vectors that `embed` would give for photographs."""
    gallery = cartoon_gallery(seed=seed)
    for name, jpeg in gallery.photos():
        path = folder / "photos" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(jpeg)
    write_embeddings(folder, gallery.embeddings)


def write_embeddings(folder: Path, seen: Embeddings) -> None:
    labels = {"image": seen.images, "identity": seen.identities, "group": seen.groups}
    vectors = {f"e{at}": column for at, column in enumerate(seen.vectors.T)}
    table = pl.DataFrame(labels | {"model": seen.model} | vectors)
    table.write_parquet(folder / "embeddings.parquet")


def write_responses(folder: Path, seed: int) -> Bank:
    """Returns the true bank, from which later sittings are simulated."""
    test = triad_test(n_items=N_TRIADS, seed=seed)
    test.wide().write_csv(folder / "responses.csv")
    return test.bank


def write_training(folder: Path, truth: Bank, forms: pl.DataFrame, seed: int) -> None:
    study = training_study(truth, forms, seed=seed).table
    study.write_csv(folder / "training.csv")
    study.filter(occasion="after").drop("occasion").write_csv(folder / "exam.csv")


def write_ratings(folder: Path, pairs: pl.DataFrame, seed: int) -> None:
    """Ratings of the built pairs, a roster, and later cases whose truth is unknown."""
    test = rating_test(n_items=N_PAIRS, seed=seed)
    # Each simulated item takes the name of a built pair with the same truth.
    built = np.argsort(pairs["same"].to_numpy(), kind="stable")
    simulated = np.argsort(np.asarray(test.ratings.same), kind="stable")
    names = pick(tuple(pairs["item"]), built[np.argsort(simulated)])
    named = replace(
        test, ratings=replace(test.ratings, items=names), machine=replace(test.machine, items=names)
    )
    write_rating_test(folder, "", named)
    fresh = test.fresh(N_NEW_CASES, seed)
    write_rating_test(folder, "new-", replace(fresh, ratings=replace(fresh.ratings, same=None)))
    people = test.ratings.people
    sites = [("north", "south")[at % 2] for at in range(len(people))]
    pl.DataFrame({"person": people, "site": sites}).write_csv(folder / "roster.csv")


def write_rating_test(folder: Path, prefix: str, test: RatingTest) -> None:
    _long(test.ratings).sort("person", "item").write_csv(folder / f"{prefix}ratings.csv")
    scores = {"item": test.machine.items, "score": test.machine.scores.round(4)}
    table = pl.DataFrame(scores).with_columns(model=pl.lit("algorithm"))
    table.sort("item").write_csv(folder / f"{prefix}machine.csv")


def _long(ratings: Ratings) -> pl.DataFrame:
    rows, columns = np.indices(ratings.values.shape).reshape(2, -1)
    table = {
        "person": pick(ratings.people, rows),
        "item": pick(ratings.items, columns),
        "rating": ratings.values.ravel().astype(np.int64),
    }
    if ratings.same is not None:
        table["same"] = ratings.same[columns].astype(np.int64)
        table["group"] = pick(ratings.groups or (), rows)
    return pl.DataFrame(table)

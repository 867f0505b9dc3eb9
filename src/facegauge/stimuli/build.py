"""Builds a test from a gallery, and audits it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import polars as pl

from facegauge.data import Analysis, Embeddings
from facegauge.data.ids import pick
from facegauge.data.pair_scores import PairScores
from facegauge.data.review import Review
from facegauge.numerics.arrays import Floats, Ints
from facegauge.numerics.roc import auc
from facegauge.stimuli import audit
from facegauge.stimuli.gallery import Gallery, arrange
from facegauge.stimuli.items import item_table, lay_out
from facegauge.stimuli.mining.choose import Supply, choose_items
from facegauge.stimuli.mining.pools import deal_pools
from facegauge.stimuli.mining.shortfall import shortfall, upper_bound
from facegauge.stimuli.recipe import Recipe
from facegauge.stimuli.revision import barred_images, kept_items
from facegauge.stimuli.screening import Suspect, screen

#: Which pair each calls "same". The first is the model itself, taking the test.
_STRATEGIES = ("most_alike", "middle", "least_alike", "learnt")


@dataclass(frozen=True, eq=False)
class Build(Analysis):
    table_names: ClassVar = ("items", "machine", "review", "suspects", "identities", "groups")

    gallery: Gallery
    recipe: Recipe
    #: The item table with the gallery's own image ids.
    chosen: pl.DataFrame
    #: Items by images, as positions in the gallery.
    shown: Ints
    suspected: Sequence[Suspect]
    set_aside: int
    earlier: Review
    #: The prepared file of each image id; None if no photographs were given.
    stimuli: Mapping[str, str] | None = None

    @cached_property
    def items(self) -> pl.DataFrame:
        if self.stimuli is None:
            return self.chosen
        images = pl.col(r"^image_\d$")
        sources = images.name.map(lambda name: name.replace("image", "source"))
        return self.chosen.with_columns(images.replace_strict(self.stimuli), sources)

    @cached_property
    def machine(self) -> pl.DataFrame | None:
        """The choosing model's own scores. They are marked, so that `fuse` will refuse them."""
        if self.recipe.triads:
            return None
        return self.chosen.select(
            "item",
            pl.col("similarity_12").alias("score"),
            pl.col("chosen_by").alias("model"),
            "chosen_by",
        )

    @cached_property
    def review(self) -> pl.DataFrame:
        """The sheet that `build` reads back. Rejected items stay on it, so that they stay out."""
        problem = {suspect.image: suspect.problem for suspect in self.suspected}
        notes = [
            "; ".join(f"image {at}: {problem[image]}" for at, image in places if image in problem)
            for places in (enumerate(row, 1) for row in self.shown.tolist())
        ]
        sheet = self.chosen.select(
            "item",
            pl.lit(None, pl.String).alias("reject"),
            pl.Series("note", [note or None for note in notes], pl.String),
            pl.col(r"^image_\d$"),
            "pool",
            "chosen_by",
        )
        rejected = [
            (entry.item, "yes", "no longer in the test", *entry.images, entry.pool, entry.chosen_by)
            for entry in self.earlier.rejected
        ]
        return pl.concat([sheet, pl.DataFrame(rejected, sheet.schema, orient="row")])

    @cached_property
    def suspects(self) -> pl.DataFrame:
        gallery = self.gallery
        ids = np.repeat(self.chosen["item"].to_numpy(), self.recipe.width)
        item_of = dict(zip(self.shown.ravel().tolist(), ids, strict=True))
        rows = [
            (
                *(gallery.images[suspect.image], gallery.identity_of(suspect.image)),
                suspect.problem,
                *(gallery.images[suspect.other], gallery.identity_of(suspect.other)),
                *(item_of.get(suspect.image), round(suspect.similarity, 6)),
            )
            for suspect in self.suspected
        ]
        text = ("image", "identity", "problem", "other_image", "other_identity", "item")
        schema = {**dict.fromkeys(text, pl.String), "similarity": pl.Float64}
        return pl.DataFrame(rows, schema, orient="row").fill_nan(None)

    @cached_property
    def identities(self) -> pl.DataFrame:
        """The identities that the test shows, the most used first."""
        shown = self.chosen.unpivot(
            pl.selectors.starts_with("identity_"),
            index=["item", "group", "pool"],
            value_name="identity",
        )
        return (
            shown.group_by("identity", "group", "pool")
            .agg(n_items=pl.col("item").n_unique(), n_images=pl.len())
            .sort("n_items", "identity", descending=[True, False])
        )

    @cached_property
    def groups(self) -> pl.DataFrame | None:
        gallery, size = self.gallery, len(self.gallery.group_names)
        if gallery.group_names == ("",):
            return None
        group_of = gallery.group[gallery.identity_starts[:-1]]
        used = np.unique(gallery.identity[self.shown])
        n_items = np.bincount(gallery.group[self.shown[:, 0]], minlength=size)
        columns = {
            "group": [name or None for name in gallery.group_names],
            "n_items": n_items,
            "share_of_items": n_items / len(self.shown),
            "n_identities": np.bincount(group_of),
            "share_of_identities": np.bincount(group_of) / len(group_of),
            "n_identities_shown": np.bincount(group_of[used], minlength=size),
        }
        return pl.DataFrame(columns).sort("n_identities", descending=True, maintain_order=True)

    @cached_property
    def similarities(self) -> Floats:
        """Items by pairs, NaN where unknown. For triads, column i leaves out image i."""
        scores: Floats = self.chosen.select(pl.col(r"^similarity_\d\d$")).to_numpy()[:, ::-1]
        return scores

    @cached_property
    def accuracies(self) -> dict[str, float | None]:
        """Each strategy's accuracy, on the items whose similarities are all known."""
        known = np.isfinite(self.similarities).all(axis=1)
        scores, answer = self.similarities[known], self.chosen["answer"].to_numpy()[known]
        if not len(scores):
            return dict.fromkeys(_STRATEGIES)
        if self.recipe.triads:
            credit = audit.rank_credit(scores, answer - 1)
            learnt = audit.learnt_accuracy(np.sort(scores, axis=1), credit)
            return dict(zip(_STRATEGIES, [*credit.mean(axis=0).tolist(), learnt], strict=True))
        same = answer == "same"
        return {
            "most_alike": audit.top_share_accuracy(scores[:, 0], same),
            "least_alike": audit.top_share_accuracy(-scores[:, 0], same),
            "learnt": audit.learnt_accuracy(scores, np.c_[same, ~same].astype(np.float64)),
        }

    @property
    def chance(self) -> float:
        """The accuracy of the best blind guess."""
        if self.recipe.triads:
            return 1 / 3
        share = float(self.chosen["same"].to_numpy().mean())
        return max(share, 1 - share)

    @property
    def summary(self) -> dict[str, Any]:
        recipe, tricks = self.recipe, dict(self.accuracies)
        summary = {
            "kind": recipe.kind,
            "method": recipe.method,
            "chosen_by": self.gallery.model,
            "n_items": len(self.shown),
            "n_pools": recipe.pools,
            "n_identities": self.identities.height,
            "most_items_per_identity": self.identities["n_items"][0],
            "n_gallery_images": len(self.gallery.images),
            "n_gallery_identities": len(self.gallery.identity_names),
            "n_suspects": len(self.suspected),
            "n_set_aside": self.set_aside,
            "n_items_with_suspects": self.suspects["item"].drop_nulls().n_unique(),
            "n_kept": len(self.earlier.kept),
            "n_rejected": len(self.earlier.rejected),
            "chance": self.chance,
            "machine_accuracy": tricks.pop("most_alike"),
            **{f"{trick}_trick_accuracy": accuracy for trick, accuracy in tricks.items()},
        }
        if not recipe.triads:
            same = self.chosen["same"].to_numpy() == 1
            summary |= {"n_same": same.sum(), "machine_auc": auc(self.similarities[:, 0], same)}
        return summary

    @property
    def source_ids(self) -> tuple[str, ...]:
        """The gallery's id of every image shown, item by item."""
        return pick(self.gallery.images, self.shown.ravel())


def build_test(
    source: Embeddings | PairScores, recipe: Recipe, review: Review, exclude: Sequence[str] = ()
) -> Build:
    gallery = arrange(source)
    barred = barred_images(gallery, review, exclude)
    kept = kept_items(gallery, review, recipe, barred)
    suspects = screen(gallery)

    usable = ~barred
    if not (recipe.keep_suspects or recipe.as_published):
        usable[[suspect.image for suspect in suspects]] = False
    usable[[image for item in kept for image in item]] = True
    set_aside = int(np.count_nonzero(~usable & ~barred))

    fixed = {
        int(gallery.identity[image]): entry.pool - 1
        for item, entry in zip(kept, review.kept, strict=True)
        for image in item
    }
    pools = deal_pools(gallery, usable, recipe.pools, fixed, recipe.seed)
    supply = Supply(gallery, usable, pools, kept)
    new = choose_items(supply, recipe) if recipe.count <= upper_bound(supply, recipe) else None
    if new is None:
        raise shortfall(supply, recipe, set_aside)

    ids, shown = lay_out(gallery, new, pools, review, recipe)
    chosen = item_table(gallery, ids, shown, pools)
    return Build(gallery, recipe, chosen, shown, suspects, set_aside, review)

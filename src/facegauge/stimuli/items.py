"""The item table. Its ids, and its order of rows and images, say nothing about any answer."""

import hashlib
import re
from collections.abc import Sequence
from itertools import combinations

import numpy as np
import polars as pl

from facegauge.data.ids import pick, positions
from facegauge.data.item_kinds import KINDS, ItemKind
from facegauge.data.review import Review
from facegauge.numerics.arrays import Ints
from facegauge.options.stimuli import BuildOptions
from facegauge.stimuli.gallery import Gallery
from facegauge.stimuli.mining.choose import MINERS
from facegauge.stimuli.mining.stock import Item


def lay_out(
    gallery: Gallery, new: Sequence[Item], pools: Ints, review: Review, options: BuildOptions
) -> tuple[list[str], Ints]:
    """The ids, and the images in the order shown. Kept items keep both."""
    width = KINDS[options.kind].n_images
    names = [name for entry in review.kept for name in entry.images]
    kept = positions(names, gallery.images).reshape(-1, width)
    shown = np.array(new, np.intp).reshape(-1, width)
    # With the seed alone, every test of one length would have the same key.
    secret = hashlib.sha256("\n".join(pick(gallery.images, shown.ravel())).encode()).digest()
    rng = np.random.default_rng([options.seed, *secret])
    shown = MINERS[options.kind].shuffled(shown, pools[gallery.identity[shown[:, 0]]], rng)
    ids = [entry.item for entry in review.kept] + _new_ids(review, options, len(shown))
    return ids, np.vstack([kept, rng.permutation(shown)])


def item_table(
    gallery: Gallery, kind: ItemKind, ids: Sequence[str], shown: Ints, pools: Ints
) -> pl.DataFrame:
    identity, places = gallery.identity[shown], range(shown.shape[1])
    columns: dict[str, object] = {"item": ids}
    columns |= {f"image_{at + 1}": pick(gallery.images, shown[:, at]) for at in places}
    columns |= kind.written(kind.keys(identity))
    columns |= {
        f"identity_{at + 1}": pick(gallery.identity_names, identity[:, at]) for at in places
    }
    groups = pick(gallery.group_names, gallery.group[shown[:, 0]])
    columns["group"] = pl.Series([name or None for name in groups], dtype=pl.String)
    columns |= {"pool": pools[identity[:, 0]] + 1, "chosen_by": [gallery.model] * len(ids)}
    for one, other in combinations(places, 2):
        scores = gallery.similarity.between(shown[:, one], shown[:, other])
        columns[f"similarity_{one + 1}{other + 1}"] = scores
    return pl.DataFrame(columns).fill_nan(None)


def _new_ids(review: Review, options: BuildOptions, count: int) -> list[str]:
    """Numbered on from every earlier id, so that old answers cannot be scored on a new item."""
    earlier = [
        found
        for entry in review.items
        if (found := re.fullmatch(r"(.*?)([0-9]{1,9})", entry.item, re.DOTALL))
    ]
    prefix = options.prefix or (earlier[-1][1] if earlier else KINDS[options.kind].prefix)
    last = max((int(found[2]) for found in earlier), default=0)
    digits = max(3, len(str(last + count)))
    return [f"{prefix}{number:0{digits}}" for number in range(last + 1, last + count + 1)]

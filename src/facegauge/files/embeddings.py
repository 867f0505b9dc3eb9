"""An algorithm's vectors, from any source."""

from pathlib import Path

import polars as pl

from facegauge.data import Embeddings
from facegauge.files.grid import label
from facegauge.files.options import Source
from facegauge.files.table import read_table


def read_embeddings(source: Source) -> Embeddings:
    """Read `image,identity`, optional `group` and `model`, and `e0,e1,...`."""
    if isinstance(source, Embeddings):
        return source
    table = read_table(source, what="embeddings", text=["image", "identity"], keep_others=True)
    frame = table.frame
    vectors = frame.select(pl.col(r"^e\d+$").cast(pl.Float32)).to_numpy(order="c")
    model = frame["model"][0] if "model" in frame.columns else Path(table.origin.name).stem
    images, identities = tuple(frame["image"]), tuple(frame["identity"])
    return Embeddings(images, identities, vectors, label(frame, "group"), model, table.origin)

"""`fg.embed`."""

import io
from pathlib import Path

import polars as pl

from facegauge.data import Origin
from facegauge.files.photos import read_photos
from facegauge.files.reading_cache import default_cache
from facegauge.options.stimuli import EmbedOptions
from facegauge.report.pages.embed import PAGE
from facegauge.stimuli.faces.embed import Embedded, embed_photos
from facegauge.stimuli.faces.models import find_weights
from facegauge.verbs.result import Files, Result, part, table, verb


class EmbedResult(Result[Embedded]):
    page = PAGE
    embeddings: pl.DataFrame = part()
    faces: pl.DataFrame = table()
    skipped: pl.DataFrame = table()
    identities: pl.DataFrame = table()

    def data_files(self) -> Files:
        yield from super().data_files()
        self.embeddings.write_parquet(out := io.BytesIO())
        yield "embeddings.parquet", out.getvalue()


@verb(EmbedOptions)
def embed(options: EmbedOptions) -> EmbedResult:
    photos = read_photos(options.images, labelled=not options.unlabelled)
    weights = find_weights(options.model, options.weights and Path(options.weights))
    cache = None if options.no_cache else Path(options.cache or default_cache())
    inputs = [photos.origin, *(Origin(file.name) for file in weights.files)]
    return EmbedResult(embed_photos(photos, weights, cache, options.workers), options, inputs)

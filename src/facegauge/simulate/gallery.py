"""Simulated galleries: embeddings alone, or cartoon faces with embeddings of their features."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from facegauge.data import Embeddings, Origin
from facegauge.data.ids import pick
from facegauge.numerics.arrays import Floats, Ints
from facegauge.simulate.cartoon import FEATURES, SETTING, draw_face
from facegauge.simulate.responses import numbered

_ORIGIN = Origin("simulated gallery")


def embedding_gallery(
    n_identities: int = 150,
    images_each: int = 10,
    *,
    dimensions: int = 64,
    difficulty: float = 1.0,
    n_groups: int = 2,
    seed: int = 0,
) -> Embeddings:
    """Each image is its identity's vector plus noise, `difficulty` times as long on average.

    Images differ in quality, and identities of one group are a little alike.
    """
    rng = np.random.default_rng(seed)
    identity = np.repeat(np.arange(n_identities), images_each)
    centres = rng.standard_normal((n_identities, dimensions), np.float32)
    shared = 0.4 * rng.standard_normal((n_groups, dimensions), np.float32)
    centres += shared[np.arange(n_identities) % n_groups]
    vectors = rng.standard_normal((len(identity), dimensions), np.float32)
    vectors *= difficulty * rng.lognormal(0, 0.12, (len(identity), 1))
    vectors += centres[identity]
    return _labelled(vectors, identity, n_groups, "simulated")


@dataclass(frozen=True, eq=False)
class CartoonGallery:
    """Drawn faces that show no real person. Each array has a row for each image."""

    identity: Ints
    n_groups: int
    #: What belongs to the face, in standard deviations; it varies a little between images.
    features: Floats
    #: What belongs to the picture, from 0 to 1: pose, expression, hair style, clothes, light.
    setting: Floats
    seed: int

    @property
    def embeddings(self) -> Embeddings:
        return self.seen_by("cartoon-a")

    def seen_by(self, model: str, noise: float = 0.7) -> Embeddings:
        """The features as one simulated model measures them. Each name errs in its own way."""
        rng = np.random.default_rng([self.seed, *model.encode()])
        distraction = (self.setting - 0.5) @ rng.normal(0, 0.25, (len(SETTING), len(FEATURES)))
        vectors = self.features + distraction + rng.normal(0, noise, self.features.shape)
        return _labelled(vectors, self.identity, self.n_groups, model)

    def photos(self) -> Iterator[tuple[str, bytes]]:
        """Each image as (its id, which is a relative path; a JPEG 200 wide and 250 high)."""
        groups = (self.identity % self.n_groups).tolist()
        for name, features, setting, group in zip(
            self.embeddings.images, self.features, self.setting, groups, strict=True
        ):
            yield name, draw_face(features, setting, group)


def cartoon_gallery(
    n_identities: int = 150, images_each: int = 6, *, n_groups: int = 2, seed: int = 0
) -> CartoonGallery:
    """The default gallery is large enough for 225 triads in three pools."""
    rng = np.random.default_rng(seed)
    identity = np.repeat(np.arange(n_identities), images_each)
    faces = rng.standard_normal((n_identities, len(FEATURES)))
    features = faces[identity] + rng.normal(0, 0.2, (len(identity), len(FEATURES)))
    setting = rng.random((len(identity), len(SETTING)))
    return CartoonGallery(identity, n_groups, features, setting, seed)


def _labelled(vectors: np.ndarray, identity: Ints, n_groups: int, model: str) -> Embeddings:
    names = pick(numbered("F", int(identity[-1]) + 1), identity)
    shots = (np.arange(len(identity)) - np.searchsorted(identity, identity) + 1).tolist()
    groups = tuple(f"group {number}" for number in (identity % n_groups + 1).tolist())
    return Embeddings(
        images=tuple(f"{name}/{shot}.jpg" for name, shot in zip(names, shots, strict=True)),
        identities=names,
        vectors=vectors.astype(np.float32, copy=False),
        groups=groups if n_groups > 1 else None,
        model=model,
        origin=_ORIGIN,
    )

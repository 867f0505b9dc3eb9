"""Finds copies and suspected label errors, which mining would otherwise pick first."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from facegauge.numerics.arrays import Floats, Ints, row_blocks
from facegauge.stimuli.gallery import Gallery

COPY = "near-duplicate"
SHARED_COPY = "one photograph, two identities"
STRAY = "unlike its identity"
ALIAS = "one person, two identities"

#: A copy is this share of the usual distance between mates from its original, or less.
_COPY_DISTANCE = 0.05
#: Robust standard deviations beyond which an image is out of the ordinary.
_OUTLIER = 3.5
#: Fewer images than this do not show what is ordinary.
_FEWEST_TO_JUDGE = 20
_MOST_COMPARED = 64


@dataclass(frozen=True)
class Suspect:
    image: int
    problem: str
    #: The image to compare it with, and how alike they are.
    other: int
    similarity: float


def screen(gallery: Gallery) -> list[Suspect]:
    """One entry for each suspect image. What is ordinary is learnt from the gallery itself."""
    typical = gallery.mates.typical[np.isfinite(gallery.mates.typical)]
    if not len(typical) or not len(gallery.ordinary_foils):
        return []
    found = list(_copies(gallery, float(np.median(typical))))
    if len(typical) >= _FEWEST_TO_JUDGE:
        strays = list(_strays(gallery, typical))
        found += [*strays, *_aliases(gallery, typical, [suspect.image for suspect in strays])]
    first_reason = {suspect.image: suspect for suspect in reversed(found)}
    return [first_reason[image] for image in sorted(first_reason)]


def _copies(gallery: Gallery, usual: float) -> Iterator[Suspect]:
    perfect, foils, mates = gallery.similarity.perfect, gallery.foils, gallery.mates
    if perfect is None:
        return
    bar = perfect - max(_COPY_DISTANCE * (perfect - usual), gallery.similarity.resolution)
    for problem, others, scores in (
        (SHARED_COPY, foils.index[:, 0], foils.score[:, 0]),
        (COPY, mates.earlier, mates.earlier_score),
    ):
        for image in np.flatnonzero(scores >= bar).tolist():
            yield Suspect(image, problem, int(others[image]), float(scores[image]))


def _strays(gallery: Gallery, typical: Floats) -> Iterator[Suspect]:
    """Images that are far less like their mates than is usual, and more like a stranger."""
    centre, spread = _centre_and_spread(typical)
    midway = (centre + float(np.median(gallery.ordinary_foils))) / 2
    strays = np.flatnonzero(gallery.mates.typical < min(centre - _OUTLIER * spread, midway))
    # Its true identity may be in any group.
    for part in row_blocks(len(strays), len(gallery.images), 1 << 22):
        scores = np.nan_to_num(gallery.foil_block(strays[part], slice(None)), nan=-np.inf)
        for image, row in zip(strays[part].tolist(), scores, strict=True):
            if row.max() > gallery.mates.typical[image]:
                yield Suspect(image, STRAY, int(row.argmax()), float(row.max()))


def _aliases(gallery: Gallery, typical: Floats, strays: list[int]) -> Iterator[Suspect]:
    """The smaller of two identities that are as alike as mates, and far more than look-alikes."""
    nearest, closest = gallery.foils.index[:, 0], gallery.foils.score[:, 0].astype(np.float64)
    # Identities count once each, so that a large one does not set what is ordinary.
    closest_of_identity = np.maximum.reduceat(closest, gallery.identity_starts[:-1])
    centre, spread = _centre_and_spread(closest_of_identity[np.isfinite(closest_of_identity)])
    as_mates = float(np.quantile(typical, 0.05))
    too_close = closest > max(centre + _OUTLIER * spread, as_mates)
    too_close[strays] = False
    too_close &= ~np.isin(nearest, strays)
    links = np.sort(gallery.identity[np.c_[np.flatnonzero(too_close), nearest[too_close]]], axis=1)
    for link in np.unique(links, axis=0).tolist():
        larger, smaller = sorted((_members(gallery, one) for one in link), key=len, reverse=True)
        scores = gallery.similarity.block(smaller, larger[:_MOST_COMPARED])
        if np.isfinite(scores).any() and np.nanmedian(scores) >= as_mates:
            for image, row in zip(smaller.tolist(), scores, strict=True):
                best = int(np.nan_to_num(row, nan=-np.inf).argmax())
                yield Suspect(image, ALIAS, int(larger[best]), float(row[best]))


def _members(gallery: Gallery, identity: int) -> Ints:
    return np.arange(*gallery.identity_starts[identity : identity + 2])


def _centre_and_spread(values: Floats) -> tuple[float, float]:
    """The median, and the median deviation as a normal distribution's standard deviation."""
    centre = float(np.median(values))
    return centre, 1.4826 * float(np.median(np.abs(values - centre)))

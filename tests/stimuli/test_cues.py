"""Cues that are not identity: planted, found, and chosen away."""

import io
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from PIL import Image

import facegauge as fg
from facegauge.simulate.gallery import cued_gallery, embedding_gallery

COUNTS = {"triads": 90, "pairs": 84, "lists": 40}


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cued")
    return cued_gallery(folder), folder


def pixels_of(built, column):
    files = dict(built.data_files())
    return [np.asarray(Image.open(io.BytesIO(files[name])), float) for name in built.items[column]]


@pytest.mark.slow
@pytest.mark.parametrize("kind", COUNTS)
def test_planted_cues_are_found_and_brought_to_chance(planted, kind):
    gallery, folder = planted

    def edges(method):
        cues = fg.build(gallery, images=folder, kind=kind, count=COUNTS[kind], method=method).cues
        return dict(cues.select("cue", (pl.col("accuracy") - pl.col("chance")).round(9)).rows())

    found, left = edges("hardest"), edges("balanced")
    assert found["brightness"] > 0.15
    assert found["date"] > 0.15 or kind == "lists", "a list's mate is from another day in any case"
    assert max(left["date"], left["brightness"]) <= 0.05


@pytest.mark.slow
def test_the_finished_triads_defeat_a_taker_who_goes_by_date_or_brightness(planted):
    gallery, folder = planted
    built = fg.build(gallery, images=folder, count=90)
    dates = dict(zip(gallery.images, gallery.attributes["date"], strict=True))
    days = np.vectorize(dates.get)(built.items.select("^source_.*$").to_numpy())
    light = np.array(
        [[each.mean() for each in pixels_of(built, f"image_{n}")] for n in (1, 2, 3)]
    ).T
    odd = built.items["answer"].to_numpy() - 1
    for others in (
        np.roll(days, 1, 1) != np.roll(days, 2, 1),
        np.abs(np.roll(light, 1, 1) - np.roll(light, 2, 1)),
    ):
        picks = others == others.min(axis=1, keepdims=True)
        assert (picks[np.arange(90), odd] / picks.sum(axis=1)).mean() == pytest.approx(
            1 / 3, abs=0.05
        )
    assert built.items.select("^image_.*$").unpivot()["value"].is_unique().all()
    assert (
        max(built.summary[f"{rank}_trick_accuracy"] for rank in ("middle", "least_alike")) <= 1 / 3
    )


def test_one_neutral_and_one_smiling_image_each_leads_the_report():
    gallery = embedding_gallery(150, 2)
    gallery = replace(
        gallery, attributes=pl.DataFrame({"expression": ["neutral", "smiling"] * 150})
    )
    triads, pairs = (fg.build(gallery, kind=kind, count=50) for kind in ("triads", "pairs"))
    assert triads.findings.headline.startswith("The images' expression")
    assert triads.summary["best_cue_accuracy"] == pytest.approx(0.5)
    assert pairs.summary["best_cue_accuracy"] <= 0.55


def test_columns_that_only_name_a_person_or_an_image_are_no_cues():
    gallery = embedding_gallery(60, 4)
    columns = {"name": gallery.identities, "file": gallery.images, "row": map(str, range(240))}
    gallery = replace(gallery, attributes=pl.DataFrame({k: list(v) for k, v in columns.items()}))
    assert fg.build(gallery, count=20).cues.is_empty()
    gallery = replace(gallery, attributes=pl.DataFrame({"session": gallery.identities}))
    assert fg.build(gallery, count=20).summary["best_cue_accuracy"] == pytest.approx(1)


@pytest.mark.slow
def test_a_manifest_beside_the_photographs_gives_the_attributes(planted, tmp_path):
    gallery, folder = planted
    labels = {"image": gallery.images, "identity": gallery.identities}
    pl.DataFrame(labels).hstack(gallery.attributes).reverse().write_csv(
        manifest := folder / "list.txt"
    )
    bare = replace(gallery, attributes=pl.DataFrame())
    assert fg.build(bare, images=manifest, count=20).items.equals(
        fg.build(gallery, images=folder, count=20).items
    )


@pytest.mark.slow
def test_a_probe_is_degraded_and_faces_are_masked_with_the_originals_untouched(planted):
    gallery, folder = planted
    before = [(folder / name).read_bytes() for name in gallery.images]
    faces = pl.DataFrame({"image": gallery.images}).with_columns(
        left=0.2, top=0.25, right=0.8, bottom=0.8
    )
    asked = {
        "kind": "pairs",
        "count": 6,
        "method": "hardest",
        "images": folder,
        "faces": faces,
        "mask": True,
    }
    plain, degraded = fg.build(gallery, **asked), fg.build(gallery, cctv=40, **asked)
    for column, differs in (("image_1", True), ("image_2", False)):
        for was, now in zip(pixels_of(plain, column), pixels_of(degraded, column), strict=True):
            assert np.abs(was[:60, :40] - 128).max() < 3
            edges = [np.abs(np.diff(each, axis=1)).max() for each in (was, now)]
            assert edges[1] < edges[0] / 2 if differs else (was == now).all()
    assert before == [(folder / name).read_bytes() for name in gallery.images]


def test_our_own_processing_adds_no_bars_and_stretches_no_deep_image(tmp_path):
    gallery = embedding_gallery(12, 2, n_groups=1)
    levels = dict(zip(gallery.images, range(300, 4096, 160), strict=True))
    for at, (name, level) in enumerate(levels.items()):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        flat = np.full((60, 30 + 10 * at), level, np.uint16)
        Image.fromarray(flat).save(tmp_path / name, "PNG")
    built = fg.build(gallery, images=tmp_path, count=6, height=50, keep_suspects=True)
    for source, picture in zip(built.items["source_1"], pixels_of(built, "image_1"), strict=True):
        assert picture == pytest.approx(255 * levels[source] / 4096, abs=2)


def test_a_replacement_that_uses_more_bits_is_not_clipped(tmp_path, monkeypatch):
    gallery = embedding_gallery(12, 3, n_groups=1)

    def paint(name, level):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.fromarray(np.full((60, 48), level, np.uint16)).save(tmp_path / name, "PNG")

    def replace_one(cues, shown, *_):
        identity = cues.gallery.identity
        mates = np.setdiff1d(np.flatnonzero(identity == identity[shown[0, 0]]), shown)
        shown[0, 0] = mates[0]
        paint(cues.gallery.images[mates[0]], 3000)
        return shown

    for name in gallery.images:
        paint(name, 1000)
    monkeypatch.setattr("facegauge.stimuli.build.analysis.without_cues", replace_one)
    built = fg.build(gallery, images=tmp_path, count=2, height=50, keep_suspects=True)
    deeper, other = pixels_of(built, "image_1")
    assert deeper == pytest.approx(255 * 3000 / 4096, abs=2)
    assert other == pytest.approx(255 * 1000 / 4096, abs=2)

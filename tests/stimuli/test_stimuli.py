"""Decoding photographs, and preparing them to be shown."""

import io
import json
import re

import numpy as np
import polars as pl
import pytest
from PIL import ExifTags, Image, ImageCms

import facegauge as fg
from facegauge.io.images import UnusableImageError, decode
from facegauge.io.stimuli import Stimuli
from facegauge.simulate.gallery import cartoon_gallery
from facegauge.stimuli.build import contact_sheets
from tests.stimuli import plain

FACES = cartoon_gallery(16, 4)


def encoded(picture, kind="PNG", **options):
    out = io.BytesIO()
    picture.save(out, kind, **options)
    return out.getvalue()


def pixels(data):
    return np.asarray(Image.open(io.BytesIO(data)).convert("RGB"), float)


@pytest.fixture
def photos(tmp_path):
    for name, jpeg in FACES.photos():
        (tmp_path / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "photos" / name).write_bytes(jpeg)
    return tmp_path / "photos"


@pytest.mark.slow
def test_stimuli_are_uniform_anonymous_and_the_right_pictures(run, photos, tmp_path):
    plain.as_frame(FACES.embeddings).write_csv(tmp_path / "model.csv")
    out = tmp_path / "test"
    run(
        "build",
        tmp_path / "model.csv",
        "--count",
        9,
        "--images",
        photos,
        "--height",
        250,
        "--out",
        out,
    )
    items = pl.read_csv(out / "items.csv")
    for n in (1, 2, 3):
        for name, source in items.select(f"image_{n}", f"source_{n}").rows():
            assert re.fullmatch(r"stimuli/[0-9a-f]{20}\.jpg", name)
            difference = pixels((out / name).read_bytes()) - pixels((photos / source).read_bytes())
            assert np.abs(difference).mean() < 1
    assert len(list((out / "stimuli").iterdir())) == 27
    assert (out / "report.html").read_text().count("data:image/jpeg") >= 27
    assert json.loads((out / "timeline_variables.json").read_bytes()) == items.to_dicts()
    # PsychoPy makes a variable of each header.
    assert all(name.isidentifier() for name in items.columns)


@pytest.mark.slow
def test_long_tests_continue_on_further_sheets(photos, monkeypatch):
    monkeypatch.setattr(contact_sheets, "_ITEMS_PER_PAGE", 4)
    built = fg.build(FACES.embeddings, count=10, kind="pairs", images=photos, prefix="<b>")
    pages = dict(built.report_files())
    del pages["report.html"]
    assert sorted(pages) == ["contact-sheet-2.html", "contact-sheet-3.html"]
    assert pages["contact-sheet-3.html"].count(b"&lt;b&gt;0") == 2


@pytest.mark.slow
def test_a_missing_or_broken_photograph_leaves_no_result(photos, tmp_path):
    built = fg.build(FACES.embeddings, count=9, images=photos)
    victim = photos / list(built.analysis.files)[5]
    victim.write_bytes(victim.read_bytes()[:900])
    with pytest.raises(fg.InputError, match="cut short"):
        built.save(tmp_path / "test")
    assert not (tmp_path / "test").exists()
    victim.unlink()
    with pytest.raises(fg.InputError, match="is not in this folder"):
        fg.build(FACES.embeddings, count=9, images=photos)


def prepare(folder, data, **options):
    (folder / "photo").write_bytes(data)
    stimuli = Stimuli(folder, 100, **options)
    return next(stimuli.files(stimuli.name_files(["photo"])))[1]


def test_metadata_is_stripped(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Artist] = "secret"
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    marks = {"exif": exif, "comment": "secret", "xmp": b"secret", "icc_profile": profile}
    jpeg = prepare(tmp_path, encoded(Image.new("RGB", (80, 100), "red"), "JPEG", **marks))
    assert b"secret" not in jpeg
    assert [name for name, _ in Image.open(io.BytesIO(jpeg)).applist] == ["APP0"]


@pytest.mark.parametrize("size", [(1, 1), (900, 3), (3, 900), (600, 600), (333, 777)])
def test_any_shape_becomes_one_size(tmp_path, size):
    shown = pixels(prepare(tmp_path, encoded(Image.new("RGB", size, "red")), grey=True))
    assert shown.shape == (100, 80, 3)
    assert np.ptp(shown, axis=2).max() == 0


def test_crop_follows_the_face(tmp_path):
    picture = Image.new("RGB", (1000, 600), "blue")
    picture.paste("red", (800, 100, 900, 200))
    shown = pixels(prepare(tmp_path, encoded(picture), faces={"photo": (0.8, 1 / 6, 0.9, 1 / 3)}))
    rows, columns = np.nonzero(shown[:, :, 0] > 128)
    assert columns.mean() == pytest.approx(39.5, abs=1)
    assert np.ptp(rows) == pytest.approx(55, abs=2)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_exif_rotation(kind):
    upright = Image.new("RGB", (40, 60), "white")
    upright.paste("black", (0, 0, 20, 20))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    stored = encoded(upright.transpose(Image.Transpose.ROTATE_90), kind, exif=exif)
    assert np.abs(np.asarray(decode(stored, 100), float) - upright).mean() < 4


@pytest.mark.parametrize(
    ("mode", "kind"),
    [
        ("L", "PPM"),
        ("P", "GIF"),
        ("RGBA", "PNG"),
        ("LA", "PNG"),
        ("CMYK", "JPEG"),
        ("I;16", "PNG"),
        ("I;16", "PPM"),
    ],
)
def test_grey_levels_survive_every_mode(mode, kind):
    ramp = np.tile(np.arange(256, dtype=np.uint8), (16, 1))
    deep = Image.fromarray(ramp.astype(np.uint16) * 257)
    picture = deep if mode == "I;16" else Image.fromarray(ramp).convert(mode)
    assert (
        np.abs(np.asarray(decode(encoded(picture, kind), 300), float) - ramp[..., None]).max() < 4
    )


def test_large_pictures_are_reduced_and_absurd_ones_refused():
    assert decode(encoded(Image.new("L", (4000, 6000)), "JPEG"), 600).size == (400, 600)
    for side in (12_500, 60_000):
        with pytest.raises(UnusableImageError, match="larger than 150 megapixels"):
            decode(f"P5 {side} {side} 255 ".encode(), 600)

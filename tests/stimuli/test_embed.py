import hashlib
import io
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image

import facegauge as fg
from facegauge.io.images import UnusableImageError, decode
from facegauge.io.photos import read_photos
from facegauge.progress import listener
from facegauge.stats.roc import auc
from facegauge.stimuli.embed import models
from facegauge.stimuli.embed.models import SFACE_FILES
from tests.project.test_methods import check_methods
from tests.project.test_openings import check_opening


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture(scope="module")
def stand_in_folder(tmp_path_factory):
    for module in ("cv2", "joblib", "onnx"):
        pytest.importorskip(module)
    from tests.stimuli.stand_ins import write_stand_ins

    folder = tmp_path_factory.mktemp("weights")
    write_stand_ins(folder)
    return folder


@pytest.fixture
def stand_ins(stand_in_folder, monkeypatch):
    own = [
        hashlib.sha256((stand_in_folder / name).read_bytes()).hexdigest() for name in SFACE_FILES
    ]
    monkeypatch.setattr(models, "SFACE_SHA256", own)
    return stand_in_folder


def draw(path, marks=((0.5, 0.5),), colour=(0, 90, 200), size=(640, 800)):
    """A picture with a red mark, amid a patch of colour, for each stand-in face."""
    picture, unit = Image.new("RGB", size, "white"), max(size) / 320
    for x, y in np.array(marks).reshape(-1, 2) * size:
        for fill, reach in ((colour, 75 * unit), ("red", 10 * unit)):
            picture.paste(fill, tuple(map(round, (x - reach, y - reach, x + reach, y + reach))))
    path.parent.mkdir(parents=True, exist_ok=True)
    picture.save(path)


@pytest.fixture
def photos(tmp_path):
    for n in range(8):
        draw(tmp_path / "photos" / f"00{n // 2}" / f"{n}.png", colour=(9 * n, n // 2 * 60, 200))
    return tmp_path / "photos"


@pytest.mark.slow
def test_the_report_opens_with_what_could_not_be_used(stand_ins, photos):
    draw(photos / "000" / "empty.png", marks=())
    page = fg.embed(photos, weights=stand_ins).html()
    check_opening(page)
    assert "8 vectors, with 1 image left out" in check_methods(page)
    assert "could not use 1 photograph" in page
    assert "000/empty.png" in page.partition('<details id="appendix">')[0]


@pytest.mark.slow
@pytest.mark.parametrize("size", [(200, 250), (3000, 2400)])
def test_opencv_gets_the_right_place_scale_and_colours(stand_ins, tmp_path, size):
    draw(tmp_path / "photos" / "a" / "1.png", [(0.65, 0.4)], size=size)
    found = fg.embed(tmp_path / "photos", weights=stand_ins)
    left, top, right, bottom = found.faces.row(0)[1:]
    assert [(left + right) / 2, (top + bottom) / 2] == pytest.approx([0.65, 0.4], abs=0.03)
    assert (right - left) * size[0] == pytest.approx(128 / 320 * max(size), rel=0.02)
    parts = found.embeddings.select(pl.col(r"^e\d+$")).to_numpy().reshape(3, 4, 4)
    assert parts[:, 1, 0] == pytest.approx([0, 90, 200], abs=2)
    assert parts[0, 2, 1:3].sum() > 50


def test_a_phones_photographs_are_read_upright():
    """Both are red on the left and blue on the right, and marked as turned a quarter."""
    pytest.importorskip("pillow_heif")
    picture, exif, avif = Image.new("RGB", (96, 64), "blue"), Image.Exif(), io.BytesIO()
    picture.paste("red", (0, 0, 48, 64))
    exif[274] = 6
    picture.save(avif, "AVIF", exif=exif)
    heic = (Path(__file__).parents[1] / "fixtures/turned.heic").read_bytes()
    for data in (avif.getvalue(), heic):
        read = decode(data, 1000)
        assert read.size == (64, 96)
        assert read.getpixel((32, 10)) == pytest.approx((255, 0, 0), abs=12)
        # The HEIC file's last 36 bytes are only its Exif block, so the cut must go deeper.
        with pytest.raises(UnusableImageError, match="unreadable"):
            decode(data[:-60], 1000)


@pytest.mark.slow
def test_every_image_is_accounted_for(run, stand_ins, photos, tmp_path):
    draw(photos / "000" / "empty.jpg", [])
    draw(photos / "000" / "two.JPG", [(0.5, 0.25), (0.5, 0.75)])
    draw(photos / "loose.png")
    draw(photos / "000" / "old" / "deep.png")
    for name in ("000/broken.jpg", "000/._0.png", "000/notes.txt", "000/phone.heic"):
        (photos / name).write_bytes(b"not an image")
    out = tmp_path / "out"
    assert "Left out 6 images" in run("embed", photos, "--weights", stand_ins, "--out", out)
    assert dict(pl.read_csv(out / "skipped.csv").select("image", "reason").rows()) == {
        "000/broken.jpg": "unreadable (not a known image format)",
        "000/empty.jpg": "no face found",
        "000/phone.heic": "unreadable (not a known image format)",
        "000/two.JPG": "several faces (2)",
        "000/old/deep.png": "not directly inside an identity's folder",
        "loose.png": "not directly inside an identity's folder",
    }
    table = pl.read_parquet(out / "embeddings.parquet")
    assert table.select("image", "identity", "model").rows() == [
        (f"00{n // 2}/{n}.png", f"00{n // 2}", "sface") for n in range(8)
    ]
    options = ("--count", 2, "--method", "hardest", "--images", photos, "--crop", "--no-report")
    run("build", out / "embeddings.parquet", *options, "--out", tmp_path / "test")
    assert pl.read_csv(tmp_path / "test" / "items.csv")["chosen_by"].to_list() == ["sface"] * 2


def test_build_takes_the_result(stand_ins, photos):
    embedded = fg.embed(photos, weights=stand_ins)
    built = fg.build(embedded, count=2, method="hardest", images=photos, crop=True)
    assert built.summary["chosen_by"] == "sface"
    assert sum(name.startswith("stimuli/") for name, _ in built.data_files()) == 6


@pytest.mark.slow
def test_no_work_is_repeated_or_lost(stand_ins, photos, tmp_path):
    def interrupt(task, done, total):
        if task == "Embedding faces" and done == 5:
            raise KeyboardInterrupt

    token = listener.set(interrupt)
    with pytest.raises(KeyboardInterrupt):
        fg.embed(photos, weights=stand_ins)
    listener.reset(token)
    resumed = fg.embed(photos, weights=stand_ins)
    assert resumed.summary["n_from_cache"] == 5
    assert resumed.embeddings.equals(fg.embed(photos, weights=stand_ins, no_cache=True).embeddings)

    entries = [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]
    assert not any(
        resumed.analysis.detections[0].vector[:16] in path.read_bytes() for path in entries
    )
    (photos / "001").rename(photos / "renamed")
    draw(photos / "000" / "0.png", colour=(1, 2, 3))
    assert fg.embed(photos, weights=stand_ins).summary["n_from_cache"] == 7
    for path in entries:
        path.write_bytes(path.read_bytes()[:-1])
    assert fg.embed(photos, weights=stand_ins).summary["n_from_cache"] == 1


def test_heic_without_its_extra_says_what_to_install(monkeypatch):
    monkeypatch.setattr("facegauge.io.images._FORMATS", ["JPEG"])
    with pytest.raises(UnusableImageError, match="HEIC, which needs the heic extra"):
        decode((Path(__file__).parents[1] / "fixtures/turned.heic").read_bytes(), 1000)


@pytest.mark.slow
def test_workers_agree_with_one_process(stand_ins, tmp_path):
    for n in range(24):
        draw(
            tmp_path / "photos" / f"F{n // 8}" / f"{n}.png",
            colour=(4 * n, 90, 200),
            size=(256, 320),
        )
    one, two = (
        fg.embed(tmp_path / "photos", weights=stand_ins, workers=n, no_cache=True) for n in (1, 2)
    )
    assert one.embeddings.equals(two.embeddings)


def test_casework_photographs_need_no_identities(stand_ins, photos):
    with pytest.raises(fg.InputError, match="`unlabelled=True`"):
        fg.embed(photos / "001", weights=stand_ins)
    embedded = fg.embed(photos / "001", unlabelled=True, weights=stand_ins)
    first, second = embedded.embeddings["image"][:2]
    cases = pl.DataFrame({"item": ["case"], "image_1": [first], "image_2": [second]})
    assert fg.build(embedded, score_pairs=cases).machine["score"].is_finite().all()
    with pytest.raises(fg.InputError):
        fg.build(embedded, count=1)


def test_a_manifest_overrides_the_folders(stand_ins, photos):
    manifest = photos / "labels.csv"
    manifest.write_text("image,identity,group\n000\\0.png,007,a\n001/2.png,7,\nlost.png,7,\n")
    for source in (manifest, photos):
        embedded = fg.embed(source, weights=stand_ins)
        assert embedded.embeddings.select("identity", "group").rows() == [("007", "a"), ("7", None)]
        assert embedded.skipped.rows() == [("lost.png", "7", "no such file")]
    manifest.write_text("image,identity\n000/0.png,\n")
    with pytest.raises(fg.InputError, match=r"labels\.csv.*blank"):
        read_photos(photos)


def test_folders_with_nothing_to_embed(stand_ins, tmp_path):
    with pytest.raises(fg.InputError, match="holds no images"):
        read_photos(tmp_path)
    draw(tmp_path / "loose.png")
    with pytest.raises(fg.InputError, match="folder of its own"):
        read_photos(tmp_path)
    draw(tmp_path / "a" / "1.png", [])
    with pytest.raises(fg.InputError, match="no face found: 1"):
        fg.embed(tmp_path, weights=stand_ins)


@pytest.mark.slow
def test_missing_or_broken_weights_say_which_files_go_where(stand_ins, photos, tmp_path):
    wanted = r"yunet_2023mar\.onnx from huggingface.*sface_2021dec\.onnx.*`weights`"
    with pytest.raises(fg.InputError, match=f"the folder has no.*{wanted}"):
        fg.embed(photos, weights=tmp_path)
    for name in SFACE_FILES:
        (tmp_path / name).write_bytes((stand_ins / name).read_bytes()[:100])
    with pytest.raises(fg.InputError, match=f"SHA-256 differs.*{wanted}"):
        fg.embed(photos, weights=tmp_path)
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "hub")}
    command = [sys.executable, "-m", "facegauge", "embed", photos]
    done = subprocess.run(command, env=offline, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2
    assert all(name in done.stderr for name in SFACE_FILES)


@pytest.mark.slow
def test_labels_that_the_model_cannot_tell_apart_are_an_error(stand_ins, tmp_path):
    for n, colour in enumerate(np.random.default_rng(0).integers(0, 120, (48, 3)).tolist()):
        draw(tmp_path / f"pose {n % 2}" / f"{n}.png", colour=tuple(colour), size=(160, 200))
    with pytest.raises(fg.InputError, match="can hardly tell these identities apart"):
        fg.embed(tmp_path, weights=stand_ins, workers=1, no_cache=True)


def test_a_manifests_other_columns_stay_with_their_images(stand_ins, photos):
    images = [f"00{n // 2}/{n}.png" for n in range(8)]
    (photos / images[2]).unlink()
    manifest = {"image": images, "identity": list("aabbccdd"), "camera": list("stuvwxyz")}
    pl.DataFrame(manifest).reverse().write_csv(photos / "list.csv")
    embedded = fg.embed(photos, weights=stand_ins)
    assert "".join(embedded.embeddings["camera"]) == "stvwxyz"
    assert embedded.summary["auc"] > 0.9


@pytest.fixture(params=["dlib", "sface"])
def real_model(request):
    pytest.importorskip("joblib")
    if request.param == "dlib":
        pytest.importorskip("dlib")
        if (package := find_spec("face_recognition_models")) is None:
            pytest.skip("dlib's weights are not installed (face-recognition-models)")
        return {"model": "dlib", "weights": Path(package.origin).parent / "models"}
    pytest.importorskip("cv2")
    if folder := os.environ.get("FACEGAUGE_TEST_SFACE"):
        return {"weights": folder}
    hub = pytest.importorskip("huggingface_hub")
    for file, repository in SFACE_FILES.items():
        try:
            hub.get_hf_file_metadata(hub.hf_hub_url(repository, file), timeout=3)
        except Exception as error:
            pytest.skip(f"{repository} cannot be downloaded here ({type(error).__name__})")
    return {}


@pytest.mark.slow
def test_a_real_model_finds_a_real_face(real_model, tmp_path):
    from matplotlib.cbook import get_sample_data

    portrait = Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False))
    twice = Image.new("RGB", (2 * portrait.width, portrait.height))
    twice.paste(portrait)
    twice.paste(portrait, (portrait.width, 0))
    sideways = Image.Exif()
    sideways[0x0112] = 6
    folder = tmp_path / "photos" / "a"
    folder.mkdir(parents=True)
    portrait.save(folder / "plain.png")
    portrait.convert("L").resize((170, 200)).save(folder / "small.pgm")
    portrait.resize((3072, 3600)).save(folder / "large.jpg")
    portrait.transpose(Image.Transpose.ROTATE_90).save(folder / "turned.jpg", exif=sideways)
    twice.save(folder / "twice.jpg")
    Image.new("RGB", (200, 200), "grey").save(folder / "wall.jpg")

    embedded = fg.embed(folder.parent, **real_model)
    assert embedded.skipped["reason"].to_list() == ["several faces (2)", "no face found"]
    assert (unit_cosines(embedded) > (0.97 if real_model.get("model") else 0.7)).all()
    boxes = embedded.faces.drop("image").to_numpy()
    assert np.abs((boxes[:, :2] + boxes[:, 2:]) / 2 - (0.52, 0.38)).max() < 0.06


@pytest.mark.slow
def test_a_real_model_tells_real_people_apart(real_model, real_data):
    paths = [
        real_data / "faces" / "orl" / f"s{n}" / f"{m}.pgm" for n in range(1, 6) for m in (1, 2, 3)
    ]
    manifest = {"image": list(map(str, paths)), "identity": [path.parent.name for path in paths]}
    embedded = fg.embed(pl.DataFrame(manifest), **real_model)
    assert embedded.summary["n_images"] >= 14
    who = embedded.embeddings["identity"].to_numpy()
    first, second = np.triu_indices(len(who), 1)
    assert auc(unit_cosines(embedded)[first, second], who[first] == who[second]) > 0.99


def unit_cosines(embedded):
    vectors = embedded.embeddings.select(pl.col(r"^e\d+$")).to_numpy()
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return unit @ unit.T

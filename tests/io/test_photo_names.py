"""Photographs are found whatever the letter case or the Unicode form of their names."""

import unicodedata

import polars as pl
import pytest

import facegauge as fg
from facegauge.io.embeddings import read_pair_scores
from facegauge.io.images import UnusableImageError, image_bytes
from facegauge.io.photos import read_photos
from facegauge.simulate.gallery import cartoon_gallery
from tests.stimuli import plain


def as_on_a_mac(name):
    stem, _, ending = name.rpartition(".")
    return unicodedata.normalize("NFD", f"{stem}.{ending.upper()}")


def write(folder, files):
    for name, content in files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


@pytest.mark.slow
def test_build_makes_the_same_stimuli(tmp_path):
    faces = cartoon_gallery(16, 4)
    table = plain.as_frame(faces.embeddings).with_columns(image="é" + pl.col("image"))
    made = []
    for folder, rename in (("exact", str), ("mac", as_on_a_mac)):
        write(tmp_path / folder, ((rename("é" + name), jpeg) for name, jpeg in faces.photos()))
        made.append(dict(fg.build(table, count=4, images=tmp_path / folder).data_files()))
    assert any(name.startswith("stimuli/") for name in made[0])
    assert made[0] == made[1]


def test_a_folder_labels_the_images_of_a_table_of_scores(tmp_path):
    names = ["José/1.png", "José/2.png", "Zoë/1.png"]
    photos = read_photos(write(tmp_path, ((as_on_a_mac(name), b"x") for name in names)))
    assert photos.identities == ("José", "José", "Zoë")
    scores = pl.DataFrame({"image_1": names[0], "image_2": names[1:], "score": [0.9, 0.1]})
    assert read_pair_scores(scores, photos=photos).pairs.tolist() == [[0, 1], [0, 2]]


@pytest.mark.parametrize(
    ("files", "name"), [(["a.PNG", "A.png"], "a.png"), (["\xe9.png", "e\u0301.png"], "\xe9.png")]
)
def test_two_files_are_never_guessed_between(tmp_path, files, name):
    write(tmp_path, ((file, file.encode()) for file in files))
    if len(list(tmp_path.iterdir())) < 2:
        pytest.skip("this file system takes the two names for one")
    with pytest.raises(UnusableImageError, match="ambiguous"):
        image_bytes(tmp_path, name)


def test_a_name_in_the_same_letter_case_wins(tmp_path):
    write(tmp_path, [("e\u0301.PNG", b"other"), ("e\u0301.png", b"meant")])
    assert image_bytes(tmp_path, "\xe9.png") == b"meant"

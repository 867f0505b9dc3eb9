"""Building from pair scores, and scoring pairs for `fuse`."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import facegauge as fg
from facegauge.simulate.gallery import cartoon_gallery
from tests.stimuli import plain

GALLERY = plain.random_gallery([4] * 24, [0, 1] * 12)


def score_table(gallery):
    first, second = np.triu_indices(len(gallery.images), 1)
    columns = {"score": plain.cosines(gallery)[first, second]}
    labels = {"image": gallery.images, "identity": gallery.identities, "group": gallery.groups}
    for side, images in ((1, first), (2, second)):
        columns |= {f"{name}_{side}": np.array(ids)[images] for name, ids in labels.items()}
    return pl.DataFrame(columns)


SCORES = score_table(GALLERY)


def test_scores_give_the_papers_triads_too():
    expected = set(plain.papers_triads(GALLERY)[:25])
    options = {"from_scores": True, "count": 25, "method": "hardest"}
    assert plain.triads_of(fg.build(SCORES, **options).items) == expected
    distances = SCORES.select("image_1", "image_2", score=1 - pl.col("score"))
    labels = plain.as_frame(GALLERY)
    built = fg.build(distances, labels=labels, reverse=True, **options)
    assert plain.triads_of(built.items) == expected
    with pytest.raises(fg.InputError, match="add `reverse=True`"):
        fg.build(distances, labels=labels, **options)
    with pytest.raises(fg.InputError, match="`labels`"):
        fg.build(distances, **options)
    with pytest.raises(fg.InputError, match="'i95' is not in"):
        fg.build(distances, labels=labels.head(95), **options)


@pytest.mark.parametrize("kind", ["triads", "pairs"])
def test_only_scored_pairs_are_used(kind):
    some = SCORES.sample(fraction=0.6, seed=0)
    items = fg.build(some, from_scores=True, count=15, kind=kind).items
    plain.check_rules(items, GALLERY)
    listed = set(map(frozenset, some.select("image_1", "image_2").rows()))
    assert listed >= set(map(frozenset, items.select("image_1", "image_2").rows()))


@pytest.mark.filterwarnings("error")
def test_cues_are_removed_from_sparse_scores_without_a_warning():
    # Three of each identity's four images come from a camera that few others share.
    cameras = [f"camera {at // 4 % 5}" if at % 4 else "other" for at in range(len(GALLERY.images))]
    labels = plain.as_frame(GALLERY).select("image", "identity", "group", camera=pl.Series(cameras))
    some = SCORES.sample(fraction=0.6, seed=0)
    built = fg.build(some, from_scores=True, labels=labels, count=15)
    camera = built.cues.row(0, named=True)
    assert camera["accuracy"] - camera["chance"] < camera["edge_at_first"]
    assert np.isfinite(built.analysis.similarities).all()


def test_a_missing_third_score_is_left_out_of_the_accuracy():
    built = fg.build(
        SCORES.sample(fraction=0.5, seed=0), from_scores=True, count=15, method="hardest"
    )
    assert np.isnan(built.analysis.similarities).any()
    assert "scores is missing" in built.html()


def test_coarse_scores_keep_balanced_triads_untied():
    coarse = SCORES.with_columns((pl.col("score") * 5).round())
    built = fg.build(coarse, from_scores=True, count=15)
    same = built.analysis.similarities[np.arange(15), 3 - built.items["answer"].to_numpy()]
    assert ((built.analysis.similarities == same[:, None]).sum(axis=1) == 1).all()
    assert built.summary["middle_trick_accuracy"] <= 1 / 3


def test_an_image_with_two_identities_is_refused():
    torn = SCORES.with_columns(SCORES["identity_1"].clone().scatter(0, "F9"))
    with pytest.raises(fg.InputError, match="'i0' has more than one identity"):
        fg.build(torn, from_scores=True, count=5)


@pytest.mark.slow
def test_another_model_can_partner_and_the_chooser_cannot(run, tmp_path):
    faces = cartoon_gallery(60, 6)
    other = faces.seen_by("second")
    built = fg.build(faces.embeddings, count=60, kind="pairs")
    test = built.save(tmp_path / "test", report=False)
    plain.as_frame(other).write_parquet(tmp_path / "second.parquet")
    command = ("build", tmp_path / "second.parquet", "--score-pairs", test / "items.csv", "--out")
    run(*command, tmp_path / "partner")
    run(*command, test, exit_code=2)

    machine, at = pl.read_csv(tmp_path / "partner" / "machine.csv"), other.images.index
    scores = plain.cosines(other)
    expected = [scores[at(a), at(b)] for a, b in built.items.select("image_1", "image_2").rows()]
    assert machine["score"].to_list() == pytest.approx(expected, abs=1e-6)
    assert machine.select("model", "chosen_by").unique().rows() == [("second", "cartoon-a")]

    values = np.random.default_rng(0).normal(1.5 * built.items["same"].to_numpy(), size=(8, 60))
    ratings = pl.DataFrame(values, built.items["item"].to_list()).with_row_index("person")
    options = {"key": test / "items.csv"}
    assert fg.fuse(ratings, machine=tmp_path / "partner" / "machine.csv", **options).summary
    with pytest.raises(fg.InputError, match="cartoon-a"):
        fg.fuse(ratings, machine=test / "machine.csv", **options)


def test_pairs_that_cannot_be_scored():
    pairs = pl.DataFrame({"item": ["a", "b"], "image_1": ["i0", "i1"], "image_2": ["i5", "lost"]})
    machine = fg.build(GALLERY, score_pairs=pairs).machine
    assert machine["score"].is_null().to_list() == [False, True]
    assert machine["note"][1] == "the model has nothing for lost"
    renamed = replace(GALLERY, images=tuple(f"{name}.jpg" for name in GALLERY.images))
    with pytest.raises(fg.InputError, match="same image ids"):
        fg.build(renamed, score_pairs=pairs)
    with pytest.raises(fg.InputError, match="these items are triads"):
        fg.build(GALLERY, score_pairs=fg.build(GALLERY, count=3))

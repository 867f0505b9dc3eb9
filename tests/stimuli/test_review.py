"""Suspected label errors, and replacing rejected items."""

from dataclasses import replace

import polars as pl
import pytest

import facegauge as fg
from facegauge.simulate.gallery import embedding_gallery
from facegauge.stimuli.build.screening import ALIAS, COPY, SHARED_COPY, STRAY
from tests.stimuli import plain

CLEAN = embedding_gallery(60, 6, difficulty=0.7)


def shown(built):
    return built.items.select("^image_.$").to_numpy().ravel().tolist()


@pytest.fixture(scope="module")
def faulty():
    vectors, who = CLEAN.vectors.copy(), list(CLEAN.identities)
    at = CLEAN.images.index
    vectors[at("F001/2.jpg")] = vectors[at("F001/1.jpg")] + 0.01
    vectors[at("F003/1.jpg")] = vectors[at("F005/1.jpg")]
    who[at("F007/1.jpg")] = "F009"
    who[at("F011/1.jpg")] = who[at("F011/2.jpg")] = "F999"
    return replace(CLEAN, vectors=vectors, identities=tuple(who))


def test_a_clean_gallery_has_no_suspects():
    assert fg.build(CLEAN, count=30).suspects.is_empty()


@pytest.mark.slow
def test_faults_are_found_and_kept_out(faulty):
    built = fg.build(faulty, count=60)
    assert dict(built.suspects.select("image", "problem").rows()) == {
        "F001/2.jpg": COPY,
        "F003/1.jpg": SHARED_COPY,
        "F005/1.jpg": SHARED_COPY,
        "F007/1.jpg": STRAY,
        "F011/1.jpg": ALIAS,
        "F011/2.jpg": ALIAS,
    }
    assert built.suspects.filter(problem=STRAY)["other_identity"].item() == "F007"
    assert not set(built.suspects["image"]) & set(shown(built))
    assert "F007/1.jpg" in built.html()


def test_the_papers_method_uses_faults_first_and_says_so(faulty):
    built = fg.build(faulty, count=10, method="hardest")
    item = built.suspects.filter(problem=STRAY)["item"].item()
    assert STRAY in built.review.filter(item=item)["note"].item()
    assert "key may be wrong" in " ".join(built.findings.cautions)


@pytest.mark.slow
def test_a_suspect_image_counts_in_every_list_that_shows_it(faulty):
    built = fg.build(faulty, kind="lists", count=90, keep_suspects=True)
    suspects = set(built.suspects["image"])
    lists = built.items.select("probe", "^candidate_.$").rows()
    n_affected = sum(not suspects.isdisjoint(images) for images in lists)
    assert n_affected > len(suspects)
    assert built.summary["n_items_with_suspects"] == n_affected


@pytest.mark.parametrize("kind", ["triads", "pairs"])
def test_rejected_items_are_replaced_and_never_return(kind):
    gallery = embedding_gallery(80, 8, difficulty=1.2)
    options = {"count": 60, "kind": kind, "pools": 2}
    built, gone, barred = fg.build(gallery, **options), set(), set()
    for seed in (1, 2):
        rejected = built.items[[0, 7, -1]]
        gone |= set(rejected["item"])
        barred |= {name for row in rejected.iter_rows(named=True) for name in plain.images_of(row)}
        kept = built.items.join(rejected, on="item", how="anti")
        built = fg.build(gallery, review=built, reject=rejected["item"], seed=seed, **options)
        plain.check_rules(built.items, gallery, pools=2)
        assert built.items.head(57).equals(kept)
        assert built.items.height == 60
        assert not gone & set(built.items["item"])
        assert not barred & set(shown(built))
        assert "No image of a rejected item is used" in " ".join(built.findings.points)
    if kind == "pairs":
        assert built.items["same"].sum() == 30
    else:
        ranks = plain.same_pair_ranks(built.items, gallery)
        assert max(ranks[1], ranks[2]) <= 20


@pytest.mark.slow
def test_a_marked_sheet_from_the_command_line(run, tmp_path):
    plain.as_frame(CLEAN).write_csv(tmp_path / "model.csv")
    command = ("build", tmp_path / "model.csv", "--count", 12, "--no-report")
    run(*command, "--out", tmp_path / "first")
    sheet = tmp_path / "first" / "review.csv"
    marks = pl.Series("reject", ["Yes", None, "x", *[None] * 9])
    pl.read_csv(sheet).with_columns(marks).write_csv(sheet)
    run(*command, "--review", sheet, "--reject", "T005", "--out", tmp_path / "second")
    ids = pl.read_csv(tmp_path / "second" / "items.csv")["item"]
    assert ids.to_list() == [f"T{n:03}" for n in range(1, 16) if n not in (1, 3, 5)]
    assert "is an input" in run(
        *command, "--review", sheet, "--out", tmp_path / "first", exit_code=2
    )
    pl.read_csv(sheet).with_columns(reject=pl.lit("maybe")).write_csv(sheet)
    assert "'maybe'" in run(*command, "--review", sheet, "--out", tmp_path / "third", exit_code=2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "pairs"}, "it has 3 images"),
        ({"model": "another"}, "chosen by 'simulated'"),
        ({"count": 5}, "more items are kept"),
        ({"reject": "T999"}, "no item 'T999'"),
    ],
)
def test_a_review_of_another_build_is_refused(options, message):
    with pytest.raises(fg.InputError, match=message):
        fg.build(CLEAN, review=fg.build(CLEAN, count=10), **{"count": 10} | options)


def test_excluded_images_and_identities_stay_out():
    first = fg.build(CLEAN, count=30)
    image, identity = shown(first)[0], first.identities["identity"][0]
    second = fg.build(CLEAN, count=30, exclude=[image, identity])
    assert image not in shown(second)
    assert identity not in second.identities["identity"]

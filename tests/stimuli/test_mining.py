import re
from dataclasses import replace
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import ks_2samp

import facegauge as fg
from facegauge.simulate.gallery import embedding_gallery
from facegauge.stimuli.build import audit
from tests.stimuli import plain

HARD = embedding_gallery(difficulty=1.2)
EVERY_WAY = [(kind, method) for kind in ("triads", "pairs") for method in ("balanced", "hardest")]


@st.composite
def galleries(draw):
    sizes = draw(st.lists(st.integers(1, 7), min_size=2, max_size=20))
    groups = draw(st.lists(st.integers(0, 2), min_size=len(sizes), max_size=len(sizes)))
    noise, seed = draw(st.sampled_from([0.3, 1, 3])), draw(st.integers(0, 999))
    return plain.random_gallery(
        sizes, draw(st.sampled_from([groups, None])), noise=noise, seed=seed
    )


def offered(error):
    return int(re.search(r"can give ([\d,]+) ", str(error))[1].replace(",", ""))


def build_what_it_can(gallery, **options):
    try:
        return fg.build(gallery, **options)
    except fg.InputError as error:
        most = offered(error)
    assert most < options["count"]
    return fg.build(gallery, **options | {"count": most}) if most else None


@given(galleries())
def test_hardest_is_the_papers_construction(gallery):
    expected = plain.papers_triads(gallery)
    with pytest.raises(fg.InputError) as refusal:
        fg.build(gallery, count=len(expected) + 1, method="hardest")
    assert offered(refusal.value) == len(expected)
    for count in {len(expected), len(expected) // 2} - {0}:
        built = fg.build(gallery, count=count, method="hardest")
        assert plain.triads_of(built.items) == set(expected[:count])


def test_hardest_stays_exact_when_remembered_foils_run_out():
    gallery = plain.random_gallery([60, 60, *[1] * 30, *[4] * 30], noise=0.4)
    expected = plain.papers_triads(gallery)
    built = fg.build(gallery, count=len(expected), method="hardest")
    assert plain.triads_of(built.items) == set(expected)


def test_hardest_pairs_are_the_extremes():
    gallery = plain.random_gallery([4] * 25)
    scores, who, free = plain.cosines(gallery), gallery.identities, set(range(100))
    mated = [pair for pair in combinations(range(100), 2) if who[pair[0]] == who[pair[1]]]
    expected = []
    for ranked, until in (
        (sorted(mated, key=lambda pair: scores[pair]), 12),
        (plain.ranked_foil_pairs(gallery, scores), 40),
    ):
        for pair in ranked:
            if len(expected) < until and free >= set(pair):
                free -= set(pair)
                expected.append(frozenset(f"i{image}" for image in pair))
    options = {"same_share": 0.3, "max_per_identity": 40, "keep_suspects": True}
    items = fg.build(gallery, count=40, kind="pairs", method="hardest", **options).items
    assert set(map(frozenset, items.select("image_1", "image_2").rows())) == set(expected)


@pytest.mark.parametrize(("kind", "method"), EVERY_WAY)
@settings(max_examples=25)
@given(
    gallery=galleries(),
    count=st.integers(3, 30),
    pools=st.integers(1, 3),
    limit=st.sampled_from([None, 1, 3]),
)
def test_the_rules_hold_in_any_gallery(kind, method, gallery, count, pools, limit):
    built = build_what_it_can(
        gallery, count=count, kind=kind, method=method, pools=pools, max_per_identity=limit
    )
    if built is None:
        return
    plain.check_rules(built.items, gallery, pools)
    assert built.summary["most_items_per_identity"] <= (limit or count)
    if kind == "pairs":
        assert built.items["same"].sum() == (built.items.height + 1) // 2
    elif method == "balanced":
        for pool in built.items.partition_by("pool"):
            ranks = plain.same_pair_ranks(pool, gallery)
            assert max(ranks[1], ranks[2]) <= pool.height / 3


def test_the_middle_trick_beats_hardest_and_not_balanced():
    for method, low, high in (("hardest", 0.8, 0.92), ("balanced", 0.3, 1 / 3)):
        built = fg.build(HARD, count=225, method=method)
        ranks, summary = plain.same_pair_ranks(built.items, HARD), built.summary
        assert low <= ranks[1] / 225 <= high
        reported = ("machine_accuracy", "middle_trick_accuracy", "least_alike_trick_accuracy")
        assert [summary[name] for name in reported] == pytest.approx(
            [ranks[n] / 225 for n in range(3)]
        )
    assert summary["machine_accuracy"] < 0.36
    assert summary["learnt_trick_accuracy"] < 0.4


@pytest.mark.parametrize("gallery", [HARD, embedding_gallery(400, difficulty=1.4, n_groups=1)])
def test_balanced_triads_of_every_rank_have_like_similarities(gallery):
    built = fg.build(gallery, count=300)
    scores = built.analysis.similarities
    same = scores[np.arange(300), built.items["answer"].to_numpy() - 1]
    rank, profiles = (scores > same[:, None]).sum(axis=1), np.sort(scores, axis=1)
    for one, other in combinations(range(3), 2):
        assert ks_2samp(profiles[rank == one], profiles[rank == other]).statistic.max() < 0.2
    assert same.mean() < np.nanmean(built.analysis.gallery.mates.typical) - 0.05
    assert profiles.mean() > built.analysis.gallery.ordinary_foils.mean() + 0.15


def test_balanced_pairs_are_hard_on_both_sides_and_equally_alike():
    built = fg.build(HARD, count=120, kind="pairs", same_share=0.6)
    scores, who = plain.cosines(HARD), np.array(HARD.identities)
    mated = (who[:, None] == who) & ~np.eye(len(who), dtype=bool)
    same, different = (built.items.filter(same=n)["similarity_12"] for n in (1, 0))
    assert (len(same), len(different)) == (72, 48)
    assert same.max() < np.quantile(scores[mated], 0.2)
    assert different.min() > np.quantile(scores[who[:, None] != who], 0.8)
    assert built.summary["machine_auc"] == pytest.approx(0.5, abs=0.05)
    shares = built.items.group_by("group").agg(pl.col("same").mean())["same"]
    assert shares.to_list() == pytest.approx([0.6, 0.6], abs=0.02)


@pytest.mark.slow
@settings(max_examples=60)
@given(galleries(), st.integers(1, 40), st.integers(1, 2), st.sampled_from([0.5, 0.5, 0.3, 0.7]))
def test_the_least_alike_trick_never_beats_chance_on_balanced_pairs(gallery, count, pools, share):
    options = {"count": max(count, pools), "kind": "pairs", "pools": pools, "same_share": share}
    if built := build_what_it_can(gallery, **options):
        assert built.summary["least_alike_trick_accuracy"] <= built.summary["chance"] + 1e-9


def test_close_vectors_in_few_dimensions_are_not_copies():
    gallery = plain.random_gallery([4] * 30, noise=0.3, dimensions=3)
    assert "near-duplicate" not in fg.build(gallery, count=20).suspects["problem"]


def test_a_group_on_which_the_model_is_weak_does_not_take_over():
    easy, hard = (plain.random_gallery([6] * 60, noise=noise) for noise in (0.4, 1.5))
    gallery = replace(
        easy,
        vectors=np.vstack([easy.vectors[:180], hard.vectors[180:]]),
        groups=("easy",) * 180 + ("hard",) * 180,
    )
    assert fg.build(gallery, count=40).groups["n_items"].to_list() == [20, 20]


@pytest.mark.parametrize(("kind", "method"), EVERY_WAY)
def test_row_order_and_vector_length_do_not_matter(kind, method):
    frame = plain.as_frame(plain.random_gallery([4] * 30, [0, 1] * 15))
    other = frame.sample(fraction=1, shuffle=True, seed=1).with_columns(pl.col(r"^e\d+$") * 4)
    first, second = (fg.build(each, count=20, kind=kind, method=method) for each in (frame, other))
    assert first.items.equals(second.items)


def test_nothing_in_the_layout_follows_the_key():
    items = fg.build(HARD, count=225, method="hardest", pools=3).items
    assert items["item"].to_list() == [f"T{n:03}" for n in range(1, 226)]
    assert items.group_by("pool", "answer").len()["len"].to_list() == [25] * 9
    hardness = items.select(pl.max_horizontal(r"^similarity_\d+$")).to_series()
    for column in (hardness, items["answer"], items["pool"]):
        assert abs(np.corrcoef(column, np.arange(225))[0, 1]) < 0.2
    # The same seed must not give another gallery the same key.
    other = fg.build(embedding_gallery(seed=1), count=225, method="hardest", pools=3).items
    assert (other["answer"] == items["answer"]).mean() < 0.45


def test_two_images_each_give_every_triad_that_counting_allows():
    gallery = plain.random_gallery([2] * 51, noise=0.3, dimensions=64)
    plain.check_rules(fg.build(gallery, count=34).items, gallery)
    with pytest.raises(fg.InputError, match=r"can give 34 triads, not 35.*Ask for `count=34`"):
        fg.build(gallery, count=35)


@pytest.mark.parametrize("kind", ["triads", "pairs"])
def test_one_identity_with_thousands_of_images_does_not_dominate(kind):
    gallery = plain.random_gallery([2000, *[4] * 60], dimensions=64)
    built = fg.build(gallery, count=50, kind=kind)
    plain.check_rules(built.items, gallery)
    assert built.summary["most_items_per_identity"] <= 4


def test_one_large_identity_among_singletons():
    gallery = plain.random_gallery([200, *[1] * 100], dimensions=64)
    with pytest.raises(fg.InputError, match="raise `max_per_identity`"):
        fg.build(gallery, count=40)
    built = fg.build(gallery, count=40, max_per_identity=40)
    assert "F0 appears in 40 items" in " ".join(built.findings.cautions)


def test_hundreds_of_tiny_groups():
    gallery = plain.random_gallery([3] * 300, [n // 2 for n in range(300)])
    built = fg.build(gallery, count=60, pools=3)
    plain.check_rules(built.items, gallery, pools=3)


@pytest.mark.parametrize("method", ["balanced", "hardest"])
@pytest.mark.parametrize(
    ("sizes", "groups", "reason"),
    [
        ([1] * 9, None, "two or more images: 0"),
        ([9], None, "identities: 1;"),
        ([3, 3, 3], [0, 1, 2], "alone in their group: 3"),
    ],
)
def test_galleries_without_a_triad(sizes, groups, reason, method):
    with pytest.raises(fg.InputError, match=f"can give 0 triads.*{reason}"):
        fg.build(plain.random_gallery(sizes, groups), count=1, method=method)


def test_a_count_far_past_a_large_gallery_is_refused_by_counting():
    with pytest.raises(fg.InputError, match="can give at most 1,200 triads"):
        fg.build(embedding_gallery(360, difficulty=0.5, n_groups=1), count=100_000)


def test_identical_vectors():
    gallery = replace(plain.random_gallery([3] * 10), vectors=np.ones((30, 8), np.float32))
    with pytest.raises(fg.InputError, match=r"can give 0 triads.*near-duplicates"):
        fg.build(gallery, count=5)
    built = fg.build(gallery, count=5, method="hardest")
    plain.check_rules(built.items, gallery)
    assert built.summary["machine_accuracy"] == pytest.approx(1 / 3)
    assert "<svg" in built.html()


def test_ties_are_guessed():
    opposite = np.array([[0.9, 0.9, 0.1], [0.9, 0.1, 0.1], [0.2, 0.5, 0.9]])
    credit = audit.rank_credit(opposite, np.array([0, 2, 1]))
    assert credit.tolist() == [[0.5, 0.5, 0], [0, 0.5, 0.5], [0, 1, 0]]
    same = np.array([True, True, False, False])
    assert audit.top_share_accuracy(np.array([3.0, 2, 2, 1]), same) == 0.75


def test_an_identity_in_two_groups_is_refused():
    gallery = replace(plain.random_gallery([2, 2]), groups=("a", "b", "a", "a"))
    with pytest.raises(fg.InputError, match="identity 'F0' are in different groups"):
        fg.build(gallery, count=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "`count`"),
        ({"count": 10.5}, "whole number"),
        ({"count": 5, "seed": -1}, "`seed` cannot be -1"),
        ({"count": 0}, "`count` cannot be 0"),
        ({"count": 5, "kind": "quads"}, "one of triads, pairs"),
        ({"count": 2, "pools": 3}, "`pools` cannot be 3"),
        ({"count": 5, "same_share": float("nan")}, "`same_share`"),
        ({"count": 5, "crop": True}, "needs `images`"),
        ({"count": 5, "reverse": True}, "needs `from_scores`"),
        ({"count": 5, "reject": ["T001"]}, "needs `review`"),
        ({"count": 5, "exclude": ["nobody"]}, "no image or identity 'nobody'"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(fg.InputError, match=message):
        fg.build(HARD, **options)

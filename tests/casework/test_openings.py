"""What the casework reports say first. Data are simulated."""

import re

import numpy as np
import polars as pl
import pytest

import facegauge as fg
from facegauge.simulate.ratings import rating_test
from validation.casework import sides_of, work_through

pytestmark = pytest.mark.slow

TEST = rating_test(12, 300)


def first_screen(result):
    """The report's text before its appendix, without the charts."""
    page = result.html().partition("<main>")[2].partition('<details id="appendix">')[0]
    return re.sub(r"<svg.*?</svg>|<[^>]+>", " ", page, flags=re.DOTALL)


def test_route_speaks_of_impostors_referrals_and_hours_against_the_present_way():
    made = fg.route(TEST.ratings, now="one person", base_rate=0.9, n_cases=10_000, minutes=6)
    said = first_screen(made)
    assert all(words not in said for words in ("paper", "half a wrong call", "wrong calls"))
    assert re.search(r"One person on each case would catch .* in 1,000 hours", said)
    result, _, same = work_through(made, TEST.fresh(4000).ratings, 0)
    sides, row = (
        sides_of(result),
        made.strategies.row(by_predicate=pl.col("budget") == 2, named=True),
    )
    assert f"about {row['impostors_caught']:,.0f} of 1,000 impostors" in said
    assert row["impostors_caught"] / 1000 == pytest.approx(np.mean(sides[~same] < 1), abs=0.07)
    assert row["needless_referrals"] / 9000 == pytest.approx(np.mean(sides[same] == 0), abs=0.05)
    assert "Two people on each case would" in fg.route(TEST.ratings).findings.headline


def test_decide_lists_the_referrals_first_and_the_worst_of_them_at_the_top():
    cases = {"plain": (5, 5), "unsure": (3, 3), "suspect": (2, 2), "opposed": (5, 1)}
    rows = [(f"P00{at}", case, r) for case in cases for at, r in enumerate(cases[case], 1)]
    ratings = pl.DataFrame(rows, ["person", "item", "rating"], orient="row")
    result = fg.decide(fg.route(TEST.ratings), ratings, base_rate=0.9999)
    listed = re.findall(r"\b(plain|unsure|suspect|opposed)\s+(\w+)", first_screen(result))
    assert listed == [
        ("opposed", "refer"),
        ("suspect", "refer"),
        ("unsure", "refer"),
        ("plain", "same"),
    ]


def test_fuse_opens_with_the_machines_say():
    fused = fg.fuse(TEST.ratings, TEST.machine, repeats=1)
    say = fused.machines["say"].item()
    assert say == pytest.approx(1 - fused.people["weight"].mean())
    assert fused.findings.headline.startswith(f"Give the machine about {say:.0%} of the say")

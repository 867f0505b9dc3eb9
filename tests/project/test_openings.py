"""Every report opens with the answer and what to do, in words that a manager can repeat.

The data are simulated.
"""

import html
import re
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import facegauge as fg
from facegauge.casework.monitor.simulation import Month, simulate_casework
from facegauge.commands import COMMANDS
from facegauge.simulate.ratings import rating_test

pytestmark = pytest.mark.slow

#: These belong in the appendix.
JARGON = re.compile(
    r"\b(logits?|WLE|EAP|AUC|Cllr|Tippett|standard (error|deviation)|correlat\w+|the paper)\b"
)
#: These write no report of their own, or are checked beside the fixtures that they need.
ELSEWHERE = {"serve", "backup", "restore", "embed", "export"}


def opening_of(page):
    """The text of a report from its headline to its picture."""
    opening = re.search(r'<section class="opening">(.*?)</section>', page, re.DOTALL)[1]
    return html.unescape(re.sub(r"<[^>]+>", " ", opening))


def check_opening(page):
    opening = opening_of(page)
    assert len(opening.split()) < 120, opening
    assert "Next." in opening, opening
    assert not JARGON.search(opening), opening


@pytest.fixture(scope="module")
def further(demo, saved_demo):
    """Reports that the demo lacks, and the wordiest of some that it has."""
    inputs, bank = saved_demo / "inputs", demo.results["calibrate"]
    answers = pl.read_csv(inputs / "responses.csv")
    few = fg.calibrate(answers.head(30))
    others = bank.people.select("person", memory=pl.col("ability").shuffle(0), cars="ability")
    test = rating_test(8, 120)
    staffing = fg.route(test.ratings, machine=test.machine, base_rate=0.999, minutes=5)
    log, scores = simulate_casework(
        staffing.policy, test.raters, Month(600, faults={"P001": "constant"}), 0
    )
    shifted = test.fresh(200).ratings
    pairs = demo.results["build-pairs"].items.select(
        "item", "same", image_1="source_1", image_2="source_2"
    )
    return {
        "rough bank": few,
        "link": fg.link(bank, few),
        "every comparison": fg.compare(
            few, answers, forms=demo.results["forms"], other_bank=bank, scores=others
        ),
        "two banks": fg.compare(bank, answers.drop("group"), other_bank=few),
        "other tests": fg.compare(bank, answers.drop("group"), scores=others),
        "plan for a gain": fg.plan(few, people=10),
        "plan with stages": fg.plan(few, pass_mark=0, stages=2),
        "rough forms": fg.forms(few, count=2, length=20, ability=4),
        "rough change": fg.change(few, inputs / "training.csv"),
        "hardest items": fg.build(inputs / "embeddings.parquet", count=30, method="hardest"),
        "scored pairs": fg.build(inputs / "embeddings.parquet", score_pairs=pairs),
        "rare impostors": staffing,
        "broken promises": fg.decide(
            fg.pair(test.ratings),
            replace(shifted, values=np.ceil(shifted.values / 2)),
            base_rate=0.999,
        ),
        "shortlist": fg.shortlist([bank, others.drop("cars")], count=20),
        "monitor": fg.monitor(staffing, log, machine=scores),
    }


def test_each_opening_is_short_and_plain_and_says_what_to_do(demo, saved_demo, further):
    results = [demo, *demo.results.values(), *further.values()]
    assert COMMANDS.keys() - {result.command for result in results} == ELSEWHERE
    for path in saved_demo.rglob("report.html"):
        check_opening(path.read_text("utf-8"))
    for result in further.values():
        check_opening(result.html())


def test_one_picture_follows_the_opening_and_the_rest_are_folded(saved_demo):
    for path in saved_demo.glob("*/report.html"):
        in_view = path.read_text("utf-8").partition('<details id="appendix">')[0]
        assert in_view.count("<figure") <= 1, path
        assert "<table" in in_view, path


def test_the_demos_steps_and_the_items_to_review_are_not_folded(demo, saved_demo):
    index, built = (
        (saved_demo / name).read_text("utf-8").partition('<details id="appendix">')[0]
        for name in ("report.html", "build/report.html")
    )
    assert re.findall(r'href="([\w-]+)/report.html"', index) == list(demo.results)
    assert built.count('class="card"') == demo.results["build"].items.height

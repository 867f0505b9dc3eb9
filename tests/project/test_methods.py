"""Every report says what its own run did, and lists the works that it cites.

The data are simulated.
"""

import html
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import facegauge as fg
from facegauge.casework.monitor.simulation import Month, simulate_casework
from facegauge.commands import COMMANDS
from facegauge.report.methods import Methods
from facegauge.report.references import Cite
from facegauge.simulate.ratings import rating_test
from facegauge.version import __version__

MANUAL = Path(__file__).parents[2] / "docs" / "methods.md"
#: The end of a citation: the last word of its authors, and its year.
CITATION = re.compile(r"[\w.]+, (?:19|20)\d\d\b")
#: These write no report, or are checked beside the fixtures that they need.
ELSEWHERE = {"serve", "backup", "restore", "embed", "export"}


def check_methods(page):
    """A report's methods paragraph, once it is known to agree with its references."""
    section = re.search(r'<section id="methods">(.*?)</section>', page, re.DOTALL)[1]
    paragraph = html.unescape(re.search(r"<p>(.*?)</p>", section)[1])
    entries = [re.sub("</?cite>", "*", entry) for entry in re.findall("<li>(.*?)</li>", section)]
    works = [Cite(html.unescape(entry)) for entry in entries]
    assert paragraph.startswith(f"These results come from facegauge {__version__} ")
    assert paragraph.endswith(".")
    assert not re.search(r"\b(nan|None|inf)\b|[{}]|  | [,.] |[a-z]\. (?!\d)[a-z]", paragraph)
    assert set(CITATION.findall(paragraph)) == {CITATION.search(str(work))[0] for work in works}
    return paragraph


def says(result, *phrases, never=()):
    """Check that the result's paragraph has each of these phrases or citations, but not `never`."""
    paragraph = result.methods.paragraph
    assert [str(phrase) for phrase in phrases if str(phrase) not in paragraph] == [], paragraph
    assert [str(phrase) for phrase in never if str(phrase) in paragraph] == [], paragraph


@pytest.fixture(scope="module")
def inputs(demo):
    return demo.analysis.inputs


@pytest.fixture(scope="module")
def answers(inputs):
    """Those of 60 people to 30 items."""
    table = pl.read_csv(inputs / "responses.csv").head(60)
    return table.select(table.columns[:32])


@pytest.fixture(scope="module")
def bank(demo):
    return demo.results["calibrate"]


@pytest.fixture(scope="module")
def rated():
    return rating_test(8, 60)


@pytest.mark.slow
def test_every_report_ends_its_appendix_with_methods_and_references(
    demo, bank, answers, rated, monkeypatch
):
    monkeypatch.setattr("facegauge.report.render._inline_svg", lambda _: "")
    staffing = fg.route(rated.ratings)
    log, _ = simulate_casework(staffing.policy, rated.raters, Month(200), 0)
    results = [
        demo,
        *demo.results.values(),
        fg.link(bank, fg.calibrate(answers)),
        fg.shortlist([bank], count=20),
        fg.monitor(staffing, log),
    ]
    assert COMMANDS.keys() - {result.command for result in results} == ELSEWHERE
    for result in results:
        appendix = result.html().partition('<details id="appendix">')[2].partition("</details>")[0]
        assert check_methods(appendix) == result.methods.paragraph


def test_a_calibration_names_its_own_model_priors_and_estimator(demo, answers):
    says(
        fg.calibrate(answers, seed=7),
        *("1,800 answers from 60 people to 30 items", "floor was considered", "seed 7"),
        *(Cite.RASCH, Cite.BOCK_AITKIN, Cite.WARM, Cite.MAYDEU_OLIVARES_JOE),
        never=[Cite.BIRNBAUM, Cite.DECARLO, Cite.BOCK_MISLEVY, "anchors"],
    )
    says(
        fg.calibrate(answers.drop("group"), "2pl", scoring="eap", guessing="1/4"),
        *("two-parameter", "floor of 0.25", "fixed in advance", Cite.BOCK_MISLEVY),
        never=[Cite.RASCH, Cite.WARM, Cite.HOLLAND_THAYER, "Slopes had"],
    )
    says(fg.calibrate(answers, "3pl"), "three-parameter", "Slopes had", "floor of 1/3")
    says(
        fg.calibrate(answers, anchor=demo.results["calibrate"]),
        "30 of the items held",
        never=["mean ability of 0", "considered"],
    )
    says(
        demo.results["rating-calibrate"],
        *(Cite.DECARLO, Cite.FIRTH, "5 ordered categories"),
        never=[Cite.RASCH, Cite.WARM, Cite.BOCK_AITKIN, Cite.MAYDEU_OLIVARES_JOE],
    )


def test_scores_state_only_the_criteria_that_were_set(demo, bank, inputs):
    exam = inputs / "exam.csv"
    says(fg.score(bank, exam), Cite.WARM, never=["pass", "day-to-day", Cite.EFRON])
    says(
        fg.score(bank, exam, "eap", pass_mark=0.5, if_unclear="fail", confidence=0.95),
        *("ability of 0.50", "1.64 standard errors", "95%", "not clear failed", "Verdicts used"),
        never=[Cite.POCOCK, "sign test"],
    )
    says(
        fg.score(bank, inputs / "training.csv", pool_occasions=True, occasion_sd=0.3),
        *(Cite.SCOTT_KNOTT, "specified day-to-day SD of 0.3"),
        never=[Cite.TRIAD_PAPER],
    )
    says(demo.results["rating-score"], "2.18 standard errors", Cite.POCOCK, "sign test")
    says(
        fg.score(demo.results["rating-calibrate"], inputs / "rating-exam.csv", most_misses=2),
        "at most 2 misses in 50 pairs",
        never=["pass mark"],
    )


def test_blanks_are_counted(bank, answers):
    item = answers.columns[-1]
    gappy = answers.with_columns(pl.when(pl.int_range(pl.len()) > 0).then(item))
    says(fg.score(bank, gappy), "1,799 answers", "(1 blank)")
    says(fg.score(bank, answers), never=["blank"])


def test_a_change_names_its_tests_and_the_source_of_its_day_to_day_sd(demo, bank, inputs):
    says(demo.results["change"], Cite.PATTERSON_THOMPSON, Cite.MACKINNON_WHITE, Cite.ROBBINS)
    alone = pl.read_csv(inputs / "training.csv").drop("group")
    says(
        fg.change(bank, alone, occasion_sd=0.1, picked=False, confidence=0.95),
        *("90% interval", "specified day-to-day SD of 0.1", "declared not"),
        never=["control group", Cite.PATTERSON_THOMPSON, Cite.ROBBINS],
    )


def test_links_and_comparisons_name_only_what_they_did(demo, bank, inputs):
    everyone = inputs / "responses.csv"
    says(fg.link(bank, bank), "mean difference", never=[Cite.HAEBARA])
    says(fg.link(bank, fg.calibrate(everyone, "2pl")), Cite.HAEBARA, "two-parameter")
    says(demo.results["compare"], Cite.HEDGES, never=[Cite.HOLM, "forms", "second bank"])
    says(
        fg.compare(bank, everyone, forms=demo.results["forms"], other_bank=bank),
        *("3 forms", "paired t tests", Cite.HOLM, "second bank"),
    )


def test_forms_and_plans_follow_their_options(demo, bank):
    says(demo.results["forms"], Cite.LOURENCO, "balance group", "tried out on 197")
    says(
        fg.forms(bank, 2, 20, method="random", seed=3),
        "at random (seed 3)",
        never=[Cite.LOURENCO, "tried out"],
    )
    says(demo.results["plan"], "computed exactly", "pass mark", never=["No bank"])
    says(fg.plan(length=20, gain=1), "No bank", "floor of 0.33", "simulated", never=["pass mark"])


def test_a_shortlist_cites_missing_data_only_if_scores_are_missing():
    rng = np.random.default_rng(0)
    totals = rng.normal(size=(40, 1)) + rng.normal(size=(40, 2))
    table = pl.DataFrame(totals, ["faces", "cars"]).with_row_index("person")
    says(fg.shortlist(table, count=5), Cite.BOX_COX, never=[Cite.RUBIN, Cite.BARTLETT, "Groups"])
    gappy = table.with_columns(pl.when(pl.col("person") > 3).then("cars"))
    says(fg.shortlist(gappy, count=5), Cite.RUBIN)


@pytest.mark.slow
def test_a_machine_is_described_only_where_there_is_one(rated):
    for command, work in ((fg.accuracy, Cite.ZOU_DONNER), (fg.route, Cite.FISHER)):
        says(command(rated.ratings), "480 ratings by 8 people", never=[work, "machine's"])
        says(command(rated.ratings, machine=rated.machine), work)


@pytest.mark.slow
def test_teams_and_calls_follow_their_options(rated):
    weighted = fg.pair(rated.ratings, repeats=2, seed=4)
    says(weighted, Cite.SU_LIU, Cite.EDMONDS, "2 rounds of 5-fold", "seed 4", "group was small")
    says(fg.pair(rated.ratings, method="average", repeats=1), "observed AUC", never=[Cite.SU_LIU])
    says(fg.pair(rated.ratings, team_size=3, repeats=1), "heuristic", never=[Cite.EDMONDS])
    says(
        fg.fuse(rated.ratings, rated.machine, method="threshold", scaling="printed", repeats=1),
        *("policy follows a threshold rule", "an SD of 1", "signed gap"),
    )
    fresh = rated.fresh(30).ratings
    says(fg.decide(weighted, fresh), "no calls", never=[Cite.WILKS])
    says(fg.decide(weighted, fresh, base_rate=0.999), "99.9% true matches", never=[Cite.WILKS])
    says(fg.decide(weighted, fresh, false_match_rate=0.1), Cite.WILKS, "miss rate of 10%")


def test_citations_are_in_the_usual_form_and_none_lies_within_another():
    assert str(Cite.WARM) == "Warm, 1989"
    assert str(Cite.BRUMMER_DU_PREEZ) == "Brümmer & du Preez, 2006"
    assert str(Cite.TRIAD_PAPER) == "Jeckeln et al., 2024"
    assert str(Cite.ILAC) == "ILAC, 2019"
    for work in Cite:
        assert Methods(f"As usual ({work}).").cited == [work]


def test_methods_print_as_a_paragraph_and_plain_references():
    paragraph, reference = repr(Methods(f"As usual ({Cite.WARM}).")).split("\n\n")
    assert paragraph == "As usual (Warm, 1989)."
    assert reference.endswith("item response theory. Psychometrika, 54, 427–450.")


def test_the_manual_lists_the_same_works_and_cites_just_those():
    text, _, listed = MANUAL.read_text("utf-8").partition("\n## References\n\n")
    text = " ".join(text.split())
    assert listed.splitlines() == [f"- {work.value}" for work in Cite]
    assert Methods(text).cited == list(Cite)
    assert set(CITATION.findall(text)) == {CITATION.search(str(work))[0] for work in Cite}

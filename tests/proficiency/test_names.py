"""A sitting has one ability, and each quantity has one name and one sign."""

import re

import numpy as np
import polars as pl
import pytest

import facegauge as fg
from facegauge.simulate.proficiency import PairTest, examiners
from facegauge.words import number

#: The later sittings are bolder, and lean further towards "same". Nobody's skill differs.
STYLE = np.array([0, 0.6, np.log(1.6)])


@pytest.fixture(scope="module")
def study():
    """A simulated pilot's calibration, and 60 people's two sittings."""
    rng = np.random.default_rng(0)
    test, staff = PairTest.drawn(40, rng), examiners(60, rng)
    fit = fg.calibrate(test.table(examiners(100, rng), rng))
    before = test.table(staff, rng, occasion="before")
    return fit, pl.concat([before, test.table(staff + STYLE, rng, occasion="after")])


def as_groups(table):
    """Each sitting as a person, in a group named for its occasion."""
    table = table.with_columns(person=pl.col("person") + pl.col("occasion"))
    return table.rename({"occasion": "group"})


@pytest.mark.slow
def test_a_sitting_has_one_ability(study):
    fit, table = study
    assert fg.score(fit, fit).people["ability"].equals(fit.people["ability"])
    scored, changed = fg.score(fit, table, sheets=True), fg.change(fit, table)
    sheets = dict(scored.data_files())
    for occasion in ("before", "after"):
        abilities = scored.people.filter(occasion=occasion)["ability"].to_list()
        assert changed.people[occasion].to_list() == abilities
        assert changed.trajectories.filter(occasion=occasion)["ability"].to_list() == abilities
        compared = fg.compare(fit, as_groups(table)).people.filter(group=occasion)
        assert compared["ability"].to_list() == pytest.approx(abilities, abs=1e-6)
    for person, before, after in changed.people["person", "before", "after"].rows():
        sheet = sheets[f"sheets/person-{person}.html"].decode()
        assert f">{number(after)}<" in sheet
        assert f"Occasion before: ability {number(before)} " in sheet
    assert changed.people["change"].equals(changed.people["after"] - changed.people["before"])


def test_what_style_does_to_a_groups_scores_is_shown_apart_from_its_change(study):
    fit, table = study
    group = fg.change(fit, table).groups.row(0, named=True)
    assert group["style_effect"] > 0.03
    assert group["after"] - group["before"] == pytest.approx(
        group["change"] + group["style_effect"]
    )
    pair = fg.compare(fit, as_groups(table)).group_pairs.row(0, named=True)
    assert (pair["difference"], pair["style_effect"]) == pytest.approx(
        (group["change"], group["style_effect"]), abs=1e-6
    )
    assert group["verdict"] == pair["verdict"] == "undecided"


def test_leaning_has_one_sign_and_the_released_bias_keeps_its_own(study):
    fit, table = study
    scored, counted = fg.score(fit, as_groups(table)).people, fg.accuracy(as_groups(table)).people
    for people in (scored, counted):
        before, after = (people.filter(group=group)["leaning"] for group in ("before", "after"))
        assert (after - before).mean() > 0.4
    assert counted["bias"].equals(-counted["leaning"])


@pytest.mark.slow
def test_only_accuracy_shows_a_d_prime_and_no_report_shows_bias(study, tmp_path):
    fit, table = study
    results = {
        "calibrate": fit,
        "forms": fg.forms(fit, 2, 20),
        "plan": fg.plan(fit, length=20),
        "score": fg.score(fit, table, sheets=True),
        "change": fg.change(fit, table),
        "compare": fg.compare(fit, as_groups(table)),
        "accuracy": fg.accuracy(as_groups(table)),
    }
    for name, result in results.items():
        for page in result.save(tmp_path / name).rglob("*.html"):
            # The titles of cited works are their authors' words.
            ours = re.sub('(?s)<ul class="references">.*?</ul>', "", page.read_text("utf-8"))
            words = re.sub("<[^>]*>", " ", ours).lower()
            assert bool(re.search(r"d′|\bd.prime", words)) == (name == "accuracy"), name
            assert not re.search(r"\bbias\b|\blogits?\b", words), name

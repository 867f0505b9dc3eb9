"""No call is made that nobody concluded. Data are simulated unless a data set is named."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import facegauge as fg
from facegauge.simulate.ratings import rating_test
from validation import casework
from validation.partnerships import halves

TEST = rating_test(24, 200)
PEOPLE = TEST.ratings.people
#: Like fingerprint examiners, these people are slow to say "same": every rating but a 5 is a step
#: lower, so that "inconclusive" is evidence for one identity.
CAUTIOUS = replace(
    TEST.ratings, values=np.where(TEST.ratings.values == 5, 5, TEST.ratings.values - 1).clip(1)
)


def rated(**ratings):
    return pl.DataFrame({"person": list(ratings), "item": "x", "rating": list(ratings.values())})


def scored(score):
    return pl.DataFrame({"item": ["x"], "score": [score]})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "options"),
    [(fg.route, {}), (fg.pair, {"base_rate": 0.5}), (fg.pair, {"false_match_rate": 0.2})],
)
def test_inconclusives_are_evidence_but_make_no_call(command, options):
    made = command(CAUTIOUS)
    team = made.policy.teams[0].members if made.policy.teams else ()
    people = [member.person for member in team] or PEOPLE[:3]
    result = fg.decide(made, rated(**dict.fromkeys(people, 3)), records=True, **options)
    call, note, log10_lr = result.decisions["call", "note", "log10_lr"].row(0)
    assert log10_lr > 0.3
    assert (call, note) == ("refer", "the evidence leans to same, but nobody concluded that")
    assert b"nobody concluded that" in next(
        page for name, page in result.files() if "records/" in name
    )


def test_routing_asks_again_after_inconclusives_and_calls_once_someone_concludes():
    made = fg.route(CAUTIOUS)
    assert fg.decide(made, rated(P001=3, P002=3), cases=["x"]).next.height == 1
    assert fg.decide(made, rated(P001=3, P002=3, P003=5)).decisions["call"].item() == "same"


def test_two_people_who_said_different_are_never_called_same():
    # The top of the scale is seldom used, so even a 2 is commoner for one identity.
    values = np.select([TEST.ratings.values > 3, TEST.ratings.values <= 3], [2.0, 1.0])
    values[0, TEST.ratings.same] = 5
    decided = fg.decide(fg.route(replace(TEST.ratings, values=values)), rated(P002=2, P003=2))
    assert decided.decisions["log10_lr"].item() > 0.3
    assert decided.decisions["call"].item() == "refer"


@pytest.mark.slow
def test_a_machine_can_conclude_only_if_it_showed_skill():
    undecided, highest = rated(P001=3, P002=3), scored(TEST.machine.scores.max())
    skilled = fg.route(CAUTIOUS, machine=TEST.machine)
    assert fg.decide(skilled, undecided, highest).decisions["call"].item() == "same"
    noise = replace(TEST.machine, scores=np.random.default_rng(0).permutation(TEST.machine.scores))
    useless = fg.route(CAUTIOUS, machine=noise)
    assert fg.decide(useless, undecided, highest).decisions["call"].item() == "refer"


@pytest.mark.slow
def test_every_call_on_real_examiners_has_someone_behind_it(real_data):
    test, fresh = halves(casework.real("fingerprint-examiners"), 0)
    result, ratings, _ = casework.work_through(fg.route(test), fresh, 1000)
    extremes = ratings.group_by("item").agg(low=pl.min("rating"), high=pl.max("rating"))
    decided = result.decisions.join(extremes, "item")
    assert decided.filter(call="same")["high"].min() > 2
    assert decided.filter(call="different")["low"].max() < 2

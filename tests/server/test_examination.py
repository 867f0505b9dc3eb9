"""Examinations, a lab's own scale and candidate lists, through the taker's calls."""

import io
import secrets

import numpy as np
import polars as pl
import pytest
from PIL import Image

import facegauge as fg
from facegauge import words
from facegauge.errors import InputError
from tests.server import lab

OWN_SCALE = {"conclusions": lab.CONCLUSIONS, "neutral": "inconclusive", "not_suitable": True}


def revise(person, number, status=200, **change):
    """Unless it says what it `was`, this is the item's first answer."""
    body = {"number": number, "claim": secrets.token_hex(8), "was": None} | change
    return person.post("revise", status, **body)


def examinee(client, database, test, name="P001"):
    person = lab.Person(client, lab.link_for(database, test, name))
    assert person.begin() == {"stage": "examination"}
    return person


@pytest.mark.usefixtures("on_both")
def test_every_revision_is_kept_and_only_the_submitted_answers_count(
    client, database, location, tmp_path
):
    test = lab.make_test(
        database,
        lab.write_items(tmp_path, 2, "pairs"),
        examination=True,
        fixed_order=True,
        **OWN_SCALE,
    )
    person = examinee(client, database, test)
    changes = (
        {"choice": 1},
        {"note": "=ear\0", "was": ""},
        {"choice": 5, "was": 1},
        {"note": "é" * 10_000, "was": "=ear\0"},
    )
    for at, change in [*enumerate(changes)] * 2:
        revise(person, 2, claim=f"{at:016}", **change)
    person.post("submit", 409, choices=[5])
    revise(person, 1, choice=6)
    revise(person, 1, 409, choice=7)
    revise(person, 3, 409, choice=1)
    assert person.post("drafts").json() == [
        {"choice": 6, "note": ""},
        {"choice": 5, "note": "é" * 10_000},
    ]
    assert fg.export(location).responses.is_empty()

    person.post("submit", 409, choices=[6, 1])
    for _ in "12":
        assert person.post("submit", choices=[6, 5]).json() == {}
    revise(person, 1, 409, choice=1)
    person.post("image", 409, number=1, place=1)
    exported = fg.export(location)
    assert exported.revisions["answer"].to_list() == [
        "Exclusion",
        None,
        "Identification",
        None,
        "Not suitable",
    ]
    assert exported.revisions["note"][1] == "=ear"
    assert exported.trials.select("outcome", "conclusion", "note").rows() == [
        ("not suitable", None, None),
        ("answered", "Identification", "é" * 10_000),
    ]
    assert exported.ratings.select("rating", "skipped").rows() == [(None, 1), (5, 0)]


@pytest.mark.slow
@pytest.mark.usefixtures("on_both")
@pytest.mark.parametrize(
    ("field", "blank", "newer", "older", "recorded"),
    [
        ("choice", None, 5, 1, ["Identification", "Exclusion"]),
        ("note", "", "The ears differ", "A scar", ["The ears differ", "A scar"]),
    ],
)
def test_a_change_made_without_seeing_a_newer_one_is_recorded_but_does_not_stand(
    client, database, location, pairs, field, blank, newer, older, recorded
):
    person = examinee(
        client, database, lab.make_test(database, pairs, examination=True, **OWN_SCALE)
    )
    assert revise(person, 1, was=blank, **{field: newer}).json() == {}
    for _ in "12":
        reply = revise(person, 1, claim="0" * 16, was=blank, **{field: older})
        assert reply.json() == {"conflict": newer}
    assert person.post("drafts").json()[0][field] == newer
    revisions = fg.export(location).revisions
    assert revisions[field.replace("choice", "answer")].to_list() == [*recorded, recorded[0]]

    assert revise(person, 1, was=blank, **{field: newer}).json() == {}, "the two agree"
    assert revise(person, 1, was=newer, **{field: older}).json() == {}
    assert person.post("drafts").json()[0][field] == older


def test_a_change_must_say_what_it_replaces(client, database, pairs):
    person = examinee(client, database, lab.make_test(database, pairs, examination=True))
    person.post("revise", 422, number=1, claim=person.claim, choice=1)
    assert person.post("drafts").json()[0]["choice"] is None


def test_the_longest_note_can_replace_another(client, database, pairs):
    person = examinee(client, database, lab.make_test(database, pairs, examination=True))
    # JSON spends six bytes on each of these characters.
    first, second = "\0" + "\1" * 9_999, "\2" * 10_000
    revise(person, 1, was="", note=first)
    assert revise(person, 1, was=first, note=second).json() == {}


def test_neither_way_of_giving_a_test_opens_the_others_calls(client, database, pairs, triads):
    person = examinee(client, database, lab.make_test(database, pairs, examination=True))
    for call in ("look", "show"):
        person.post(call, 409, number=1, claim=person.claim)
    timed = lab.Person(client, lab.link_for(database, lab.make_test(database, triads, "Timed")))
    timed.begin()
    timed.post("image", 409, number=1, place=1)
    timed.post("drafts", 409)


@pytest.mark.slow
@pytest.mark.usefixtures("on_both")
def test_a_closing_date_holds_until_it_is_moved(admin, client, database, pairs):
    person = examinee(
        client, database, lab.make_test(database, pairs, examination=True, closes="2999-01-01")
    )
    revise(person, 1, choice=2)
    admin.post("/tests/1/closes", closes="2001-01-01")
    assert revise(person, 1, 404, choice=3).json()["fate"] == "closed"
    assert "1 draft" in admin.get("/tests/1").text
    admin.post("/tests/1/closes", closes="")
    assert person.post("drafts").json()[0]["choice"] == 2


@pytest.mark.slow
def test_the_labs_scale_reaches_the_analyses(admin, client, database, location, tmp_path):
    folder, rng = lab.write_items(tmp_path, 24, "pairs", pools=24), np.random.default_rng(0)
    test = lab.make_test(database, folder, examination=True, fixed_order=True, **OWN_SCALE)
    for name in range(30):
        person = examinee(client, database, test, f"P{name}")
        evidence = rng.normal(np.arange(24) % 2 * rng.uniform(1, 3))
        choices = (1 + np.searchsorted([0.3, 1, 1.6, 2.2], evidence)).tolist()
        for number, choice in enumerate(choices, 1):
            revise(person, number, choice=choice)
        person.post("submit", choices=choices)
    exported = fg.export(location)
    different = exported.ratings.filter(same=0)
    rates = fg.accuracy(exported).people["false_match_rate"]
    assert rates.mean() == pytest.approx((different["rating"] > 2).mean())

    casework = pl.DataFrame(
        {"person": "P1", "item": ["a", "b"], "rating": ["Identification", "Exclusion"]}
    )
    assert fg.decide(fg.route(exported), casework).decisions["log10_lr"].sign().to_list() == [1, -1]
    fit = fg.calibrate(exported)
    assert fit.bank.categories.scale.words == tuple(lab.CONCLUSIONS)
    fit.save(tmp_path / "fit", report=False)
    admin.post(
        "/tests/1/scoring", files={"bank": ("bank.json", (tmp_path / "fit/bank.json").read_bytes())}
    )
    assert words.number(fit.people["ability"][0]) in admin.get("/people/1").text
    with pytest.raises(InputError, match="would not give"):
        lab.make_test(
            database, folder, "Other", bank=fit.bank, **OWN_SCALE | {"neutral": "Support"}
        )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"conclusions": lab.CONCLUSIONS}, "where the scale is neutral"),
        ({"conclusions": lab.CONCLUSIONS, "neutral": "Unsure"}, "'Unsure' is not among"),
        ({"conclusions": lab.CONCLUSIONS, "neutral": "Exclusion"}, "not at an end"),
        ({"conclusions": ["no, maybe, yes"]}, "do not make a scale"),
        ({"examination": True, "exposure": 5}, "does not apply to an examination"),
        ({"closes": "31/03/2027"}, "year, month and day"),
    ],
)
def test_settings_that_cannot_hold_are_refused(database, pairs, settings, message):
    with pytest.raises(InputError, match=message):
        lab.make_test(database, pairs, **settings)


def test_an_examination_keeps_each_images_own_size(client, database, tmp_path):
    folder = lab.write_items(tmp_path, 1, "pairs")
    Image.new("RGB", (4000, 300)).save(folder / "stimuli/secret-0-2.png")
    person = examinee(client, database, lab.make_test(database, folder, examination=True))
    shown = (person.post("image", number=1, place=place).content for place in (1, 2))
    assert [Image.open(io.BytesIO(each)).size for each in shown] == [(40, 50), (4000, 300)]


@pytest.mark.slow
def test_shuffled_lists_are_scored_by_the_candidate_and_not_its_place(
    client, database, location, tmp_path
):
    test = lab.make_test(database, lab.write_lists(tmp_path, 12, 11), practice=2)
    person = lab.Person(client, lab.link_for(database, test))
    step = person.begin()
    while step["stage"] == "trial":
        shown = person.look(step["number"])
        item, numbers = shown[0][0], [number for _, number in shown]
        assert step["number"] < 1 or numbers[0] == 1
        # Candidate 1 on the first four lists, none on the next four, and then rightly.
        wanted = 1 if item < 4 else None if item < 8 else lab.mate_of(item, 11)
        choice = numbers.index(wanted + 1) if wanted and step["number"] > 0 else 12
        step = person.answer(step["number"], choice)["next"]
    exported = fg.export(location)
    rates = pl.selectors.ends_with("_rate")
    for answers, options in ((exported, {}), (exported.trials, {"key": exported.key})):
        scored = fg.score(lab.bank_of(12), answers, **options).people
        assert scored.select(rates).row(0) == pytest.approx((2 / 8, 3 / 8, 2 / 4))
    assert exported.trials.filter(item="I0")["chosen_image"].item() == "0-2.png"

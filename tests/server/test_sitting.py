"""What a taker's calls do to the record, and what they give away."""

import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image
from sqlalchemy import event
from sqlalchemy.exc import OperationalError

import facegauge as fg
from facegauge.server.db.catalogue import find_test
from facegauge.server.db.schema import sittings
from facegauge.server.sittings import links
from tests.server import lab


@pytest.fixture
def person(database, client, triads):
    return lab.Person(client, lab.link_for(database, lab.make_test(database, triads)))


@pytest.mark.slow
@pytest.mark.usefixtures("on_both")
def test_the_image_chosen_is_stored_and_not_its_position(person, location):
    met = person.finish(lambda item: item % 2 == 0)
    exported = fg.export(location)
    assert sorted(met) == list(range(12))
    assert dict(exported.responses.select("item", "correct").iter_rows()) == {
        f"I{item}": int(item % 2 == 0) for item in met
    }
    first = exported.trials.filter(item="I4").row(0, named=True)
    assert (first["response"], first["chosen_image"]) == (2, "stimuli/secret-4-2.png")
    assert "correct" not in exported.trials.columns
    assert exported.trials["positions"].n_unique() > 1
    # So a wrong key can be corrected afterwards.
    rescored = fg.score(lab.bank_of(12), exported.trials, key=exported.key).people
    assert (
        rescored["ability"].item() == fg.score(lab.bank_of(12), exported).people["ability"].item()
    )


@pytest.mark.slow
def test_order_is_shuffled_for_each_person_unless_it_is_fixed(database, client, triads):
    shuffled = lab.make_test(database, triads)
    fixed = lab.make_test(database, triads, "Fixed", fixed_order=True, fixed_positions=True)
    one, two, three = (
        lab.Person(client, lab.link_for(database, test, name)).finish()
        for test, name in ((shuffled, "P1"), (shuffled, "P2"), (fixed, "P3"))
    )
    assert one != two
    assert three == list(range(12))


@pytest.mark.usefixtures("on_both")
def test_a_save_sent_many_times_at_once_makes_one_row(person, location):
    person.begin()
    shown = person.look(1)
    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(lambda _: person.answer(1, 2), range(6)))
    assert person.answer(1, 3) == replies[0], "the first answer stands"
    assert all(reply["next"]["number"] == 2 for reply in replies)
    assert fg.export(location).trials["response"].to_list() == [shown[1][1]]


@pytest.mark.usefixtures("on_both")
def test_of_two_pages_only_one_may_show_the_images(person, client):
    person.begin()

    def show(claim):
        headers = {"authorization": f"Bearer {person.token}"}
        body = {"number": 1, "claim": f"{claim:016x}"}
        return client.post("/api/show", json=body, headers=headers).status_code

    with ThreadPoolExecutor(6) as pool:
        assert sorted(pool.map(show, range(6))) == [200, *[409] * 5]


@pytest.mark.slow
def test_images_cannot_be_had_early_again_or_before_consent(person):
    person.post("look", 409, number=1, claim=person.claim)
    person.begin()
    person.post("look", 409, number=2, claim=person.claim)
    person.answer(1, 1, status=409)
    assert person.look(1) == person.look(1), "a reply lost on the way can be asked for again"
    person.answer(1, 4, status=409)
    person.answer(1, 1)
    person.post("look", 409, number=1, claim=person.claim)


@pytest.mark.usefixtures("on_both")
def test_images_that_were_sent_ahead_belong_to_the_first_page_that_shows_them(person, client):
    def mine(page):
        return {"number": 1, "claim": page.claim}

    person.post("show", 409, **mine(person))
    person.begin()
    person.answer(1, outcome="image fault", status=409)
    person.post("look", **mine(person))
    person.answer(1, 1, status=409)
    person.answer(1, outcome="timed out", status=409)
    second = lab.Person(client, f"#{person.token}")
    assert not second.begin()["claimed"]
    second.post("look", **mine(second))
    second.post("show", 409, number=2, claim=second.claim)
    for _ in "12":
        second.post("show", **mine(second))
    second.post("look", **mine(second))
    assert person.begin()["claimed"], "asking for the images again does not give them up"
    person.post("show", 409, **mine(person))
    person.post("look", 409, **mine(person))
    person.answer(1, outcome="image fault", status=409)
    assert second.answer(1, 1)["next"]["number"] == 2


@pytest.mark.slow
def test_two_faults_are_free_a_third_is_a_blank_and_a_late_answer_is_a_skip(person, location):
    person.begin()
    for number, outcome in enumerate([*["image fault"] * 3, "timed out"], 1):
        person.look(number)
        person.answer(number, 1, outcome)
    person.finish()
    exported = fg.export(location)
    assert (
        exported.responses["correct", "skipped"].rows() == [(None, None), (None, 1)] + [(1, 0)] * 8
    )
    scored = fg.score(lab.bank_of(12), exported).people
    assert scored["n_items", "n_skipped", "n_blank"].row(0) == (8, 1, 1)
    assert (exported.summary["n_faults"], exported.summary["n_timed_out"]) == (3, 1)


def test_another_browser_may_answer_but_neither_look_nor_drop_the_item(person, client, location):
    person.begin()
    shown = person.look(1)
    second = lab.Person(client, f"#{person.token}")
    assert second.begin()["claimed"]
    second.post("look", 409, number=1, claim=second.claim)
    second.answer(1, outcome="image fault", status=409)
    second.answer(1, outcome="interrupted", status=422)
    second.answer(1, lab.choice_for(shown, right=False))
    person.answer(1, lab.choice_for(shown, right=True))
    exported = fg.export(location)
    assert (exported.responses["correct"].item(), exported.trials["resumed"].item()) == (0, True)


@pytest.mark.slow
@pytest.mark.usefixtures("on_both")
def test_a_finished_sitting_is_closed(person, database, location):
    person.begin()
    person.look(1)
    person.answer(1, outcome="timed out")
    person.finish()
    before = fg.export(location)
    for number in (1, 12):
        assert person.answer(number, 2) == {"next": {"stage": "done"}}
    person.post("look", 409, number=12, claim=person.claim)
    links.revoke(database, 1, lab.BY)
    assert not links.reissue(database, sittings.c.id == 1, links.LinkMaker(""), lab.BY)
    lab.link_for(database, find_test(database, None), group="promoted")
    after = fg.export(location)
    assert after.trials.equals(before.trials)
    assert after.sittings.equals(before.sittings)
    assert person.post("welcome").json()["finished"]


@pytest.mark.slow
def test_an_adaptive_test_replaces_only_two_faults(database, client, many_triads):
    test = lab.make_test(database, many_triads, bank=lab.bank_of(60), adaptive=True, max_items=12)
    person = lab.Person(client, lab.link_for(database, test))
    step = person.begin()
    while step["stage"] == "trial":
        person.look(number := step["number"])
        step = person.answer(number, outcome="image fault")["next"]
    assert number == 14


def test_an_answer_is_not_acknowledged_if_its_commit_fails(person, client, location):
    def fail(_):
        raise OperationalError("COMMIT", None, OSError("disk full"))

    person.begin()
    person.look(1)
    engine = client.app.state.database.engine
    event.listen(engine, "commit", fail)
    person.answer(1, 1, status=503)
    event.remove(engine, "commit", fail)
    assert fg.export(location).summary["n_answered"] == 0
    person.answer(1, 1)
    assert fg.export(location).summary["n_answered"] == 1


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["triads", "pairs"])
def test_only_practice_gets_feedback_and_it_is_not_exported(
    database, client, location, kind, request
):
    forms = lab.forms_of(12, 1).with_columns(form=np.array(["Practice"] * 2 + ["A"] * 10))
    test = lab.make_test(database, request.getfixturevalue(kind), forms=forms, practice=3)
    person = lab.Person(client, lab.link_for(database, test))
    assert person.begin()["number"] == -1
    for number, right in ((-1, True), (0, False)):
        shown = person.look(number)
        feedback = person.answer(number, lab.choice_for(shown, right, kind))["feedback"]
        assert feedback["right"] is right
        if kind == "triads":
            assert feedback["odd"] == lab.choice_for(shown, True)
        else:
            assert feedback["same"] == bool(lab.key(shown[0][0], kind))
    person.look(1)
    assert list(person.answer(1, 1)) == ["next"]
    assert not {0, 1} & set(person.finish())
    assert fg.export(location).trials.height == 10


def test_nothing_sent_names_an_item_a_file_or_a_face(database, client, tmp_path):
    folder = lab.write_items(tmp_path / "items", 3)
    # The odd image of I0 comes from another camera: larger, noisy, and with its name inside.
    noise = np.random.default_rng(0).integers(0, 255, (100, 80, 3), dtype=np.uint8)
    exif = Image.Exif()
    exif[270] = "secret face"
    Image.fromarray(noise).save(
        folder / "stimuli/secret-0-1.png", "JPEG", exif=exif, comment="secret"
    )
    test = lab.make_test(database, folder)
    lab.link_for(database, test, "secret colleague")
    person = lab.Person(client, lab.link_for(database, test))
    replies = [person.post("welcome"), person.post("consent")]
    for number in (1, 2, 3):
        replies.append(person.post("look", number=number, claim=person.claim))
        assert person.post("show", number=number, claim=person.claim).json() == {}
        parts = lab.split_images(replies[-1].content, 3)
        assert len({Image.open(io.BytesIO(part)).size for part in parts}) == 1
        assert len({part.partition(b"\xff\xda")[0] for part in parts}) == 1, "the same JPEG header"
        body = {"number": number, "claim": person.claim, "outcome": "answered", "choice": 1}
        replies.append(person.post("answer", **body))
    assert len({tuple(reply.headers.items()) for reply in replies[2::2]}) == 1, "length included"
    for reply in replies:
        assert reply.headers["cache-control"] == "no-store"
        assert not any(word in reply.content for word in (b"secret", b"face-", b'"I0"', b"model-a"))


@pytest.mark.slow
def test_a_revoked_or_replaced_link_is_dead_and_its_answers_stay(
    person, database, client, location
):
    person.begin()
    person.look(1)
    person.answer(1, 1)
    links.revoke(database, 1, lab.BY)
    assert person.post("look", 404, number=2, claim=person.claim).json()["fate"] == "revoked"
    (new,) = links.reissue(database, sittings.c.id == 1, links.LinkMaker(""), lab.BY)
    assert person.post("welcome", 404).json()["fate"] == "replaced"
    assert len(lab.Person(client, new.link).finish()) == 11
    assert fg.export(location).summary["n_answered"] == 12


@pytest.mark.parametrize(
    "body", ['{"number": 1}', "[", '{"number": 1e99, "claim": "0123456789abcdef"}', "\0"]
)
def test_a_malformed_call_is_refused(person, client, body):
    headers = {"authorization": f"Bearer {person.token}"}
    assert client.post("/api/look", content=body, headers=headers).status_code == 422


@pytest.mark.slow
@pytest.mark.usefixtures("on_both")
def test_an_adaptive_test_follows_the_person(database, client, many_triads, location):
    test = lab.make_test(database, many_triads, bank=lab.bank_of(60), adaptive=True, max_items=14)
    for name, level in (("strong", 50), ("weak", 10)):
        person = lab.Person(client, lab.link_for(database, test, name))
        met = person.finish(lambda item, level=level: item < level)
        assert len(set(met)) == 14
        assert abs(np.mean(met[-6:]) - level) < 12
    assert set(fg.export(location).sittings["stop_reason"]) == {"full length"}


@pytest.mark.slow
def test_an_adaptive_test_replaces_a_fault_and_stops_when_score_would_agree(
    database, client, many_triads, location
):
    bank = lab.bank_of(60)
    test = lab.make_test(database, many_triads, bank=bank, adaptive=True, pass_mark=-1.0)
    person = lab.Person(client, lab.link_for(database, test))
    person.begin()
    lost = person.look(1)[0][0]
    person.answer(1, outcome="image fault")
    met = person.finish()
    exported = fg.export(location)
    assert lost not in met
    assert len(met) == 10
    assert exported.sittings["stop_reason"].item() == "pass mark settled"
    assert fg.score(bank, exported, pass_mark=-1.0).people["verdict"].item() == "pass"
    lab.link_for(database, test, occasion="2")
    assert "cannot measure change" in fg.export(location).findings.cautions[0]

"""A queue under a seeded mix of everything that can happen to it. The unit is simulated."""

import random
import threading
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from functools import cache
from http.client import HTTPConnection, HTTPException
from json import dumps, loads
from time import sleep

import polars as pl
import pytest
from sqlalchemy import select
from starlette.testclient import TestClient

import facegauge as fg
from benchmarks.takers import HOST, Server
from facegauge.server.db import queue_schema as tables
from facegauge.server.db.log import COMMAND_LINE
from facegauge.server.queues import store, views
from facegauge.server.queues.opening import adopt_policy
from facegauge.server.routes.app import create_app
from tests.server.unit import PEOPLE, TEST, CaseSystem

pytestmark = pytest.mark.slow

SITE_OF = dict(zip(PEOPLE, ["north"] * 4 + ["south"] * 4, strict=True))
APART = {PEOPLE[0], PEOPLE[1]}
HANDED_BACK = "handed back"
#: The likelier answers leave a case unclear. None is "could not answer".
ANSWERS = (1, 2, 3, 3, 3, 4, 5, None, None, HANDED_BACK)


@cache
def policies():
    roster = pl.DataFrame({"person": PEOPLE, "site": SITE_OF.values()})
    staff = {"roster": roster, "forbid": [tuple(sorted(APART))]}
    return (
        fg.route(TEST.ratings, looks=2.5, two_to_identify=True, **staff).policy,
        fg.pair(TEST.ratings, repeats=1, **staff).policy,
    )


def adopt(database, system, policy):
    with database.writing() as connection, store.changing(connection, system.id) as queue:
        adopt_policy(queue, policy, {}, COMMAND_LINE)


def request_for(case, person, answer):
    if answer == HANDED_BACK:
        return "hand-backs", {"case": case, "person": person}
    return "ratings", {"case": case, "person": person, "rating": answer}


def stored(database, system):
    """Each case's row, and its answers by person, once all that must always hold is checked."""
    with database.reading() as connection:
        queue = store.Queue.find(connection, system.id)
        rows = {row.name: row for row in connection.execute(select(tables.cases))}
        looks = connection.execute(select(tables.looks)).all()
        n_looks = {row.id: row.n_looks for row in connection.execute(select(tables.examiners))}
        shown = {row.name for row in views.listed(queue, "with nobody")}
        staff = {row.name: row for row in queue.examiners.values()}
    name_of = {row.id: name for name, row in staff.items()}
    answers = defaultdict(dict)
    for look in looks:
        given = HANDED_BACK if look.outcome == HANDED_BACK else look.rating
        answers[look.case_id][name_of[look.examiner_id]] = given

    recount, with_nobody = Counter(), set()
    for name, row in rows.items():
        had, asked = answers[row.id], name_of.get(row.asked_id)
        involved = {*had, asked} - {None}
        assert len({SITE_OF[person] for person in involved} | {row.site} - {None}) <= 1
        assert not involved >= APART
        assert asked not in had, "nobody is asked twice"
        assert (row.closed_at is None) == (row.call is None)
        recount["planted" if row.is_planted else row.call or "open"] += 1
        if row.call and not row.is_planted:
            recount["ratings"] += sum(isinstance(given, float) for given in had.values())
        if asked:
            assert not row.call
            assert not staff[asked].is_absent
        elif not row.call:
            with_nobody.add(name)
            site = row.worked_at if had else row.site
            barred = {*had, *(APART if APART & involved else ())}
            able = (each for each in PEOPLE if site in (None, SITE_OF[each]) and each not in barred)
            assert all(staff[person].is_absent for person in able), f"{name} is stuck"
    assert +queue.counts == +recount
    assert shown == with_nobody
    taken = Counter(look.examiner_id for look in looks if look.outcome != HANDED_BACK)
    assert +Counter(n_looks) == taken
    return rows, {name: answers[row.id] for name, row in rows.items()}


class Model:
    """Takes one step at a time, and keeps what the queue must hold after it."""

    def __init__(self, database, system, seed):
        self.database, self.system, self.rng = database, system, random.Random(seed)
        #: By case: what was sent, its latest reply, and each person's answer.
        self.sent, self.replies, self.answers = {}, {}, {}
        self.absent, self.rows, self.happened = set(), {}, Counter()

    def arrive(self):
        name = f"case {len(self.sent)}"
        self.sent[name] = {
            "site": self.rng.choice([None, None, "north", "south"]),
            "same": self.rng.choice([None] * 8 + [True]),
        }
        self.answers[name] = {}
        self.replies[name] = self.system.add(name, **self.sent[name])

    def answer(self):
        if waiting := [name for name, reply in self.replies.items() if reply["ask"]]:
            name, answer = self.rng.choice(waiting), self.rng.choice(ANSWERS)
            person = self.replies[name]["ask"]
            self.answers[name][person] = answer
            what, body = request_for(name, person, answer)
            self.replies[name] = self.system.post(what, **body)

    def repeat(self):
        name = self.rng.choice(list(self.sent))
        assert self.system.add(name, **self.sent[name]) == self.replies[name]
        for person, answer in self.answers[name].items():
            what, body = request_for(name, person, answer)
            assert self.system.post(what, **body) == self.replies[name]

    def contradict(self):
        name, person = self.rng.choice(list(self.sent)), self.rng.choice(PEOPLE)
        self.system.post("cases", 409, case=name, **self.sent[name] | {"same": False})
        self.system.post("ratings", 400, case=name, person=person, rating=9)
        if person != self.replies[name]["ask"]:
            what, body = request_for(name, person, self.answers[name].get(person, 3))
            self.system.post(what, 409, **body, note="another note")
            other = 2 if self.answers[name].get(person) == 1 else 1
            self.system.post("ratings", 409, case=name, person=person, rating=other)

    def correct(self):
        name, rating = self.rng.choice(list(self.sent)), self.rng.choice([1, 3, 5, None])
        if had := [each for each, given in self.answers[name].items() if given != HANDED_BACK]:
            body = {"case": name, "person": self.rng.choice(had), "rating": rating}
            is_new = self.answers[name][body["person"]] != rating
            self.answers[name][body["person"]] = rating
            self.replies[name] = self.system.post("corrections", **body, reason="a slip")
            self.happened["reopened"] += bool(self.rows[name].call and self.replies[name]["ask"])
            return name if is_new else None
        return None

    def come_or_go(self):
        """Someone whose unanswered case was withdrawn may be given it again on their return."""
        person = self.rng.choice(PEOPLE)
        self.absent ^= {person}
        self.system.post("examiners", person=person, absent=person in self.absent)
        self._allow_moves(lambda reply: reply["ask"] in (None, person))

    def adopt(self):
        adopt(self.database, self.system, self.rng.choice(policies()))
        self._allow_moves(lambda reply: reply["ask"] is None)

    def _allow_moves(self, may_move):
        for name, reply in self.replies.items():
            if reply["status"] == "open" and may_move(reply):
                self.replies[name] = self.system.case(name)

    def check(self, amended):
        """`amended` is the one case, if any, whose record may have changed."""
        rows, answers = stored(self.database, self.system)
        assert answers == self.answers
        with self.database.reading() as connection:
            history = connection.execute(select(tables.case_amendments).order_by("id")).all()
        self.happened["amended"] += bool(amended)
        assert len(history) == self.happened["amended"]
        for name, before in self.rows.items():
            if name == amended:
                kept = history[-1].closed_at, history[-1].call, history[-1].log10_lr
                assert kept == (before.closed_at, before.call, before.log10_lr)
            elif before.call:
                assert rows[name] == before
            assert rows[name][:8] == before[:8], "its policy and its rule are fixed on arrival"
        for name, row in rows.items():
            reply = self.replies[name]
            assert (row.call, row.log10_lr) == (reply["call"], reply["log10_lr"])
            assert row.asked_id == (reply["ask"] and PEOPLE.index(reply["ask"]) + 1)
            self.happened[row.call or ("asked" if row.asked_id else "with nobody")] += 1
        self.rows = rows

    def check_worklists(self):
        for person in PEOPLE:
            listed = {each["case"] for each in self.system.get("worklist", person=person)}
            assert listed == {name for name, case in self.replies.items() if case["ask"] == person}


@pytest.mark.parametrize("seed", range(2))
def test_any_mix_of_steps_agrees_with_the_model(database, location, on_both, seed):
    system = CaseSystem(None, database, policies()[0])
    model = Model(database, system, seed)
    weights = {model.arrive: 12, model.answer: 50, model.repeat: 4, model.contradict: 4}
    weights |= {model.correct: 14, model.come_or_go: 8, model.adopt: 2}
    for _ in range(3):
        # A restart, which forgets all that was kept in memory.
        store._cached_setup.cache_clear()
        with TestClient(create_app(location)) as system.client:
            for step in [model.arrive, *model.rng.choices([*weights], weights.values(), k=80)]:
                model.check(amended=step())
            model.check_worklists()
    assert {"same", "different", "refer", "with nobody", "reopened"} <= {*+model.happened}


class Race:
    """Senders who go through the same cases at once, and what the server told them."""

    def __init__(self, port, system):
        self.port, self.system, self.n_failures = port, system, 0
        self.names, self.halfway = [f"case {at}" for at in range(40)], threading.Event()
        self.accepted, self.records, self.corrected = defaultdict(set), defaultdict(set), {}

    def answer_every_case(self, rng):
        for name in self.names:
            _, reply = self.post("cases", {"case": name})
            while person := reply["ask"]:
                answer = rng.choice(ANSWERS)
                status, _ = self.post(*request_for(name, person, answer))
                assert status in (200, 409)
                if status == 200:
                    self.accepted[name, person].add(answer)
                _, reply = self.post("cases", {"case": name})
            if reply["call"]:
                self.records[name].add((reply["call"], reply["log10_lr"]))
            if name == self.names[20]:
                self.halfway.set()

    def manage(self, rng):
        """An absence or a return, and a correction of a rating that may not have been given."""
        absence = {"person": rng.choice(PEOPLE), "absent": rng.random() < 0.3}
        assert self.post("examiners", absence)[0] == 200
        name, person = rng.choice(self.names[::4]), rng.choice(PEOPLE)
        body = {"case": name, "person": person, "rating": rng.choice([1, 5]), "reason": "a slip"}
        if self.post("corrections", body)[0] == 200:
            self.corrected[name, person] = body["rating"]

    def post(self, what, body):
        """Sends until the server answers, on a new connection, which either worker may take."""
        headers = {"authorization": f"Bearer {self.system.token}"}
        headers["content-type"] = "application/json"
        for _ in range(2000):
            with closing(HTTPConnection(HOST, self.port, timeout=60)) as connection:
                try:
                    connection.request("POST", f"{self.system.base}/{what}", dumps(body), headers)
                    reply = connection.getresponse()
                    return reply.status, loads(reply.read())
                except (OSError, HTTPException):
                    self.n_failures += 1
                    sleep(0.05)
        raise TimeoutError


def test_two_workers_lose_nothing_to_rival_requests_or_a_kill(database, location, on_both):
    system, rng = CaseSystem(None, database, policies()[0]), random.Random(0)

    def manage():
        while wait(racing, timeout=0.02).not_done:
            race.manage(rng)
            stored(database, system)

    with Server(location, workers=2) as server, ThreadPoolExecutor(4) as threads:
        race = Race(server.port, system)
        racing = [threads.submit(race.answer_every_case, random.Random(n)) for n in (1, 2, 3)]
        managing = threads.submit(manage)
        race.halfway.wait(120)
        server.kill()
        adopt(database, system, policies()[1])
        server.start()
        for each in (*racing, managing):
            each.result()

    assert race.n_failures, "the kill cut real requests off"
    rows, answers = stored(database, system)
    assert {*rows} == {*race.names}
    found = {(name, person): given for name in rows for person, given in answers[name].items()}
    assert found.keys() == race.accepted.keys()
    for look, given in race.accepted.items():
        if look in race.corrected:
            assert found[look] == race.corrected[look]
        else:
            assert given == {found[look]}, "of rival answers, one was accepted, and it was kept"
    for name in race.records.keys() - {name for name, _ in race.corrected}:
        assert race.records[name] == {(rows[name].call, rows[name].log10_lr)}
    assert len(race.records) > 10

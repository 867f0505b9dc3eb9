"""One person taking one test. Each step runs in a transaction, and is harmless to repeat.

A trial is made, its images are sent, it is claimed by the page that is about to show them, and it
is given an outcome. Until it is claimed nobody has seen it, so another page may still take it over.
The taker is told only a trial's number; which item it is, and its key, stay here.
"""

import re
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import Connection, Row, bindparam, exists, insert, select, update

from facegauge.core.item_kinds import numbers_in
from facegauge.server.db.accounts import hashed
from facegauge.server.db.catalogue import StoredItem, StoredTest, contact_of, is_closed, load_test
from facegauge.server.db.schema import (
    ANSWERED,
    IMAGE_FAULT,
    INTERRUPTED,
    NOT_SUITABLE,
    images,
    now,
    old_links,
    people,
    sittings,
    tests,
    trials,
)
from facegauge.server.sittings.assignment import adaptive_trial, opening_trials

_CONSENT = {"stage": "consent"}
_DONE = {"stage": "done"}
# These two are judgments.
#: Only the page knows that an image failed. Any more than these may have been skips.
_FREE_FAULTS = 2
#: A triad stays up after its answer is saved, and the page has this long to add its time on screen.
_TIMING_DUE_S = 60

_CLOSES = tests.c.settings["closes"].as_string().label("closes")
# Built once: making a statement costs more than running it.
_SITTING = (
    select(sittings, tests.c.name.label("title"), tests.c.archived_at, _CLOSES)
    .join(tests)
    .where(sittings.c.link_hash == bindparam("hash"))
    .with_for_update(of=sittings)
)
_CHANGE_SITTING = update(sittings).where(sittings.c.id == bindparam("sitting"))
_TRIALS = select(
    *trials.c["number", "item_id", "positions", "claim", "outcome", "sent_at", "saved_at"]
).where(trials.c.sitting_id == bindparam("sitting"))
_TRIAL = _TRIALS.where(trials.c.number == bindparam("trial"))
_OPEN_TRIAL = _TRIALS.where(trials.c.outcome.is_(None)).order_by(trials.c.number).limit(1)
_CHANGE_TRIAL = update(trials).where(
    trials.c.sitting_id == bindparam("sitting"), trials.c.number == bindparam("trial")
)
_EARLIER = trials.alias()
_SEND_TRIAL = _CHANGE_TRIAL.where(
    trials.c.outcome.is_(None),
    ~exists().where(
        _EARLIER.c.sitting_id == trials.c.sitting_id,
        _EARLIER.c.number < trials.c.number,
        _EARLIER.c.outcome.is_(None),
    ),
    trials.c.claim.is_(None) | (trials.c.claim == bindparam("page")),
).returning(*trials.c["item_id", "positions"])
_TIME_TRIAL = _CHANGE_TRIAL.where(trials.c.exposure_ms.is_(None), trials.c.outcome == ANSWERED)
_IMAGES = select(images.c.jpeg).where(images.c.item_id == bindparam("item")).order_by("number")


class OutOfStepError(Exception):
    """The page asked for what another page has already had, or for what is not yet due."""


class DeadLinkError(Exception):
    def __init__(self, fate: str, contact: str | None) -> None:
        self.fate, self.contact = fate, contact


class Claim(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, strict=True)

    number: int = Field(ge=-1000, le=1_000_000)
    claim: str = Field(pattern="^[0-9a-f]{16,64}$")


class TrialReport(Claim):
    """What happened on a trial, as the page saw it."""

    outcome: Literal["answered", "timed out", "image fault"]
    #: The position on screen, or the point on the scale, from 1 at the left.
    choice: int | None = None
    response_ms: float | None = Field(None, ge=0, le=1e12)
    exposure_ms: float | None = Field(None, ge=0, le=1e12)
    tab_hidden: bool | None = None
    image_px: int | None = Field(None, ge=0, le=100_000)
    device: Literal["keyboard", "mouse", "touch", "pen"] | None = None
    resumed: bool = False


class Delivery:
    """The taker's steps. Each raises DeadLinkError for a dead link, and refuses before writing."""

    def __init__(self) -> None:
        self._tests: dict[int, StoredTest] = {}

    def welcome(self, connection: Connection, token: str) -> dict[str, Any]:
        """How the test is given, and where this person has got to."""
        sitting, test = self.open(connection, token)
        person = select(people.c.name).where(people.c.id == sitting.person_id)
        return {
            "title": sitting.title,
            "person": connection.scalar(person),
            "contact": contact_of(connection),
            "finished": sitting.finished_at and f"{sitting.finished_at.isoformat()}Z",
            # Names what the browser keeps between reloads, and outlasts a change of link.
            "memory": hashed(f"{sitting.id} {sitting.created_at}")[:16],
            "length": sitting.length,
            "closes": sitting.closes,
            **described(test),
            "next": _next(connection, sitting, test) if sitting.consented_at else _CONSENT,
        }

    def consent(self, connection: Connection, token: str) -> dict[str, Any]:
        """Begin the sitting, by making trials of the items held for it, and say what comes next."""
        sitting, test = self.open(connection, token)
        if sitting.consented_at is None:
            begun = {"sitting": sitting.id, "consented_at": now(), "held": None}
            # A link that an earlier release made has its trials already.
            if sitting.held is not None:
                chosen = [test.by_id[item_id] for item_id in sitting.held]
                if rows := opening_trials(test, chosen, sitting.id, sitting.person_id):
                    connection.execute(insert(trials), rows)
            connection.execute(_CHANGE_SITTING, begun)
        return {"next": _next(connection, sitting, test)}

    def look(self, connection: Connection, token: str, asked: Claim) -> bytes:
        """The open trial's images from left to right, each padded to one length for the test."""
        sitting, test = self._open_timed(connection, token)
        trial = _send(connection, sitting, asked)
        jpegs = connection.scalars(_IMAGES, {"item": trial.item_id}).all()
        shown = (jpegs[number - 1] for number in numbers_in(trial.positions))
        return b"".join(jpeg.ljust(test.image_bytes, b"\0") for jpeg in shown)

    def show(self, connection: Connection, token: str, asked: Claim) -> dict[str, Any]:
        """Let this page, and no other from now on, show the open trial's images."""
        sitting, _ = self._open_timed(connection, token)
        _send(connection, sitting, asked, claim=asked.claim)
        return {}

    def answer(self, connection: Connection, token: str, report: TrialReport) -> dict[str, Any]:
        """Record the report, and say what comes next. The first answer stands."""
        sitting, test = self._open_timed(connection, token)
        this = {"sitting": sitting.id, "trial": report.number}
        trial = connection.execute(_TRIAL, this).first()
        if trial is None or not _may_report(trial, report):
            raise OutOfStepError
        is_same_page = trial.claim in (None, report.claim)
        outcome, response = outcome_of(test, trial.positions, report.choice, report.outcome)
        observed = report.model_dump(exclude={"number", "claim", "choice"}) | {"outcome": outcome}
        if trial.outcome is None:
            if report.outcome == IMAGE_FAULT and _n_faults(connection, sitting) >= _FREE_FAULTS:
                observed["outcome"] = INTERRUPTED
            saved = {
                "response": response,
                "saved_at": now(),
                "resumed": report.resumed or not is_same_page,
            }
            connection.execute(_CHANGE_TRIAL, this | observed | saved)
        elif is_same_page and _since(trial.saved_at) < test.exposure_ms / 1000 + _TIMING_DUE_S:
            timing = {name: observed[name] for name in ("exposure_ms", "tab_hidden")}
            connection.execute(_TIME_TRIAL, this | timing)
        feedback = feedback_on(test, test.by_id[trial.item_id], trial.positions, response)
        return {"next": _next(connection, sitting, test), **feedback}

    def _open_timed(self, connection: Connection, token: str) -> tuple[Row[Any], StoredTest]:
        sitting, test = self.open(connection, token)
        if test.settings.examination:
            raise OutOfStepError
        return sitting, test

    def open(self, connection: Connection, token: str) -> tuple[Row[Any], StoredTest]:
        """The link's sitting and its test. The sitting is locked, so that requests take turns."""
        sitting = connection.execute(_SITTING, {"hash": hashed(token)}).first()
        if sitting is None or _is_dead(sitting):
            raise DeadLinkError(_fate(connection, token, sitting), contact_of(connection))
        if sitting.test_id not in self._tests:
            self._tests[sitting.test_id] = load_test(connection, sitting.test_id)
        return sitting, self._tests[sitting.test_id]


def described(test: StoredTest) -> dict[str, Any]:
    """What the page must know of how the test is given."""
    given = test.settings
    return {
        "images": test.kind.n_images,
        "kind": test.kind.name,
        "scale": test.labels if test.scale else None,
        "conclusions": given.conclusions or None,
        "examination": given.examination,
        "adaptive": given.adaptive,
        "practice": len(test.practice),
        "exposure": given.exposure,
        "answer_limit": given.answer_limit,
        "early_finish": test.ends_on_answer,
        "break_every": given.break_every,
        "consent": given.consent,
        "instructions": given.instructions,
    }


def feedback_on(
    test: StoredTest, item: StoredItem, positions: str, response: int | None
) -> dict[str, Any]:
    """The reply's `feedback` after a practice item; nothing after any other."""
    if not item.practice:
        return {}
    is_right = None if response is None else test.is_right(item.answer, response)
    return {"feedback": {"right": is_right, **test.kind.feedback(item.answer, positions)}}


def _send(connection: Connection, sitting: Row[Any], asked: Claim, **values: str) -> Row[Any]:
    """Mark the trial as sent, if it is the open one and no other page has claimed it."""
    if not sitting.consented_at:
        raise OutOfStepError
    this = {"sitting": sitting.id, "trial": asked.number, "page": asked.claim}
    trial = connection.execute(_SEND_TRIAL, this | values | {"sent_at": now()}).first()
    if trial is None:
        raise OutOfStepError
    return trial


def _may_report(trial: Row[Any], report: TrialReport) -> bool:
    """Any page may answer a trial that was shown, but none may drop one that another has shown."""
    if report.outcome == IMAGE_FAULT:
        return trial.sent_at is not None and trial.claim in (None, report.claim)
    return trial.claim is not None


def _is_dead(sitting: Row[Any]) -> bool:
    """A finished sitting outlives its test's closing, so that its link can say that it was used."""
    is_too_late = is_closed(sitting.archived_at is not None, sitting.closes)
    return bool(sitting.voided_at or (is_too_late and not sitting.finished_at))


def _fate(connection: Connection, token: str, sitting: Row[Any] | None) -> str:
    """Why a link does not work, in one word. Whoever holds one that once did may know that."""
    if sitting is not None:
        return "revoked" if sitting.voided_at else "closed"
    old = select(sittings.c.link_hash).join(old_links).where(old_links.c.link_hash == hashed(token))
    if row := connection.execute(old).first():
        return "replaced" if row.link_hash else "revoked"
    return "unknown" if re.fullmatch("[0-9a-f]{40}", token) else "mistyped"


def _n_faults(connection: Connection, sitting: Row[Any]) -> int:
    faults = _TRIALS.where(trials.c.outcome == IMAGE_FAULT, trials.c.number > 0)
    return len(connection.execute(faults, {"sitting": sitting.id}).all())


def _since(moment: datetime) -> float:
    return (now() - moment).total_seconds()


def _next(connection: Connection, sitting: Row[Any], test: StoredTest) -> dict[str, Any]:
    """The open trial, set aside now if the test adapts; or else the end of the sitting."""
    if sitting.finished_at:
        return _DONE
    if test.settings.examination:
        return {"stage": "examination"}
    if trial := connection.execute(_OPEN_TRIAL, {"sitting": sitting.id}).first():
        step = {"stage": "trial", "number": trial.number, "claimed": bool(trial.claim)}
        if trial.claim:
            step["sent_s_ago"] = _since(trial.sent_at)
        return step
    reason = None
    if test.settings.adaptive:
        row = adaptive_trial(connection, test, sitting.id, sitting.person_id, sitting.form)
        if not isinstance(row, str):
            connection.execute(insert(trials), row)
            return {"stage": "trial", "number": row["number"], "claimed": False}
        reason = row
    finished = {"sitting": sitting.id, "finished_at": now(), "stop_reason": reason}
    connection.execute(_CHANGE_SITTING, finished)
    return _DONE


def outcome_of(
    test: StoredTest, positions: str, choice: int | None, reported: str = ANSWERED
) -> tuple[str, int | None]:
    """The outcome and response to store: the image chosen, wherever it stood, or the rating."""
    if reported != ANSWERED:
        return reported, None
    if choice is None or not 1 <= choice <= len(test.labels):
        raise OutOfStepError
    if choice > test.n_choices:
        return NOT_SUITABLE, None
    return ANSWERED, test.kind.response(choice, positions)

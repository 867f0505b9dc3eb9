"""One person taking one test. Each step runs in a transaction, and is harmless to repeat.

A trial is set aside, then claimed by the page that fetches its images, then given an outcome.
The taker is told only a trial's number; which item it is, and its key, stay here.
"""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import Connection, Row, bindparam, insert, select, update

from facegauge.server.giving.assignment import adaptive_trial
from facegauge.server.store.accounts import hashed
from facegauge.server.store.catalogue import NotFoundError, StoredTest, load_test
from facegauge.server.store.schema import (
    ANSWERED,
    INTERRUPTED,
    images,
    now,
    people,
    sittings,
    trials,
)

_CONSENT = {"stage": "consent"}
_DONE = {"stage": "done"}

# Built once: making a statement costs more than running it.
_SITTING = select(sittings).where(sittings.c.link_hash == bindparam("hash")).with_for_update()
_CHANGE_SITTING = update(sittings).where(sittings.c.id == bindparam("sitting"))
_TRIALS = select(
    trials.c.number, trials.c.item_id, trials.c.positions, trials.c.claim, trials.c.outcome
).where(trials.c.sitting_id == bindparam("sitting"))
_TRIAL = _TRIALS.where(trials.c.number == bindparam("trial"))
_OPEN_TRIAL = _TRIALS.where(trials.c.outcome.is_(None)).order_by(trials.c.number).limit(1)
_CHANGE_TRIAL = update(trials).where(
    trials.c.sitting_id == bindparam("sitting"), trials.c.number == bindparam("trial")
)
_IMAGES = select(images.c.jpeg).where(images.c.item_id == bindparam("item")).order_by("number")


class OutOfStepError(Exception):
    """The page asked for what another page has already had, or for what is not yet due."""


class Claim(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, strict=True)

    number: int = Field(ge=-1000, le=1_000_000)
    claim: str = Field(pattern="^[0-9a-f]{16,64}$")


class TrialReport(Claim):
    """What happened on a trial, as the page saw it."""

    outcome: Literal["answered", "timed out", "interrupted", "image fault"]
    #: The position on screen, or the point on the scale, from 1 at the left.
    choice: int | None = None
    response_ms: float | None = Field(None, ge=0, le=1e12)
    exposure_ms: float | None = Field(None, ge=0, le=1e12)
    tab_hidden: bool | None = None
    image_px: int | None = Field(None, ge=0, le=100_000)
    device: Literal["keyboard", "mouse", "touch", "pen"] | None = None


class Delivery:
    """The taker's steps. Each raises NotFoundError for a dead link, and refuses before writing."""

    def __init__(self) -> None:
        self._tests: dict[int, StoredTest] = {}

    def welcome(self, connection: Connection, token: str) -> dict[str, Any]:
        """How the test is given, and where this person has got to."""
        sitting, test = self._open(connection, token)
        person = select(people.c.name).where(people.c.id == sitting.person_id)
        given = test.settings
        return {
            "title": test.name,
            "person": connection.scalar(person),
            # Names what the browser keeps between reloads, and opens nothing.
            "memory": sitting.link_hash[:16],
            "images": test.kind.n_images,
            "scale": test.kind.scale(given.scale),
            "length": sitting.length,
            "adaptive": given.adaptive,
            "practice": len(test.practice),
            "exposure": given.exposure,
            "answer_limit": given.answer_limit,
            "early_finish": given.early_finish or test.kind.is_rated,
            "break_every": given.break_every,
            "consent": given.consent,
            "instructions": given.instructions,
            "next": _next(connection, sitting, test) if sitting.consented_at else _CONSENT,
        }

    def consent(self, connection: Connection, token: str) -> dict[str, Any]:
        sitting, test = self._open(connection, token)
        if sitting.consented_at is None:
            connection.execute(_CHANGE_SITTING, {"sitting": sitting.id, "consented_at": now()})
        return {"next": _next(connection, sitting, test)}

    def look(self, connection: Connection, token: str, asked: Claim) -> bytes:
        """The open trial's images from left to right, each padded to one length for the test."""
        sitting, test = self._open(connection, token)
        trial = connection.execute(_OPEN_TRIAL, {"sitting": sitting.id}).first()
        is_due = sitting.consented_at and trial and trial.number == asked.number
        if not is_due or trial is None or trial.claim not in (None, asked.claim):
            raise OutOfStepError
        claimed = {"claim": asked.claim, "sent_at": now()}
        connection.execute(_CHANGE_TRIAL, {"sitting": sitting.id, "trial": trial.number} | claimed)
        jpegs = connection.scalars(_IMAGES, {"item": trial.item_id}).all()
        shown = (jpegs[int(number) - 1] for number in trial.positions)
        return b"".join(jpeg.ljust(test.image_bytes, b"\0") for jpeg in shown)

    def answer(self, connection: Connection, token: str, report: TrialReport) -> dict[str, Any]:
        """Record the report, and say what comes next. The first answer stands."""
        sitting, test = self._open(connection, token)
        this = {"sitting": sitting.id, "trial": report.number}
        trial = connection.execute(_TRIAL, this).first()
        if trial is None or trial.claim is None:
            raise OutOfStepError
        # Any page may say that a trial was cut short; only the one that showed it may answer.
        if report.claim != trial.claim and report.outcome != INTERRUPTED:
            raise OutOfStepError
        response = _response(test, trial.positions, report)
        # A second tab can report an interruption while the first is still on its way to answer.
        if trial.outcome is None or (trial.outcome == INTERRUPTED and response is not None):
            observed = report.model_dump(exclude={"number", "claim", "choice"})
            saved = {"response": response, "saved_at": now()}
            connection.execute(_CHANGE_TRIAL, this | observed | saved)
        reply: dict[str, Any] = {"next": _next(connection, sitting, test)}
        if (item := test.by_id[trial.item_id]).practice:
            right = None if response is None else test.is_right(item, response)
            reply["feedback"] = {"right": right, **test.kind.feedback(item.answer, trial.positions)}
        return reply

    def _open(self, connection: Connection, token: str) -> tuple[Row[Any], StoredTest]:
        """Also holds the sitting, so that two requests for it take turns."""
        sitting = connection.execute(_SITTING, {"hash": hashed(token)}).first()
        if sitting is None:
            raise NotFoundError
        if sitting.test_id not in self._tests:
            self._tests[sitting.test_id] = load_test(connection, sitting.test_id)
        return sitting, self._tests[sitting.test_id]


def _next(connection: Connection, sitting: Row[Any], test: StoredTest) -> dict[str, Any]:
    """The open trial, set aside now if the test adapts; or else the end of the sitting."""
    if sitting.finished_at:
        return _DONE
    if trial := connection.execute(_OPEN_TRIAL, {"sitting": sitting.id}).first():
        return {"stage": "trial", "number": trial.number, "claimed": trial.claim is not None}
    reason = None
    if test.settings.adaptive:
        step = adaptive_trial(connection, test, sitting.id, sitting.person_id, sitting.form)
        if not isinstance(step, str):
            connection.execute(insert(trials), step)
            return {"stage": "trial", "number": step["number"], "claimed": False}
        reason = step
    finished = {"sitting": sitting.id, "finished_at": now(), "stop_reason": reason}
    connection.execute(_CHANGE_SITTING, finished)
    return _DONE


def _response(test: StoredTest, positions: str, report: TrialReport) -> int | None:
    """The image chosen, wherever it stood, or the rating."""
    if report.outcome != ANSWERED:
        return None
    if report.choice is None or not 1 <= report.choice <= test.n_choices:
        raise OutOfStepError
    return test.kind.response(report.choice, positions)

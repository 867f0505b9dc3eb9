"""The API for a unit's own case system. The docstrings here are its OpenAPI description."""

from collections.abc import Awaitable, Callable
from functools import cache, partial
from typing import Annotated, Any, Literal, TypeVar

from fastapi import APIRouter, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.openapi.utils import get_openapi
from fastapi.responses import Response
from fastapi.routing import APIRoute
from pydantic import AliasChoices, Base64Bytes, BaseModel, ConfigDict, Field
from sqlalchemy import Connection
from starlette.concurrency import run_in_threadpool

from facegauge.server.authoring.creation import fingerprint_of
from facegauge.server.db.catalogue import checked_label
from facegauge.server.db.log import Actor
from facegauge.server.db.tokens import name_of_token
from facegauge.server.queues import amendments, arrivals, flow, staff, views
from facegauge.server.queues.store import Queue, StoredCase, changing
from facegauge.server.routes.committing import Committer
from facegauge.version import __version__

T = TypeVar("T")

_Name = Annotated[str, Field(min_length=1, max_length=200)]
_Label = Annotated[str, Field(max_length=200)] | None
_Text = Annotated[str, Field(max_length=flow.LONGEST_NOTE)]
_Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
_Score = Annotated[
    _Number | dict[_Name, _Number | None] | None,
    Field(description="On the test's scale. With several machines, a score under each one's name."),
]
_Rating = Annotated[
    _Number | Annotated[str, Field(strict=True, max_length=200)] | None,
    Field(description="In the test's words or numbers. Null means 'could not answer'."),
]


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class NewCase(_Body):
    case: _Name
    site: _Label = None
    item_group: _Label = Field(None, validation_alias=AliasChoices("item_group", "group"))
    machine_score: _Score = None
    same: bool | None = Field(None, description="The truth of a planted case.")
    item: _Label = Field(
        None,
        description="For a planted case, your own name for its pair, so that nobody is asked twice "
        "about it. Otherwise a pair is known by its images.",
    )
    images: list[Base64Bytes] = Field([], max_length=2, description="Two, or none.")


class HandBack(_Body):
    case: _Name
    person: _Name
    note: _Text | None = None


class Rating(HandBack):
    rating: _Rating


class Correction(_Body):
    case: _Name
    person: _Name
    rating: _Rating
    reason: _Text


class Outcome(_Body):
    case: _Name
    outcome: Literal["same", "different", "inconclusive"]
    reason: _Text


class Truth(_Body):
    case: _Name
    same: bool | None
    reason: _Text = Field("found later", description="How it is known.")


class Examiner(_Body):
    person: _Name
    absent: bool | None = None
    hours: _Number | None = None
    site: _Label = None


class Waiting(BaseModel):
    """All that an examiner may know of a case."""

    case: str
    status: Literal["open", "closed"]
    ask: str | None = Field(description="Null if it is closed, or if nobody can take it.")


class Case(Waiting):
    call: Literal["same", "different", "refer", "cancelled"] | None
    log10_lr: float | None = Field(description="Null while it is open.")
    note: str | None = Field(description="Why it is referred, or why nobody can take it.")
    outcome: str | None = Field(description="What was decided about a referral.")


class Refusal(BaseModel):
    error: str


class _TokenFirst(APIRoute):
    """Checks the token before the body is read, so that a stranger can upload nothing."""

    def get_route_handler(self) -> Callable[[Request], Any]:
        handle = super().get_route_handler()

        async def checked(request: Request) -> Response:
            scheme, _, token = request.headers.get("authorization", "").partition(" ")
            name = await _committer(request).glance(partial(name_of_token, token=token.strip()))
            if scheme.lower() != "bearer" or name is None:
                message = (
                    "Send a token that has not been revoked, as 'Authorization: Bearer TOKEN'."
                )
                raise HTTPException(401, message, {"www-authenticate": "Bearer"})
            request.state.sender = f"the API ({name})"
            try:
                return await handle(request)
            except RequestValidationError as error:
                raise HTTPException(422, _in_words(error)) from error

        return checked


_queue = APIRouter(
    prefix="/queues/{name}",
    route_class=_TokenFirst,
    responses={"4XX": {"model": Refusal, "description": "Refused, and nothing was changed."}},
)


@_queue.post("/cases")
async def add_case(request: Request, name: str, body: NewCase) -> Case:
    """Add a case. It may close at once, on a machine's score."""
    jpegs = [
        await run_in_threadpool(arrivals.as_jpeg, image, f"no. {number}")
        for number, image in enumerate(body.images, 1)
    ]
    if jpegs:
        _committer(request).database.require_room(sum(map(len, jpegs)))
    details = body.site, body.item_group, body.machine_score, body.same
    arrival = arrivals.Arrival(body.case, *details, jpegs, _fingerprint(body))
    return await _change(request, name, lambda q: _reply(q, arrivals.add_case(q, arrival)))


def _fingerprint(body: NewCase) -> str | None:
    """What a planted case's pair is known by. Its images are known as they are in a test."""
    if body.same is None:
        if body.item:
            raise HTTPException(422, "The field 'item' is for a planted case, which needs 'same'.")
        return None
    files = [body.item.strip().encode()] if body.item else body.images
    return fingerprint_of(files) if files else None


@_queue.get("/cases")
async def get_case(request: Request, name: str, case: str) -> Case:
    """A case as it stands."""
    return await _read(request, name, lambda queue: _reply(queue, queue.case(case)))


@_queue.get("/worklist")
async def get_worklist(request: Request, name: str, person: str) -> list[Waiting]:
    """The cases that wait for a person, in the order of their arrival."""

    def read(queue: Queue) -> list[Waiting]:
        examiner = queue.examiner_id(person)
        waiting, ask = views.worklist(queue.connection, examiner), queue.name_of(examiner)
        # The case system does not have the cases that were drawn here, so they would stand out.
        names = [row.name for row in waiting if not row.item_id]
        return [Waiting(case=case, status="open", ask=ask) for case in names]

    return await _read(request, name, read)


@_queue.post("/ratings")
async def add_rating(request: Request, name: str, body: Rating) -> Case:
    """Give the answer of the person whom the case is waiting for."""

    def change(queue: Queue, case: StoredCase) -> None:
        examiner = queue.examiner_id(body.person)
        flow.answer(queue, case, examiner, body.rating, body.note, request.state.sender)

    return await _change_case(request, name, body.case, change)


@_queue.post("/hand-backs")
async def hand_back(request: Request, name: str, body: HandBack) -> Case:
    """Take a case from the person whom it is waiting for, and give it to somebody else."""

    def change(queue: Queue, case: StoredCase) -> None:
        flow.hand_back(queue, case, queue.examiner_id(body.person), body.note, request.state.sender)

    return await _change_case(request, name, body.case, change)


@_queue.post("/corrections")
async def correct_rating(request: Request, name: str, body: Correction) -> Case:
    """Amend a person's answer. A closed case gets a new record, or opens again."""

    def change(queue: Queue, case: StoredCase) -> None:
        by = Actor(request.state.sender, body.reason)
        amendments.correct_rating(queue, case, queue.examiner_id(body.person), body.rating, by)

    return await _change_case(request, name, body.case, change)


@_queue.post("/outcomes")
async def record_outcome(request: Request, name: str, body: Outcome) -> Case:
    """Record what was decided about a referral."""
    by = Actor(request.state.sender, body.reason)
    change = partial(amendments.record_outcome, outcome=body.outcome, by=by)
    return await _change_case(request, name, body.case, change)


@_queue.post("/truths")
async def give_truth(request: Request, name: str, body: Truth) -> Case:
    """Record a case's truth, once it is known. Its call stands."""
    by = Actor(request.state.sender, body.reason)
    change = partial(amendments.give_truth, same=body.same, by=by)
    return await _change_case(request, name, body.case, change)


@_queue.post("/examiners")
async def change_examiner(request: Request, name: str, body: Examiner) -> Examiner:
    """Set any of a person's absence, hours a week and site. An absentee's cases go to others."""

    def change(queue: Queue) -> Examiner:
        examiner, by = queue.examiner_id(body.person), Actor(request.state.sender)
        given = {"is_absent": body.absent, "hours": body.hours, "site": body.site}
        staff.change_examiner(queue, examiner, by, **given)  # type: ignore[arg-type]
        row = queue.examiners[examiner]
        return Examiner(person=row.name, absent=row.is_absent, hours=row.hours, site=row.site)

    return await _change(request, name, change)


router = APIRouter(prefix="/api/v1")
router.include_router(_queue)


@router.get("/openapi.json", include_in_schema=False)
@cache
def description() -> dict[str, Any]:
    about = "Queues of face comparisons. Sending the same request twice changes nothing."
    found = get_openapi(
        title="facegauge", version=__version__, description=about, routes=router.routes
    )
    found["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    return found | {"security": [{"token": []}]}


def _committer(request: Request) -> Committer:
    committer: Committer = request.app.state.committer
    return committer


def _read(request: Request, name: str, read: Callable[[Queue], T]) -> Awaitable[T]:
    name = checked_label(name, "queue's name")
    return _committer(request).read(lambda connection: read(Queue.find(connection, name)))


def _change(request: Request, name: str, change: Callable[[Queue], T]) -> Awaitable[T]:
    name = checked_label(name, "queue's name")

    def step(connection: Connection) -> T:
        with changing(connection, name) as queue:
            return change(queue)

    return _committer(request).commit(step)


def _change_case(
    request: Request, name: str, case_name: str, change: Callable[[Queue, StoredCase], None]
) -> Awaitable[Case]:
    def step(queue: Queue) -> Case:
        case = queue.case(case_name)
        change(queue, case)
        return _reply(queue, case)

    return _change(request, name, step)


def _reply(queue: Queue, case: StoredCase) -> Case:
    is_with_nobody = not (case.closed_at or case.asked_id)
    return Case.model_validate(
        {
            "case": case.name,
            "status": "closed" if case.closed_at else "open",
            "ask": case.asked_id and queue.name_of(case.asked_id),
            "call": case.call,
            "log10_lr": case.log10_lr,
            "note": views.why_with_nobody(queue, case) if is_with_nobody else case.note,
            "outcome": case.outcome,
        }
    )


def _in_words(error: RequestValidationError) -> str:
    """The first fault of a request, with the field that has it."""
    first = error.errors()[0]
    if first["type"] == "json_invalid" or len(first["loc"]) < 2:
        return "Send one JSON object, with 'Content-Type: application/json'."
    field = repr(str(first["loc"][1])[:80])
    if first["type"] == "extra_forbidden":
        return f"The field {field} is not known here. See /api/v1/openapi.json."
    if first["type"] == "missing":
        return f"The field {field} is missing."
    return f"The field {field} cannot be used. {first['msg']}."

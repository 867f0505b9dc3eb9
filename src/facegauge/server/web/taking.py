"""The taker's page, and the four calls that it makes. The link's token comes in a header."""

from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse, Response
from starlette.concurrency import run_in_threadpool

from facegauge.server.sitting import Claim, Report, Sittings
from facegauge.server.web.rendering import page

router = APIRouter()


@router.get("/")
def front(request: Request) -> Response:
    return page(request, "front.html")


@router.get("/take")
def take(request: Request) -> Response:
    return page(request, "take.html")


@router.post("/api/welcome")
async def welcome(request: Request) -> Response:
    return JSONResponse(await run_in_threadpool(_sittings(request).welcome, _token(request)))


@router.post("/api/consent")
async def consent(request: Request) -> Response:
    return JSONResponse(await run_in_threadpool(_sittings(request).consent, _token(request)))


@router.post("/api/look")
async def look(request: Request, asked: Claim) -> Response:
    images = await run_in_threadpool(_sittings(request).look, _token(request), asked)
    return Response(images, media_type="application/octet-stream")


@router.post("/api/answer")
async def answer(request: Request, report: Report) -> Response:
    return JSONResponse(await run_in_threadpool(_sittings(request).answer, _token(request), report))


def _sittings(request: Request) -> Sittings:
    sittings: Sittings = request.app.state.sittings
    return sittings


def _token(request: Request) -> str:
    return request.headers.get("authorization", "").removeprefix("Bearer ")

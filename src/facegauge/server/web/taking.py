"""The taker's page, and the four calls that it makes. The link's token comes in a header."""

from collections.abc import Callable
from typing import Any

from fastapi import Request
from fastapi.responses import JSONResponse, Response
from starlette.routing import Route

from facegauge.server.giving.sitting import Claim, Report, Sittings
from facegauge.server.store.database import Database
from facegauge.server.web.committing import Committer
from facegauge.server.web.rendering import page


def routes(database: Database) -> list[Route]:
    """Plain routes: these are called hundreds of times a second, and need no dependencies."""
    sittings, committer = Sittings(), Committer(database)

    def call(name: str, step: Callable[..., Any], body: type[Claim] | None = None) -> Route:
        async def endpoint(request: Request) -> Response:
            token = request.headers.get("authorization", "").removeprefix("Bearer ")
            given = [body.model_validate_json(await request.body())] if body else []
            reply = await committer.commit(lambda connection: step(connection, token, *given))
            if isinstance(reply, bytes):
                return Response(reply, media_type="application/octet-stream")
            return JSONResponse(reply)

        return Route(f"/api/{name}", endpoint, methods=["POST"])

    return [
        call("answer", sittings.answer, Report),
        call("look", sittings.look, Claim),
        call("welcome", sittings.welcome),
        call("consent", sittings.consent),
        Route("/take", lambda request: page(request, "take.html")),
        Route("/", lambda request: page(request, "front.html")),
    ]

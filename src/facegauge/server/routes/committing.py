"""The commit that each step of a taker or an examiner waits for."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, TypeVar

from sqlalchemy import Connection
from starlette.concurrency import run_in_threadpool

from facegauge.errors import InputError
from facegauge.server.db.database import Database
from facegauge.server.sittings.sitting import DeadLinkError, OutOfStepError

T = TypeVar("T")
Step = Callable[[Connection], T]
_Lender = Callable[[], AbstractContextManager[Connection]]

#: A step raises these before it has written anything.
_REFUSALS = (DeadLinkError, OutOfStepError, InputError)


class Committer:
    """PostgreSQL takes steps side by side, on threads. SQLite has one writer, so threads would
    only queue: there the steps that arrive together share one transaction on the event loop.
    The slower the disk, the more of them share each wait for it.
    """

    def __init__(self, database: Database) -> None:
        self.database = database
        self._waiting: list[tuple[Step[Any], asyncio.Future[Any]]] = []

    async def commit(self, step: Step[T]) -> T:
        if self.database.file is None:
            return await run_in_threadpool(_take, self.database.writing, step)
        loop = asyncio.get_running_loop()
        reply: asyncio.Future[T] = loop.create_future()
        self._waiting.append((step, reply))
        if len(self._waiting) == 1:
            loop.call_soon(self._commit_waiting)
        return await reply

    async def read(self, step: Step[T]) -> T:
        """For a step that changes nothing, and is over in a moment."""
        return await self._briefly(self.database.reading, step)

    async def glance(self, step: Step[T]) -> T:
        """As `read`, for a step of a single query."""
        return await self._briefly(self.database.glancing, step)

    async def _briefly(self, lend: _Lender, step: Step[T]) -> T:
        if self.database.file is None:
            return await run_in_threadpool(_take, lend, step)
        return _take(lend, step)

    def _commit_waiting(self) -> None:
        batch, self._waiting = self._waiting, []
        try:
            with self.database.writing() as connection:
                outcomes = [_attempt(step, connection) for step, _ in batch]
        except Exception as error:
            # Nothing was committed. Every page is told so, and tries again.
            outcomes = [error] * len(batch)
        for (_, reply), outcome in zip(batch, outcomes, strict=True):
            if reply.cancelled():
                continue
            if isinstance(outcome, Exception):
                reply.set_exception(outcome)
            else:
                reply.set_result(outcome)


def _take(lend: _Lender, step: Step[T]) -> T:
    with lend() as connection:
        return step(connection)


def _attempt(step: Step[Any], connection: Connection) -> Any:
    try:
        return step(connection)
    except _REFUSALS as refusal:
        return refusal

"""Work that a request waits for, but that is too large for the server's own process.

It is done in a background process, so that it can neither hold up takers and examiners nor end the
server by filling its memory. Unlike a job, it leaves nothing stored for an erasure to find.
"""

import asyncio
import pickle
import threading
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TypeVar, cast

from facegauge.errors import InputError
from facegauge.server.db.catalogue import NotFoundError
from facegauge.server.db.database import Database
from facegauge.server.system.processes import background_process, end_with_children, join_parent
from facegauge.server.system.scratch import discard, scratch_folder

T = TypeVar("T")

_CHECK_EVERY_S = 0.03
#: The files through which the two processes speak, in a folder that only this user can open.
_WORK, _OUTCOME = "work", "outcome"


class StoppedError(Exception):
    """The process ended with no outcome, or was ended because nobody was waiting any longer."""


class Apart:
    """Does one piece of work at a time. Those that wait for their turn hold no thread."""

    def __init__(self, database: Database) -> None:
        self._location, self._turn = database.location, asyncio.Lock()

    async def run(
        self, work: Callable[[Database], T], is_abandoned: Callable[[], Awaitable[bool]]
    ) -> T:
        """What the work returns, or its refusal. Both it and its result must allow pickling."""
        async with self._turn:
            with scratch_folder() as folder:
                (folder / _WORK).write_bytes(pickle.dumps(work))
                with background_process(__name__, [self._location, str(folder)], {}) as process:
                    while process.poll() is None and not (folder / _OUTCOME).exists():
                        if await is_abandoned():
                            raise StoppedError
                        await asyncio.sleep(_CHECK_EVERY_S)
                outcome = await asyncio.to_thread(_outcome_in, folder)
        if isinstance(outcome, Exception):
            raise outcome
        return cast(T, outcome)


def _outcome_in(folder: Path) -> object:
    if not (folder / _OUTCOME).exists():
        return StoppedError()
    return pickle.loads((folder / _OUTCOME).read_bytes())


def _work() -> None:
    (location, name), wait_for_server = join_parent()
    folder = Path(name)

    def end_with_the_server() -> None:
        wait_for_server()
        discard(folder)
        end_with_children()

    threading.Thread(target=end_with_the_server, daemon=True).start()
    work, database = pickle.loads((folder / _WORK).read_bytes()), Database(location)
    try:
        outcome = work(database)
    except (InputError, NotFoundError) as refusal:
        outcome = refusal
    finally:
        database.close()
    # The outcome appears whole or not at all.
    unfinished = folder / f"{_OUTCOME}.part"
    unfinished.write_bytes(pickle.dumps(outcome))
    unfinished.rename(folder / _OUTCOME)


if __name__ == "__main__":
    _work()

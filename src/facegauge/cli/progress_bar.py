"""Shows progress on standard error, once a task has run long enough to need it."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from facegauge.progress import listener

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

_QUIET_SECONDS = 1.0
_SECONDS_BETWEEN_LOG_LINES = 5.0


class _Display:
    def __init__(self, stack: ExitStack) -> None:
        self.stack = stack
        self.started = self.logged = time.monotonic()
        self.bars: Progress | None = None
        self.tasks: dict[str, TaskID] = {}

    def __call__(self, task: str, done: int, total: int) -> None:
        now = time.monotonic()
        if sys.stderr.isatty():
            if now - self.started > _QUIET_SECONDS:
                self._draw(task, done, total)
        elif now - self.logged > _SECONDS_BETWEEN_LOG_LINES and done < total:
            self.logged = now
            sys.stderr.write(f"{task}: {done:,} of {total:,}\n")

    def _draw(self, task: str, done: int, total: int) -> None:
        if self.bars is None:
            from rich.console import Console
            from rich.progress import Progress

            bars = Progress(console=Console(stderr=True), transient=True)
            self.bars = self.stack.enter_context(bars)
        if task not in self.tasks:
            self.tasks[task] = self.bars.add_task(task)
        self.bars.update(self.tasks[task], completed=done, total=total, visible=done < total)


@contextmanager
def progress_bar() -> Iterator[None]:
    with ExitStack() as stack:
        stack.callback(listener.reset, listener.set(_Display(stack)))
        yield

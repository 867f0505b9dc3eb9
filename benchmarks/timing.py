"""What every benchmark shares: a fair timer, and the rows of the results table."""

import subprocess
import sys
import time
from dataclasses import dataclass

#: How many times as fast as the fastest peer the numerical core should be.
TARGET = 50
# A process's peak memory starts from its parent's, so a small process stands in between.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run([sys.executable, "-m", "facegauge", *sys.argv[1:]], check=True, capture_output=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e3)
"""


@dataclass(frozen=True)
class Row:
    """One line of the table. `agreement` says how the answers were compared, and what was found."""

    work: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    target: float | None = None
    agreement: str = ""
    peak_mb: float | None = None

    def __str__(self):
        against = ""
        if self.peer_seconds:
            ratio = self.peer_seconds / self.seconds
            against = f"; {self.peer} {self.peer_seconds:.4g} s; {ratio:.1f}x"
        memory = f"; {self.peak_mb:.0f} MB" if self.peak_mb else ""
        return f"{self.work}: {self.seconds:.4g} s{against}{memory}. {self.agreement}"


def best_time(work, budget=2.0, most=15):
    """The best of several runs within about `budget` seconds, and the last run's answer.

    The first run warms caches; it counts only if it alone uses up the budget.
    """
    times = []
    while len(times) <= most and sum(times) < budget:
        start = time.perf_counter()
        answer = work()
        times.append(time.perf_counter() - start)
    return min(times[1:] or times), answer


def peak_mb(work):
    """The most memory that the work's arrays and objects held at once."""
    import tracemalloc

    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def run_command(words, folder):
    """The seconds and peak resident megabytes of one `facegauge` command."""
    said = subprocess.check_output([sys.executable, "-c", _LAUNCHER, *words], cwd=folder)
    seconds, megabytes = map(float, said.split())
    return seconds, megabytes

"""Runs the studies, and writes docs/validation.md and the pages in docs/validation/."""

import argparse
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from validation.areas import AREAS, file_of, stored
from validation.pages import write_pages

ROOT = Path(__file__).parents[1]
THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS")


def parse_arguments():
    parser = argparse.ArgumentParser("python -m validation", description=__doc__)
    add = parser.add_argument
    add("areas", nargs="*", help=f"Run only these, and keep the other results: {', '.join(AREAS)}.")
    add("--missing", action="store_true", help="Run only the areas that have no result yet.")
    add("--jobs", type=int, default=os.cpu_count(), help="How many areas run at once.")
    add("--results", type=Path, default=ROOT / "validation-results", help="Where results are kept.")
    add("--docs", type=Path, default=ROOT / "docs", help="Where the pages are written.")
    arguments = parser.parse_args()
    if unknown := [area for area in arguments.areas if area not in AREAS]:
        parser.error(f"There is no area called {unknown[0]}. Choose from {', '.join(AREAS)}.")
    return arguments


def run(area, folder):
    """Each area has a process of its own, so that no crash can cost another's result."""
    start = time.monotonic()
    command = [sys.executable, "-m", "validation.areas", area, folder]
    done = subprocess.run(command, cwd=ROOT, env=os.environ | dict.fromkeys(THREAD_LIMITS, "1"))
    outcome = "FAILED after" if done.returncode else "took"
    print(f"{area} {outcome} {time.monotonic() - start:.0f} s", flush=True)
    return done.returncode == 0


def without_result(folder):
    return [area for area in AREAS if not file_of(area, folder).exists()]


def main():
    arguments = parse_arguments()
    folder = arguments.results.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    wanted = arguments.areas + without_result(folder) if arguments.missing else arguments.areas
    chosen = [area for area in AREAS if area in wanted] if wanted or arguments.missing else AREAS
    # An area that fails must not leave an earlier run's figures to be published.
    for area in chosen:
        file_of(area, folder).unlink(missing_ok=True)
    pool = ThreadPoolExecutor(arguments.jobs)
    try:
        succeeded = list(pool.map(partial(run, folder=folder), chosen))
    finally:
        pool.shutdown(cancel_futures=True)
    if failed := [area for area, is_done in zip(chosen, succeeded, strict=True) if not is_done]:
        print(f"These areas failed: {', '.join(failed)}.", file=sys.stderr)
    if missing := without_result(folder):
        sys.exit(
            f"No page was written, because there is no result for {', '.join(missing)}. The other "
            "results are kept, and `python -m validation --missing` runs what is left."
        )
    write_pages({area: stored(area, folder) for area in AREAS}, arguments.docs)
    print(f"Wrote {arguments.docs / 'validation.md'} and the pages that it links to.")


if __name__ == "__main__":
    main()

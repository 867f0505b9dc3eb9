"""`facegauge.fuse`."""

from typing import Unpack

from facegauge.data import DEFAULT_SEED
from facegauge.errors import require_choice, require_seed, require_whole
from facegauge.files.machine import read_machines
from facegauge.files.options import RATING_ROLES, ReadOptions, Source, settle
from facegauge.files.policy import policy_bytes
from facegauge.files.ratings import read_ratings
from facegauge.numerics.fusion.held_out import MOST_REPEATS
from facegauge.report.pages.fuse import PAGE
from facegauge.teams.fuse.choice import METHODS, Aim
from facegauge.teams.fuse.fusion import Fusion, fuse_with_machines
from facegauge.teams.fuse.threshold import GAPS, SCALINGS
from facegauge.teams.partners import form_partners
from facegauge.verbs.result import Result, earlier


def fuse(
    ratings: Source,
    machine: Source,
    *,
    method: str = "weighted",
    reverse: bool = False,
    machine_reverse: bool = False,
    keep_person: bool = False,
    scaling: str = "sd",
    gap: str = "signed",
    repeats: int | None = None,
    seed: int = DEFAULT_SEED,
    **read: Unpack[ReadOptions],
) -> Result[Fusion]:
    """Combine each person with a machine, and estimate how well that will do on new cases.

    Args:
        ratings: A table of person, item, rating and same.
        machine: A table of item and score. Give several machines as a list of tables, or as one
            table with a `model` column.
        method: "weighted" gives each person the say that their skill earns. "threshold" is the
            partnership paper's: average those close enough to the machine, and drop the rest.
        reverse: A lower rating means the same identity.
        machine_reverse: A lower score means the same identity, as with a distance.
        keep_person: Keep a person in every decision, with at least a quarter of the weight.
        scaling: How the paper's rule puts scores on the rating scale. "sd" matches the ratings'
            mean and SD; "printed" matches only the mean, as the paper's formula does.
        gap: "signed" drops only people far below the machine. "absolute" is the paper's literal
            rule, which also drops people far above it.
        repeats: Rounds of cross-validation; by default 8, and fewer for large tests.
        seed: For the folds and the resampling. The chosen weights do not depend on it.
    """
    require_choice("--method", method, METHODS)
    require_choice("--scaling", scaling, SCALINGS)
    require_choice("--gap", gap, GAPS)
    require_whole("--repeats", 1 if repeats is None else repeats, 1, MOST_REPEATS)
    require_seed(seed)
    aim = Aim(method, scaling, gap, keep_person)
    settings = {**vars(aim), "reverse": reverse, "machine_reverse": machine_reverse}
    settings |= {"repeats": repeats, "seed": seed, **read}

    rated = read_ratings(earlier(ratings, "ratings"), reverse=reverse, **read)
    machines = read_machines(earlier(machine, "machine"), reverse=machine_reverse)
    words = settle(read, RATING_ROLES).scale
    fusion = fuse_with_machines(form_partners(rated, machines), aim, words, repeats, seed)
    inputs = [rated.origin, *dict.fromkeys(each.origin for each in machines)]
    return Result(
        "fuse",
        fusion,
        PAGE,
        inputs,
        settings,
        lambda: [("policy.json", policy_bytes(fusion.policy))],
    )

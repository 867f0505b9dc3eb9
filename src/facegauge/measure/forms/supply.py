"""Which items may go into which forms, and whether there are enough."""

from dataclasses import dataclass

import numpy as np

from facegauge.data import Bank
from facegauge.errors import InputError
from facegauge.measure.forms.attributes import Attributes
from facegauge.measure.forms.request import Request
from facegauge.numerics.arrays import Bools, Ints

EXCLUDED = "excluded"
BACKWARDS = "abler people get it wrong more often"
UNLISTED = "not in the item table"
NO_POOL = "in no pool"
IMPRECISE = "its difficulty is poorly known"

#: In logits. A 95% interval of ±1.5 spans most of a bank's range.
LARGEST_SE = 0.75


@dataclass(frozen=True, eq=False)
class Store:
    """Items, easiest first, that `count` forms of one level share out."""

    level: str
    items: Ints
    count: int


def reasons_to_leave_out(bank: Bank, request: Request, attributes: Attributes | None) -> list[str]:
    """For each item, why no form may have it; "" if any may."""
    rules = {
        EXCLUDED: np.array([item in request.excluded for item in bank.items]),
        BACKWARDS: bank.curves.discrimination < 0,
    }
    if attributes is not None:
        rules[UNLISTED] = ~attributes.listed
        if attributes.pools is not None and not request.ignore_pools:
            rules[NO_POOL] = attributes.pools.is_null().to_numpy()
    return list(np.select(list(rules.values()), list(rules), "").tolist())


def is_imprecise(bank: Bank) -> Bools:
    """Items too loosely placed to match forms on. They are used only where no others remain."""
    in_logits = bank.difficulty_se * np.median(np.abs(bank.curves.discrimination))
    return np.asarray(in_logits > LARGEST_SE)


def stock(
    bank: Bank, request: Request, attributes: Attributes | None, usable: Bools
) -> list[Store]:
    """The stores, in the order of the forms' names. Refuses a request that they cannot fill."""
    ranked = np.flatnonzero(usable)[np.argsort(bank.curves.difficulty[usable], kind="stable")]
    half = len(ranked) // 2
    ranges = {"full": ranked, "easy": ranked[:half], "hard": ranked[half:]}
    stores = [Store(level, ranges[level], request.count) for level in request.levels]
    _require_enough_items(bank, request, min(len(store.items) for store in stores), len(ranked))
    pools = None if attributes is None or request.ignore_pools else attributes.pools
    if attributes is None or pools is None or len(request.names) == 1:
        return stores

    _, pool = np.unique(pools.fill_null("").to_numpy(), return_inverse=True)
    wanted = [store for store in stores for _ in range(store.count)]
    sizes = np.array([np.bincount(pool[store.items], minlength=pool.max() + 1) for store in wanted])
    holder = _share_out(sizes)
    apart = [
        Store(store.level, store.items[holder[pool[store.items]] == form], 1)
        for form, store in enumerate(wanted)
    ]
    longest = min(len(store.items) for store in apart)
    if longest < request.length:
        n_pools = len(np.unique(pool[usable]))
        possible = (
            f"Ask for --length {longest} or less"
            if longest
            else f"Ask for fewer forms, build with --pools {len(apart)}"
        )
        raise InputError(
            f"{n_pools:,} identity pools cannot give {len(apart)} forms of {request.length:,} "
            "items that share no pool",
            f"{possible}, or let forms share faces with --ignore-pools.",
            source=attributes.origin.name,
        )
    return apart


def _share_out(sizes: Ints) -> Ints:
    """The form (row) that gets each pool (column): largest first, to the form that has least."""
    holder = np.zeros(sizes.shape[1], dtype=np.intp)
    held = np.zeros(len(sizes), dtype=np.intp)
    for pool in np.argsort(-sizes.max(axis=0), kind="stable"):
        form = np.lexsort((-sizes[:, pool], held, sizes[:, pool] == 0))[0]
        holder[pool] = form
        held[form] += sizes[form, pool]
    return holder


def _require_enough_items(bank: Bank, request: Request, available: int, usable: int) -> None:
    needed = request.count * request.length
    if needed <= available:
        return
    held = f"the bank has {len(bank.items):,}"
    if usable < len(bank.items):
        held += f", of which {usable:,} are not excluded, unlisted or of negative slope"
    if request.aim != "full":
        held += f"; a median split leaves {available:,}"
    sizes = {request.count: available // request.count, available // request.length: request.length}
    possible = [
        f"--count {count} --length {length}" for count, length in sizes.items() if count * length
    ]
    if available and not possible:
        possible = [f"--count 1 --length {available}"]
    raise InputError(
        f"--count {request.count} --length {request.length} needs {needed:,} items, but {held}",
        f"The most it can give is {' or '.join(possible)}."
        if possible
        else "Calibrate more items.",
        source=bank.origin.name,
    )

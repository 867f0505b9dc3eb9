"""Says how many items a gallery can give, and why not more."""

from dataclasses import replace

import numpy as np

from facegauge.data.item_kinds import KINDS
from facegauge.errors import InputError
from facegauge.options.stimuli import BuildOptions
from facegauge.spelling import option
from facegauge.stimuli.mining.choose import MINERS, Supply, choose_items
from facegauge.stimuli.similarity import Listed

#: Past this many, a count above the bound is refused without searching for the exact number.
_MOST_SEARCHED = 1000


def upper_bound(supply: Supply, options: BuildOptions) -> int:
    """The most items that counting alone allows, with pools of equal size."""
    stocks = (supply.stock(options, pool) for pool in range(options.pools))
    rooms = [MINERS[options.kind].room(stock, options) for stock in stocks]
    # The first pools take the odd items.
    return min(room * options.pools + pool for pool, room in enumerate(rooms))


def shortfall(supply: Supply, options: BuildOptions, set_aside: int) -> InputError:
    """The error for a count that cannot be met. The count that it offers has been built."""
    bound = upper_bound(supply, options)
    if options.n_items > bound > _MOST_SEARCHED:
        most, amount, remedy = bound, f"at most {bound:,}", "Ask for fewer"
    else:
        most = _largest_count(supply, options, min(bound, options.n_items - 1))
        amount, remedy = f"{most:,}", f"Ask for {option('count', most)}"
    limits = _limits(supply, options, set_aside, below_bound=most < bound)
    kind = KINDS[options.kind]
    rule = f"A {kind.noun} needs {kind.rule}, and no image is used twice."
    reasons = [rule, _contents(supply), *(reason for reason, _ in limits)]
    remedies = [remedy, "add photographs"] if most else ["Add photographs"]
    return InputError(
        f"the gallery can give {amount} {kind.noun if most == 1 else kind.name}, not "
        f"{options.n_items:,}. {' '.join(reasons)}",
        "; or ".join([*remedies, *(lift for _, lift in limits if lift)]) + ".",
        source=supply.gallery.origin.name,
    )


def _largest_count(supply: Supply, options: BuildOptions, most: int) -> int:
    """By bisection, to within 0.2%. Most galleries reach their bound, so that is tried first."""
    fullest = max(len(supply.kept_in(pool)) for pool in range(options.pools))
    works, fails, trial = fullest * options.pools, most + 1, most
    while fails - works > max(1, fails // 500):
        if choose_items(supply, replace(options, count=trial)) is None:
            fails = trial
        else:
            works = trial
        trial = (works + fails) // 2
    return works if works >= options.pools else 0


def _contents(supply: Supply) -> str:
    gallery = supply.gallery
    sizes = np.diff(gallery.identity_starts)
    members = np.bincount(gallery.group[gallery.identity_starts[:-1]])
    alone = np.count_nonzero(members == 1)
    return (
        f"Images: {len(gallery.images):,}; identities: {len(sizes):,}; identities with two or "
        f"more images: {np.count_nonzero(sizes >= 2):,}"
        + (f"; identities alone in their group: {alone:,}." if alone else ".")
    )


def _limits(
    supply: Supply, options: BuildOptions, set_aside: int, *, below_bound: bool
) -> list[tuple[str, str]]:
    """The rules that may have cost items, each with the way to lift it."""
    limits = []
    if set_aside:
        reason = f"Images set aside as near-duplicates or suspected label errors: {set_aside:,}."
        limits.append((reason, f"allow those with {option('keep_suspects', True)}"))
    if excluded := np.count_nonzero(~supply.usable) - set_aside:
        limits.append((f"Images excluded or rejected: {excluded:,}.", ""))
    if options.pools > 1:
        limits.append(
            (
                f"The {options.pools} pools get equal numbers of items.",
                f"use fewer {option('pools')}",
            )
        )
    stock = supply.stock(options, 0)
    if (limit := int(stock.turns[0])) < min(stock.n_free.max(), options.pool_count(0)):
        reason = f"So that none dominates, an identity appears in at most {limit:,} of them."
        limits.append((reason, f"raise {option('max_per_identity')}"))
    if below_bound and isinstance(supply.gallery.similarity, Listed):
        limits.append(("Only pairs that have a score can be used.", "score more pairs"))
    if below_bound and options.method == "balanced":
        limits.append((MINERS[options.kind].BALANCE, f"try {option('method', 'hardest')}"))
    return limits

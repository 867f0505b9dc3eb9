"""Says how many items a gallery can give, and why not more."""

from dataclasses import replace

import numpy as np

from facegauge.errors import InputError
from facegauge.stimuli.mining.choose import Supply, choose_items
from facegauge.stimuli.mining.stock import Stock
from facegauge.stimuli.recipe import Recipe
from facegauge.stimuli.similarity import Listed

#: Past this many, a count above the bound is refused without searching for the exact number.
_MOST_SEARCHED = 1000


def upper_bound(supply: Supply, recipe: Recipe) -> int:
    """The most items that counting alone allows, with pools of equal size."""
    rooms = [_room(supply.stock(recipe, pool), recipe) for pool in range(recipe.pools)]
    # The first pools take the odd items.
    return min(room * recipe.pools + pool for pool, room in enumerate(rooms))


def shortfall(supply: Supply, recipe: Recipe, set_aside: int) -> InputError:
    """The error for a count that cannot be met. The count that it offers has been built."""
    bound = upper_bound(supply, recipe)
    if recipe.count > bound > _MOST_SEARCHED:
        most, amount, remedy = bound, f"at most {bound:,}", "Ask for fewer"
    else:
        most = _largest_count(supply, recipe, min(bound, recipe.count - 1))
        amount, remedy = f"{most:,}", f"Ask for --count {most}"
    limits = _limits(supply, recipe, set_aside, below_bound=most < bound)
    kind = recipe.kind.removesuffix("s") if most == 1 else recipe.kind
    reasons = [_rule(recipe), _contents(supply), *(reason for reason, _ in limits)]
    remedies = [remedy, "add photographs"] if most else ["Add photographs"]
    return InputError(
        f"the gallery can give {amount} {kind}, not {recipe.count:,}. {' '.join(reasons)}",
        "; or ".join([*remedies, *(lift for _, lift in limits if lift)]) + ".",
        source=supply.gallery.origin.name,
    )


def _room(stock: Stock, recipe: Recipe) -> int:
    groups = range(len(stock.gallery.group_names))
    if recipe.triads:
        return sum(map(stock.triad_room, groups))
    mated, foils = sum(map(stock.mated_room, groups)), sum(map(stock.foil_room, groups))
    # One more of either kind allows for rounding.
    by_kind = min((mated + 1) / recipe.same_share, (foils + 1) / (1 - recipe.same_share))
    return int(min(stock.n_free.sum() // 2, by_kind))


def _largest_count(supply: Supply, recipe: Recipe, most: int) -> int:
    """By bisection, to within 0.2%. Most galleries reach their bound, so that is tried first."""
    fullest = max(len(supply.kept_in(pool)) for pool in range(recipe.pools))
    works, fails, trial = fullest * recipe.pools, most + 1, most
    while fails - works > max(1, fails // 500):
        if choose_items(supply, replace(recipe, count=trial)) is None:
            fails = trial
        else:
            works = trial
        trial = (works + fails) // 2
    return works if works >= recipe.pools else 0


def _rule(recipe: Recipe) -> str:
    if recipe.triads:
        rule = "A triad needs two images of one identity and one of another in the same group"
    else:
        rule = "A pair needs two images of one identity, or of two in the same group"
    return f"{rule}, and no image is used twice."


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
    supply: Supply, recipe: Recipe, set_aside: int, *, below_bound: bool
) -> list[tuple[str, str]]:
    """The rules that may have cost items, each with the way to lift it."""
    limits = []
    if set_aside:
        reason = f"Images set aside as near-duplicates or suspected label errors: {set_aside:,}."
        limits.append((reason, "allow those with --keep-suspects"))
    if excluded := np.count_nonzero(~supply.usable) - set_aside:
        limits.append((f"Images excluded or rejected: {excluded:,}.", ""))
    if recipe.pools > 1:
        limits.append(
            (f"The {recipe.pools} pools get equal numbers of items.", "use fewer --pools")
        )
    stock = supply.stock(recipe, 0)
    if (limit := int(stock.turns[0])) < min(stock.n_free.max(), recipe.pool_count(0)):
        reason = f"So that none dominates, an identity appears in at most {limit:,} of them."
        limits.append((reason, "raise --max-per-identity"))
    if below_bound and isinstance(supply.gallery.similarity, Listed):
        limits.append(("Only pairs that have a score can be used.", "score more pairs"))
    if below_bound and recipe.method == "balanced":
        reason = (
            "A balanced triad needs three known and unequal similarities, and in a third of them "
            "the same-identity pair must be the most alike."
            if recipe.triads
            else "Balanced pairs of two identities must be no more alike than those of one."
        )
        limits.append((reason, "try --method hardest"))
    return limits

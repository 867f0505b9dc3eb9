"""`facegauge.forms`."""

from collections.abc import Sequence
from typing import Unpack

from facegauge.data import DEFAULT_SEED, Bank, Origin
from facegauge.errors import (
    InputError,
    name_some,
    require_between,
    require_choice,
    require_seed,
    require_whole,
)
from facegauge.files.options import ReadOptions, Source, texts
from facegauge.files.table import read_table
from facegauge.measure.forms import AIMS, METHODS, Attributes, Forms, Request, make_forms
from facegauge.numerics.irt.scoring import METHODS as SCORINGS
from facegauge.report.pages.forms import PAGE
from facegauge.verbs.bank_inputs import answers_to, bank_from
from facegauge.verbs.result import Result, earlier

MOST_FORMS = 100


def forms(
    bank: Source,
    count: int,
    length: int,
    *,
    aim: str = "full",
    ability: float | None = None,
    pass_mark: float | None = None,
    method: str = "optimised",
    items: Source | None = None,
    balance: Sequence[str] | None = None,
    ignore_pools: bool = False,
    exclude: Sequence[str] | None = None,
    exclude_from: Source | None = None,
    responses: Source | None = None,
    scoring: str = "wle",
    seed: int = DEFAULT_SEED,
    **read: Unpack[ReadOptions],
) -> Result[Forms]:
    """Make `count` equal forms of `length` items, with no item in common.

    Args:
        bank: `bank.json`, published item parameters, or the result of `calibrate`.
        count: How many forms.
        length: How many items in each.
        aim: "full" spans the bank's range; "easy" and "hard" take one half of it; "split" makes
            `count` forms from each half.
        ability: Take the items that measure best at this ability.
        pass_mark: Take the items that decide best at this pass mark.
        method: "optimised" matches difficulty, information and expected score. "random" is the
            triad paper's draw from a median split.
        items: A table of item attributes, or the result of `build`. Forms share no `pool`, and
            shared identities (`identity_1`, ...) are reported.
        balance: Columns of `items` to spread evenly. By default `group` and `same` are, where
            that leaves the forms equal.
        ignore_pools: Let forms draw on the same identity pools.
        exclude: Items to leave out.
        exclude_from: A table whose `item` column lists items to leave out, such as earlier forms.
        responses: Answers to the bank's items, on which to try the forms out.
        scoring: How to score those answers. The triad paper uses "eap".
        seed: Another seed gives other forms.
    """
    require_whole("--count", count, 1, MOST_FORMS)
    require_whole("--length", length, 1, 100_000)
    require_seed(seed)
    require_choice("--aim", aim, AIMS)
    require_choice("--method", method, METHODS)
    require_choice("--scoring", scoring, SCORINGS)
    if balance and (items is None or method == "random"):
        raise InputError(
            "--balance needs a table of item attributes, and cannot be left to chance",
            "Give --items FILE, with --method optimised.",
        )
    settings = {
        "count": count,
        "length": length,
        "aim": aim,
        "ability": ability,
        "pass_mark": pass_mark,
        "method": method,
        "balance": balance,
        "exclude": exclude,
        "ignore_pools": ignore_pools,
        "scoring": scoring,
        "seed": seed,
        **read,
    }

    calibrated = bank_from(bank)
    excluded, exclusion_inputs = _exclusions(calibrated, texts(exclude), exclude_from)
    request = Request(
        count,
        length,
        aim,
        _target(aim, ability, pass_mark),
        method,
        excluded,
        texts(balance) or None,
        ignore_pools,
        seed,
    )
    attributes = None
    if items is not None:
        source = earlier(items, "items")
        table = read_table(source, what="item table", text=["item"], keep_others=True)
        attributes = Attributes.align(table.frame, table.origin, calibrated)
    answers = None if responses is None else answers_to(calibrated, responses, **read)

    made = make_forms(calibrated, request, attributes, answers, scoring)
    inputs = [given.origin for given in (calibrated, attributes, answers) if given is not None]
    return Result("forms", made, PAGE, [*inputs, *exclusion_inputs], settings)


def _target(aim: str, ability: float | None, pass_mark: float | None) -> float | None:
    if (aim != "full") + (ability is not None) + (pass_mark is not None) > 1:
        raise InputError(
            "forms can have only one aim", "Give one of --aim, --ability and --pass-mark."
        )
    for option, value in (("--ability", ability), ("--pass-mark", pass_mark)):
        if value is not None:
            require_between(option, value, -20, 20)
            return value
    return None


def _exclusions(
    bank: Bank, named: Sequence[str], source: Source | None
) -> tuple[frozenset[str], list[Origin]]:
    # A mistyped id would leave the unwanted item in, so it is refused.
    bank.locate(tuple(named), Origin("--exclude"))
    if source is None:
        return frozenset(named), []
    if isinstance(source, Result) and source.command == "forms":
        source = source.forms
    table = read_table(source, what="list of items to exclude", text=["item"], may_be_empty=True)
    listed = frozenset(table.frame["item"])
    if listed and listed.isdisjoint(bank.items):
        raise InputError(
            f"none of its items ({name_some(table.frame['item'], 3)}) is in the bank",
            "List the items under the ids that the bank uses.",
            source=table.origin.name,
        )
    return listed.union(named), [table.origin]

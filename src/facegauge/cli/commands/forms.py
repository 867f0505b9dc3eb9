"""`facegauge forms`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import facegauge as fg
from facegauge.cli.app import Seed, command
from facegauge.cli.reading import RESPONSE_OPTIONS


@command("Make and give a test", RESPONSE_OPTIONS)
def forms(
    bank: Annotated[Path, Argument(help="bank.json, or a table of published item parameters.")],
    count: Annotated[int, Option(help="How many forms.")],
    length: Annotated[int, Option(help="How many items in each.")],
    aim: Annotated[
        str, Option(help="full, easy, hard, or split (--count easy and --count hard forms).")
    ] = "full",
    ability: Annotated[
        float | None, Option(help="Take the items that measure best at this ability.")
    ] = None,
    pass_mark: Annotated[
        float | None, Option(help="Take the items that decide best at this pass mark.")
    ] = None,
    method: Annotated[
        str, Option(help="optimised, or random (the triad paper's draw from a median split).")
    ] = "optimised",
    items: Annotated[
        Path | None,
        Option(help="Item attributes, such as build's items.csv. Forms then share no pool."),
    ] = None,
    balance: Annotated[
        list[str] | None,
        Option(help="A column of --items to spread evenly; repeatable. Default: group and same."),
    ] = None,
    ignore_pools: Annotated[
        bool, Option("--ignore-pools", help="Let forms draw on the same identity pools.")
    ] = False,
    exclude: Annotated[list[str] | None, Option(help="An item to leave out; repeatable.")] = None,
    exclude_from: Annotated[
        Path | None, Option(help="A table of items to leave out, such as an earlier forms.csv.")
    ] = None,
    responses: Annotated[
        Path | None, Option(help="Answers to the bank's items, on which to try the forms out.")
    ] = None,
    scoring: Annotated[
        str, Option(help="How to score those answers: wle, eap (the paper's), map or ml.")
    ] = "wle",
    seed: Seed = 0,
    **read: Any,
) -> Any:
    """Make equal forms of a test, with no item in common."""
    return fg.forms(
        bank,
        count=count,
        length=length,
        aim=aim,
        ability=ability,
        pass_mark=pass_mark,
        method=method,
        items=items,
        balance=balance,
        ignore_pools=ignore_pools,
        exclude=exclude,
        exclude_from=exclude_from,
        responses=responses,
        scoring=scoring,
        seed=seed,
        **read,
    )

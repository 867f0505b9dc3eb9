"""`facegauge decide`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import facegauge as fg
from facegauge.cli.app import command
from facegauge.cli.reading import RATING_OPTIONS


@command("Choose partners", RATING_OPTIONS)
def decide(
    policy: Annotated[Path, Argument(help="policy.json, from pair or fuse.")],
    ratings: Annotated[Path, Argument(help="New cases: a table of person, item and rating.")],
    machine: Annotated[
        list[Path] | None,
        Option(help="The machine's scores on them, for a policy from fuse; repeatable."),
    ] = None,
    false_match_rate: Annotated[
        float | None,
        Option(help="Add same, different or refer calls that keep to this rate, such as 0.05."),
    ] = None,
    miss_rate: Annotated[
        float | None,
        Option(help="The share of true matches that may be called different. Default: as above."),
    ] = None,
    reverse: Annotated[
        bool, Option("--reverse", help="Confirm that, as in the test, lower ratings mean same.")
    ] = False,
    machine_reverse: Annotated[
        bool,
        Option("--machine-reverse", help="Confirm that, as in the test, lower scores mean same."),
    ] = False,
    same_scale: Annotated[
        bool, Option("--same-scale", help="Vouch that values which look foreign are on the scale.")
    ] = False,
    **read: Any,
) -> Any:
    """Apply a policy to new cases, one or many."""
    return fg.decide(
        policy,
        ratings,
        machine or None,
        false_match_rate=false_match_rate,
        miss_rate=miss_rate,
        reverse=reverse,
        machine_reverse=machine_reverse,
        same_scale=same_scale,
        **read,
    )

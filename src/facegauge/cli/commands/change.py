"""`facegauge change`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import facegauge as fg
from facegauge.cli.app import command
from facegauge.cli.reading import RESPONSE_OPTIONS


@command("Measure people", RESPONSE_OPTIONS)
def change(
    bank: Annotated[Path, Argument(help="bank.json, or a table of published item parameters.")],
    responses: Annotated[Path, Argument(help="Answers, with an occasion column.")],
    before: Annotated[str, Option(help="The earlier occasion's label.")] = "before",
    after: Annotated[str, Option(help="The later occasion's label.")] = "after",
    control: Annotated[
        str | None,
        Option(help="The group that had no training. One named control or untrained is found."),
    ] = None,
    untrained: Annotated[
        bool,
        Option("--untrained", help="Nobody was trained: measure day-to-day variation on everyone."),
    ] = False,
    occasion_sd: Annotated[
        float | None,
        Option(
            help="SD of one person's ability from day to day. Default: measured on the control "
            "group or, with none, at least 0.22."
        ),
    ] = None,
    picked: Annotated[
        bool | None,
        Option(
            "--picked/--not-picked",
            help="Whether people were picked for their first scores, so that verdicts must allow "
            "for regression to the mean. Default: the data decide.",
        ),
    ] = None,
    confidence: Annotated[
        float,
        Option(help="How sure each person's verdict must be. The default is the 95% interval's."),
    ] = 0.975,
    order: Annotated[
        list[str] | None,
        Option(help="An occasion to follow; repeat it, earliest first, if labels do not sort."),
    ] = None,
    same_day: Annotated[
        Path | None,
        Option(help="Answers to both forms in one sitting, to split variation as the paper does."),
    ] = None,
    **read: Any,
) -> Any:
    """Say whether a group, and each person in it, changed between two occasions."""
    return fg.change(
        bank,
        responses,
        before=before,
        after=after,
        control=control,
        untrained=untrained,
        occasion_sd=occasion_sd,
        picked=picked,
        confidence=confidence,
        order=order,
        same_day=same_day,
        **read,
    )

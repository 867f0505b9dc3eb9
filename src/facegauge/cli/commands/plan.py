"""`facegauge plan`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import facegauge as fg
from facegauge.cli.app import Seed, command

_NO_BANK = "With no bank"


@command("Make and give a test")
def plan(
    bank: Annotated[
        Path | None, Argument(help="bank.json. Without it, plan for a test like the triad paper's.")
    ] = None,
    gain: Annotated[float, Option(help="The change to detect, in logits.")] = 0.5,
    length: Annotated[
        int | None, Option(help="Items in each form. Default: 72, or half of a smaller bank.")
    ] = None,
    people: Annotated[int | None, Option(help="People in each group, if that is settled.")] = None,
    pass_mark: Annotated[
        float | None, Option(help="Also plan a pass-or-fail test at this ability.")
    ] = None,
    margin: Annotated[
        float, Option(help="People at least this far from the pass mark should get a verdict.")
    ] = 0.5,
    power: Annotated[float, Option(help="The chance of a verdict to plan for.")] = 0.8,
    confidence: Annotated[
        float, Option(help="How sure one person's verdict must be, as in score and change.")
    ] = 0.975,
    ability: Annotated[
        float | None, Option(help="Mean ability of those to be tested. Default: the bank's.")
    ] = None,
    occasion_sd: Annotated[
        float | None,
        Option(help="SD of one person's ability from day to day. Default: as change's."),
    ] = None,
    proportion_correct: Annotated[
        float | None,
        Option(help="The mean score to expect. Default: 0.69.", rich_help_panel=_NO_BANK),
    ] = None,
    guessing: Annotated[
        float | None,
        Option(help="The chance of a right guess. Default: 0.", rich_help_panel=_NO_BANK),
    ] = None,
    seed: Seed = 0,
) -> Any:
    """Say how many items and people it takes to show a gain, or to decide at a pass mark."""
    return fg.plan(
        bank,
        gain=gain,
        length=length,
        people=people,
        pass_mark=pass_mark,
        margin=margin,
        power=power,
        confidence=confidence,
        ability=ability,
        occasion_sd=occasion_sd,
        proportion_correct=proportion_correct,
        guessing=guessing,
        seed=seed,
    )

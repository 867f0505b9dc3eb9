"""The sentences of a methods paragraph on people who are too near the pass mark to call."""

from facegauge.report.references import Cite

_FATES = {
    "retest": "was left undecided",
    "pass": "passed, provided that their answers beat guessing",
    "fail": "failed",
    "score": "passed if their score reached the mark and their answers beat guessing",
}


def of_decision_rule(rule: str) -> str:
    """What became of them in the end."""
    return f"Under the decision rule, anyone whose result was not clear {_FATES[rule]}."


def of_stages(*, are_pooled: bool) -> str:
    """How a second stage is judged. Pooled sittings are combined as any others are."""
    bound = f"a boundary that allows for two looks ({Cite.POCOCK})"
    if are_pooled:
        return f"The test had two stages, and so used {bound}."
    return (
        "Anyone undecided could take a second stage, which was combined with the first by the "
        f"inverse normal method ({Cite.LEHMACHER_WASSMER}), with {bound}."
    )

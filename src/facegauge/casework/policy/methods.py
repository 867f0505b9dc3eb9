"""The sentences of a methods paragraph on a policy, and on the calls that it makes."""

from collections.abc import Iterator

from facegauge.casework.calls import NEAR_EVEN
from facegauge.casework.policy.model import Policy
from facegauge.report.methods import exact_percent
from facegauge.report.references import Cite
from facegauge.words import count

#: How the likelihood ratios of a policy were calibrated.
CALIBRATION = (
    f"calibrated on held-out items by logistic regression ({Cite.BRUMMER_DU_PREEZ}), and limited "
    f"to the bounds that the data support ({Cite.VERGEER})"
)


def of_policy(policy: Policy) -> Iterator[str]:
    """How a policy that was made earlier works."""
    if policy.routing:
        first = ", starting with a machine's score," if policy.machines else ""
        way = (
            f"gathered evidence{first} one look at a time until a case was clear ({Cite.WALD}), "
            f"with a budget of {policy.routing.looks:g} looks a case on average"
        )
    elif policy.method == "weighted":
        partner = "a machine" if policy.machines else "fixed partners"
        way = f"joined each person with {partner}, weighted by skill"
    elif policy.machines:
        way = (
            "averaged a machine with the people whom a threshold on their gap in accuracy "
            f"admitted ({Cite.PARTNERSHIP_PAPER})"
        )
    else:
        way = f"averaged the ratings of fixed partners ({Cite.PARTNERSHIP_PAPER})"
    source = f"a test of {count(len(policy.people), 'person')}"
    if policy.known_until:
        source += " and from cases of known truth"
    yield f"The policy was made from {source}, and {way}."
    if policy.ratios:
        yield (
            "Its likelihood ratios came from a hierarchical signal detection model of the raters "
            f"({Cite.GREEN_SWETS}). They were {CALIBRATION}."
        )


def of_calls(
    base_rate: float | None,
    false_match_rate: float | None = None,
    miss_rate: float | None = None,
    *,
    two_to_identify: bool,
) -> Iterator[str]:
    """When a case was called same or different, and when it was referred."""
    if false_match_rate:
        yield (
            "A case was called only if its score passed a cut-off. These were order statistics of "
            f"the test's held-out scores ({Cite.WILKS}), for a false-match rate of "
            f"{exact_percent(false_match_rate)} and a miss rate of "
            f"{exact_percent(miss_rate or false_match_rate)}."
        )
    else:
        yield (
            "A case was called only if its likelihood ratio and its posterior odds, at a base rate "
            f"of {exact_percent(base_rate or 0.5)} true matches, both favoured one side by a "
            f"factor of {NEAR_EVEN:g}."
        )
    yield (
        "Other cases were referred. So was a case if no judge had reached that conclusion, or if "
        "those who had were outweighed by people sure of the opposite."
    )
    if two_to_identify:
        yield "A match needed two people to conclude for it."

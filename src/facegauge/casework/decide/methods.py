"""The methods paragraph of `decide`."""

from collections.abc import Iterator

from facegauge.casework.decide.analysis import Decisions
from facegauge.casework.policy.methods import of_calls, of_policy
from facegauge.report.methods import exact_percent
from facegauge.report.references import Cite
from facegauge.words import count


def methods(decided: Decisions) -> Iterator[str]:
    """The policy, how its calls were made, and any check of them against the truth."""
    cases, policy, options = decided.cases, decided.policy, decided.options
    yield (
        f"A policy was applied, unchanged, to {count(len(cases.looks.items), 'case')} with "
        f"{count(len(cases.ratings.values), 'rating')} in all."
    )
    if policy.machines:
        yield f"There was a machine's score for {count(int(cases.has_machine.sum()), 'case')}."
    yield from of_policy(policy)
    if policy.item_groups.groups and any(cases.item_groups):
        yield "Each case was judged by the calibration for its own group of pairs."
    if cases.unknown_people and policy.ratios:
        yield "Anyone who never took the test counted as an unknown member of the tested group."
    if decided.is_open.any():
        n_open = count(int(decided.is_open.sum()), "case")
        yield f"A case that needed another look stayed open ({n_open}), and the rest were closed."
    if decided.makes_calls:
        rates = options.base_rate, options.false_match_rate, options.miss_rate
        yield from of_calls(*rates, two_to_identify=policy.two_to_identify)
    else:
        yield "Cases were scored, and no calls were made."
    if options.base_rate and decided.rates:
        yield f"Chances assume a base rate of {exact_percent(options.base_rate)} true matches."
    if cases.looks.same is not None:
        yield f"The cases' truth was known, so the AUC ({Cite.HANLEY_MCNEIL}) was measured on them."
        if decided.rates:
            yield (
                "An error rate broke its promise if its 95% score interval "
                f"({Cite.WILSON}), on an effective sample size ({Cite.KORN_GRAUBARD}), lay wholly "
                "above it."
            )

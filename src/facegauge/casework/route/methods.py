"""The methods paragraph of `route`."""

from collections.abc import Iterator

from facegauge.casework import methods as shared
from facegauge.casework.policy.methods import of_calls
from facegauge.casework.route.analysis import Staffing
from facegauge.casework.route.comparison import Comparison
from facegauge.report.references import Cite
from facegauge.stats.fusion.routing import MOST_LOOKS
from facegauge.words import count


def methods(staffing: Staffing) -> Iterator[str]:
    """The ratios, the stopping rule, and the trial of each way of working."""
    options, n_machines = staffing.options, len(staffing.policy.machines)
    yield from shared.of_ratings(staffing.panel.ratings)
    yield shared.RATER_MODEL
    yield from shared.of_machines(n_machines)
    yield from shared.of_ratios(staffing.ratios)
    yield from shared.of_item_groups(staffing.item_groups)
    first = ", after the machine's score," if n_machines else ""
    load = "an even share of the work"
    if options.max_load > 1:
        load = f"at most {options.max_load:g} times {load}"
    yield (
        f"Under routing, a case got{first} one look at a time, up to {MOST_LOOKS}, until its "
        f"evidence passed a threshold ({Cite.WALD}). The threshold was set for a budget of "
        f"{options.looks:g} looks a case on average, and each person was allotted {load}."
    )
    yield from of_calls(options.base_rate, two_to_identify=options.two_to_identify)
    pairs = f", such as two people who average their ratings ({Cite.PARTNERSHIP_PAPER}),"
    yield (
        f"Routing and other ways of working{pairs if staffing.paper else ''} were tried on cases "
        f"made from held-out pairs ({Cite.STONE}), with seed {options.seed}. A referral counted as "
        f"half a wrong call. Rates have 95% score intervals ({Cite.WILSON}) on an effective number "
        f"of cases ({Cite.KORN_GRAUBARD}), which treat the pairs as sampled and the people as "
        "fixed."
    )
    if staffing.comparison:
        yield from _of_known_cases(staffing.comparison)


def _of_known_cases(comparison: Comparison) -> Iterator[str]:
    yield (
        f"The policy was also fitted to {count(len(comparison.known.same), 'planted case')}. Each "
        "was scored whole, with all of its evidence, so that its routing could be ignored "
        f"({Cite.RUBIN})."
    )
    if comparison.is_possible:
        yield (
            f"The new and the present policy were compared on {len(comparison.same):,} of them, "
            "held out, by Cllr and wrong calls, with t intervals widened for repeated pairs and "
            "for the luck of the fit."
        )

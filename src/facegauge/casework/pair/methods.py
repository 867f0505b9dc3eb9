"""The methods paragraph of `pair`."""

from collections.abc import Iterator

from facegauge.casework import methods as shared
from facegauge.casework.pair.analysis import Pairing
from facegauge.casework.partnership_methods import of_paper
from facegauge.report.references import Cite


def methods(pairing: Pairing) -> Iterator[str]:
    """How the teams were weighted, chosen and tested."""
    options, is_weighted = pairing.options, pairing.options.method == "weighted"
    yield from shared.of_ratings(pairing.panel.ratings, "the intervals of held-out AUCs")
    yield shared.AUC
    if is_weighted or options.team_size > 2 or pairing.ratios:
        yield shared.RATER_MODEL
    if is_weighted:
        yield (
            "A team's score was the sum of its members' evidence, each weighted by the slope of "
            "their log likelihood ratio."
        )
    else:
        yield f"A team's score was the mean of its members' ratings ({Cite.PARTNERSHIP_PAPER})."
    yield from _of_teams(pairing)
    remade = "the weights and the teams" if is_weighted else "the teams"
    yield from shared.of_held_out(pairing.validation, options.seed, remade)
    yield from shared.of_ratios(pairing.ratios)
    yield from shared.of_item_groups(pairing.item_groups)
    yield from of_paper(pairing.dyads.proximal_rule, pairing.systems)


def _of_teams(pairing: Pairing) -> Iterator[str]:
    options, limits = pairing.options, pairing.constraints
    value = f"AUC that the model predicted ({Cite.SU_LIU})"
    if options.method == "average" and options.team_size == 2:
        value = "observed AUC"
    if options.team_size > 2:
        aim = "the mean" if options.objective == "mean" else "above all the lowest"
        yield (
            f"Teams of {options.team_size} were formed by repeated optimal assignment, which is a "
            f"heuristic, to raise {aim} {value}."
        )
    else:
        aim = "mean" if options.objective == "mean" else "lowest"
        yield f"Partners were matched exactly ({Cite.EDMONDS}) to maximise the {aim} {value}."
    if options.method == "weighted" and shared.is_small(pairing.panel):
        blend = ", and predicted AUCs could be drawn towards observed ones"
        yield (
            "As the group was small, weights were drawn towards "
            f"equality{blend if options.team_size == 2 else ''}."
        )
    if limits.roster.within or len(limits.forbidden) or len(limits.fixed):
        yield "Teams kept to the given constraints on who could work together."
    if options.odd == "join":
        yield "Anyone left over joined a team."

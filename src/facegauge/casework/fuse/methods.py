"""The methods paragraph of `fuse`."""

from collections.abc import Iterator

from facegauge.casework import methods as shared
from facegauge.casework.fuse.analysis import Fusion
from facegauge.casework.fuse.choice import KEPT_WEIGHT
from facegauge.casework.partnership_methods import of_paper
from facegauge.report.methods import exact_percent
from facegauge.report.references import Cite
from facegauge.words import count


def methods(fusion: Fusion) -> Iterator[str]:
    """How each person was joined with the machines, and how that was tested."""
    options, n_machines = fusion.options, len(fusion.partners.machines)
    yield from shared.of_ratings(fusion.panel.ratings, "the intervals of held-out AUCs")
    yield f"Every pair also had a score from {count(n_machines, 'machine')}."
    yield shared.AUC
    if options.method == "weighted":
        yield shared.RATER_MODEL
        yield from shared.of_machines(n_machines)
        if shared.is_small(fusion.panel):
            yield "As the group was small, each person's weight was drawn towards one half."
        if options.keep_person:
            yield f"Each person kept at least {exact_percent(KEPT_WEIGHT)} of the weight."
        yield from shared.of_held_out(fusion.validation, options.seed, "the weights")
        yield f"A threshold rule was also applied, in sample. {_threshold_rule(fusion)}"
    else:
        yield f"The policy follows a threshold rule. {_threshold_rule(fusion)}"
        if options.keep_person:
            yield "The policy itself averaged everyone with the machine, so as to keep a person."
        yield from shared.of_held_out(fusion.validation, options.seed, "the rule")
        if fusion.ratios:
            yield "Likelihood ratios were made separately."
            yield shared.RATER_MODEL
            yield from shared.of_machines(n_machines)
    yield from shared.of_ratios(fusion.ratios)
    yield from shared.of_item_groups(fusion.item_groups)
    yield from of_paper(fusion.proximal_rule, fusion.systems)


def _threshold_rule(fusion: Fusion) -> str:
    options = fusion.options
    scores = "the machine's scores"
    if len(fusion.partners.machines) > 1:
        scores = "the sums of the machines' standardised scores"
    scale = "mean and SD" if options.scaling == "sd" else "mean and an SD of 1"
    return (
        f"Under that rule ({Cite.PARTNERSHIP_PAPER}), {scores} were given the ratings' {scale}, "
        f"and averaged with the ratings of anyone whose {options.gap} gap in AUC to the machine "
        "was within the threshold that maximised the mean AUC."
    )

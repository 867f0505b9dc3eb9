"""The methods paragraph of `score`."""

from collections.abc import Iterator

from facegauge.proficiency.criteria.methods import of_decision_rule, of_stages
from facegauge.proficiency.criteria.pooling import HALF_LIFE
from facegauge.proficiency.criteria.report import mark_in_words
from facegauge.proficiency.criteria.stages import stage_bound, stage_confidence
from facegauge.proficiency.methods import (
    day_to_day,
    of_bank,
    of_estimator,
    of_gaps,
    of_intervals,
    size_of,
)
from facegauge.proficiency.score.analysis import Scores
from facegauge.report.methods import exact_percent, of_non_attempts, of_rules, of_skill
from facegauge.report.references import Cite
from facegauge.words import count, number


def methods(scores: Scores) -> Iterator[str]:
    """The scores, any pooling of them, and any verdicts."""
    bank, options, verdicts = scores.bank, scores.options, scores.verdicts
    yield f"The data were {size_of(scores.responses)}."
    if options.occasion is not None:
        yield f"Results are for one occasion ({count(len(scores.rows), 'sitting')})."
    yield of_bank(bank)
    yield of_estimator(bank, options.method)
    yield of_intervals(options.method)
    must_hold = "intervals and verdicts" if verdicts else "intervals"
    yield from of_gaps(bank, scores.responses, must_hold)
    if bank.pairs:
        yield (
            "AUCs are those that the model expects on the whole bank. Error rates and their score "
            f"intervals ({Cite.WILSON}) come from each person's own counts, adjusted to the whole "
            "bank."
        )
    if scores.standings:
        yield (
            "Each person's sittings were pooled by inverse-variance weights, which allowed for "
            f"{day_to_day(bank, options.occasion_sd)} and were halved for every {HALF_LIFE} years "
            "of age. Sittings before any change, found by binary segmentation "
            f"({Cite.SCOTT_KNOTT}), were set aside."
        )
    if verdicts is None:
        return
    if options.pass_mark is not None:
        yield from _on_the_mark(scores)
    if verdicts.rules:
        yield of_rules(verdicts.rules)
    if bank.pairs:
        yield of_skill(stage_confidence(options.confidence, options.stages))
    yield from of_non_attempts(scores.non_attempts[scores.rows], "could not pass")


def _on_the_mark(scores: Scores) -> Iterator[str]:
    bank, options = scores.bank, scores.options
    yield f"The pass mark was {mark_in_words(options)}."
    if options.method != "wle":
        source = Cite.FIRTH if bank.pairs else Cite.WARM
        yield f"Verdicts used penalised likelihood estimates ({source}) in place of those above."
    of_the_bank = ", the errors of the bank's difficulties" if bank.errors.shared.any() else ""
    yield (
        "A result was clear if the score lay at least "
        f"{number(stage_bound(options.confidence, options.stages))} standard errors from the mark "
        f"(a one-sided confidence of {exact_percent(options.confidence)}), counting the error of "
        f"measurement{of_the_bank} and {day_to_day(bank, options.occasion_sd)}."
    )
    if scores.standings:
        yield "A pooled result was clear only if the latest score was some way past the mark."
    if options.stages > 1:
        yield of_stages(are_pooled=scores.standings is not None)
    yield of_decision_rule(options.decision_rule)
    yield (
        f"Results were also put in four grades ({Cite.ILAC}), and the chance of being above the "
        f"mark was estimated by empirical Bayes ({Cite.EFRON})."
    )

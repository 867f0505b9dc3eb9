"""The methods paragraph of `plan`."""

from collections.abc import Iterator

from facegauge.proficiency.criteria.methods import of_decision_rule, of_stages
from facegauge.proficiency.criteria.report import mark_in_words
from facegauge.proficiency.methods import day_to_day, model_of, of_bank
from facegauge.proficiency.plan.analysis import Plan
from facegauge.report.methods import exact_percent, of_rules
from facegauge.report.references import Cite
from facegauge.words import count, number


def methods(plan: Plan) -> Iterator[str]:
    """What the plan assumed, and how each power was worked out."""
    bank, options = plan.bank, plan.options
    if plan.typical:
        yield (
            f"No bank was given, so the plan assumed items under {model_of(bank)}, spread like "
            f"those of a published triad test ({Cite.TRIAD_PAPER}), with a mean score of "
            f"{exact_percent(options.proportion_correct)}."
        )
    else:
        yield of_bank(bank)
    yield (
        f"The plan was for forms of {count(plan.length, 'item')}, a change of "
        f"{number(options.gain)} {bank.unit} and a power of {exact_percent(options.power)}. It "
        f"assumed normal abilities with a mean of {number(plan.mean)} and an SD of "
        f"{number(bank.ability_sd)}, and {day_to_day(bank, options.occasion_sd)}."
    )
    yield (
        "The power to show one person's change, at a one-sided confidence of "
        f"{exact_percent(options.confidence)}, is a normal approximation. A group's power is that "
        "of a t test at a two-sided 5%, from the noncentral t distribution. It allows for "
        "regression to the mean if there is no control group, and for the need to pass an analysis "
        "of covariance as well if there is one."
    )
    yield f"The distribution of scores on a form was {_distribution(plan)}."
    if options.pass_mark is not None:
        yield from _of_the_mark(plan)
    if plan.rules:
        yield of_rules(plan.rules)
    if plan.adaptive is not None:
        yield (
            f"Adaptive tests were simulated (seed {options.seed}), with each item drawn at random "
            f"from the few best that were left ({Cite.KINGSBURY_ZARA})."
        )


def _distribution(plan: Plan) -> str:
    if plan.bank.pairs:
        return "taken to be normal on a variance-stabilising scale"
    if plan.usable.totals_suffice:
        return "computed exactly"
    return f"simulated, with importance weights (seed {plan.options.seed})"


def _of_the_mark(plan: Plan) -> Iterator[str]:
    options, how = plan.options, "that distribution, averaged over good and bad days"
    if plan.bank.pairs or options.stages > 1:
        how = f"scoring simulated people (seed {options.seed})"
    yield (
        f"The pass mark was {mark_in_words(options)}, and people {number(plan.margin)} "
        f"{plan.bank.unit} from it were to get the right verdict. The chance of each verdict "
        f"comes from {how}."
    )
    if options.stages > 1:
        yield of_stages(are_pooled=False)
    yield of_decision_rule(options.decision_rule)

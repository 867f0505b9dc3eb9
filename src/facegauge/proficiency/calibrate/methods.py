"""The methods paragraph of `calibrate`, for right and wrong answers and for ratings."""

from collections.abc import Iterator

from facegauge.proficiency.calibrate.analysis import Calibration
from facegauge.proficiency.calibrate.base import BaseCalibration
from facegauge.proficiency.calibrate.checks import FALSE_DISCOVERIES, NOTABLE_LOGITS
from facegauge.proficiency.calibrate.model_fit import GOOD_RMSEA
from facegauge.proficiency.calibrate.ratings import RatingCalibration
from facegauge.proficiency.methods import model_of, of_estimator, of_gaps, of_intervals, size_of
from facegauge.report.methods import exact_percent, of_non_attempts
from facegauge.report.references import Cite
from facegauge.stats.irt.fitting import extreme_items
from facegauge.stats.irt.model import GUESSING_PRIOR_SD, INTERCEPT_PRIOR_SD, SLOPE_PRIOR_SD
from facegauge.stats.irt.standard_errors import MOST_JOINT_PARAMETERS
from facegauge.words import count, number


def methods(calibration: Calibration) -> Iterator[str]:
    """For right and wrong answers."""
    fit = calibration.fit
    yield from _data(calibration)
    yield from _choice_of_model(calibration)
    apart = ", one item at a time" if fit.n_parameters > MOST_JOINT_PARAMETERS else ""
    yield (
        "Item parameters were estimated by marginal maximum likelihood with the EM algorithm "
        f"({Cite.BOCK_AITKIN}), and their standard errors from the observed information "
        f"({Cite.LOUIS}){apart}."
    )
    if calibration.anchor is None:
        sd = "an estimated SD" if calibration.model == "rasch" else "an SD of 1"
        yield f"The scale was set by a mean ability of 0, with {sd}."
    if fit.model.n_populations > 1:
        yield (
            f"The {fit.model.n_populations} groups that took different items each had a normal "
            f"distribution of ability ({Cite.BOCK_ZIMOWSKI})."
        )
    else:
        yield "Ability was taken to be normally distributed."
    yield from _priors(calibration)
    yield from _scores(calibration)
    yield from _overall_fit(calibration)
    yield from _checks(calibration, f"the Mantel-Haenszel procedure ({Cite.HOLLAND_THAYER})")


def rating_methods(calibration: RatingCalibration) -> Iterator[str]:
    """For ratings."""
    categories, n_populations = calibration.categories, len(calibration.fit.means)
    yield from _data(calibration)
    yield (
        f"The ratings were {'binned into' if categories.is_binned else 'taken as'} "
        f"{categories.count} ordered categories. Each person had an ability, a leaning and a "
        "boldness, each pair had a difficulty, and each kind of pair had its own noise SD."
    )
    yield (
        "People and pairs were crossed normal random effects, and the model was fitted by marginal "
        "maximum likelihood with Laplace's approximation, under weak priors on its SDs and a "
        "widened prior on the difficulties."
    )
    if not calibration.is_linked:
        yield "Groups of people who rated no pair in common were assumed to be equally able."
    elif n_populations > 1:
        yield f"The {n_populations} groups that rated different pairs each had their own means."
    yield from _scores(calibration)
    if calibration.model_fit.split_halves is not None:
        yield (
            "Dimensionality was checked by comparing people's scores on the two halves of the "
            "pairs that other people's residuals showed to be least alike."
        )
    yield from _checks(calibration, "comparing the groups' residuals")


def _data(calibration: BaseCalibration) -> Iterator[str]:
    responses, anchor = calibration.responses, calibration.anchor
    yield f"The data were {size_of(responses)}, and were fitted with {model_of(calibration.bank)}."
    yield from of_non_attempts(calibration.non_attempts, "was left out of the fit")
    if anchor is not None:
        n_anchors = len(set(anchor.items).intersection(responses.items))
        yield (
            f"The model and the scale were those of an earlier bank, with {n_anchors:,} of the "
            "items held at its values as anchors."
        )
    if not calibration.fit.converged:
        yield "The fit did not converge."


def _choice_of_model(calibration: Calibration) -> Iterator[str]:
    options, is_shared = calibration.options, calibration.fit.model.guessing == "shared"
    if calibration.anchor is not None:
        return
    if options.model == "auto" and options.guessing is None:
        if is_shared:
            yield f"The floor was estimated, and was kept because it lowered BIC ({Cite.SCHWARZ})."
        else:
            yield "A common guessing floor was considered, but the answers did not support one."
    elif is_shared:
        yield "The floor was estimated."
    elif options.parsed_guessing:
        yield "The floor was fixed in advance."


def _priors(calibration: Calibration) -> Iterator[str]:
    model, is_extreme = calibration.fit.model, extreme_items(calibration.tally)
    if model.guessing == "per item":
        yield (
            f"Slopes had a N(1, {SLOPE_PRIOR_SD:g}²) prior, and the logit of each floor had a "
            f"normal prior centred on a floor of 1/{calibration.choices}, with an SD of "
            f"{GUESSING_PRIOR_SD:g}."
        )
    others = "Other priors" if model.guessing == "per item" else "Priors"
    yield f"{others} were flat, apart from normal tails that keep extreme estimates finite."
    if model.anchored is not None:
        is_extreme = is_extreme & ~model.anchored
    if is_extreme.any():
        yield (
            "An item that everyone got right, or everyone got wrong, was placed under a "
            f"N(0, {INTERCEPT_PRIOR_SD:g}²) prior on its intercept "
            f"({count(int(is_extreme.sum()), 'item')})."
        )


def _scores(calibration: BaseCalibration) -> Iterator[str]:
    bank, responses, method = calibration.bank, calibration.responses, calibration.options.scoring
    yield of_estimator(bank, method)
    yield of_intervals(method)
    if gaps := list(of_gaps(bank, responses, "a score's interval")):
        yield "Skips and blanks had no part in the item parameters."
        yield from gaps
    yield (
        "Reliability is the variance of the posterior means of ability, divided by that variance "
        "plus the mean posterior variance."
    )


def _overall_fit(calibration: Calibration) -> Iterator[str]:
    checks = calibration.model_fit
    if checks.alpha is not None:
        yield f"Coefficient alpha ({Cite.CRONBACH}) is for those who answered every item."
    if checks.m2 is not None:
        yield (
            f"Overall fit was tested by M2 ({Cite.MAYDEU_OLIVARES_JOE}) on "
            f"{count(checks.m2.n_people, 'sitting')}, and an RMSEA of up to {GOOD_RMSEA} was taken "
            f"as good ({Cite.HU_BENTLER})."
        )
    if checks.scree is not None:
        yield (
            f"Dimensionality was checked by parallel analysis ({Cite.HORN}) against answers "
            f"simulated from the fitted model (seed {calibration.options.seed})."
        )
    if checks.is_adaptive:
        yield "Overall fit was not checked, because the items seemed to be chosen adaptively."
    if checks.models is not None:
        whole = calibration.fit.n_people, len(calibration.responses.items)
        is_sample = checks.models["n_people", "n_items"].row(0) != whole
        yield (
            "The Rasch, 2PL and 3PL models were also fitted afresh to "
            f"{'a sample of ' if is_sample else ''}the answers, and compared by AIC and BIC. The "
            "3PL had priors on its slopes and floors, so its likelihood can be below the 2PL's."
        )


def _checks(calibration: BaseCalibration, dif_method: str) -> Iterator[str]:
    yield (
        f"Items were checked by their mean-square fit ({Cite.WRIGHT_MASTERS}), and people by the "
        f"statistic lz ({Cite.DRASGOW})."
    )
    if calibration.model_fit.dif is not None:
        yield (
            f"Differential item functioning was tested against the largest group by {dif_method}. "
            f"An item was flagged if it differed by over {number(NOTABLE_LOGITS)} "
            f"{calibration.bank.unit} at a false discovery rate of "
            f"{exact_percent(FALSE_DISCOVERIES)} ({Cite.BENJAMINI_HOCHBERG})."
        )

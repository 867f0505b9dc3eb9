"""The triad paper's Experiment 1, agreement with R's mirt, and how far scores can be trusted."""

from dataclasses import replace

import numpy as np

import facegauge as fg
from facegauge.simulate.responses import draw_answers, triad_test
from facegauge.stats.irt.parameters import ItemParameters
from facegauge.stats.irt.scoring import estimate_abilities
from tests.proficiency.test_calibrate import two_dimensional
from tests.stats.irt.test_against_mirt import MIRT, fitted, floats
from validation.promises import (
    NOTHING_TO_TUNE,
    SIMULATED,
    Section,
    at_least,
    at_most,
    promise,
    rate_at_least,
)
from validation.tables import REAL_DATA, markdown_table, span

ABILITIES = (-1.5, -0.75, 0.0, 0.75, 1.5)
FITS = {
    "rasch": "Rasch",
    "rasch_gaps": "Rasch, 25% missing",
    "two_pl": "2PL",
    "two_pl_gaps": "2PL, 25% missing",
    "three_pl": "3PL with priors",
    "fixed_floor": "Rasch with a floor of 1/3",
    "anchored": "Anchored Rasch",
}
#: The log-likelihoods of mirt 1.46.1 on face-memory, with 121 nodes and a tolerance of 1e-6.
MIRT_ON_FACE_MEMORY = {"rasch": -41803.375, "2pl": -40355.795}
#: How far from mirt's the test suite lets a log-likelihood, a difficulty and its error be.
TOLERANCES = (0.01, 0.002, 0.01)


def experiment_1():
    fit = fg.calibrate(triad_test().responses, model="rasch", scoring="eap")
    grid = np.linspace(-3, 3, 601)
    information = fit.bank.parameters.information(grid).sum(axis=1)

    def spread(column):
        return f"{column.mean():.2f} ({column.std():.2f}), {ends(column)}"

    def ends(column):
        return f"{column.min():.2f} to {column.max():.2f}"

    rows = [
        (
            "People's share right: mean (SD), range",
            "0.69 (0.11), 0.37 to 0.89",
            spread(fit.people["proportion_correct"]),
        ),
        (
            "Items' share right",
            "0.69 (0.17), 0.17 to 0.97",
            spread(fit.items["proportion_correct"]),
        ),
        ("Difficulties (Figure 3A)", "-3.81 to 1.67", ends(fit.items["difficulty"])),
        ("Abilities (Figure 3A)", "-1.53 to 1.29", ends(fit.people["ability"])),
        (
            "Peak information (Figure 3B)",
            "47.11 at -0.99",
            f"{information.max():.2f} at {grid[information.argmax()]:.2f}",
        ),
        (
            "Least standard error (Figure 3C)",
            "at -0.99",
            f"{information.max() ** -0.5:.3f}, at the peak",
        ),
        ("AIC", "47,195", f"{fit.summary['aic']:,.0f}"),
        ("BIC less AIC", "742.0", f"{fit.summary['bic'] - fit.summary['aic']:.1f}"),
        ("RMSEA", "0 (full table)", f"{fit.diagnostics['rmsea']:.3f} (M2)"),
        ("Scree: one dimension", "yes", "yes" if fit.diagnostics["one_dimension"] else "no"),
    ]
    return markdown_table(["Result", "Paper", "Ours, simulated"], rows)


def against_mirt():
    rows, gaps = [], []
    for name, label in FITS.items():
        case, found = MIRT[name], fitted(name)
        likelihood = abs(found.fit.log_likelihood - case["log_likelihood"])
        difficulty = np.abs(found.fit.parameters.difficulty - case["difficulty"]).max()
        error = np.nanmax(np.abs(found.errors.difficulty / floats(case["difficulty_se"]) - 1))
        m2 = ""
        if "m2" in case:
            m2 = f"{found.model_fit.m2.statistic:.2f}, {case['m2']['statistic']:.2f}"
        rows.append((label, f"{likelihood:.4f}", f"{difficulty:.4f}", f"{error:.2%}", m2))
        gaps.append((likelihood, difficulty, error))
    headers = ["Fit", "Log-likelihood", "Difficulty", "Its standard error", "M2: ours, mirt's"]
    text = f"""
The table has the largest differences from {MIRT["made_with"]}, on simulated answers to 16 items.
`tests/reference/irt/make.R` made the reference. M2 is a statistic of model fit. With a guessing
floor, the test suite checks our M2 against the textbook formula, from which mirt's differs.

{markdown_table(headers, rows)}"""
    worst = np.max(gaps, axis=0)
    row = promise(
        f"Calibration agrees with R's mirt, to {TOLERANCES[0]} in log-likelihood, {TOLERANCES[1]} "
        f"in difficulty and {TOLERANCES[2]:.0%} in standard error.",
        f"Log-likelihoods are within {worst[0]:.4f}, difficulties within {worst[1]:.4f} and "
        f"standard errors within {worst[2]:.1%}, in {len(FITS)} fits.",
        [at_most(*each) for each in zip(worst, TOLERANCES, strict=True)],
    )
    return Section("Calibration against mirt", SIMULATED, text, [row])


def real_data():
    file, rows, leads = REAL_DATA / "responses/face-memory.csv", [], []
    for (model, theirs), label in zip(MIRT_ON_FACE_MEMORY.items(), ("Rasch", "2PL"), strict=True):
        fit = fg.calibrate(file, model=model)
        rows.append((label, f"{fit.summary['log_likelihood']:,.3f}", f"{theirs:,.3f}"))
        leads.append(fit.summary["log_likelihood"] - theirs)
    text = f"""
`calibrate` fits the answers of {fit.people.height:,} people to the {fit.items.height} items of
face-memory. The table has its log-likelihoods, where higher is better, beside stored results of R's
mirt 1.46.1. The grid on which mirt integrates stops at 6 SDs, which lowers its figure for the 2PL.

{markdown_table(["Model", "Ours", "mirt's"], rows)}"""
    row = promise(
        "Calibration fits real answers as well as R's mirt.",
        f"On face-memory, our log-likelihood less mirt's is {leads[0]:+z.3f} for the Rasch model "
        f"and {leads[1]:+z.3f} for the 2PL.",
        [at_least(lead, -TOLERANCES[0]) for lead in leads],
    )
    return Section("Calibration of real answers", NOTHING_TO_TUNE, text, [row])


def coverage(n_forms=30, n_people=1000):
    rng, rows, by_default = np.random.default_rng(0), [], []
    for method, label, guessing in (
        ("wle", "Rasch", 0.0),
        ("wle", "Rasch with a floor of 1/3", 1 / 3),
        ("eap", "Rasch", 0.0),
    ):
        banks, cells = [triad_test(2, 36, form, guessing).bank for form in range(n_forms)], []
        for truth in ABILITIES:
            bias, covered = [], []
            for bank in banks:
                answers = draw_answers(bank.parameters, np.full(n_people, truth), rng)
                found = estimate_abilities(bank.parameters, answers, method, 0.0, bank.ability_sd)
                bias.append(found.ability.mean() - truth)
                covered.append(np.mean((found.lower < truth) & (truth < found.upper)))
            cells.append(f"{np.mean(bias):+z.2f}, {np.mean(covered):.1%}")
            if method == "wle":
                by_default.append(np.mean(covered))
        rows.append([f"{method.upper()}, {label}", *cells])
    rasch_gap, auto_gap = guessing_gap()
    text = f"""
Each cell has the bias of the score in logits, and the coverage of its 95% interval. It rests on
{n_forms} simulated forms of 36 items, each taken by {n_people:,} people. WLE is the default method
of scoring, and EAP is the triad paper's.

{markdown_table(["Method and items", *(f"Ability {truth:+}" for truth in ABILITIES)], rows)}
A person's score should not depend on how hard the form is. Where people guess, a strong person's
score on the hardest 72 items, less that on the easiest 72, is {rasch_gap:+.2f} SD under
`--model rasch` and {auto_gap:+.2f} SD under the default, `auto`."""
    row = promise(
        "A person's 95% interval for ability covers the truth, on 36 items.",
        f"It covers {span(by_default)}, from weak people to experts.",
        [rate_at_least(share, 0.95, n_forms * n_people) for share in by_default],
    )
    return Section("Bias and coverage of a score", SIMULATED, text, [row])


def guessing_gap():
    test = triad_test(guessing=1 / 3)
    order, rng = np.argsort(test.bank.parameters.difficulty), np.random.default_rng(0)
    strong = replace(
        test.responses, answers=draw_answers(test.bank.parameters, np.full(197, 1.5), rng)
    )
    gaps = []
    for model in ("rasch", "auto"):
        fit = fg.calibrate(test.responses, model=model)
        easy, hard = (fg.score(fit, strong.take_items(part)) for part in (order[:72], order[-72:]))
        gaps.append(
            (hard.summary["mean_ability"] - easy.summary["mean_ability"]) / fit.bank.ability_sd
        )
    return gaps


def alarms(runs=60):
    def share(flags):
        return f"{np.mean(list(flags)):.0%}"

    def varied_slopes(seed):
        rng = np.random.default_rng(seed)
        parameters = ItemParameters(
            0.6 * rng.lognormal(0, 0.3, 100), rng.normal(-1.5, 1.5, 100), np.zeros(100)
        )
        return draw_answers(parameters, rng.normal(size=400), rng)

    def misfit(answers):
        return not fg.calibrate(answers).analysis.model_fit.model_fits

    sound = [fg.calibrate(triad_test(seed=seed).responses) for seed in range(runs)]
    guessed = (
        fg.calibrate(triad_test(seed=seed, guessing=1 / 3).responses) for seed in range(runs)
    )
    rows = [
        (
            "A floor is chosen",
            "nobody guesses",
            share(fit.summary["guessing"] > 0 for fit in sound),
        ),
        (
            "A floor is chosen",
            "floor of 1/3",
            share(fit.summary["guessing"] > 0 for fit in guessed),
        ),
        (
            "Misfit is reported",
            "one ability",
            share(not fit.analysis.model_fit.model_fits for fit in sound),
        ),
        (
            "Misfit is reported",
            "one ability, unequal slopes, 400 x 100",
            share(misfit(varied_slopes(seed)) for seed in range(runs)),
        ),
        (
            "Misfit is reported",
            "two abilities correlated 0.6",
            share(misfit(two_dimensional(197, 224, seed, 0.6)) for seed in range(runs // 3)),
        ),
        ("Any item is called unfair", "none is", share(fit.dif["flagged"].any() for fit in sound)),
    ]
    return markdown_table(["Event", "Truth", "Share of tests"], rows)


def _soundness(runs=60):
    text = f"""
`calibrate` checks whether people guess, whether its model fits, and whether any item is unfair to a
group. Each row is {runs} simulated tests, or {runs // 3} for two abilities. They have the triad
paper's size unless the row gives another.

{alarms(runs)}"""
    return Section("Checks that a test is sound", SIMULATED, text)


def _the_papers():
    text = f"""
The command is `facegauge calibrate responses.csv --model rasch --scoring eap`, on 197 simulated
people and 225 items.

{experiment_1()}"""
    return Section("The triad paper's Experiment 1", SIMULATED, text)


def sections():
    real = [real_data()] if REAL_DATA.is_dir() else []
    return [*real, against_mirt(), coverage(), _soundness(), _the_papers()]

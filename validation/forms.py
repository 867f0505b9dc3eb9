"""Equal forms: the triad paper's Experiment 2, and optimised forms against random ones."""

from dataclasses import astuple

import numpy as np
import polars as pl

import facegauge as fg
from facegauge.proficiency.forms.assembly import gaps_between
from facegauge.simulate.responses import triad_test
from validation.promises import (
    REAL_FRESH,
    SIMULATED,
    Section,
)
from validation.tables import REAL_DATA, markdown_table

CFMT = REAL_DATA / "responses" / "cfmt.csv"

# Mean, SD and median of difficulty (Table 1), then of proportion correct (Table 2).
PAPER = {
    "E1": ("-1.72, 0.47, -1.66", "0.83, 0.11, 0.83"),
    "E2": ("-1.72, 0.67, -1.48", "0.82, 0.12, 0.83"),
    "E3": ("-1.84, 0.64, -1.67", "0.84, 0.11, 0.86"),
    "H1": ("-0.30, 0.55, -0.30", "0.57, 0.14, 0.58"),
    "H2": ("-0.23, 0.60, 0.41 (as printed)", "0.55, 0.14, 0.56"),
    "H3": ("-0.18, 0.55, -0.17", "0.54, 0.14, 0.53"),
    "F1": ("-1.01, 0.87, -1.03", "0.70, 0.11, 0.71"),
    "F2": ("-0.97, 0.98, -1.00", "0.68, 0.12, 0.69"),
    "F3": ("-1.01, 1.03, -1.03", "0.69, 0.11, 0.69"),
}


def extent(values):
    return f"{min(values):.2f} to {max(values):.2f}"


def correlations(made, measure, first, second):
    """The range of r between forms whose names start with these letters; `f` is the full test."""
    starts = pl.col("form_a").str.starts_with(first) & pl.col("form_b").str.contains(f"^{second}")
    return extent(made.correlations.filter(starts, measure=measure)["r"])


def experiment_2():
    answers = triad_test().responses
    fit = fg.calibrate(answers, model="rasch")
    options = {"count": 3, "method": "random", "responses": answers, "scoring": "eap"}
    halves = fg.forms(fit, length=36, aim="split", **options)
    whole = fg.forms(fit, length=72, **options)

    def ours(table, form):
        row = table.filter(form=form).select("mean", "sd", "median").row(0)
        return ", ".join(f"{value:.2f}" for value in row)

    tables = [
        (
            form,
            PAPER[form][0],
            ours(made.difficulty, form),
            PAPER[form][1],
            ours(made.accuracy, form),
        )
        for made in (halves, whole)
        for form in made.summary["forms"]
    ]
    correct, ability = "proportion_correct", "ability"
    easy_se, hard_se = (
        extent(halves.accuracy.filter(pl.col("form").str.starts_with(kind))["mean_se"])
        for kind in "EH"
    )
    figures = [
        ("4B", "Accuracy, form with full", "0.81 to 0.88", correlations(halves, correct, "", "f")),
        ("4B", "Accuracy, easy with easy", "0.71 to 0.77", correlations(halves, correct, "E", "E")),
        ("4B", "Accuracy, hard with hard", "0.68 to 0.71", correlations(halves, correct, "H", "H")),
        ("5A", "Ability, all pairs", "0.58 to 0.87", correlations(halves, ability, "", "")),
        ("5B", "Standard errors", "lower on hard forms", f"easy {easy_se}; hard {hard_se}"),
        ("6B", "Accuracy, form with full", "0.94", correlations(whole, correct, "F", "f")),
        ("6B", "Accuracy, form with form", "0.82 to 0.84", correlations(whole, correct, "F", "F")),
        ("7A", "Ability, form with full", "0.94", correlations(whole, ability, "F", "f")),
        ("7A", "Ability, form with form", "0.81 to 0.84", correlations(whole, ability, "F", "F")),
        ("7B", "Standard errors", "alike", extent(whole.accuracy["mean_se"][:3])),
    ]
    headers = ["Form", "Difficulty: paper", "Ours", "Proportion correct: paper", "Ours"]
    by_figure = markdown_table(["Figure", "What", "Paper", "Ours"], figures)
    return markdown_table(headers, tables), by_figure


def equality(n_banks=20):
    rows = []
    for label, model, guessing in (
        ("Rasch", "rasch", 0),
        ("Floor of 1/3, `auto`", "auto", 1 / 3),
        ("2PL", "2pl", 0),
    ):
        tests = [triad_test(seed=seed, guessing=guessing) for seed in range(n_banks)]
        fits = [fg.calibrate(test.responses, model=model) for test in tests]
        for method in ("optimised", "random"):
            made = [fg.forms(fit, count=3, length=72, method=method) for fit in fits]
            gaps = np.array([astuple(each.analysis.gaps) for each in made])
            true = [
                gaps_between(test.bank.parameters, each.analysis.members, 0.0).difficulty
                for test, each in zip(tests, made, strict=True)
            ]
            difficulty = f"{np.median(gaps[:, 0]):.4f} ({gaps[:, 0].max():.4f})"
            information = f"{np.median(gaps[:, 1]):.1%} ({gaps[:, 1].max():.1%})"
            rows.append((label, method, difficulty, information, f"{np.median(true):.3f}"))
    headers = ["Bank", "Method", "Gap in mean difficulty", "Gap in information", "True gap"]
    text = f"""
`forms` makes three forms of 72 items from each of {n_banks} simulated banks of 225, which were
calibrated on 197 people. The gaps between the forms are given as the median over the banks, with
the worst in brackets. Information is compared at abilities from −2 to +2. The true gap uses the
difficulties that generated the answers, so it includes the error of the calibration.

{markdown_table(headers, rows)}"""
    return Section("How equal the forms are", SIMULATED, text)


def real_answers():
    fit = fg.calibrate(CFMT)
    made = fg.forms(fit, count=2, length=36, responses=CFMT)
    first, second, _ = made.accuracy["mean"]
    text = f"""
`forms` splits cfmt in two. The {fit.people.height} people whose answers calibrated it score
{first:.1%} on one form and {second:.1%} on the other. The report opens with these words:

> {made.findings.headline}"""
    return Section("Equal forms of a real test", REAL_FRESH, text)


def _the_papers():
    forms, figures = experiment_2()
    text = f"""
The data are 197 simulated people and 225 simulated items. Experiment 2a is `forms BANK --count 3
--length 36 --aim split --method random --responses FILE --scoring eap`. Experiment 2b is the same
with `--length 72` and no `--aim`. The report draws the violins of the paper's Figures 4A and 6A.
Like its Tables 1 and 2, each cell here has the mean, the SD and the median.

{forms}
The paper's other figures give correlations between forms, and standard errors.

{figures}"""
    return Section("The triad paper's Experiment 2", SIMULATED, text)


def sections():
    real = [real_answers()] if CFMT.is_file() else []
    return [*real, equality(), _the_papers()]

"""Change verdicts and plans against known truth, and the triad paper's Experiment 3b."""

from dataclasses import replace

import numpy as np

import facegauge as fg
from facegauge.core import Responses
from facegauge.simulate.responses import draw_answers, numbered, training_study, triad_test
from validation.promises import (
    REAL_FRESH,
    SIMULATED,
    Section,
    promise,
    rate_at_most,
)
from validation.tables import REAL_DATA, markdown_table, span

WORDS = REAL_DATA / "responses" / "word-retest.csv"
ABILITIES = (-1.5, -0.75, 0.0, 0.75, 1.5)
DAY_SD = 0.22
STUDIES = 800

BANK = triad_test().bank
GUESSING = triad_test(guessing=1 / 3).bank


def two_forms(bank, length):
    return fg.forms(bank, count=2, length=length).forms


def simulate(bank, forms, n, **options):
    options = {"n_control": 0, "gain": 0.0, "occasion_sd": bank.occasion_sd, **options}
    return training_study(bank, forms, n_trained=n, **options).responses


def part(title, text, headers, rows, promises=()):
    return Section(title, SIMULATED, f"{text}\n\n{markdown_table(headers, rows)}", [*promises])


def false_alarms(each=10_000):
    ability, usual = np.repeat(ABILITIES, each), two_forms(BANK, 36)
    unequal = fg.forms(BANK, count=1, length=36, aim="split").forms
    cases = [
        ("Rasch", BANK, usual, 0.0, None),
        ("Rasch", BANK, usual, DAY_SD, None),
        ("Rasch", BANK, usual, 0.25, None),
        ("Rasch", BANK, usual, 0.35, None),
        ("Rasch, `--occasion-sd 0`", BANK, usual, 0.0, 0.0),
        ("Rasch, `--occasion-sd 0`", BANK, usual, DAY_SD, 0.0),
        ("An easy form and a hard one", BANK, unequal, DAY_SD, None),
        ("Guessing floor of 1/3", GUESSING, two_forms(GUESSING, 36), 0.33, None),
    ]
    rows, as_assumed = [], []
    for label, bank, forms, true_sd, told in cases:
        answers = simulate(bank, forms, len(ability), ability=ability, occasion_sd=true_sd)
        found = fg.change(bank, answers, occasion_sd=told)
        rates = (found.people["verdict"] != "undecided").to_numpy().reshape(-1, each).mean(axis=1)
        if told is None and true_sd <= round(bank.occasion_sd, 2):
            as_assumed.extend(rates)
        rows.append(
            (
                label,
                true_sd,
                f"{found.analysis.occasion_variance.sd:.2f}",
                *(f"{r:.1%}" for r in rates),
            )
        )
    row = promise(
        "At most 5% of unchanged people are said to have changed, if days vary as assumed or less.",
        f"On two forms of 36 items, {span(as_assumed)} are.",
        [rate_at_most(rate, 0.05, each) for rate in as_assumed],
    )
    return part(
        "False changes",
        f"At each true ability, {each:,} simulated people take two forms of 36 items and do not "
        "change. Each cell has the share who get a verdict all the same. People have good and bad "
        "days, and the table gives the true SD of those beside the SD that `change` allowed for. "
        "There is no control group.",
        ["Case", "True day-to-day SD", "SD used", *(f"{at:+.2f}" for at in ABILITIES)],
        rows,
        [row],
    )


def person_power(n=5000):
    gains, rows = (0.5, 1.0, 1.5, 2.0, -1.5), []
    for label, bank in (("Rasch", BANK), ("Floor of 1/3", GUESSING)):
        for length in (36, 72):
            forms, cells = two_forms(bank, length), []
            for gain in gains:
                found = fg.change(bank, simulate(bank, forms, n, gain=gain))
                achieved = found.summary["n_improved" if gain > 0 else "n_declined"] / n
                planned = fg.plan(bank, gain=gain).lengths.filter(n_items=length)["person_power"]
                cells.append(f"{achieved:.0%} ({planned[0]:.0%})")
            rows.append((label, length, *cells))
    return part(
        "Power for one person",
        f"Each cell has the share of {n:,} simulated people in whom `change` finds the true change "
        "at the head of the column. In brackets is the share that `plan` predicts.",
        ["Bank", "Items", *(f"{gain:+.1f}" for gain in gains)],
        rows,
    )


def group_power():
    rows = []
    for length in (36, 72):
        forms, planned = two_forms(BANK, length), fg.plan(BANK).lengths.filter(n_items=length)
        for design, column in (("Control group", "people_per_group"), ("None", "people_alone")):
            n, shares = planned[column][0], []
            for gain in (0.5, 0.0):
                options = {"gain": gain, "n_control": n * (design != "None")}
                studies = (
                    fg.change(BANK, simulate(BANK, forms, n, seed=seed, **options))
                    for seed in range(1000, 1000 + STUDIES)
                )
                verdicts = [
                    (each.analysis.effect or each.analysis.main).verdict for each in studies
                ]
                shares.append(f"{1 - verdicts.count('undecided') / STUDIES:.0%}")
            rows.append((length, design, n, *shares))
    return part(
        "Power for a group",
        "`plan` gives the head count for 80% power at a gain of 0.5, and `change` then judges "
        f"{STUDIES} simulated studies of that size. A share near 80% has a standard error of "
        f"{100 * (0.8 * 0.2 / STUDIES) ** 0.5:.1f} points.",
        ["Items", "Controls", "People in each group", "Gain shown", "Verdict with no gain"],
        rows,
    )


def pass_marks(n=10_000):
    rng, rows = np.random.default_rng(0), []
    for label, bank in (("Rasch", BANK), ("Floor of 1/3", GUESSING)):
        for length in (36, 72, 150):
            form = fg.forms(bank, count=1, length=length, pass_mark=0)
            ability = np.concatenate([np.repeat([1.0, -1.0], n), rng.normal(0, bank.ability_sd, n)])
            ability += rng.normal(0, bank.occasion_sd, 3 * n)
            answers = draw_answers(bank.parameters[form.analysis.members[0]], ability, rng)
            taken = Responses(numbered("P", 3 * n), tuple(form.forms["item"]), answers)
            calls = fg.score(bank, taken, pass_mark=0).people["verdict"].to_numpy().reshape(3, n)
            above, below, undecided = (calls.T == ["pass", "fail", "undecided"]).mean(axis=0)
            planned = (
                fg.plan(bank, pass_mark=0, margin=1)
                .lengths.filter(n_items=length)
                .row(0, named=True)
            )
            power = f"{min(above, below):.0%} ({planned['pass_mark_power']:.0%})"
            rows.append(
                (label, length, power, f"{undecided:.0%} ({planned['share_undecided']:.0%})")
            )
    return part(
        "Plans for a pass mark",
        f"Each cell has what `score --pass-mark 0` gives for {n:,} simulated people, and in "
        "brackets what `plan` predicts.",
        ["Bank", "Items", "Right verdict 1 logit from the mark", "Population undecided"],
        rows,
    )


def regression_to_the_mean(studies=150):
    forms, rows = two_forms(BANK, 36), []
    for n in (40, 160):
        for others in ("absent from the file", "tested once", "the control group"):
            tally = np.zeros(3)
            for seed in range(1000, 1000 + studies):
                answers = simulate(BANK, forms, n, seed=seed)
                rank = (answers.answers[:n] == 1).sum(axis=1).argsort(kind="stable").argsort()
                weak = np.tile(rank < n // 4, 2)
                answers = replace(answers, groups=tuple(np.where(weak, "weak", "control").tolist()))
                if others != "the control group":
                    once = (np.arange(2 * n) < n) & (others == "tested once")
                    answers = answers.take_rows(np.flatnonzero(weak | once))
                found = fg.change(BANK, answers)
                verdict, plain = (
                    (found.analysis.effect or found.analysis.main).verdict,
                    found.analysis.main.change,
                )
                tally += plain.estimate, plain.lower > 0, verdict != "undecided"
            gain, naive, ours = tally / studies
            rows.append((f"{n // 4} of {n}", others, f"{gain:+.2f}", f"{naive:.0%}", f"{ours:.0%}"))
    return part(
        "Regression to the mean",
        "The weakest quarter on 36 items is retested with no training, in each of "
        f"{studies} simulated studies. `change` is not told that they were picked.",
        ["Picked", "The others are", "Seeming gain", "Paired t finds a gain", "`change` finds one"],
        rows,
    )


def equation_2(studies=40):
    figures = []
    for seed in range(studies):
        students = triad_test(seed=seed)
        fit = fg.calibrate(students.responses, model="rasch")
        forms = fg.forms(fit, count=2, length=75, method="random").forms
        staff = simulate(students.bank, forms, 56, seed=1000 + seed)
        table = fg.change(fit, staff, untrained=True, same_day=students.responses).variation
        figures.append(table.filter(scoring="eap")["sd"].fill_null(0).to_numpy())
    low, middle, high = np.quantile(figures, [0.05, 0.5, 0.95], axis=0)
    sources = {"Forms and occasions": 0.40, "Forms": 0.31, "Occasions": 0.25}
    return part(
        "The triad paper's Experiment 3b (Equation 2)",
        "The command is `change BANK FILE --untrained --same-day STUDENTS`. As in the paper, 56 "
        "simulated people take two random forms of 75 items, and 197 students take both in one "
        "day. The figures are SDs of the difference between two EAP scores. The simulation's "
        f"day-to-day SD of {DAY_SD} was derived from the paper's 0.25, so the last row checks that "
        "derivation.",
        ["Source", "Paper", f"Median of {studies} studies", "Middle 90%"],
        [
            (source, f"{paper:.2f}", f"{middle[at]:.2f}", f"{low[at]:.2f} to {high[at]:.2f}")
            for at, (source, paper) in enumerate(sources.items())
        ],
    )


def real_answers():
    found = fg.change(fg.calibrate(WORDS), WORDS, before=1, after=2).summary
    text = f"""
In word-retest, {found["n_people"]} people took the same 15 items on two days running. They changed
by {found["mean_change"]:+.2f} logit on average, with a 95% interval of {found["lower"]:.2f} to
{found["upper"]:.2f}. `change` calls {found["n_improved"]} of them improved and
{found["n_declined"]} declined, where chance would give up to {found["expected_false_alarms"]:.1f}
such verdicts."""
    return Section("A real retest on the next day", REAL_FRESH, text)


def sections():
    real = [real_answers()] if WORDS.is_file() else []
    people = [false_alarms(), person_power()]
    return [*real, *people, group_power(), pass_marks(), regression_to_the_mean(), equation_2()]

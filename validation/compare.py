"""`compare` against R, on the triad paper's Experiment 3, and where nothing differs."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

import facegauge as fg
from facegauge.core import Responses
from facegauge.core.group_scores import GroupScores
from facegauge.proficiency.compare.banks import try_transfer
from facegauge.proficiency.compare.report.banks import verdict
from facegauge.proficiency.score.analysis import Scores
from facegauge.simulate.responses import ABILITY_SD, draw_answers, numbered, triad_test
from facegauge.stats import statistics
from facegauge.stats.p_values import benjamini_hochberg, holm
from validation.promises import (
    REAL_FRESH,
    SIMULATED,
    Section,
    promise,
    rate_at_most,
)
from validation.tables import REAL_DATA, markdown_table, span

R = json.loads((Path(__file__).parents[1] / "tests/reference/statistics/r.json").read_text())
_T_COLUMNS = ("t", "df", "p", "lower", "upper")


def _flat(*tests):
    """R's statistic, df, p and interval, where it gives them."""
    parts = [test[key] for test in tests for key in ("statistic", "df", "p", "interval")]
    return np.hstack([part for part in parts if part is not None])


def against_r():
    """Ours and R's for each statistic, from the command itself wherever it reports one."""
    people, items = numbered("P", len(R["group"])), numbered("T", len(R["form"]))
    found = fg.compare(
        pl.DataFrame({"item": items, "difficulty": R["difficulty"]}),
        Responses(people, items, np.array(R["answers"], np.int8), tuple(R["group"])),
        forms=pl.DataFrame({"form": R["form"], "item": items}),
        scores=pl.DataFrame({"person": people, "other": R["other_test"]}),
    )
    pairs, groups, (r,) = found.group_pairs, found.summary["groups"], found.correlations.to_dicts()
    forms = {
        row["measure"]: [row[key] for key in _T_COLUMNS] for row in found.form_pairs.to_dicts()
    }
    wle, group, p = np.array(R["wle"]), np.array(R["group"]), np.array(R["p"], float)
    alone = statistics.single_case(wle[group == "b"][:1], wle[group == "a"])
    signed = statistics.signed_rank(np.array(R["gains"], float))
    ranks = groups["kruskal_wallis"]
    return {
        "Welch's t": (
            pairs.select(_T_COLUMNS).to_numpy().ravel(),
            _flat(*(pair["welch"] for pair in R["pairs"])),
        ),
        "Rank-sum": (
            pairs["rank_sum_w", "rank_sum_p"].to_numpy().ravel(),
            _flat(*(pair["rank_sum"] for pair in R["pairs"])),
        ),
        "Hedges' g": (pairs["effect_size"].to_numpy(), [pair["g"] for pair in R["pairs"]]),
        "Welch's F": (list(groups["welch"].values()), _flat(R["welch_anova"])),
        "Kruskal-Wallis": (
            [ranks[key] for key in ("statistic", "df", "p")],
            _flat(R["kruskal_wallis"]),
        ),
        "Single case": ([getattr(alone, key) for key in _T_COLUMNS], _flat(R["single_case"])),
        "Paired t, forms": (forms["proportion_correct"], _flat(R["paired_forms"])),
        "Welch's t, item accuracy": (forms["item_accuracy"], _flat(R["item_accuracy"])),
        "Pearson and Spearman": (
            [r[key] for key in ("r", "p", "lower", "upper", "rank_r")],
            [R["pearson"]["r"], R["pearson"]["p"], *R["pearson"]["interval"], R["spearman"]],
        ),
        "Signed-rank": ([signed.statistic, signed.p], _flat(R["signed_rank"])),
        "Holm": (holm(p), np.array(R["holm"], float)),
        "Benjamini-Hochberg": (
            benjamini_hochberg(p),
            np.array(R["benjamini_hochberg"], float),
        ),
    }


def false_alarms(sizes, spreads, runs, rng):
    """How often any pair of groups with one mean is said to differ."""
    alarms = 0
    for _ in range(runs):
        drawn = {str(at): rng.normal(0, spreads[at], n) for at, n in enumerate(sizes)}
        alarms += GroupScores(drawn).summary["n_pairs_differing"] > 0
    return alarms / runs


def transfer_verdict(n_people, n_items, seed, guessing=0.0, chance_items=0):
    """The verdict on high against low ability, with some items turned into coin tosses."""
    test = triad_test(n_people, n_items, seed, guessing)
    answers = test.responses.answers.copy()
    answers[:, :chance_items] = (
        np.random.default_rng([seed, 1]).random((n_people, chance_items)) < 0.5
    )
    responses = replace(test.responses, answers=answers)
    ability = Scores.by(test.bank, responses).people["ability"].to_numpy()
    found = try_transfer(test.bank, responses, ability, "wle")
    return "unknown" if isinstance(found, str) else verdict(found.low)


def _experiment_3():
    """197 students calibrate 225 items; 56 employees take two forms of 75 and other tests."""
    rng = np.random.default_rng(0)
    students = triad_test()
    bank = fg.calibrate(students.responses, model="rasch")
    forms = fg.forms(bank, count=2, length=75).forms
    ability = rng.normal(0, ABILITY_SD, 56)
    answers = draw_answers(students.bank.parameters, ability, rng)
    answers[:, ~np.isin(students.bank.items, forms["item"])] = -1
    staff = Responses(numbered("E", 56), students.bank.items, answers)
    loadings = {"GFMT": 0.48, "Black Box": 0.48, "CFMT": 0.63}
    scores = {
        name: r * ability / ABILITY_SD + np.sqrt(1 - r * r) * rng.normal(size=56)
        for name, r in loadings.items()
    }
    found = fg.compare(
        bank,
        staff,
        forms=forms,
        other_bank=fg.calibrate(staff, model="rasch"),
        scores=pl.DataFrame({"person": staff.people, **scores}),
        scoring="eap",
    )
    everyone = Responses(
        staff.people + students.responses.people,
        staff.items,
        np.vstack([answers, students.responses.answers]),
        ("employees",) * 56 + ("students",) * 197,
    )
    (groups,) = fg.compare(bank, everyone, scoring="eap").group_pairs.to_dicts()
    people, _, items = found.form_pairs.to_dicts()
    banks = found.summary["banks"]
    low, high = (
        fg.compare(bank, students.responses).summary["transfer"][k] for k in ("low", "high")
    )

    def t(row):
        return f"t({row['df']:.5g}) = {row['t']:.2f}, p = {row['p']:.2f}"

    def r(name):
        return "r = {r:.2f} [{lower:.2f}, {upper:.2f}]".format(
            **found.summary["correlations"][name]
        )

    rows = [
        ("3a, people on two forms", "`--forms`", "t(55) = -0.59, p = 0.56", t(people)),
        ("3a, items of two forms", "`--forms`", "t(145.81) = -0.25, p = 0.8", t(items)),
        (
            "3a, two models (Figure 8)",
            "`--other-bank`",
            "r = 0.9999",
            f"r = {banks['ability_r']:.4f}; difficulties r = {banks['difficulty_r']:.2f}",
        ),
        (
            "3a, two groups (Figure 9)",
            "a `group` column",
            "W = 4976, p = 0.26",
            f"W = {groups['rank_sum_w']:.0f}, p = {groups['rank_sum_p']:.2f}",
        ),
        ("3c, with the GFMT", "`--scores`", "r = 0.45 [0.21, 0.64]", r("GFMT")),
        ("3c, with the Black Box", "`--scores`", "r = 0.45 [0.22, 0.64]", r("Black Box")),
        ("3c, with the CFMT", "`--scores`", "r = 0.59 [0.39, 0.74]", r("CFMT")),
        (
            "Supplement, high and low ability",
            "always",
            '"transferred well"',
            f"r = {low['ability_r']:.4f} (low), {high['ability_r']:.4f} (high); "
            f"difficulties r = {low['difficulty_r']:.2f}",
        ),
    ]
    return markdown_table(["Analysis", "`compare` with", "The paper", "Ours, simulated"], rows)


def _real_data():
    rows = []
    for name in ("cfmt", "face-memory", "word-retest"):
        path = REAL_DATA / f"responses/{name}.csv"
        rows.append((name, fg.compare(fg.calibrate(path), path).findings.headline))
    text = f"""
These are the words with which `compare` opens its report on the groups in each set.

{markdown_table(["Data", "Finding"], rows)}"""
    return Section("Comparisons of real groups", REAL_FRESH, text)


def _agreement():
    gaps = [
        (name, f"{np.nanmax(np.abs(np.subtract(*both))):.0e}") for name, both in against_r().items()
    ]
    text = f"""
The table has the largest difference in any statistic, degrees of freedom, p value or interval
between `compare` and {R["made_by"]}, on simulated answers.

{markdown_table(["Statistic", "Largest difference"], gaps)}"""
    return Section("Statistical tests against R", SIMULATED, text)


def _false_differences(runs=2000):
    rng, rows, rates = np.random.default_rng(0), [], []
    for design in (
        ((56, 197), (1, 1)),
        ((10, 100), (3, 1)),
        ((3, 100), (1, 1)),
        ((1, 27), (1, 1)),
        ((20,) * 6, (1,) * 6),
    ):
        rates.append(false_alarms(*design, runs, rng))
        rows.append((*(", ".join(map(str, each)) for each in design), f"{rates[-1]:.1%}"))
    text = f"""
The simulated groups all have one true mean. Each row has the share of {runs:,} studies in which
`compare` says that any two of them differ.

{markdown_table(["Group sizes", "Their SDs", "False alarms"], rows)}"""
    row = promise(
        "Equal groups are said to differ at most 5% of the time.",
        f"They are {span(rates)} of the time, with groups as small as one person.",
        [rate_at_most(rate, 0.05, runs) for rate in rates],
    )
    return Section("False differences between groups", SIMULATED, text, [row])


def _transfer(runs=100):
    studies = {
        "197 × 225, Rasch": (197, 225, 0.0, 0),
        "197 × 225, guessing floor 1/3": (197, 225, 1 / 3, 0),
        "2,000 × 20, Rasch": (2000, 20, 0.0, 0),
        "1,000 × 72, 12 items pure chance": (1000, 72, 0.0, 12),
    }
    rows = []
    for label, (n_people, n_items, *faults) in studies.items():
        verdicts = [transfer_verdict(n_people, n_items, seed, *faults) for seed in range(runs)]
        rows.append((label, *map(verdicts.count, ("agree", "mostly", "differ", "unknown"))))
    headers = ["People × items", "Alike", "Mostly alike", "Many differ", "Cannot tell"]
    text = f"""
`compare` says whether the items work alike for people of high and of low ability. Each row counts
its verdicts in {runs} simulated studies. Only in the last row do the items truly work differently.

{markdown_table(headers, rows)}"""
    return Section("Items for strong and for weak people", SIMULATED, text)


def _the_papers():
    text = f"""
This is one simulated study of the paper's design. The other tests are drawn to correlate about as
the paper's did, so expect a likeness and not the same figures. Only the paper's one-line account of
its supplement was available, so the split at the median ability is our reading of it.

{_experiment_3()}"""
    return Section("The triad paper's Experiments 3a and 3c", SIMULATED, text)


def sections():
    real = [_real_data()] if REAL_DATA.is_dir() else []
    return [*real, _agreement(), _false_differences(), _transfer(), _the_papers()]

"""Error rates where a lab breaks the papers' assumptions, each beside the power that remains.

Each function gives (error, power) for one row of the table, from so many simulated cases.
"""

from dataclasses import replace

import numpy as np
import polars as pl
from scipy.special import expit

import facegauge as fg
from facegauge.core import Responses
from facegauge.proficiency.adaptive import StoppingRule, simulate_adaptive
from facegauge.simulate.ratings import rating_test
from facegauge.simulate.responses import draw_answers, numbered, training_study, triad_test
from facegauge.stats.clusters import Clusters
from facegauge.stats.irt.parameters import ItemParameters
from facegauge.stats.roc import auc
from validation.promises import (
    SIMULATED,
    Section,
    promise,
    rate_at_most,
)
from validation.tables import markdown_table, span

DAY_SD = 0.22
BANK = triad_test().bank
UNNAMED_FACES = "The same, but the file does not name them"


def long_table(values, column, **more):
    """People by items as rows, with NaN as an empty cell."""
    n_people, n_items = values.shape
    labels = {
        "person": np.repeat(numbered("P", n_people), n_items),
        "item": np.tile(numbered("T", n_items), n_people),
    }
    cells = {name: np.broadcast_to(each, values.shape).ravel() for name, each in more.items()}
    return pl.DataFrame(labels | {column: values.ravel()} | cells, nan_to_null=True)


def _taken(bank, answers):
    return Responses(numbered("P", len(answers)), bank.items, answers)


def _verdicts(bank, answers, mark=0.0):
    return fg.score(bank, answers, pass_mark=mark).people["verdict"].to_numpy()


def skipping(n, known):
    """People skip 80% of the items that they do not know, and guess at the rest."""
    rng, bank = np.random.default_rng(1), triad_test(n_items=72, guessing=1 / 3).bank
    ability = np.repeat([-0.5, 2.0], n)
    knows = rng.random((2 * n, 72)) < expit(ability[:, None] - bank.parameters.difficulty)
    skips = ~knows & (rng.random(knows.shape) < 0.8)
    correct = np.where(skips, np.nan, knows | (rng.random(knows.shape) < 1 / 3))
    table = long_table(correct, "correct", **({"skipped": skips * 1} if known else {}))
    return tuple((_verdicts(bank, table) == "pass").reshape(2, n).mean(axis=1))


def at_the_mark(pilots, adaptive=False, n=100):
    rng, tally = np.random.default_rng(2), np.zeros(2)
    for seed in range(pilots):
        test = triad_test(n_people=200, seed=seed)
        bank = fg.calibrate(test.responses, model="rasch").bank
        today = np.repeat([0.0, -1.0], n) + rng.normal(0, DAY_SD, 2 * n)
        answers = draw_answers(test.bank.parameters, today, rng)
        if adaptive:
            # The pilot's errors choose the items, and the true items are answered.
            rule = StoppingRule(225, pass_mark=0.0)
            answers = simulate_adaptive(bank, today, rule, rng, test.bank.parameters).answers
        tally += (_verdicts(bank, _taken(bank, answers)) == "fail").reshape(2, n).mean(axis=1)
    return tuple(tally / pilots)


def chance_wrong_bands(n):
    """Stated and actual shares of wrong sides, in bands, over labs unlike the bank's group."""
    rng, bank, parts = np.random.default_rng(3), triad_test(n_items=72).bank, []
    for mean, sd, mark in ((0, 0.55, 0), (0, 0.55, -1), (0.9, 0.5, 0), (-0.5, 0.9, 0.3)):
        for _ in range(n // 200):
            lasting = rng.normal(mean, sd, 200)
            answers = draw_answers(bank.parameters, rng.normal(lasting, DAY_SD), rng)
            people = fg.score(bank, _taken(bank, answers), pass_mark=mark).people
            wrong = (people["ability"].to_numpy() >= mark) != (lasting >= mark)
            parts.append(people.select("verdict", stated="chance_wrong", wrong=pl.Series(wrong)))
    everyone = pl.concat(parts)
    band = pl.sum_horizontal(pl.col("stated") > edge for edge in (0.01, 0.05, 0.2, 0.5))
    figures = [pl.len(), pl.mean("stated", "wrong")]
    bands = everyone.group_by(band.alias("band")).agg(*figures).sort("stated")
    fails = pl.concat(parts[len(parts) // 4 : 3 * len(parts) // 4]).filter(verdict="fail")
    return bands, fails.select(*figures).row(0, named=True)


def picked_group(studies, picked=None, length=36):
    """The weakest 20 of an able lab, untrained; and 20 unpicked people who gain 0.7."""
    rng, forms, tally = np.random.default_rng(4), fg.forms(BANK, 2, length).forms, np.zeros(2)
    for seed in range(studies):
        common = {"n_control": 0, "occasion_sd": DAY_SD, "seed": seed}
        ability = rng.normal(0.9, 0.55, 80)
        lab = training_study(BANK, forms, n_trained=80, gain=0, ability=ability, **common).responses
        weakest = np.argsort((lab.answers[:80] == 1).sum(axis=1) + rng.random(80))[:20]
        weak = lab.take_rows(np.concatenate([weakest, weakest + 80]))
        trained = training_study(BANK, forms, n_trained=20, gain=0.7, **common).responses
        results = fg.change(BANK, weak, picked=picked), fg.change(BANK, trained)
        tally += [each.analysis.main.verdict == "improved" for each in results]
    return tuple(tally / studies)


def small_pilot(studies, guessing=0.0, n=40):
    """Everyone takes an easy form and then a hard one. The power is for a gain of 1."""
    tally = np.zeros(2)
    for seed in range(studies):
        test = triad_test(n_people=60, seed=seed, guessing=guessing)
        bank = fg.calibrate(test.responses).bank
        forms = fg.forms(bank, count=1, length=36, aim="split").forms
        common = {"n_trained": n, "n_control": 0, "counterbalance": False, "seed": seed}
        still, gained = (
            training_study(test.bank, forms, gain=gain, occasion_sd=test.bank.occasion_sd, **common)
            for gain in (0.0, 1 / (1 - guessing))
        )
        tally[0] += fg.change(bank, still.responses).analysis.main.verdict != "undecided"
        tally[1] += fg.change(bank, gained.responses).analysis.main.verdict == "improved"
    return tuple(tally / studies)


def novices_and_experts(seed, model="auto", n=150):
    """The calibration, and the gap that it finds where the true one is 1.2."""
    rng = np.random.default_rng(seed)
    difficulty = np.concatenate([rng.normal(at, 0.6, k) for at, k in ((-1, 36), (0, 8), (1, 36))])
    ability = rng.normal(0, 0.6, (2, n))
    ability += [[-0.6], [0.6]] - ability.mean(axis=1, keepdims=True)
    answers = draw_answers(ItemParameters.rasch(difficulty), ability.ravel(), rng)
    answers[:n, 44:] = answers[n:, :36] = -1
    fit = fg.calibrate(Responses(numbered("P", 2 * n), numbered("T", 80), answers), model=model)
    return fit, float(np.diff(fit.people["ability"].to_numpy().reshape(2, n).mean(axis=1))[0])


def _with_faces(rng, skill, n_items, n_faces, spread):
    """Some faces are hard for everyone, in whichever item they appear."""
    same, hard = np.arange(n_items) % 2 == 0, rng.normal(0, spread, n_faces)
    first = rng.integers(n_faces, size=n_items)
    second = np.where(same, first, (first + rng.integers(1, n_faces, n_items)) % n_faces)
    signal = (same - 0.5) * (1 + (hard[first] + hard[second]) / np.where(same, 2, 2**0.5))
    evidence = np.outer(skill, signal) + rng.normal(size=(len(skill), n_items))
    return np.clip(np.round(1.5 * evidence), -3, 3), same, np.column_stack([first, second])


def recurring_faces(studies, known=True):
    """200 items of 20 faces: how often `pair` misses its AUC on new faces, and shows its gain."""
    tally = np.zeros(2)
    for seed in range(studies):
        rng = np.random.default_rng([5, seed])
        skill = rng.normal(1.6, 0.4, 20)
        values, same, faces = _with_faces(rng, skill, 200, 20, 0.7)
        ratings = rating_test(20, 200).ratings
        ratings = replace(
            ratings, values=values, same=same, clusters=Clusters(faces) if known else None
        )
        result = fg.pair(ratings, repeats=1)
        fresh, truth, _ = _with_faces(rng, skill, 8000, 8000, 0.7)
        actual = auc(result.policy.rule.scores(fresh), truth).mean()
        found = result.analysis.performance
        tally += (
            not found.expected.lower <= actual <= found.expected.upper,
            found.gains["alone"].lower > 0,
        )
    return tuple(tally / studies)


def twenty_sites(studies):
    """How often any of 20 equal sites is named, and how often one a logit lower is."""
    rng, bank, tally = np.random.default_rng(6), triad_test(n_items=40).bank, np.zeros(2)
    sites = tuple(np.repeat(numbered("S", 20), 100).tolist())
    for _ in range(studies):
        for at, drop in enumerate((0, 1)):
            ability = rng.normal(0, 0.55, 2000) - drop * (np.arange(2000) >= 1900)
            answers = replace(
                _taken(bank, draw_answers(bank.parameters, ability, rng)), groups=sites
            )
            pairs = fg.compare(bank, answers).group_pairs.filter(pl.col("verdict") != "undecided")
            tally[at] += "S020" in pairs["group_a"] if drop else pairs.height > 0
    return tuple(tally / studies)


def _studies():
    """Each condition, what its two rates mean, the rates, and the number of trials behind them."""
    passes = ("Someone at −0.5 passes a mark of 0", "Someone at +2 passes")
    case = "People skip 80% of the 72 triads that they do not know, and the file says so"
    yield case, passes, skipping(4000, True), 4000
    yield "The same, but the file only has blanks", passes, skipping(4000, False), 4000
    fails = ("Someone at the mark fails", "Someone 1 below it fails")
    case = f"225 items come from a pilot of 200, and days vary with an SD of {DAY_SD}"
    yield case, fails, at_the_mark(100), 100 * 100
    yield "The same, with adaptive stopping", fails, at_the_mark(40, adaptive=True), 40 * 100
    gain = ("They “improve” untrained", "A gain of 0.7 in 20 unpicked people is found")
    yield "The weakest 20 of an able lab of 80 are retested", gain, picked_group(500), 500
    yield "The same, with `--picked`", gain, picked_group(500, True), 500
    unlike = ("40 unchanged people get a group verdict", "A gain of 1 is found")
    yield "An easy form and then a hard one come from a pilot of 60", unlike, small_pilot(400), 400
    yield "The same, where people guess", unlike, small_pilot(400, 1 / 3), 400
    faces = ("`pair`'s interval misses", "The gain over working alone is shown")
    yield "200 items show only 20 faces, which the file names", faces, recurring_faces(200), 200
    yield UNNAMED_FACES, faces, recurring_faces(200, False), 200
    sites = ("An equal site is named", "A site 1 logit lower is named")
    yield "20 sites of 100 people are compared", sites, twenty_sites(200), 200


def _error_rates():
    rows, errors = [], {}
    for case, (mistake, success), (error, power), n in _studies():
        rows.append((case, f"{n:,}", mistake, f"{error:.1%}", success, f"{power:.0%}"))
        errors[case] = error, n
    unnamed, n_unnamed = errors.pop(UNNAMED_FACES)
    gaps = [novices_and_experts(seed)[1] for seed in range(100)]
    text = f"""
Each row simulates a way in which a lab departs from the papers' assumptions, under the default
settings. It gives the rate of an error, and beside it the power that remains. A trial is a person
in the rows about passing and failing, and a whole study in the others.

{markdown_table(["Condition", "Trials", "Error", "Rate", "Power", "Rate"], rows)}
In another design, 150 novices take easy items and 150 experts take hard ones, with 8 items in
common. The true gap between them is 1.2. Over {len(gaps)} studies it comes out at
{np.mean(gaps):.2f}, with an SD of {np.std(gaps):.2f}."""
    promises = [
        promise(
            "Errors stay within 5% despite skipped items, small pilots and picked groups.",
            f"They are {span([error for error, _ in errors.values()])}, in {len(errors)} designs.",
            [rate_at_most(error, 0.05, n) for error, n in errors.values()],
        ),
        promise(
            "`pair`'s 95% interval covers the truth when faces recur and the file does not say so.",
            f"It covers {1 - unnamed:.0%}.",
            [rate_at_most(unnamed, 0.05, n_unnamed)],
        ),
    ]
    return Section("Under a lab's conditions", SIMULATED, text, promises)


def _chance_wrong(n=10_000):
    bands, fails = chance_wrong_bands(n)
    rows = [
        (f"{row['len']:,}", f"{row['stated']:.1%}", f"{row['wrong']:.1%}")
        for row in bands.to_dicts()
    ]
    text = f"""
`score` gives each person's `chance_wrong`, which is the chance that their score is on the wrong
side of the mark. Simulated people in four kinds of lab, each of 200, are sorted into bands by it.

{markdown_table(["People in the band", "Mean stated chance", "Share that was wrong"], rows)}
In two of the four kinds, few people fail. Among the {fails["len"]} who do, the stated chance is
{fails["stated"]:.1%}, and {fails["wrong"]:.1%} were wrongly failed."""
    return Section("The chance that a score is on the wrong side", SIMULATED, text)


def sections():
    return [_error_rates(), _chance_wrong()]

"""`shortlist` on simulated applicants whose ability is known, and on real people."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

import facegauge as fg
from facegauge.simulate.responses import numbered
from validation.promises import (
    REAL_FRESH,
    SIMULATED_TUNED,
    Section,
    as_stated,
    mean_at_most,
    promise,
)
from validation.tables import REAL_DATA, listed, markdown_table, span

EDGES = (0.05, 0.2, 0.4, 0.6, 0.8, 0.95)
BANDS = ("5–20%", "20–40%", "40–60%", "60–80%", "80–95%", "Over 95%")
N_FIELDS = 60
FEWEST_IN_BAND, N_DEALS = 50, 40
#: The fields that break the model on purpose.
BROKEN = ("One total, of reliability 0.5", "Two of the tests share noise (r = 0.5)")


@dataclass(frozen=True)
class Design:
    """A field of simulated applicants. Each test is ability plus normal noise."""

    #: Each test's correlation with ability, before any selection.
    validities: tuple[float, ...] = (0.85, 0.7, 0.55)
    n_people: int = 300
    count: int = 20
    #: A key of `_ABILITIES`.
    shape: str = "normal"
    #: Only the best third apply, by "ability", an "earlier" test, or the "first" of these.
    selected_on: str = ""
    missing: float = 0.0
    #: Only the better half on the first test take the others.
    staged: bool = False
    #: The share of the noise's variance that standard errors state. At 0 the table has none.
    errors: float = 0.0
    #: If not 0, a total is the number right of so many two-choice items.
    n_items: int = 0
    #: The logit of knowing one of those items, at the mean.
    easiness: float = 0.7
    #: The correlation of the last two tests' noise, which the model takes to be 0.
    shared_noise: float = 0.0

    def draw(self, rng):
        """The table of scores, and each person's true ability."""
        n = self.n_people * (3 if self.selected_on else 1)
        ability = _ABILITIES[self.shape](rng, n)
        ability = (ability - ability.mean()) / ability.std()
        validity = np.array(self.validities)
        se = np.sqrt(1 - validity**2)
        noise = rng.normal(size=(n, len(se)))
        if shared := self.shared_noise:
            noise[:, -1] = shared * noise[:, -2] + np.sqrt(1 - shared**2) * noise[:, -1]
        scores = ability[:, None] * validity + noise * se
        if self.n_items:
            chance_right = 0.5 + 0.5 / (1 + np.exp(-self.easiness - scores))
            scores = rng.binomial(self.n_items, chance_right).astype(float)
        sifts = {"ability": ability, "earlier": ability + rng.normal(size=n), "first": scores[:, 0]}
        if self.selected_on:
            kept = rng.permutation(np.argsort(-sifts[self.selected_on])[: self.n_people])
            ability, scores = ability[kept], scores[kept]
        if self.staged:
            scores[scores[:, 0] < np.median(scores[:, 0]), 1:] = np.nan
        is_missing = rng.random(scores.shape) < self.missing
        # Everyone has at least one score.
        is_missing[is_missing.all(axis=1), rng.integers(len(se))] = False
        scores[is_missing] = np.nan
        columns = {"person": numbered("P", self.n_people)}
        for at, name in enumerate("abcdef"[: len(se)]):
            columns[name] = scores[:, at]
            if self.errors:
                columns[f"{name}_se"] = np.full(self.n_people, se[at] * np.sqrt(self.errors))
        return pl.DataFrame(columns, nan_to_null=True), ability


_ABILITIES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "right": lambda rng, n: rng.gamma(2, size=n),
    "left": lambda rng, n: -rng.gamma(4, size=n),
    "heavy": lambda rng, n: rng.standard_t(4, size=n),
}
USUAL = Design()
NOISY, GAPS = Design((0.85, 0.7, 0.15)), Design(missing=1 / 3)
DESIGNS = {
    "Three tests of unequal worth": USUAL,
    "One test mostly noise": NOISY,
    "A third of the scores missing": GAPS,
    "A third missing, with standard errors": replace(GAPS, errors=1.0),
    "Standard errors that cover half of the noise": Design(errors=0.5),
    "Only the better half take tests two and three": Design(staged=True),
    "Three equal tests": Design((0.7, 0.7, 0.7)),
    "Skewed to the right": Design(shape="right"),
    "Skewed to the left": Design(shape="left"),
    "Heavy tails": Design(shape="heavy"),
    "Selected by an earlier test": Design(selected_on="earlier"),
    "Selected by true ability": Design(selected_on="ability"),
    "The same, with standard errors": Design(selected_on="ability", errors=1.0),
    "Selected by the first test": Design(selected_on="first"),
    "The same selection, with standard errors": Design(selected_on="first", errors=1.0),
    "Totals out of 60, with a ceiling": Design((0.95, 0.8, 0.6), n_items=60),
    "The same, skewed to the right": Design((0.95, 0.8, 0.6), n_items=60, shape="right"),
    "Totals out of 60, near chance": Design((0.95, 0.8, 0.6), n_items=60, easiness=-1.5),
    "5 of 30 people": Design(n_people=30, count=5),
    "Two tests": Design((0.85, 0.6)),
    "One test, with standard errors": Design((0.8,), errors=1.0),
    "One total, of reliability 0.75": Design((0.866,)),
    "One total, of reliability 0.5": Design((0.707,)),
    "Two of the tests share noise (r = 0.5)": Design(shared_noise=0.5),
}


def ranked(table, count):
    """`people`, in the table's order. No test here runs backwards, whatever luck suggests."""
    tests = table.select(pl.exclude("person", "^.*_se$")).columns
    people = fg.shortlist([table], count=count, higher_is_better=tests).people
    return table.select("person").join(people, "person", maintain_order="left")


def mean_z(scores):
    """The usual rival: the mean of the z-scores that each person has. `scores` is an array."""
    return np.nanmean((scores - np.nanmean(scores, axis=0)) / np.nanstd(scores, axis=0), axis=1)


def best(values, count):
    """Whether each value is among the `count` highest. Ties go to the earlier."""
    return np.argsort(np.argsort(-values, kind="stable")) < count


def outcomes(design, n_fields, seed=0):
    """A row for each person in each field, with `is_best` and whether the rival takes them."""
    fields = []
    for field in range(n_fields):
        table, ability = design.draw(np.random.default_rng([seed, field]))
        rival = mean_z(table.select(pl.exclude("person", "^.*_se$")).to_numpy())
        people = ranked(table, design.count).select("chance_top", "selected")
        truths = {"is_best": best(ability, design.count), "by_z": best(rival, design.count)}
        fields.append(people.with_columns(**truths, field=field))
    return pl.concat(fields)


def in_bands(people):
    """For each band from 1 up: the mean chance, the share who are among the best, and how many."""
    band = pl.Series("band", np.digitize(people["chance_top"], EDGES))
    means = people.with_columns(band).group_by("band")
    means = means.agg(stated=pl.mean("chance_top"), true=pl.mean("is_best"), n=pl.len())
    return means.filter(pl.col("band") > 0).sort("band")


def found(people):
    """For each field, how many of the true best each method takes, and how many were promised."""
    return people.group_by("field", maintain_order=True).agg(
        ours=(pl.col("selected") & pl.col("is_best")).sum().cast(pl.Float64),
        rival=(pl.col("by_z") & pl.col("is_best")).sum().cast(pl.Float64),
        stated=pl.col("chance_top").filter("selected").sum(),
    )


def _band_cells(people):
    cells = [""] * len(BANDS)
    for band, stated, true, _ in in_bands(people).filter(pl.col("n") >= FEWEST_IN_BAND).rows():
        cells[band - 1] = f"{100 * stated:.0f}, {100 * true:.0f}"
    return cells


def _found_cells(counts):
    gain = counts["ours"] - counts["rival"]
    margin = 1.96 * gain.std() / np.sqrt(len(gain))
    means = [f"{counts[name].mean():.1f}" for name in ("ours", "rival")]
    return [*means, f"{gain.mean():+.2f} ± {margin:.2f}"]


def with_true_weights(design):
    """The mean number found in the fields of `outcomes` by the model's true parameters."""
    validity, hits = np.array(design.validities), []
    weights = validity / (1 - validity**2)
    for field in range(N_FIELDS):
        table, ability = design.draw(np.random.default_rng([0, field]))
        scores = table.drop("person").to_numpy()
        mean = np.nansum(scores * weights, axis=1) / (
            1 + np.isfinite(scores) @ (weights * validity)
        )
        hits.append(best(ability, design.count)[best(mean, design.count)].sum())
    return np.mean(hits)


def retesting(n_fields):
    """How many are marked, and the best found with no retest, with theirs, and with everyone's."""
    rows = []
    for field in range(n_fields):
        table, ability = Design((0.85, 0.7, 0.55, 0.85)).draw(np.random.default_rng([1, field]))
        first = ranked(table.drop("d"), 20)
        again = first["advice"] == "test again"
        marked = table.with_columns(d=pl.when(again).then("d"))
        lists = [first, ranked(marked, 20), ranked(table, 20)]
        hits = [best(ability, 20)[each["selected"].to_numpy()].sum() for each in lists]
        rows.append([again.sum(), *hits])
    return np.mean(rows, axis=0)


def from_answers(n_fields):
    """As `outcomes`, for three of our own tests of 80, 40 and 15 items, through `score`."""
    fields, people = [], numbered("P", 300)
    for field in range(n_fields):
        rng = np.random.default_rng([2, field])
        ability, scored = rng.normal(size=300), []
        for n_items in (80, 40, 15):
            items, difficulty = numbered("Q", n_items), rng.normal(-0.7, 1, n_items)
            on_the_day = ability + rng.normal(0, 0.3, 300)
            right = rng.random((300, n_items)) < 1 / (1 + np.exp(difficulty - on_the_day[:, None]))
            answers = pl.DataFrame(right.astype(int), items).with_columns(person=pl.Series(people))
            bank = pl.DataFrame({"item": items, "difficulty": difficulty})
            scored.append(fg.score(bank, answers))
        rival = mean_z(np.column_stack([each.people["ability"] for each in scored]))
        truths = {"is_best": best(ability, 20), "by_z": best(rival, 20)}
        ours = fg.shortlist(scored, count=20).people.sort("person")
        fields.append(ours.select("chance_top", "selected", **truths, field=field))
    return pl.concat(fields)


def real_items():
    """Each real set as people by items: 1 for right, 0 for wrong, and a half for neither."""
    wide = pl.read_csv(REAL_DATA / "responses/face-memory.csv").select("^Q.*$").fill_null(0.5)
    sets = {"face-memory": wide.to_numpy().astype(float)}
    for name, middle in (("face-memory-confidence", 3.5), ("true-false", 0.5)):
        rows = pl.read_csv(REAL_DATA / f"ratings/{name}.csv")
        right = ((pl.col("rating") - middle) * (2 * pl.col("same") - 1)).sign() / 2 + 0.5
        rows = rows.with_columns(right=right, turn=pl.int_range(pl.len()).over("person"))
        table = rows.pivot("turn", index="person", values="right").drop("person")
        sets[name] = table.fill_null(0.5).to_numpy()
    return sets


def on_real(right, n_deals, missing=0.0):
    """Half of the items are dealt into three tests, as 6 to 3 to 1, and the rest are held out.

    Returns a row for each deal: the held-out percentage right of the tenth whom each method takes.
    """
    rows, (n_people, n_items) = [], right.shape
    for deal in range(n_deals):
        rng = np.random.default_rng([3, deal])
        cuts = (n_items * np.array([0.3, 0.45, 0.5])).round().astype(int)
        *tests, held_out = (right[:, items] for items in np.split(rng.permutation(n_items), cuts))
        scores = np.column_stack([test.sum(axis=1) for test in tests])
        is_missing = rng.random(scores.shape) < missing
        is_missing[is_missing.all(axis=1), rng.integers(3)] = False
        scores[is_missing] = np.nan
        table = pl.DataFrame(scores, ["a", "b", "c"]).fill_nan(None)
        table = table.with_columns(person=pl.Series(numbered("P", n_people)))
        ours = ranked(table, n_people // 10)["selected"].to_numpy()
        rival = best(mean_z(scores) + 1e-9 * rng.random(n_people), n_people // 10)
        rows.append([100 * held_out[chosen].mean() for chosen in (ours, rival)])
    return pl.DataFrame(rows, ["ours", "rival"], orient="row")


def _gain_check(counts):
    return mean_at_most((counts["rival"] - counts["ours"]).to_numpy(), 0)


def _real():
    rows, found = [], []
    for name, right in real_items().items():
        for label, missing in (("None", 0), ("A third", 1 / 3)):
            found.append(on_real(right, N_DEALS, missing))
            rows.append([f"{name}, {len(right):,} people", label, *_found_cells(found[-1])])
    text = f"""
No public set here has people who took three separate tests. So half of each set's items are dealt
into three tests, with lengths in the ratio 6 to 3 to 1, and `shortlist` is given only the totals.
Its rival takes the mean of each person's z-scores. Each method chooses a tenth of the people, and
the figure is the percentage that they get right on the other half of the items.

The ± is a 95% margin over {N_DEALS} deals, so it covers the dealing and not the choice of people.
`shortlist` was not tuned on these sets. Real people's true ability is unknown, so this checks the
ranking and not the chances.

{markdown_table(["Set", "Scores removed", "Shortlist", "Mean of z-scores", "Gain"], rows)}"""
    gains = [(each["ours"] - each["rival"]).mean() for each in found]
    row = promise(
        "`shortlist` chooses people at least as well as the mean of their z-scores does.",
        f"On new items, those it chooses score {span(gains, '+z.2f')} points against the rival's.",
        [_gain_check(each) for each in found],
    )
    return Section("Shortlists of real people", REAL_FRESH, text, [row])


def _chance_promise(claim, results):
    gaps, checks = [], []
    for people in results:
        band = pl.Series("band", np.digitize(people["chance_top"], EDGES))
        for own in people.with_columns(band).filter(pl.col("band") > 0).partition_by("band"):
            if own.height >= FEWEST_IN_BAND:
                gaps.append(100 * abs(own["chance_top"].mean() - own["is_best"].mean()))
                checks.append(as_stated(own["chance_top"], own["is_best"], own["field"]))
    measured = f"The median band is off by {np.median(gaps):.1f} points, and the worst by"
    return promise(claim, f"{measured} {max(gaps):.0f}.", checks)


def _chances(results):
    rows = [[name, *_band_cells(people)] for name, people in results.items()]
    text = f"""
Each row is {N_FIELDS} simulated fields of 300 applicants, of whom 20 are chosen. Unless the row
says otherwise, ability is normal and there are three totals with no standard errors, which
correlate with ability at 0.85, 0.70 and 0.55. A test that is mostly noise has 0.15. A selected
field is the best third of 900. The model's priors were tuned on other seeds of such fields.

People are sorted into bands by `chance_top`, their stated chance of being among the best. Each cell
has the band's mean chance in percent, and then the percentage who truly were among the best. A band
with under {FEWEST_IN_BAND} people is left blank.

{markdown_table(["Field", *BANDS], rows)}
Two rows break the model on purpose. One total cannot show its own precision, so the chances are too
sure if it is unreliable. Tests that share something besides the skill get too much weight."""
    promises = [
        _chance_promise(
            "`chance_top` is right on average, even in skewed and selected fields.",
            [people for name, people in results.items() if name not in BROKEN],
        ),
        _chance_promise(
            "`chance_top` is right with one unreliable total, or with tests that share noise.",
            [results[name] for name in BROKEN],
        ),
    ]
    return Section("The chance of being among the best", SIMULATED_TUNED, text, promises)


def _best_found(results):
    counts = {name: found(people) for name, people in results.items()}
    rows = [
        [name, f"{own['stated'].mean():.1f}", *_found_cells(own)] for name, own in counts.items()
    ]
    limits = listed(f"{with_true_weights(design):.1f}" for design in (USUAL, NOISY, GAPS))
    n_marked, before, after, everyone = retesting(N_FIELDS)
    text = f"""
For the same fields, this is how many of the true best `shortlist` expects to find, how many it
finds, and how many the mean of z-scores finds. The gain has its 95% margin. A method that knew each
test's true worth, which is the best that can be expected, finds {limits} in the first three rows.

{markdown_table(["Field", "Stated", "Found", "By the mean of z-scores", "Gain"], rows)}
In the first design, `shortlist` advises `test again` for {n_marked:.0f} people on average. Giving
only them a fourth test, as good as the first, takes the number found from {before:.1f} to
{after:.1f}. Giving it to all 300 finds {everyone:.1f}."""
    main = list(counts.values())[:3]
    usual, noisy, gaps = (f"{c['ours'].mean():.1f} against {c['rival'].mean():.1f}" for c in main)
    row = promise(
        "With unequal tests, `shortlist` finds more of the true best than the mean of z-scores.",
        f"Of the best {USUAL.count} it finds {usual}. That is {noisy} with a noisy test, and "
        f"{gaps} with a third of the scores missing.",
        [_gain_check(each) for each in main],
    )
    return Section("How many of the true best are found", SIMULATED_TUNED, text, [row])


def sections():
    real = [_real()] if REAL_DATA.is_dir() else []
    results = {name: outcomes(design, N_FIELDS) for name, design in DESIGNS.items()}
    results["`score` on 80, 40 and 15 items"] = from_answers(N_FIELDS)
    return [*real, _chances(results), _best_found(results)]

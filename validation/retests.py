"""Real people whose answers from one sitting are dealt to two occasions, so that nobody changed."""

from collections import defaultdict
from itertools import islice

import numpy as np
import polars as pl
from scipy.special import ndtr, ndtri

import facegauge as fg
from validation.promises import (
    REAL_TUNED,
    Section,
    promise,
    rate_at_most,
)
from validation.tables import REAL_DATA, markdown_table, span

#: Each set, and how many times its people are divided.
SETS = {
    "ratings/fingerprint-examiners": 20,
    "ratings/fingerprint-black-box": 10,
    "ratings/face-memory-confidence": 10,
    "ratings/true-false": 10,
    "ratings/radiologists": 10,
    "ratings/mammograms": 10,
    "responses/face-memory": 30,
    "responses/cfmt": 10,
}
#: The only set that had no part in choosing the method.
FRESH = "ratings/mammograms"
GAIN = 1.0
LIKE, EASY_FIRST, HARD_FIRST = ORDERS = ("like", "easy, then hard", "hard, then easy")


def read(name):
    """A set as `person,item,rating,same`, or as `person,item,correct`."""
    table = pl.read_csv(REAL_DATA / f"{name}.csv", infer_schema=False)
    if "item" not in table.columns:
        table = table.drop("group").unpivot(
            index="person", variable_name="item", value_name="correct"
        )
    numbers = pl.col("rating", "same") if "rating" in table.columns else pl.col("correct")
    return table.select("person", "item", numbers.cast(float)).drop_nulls()


def with_gain(table, gain, rng):
    """Each answer, moved towards the truth among all the answers that its item got.

    It moves by gain / 2 on the normal scale of their ranks. That adds about `gain` to ability,
    uses no fitted model, and keeps the people's and the items' quirks.
    """
    column, parts = table.columns[2], []
    for part in table.partition_by("item", maintain_order=True):
        values = part[column].to_numpy()
        ordered, sign = np.sort(values), 2 * part["same"][0] - 1 if column == "rating" else 1
        rank = rng.uniform(ordered.searchsorted(values), ordered.searchsorted(values, "right"))
        moved = ndtr(ndtri(rank / len(values)) + sign * gain / 2)
        better = np.quantile(ordered, moved, method="inverted_cdf")
        parts.append(part.with_columns(pl.Series(column, better)))
    return pl.concat(parts)


def retest(before, after, first_form, second_form):
    """The answers of `before` to one form, and then those of `after` to the other."""
    sittings = (before, first_form, "before"), (after, second_form, "after")
    return pl.concat(
        table.filter(pl.col("item").is_in(list(form))).with_columns(occasion=pl.lit(occasion))
        for table, form, occasion in sittings
    )


def two_forms(bank, aim):
    forms = fg.forms(bank, 1 if aim == "split" else 2, len(bank.items) // 2, aim=aim).forms
    return [form["item"] for form in forms.partition_by("form", maintain_order=True)]


def pilots(table):
    """Random 60% samples of the people, each as a filter, its bank, and its random generator.

    A sample is passed over if `calibrate` refuses it because no items link its people.
    """
    people = table["person"].unique().sort()
    for seed in range(1000):
        rng = np.random.default_rng(seed)
        pilot = people.gather(rng.permutation(len(people))[: int(0.6 * len(people))])
        in_pilot = pl.col("person").is_in(pilot.implode())
        try:
            yield in_pilot, fg.calibrate(table.filter(in_pilot)).bank, rng
        except fg.InputError as error:
            if "unlinked" not in str(error):
                raise


def replay(table, n_splits, gains=(0.0, GAIN), orders=ORDERS):
    """For each order of forms and each gain, the summaries of `change`, with a row for each split.

    The bank is calibrated on 60% of the people, and the others are judged.
    """
    summaries = defaultdict(list)
    for in_pilot, bank, rng in islice(pilots(table), n_splits):
        easy, hard = two_forms(bank, "split")
        forms = {LIKE: two_forms(bank, "full"), EASY_FIRST: (easy, hard), HARD_FIRST: (hard, easy)}
        for gain in gains:
            before, after = table.filter(~in_pilot), with_gain(table, gain, rng).filter(~in_pilot)
            for order in orders:
                summary = fg.change(bank, retest(before, after, *forms[order])).summary
                kept = ("verdict", "mean_change", "n_people", "n_improved", "n_declined")
                summaries[order, gain].append({key: summary[key] for key in kept})
    return {case: pl.DataFrame(rows) for case, rows in summaries.items()}


def share_flagged(summaries):
    return (summaries["n_improved"] + summaries["n_declined"]).sum() / summaries["n_people"].sum()


def rows_for(name, summaries):
    label = f"{name.split('/')[1]} ({'not tuned on' if name == FRESH else 'tuned on'})"
    for order in ORDERS:
        still, gained = summaries[order, 0.0], summaries[order, GAIN]
        yield (
            f"{label}, {still['n_people'][0]}" if order == LIKE else "",
            order,
            f"{still['mean_change'].mean():+z.2f}",
            _groups([still], "improved", "declined"),
            f"{share_flagged(still):.1%}",
            f"{gained['mean_change'].mean():+z.2f}",
            _groups([gained], "improved"),
            f"{gained['n_improved'].sum() / gained['n_people'].sum():.0%}",
        )


def _groups(summaries, *verdicts):
    """How many of the groups got one of these verdicts."""
    found = pl.concat(each["verdict"] for each in summaries)
    return f"{found.is_in(verdicts).sum()} of {len(found)}"


def _promises(found):
    def of(orders, gain):
        return [summaries[order, gain] for summaries in found.values() for order in orders]

    either, still = ("improved", "declined"), of(ORDERS, 0.0)
    alarms = {
        (name, order): summaries[order, 0.0]["verdict"].is_in(either)
        for name, summaries in found.items()
        for order in ORDERS
    }
    name, order = max(alarms, key=lambda case: alarms[case].mean())
    checks = [rate_at_most(each.mean(), 0.05, len(each)) for each in alarms.values()]
    checks += [rate_at_most(share_flagged(each), 0.05, each["n_people"].sum()) for each in still]
    like, easy, hard = (_groups(of([each], GAIN), "improved") for each in ORDERS)
    return [
        promise(
            "At most 5% of unchanged groups, and of unchanged people, are said to have changed.",
            f"A verdict went to {_groups(of([LIKE], 0.0), *either)} groups on like forms, and to "
            f"{_groups(of(ORDERS[1:], 0.0), *either)} on unlike forms. The worst case was "
            f"{_groups([found[name][order, 0.0]], *either)}, on {name.split('/')[1]}. One went to "
            f"{span([share_flagged(each) for each in still])} of people.",
            checks,
        ),
        promise(
            f"A group's gain of about {GAIN:g} logit is found.",
            f"It was found in {like} groups on like forms, in {easy} with the easy form first, "
            f"and in {hard} with the hard form first.",
        ),
    ]


def sections():
    if not REAL_DATA.exists():
        return []
    found = {name: replay(read(name), n_splits) for name, n_splits in SETS.items()}
    headers = ["Data, and people judged", "Forms", "No gain: mean change", "Groups", "People"]
    headers += ["With a gain: mean change", "Groups", "People"]
    rows = [row for name, summaries in found.items() for row in rows_for(name, summaries)]
    text = f"""
A bank is calibrated on a random 60% of a set's people. `forms` divides it into two like forms, or
into an easy and a hard one. The other people's answers to one form are then called "before", and
their answers to the other "after". Nobody changed, so every verdict is false. The columns headed
"Groups" and "People" say how many got one.

The last three columns add a gain. Each later answer is moved towards the truth by half an SD of the
answers to its item, which adds about {GAIN:g} to ability. Only the verdict `improved` counts there.

The method was designed on fingerprint-examiners, and revised after it had been tried on the other
sets, except mammograms. That set is a weak check, because its readers share few items. No bank can
be made of demogpairs, whose raters fall into blocks with no item in common. The last two sets are
of right and wrong answers, and the others are of ratings.

{markdown_table(headers, rows)}"""
    data = f"{REAL_TUNED} except mammograms"
    return [Section("Retests of real people", data, text, _promises(found))]

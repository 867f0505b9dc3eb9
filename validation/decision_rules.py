"""Decision rules, the chances that go with them, and what pooling several sittings does."""

import polars as pl

from validation import retests
from validation.promises import (
    REAL_FRESH,
    SIMULATED_TUNED,
    Section,
    as_stated,
    at_least,
    equals,
    promise,
    rate_at_most,
)
from validation.standings import (
    BAND,
    GROUPS,
    KINDS,
    MARK,
    RATINGS,
    TRIADS,
    in_bands,
    labs,
    real_thirds,
    shares,
    undecided,
)
from validation.tables import REAL_DATA, markdown_table, span

FEWEST_IN_BAND = 300
REAL_SETS = (
    "responses/cfmt",
    "responses/face-memory",
    "ratings/face-memory-confidence",
    "ratings/fingerprint-examiners",
)
#: The kind of test, the size of a lab, the number of labs, and any number of sittings.
DESIGNS = {
    "200, triads": (TRIADS, 200, 50),
    "200, ratings": (RATINGS, 200, 25),
    "20, triads": (TRIADS, 20, 300),
    "60, three sittings": (TRIADS, 60, 100, 3),
}
N_PEOPLE, N_LABS, N_SPLITS = 6000, 20, 5
#: Pooling should leave this share fewer undecided, and fail at most this share at the mark.
FEWER_UNDECIDED, FAILS_AT_THE_MARK = 0.2, 0.03
AT_THE_MARK, RISEN = "At the mark: fail", "Rose from 1 below to the mark: fail"
FALLEN = "Fell from 1 above the mark to 1 below: pass"
#: The verdict that is counted, each year's ability from the mark, and any other conditions.
HISTORIES = {
    AT_THE_MARK: ("fail", (0, 0, 0), {}),
    "At the mark: pass": ("pass", (0, 0, 0), {}),
    "At the mark, repeating half of their answers: fail": ("fail", (0, 0, 0), {"remembered": 0.5}),
    "The same: pass": ("pass", (0, 0, 0), {"remembered": 0.5}),
    "At the mark, if days vary 1.7 times as much: fail": ("fail", (0, 0, 0), {"worse_days": 1.7}),
    FALLEN: ("pass", (1, 1, -1), {}),
    "The same: fail": ("fail", (1, 1, -1), {}),
    "Fell from 1 above to 0.5 below: pass": ("pass", (1, 1, -0.5), {}),
    "Fell from 0.5 above to 0.5 below: fail": ("fail", (0.5, 0.5, -0.5), {}),
    "Fell from 1 above to the mark: pass": ("pass", (1, 1, 0), {}),
    RISEN: ("fail", (-1, -1, 0), {}),
}


def _chances():
    rows, everyone, costs, gaps, checks = [], [], [], [], []
    for group in GROUPS:
        cells = []
        for kind, *how in DESIGNS.values():
            people, totals = labs(kind, group, *how)
            bands = people.with_columns(BAND).partition_by("band")
            bands = [band for band in bands if band.height >= FEWEST_IN_BAND]
            checks += [as_stated(band["stated"], band["true"], band["lab"]) for band in bands]
            gaps.append(
                100 * max(abs(band["stated"].mean() - band["true"].mean()) for band in bands)
            )
            stated, true = _wrong_verdicts(totals.filter(if_unclear="score").row(0, named=True))
            cells.append(f"{gaps[-1]:.0f}; {stated / true:.2f}")
            everyone.append(people)
            costs.append(totals)
        rows.append((group, *cells))
    bands = in_bands(pl.concat(everyone))
    by_band = [("True", *(f"{share:.1%}" for share in bands["true"]))]
    text = f"""
Simulated labs take 60 triads or 60 rated pairs, on a bank from a pilot, and people have good and
bad days. `score` gives each person's `chance_above`, the chance that their lasting ability is above
the mark. Its prior was tuned on people who were simulated in this way.

All {bands["len"].sum():,} people are sorted into bands by that chance. The table has each band's
mean chance, and the share who truly were above the mark.

{markdown_table(["Stated", *(f"{share:.1%}" for share in bands["stated"])], by_band)}
The next table takes each kind of group and each size of lab apart. A cell first has the widest gap,
in points, between the stated chance and the true share in any band of {FEWEST_IN_BAND} people or
more. It then has the wrong verdicts that were stated, divided by the true number, under
`--if-unclear score`. A small group says little about its own shape, which the chances depend on.

{markdown_table(["Group", *DESIGNS], rows)}"""
    overall = 100 * (bands["stated"] - bands["true"]).abs().max()
    row = promise(
        "`chance_above` is right on average, even in skewed and selected groups.",
        f"Over all groups, the worst band is off by {overall:.1f} points. Within one kind and size "
        f"of group, it is off by {span(gaps, '.0f')}.",
        checks,
    )
    chances = Section("The chance of being above the mark", SIMULATED_TUNED, text, [row])
    return chances, _costs(pl.concat(costs))


def _wrong_verdicts(row):
    """The number that was stated, and the true one."""
    stated = row["expected_wrong_passes"] + row["expected_wrong_fails"]
    return stated, row["wrong_passes"] + row["wrong_fails"]


def _costs(costs):
    rows, excess, checks = [], {}, []
    for row in costs.group_by("if_unclear", maintain_order=True).sum().to_dicts():
        cells = (
            f"{row[f'expected_wrong_{each}']:,.0f} ({row[f'wrong_{each}']:,})"
            for each in ("passes", "fails")
        )
        rows.append((f"`{row['if_unclear']}`", *cells))
        stated, true = _wrong_verdicts(row)
        excess[row["if_unclear"]] = stated / true - 1
        checks.append(equals(true, stated, stated**0.5))
    text = f"""
`--if-unclear` says what becomes of people whose verdict is unclear, and each report states how many
wrong verdicts to expect under that rule. The table adds up those statements over the same labs. In
brackets are the wrong verdicts that there were.

{markdown_table(["`--if-unclear`", "Wrong passes", "Wrong fails"], rows)}"""
    with_a_retest = excess.pop("retest")
    row = promise(
        "The number of wrong verdicts that a report expects is right on average.",
        f"It differs from the true number by {with_a_retest:+.0%} if unclear people are retested, "
        f"and by {span(list(excess.values()), '+z.0%')} under the other rules.",
        checks,
    )
    return Section("What a decision rule costs", SIMULATED_TUNED, text, [row])


def _from_to(both):
    return f"{both[0]:.1%} → {both[1]:.1%}"


def _fewer_undecided(found):
    """Each case has the shares undecided, alone and pooled, and its number of people."""
    cuts, checks = [], []
    for alone, pooled, n in found:
        cuts.append(1 - pooled / alone)
        se = (FEWER_UNDECIDED * (1 - FEWER_UNDECIDED) / (alone * n)) ** 0.5
        checks.append(at_least(cuts[-1], FEWER_UNDECIDED, se))
    return promise(
        f"Pooling three sittings leaves at least {FEWER_UNDECIDED:.0%} fewer people undecided.",
        f"It leaves {span(cuts, '.0%')} fewer.",
        checks,
    )


def _pooling():
    unsettled = {
        f"Undecided, with the mark at {mark:g}".replace("-", "−"): [
            undecided(kind, N_PEOPLE, mark) for kind in KINDS
        ]
        for mark in (0, MARK, -1)
    }
    found = {
        label: [shares(verdict, kind, by_year, N_PEOPLE, N_LABS, **how) for kind in KINDS]
        for label, (verdict, by_year, how) in HISTORIES.items()
    }
    rows = [(label, *map(_from_to, by_kind)) for label, by_kind in (unsettled | found).items()]
    text = f"""
In each row, {N_PEOPLE:,} simulated people take such a test in three years running. Each arrow leads
from the share with that verdict on the last sitting alone to the share when the sittings are
pooled. Any change of ability comes just before the last sitting. People who repeat their answers
meet the same items each year. The limits of pooling were tuned on people simulated in this way.

{markdown_table(["Who", "Triads", "Ratings"], rows)}
The last three rows show the price of pooling. One sitting often cannot show a change, so someone
who has just moved is judged partly on their past."""
    steady, risen, fallen = (
        [both[1] for both in found[key]] for key in (AT_THE_MARK, RISEN, FALLEN)
    )
    limit = f"at most {FAILS_AT_THE_MARK:.0%} of the time"
    promises = [
        _fewer_undecided((*both, N_PEOPLE) for own in unsettled.values() for both in own),
        promise(
            f"With pooling, someone who stays at the mark fails {limit}.",
            f"They fail {span(steady)} of the time. Someone who fell from 1 above the mark to 1 "
            f"below it passes {span(fallen)} of the time.",
            [rate_at_most(rate, FAILS_AT_THE_MARK, N_PEOPLE) for rate in steady],
        ),
        promise(
            f"With pooling, someone who has only just risen to the mark fails {limit}.",
            f"They fail {span(risen)} of the time.",
            [rate_at_most(rate, FAILS_AT_THE_MARK, N_PEOPLE) for rate in risen],
        ),
    ]
    return Section("Pooling three yearly sittings", SIMULATED_TUNED, text, promises)


def _real():
    rows, found = [], []
    for name in REAL_SETS:
        *both, n_reversed, n_verdicts = real_thirds(name, N_SPLITS)
        rows.append((name.split("/")[1], _from_to(both), f"{n_reversed} of {n_verdicts}"))
        found.append((*both, N_SPLITS * 0.4 * retests.read(name)["person"].n_unique()))
    headers = ["Data", "Undecided", "Verdicts from two sittings that the third reversed"]
    text = f"""
Each person's items are dealt to three sittings, so nobody changed and the days do not differ. The
bank comes from 60% of the people, and the others are judged against a mark at the 25th percentile.
That is done {N_SPLITS} times. The arrow leads from the last sitting alone to all three pooled.
Pooling was not tuned on these sets.

{markdown_table(headers, rows)}"""
    return Section("Pooling real people's sittings", REAL_FRESH, text, [_fewer_undecided(found)])


def sections():
    real = [_real()] if REAL_DATA.exists() else []
    return [*real, *_chances(), _pooling()]

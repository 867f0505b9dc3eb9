"""`monitor`: its false alarms, and what it finds, in simulated units and in real people's ratings.

The bars were tuned on other seeds than these.
"""

from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl

import facegauge as fg
from facegauge.casework.monitor.analysis import watch
from facegauge.casework.monitor.signs import EASIER, HARDER
from facegauge.casework.monitor.simulation import Month, simulate_casework
from facegauge.simulate.ratings import rating_test
from facegauge.simulate.responses import numbered
from validation.promises import (
    REAL_TUNED,
    SIMULATED_TUNED,
    Section,
    promise,
    rate_at_least,
    rate_at_most,
)
from validation.real_sets import ALL_SETS, RATINGS, machines_of, real
from validation.tables import markdown_table, span

FIRST_SEED, N_UNITS, N_REPLAYS = 2000, 100, 20
N_PEOPLE, N_LOOKS, N_TESTED, N_DAYS = 60, 200, 100, 20
BASE_RATES = (0.5, 0.998)
THREE_MONTHS = "Nothing, over three months"
SKEWED = "The machine's scores are skewed, as exp(3 × score)"
WIDER = "Its scores spread 1.4 times as wide"
SOUND = {
    "Nothing": {},
    THREE_MONTHS: {"n_months": 3},
    "Cases 40% clearer": {"clarity": 1.4, "machine_clarity": 1.4},
    "Cases 40% less clear": {"clarity": 0.6, "machine_clarity": 0.6},
    "Cases 50% clearer, for people only": {"clarity": 1.5},
    "Look-alike impostors, 30% nearer to a match": {"look_alike": 0.3},
    "The known cases are copies of 40 pairs": {"n_planted_pairs": 40},
    SKEWED: {"transform": lambda x: np.exp(3 * x)},
}
FAULTS = {
    "constant": "Constant answers",
    "random": "Random answers",
    "same": '"Same" without looking',
    "half": "Half the skill",
}
#: A score is 0.45 on average, with an SD of 0.09 on each kind of pair.
MACHINES = {
    "The machine's scores × 0.8": {"stretch": 0.8},
    "Its scores + 0.06, which is ⅔ SD": {"shift": 0.06},
    WIDER: {"stretch": 1.4, "shift": -0.18},
    "It has half its skill": {"machine_clarity": 0.5},
}
#: The one set whose rows are in the order in which people saw them.
IN_ORDER = "face-memory-confidence"
#: The most sound units that may have someone blamed in a month, and the fewest faults to be found.
FALSE_ALARMS, POWER = 0.10, 0.75
#: The faults that must always be found, and the median looks within which.
LOOKS_TO_FIND = {"constant": 20, "random": 50}


@cache
def unit(seed, base_rate, n_tested, transform):
    test = rating_test(N_PEOPLE, n_tested, seed)
    machine = replace(test.machine, scores=transform(test.machine.scores))
    return fg.route(test.ratings, machine=machine, base_rate=base_rate).policy, test.raters


def watched(seed, base_rate, n_tested=N_TESTED, n_months=1, **changes):
    """The log and the alerts of a unit, with as many cases as give each person their looks."""
    month = Month(2000, n_months * N_DAYS, base_rate, **changes)
    policy, raters = unit(seed, base_rate, n_tested, month.transform)
    pilot, _ = simulate_casework(policy, raters, month, seed)
    n_cases = round(month.n_cases * n_months * N_PEOPLE * N_LOOKS / pilot.height)
    log, scores = simulate_casework(policy, raters, replace(month, n_cases=n_cases), seed)
    return log, watch(policy, log, scores.rename({"score": "machine"})).raised


def seeds():
    return range(FIRST_SEED, FIRST_SEED + N_UNITS)


def replay(name, seed):
    """A real set's alerts, when half of it is the test and half is casework; and the log.

    Each item's raters are dealt into cases of three, of which one in ten is known.
    """
    rng, ratings = np.random.default_rng(seed), real(name)
    table = pl.read_csv(RATINGS / f"{name}.csv", schema_overrides={"person": str, "item": str})
    table = table.select("person", "item", "rating", "same").drop_nulls()
    place = pl.int_range(pl.len())
    if name == IN_ORDER:
        in_test = place.over("person") < pl.len().over("person") / 2
    else:
        table = table[rng.permutation(table.height)]
        in_test = pl.col("item").is_in(rng.permutation(ratings.items)[::2].tolist())
    machine = (machines_of(name) or [None])[0]
    policy = fg.route(table.filter(in_test), machine=machine or ()).policy
    log = table.filter(~in_test).with_columns(pair="item")
    day = (N_DAYS * place.over("person") // pl.len().over("person")).cast(pl.Date)
    log = log.with_columns(date=day)[rng.permutation(log.height)].sort("date", maintain_order=True)
    log = log.with_columns(item=pl.format("{} {}", "pair", place.over("pair") // 3))
    cases = log["item"].unique().sort()
    known = cases.filter(rng.random(len(cases)) < 0.1).to_list()
    log = log.with_columns(same=pl.when(pl.col("item").is_in(known)).then("same"))
    scores = None
    if machine:
        by_pair = pl.DataFrame({"pair": machine.items, machine.name: machine.scores})
        scores = log.join(by_pair, "pair").select("item", machine.name)
    return watch(policy, log, scores).raised, log


def sound_rates(base_rate, **changes):
    """The shares of units with an alert about a person or the machine, and about the cases."""
    units = [watched(seed, base_rate, onset=seed % 2 / 2, **changes)[1] for seed in seeds()]
    blamed = [any(each.about != "everyone" for each in raised) for raised in units]
    noticed = [any(each.kind in (EASIER, HARDER) for each in raised) for raised in units]
    return np.mean(blamed), np.mean(noticed)


def looks_to_find(base_rate, n_tested=N_TESTED, n_months=1, onset=0.0):
    """By fault, each unit's looks until it is found, or NaN; and how often others are blamed."""
    looks, blamed = [], []
    for seed in seeds():
        names = numbered("P", N_PEOPLE)
        chosen = np.random.default_rng(seed).choice(names, len(FAULTS), replace=False).tolist()
        faults = dict(zip(chosen, FAULTS, strict=True))
        log, raised = watched(seed, base_rate, n_tested, n_months, faults=faults, onset=onset)
        start = log["date"].unique().sort()[round(onset * n_months * N_DAYS)]
        log = log.filter(pl.col("date") >= start)
        dates = {each.who: each.date for each in raised[::-1] if each.date >= start}
        looks.append(
            [
                (log.filter(person=who)["date"] <= dates[who]).sum() if who in dates else np.nan
                for who in faults
            ]
        )
        blamed.append(any(each.who not in (*faults, "everyone") for each in raised))
    return dict(zip(FAULTS, np.transpose(looks), strict=True)), np.mean(blamed)


def machine_rates(base_rate, **changes):
    """The shares of units with an alert about the machine, and about a person."""
    units = [watched(seed, base_rate, **changes)[1] for seed in seeds()]
    return [
        np.mean([any(each.about == about for each in raised) for raised in units])
        for about in ("machine", "person")
    ]


def _by_base_rate(rates, conditions):
    """For each condition, base rates × the two figures of `rates`; and the rows of their table."""
    found = {
        name: np.array([rates(base_rate, **changes) for base_rate in BASE_RATES])
        for name, changes in conditions.items()
    }
    return found, [[name, *(f"{x:.0%}" for x in own.ravel())] for name, own in found.items()]


def _sound():
    found, rows = _by_base_rate(sound_rates, SOUND)
    headers = ["Anyone blamed, at 0.5", "Cases named", "Anyone blamed, at 0.998", "Cases named"]
    margin = 196 * (FALSE_ALARMS * (1 - FALSE_ALARMS) / N_UNITS) ** 0.5
    text = f"""
A simulated unit has {N_PEOPLE} people and a machine, who take a test of {N_TESTED} pairs. The
default rule of `route` then gives each person about {N_LOOKS} looks in a month of {N_DAYS} days.
The base rate, which is the share of cases that are true matches, is 0.5 or 0.998. One case in ten
is planted, and half of those are different pairs.

Each figure here and in the next two tables rests on {N_UNITS} units, so a rate near
{FALSE_ALARMS:.0%} is known to ±{margin:.0f} points. The limits for an alert were tuned on other
seeds of such units.

In this table nobody is at fault, so any alert about a person or the machine is false. "Cases named"
is an alert that the cases have become harder or easier. In half of the units, the change comes
midway through.

{markdown_table(["What changes", *headers], rows)}"""
    blamed = {name: own[:, 0] for name, own in found.items()}
    longer, skewed = blamed.pop(THREE_MONTHS), blamed.pop(SKEWED)
    most = f"At most {FALSE_ALARMS:.0%} of sound units have anyone blamed"
    claims = {
        f"{most} in a month, even if the cases change.": np.concatenate(list(blamed.values())),
        f"{most} in a month, if the machine's scores are skewed.": skewed,
        f"{most}, even over three months.": longer,
    }
    promises = [
        promise(
            claim,
            f"Someone is blamed in {span(rates, '.0%')}.",
            [rate_at_most(rate, FALSE_ALARMS, N_UNITS) for rate in rates],
        )
        for claim, rates in claims.items()
    ]
    return Section("False alerts in sound units", SIMULATED_TUNED, text, promises)


def _fault_promises(found):
    """`found` has what `looks_to_find` gives for each setting and base rate."""
    shares = {fault: [np.isfinite(each[fault]).mean() for each in found] for fault in FAULTS}
    promises = []
    for fault, limit in LOOKS_TO_FIND.items():
        medians = [np.nanmedian(each[fault]) for each in found]
        in_time = [np.mean(each[fault][np.isfinite(each[fault])] <= limit) for each in found]
        promises.append(
            promise(
                f"{FAULTS[fault]} are always found, typically within {limit} looks.",
                f"They are found {span(shares[fault], '.0%')} of the time, after a median of "
                f"{span(medians, '.0f')} looks.",
                [rate_at_least(share, 1, N_UNITS) for share in shares[fault]]
                + [rate_at_least(share, 0.5, N_UNITS) for share in in_time],
            )
        )
    for fault, who in (("same", 'says "same" without looking'), ("half", "loses half their skill")):
        promises.append(
            promise(
                f"Someone who {who} is found at least {POWER:.0%} of the time.",
                f"They are found {span(shares[fault], '.0%')} of the time.",
                [rate_at_least(share, POWER, N_UNITS) for share in shares[fault]],
            )
        )
    return promises


def _faults():
    settings = {
        "From the start": {},
        "After a sound month": {"n_months": 2, "onset": 0.5},
        "From the start, with a test of 400 pairs": {"n_tested": 400},
    }
    rows, found = [], []
    for name, setting in settings.items():
        for base_rate in BASE_RATES:
            looks, blamed = looks_to_find(base_rate, **setting)
            cells = (f"{np.isfinite(n).mean():.0%}, {np.nanmedian(n):.0f}" for n in looks.values())
            rows.append([name, base_rate, *cells, f"{blamed:.0%}"])
            found.append(looks)
    text = f"""
Four people in each unit have one fault each. A cell has the share of them who are found, and then
their median number of looks by the end of the day on which they are found.

{markdown_table(["Faulty", "Base rate", *FAULTS.values(), "Others blamed"], rows)}
A loss of skill has to stand out from the error of the test and that of {N_LOOKS} looks together. At
a base rate of 0.998, routing shows some people hardly any different pairs, and little else can
reveal answers that are random or given without looking."""
    return Section("Faulty people", SIMULATED_TUNED, text, _fault_promises(found))


def _machines():
    found, rows = _by_base_rate(machine_rates, MACHINES)
    headers = ["Found, at 0.5", "A person blamed", "Found, at 0.998", "A person blamed"]
    text = f"""
Here the machine changes after the test, and the people do not.

{markdown_table(["What changes", *headers], rows)}"""
    wider = found.pop(WIDER)[:, 0]
    others = np.concatenate([own[:, 0] for own in found.values()])
    promises = [
        promise(
            f"A machine {change} is found at least {POWER:.0%} of the time.",
            f"It is found {span(rates, '.0%')} of the time.",
            [rate_at_least(rate, POWER, N_UNITS) for rate in rates],
        )
        for change, rates in (
            ("whose scores shrink or shift, or whose skill halves,", others),
            ("whose scores spread more widely", wider),
        )
    ]
    return Section("A changed machine", SIMULATED_TUNED, text, promises)


def _real():
    rows, rates = [], {}
    for name in ALL_SETS:
        runs = [replay(name, seed) for seed in range(N_REPLAYS)]
        log = runs[0][1]
        n_people = log["person"].n_unique()
        n_blamed = [len({each.who for each in raised} - {"everyone"}) for raised, _ in runs]
        rates[name] = np.mean(np.array(n_blamed) > 0)
        size = f"{n_people} × {log.height / n_people:.0f}"
        rows.append([name, size, f"{rates[name]:.0%}", f"{np.mean(n_blamed):.2f}"])
    text = f"""
In each of {N_REPLAYS} replays, half of a set is the test, and the other half is casework that
`monitor` watches. Each item's raters are dealt into cases of three, and the truth of one case in
ten is known. Only {IN_ORDER} records the order in which people saw the items, and it
is replayed in that order. The other sets are shuffled.

The replays of a set share its people, and nobody knows whether some of them did change. Every set
was looked at while the method was chosen, so none is fresh evidence.

{markdown_table(["Data", "People × looks", "Replays with anyone blamed", "Mean blamed"], rows)}"""
    shuffled = [rate for name, rate in rates.items() if name != IN_ORDER]
    most = f"`monitor` blames someone in at most {FALSE_ALARMS:.0%} of replays of real ratings"
    promises = [
        promise(
            f"{most}, when they are shuffled.",
            f"It does so in {span(shuffled, '.0%')}, on {len(shuffled)} sets.",
            [rate_at_most(rate, FALSE_ALARMS, N_REPLAYS) for rate in shuffled],
        ),
        promise(
            f"{most}, in their own order.",
            f"It does so in {rates[IN_ORDER]:.0%}, on {IN_ORDER}.",
            [rate_at_most(rates[IN_ORDER], FALSE_ALARMS, N_REPLAYS)],
        ),
    ]
    return Section("Monitoring real people's ratings", REAL_TUNED, text, promises)


def sections():
    real_data = [_real()] if RATINGS.is_dir() else []
    return [*real_data, _sound(), _faults(), _machines()]

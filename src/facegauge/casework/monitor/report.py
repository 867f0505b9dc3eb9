"""The report of `monitor`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from facegauge import words
from facegauge.casework.monitor.alerts import written
from facegauge.casework.monitor.analysis import Watch
from facegauge.casework.monitor.charts import by_week
from facegauge.casework.monitor.methods import methods
from facegauge.casework.monitor.signs import EASIER, EVERYONE, HARDER, TOO_MANY_ERRORS
from facegauge.errors import name_some
from facegauge.report.page import Block, Findings, Page, Section, Table, Tile
from facegauge.spelling import option, spell

_NAMES = {"false_match_rate": "False matches", "miss_rate": "Misses"}
_FOR_EVERYONE = {
    HARDER: "The cases are harder than the test's, for everyone.",
    TOO_MANY_ERRORS: "Calls on known cases are wrong more often than promised.",
    EASIER: "The cases are easier than the test's, for everyone.",
}
#: The most people who are named in the headline, drawn in the first chart, and drawn at all.
_MOST_NAMED, _MOST_FIRST, _MOST_DRAWN = 3, 10, 90
#: With fewer known cases of a kind than this, a rate says very little. A judgment.
_FEW_KNOWN = 30
#: Simulated people who said "same" without looking were missed if they met about so few mismatches.
_FEW_MET = 10
#: If a halved skill would be found less often than this, to find nothing says nothing. A judgment.
_LEAST_POWER = 0.05
_READING = (
    "Each dot is a week's skill as a share of that in the test, with its 95% interval. Orange "
    "weeks follow an alert. A cross is a week with no measure of skill, as when ratings ignored "
    "the cases."
)


def findings(watched: Watch) -> Findings:
    summary = watched.summary
    tiles = [Tile("Looks", f"{summary['n_looks']:,}", words.count(summary["n_people"], "person"))]
    for row in _overall(watched):
        if row["n_cases"]:
            promise = (
                f"; promised at most {words.percent(row['promised'])}" if row["promised"] else ""
            )
            note = f"of {row['n_cases']:,} known{_in_month(watched)}{promise}"
            tiles.append(Tile(_NAMES[row["measure"]], words.percent(row["rate"], 1), note))
    headline, points = " ".join(_answer(watched)), [_false_alarms(watched), *_limits(watched)]
    return Findings(headline, points, list(_cautions(watched)), tiles, _next_step(watched))


def _overall(watched: Watch) -> list[dict[str, Any]]:
    return watched.known.table.filter(pl.col("item_group").is_null()).to_dicts()


def month_in_words(watched: Watch) -> str:
    """Such as "March 2026"; empty unless the report is for one month."""
    month = watched.known.month
    return f"{np.datetime64(month).item():%B %Y}" if month else ""


def _in_month(watched: Watch) -> str:
    month = month_in_words(watched)
    return f" in {month}" if month else ""


def _latest(watched: Watch, about: str) -> dict[str, str]:
    """Each person, or each machine, that has an alert, with the kind of their latest."""
    return {each.who: each.kind for each in watched.raised if each.about == about}


def _answer(watched: Watch) -> Iterator[str]:
    people, machines = _latest(watched, "person"), _latest(watched, "machine")
    if people:
        named = [f"{who} ({kind})" for who, kind in people.items()][:_MOST_NAMED]
        more = f" and {len(people) - len(named):,} more" if len(people) > len(named) else ""
        verb = "seems" if len(people) == 1 else "seem"
        n_people = words.count(len(people), "person")
        yield f"{n_people} {verb} to have changed: {', '.join(named)}{more}."
    elif watched.staff.power < _LEAST_POWER:
        yield "There are too few looks to tell whether anyone has lost skill."
    else:
        yield "Nobody shows a clear change of their own."
    if machines:
        yield f"The scores of {name_some(machines, 2)} have changed."
    elif watched.machines:
        yield "The machine shows no clear change."
    kinds = {each.kind for each in watched.raised if each.about == EVERYONE}
    if HARDER in kinds:
        kinds.discard(EASIER)
    yield from (sentence for kind, sentence in _FOR_EVERYONE.items() if kind in kinds)


def _next_step(watched: Watch) -> str:
    steps = []
    if _latest(watched, "person"):
        steps.append("talk to those named, and have their recent cases checked")
    if _latest(watched, "machine"):
        steps.append("check the machine's version")
    if any(each.kind in (HARDER, TOO_MANY_ERRORS) for each in watched.raised):
        steps.append("find what changed in the cases")
    if not steps:
        return "Carry on, and look again each week. A fault can go unseen for some time."
    chance = words.percent(watched.summary["false_alarm_chance"])
    doubt = f"An alert is not proof: up to {chance} of sound units get one in a month."
    return f"{words.sentence('; '.join(steps))} {doubt}"


def _false_alarms(watched: Watch) -> str:
    return (
        "If nobody and no machine has changed, the chance of any alert about a person or a machine "
        f"is at most about {words.percent(watched.summary['false_alarm_chance'])} for the whole "
        "unit, in a month of 200 looks each. That was measured by simulation. It grows slowly in a "
        "longer log. An alert changes nothing by itself."
    )


def _cautions(watched: Watch) -> Iterator[str]:
    summary, policy = watched.summary, watched.work.policy
    if not summary["n_known_different"] or not summary["n_known_same"]:
        kind = "same" if summary["n_known_different"] else "different"
        which = f"{kind} pair" if summary["n_known_different"] + summary["n_known_same"] else "case"
        yield (
            f"No {which} has a known truth, so some errors cannot be counted, and someone who "
            "always gives the usual answer may go unseen. Plant known cases of both kinds."
        )
    if policy.machines and not watched.machines:
        yield f"The machine was not watched. Give its scores with {option('machine')}."
    if names := summary["unknown_people"]:
        yield f"{name_some(names)} took no test, and so were held to the group's skill and habits."


def _limits(watched: Watch) -> Iterator[str]:
    """What a log of this size cannot show."""
    yield (
        "Had one of these people lost half their skill throughout, the chance of an alert would be "
        f"roughly {words.percent(min(round(watched.staff.power, 1), 0.9))}. More looks and a "
        "longer test would raise it. Smaller or later losses are found less often."
    )
    log = watched.work.log
    is_mismatch = (log.truth[log.item] == 0) & ~np.isnan(log.values)
    n_met = np.bincount(log.person, is_mismatch)[np.unique(log.person[watched.work.looks])]
    if n_few := int(np.count_nonzero(n_met < _FEW_MET)):
        yield (
            f"{words.count(n_few, 'person')} met fewer than {_FEW_MET} known different pairs. If "
            "nearly all real cases are matches, they could say 'same' blindly and go unseen."
        )
    for row in _overall(watched):
        if n := row["n_cases"]:
            yield (
                f"{_NAMES[row['measure']]} on cases like the {n:,} known ones may be anywhere from "
                f"{words.percent(row['lower'], 1)} to {words.percent(row['upper'], 1)}. Even with "
                f"no error among them, the rate could still be {words.percent(min(3 / n, 1), 1)}."
            )
    small = watched.known.table.drop_nulls("item_group").filter(pl.col("n_cases") < _FEW_KNOWN)
    if small.height:
        groups = name_some(small["item_group"].unique(maintain_order=True))
        yield f"Too few known cases are of {groups} to say how those faces fare."
    yield (
        "Known cases stand for real ones only if they are as hard, nobody can spot them, and they "
        "were not picked for having gone wrong."
    )
    if watched.machines and np.isin(log.item, log.item[watched.work.looks]).all():
        yield (
            "Any case that the machine closed alone is missing from this log. The errors are then "
            "those on the harder cases, and may well be above the promise."
        )


def _errors(watched: Watch) -> Table:
    rows = [
        {
            "faces": row["item_group"] or "all",
            "error": _NAMES[row["measure"]].lower(),
            "known_cases": row["n_cases"],
            "rate": words.percent(row["rate"], 1),
            "95% interval": f"{words.percent(row['lower'], 1)} to {words.percent(row['upper'], 1)}",
            "promised_at_most": words.percent(row["promised"], 1),
            "referred": words.percent(row["n_referred"] / row["n_cases"]),
        }
        for row in watched.known.table.filter(pl.col("n_cases") > 0).iter_rows(named=True)
    ]
    if "false_match_rate" in watched.known.rates:
        note = "The calls and the promise are those of the rates that were given."
    else:
        note = (
            "No error rate was asked for, so the promise is a loose one: the rate in the policy's "
            "test when a case had the fewest judges. Routing should do much better."
        )
    title = f"Errors on known cases{_in_month(watched)}"
    return Table(title, pl.DataFrame(rows), spell(note), "errors.csv")


def _alerts(watched: Watch) -> Block:
    if not watched.raised:
        return "There is no alert."
    rows = [
        (each.who, each.kind, written(each.since), written(each.date), each.seen, each.action)
        for each in watched.raised
    ]
    columns = ["who", "kind", "since", "raised", "what_was_seen", "what_to_do"]
    return Table("Alerts", pl.DataFrame(rows, columns, orient="row"), file="alerts.csv")


def sections(watched: Watch) -> list[Section]:
    weeks, raised = watched.weeks, watched.raised
    is_person, named = pl.col("about") == "person", list(_latest(watched, "person"))
    first = weeks.filter(~is_person | pl.col("who").is_in(named[:_MOST_FIRST]))
    caption = f"{_READING} For everyone, it is how clear the cases were."
    blocks = [by_week("alerts", "Week by week", caption, first, raised, 4), _alerts(watched)]
    if watched.known.table["n_cases"].sum():
        blocks.append(_errors(watched))

    people = watched.people
    drawn = people.sort(pl.col("alert").is_null(), "skill", nulls_last=True).head(_MOST_DRAWN)
    caption = f"{_READING} Changes that touched everyone are taken out."
    if people.height > _MOST_DRAWN:
        caption += f" These are the {_MOST_DRAWN} with alerts or the lowest; weeks.csv has all."
    each = weeks.filter(is_person & pl.col("who").is_in(drawn["person"].to_list()))
    note = (
        "Skill is a share of the tested skill. Among many people, some intervals miss 100% by "
        "chance, so act only on an alert."
    )
    return [
        Section("What changed", blocks),
        Section(
            "Each person",
            [
                by_week("people", "Each person, week by week", caption, each, raised, 6),
                Table("The whole log", people.drop("since"), note, "people.csv", decimals=2),
            ],
        ),
    ]


PAGE = Page("Watching casework", findings, sections, methods)

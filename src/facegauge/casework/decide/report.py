"""The report of `decide`."""

from collections.abc import Callable, Container, Iterator
from typing import Any

import numpy as np
import polars as pl

from facegauge import words
from facegauge.casework.decide.analysis import Decisions
from facegauge.casework.decide.groups_report import group_cautions, group_points
from facegauge.casework.decide.methods import methods
from facegauge.casework.decide.sections import sections
from facegauge.casework.partnership_report import chosen_items, format_auc, listed
from facegauge.casework.policy.cut_offs import rounded_up
from facegauge.casework.ratios_report import (
    SCOPE,
    bounds_sentence,
    impossible_calls,
)
from facegauge.core.ids import pick
from facegauge.report.page import (
    Findings,
    Page,
)
from facegauge.spelling import option

#: Some new values always pass the test's extremes. A larger share than this draws a caution. A
#: judgment.
_OFTEN_BEYOND = 0.2


def _format_rate(rate: float | None) -> str:
    """A percentage with one decimal, or with three if it would otherwise show as nearly 0."""
    return words.percent(rate, 3 if rate and rate < 0.001 else 1)


#: For each promise: its name, its format, and the summary's keys for what was seen and promised.
_PROMISES: dict[str, tuple[str, Callable[[float], str], str, str]] = {
    "auc": ("mean AUC", format_auc, "auc", "held_out_auc"),
    "cllr": ("ratios' Cllr", words.number, "cllr", "held_out_cllr"),
    "false_match_rate": (
        "false-match rate",
        _format_rate,
        "observed_false_match_rate",
        "false_match_rate",
    ),
    "miss_rate": ("miss rate", _format_rate, "observed_miss_rate", "miss_rate"),
}
#: The promises that an opening gives figures for. The appendix has the others'.
_ERROR_RATES = ("false_match_rate", "miss_rate")
_DOES_NOT_HOLD = "The policy does not hold on these cases"


def findings(decided: Decisions) -> Findings:
    cautions = [*group_cautions(decided), *_missing_inputs(decided), *_beyond_the_test(decided)]
    headline = [*_outcome(decided), *_at_the_base_rate(decided)]
    doubts, broken = list(alarms(decided, _ERROR_RATES)), decided.summary["broken_promises"]
    if broken and set(broken).isdisjoint(_ERROR_RATES):
        doubts.insert(0, f"{_DOES_NOT_HOLD}: it judges them less well than it promised.")
    if doubts:
        # The first doubt leads, and the others come before anything that rests on the policy.
        headline = [doubts[0], *_outcome(decided)]
        cautions = [*doubts[1:], *_at_the_base_rate(decided), *cautions]
    next_step = _next_step(decided)
    return Findings(" ".join(headline), list(_points(decided)), cautions, next_step=next_step)


def _next_step(decided: Decisions) -> str:
    summary = decided.summary
    if summary["broken_promises"] or summary["broken_in_groups"]:
        return "Have these results checked before anyone uses them. Test afresh for a new policy."
    if decided.policy.chosen_by:
        return "Test on ordinary cases, which no model chose, before you rely on these results."
    if summary.get("n_next"):
        return "Ask the people below, and then decide again with all of the ratings so far."
    if not decided.makes_calls:
        return f"For calls and not just scores, choose a {option('false_match_rate')}."
    if n_referred := summary["n_refer"]:
        referrals = words.count(n_referred, "referral")
        return f"Have a senior examiner settle the {referrals}. The table has the worst first."
    return "No case is referred, so the calls can be signed."


def alarms(decided: Decisions, promises: Container[str] = _PROMISES) -> Iterator[str]:
    """A sentence for each reason to doubt that the policy holds, going by these `promises`."""
    summary = decided.summary
    for promise in summary["broken_promises"]:
        if promise in promises:
            name, show, seen, promised = _PROMISES[promise]
            yield (
                f"{_DOES_NOT_HOLD}: the {name} is {show(summary[seen])}, where it promised "
                f"{show(summary[promised])}."
            )
    for broken in summary["broken_in_groups"]:
        name, show, _, promised = _PROMISES[broken["measure"]]
        yield (
            f"In the group {broken['item_group']!r} the {name} is {show(broken['rate'])}, clearly "
            f"above the {show(summary[promised])} that was asked for."
        )
    if models := decided.policy.chosen_by:
        yield chosen_items(models, "what weights or error rates are right")


def _outcome(decided: Decisions) -> Iterator[str]:
    """The headline's sentences on what was decided, or on whom to ask next."""
    summary = decided.summary
    cases = words.count(summary["n_items"], "case")
    if summary.get("n_next"):
        yield (
            f"Ask for {words.count(summary['n_next'], 'more look')}. Of {cases}, "
            f"{summary['n_open']:,} are still open."
        )
        if summary["n_open"] < summary["n_decisions"]:
            yield f"The calls so far: {_counts_of_calls(summary)}."
        return
    verb = "judged" if decided.makes_calls else "scored"
    if summary["n_teams"] and not summary["n_outside_teams"]:
        yield f"{words.count(summary['n_teams'], 'team')} {verb} {cases}."
    else:
        yield f"{cases} {'was' if summary['n_items'] == 1 else 'were'} {verb}."
    if decided.round:
        yield "Nobody else needs to be asked."
    if decided.makes_calls and summary["n_decisions"] > summary["n_items"]:
        yield (
            f"Each team made its own call, so there are {summary['n_decisions']:,}: "
            f"{_counts_of_calls(summary)}."
        )
    elif decided.makes_calls:
        yield f"The calls: {_counts_of_calls(summary)}."
    else:
        yield "A higher score means the same identity."
    if n := summary.get("n_without_look"):
        yield f"The machine called {words.count(n, 'case')} with no human look."


def _counts_of_calls(summary: dict[str, Any]) -> str:
    return (
        f"{summary['n_same']:,} 'same', {summary['n_different']:,} 'different', and "
        f"{summary['n_refer']:,} referred"
    )


def _at_the_base_rate(decided: Decisions) -> Iterator[str]:
    """Once all cases are closed: the wrong calls at the base rate, and those that it stops."""
    summary = decided.summary
    if not summary["base_rate"] or summary.get("n_next"):
        return
    shares = [
        f"about {_format_rate(share)} of the '{call}' calls"
        for call in ("same", "different")
        if (share := summary[f"share_of_{call}_wrong"]) is not None
    ]
    base_rate = f"{100 * summary['base_rate']:g}%"
    if shares:
        yield f"If {base_rate} of cases are true matches, {' and '.join(shares)} are wrong."
    if n_held := summary["n_held_by_base_rate"]:
        yield (
            f"In {words.count(n_held, 'referral')} the evidence leans one way, but too little to "
            f"outweigh a base rate of {base_rate} true matches."
        )
    if decided.policy.ratios and not decided.rates:
        yield from impossible_calls(decided.policy.ratios.bounds, summary["base_rate"])


def call_rule(decided: Decisions) -> str:
    """How the calls were made, in words. Only for decisions that make calls."""
    summary = decided.summary
    if decided.rates:
        return (
            f"On cases like the test's, at most {_format_rate(summary['false_match_rate'])} of "
            "different-identity cases should be called same, and at most "
            f"{_format_rate(summary['miss_rate'])} of same-identity cases different, on average. "
            "With the luck of the test's items, one team's false-match rate could be as high as "
            f"{_format_rate(summary['false_match_rate_upper'])}."
        )
    if base_rate := summary["base_rate"]:
        return (
            f"A call is the likelier answer if {100 * base_rate:g}% of cases are true matches, and "
            "never goes against the evidence."
        )
    return (
        "A call is the likelier answer if both kinds of case are equally common and both errors "
        "weigh the same."
    )


def _points(decided: Decisions) -> Iterator[str]:
    policy, summary = decided.policy, decided.summary
    if decided.rates or summary["base_rate"]:
        yield call_rule(decided)
    elif decided.makes_calls:
        options = f"{option('base_rate')} or {option('false_match_rate')}"
        yield f"{call_rule(decided)} If not, give {options}."
    elif lowest := summary["lowest_false_match_rate"]:
        yield (
            f"For same, different or refer calls, add {option('false_match_rate')}. The policy's "
            f"test supports {rounded_up(lowest):g} and above."
        )
    else:
        yield "The policy's test was too short to support same or different calls."
    if policy.ratios:
        yield f"{bounds_sentence(*policy.ratios.bounds, bool(policy.known_until))} {SCOPE}"
    else:
        yield (
            "This policy gives no likelihood ratios, and scores only its own teams. It is from an "
            "earlier release, or from too short a test."
        )
    yield from group_points(decided)
    if summary["n_outside_teams"] and policy.teams:
        yield (
            f"In {words.count(summary['n_outside_teams'], 'case')} the raters are not one of the "
            "policy's teams. Each is scored from whoever rated it."
        )
    yield from _against_the_truth(summary)
    if n_disputed := summary["n_disputed"]:
        ending = "Each is referred." if decided.makes_calls else "See the notes."
        yield (
            f"In {words.count(n_disputed, 'decision')} too few raters concluded what the score "
            f"suggests, or they are sure of opposite answers. {ending}"
        )
    if policy.scale.reversed:
        yield "As in the policy's test, lower ratings were read as the same identity."
    if any(machine.scale.reversed for machine in policy.machines):
        yield "As in the policy's test, lower machine scores were read as the same identity."


def _against_the_truth(summary: dict[str, Any]) -> Iterator[str]:
    """A sentence for each figure that the summary has because the truth was given."""
    if summary.get("auc") is not None:
        expected = summary["held_out_auc"]
        beside = "" if expected is None else f", where the policy expected {format_auc(expected)}"
        yield f"The truth is given: the mean AUC is {format_auc(summary['auc'])}{beside}."
    if "cllr" in summary:
        yield (
            f"The ratios' Cllr is {words.number(summary['cllr'])}, and the best calibration would "
            f"give {words.number(summary['cllr_min'])}. The policy expected "
            f"{words.number(summary['held_out_cllr'])}."
        )
    if "observed_miss_rate" in summary:
        yield (
            f"Here the false-match rate is {_format_rate(summary['observed_false_match_rate'])}, "
            f"the miss rate {_format_rate(summary['observed_miss_rate'])} and the referral rate "
            f"{_format_rate(summary['n_refer'] / summary['n_decisions'])}."
        )


def _missing_inputs(decided: Decisions) -> Iterator[str]:
    """Cautions about unknown people, and about missing ratings, scores or staff."""
    policy, cases, summary = decided.policy, decided.cases, decided.summary
    yield from listed(
        decided.unused["person"].to_list(),
        "The policy has no team for {}, so their ratings are in no team's score.",
    )
    if policy.ratios:
        yield from listed(
            summary["unknown_people"],
            "Not in the policy's test: {}. Each counts as an unknown member of the group, of "
            "average skill. For a novice, that overstates the evidence.",
        )
        unscored = pick(cases.looks.items, np.flatnonzero(~cases.has_machine))
        if policy.machines and (n := len(set(unscored) - cases.far_scored)):
            yield (
                f"The policy has a machine, but {words.count(n, 'case')} came without its score, "
                f"so only people's ratings count there. Scores are given with {option('machine')}."
            )
    yield from listed(
        [item for item in cases.looks.items if item in cases.far_scored],
        "A machine's score for {} lies far outside the test's range, as a code for no face would, "
        "so it was not used.",
    )
    if summary["n_unscored"]:
        yield (
            f"{summary['n_unscored']:,} of {words.count(summary['n_decisions'], 'row')} have no "
            "score, because a rating or a machine's score is missing. See the notes."
        )
    if decided.round:
        if n := int(decided.round.is_unstaffed.sum()):
            yield f"Nobody is at work at the site of {words.count(n, 'unclear case')}."
        if n := len(cases.looks.values) - len(cases.ratings.values):
            yield (
                f"Without a rating: {words.count(n, 'row')}. Each counts as a look that gave no "
                "answer, and that person is not asked again."
            )


def _beyond_the_test(decided: Decisions) -> Iterator[str]:
    """Cautions that values lie outside the test's range, or that it was too short for the rates."""
    policy, summary = decided.policy, decided.summary
    for noun, n, total in (
        ("rating", summary["n_ratings_beyond_test"], summary["n_decisions"]),
        (
            "machine score",
            summary["n_scores_beyond_test"],
            summary["n_items"] * len(policy.machines),
        ),
    ):
        if n > _OFTEN_BEYOND * total:
            yield (
                f"Outside the range seen in the test: {words.count(n, noun)}. If the scale has "
                "changed, or these cases are unlike the test's, the policy's rates may not hold."
            )
    if decided.rates and not policy.item_groups:
        active = decided.teams.filter(pl.col("n_items") > 0)
        for column, call in (("same_above", "same"), ("different_below", "different")):
            yield from listed(
                active.filter(pl.col(column).is_null())["team"].to_list(),
                f"The test was too short for {{}} to call any case {call} at this rate.",
            )


PAGE = Page("Decisions on new cases", findings, sections, methods)

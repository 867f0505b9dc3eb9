"""The report of a queue's export: what it holds, and how to make its calls again."""

from collections.abc import Iterator

import polars as pl

from facegauge import words
from facegauge.casework.policy.methods import of_calls, of_policy
from facegauge.casework.queue.case import calling_options
from facegauge.report.page import Findings, Page, Section, Table, Tile
from facegauge.report.references import Cite
from facegauge.server.queues.export import QueueExport
from facegauge.spelling import option


def policy_file(export: QueueExport, number: int) -> str:
    """Where the policy with this number is saved."""
    return "policy.json" if number == len(export.policies) else f"earlier/{number}/policy.json"


def _findings(export: QueueExport) -> Findings:
    summary = export.summary
    headline = (
        f"The queue “{export.name}” has had {words.count(summary['n_cases'], 'case')}, of which "
        f"{words.count(summary['n_open'], 'is', 'are')} open."
    )
    tiles = [
        Tile("Same", f"{summary['n_same']:,}"),
        Tile("Different", f"{summary['n_different']:,}"),
        Tile("Referred", f"{summary['n_refer']:,}"),
        Tile("Amendments", f"{summary['n_amendments']:,}"),
    ]
    points = [
        "cases.csv has each case's present record, and amendments.csv those that it supersedes.",
        f"To make the present policy's calls again, give decide {_what_decide_needs(export)}. It "
        "also calls the cases that are open, or that were referred by hand or for want of answers.",
    ]
    if summary["n_cancelled"]:
        points.append(
            f"Left out of ratings.csv, log.csv and machine.csv: "
            f"{words.count(summary['n_cancelled'], 'cancelled case')}."
        )
    if summary["n_planted"]:
        points.append(
            f"Not counted above: {words.count(summary['n_planted'], 'planted case')}, "
            "which the tables mark."
        )
    cautions = []
    if len(export.policies) > 1:
        cautions.append(
            f"The queue has had {len(export.policies)} policies, and a case keeps the one that it "
            "arrived under. The tables' column 'policy' says which."
        )
    next_step = "Keep this folder whole: it is the record of how each call was made."
    if summary["n_open"]:
        next_step += " Export the queue again once the open cases have closed."
    return Findings(headline, points, cautions, tiles, next_step)


def _what_decide_needs(export: QueueExport) -> str:
    """For the cases of the latest policy."""
    policy, rates = export.policy, export.adopted[-1].rates
    needs = ["policy.json", "log.csv"]
    if policy.machines:
        needs.append(option("machine", "machine.csv"))
    options = calling_options(policy, rates)
    for name in ("base_rate", "false_match_rate", "miss_rate"):
        if rate := getattr(options, name):
            needs.append(option(name, rate))
    return f"{', '.join(needs[:-1])} and {needs[-1]}"


def _sections(export: QueueExport) -> list[Section]:
    policies = pl.DataFrame(
        {
            "policy": number,
            "file": policy_file(export, number),
            "adopted": words.when(each.adopted_at),
            "SHA-256 as given": each.sha256[:16],
            "cases": (export.cases["policy"] == number).sum(),
        }
        for number, each in enumerate(export.adopted, 1)
    )
    staff = export.examiners.drop("absent").rename({"n_answers": "answers"})
    return [
        Section("Examiners", [Table("Each one's work", staff, file="examiners.csv", decimals=1)]),
        Section("Policies", [Table("In the order of adoption", policies)]),
    ]


def _methods(export: QueueExport) -> Iterator[str]:
    """How the queue works under its present policy."""
    summary, policy = export.summary, export.policy
    yield (
        f"The queue had {words.count(summary['n_cases'], 'case')}, "
        f"{words.count(summary['n_planted'], 'planted case')} and "
        f"{words.count(summary['n_examiners'], 'examiner')}, who gave "
        f"{words.count(summary['n_ratings'], 'rating')}."
    )
    if len(export.policies) > 1:
        yield f"It used {len(export.policies)} policies in turn, and the latest is described here."
    yield from of_policy(policy)
    if policy.routing:
        yield (
            "As cases closed, the threshold for a clear case was moved to keep to that budget, by "
            f"stochastic approximation ({Cite.ROBBINS_MONRO})."
        )
    options = calling_options(policy, export.adopted[-1].rates)
    rates = options.base_rate, options.false_match_rate, options.miss_rate
    yield from of_calls(*rates, two_to_identify=policy.two_to_identify)


PAGE: Page[QueueExport] = Page("Casework records", _findings, _sections, _methods)

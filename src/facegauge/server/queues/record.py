"""A closed case's record, as one page for signature. It shows the stored call, never a new one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import polars as pl
from sqlalchemy import Row

from facegauge import words
from facegauge.casework.decide import records
from facegauge.casework.decide.cases import Cases
from facegauge.casework.policy.model import Policy
from facegauge.casework.ratios_report import ratio_in_words
from facegauge.report.page import Findings, Table, Tile
from facegauge.server.db.queue_schema import CANCELLED
from facegauge.server.queues import views
from facegauge.server.queues.store import Queue, StoredCase
from facegauge.stats.fusion.ratios import LN_10


def record_of(queue: Queue, case: StoredCase) -> str:
    """The page's HTML."""
    assert case.closed_at
    assert case.call
    adopted, evidence = queue.adopted(case.policy_id), queue.evidence(case)
    decided = evidence.decided(adopted.rates)
    amendments = views.amendments_of(queue.connection, case.id)
    if case.log10_lr is None:
        headline = "This case was cancelled." if case.call == CANCELLED else "Nobody rated it."
        findings, limits = Findings(headline, tiles=[Tile("Call", case.call.capitalize())]), []
    else:
        stored = [{"call": case.call, "note": case.note}]
        findings = records.findings_of(decided, 0, case.log10_lr * LN_10, stored)
        limits = records.limits_of(decided, 0, records.general_limits(decided))
    if case.outcome:
        findings = replace(
            findings, tiles=[*findings.tiles, Tile("Outcome", case.outcome.capitalize())]
        )
    if case.is_planted:
        findings = replace(findings, cautions=["This case was planted, and is not casework."])
    n_superseded = sum(amendment.call is not None for amendment in amendments)
    particulars = {
        "Queue": queue.name,
        "Arrived": words.when(case.arrived_at),
        "Record": f"No. {n_superseded + 1}, of {words.when(case.closed_at)}",
        **records.particulars_of(adopted.policy, adopted.sha256),
        "Stopping rule": stopping_rule(adopted.policy, case),
    }
    judgments = [*_looks(queue, case), *_machines(evidence.as_list)]
    said = _table(("who", "rating", "in the test", "when", "note"), judgments)
    history = _table(
        ("when", "by", "change", "reason", "supersedes"), history_of(queue, amendments)
    )
    return records.render(case.name, particulars, findings, said, limits, history)


def stopping_rule(policy: Policy, case: StoredCase) -> str:
    if policy.routing is None or case.threshold is None:
        return "One look from each member of a team"
    return (
        f"Ask until clearness reaches {words.number(case.threshold)}, as set on arrival (the "
        f"policy’s is {words.number(policy.routing.threshold)}). Clearness grows with the "
        "ratio’s natural log and with each look."
    )


def history_of(queue: Queue, amendments: Sequence[Row[Any]]) -> list[tuple[str, ...]]:
    """For each amendment: when, by whom, what changed, why, and the record that it supersedes."""
    history: list[tuple[str, ...]] = []
    for each in amendments:
        change = each.action.capitalize()
        if each.examiner_id:
            change += f" of {queue.name_of(each.examiner_id)}"
        if each.new:
            change += f": {each.old} → {each.new}" if each.old else f": {each.new}"
        history.append(
            (words.when(each.made_at), each.account, change, each.reason, _superseded(each))
        )
    return history


def _superseded(amendment: Row[Any]) -> str:
    if amendment.call is None:
        return ""
    said = [amendment.call.capitalize()]
    if amendment.outcome:
        said.append(f"outcome {amendment.outcome}")
    if amendment.log10_lr is not None:
        said.append(f"ratio {ratio_in_words(amendment.log10_lr)}")
    return f"{', '.join(said)}, of {words.when(amendment.closed_at)}"


def _looks(queue: Queue, case: StoredCase) -> Iterator[tuple[str, ...]]:
    policy = queue.adopted(case.policy_id).policy
    for look in case.looks:
        remarks = [look.note, look.entered_by and f"(Entered by {look.entered_by}.)"]
        yield (
            queue.name_of(look.examiner_id),
            views.answer_in_words(queue, case.policy_id, look),
            records.how_tested(policy, policy.position_of[str(look.examiner_id)]),
            words.when(look.ended_at),
            " ".join(filter(None, remarks)),
        )


def _machines(cases: Cases) -> Iterator[tuple[str, ...]]:
    return ((*judgment, "", "") for judgment in records.machine_judgments(cases, 0))


def _table(columns: Sequence[str], rows: Sequence[tuple[str, ...]]) -> Table:
    table = pl.DataFrame(rows, dict.fromkeys(columns, pl.String), orient="row")
    return Table("", table.with_columns(pl.all().replace("", None)))

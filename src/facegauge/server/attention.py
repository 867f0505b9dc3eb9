"""What is waiting for a manager, for the head of the home page."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlalchemy import Connection, exists, func, select

from facegauge.server.db import jobs
from facegauge.server.db.catalogue import load_tests
from facegauge.server.db.schema import VISIBLE_TEST, issued, sittings, tests
from facegauge.server.db.schema import jobs as job_rows
from facegauge.server.queues.views import summaries
from facegauge.server.records import follow_ups, outdated
from facegauge.words import count


class Matter(NamedTuple):
    text: str
    address: str


def needing_attention(connection: Connection) -> list[Matter]:
    """The most pressing come first."""
    finders = _contradicted, _in_queues, _fails_to_follow_up, _in_tests, _unfinished_jobs
    return [matter for find in finders for matter in find(connection)]


def _contradicted(connection: Connection) -> Iterator[Matter]:
    for test_id, name, n_results in outdated.contradicted(connection):
        results = count(n_results, "issued result")
        yield Matter(
            f"{name}: the changed scoring contradicts {results}", f"/admin/tests/{test_id}"
        )


def _in_queues(connection: Connection) -> Iterator[Matter]:
    for queue in summaries(connection):
        address = f"/admin/queues/{queue.id}"
        if queue.n_with_nobody:
            cases = count(queue.n_with_nobody, "case")
            yield Matter(f"{queue.name}: nobody can take {cases}", f"{address}?show=with+nobody")
        if queue.n_alerts:
            alerts = count(queue.n_alerts, "alert")
            yield Matter(f"{queue.name}: {alerts} to look into", f"{address}/monitoring")
        if queue.n_referrals:
            referrals = count(queue.n_referrals, "referral")
            yield Matter(f"{queue.name}: {referrals} to decide", f"{address}?show=referrals")


def _fails_to_follow_up(connection: Connection) -> Iterator[Matter]:
    by_test = follow_ups.awaited(connection).group_by("test_id", "test", maintain_order=True).len()
    for test_id, name, n_awaited in by_test.iter_rows():
        results = count(n_awaited, "failed result")
        yield Matter(f"{name}: {results} to follow up", f"/admin/tests/{test_id}#follow-up")


def _in_tests(connection: Connection) -> Iterator[Matter]:
    """Finished sittings without a result, in tests that have a mark or have issued others."""
    is_issued = exists().where(issued.c.sitting_id == sittings.c.id)
    finished = (
        select(tests.c.id, tests.c.name, func.count(), func.count().filter(is_issued))
        .join_from(tests, sittings)
        .where(VISIBLE_TEST, tests.c.archived_at.is_(None))
        .where(sittings.c.finished_at.is_not(None), sittings.c.voided_at.is_(None))
        .group_by(tests.c.id)
        .order_by(tests.c.id.desc())
    )
    counted = connection.execute(finished).all()
    never_issued = load_tests(connection, [test_id for test_id, *_, n in counted if not n])
    for test_id, name, n_finished, n_issued in counted:
        if n_issued < n_finished and (n_issued or never_issued[test_id].has_verdicts):
            results = count(n_finished - n_issued, "result")
            yield Matter(f"{name}: {results} to issue", f"/admin/tests/{test_id}")


def _unfinished_jobs(connection: Connection) -> Iterator[Matter]:
    asking = select(job_rows.c.id, job_rows.c.title).filter_by(state=jobs.ASKING)
    for job in connection.execute(asking.order_by(job_rows.c.id.desc())):
        yield Matter(f"{job.title}: waiting for your answer", f"/admin/results/{job.id}")

"""The files that a queue's pages offer. Each is made afresh from all its cases, and not stored."""

from facegauge.casework.monitor.command import MonitorResult
from facegauge.commands import as_label
from facegauge.server.db.database import Database
from facegauge.server.packing import packed
from facegauge.server.queues.export import read_queue
from facegauge.server.queues.monitoring import monitor_policy
from facegauge.server.queues.store import Queue
from facegauge.server.results.command import export_queue
from facegauge.spelling import spelt


def tables(database: Database, queue_id: int) -> bytes:
    """What `export` writes, as a zip."""
    return b"".join(packed(export_queue(database, queue_id).files()))


def monthly_report(database: Database, queue_id: int, policy: int, month: str) -> str:
    with spelt(as_label):
        return _monitored(database, queue_id, policy, month).html()


def monthly_tables(database: Database, queue_id: int, policy: int, month: str) -> bytes:
    """What `monitor` writes, as a zip."""
    return b"".join(packed(_monitored(database, queue_id, policy, month).files()))


def _monitored(database: Database, queue_id: int, policy: int, month: str) -> MonitorResult:
    with database.reading() as connection:
        export = read_queue(Queue.find(connection, queue_id))
    return monitor_policy(export, policy, month)

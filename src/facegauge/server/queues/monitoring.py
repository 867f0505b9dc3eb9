"""A queue runs `monitor` on its own cases, keeps the alerts, and records what was done."""

import logging
from contextlib import suppress
from dataclasses import asdict
from datetime import timedelta
from typing import Any

import numpy as np
import polars as pl
from sqlalchemy import Connection, Row, delete, func, insert, or_, select, update

from facegauge.casework.monitor.alerts import Alert
from facegauge.casework.monitor.analysis import NoRatingsError
from facegauge.casework.monitor.command import MonitorResult, monitored
from facegauge.casework.monitor.signs import EVERYONE
from facegauge.casework.policy.model import Policy
from facegauge.casework.policy.scales import is_a_code
from facegauge.errors import InputError
from facegauge.server.db.catalogue import NotFoundError
from facegauge.server.db.database import Database
from facegauge.server.db.log import Actor
from facegauge.server.db.queue_schema import alerts, case_amendments, looks, queues
from facegauge.server.db.schema import now
from facegauge.server.queues import views
from facegauge.server.queues.export import QueueExport, read_queue
from facegauge.server.queues.store import ConflictError, Queue, changing

#: A queue is monitored this often, or less often in proportion once it has so many ratings, since
#: a run holds up any analysis that waits. Both are judgments.
EVERY, _RATINGS = timedelta(minutes=10), 200_000
#: A policy is monitored until none of its cases has had a look for so long. A judgment.
_LATELY = timedelta(days=7)
_log = logging.getLogger(__name__)


def monitor_policy(export: QueueExport, number: int, month: str | None = None) -> MonitorResult:
    """`monitor` on the cases of the queue's policy with this number."""
    policy, adopted = export.policies[number - 1], export.adopted[number - 1]
    log = export.log_under(export.numbers_of(adopted))
    scores, name = _scores(policy, export.machine), f"the queue “{export.name}”"
    return monitored(policy, log, scores, adopted.rates, month, name)


def monitor_if_due(database: Database) -> bool:
    """Monitor one queue that has changed since its last run, if any has waited long enough."""
    with database.reading() as connection:
        has_waited = or_(queues.c.monitored_at.is_(None), queues.c.monitored_at < now() - EVERY)
        for row in connection.execute(select(queues).where(has_waited)).all():
            wait = EVERY * max(row.counts.get("ratings", 0) / _RATINGS, 1)
            is_due = row.monitored_at is None or row.monitored_at < now() - wait
            if is_due and (state := _state_of(connection, row)) != row.monitored_state:
                break
        else:
            return False
    # It is claimed first, so that a run which fails is not tried again at once.
    claim = update(queues).filter_by(id=row.id, monitored_at=row.monitored_at)
    with database.writing() as connection:
        if not connection.execute(claim.values(monitored_at=now())).rowcount:
            return False
    with suppress(NotFoundError):
        _monitor(database, row.id, state)
    return True


def respond(queue: Queue, alert_id: int, by: Actor) -> None:
    """Record what was done about an alert, which is the actor's reason."""
    alert = next((each for each in views.alerts_of(queue) if each.id == alert_id), None)
    if alert is None:
        raise NotFoundError
    if alert.response == by.given_reason:
        return
    if alert.response:
        raise ConflictError("this alert has a response already", "Reload the page.")
    person_id = queue.examiners[int(alert.who)].person_id if alert.about == "person" else None
    about = {"test": queue.name, "person_id": person_id, "new": f"{alert.kind}, of {alert.date}"}
    by.amend(queue.connection, "responded to an alert", **about)
    response = {"response": by.given_reason, "responded_by": by.name, "responded_at": now()}
    queue.connection.execute(update(alerts).filter_by(id=alert_id).values(response))


def _state_of(connection: Connection, queue: Row[Any]) -> str:
    """It changes with any look, amendment, case or policy, and also with those of other queues."""
    latest = (connection.scalar(select(func.max(each.c.id))) for each in (looks, case_amendments))
    return " ".join(map(str, [*latest, sum(queue.counts.values()), queue.version]))


def _monitor(database: Database, queue_id: int, state: str) -> None:
    with database.reading() as connection:
        as_read = Queue.find(connection, queue_id)
        export = read_queue(as_read)
    raised: list[Alert] = []
    problem = None
    try:
        for number in _recent_policies(export):
            with suppress(NoRatingsError):
                raised += monitor_policy(export, number).raised
    except InputError as error:
        problem = f"{error.cause}. {error.remedy}"
    except Exception as error:
        _log.exception("Monitoring queue %d failed", queue_id)
        problem = f"facegauge itself failed ({type(error).__name__}). See the server's terminal."
    with database.writing() as connection, changing(connection, queue_id) as queue:
        if queue.version != as_read.version:
            # Someone may have been renamed or erased meanwhile. The next run has their new name.
            return
        for alert in raised:
            _keep_if_new(queue, alert)
        ran = {"monitored_state": state, "monitor_problem": problem}
        connection.execute(update(queues).filter_by(id=queue_id).values(ran))


def _recent_policies(export: QueueExport) -> list[int]:
    """The numbers of the policies under which anyone has lately looked at a case, each once."""
    ended = pl.col("ended_at")
    used = export.looks.filter(ended >= ended.max() - _LATELY)["policy"].unique()
    return sorted({export.numbers_of(export.adopted[number - 1])[-1] for number in used})


def _keep_if_new(queue: Queue, alert: Alert) -> None:
    """Each run finds the old alerts again, and a late truth or a correction can move their dates.

    So an alert is new only if all of its evidence came after the last of its kind on its subject.
    As a day goes on, a person's alert may turn out to be of another kind. It then replaces the
    first, unless that has a response.
    """
    who = alert.who
    if alert.about == "person":
        present = {row.name: row.id for row in queue.examiners.values() if row.name}
        if who not in present:
            return
        who = str(present[who])
    subject = {"queue_id": queue.id, "about": alert.about, "who": who}
    latest = select(func.max(alerts.c.date)).filter_by(**subject, kind=alert.kind)
    if (known_until := queue.connection.scalar(latest)) and alert.since <= known_until:
        return
    if alert.about != EVERYONE:
        replaced = delete(alerts).filter_by(**subject, date=alert.date, response=None)
        queue.connection.execute(replaced)
    queue.connection.execute(insert(alerts), asdict(alert) | subject)


def _scores(policy: Policy, machine: pl.DataFrame | None) -> pl.DataFrame | None:
    """`item`, and a column of scores as analysed for each of the policy's machines."""
    if machine is None or not policy.machines:
        return None
    by_item = machine.select("item").unique(maintain_order=True)
    for known in policy.machines:
        written = machine.filter(model=known.name)
        scores = known.scale.as_written(written["score"].to_numpy())
        column = pl.Series(known.name, np.where(is_a_code(known.scale, scores), np.nan, scores))
        by_item = by_item.join(written.select("item", column), "item", "left")
    return by_item

"""A page that waits for a job is told when it ends."""

import pytest

from facegauge.server.db import jobs
from facegauge.server.routes import results


def queued_job(database):
    with database.writing() as connection:
        return jobs.add(connection, "demo", "administrator", **jobs.queued())


def test_the_reply_is_held_back_until_the_job_ends(admin, database, monkeypatch, on_both):
    job_id, looks, look = queued_job(database), [], results.stored_job

    def end_at_the_third_look(*given):
        looks.append(given)
        if len(looks) == 3:
            with database.writing() as connection:
                jobs.change(connection, job_id, state=jobs.DONE)
        return look(*given)

    monkeypatch.setattr(results, "stored_job", end_at_the_third_look)
    monkeypatch.setattr(results, "_LONGEST_WAIT_S", 600)
    assert admin.get(f"/results/{job_id}/progress").json() == {"state": jobs.QUEUED}
    assert admin.get(f"/results/{job_id}/progress?wait=1").json() == {"state": jobs.DONE}
    assert len(looks) == 3


@pytest.mark.slow
def test_a_job_that_goes_on_is_reported_all_the_same(admin, database):
    job_id, under_way = queued_job(database), {"task": "Drawing", "done": 1, "total": 5}
    with database.writing() as connection:
        jobs.change(connection, job_id, state=jobs.RUNNING, outcome=under_way)
    reply = admin.get(f"/results/{job_id}/progress?wait=1").json()
    assert reply == {"state": jobs.RUNNING, **under_way}

"""The administrator's pages for people: history, links and erasure."""

from fastapi import APIRouter, Request
from fastapi.responses import RedirectResponse, Response

from facegauge.errors import InputError
from facegauge.server.giving import enrolment
from facegauge.server.results import records, scores
from facegauge.server.store.catalogue import load_test
from facegauge.server.web.login import CHECKED_FORM, LOGGED_IN, Posted
from facegauge.server.web.rendering import Id, Store, links_page, one_page, page, site_of

router = APIRouter(prefix="/admin/people", dependencies=[LOGGED_IN])


@router.get("")
def everyone(request: Request, database: Store, find: str = "", number: int = 1) -> Response:
    with database.reading() as connection:
        shown, pager = one_page(records.people_table(connection), find, number)
    return page(request, "people.html", rows=shown.to_dicts(), pager=pager)


@router.get("/{person_id}")
def history(request: Request, database: Store, person_id: Id) -> Response:
    taken = []
    with database.reading() as connection:
        name = records.person_name(connection, person_id)
        for test_id in records.tests_of(connection, person_id):
            test = load_test(connection, test_id)
            sittings = records.sittings_table(connection, test_id, person_id)
            rows = scores.with_scores(connection, test, sittings).to_dicts()
            taken.append((test, scores.measure_of(test), rows))
    return page(request, "person.html", name=name, person_id=person_id, taken=taken)


@router.post("/{person_id}/delete")
def delete(database: Store, person_id: Id, form: Posted) -> Response:
    with database.reading() as connection:
        name = records.person_name(connection, person_id)
    if str(form.get("confirm", "")).strip() != name:
        raise InputError("nothing was deleted", "Type the person's id exactly, to confirm.")
    enrolment.delete_person(database, person_id)
    return RedirectResponse("/admin/people", 303)


@router.post("/{person_id}/sittings/{sitting_id}/reissue", dependencies=[CHECKED_FORM])
def reissue(request: Request, database: Store, person_id: Id, sitting_id: Id) -> Response:
    links = enrolment.reissue(database, [sitting_id], site_of(request))
    return links_page(request, links, f"/admin/people/{person_id}")


@router.post("/{person_id}/sittings/{sitting_id}/revoke", dependencies=[CHECKED_FORM])
def revoke(database: Store, person_id: Id, sitting_id: Id) -> Response:
    enrolment.revoke(database, sitting_id)
    return RedirectResponse(f"/admin/people/{person_id}", 303)


@router.post("/{person_id}/sittings/{sitting_id}/withdraw", dependencies=[CHECKED_FORM])
def withdraw(database: Store, person_id: Id, sitting_id: Id) -> Response:
    enrolment.withdraw(database, sitting_id)
    return RedirectResponse(f"/admin/people/{person_id}", 303)

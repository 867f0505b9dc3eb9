"""The administrator's pages for people and their sittings: history, links and amendments."""

from fastapi import APIRouter, Request
from fastapi.responses import Response

from facegauge.server.db import queries
from facegauge.server.db.catalogue import load_test, load_tests
from facegauge.server.db.schema import sittings
from facegauge.server.queues.views import places_of
from facegauge.server.records import amendments, follow_ups, issuing
from facegauge.server.results import scores
from facegauge.server.results.history import charts_over_time
from facegauge.server.results.standing import standings_of
from facegauge.server.routes.login import LOGGED_IN, By, Maker, Posted
from facegauge.server.routes.rendering import Id, Store, go_to, links_page, page
from facegauge.server.routes.tables import Viewed
from facegauge.server.sittings import former_ids, links

router = APIRouter(prefix="/admin/people", dependencies=[LOGGED_IN])
_SITTING = "/{person_id}/sittings/{sitting_id}"
_TESTS_A_PAGE = 8


@router.get("")
def everyone(request: Request, database: Store, view: Viewed) -> Response:
    with database.reading() as connection:
        shown, view = view.of(queries.people_table(connection))
    return page(request, "people.html", rows=shown.to_dicts(), view=view)


@router.get("/{person_id}")
def history(request: Request, database: Store, person_id: Id, view: Viewed) -> Response:
    taken = []
    with database.reading() as connection:
        person = queries.find_person(connection, person_id)
        every_sitting = queries.sittings_of(connection, person_id)
        # From the test that they were last added to.
        test_ids = every_sitting["test_id"].reverse().unique(maintain_order=True)
        tests = load_tests(connection, test_ids.to_list())
        listed, view = view.of(test_ids.to_frame(), _TESTS_A_PAGE)
        all_issued = queries.issued_to(connection, person_id).to_dicts()
        for test_id in listed["test_id"]:
            test, theirs = tests[test_id], every_sitting.filter(test_id=test_id)
            rows = scores.scored(connection, test, theirs)[0].to_dicts()
            issued = [each for each in all_issued if each["sitting_id"] in theirs["sitting_id"]]
            taken.append((test, scores.measure_of(test), rows, issued))
        followed = follow_ups.recorded(connection, person_id=person_id).to_dicts()
        failed = follow_ups.failed_sittings(connection, person_id)
        standings = standings_of(connection, tests, every_sitting)
        extent = amendments.extent(connection, person_id=person_id)
        reserved = former_ids.reserved_for(connection, person.name)
        places = places_of(connection, person_id)
        entries = queries.log_table(connection, person_id).reverse().to_dicts()
    charts = charts_over_time((test, rows) for test, _, rows, _ in taken)
    return page(
        request,
        "person.html",
        person=person,
        standings=standings,
        charts=charts,
        taken=taken,
        followed=followed,
        failed=failed,
        view=view,
        extent=extent,
        reserved=reserved,
        places=places,
        entries=entries,
    )


@router.post("/{person_id}/correct")
def correct(database: Store, person_id: Id, form: Posted, by: By) -> Response:
    details = dict(
        zip(map(str, form.getlist("column")), map(str, form.getlist("cell")), strict=False)
    )
    amendments.correct_person(database, person_id, str(form.get("name", "")), details, by)
    return go_to(f"/people/{person_id}")


@router.post("/{person_id}/merge")
def merge(database: Store, person_id: Id, form: Posted, by: By) -> Response:
    other_id = amendments.merge_people(database, person_id, str(form.get("into", "")), by)
    return go_to(f"/people/{other_id}")


@router.post("/{person_id}/free")
def free_former_id(database: Store, person_id: Id, form: Posted, by: By) -> Response:
    amendments.free_former_id(database, person_id, str(form.get("former", "")), by)
    return go_to(f"/people/{person_id}")


@router.post(f"{_SITTING}/reissue")
def reissue(
    request: Request, database: Store, person_id: Id, sitting_id: Id, maker: Maker, by: By
) -> Response:
    made = links.reissue(database, sittings.c.id == sitting_id, maker, by)
    return links_page(request, made, f"/admin/people/{person_id}")


@router.post(f"{_SITTING}/revoke")
def revoke(database: Store, person_id: Id, sitting_id: Id, by: By) -> Response:
    links.revoke(database, sitting_id, by)
    return go_to(f"/people/{person_id}")


@router.post(f"{_SITTING}/withdraw")
def withdraw(database: Store, person_id: Id, sitting_id: Id, by: By) -> Response:
    links.withdraw(database, sitting_id, by)
    return go_to(f"/people/{person_id}")


@router.post(f"{_SITTING}/correct")
def correct_sitting(
    database: Store, person_id: Id, sitting_id: Id, form: Posted, by: By
) -> Response:
    group, occasion = (str(form.get(name, "")) for name in ("group", "occasion"))
    amendments.correct_sitting(database, sitting_id, group, occasion, by)
    return go_to(f"/people/{person_id}")


@router.post(f"{_SITTING}/void")
def void(database: Store, person_id: Id, sitting_id: Id, form: Posted, by: By) -> Response:
    amendments.set_void(database, sitting_id, "undo" not in form, by)
    return go_to(f"/people/{person_id}")


@router.post(f"{_SITTING}/follow-up")
def follow_up(database: Store, person_id: Id, sitting_id: Id, form: Posted, by: By) -> Response:
    test_id = follow_ups.record(database, sitting_id, str(form.get("follow_up", "")), by)
    return go_to(f"/tests/{test_id}" if "from_test" in form else f"/people/{person_id}")


@router.post(f"{_SITTING}/issue")
def issue(database: Store, person_id: Id, sitting_id: Id, form: Posted, by: By) -> Response:
    with database.writing() as connection:
        sitting = links.held_sitting(connection, sitting_id)
        test = load_test(connection, sitting.test_id)
    authorised_by = str(form.get("authorised_by", ""))
    issuing.issue(database, test, sitting.occasion, authorised_by, by, sitting_id=sitting_id)
    return go_to(f"/people/{person_id}")

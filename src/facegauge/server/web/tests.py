"""The administrator's pages for tests: create, add people, watch, score and download."""

import mimetypes
from typing import Annotated

import polars as pl
from fastapi import APIRouter, Depends, Request
from fastapi.responses import RedirectResponse, Response

from facegauge.errors import InputError
from facegauge.files.bank import read_bank
from facegauge.options.server import Settings
from facegauge.server.authoring import creation
from facegauge.server.giving import enrolment
from facegauge.server.results import records, reports, scores
from facegauge.server.store import catalogue
from facegauge.server.store.catalogue import StoredTest
from facegauge.server.web import uploads
from facegauge.server.web.login import CHECKED_FORM, LOGGED_IN, Posted
from facegauge.server.web.rendering import Id, Store, links_page, one_page, page, site_of

# A report has inline styles and images, and no script.
_REPORT_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'"
)

router = APIRouter(prefix="/admin", dependencies=[LOGGED_IN])


def _load(database: Store, test_id: Id) -> StoredTest:
    with database.reading() as connection:
        return catalogue.load_test(connection, test_id)


Chosen = Annotated[StoredTest, Depends(_load)]


@router.get("")
@router.get("/")
def overview(request: Request, database: Store) -> Response:
    with database.reading() as connection:
        return page(request, "tests.html", tests=records.tests_table(connection))


@router.get("/new")
def new_test(request: Request) -> Response:
    return page(request, "new.html", settings=Settings.declared().values())


@router.post("/tests")
def create(database: Store, form: Posted) -> Response:
    test_id = creation.create_test(
        database, str(form.get("name", "")), uploads.materials_from(form)
    )
    return RedirectResponse(f"/admin/tests/{test_id}", 303)


@router.get("/tests/{test_id}")
def progress(
    request: Request, database: Store, test: Chosen, find: str = "", number: int = 1
) -> Response:
    with database.reading() as connection:
        sittings = records.sittings_table(connection, test.id)
        shown, pager = one_page(sittings, find, number)
        rows = scores.with_scores(connection, test, shown).to_dicts()
    return page(
        request,
        "test.html",
        test=test,
        rows=rows,
        pager=pager,
        counts=dict(sittings["status"].value_counts().iter_rows()),
        n_faults=sittings["n_faults"].sum(),
        occasions=sittings["occasion"].unique(maintain_order=True).to_list(),
        measure=scores.measure_of(test),
        offers_change=reports.measures_change(test),
        reports=reports.reports_for(test),
    )


@router.post("/tests/{test_id}/people")
def add_people(request: Request, database: Store, test: Chosen, form: Posted) -> Response:
    groups, occasion = uploads.people_from(form), str(form.get("occasion", ""))
    links = enrolment.enrol(database, test, groups, occasion, site_of(request))
    return links_page(request, links, f"/admin/tests/{test.id}")


@router.post("/tests/{test_id}/links", dependencies=[CHECKED_FORM])
def replace_unused_links(request: Request, database: Store, test: Chosen) -> Response:
    with database.reading() as connection:
        sittings = records.sittings_table(connection, test.id)
    unused = sittings.filter(pl.col("status") == records.NOT_STARTED)["sitting_id"]
    links = enrolment.reissue(database, unused, site_of(request))
    return links_page(request, links, f"/admin/tests/{test.id}")


@router.post("/tests/{test_id}/scoring")
def set_scoring(database: Store, test: Chosen, form: Posted) -> Response:
    with uploads.on_disk(form.get("bank")) as path:
        bank = read_bank(path) if path else test.bank
    if bank is None:
        raise InputError("scores need a bank", "Choose the bank.json that calibrate made.")
    creation.set_scoring(database, test, bank, uploads.settings_from(form).pass_mark)
    return RedirectResponse(f"/admin/tests/{test.id}", 303)


@router.post("/tests/{test_id}/delete", dependencies=[CHECKED_FORM])
def delete(database: Store, test_id: Id) -> Response:
    creation.delete_test(database, test_id)
    return RedirectResponse("/admin", 303)


@router.get("/tests/{test_id}/{command}.zip")
def download(
    database: Store, test: Chosen, command: str, before: str = "", after: str = ""
) -> Response:
    """The folder that the command would write."""
    packed = reports.report(database, test, reports.ReportRequest(command, before, after))
    saved_as = {"content-disposition": f'attachment; filename="test-{test.id}-{command}.zip"'}
    return Response(packed, headers=saved_as, media_type="application/zip")


@router.get("/tests/{test_id}/{command}/{file:path}")
def result_file(
    database: Store, test: Chosen, command: str, file: str, before: str = "", after: str = ""
) -> Response:
    """One file of that folder, so that a report and the pages it links to open in the browser."""
    content = reports.report(database, test, reports.ReportRequest(command, before, after, file))
    policy = {"content-security-policy": _REPORT_POLICY}
    return Response(content, headers=policy, media_type=mimetypes.guess_type(file)[0])

"""Logging in and out, and the two checks that every other administrator's route depends on."""

import hmac
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Depends, Form, HTTPException, Request
from fastapi.responses import RedirectResponse, Response
from starlette.datastructures import FormData

from facegauge.errors import InputError
from facegauge.server.authoring.materials import MOST_ITEMS
from facegauge.server.store import accounts
from facegauge.server.store.accounts import hashed
from facegauge.server.store.database import Database
from facegauge.server.web.rendering import Store, page

COOKIE = "facegauge_login"

router = APIRouter(prefix="/admin")


class NotLoggedInError(Exception):
    """Sends the browser to the login page."""


def require_login(request: Request, database: Store) -> None:
    token = request.cookies.get(COOKIE, "")
    if not accounts.is_logged_in(database, token):
        raise NotLoggedInError
    request.state.csrf = hashed(f"form {token}")


async def _require_own_page(request: Request) -> None:
    """Browsers say where a request came from. This covers the login form, which has no token."""
    if request.headers.get("sec-fetch-site", "same-origin") != "same-origin":
        raise HTTPException(403, "That form did not come from this site.")


LOGGED_IN, _OWN_PAGE = Depends(require_login), Depends(_require_own_page)


async def _checked_form(
    request: Request, _login: None = LOGGED_IN, _page: None = _OWN_PAGE
) -> AsyncIterator[FormData]:
    """Read here, and not by FastAPI, so that nobody can upload anything without logging in."""
    async with request.form(max_files=3 * MOST_ITEMS + 100, max_fields=100) as form:
        if not hmac.compare_digest(str(form.get("csrf")).encode(), request.state.csrf.encode()):
            raise HTTPException(403, "That form is out of date. Reload the page and try again.")
        yield form


CHECKED_FORM = Depends(_checked_form)
Posted = Annotated[FormData, CHECKED_FORM]


@router.get("/login")
def login_page(request: Request) -> Response:
    return page(request, "login.html")


@router.post("/login", dependencies=[_OWN_PAGE])
def log_in(request: Request, database: Store, password: Annotated[str, Form()] = "") -> Response:
    _require_password(request, database, password)
    return _logged_in(request, database)


@router.post("/logout", dependencies=[CHECKED_FORM])
def log_out(request: Request, database: Store) -> Response:
    accounts.log_out(database, request.cookies[COOKIE])
    response = RedirectResponse("/admin/login", 303)
    response.delete_cookie(COOKIE, path="/admin")
    return response


@router.get("/password", dependencies=[LOGGED_IN])
def password_page(request: Request) -> Response:
    return page(request, "password.html", shortest=accounts.SHORTEST_PASSWORD)


@router.post("/password")
def change_password(request: Request, database: Store, form: Posted) -> Response:
    _require_password(request, database, str(form.get("password", "")))
    if form.get("new") != form.get("again"):
        raise InputError("the two new passwords differ", "Type them again.")
    accounts.set_password(database, str(form.get("new", "")))
    return _logged_in(request, database)


def _require_password(request: Request, database: Database, password: str) -> None:
    address = request.client.host if request.client else ""
    try:
        is_right = accounts.check_password(database, password, address)
    except accounts.TooManyAttemptsError:
        raise HTTPException(429, "Too many wrong passwords. Wait five minutes.") from None
    if not is_right:
        raise HTTPException(403, "That is not the password.")


def _logged_in(request: Request, database: Database) -> Response:
    response = RedirectResponse("/admin", 303)
    secure = request.url.scheme == "https" or (request.app.state.url or "").startswith("https:")
    token = accounts.log_in(database)
    response.set_cookie(
        COOKIE, token, path="/admin", secure=secure, httponly=True, samesite="strict"
    )
    return response

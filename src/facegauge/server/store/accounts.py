"""Secrets, stored only as hashes: links' tokens, and the administrator's password and logins.

There is no default password.
"""

import hashlib
import hmac
import secrets
from datetime import timedelta

from sqlalchemy import delete, func, insert, select

from facegauge.errors import InputError
from facegauge.server.store.database import Database
from facegauge.server.store.schema import administrator, login_attempts, logins, now

SHORTEST_PASSWORD = 12
LOGIN_LASTS = timedelta(hours=8)
MOST_ATTEMPTS = 5
ATTEMPTS_COUNT_FOR = timedelta(minutes=5)


class TooManyAttemptsError(Exception):
    """This address has guessed wrong too often, and must wait."""


def settle_password(database: Database, given: str | None = None, *, reset: bool) -> str | None:
    """Adopt the given password; or else make and return one, if there is none or on `reset`."""
    if given is not None:
        if not _matches(database, given):
            set_password(database, given)
        return None
    if _stored_hash(database) and not reset:
        return None
    # About 98 random bits, without the characters that are misread when copied by eye.
    alphabet = "abcdefghjkmnpqrstuvwxyz2345679"
    password = "-".join("".join(secrets.choice(alphabet) for _ in range(5)) for _ in range(4))
    set_password(database, password)
    return password


def require_strong(password: str) -> None:
    if not SHORTEST_PASSWORD <= len(password) <= 200:
        raise InputError(
            "the administrator's password is too short or too long",
            f"Use {SHORTEST_PASSWORD} to 200 characters.",
        )


def set_password(database: Database, password: str) -> None:
    """Also ends every login."""
    require_strong(password)
    stored = _stretch(password, secrets.token_hex(16))
    with database.writing() as connection:
        for table in (administrator, logins, login_attempts):
            connection.execute(delete(table))
        connection.execute(insert(administrator), {"id": 1, "password_hash": stored})


def check_password(database: Database, password: str, address: str) -> bool:
    """The attempt is counted first, so that guesses made at once cannot outrun the limit."""
    theirs = login_attempts.c.address == address
    with database.writing() as connection:
        old = login_attempts.c.made_at < now() - ATTEMPTS_COUNT_FOR
        connection.execute(delete(login_attempts).where(old))
        attempt = insert(login_attempts).returning(login_attempts.c.id)
        this = connection.scalar(attempt, {"address": address, "made_at": now()})
    with database.writing() as connection:
        recent = connection.execute(select(func.count()).where(theirs)).scalar_one()
        if recent > MOST_ATTEMPTS:
            # Nothing was guessed, so the wait does not grow.
            connection.execute(delete(login_attempts).where(login_attempts.c.id == this))
    if recent > MOST_ATTEMPTS:
        raise TooManyAttemptsError
    if not _matches(database, password):
        return False
    with database.writing() as connection:
        connection.execute(delete(login_attempts).where(theirs))
    return True


def log_in(database: Database) -> str:
    """A new login's token."""
    token = new_token()
    with database.writing() as connection:
        connection.execute(delete(logins).where(logins.c.expires_at < now()))
        row = {"token_hash": hashed(token), "expires_at": now() + LOGIN_LASTS}
        connection.execute(insert(logins), row)
    return token


def is_logged_in(database: Database, token: str) -> bool:
    live = select(logins).where(logins.c.token_hash == hashed(token), logins.c.expires_at > now())
    with database.reading() as connection:
        return connection.execute(live).first() is not None


def log_out(database: Database, token: str) -> None:
    with database.writing() as connection:
        connection.execute(delete(logins).where(logins.c.token_hash == hashed(token)))


def _matches(database: Database, password: str) -> bool:
    if (stored := _stored_hash(database)) is None:
        return False
    return hmac.compare_digest(stored, _stretch(password, stored.split("$")[1]))


def _stored_hash(database: Database) -> str | None:
    with database.reading() as connection:
        stored: str | None = connection.scalar(select(administrator.c.password_hash))
    return stored


def _stretch(password: str, salt: str) -> str:
    key = hashlib.scrypt(password.encode(), salt=salt.encode(), n=2**15, r=8, p=1, maxmem=2**26)
    return f"scrypt15${salt}${key.hex()}"


def new_token() -> str:
    """160 random bits, in characters that no mail program will cut off the end of a link."""
    return secrets.token_hex(20)


def hashed(token: str) -> str:
    """A token is too long to guess, so a quick hash without salt is enough."""
    return hashlib.sha256(token.encode()).hexdigest()

"""Accounts and their logins. Secrets are stored only as hashes, and none has a default."""

import hashlib
import hmac
import secrets
from dataclasses import dataclass, replace
from datetime import timedelta

from sqlalchemy import Connection, bindparam, delete, func, insert, select, update

from facegauge.errors import InputError
from facegauge.server.db.catalogue import NotFoundError, checked_label
from facegauge.server.db.database import Database
from facegauge.server.db.log import COMMAND_LINE, EXAMINER, Actor
from facegauge.server.db.schema import accounts, login_attempts, logins, now, site

#: The account that the first start makes, and the only one that the command line sets.
FIRST = "administrator"
SHORTEST_PASSWORD = 12
LOGIN_LASTS = timedelta(hours=8)
MOST_ATTEMPTS = 5
ATTEMPTS_COUNT_FOR = timedelta(minutes=5)


class TooManyAttemptsError(Exception):
    """This address has guessed wrong too often, and must wait."""


@dataclass(frozen=True)
class Account:
    id: int
    name: str
    read_only: bool
    password_hash: str
    chosen: bool
    #: Set for an examiner's account, which opens only that person's worklist.
    person_id: int | None = None

    @property
    def role(self) -> str:
        if self.person_id:
            return "examiner"
        return "read-only" if self.read_only else "administrator"

    def actor(self, reason: str = "") -> Actor:
        """An examiner is logged as a person, since erasure cannot change the log's accounts."""
        return Actor(EXAMINER if self.person_id else self.name, reason, self.person_id)

    def has(self, password: str) -> bool:
        stored = self.password_hash
        return hmac.compare_digest(stored, _stretch(password, stored.split("$")[1]))


_NOBODY = Account(0, "", True, "scrypt15$$", False)
_LOGGED_IN = (
    select(accounts)
    .join(logins)
    .where(logins.c.token_hash == bindparam("hash"), logins.c.expires_at > bindparam("now"))
)


def all_accounts(database: Database) -> dict[str, Account]:
    """Every account, by its name in lower case."""
    with database.reading() as connection:
        rows = connection.execute(select(accounts).order_by(accounts.c.name)).mappings()
        return {row["name"].casefold(): Account(**row) for row in rows}


def new_password() -> str:
    """About 98 random bits, without the characters that are misread when copied by eye."""
    alphabet = "abcdefghjkmnpqrstuvwxyz2345679"
    return "-".join("".join(secrets.choice(alphabet) for _ in range(5)) for _ in range(4))


def require_strong(password: str) -> None:
    if not SHORTEST_PASSWORD <= len(password) <= 200:
        raise InputError(
            "the password is too short or too long",
            f"Use {SHORTEST_PASSWORD} to 200 characters.",
            field="new",
        )


def set_password(
    database: Database, password: str, name: str = FIRST, by: Actor = COMMAND_LINE
) -> None:
    """Set the password, and end the account's logins.

    The command line can always get in: it makes the first account if need be, as an administrator.
    """
    require_strong(password)
    row = {"password_hash": _stretch(password, secrets.token_hex(16)), "chosen": by != COMMAND_LINE}
    if by == COMMAND_LINE and name == FIRST:
        row["read_only"] = False
    with database.writing() as connection:
        change = update(accounts).where(accounts.c.name == name).values(row)
        changed = connection.execute(change.returning(accounts.c.id, accounts.c.person_id)).first()
        account_id, person_id = changed or (None, None)
        if changed is None:
            connection.execute(insert(accounts), row | {"name": name, "read_only": False})
        connection.execute(delete(logins).where(logins.c.account_id == account_id))
        if by == COMMAND_LINE:
            connection.execute(delete(login_attempts))
        by.record(connection, "set a password", new=name, person_id=person_id)


def add_account(database: Database, name: str, read_only: bool, by: Actor) -> str:
    """Add an account, and return its first password."""
    name, password = checked_label(name, "account's name"), new_password()
    if name.casefold() in (*all_accounts(database), COMMAND_LINE.name, EXAMINER):
        raise InputError(
            f"an account named {name!r} already exists", "Choose another name.", field="name"
        )
    row = {"name": name, "read_only": read_only, "chosen": True}
    row["password_hash"] = _stretch(password, secrets.token_hex(16))
    with database.writing() as connection:
        connection.execute(insert(accounts), row)
        by.record(connection, f"added {'a read-only' if read_only else 'an'} account", new=name)
    return password


def add_examiners_account(
    database: Database, person_id: int, person: str, by: Actor
) -> tuple[str, str]:
    """Give the person a login to their worklist. Returns its name and its first password."""
    name, password = person, new_password()
    taken = {*all_accounts(database), FIRST}
    while name.casefold() in taken:
        name += f" {EXAMINER}"
    row = {"name": name, "read_only": True, "chosen": True, "person_id": person_id}
    row["password_hash"] = _stretch(password, secrets.token_hex(16))
    with database.writing() as connection:
        connection.execute(insert(accounts), row)
        by.record(connection, "added an examiner's account", person_id=person_id)
    return name, password


def find_account(database: Database, account_id: int) -> Account:
    for account in all_accounts(database).values():
        if account.id == account_id:
            return account
    raise NotFoundError


def switch_role(database: Database, account: Account, by: Actor) -> None:
    if account.person_id:
        raise InputError("an examiner's account has no other role", "Add another account.")
    with database.writing() as connection:
        _require_another_administrator(connection, account)
        change = update(accounts).where(accounts.c.id == account.id)
        connection.execute(change.values(read_only=not account.read_only))
        switched = replace(account, read_only=not account.read_only)
        old, new = f"{account.name}: {account.role}", f"{account.name}: {switched.role}"
        by.record(connection, "changed an account's role", old=old, new=new)


def remove_account(database: Database, account: Account, by: Actor) -> None:
    with database.writing() as connection:
        _require_another_administrator(connection, account)
        connection.execute(delete(accounts).where(accounts.c.id == account.id))
        by.record(connection, "removed an account", old=account.name, person_id=account.person_id)


def check_password(
    database: Database, password: str, address: str, name: str = FIRST
) -> Account | None:
    """The account, if this is its password, or else None.

    The attempt is counted first, so that guesses made at once cannot outrun the limit.
    """
    with database.writing() as connection:
        old = login_attempts.c.made_at < now() - ATTEMPTS_COUNT_FOR
        connection.execute(delete(login_attempts).where(old))
        attempt = insert(login_attempts).returning(login_attempts.c.id)
        this = connection.scalar(attempt, {"address": address, "made_at": now()})
    with database.reading() as connection:
        recent = connection.scalar(select(func.count()).where(login_attempts.c.address == address))
    account = all_accounts(database).get(name.strip().casefold())
    is_barred = (recent or 0) > MOST_ATTEMPTS
    # An unknown name takes as long to refuse as a wrong password.
    is_right = not is_barred and (account or _NOBODY).has(password)
    if is_right or is_barred:
        # Nothing was guessed, so the wait does not grow.
        with database.writing() as connection:
            connection.execute(delete(login_attempts).where(login_attempts.c.id == this))
    if is_barred:
        raise TooManyAttemptsError
    return account if is_right else None


def log_in(database: Database, account: Account) -> str:
    """A new login's token."""
    token = new_token()
    with database.writing() as connection:
        connection.execute(delete(logins).where(logins.c.expires_at < now()))
        row = {"token_hash": hashed(token), "expires_at": now() + LOGIN_LASTS}
        connection.execute(insert(logins), row | {"account_id": account.id})
        connection.execute(update(site).values(setup_hash=None))
        account.actor().record(connection, "logged in")
    return token


def renew_setup(database: Database, *, is_new: bool) -> str | None:
    """A token that lets its holder choose the first password, until anyone has logged in."""
    token = new_token()
    with database.writing() as connection:
        if is_new and connection.scalar(select(site.c.id)) is None:
            connection.execute(insert(site), {"id": 1})
        unused = update(site) if is_new else update(site).where(site.c.setup_hash.is_not(None))
        is_renewed = connection.execute(unused.values(setup_hash=hashed(token))).rowcount
    return token if is_renewed else None


def finish_setup(database: Database, token: str, password: str) -> Account:
    require_strong(password)
    with database.writing() as connection:
        used = update(site).where(site.c.setup_hash == hashed(token)).values(setup_hash=None)
        if not connection.execute(used).rowcount:
            raise InputError(
                "this link has been used, or the server has been started again since",
                "Log in, or open the link that the server now shows.",
            )
    set_password(database, password, FIRST, Actor(FIRST))
    return all_accounts(database)[FIRST]


def logged_in(database: Database, token: str) -> Account | None:
    with database.glancing() as connection:
        row = (
            connection.execute(_LOGGED_IN, {"hash": hashed(token), "now": now()}).mappings().first()
        )
    return Account(**row) if row else None


def log_out(database: Database, token: str) -> None:
    with database.writing() as connection:
        connection.execute(delete(logins).where(logins.c.token_hash == hashed(token)))


def _require_another_administrator(connection: Connection, account: Account) -> None:
    administrators = select(accounts.c.id).where(~accounts.c.read_only).with_for_update()
    if set(connection.scalars(administrators)) <= {account.id}:
        raise InputError("this is the only administrator", "Add another first.")


def _stretch(password: str, salt: str) -> str:
    """What is stored for a password: its salt, and its slow hash."""
    key = hashlib.scrypt(password.encode(), salt=salt.encode(), n=2**15, r=8, p=1, maxmem=2**26)
    return f"scrypt15${salt}${key.hex()}"


def new_token() -> str:
    """160 random bits, in characters that no mail program will cut off the end of a link."""
    return secrets.token_hex(20)


def hashed(token: str) -> str:
    """What is stored for a token. One is too long to guess, so a quick, unsalted hash will do."""
    return hashlib.sha256(token.encode()).hexdigest()

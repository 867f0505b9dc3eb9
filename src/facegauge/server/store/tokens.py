"""Secrets that are shown once and stored only as hashes."""

import hashlib
import secrets


def new_token() -> str:
    """160 random bits, in characters that no mail program will cut off the end of a link."""
    return secrets.token_hex(20)


def hashed(token: str) -> str:
    """A token is too long to guess, so a quick hash without salt is enough."""
    return hashlib.sha256(token.encode()).hexdigest()

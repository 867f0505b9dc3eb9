"""Lets a message name an option, and each interface spell that name in its own way."""

import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

#: From an option's name and its value as text, or None, to what the user would type or see.
Spelling = Callable[[str, str | None], str]
# Unicode keeps these two for a program's own use, so no name holds them.
_MARKED = re.compile("\ufdd0(\\w+)(?:=(.*?))?\ufdd1", re.DOTALL)
_LITERAL = re.compile(r"True|False|-?(0|[1-9]\d*)(\.\d+)?")


def option(name: str, value: object = None) -> str:
    """An option, with a value if one is advised, to be put in a message and spelt later."""
    return f"\ufdd0{name}{'' if value is None else f'={value}'}\ufdd1"


def as_keyword(name: str, value: str | None) -> str:
    if value is None:
        return f"`{name}`"
    return f"`{name}={value if _LITERAL.fullmatch(value) else repr(value)}`"


def as_flag(name: str, value: str | None = None) -> str:
    flag = name.replace("_", "-")
    if value in (None, "True", "False"):
        return f"--not-{flag}" if value == "False" else f"--{flag}"
    return f"--{flag} {shlex.quote(str(value))}"


_current: ContextVar[Spelling] = ContextVar("spelling", default=as_keyword)


def spell(text: str) -> str:
    """The text as the interface in use writes it. That is Python, unless another has said so."""
    if "\ufdd0" not in text:
        return text
    return _MARKED.sub(lambda marked: _current.get()(marked[1], marked[2]), text)


@contextmanager
def spelt(spelling: Spelling) -> Iterator[None]:
    token = _current.set(spelling)
    try:
        yield
    finally:
        _current.reset(token)

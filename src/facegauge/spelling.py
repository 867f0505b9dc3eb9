"""Lets a message name an option, and each interface spell that name in its own way."""

import re
import shlex
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

#: From an option's name and any values as text, to what the user would type or see.
Spelling = Callable[[str, Sequence[str]], str]
# Unicode keeps these three for a program's own use, so no name holds them.
_MARKED = re.compile("\ufdd0(.*?)\ufdd1", re.DOTALL)
_BETWEEN = "\ufdd2"
_LITERAL = re.compile(r"True|False|-?(0|[1-9]\d*)(\.\d+)?")


def option(name: str, value: object = None) -> str:
    """An option, with any values that are advised, to be put in a message and spelt later."""
    values = value if isinstance(value, list | tuple) else [] if value is None else [value]
    return f"\ufdd0{_BETWEEN.join([name, *map(str, values)])}\ufdd1"


def options_in(text: str) -> list[str]:
    """The names of those that a message mentions."""
    return [marked.partition(_BETWEEN)[0] for marked in _MARKED.findall(text)]


def as_keyword(name: str, values: Sequence[str] = ()) -> str:
    shown = ", ".join(value if _LITERAL.fullmatch(value) else repr(value) for value in values)
    return f"`{name}=[{shown}]`" if len(values) > 1 else f"`{name}{'=' * bool(values)}{shown}`"


def as_flag(name: str, values: Sequence[str] = ()) -> str:
    flag = name.replace("_", "-")
    if not values or tuple(values) in (("True",), ("False",)):
        return f"--not-{flag}" if "False" in values else f"--{flag}"
    return " ".join(f"--{flag} {quoted(value)}" for value in values)


def quoted(word: str) -> str:
    """As one word of a command. Windows' shells share only double quotes."""
    if sys.platform != "win32":
        return shlex.quote(word)
    return word if re.fullmatch(r"[\w./\\:-]+", word) else '"' + word.replace('"', '""') + '"'


_current: ContextVar[Spelling] = ContextVar("spelling", default=as_keyword)


def spell(text: str) -> str:
    """The text as the interface in use writes it. That is Python, unless another has said so."""
    if "\ufdd0" not in text:
        return text

    def spelling(marked: re.Match[str]) -> str:
        name, *values = marked[1].split(_BETWEEN)
        return _current.get()(name, values)

    return _MARKED.sub(spelling, text)


@contextmanager
def spelt(spelling: Spelling) -> Iterator[None]:
    token = _current.set(spelling)
    try:
        yield
    finally:
        _current.reset(token)

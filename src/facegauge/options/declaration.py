"""How options are declared and checked. Every interface, and the manual, reads this."""

import inspect
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import MISSING, Field, dataclass, fields, replace
from functools import cache
from os import PathLike
from pathlib import Path
from types import NoneType, UnionType
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    ClassVar,
    Literal,
    Self,
    Union,
    dataclass_transform,
    get_args,
    get_origin,
)

from facegauge.errors import InputError
from facegauge.spelling import option

if TYPE_CHECKING:
    from pydantic import TypeAdapter

#: A path, a polars or pandas frame, or an earlier result. pandas is not imported to name its frame.
Source = Any


@dataclass(frozen=True)
class Option:
    """Annotates a field of `Options`. The field gives the name, the type and the default."""

    help: str
    limits: tuple[float, float] | None = None
    #: The heading that it stands under. The options that matter most have none.
    group: str = ""
    #: What a form calls it, if not by its name.
    label: str = ""
    #: What to take from an earlier result that is given for a file: the first part that it has.
    parts: tuple[str, ...] = ()
    #: Whether it takes several values, and the type of each, where the field's type is `Any`.
    many: bool = False
    kind: type = Path
    variable: str | None = None

    name: str = ""
    default: Any = None
    is_required: bool = False
    choices: tuple[Any, ...] = ()
    #: Whether the command line takes it without a flag.
    is_argument: bool = False

    @property
    def shows_default(self) -> bool:
        """Whether it has a default that is worth printing, and short enough."""
        is_blank = self.is_required or self.kind is bool or self.default in (None, "", ())
        return not (is_blank or "\n" in str(self.default))

    @property
    def allowed(self) -> str:
        """The values that it takes, in words; "" for any."""
        if self.choices:
            return f"one of {', '.join(map(str, self.choices))}"
        words = {int: "a whole number", float: "a number", bool: "True or False"}.get(self.kind, "")
        return "{} from {:,.10g} to {:,.10g}".format(words, *self.limits) if self.limits else words

    @property
    def description(self) -> str:
        """The help, for where no label or control stands beside it."""
        is_plain = self.kind is Path or self.label.lower() == self.name.replace("_", " ")
        label = "" if is_plain else f"{self.label}. "
        is_bounded = self.choices or (self.limits and self.limits[1] < 1e9)
        allowed = f" {self.allowed.capitalize()}." if is_bounded else ""
        return f"{label}{self.help}{allowed}{' May be repeated.' * self.many}"

    def checked(self, value: Any, *, as_text: bool = False) -> Any:
        """The value in its declared type. None stands for the default."""
        if value is None and not self.is_required:
            return self.default
        if self.kind is Path:
            is_list = isinstance(value, list | tuple)
            return (tuple(value) if is_list else (value,)) if self.many else value
        if self.many:
            return _texts(value)
        try:
            return self._one(value, as_text)
        except ValueError:
            shown = repr(value) if isinstance(value, str) and not _is_number(value) else value
            advice = f"Give {self.allowed or 'one value'}. {self.help}"
            raise InputError(f"{option(self.name)} cannot be {shown}", advice) from None

    def _one(self, value: Any, as_text: bool) -> Any:
        if self.kind is str:
            (value,) = _texts(value)
            value = value.lower() if self.choices else value
        else:
            plain = value.item() if hasattr(value, "item") else value
            strict = not (as_text or self.kind is bool)
            value = _adapter(self.kind, self.limits).validate_python(plain, strict=strict)
        if self.choices and value not in self.choices:
            raise ValueError(value)
        return value


@dataclass_transform(frozen_default=True, eq_default=False)
@dataclass(frozen=True, eq=False)
class Options:
    """A command's options, or a set that commands share. Each subclass is a frozen dataclass."""

    #: The command's name, and the heading that `facegauge --help` lists it under.
    command: ClassVar[str]
    chapter: ClassVar[str]

    def __init_subclass__(cls, command: str = "", chapter: str = "") -> None:
        cls.command, cls.chapter = command, chapter
        dataclass(frozen=True, eq=False, repr=False)(cls)

    @classmethod
    @cache
    def declared(cls) -> Mapping[str, Option]:
        """Each option by its name, the class's own before those that it shares."""
        by_name = {each.name: each for each in fields(cls) if get_origin(each.type) is Annotated}
        names = (name for owner in cls.__mro__ for name in inspect.get_annotations(owner))
        return {name: _completed(by_name[name]) for name in names if name in by_name}

    @classmethod
    def checked(cls, *arguments: Any, **keywords: Any) -> Self:
        """The way in for a user's values. The constructor itself checks nothing."""
        declared = cls.declared()
        for name in keywords.keys() - {each.name for each in fields(cls)}:
            from difflib import get_close_matches

            close = get_close_matches(name, declared, 1)
            advice = "Did you mean {}?" if close else "The options are {}."
            listed = ", ".join(map(option, close or declared))
            raise InputError(f"there is no option {name!r} here", advice.format(listed))
        given = cls(*arguments, **keywords)
        changed = {
            name: each.checked(value)
            for name, each in declared.items()
            if (value := getattr(given, name)) is not each.default
        }
        options = replace(given, **changed)
        options.check_together()
        return options

    def check_together(self) -> None:
        """Refuse values that are each allowed, but contradict one another."""

    def values_of(self, shared: type["Options"]) -> dict[str, Any]:
        return {name: getattr(self, name) for name in shared.declared()}

    def is_set(self, name: str) -> bool:
        """Whether the option differs from its default."""
        value, declared = getattr(self, name), self.declared()[name]
        if declared.kind is Path and not declared.many:
            return value is not declared.default
        return bool(value != declared.default)

    def provenance(self) -> dict[str, str]:
        """The main options and any others that were set. A report lists its files apart."""
        return {
            name: ", ".join(value) if each.many else str(value)
            for name, each in self.declared().items()
            if each.kind is not Path
            for value in [getattr(self, name)]
            if self.is_set(name) or not (each.group or value is False or value in (None, ()))
        }

    def __getstate__(self) -> dict[str, Any]:
        """A pickled result holds what was read from a frame, and need not hold the frame too."""
        files = (name for name, each in self.declared().items() if each.kind is Path)
        frames = [name for name in files if not isinstance(getattr(self, name), str | PathLike)]
        return vars(self) | dict.fromkeys(frames)


def _completed(field: Field[Any]) -> Option:
    hint, declared = get_args(field.type)
    if get_origin(hint) in (Union, UnionType):
        hint = next(each for each in get_args(hint) if each is not NoneType)
    many = declared.many or get_origin(hint) is Sequence
    choices = get_args(hint) if get_origin(hint) is Literal else ()
    kind = declared.kind if hint is Any else str if many else type(choices[0]) if choices else hint
    is_argument = kind is Path and not (many or field.kw_only)
    known = {"many": many, "kind": kind, "choices": choices, "is_argument": is_argument}
    known |= {"default": field.default, "is_required": field.default is MISSING}
    label = declared.label or field.name.replace("_", " ").capitalize()
    completed: Option = replace(declared, name=field.name, label=label, **known)
    return completed


@cache
def _adapter(kind: type, limits: tuple[float, float] | None) -> "TypeAdapter[Any]":
    from pydantic import Field, TypeAdapter

    hint: Any = Annotated[kind, Field(ge=limits[0], le=limits[1])] if limits else kind
    return TypeAdapter(hint)


def _texts(value: object) -> tuple[str, ...]:
    """A list, which may have been given as one value, or as a mapping of names to values."""
    if isinstance(value, Mapping):
        return tuple(f"{name}={each}" for name, wanted in value.items() for each in _texts(wanted))
    if isinstance(value, Iterable) and not isinstance(value, str):
        return tuple(map(str, value))
    return (str(value),)


def _is_number(text: str) -> bool:
    return text.lstrip("-").replace(".", "", 1).isdecimal()

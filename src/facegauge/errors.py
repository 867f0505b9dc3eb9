"""The one error that users see."""

from collections.abc import Collection, Iterable
from itertools import islice
from numbers import Integral, Real


class InputError(ValueError):
    """Input that cannot give a trustworthy result.

    The message reads "file, place: cause. Remedy." and the command line exits 2 with it.
    """

    def __init__(self, cause: str, remedy: str = "", *, source: str = "", place: str = "") -> None:
        self.cause, self.remedy, self.source, self.place = cause, remedy, source, place
        where = ", ".join(part for part in (source, place) if part)
        message = f"{where}: {cause}" if where else cause[:1].upper() + cause[1:]
        super().__init__(f"{message.rstrip('.')}. {remedy}".strip())


def name_some(names: Iterable[object], most: int = 5) -> str:
    """Quote the first few names and count the rest: `'a', 'b' and 7 more`."""
    remaining = iter(names)
    shown = ", ".join(repr(str(name)[:80]) for name in islice(remaining, most))
    rest = sum(1 for _ in remaining)
    return f"{shown} and {rest:,} more" if rest else shown


def require_choice(option: str, value: object, choices: Collection[str]) -> None:
    """Refuse a value that an option does not offer."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{option} cannot be {value!r}", f"Choose from {', '.join(choices)}.")


def require_between(option: str, value: float, low: float, high: float) -> None:
    """Refuse anything but a number from `low` to `high` inclusive."""
    _require_number(option, value, low, high, Real, "a number")


def require_whole(option: str, value: int, low: int, high: int) -> None:
    """Refuse anything but a whole number from `low` to `high` inclusive."""
    _require_number(option, value, low, high, Integral, "a whole number")


def require_seed(seed: int) -> None:
    require_whole("--seed", seed, 0, 2**32 - 1)


def _require_number(
    option: str, value: float, low: float, high: float, kind: type, words: str
) -> None:
    if not (isinstance(value, kind) and low <= value <= high):
        shown = repr(value) if isinstance(value, str) else value
        raise InputError(
            f"{option} cannot be {shown}", f"Give {words} from {low:,.10g} to {high:,.10g}."
        )


def missing_extra(extra: str, purpose: str) -> InputError:
    """The error for a feature whose optional dependencies are not installed."""
    return InputError(
        f"{purpose} needs the '{extra}' extra",
        f'In the facegauge folder, run: pip install ".[{extra}]"',
    )

"""Checks on options that Python callers can get wrong and the command line cannot."""

from numbers import Real

from facegauge.errors import InputError, require_between


def whole_number(option: str, value: object, low: int, high: int) -> int:
    """The value as an int: 3.0 will do, but not 2.5 or "3"."""
    if isinstance(value, bool) or not isinstance(value, Real) or float(value) % 1 != 0:
        raise InputError(f"{option} cannot be {value!r}", "Give a whole number.")
    number = int(float(value))
    require_between(option, number, low, high)
    return number


def whole_seed(seed: object) -> int:
    return whole_number("--seed", seed, 0, 2**64)

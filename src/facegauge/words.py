"""Numbers as reports and messages write them."""

import math

DASH = "–"


def number(value: float | None, decimals: int = 2, *, signed: bool = False) -> str:
    """Rounded, with a real minus sign; a dash where there is no value."""
    if value is None or not math.isfinite(value):
        return DASH
    return f"{value:{'+' if signed else ''}z,.{decimals}f}".replace("-", "−")


def span(lower: float | None, upper: float | None, decimals: int = 2) -> str:
    return f"{number(lower, decimals)} to {number(upper, decimals)}"


def percent(share: float | None, decimals: int = 0) -> str:
    if share is None or not math.isfinite(share):
        return DASH
    return f"{number(100 * share, decimals)}%"


def p_value(p: float | None) -> str:
    return "p < 0.001" if p is not None and p < 0.001 else f"p = {number(p, 3)}"


def count(n: int, singular: str, plural: str = "") -> str:
    """`1 item`, `2 items`, `3 people`."""
    several = plural or ("people" if singular == "person" else f"{singular}s")
    return f"{n:,} {singular if n == 1 else several}"

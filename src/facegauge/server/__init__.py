"""Give a test in a browser, and export its answers."""

from importlib import import_module
from typing import Any

# Names load on first use, so that `export` and `--help` import no web framework.
_HOMES = {"export": "exporting", "serve": "serving"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

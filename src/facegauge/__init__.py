"""Measure how well people compare faces, and choose who should work with whom."""

from importlib import import_module
from typing import Any

from facegauge.errors import InputError
from facegauge.version import __version__

# Names load on first use, so that `facegauge --help` imports no numerics.
_HOMES = {
    "Result": "verbs.result",
    "accuracy": "verbs.accuracy",
    "best_pairs": "verbs.arrays",
    "build": "verbs.build",
    "calibrate": "verbs.calibrate",
    "change": "verbs.change",
    "compare": "verbs.compare",
    "decide": "verbs.decide",
    "demo": "walkthrough",
    "dyad_auc": "verbs.arrays",
    "embed": "verbs.embed",
    "export": "server",
    "forms": "verbs.forms",
    "fuse": "verbs.fuse",
    "link": "verbs.link",
    "pair": "verbs.pair",
    "plan": "verbs.plan",
    "score": "verbs.score",
    "serve": "server",
}

__all__ = ["InputError", "__version__", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'facegauge' has no attribute {name!r}")
    return getattr(import_module(f"facegauge.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)

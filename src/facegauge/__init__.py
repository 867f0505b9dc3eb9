"""Measure how well people compare faces, and choose who should work with whom."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from facegauge.errors import InputError
from facegauge.version import __version__

if TYPE_CHECKING:
    from facegauge.server.exporting import export as export
    from facegauge.server.keeping.backups import backup as backup
    from facegauge.server.keeping.backups import restore as restore
    from facegauge.server.serving import serve as serve
    from facegauge.verbs.accuracy import accuracy as accuracy
    from facegauge.verbs.arrays import best_pairs as best_pairs
    from facegauge.verbs.arrays import dyad_auc as dyad_auc
    from facegauge.verbs.build import build as build
    from facegauge.verbs.calibrate import calibrate as calibrate
    from facegauge.verbs.change import change as change
    from facegauge.verbs.compare import compare as compare
    from facegauge.verbs.decide import decide as decide
    from facegauge.verbs.embed import embed as embed
    from facegauge.verbs.forms import forms as forms
    from facegauge.verbs.fuse import fuse as fuse
    from facegauge.verbs.link import link as link
    from facegauge.verbs.pair import pair as pair
    from facegauge.verbs.plan import plan as plan
    from facegauge.verbs.result import Result as Result
    from facegauge.verbs.route import route as route
    from facegauge.verbs.score import score as score
    from facegauge.walkthrough import demo as demo

# Names load on first use, so that `facegauge --help` imports no numerics.
_HOMES = {
    "Result": "verbs.result",
    "accuracy": "verbs.accuracy",
    "backup": "server.keeping.backups",
    "best_pairs": "verbs.arrays",
    "build": "verbs.build",
    "calibrate": "verbs.calibrate",
    "change": "verbs.change",
    "compare": "verbs.compare",
    "decide": "verbs.decide",
    "demo": "walkthrough",
    "dyad_auc": "verbs.arrays",
    "embed": "verbs.embed",
    "export": "server.exporting",
    "forms": "verbs.forms",
    "fuse": "verbs.fuse",
    "link": "verbs.link",
    "pair": "verbs.pair",
    "plan": "verbs.plan",
    "restore": "server.keeping.backups",
    "route": "verbs.route",
    "score": "verbs.score",
    "serve": "server.serving",
}

__all__ = ["InputError", "__version__", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'facegauge' has no attribute {name!r}")
    return getattr(import_module(f"facegauge.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)

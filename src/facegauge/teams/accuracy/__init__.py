"""How well each person tells same-identity pairs from different-identity ones."""

from facegauge.teams.accuracy.analysis import Accuracy, accuracy

__all__ = ["Accuracy", "accuracy"]

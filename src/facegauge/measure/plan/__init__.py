"""How many items and people a test or a study needs."""

from facegauge.measure.plan.analysis import Goal, Plan
from facegauge.measure.plan.typical import typical_bank

__all__ = ["Goal", "Plan", "typical_bank"]

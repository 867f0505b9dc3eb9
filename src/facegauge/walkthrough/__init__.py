"""`facegauge demo`: the whole workflow on simulated data."""

from facegauge.walkthrough.story import demo

__all__ = ["demo"]

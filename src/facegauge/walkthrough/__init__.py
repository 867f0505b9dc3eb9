"""`facegauge demo`: the whole workflow on simulated data."""

from facegauge.walkthrough.story import demo, demo_materials

__all__ = ["demo", "demo_materials"]

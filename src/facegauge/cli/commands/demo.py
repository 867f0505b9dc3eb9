"""`facegauge demo`."""

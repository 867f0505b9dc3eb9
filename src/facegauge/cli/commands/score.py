"""`facegauge score`."""

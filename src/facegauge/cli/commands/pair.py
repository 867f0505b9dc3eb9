"""`facegauge pair`."""

"""`facegauge export`."""

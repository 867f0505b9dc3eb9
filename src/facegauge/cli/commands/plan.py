"""`facegauge plan`."""

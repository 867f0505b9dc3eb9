"""`facegauge accuracy`."""

"""`facegauge build`."""

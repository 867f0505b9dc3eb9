"""`facegauge compare`."""

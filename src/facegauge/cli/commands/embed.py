"""`facegauge embed`."""

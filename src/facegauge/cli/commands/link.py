"""`facegauge link`."""

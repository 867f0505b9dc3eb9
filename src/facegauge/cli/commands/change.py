"""`facegauge change`."""

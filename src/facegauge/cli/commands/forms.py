"""`facegauge forms`."""

"""`facegauge decide`."""

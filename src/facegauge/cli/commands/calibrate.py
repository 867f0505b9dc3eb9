"""`facegauge calibrate`."""

"""`facegauge serve`."""

"""`facegauge fuse`."""

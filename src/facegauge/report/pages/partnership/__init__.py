"""What the reports of `pair` and `fuse` share."""

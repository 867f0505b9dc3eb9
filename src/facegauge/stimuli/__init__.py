"""From photographs to test items."""

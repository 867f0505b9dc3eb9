"""Long and wide sheets as people by items."""

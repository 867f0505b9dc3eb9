"""From a folder of items to a stored test."""

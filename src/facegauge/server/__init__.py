"""Give a test in a browser, and export its answers."""

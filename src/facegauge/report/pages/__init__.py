"""What each command has to say: one module for each report."""

"""What a stored policy holds besides its rule: its scale, and the cut-offs for its calls."""

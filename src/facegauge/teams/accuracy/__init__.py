"""How well each person tells same-identity pairs from different-identity ones."""

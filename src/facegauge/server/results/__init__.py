"""From stored answers to tables, scores and reports."""

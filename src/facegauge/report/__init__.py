"""Plain-word findings, figures and self-contained HTML reports."""

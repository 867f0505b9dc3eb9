"""`python -m facegauge`."""

from facegauge.cli import main

if __name__ == "__main__":
    main()

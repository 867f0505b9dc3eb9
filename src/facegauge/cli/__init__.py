"""The command line: parse, call, print. Nothing else in the package prints."""

import gc
from importlib import import_module

from facegauge.cli.app import app

# In the order of the workflow, which is the order of `--help`.
COMMANDS = (
    *("demo", "embed", "build", "serve", "export"),
    *("calibrate", "link", "forms", "score", "change", "compare", "plan"),
    *("accuracy", "pair", "fuse", "decide"),
)
for _name in COMMANDS:
    import_module(f"facegauge.cli.commands.{_name}")


def main() -> None:
    # Importing NumPy, polars and matplotlib otherwise sets off a tenth of a second of collections.
    gc.set_threshold(200_000)
    app(prog_name="facegauge")

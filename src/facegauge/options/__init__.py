"""Each command's options, declared once. No numerics are imported here, so help is quick."""

from collections.abc import Sequence

from facegauge.options import measure, server, stimuli, teams
from facegauge.options.declaration import Options

_IN_ORDER: tuple[type[Options], ...] = (
    *(server.DemoOptions, stimuli.EmbedOptions, stimuli.BuildOptions),
    *(server.ServeOptions, server.ExportOptions, server.BackupOptions, server.RestoreOptions),
    *(measure.CalibrateOptions, measure.LinkOptions, measure.FormsOptions, measure.ScoreOptions),
    *(measure.ChangeOptions, measure.CompareOptions, measure.PlanOptions),
    *(teams.AccuracyOptions, teams.PairOptions, teams.FuseOptions),
    *(teams.RouteOptions, teams.DecideOptions),
)
#: In the order of the workflow.
COMMANDS = {options.command: options for options in _IN_ORDER}


def as_label(name: str, values: Sequence[str]) -> str:
    """An option as the browser's forms call it."""
    every = (options.declared() for options in _IN_ORDER)
    label = next((declared[name].label for declared in every if name in declared), name)
    if (value := ", ".join(values)) in ("", "True"):
        return f"“{label}”"
    return f"“{label}” set to {'no' if value == 'False' else value}"

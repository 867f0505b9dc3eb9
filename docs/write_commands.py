"""Writes commands.md from the command line's own help. Run by `make docs`."""

from pathlib import Path

import typer

from facegauge.cli import COMMANDS, app

PAGE = Path(__file__).with_name("commands.md")
SHARED = ("Output", "Reading the table", "Naming its columns")
OPENING = """# Commands

`facegauge COMMAND --help` prints the same. Each command but `serve` writes a folder of
[tables, a summary and a report](outputs.md). Bad input exits with status 2 and one message, and
leaves no partial result. The [Python verbs](python.md) take the same options.
"""


def table(parameters):
    lines = ["| Name | Default | Meaning |", "| --- | --- | --- |"]
    for each in parameters:
        is_option = each.opts[0].startswith("-")
        name = each.opts[0] if is_option else each.name.upper()
        unset = each.default is None or each.default is False or each.default == ""
        default = "required" if each.required else "" if unset else f"`{each.default}`"
        default = "`COMMAND-results`" if name == "--out" else default
        meaning = " ".join((each.help or "").split()).replace("|", "\\|")
        lines.append(f"| `{name}` | {default} | {meaning} |")
    return "\n".join(lines)


def page():
    commands = typer.main.get_command(app).commands
    shared, parts = {panel: {} for panel in SHARED}, [OPENING]
    for name in COMMANDS:
        own, panels = [], {}
        for each in commands[name].params:
            if (panel := each.rich_help_panel) in shared:
                shared[panel].setdefault(each.name, each)
                panels[panel] = f"[{panel.lower()}](#{panel.lower().replace(' ', '-')})"
            else:
                own.append(each)
        also = f"\nAlso the options for {', '.join(panels.values())}.\n" if panels else ""
        parts.append(f"## {name}\n\n{commands[name].help}\n\n{table(own)}\n{also}")
    parts += [f"## {panel}\n\n{table(each.values())}\n" for panel, each in shared.items()]
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")

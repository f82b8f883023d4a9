"""Print a script that completes commands, flags, choices and file names in bash or zsh.

The field flags are those of the schema given here.
"""

from __future__ import annotations

import argparse
import re
from typing import Any

import shtab

from ..problems import refusal
from ..schema.docstrings import field_help
from ..schema.paths import all_fields
from ..schema.sections import Section
from ..sources.command_line import Option
from ..systems import SYSTEMS
from .commands import COMMANDS, command_parser
from .request import Request

USAGE = "{bash,zsh} [--schema SCHEMA] [--prog NAME]"
OPTIONS = [
    Option("shell", "The shell.", choices=["bash", "zsh"]),
    Option("--prog", "The command to complete. The default is runcard.", "NAME", default="runcard"),
]


def run(request: Request) -> int:
    options = request.options
    if options.shell is None:
        raise refusal("usage", "completion takes the name of a shell: bash or zsh")
    if not re.fullmatch(r"[\w./-]+", options.prog):
        raise refusal("usage", "--prog: takes the name of one command")
    section = request.section_alone()
    root = argparse.ArgumentParser(options.prog, add_help=False)
    _describe(root, "", section)
    commands = root.add_subparsers()
    for name, summary in COMMANDS.items():
        _describe(commands.add_parser(name, help=summary, description=summary, add_help=False), name, section)
    print(shtab.complete(root, options.shell, root_prefix=re.sub(r"\W", "_", options.prog)))
    return 0


def _describe(parser: argparse.ArgumentParser, command: str, section: Section) -> None:
    """Give a plain parser the command's options and the schema's flags, for shtab to read."""
    for action in command_parser(command)[1]._actions:
        if action.metavar in ("FILE", "DIR", "DIRS"):
            action.complete = shtab.FILE if action.metavar == "FILE" else shtab.DIRECTORY  # type: ignore[attr-defined]
        if action.dest == "schema":
            action.choices = list(SYSTEMS)
        parser._add_action(action)
    if command in ("schema", "completion", "rules"):  # They take no values.
        return
    for path, field, owner in all_fields(section):
        name, type_ = "--" + ".".join(path), field.type
        if not field.on_command_line or type_.kind == "section" or name in parser._option_string_actions:
            continue
        words = [choice for option in type_.options for choice in option.choices if re.fullmatch(r"[\w.+/-]+", choice)]
        if "bool" in type_.kinds:
            words += ["true", "false"]
        if words and "none" in type_.kinds:
            words.append("null")
        settings: dict[str, Any] = {"choices": words or None, "nargs": "?" if "bool" in type_.kinds else None}
        added = parser.add_argument(name, help=field_help(owner, field).replace("%", "%%"), **settings)
        if type_.takes_text:
            added.complete = shtab.FILE  # type: ignore[attr-defined]

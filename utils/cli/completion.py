"""Print a script that completes commands, flags, choices and file names in bash or zsh.

The field flags are those of the schema given here.
"""

from __future__ import annotations

import argparse
import re
from typing import Any

import shtab

from ..problems import ConfigError
from ..schema.docstrings import field_help
from ..schema.paths import all_fields
from ..schema.sections import Section
from ..systems import SYSTEMS
from .commands import COMMANDS, command_parser
from .request import Request

USAGE = "{bash,zsh} [--schema SCHEMA] [--prog NAME]"


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", nargs="?", choices=["bash", "zsh"], help="The shell.")
    parser.add_argument(
        "--prog", default="runcard", metavar="NAME", help="The command to complete. The default is runcard."
    )


def run(request: Request) -> int:
    options = request.options
    if options.shell is None:
        raise ConfigError("completion takes the name of a shell: bash or zsh")
    if not re.fullmatch(r"[\w./-]+", options.prog):
        raise ConfigError("--prog: takes the name of one command")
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
    for path, field, owner in all_fields(section) if command not in ("schema", "completion") else ():
        name, type_ = "--" + ".".join(path), field.type
        if not field.on_command_line or type_.kind == "section" or name in parser._option_string_actions:
            continue
        words = [choice for option in type_.options for choice in option.choices if re.fullmatch(r"[\w.+/-]+", choice)]
        words += ["true", "false"] * ("bool" in type_.kinds)
        words += ["null"] * bool(words and "none" in type_.kinds)
        settings: dict[str, Any] = {"choices": words or None, "nargs": "?" if "bool" in type_.kinds else None}
        added = parser.add_argument(name, help=field_help(owner, field).replace("%", "%%"), **settings)
        if type_.takes_text:
            added.complete = shtab.FILE  # type: ignore[attr-defined]

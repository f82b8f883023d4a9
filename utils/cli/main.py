"""The `runcard` command: picks a command's module and turns its failures into messages."""

from __future__ import annotations

import argparse
import importlib
import sys
from collections.abc import Sequence
from types import ModuleType

from .. import __version__
from ..problems import ConfigError, did_you_mean
from ..systems import SYSTEMS
from .arguments import add_config_options, new_parser
from .output import discard_output, exit_on_problems
from .request import Request

# Each command is the module of its name, with `USAGE`, `add_options(parser)` and `run(request)`.
COMMANDS: dict[str, str] = {}
_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # YAML is UTF-8 in any locale.
    try:
        with exit_on_problems():
            return _run(list(sys.argv[1:] if argv is None else argv))
    except KeyboardInterrupt:
        return _INTERRUPTED


def command_parser(name: str) -> tuple[ModuleType, argparse.ArgumentParser]:
    """A command's module and its parser. The default command has an empty name."""
    command = importlib.import_module(f".{name or 'show'}", __package__)
    parser = new_parser(f"runcard {name}".strip(), command.__doc__)
    parser.usage = f"%(prog)s {command.USAGE}"
    add_config_options(parser)
    systems = ", ".join(SYSTEMS)
    parser.add_argument(
        "--schema",
        metavar="SCHEMA",
        help=f"file.py:Class, module:Class, or one of {systems}. Without it, the files decide.",
    )
    command.add_options(parser)
    if not name:
        parser.add_argument("--version", action="version", version=f"runcard {__version__}", help="Show the version.")
        if COMMANDS:
            rows = "\n".join(f"  {name:<12}{summary}" for name, summary in COMMANDS.items())
            parser.description = f"{parser.description}\n\ncommands:\n{rows}"
    return command, parser


def _run(argv: list[str]) -> int:
    name = argv.pop(0) if argv and argv[0].isalpha() else ""
    if name and name not in COMMANDS:
        hint = did_you_mean(name, COMMANDS) or f"; the commands are {', '.join(COMMANDS)}"
        raise ConfigError(f"{name}: unknown command{hint}")
    command, parser = command_parser(name)
    request = Request(parser, argv)
    try:
        if request.options.help:
            from .help import show_help

            show_help(parser, request.file_layers(request.names, request.options.preset))
        status: int = command.run(request)
        sys.stdout.flush()
    except BrokenPipeError:
        raise
    except OSError as error:  # Standard output on a full disk, most often.
        if error.filename is None and sys.stdout is sys.__stdout__:
            discard_output()
        raise ConfigError(f"{error.filename or 'standard output'}: {error.strerror or error}") from None
    return status

"""The commands and their parsers. A command's module is imported only when it runs."""

from __future__ import annotations

import argparse
import importlib
from types import ModuleType

from .. import __version__
from ..systems import SYSTEMS
from .arguments import add_config_options, new_parser

# Each command is the module of its name, with `USAGE`, `add_options(parser)` and `run(request)`.
COMMANDS = {
    "explain": "Where each value came from, and what it overrode",
    "check": "Validate many files and folders",
    "diff": "How two configs differ",
    "plan": "Devices, nodes, batch and memory; the layouts of N devices",
    "sweep": "Write one config for each valid combination of values",
    "launch": "Validate, then start the job with torchrun or Slurm",
    "schema": "A JSON Schema for editors",
    "completion": "A completion script for bash or zsh",
}


def command_parser(name: str) -> tuple[ModuleType, argparse.ArgumentParser]:
    """A command's module and its parser. The default command has an empty name."""
    command = importlib.import_module(f".{name or 'show'}", __package__)
    parser = new_parser(f"runcard {name}".strip(), (command.__doc__ or "").strip())
    parser.usage = f"%(prog)s {command.USAGE}".replace("\n", "\n" + " " * len(f"usage: {parser.prog} "))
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
        rows = "\n".join(f"  {name:<12}{summary}" for name, summary in COMMANDS.items())
        parser.description = f"{parser.description}\n\ncommands:\n{rows}"
    return command, parser

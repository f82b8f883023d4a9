"""The `runcard` command: picks a command's module and turns its failures into messages."""

from __future__ import annotations

import sys
from collections.abc import Sequence

from ..problems import ConfigError, did_you_mean
from .commands import COMMANDS, command_parser
from .output import discard_output, exit_on_problems
from .request import Request

_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # YAML is UTF-8 in any locale.
    try:
        with exit_on_problems():
            return _run(list(sys.argv[1:] if argv is None else argv))
    except KeyboardInterrupt:
        return _INTERRUPTED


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
